//! `MIN` and `MAX` of rows that may be taken back.
//!
//! Any value may become the best, so a group keeps all as [`Candidates`], and a row or a read takes logarithmic time. The order
//! of floating-point values is that of `Double.compare`: NaN is the greatest. A checkpoint holds each value with its count.
//!
//! When state spills, a large group keeps only its best values, and the others go to [`SortedRuns`], which its stored
//! form names before the bag. Counts add up in any order, so a row never reads the disk to change one. Between calls, the
//! bag's best value is before the runs' bound, and so is the group's.

use std::borrow::Borrow;
use std::marker::PhantomData;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use flott_runtime::{Overflow, OverflowTable, Result, SortedRuns};
use hashbrown::HashMap;
use itertools::Itertools;

use super::candidates::{BestFirst, Candidates, Counted};
use super::lane::NativeValue;
use super::{Accumulator, AccumulatorAction, AccumulatorStep};
use crate::rows::{put, take};

/// In place of a stored bag's length: the group's runs follow, and then the bag.
const HAS_RUNS: u64 = u64::MAX;

/// A group that has runs keeps no more chunks' worth of values while rows are taken back.
const MOST_CHUNKS: usize = 256;

pub(super) struct RetractingExtreme<L: NativeValue + ?Sized> {
    order: BestFirst<L>,
    result: DataType,
    bags: Vec<Candidates<L>>,
    heap_size: usize,
    table: Option<OverflowTable>,
    spilled: HashMap<u32, SortedRuns<Counted<L>>>,
}

impl<L: NativeValue + ?Sized> RetractingExtreme<L> {
    pub(super) fn new(greatest: bool, result: DataType) -> Self {
        let order = BestFirst { greatest, lane: PhantomData };
        Self { order, result, bags: Vec::new(), heap_size: 0, table: None, spilled: HashMap::new() }
    }

    #[inline]
    fn edit(&mut self, group: u32, edit: impl FnOnce(&mut Candidates<L>, &BestFirst<L>)) {
        let bag = &mut self.bags[group as usize];
        self.heap_size -= bag.heap_size();
        edit(bag, &self.order);
        self.heap_size += bag.heap_size();
    }

    fn add_all(&mut self, group: u32, values: &[Counted<L>]) {
        self.edit(group, |bag, order| {
            values.iter().for_each(|(value, count)| bag.add(order, value.borrow(), *count))
        });
    }

    fn best(&self, group: u32) -> Option<L::Owned> {
        self.bags[group as usize].best(&self.order, None).map(L::to_owned)
    }

    /// Reads values back until the best of each group is in memory.
    fn recall(&mut self, groups: impl Iterator<Item = u32>) -> Result<()> {
        let Some(table) = self.table.as_ref().filter(|_| !self.spilled.is_empty()).cloned() else {
            return Ok(());
        };
        for group in groups.dedup() {
            while let Some(runs) = self.spilled.get_mut(&group) {
                let Some((bound, _)) = runs.bound(&self.order) else {
                    self.discard_runs(group);
                    break;
                };
                if self.bags[group as usize].best(&self.order, Some(bound.borrow())).is_some() {
                    break;
                }
                let values = runs.pop_chunk(&table, &self.order)?;
                self.add_all(group, &values);
            }
        }
        Ok(())
    }

    /// Moves all but a large group's best values to its runs, and says whether it did.
    fn spill_tail(
        &mut self,
        group: u32,
        create: impl FnOnce(&OverflowTable) -> Result<Overflow>,
    ) -> Result<bool> {
        let (Some(table), bag) = (&self.table, &self.bags[group as usize]) else { return Ok(false) };
        if bag.len() < 2 * table.threshold() {
            return Ok(false);
        }
        let mut entries = bag.entries(&self.order);
        let best = entries.iter().position(|&(_, count)| count > 0).unwrap_or(entries.len());
        let kept = best + table.threshold();
        if entries.len() < kept + table.threshold() {
            return Ok(false);
        }
        let mut runs = match self.spilled.remove(&group) {
            Some(runs) => runs,
            None => SortedRuns::new(create(table)?),
        };
        runs.push_run(table, &self.order, entries.drain(kept..))?;
        self.spilled.insert(group, runs);
        self.edit(group, |bag, _| *bag = Candidates::default());
        self.add_all(group, &entries);
        Ok(true)
    }

