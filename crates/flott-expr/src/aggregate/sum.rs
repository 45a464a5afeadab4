//! `COUNT`, `SUM` and `AVG`.
//!
//! A group is a count and, but for `COUNT`, a sum: 8 to 32 bytes, which is also all that a checkpoint holds. A
//! retraction adds the negated value, and a merge adds both parts, so everything takes constant time. The count tells a
//! sum of no values, which is `NULL`, from a sum of zero. Integer sums wrap, and are the same in any order.
//! Floating-point sums round at each step, and decimal ones depend on the order only if they overflow.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, i256};
use flott_runtime::Result;

use super::Fold;
use super::lane::{NativeValue, doubles, floats};

pub(super) struct Count;

impl Fold for Count {
    type State = i64;
    type Input = ();
    type Output = Vec<i64>;

    fn input(&self, _: &[ArrayRef]) {}

    #[inline]
    fn change(&self, count: &mut i64, (): &(), _: usize, sign: i64) -> Result<()> {
        *count += sign;
        Ok(())
    }

    fn merge(&self, count: &mut i64, later: i64) -> Result<()> {
        *count += later;
        Ok(())
    }

    fn emit(&self, count: &i64, output: &mut Vec<i64>) {
        output.push(*count);
    }

    fn finish(&self, output: Vec<i64>) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(output)))
    }
}

/// The sum or mean of integers. Sums wrap, and a mean is rounded towards zero.
pub(super) struct IntegerSum {
    pub mean: bool,
    pub result: DataType,
}

impl Fold for IntegerSum {
    /// The sum and the count.
    type State = (i64, i64);
    type Input = ScalarBuffer<i64>;
    type Output = Vec<Option<i64>>;

    fn input(&self, args: &[ArrayRef]) -> Self::Input {
        i64::column(&args[0])
    }

    #[inline]
    fn change(&self, state: &mut Self::State, input: &Self::Input, row: usize, sign: i64) -> Result<()> {
        self.merge(state, (input[row].wrapping_mul(sign), sign))
    }

    #[inline]
    fn merge(&self, state: &mut Self::State, (sum, count): Self::State) -> Result<()> {
        *state = (state.0.wrapping_add(sum), state.1 + count);
        Ok(())
    }

    fn emit(&self, &(sum, count): &Self::State, output: &mut Self::Output) {
        output.push((count != 0).then(|| if self.mean { sum.wrapping_div(count) } else { sum }));
    }

    fn finish(&self, output: Self::Output) -> Result<ArrayRef> {
        i64::array(output, &self.result)
    }
}

/// The sum or mean of `FLOAT`s or `DOUBLE`s.
pub(super) struct FloatSum {
    pub mean: bool,
    pub result: DataType,
}

impl Fold for FloatSum {
    /// The sum, once there has been a value, and the count.
    type State = (Option<f64>, i64);
    type Input = ScalarBuffer<f64>;
    type Output = Vec<Option<f64>>;

    fn input(&self, args: &[ArrayRef]) -> Self::Input {
        doubles(&args[0])
    }

    #[inline]
    fn change(&self, state: &mut Self::State, input: &Self::Input, row: usize, sign: i64) -> Result<()> {
        self.merge(state, (Some(input[row] * sign as f64), sign))
    }

    #[inline]
    fn merge(&self, state: &mut Self::State, (later, count): Self::State) -> Result<()> {
        let Some(later) = later else { return Ok(()) };
        // Only a sum of FLOATs is rounded to a FLOAT at each step; their mean is kept as a DOUBLE.
        let sum = match state.0 {
            Some(sum) if !self.mean && matches!(self.result, DataType::Float32) => {
                f64::from(sum as f32 + later as f32)
            }
            Some(sum) => sum + later,
            None if self.mean => 0.0 + later,
            None => later,
        };
        *state = (Some(sum), state.1 + count);
        Ok(())
    }

    fn emit(&self, &(sum, count): &Self::State, output: &mut Self::Output) {
        output.push(sum.filter(|_| count != 0).map(|sum| if self.mean { sum / count as f64 } else { sum }));
    }

    fn finish(&self, output: Self::Output) -> Result<ArrayRef> {
        Ok(floats(output.into(), &self.result))
    }
}

/// The sum or mean of `DECIMAL`s, in 38 digits.
pub(super) struct DecimalSum {
    /// For a mean, how many more digits it has after the point than the argument.
    pub mean_digits: Option<u8>,
    pub result: DataType,
}

impl DecimalSum {
    /// Stands for a sum that has overflowed, and is `NULL`.
    const OVERFLOW: i128 = i128::MIN;

    fn fitting(digits: Option<i128>) -> Option<i128> {
        digits.filter(|digits| digits.unsigned_abs() < 10_u128.pow(38))
    }

    /// Rounds halves away from zero.
    fn mean(sum: i128, count: i64, more_digits: u8) -> Option<i128> {
        let (dividend, divisor) = (i256::from_i128(sum.abs()), i256::from(count.abs()));
        let doubled = dividend * i256::from(2 * 10_i64.pow(more_digits.into()));
        let magnitude = Self::fitting(((doubled + divisor) / (divisor + divisor)).to_i128())?;
        Some(magnitude * sum.signum() * i128::from(count.signum()))
    }
}

impl Fold for DecimalSum {
    /// The sum and the count.
    type State = (i128, i64);
    type Input = ScalarBuffer<i128>;
    type Output = Vec<Option<i128>>;

    fn input(&self, args: &[ArrayRef]) -> Self::Input {
        i128::column(&args[0])
    }

    #[inline]
    fn change(&self, state: &mut Self::State, input: &Self::Input, row: usize, sign: i64) -> Result<()> {
        self.merge(state, (input[row] * i128::from(sign), sign))
    }

    #[inline]
    fn merge(&self, state: &mut Self::State, (later, count): Self::State) -> Result<()> {
        // As in Flink, a sum that has overflowed starts again at the next value, and a mean does not.
        let sum = match (state.0, later) {
            (Self::OVERFLOW, _) if self.mean_digits.is_none() && (later, count) != (0, 0) => later,
            (Self::OVERFLOW, _) | (_, Self::OVERFLOW) => Self::OVERFLOW,
            (sum, later) => Self::fitting(sum.checked_add(later)).unwrap_or(Self::OVERFLOW),
        };
        *state = (sum, state.1 + count);
        Ok(())
    }

    fn emit(&self, &(sum, count): &Self::State, output: &mut Self::Output) {
        output.push(match self.mean_digits {
            _ if count == 0 || sum == Self::OVERFLOW => None,
            Some(more_digits) => Self::mean(sum, count, more_digits),
            None => Some(sum),
        });
    }

    fn finish(&self, output: Self::Output) -> Result<ArrayRef> {
        i128::array(output, &self.result)
    }
}
