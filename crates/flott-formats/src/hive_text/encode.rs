//! Rows to lines. A value that would be read back as several fails the job, where Hive would write it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flott_runtime::{Error, Result};
use flott_table::{ChangeBatch, text};

use super::{HiveText, levels};
use crate::cell::{Cell, Cells};
use crate::fault::excerpt;
use crate::records::RecordEncoder;

/// A line in the making.
struct LineWriter<'a> {
    format: &'a HiveText,
    /// Those that a reader of the column at hand looks for.
    separators: &'a [u8],
    line: Vec<u8>,
    scratch: String,
}

impl RecordEncoder for HiveText {
    fn encode(&mut self, batch: &ChangeBatch, emit: &mut dyn FnMut(&[u8])) -> Result<()> {
        let columns = Cells::of_columns(&self.schema, batch.columns());
        let depths: Vec<_> = self.schema.iter().map(|field| levels(&field.ty.kind)).collect();
        let mut writer =
            LineWriter { format: self, separators: &[], line: Vec::new(), scratch: String::new() };
        for row in 0..batch.len() {
            writer.line.clear();
            for (position, (cells, field)) in columns.iter().zip(self.schema.iter()).enumerate() {
                writer.separators = &self.separators[..=depths[position]];
                writer.separate(position, 0);
                writer
                    .write(cells.get(row), row, 1)
                    .map_err(|error| error.context(format_args!("column `{}`", field.name)))?;
            }
            emit(&writer.line);
        }
        Ok(())
    }
}

impl LineWriter<'_> {
    fn separate(&mut self, position: usize, level: usize) {
        if position > 0 {
            self.line.push(self.format.separators[level]);
        }
    }

    fn write(&mut self, cell: Cell<'_>, row: usize, level: usize) -> Result<()> {
        match cell {
            Cell::Null => self.line.extend(&self.format.null),
            Cell::Text(text) => self.write_text(text)?,
            Cell::Array(elements, entries) => {
                for (position, entry) in entries.enumerate() {
                    self.separate(position, level);
                    self.write(elements.get(entry), entry, level + 1)?;
                }
            }
            Cell::Map([keys, values], entries) => {
                for (position, entry) in entries.enumerate() {
                    self.separate(position, level);
                    self.write(keys.get(entry), entry, level + 2)?;
                    self.separate(1, level + 1);
                    self.write(values.get(entry), entry, level + 2)?;
                }
            }
            Cell::Row(_, fields) => {
                for (position, field) in fields.iter().enumerate() {
                    self.separate(position, level);
                    self.write(field.get(row), row, level + 1)?;
                }
            }
            scalar => self.write_scalar(&scalar)?,
        }
        Ok(())
    }

    fn write_scalar(&mut self, cell: &Cell<'_>) -> Result<()> {
        let out = &mut self.scratch;
        out.clear();
        match *cell {
            Cell::Boolean(value) => out.push_str(if value { "true" } else { "false" }),
            Cell::Integer(number) => text::write_integer(out, number),
            Cell::Float(number) => text::write_float(out, number),
            Cell::Double(number) => text::write_double(out, number),
            Cell::Decimal(digits, scale) => text::write_decimal(out, digits, scale),
            Cell::Bytes(bytes) => BASE64_STANDARD.encode_string(bytes, out),
            Cell::Date(days) => text::write_date(out, days.into()),
            Cell::Timestamp(time) => {
                text::write_timestamp(out, time, 9);
                out.truncate(out.trim_end_matches('0').trim_end_matches('.').len());
            }
            _ => return Err(Error::internal("Hive has no such type")),
        }
        // A reader takes escapes out of strings alone.
        if out.bytes().any(|byte| self.separators.contains(&byte)) {
            return Err(Error::bad_input(format_args!(
                "'{}' holds one of the table's delimiters",
                excerpt(out)
            )));
        }
        self.line.extend(out.as_bytes());
        Ok(())
    }

    fn write_text(&mut self, text: &str) -> Result<()> {
        let unfit = |what, remedy| {
            Error::bad_input(format_args!(
                "'{}' holds {what}, which needs {remedy} in a text table",
                excerpt(text)
            ))
        };
        for byte in text.bytes() {
            let is_separator = self.separators.contains(&byte);
            match (byte, self.format.escape) {
                (b'\n' | b'\r', Some(escape)) if self.format.escapes_line_ends => {
                    self.line.extend([escape, if byte == b'\n' { b'n' } else { b'r' }]);
                }
                (b'\n' | b'\r', _) => {
                    return Err(unfit("a line end", "'escape.delim' and 'serialization.escape.crlf'"));
                }
                (_, Some(escape)) if is_separator || byte == escape => self.line.extend([escape, byte]),
                _ if is_separator => return Err(unfit("a delimiter", "'escape.delim'")),
                _ => self.line.push(byte),
            }
        }
        Ok(())
    }
}
