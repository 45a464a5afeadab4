//! `DISTINCT`: passes each value of a group to another accumulator once.
//!
//! One [`KeyTable`], keyed by group and value, counts each value's rows. The inner accumulator gets an add when a count
//! leaves zero and a retraction when it returns there, so it holds each value that is present exactly once. A
//! retraction of an unknown value is ignored. A group's values are linked in the order of arrival, so that clearing or
//! writing one group reads no others.
//!
//! A row costs a hash look-up, prefetched in a large table. A value costs its place in the table, where up to 19
//! encoded bytes fit in the slot, and 16 bytes more. A group's stored form is the inner state, then each value with its
//! count, oldest first, and then a zero.
//!
//! When state spills, a large group's values go to the overflow, and its stored form names that before its values. They
//! are then looked up a batch at a time, and a value in memory is newer than the one on disk.

use arrow::array::ArrayRef;
use flott_runtime::{Overflow, OverflowEntry, OverflowTable, Result, prefetch};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Accumulator, AccumulatorAction, AccumulatorStep};
use crate::rows::{KeyTable, PREFETCHED_KEYS, Probe, RowCodec, put, put_bytes, take};

/// The end of a list.
const NONE: u32 = u32::MAX;

/// The bytes of a group's number at the start of each key.
const PREFIX: usize = size_of::<u32>();

/// In place of a stored count: the group's overflow follows.
const HAS_OVERFLOW: u64 = u64::MAX;

/// Added to the count of a value that was found on disk, if counts do not matter. It need not be written again.
const RECALLED: u64 = 1 << 63;

/// All groups share one table, so that a group costs no allocation of its own.
pub(super) struct Distinct {
    inner: Box<dyn Accumulator>,
    codec: RowCodec,
    /// Keyed by a group's number and then a value.
    values: KeyTable,
    entries: Vec<DistinctEntry>,
    /// For each group, the entry that was added last.
    newest: Vec<u32>,
    key: Vec<u8>,
    retracts: bool,
    table: Option<OverflowTable>,
    overflows: HashMap<u32, Overflow>,
}

/// A value of a group, linked to the group's others in the order of arrival.
#[derive(Clone, Copy, Default)]
struct DistinctEntry {
    count: u64,
    older: u32,
    newer: u32,
}

impl Distinct {
    pub(super) fn new(inner: Box<dyn Accumulator>, codec: RowCodec, retracts: bool) -> Self {
        Self {
            inner,
            codec,
            values: KeyTable::default(),
            entries: Vec::new(),
            newest: Vec::new(),
            key: Vec::new(),
            retracts,
            table: None,
            overflows: HashMap::new(),
        }
    }

