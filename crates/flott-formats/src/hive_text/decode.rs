//! Lines to rows.

use std::borrow::Cow;
use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flott_table::types::{Kind, MAX_LENGTH, Value};
use flott_table::{ChangeBatch, text};

use super::HiveText;
use crate::column::Column;
use crate::fault::{Fault, Parsed};
use crate::records::RecordDecoder;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub(super) struct HiveTextDecoder {
    format: HiveText,
    /// The columns to decode, in ascending order.
    columns: Vec<(usize, ColumnValues)>,
    rows: usize,
}

enum ColumnValues {
    /// A `STRING`, without an allocation for each row.
    Strings(Box<Column>),
    /// A `Column` has no maps whose keys are not strings.
    Others(Vec<Value>),
}

impl HiveTextDecoder {
    pub(super) fn new(format: HiveText, columns: &[usize]) -> Self {
        let values = |&column: &usize| match &format.schema[column].ty.kind {
            kind @ Kind::VarChar(MAX_LENGTH) => (column, ColumnValues::Strings(Box::new(Column::new(kind)))),
            _ => (column, ColumnValues::Others(Vec::new())),
        };
        Self { columns: columns.iter().map(values).collect(), format, rows: 0 }
    }

    fn decode_line(&mut self, line: &[u8]) -> Parsed {
        let format = &self.format;
        let most = if format.last_column_takes_rest { format.schema.len() } else { usize::MAX };
        let (mut parts, mut next) = (format.split(line, 0, most), 0);
        for (column, values) in &mut self.columns {
            let (field, part) = (&format.schema[*column], parts.nth(*column - next));
            next = *column + 1;
            match (values, part.filter(|part| *part != format.null)) {
                (ColumnValues::Strings(strings), Some(part)) => {
                    strings.set_text(self.rows, &String::from_utf8_lossy(&format.unescaped(part)));
                }
                (ColumnValues::Strings(_), None) => {}
                (ColumnValues::Others(values), part) => {
                    values.push(
                        format
                            .value(part, &field.ty.kind, 1)
                            .map_err(|fault| fault.in_column(&field.name))?,
                    );
                }
            }
        }
        self.rows += 1;
        Ok(())
    }
}

