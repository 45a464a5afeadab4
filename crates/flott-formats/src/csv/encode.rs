//! Rows as CSV records, quoted where Flink quotes them.

use flott_runtime::Result;

use super::{Csv, Dialect};
use crate::cell::{Cell, Cells};
use crate::records::RecordEncoder;
use crate::scalar::Spelling;
use flott_table::ChangeBatch;
use flott_table::text::scan::find;

/// Flink quotes a longer text without looking at it. The length is in UTF-16 units.
const LONGEST_UNQUOTED: usize = 24;

pub(super) struct CsvEncoder {
    csv: Csv,
    spelling: Spelling,
    header_is_due: bool,
    /// The line of names, once it is written.
    header: Option<String>,
}

impl CsvEncoder {
    pub(super) fn new(csv: Csv, plain_decimals: bool, header: bool) -> Self {
        Self {
            spelling: Spelling { plain_decimals, standard: csv.standard },
            csv,
            header_is_due: header,
            header: None,
        }
    }

    fn write_value(&self, out: &mut String, cell: &Cell<'_>) {
        match cell {
            Cell::Null => out.push_str(self.csv.null_literal.as_deref().unwrap_or_default()),
            _ => self.spelling.write(out, cell),
        }
    }

    fn write_list<'a>(&self, out: &mut String, cells: impl Iterator<Item = Cell<'a>>) {
        for (index, cell) in cells.enumerate() {
            if index > 0 {
                out.push_str(&self.csv.array_delimiter);
            }
            self.write_value(out, &cell);
        }
    }

    fn write_field(&self, line: &mut String, scratch: &mut String, cells: &Cells<'_>, row: usize) {
        scratch.clear();
        match cells.get(row) {
            Cell::Text("") if self.csv.quotes_empty => {
                return self.csv.framing.dialect.write_quoted(line, "");
            }
            Cell::Text(text) => return self.csv.framing.dialect.write_text(line, text),
            Cell::Array(elements, rows) => self.write_list(scratch, rows.map(|row| elements.get(row))),
            Cell::Row(_, fields) => self.write_list(scratch, fields.iter().map(|field| field.get(row))),
            cell @ (Cell::Bytes(_)
            | Cell::Date(_)
            | Cell::Time(_)
            | Cell::Timestamp(_)
            | Cell::Instant(_)) => {
                self.spelling.write(scratch, &cell);
            }
            cell => return self.write_value(line, &cell),
        }
        self.csv.framing.dialect.write_text(line, scratch);
    }

    fn write_name(&self, line: &mut String, name: &str) {
        let dialect = &self.csv.framing.dialect;
        let is_plain = |character: char| {
            (character.is_alphanumeric() || "_$ ".contains(character))
                && character != dialect.delimiter.character
        };
        // Readers take a quoted header for the sign of a writer that quotes its empty lines too.
        if self.csv.quotes_empty && name.chars().all(is_plain) {
            line.push_str(name);
        } else {
            dialect.write_text(line, name);
        }
    }

    /// Quotes the first field of a row that would be skipped as an empty one or as a repeated header.
    fn keep_apart(&self, line: &mut String) {
        let dialect = &self.csv.framing.dialect;
        let delimiter = dialect.delimiter.character;
        let is_skipped =
            line.chars().all(|character| character == delimiter) || self.header.as_ref() == Some(line);
        if is_skipped
            && self.csv.schema.len() > 1
            && let Some(quote) =
                dialect.quote.map(|quote| quote.character).filter(|&quote| !line.starts_with(quote))
        {
            line.insert(line.find(delimiter).unwrap_or(0), quote);
            line.insert(0, quote);
        }
    }
}

impl Dialect {
    fn write_text(&self, out: &mut String, text: &str) {
        let Some(quoting) = self.quote else { return out.push_str(text) };
        let quote = quoting.character;
        let escape = self.escape.map(|escape| escape.character);
        let highest_special = self.delimiter.character.max(quote).max('\n');
        let is_long = text.len() > LONGEST_UNQUOTED
            && (text.is_ascii() || text.encode_utf16().count() > LONGEST_UNQUOTED);
        let is_special = |character| character <= highest_special || character == escape.unwrap_or('\\');
        if !is_long && !text.contains(is_special) {
            return out.push_str(text);
        }
        self.write_quoted(out, text);
    }

    fn write_quoted(&self, out: &mut String, text: &str) {
        let Some(quoting) = self.quote else { return out.push_str(text) };
        let (quote, escape) = (quoting.character, self.escape.map(|escape| escape.character));
        out.push(quote);
        let doubled = [quoting.first(), self.escape.unwrap_or(quoting).first()];
        if find(text.as_bytes(), 0, doubled) == text.len() {
            out.push_str(text);
        } else {
            for character in text.chars() {
                out.push(character);
                out.extend((character == quote || Some(character) == escape).then_some(character));
            }
        }
        out.push(quote);
    }
}

impl RecordEncoder for CsvEncoder {
    fn encode(&mut self, batch: &ChangeBatch, emit: &mut dyn FnMut(&[u8])) -> Result<()> {
        let (mut line, mut scratch) = (String::new(), String::new());
        let delimiter = self.csv.framing.dialect.delimiter.character;
        let mut end_line = |line: &mut String| {
            line.pop();
            emit(line.as_bytes());
            line.clear();
        };
        if std::mem::take(&mut self.header_is_due) {
            for column in self.csv.schema.iter() {
                self.write_name(&mut line, &column.name);
                line.push(delimiter);
            }
            self.header = Some(line.clone());
            end_line(&mut line);
        }
        let columns = Cells::of_columns(&self.csv.schema, batch.columns());
        for row in 0..batch.len() {
            for cells in &columns {
                self.write_field(&mut line, &mut scratch, cells, row);
                line.push(delimiter);
            }
            if self.csv.quotes_empty {
                self.keep_apart(&mut line);
            }
            end_line(&mut line);
        }
        Ok(())
    }
}