    #[inline]
    fn prefetch<'a>(&self, values: impl Iterator<Item = (u32, Probe<'a>)>) {
        let keys = values.filter_map(|(group, value)| value.prefixed(group));
        self.values.prefetch(keys, |id| prefetch(self.entries.as_ptr().wrapping_add(id)));
    }

    /// Whether the value is new to the group.
    #[inline]
    fn add(&mut self, group: u32, value: Probe<'_>, count: u64) -> bool {
        let (id, new) = self.values.insert_prefixed(group, value);
        if new {
            self.entries.resize(self.values.id_limit(), DistinctEntry::default());
            let older = std::mem::replace(&mut self.newest[group as usize], id);
            self.entries[id as usize] = DistinctEntry { count: 0, older, newer: NONE };
            if older != NONE {
                self.entries[older as usize].newer = id;
            }
        }
        self.entries[id as usize].count += count;
        new
    }

    fn find(&mut self, group: u32, value: &[u8]) -> Option<u32> {
        self.key.clear();
        self.key.extend_from_slice(&group.to_le_bytes());
        self.key.extend_from_slice(value);
        self.values.find(&self.key)
    }

    /// Brings into memory those of these groups' values that are only in the overflow.
    fn recall<'a>(&mut self, values: impl Iterator<Item = (u32, &'a [u8])>) -> Result<()> {
        let Some(table) = self.table.clone().filter(|_| !self.overflows.is_empty()) else { return Ok(()) };
        let (mut groups, mut wanted) = (Vec::new(), Vec::new());
        for (group, value) in values {
            if let Some(&overflow) = self.overflows.get(&group)
                && self.find(group, value).is_none()
            {
                groups.push(group);
                wanted.push((overflow, value));
            }
        }
        table.get_many(&wanted, |number, mut entry| {
            let count = if self.retracts { take(&mut entry.value)? } else { RECALLED };
            if self.find(groups[number], entry.key).is_none() {
                self.add(groups[number], Probe::of(entry.key), count);
            }
            Ok(())
        })
    }

    /// Whether the value has left the group.
    fn retract(&mut self, group: u32, value: &[u8]) -> bool {
        let Some(id) = self.find(group, value) else { return false };
        self.entries[id as usize].count -= 1;
        let DistinctEntry { count: 0, older, newer } = self.entries[id as usize] else { return false };
        self.values.remove(id);
        if let Some((table, overflow)) = self.table.as_ref().zip(self.overflows.get(&group)) {
            table.delete(overflow, OverflowTable::place_of(value), value);
        }
        if older != NONE {
            self.entries[older as usize].newer = newer;
        }
        match newer {
            NONE => self.newest[group as usize] = older,
            newer => self.entries[newer as usize].older = older,
        }
        true
    }

    fn forget(&mut self, group: u32) {
        if !self.overflows.is_empty()
            && let Some((table, overflow)) = self.table.as_ref().zip(self.overflows.remove(&group))
        {
            table.discard(overflow);
        }
        let mut id = std::mem::replace(&mut self.newest[group as usize], NONE);
        while id != NONE {
            self.values.remove(id);
            id = self.entries[id as usize].older;
        }
    }

    /// The entry `id`, and those before it.
    fn walk(&self, id: u32) -> impl Iterator<Item = u32> {
        let present = |id| (id != NONE).then_some(id);
        std::iter::successors(present(id), move |&id| present(self.entries[id as usize].older))
    }
}

/// Looking one value up costs about as much as reading and writing this many with their group.
fn most_with_key(table: &OverflowTable) -> usize {
    table.threshold().min(12)
}

impl Accumulator for Distinct {
    fn grow(&mut self, groups: usize) {
        self.newest.resize(groups.max(self.newest.len()), NONE);
        self.inner.grow(groups);
    }

    fn apply(&mut self, args: &[ArrayRef], steps: &[AccumulatorStep]) -> Result<ArrayRef> {
        let values = self.codec.encode(args, args.first().map_or(0, |arg| arg.len()));
        let value = |step: &AccumulatorStep| Probe::at(&values, step.row as usize);
        let changes = steps
            .iter()
            .filter(|step| matches!(step.action, AccumulatorAction::Add | AccumulatorAction::Retract));
        self.recall(changes.map(|step| (step.group, values.row(step.row as usize))))?;
        let mut passed = Vec::new();
        for some in steps.chunks(PREFETCHED_KEYS) {
            let adds = some.iter().filter(|step| matches!(step.action, AccumulatorAction::Add));
            self.prefetch(adds.map(|step| (step.group, value(step))));
            passed.extend(some.iter().copied().filter(|step| match step.action {
                AccumulatorAction::Add => self.add(step.group, value(step), 1),
                AccumulatorAction::Retract => self.retract(step.group, values.row(step.row as usize)),
                AccumulatorAction::Read => true,
                AccumulatorAction::Clear => {
                    self.forget(step.group);
                    true
                }
            }));
        }
        self.inner.apply(args, &passed)
    }

    fn read(&self, groups: &[u32]) -> Result<ArrayRef> {
        self.inner.read(groups)
    }

    fn clear(&mut self, groups: &[u32]) {
        groups.iter().for_each(|&group| self.forget(group));
        self.inner.clear(groups);
    }

