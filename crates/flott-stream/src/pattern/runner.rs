//! Runs the automaton over the rows of many partitions.
//!
//! A partition's rows come in the order of time. Each partition has a [`Matcher`] and its latest rows, back to the first of its
//! oldest run or waiting match, so each row is stored once however many runs have it. A condition on the tested row
//! alone is evaluated once for a batch. The others depend on each run, so a batch is taken in rounds of one row from
//! each partition, and they are evaluated once for a round. Matches leave as inserts, and measures are computed only
//! then.
//!
//! A row costs a hash look-up and a step of its partition's [`Matcher`]. `WITHIN` ends runs by a timer; without it, a run
//! and its rows stay until a row ends it, for there is no time to live.

use std::ops::IndexMut;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray};
use flott_plan::expr::Evaluator;
use flott_plan::rows::Rows;
use flott_runtime::Result;
use flott_table::ChangeBatch;
use hashbrown::HashMap;
use itertools::Itertools;

use super::automaton::{Automaton, Counts, Run};
use super::matcher::Matcher;
use super::operands::{Formula, MatchedRows, Operand, Store};
use super::running::RunningAggregate;
use crate::BATCH_ROWS;
use crate::store::{RowArena, RowLayout, Timers};

#[derive(Clone)]
pub(super) enum Condition {
    /// It reads only the tested row, and cannot fail.
    OfRow(Evaluator),
    OfRun(Formula),
}

pub(super) struct PatternSpec {
    pub layout: RowLayout,
    pub automaton: Automaton,
    pub formulas: Formulas,
}

/// All that is evaluated over runs and matches.
#[derive(Clone)]
pub(super) struct Formulas {
    /// For each variable.
    pub conditions: Vec<Condition>,
    /// For each variable, what tells its runs apart.
    pub distinguishing: Vec<Vec<Operand>>,
    pub measures: Vec<Formula>,
}

impl Formulas {
    /// The aggregates that remember rows.
    pub(super) fn running(&self) -> impl Iterator<Item = &RunningAggregate> {
        let tested = self.conditions.iter().flat_map(|condition| match condition {
            Condition::OfRow(_) => &[][..],
            Condition::OfRun(formula) => &formula.operands,
        });
        tested.chain(self.distinguishing.iter().flatten()).filter_map(Operand::running)
    }

    pub(super) fn running_mut(&mut self) -> impl Iterator<Item = &mut RunningAggregate> {
        let tested = self.conditions.iter_mut().flat_map(|condition| match condition {
            Condition::OfRow(_) => &mut [][..],
            Condition::OfRun(formula) => &mut formula.operands,
        });
        tested.chain(self.distinguishing.iter_mut().flatten()).filter_map(Operand::running_mut)
    }
}

#[derive(Default)]
pub(super) struct PatternPartition {
    pub matcher: Matcher,
    /// The latest rows, as far back as they may be needed.
    pub rows: Vec<u32>,
    pub has_timer: bool,
}

/// A match that has yet to be emitted.
struct Found {
    rows: Vec<u32>,
    counts: Counts,
    time: i64,
}

/// `P` holds the partitions.
pub(super) struct PatternRunner<P> {
    pub spec: Arc<PatternSpec>,
    pub formulas: Formulas,
    pub partitions: P,
    pub rows: RowArena,
    /// For `WITHIN`: one for each partition with a run, which is never later than the oldest run's end.
    pub timers: Timers<u32>,
    pub run_bytes: usize,
    found: Vec<Found>,
    /// Rows that only `found` may still need.
    dropped: Vec<u32>,
    pub now: i64,
}

impl<P: IndexMut<u32, Output = PatternPartition>> PatternRunner<P> {
    pub(super) fn new(spec: &Arc<PatternSpec>, partitions: P, now: i64) -> Self {
        let (rows, run_bytes, found, dropped) = Default::default();
        let (spec, formulas, timers) = (Arc::clone(spec), spec.formulas.clone(), Timers::new());
        Self { spec, formulas, partitions, rows, timers, run_bytes, found, dropped, now }
    }

