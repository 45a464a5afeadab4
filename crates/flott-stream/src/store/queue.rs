//! Rows that wait for the watermark.
//!
//! Rows are encoded into a [`RowArena`], and one [`Timers`] for all keys orders them by time and then by arrival. Rows of one
//! time leave in one batch, however many they are; only `pop_net_until`, which goes by arrival, may part them. A row
//! costs at most a logarithmic push and pop, and 36 bytes beside its own.
//!
//! On disk a row is its kind and its bytes, by time, its key's hash and its number of arrival. A checkpoint writes the
//! rows that came since the last, and decodes them to find their keys. Rows that have left are deleted by their times.
//! When memory is short all rows leave it, and each pop then merges those on disk with those that came since.

use std::ops::RangeInclusive;

use flott_plan::rows::{damaged, put, put_bytes, take};
use flott_runtime::{
    CacheAccount, Context, Dues, Layout, Position, RestoredTable, Result, StateTable, TableSpec, hash_bytes,
};
use flott_table::{ChangeBatch, RowKind};
use hashbrown::HashMap;
use itertools::Itertools;

use super::{Description, RowArena, RowLayout, Shape, Timers};
use crate::BATCH_ROWS;

const STATE: &str = "waiting rows";

/// A row's time, and then the number of its arrival, its id and its kind.
type Waiting = (i64, (u64, u32, RowKind));

/// Gives changes back in the order of their times, and those of one time as they arrived.
pub(crate) struct TimeQueue {
    layout: RowLayout,
    rows: RowArena,
    order: Timers<(u64, u32, RowKind)>,
    table: StateTable,
    account: CacheAccount,
    /// The rows that arrived before these numbers are in the table, and are not in memory.
    written: u64,
    evicted: u64,
    /// Around the times of the rows that are not in memory, if there may be any.
    on_disk: Option<RangeInclusive<i64>>,
}

impl TimeQueue {
    pub(crate) fn restore(layout: RowLayout, context: &mut Context<'_>, schema: &str) -> Result<Self> {
        let value = Shape::fields([("kind", Shape::RowKind), ("row", layout.shape())]);
        let description = &Description { key: None, value }.to_text();
        let spec = TableSpec { layout: Layout::ByTime, description, ..TableSpec::new(STATE, schema) };
        let RestoredTable { table, blocks, account, .. } = context.state_table(spec)?;
        let (rows, order, written) = (RowArena::default(), Timers::new(), table.next_numbers(0));
        let mut queue = Self { layout, rows, order, table, account, written, evicted: 0, on_disk: None };
        queue.evict()?;
        for block in blocks {
            let block = block.read()?;
            let (cursor, first) = (&mut block.bytes(), queue.table.next_numbers(block.entries() as u64));
            for arrival in (first..).take(block.entries()) {
                let (time, kind, row) = take(cursor)?;
                queue.order.set(time, (arrival, queue.rows.insert(row), kind));
            }
            queue.balance()?;
        }
        Ok(queue)
    }

    /// Writes the rows that the table lacks, for a snapshot.
    pub(crate) fn store_changes(&mut self) -> Result<()> {
        if self.on_disk.is_none() {
            self.table.note_keys(self.order.len());
        }
        self.write_new_rows()
    }

    fn write_new_rows(&mut self) -> Result<()> {
        let waiting = self.order.iter().copied();
        let mut new = waiting.filter(|&(_, (arrival, ..))| arrival >= self.written).collect_vec();
        new.sort_unstable();
        let (mut store, mut value) = (self.table.store(), Vec::new());
        for entries in new.chunks(BATCH_ROWS) {
            let rows = entries.iter().map(|&(_, (_, id, _))| self.rows.get(id));
            let keys = self.layout.keys(&self.layout.decode(rows)?);
            for (&(time, (arrival, id, kind)), key) in entries.iter().zip(keys.iter()) {
                value.clear();
                put(&kind, &mut value)?;
                put_bytes(self.rows.get(id), &mut value)?;
                store.put(
                    Position::at_time(time, hash_bytes(key)),
                    &arrival.to_be_bytes(),
                    &value,
                    Dues::NONE,
                )?;
            }
        }
        self.written = self.table.next_numbers(0);
        Ok(())
    }

    /// Empties memory if the process is short of it.
    pub(crate) fn balance(&mut self) -> Result<()> {
        if self.account.must_spill(self.size()) {
            self.write_new_rows().and_then(|()| self.evict())
        } else {
            Ok(())
        }
    }

    /// A time that is after those that it has given before, for rows that wait in the order of their arrival.
    pub(crate) fn arrival_time(&self) -> i64 {
        self.table.next_numbers(0) as i64
    }

    /// Adds the rows whose times are `on_time`, and returns how many are not.
    pub(crate) fn push(&mut self, batch: &ChangeBatch, times: &[i64], on_time: impl Fn(i64) -> bool) -> u64 {
        let (first, mut late) = (self.table.next_numbers(batch.len() as u64), 0);
        for (position, (row, &time)) in self.layout.rows(batch).iter().zip(times).enumerate() {
            if on_time(time) {
                self.order.set(time, (first + position as u64, self.rows.insert(row), batch.kind(position)));
            } else {
                late += 1;
            }
        }
        late
    }

