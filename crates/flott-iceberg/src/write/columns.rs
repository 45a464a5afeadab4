//! From flott's arrays to those that are written as a table's columns, matched by name at every depth.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, Int64Array, ListArray, MapArray, StructArray,
    UInt32Array, new_null_array,
};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Decimal128Type, Field as ArrowField, FieldRef, Fields, TimeUnit};
use arrow::error::ArrowError;
use flott_runtime::{Error, Result};
use flott_table::types::{Field, Kind, map_entries, retype, ticks, ticks_per_second, variant};
use iceberg::spec::{NestedField, NestedFieldRef, PrimitiveType, Type};

use crate::read::{exact, write_default};
use crate::type_mapping::to_flink_type;

/// The arrays for the `stored` fields, of `rows` rows each. One that is not `given` has its default, or `NULL`.
///
/// It does not check the stored fields themselves for `NULL`, since a row that is deleted needs only its key.
pub(super) fn stage(
    given: &[Field],
    arrays: &[ArrayRef],
    stored: &[NestedFieldRef],
    rows: usize,
) -> Result<Vec<ArrayRef>> {
    let column = |field: &NestedFieldRef| match given.iter().position(|given| given.name == field.name) {
        Some(position) => stage_one(&arrays[position], &given[position].ty.kind, field),
        None => absent(field, rows),
    };
    stored
        .iter()
        .map(|field| {
            column(field).map_err(|error| error.context(format_args!("the column `{}`", field.name)))
        })
        .collect()
}

fn absent(field: &NestedField, rows: usize) -> Result<ArrayRef> {
    let kind = exact(&to_flink_type(field)?).kind;
    match write_default(field, &kind)? {
        Some(default) => {
            let single = stage_one(&default.to_array(&kind)?, &kind, field)?;
            take(&single, &UInt32Array::from_value(0, rows), None).map_err(Error::internal)
        }
        None if field.required => Err(Error::invalid("the rows lack it, and it needs a value")),
        None => Ok(new_null_array(&arrow_type(field), rows)),
    }
}

/// Fails on a given field that nothing stores.
pub(super) fn check_all_stored(given: &[Field], stored: &[NestedFieldRef]) -> Result<()> {
    match given.iter().find(|given| stored.iter().all(|field| field.name != given.name)) {
        Some(extra) => Err(Error::invalid(format_args!("the Iceberg table has no column `{}`", extra.name))),
        None => Ok(()),
    }
}

fn stage_one(array: &ArrayRef, kind: &Kind, field: &NestedField) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    let unfit = |cause: ArrowError| match cause.to_string() {
        text if text.to_lowercase().contains("null") => {
            Error::bad_input("it holds a NULL where the Iceberg table admits none")
        }
        text => Error::bad_input(text),
    };
    Ok(match (&*field.field_type, kind, kind.entry_types()) {
        (Type::Primitive(primitive), ..) => return stage_primitive(array, kind, primitive),
        (Type::Struct(stored), Kind::Row(given), _) => {
            check_all_stored(given, stored.fields())?;
            let columns = stage(given, array.as_struct().columns(), stored.fields(), array.len())?;
            Arc::new(StructArray::try_new(arrow_fields(stored.fields()), columns, nulls).map_err(unfit)?)
        }
        (Type::List(stored), Kind::Array(element), _) => {
            let list = array.as_list::<i32>();
            let elements = stage_one(list.values(), &element.kind, &stored.element_field)?;
            let field = arrow_field(&stored.element_field);
            Arc::new(ListArray::try_new(field, list.offsets().clone(), elements, nulls).map_err(unfit)?)
        }
        (Type::Map(stored), _, Some((key, value))) => {
            let (list, (keys, values)) = (array.as_list::<i32>(), map_entries(array.as_list()));
            let columns = vec![
                stage_one(keys, &key.kind, &stored.key_field)?,
                stage_one(values, &value.kind, &stored.value_field)?,
            ];
            let entries = StructArray::try_new(entry_fields(stored), columns, None).map_err(unfit)?;
            Arc::new(
                MapArray::try_new(entries_field(stored), list.offsets().clone(), entries, nulls, false)
                    .map_err(unfit)?,
            )
        }
        (Type::Variant(_), Kind::Variant, _) => variant::to_stored(array),
        (stored, ..) => return Err(mismatch(kind, stored)),
    })
}

