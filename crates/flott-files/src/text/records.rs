use std::ops::Range;

use super::{Content, Delimiter, TextOptions, Window};
use crate::{InputFile, Result};

/// Lends records as checked UTF-8.
pub type RecordReader = Delimited<str>;

/// Lends records without checking those of a UTF-8 file.
pub type ByteRecordReader = Delimited<[u8]>;

/// Reads the delimited records of one split of a text file, and lends them out.
///
/// As in Flink, a split owns the records that start after its first byte and up to the byte just past its
/// last. The file's first record belongs to the first split.
pub struct Delimited<T: Content + ?Sized> {
    text: Window<T>,
    delimiter: Delimiter,
    /// The last position at which a record of this split can start.
    last_start: u64,
    max_record_bytes: usize,
}

impl<T: Content + ?Sized> Delimited<T> {
    /// Starts on the split that covers `range` of the stored bytes.
    pub fn open(
        file: &InputFile,
        range: Range<u64>,
        delimiter: &Delimiter,
        options: &TextOptions,
    ) -> Result<Self> {
        let offset = outside_delimiters(file, range.start, delimiter)?;
        let mut reader =
            Self::new(Window::open_near(file, offset, options)?, file, range.end, delimiter, options);
        if range.start == 0 {
            // A byte order mark may be longer than the split.
            reader.last_start = reader.last_start.max(reader.position());
        } else {
            reader.skip_past(range.start)?;
        }
        Ok(reader)
    }

    /// Goes on from a [`position`](Self::position) in the split that ends at the stored byte `end`.
    pub fn resume(
        file: &InputFile,
        position: u64,
        end: u64,
        delimiter: &Delimiter,
        options: &TextOptions,
    ) -> Result<Self> {
        Ok(Self::new(Window::open(file, position, options)?, file, end, delimiter, options))
    }

    fn new(
        text: Window<T>,
        file: &InputFile,
        end: u64,
        delimiter: &Delimiter,
        options: &TextOptions,
    ) -> Self {
        Self {
            text,
            delimiter: delimiter.clone(),
            last_start: if end < file.size() { end } else { u64::MAX },
            max_record_bytes: options.max_record_bytes,
        }
    }

    /// Where the next record starts, as [`Window`] counts. Resume only after a record has been read.
    pub fn position(&self) -> u64 {
        self.text.position()
    }

    /// The next record, without its delimiter.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<&T>> {
        let Some((record, length)) = self.buffer_record()? else { return Ok(None) };
        Ok(Some(&self.text.take(length)[0..record]))
    }

    /// About a buffer's worth of whole records with their delimiters, for [`Delimiter::split`].
    pub fn next_block(&mut self) -> Result<Option<&T>> {
        let length = self.peek_block()?.map(|block| block.as_ref().len());
        Ok(length.map(|length| self.text.take(length)))
    }

    /// Passes over the first `length` bytes, which are whole records, of what [`peek_block`](Self::peek_block) gave.
    pub fn consume(&mut self, length: usize) {
        self.text.consume(length);
    }

    /// What [`next_block`](Self::next_block) would give.
    pub fn peek_block(&mut self) -> Result<Option<&T>> {
        let Some((_, first)) = self.buffer_record()? else { return Ok(None) };
        let text = self.text.text().as_ref();
        // No record in this stretch can be too long or start after the split's end.
        let owned = usize::try_from(self.last_start - self.position()).unwrap_or(usize::MAX);
        let safe = text.len().min(owned).min(first.saturating_add(self.max_record_bytes));
        let more = self.delimiter.whole_records(&text[first..safe.max(first)]);
        Ok(Some(&self.text.text()[0..first + more]))
    }

    /// Brings the whole of the next record into the window, and returns its length without and with its end.
    #[inline]
    fn buffer_record(&mut self) -> Result<Option<(usize, usize)>> {
        if self.position() > self.last_start {
            return Ok(None);
        }
        let (record, length) = loop {
            let (record, length) = self.delimiter.first_record(self.text.text());
            let (record, buffered) = (record.as_ref().len(), self.text.text().as_ref().len());
            let complete = length < buffered || self.text.text().as_ref().ends_with(self.delimiter.bytes());
            let hopeless = buffered > self.max_record_bytes.saturating_add(self.delimiter.bytes().len());
            if complete || hopeless || !self.text.fill()? {
                break (record, length);
            }
        };
        if record > self.max_record_bytes {
            let message = format!("a record is longer than the limit of {} bytes", self.max_record_bytes);
            return Err(self.text.error_at(self.position(), message));
        }
        Ok((length > 0).then_some((record, length)))
    }

    /// Drops text up to the end of the first delimiter that ends after `start`.
    fn skip_past(&mut self, start: u64) -> Result<()> {
        let delimiter_bytes = self.delimiter.bytes().len();
        while self.position() <= self.last_start {
            let text = self.text.text();
            if let Some(at) = self.delimiter.find(text.as_ref()) {
                self.text.consume(at + delimiter_bytes);
                if self.position() > start {
                    break;
                }
            } else {
                self.text.consume(text.cut_before(text.as_ref().len().saturating_sub(delimiter_bytes - 1)));
                if !self.text.fill()? {
                    self.text.consume(self.text.text().as_ref().len());
                    break;
                }
            }
        }
        Ok(())
    }
}

/// The last offset up to `offset` that no occurrence of the delimiter lies across.
///
/// A search from there finds the same delimiters as one from the file's start, even where they overlap.
fn outside_delimiters(file: &InputFile, mut offset: u64, delimiter: &Delimiter) -> Result<u64> {
    const LOOK_BACK_BYTES: u64 = 16 << 10;
    let reach = delimiter.bytes().len() - 1;
    while offset > 0 && reach > 0 {
        let window_start = offset.saturating_sub(LOOK_BACK_BYTES + reach as u64);
        let window = file.read_range(window_start..offset + reach as u64)?;
        let mut at = (offset - window_start) as usize;
        while at >= reach || window_start == 0 {
            let from = at.saturating_sub(reach);
            match delimiter.find(&window[from..window.len().min(at + reach)]) {
                Some(found) if at > 0 => at = from + found,
                _ => return Ok(window_start + at as u64),
            }
        }
        offset = window_start + at as u64;
    }
    Ok(offset)
}
