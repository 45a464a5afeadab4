//! `json`, and the reader and writer that the formats for change data share with it.

#[cfg(feature = "protobuf")]
pub(super) mod confluent;
mod cursor;
mod keys;
mod literal;
mod number;
mod read;
#[cfg(feature = "protobuf")]
mod schema;
mod stream;
mod template;
mod write;

use std::ops::Range;
use std::sync::Arc;

use flott_files::InputFile;
use flott_runtime::{Error, Result};

pub(super) use self::cursor::{Cursor, Token};
pub(super) use self::keys::Keys;
pub(super) use self::read::{JsonRowReader, JsonTarget, OwnSpelling, Rules};
pub(super) use self::stream::Values;
use self::template::Templates;
pub(super) use self::write::{JsonStyle, RowWriter};
use super::fault::{Fault, Parsed, utf8};
use super::records::{self, RecordDecoder, RecordEncoder, TextDecoder, TextFile};
use super::{Codec, FileDecoder, Piece, check_types, keys_that_are_not_strings};
use flott_table::types::{Parts, Schema};
use flott_table::{ChangeBatch, TableOptions};

struct JsonFormat {
    schema: Schema,
    rules: Rules,
    style: JsonStyle,
    multi_line: bool,
}

pub(super) fn create(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    check_types("json", schema, keys_that_are_not_strings)?;
    let flag = |name: &str| options.flag(&format!("{prefix}{name}"));
    let rules = Rules {
        require_fields: flag("fail-on-missing-field")?.unwrap_or(false),
        through_tree: flag("decode.json-parser.enabled")? == Some(false),
        ..Rules::from_options(options, prefix)?
    };
    if rules.require_fields && rules.ignore_errors {
        let message =
            format!("'{prefix}fail-on-missing-field' and '{prefix}ignore-parse-errors' exclude each other");
        return Err(Error::invalid(message));
    }
    let (style, multi_line) =
        (JsonStyle::from_options(options, prefix)?, flag("multi-line")?.unwrap_or(false));
    Ok(Arc::new(JsonFormat { schema: schema.clone(), rules, style, multi_line }))
}

impl JsonFormat {
    fn decoder_of_parts(&self, columns: &[usize], parts: &Parts) -> Box<dyn RecordDecoder> {
        let fields = self.schema.project(columns);
        let (reader, mut target) = (JsonRowReader::new(self.rules, &fields), JsonTarget::row(&fields));
        target.column.keep_only(Some(parts));
        Box::new(JsonDecoder { reader, templates: Templates::new(), fields, target, rows: 0 })
    }
}

impl Codec for JsonFormat {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        Ok(self.decoder_of_parts(columns, &Parts::All))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        Ok(Box::new(RowWriter::new(&self.schema, self.style.clone(), Default::default())))
    }

    fn ignores_errors(&self) -> Option<bool> {
        Some(self.rules.ignore_errors)
    }

    fn cut(&self, file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
        records::cut_lines(file, if self.multi_line { file.size() } else { piece_bytes }, &Default::default())
    }

    fn open(&self, piece: Piece<'_>) -> Result<Box<dyn FileDecoder>> {
        let decoder = self.decoder_of_parts(piece.columns, &piece.parts);
        if !self.multi_line {
            return records::open_lines(decoder, piece, Default::default());
        }
        let text = TextFile { file: piece.file.clone(), options: Default::default() };
        let records = Values::open(&text, piece.resume.map_or(0, |position| position.offset))?;
        Ok(Box::new(TextDecoder { text, records, decoder, rejects: piece.rejects }))
    }
}

struct JsonDecoder {
    reader: JsonRowReader,
    templates: Templates,
    fields: Schema,
    target: JsonTarget,
    rows: usize,
}

impl JsonDecoder {
    fn read_record(&mut self, record: &str) -> Parsed {
        let mut cursor = Cursor::new(record);
        match cursor.peek() {
            None => {}
            Some(b'[') => cursor.elements(|element| self.read_row(element))?,
            Some(_) => self.read_row(&mut cursor)?,
        }
        cursor.finish()
    }

    #[inline]
    fn read_row(&mut self, cursor: &mut Cursor<'_>) -> Parsed {
        self.reader.read_row(cursor, &mut self.target, self.rows)?;
        self.rows += 1;
        Ok(())
    }
}

impl RecordDecoder for JsonDecoder {
    fn decode(&mut self, record: &[u8]) -> Parsed<Option<Fault>> {
        self.decode_text(utf8(record)?, record.len())
    }

    fn decode_text(&mut self, text: &str, length: usize) -> Parsed<Option<Fault>> {
        let before = self.rows;
        if self.templates.read((text, length), &mut self.reader, &mut self.target, before) {
            self.rows += 1;
            return Ok(None);
        }
        let text = &text[..length];
        let outcome = self.read_record(text);
        let tolerated = self.reader.take_tolerated();
        let Err(fault) = outcome else {
            if tolerated.is_none() {
                self.templates.learn(text, &self.fields);
            }
            return Ok(tolerated);
        };
        // Flink has handed on the rows that came before the fault.
        if !self.reader.rules.ignore_errors {
            self.rows = before;
        }
        self.target.column.clear_from(self.rows);
        Err(match text.as_bytes().trim_ascii() {
            b"{" | b"[" | b"[{" => {
                fault.with_hint("for values that span lines, set 'json.multi-line' = 'true'")
            }
            _ => fault,
        })
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn finish(&mut self) -> ChangeBatch {
        let rows = std::mem::take(&mut self.rows);
        ChangeBatch::inserts(self.target.column.finish_fields(rows), rows)
    }
}