    /// The inner state is written too: adding the values again could round a restored sum differently.
    fn write(&self, group: u32, out: &mut Vec<u8>) -> Result<()> {
        let mut inner = Vec::new();
        self.inner.write(group, &mut inner)?;
        put_bytes(&inner, out)?;
        if let Some(overflow) = self.overflows.get(&group) {
            put(&(HAS_OVERFLOW, overflow), out)?;
        }
        // Each step of the walk waits for memory, so it is made once, and fetches the values meanwhile.
        let ids = self.walk(self.newest[group as usize]);
        let ids: SmallVec<[u32; 16]> = ids.inspect(|&id| self.values.prefetch_key(id)).collect();
        for id in ids.into_iter().rev().filter(|&id| self.entries[id as usize].count < RECALLED) {
            put(&self.entries[id as usize].count, out)?;
            put_bytes(&self.values.key(id)[PREFIX..], out)?;
        }
        put(&0_u64, out)
    }

    fn merge(&mut self, groups: &[u32], states: &mut [&[u8]]) -> Result<()> {
        let (mut empty_groups, mut inner_states) = (Vec::new(), Vec::new());
        let (mut steps, mut new_values, mut counted) = (Vec::new(), Vec::new(), Vec::new());
        for (&group, cursor) in groups.iter().zip(states) {
            let inner: &[u8] = take(cursor)?;
            let was_empty = self.newest[group as usize] == NONE && !self.overflows.contains_key(&group);
            if was_empty {
                empty_groups.push(group);
                inner_states.push(inner);
            }
            counted.clear();
            while let count @ 1.. = take::<u64>(cursor)? {
                if count == HAS_OVERFLOW {
                    self.overflows.insert(group, take(cursor)?);
                    continue;
                }
                let value: &[u8] = take(cursor)?;
                counted.push((value, Probe::of(value), count));
            }
            if !was_empty {
                self.recall(counted.iter().map(|&(value, ..)| (group, value)))?;
            }
            for some in counted.chunks(PREFETCHED_KEYS) {
                self.prefetch(some.iter().map(|&(_, probe, _)| (group, probe)));
                for &(value, probe, count) in some {
                    if self.add(group, probe, count) && !was_empty {
                        steps.push(AccumulatorStep {
                            action: AccumulatorAction::Add,
                            row: new_values.len() as u32,
                            group,
                        });
                        new_values.push(value);
                    }
                }
            }
        }
        self.inner.merge(&empty_groups, &mut inner_states)?;
        self.inner.apply(&self.codec.decode(new_values)?, &steps).map(drop)
    }

    fn size(&self) -> usize {
        self.inner.size()
            + self.values.size()
            + self.entries.capacity() * size_of::<DistinctEntry>()
            + self.newest.capacity() * size_of::<u32>()
            + self.overflows.allocation_size()
    }

    fn overflow_into(&mut self, table: &OverflowTable) {
        self.table = Some(table.clone());
    }

    fn may_detach(&self) -> bool {
        self.table
            .as_ref()
            .is_some_and(|table| self.values.len() > most_with_key(table) || !self.overflows.is_empty())
    }

    fn detach(&mut self, group: u32, hash: u64, key: &[u8]) -> Result<bool> {
        let Some(table) = &self.table else { return Ok(false) };
        let (known, newest) = (self.overflows.get(&group).copied(), self.newest[group as usize]);
        let ids = || self.walk(newest);
        if ids().nth(if known.is_some() { 0 } else { most_with_key(table) }).is_none() {
            return Ok(false);
        }
        let (mut overflow, mut value) = (known.map_or_else(|| table.create(hash, key), Ok)?, Vec::new());
        for id in ids().filter(|&id| self.entries[id as usize].count < RECALLED) {
            let key = &self.values.key(id)[PREFIX..];
            value.clear();
            put(&self.entries[id as usize].count, &mut value)?;
            table.put(
                &mut overflow,
                &OverflowEntry { key, value: &value, written: None, place: OverflowTable::place_of(key) },
            )?;
        }
        self.overflows.insert(group, overflow);
        self.newest[group as usize] = NONE;
        Ok(true)
    }
}
