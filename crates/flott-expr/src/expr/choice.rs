//! A result that takes each row from one of several arrays.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::interleave;
use arrow::datatypes::ArrowNativeType;
use flott_runtime::{Error, Result};
use flott_table::types::{natives, retype};

use super::{Native, Operand};

/// The values of some of a batch's rows.
pub(super) struct Partial {
    pub operand: Operand,
    /// Whether the array holds the wanted rows alone, not all of the batch's.
    pub packed: bool,
}

/// Values, each with the rows that take them. Where two have a row, the later counts.
pub(super) type Choices = Vec<(Partial, BooleanBuffer)>;

/// Every row must have been chosen.
pub(super) fn merge(choices: &Choices, rows: usize) -> Result<Operand> {
    let data_type = choices[0].0.operand.array.data_type();
    let merged = match data_type.primitive_width() {
        Some(4) => retype(copy_runs::<i32>(choices, rows), data_type),
        Some(8) => retype(copy_runs::<i64>(choices, rows), data_type),
        _ => pick_rows(choices, rows),
    };
    merged.map(Operand::column)
}

fn copy_runs<T: ArrowNativeType + Native>(choices: &Choices, rows: usize) -> ArrayRef {
    let (mut values, mut missing) = (vec![T::default(); rows], BooleanBuffer::new_unset(rows));
    for (Partial { operand, packed }, chosen) in choices {
        let (source, mut taken) = (natives::<T>(&operand.array), 0);
        for (start, end) in chosen.set_slices() {
            let from = if *packed { taken } else { start };
            match operand.scalar {
                true => values[start..end].fill(source[0]),
                false => values[start..end].copy_from_slice(&source[from..from + end - start]),
            }
            taken += end - start;
        }
        missing = &missing & &!chosen;
        if let Some(nulls) = operand.nulls(rows).map(|nulls| !nulls.inner()) {
            missing = &missing | &if *packed { spread(&nulls, chosen) } else { &nulls & chosen };
        }
    }
    T::array(values, Some(NullBuffer::new(!&missing)).filter(|nulls| nulls.null_count() > 0))
}

fn pick_rows(choices: &Choices, rows: usize) -> Result<ArrayRef> {
    let mut picks = vec![(0, 0); rows];
    for (source, (values, chosen)) in choices.iter().enumerate() {
        for (rank, row) in chosen.set_indices().enumerate() {
            picks[row] = (source, if values.packed { rank } else { values.operand.position(row) });
        }
    }
    let sources: Vec<&dyn Array> = choices.iter().map(|(values, _)| values.operand.array.as_ref()).collect();
    interleave(&sources, &picks).map_err(Error::internal)
}

/// Puts each of the `packed` bits where `positions` has its next set bit.
pub(super) fn spread(packed: &BooleanBuffer, positions: &BooleanBuffer) -> BooleanBuffer {
    let mut bits = packed.iter();
    let spread_word = |mut left: u64| {
        let mut word = 0;
        while left != 0 {
            word |= u64::from(bits.next() == Some(true)) << left.trailing_zeros();
            left &= left - 1;
        }
        word.to_le()
    };
    BooleanBuffer::new(positions.bit_chunks().iter_padded().map(spread_word).collect(), 0, positions.len())
}
