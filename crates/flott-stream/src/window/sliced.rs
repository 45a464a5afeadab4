//! Aggregates over windows of a fixed size: each row is added to one slice, which windows share.
//!
//! One table has a group of accumulators for each key and slice, and a tree lists the groups of each slice in the order
//! of time. A tumbling window is one slice. A hopping window is merged from its slices when it closes. A cumulating
//! window adds each new slice to a running total. A row is late only once the last window that has its slice has
//! closed. A group is emitted only if more rows were added to it than taken back.
//!
//! A row costs one hash look-up and one update of each accumulator, however many windows overlap. A [`SliceTree`]
//! says what closing a hopping window costs. The state is a group for each key and open slice.
//!
//! On disk, groups sort by slice and then by the hash of the key without its slice, so that all of a key's slices are
//! restored together, and a slice that is done is deleted at once. A window with groups that are only there is closed
//! for one range of hashes at a time, each of which fits in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, TimestampMillisecondArray};
use flott_plan::rows::{damaged, take};
use flott_runtime::{Block, Dues, Layout, Output, Paged, Pager, Position, Result, hash_bytes};
use flott_table::ChangeBatch;
use flott_table::types::ticks;
use itertools::Itertools;

use super::aggregate::WindowMode;
use super::progress::{OpenWindows, WindowSpec};
use super::slice_tree::{SliceTree, move_key};
use crate::group::{AggregateBatch, Groups, KeyedGroups};
use crate::{BATCH_ROWS, emit};

/// The bytes of a slice's end, which is the last column of a group's key.
const SUFFIX: usize = 1 + size_of::<i64>();

/// A stored key has its slice, and its value is its group.
pub(super) struct SlicedAggregate {
    spec: WindowSpec,
    table: KeyedGroups,
    /// The groups of each slice.
    slices: BTreeMap<i64, Vec<u32>>,
    /// Hopping windows that have been put together from their slices, and are not yet emitted.
    merged: KeyedGroups,
    /// For hopping windows.
    tree: Option<SliceTree>,
    pager: Pager,
    /// The slices that have records in the table, and those of them whose groups may not all be in memory.
    stored: BTreeSet<i64>,
    spilled: BTreeSet<i64>,
}

/// A group's key without its slice, and the slice.
fn split_key(key: &[u8]) -> Result<(&[u8], i64)> {
    let (own, [_, end @ ..]) = key.split_last_chunk::<SUFFIX>().ok_or_else(damaged)?;
    Ok((own, i64::from_le_bytes(*end)))
}

impl SlicedAggregate {
    /// Emits groups of `table`. Their window ends at `end`, or else where their slice does.
    fn emit(
        &self,
        table: &KeyedGroups,
        ids: &[u32],
        end: Option<i64>,
        out: &mut Output<ChangeBatch>,
    ) -> Result<()> {
        let windowing = self.spec.windowing;
        for ids in ids.chunks(BATCH_ROWS) {
            let ids = ids.iter().copied().filter(|&id| table.groups.rows(id) > 0).collect_vec();
            let mut columns = table.key_columns(&ids)?;
            let slices = ticks(&columns.swap_remove(self.spec.keys));
            let ends = slices.values().iter().map(|&slice| end.unwrap_or(slice)).collect_vec();
            columns.extend(
                windowing.bounds(ends.iter().map(|&end| windowing.span.start_of(end)).collect(), ends),
            );
            columns.extend(table.groups.read(&ids)?);
            emit(ChangeBatch::inserts(columns, ids.len()), out)?;
        }
        Ok(())
    }

    /// Takes the first slices out of the index for as long as they are `done`, and gives their groups.
    fn take_slices(&mut self, done: impl Fn(i64) -> bool) -> Vec<u32> {
        let mut ids = Vec::new();
        while let Some(first) = self.slices.first_entry().filter(|first| done(*first.key())) {
            ids.extend(first.remove());
        }
        ids
    }

    fn close_hopping(&mut self, end: i64) -> Result<()> {
        let span = self.spec.windowing.span;
        if let Some(tree) = &mut self.tree {
            tree.merge_window((&self.table, &self.slices), end, &mut self.merged)?;
            tree.expire(end, span.period());
        }
        let expired = self.take_slices(|slice| span.last_end(slice) <= end);
        self.remove(&expired);
        Ok(())
    }

