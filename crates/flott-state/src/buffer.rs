//! Writes that have not been sorted yet.
//!
//! Records are appended, and listed by position. Most buffers are never read, so the tree that finds a position is
//! brought up to date only by a look-up.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::sync::Arc;

use crate::budget::Reservation;
use crate::{Dues, Environment, Position, Record, Result};

/// Sorted records lie all over the buffer. So many are read ahead in one loop, whose cache misses overlap.
const TOUCHED_RECORDS: usize = 32;

/// A record's position, and where it starts.
type Entry = (Position, usize);

pub(crate) struct WriteBuffer {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// The first of `entries`.
    index: BTreeSet<Entry>,
    held: Reservation,
}

impl WriteBuffer {
    pub(crate) fn new(environment: &Arc<Environment>) -> Self {
        Self {
            bytes: Vec::new(),
            entries: Vec::new(),
            index: BTreeSet::new(),
            held: environment.budget.reserve(0),
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, position: Position, key: &[u8], value: Option<&[u8]>, dues: Dues) {
        self.entries.push((position, self.bytes.len()));
        Record::write(position, key, value, dues, &mut self.bytes);
        self.held.resize(self.bytes().next_multiple_of(16 << 10));
    }

    /// Memory that is not written to costs nothing. Records are taken to be short, which needs the most entries.
    pub(crate) fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes.saturating_sub(self.bytes.len()));
        self.entries.reserve((bytes / (2 * size_of::<Entry>())).saturating_sub(self.entries.len()));
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The memory that it has written to. A tree's nodes are about half full.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.len() + (self.entries.len() + 2 * self.index.len()) * size_of::<Entry>()
    }

    /// The latest record of a key, which may be a tombstone.
    pub(crate) fn find(&mut self, position: Position, key: &[u8]) -> Option<Record<'_>> {
        self.index.extend(&self.entries[self.index.len()..]);
        let latest_first = self.index.range((position, 0)..=(position, usize::MAX)).rev();
        latest_first
            .filter_map(|&(_, start)| Record::parse(&self.bytes[start..]))
            .find(|record| record.key == key)
    }

    /// Gives the latest record of each key, in order.
    pub(crate) fn drain_sorted(mut self, mut take: impl FnMut(&Record<'_>) -> Result<()>) -> Result<()> {
        self.entries.sort_unstable_by_key(|&(position, _)| position.as_number());
        let record = |&(_, start): &Entry| Record::parse(&self.bytes[start..]);
        let (mut done, mut touched) = (0, 0);
        while let Some(&(position, _)) = self.entries.get(done) {
            if done >= touched {
                touched = self.entries.len().min(done + TOUCHED_RECORDS);
                let byte = |at: usize| self.bytes.get(at).copied().unwrap_or(0);
                let ahead = self.entries[done..touched].iter();
                black_box(
                    ahead
                        .fold(0, |sum, &(_, start)| sum ^ byte(start) ^ byte(start + 64) ^ byte(start + 128)),
                );
            }
            let count = self.entries[done..].iter().take_while(|entry| entry.0 == position).count();
            let same = &mut self.entries[done..done + count];
            done += count;
            if let [only] = same {
                record(only).iter().try_for_each(&mut take)?;
                continue;
            }
            let key = |entry: &Entry| record(entry).map(|record| record.key);
            same.sort_unstable_by_key(|entry| (key(entry), entry.1));
            let mut latest =
                same.chunk_by(|a, b| key(a) == key(b)).filter_map(|versions| record(versions.last()?));
            latest.try_for_each(|record| take(&record))?;
        }
        Ok(())
    }
}
