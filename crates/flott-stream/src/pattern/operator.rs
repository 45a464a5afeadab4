//! A [`PatternRunner`] on a stream, whose partitions are keyed state.
//!
//! A partition with no rows and no timer is forgotten. A checkpoint's entry is a partition's key, matcher and rows. If runs
//! are bundled, the bundles' sizes follow.

use std::sync::Arc;

use flott_plan::rows::{put, put_bytes, take};
use flott_runtime::{Context, DueKind, Dues, Output, Result};
use flott_table::ChangeBatch;

use super::matcher::Matcher;
use super::runner::{PatternPartition, PatternRunner, PatternSpec};
use super::running::RunningAggregate;
use crate::emit;
use crate::in_order::Sequential;
use crate::store::{KeyedStateTable, Partitioned, RowArena, Shape, Timers, earlier, partitions_in};

pub(super) type MatchRecognizeOperator = PatternRunner<KeyedStateTable<PatternPartition>>;

impl MatchRecognizeOperator {
    pub(super) fn open(spec: &Arc<PatternSpec>, context: &mut Context<'_>, schema: &str) -> Result<Self> {
        let value = Shape::fields([("", Shape::Matcher), ("rows", spec.layout.shape().list())]);
        let partitions = KeyedStateTable::open(context, schema, None, spec.layout.describe(value))?;
        Self::new(spec, partitions, context.task().clock().now()).restored()
    }
}

/// A partition that waits for a timer is kept, so that no timer outlives its key.
fn is_idle(partition: &PatternPartition) -> bool {
    partition.rows.is_empty() && !partition.has_timer
}

impl Sequential for MatchRecognizeOperator {
    fn process(
        &mut self,
        batch: ChangeBatch,
        times: &[i64],
        now: i64,
        out: &mut Output<ChangeBatch>,
    ) -> Result<()> {
        self.now = now;
        let keys = self.intern(&self.spec.layout.keys(&batch))?;
        self.take_rows(&batch, &keys, times)?;
        self.partitions.remove_if(&keys, is_idle);
        self.emit(|matches| emit(matches, out))
    }

    fn advance(&mut self, time: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        self.fire_timers(time, |this, time| {
            while let Some(key) = this.fire_timer(time)? {
                this.partitions.remove_if(&[key], is_idle);
            }
            this.emit(|matches| emit(matches, out))
        })
    }

    fn next_due(&self) -> Option<i64> {
        earlier(self.timers.next(), self.partitions.next_stored_timer())
    }

    fn balance(&mut self) -> Result<()> {
        self.balance_keys()
    }

    fn store_changes(&mut self) -> Result<()> {
        self.store_keys()
    }

    fn size(&self) -> usize {
        self.held_bytes()
    }
}

impl Partitioned for MatchRecognizeOperator {
    partitions_in!(partitions: PatternPartition);

    fn write(&self, key: u32, out: &mut Vec<u8>) -> Result<Option<Dues>> {
        let PatternPartition { matcher, rows, .. } = &self.partitions[key];
        put(&(matcher, rows.len()), out)?;
        rows.iter().try_for_each(|&id| put_bytes(self.rows.get(id), out))?;
        // To find the bundles again, an aggregate would have to add up the rows of each run.
        matcher.bundle_sizes().iter().try_for_each(|sizes| put(sizes, out))?;
        Ok((!rows.is_empty()).then(|| Dues::NONE.and(DueKind::Timer, matcher.deadline(&self.spec.automaton))))
    }

    fn read(&mut self, key: u32, cursor: &mut &[u8]) -> Result<PatternPartition> {
        let (matcher, stored): (Matcher, Vec<&[u8]>) = take(cursor)?;
        let deadline = matcher.deadline(&self.spec.automaton);
        deadline.into_iter().for_each(|time| self.timers.set(time, key));
        self.run_bytes += matcher.size();
        let rows = stored.into_iter().map(|row| self.rows.insert(row)).collect();
        Ok(PatternPartition { matcher, rows, has_timer: deadline.is_some() })
    }

    fn read_rest(&mut self, key: u32, mut rest: &[u8]) -> Result<()> {
        take(&mut rest).map(|sizes| self.partitions.loading(key).matcher.restore_bundles(sizes))
    }

    fn reset(&mut self) -> Result<()> {
        self.formulas.running_mut().for_each(RunningAggregate::reset);
        (self.rows, self.timers, self.run_bytes) = (RowArena::default(), Timers::new(), 0);
        Ok(())
    }

    fn contents_size(&self) -> usize {
        self.rows.size()
            + self.timers.size()
            + self.run_bytes
            + self.formulas.running().map(RunningAggregate::size).sum::<usize>()
    }
}
