//! A document's id: the primary key's values as Java prints them, so that flott goes on with an index that Flink wrote.

use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::connector::TableDefinition;
use flott_table::text;
use flott_table::types::{Field, Kind, Timestamp, Value};

pub(crate) struct DocumentId {
    columns: Vec<(usize, Field)>,
    delimiter: String,
}

impl DocumentId {
    /// `None` for a table without a primary key.
    pub(crate) fn new(table: &TableDefinition) -> Result<Option<Self>> {
        let delimiter = table.options.get("document-id.key-delimiter").unwrap_or("_").to_owned();
        let columns: Vec<_> = table.primary_key.iter().map(|&at| (at, table.schema[at].clone())).collect();
        if let Some((_, field)) = columns.iter().find(|(_, field)| !has_text(&field.ty.kind)) {
            return Err(Error::invalid(format_args!("a document's id cannot be made of the column {field}")));
        }
        Ok((!columns.is_empty()).then_some(Self { columns, delimiter }))
    }

    pub(crate) fn of(&self, batch: &ChangeBatch, row: usize) -> Result<String> {
        let mut id = String::new();
        for (nth, (column, field)) in self.columns.iter().enumerate() {
            id.push_str(if nth > 0 { &self.delimiter } else { "" });
            match Value::from_array(batch.column(*column), row, &field.ty.kind) {
                Value::Null => {
                    return Err(Error::bad_input(format_args!("the key's column `{}` is NULL", field.name)));
                }
                Value::Date(days) => text::write_local_date(&mut id, days.into()),
                Value::Time(millis) => text::write_local_time(&mut id, Timestamp::from_millis(millis.into())),
                // Flink takes the months for days.
                Value::Interval(months) if field.ty.kind == Kind::IntervalYearMonth => {
                    id += &format!("P{months}D");
                }
                Value::Interval(millis) => write_duration(&mut id, millis),
                value => write_internal(&mut id, &value, &field.ty.kind),
            }
        }
        Ok(id)
    }
}

/// Whether Java prints a value of this kind the same way each time.
pub(crate) fn has_text(kind: &Kind) -> bool {
    use Kind::*;
    kind.is_string()
        || kind.is_timestamp()
        || matches!(kind, Boolean | TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal(..))
        || matches!(kind, Date | Time(_) | IntervalYearMonth | IntervalDayTime)
}

/// `String.valueOf` of what Flink's `RowData` holds: a date is its days, and a `TIMESTAMP_LTZ` is in UTC.
pub(crate) fn write_internal(out: &mut String, value: &Value, kind: &Kind) {
    match (value, kind) {
        (Value::String(value), _) => out.push_str(value),
        (Value::Boolean(value), _) => out.push_str(if *value { "true" } else { "false" }),
        (Value::Integer(number) | Value::Interval(number), _) => text::write_integer(out, *number),
        (Value::Date(number) | Value::Time(number), _) => text::write_integer(out, (*number).into()),
        (Value::Float(number), Kind::Float) => text::write_float(out, *number as f32),
        (Value::Float(number), _) => text::write_double(out, *number),
        (Value::Decimal(digits), Kind::Decimal(_, scale)) => text::write_decimal(out, *digits, *scale),
        (Value::Timestamp(time), _) => text::write_local_date_time(out, *time),
        _ => out.push_str("null"),
    }
}

/// `Duration.toString`, as in `PT26H3M4.05S`. Each part of a negative one has the sign.
fn write_duration(out: &mut String, millis: i64) {
    let (sign, whole) = (if millis < 0 { "-" } else { "" }, millis.unsigned_abs());
    out.push_str("PT");
    for (count, unit) in [(whole / 3_600_000, 'H'), (whole / 60_000 % 60, 'M')] {
        if count > 0 {
            *out += &format!("{sign}{count}{unit}");
        }
    }
    let rest = whole % 60_000;
    if rest > 0 || whole == 0 {
        let seconds = format!("{}.{:03}", rest / 1000, rest % 1000);
        *out += &format!("{sign}{}S", seconds.trim_end_matches('0').trim_end_matches('.'));
    }
}
