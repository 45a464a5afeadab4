//! Items in the order of their arrival, of which any can be found by its bytes and taken out.
//!
//! A queue is a vector, which is searched from the front. The first search among more than 32 items turns it into two
//! trees, by arrival and by hash, in which everything takes logarithmic time and an item costs about 50 bytes more. So
//! a queue that only grows, or stays short, pays for no index. Its stored form is the sequence of its items.

use std::collections::{BTreeMap, BTreeSet};

use flott_runtime::hash_bytes;
use itertools::Either;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

const LONGEST_SEARCH: usize = 32;

/// The caller knows each item's bytes, and gives their [`hash_bytes`] when asked.
pub struct ArrivalQueue<T>(Items<T>);

enum Items<T> {
    Plain(SmallVec<[T; 1]>),
    Indexed(Box<IndexedItems<T>>),
}

struct IndexedItems<T> {
    by_arrival: BTreeMap<u64, T>,
    /// Each item's hash and arrival.
    by_hash: BTreeSet<(u64, u64)>,
}

impl<T> IndexedItems<T> {
    fn push(&mut self, item: T, hash: u64) {
        let arrival = self.by_arrival.last_key_value().map_or(0, |(last, _)| last + 1);
        self.by_arrival.insert(arrival, item);
        self.by_hash.insert((hash, arrival));
    }
}

impl<T> Default for ArrivalQueue<T> {
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl<T> FromIterator<T> for ArrivalQueue<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Items::Plain(items.into_iter().collect()))
    }
}

impl<T> ArrivalQueue<T> {
    /// Adds the newest item.
    #[inline]
    pub fn push(&mut self, item: T, hash: impl Fn(&T) -> u64) {
        match &mut self.0 {
            Items::Plain(items) => items.push(item),
            Items::Indexed(items) => {
                let hash = hash(&item);
                items.push(item, hash);
            }
        }
    }

    /// Takes out the oldest item that has these `bytes`, as `is_wanted` tells. `successor` has the same bytes: it gets
    /// that item's place, or else the last.
    pub fn replace(
        &mut self,
        bytes: &[u8],
        successor: Option<T>,
        hash: impl Fn(&T) -> u64,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Option<T> {
        if let Items::Plain(items) = &mut self.0
            && items.len() > LONGEST_SEARCH
        {
            let by_hash = items.iter().map(hash).zip(0..).collect();
            self.0 = Items::Indexed(Box::new(IndexedItems {
                by_hash,
                by_arrival: (0..).zip(items.drain(..)).collect(),
            }));
        }
        match &mut self.0 {
            Items::Plain(items) => {
                let found = items.iter().position(is_wanted);
                let gone = found.map(|found| items.remove(found));
                items.insert_many(found.unwrap_or(items.len()), successor);
                gone
            }
            Items::Indexed(items) => {
                let hash = hash_bytes(bytes);
                let mut equals =
                    items.by_hash.range((hash, 0)..=(hash, u64::MAX)).map(|&(_, arrival)| arrival);
                match (equals.find(|arrival| is_wanted(&items.by_arrival[arrival])), successor) {
                    (Some(arrival), Some(successor)) => items.by_arrival.insert(arrival, successor),
                    (Some(arrival), None) => {
                        items.by_hash.remove(&(hash, arrival));
                        items.by_arrival.remove(&arrival)
                    }
                    (None, successor) => {
                        successor.into_iter().for_each(|successor| items.push(successor, hash));
                        None
                    }
                }
            }
        }
    }

    /// The items, the oldest first.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator {
        match &self.0 {
            Items::Plain(items) => Either::Left(items.iter()),
            Items::Indexed(items) => Either::Right(items.by_arrival.values()),
        }
    }

    /// The number of items.
    #[inline]
    pub fn len(&self) -> usize {
        self.iter().len()
    }

    /// Whether it has no item.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes of memory held, without what the items point to.
    #[inline]
    pub fn heap_size(&self) -> usize {
        match &self.0 {
            Items::Plain(items) => usize::from(items.spilled()) * items.capacity() * size_of::<T>(),
            // A tree's nodes are about half full.
            Items::Indexed(items) => 2 * items.by_arrival.len() * size_of::<(T, [u64; 3])>(),
        }
    }
}

impl<T: Serialize> Serialize for ArrivalQueue<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ArrivalQueue<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SmallVec::deserialize(deserializer).map(|items| Self(Items::Plain(items)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_list_that_is_searched_from_the_front() {
        let hash = |item: &(u8, u32)| hash_bytes(&[item.0]);
        for seed in 0..20 {
            let (mut random, mut queue, mut model) =
                (fastrand::Rng::with_seed(seed), ArrivalQueue::default(), Vec::new());
            for step in 0..600 {
                let item = (random.u8(..20), step);
                if step < 300 && random.bool() {
                    queue.push(item, hash);
                    model.push(item);
                    continue;
                }
                let (successor, found) = (
                    Some(item).filter(|_| random.u8(..3) == 0),
                    model.iter().position(|old| old.0 == item.0),
                );
                let gone = found.map(|found| model.remove(found));
                let place = found.unwrap_or(model.len());
                model.splice(place..place, successor);
                assert_eq!(queue.replace(&[item.0], successor, hash, |old| old.0 == item.0), gone);
                assert!(queue.iter().eq(&model), "seed {seed}");
            }
        }
    }
}
