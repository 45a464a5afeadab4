//! One value of any type, for literals and other paths that are not hot.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, NullArray, PrimitiveArray, StringViewArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    Date32Type, Decimal128Type, DurationMillisecondType, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, IntervalYearMonthType, Time32MillisecondType,
};
use flott_runtime::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Kind, Timestamp, list_array, map_array, map_entries, row_array, ticks, timestamp_array};

/// A value, to be read together with its [`Kind`].
///
/// Values of one kind have a total order, with `NULL` lowest and NaN highest.
// Checkpoints of `Row`s list these variants. A new one goes last, and the check on restore must then accept the old list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Value {
    /// `NULL`, of any type.
    Null,
    /// `BOOLEAN`.
    Boolean(bool),
    /// Any of the four integer types.
    Integer(i64),
    /// `DOUBLE`, or a `FLOAT` widened without loss.
    Float(f64),
    /// The digits of a `DECIMAL`; the type has the scale.
    Decimal(i128),
    /// `CHAR`, `VARCHAR`, or a symbol in upper case.
    String(String),
    /// `BINARY` or `VARBINARY`, or the encoding of a `VARIANT` or a `BITMAP`.
    Binary(Vec<u8>),
    /// Days since 1970-01-01.
    Date(i32),
    /// Milliseconds since midnight.
    Time(i32),
    /// `TIMESTAMP` or `TIMESTAMP_LTZ`.
    Timestamp(Timestamp),
    /// Months of a year-month interval, or milliseconds of a day-time one.
    Interval(i64),
    /// The elements of an `ARRAY`.
    Array(Vec<Value>),
    /// The entries of a `MAP`, or the elements of a `MULTISET` with their counts.
    Map(Vec<(Value, Value)>),
    /// The fields of a `ROW`.
    Row(Vec<Value>),
}

impl Value {
    /// Whether this is `NULL`.
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// The text of a string or a symbol.
    pub fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = self { Some(text) } else { None }
    }

    /// The number of an integer.
    pub fn as_integer(&self) -> Option<i64> {
        if let Value::Integer(number) = self { Some(*number) } else { None }
    }

    /// The value in one row of an array.
    ///
    /// # Panics
    /// If the array is not of the given kind, or has no such row.
    pub fn from_array(array: &dyn Array, row: usize, kind: &Kind) -> Value {
        if array.is_null(row) {
            return Value::Null;
        }
        let children = || {
            let offsets = array.as_list::<i32>().value_offsets();
            offsets[row] as usize..offsets[row + 1] as usize
        };
        let entries = |key: &Kind, value: &Kind| {
            let (keys, values) = map_entries(array.as_list());
            let entry = |i| (Value::from_array(keys, i, key), Value::from_array(values, i, value));
            Value::Map(children().map(entry).collect())
        };
        match kind {
            Kind::Null => Value::Null,
            Kind::Boolean => Value::Boolean(array.as_boolean().value(row)),
            Kind::TinyInt => Value::Integer(array.as_primitive::<Int8Type>().value(row).into()),
            Kind::SmallInt => Value::Integer(array.as_primitive::<Int16Type>().value(row).into()),
            Kind::Int => Value::Integer(array.as_primitive::<Int32Type>().value(row).into()),
            Kind::BigInt => Value::Integer(array.as_primitive::<Int64Type>().value(row)),
            Kind::Float => Value::Float(array.as_primitive::<Float32Type>().value(row).into()),
            Kind::Double => Value::Float(array.as_primitive::<Float64Type>().value(row)),
            Kind::Decimal(..) => Value::Decimal(array.as_primitive::<Decimal128Type>().value(row)),
            Kind::Char(_) | Kind::VarChar(_) | Kind::Symbol => {
                Value::String(array.as_string_view().value(row).into())
            }
            Kind::Binary(_) | Kind::VarBinary(_) | Kind::Variant | Kind::Bitmap => {
                Value::Binary(array.as_binary_view().value(row).into())
            }
            Kind::Date => Value::Date(array.as_primitive::<Date32Type>().value(row)),
            Kind::Time(_) => Value::Time(array.as_primitive::<Time32MillisecondType>().value(row)),
            Kind::Timestamp(precision) | Kind::TimestampLtz(precision) => {
                Value::Timestamp(Timestamp::from_ticks(ticks(array).value(row), *precision))
            }
            Kind::IntervalYearMonth => {
                Value::Interval(array.as_primitive::<IntervalYearMonthType>().value(row).into())
            }
            Kind::IntervalDayTime => {
                Value::Interval(array.as_primitive::<DurationMillisecondType>().value(row))
            }
            Kind::Array(element) => {
                let elements = array.as_list::<i32>().values();
                Value::Array(children().map(|i| Value::from_array(elements, i, &element.kind)).collect())
            }
            Kind::Map(key, value) => entries(&key.kind, &value.kind),
            Kind::Multiset(element) => entries(&element.kind, &Kind::Int),
            Kind::Row(fields) => {
                let columns = array.as_struct().columns().iter().zip(fields.iter());
                Value::Row(
                    columns.map(|(column, field)| Value::from_array(column, row, &field.ty.kind)).collect(),
                )
            }
        }
    }

    /// An array of this one value.
    pub fn to_array(&self, kind: &Kind) -> Result<ArrayRef> {
        build(&[self], kind)
    }

    /// An array of the given values. Fails on a value that the kind cannot hold.
    pub fn array_of<'a>(values: impl IntoIterator<Item = &'a Value>, kind: &Kind) -> Result<ArrayRef> {
        build(&values.into_iter().collect::<Vec<_>>(), kind)
    }

    fn rank(&self) -> u8 {
        match self {
            Value::Null => 0,
            Value::Boolean(_) => 1,
            Value::Integer(_) => 2,
            Value::Float(_) => 3,
            Value::Decimal(_) => 4,
            Value::String(_) => 5,
            Value::Binary(_) => 6,
            Value::Date(_) => 7,
            Value::Time(_) => 8,
            Value::Timestamp(_) => 9,
            Value::Interval(_) => 10,
            Value::Array(_) => 11,
            Value::Map(_) => 12,
            Value::Row(_) => 13,
        }
    }
}

