//! A [`PatternRunner`] over whole partitions that are sorted already, as batch mode has them.

use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use flott_plan::expr::Evaluator;
use flott_plan::plan::MatchRecognize;
use flott_runtime::{Clock, END_OF_TIME, Error, Result};
use flott_table::ChangeBatch;
use flott_table::types::{Kind, ticks};

use super::runner::{PatternPartition, PatternRunner, PatternSpec};
use super::{check_quantifiers, spec_of, unordered};
use crate::store::RowLayout;
use crate::{BATCH_ROWS, StreamColumn, StreamProperties};

/// Finds the matches of a `MATCH_RECOGNIZE` in rows that are all at hand. No row is late, so any timestamp can order them.
pub struct SortedMatcher {
    spec: Arc<PatternSpec>,
    time: Evaluator,
    time_name: String,
}

struct Partitions(Vec<PatternPartition>);

impl SortedMatcher {
    /// Refuses the patterns that Flink does.
    pub fn new(clause: &MatchRecognize) -> flott_plan::Result<Self> {
        check_quantifiers(&clause.variables)?;
        let columns =
            clause.input.schema.iter().map(|field| StreamColumn::new(&field.name, field.ty.clone(), ""));
        let (input, first) = (StreamProperties::appending(columns.collect()), &clause.order_by[0]);
        if first.descending || !matches!(first.expr.kind(), Kind::Timestamp(..=3) | Kind::TimestampLtz(..=3))
        {
            return Err(unordered(&input, clause));
        }
        let spec = spec_of(clause, RowLayout::new(&input, clause.partition_by.clone()))?;
        Ok(Self { spec, time: first.expr.compile()?, time_name: input.show(&first.expr) })
    }

    /// `partitions` are ranges of `rows`, one after another.
    pub fn matches(&self, rows: &ChangeBatch, partitions: &[Range<usize>]) -> Result<Vec<ChangeBatch>> {
        let times = ticks(&self.time.evaluate(rows)?);
        if times.iter().any(|time| time.is_none()) {
            return Err(Error::bad_input(format_args!("the event time `{}` is NULL", self.time_name)));
        }
        let keys: Vec<_> =
            (0..).zip(partitions).flat_map(|(key, own)| own.clone().map(move |_| key)).collect();
        let states = Partitions(partitions.iter().map(|_| PatternPartition::default()).collect());
        let (mut runner, mut found) =
            (PatternRunner::new(&self.spec, states, Clock::default().now()), Vec::new());
        let mut keep = |matches| {
            found.push(matches);
            Ok(())
        };
        for (number, (keys, times)) in
            keys.chunks(BATCH_ROWS).zip(times.values().chunks(BATCH_ROWS)).enumerate()
        {
            runner.take_rows(&rows.slice(number * BATCH_ROWS, keys.len()), keys, times)?;
            runner.emit(&mut keep)?;
        }
        while runner.fire_timer(END_OF_TIME)?.is_some() {}
        runner.emit(keep)?;
        Ok(found)
    }
}

impl Index<u32> for Partitions {
    type Output = PatternPartition;

    fn index(&self, key: u32) -> &PatternPartition {
        &self.0[key as usize]
    }
}

impl IndexMut<u32> for Partitions {
    fn index_mut(&mut self, key: u32) -> &mut PatternPartition {
        &mut self.0[key as usize]
    }
}
