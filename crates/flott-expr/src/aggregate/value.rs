//! `FIRST_VALUE` and `LAST_VALUE` of rows that are never taken back, over values of any type.
//!
//! A group keeps one encoded value, which needs no allocation up to 16 bytes, and a checkpoint holds just that. `NULL`s
//! are skipped. First and last go by the order in which rows are added and states merged, and not by any time. Each
//! batch's argument is encoded whole, and a row then costs at most a copy of its value.

use arrow::array::ArrayRef;
use flott_runtime::Result;
use smallvec::SmallVec;

use super::Fold;
use crate::rows::{RowCodec, Rows};

/// One value, as a row of one column.
pub(super) type Value = SmallVec<[u8; 16]>;

pub(super) fn encode_first(args: &[ArrayRef]) -> Rows {
    Rows::encode(&args[..1], args[0].len())
}

/// Encoded values on their way to an array.
#[derive(Default)]
pub(super) struct Encoded {
    bytes: Vec<u8>,
    starts: Vec<Option<usize>>,
}

impl Encoded {
    pub(super) fn push(&mut self, value: Option<&[u8]>) {
        self.starts.push(value.map(|_| self.bytes.len()));
        self.bytes.extend_from_slice(value.unwrap_or_default());
    }

    pub(super) fn decode(&self, codec: &RowCodec) -> Result<ArrayRef> {
        Ok(self.decode_all(codec)?.swap_remove(0))
    }

    /// For values that are rows of several columns.
    pub(super) fn decode_all(&self, codec: &RowCodec) -> Result<Vec<ArrayRef>> {
        let null = codec.nulls();
        let values = self.starts.iter().map(|start| start.map_or(&null[..], |start| &self.bytes[start..]));
        codec.decode(values)
    }
}

pub(super) struct Pick {
    pub last: bool,
    pub codec: RowCodec,
}

impl Pick {
    fn offer(&self, kept: &mut Value, value: &[u8]) {
        if kept.is_empty() || self.last && !value.is_empty() {
            kept.clear();
            kept.extend_from_slice(value);
        }
    }
}

impl Fold for Pick {
    /// Empty until there is a value.
    type State = Value;
    type Input = Rows;
    type Output = Encoded;

    fn input(&self, args: &[ArrayRef]) -> Rows {
        encode_first(args)
    }

    fn change(&self, kept: &mut Value, input: &Rows, row: usize, _: i64) -> Result<()> {
        self.offer(kept, input.row(row));
        Ok(())
    }

    fn merge(&self, kept: &mut Value, later: Value) -> Result<()> {
        self.offer(kept, &later);
        Ok(())
    }

    fn emit(&self, kept: &Value, output: &mut Encoded) {
        output.push((!kept.is_empty()).then_some(kept));
    }

    fn finish(&self, output: Encoded) -> Result<ArrayRef> {
        output.decode(&self.codec)
    }

    fn heap_size(kept: &Value) -> usize {
        if kept.spilled() { kept.capacity() } else { 0 }
    }
}
