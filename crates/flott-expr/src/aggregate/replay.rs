//! Keeps a group's rows, and gives them to a function only when its value is read.
//!
//! It serves a user's function that cannot merge where partial results must be merged, and one that takes all of a
//! group's rows at once. A group costs its rows, and each read their number.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::compute::concat;
use flott_runtime::{Error, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Accumulator, AccumulatorAction, AccumulatorStep, Fold};
use crate::rows::{RowCodec, Rows};

/// About how many rows the function is given at a time. A group is never cut.
const ROWS_AT_ONCE: usize = 1 << 14;

pub(crate) struct Replay {
    pub codec: RowCodec,
    pub function: Arc<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct KeptRows {
    rows: VecDeque<Vec<u8>>,
    bytes: usize,
}

/// The groups that wait to be replayed, and the values of those before them.
#[derive(Default)]
pub(crate) struct Replayed {
    rows: Vec<Vec<u8>>,
    steps: Vec<AccumulatorStep>,
    values: Vec<Result<ArrayRef>>,
}

impl Replay {
    fn flush(&self, output: &mut Replayed) {
        let mut accumulator = (self.function)();
        accumulator.grow(1);
        let args = self.codec.decode(output.rows.iter().map(Vec::as_slice));
        output.values.push(args.and_then(|args| accumulator.apply(&args, &output.steps)));
        output.rows.clear();
        output.steps.clear();
    }
}

impl Fold for Replay {
    type State = KeptRows;
    type Input = Option<Rows>;
    type Output = Replayed;

    fn input(&self, args: &[ArrayRef]) -> Option<Rows> {
        args.first().map(|first| self.codec.encode(args, first.len()))
    }

    fn counted(&self, _: &[ArrayRef]) -> Option<NullBuffer> {
        None
    }

    fn change(&self, kept: &mut KeptRows, rows: &Option<Rows>, row: usize, sign: i64) -> Result<()> {
        let row = rows.as_ref().map_or(&[][..], |rows| rows.row(row));
        if sign > 0 {
            kept.bytes += row.len();
            kept.rows.push_back(row.to_vec());
        } else if let Some(position) = kept.rows.iter().position(|other| other == row) {
            kept.bytes -= row.len();
            kept.rows.remove(position);
        }
        Ok(())
    }

    fn merge(&self, kept: &mut KeptRows, mut later: KeptRows) -> Result<()> {
        kept.bytes += later.bytes;
        kept.rows.append(&mut later.rows);
        Ok(())
    }

    fn emit(&self, kept: &KeptRows, output: &mut Replayed) {
        let step = |action, row: usize| AccumulatorStep { action, row: row as u32, group: 0 };
        let rows = output.rows.len()..output.rows.len() + kept.rows.len();
        output.steps.extend(rows.map(|row| step(AccumulatorAction::Add, row)));
        output.steps.extend([step(AccumulatorAction::Read, 0), step(AccumulatorAction::Clear, 0)]);
        output.rows.extend(kept.rows.iter().cloned());
        if output.steps.len() >= ROWS_AT_ONCE {
            self.flush(output);
        }
    }

    fn finish(&self, mut output: Replayed) -> Result<ArrayRef> {
        self.flush(&mut output);
        let values: Vec<_> = output.values.into_iter().try_collect()?;
        concat(&values.iter().map(AsRef::as_ref).collect_vec()).map_err(Error::internal)
    }

    fn heap_size(kept: &KeptRows) -> usize {
        kept.bytes + kept.rows.capacity() * size_of::<Vec<u8>>()
    }
}
