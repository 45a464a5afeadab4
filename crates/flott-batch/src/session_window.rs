//! The `SESSION` window table function.
//!
//! DataFusion partitions the rows and sorts them by time, and a [`BatchStage`] gathers each partition, which must fit
//! in memory. One pass then cuts it wherever two rows are more than the gap apart, by the wall clock. Each row is given
//! once, with its session's bounds: from the first row's time to a gap after the last's. A row whose time is `NULL` is
//! dropped.

use arrow::array::{Array, UInt32Array};
use arrow::compute::SortOptions;
use flott_plan::Result;
use flott_plan::expr::Expr;
use flott_plan::plan::Plan;
use flott_plan::windowing::Windowing;
use flott_table::ChangeBatch;
use flott_table::types::{ticks, ticks_per_second, timestamp_array};

use super::relation::Relation;
use super::stage::{BatchStage, Grouping, runs};

pub(super) struct Sessions {
    pub windowing: Windowing,
    pub gap: i64,
    /// The time column, and its precision.
    pub time: usize,
    pub precision: u8,
    /// The number of the input's columns.
    pub width: usize,
}

impl Sessions {
    pub(super) fn lower(self, input: Relation, partition_by: &[Expr], plan: &Plan) -> Result<Relation> {
        let (input, keys) = input.compute(partition_by)?;
        let grouping = Grouping {
            keys: keys.clone(),
            order: vec![(self.time, SortOptions::default())],
            name: "one partition of a SESSION window",
        };
        BatchStage::new(plan, move |batch| self.assign(batch, &keys)).grouped(grouping).after(input)
    }

    fn assign(&self, batch: &ChangeBatch, keys: &[usize]) -> flott_runtime::Result<ChangeBatch> {
        let (times, per_milli) = (ticks(batch.column(self.time)), ticks_per_second(self.precision) / 1_000);
        let (mut rows, mut starts, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for partition in runs(batch, keys)? {
            let timed = partition.filter(|&row| times.is_valid(row));
            let timed: Vec<_> = timed
                .map(|row| (row, self.windowing.local(times.value(row).div_euclid(per_milli))))
                .collect();
            for session in timed.chunk_by(|(_, earlier), (_, later)| later - earlier <= self.gap) {
                rows.extend(session.iter().map(|&(row, _)| row as u32));
                starts.resize(rows.len(), session[0].1);
                ends.resize(rows.len(), session[session.len() - 1].1 + self.gap);
            }
        }
        let kept = batch.project(&Vec::from_iter(0..self.width)).take(&UInt32Array::from(rows))?;
        let [start, end, time] = self.windowing.bounds(starts, ends);
        let time =
            timestamp_array(&ticks(&time).unary(|millis| millis.saturating_mul(per_milli)), self.precision);
        Ok(kept.with_columns([kept.columns(), &[start, end, time]].concat()))
    }
}
