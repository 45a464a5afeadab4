//! Tells from a file's bytes how much of it is whole.

use std::io::Read;

use crate::{ByteReader, Delimiter, InputFile, Result, TextOptions, followed_file_id, is_splittable_text};

/// A larger compressed file is not decompressed only to see whether it is whole.
const MAX_TESTED_BYTES: u64 = 16 << 20;

/// A file's title lines, or its Avro header, lie within this.
const HEAD_BYTES: u64 = 256 << 10;

const AVRO_MARKER_BYTES: u64 = 16;

/// How a format's files end.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a source has only one")]
pub enum Framing {
    /// Text in which each record stands alone, so that a file can be read as it grows.
    Records {
        /// What ends a record.
        delimiter: Delimiter,
        /// The charset.
        options: TextOptions,
        /// What keeps a line end inside a record.
        quoting: Option<Quoting>,
        /// How many lines at the start are no records.
        leading_lines: u64,
    },
    /// A Parquet file ends with a magic number.
    Parquet,
    /// So does an ORC file, but for one byte.
    Orc,
    /// An Avro file ends with the marker that its header has.
    Avro,
    /// The end cannot be told.
    Unknown,
}

/// The characters of CSV that hide a line end.
#[derive(Clone, Copy, Debug)]
pub struct Quoting {
    /// Stands around a field.
    pub quote: Option<u8>,
    /// Stands before a character.
    pub escape: Option<u8>,
}

/// What a file's bytes say of whether more is to come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wholeness {
    Whole,
    CutOff,
    Unknown,
}

impl Framing {
    /// Delimited text with no header and no quotes.
    pub fn records(delimiter: Delimiter, options: TextOptions) -> Self {
        Self::Records { delimiter, options, quoting: None, leading_lines: 0 }
    }

    /// For a source that ends, when it has read a file. Fails if the last record was still being written.
    pub fn check_whole(&self, file: &InputFile) -> Result<()> {
        let is_cut = matches!(self, Self::Records { .. })
            && followed_file_id(file.status()).is_none()
            && file.has_grown()
            && self.can_follow(file)?
            && !self.ends_a_record(file)?;
        let message =
            "the file was still being written when the job began; run the job again when it is whole";
        if is_cut { Err(file.error_at(file.size(), message)) } else { Ok(()) }
    }

    /// Whether the file can be read in parts, as it grows.
    pub(super) fn can_follow(&self, file: &InputFile) -> Result<bool> {
        let Self::Records { options, .. } = self else { return Ok(false) };
        is_splittable_text(file, options)
    }

    pub(super) fn ends_a_record(&self, file: &InputFile) -> Result<bool> {
        let Self::Records { delimiter, .. } = self else { return Ok(false) };
        Ok(file.size() == 0 || file.tail(delimiter.bytes().len() as u64)? == delimiter.bytes())
    }

    /// Where the last whole record ends, given that one starts at `start`. The last line end of a file that is
    /// `at_rest` is trusted not to lie in quotes, which saves reading it.
    pub(super) fn records_end(&self, file: &InputFile, start: u64, at_rest: bool) -> Result<u64> {
        let Self::Records { delimiter, options, quoting, leading_lines } = self else { return Ok(start) };
        if start == 0 && *leading_lines > 1 && file.size() < HEAD_BYTES {
            let lines = memchr::memchr_iter(b'\n', &file.read_range(0..HEAD_BYTES)?).count();
            if (lines as u64) < *leading_lines {
                return Ok(start);
            }
        }
        if (at_rest || quoting.is_none()) && self.ends_a_record(file)? {
            return Ok(file.size());
        }
        let (mut window, mut end) = (ByteReader::open(file, start, options)?, start);
        while window.text().len() <= options.max_record_bytes && window.fill()? {
            let text = window.text();
            let whole = quoting.map_or_else(|| delimiter.whole_records(text), |csv| csv.whole_records(text));
            window.consume(whole);
            end = if whole > 0 { window.position() } else { end };
        }
        Ok(end)
    }

    /// For a file that cannot be [followed](Self::can_follow).
    pub(super) fn wholeness(&self, file: &InputFile) -> Result<Wholeness> {
        let whole_if = |is_whole, otherwise| if is_whole { Wholeness::Whole } else { otherwise };
        let tail = match file.is_compressed() {
            true if file.size() > MAX_TESTED_BYTES => return Ok(Wholeness::Unknown),
            true => match last_decompressed(file) {
                Some(tail) => tail,
                None => return Ok(Wholeness::CutOff),
            },
            false => file.tail(AVRO_MARKER_BYTES)?.into(),
        };
        Ok(match self {
            Self::Records { delimiter, .. } => {
                whole_if(tail.ends_with(delimiter.bytes()), Wholeness::Unknown)
            }
            Self::Parquet => whole_if(file.size() > 4 && tail.ends_with(b"PAR1"), Wholeness::CutOff),
            Self::Orc => whole_if(matches!(tail[..], [_, .., b'O', b'R', b'C', _]), Wholeness::CutOff),
            Self::Avro if !file.is_compressed() => {
                let head =
                    file.read_range(0..HEAD_BYTES.min(file.size().saturating_sub(AVRO_MARKER_BYTES)))?;
                whole_if(memchr::memmem::find(&head, &tail).is_some(), Wholeness::Unknown)
            }
            Self::Avro | Self::Unknown => Wholeness::Unknown,
        })
    }
}

/// The last bytes of a compressed file's content, unless it cannot be read to its end.
fn last_decompressed(file: &InputFile) -> Option<Vec<u8>> {
    let (mut content, mut tail) = (file.open(0).ok()?, Vec::new());
    while content.by_ref().take(HEAD_BYTES).read_to_end(&mut tail).ok()? > 0 {
        tail.drain(..tail.len().saturating_sub(1024));
    }
    Some(tail)
}

impl Quoting {
    /// The length of the lines at the start of `text` that end outside quotes.
    fn whole_records(self, text: &[u8]) -> usize {
        let (quote, escape) = (self.quote.unwrap_or(b'\n'), self.escape.unwrap_or(b'\n'));
        let (mut whole, mut is_quoted, mut escaped) = (0, false, None);
        for at in memchr::memchr3_iter(b'\n', quote, escape, text) {
            match text[at] {
                _ if escaped == Some(at) => {}
                b'\n' if is_quoted => {}
                b'\n' => whole = at + 1,
                // One in the middle of a field, as in `5" disk`, opens nothing.
                byte if byte == quote => {
                    is_quoted = !is_quoted && (at == 0 || !text[at - 1].is_ascii_alphanumeric())
                }
                _ => escaped = Some(at + 1),
            }
        }
        whole
    }
}
