//! SQL values as JSON.

use std::fmt::Write;

use arrow::array::{Array, AsArray};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flott_table::text::{write_decimal, write_double, write_json_string};
use flott_table::types::{Kind, Value, variant};

use super::document::{java_number, write_array, write_object};
use crate::expr::Expr;
use crate::{Error, Result};

/// Writes the values of one expression as Flink's JSON functions do.
#[derive(Debug)]
pub(super) struct JsonWriter {
    kind: Kind,
    /// Whether the values are JSON already.
    verbatim: bool,
}

impl JsonWriter {
    /// Fails on a type that Flink cannot turn into JSON.
    pub(super) fn new(expr: &Expr) -> Result<Self> {
        check(expr.kind())?;
        Ok(Self { kind: expr.kind().clone(), verbatim: is_json_text(expr) })
    }

    /// Appends the value in one row of an array of the expression's values.
    pub(super) fn write(&self, array: &dyn Array, row: usize, out: &mut String) -> flott_runtime::Result<()> {
        match (self.kind.is_string() && array.is_valid(row), self.verbatim) {
            (true, true) => out.push_str(array.as_string_view().value(row)),
            (true, false) => write_json_string(array.as_string_view().value(row), out),
            (false, _) => {
                let mut null_key = false;
                write_value(&Value::from_array(array, row, &self.kind), &self.kind, &mut null_key, out);
                if null_key {
                    return Err(flott_runtime::Error::bad_input(
                        "a map with a NULL key cannot be written as JSON",
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Whether the JSON functions take the expression's strings as JSON.
pub fn is_json_text(expr: &Expr) -> bool {
    matches!(expr.as_call(), Some(("JSON" | "JSON_ARRAY" | "JSON_OBJECT", _)))
}

fn check(kind: &Kind) -> Result<()> {
    match (kind, kind.entry_types()) {
        (Kind::Array(element), _) => check(&element.kind),
        (Kind::Row(fields), _) => fields.iter().try_for_each(|field| check(&field.ty.kind)),
        (_, Some((key, value))) if key.kind.is_string() => check(&value.kind),
        (Kind::Bitmap, _) => {
            Err(Error::invalid("BITMAP cannot be written as JSON").with_hint("try BITMAP_TO_ARRAY"))
        }
        (_, Some(_)) => {
            Err(Error::invalid(format_args!("{kind} cannot be written as JSON: its keys are not strings")))
        }
        (Kind::Date | Kind::Time(_) | Kind::IntervalYearMonth | Kind::IntervalDayTime | Kind::Symbol, _) => {
            Err(Error::invalid(format_args!("{kind} cannot be written as JSON"))
                .with_hint("cast it to STRING"))
        }
        _ => Ok(()),
    }
}

fn write_value(value: &Value, kind: &Kind, null_key: &mut bool, out: &mut String) {
    match (value, kind) {
        (Value::Boolean(truth), _) => _ = write!(out, "{truth}"),
        (Value::Integer(number), _) => _ = write!(out, "{number}"),
        (Value::Float(number), _) => {
            let mut text = String::new();
            write_double(&mut text, *number);
            if number.is_finite() { out.push_str(&java_number(&text)) } else { write_json_string(&text, out) }
        }
        (Value::Decimal(digits), Kind::Decimal(_, scale)) => {
            let mut text = String::new();
            write_decimal(&mut text, *digits, *scale);
            out.push_str(&java_number(&text));
        }
        (Value::String(text), _) => write_json_string(text, out),
        (Value::Binary(cell), Kind::Variant) => variant::write_json(out, &variant::read(cell)),
        (Value::Binary(bytes), _) => write_json_string(&BASE64_STANDARD.encode(bytes), out),
        (Value::Timestamp(time), _) => {
            let text = time.to_naive().unwrap_or_default().format("%Y-%m-%dT%H:%M:%S%.9f").to_string();
            let zone = if matches!(kind, Kind::TimestampLtz(_)) { "Z" } else { "" };
            _ = write!(out, "\"{}{zone}\"", text.trim_end_matches('0').trim_end_matches('.'));
        }
        (Value::Array(elements), Kind::Array(element)) => {
            write_array(elements, out, |value, out| write_value(value, &element.kind, null_key, out));
        }
        (Value::Row(values), Kind::Row(fields)) => {
            let members =
                fields.iter().zip(values).map(|(field, value)| (&*field.name, (value, &field.ty.kind)));
            write_object(members.collect(), out, |(value, kind), out| {
                write_value(value, kind, null_key, out)
            });
        }
        (Value::Map(entries), _) => {
            let kind = kind.entry_types().map_or(&Kind::Null, |(_, value)| &value.kind);
            let members: Vec<_> =
                entries.iter().filter_map(|(key, value)| Some((key.as_str()?, value))).collect();
            *null_key |= members.len() < entries.len();
            write_object(members, out, |value, out| write_value(value, kind, null_key, out));
        }
        _ => out.push_str("null"),
    }
}
