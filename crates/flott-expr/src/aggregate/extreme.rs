//! `MIN` and `MAX`.
//!
//! If no row is taken back, a group keeps only its best value, which is all that a checkpoint holds, and a row costs one
//! comparison. As in Flink, a floating-point value replaces the best so far only if Java's `>` or `<` holds, so a NaN
//! counts only as the first value.

use std::borrow::Borrow;
use std::marker::PhantomData;

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;
use flott_runtime::Result;
use serde::{Deserialize, Serialize};

use super::lane::{NativeValue, doubles, rank_of, ranked};
use super::retracting_extreme::RetractingExtreme;
use super::{Accumulator, Fold, Folded};

pub(super) fn accumulator(greatest: bool, result: DataType, retracts: bool) -> Box<dyn Accumulator> {
    fn in_lane<L: NativeValue + ?Sized>(
        greatest: bool,
        result: DataType,
        retracts: bool,
    ) -> Box<dyn Accumulator> {
        match retracts {
            true => Box::new(RetractingExtreme::<L>::new(greatest, result)),
            false => Folded::boxed(Extreme::<L> { greatest, result, lane: PhantomData }),
        }
    }
    match result {
        DataType::Float32 | DataType::Float64 if !retracts => {
            Folded::boxed(FloatExtreme { greatest, result })
        }
        DataType::Decimal128(..) => in_lane::<i128>(greatest, result, retracts),
        DataType::Utf8View | DataType::BinaryView => in_lane::<[u8]>(greatest, result, retracts),
        _ => in_lane::<i64>(greatest, result, retracts),
    }
}

/// Keeps only the best value so far.
struct Extreme<L: ?Sized> {
    greatest: bool,
    result: DataType,
    lane: PhantomData<fn(&L)>,
}

impl<L: NativeValue + ?Sized> Extreme<L> {
    #[inline]
    fn offer(&self, best: &mut Option<L::Owned>, value: &L) {
        match best {
            None => *best = Some(value.to_owned()),
            Some(best) => {
                let current: &L = (*best).borrow();
                if if self.greatest { value > current } else { value < current } {
                    value.clone_into(best);
                }
            }
        }
    }
}

impl<L: NativeValue + ?Sized> Fold for Extreme<L> {
    type State = Option<L::Owned>;
    type Input = L::Column;
    type Output = Vec<Option<L::Owned>>;

    fn input(&self, args: &[ArrayRef]) -> L::Column {
        L::column(&args[0])
    }

    #[inline]
    fn change(&self, best: &mut Self::State, input: &L::Column, row: usize, _: i64) -> Result<()> {
        self.offer(best, L::at(input, row));
        Ok(())
    }

    fn merge(&self, best: &mut Self::State, later: Self::State) -> Result<()> {
        later.iter().for_each(|value| self.offer(best, value.borrow()));
        Ok(())
    }

    fn emit(&self, best: &Self::State, output: &mut Self::Output) {
        output.push(best.as_ref().map(|value| L::to_owned(value.borrow())));
    }

    fn finish(&self, output: Self::Output) -> Result<ArrayRef> {
        L::array(output, &self.result)
    }

    fn heap_size(best: &Self::State) -> usize {
        best.as_ref().map_or(0, |value| L::heap_size(value.borrow()))
    }
}

/// [`Extreme`] of `FLOAT` and `DOUBLE`.
struct FloatExtreme {
    greatest: bool,
    result: DataType,
}

/// Values are held as their [`rank_of`]. The first two variants are stored as an `Option` is.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
enum FloatBest {
    #[default]
    Empty,
    Value(i64),
    /// The result is NaN, but the best of the other values counts if these rows turn out to follow others.
    AfterNan(Option<i64>),
}

impl FloatExtreme {
    #[inline]
    fn offer(&self, state: &mut FloatBest, value: f64) {
        match state {
            FloatBest::Value(best) | FloatBest::AfterNan(Some(best)) => {
                if if self.greatest { value > ranked(*best) } else { value < ranked(*best) } {
                    *best = rank_of(value);
                }
            }
            _ if value.is_nan() => *state = FloatBest::AfterNan(None),
            FloatBest::Empty => *state = FloatBest::Value(rank_of(value)),
            FloatBest::AfterNan(best) => *best = Some(rank_of(value)),
        }
    }
}

impl Fold for FloatExtreme {
    type State = FloatBest;
    type Input = ScalarBuffer<f64>;
    type Output = Vec<Option<i64>>;

    fn input(&self, args: &[ArrayRef]) -> Self::Input {
        doubles(&args[0])
    }

    #[inline]
    fn change(&self, state: &mut FloatBest, input: &Self::Input, row: usize, _: i64) -> Result<()> {
        self.offer(state, input[row]);
        Ok(())
    }

    fn merge(&self, state: &mut FloatBest, later: FloatBest) -> Result<()> {
        match (*state, later) {
            (FloatBest::Empty, _) => *state = later,
            (_, FloatBest::Value(best) | FloatBest::AfterNan(Some(best))) => self.offer(state, ranked(best)),
            _ => {}
        }
        Ok(())
    }

    fn emit(&self, state: &FloatBest, output: &mut Self::Output) {
        output.push(match *state {
            FloatBest::Empty => None,
            FloatBest::Value(best) => Some(best),
            FloatBest::AfterNan(_) => Some(rank_of(f64::NAN)),
        });
    }

    fn finish(&self, output: Self::Output) -> Result<ArrayRef> {
        i64::array(output, &self.result)
    }
}
