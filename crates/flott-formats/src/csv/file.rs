//! CSV files: where they may be cut, and the records of a piece.

use std::ops::Range;

use flott_files::{ByteReader, InputFile};
use flott_runtime::{Error, Result};

use super::decode::CsvDecoder;
use super::plain::Plain;
use super::record::{Fields, Line, Record};
use super::skip::{Skipped, is_part_file};
use super::{Csv, Dialect, Framing, Header};
use crate::fault::{Parsed, utf8};
use crate::records::{BATCH_BYTES, RecordDecoder, TextFile, cut_lines, pieces_from};
use crate::rejects::{Place, Rejects};
use crate::{FileDecoder, Piece, Position};
use flott_table::ChangeBatch;

/// Walks over a file's records.
pub(crate) struct Lines {
    text: TextFile,
    dialect: Dialect,
    skipped: Skipped,
    window: ByteReader,
    /// Whether the window reaches the end of the file.
    last: bool,
    /// No record starts here or later.
    end: u64,
    record: Record,
    /// The length of the current record and its line end, at the start of the window.
    length: usize,
}

impl Lines {
    /// Starts at `range.start`, where a line must start. The header is a record like any other.
    pub(crate) fn open(file: &InputFile, framing: &Framing, range: Range<u64>) -> Result<Self> {
        let (dialect, text) = (framing.dialect, framing.dialect.text_of(file));
        let window = text.window(range.start)?;
        let (skipped, record) = Default::default();
        let mut lines =
            Self { text, dialect, skipped, window, last: false, end: range.end, record, length: 0 };
        if range.start == 0 {
            lines.skip_title()?;
        }
        lines.skipped.empty_rows = framing.skip_empty_rows.unwrap_or(framing.header && !is_part_file(file));
        // A header may well name a total.
        lines.skipped.pattern = framing.skip_pattern.clone().filter(|_| !framing.header);
        Ok(lines)
    }

    /// The rows that start in `range`, and the file's header if it should have one and is not empty.
    pub(crate) fn open_rows(
        file: &InputFile,
        framing: &Framing,
        range: Range<u64>,
    ) -> Result<(Self, Option<Header>)> {
        if !framing.header {
            return Ok((Self::open(file, framing, range)?, None));
        }
        let mut top = Self::open(file, framing, 0..u64::MAX)?;
        let header = top.next_names()?;
        let repeats = header.as_ref().is_some_and(|header| header.0.len() > 1) && !is_part_file(file);
        let text = repeats.then(|| top.text().into());
        let mut lines =
            if range.start <= top.position() { top } else { Self::open(file, framing, range.clone())? };
        (lines.end, lines.skipped.header) = (range.end, text);
        lines.skipped.pattern.clone_from(&framing.skip_pattern);
        Ok((lines, header))
    }

    /// Moves to the next record, and takes it for a header.
    pub(crate) fn next_names(&mut self) -> Result<Option<Header>> {
        if !self.advance()? {
            return Ok(None);
        }
        match self.fields() {
            Ok(fields) => Ok(Some(Header(fields.iter().map(|name| name.trim().to_owned()).collect()))),
            Err(fault) => Err(Error::bad_input(format_args!(
                "{}, {}: {fault}",
                self.text.file.location(),
                self.place()
            ))),
        }
    }

    /// Passes the lines of `csv.skip-lines`, whatever they hold.
    fn skip_title(&mut self) -> Result<()> {
        let (dialect, end) = (self.dialect, self.end);
        self.dialect =
            Dialect { quote: None, escape: None, allow_comments: false, skip_blank_lines: false, ..dialect };
        self.end = u64::MAX;
        for _ in 0..dialect.title_lines {
            if !self.advance()? {
                break;
            }
        }
        (self.dialect, self.end) = (dialect, end);
        Ok(())
    }

    /// Moves to the next record, if there is one.
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<bool> {
        loop {
            self.window.consume(std::mem::take(&mut self.length));
            if self.window.position() >= self.end || self.last && self.window.text().is_empty() {
                return Ok(false);
            }
            match self.record.read(&self.dialect, self.window.text(), 0, self.last) {
                Line::Record(length) => {
                    self.length = length;
                    if !self.skipped.includes(self.text(), &self.dialect) {
                        return Ok(true);
                    }
                }
                Line::Skipped(length) => self.length = length,
                Line::Incomplete => {
                    self.last = !self.text.fill(&mut self.window, "a quote may not be closed")?
                }
            }
        }
    }

    #[inline]
    pub(crate) fn fields(&mut self) -> Parsed<Fields<'_>> {
        self.record.fields(self.window.text())
    }

    /// The current record as it was written.
    #[inline]
    pub(crate) fn text(&self) -> &[u8] {
        &self.window.text()[self.record.span.clone()]
    }

    pub(crate) fn place(&self) -> Place<'_> {
        Place::File(&self.text, self.window.position())
    }

    /// Where the line after the current record starts.
    fn position(&self) -> u64 {
        self.window.position() + self.length as u64
    }

    /// Passes lines in the window that end before `target`, as far as that takes no parsing.
    fn skip_lines(&mut self, target: u64) {
        self.window.consume(std::mem::take(&mut self.length));
        let text = self.window.text();
        let text = &text[..text.len().min(target.saturating_sub(self.window.position()) as usize)];
        if let Some(plain) = Plain::of(&self.dialect) {
            self.length = plain.whole_records(text);
            return;
        }
        let special = match (self.dialect.quote, self.dialect.escape) {
            (Some(quote), Some(escape)) => memchr::memchr2(quote.first(), escape.first(), text),
            (Some(only), None) | (None, Some(only)) => memchr::memchr(only.first(), text),
            (None, None) => None,
        };
        let plain = memchr::memrchr(b'\n', &text[..special.unwrap_or(text.len())]);
        self.length = plain.map_or(0, |feed| feed + 1);
    }
}

