//! The few machine types that aggregates compute in, and the conversions between them and arrays.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Decimal128Array, Float32Array, Float64Array,
    Int8Array, Int16Array, Int32Array, Int64Array,
};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use flott_runtime::{Error, Result};
use flott_table::types::{natives, retype};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A type whose order is that of the SQL values that it stands for.
pub(super) trait NativeValue:
    Ord + ToOwned<Owned: Clone + Ord + Send + Sync + Serialize + DeserializeOwned> + 'static
{
    type Column;

    fn column(array: &ArrayRef) -> Self::Column;

    fn at(column: &Self::Column, row: usize) -> &Self;

    fn array(values: Vec<Option<Self::Owned>>, data_type: &DataType) -> Result<ArrayRef>;

    fn heap_size(&self) -> usize {
        0
    }
}

/// Every type of at most eight bytes. An integer is itself, and is narrowed by wrapping.
impl NativeValue for i64 {
    type Column = ScalarBuffer<i64>;

    fn column(array: &ArrayRef) -> Self::Column {
        match (array.data_type(), array.data_type().primitive_width()) {
            (DataType::Boolean, _) => array.as_boolean().values().iter().map(i64::from).collect(),
            (DataType::Float32 | DataType::Float64, _) => {
                doubles(array).iter().map(|&value| rank_of(value)).collect()
            }
            (_, None) => vec![0; array.len()].into(),
            (_, Some(1)) => natives::<i8>(array).iter().map(|&value| i64::from(value)).collect(),
            (_, Some(2)) => natives::<i16>(array).iter().map(|&value| i64::from(value)).collect(),
            (_, Some(4)) => natives::<i32>(array).iter().map(|&value| i64::from(value)).collect(),
            _ => natives(array),
        }
    }

    #[inline]
    fn at(column: &Self::Column, row: usize) -> &Self {
        &column[row]
    }

    fn array(values: Vec<Option<i64>>, data_type: &DataType) -> Result<ArrayRef> {
        let values = Int64Array::from(values);
        let narrowed: ArrayRef = match (data_type, data_type.primitive_width()) {
            (DataType::Boolean, _) => Arc::new(BooleanArray::from_unary(&values, |value| value != 0)),
            (DataType::Float32 | DataType::Float64, _) => floats(values.unary(ranked), data_type),
            (_, None) => arrow::array::new_null_array(data_type, values.len()),
            (_, Some(1)) => Arc::new(Int8Array::from_unary(&values, |value| value as i8)),
            (_, Some(2)) => Arc::new(Int16Array::from_unary(&values, |value| value as i16)),
            (_, Some(4)) => Arc::new(Int32Array::from_unary(&values, |value| value as i32)),
            _ => Arc::new(values),
        };
        retype(narrowed, data_type)
    }
}

/// The digits of a `DECIMAL`.
impl NativeValue for i128 {
    type Column = ScalarBuffer<i128>;

    fn column(array: &ArrayRef) -> Self::Column {
        natives(array)
    }

    #[inline]
    fn at(column: &Self::Column, row: usize) -> &Self {
        &column[row]
    }

    fn array(values: Vec<Option<i128>>, data_type: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(Decimal128Array::from(values).with_data_type(data_type.clone())))
    }
}

/// Character and binary strings.
impl NativeValue for [u8] {
    type Column = BinaryViewArray;

    fn column(array: &ArrayRef) -> Self::Column {
        match array.as_string_view_opt() {
            Some(strings) => strings.clone().to_binary_view(),
            None => array.as_binary_view().clone(),
        }
    }

    #[inline]
    fn at(column: &Self::Column, row: usize) -> &Self {
        column.value(row)
    }

    fn array(values: Vec<Option<Vec<u8>>>, data_type: &DataType) -> Result<ArrayRef> {
        let bytes: BinaryViewArray = values.into_iter().collect();
        Ok(match data_type {
            DataType::Utf8View => Arc::new(bytes.to_string_view().map_err(Error::internal)?),
            _ => Arc::new(bytes),
        })
    }

    fn heap_size(&self) -> usize {
        self.len()
    }
}

/// The values of a `FLOAT` or `DOUBLE` array.
pub(super) fn doubles(array: &ArrayRef) -> ScalarBuffer<f64> {
    match array.as_primitive_opt::<Float32Type>() {
        Some(floats) => floats.values().iter().map(|&value| f64::from(value)).collect(),
        None => array.as_primitive::<Float64Type>().values().clone(),
    }
}

/// The reverse of [`doubles`].
pub(super) fn floats(values: Float64Array, data_type: &DataType) -> ArrayRef {
    match data_type {
        DataType::Float32 => Arc::new(Float32Array::from_unary(&values, |value| value as f32)),
        _ => Arc::new(values),
    }
}

/// An integer whose order is that of Java's `Double.compare`.
pub(super) fn rank_of(value: f64) -> i64 {
    let bits = if value.is_nan() { f64::NAN.abs() } else { value }.to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// The reverse of [`rank_of`].
pub(super) fn ranked(rank: i64) -> f64 {
    f64::from_bits(if rank < 0 { rank ^ i64::MAX } else { rank } as u64)
}
