//! Whole columns as text: for `CAST` to a string, and for the `print` connector.

use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::ArrowNativeType;

use super::time::{write_day_time, write_duration, write_period, write_year_month};
use super::{
    hash_map_order, write_big_decimal, write_date, write_decimal, write_double, write_float, write_instant,
    write_integer, write_local_date, write_local_date_time, write_local_time, write_time, write_timestamp,
};
use crate::ChangeBatch;
use crate::types::{Kind, Schema, SessionZone, Timestamp, bitmap, map_entries, natives, variant};

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// `CAST(… AS STRING)`.
    Cast(SessionZone),
    /// The same, as Flink wrote it before version 1.15.
    Legacy(SessionZone),
    /// A result table, which is as `Cast` but shows bytes in hexadecimal.
    Table(SessionZone),
    /// `toString` of the Java object.
    Java,
}

type Write<'a> = Box<dyn Fn(&mut String, usize) + 'a>;

/// Writes the cells of one column.
pub struct TextWriter<'a> {
    write: Write<'a>,
    nulls: Option<NullBuffer>,
    null: &'static str,
}

impl<'a> TextWriter<'a> {
    /// Writes what `CAST(… AS STRING)` gives, and `NULL` for a null.
    pub fn new(array: &'a dyn Array, kind: &'a Kind, zone: SessionZone) -> TextWriter<'a> {
        TextWriter::styled(array, kind, Style::Cast(zone))
    }

    /// As [`TextWriter::new`] under `table.exec.legacy-cast-behaviour`.
    pub fn legacy(array: &'a dyn Array, kind: &'a Kind, zone: SessionZone) -> TextWriter<'a> {
        TextWriter::styled(array, kind, Style::Legacy(zone))
    }

    /// Writes cells as Flink's result tables show them: as [`TextWriter::new`], but bytes as `x'1f'`.
    pub fn for_table(array: &'a dyn Array, kind: &'a Kind, zone: SessionZone) -> TextWriter<'a> {
        TextWriter::styled(array, kind, Style::Table(zone))
    }

    fn styled(array: &'a dyn Array, kind: &'a Kind, style: Style) -> TextWriter<'a> {
        let null = if matches!(style, Style::Java | Style::Legacy(_)) { "null" } else { "NULL" };
        TextWriter { write: writer(array, kind, style), nulls: array.logical_nulls(), null }
    }

    /// Appends one cell.
    #[inline]
    pub fn write(&self, out: &mut String, row: usize) {
        match &self.nulls {
            Some(nulls) if nulls.is_null(row) => out.push_str(self.null),
            _ => (self.write)(out, row),
        }
    }
}

/// Writes the rows of a batch as the `print` connector does: `+I[a, 1]`.
pub struct RowPrinter<'a> {
    batch: &'a ChangeBatch,
    columns: Vec<TextWriter<'a>>,
}

impl<'a> RowPrinter<'a> {
    /// A printer for a batch of the given schema.
    pub fn new(batch: &'a ChangeBatch, schema: &'a Schema) -> RowPrinter<'a> {
        let columns = batch.columns().iter().zip(schema.types());
        let columns = columns.map(|(array, ty)| TextWriter::styled(array, &ty.kind, Style::Java)).collect();
        RowPrinter { batch, columns }
    }

    /// Appends one row, without a line end.
    pub fn write(&self, out: &mut String, row: usize) {
        out.push_str(self.batch.kind(row).as_str());
        write_list(out, ["[", "]"], &self.columns, |out, column| column.write(out, row));
    }

    /// One cell as it would be printed.
    pub fn cell(array: &dyn Array, row: usize, kind: &Kind) -> String {
        let mut text = String::new();
        TextWriter::styled(array, kind, Style::Java).write(&mut text, row);
        text
    }
}

fn write_list<T>(
    out: &mut String,
    brackets: [&str; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut String, T),
) {
    write_separated(out, brackets, ", ", items, write);
}

fn write_separated<T>(
    out: &mut String,
    [open, close]: [&str; 2],
    separator: &str,
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut String, T),
) {
    out.push_str(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push_str(separator);
        }
        write(out, item);
    }
    out.push_str(close);
}

fn each<'a, T: ArrowNativeType>(array: &dyn Array, write: impl Fn(&mut String, T) + 'a) -> Write<'a> {
    let values = natives::<T>(array);
    Box::new(move |out, row| write(out, values[row]))
}