    fn emit_merged(&mut self, out: &mut Output<ChangeBatch>) -> Result<()> {
        let ids = self.merged.keys.ids().collect_vec();
        self.emit(&self.merged, &ids, None, out)?;
        self.merged.remove(&ids);
        Ok(())
    }

    /// The running total is kept in the window's first slice, so that each slice is merged once.
    fn close_cumulating(&mut self, end: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        let span = self.spec.windowing.span;
        let first = span.start_of(end) + span.period();
        let mut totals = self.slices.remove(&first).unwrap_or_default();
        let added = self.take_slices(|slice| slice <= end);
        let mut key = Vec::new();
        let target = |&id: &u32| {
            move_key(self.table.keys.key(id), first, &mut key);
            let (total, new) = self.table.keys.insert(&key);
            totals.extend(new.then_some(total));
            total
        };
        let targets = added.iter().map(target).collect_vec();
        self.table.grow();
        self.fetch(&targets, true)?;
        let written = self.table.groups.written(added.iter().copied())?;
        self.table.groups.merge(&targets, &mut written.cursors())?;
        self.remove(&added);
        self.emit(&self.table, &totals, Some(end), out)?;
        if span.last_end(end) == end {
            self.remove(&totals);
        } else {
            self.slices.insert(first, totals);
        }
        Ok(())
    }

    /// Their records stay until their slices are [deleted](Self::delete_closed).
    fn remove(&mut self, ids: &[u32]) {
        for &id in ids {
            self.pager.release(id);
        }
        self.table.remove(ids);
    }

    /// The first end after `closed` of a window that may have this slice.
    fn end_from(&self, slice: i64, closed: i64) -> i64 {
        match self.spec.mode {
            WindowMode::Whole => slice,
            _ => self.spec.windowing.span.first_end_from(slice.max(closed + 1)),
        }
    }

    /// Emits the groups in memory of the windows that end after `closed` and by `until`.
    fn close_in_memory(&mut self, mut closed: i64, until: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        if self.spec.mode == WindowMode::Whole {
            let ids = self.take_slices(|slice| slice <= until);
            self.emit(&self.table, &ids, None, out)?;
            self.remove(&ids);
            return Ok(());
        }
        while let Some(end) =
            self.slices.keys().next().map(|&first| self.end_from(first, closed)).filter(|&end| end <= until)
        {
            match self.spec.mode {
                WindowMode::Hopping { .. } => self.close_hopping(end)?,
                _ => self.close_cumulating(end, out)?,
            }
            if self.merged.keys.len() >= BATCH_ROWS {
                self.emit_merged(out)?;
            }
            closed = end;
        }
        self.emit_merged(out)
    }

    /// Emits the first window after `closed`, which has this end. Memory is empty before and after.
    fn close_on_disk(&mut self, closed: i64, end: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        let (table, slices) = (self.pager.table().clone(), self.spilled.range(..=end).copied().collect_vec());
        let bytes = self.spilled_bytes(end)?;
        let (first, last) = table.hashes().into_inner();
        let span = (last - first) / (bytes / table.environment().chunk_bytes() as u64 + 1);
        for least in std::iter::successors(Some(first), |least| {
            least.checked_add(span)?.checked_add(1).filter(|next| *next <= last)
        }) {
            for &slice in &slices {
                let mut scan = table.store().scan(
                    Position::at_time(slice, least)..=Position::at_time(slice, least.saturating_add(span)),
                )?;
                while self.as_cache().load_some(&mut scan, false)? {}
            }
            self.close_in_memory(closed, end, out)?;
            self.as_cache().evict()?;
        }
        Ok(())
    }

    /// The size in the table of the spilled slices up to `last`.
    fn spilled_bytes(&self, last: i64) -> Result<u64> {
        let Some(&first) = self.spilled.first().filter(|&&first| first <= last) else { return Ok(0) };
        Ok(self
            .pager
            .table()
            .store()
            .bytes_in(&(Position::at_time(first, 0)..=Position::at_time(last, u64::MAX)))?)
    }