    /// Takes rows, each with its partition and its time.
    pub(super) fn take_rows(&mut self, batch: &ChangeBatch, keys: &[u32], times: &[i64]) -> Result<()> {
        let (spec, rows) = (Arc::clone(&self.spec), self.spec.layout.rows(batch));
        let of_row = |condition: &Condition| {
            if let Condition::OfRow(test) = condition { Some(test.test(batch)) } else { None }
        };
        let of_rows: Vec<Option<BooleanArray>> =
            spec.formulas.conditions.iter().map(|condition| of_row(condition).transpose()).try_collect()?;
        let reads_runs = of_rows.iter().any(Option::is_none);
        for round in rounds(keys) {
            for &row in &round {
                self.step(keys[row], times[row], |matcher, automaton| matcher.expire(automaton, times[row]))?;
                self.partitions[keys[row]].rows.push(self.rows.insert(rows.row(row)));
            }
            let tested =
                round.iter().filter(|_| reads_runs).map(|&row| (keys[row], times[row])).collect_vec();
            let (starts, truths) = if reads_runs { self.test_runs(&tested)? } else { Default::default() };
            for (position, &row) in round.iter().enumerate() {
                let accepts = |run: usize, variable: usize| match &of_rows[variable] {
                    Some(holds) => holds.value(row),
                    None => truths[(starts[position] + run) * of_rows.len() + variable],
                };
                self.step(keys[row], times[row], |matcher, automaton| {
                    matcher.advance(automaton, times[row], accepts)
                })?;
                if reads_runs && self.partitions[keys[row]].matcher.is_due_for_comparison() {
                    self.compare_runs(keys[row], times[row])?;
                }
            }
        }
        Ok(())
    }

    /// Fires the first timer that is due by `time`, and gives its partition.
    pub(super) fn fire_timer(&mut self, time: i64) -> Result<Option<u32>> {
        let Some((due, key)) = self.timers.pop_until(time) else { return Ok(None) };
        self.partitions[key].has_timer = false;
        self.step(key, due, |matcher, automaton| matcher.expire(automaton, due)).map(|()| Some(key))
    }

    /// Changes a partition's runs at some time, and collects the matches that this lets out.
    fn step(&mut self, key: u32, time: i64, change: impl FnOnce(&mut Matcher, &Automaton)) -> Result<()> {
        let (PatternPartition { matcher, rows, has_timer }, automaton) =
            (&mut self.partitions[key], &self.spec.automaton);
        self.run_bytes -= matcher.size();
        change(matcher, automaton);
        while let Some(run) = matcher.pop_match(automaton)? {
            let rows = rows[rows.len() - matcher.age(&run)..][run.counts.rows_of(None)].to_vec();
            self.found.push(Found { rows, counts: run.counts, time });
        }
        self.run_bytes += matcher.size();
        // Dropping rows moves the others, so it waits until that pays.
        let surplus = rows.len() - matcher.rows_needed();
        if surplus >= rows.len() / 16 {
            self.dropped.extend(rows.drain(..surplus));
        }
        if let Some(deadline) = matcher.deadline(automaton)
            && !std::mem::replace(has_timer, true)
        {
            self.timers.set(deadline, key);
        }
        Ok(())
    }