/// Whether a line end is inside quotes depends on all the text before it, so the file is read from its start.
pub(super) fn cut(csv: &Csv, file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
    let even = cut_lines(file, piece_bytes, &csv.framing.dialect.text)?;
    if even.len() == 1 {
        return Ok(even);
    }
    let mut lines = Lines::open(file, &csv.framing, 0..u64::MAX)?;
    // The first piece has the header, even after comments.
    let mut more = lines.advance()?;
    let mut starts = vec![0];
    for target in even.iter().skip(1).map(|piece| piece.start) {
        while more && lines.position() < target {
            lines.skip_lines(target);
            more = lines.advance()?;
        }
        if starts.last() < Some(&lines.position()) && lines.position() < file.size() {
            starts.push(lines.position());
        }
    }
    Ok(pieces_from(&starts, file))
}

pub(super) fn open(csv: &Csv, piece: Piece<'_>) -> Result<Box<dyn FileDecoder>> {
    let start = piece.resume.map_or(piece.range.start, |position| position.offset);
    let (mut lines, header) = Lines::open_rows(piece.file, &csv.framing, start..piece.content_end())?;
    if csv.has_blank_rows() && header.as_ref().is_some_and(|header| header.0.len() == 1) {
        lines.skipped.empty_rows = csv.framing.skip_empty_rows == Some(true);
    }
    let decoder = match header {
        None => CsvDecoder::by_position(csv.clone(), piece.columns),
        Some(header) => CsvDecoder::by_name(csv.clone(), piece.columns, &header).map_err(|cause| {
            Error::bad_input(format_args!(
                "{}: {cause}. Name the columns as the header does; or read them by position, with \
                 'csv.header' = 'false' and, for files that have a header, 'csv.skip-lines' = '{}'",
                piece.file.location(),
                csv.framing.dialect.title_lines + 1
            ))
        })?,
    };
    Ok(Box::new(CsvFileReader { lines, decoder, rejects: piece.rejects }))
}

struct CsvFileReader {
    lines: Lines,
    decoder: CsvDecoder,
    rejects: Rejects,
}

impl CsvFileReader {
    /// Reads the whole records in the window, with one check of their encoding.
    fn read_window(&mut self, plain: Plain, max_rows: usize) -> Result<()> {
        let Self { lines, decoder, rejects } = self;
        lines.window.consume(std::mem::take(&mut lines.length));
        let (bytes, start) = (lines.window.text(), lines.window.position());
        let bytes = &bytes[..bytes.len().min(lines.end.saturating_sub(start).min(BATCH_BYTES) as usize)];
        let bytes = &bytes[..memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1)];
        let text = utf8(bytes).ok();
        let mut at = 0;
        while decoder.rows() < max_rows {
            if let Some(text) = text
                && !lines.skipped.may_start(&bytes[at..], &lines.dialect)
                && let Some(length) = decoder.add_plain(plain, &text[at..])
            {
                at += length;
                continue;
            }
            at = match lines.record.read(&lines.dialect, bytes, at, false) {
                Line::Incomplete => break,
                Line::Skipped(next) => next,
                Line::Record(next)
                    if lines.skipped.includes(&bytes[lines.record.span.clone()], &lines.dialect) =>
                {
                    next
                }
                Line::Record(next) => {
                    let outcome = lines.record.fields(bytes).and_then(|fields| decoder.add(&fields));
                    let place = Place::File(&lines.text, start + at as u64);
                    rejects.settle(outcome, &bytes[lines.record.span.clone()], place)?;
                    next
                }
            };
        }
        lines.length = at;
        Ok(())
    }
}

impl FileDecoder for CsvFileReader {
    fn next_batch(&mut self, max_rows: usize) -> Result<Option<ChangeBatch>> {
        let plain = Plain::of(&self.lines.dialect);
        let limit = self.lines.position() + BATCH_BYTES;
        let mut any = false;
        while self.decoder.rows() < max_rows && self.lines.position() < limit && self.lines.advance()? {
            let Self { lines, decoder, rejects } = self;
            let outcome = lines.fields().and_then(|fields| decoder.add(&fields));
            rejects.settle(outcome, lines.text(), lines.place())?;
            any = true;
            if let Some(plain) = plain.filter(|_| decoder.rows() < max_rows) {
                self.read_window(plain, max_rows)?;
            }
        }
        self.rejects.flush()?;
        Ok(any.then(|| self.decoder.finish()))
    }

    fn position(&self) -> Position {
        Position { offset: self.lines.position(), rows: 0 }
    }
}
