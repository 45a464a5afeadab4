//! One group's values for a `MIN` or `MAX` with retractions.
//!
//! Most rows change a value that is far from the best. So a large group keeps only its best values in a [`Bag`], and
//! appends changes of the others to a list, which costs no search and no cache miss. The list is sorted and its counts are
//! added up when it has doubled, and it refills the bag when that runs out. A change takes amortised logarithmic time.
//! Between calls, the best value that is present is in the bag.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ops::Bound::{Excluded, Unbounded};

use flott_runtime::{Result, RunFormat};

use super::bag::Bag;
use super::lane::NativeValue;
use crate::rows::{put, take};

/// A bag of up to this many values is left as it is.
const SMALL_BAG: usize = 64;

/// A value and its count, which is negative if it was taken back before it was added.
pub(super) type Counted<L> = (<L as ToOwned>::Owned, i64);

/// The order of a `MAX` or of a `MIN`.
pub(super) struct BestFirst<L: ?Sized> {
    pub greatest: bool,
    pub lane: PhantomData<fn(&L)>,
}

impl<L: NativeValue + ?Sized> BestFirst<L> {
    #[inline]
    fn is_better(&self, value: &L, other: &L) -> bool {
        if self.greatest { value > other } else { value < other }
    }

    /// Sorts, and leaves each value once, unless its counts add up to zero.
    fn tidy(&self, entries: &mut Vec<Counted<L>>) {
        // The stable sort makes use of what is in order already.
        entries.sort_by(|a, b| self.compare(a, b));
        add_up::<L>(entries);
    }
}

fn add_up<L: NativeValue + ?Sized>(entries: &mut Vec<Counted<L>>) {
    entries.dedup_by(|later, earlier| {
        let is_same = later.0 == earlier.0;
        earlier.1 += if is_same { later.1 } else { 0 };
        is_same
    });
    entries.retain(|&(_, count)| count != 0);
}

impl<L: NativeValue + ?Sized> RunFormat for BestFirst<L> {
    type Entry = Counted<L>;

    #[inline]
    fn compare(&self, (a, _): &Self::Entry, (b, _): &Self::Entry) -> Ordering {
        if self.greatest { b.cmp(a) } else { a.cmp(b) }
    }

    fn encode(&self, entries: &[Self::Entry], out: &mut Vec<u8>) -> Result<()> {
        put(entries, out)
    }

    fn decode(&self, cursor: &mut &[u8]) -> Result<Vec<Self::Entry>> {
        take(cursor)
    }

    fn prune(&self, entries: &mut Vec<Self::Entry>) -> Result<()> {
        add_up::<L>(entries);
        Ok(())
    }
}

pub(super) struct Candidates<L: NativeValue + ?Sized> {
    bag: Bag<L>,
    rest: Option<Box<WorseValues<L>>>,
}

/// What is not in the bag.
struct WorseValues<L: NativeValue + ?Sized> {
    /// The bag has the values that are better than this, and all if there is none.
    bound: Option<L::Owned>,
    changes: Vec<Counted<L>>,
    /// The bytes that the values of `changes` own.
    owned_bytes: usize,
    /// Past these lengths it is time to tidy.
    most_changes: usize,
    most_in_bag: usize,
}

impl<L: NativeValue + ?Sized> WorseValues<L> {
    fn measure(&mut self) {
        self.owned_bytes = self.changes.iter().map(|(value, _)| L::heap_size(value.borrow())).sum();
        self.most_changes = 2 * self.changes.len() + SMALL_BAG;
        self.changes.shrink_to(self.most_changes + 1);
    }
}

impl<L: NativeValue + ?Sized> Default for Candidates<L> {
    fn default() -> Self {
        Self { bag: Bag::default(), rest: None }
    }
}

impl<L: NativeValue + ?Sized> Candidates<L> {
    #[inline]
    pub(super) fn add(&mut self, order: &BestFirst<L>, value: &L, count: i64) {
        if let Some(rest) = &mut self.rest
            && rest.bound.as_ref().is_some_and(|bound| !order.is_better(value, bound.borrow()))
        {
            rest.changes.push((value.to_owned(), count));
            rest.owned_bytes += value.heap_size();
            if rest.changes.len() > rest.most_changes {
                order.tidy(&mut rest.changes);
                rest.measure();
            }
            return;
        }
        self.bag.add(value, count);
        let rest = self.rest.as_deref();
        let has_run_out =
            count < 0 && rest.is_some_and(|rest| rest.bound.is_some()) && !self.bag.has_values();
        if has_run_out || self.bag.len() > rest.map_or(SMALL_BAG, |rest| rest.most_in_bag) {
            self.divide(order);
        }
    }