    /// Takes some of the rows that are not after the watermark, with their times. Those of one time stay together.
    pub(crate) fn pop_until(&mut self, watermark: i64) -> Result<Option<(ChangeBatch, Vec<i64>)>> {
        let due = self.take_until(watermark)?;
        if due.is_empty() {
            return Ok(None);
        }
        let columns = self.layout.codec.decode(due.iter().map(|&(_, (_, id, _))| self.rows.get(id)))?;
        due.iter().for_each(|&(_, (_, id, _))| self.rows.remove(id));
        let (times, kinds) = due.into_iter().map(|(time, (_, _, kind))| (time, kind)).unzip();
        Ok(Some((ChangeBatch::changes(columns, kinds), times)))
    }

    /// Takes all rows that are not after the watermark, as they arrived, less those that a later one takes back.
    pub(crate) fn pop_net_until(&mut self, watermark: i64) -> Result<Vec<(ChangeBatch, Vec<i64>)>> {
        let mut due = Vec::new();
        while let some @ [_, ..] = &self.take_until(watermark)?[..] {
            due.extend_from_slice(some);
        }
        due.sort_unstable_by_key(|&(_, (arrival, ..))| arrival);
        let (mut net, mut added) = (Vec::new(), HashMap::<&[u8], Vec<usize>>::new());
        for &(time, (_, id, kind)) in &due {
            let equals = added.entry(self.rows.get(id)).or_default();
            if kind.is_add() {
                equals.push(net.len());
            } else if let Some(cancelled) = equals.pop() {
                net[cancelled] = None;
                continue;
            }
            net.push(Some((time, id, kind)));
        }
        drop(added);
        let batch = |changes: &[(i64, u32, RowKind)]| {
            let columns = self.layout.codec.decode(changes.iter().map(|&(_, id, _)| self.rows.get(id)))?;
            let (times, kinds) = changes.iter().map(|&(time, _, kind)| (time, kind)).unzip();
            Ok((ChangeBatch::changes(columns, kinds), times))
        };
        let batches = net.into_iter().flatten().collect_vec().chunks(BATCH_ROWS).map(batch).collect();
        due.into_iter().for_each(|(_, (_, id, _))| self.rows.remove(id));
        batches
    }

    pub(crate) fn size(&self) -> usize {
        self.rows.size() + self.order.size()
    }

    /// Frees the memory, once the table has all rows.
    fn evict(&mut self) -> Result<()> {
        (self.rows, self.order, self.evicted) = (RowArena::default(), Timers::new(), self.written);
        self.on_disk = self.table.store().last_position()?.map(|last| i64::MIN..=last.time());
        self.account.reset(0);
        Ok(())
    }

    /// About a batch of the earliest rows, in order, and none only if none is due. The caller frees their bytes.
    fn take_until(&mut self, watermark: i64) -> Result<Vec<Waiting>> {
        let (mut stored, mut until) = self.read_until(watermark)?;
        let mut due = Vec::new();
        while let Some(waiting) = self.order.pop_until(until) {
            due.push(waiting);
            if due.len() == BATCH_ROWS {
                until = waiting.0;
            }
        }
        if !stored.is_empty() {
            let later = stored.split_off(stored.partition_point(|&(time, _)| time <= until));
            if let Some(&(next, _)) = later.first() {
                self.on_disk = self.on_disk.take().map(|times| next.min(*times.start())..=*times.end());
            }
            later.into_iter().for_each(|(_, (_, id, _))| self.rows.remove(id));
            due.extend(stored);
            due.sort_unstable();
        }
        self.on_disk.take_if(|times| *times.end() <= until);
        if due.iter().any(|&(_, (arrival, ..))| arrival < self.written) {
            self.table.store().delete_range(0..=Position::at_time(until, 0).major)?;
        }
        Ok(due)
    }

    /// Reads about a batch of the earliest rows that are only on disk, and says until when there are no others.
    fn read_until(&mut self, mut until: i64) -> Result<(Vec<Waiting>, i64)> {
        let mut stored = Vec::new();
        let Some(times) = self.on_disk.as_mut().filter(|times| *times.start() <= until) else {
            return Ok((stored, until));
        };
        let mut scan =
            self.table.store().scan(Position::at_time(*times.start(), 0)..=*Position::ALL.end())?;
        let mut next = i64::MAX;
        while let Some(record) = scan.next_record()? {
            let time = record.position.time();
            if time > until {
                next = time;
                break;
            }
            let arrival = u64::from_be_bytes(record.key.try_into().map_err(|_| damaged())?);
            if arrival < self.evicted {
                let (kind, row) = take(&mut { record.value })?;
                stored.push((time, (arrival, self.rows.insert(row), kind)));
                until = if stored.len() == BATCH_ROWS { time } else { until };
            }
        }
        *times = next..=*times.end();
        Ok((stored, until))
    }
}