    /// Deletes from the table the slices that no window after `closed` reads.
    fn delete_closed(&mut self, closed: i64) -> Result<()> {
        let (span, mode) = (self.spec.windowing.span, self.spec.mode);
        let is_over =
            |&slice: &i64| if mode == WindowMode::Whole { slice } else { span.last_end(slice) } <= closed;
        let over = self.stored.iter().copied().take_while(is_over).collect_vec();
        // The others of a cumulating window have been added to its first.
        let is_added = |&slice: &i64| !is_over(&slice) && slice != span.start_of(slice) + span.period();
        let added = (mode == WindowMode::Cumulating)
            .then(|| self.stored.range(..=closed).copied().filter(is_added).collect_vec());
        let added = added.unwrap_or_default();
        // Ranges that all start at the beginning of time are noted as one.
        for (first, slices) in [(Some(&i64::MIN), &over), (added.first(), &added)] {
            let (Some(&first), Some(&last)) = (first, slices.last()) else { continue };
            let major = |slice| Position::at_time(slice, 0).major;
            self.pager.table().store().delete_range(major(first)..=major(last))?;
            for slice in slices {
                self.stored.remove(slice);
                self.spilled.remove(slice);
            }
        }
        if self.spilled.is_empty() {
            self.pager.assume_resident();
        }
        self.as_cache().reclaim()
    }

    /// An entry of format 1 is a key with its slice, and its group with a length before it.
    fn import(&mut self, block: &Block) -> Result<()> {
        let (mut entries, mut ids, mut states) = (block.bytes(), Vec::new(), Vec::new());
        while !entries.is_empty() {
            let (key, state): (&[u8], &[u8]) = take(&mut entries)?;
            ids.push(self.insert_key(key)?);
            states.push(state);
        }
        self.load(&ids, &mut states)
    }
}

/// The table of slices, that of merged windows, and the tree, all empty.
fn empty_tables(spec: &WindowSpec, pager: &Pager) -> Result<(KeyedGroups, KeyedGroups, Option<SliceTree>)> {
    let (table, span) = (|| KeyedGroups::new(&spec.calls, spec.codec.clone()), spec.windowing.span);
    let tree = match spec.mode {
        WindowMode::Hopping { newest_first } => {
            Some(SliceTree::new(table()?, span.slicing(), -span.start_of(0), newest_first))
        }
        _ => None,
    };
    Ok((table()?.overflowing_into(pager.overflow()), table()?, tree))
}

impl Paged for SlicedAggregate {
    #[inline]
    fn pager(&mut self) -> &mut Pager {
        &mut self.pager
    }

    fn ids(&self) -> Vec<u32> {
        self.table.keys.ids().collect()
    }

    fn key(&self, id: u32, out: &mut Vec<u8>) -> Result<Position> {
        out.extend_from_slice(self.table.keys.key(id));
        split_key(self.table.keys.key(id)).map(|(own, slice)| Position::at_time(slice, hash_bytes(own)))
    }

    fn insert_key(&mut self, key: &[u8]) -> Result<u32> {
        let (id, is_new) = self.table.keys.insert(key);
        self.slices.entry(split_key(key)?.1).or_default().extend(is_new.then_some(id));
        Ok(id)
    }

    fn write(&self, id: u32, out: &mut Vec<u8>) -> Result<Option<Dues>> {
        self.table.groups.write(id, out).map(|()| Some(Dues::NONE))
    }

    fn load(&mut self, ids: &[u32], values: &mut [&[u8]]) -> Result<()> {
        self.table.grow();
        self.table.groups.merge(ids, values)
    }

    fn will_write(&mut self) {
        self.stored.extend(self.slices.keys());
    }

    fn detach(&mut self) -> Result<()> {
        let (span, mode) = (self.spec.windowing.span, self.spec.mode);
        self.table.detach(&mut self.pager, |key| {
            let (own, slice) = split_key(key).ok()?;
            let is_total = || mode == WindowMode::Cumulating && slice == span.start_of(slice) + span.period();
            (mode == WindowMode::Whole || is_total()).then(|| hash_bytes(own))
        })
    }

    fn clear(&mut self) -> Result<()> {
        for slice in std::mem::take(&mut self.slices).into_keys() {
            self.stored.insert(slice);
            self.spilled.insert(slice);
        }
        (self.table, self.merged, self.tree) = empty_tables(&self.spec, &self.pager)?;
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.table.size()
            + self.merged.size()
            + self.tree.as_ref().map_or(0, SliceTree::size)
            + self.table.keys.len() * size_of::<u32>()
    }
}