impl RecordDecoder for HiveTextDecoder {
    fn decode(&mut self, record: &[u8]) -> Parsed<Option<Fault>> {
        // To Hadoop, a carriage return ends a line by itself too.
        let mut lines = record.strip_suffix(b"\r").unwrap_or(record).split(|&byte| byte == b'\r');
        lines.try_for_each(|line| self.decode_line(line)).map(|()| None)
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn finish(&mut self) -> ChangeBatch {
        let rows = std::mem::take(&mut self.rows);
        let columns = self.columns.iter_mut().map(|(column, values)| match values {
            ColumnValues::Strings(strings) => strings.finish(rows),
            ColumnValues::Others(values) => {
                Value::array_of(&std::mem::take(values)[..rows], &self.format.schema[*column].ty.kind)
                    .expect("each value was parsed to fit its type")
            }
        });
        ChangeBatch::inserts(columns.collect(), rows)
    }
}

impl HiveText {
    /// At `most` so many parts, between the separators of a level that are not escaped.
    fn split<'a>(
        &self,
        bytes: &'a [u8],
        level: usize,
        mut most: usize,
    ) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (separator, escape, mut rest) = (self.separators[level], self.escape, Some(bytes));
        std::iter::from_fn(move || {
            let bytes = rest.take()?;
            most = most.saturating_sub(1);
            let mut from = if most == 0 { bytes.len() } else { 0 };
            while let Some(found) = memchr::memchr2(separator, escape.unwrap_or(separator), &bytes[from..]) {
                let at = from + found;
                if bytes[at] == separator {
                    rest = Some(&bytes[at + 1..]);
                    return Some(&bytes[..at]);
                }
                from = bytes.len().min(at + 2);
            }
            Some(bytes)
        })
    }

    fn unescaped<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(escape) = self.escape.filter(|escape| bytes.contains(escape)) else { return bytes.into() };
        let mut bytes = bytes.iter().copied();
        let plain = std::iter::from_fn(|| match bytes.next()? {
            byte if byte != escape => Some(byte),
            _ => Some(match bytes.next().unwrap_or(escape) {
                b'n' => b'\n',
                b'r' => b'\r',
                byte => byte,
            }),
        });
        plain.collect()
    }

    /// `level` is that of the separator between the value's own parts.
    fn value(&self, bytes: Option<&[u8]>, kind: &Kind, level: usize) -> Parsed<Value> {
        let Some(bytes) = bytes.filter(|bytes| *bytes != self.null) else { return Ok(Value::Null) };
        let elements = || self.split(bytes, level, usize::MAX).filter(|_| !bytes.is_empty());
        Ok(match kind {
            Kind::Array(element) => {
                let values = elements().map(|part| self.value(Some(part), &element.kind, level + 1));
                Value::Array(values.collect::<Parsed<_>>()?)
            }
            Kind::Map(key, value) => {
                let (mut entries, mut keys) = (Vec::new(), BTreeSet::new());
                for entry in elements() {
                    let mut parts = self.split(entry, level + 1, 2);
                    let key = self.value(parts.next(), &key.kind, level + 2)?;
                    if !key.is_null() && keys.insert(key.clone()) {
                        entries.push((key, self.value(parts.next(), &value.kind, level + 2)?));
                    }
                }
                Value::Map(entries)
            }
            Kind::Row(fields) => {
                let mut parts = self.split(bytes, level, usize::MAX);
                let values = fields.iter().map(|field| self.value(parts.next(), &field.ty.kind, level + 1));
                Value::Row(values.collect::<Parsed<_>>()?)
            }
            Kind::Char(length) | Kind::VarChar(length) => {
                let length = *length as usize;
                let text: String =
                    String::from_utf8_lossy(&self.unescaped(bytes)).chars().take(length).collect();
                Value::String(if matches!(kind, Kind::Char(_)) { format!("{text:length$}") } else { text })
            }
            Kind::Binary(_) | Kind::VarBinary(_) => {
                Value::Binary(BASE64.decode(bytes).unwrap_or_else(|_| bytes.into()))
            }
            _ => {
                let text = str::from_utf8(bytes).unwrap_or_default();
                match (self.scalar(text, kind), kind) {
                    // Hive has this value, so it must not become `NULL`.
                    (Some(Value::Timestamp(time)), &Kind::Timestamp(precision))
                        if time.to_ticks(precision).is_none() =>
                    {
                        return Err(Fault::value(text, kind));
                    }
                    (value, _) => value.unwrap_or(Value::Null),
                }
            }
        })
    }

    fn scalar(&self, text: &str, kind: &Kind) -> Option<Value> {
        let integer = |bits: u32| {
            let whole =
                text.split_once('.').filter(|(_, rest)| rest.bytes().all(|byte| byte.is_ascii_digit()));
            let number: i64 = match whole {
                Some(("" | "-" | "+", _)) => 0,
                _ => whole.map_or(text, |(whole, _)| whole).parse().ok()?,
            };
            matches!(number >> (bits - 1), 0 | -1).then_some(Value::Integer(number))
        };
        Some(match *kind {
            Kind::Boolean => Value::Boolean(match text {
                "t" | "T" | "1" if self.short_booleans => true,
                "f" | "F" | "0" if self.short_booleans => false,
                _ => text.to_ascii_lowercase().parse().ok()?,
            }),
            Kind::TinyInt => integer(8)?,
            Kind::SmallInt => integer(16)?,
            Kind::Int => integer(32)?,
            Kind::BigInt => integer(64)?,
            Kind::Float => Value::Float(text::parse_float(text)?.into()),
            Kind::Double => Value::Float(text::parse_double(text)?),
            Kind::Decimal(precision, scale) if text.trim() == text => {
                Value::Decimal(text::parse_decimal(text, precision, scale)?)
            }
            Kind::Date if text.matches('-').count() == 2 => Value::Date(text::parse_date(text)?),
            Kind::Timestamp(precision) => {
                Value::Timestamp(text::parse_timestamp(&text.trim().replace('T', " "))?.truncate(precision))
            }
            _ => return None,
        })
    }
}