fn writer<'a>(array: &'a dyn Array, kind: &'a Kind, style: Style) -> Write<'a> {
    let (java, legacy) = (style == Style::Java, matches!(style, Style::Legacy(_)));
    match *kind {
        Kind::Null => Box::new(|_, _| {}),
        Kind::Boolean => {
            let (values, words) =
                (array.as_boolean(), if java || legacy { ["false", "true"] } else { ["FALSE", "TRUE"] });
            Box::new(move |out, row| out.push_str(words[usize::from(values.value(row))]))
        }
        Kind::TinyInt => each(array, |out, number: i8| write_integer(out, number.into())),
        Kind::SmallInt => each(array, |out, number: i16| write_integer(out, number.into())),
        Kind::Int => each(array, |out, number: i32| write_integer(out, number.into())),
        Kind::BigInt => each(array, write_integer),
        Kind::Float => each(array, write_float),
        Kind::Double => each(array, write_double),
        Kind::Decimal(_, scale) if java => {
            each(array, move |out, digits| write_big_decimal(out, digits, scale))
        }
        Kind::Decimal(_, scale) => each(array, move |out, digits| write_decimal(out, digits, scale)),
        Kind::Char(_) | Kind::VarChar(_) | Kind::Symbol => {
            let values = array.as_string_view();
            Box::new(move |out, row| out.push_str(values.value(row)))
        }
        Kind::Binary(_) | Kind::VarBinary(_) => {
            let values = array.as_binary_view();
            Box::new(move |out, row| write_bytes(out, values.value(row), style))
        }
        Kind::Variant => {
            let cells = array.as_binary_view();
            Box::new(move |out, row| variant::write_json(out, &variant::read(cells.value(row))))
        }
        Kind::Bitmap => {
            let cells = array.as_binary_view();
            Box::new(move |out, row| out.extend(bitmap::read(cells.value(row)).as_ref().map(bitmap::text)))
        }
        Kind::Date if java => each(array, |out, days: i32| write_local_date(out, days.into())),
        Kind::Date => each(array, |out, days: i32| write_date(out, days.into())),
        Kind::Time(_) if java => {
            each(array, |out, millis: i32| write_local_time(out, Timestamp::from_millis(millis.into())))
        }
        Kind::Time(precision) => each(array, move |out, millis| write_time(out, millis, precision)),
        Kind::Timestamp(precision) | Kind::TimestampLtz(precision) => {
            let instant = matches!(kind, Kind::TimestampLtz(_));
            each(array, move |out, ticks| {
                let time = Timestamp::from_ticks(ticks, precision);
                match style {
                    Style::Java if instant => write_instant(out, time),
                    Style::Java => write_local_date_time(out, time),
                    Style::Cast(zone) | Style::Legacy(zone) | Style::Table(zone) => {
                        write_timestamp(out, if instant { zone.to_local(time) } else { time }, precision);
                    }
                }
            })
        }
        Kind::IntervalYearMonth => each(array, if java { write_period } else { write_year_month }),
        Kind::IntervalDayTime => each(array, if java { write_duration } else { write_day_time }),
        Kind::Array(ref element) => {
            let list = array.as_list::<i32>();
            let (offsets, elements) =
                (list.value_offsets(), TextWriter::styled(list.values(), &element.kind, style));
            Box::new(move |out, row| {
                write_list(out, ["[", "]"], offsets[row]..offsets[row + 1], |out, i| {
                    elements.write(out, i as usize)
                });
            })
        }
        Kind::Map(ref key, ref value) => map_writer(array, &key.kind, &value.kind, style),
        Kind::Multiset(ref element) => map_writer(array, &element.kind, &Kind::Int, style),
        Kind::Row(ref fields) => {
            let columns = array.as_struct().columns().iter().zip(fields.iter());
            let columns: Vec<_> =
                columns.map(|(array, field)| TextWriter::styled(array, &field.ty.kind, style)).collect();
            let brackets = if java { ["+I[", "]"] } else { ["(", ")"] };
            Box::new(move |out, row| {
                let separator = if legacy { "," } else { ", " };
                write_separated(out, brackets, separator, &columns, |out, column| column.write(out, row))
            })
        }
    }
}

fn write_bytes(out: &mut String, bytes: &[u8], style: Style) {
    match style {
        Style::Cast(_) | Style::Legacy(_) => out.push_str(&String::from_utf8_lossy(bytes)),
        Style::Table(_) => out.extend(["x'", &hex::encode(bytes), "'"]),
        Style::Java => {
            write_list(out, ["[", "]"], bytes, |out, &byte| write_integer(out, (byte as i8).into()))
        }
    }
}

fn map_writer<'a>(array: &'a dyn Array, key: &'a Kind, value: &'a Kind, style: Style) -> Write<'a> {
    let offsets = array.as_list::<i32>().value_offsets();
    let (keys, values) = map_entries(array.as_list());
    let writers = (TextWriter::styled(keys, key, style), TextWriter::styled(values, value, style));
    Box::new(move |out, row| {
        let entries = offsets[row] as usize..offsets[row + 1] as usize;
        let write_entry = |out: &mut String, position| {
            writers.0.write(out, position);
            out.push('=');
            writers.1.write(out, position);
        };
        match style {
            Style::Java => write_list(out, ["{", "}"], hash_map_order(keys, key, entries), write_entry),
            _ => write_list(out, ["{", "}"], entries, write_entry),
        }
    })
}
