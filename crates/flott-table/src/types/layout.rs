//! The one mapping from Flink's types to Arrow's.
//!
//! Every Arrow field is nullable, so arrays whose types differ only in `NOT NULL` are interchangeable.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanBufferBuilder, Int64Array, ListArray, StructArray, make_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowNativeType, DataType, Field as ArrowField, FieldRef, Fields, IntervalUnit, Schema as ArrowSchema,
    SchemaRef, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
    TimestampSecondType,
};

use flott_runtime::{Error, Result};

use super::{Field, Kind, Schema, Type};

/// The coarsest unit, from milliseconds down, that holds `precision` digits of a second.
///
/// Nanoseconds span only the years 1677 to 2262, so they are used only where they are asked for.
pub fn timestamp_unit(precision: u8) -> TimeUnit {
    match precision {
        0..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

/// How many of the values of a timestamp array of this precision make a second.
pub fn ticks_per_second(precision: u8) -> i64 {
    match precision {
        0..=3 => 1_000,
        4..=6 => 1_000_000,
        _ => 1_000_000_000,
    }
}

/// A timestamp array's values, in its own unit, without a copy.
///
/// # Panics
/// If the array does not hold timestamps.
pub fn ticks(array: &dyn Array) -> Int64Array {
    match array.data_type() {
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            array.as_primitive::<TimestampMillisecondType>().reinterpret_cast()
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            array.as_primitive::<TimestampMicrosecondType>().reinterpret_cast()
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            array.as_primitive::<TimestampNanosecondType>().reinterpret_cast()
        }
        _ => array.as_primitive::<TimestampSecondType>().reinterpret_cast(),
    }
}

/// The reverse of [`ticks`]: the array for timestamps of `precision`, from values in its unit.
pub fn timestamp_array(ticks: &Int64Array, precision: u8) -> ArrayRef {
    match timestamp_unit(precision) {
        TimeUnit::Microsecond => Arc::new(ticks.reinterpret_cast::<TimestampMicrosecondType>()),
        TimeUnit::Nanosecond => Arc::new(ticks.reinterpret_cast::<TimestampNanosecondType>()),
        _ => Arc::new(ticks.reinterpret_cast::<TimestampMillisecondType>()),
    }
}

impl Kind {
    /// The type of the Arrow arrays that hold this kind.
    pub fn to_arrow(&self) -> DataType {
        match self {
            Kind::Null => DataType::Null,
            Kind::Boolean => DataType::Boolean,
            Kind::TinyInt => DataType::Int8,
            Kind::SmallInt => DataType::Int16,
            Kind::Int => DataType::Int32,
            Kind::BigInt => DataType::Int64,
            Kind::Float => DataType::Float32,
            Kind::Double => DataType::Float64,
            Kind::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            Kind::Char(_) | Kind::VarChar(_) | Kind::Symbol => DataType::Utf8View,
            Kind::Binary(_) | Kind::VarBinary(_) | Kind::Variant | Kind::Bitmap => DataType::BinaryView,
            Kind::Date => DataType::Date32,
            Kind::Time(_) => DataType::Time32(TimeUnit::Millisecond),
            Kind::Timestamp(precision) | Kind::TimestampLtz(precision) => {
                DataType::Timestamp(timestamp_unit(*precision), None)
            }
            Kind::IntervalYearMonth => DataType::Interval(IntervalUnit::YearMonth),
            Kind::IntervalDayTime => DataType::Duration(TimeUnit::Millisecond),
            Kind::Array(element) => DataType::List(list_item(element.to_arrow())),
            Kind::Map(key, value) => map_of(key.to_arrow(), value.to_arrow()),
            Kind::Multiset(element) => map_of(element.to_arrow(), DataType::Int32),
            Kind::Row(fields) => DataType::Struct(fields.iter().map(Field::to_arrow).collect()),
        }
    }
}

impl Type {
    /// The type of the Arrow arrays that hold this type.
    pub fn to_arrow(&self) -> DataType {
        self.kind.to_arrow()
    }
}

impl Field {
    /// The Arrow field, which is always nullable.
    pub fn to_arrow(&self) -> ArrowField {
        ArrowField::new(&self.name, self.ty.to_arrow(), true)
    }
}

impl Schema {
    /// The Arrow schema.
    pub fn to_arrow(&self) -> SchemaRef {
        Arc::new(ArrowSchema::new(self.iter().map(Field::to_arrow).collect::<Fields>()))
    }
}

fn list_item(element: DataType) -> FieldRef {
    Arc::new(ArrowField::new_list_field(element, true))
}

fn entry_fields(key: DataType, value: DataType) -> Fields {
    Fields::from(vec![ArrowField::new("key", key, true), ArrowField::new("value", value, true)])
}

fn map_of(key: DataType, value: DataType) -> DataType {
    DataType::List(list_item(DataType::Struct(entry_fields(key, value))))
}

/// The array for an `ARRAY` column: row `i` holds `elements[offsets[i]..offsets[i + 1]]`.
///
/// # Panics
/// If the offsets pass the end of `elements`, or `nulls` has another number of rows.
pub fn list_array(offsets: OffsetBuffer<i32>, elements: ArrayRef, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(ListArray::new(list_item(elements.data_type().clone()), offsets, elements, nulls))
}

/// The array for a `MAP` or `MULTISET` column, whose entries are cut as [`list_array`] cuts elements.
///
/// # Panics
/// As [`list_array`], or if `keys` and `values` differ in length.
pub fn map_array(
    offsets: OffsetBuffer<i32>,
    keys: ArrayRef,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let fields = entry_fields(keys.data_type().clone(), values.data_type().clone());
    list_array(offsets, Arc::new(StructArray::new(fields, vec![keys, values], None)), nulls)
}

/// The keys and the values that the offsets of a `MAP` or `MULTISET` column point into.
pub fn map_entries(map: &ListArray) -> (&ArrayRef, &ArrayRef) {
    let entries = map.values().as_struct();
    (entries.column(0), entries.column(1))
}

/// The array for a `ROW` column of `rows` rows.
///
/// # Panics
/// If the columns do not match the fields, or have another number of rows.
pub fn row_array(
    fields: &[Field],
    columns: Vec<ArrayRef>,
    nulls: Option<NullBuffer>,
    rows: usize,
) -> ArrayRef {
    if fields.is_empty() {
        return Arc::new(StructArray::new_empty_fields(rows, nulls));
    }
    Arc::new(StructArray::new(fields.iter().map(Field::to_arrow).collect(), columns, nulls))
}

/// The numbers that a fixed-width array is stored in, without a copy: `i32` for a `DATE`, and so on.
///
/// # Panics
/// If the array's values have another width.
pub fn natives<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    assert_eq!(array.data_type().primitive_width(), Some(size_of::<T>()), "reading {}", array.data_type());
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// The same numbers as an array of another type of the same width, such as `INT` as `DATE`.
pub fn retype(array: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    if from == to {
        return Ok(array);
    }
    if from.primitive_width().is_none() || from.primitive_width() != to.primitive_width() {
        return Err(Error::internal(format_args!("an array of {from} stands where {to} belongs")));
    }
    array.to_data().into_builder().data_type(to.clone()).build().map(make_array).map_err(Error::internal)
}

/// Adds nulls to those that an array has. It costs nothing until the first is added.
pub struct NullMarker {
    rows: usize,
    known: Option<NullBuffer>,
    valid: Option<BooleanBufferBuilder>,
}

impl NullMarker {
    /// Starts from the nulls that are `known` among `rows` rows.
    pub fn new(rows: usize, known: Option<NullBuffer>) -> NullMarker {
        NullMarker { rows, known, valid: None }
    }

    /// Makes a row null.
    pub fn mark(&mut self, row: usize) {
        let all_valid = || {
            let mut valid = BooleanBufferBuilder::new(self.rows);
            valid.append_n(self.rows, true);
            valid
        };
        self.valid.get_or_insert_with(all_valid).set_bit(row, false);
    }

    /// All nulls.
    pub fn finish(self) -> Option<NullBuffer> {
        let marked = self.valid.map(|mut valid| NullBuffer::new(valid.finish()));
        NullBuffer::union(self.known.as_ref(), marked.as_ref())
    }
}