fn stage_primitive(array: &ArrayRef, kind: &Kind, stored: &PrimitiveType) -> Result<ArrayRef> {
    use PrimitiveType as P;
    let to = primitive_type(stored);
    match (stored, kind) {
        (P::Boolean, Kind::Boolean)
        | (P::Int | P::Long, Kind::TinyInt | Kind::SmallInt | Kind::Int)
        | (P::Long, Kind::BigInt)
        | (P::Float | P::Double, Kind::Float)
        | (P::Double, Kind::Double)
        | (P::Date, Kind::Date)
        | (P::Time, Kind::Time(_))
        | (P::String, Kind::Char(_) | Kind::VarChar(_))
        | (P::Binary, Kind::Binary(_) | Kind::VarBinary(_)) => cast(array, &to).map_err(Error::internal),
        (&P::Decimal { precision, scale }, &Kind::Decimal(digits, given_scale))
            if u32::from(digits) <= precision && u32::from(given_scale) == scale =>
        {
            Ok(Arc::new(array.as_primitive::<Decimal128Type>().clone().with_data_type(to)))
        }
        // Microseconds, as a compaction reads them.
        (P::Time, Kind::BigInt) => retype(Arc::clone(array), &to),
        (P::Timestamp, &Kind::Timestamp(precision)) | (P::Timestamptz, &Kind::TimestampLtz(precision)) => {
            retype(rescaled(array, precision, 6)?, &to)
        }
        (P::TimestampNs, &Kind::Timestamp(precision))
        | (P::TimestamptzNs, &Kind::TimestampLtz(precision)) => retype(rescaled(array, precision, 9)?, &to),
        (P::Fixed(_) | P::Uuid, Kind::Binary(_) | Kind::VarBinary(_)) => {
            let DataType::FixedSizeBinary(length) = to else { unreachable!("both types have a fixed size") };
            let values = array.as_binary_view();
            if let Some(other) = values.iter().flatten().find(|value| value.len() != length as usize) {
                return Err(Error::bad_input(format_args!(
                    "a value has {} bytes, and '{stored}' takes {length}",
                    other.len()
                )));
            }
            Ok(Arc::new(
                FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.iter(), length)
                    .map_err(Error::internal)?,
            ))
        }
        _ => Err(mismatch(kind, stored)),
    }
}

fn rescaled(array: &ArrayRef, from: u8, to: u8) -> Result<ArrayRef> {
    let (ticks, from, to) = (ticks(array), ticks_per_second(from), ticks_per_second(to));
    let too_far = || Error::bad_input("a timestamp is out of the range of its Iceberg type");
    let rescaled: Int64Array = match from.cmp(&to) {
        std::cmp::Ordering::Equal => ticks,
        std::cmp::Ordering::Less => {
            ticks.try_unary(|ticks| ticks.checked_mul(to / from).ok_or_else(too_far))?
        }
        std::cmp::Ordering::Greater => ticks.unary(|ticks| ticks.div_euclid(from / to)),
    };
    Ok(Arc::new(rescaled))
}

fn mismatch(kind: &Kind, stored: &dyn std::fmt::Display) -> Error {
    Error::invalid(format_args!("{kind} cannot be stored as Iceberg's '{stored}'"))
}

pub(super) fn arrow_fields(fields: &[NestedFieldRef]) -> Fields {
    fields.iter().map(|field| arrow_field(field)).collect()
}

fn arrow_field(field: &NestedField) -> FieldRef {
    Arc::new(ArrowField::new(&field.name, arrow_type(field), !field.required))
}

fn entry_fields(map: &iceberg::spec::MapType) -> Fields {
    [&map.key_field, &map.value_field].into_iter().map(|field| arrow_field(field)).collect()
}

fn entries_field(map: &iceberg::spec::MapType) -> FieldRef {
    Arc::new(ArrowField::new("key_value", DataType::Struct(entry_fields(map)), false))
}

pub(super) fn arrow_type(field: &NestedField) -> DataType {
    match &*field.field_type {
        Type::Primitive(primitive) => primitive_type(primitive),
        Type::Struct(row) => DataType::Struct(arrow_fields(row.fields())),
        Type::List(list) => DataType::List(arrow_field(&list.element_field)),
        Type::Map(map) => DataType::Map(entries_field(map), false),
        Type::Variant(_) => DataType::Struct(variant::stored_fields()),
    }
}

fn primitive_type(primitive: &PrimitiveType) -> DataType {
    match *primitive {
        PrimitiveType::Boolean => DataType::Boolean,
        PrimitiveType::Int => DataType::Int32,
        PrimitiveType::Long => DataType::Int64,
        PrimitiveType::Float => DataType::Float32,
        PrimitiveType::Double => DataType::Float64,
        PrimitiveType::Decimal { precision, scale } => DataType::Decimal128(precision as u8, scale as i8),
        PrimitiveType::Date => DataType::Date32,
        PrimitiveType::Time => DataType::Time64(TimeUnit::Microsecond),
        PrimitiveType::Timestamp | PrimitiveType::Timestamptz => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs => {
            DataType::Timestamp(TimeUnit::Nanosecond, None)
        }
        PrimitiveType::String => DataType::Utf8View,
        PrimitiveType::Binary => DataType::BinaryView,
        PrimitiveType::Uuid => DataType::FixedSizeBinary(16),
        PrimitiveType::Fixed(length) => DataType::FixedSizeBinary(length as i32),
    }
}
