//! Flink's casts, on whole arrays.

mod legacy;
mod nested;
mod number;
mod string;
mod time;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, PrimitiveArray, new_null_array};
use arrow::compute::nullif;
use arrow::datatypes::ArrowPrimitiveType;
use flott_runtime::{Error, Result};
pub use legacy::legacy_cast;
pub use time::ticks_of;

use crate::text::TextWriter;
use crate::types::{Kind, NullMarker, SessionZone, retype};

/// How to cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CastOptions {
    /// The zone in which a `TIMESTAMP_LTZ` meets a wall clock.
    pub zone: SessionZone,
    /// Whether a value that does not convert becomes `NULL`, as in `TRY_CAST`, instead of an error.
    pub null_on_error: bool,
}

impl CastOptions {
    /// The options of a plain `CAST`.
    pub fn strict(zone: SessionZone) -> CastOptions {
        CastOptions { zone, null_on_error: false }
    }
}

/// Whether Flink has a cast between the two kinds.
pub fn can_cast(from: &Kind, to: &Kind) -> bool {
    match (from, to) {
        (Kind::Symbol, _) | (_, Kind::Symbol) => false,
        _ if from == to || *from == Kind::Null || to.is_string() => true,
        _ if from.is_string() => {
            to.is_numeric() || to.is_binary() || to.is_datetime() || *to == Kind::Boolean
        }
        _ if from.is_binary() => to.is_binary(),
        _ if from.is_numeric() => {
            to.is_numeric() || *to == Kind::Boolean || (from.is_integer() && to.is_interval())
        }
        _ if from.is_interval() => matches!(to, Kind::Int | Kind::BigInt),
        _ if from.is_timestamp() => to.is_datetime(),
        (Kind::Boolean, _) => to.is_numeric(),
        (Kind::Bitmap, _) => *to == Kind::BYTES,
        (Kind::Time(_), Kind::Time(_)) => true,
        (Kind::Date | Kind::Time(_), _) => to.is_timestamp(),
        (Kind::Array(a), Kind::Array(b)) | (Kind::Multiset(a), Kind::Multiset(b)) => {
            can_cast(&a.kind, &b.kind)
        }
        (Kind::Map(a, x), Kind::Map(b, y)) => can_cast(&a.kind, &b.kind) && can_cast(&x.kind, &y.kind),
        (Kind::Row(a), Kind::Row(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| can_cast(&a.ty.kind, &b.ty.kind))
        }
        _ => false,
    }
}

/// Casts an array of kind `from`. As in Flink, integers wrap, and a `DECIMAL` that overflows is `NULL`.
pub fn cast(array: &ArrayRef, from: &Kind, to: &Kind, options: CastOptions) -> Result<ArrayRef> {
    if !can_cast(from, to) && from != to {
        return Err(Error::invalid(format_args!("cannot cast {from} to {to}")));
    }
    let mut failed = Vec::new();
    let converted = convert(array, from, to, options.zone, &mut failed)?;
    let Some(&row) = failed.iter().min() else { return Ok(converted) };
    if !options.null_on_error {
        let mut value = String::new();
        TextWriter::for_table(array, from, options.zone).write(&mut value, row);
        let hint = "TRY_CAST gives NULL for such a value";
        return Err(Error::bad_input(format_args!("cannot cast '{value:.200}' to {to}; {hint}")));
    }
    with_nulls(&converted, failed)
}

fn with_nulls(array: &ArrayRef, rows: Vec<usize>) -> Result<ArrayRef> {
    let mut mask = vec![false; array.len()];
    rows.into_iter().for_each(|row| mask[row] = true);
    nullif(array, &BooleanArray::from(mask)).map_err(Error::internal)
}

/// Converts what it can, and adds the other rows to `failed`.
fn convert(
    array: &ArrayRef,
    from: &Kind,
    to: &Kind,
    zone: SessionZone,
    failed: &mut Vec<usize>,
) -> Result<ArrayRef> {
    let converted = match from {
        _ if from == to => return Ok(array.clone()),
        Kind::Null => return Ok(new_null_array(&to.to_arrow(), array.len())),
        _ if to.is_string() => string::to_string(array, from, to, zone),
        _ if to.is_binary() => string::to_binary(array, from, to),
        _ if from.is_string() => string::parse(array, to, zone, failed)?,
        _ if from.is_datetime() => time::convert(array, from, to, zone)?,
        _ if from.is_nested() => nested::convert(array, from, to, failed, &|part, from, to, failed| {
            convert(part, from, to, zone, failed)
        })?,
        _ => number::convert(array, from, to, failed),
    };
    retype(converted, &to.to_arrow())
}

/// An array of `value` for each row in which `input` is not null.
fn map_rows<T: ArrowPrimitiveType>(
    input: &dyn Array,
    mut value: impl FnMut(usize) -> Option<T::Native>,
) -> ArrayRef {
    let known = input.nulls();
    let mut nulls = NullMarker::new(input.len(), known.cloned());
    let mut values = vec![T::default_value(); input.len()];
    for row in (0..input.len()).filter(|&row| known.is_none_or(|known| known.is_valid(row))) {
        match value(row) {
            Some(value) => values[row] = value,
            None => nulls.mark(row),
        }
    }
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()))
}
