//! Arrays as a file stores them, turned into those of the table's types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Date32Type, Float64Type, Int64Type, TimeUnit};
use arrow::error::{ArrowError, Result};

use flott_table::types::{
    Kind, MILLIS_PER_DAY, SessionZone, Timestamp, list_array, map_array, row_array, ticks, ticks_per_second,
    timestamp_array, variant,
};

/// Parquet's `INT96` is the nanosecond of the day and then the Julian day, both little-endian.
pub(super) const INT96_BYTES: i32 = 12;
pub(super) const JULIAN_DAY_OF_1970: i64 = 2_440_588;

pub(super) fn conform(array: &ArrayRef, kind: &Kind, zone: SessionZone) -> Result<ArrayRef> {
    let stored = array.data_type();
    let nulls = array.nulls().cloned();
    match (stored, kind, kind.entry_types()) {
        (DataType::Null, ..) => Ok(new_null_array(&kind.to_arrow(), array.len())),
        (DataType::List(_), Kind::Array(element), _) => {
            let list = array.as_list::<i32>();
            Ok(list_array(list.offsets().clone(), conform(list.values(), &element.kind, zone)?, nulls))
        }
        (DataType::Map(..), _, Some((key, value))) => {
            let map = array.as_map();
            let (keys, values) =
                (conform(map.keys(), &key.kind, zone)?, conform(map.values(), &value.kind, zone)?);
            Ok(map_array(map.offsets().clone(), keys, values, nulls))
        }
        (DataType::Struct(_), Kind::Variant, _) => variant::from_stored(array),
        (DataType::Struct(names), Kind::Row(fields), _) => {
            let columns = fields.iter().map(|field| {
                let exact = names.find(&field.name).map(|(index, _)| index);
                match exact
                    .or_else(|| names.iter().position(|other| other.name().eq_ignore_ascii_case(&field.name)))
                {
                    Some(index) => conform(array.as_struct().column(index), &field.ty.kind, zone),
                    None => Ok(new_null_array(&field.ty.to_arrow(), array.len())),
                }
            });
            Ok(row_array(fields, columns.collect::<Result<_>>()?, nulls, array.len()))
        }
        (&DataType::Timestamp(unit, _), &(Kind::Timestamp(precision) | Kind::TimestampLtz(precision)), _) => {
            let (values, digits) = (ticks(array), digits_of(unit));
            if zone == SessionZone::UTC && ticks_per_second(digits) == ticks_per_second(precision) {
                return Ok(timestamp_array(&values, precision));
            }
            timestamps(array, precision, zone, |row| Timestamp::from_ticks(values.value(row), digits))
        }
        (
            DataType::FixedSizeBinary(INT96_BYTES),
            &(Kind::Timestamp(precision) | Kind::TimestampLtz(precision)),
            _,
        ) => {
            let (values, _) = array.as_fixed_size_binary().value_data().as_chunks();
            timestamps(array, precision, zone, |row| from_int96(values[row]))
        }
        (DataType::Date32, &Kind::Timestamp(precision), _) => {
            let days = array.as_primitive::<Date32Type>();
            let midnight = |row| Timestamp::from_millis(i64::from(days.value(row)) * MILLIS_PER_DAY);
            timestamps(array, precision, SessionZone::UTC, midnight)
        }
        (DataType::Int64, Kind::Double, _) => {
            let exactly = |whole: i64| match whole as f64 {
                real if real as i128 == i128::from(whole) => Ok(real),
                _ => Err(ArrowError::CastError(format!("no DOUBLE holds {whole}"))),
            };
            Ok(Arc::new(array.as_primitive::<Int64Type>().try_unary::<_, Float64Type, _>(exactly)?))
        }
        _ if converts(stored, kind) => {
            cast_with_options(array, &kind.to_arrow(), &CastOptions { safe: false, ..CastOptions::default() })
        }
        // A writer that sees no value has to guess at the type.
        _ if array.null_count() == array.len() => Ok(new_null_array(&kind.to_arrow(), array.len())),
        _ => Err(ArrowError::CastError(format!("the file's {stored} cannot be read as {kind}"))),
    }
}

/// Whether a cast keeps a value's meaning, where it succeeds.
fn converts(stored: &DataType, kind: &Kind) -> bool {
    match stored {
        DataType::Boolean => *kind == Kind::Boolean,
        DataType::Int32 => kind.is_numeric() || matches!(kind, Kind::Date | Kind::Time(_)),
        DataType::Date32 => matches!(kind, Kind::Date | Kind::Int),
        DataType::Time32(_) | DataType::Time64(_) => matches!(kind, Kind::Time(_)) || kind.is_string(),
        DataType::Timestamp(..) => *kind == Kind::BigInt,
        DataType::Utf8View | DataType::BinaryView => kind.is_string() || kind.is_binary(),
        DataType::FixedSizeBinary(_) => kind.is_binary(),
        DataType::Decimal128(..) | DataType::Decimal256(..) => kind.is_numeric() && !kind.is_integer(),
        _ => stored.is_integer() && kind.is_numeric() || stored.is_floating() && kind.is_floating(),
    }
}

pub(super) fn from_int96([nanos @ .., a, b, c, d]: [u8; INT96_BYTES as usize]) -> Timestamp {
    let (nanos, day) = (i64::from_le_bytes(nanos), i64::from(i32::from_le_bytes([a, b, c, d])));
    let within_day = Timestamp::from_ticks(nanos, 9);
    let millis = (day - JULIAN_DAY_OF_1970) * MILLIS_PER_DAY + within_day.millis;
    if day < 0 {
        // Spark counts microseconds from the first Julian day, which overflows after the year 287,000.
        let micros = millis.wrapping_mul(1000).wrapping_add((within_day.nanos / 1000).into());
        return Timestamp::from_ticks(micros, 6);
    }
    Timestamp { millis, ..within_day }
}

fn timestamps(
    array: &ArrayRef,
    precision: u8,
    zone: SessionZone,
    stored: impl Fn(usize) -> Timestamp,
) -> Result<ArrayRef> {
    let nulls = array.nulls();
    let mut values = Vec::with_capacity(array.len());
    for row in 0..array.len() {
        let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
        let ticks = if is_null { Some(0) } else { zone.to_local(stored(row)).to_ticks(precision) };
        values.push(ticks.ok_or_else(|| {
            let time = stored(row).to_naive().map(|time| time.to_string()).unwrap_or_default();
            ArrowError::CastError(format!("the timestamp {time} needs a lower precision than {precision}"))
        })?);
    }
    Ok(timestamp_array(&Int64Array::new(values.into(), nulls.cloned()), precision))
}

/// The digits of a second that a unit of Parquet's timestamps holds.
pub(super) fn digits_of(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Nanosecond => 9,
        TimeUnit::Microsecond => 6,
        TimeUnit::Millisecond | TimeUnit::Second => 3,
    }
}