fn build(values: &[&Value], kind: &Kind) -> Result<ArrayRef> {
    // The cells of `values`, each of which is `NULL` or a `$variant` that `$convert` accepts.
    macro_rules! cells {
        ($variant:ident, $convert:expr) => {
            values.iter().map(|value| match value {
                Value::Null => Ok(None),
                Value::$variant(inner) => $convert(inner).map(Some).ok_or_else(|| misfit(value, kind)),
                _ => Err(misfit(value, kind)),
            })
        };
    }
    macro_rules! primitive {
        ($arrow:ty, $variant:ident) => {
            primitive!($arrow, $variant, |&number| TryFrom::try_from(number).ok())
        };
        ($arrow:ty, $variant:ident, $convert:expr) => {{
            let cells: Vec<Option<<$arrow as arrow::datatypes::ArrowPrimitiveType>::Native>> =
                cells!($variant, $convert).collect::<Result<_>>()?;
            Arc::new(PrimitiveArray::<$arrow>::from_iter(cells).with_data_type(kind.to_arrow()))
        }};
    }
    let nulls = || Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    let entries = |key: &Kind, value: &Kind| {
        let maps: Vec<_> = cells!(Map, Some).collect::<Result<_>>()?;
        let entries = || maps.iter().copied().flatten().flatten();
        let keys = Value::array_of(entries().map(|entry| &entry.0), key)?;
        let values = Value::array_of(entries().map(|entry| &entry.1), value)?;
        Ok(map_array(offsets(&maps), keys, values, nulls()))
    };
    Ok(match kind {
        Kind::Null => Arc::new(NullArray::new(values.len())),
        Kind::Boolean => Arc::new(cells!(Boolean, |&truth| Some(truth)).collect::<Result<BooleanArray>>()?),
        Kind::TinyInt => primitive!(Int8Type, Integer),
        Kind::SmallInt => primitive!(Int16Type, Integer),
        Kind::Int => primitive!(Int32Type, Integer),
        Kind::BigInt => primitive!(Int64Type, Integer),
        Kind::Float => primitive!(Float32Type, Float, |&number| Some(number as f32)),
        Kind::Double => primitive!(Float64Type, Float),
        Kind::Decimal(..) => primitive!(Decimal128Type, Decimal),
        Kind::Char(_) | Kind::VarChar(_) | Kind::Symbol => {
            Arc::new(cells!(String, Some).collect::<Result<StringViewArray>>()?)
        }
        Kind::Binary(_) | Kind::VarBinary(_) | Kind::Variant | Kind::Bitmap => {
            Arc::new(cells!(Binary, Some).collect::<Result<BinaryViewArray>>()?)
        }
        Kind::Date => primitive!(Date32Type, Date),
        Kind::Time(_) => primitive!(Time32MillisecondType, Time),
        Kind::Timestamp(precision) | Kind::TimestampLtz(precision) => {
            let ticks =
                cells!(Timestamp, |time: &Timestamp| time.to_ticks(*precision)).collect::<Result<_>>()?;
            timestamp_array(&ticks, *precision)
        }
        Kind::IntervalYearMonth => primitive!(IntervalYearMonthType, Interval),
        Kind::IntervalDayTime => primitive!(DurationMillisecondType, Interval),
        Kind::Array(element) => {
            let lists: Vec<_> = cells!(Array, Some).collect::<Result<_>>()?;
            let elements = Value::array_of(lists.iter().copied().flatten().flatten(), &element.kind)?;
            list_array(offsets(&lists), elements, nulls())
        }
        Kind::Map(key, value) => return entries(&key.kind, &value.kind),
        Kind::Multiset(element) => return entries(&element.kind, &Kind::Int),
        Kind::Row(fields) => {
            let rows: Vec<_> = cells!(Row, |row| Some(row)
                .filter(|row: &&Vec<Value>| row.len() == fields.len()))
            .collect::<Result<_>>()?;
            let columns = fields.iter().enumerate().map(|(position, field)| {
                Value::array_of(
                    rows.iter().map(|row| row.map_or(&Value::Null, |row| &row[position])),
                    &field.ty.kind,
                )
            });
            row_array(fields, columns.collect::<Result<_>>()?, nulls(), values.len())
        }
    })
}

