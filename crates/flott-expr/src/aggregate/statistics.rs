//! Variances and deviations. Their argument has been cast to `DOUBLE`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::buffer::ScalarBuffer;
use flott_runtime::Result;
use flott_table::cast::{CastOptions, cast};
use flott_table::types::{Kind, SessionZone};
use serde::{Deserialize, Serialize};

use super::Fold;
use super::lane::doubles;

/// Welford's method, which Flink uses too.
///
/// A group is a count, a mean and a sum of squares: 24 bytes, which is also what a checkpoint holds. Adding,
/// retracting, merging and reading take constant time. Each of the first three rounds, so the last digits depend on the
/// order of the rows, and a retraction does not quite undo its row.
pub(super) struct Variance {
    pub sample: bool,
    pub root: bool,
    pub result: Kind,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Moments {
    count: i64,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

impl Fold for Variance {
    type State = Moments;
    type Input = ScalarBuffer<f64>;
    type Output = Vec<Option<f64>>;

    fn input(&self, args: &[ArrayRef]) -> Self::Input {
        doubles(&args[0])
    }

    fn change(&self, state: &mut Moments, input: &Self::Input, row: usize, sign: i64) -> Result<()> {
        state.count += sign;
        if state.count > 0 {
            let distance = (input[row] - state.mean) * sign as f64;
            state.mean += distance / state.count as f64;
            state.squares += distance * (input[row] - state.mean);
        } else {
            (state.mean, state.squares) = (0.0, 0.0);
        }
        Ok(())
    }

    fn merge(&self, state: &mut Moments, later: Moments) -> Result<()> {
        let count = state.count + later.count;
        if state.count <= 0 {
            *state = later;
        } else if later.count > 0 {
            let (distance, total) = (later.mean - state.mean, count as f64);
            state.mean += later.count as f64 / total * distance;
            let between = state.count as f64 * later.count as f64 / total * distance * distance;
            state.squares = state.squares + later.squares + between;
        }
        state.count = count;
        Ok(())
    }

    fn emit(&self, state: &Moments, output: &mut Self::Output) {
        let divisor = state.count - i64::from(self.sample);
        // Rounding can leave a negative sum after retractions, of which Flink makes NULL.
        let variance = (divisor > 0 && (state.squares >= 0.0 || state.squares.is_nan()))
            .then(|| state.squares / divisor as f64);
        output.push(if self.root { variance.map(f64::sqrt) } else { variance });
    }

    fn finish(&self, output: Self::Output) -> Result<ArrayRef> {
        let values: ArrayRef = Arc::new(Float64Array::from(output));
        cast(
            &values,
            &Kind::Double,
            &self.result,
            CastOptions { zone: SessionZone::UTC, null_on_error: false },
        )
    }
}
