//! Formats of independent records, as messages and as the lines of a file.

use std::ops::Range;

use flott_files::{
    ByteReader, ByteRecordReader, Delimiter, InputFile, TextOptions, cut_evenly, is_splittable_text,
};
use flott_runtime::Result;

use super::fault::{Fault, Parsed};
use super::rejects::{Place, Rejects};
use super::{FileDecoder, FileEncoder, Piece, Position};
use flott_table::ChangeBatch;

/// A batch ends once this much input has gone into it, however few its rows.
pub(super) const BATCH_BYTES: u64 = 4 << 20;

/// Past this position an error gives no line number, which takes reading the file up to there.
const MAX_BYTES_FOR_LINE_NUMBER: u64 = 256 << 20;

const USUAL_LINE_BYTES: usize = 256;

/// Gathers records' rows into a batch.
pub(super) trait RecordDecoder: Send {
    /// Fetches what it takes to decode a message. A failure here is not the message's fault.
    fn prepare_for(&mut self, _message: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Adds the record's rows. `Ok(Some(_))` says that a bad value was read as `NULL`.
    fn decode(&mut self, record: &[u8]) -> Parsed<Option<Fault>>;

    /// The same for the first `length` bytes of `text`, which spares it checking them. It may look at those that follow.
    fn decode_text(&mut self, text: &str, length: usize) -> Parsed<Option<Fault>> {
        self.decode(&text.as_bytes()[..length])
    }

    fn rows(&self) -> usize;

    fn finish(&mut self) -> ChangeBatch;
}

/// Turns each row into one record.
pub(super) trait RecordEncoder: Send {
    fn encode(&mut self, batch: &ChangeBatch, emit: &mut dyn FnMut(&[u8])) -> Result<()>;
}

/// Decodes messages one at a time, and gathers their rows into batches.
pub struct MessageDecoder {
    decoder: Box<dyn RecordDecoder>,
    projection: Vec<usize>,
    rejects: Rejects,
    messages: u64,
}

impl MessageDecoder {
    pub(super) fn new(decoder: Box<dyn RecordDecoder>, projection: Vec<usize>, rejects: Rejects) -> Self {
        Self { decoder, projection, rejects, messages: 0 }
    }

    /// Decodes a message into any number of rows. Finish a batch before its messages pass a gibibyte.
    pub fn push(&mut self, message: &[u8]) -> Result<()> {
        self.messages += 1;
        self.decode(message, Place::Message(self.messages))
    }

    /// Like [`push`](Self::push), for a message that errors and dead letters name by its offset.
    pub fn push_at(&mut self, offset: u64, message: &[u8]) -> Result<()> {
        self.decode(message, Place::Offset(offset))
    }

    /// Deals with a message as with one that does not parse, for a fault that only the connector sees.
    pub fn reject_at(&mut self, offset: u64, message: &[u8], reason: &str) -> Result<()> {
        self.rejects.settle(Err(Fault::syntax(reason)), message, Place::Offset(offset))
    }

    #[inline]
    fn decode(&mut self, message: &[u8], place: Place<'_>) -> Result<()> {
        self.decoder.prepare_for(message)?;
        self.rejects.settle(self.decoder.decode(message), message, place)
    }

    /// The number of rows gathered.
    pub fn len(&self) -> usize {
        self.decoder.rows()
    }

    /// Whether no rows have been gathered.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Stores the dead letters and takes the rows. The decoder can be used again.
    pub fn finish(&mut self) -> Result<ChangeBatch> {
        self.rejects.flush()?;
        Ok(self.decoder.finish().project(&self.projection))
    }
}

/// Encodes each row as a message.
pub struct MessageEncoder(Box<dyn RecordEncoder>);

impl MessageEncoder {
    pub(super) fn new(encoder: Box<dyn RecordEncoder>) -> Self {
        Self(encoder)
    }

    /// Calls `emit` once for each row, in order.
    pub fn encode(&mut self, batch: &ChangeBatch, mut emit: impl FnMut(&[u8])) -> Result<()> {
        self.0.encode(batch, &mut emit)
    }
}

/// A file, and how its text is encoded.
#[derive(Clone)]
pub(super) struct TextFile {
    pub(super) file: InputFile,
    pub(super) options: TextOptions,
}

impl TextFile {
    pub(super) fn window(&self, position: u64) -> Result<ByteReader> {
        Ok(ByteReader::open(&self.file, position, &self.options)?)
    }

    /// Shows more of the file, unless the window is all one record and that is too long. False at the end.
    pub(super) fn fill(&self, window: &mut ByteReader, likely_cause: &str) -> Result<bool> {
        let limit = self.options.max_record_bytes;
        if window.text().len() > limit {
            let message = format!("a record is longer than the limit of {limit} bytes; {likely_cause}");
            return Err(self.file.error_at(window.position(), message).into());
        }
        Ok(window.fill()?)
    }

