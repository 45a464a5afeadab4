//! Reading list arguments, and building lists from picks of their elements.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, UInt32Array, make_comparator};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, interleave, take};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use flott_runtime::{Error, Result};
use flott_table::types::list_array;

use crate::expr::{Args, Operand};

/// An argument that is an array or a map.
pub(super) struct Lists<'a> {
    operand: &'a Operand,
    offsets: &'a [i32],
    /// The elements of the argument's rows, and no others.
    pub(super) elements: ArrayRef,
}

impl<'a> Lists<'a> {
    pub(super) fn new(args: &Args<'a>, index: usize) -> Self {
        let operand = &args.operands[index];
        let lists: &ListArray = operand.array.as_list();
        let offsets = lists.value_offsets();
        let (first, last) = (offsets[0] as usize, offsets[lists.len()] as usize);
        Self { operand, offsets, elements: lists.values().slice(first, last - first) }
    }

    /// Every argument.
    pub(super) fn all(args: &Args<'a>) -> Vec<Self> {
        (0..args.operands.len()).map(|index| Self::new(args, index)).collect()
    }

    /// The positions of a row's elements.
    #[inline]
    pub(super) fn range(&self, row: usize) -> Range<usize> {
        let row = self.operand.position(row);
        (self.offsets[row] - self.offsets[0]) as usize..(self.offsets[row + 1] - self.offsets[0]) as usize
    }

    /// The keys, if the elements are a map's entries.
    pub(super) fn keys(&self) -> &ArrayRef {
        self.elements.as_struct().column(0)
    }
}

/// Compares a position of `left` with one of `right`. `NULL` equals `NULL`, and is lowest.
pub(super) fn comparator(
    left: &dyn Array,
    right: &dyn Array,
) -> Result<impl Fn(usize, usize) -> Ordering + use<>> {
    make_comparator(&one_zero(left), &one_zero(right), SortOptions::default()).map_err(Error::internal)
}

/// The values with -0 as 0, which Flink takes for equal and Arrow does not.
fn one_zero(values: &dyn Array) -> ArrayRef {
    match values.data_type() {
        DataType::Float32 => {
            Arc::new(values.as_primitive::<Float32Type>().unary::<_, Float32Type>(|number| number + 0.0))
        }
        DataType::Float64 => {
            Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(|number| number + 0.0))
        }
        _ => values.slice(0, values.len()),
    }
}

/// Bytes for each value of each array, which are equal for equal values.
pub(super) fn identities<'a>(arrays: impl Iterator<Item = &'a ArrayRef>) -> Result<Vec<Rows>> {
    let mut arrays = arrays.peekable();
    let fields = arrays.peek().map(|first| SortField::new(first.data_type().clone()));
    let converter = RowConverter::new(fields.into_iter().collect()).map_err(Error::internal)?;
    arrays.map(|array| converter.convert_columns(&[one_zero(array)]).map_err(Error::internal)).collect()
}

/// One of `values` for each row that is not in `nulls`.
pub(super) fn pick(
    values: &dyn Array,
    rows: usize,
    nulls: Option<NullBuffer>,
    mut choose: impl FnMut(usize) -> Option<usize>,
) -> Result<ArrayRef> {
    let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
    let chosen =
        (0..rows).map(|row| if is_valid(row) { choose(row).map(|index| index as u32) } else { None });
    take(values, &UInt32Array::from_iter(chosen), None).map_err(Error::internal)
}

/// Elements for a list, each as the number of its source and its position there.
pub(super) type Picks = Vec<(usize, usize)>;

/// A list for each row that is not in `nulls`, of the elements that `fill` appends to the picks.
pub(super) fn gather(
    sources: &[&dyn Array],
    rows: usize,
    nulls: Option<NullBuffer>,
    fill: impl FnMut(usize, &mut Picks),
) -> Result<ArrayRef> {
    let mut picks = Picks::new();
    let offsets = cut(rows, nulls.as_ref(), &mut picks, Vec::len, fill)?;
    Ok(list_array(offsets, interleave(sources, &picks).map_err(Error::internal)?, nulls))
}

/// Lets `fill` add to `elements` for each row that is not in `nulls`, and returns where each row ends.
pub(super) fn cut<T>(
    rows: usize,
    nulls: Option<&NullBuffer>,
    elements: &mut T,
    count: impl Fn(&T) -> usize,
    mut fill: impl FnMut(usize, &mut T),
) -> Result<OffsetBuffer<i32>> {
    let mut offsets = Vec::with_capacity(rows + 1);
    offsets.push(0);
    for row in 0..rows {
        if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
            fill(row, elements);
        }
        let end = i32::try_from(count(elements));
        offsets
            .push(end.map_err(|_| Error::bad_input("the collections of one batch have over 2^31 elements"))?);
    }
    Ok(OffsetBuffer::new(offsets.into()))
}

/// The rows in which the first argument is `NULL`.
pub(super) fn first_nulls(args: &Args) -> Option<NullBuffer> {
    args.operands[0].nulls(args.rows)
}
