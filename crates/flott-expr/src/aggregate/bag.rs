//! Values with their counts, in order: the state of `COLLECT`, `PERCENTILE`, and `MIN` and `MAX` with retractions.
//!
//! Each group has a B-tree from value to count. No count is zero, and readers skip negative ones, so adds and
//! retractions give the same bag in any order. A change takes logarithmic time, and copies the value only if it comes or goes.
//! A distinct value is reckoned at twice its entry, and its bytes if it has any. A checkpoint holds every value with
//! its count.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::lane::NativeValue;

/// A multiset. A value that was taken back before it was added has a negative count until it is.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Bag<L: NativeValue + ?Sized> {
    counts: BTreeMap<L::Owned, i64>,
    #[serde(skip)]
    heap_size: usize,
    /// How many counts are positive.
    #[serde(skip)]
    present: usize,
}

impl<L: NativeValue + ?Sized> Default for Bag<L> {
    fn default() -> Self {
        Self { counts: BTreeMap::new(), heap_size: 0, present: 0 }
    }
}

impl<L: NativeValue + ?Sized> Bag<L> {
    pub(super) fn add(&mut self, value: &L, count: i64) {
        let before = self.change(value, count);
        self.present = self.present + usize::from(before + count > 0) - usize::from(before > 0);
    }

    /// Whether any value is present. Looking for one would pass all negative counts.
    pub(super) fn has_values(&self) -> bool {
        self.present > 0
    }

    /// Gives the count that the value had.
    fn change(&mut self, value: &L, count: i64) -> i64 {
        // A tree's nodes are about half full.
        let size = 2 * size_of::<(L::Owned, i64)>() + value.heap_size();
        // One descent does it all, but needs a copy of the value, which only a number gives for nothing.
        if value.heap_size() > 0
            && let Some(present) = self.counts.get_mut(value).filter(|present| **present + count != 0)
        {
            return std::mem::replace(present, *present + count);
        }
        match self.counts.entry(value.to_owned()) {
            Entry::Occupied(mut present) if *present.get() + count != 0 => {
                present.insert(*present.get() + count)
            }
            Entry::Occupied(present) => {
                self.heap_size -= size;
                present.remove()
            }
            Entry::Vacant(place) => {
                place.insert(count);
                self.heap_size += size;
                0
            }
        }
    }

    /// How often a value is present.
    pub(super) fn count(&self, value: &L) -> i64 {
        self.counts.get(value).map_or(0, |&count| count.max(0))
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.counts.iter().for_each(|(value, &count)| self.add(value.borrow(), count));
    }

    /// How many [entries](Self::entries) it has.
    pub(super) fn len(&self) -> usize {
        self.counts.len()
    }

    /// All values, ascending, with negative counts too.
    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = (&L, i64)> {
        self.counts.iter().map(|(value, &count)| (value.borrow(), count))
    }

    /// The values that are present, ascending.
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = (&L, i64)> {
        self.range((Bound::Unbounded, Bound::Unbounded))
    }

    pub(super) fn range(&self, range: (Bound<&L>, Bound<&L>)) -> impl DoubleEndedIterator<Item = (&L, i64)> {
        self.counts
            .range::<L, _>(range)
            .filter(|&(_, &count)| count > 0)
            .map(|(value, &count)| (value.borrow(), count))
    }

    pub(super) fn heap_size(&self) -> usize {
        self.heap_size
    }
}