    pub(super) fn line_number(&self, position: u64) -> Option<usize> {
        if position > MAX_BYTES_FOR_LINE_NUMBER {
            return None;
        }
        let mut window = self.window(0).ok()?;
        let (mut feeds, mut returns) = (0, 0);
        while window.position() < position && window.fill().ok()? {
            let text = window.take(window.text().len().min((position - window.position()) as usize));
            feeds += memchr::memchr_iter(b'\n', text).count();
            returns += memchr::memchr_iter(b'\r', text).count();
        }
        Some(1 + if feeds > 0 { feeds } else { returns })
    }
}

pub(super) fn whole(file: &InputFile) -> Vec<Range<u64>> {
    cut_evenly(file.size(), file.size())
}

/// The pieces that start at the given positions, of which the first is zero.
pub(super) fn pieces_from(starts: &[u64], file: &InputFile) -> Vec<Range<u64>> {
    let ends = starts[1..].iter().copied().chain([file.size()]);
    starts.iter().zip(ends).map(|(&start, end)| start..end).collect()
}

pub(super) fn cut_lines(
    file: &InputFile,
    piece_bytes: u64,
    options: &TextOptions,
) -> Result<Vec<Range<u64>>> {
    let pieces = cut_evenly(file.size(), piece_bytes);
    Ok(if pieces.len() == 1 || is_splittable_text(file, options)? { pieces } else { whole(file) })
}

/// The records of one piece of a text file.
pub(super) trait Records: Send {
    /// The next record, and the position at which it starts.
    fn next(&mut self) -> Result<Option<(u64, &[u8])>>;

    /// The position after the last record.
    fn position(&self) -> u64;
}

impl Records for ByteRecordReader {
    #[inline]
    fn next(&mut self) -> Result<Option<(u64, &[u8])>> {
        let start = self.position();
        Ok(self.next_record()?.map(|line| (start, line)))
    }

    fn position(&self) -> u64 {
        ByteRecordReader::position(self)
    }
}

/// Decodes a text file's records.
pub(super) struct TextDecoder<R> {
    pub(super) text: TextFile,
    pub(super) records: R,
    pub(super) decoder: Box<dyn RecordDecoder>,
    pub(super) rejects: Rejects,
}

pub(super) fn open_lines(
    decoder: Box<dyn RecordDecoder>,
    piece: Piece<'_>,
    options: TextOptions,
) -> Result<Box<dyn FileDecoder>> {
    let Piece { file, range, resume, rejects, .. } = piece;
    let records = match resume {
        None => ByteRecordReader::open(file, range, &Delimiter::default(), &options)?,
        Some(at) => ByteRecordReader::resume(file, at.offset, range.end, &Delimiter::default(), &options)?,
    };
    let text = TextFile { file: file.clone(), options };
    Ok(Box::new(LineDecoder(TextDecoder { text, records, decoder, rejects })))
}

/// Takes lines a buffer at a time, so that their encoding is checked in one go.
struct LineDecoder(TextDecoder<ByteRecordReader>);

impl FileDecoder for LineDecoder {
    fn next_batch(&mut self, max_rows: usize) -> Result<Option<ChangeBatch>> {
        let TextDecoder { text: file, records, decoder, rejects } = &mut self.0;
        let first = records.position();
        while decoder.rows() < max_rows && records.position() < first + BATCH_BYTES {
            let position = records.position();
            let Some(block) = records.peek_block()? else { break };
            // A small batch must not pay for a whole buffer.
            let wanted = (max_rows - decoder.rows()).saturating_mul(USUAL_LINE_BYTES).min(block.len());
            let block =
                &block[..memchr::memchr(b'\n', &block[wanted..]).map_or(block.len(), |at| wanted + at + 1)];
            let (text, mut start) = (simdutf8::basic::from_utf8(block).ok(), 0);
            let mut ends = memchr::memchr_iter(b'\n', block);
            while start < block.len() && decoder.rows() < max_rows {
                let end = ends.next().unwrap_or(block.len());
                let line = block[start..end].strip_suffix(b"\r").unwrap_or(&block[start..end]);
                let outcome = match text {
                    Some(text) => decoder.decode_text(&text[start..], line.len()),
                    None => decoder.decode(line),
                };
                rejects.settle(outcome, line, Place::File(file, position + start as u64))?;
                start = block.len().min(end + 1);
            }
            records.consume(start);
        }
        rejects.flush()?;
        Ok((records.position() > first).then(|| decoder.finish()))
    }

    fn position(&self) -> Position {
        self.0.position()
    }
}

impl<R: Records> FileDecoder for TextDecoder<R> {
    fn next_batch(&mut self, max_rows: usize) -> Result<Option<ChangeBatch>> {
        let limit = self.records.position() + BATCH_BYTES;
        let mut any = false;
        while self.decoder.rows() < max_rows && self.records.position() < limit {
            let Some((start, record)) = self.records.next()? else { break };
            self.rejects.settle(self.decoder.decode(record), record, Place::File(&self.text, start))?;
            any = true;
        }
        self.rejects.flush()?;
        Ok(any.then(|| self.decoder.finish()))
    }

    fn position(&self) -> Position {
        Position { offset: self.records.position(), rows: 0 }
    }
}

/// Writes each record, and then the line end.
pub(super) struct LineEncoder(pub(super) Box<dyn RecordEncoder>, pub(super) Vec<u8>);

impl FileEncoder for LineEncoder {
    fn encode(&mut self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        self.0.encode(batch, &mut |record| {
            out.extend_from_slice(record);
            out.extend_from_slice(&self.1);
        })
    }
}
