//! `PERCENTILE`. Its argument has been cast to `DOUBLE`, and is kept as an integer that sorts the same.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, Float64Array};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use flott_runtime::{Result, lock};
use flott_table::types::list_array;
use serde::{Deserialize, Serialize};

use super::Fold;
use super::bag::Bag;
use super::lane::{NativeValue, ranked};

/// Exact percentiles, interpolated between the two nearest values. A second argument counts each value.
///
/// A group is a [`Bag`] of its distinct values, which memory and checkpoints hold whole. A row is added or taken back
/// in logarithmic time. The bag knows no ranks, so each fraction has a [`Mark`] where it was last read, and a read
/// walks only from there.
pub(super) struct Percentile {
    pub fractions: Arc<[f64]>,
    pub as_array: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Population {
    bag: Bag<i64>,
    /// Once it has been read: the number of values, and a mark for each fraction.
    #[serde(skip)]
    ranks: Mutex<Option<(i64, Box<[Mark]>)>>,
}

/// A place in a bag, with how many values are below it.
#[derive(Clone, Copy)]
struct Mark {
    value: i64,
    below: i64,
}

impl Mark {
    /// Moves to the value at `position`, which counts from one.
    fn seek(&mut self, bag: &Bag<i64>, position: i64) -> Option<f64> {
        let Self { value: start, mut below } = *self;
        let (&value, _) = if below >= position {
            bag.range((Unbounded, Excluded(&start))).rev().find(|&(_, count)| {
                below -= count;
                below < position
            })
        } else {
            bag.range((Included(&start), Unbounded)).find(|&(_, count)| {
                let is_found = below + count >= position;
                below += if is_found { 0 } else { count };
                is_found
            })
        }?;
        *self = Self { value, below };
        Some(ranked(value))
    }

    fn percentile(&mut self, bag: &Bag<i64>, total: i64, fraction: f64) -> Option<f64> {
        let position = fraction * (total - 1) as f64 + 1.0;
        let (below, above) = (position.floor(), position.ceil());
        let (low, high) = (self.seek(bag, below as i64)?, self.seek(bag, above as i64)?);
        Some(if low == high { low } else { (above - position) * low + (position - below) * high })
    }
}

impl Fold for Percentile {
    type State = Population;
    type Input = (ScalarBuffer<i64>, Option<ScalarBuffer<i64>>);
    type Output = Vec<Option<f64>>;

    fn input(&self, args: &[ArrayRef]) -> Self::Input {
        (i64::column(&args[0]), args.get(1).map(i64::column))
    }

    fn change(
        &self,
        Population { bag, ranks }: &mut Population,
        (values, counts): &Self::Input,
        row: usize,
        sign: i64,
    ) -> Result<()> {
        let (value, count) = (values[row], counts.as_ref().map_or(1, |counts| counts[row]));
        let ranks = ranks.get_mut().unwrap_or_else(PoisonError::into_inner).as_mut();
        let before = ranks.is_some().then(|| bag.count(&value));
        if count > 0 {
            bag.add(&value, count * sign);
        }
        if let Some(((total, marks), before)) = ranks.zip(before) {
            let added = bag.count(&value) - before;
            *total += added;
            marks.iter_mut().filter(|mark| value < mark.value).for_each(|mark| mark.below += added);
        }
        Ok(())
    }

    fn merge(&self, state: &mut Population, later: Population) -> Result<()> {
        state.bag.merge(&later.bag);
        state.ranks = Mutex::default();
        Ok(())
    }

    fn emit(&self, Population { bag, ranks }: &Population, output: &mut Self::Output) {
        let mut ranks = lock(ranks);
        let (total, marks) = ranks.get_or_insert_with(|| {
            let marks = vec![Mark { value: i64::MIN, below: 0 }; self.fractions.len()];
            (bag.iter().map(|(_, count)| count).sum(), marks.into())
        });
        let wanted = marks.iter_mut().zip(&*self.fractions);
        output.extend(wanted.map(|(mark, &fraction)| mark.percentile(bag, *total, fraction)));
    }

    fn finish(&self, output: Self::Output) -> Result<ArrayRef> {
        let values = Float64Array::from(output);
        if !self.as_array {
            return Ok(Arc::new(values));
        }
        let width = self.fractions.len();
        let groups = values.len() / width;
        let present = (0..groups).map(|group| values.is_valid(group * width)).collect();
        Ok(list_array(OffsetBuffer::from_repeated_length(width, groups), Arc::new(values), Some(present)))
    }

    fn heap_size(state: &Population) -> usize {
        state.bag.heap_size()
    }
}
