//! Builds a kernel's result from a closure over rows.
//!
//! Closures return `None` for `NULL`. Those of the `try_` methods may also fail.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder, BooleanArray, PrimitiveArray, StringViewArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use flott_runtime::{Error, Result};
use flott_table::types::{NullMarker, TextBuilder};

/// A Rust type that results are stored in. The evaluator gives the array the call's own type, so that an
/// `i32` can be a `DATE`, an `i64` a timestamp and an `i128` a `DECIMAL`.
pub(crate) trait Native: Copy + Default {
    fn array(values: Vec<Self>, nulls: Option<NullBuffer>) -> ArrayRef;
}

macro_rules! native {
    ($($native:ty: $arrow:ty),*) => {$(
        impl Native for $native {
            fn array(values: Vec<Self>, nulls: Option<NullBuffer>) -> ArrayRef {
                Arc::new(PrimitiveArray::<$arrow>::new(values.into(), nulls))
            }
        }
    )*};
}

native!(i8: Int8Type, i16: Int16Type, i32: Int32Type, i64: Int64Type, i128: Decimal128Type);
native!(f32: Float32Type, f64: Float64Type);

impl Native for bool {
    fn array(values: Vec<bool>, nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(values.len(), |row| values[row]), nulls))
    }
}

/// The rows for which a result is to be computed; the others are `NULL`.
pub(crate) struct Rows {
    len: usize,
    nulls: Option<NullBuffer>,
}

impl Rows {
    pub(crate) fn new(len: usize, nulls: Option<NullBuffer>) -> Rows {
        Rows { len, nulls }
    }

    /// The rows that are skipped.
    pub(crate) fn into_nulls(self) -> Option<NullBuffer> {
        self.nulls
    }

    #[inline]
    fn includes(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// The fastest way: `value` also runs on the skipped rows, so it must accept any input.
    pub(crate) fn total<T: Native>(self, value: impl FnMut(usize) -> T) -> Result<ArrayRef> {
        Ok(T::array((0..self.len).map(value).collect(), self.nulls))
    }

    /// Numbers or booleans.
    pub(crate) fn map<T: Native>(self, mut value: impl FnMut(usize) -> Option<T>) -> Result<ArrayRef> {
        self.try_map(|row| Ok(value(row)))
    }

    pub(crate) fn try_map<T: Native>(
        self,
        mut value: impl FnMut(usize) -> Result<Option<T>>,
    ) -> Result<ArrayRef> {
        let mut values = vec![T::default(); self.len];
        let mut nulls = NullMarker::new(self.len, self.nulls.clone());
        for (row, slot) in values.iter_mut().enumerate() {
            if self.includes(row) {
                match value(row)? {
                    Some(value) => *slot = value,
                    None => nulls.mark(row),
                }
            }
        }
        Ok(T::array(values, nulls.finish()))
    }

    /// Strings that exist already.
    pub(crate) fn strings<S: AsRef<str>>(
        self,
        mut value: impl FnMut(usize) -> Option<S>,
    ) -> Result<ArrayRef> {
        self.try_strings(|row| Ok(value(row)))
    }

    pub(crate) fn try_strings<S: AsRef<str>>(
        self,
        mut value: impl FnMut(usize) -> Result<Option<S>>,
    ) -> Result<ArrayRef> {
        let mut builder = TextBuilder::new(self.len);
        for row in 0..self.len {
            builder.push(if self.includes(row) { value(row)? } else { None }.as_ref().map(S::as_ref));
        }
        Ok(builder.finish())
    }

    /// Strings that are written to a buffer, which starts empty for each row.
    pub(crate) fn text(self, mut write: impl FnMut(usize, &mut String) -> Option<()>) -> Result<ArrayRef> {
        self.try_text(|row, out| Ok(write(row, out)))
    }

    pub(crate) fn try_text(
        self,
        mut write: impl FnMut(usize, &mut String) -> Result<Option<()>>,
    ) -> Result<ArrayRef> {
        let mut builder = TextBuilder::new(self.len);
        let mut buffer = String::new();
        for row in 0..self.len {
            buffer.clear();
            let written = self.includes(row) && write(row, &mut buffer)?.is_some();
            builder.push(written.then_some(&buffer));
        }
        Ok(builder.finish())
    }

    /// [`Rows::try_text`], where neighbouring rows with the same `key` have the same text, which is written once.
    pub(crate) fn try_text_by_runs(
        self,
        mut key: impl FnMut(usize) -> i64,
        mut write: impl FnMut(usize, &mut String) -> Result<()>,
    ) -> Result<ArrayRef> {
        let (mut starts, mut last) = (Vec::new(), None);
        let run_of = |row| {
            if self.includes(row) && last.replace(key(row)) != last {
                starts.push(row);
            }
            (starts.len() as u32).saturating_sub(1)
        };
        let runs = UInt32Array::new((0..self.len).map(run_of).collect(), self.nulls.clone());
        if starts.is_empty() {
            return Ok(Arc::new(StringViewArray::new_null(self.len)));
        }
        let texts = Rows::new(starts.len(), None).try_text(|run, out| write(starts[run], out).map(Some))?;
        take(&texts, &runs, None).map_err(Error::internal)
    }

    /// Binary strings.
    pub(crate) fn try_binaries<B: AsRef<[u8]>>(
        self,
        mut value: impl FnMut(usize) -> Result<Option<B>>,
    ) -> Result<ArrayRef> {
        let mut builder = BinaryViewBuilder::with_capacity(self.len);
        for row in 0..self.len {
            builder.append_option(if self.includes(row) { value(row)? } else { None });
        }
        Ok(Arc::new(builder.finish()))
    }
}