impl OpenWindows for SlicedAggregate {
    const LAYOUT: Layout = Layout::ByTime;

    fn restored(spec: WindowSpec, pager: Pager) -> Result<Self> {
        let (mut stored, mut from) = (BTreeSet::new(), Some(i64::MIN));
        while let Some(time) = from {
            let mut scan = pager.table().store().scan(Position::at_time(time, 0)..=*Position::ALL.end())?;
            let slice = scan.next_record()?.map(|record| record.position.time());
            stored.extend(slice);
            from = slice.and_then(|slice| slice.checked_add(1));
        }
        let ((table, merged, tree), slices) = (empty_tables(&spec, &pager)?, BTreeMap::new());
        let mut this = Self { spec, table, slices, merged, tree, pager, spilled: stored.clone(), stored };
        this.restore(Self::import)?;
        if this.pager.is_resident() {
            this.spilled.clear();
        }
        Ok(this)
    }

    fn discard(&mut self) -> Result<()> {
        self.as_cache().discard_all().map(|()| (self.stored, self.spilled) = Default::default())
    }

    fn stamp(&self, now: i64, rows: usize) -> ArrayRef {
        Arc::new(TimestampMillisecondArray::from_value(self.spec.windowing.span.slice_at(now).end, rows))
    }

    fn add(&mut self, input: &AggregateBatch, closed: i64) -> Result<u64> {
        let batch = &input.batch;
        let (keys, slices) = (self.table.keys_of(batch), ticks(batch.column(self.spec.keys)));
        let (mut changes, mut late, mut start) = (Vec::with_capacity(batch.len()), 0, 0);
        for run in slices.values().chunk_by(|a, b| a == b) {
            let (slice, rows) = (run[0], start..start + run.len());
            start = rows.end;
            let last_end = if self.spec.mode == WindowMode::Whole {
                slice
            } else {
                self.spec.windowing.span.last_end(slice)
            };
            if last_end < slice {
                // Windows that are shorter than their slide leave gaps.
            } else if last_end <= closed {
                late += rows.map(|row| Groups::weight(input, row)).sum::<Result<u64>>()?;
            } else if self.spec.mode == WindowMode::Cumulating && slice <= closed {
                // The slice's rows are in the running total by now, and must be taken back from there.
                let span = self.spec.windowing.span;
                let (first, mut key) = (span.start_of(slice) + span.period(), Vec::new());
                let members = self.slices.entry(first).or_default();
                changes.extend(rows.map(|row| {
                    move_key(keys.row(row), first, &mut key);
                    let (id, new) = self.table.keys.insert(&key);
                    members.extend(new.then_some(id));
                    (row as u32, id)
                }));
            } else {
                self.tree.iter_mut().filter(|_| slice <= closed).for_each(|tree| tree.invalidate(slice));
                let members = self.slices.entry(slice).or_default();
                self.table.keys.intern_rows(&keys, rows, |row, id, new| {
                    members.extend(new.then_some(id));
                    changes.push((row as u32, id));
                });
            }
        }
        self.table.grow();
        if self.pager.is_tracking() {
            self.fetch(&changes.iter().map(|&(_, id)| id).collect_vec(), true)?;
        }
        self.table.groups.absorb(input, changes.into_iter())?;
        Ok(late)
    }

    fn next_end(&self, closed: i64) -> Option<i64> {
        let first = self.slices.keys().next().into_iter().chain(self.spilled.first()).min()?;
        Some(self.end_from(*first, closed))
    }

    fn close(&mut self, mut closed: i64, until: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        if self.spilled.first().is_none_or(|&first| first > until) {
            self.close_in_memory(closed, until, out)?;
            return self.delete_closed(until);
        }
        self.as_cache().evict()?;
        while let Some(end) = self.next_end(closed).filter(|&end| end <= until) {
            self.close_on_disk(closed, end, out)?;
            self.delete_closed(end)?;
            closed = end;
        }
        self.delete_closed(until)?;
        // Or else each window would be closed on disk because the one before it was.
        if 16 * self.spilled_bytes(i64::MAX)? < self.pager.table().environment().memory_limit() as u64 {
            self.as_cache().load_all()?;
            self.spilled.clear();
        }
        Ok(())
    }
}
