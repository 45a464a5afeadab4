//! The values that a kernel is given.

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Datum, StringViewArray, UInt32Array,
};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::take;
use arrow::datatypes::ArrowNativeType;
use flott_runtime::{Error, Result};
use flott_table::types::natives;

use super::rows::{Native, Rows};

/// A value for each row of a batch, or one value for all of them.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    /// It has one row if `scalar`.
    pub array: ArrayRef,
    pub scalar: bool,
}

impl Operand {
    pub(crate) fn column(array: ArrayRef) -> Operand {
        Operand { array, scalar: false }
    }

    /// The position in `array` of a row's value.
    #[inline]
    pub(crate) fn position(&self, row: usize) -> usize {
        if self.scalar { 0 } else { row }
    }

    /// A value for each of `rows` rows.
    pub(crate) fn to_array(&self, rows: usize) -> Result<ArrayRef> {
        if !self.scalar || rows == 1 {
            return Ok(self.array.clone());
        }
        take(&self.array, &UInt32Array::from(vec![0; rows]), None).map_err(Error::internal)
    }

    /// Which of `rows` rows are `NULL`.
    pub(crate) fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.array.logical_nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if self.scalar { NullBuffer::new_null(rows) } else { nulls })
    }
}

impl Datum for Operand {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.scalar)
    }
}

/// The arguments of one call over one batch.
///
/// A kernel takes typed readers from it, then builds its result with [`Args::strict`] or [`Args::every`]:
///
/// ```text
/// let (text, times) = (args.strings(0), args.numbers::<i32>(1));
/// args.strict().text(|row, out| { ...; Some(()) })
/// ```
pub(crate) struct Args<'a> {
    pub operands: &'a [Operand],
    pub rows: usize,
}

impl<'a> Args<'a> {
    /// An argument with a value for each row, even if it is a scalar.
    pub(crate) fn array(&self, index: usize) -> Result<ArrayRef> {
        self.operands[index].to_array(self.rows)
    }

    /// Every argument, with a value for each row.
    pub(crate) fn arrays(&self) -> Result<Vec<ArrayRef>> {
        self.operands.iter().map(|operand| operand.to_array(self.rows)).collect()
    }

    pub(crate) fn strings(&self, index: usize) -> Cells<'a, &'a StringViewArray> {
        self.cells(index, self.operands[index].array.as_string_view())
    }

    /// A binary string, or the UTF-8 of a character string.
    pub(crate) fn bytes(&self, index: usize) -> Cells<'a, Bytes<'a>> {
        let array = &self.operands[index].array;
        self.cells(
            index,
            array.as_string_view_opt().map_or_else(|| Bytes::Binary(array.as_binary_view()), Bytes::Text),
        )
    }

    pub(crate) fn booleans(&self, index: usize) -> Cells<'a, &'a BooleanArray> {
        self.cells(index, self.operands[index].array.as_boolean())
    }

    /// An argument of any fixed-width type, as the numbers that it is stored in.
    pub(crate) fn numbers<T: ArrowNativeType>(&self, index: usize) -> Cells<'a, ScalarBuffer<T>> {
        self.cells(index, natives(&self.operands[index].array))
    }

    /// The rows in which no argument is `NULL`; the result is `NULL` in the others.
    pub(crate) fn strict(&self) -> Rows {
        let nulls = self.operands.iter().filter_map(|operand| operand.nulls(self.rows));
        Rows::new(self.rows, nulls.reduce(|a, b| NullBuffer::new(a.inner() & b.inner())))
    }

    /// Combines the first two arguments, in a loop that the compiler can vectorise.
    /// `combine` also runs on whatever lies under a `NULL`.
    pub(crate) fn pairwise<T: ArrowNativeType + Native>(
        &self,
        combine: impl Fn(T, T) -> T,
    ) -> Result<ArrayRef> {
        let [left, right] = [0, 1].map(|index| natives::<T>(&self.operands[index].array));
        let values = match (&left[..], &right[..]) {
            (left, &[right]) => left.iter().map(|&left| combine(left, right)).collect(),
            (&[left], right) => right.iter().map(|&right| combine(left, right)).collect(),
            (left, right) => left.iter().zip(right).map(|(&left, &right)| combine(left, right)).collect(),
        };
        Ok(T::array(values, self.strict().into_nulls()))
    }

    /// All rows.
    pub(crate) fn every(&self) -> Rows {
        Rows::new(self.rows, None)
    }

    fn cells<V>(&self, index: usize, values: V) -> Cells<'a, V> {
        let operand = &self.operands[index];
        Cells { values, nulls: operand.array.nulls(), mask: if operand.scalar { 0 } else { usize::MAX } }
    }
}

/// Reads an argument row by row, whether it is a column or a scalar.
pub(crate) struct Cells<'a, V> {
    values: V,
    nulls: Option<&'a NullBuffer>,
    /// Turns a row into a position without a branch: all zeros for a scalar, all ones for a column.
    mask: usize,
}

impl<V: Values> Cells<'_, V> {
    /// The value of a row that is known not to be `NULL`.
    #[inline]
    pub(crate) fn at(&self, row: usize) -> V::Item {
        self.values.item(row & self.mask)
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> Option<V::Item> {
        self.nulls.is_none_or(|nulls| nulls.is_valid(row & self.mask)).then(|| self.at(row))
    }
}

/// Storage that [`Cells`] can read.
pub(crate) trait Values {
    type Item;

    fn item(&self, position: usize) -> Self::Item;
}

impl<'a> Values for &'a StringViewArray {
    type Item = &'a str;

    #[inline]
    fn item(&self, position: usize) -> &'a str {
        self.value(position)
    }
}

pub(crate) enum Bytes<'a> {
    Text(&'a StringViewArray),
    Binary(&'a BinaryViewArray),
}

impl<'a> Values for Bytes<'a> {
    type Item = &'a [u8];

    #[inline]
    fn item(&self, position: usize) -> &'a [u8] {
        match self {
            Bytes::Text(array) => array.value(position).as_bytes(),
            Bytes::Binary(array) => array.value(position),
        }
    }
}

impl Values for &BooleanArray {
    type Item = bool;

    #[inline]
    fn item(&self, position: usize) -> bool {
        self.value(position)
    }
}

impl<T: ArrowNativeType> Values for ScalarBuffer<T> {
    type Item = T;

    #[inline]
    fn item(&self, position: usize) -> T {
        self[position]
    }
}