    /// The best value that is present, of those that are better than `bound`.
    #[inline]
    pub(super) fn best(&self, order: &BestFirst<L>, bound: Option<&L>) -> Option<&L> {
        let bound = bound.map_or(Unbounded, Excluded);
        let best = match order.greatest {
            true => self.bag.range((bound, Unbounded)).next_back(),
            false => self.bag.range((Unbounded, bound)).next(),
        };
        best.map(|(value, _)| value)
    }

    /// At least the number of its [entries](Self::entries).
    pub(super) fn len(&self) -> usize {
        self.bag.len() + self.rest.as_ref().map_or(0, |rest| rest.changes.len())
    }

    /// Each value once, the best first.
    pub(super) fn entries(&self, order: &BestFirst<L>) -> Vec<Counted<L>> {
        let mut entries = Vec::with_capacity(self.len());
        entries.extend(self.bag.entries().map(|(value, count)| (value.to_owned(), count)));
        if order.greatest {
            entries.reverse();
        }
        if let Some(rest) = &self.rest {
            entries.extend_from_slice(&rest.changes);
            order.tidy(&mut entries);
        }
        entries
    }

    /// Appends the stored form of a [`Bag`] of all its values.
    pub(super) fn write(&self, order: &BestFirst<L>, out: &mut Vec<u8>) -> Result<()> {
        if self.rest.is_none() {
            return put(&self.bag, out);
        }
        let mut ascending = self.entries(order);
        if order.greatest {
            ascending.reverse();
        }
        put(&ascending, out)
    }

    #[inline]
    pub(super) fn heap_size(&self) -> usize {
        let of_rest = |rest: &WorseValues<L>| {
            size_of::<WorseValues<L>>() + rest.changes.capacity() * size_of::<Counted<L>>() + rest.owned_bytes
        };
        self.bag.heap_size() + self.rest.as_deref().map_or(0, of_rest)
    }

    /// Gives the bag the best sixteenth of the values that are present, so that it seldom runs out or overflows.
    #[inline(never)]
    fn divide(&mut self, order: &BestFirst<L>) {
        let mut changes = self.entries(order);
        let (all, mut present) = (changes.len(), (0..).zip(&changes).filter(|(_, (_, count))| *count > 0));
        let kept = if all <= SMALL_BAG { None } else { present.nth((all / 16).max(SMALL_BAG / 8)) };
        let kept = kept.map_or(all, |(position, _)| position);
        *self = Self::default();
        changes.drain(..kept).for_each(|(value, count)| self.bag.add(value.borrow(), count));
        if all > SMALL_BAG {
            let bound = changes.first().map(|(value, _)| value.clone());
            let most_in_bag = 2 * kept + all / 4;
            let mut rest = WorseValues { bound, changes, owned_bytes: 0, most_changes: 0, most_in_bag };
            rest.measure();
            self.rest = Some(Box::new(rest));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_bag_of_all_values() {
        for seed in 0..40 {
            let (mut random, mut model) = (fastrand::Rng::with_seed(seed), Bag::<i64>::default());
            let order = BestFirst { greatest: seed % 2 == 0, lane: PhantomData };
            let (mut candidates, mut expected) = (Candidates::default(), None);
            for step in 0..3000 {
                // Stretches of growth alternate with ones in which the best value leaves again and again.
                let (value, count) = match (random.u8(..10), expected) {
                    (0, _) => (random.i64(0..600), -1),
                    (..9, Some(best)) if step / 500 % 2 == 1 => (best, -1),
                    _ => (random.i64(0..600) + step * (seed as i64 % 3 - 1), 1),
                };
                model.add(&value, count);
                candidates.add(&order, &value, count);
                let best = if order.greatest { model.iter().next_back() } else { model.iter().next() };
                expected = best.map(|(value, _)| *value);
                assert_eq!(candidates.best(&order, None).copied(), expected, "seed {seed}, step {step}");
                if step % 250 == 0 {
                    let (mut written, mut stored) = (Vec::new(), Vec::new());
                    candidates.write(&order, &mut written).unwrap();
                    put(&model, &mut stored).unwrap();
                    assert_eq!(written, stored, "seed {seed}, step {step}");
                }
            }
        }
    }
}