fn offsets<T>(lists: &[Option<&Vec<T>>]) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, Vec::len)))
}

fn misfit(value: &Value, kind: &Kind) -> Error {
    Error::bad_input(format!("{kind} cannot hold the value {value:?}"))
}

/// Java has one NaN, and puts it above all numbers.
fn canonical(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number }
}

impl Ord for Value {
    fn cmp(&self, other: &Value) -> Ordering {
        match (self, other) {
            (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
            (Value::Integer(a), Value::Integer(b)) | (Value::Interval(a), Value::Interval(b)) => a.cmp(b),
            (Value::Float(a), Value::Float(b)) => canonical(*a).total_cmp(&canonical(*b)),
            (Value::Decimal(a), Value::Decimal(b)) => a.cmp(b),
            (Value::String(a), Value::String(b)) => a.cmp(b),
            (Value::Binary(a), Value::Binary(b)) => a.cmp(b),
            (Value::Date(a), Value::Date(b)) | (Value::Time(a), Value::Time(b)) => a.cmp(b),
            (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(b),
            (Value::Array(a), Value::Array(b)) | (Value::Row(a), Value::Row(b)) => a.cmp(b),
            (Value::Map(a), Value::Map(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.rank().hash(state);
        match self {
            Value::Null => {}
            Value::Boolean(truth) => truth.hash(state),
            Value::Integer(number) | Value::Interval(number) => number.hash(state),
            Value::Float(number) => canonical(*number).to_bits().hash(state),
            Value::Decimal(digits) => digits.hash(state),
            Value::String(text) => text.hash(state),
            Value::Binary(bytes) => bytes.hash(state),
            Value::Date(number) | Value::Time(number) => number.hash(state),
            Value::Timestamp(time) => time.hash(state),
            Value::Array(values) | Value::Row(values) => values.hash(state),
            Value::Map(entries) => entries.hash(state),
        }
    }
}
