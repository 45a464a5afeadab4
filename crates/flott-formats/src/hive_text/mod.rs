//! The text files of Hive's `LazySimpleSerDe`: a row a line, and one separator for each level of nesting.
//!
//! Nothing is quoted. As in Hive, a value that does not parse is `NULL`, and so is one that a short line lacks.

mod decode;
mod encode;

use std::collections::BTreeMap;
use std::ops::Range;

use flott_files::{ByteRecordReader, Charset, Delimiter, InputFile, TextOptions};
use flott_runtime::{Error, Result};
use flott_table::types::{Kind, Schema};

use self::decode::HiveTextDecoder;
use super::records::{self, RecordDecoder, RecordEncoder, TextDecoder, TextFile};
use super::{Codec, FileDecoder, Piece};

/// Hadoop's codecs that have a framing of their own. Read as text, their files would give rows of `NULL`.
const UNREADABLE: [&str; 4] = [".snappy", ".lz4", ".lzo", ".lzo_deflate"];

#[derive(Clone)]
pub(super) struct HiveText {
    schema: Schema,
    /// Between columns, then between their elements, and so on.
    separators: [u8; 8],
    escape: Option<u8>,
    escapes_line_ends: bool,
    null: Vec<u8>,
    last_column_takes_rest: bool,
    short_booleans: bool,
    header_lines: u64,
    text: TextOptions,
}

impl HiveText {
    pub(super) fn new(properties: &BTreeMap<String, String>, schema: &Schema) -> Result<Self> {
        let get = |key: &str| properties.get(key).map(String::as_str);
        let flag = |key| get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let usual = [
            ("line.delim", &["\n", "10"][..]),
            ("skip.footer.line.count", &["0"]),
            ("textinputformat.record.delimiter", &["\n"]),
            ("timestamp.formats", &[""]),
            ("hive.serialization.decode.binary.as.base64", &["true"]),
        ];
        if let Some((key, _)) =
            usual.iter().find(|(key, usual)| get(key).is_some_and(|it| !usual.contains(&it)))
        {
            return Err(Error::unsupported(format_args!("a text table's property '{key}' is not supported")));
        }
        // A number is the code of a byte. Of other text, Hive takes the low byte of the first character.
        let byte = |text: Option<&str>, default: u8| match text
            .map(|text| (text.parse::<i8>(), text.chars().next()))
        {
            Some((Ok(code), _)) => code.cast_unsigned(),
            Some((_, Some(first))) => first as u8,
            _ => default,
        };
        let mut separators = [1, 2, 3, 4, 5, 6, 7, 8];
        separators[0] = byte(get("field.delim").or(get("serialization.format")), 1);
        // Hive 2 stores the key with this slip.
        separators[1] = byte(get("collection.delim").or(get("colelction.delim")), 2);
        separators[2] = byte(get("mapkey.delim"), 3);
        if let Some(field) = schema.iter().find(|field| levels(&field.ty.kind) >= separators.len()) {
            return Err(Error::unsupported(format_args!(
                "the column {field} is nested too deeply for a text table"
            )));
        }
        let charset =
            get("serialization.encoding").map(Charset::named).transpose()?.unwrap_or(Charset::UTF_8);
        if charset != Charset::UTF_8 && !separators.is_ascii() {
            return Err(Error::unsupported("with 'serialization.encoding', the delimiters must be ASCII"));
        }
        let header_lines = get("skip.header.line.count").unwrap_or("0").trim().parse();
        Ok(Self {
            schema: schema.clone(),
            separators,
            escape: get("escape.delim").map(|text| byte(Some(text), b'\\')),
            escapes_line_ends: flag("serialization.escape.crlf"),
            null: get("serialization.null.format").unwrap_or("\\N").into(),
            last_column_takes_rest: flag("serialization.last.column.takes.rest"),
            short_booleans: flag("hive.lazysimple.extended_boolean_literal"),
            header_lines: header_lines
                .map_err(|_| Error::invalid("'skip.header.line.count' must be a number"))?,
            text: TextOptions { charset, ..TextOptions::default() },
        })
    }
}

/// How many separators a value needs within itself.
fn levels(kind: &Kind) -> usize {
    match kind {
        Kind::Array(element) => 1 + levels(&element.kind),
        Kind::Map(key, value) => 2 + levels(&key.kind).max(levels(&value.kind)),
        Kind::Row(fields) => 1 + fields.iter().map(|field| levels(&field.ty.kind)).max().unwrap_or(0),
        _ => 0,
    }
}

impl Codec for HiveText {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        Ok(Box::new(HiveTextDecoder::new(self.clone(), columns)))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        if self.header_lines > 0 || self.text.charset != Charset::UTF_8 {
            return Err(Error::unsupported(
                "a text table with 'skip.header.line.count' or 'serialization.encoding' can only be read",
            ));
        }
        Ok(Box::new(self.clone()))
    }

    fn cut(&self, file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
        if let Some(ending) = UNREADABLE.iter().find(|&&ending| file.location().name().ends_with(ending)) {
            let location = file.location();
            return Err(Error::unsupported(format_args!(
                "{location}: text files in {ending} are not supported"
            )));
        }
        // Only the first line is sure to lie in the first piece.
        records::cut_lines(file, if self.header_lines > 1 { u64::MAX } else { piece_bytes }, &self.text)
    }

    fn open(&self, piece: Piece<'_>) -> Result<Box<dyn FileDecoder>> {
        let decoder = self.decoder(piece.columns)?;
        if piece.range.start > 0 || piece.resume.is_some() {
            return records::open_lines(decoder, piece, self.text);
        }
        let mut records = ByteRecordReader::open(piece.file, piece.range, &Delimiter::default(), &self.text)?;
        for _ in 0..self.header_lines {
            if records.next_record()?.is_none() {
                break;
            }
        }
        let text = TextFile { file: piece.file.clone(), options: self.text };
        Ok(Box::new(TextDecoder { text, records, decoder, rejects: piece.rejects }))
    }
}
