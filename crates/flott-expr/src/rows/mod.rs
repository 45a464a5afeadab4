//! Rows as bytes, for keys and for state.
//!
//! The encoding decides each key's key group and is stored in checkpoints, so it is fixed for good. A row
//! is its values one after another, and equal values have equal bytes. It does not preserve order.
//!
//! - A value of fixed width is a byte, 0 for `NULL` and 1 otherwise, then its little-endian bytes, which
//!   are all zero for `NULL`.
//! - Any other value is a LEB128 number, 0 for `NULL` and otherwise one more than the length, then that
//!   many bytes: a string's own, a `ROW`'s fields, or a collection's elements.

mod decode;
mod encode;
mod queue;
mod table;
#[cfg(test)]
mod tests;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use flott_runtime::{Error, ErrorKind, Result};
use flott_table::types::Type;
use serde::{Deserialize, Serialize};

pub use encode::row_hashes;
pub use queue::ArrivalQueue;
pub use table::KeyTable;
pub(crate) use table::{PREFETCHED_KEYS, Probe};

/// Zero bytes after the last row, so that a short key can be loaded in whole words.
const PADDING: usize = 24;

/// Encodes and decodes rows of given types.
#[derive(Clone, Debug)]
pub struct RowCodec {
    types: Vec<DataType>,
}

impl RowCodec {
    /// For columns of these Arrow types.
    pub fn new(types: impl IntoIterator<Item = DataType>) -> Self {
        Self { types: types.into_iter().collect() }
    }

    /// For columns of these Flink types.
    pub fn of<'a>(types: impl IntoIterator<Item = &'a Type>) -> Self {
        Self::new(types.into_iter().map(Type::to_arrow))
    }

    /// The number of columns.
    #[inline]
    pub fn width(&self) -> usize {
        self.types.len()
    }

    /// Copies the `len` rows of `columns`. The result shares nothing with them.
    pub fn encode(&self, columns: &[ArrayRef], len: usize) -> Rows {
        debug_assert!(columns.iter().map(|column| column.data_type()).eq(&self.types));
        Rows::encode(columns, len)
    }

    /// The columns of the given rows. Bytes after a row's last value are ignored.
    pub fn decode<'a>(&self, rows: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        let mut cursors: Vec<&[u8]> = rows.into_iter().collect();
        self.types.iter().map(|data_type| decode::column(data_type, &mut cursors)).collect()
    }

    /// The bytes of each of a row's values, without decoding any.
    pub fn values<'a>(&'a self, mut row: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.types.iter().map(move |data_type| decode::skip(data_type, &mut row))
    }

    /// The row whose every value is `NULL`.
    pub fn nulls(&self) -> Vec<u8> {
        vec![0; self.types.iter().map(|data_type| 1 + fixed_width(data_type).unwrap_or(0)).sum()]
    }
}

/// Encoded rows, in one buffer.
#[derive(Clone, Debug)]
#[allow(clippy::len_without_is_empty)]
pub struct Rows {
    bytes: Vec<u8>,
    /// Where each row starts, and where the last ends.
    offsets: Vec<usize>,
}

impl Rows {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The bytes of the row at this position.
    #[inline]
    pub fn row(&self, row: usize) -> &[u8] {
        &self.bytes[self.offsets[row]..self.offsets[row + 1]]
    }

    /// The bytes of each row, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.offsets.windows(2).map(|ends| &self.bytes[ends[0]..ends[1]])
    }
}

/// The bytes of a value after its first, for the types whose values all have the same length.
fn fixed_width(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Null => Some(0),
        DataType::Boolean => Some(1),
        other => other.primitive_width(),
    }
}

/// The error for stored bytes that do not decode.
pub fn damaged() -> Error {
    Error::new(ErrorKind::Checkpoint, "stored state is damaged, or was not written by this query")
}

/// Appends a part of an operator's state that is not a row.
#[inline]
pub fn put<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    postcard::to_io(value, out).map(drop).map_err(Error::internal)
}

/// Appends bytes, which [`take`] reads as a `&[u8]`.
#[inline]
pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    put(&bytes.len(), out)?;
    out.extend_from_slice(bytes);
    Ok(())
}

/// Reads what [`put`] wrote, and moves the cursor past it.
#[inline]
pub fn take<'a, T: Deserialize<'a>>(cursor: &mut &'a [u8]) -> Result<T> {
    let (value, rest) = postcard::take_from_bytes(cursor).map_err(|_| damaged())?;
    *cursor = rest;
    Ok(value)
}