    /// For a round of rows that have been appended to their partitions: which conditions hold for which runs.
    /// Returns where each row's runs start, and for each run a truth for each variable.
    fn test_runs(&mut self, round: &[(u32, i64)]) -> Result<(Vec<usize>, Vec<bool>)> {
        let (automaton, conditions) = (&self.spec.automaton, &mut self.formulas.conditions);
        let store = Store { layout: &self.spec.layout, rows: &self.rows, now: self.now };
        let mut tests: Vec<(Vec<MatchedRows<'_>>, Vec<usize>)> =
            conditions.iter().map(|_| Default::default()).collect();
        let (mut starts, mut runs) = (Vec::new(), 0);
        for &(key, time) in round {
            let PatternPartition { matcher, rows, .. } = &self.partitions[key];
            starts.push(runs);
            for run in matcher.candidates(time) {
                let rows = &rows[rows.len() - 1 - matcher.age(&run)..];
                for variable in automaton
                    .tested(&run.counts)
                    .filter(|&variable| matches!(conditions[variable], Condition::OfRun(_)))
                {
                    tests[variable].0.push(MatchedRows { rows, counts: run.counts.taking(variable), time });
                    tests[variable].1.push(runs * conditions.len() + variable);
                }
                runs += 1;
            }
        }
        let mut truths = vec![false; runs * conditions.len()];
        for (condition, (spans, places)) in conditions.iter_mut().zip(tests) {
            let (Condition::OfRun(formula), false) = (condition, spans.is_empty()) else { continue };
            let holds = formula.evaluate(&spans, store)?;
            let holds = holds.as_boolean();
            places
                .into_iter()
                .enumerate()
                .for_each(|(test, place)| truths[place] = holds.is_valid(test) && holds.value(test));
        }
        Ok((starts, truths))
    }

    /// Merges a partition's successive bundles whose distinguishing operands have the same values.
    fn compare_runs(&mut self, key: u32, time: i64) -> Result<()> {
        let PatternPartition { matcher, rows, .. } = &mut self.partitions[key];
        let store = Store { layout: &self.spec.layout, rows: &self.rows, now: self.now };
        let mut is_like_previous = vec![false; matcher.samples().len()];
        for (variable, operands) in self.formulas.distinguishing.iter_mut().enumerate() {
            let is_own = |(_, run): &(_, &Run)| self.spec.automaton.settled_in(&run.counts) == Some(variable);
            let span = |run: &Run| MatchedRows {
                rows: &rows[rows.len() - matcher.age(run)..],
                counts: run.counts.clone(),
                time,
            };
            let (positions, spans): (Vec<usize>, Vec<_>) =
                matcher.samples().enumerate().filter(is_own).map(|(at, run)| (at, span(run))).unzip();
            if spans.len() < 2 {
                continue;
            }
            let values: Vec<_> =
                operands.iter_mut().map(|operand| operand.evaluate(&spans, store)).try_collect()?;
            let values = Rows::encode(&values, spans.len());
            for ((before, first), (at, second)) in positions.into_iter().zip(values.iter()).tuple_windows() {
                is_like_previous[at] = before + 1 == at && first == second;
            }
        }
        matcher.merge(is_like_previous);
        Ok(())
    }

    /// Gives out the matches that have been found.
    pub(super) fn emit(&mut self, mut give: impl FnMut(ChangeBatch) -> Result<()>) -> Result<()> {
        let store = Store { layout: &self.spec.layout, rows: &self.rows, now: self.now };
        let mut found = std::mem::take(&mut self.found);
        found.sort_by_key(|found| found.time);
        for found in found.chunks(BATCH_ROWS) {
            let firsts = store.decode(&found.iter().map(|found| found.rows[0]).collect_vec())?;
            let mut columns = firsts.project(&self.spec.layout.key).into_columns();
            let spans = found
                .iter()
                .map(|found| MatchedRows {
                    rows: &found.rows,
                    counts: found.counts.clone(),
                    time: found.time,
                })
                .collect_vec();
            for measure in &mut self.formulas.measures {
                columns.push(measure.evaluate(&spans, store)?);
            }
            give(ChangeBatch::inserts(columns, found.len()))?;
        }
        self.formulas.running_mut().for_each(|running| running.forget(&self.dropped));
        self.dropped.drain(..).for_each(|id| self.rows.remove(id));
        Ok(())
    }
}

/// The rows of a batch, so that none comes in an earlier round than one of its partition before it.
fn rounds(keys: &[u32]) -> Vec<Vec<usize>> {
    let (mut seen, mut rounds) = (HashMap::<u32, usize>::new(), Vec::new());
    for (row, &key) in keys.iter().enumerate() {
        let round = seen.entry(key).or_default();
        rounds.resize_with(rounds.len().max(*round + 1), Vec::new);
        rounds[*round].push(row);
        *round += 1;
    }
    rounds
}
