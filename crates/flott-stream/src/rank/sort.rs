//! `ORDER BY` and `LIMIT`.

use flott_plan::plan::{Sort, TimeAttribute};
use flott_plan::{Error, Result};
use flott_runtime::{Context, Counter, Operator, Output, Result as RunResult, Snapshot};
use flott_table::ChangeBatch;

use super::spec::End;
use super::{Ranking, top_n};
use crate::in_order::{RowOrdering, Sequential, TimeOrderedOperator};
use crate::stateful::Stateful;
use crate::store::{Partitioned, Shape, SingleValue};
use crate::{Flow, RequiredProperties, Retention, StageState, StreamPlanner, emit};

pub(crate) fn plan(planner: &mut StreamPlanner<'_>, sort: &Sort) -> Result<Flow> {
    let input = planner.lower(&sort.input)?;
    match sort.limit {
        None if sort.offset > 0 => Err(Error::invalid("on a stream, OFFSET needs a LIMIT or a FETCH")),
        None if sort.keys.is_empty() => Ok(input),
        None => by_time(planner, &input, sort),
        Some(limit) if sort.keys.is_empty() && !input.updates => Ok(first_rows(&input, sort.offset, limit)),
        Some(limit) => {
            let end = End::Fixed(sort.offset.saturating_add(limit).try_into().unwrap_or(u32::MAX));
            let ranking = Ranking::new(planner, &input, &[], &sort.keys, sort.offset as usize, end);
            Ok(top_n(planner, ranking, false)?.select(0..input.width()))
        }
    }
}

fn by_time(planner: &StreamPlanner<'_>, input: &Flow, sort: &Sort) -> Result<Flow> {
    let first = &sort.keys[0];
    let Some(time) = planner.time_of(input, &first.expr).filter(|_| !first.descending) else {
        let (key, direction) = (input.show(&first.expr), if first.descending { " DESC" } else { "" });
        return Err(Error::invalid(format_args!(
            "a stream can be sorted only by a time attribute, ascending, not by `{key}`{direction}"
        ))
        .with_hint("add a LIMIT, or run the query in batch mode"));
    };
    input.require_inserts("ORDER BY")?;
    let (sorted, sequence) = RowOrdering::plan(input, &[], &sort.keys, time)?;
    let stage = Stateful {
        kind: "sort",
        detail: format!("by {}", input.show_order(&sort.keys)),
        state: StageState {
            keeps: "rows until the watermark passes them".to_owned(),
            schema: sequence.schema(&sorted),
            retention: Retention::Time,
        },
        needs: |_, _| RequiredProperties::ALL,
    };
    let shape = sorted.shape();
    let sorted = stage.unary((sorted, Vec::new()), shape, move |setup, context| {
        let last = SingleValue::open(context, &setup.schema, Shape::Time.optional())?;
        let late = (time == TimeAttribute::Event).then(|| context.task().late_records());
        TimeOrderedOperator::open(&sequence, TemporalSort { last, late }, context, &setup.schema)
    });
    Ok(sorted.select(0..input.width()))
}

/// `ORDER BY` a time attribute, on one worker. The `TimeOrderedOperator` around it holds and sorts the rows.
///
/// The event times that it emits never go down. As in Flink, a row behind the watermark is still passed on if it is
/// after the last that was; any other is late, and is dropped. That costs a binary search for each batch. Its state,
/// and its one entry in a checkpoint, is the last time that it emitted.
struct TemporalSort {
    last: SingleValue<Option<i64>>,
    /// In processing time no row is late.
    late: Option<Counter>,
}

impl Sequential for TemporalSort {
    fn is_on_time(&self, _: i64, _: i64) -> bool {
        true
    }

    fn process(
        &mut self,
        batch: ChangeBatch,
        times: &[i64],
        _: i64,
        out: &mut Output<ChangeBatch>,
    ) -> RunResult<()> {
        let Some(counter) = &self.late else { return emit(batch, out) };
        let last = self.last.get_mut()?;
        let late = times.partition_point(|&time| Some(time) <= *last);
        *last = times.last().copied().max(*last);
        counter.add(late as u64);
        emit(batch.slice(late, batch.len() - late), out)
    }

    fn balance(&mut self) -> RunResult<()> {
        Ok(())
    }

    fn store_changes(&mut self) -> RunResult<()> {
        self.last.store_keys()
    }

    fn size(&self) -> usize {
        0
    }
}

fn first_rows(input: &Flow, offset: u64, limit: u64) -> Flow {
    let stage = Stateful {
        kind: "limit",
        detail: format!("{limit} rows after {offset}"),
        state: StageState {
            keeps: "a count".to_owned(),
            schema: "the count of the rows".to_owned(),
            retention: Retention::Bounded,
        },
        needs: |_, consumer| RequiredProperties { order: true, ..consumer },
    };
    stage.unary((input.clone(), Vec::new()), input.shape(), move |setup, context| {
        Limit::open(offset, limit, context, &setup.schema)
    })
}

/// `LIMIT` and `OFFSET` without an order, over inserts.
///
/// One worker counts the rows as they arrive, and emits the slice of each batch that lies within the range, in constant
/// time. It goes on taking its input after the last of them. The count is its only state.
struct Limit {
    offset: u64,
    end: u64,
    seen: SingleValue<u64>,
}

impl Limit {
    fn open(offset: u64, limit: u64, context: &mut Context<'_>, schema: &str) -> RunResult<Self> {
        let seen = SingleValue::open(context, schema, Shape::Count)?;
        Ok(Self { offset, end: offset.saturating_add(limit), seen })
    }
}

impl Operator for Limit {
    type In = ChangeBatch;
    type Out = ChangeBatch;

    fn process(&mut self, batch: ChangeBatch, _: i64, out: &mut Output<ChangeBatch>) -> RunResult<()> {
        let (seen, rows) = (self.seen.get_mut()?, batch.len() as u64);
        let [start, end] =
            [self.offset, self.end].map(|bound| bound.saturating_sub(*seen).min(rows) as usize);
        *seen += rows;
        emit(batch.slice(start, end - start), out)
    }

    fn snapshot(&mut self, _: &mut Snapshot) -> RunResult<()> {
        self.seen.store_keys()
    }
}