    /// A frame that leaves all at once takes back more values than memory may hold, with no chance to spill between.
    fn spill_retractions(&mut self, steps: &[AccumulatorStep]) -> Result<()> {
        let Some(table) = self.table.as_ref().filter(|_| !self.spilled.is_empty()) else { return Ok(()) };
        let most = MOST_CHUNKS * table.threshold();
        let retractions = steps.iter().filter(|step| step.action == AccumulatorAction::Retract);
        for group in retractions.map(|step| step.group).dedup() {
            if self.bags[group as usize].len() > most
                && let Some(overflow) = self.spilled.get(&group).map(SortedRuns::overflow)
            {
                self.spill_tail(group, |_| Ok(overflow))?;
            }
        }
        Ok(())
    }

    fn discard_runs(&mut self, group: u32) {
        if !self.spilled.is_empty()
            && let Some((table, runs)) = self.table.as_ref().zip(self.spilled.remove(&group))
        {
            table.discard(runs.overflow());
        }
    }
}

impl<L: NativeValue + ?Sized> Accumulator for RetractingExtreme<L> {
    fn grow(&mut self, groups: usize) {
        self.bags.resize_with(groups.max(self.bags.len()), Candidates::default);
    }

    fn apply(&mut self, args: &[ArrayRef], steps: &[AccumulatorStep]) -> Result<ArrayRef> {
        let (values, nulls, mut results) = (L::column(&args[0]), args[0].logical_nulls(), Vec::new());
        for &AccumulatorStep { action, row, group } in steps {
            match action {
                AccumulatorAction::Add | AccumulatorAction::Retract => {
                    if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row as usize)) {
                        let sign = if action == AccumulatorAction::Add { 1 } else { -1 };
                        self.edit(group, |bag, order| bag.add(order, L::at(&values, row as usize), sign));
                    }
                }
                AccumulatorAction::Read => {
                    self.recall([group].into_iter())?;
                    results.push(self.best(group));
                }
                AccumulatorAction::Clear => self.clear(&[group]),
            }
        }
        self.recall(steps.iter().map(|step| step.group))?;
        self.spill_retractions(steps)?;
        L::array(results, &self.result)
    }

    fn read(&self, groups: &[u32]) -> Result<ArrayRef> {
        L::array(groups.iter().map(|&group| self.best(group)).collect(), &self.result)
    }

    fn clear(&mut self, groups: &[u32]) {
        for &group in groups {
            self.edit(group, |bag, _| *bag = Candidates::default());
            self.discard_runs(group);
        }
    }

    fn write(&self, group: u32, out: &mut Vec<u8>) -> Result<()> {
        if let Some(runs) = self.spilled.get(&group) {
            put(&HAS_RUNS, out)?;
            runs.write(&self.order, out)?;
        }
        self.bags[group as usize].write(&self.order, out)
    }

    fn merge(&mut self, groups: &[u32], states: &mut [&[u8]]) -> Result<()> {
        for (&group, cursor) in groups.iter().zip(states) {
            let mut ahead = *cursor;
            if take::<u64>(&mut ahead)? == HAS_RUNS {
                self.spilled.insert(group, SortedRuns::read(&self.order, &mut ahead)?);
                *cursor = ahead;
            }
            self.add_all(group, &take::<Vec<Counted<L>>>(cursor)?);
        }
        self.recall(groups.iter().copied())
    }

    fn size(&self) -> usize {
        self.bags.capacity() * size_of::<Candidates<L>>() + self.heap_size + self.spilled.allocation_size()
    }

    fn overflow_into(&mut self, table: &OverflowTable) {
        self.table = Some(table.clone());
    }

    fn may_detach(&self) -> bool {
        self.table.is_some()
    }

    fn detach(&mut self, group: u32, hash: u64, key: &[u8]) -> Result<bool> {
        self.spill_tail(group, |table| table.create(hash, key))
    }
}
