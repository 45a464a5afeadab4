//! `OVER` windows, on sorted batches of whole partitions.
//!
//! DataFusion partitions and sorts the rows, and a [`BatchStage`] gathers each partition, which must fit in memory.
//! Ranks, `LAG` and `LEAD` come from a row's position, in constant time. For an aggregate, one accumulator slides over
//! the frames, whose bounds never go down, and successive rows with one frame share a value.
//!
//! If the frame starts at the partition's first row, or the function can take rows back exactly, each row is added once
//! and retracted at most once. A [`SlidingFunction`] has the sums and extremes of floats, and the first and last values.
//! For the rest, such as a list or a sum of distinct floats, the frame is added up anew whenever its start moves, as in
//! Flink, so a row costs time in the width of its frame.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, UInt32Array, new_null_array};
use arrow::compute::{concat, interleave, take};
use arrow::datatypes::Int64Type;
use flott_plan::aggregate::{AccumulatorAction, AccumulatorStep, AggregateFunction as Function};
use flott_plan::expr::{Evaluator, Expr};
use flott_plan::plan::{AggregateCall, Frame, FrameBound, Over, Plan};
use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::types::{Kind, Type};
use itertools::Itertools;

use super::frames::{FrameLayout, FrameRow, RangeKey};
use super::relation::Relation;
use super::sliding::SlidingFunction;
use super::stage::{BatchStage, Grouping, runs};

/// About how many steps an accumulator is given at a time.
const STEPS_AT_ONCE: usize = 1 << 16;

pub(super) fn lower(input: Relation, over: &Over, plan: &Plan) -> flott_plan::Result<Relation> {
    let width = input.width();
    let (input, grouping) =
        Grouping::of(input, &over.partition_by, &over.order_by, "one partition of an OVER window")?;
    let window = OverWindow {
        width,
        grouping: grouping.clone(),
        first_key: over.order_by.first().map(|key| key.expr.kind().clone()),
        frame: over.frame,
        calls: over.calls.iter().map(OverCall::new).try_collect()?,
    };
    BatchStage::new(plan, move |batch| window.apply(batch)).grouped(grouping).after(input)
}

struct OverWindow {
    /// The number of the input's columns.
    width: usize,
    grouping: Grouping,
    first_key: Option<Kind>,
    frame: Frame,
    calls: Vec<OverCall>,
}

struct OverCall {
    function: Function,
    args: Vec<Evaluator>,
    arg_types: Vec<Type>,
    filter: Option<Evaluator>,
    distinct: bool,
    result: Type,
}

impl OverWindow {
    fn apply(&self, batch: &ChangeBatch) -> Result<ChangeBatch> {
        let Grouping { keys, order, .. } = &self.grouping;
        let all_keys = keys.iter().copied().chain(order.iter().map(|(column, _)| *column)).collect_vec();
        let layout = FrameLayout { partitions: runs(batch, keys)?, peers: runs(batch, &all_keys)? };
        let key = order.first().zip(self.first_key.as_ref()).map(|((column, options), kind)| RangeKey {
            values: batch.column(*column),
            kind,
            descending: options.descending,
        });
        let has_aggregates = self.calls.iter().any(|call| !call.function.needs_over());
        let frames = if has_aggregates { layout.frames(self.frame, key)? } else { Vec::new() };
        let mut columns = batch.columns()[..self.width].to_vec();
        for call in &self.calls {
            let args: Vec<_> = call.args.iter().map(|arg| arg.evaluate(batch)).try_collect()?;
            columns.push(match call.function {
                Function::Lag => neighbours(&layout, &args, -1)?,
                Function::Lead => neighbours(&layout, &args, 1)?,
                _ if call.function.needs_over() => rank(&call.function, &layout, &args),
                _ => {
                    call.aggregate(batch, &args, &frames, self.frame.start != FrameBound::UnboundedPreceding)?
                }
            });
        }
        Ok(batch.with_columns(columns))
    }
}

impl OverCall {
    fn new(call: &AggregateCall) -> flott_plan::Result<OverCall> {
        Ok(OverCall {
            function: call.function.clone(),
            args: call.args.iter().map(Expr::compile).try_collect()?,
            arg_types: call.args.iter().map(|arg| arg.ty.clone()).collect(),
            filter: call.filter.as_ref().map(Expr::compile).transpose()?,
            distinct: call.distinct,
            result: call.ty.clone(),
        })
    }

    /// Slides one accumulator over the frames.
    fn aggregate(
        &self,
        batch: &ChangeBatch,
        args: &[ArrayRef],
        frames: &[Range<usize>],
        slides: bool,
    ) -> Result<ArrayRef> {
        let kept = self.filter.as_ref().map(|filter| filter.test(batch)).transpose()?;
        if slides
            && let Some(function) = SlidingFunction::of(&self.function, &self.result.kind, self.distinct)
        {
            return function.evaluate(&args[0], kept.as_ref(), frames, &self.result.to_arrow());
        }
        // Taking a distinct float back leaves a rounding error, and a list loses the first of equal values.
        let retracts = slides && self.function.ignores_order(&self.result.kind);
        let mut accumulator =
            self.function.accumulator(&self.arg_types, &self.result, self.distinct, retracts)?;
        accumulator.grow(1);
        let step = |action, row: usize| AccumulatorStep { action, row: row as u32, group: 0 };
        let steps_for = |action, rows: Range<usize>| {
            rows.filter(|&row| kept.as_ref().is_none_or(|kept| kept.value(row)))
                .map(move |row| step(action, row))
        };
        let (mut held, mut steps, mut values, mut value_of_row) = (0..0, Vec::new(), Vec::new(), Vec::new());
        for (number, (rows, frame)) in frames.iter().dedup_with_count().enumerate() {
            if frame.start >= held.end || frame.start > held.start && !retracts {
                steps.push(step(AccumulatorAction::Clear, 0));
                held = frame.start..frame.start;
            }
            steps.extend(steps_for(AccumulatorAction::Add, held.end..frame.end));
            steps.extend(steps_for(AccumulatorAction::Retract, held.start..frame.start));
            steps.push(step(AccumulatorAction::Read, 0));
            held = frame.clone();
            value_of_row.extend(std::iter::repeat_n(number as u32, rows));
            if steps.len() >= STEPS_AT_ONCE || value_of_row.len() == frames.len() {
                values.push(accumulator.apply(args, &steps)?);
                steps.clear();
            }
        }
        let values = concat(&values.iter().map(AsRef::as_ref).collect_vec());
        values
            .and_then(|values| take(&values, &UInt32Array::from(value_of_row), None))
            .map_err(Error::internal)
    }
}

fn rank(function: &Function, layout: &FrameLayout, args: &[ArrayRef]) -> ArrayRef {
    let integers = |value: &mut dyn FnMut(FrameRow) -> usize| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(layout.positions().map(|at| value(at) as i64)))
    };
    let shares = |value: fn(FrameRow) -> (usize, usize)| -> ArrayRef {
        Arc::new(Float64Array::from_iter_values(
            layout.positions().map(value).map(|(part, all)| part as f64 / all as f64),
        ))
    };
    let mut dense = 0;
    match function {
        Function::Rank => integers(&mut |at| at.peers.start - at.partition.start + 1),
        Function::DenseRank => integers(&mut |at| {
            dense =
                if at.row == at.partition.start { 1 } else { dense + usize::from(at.row == at.peers.start) };
            dense
        }),
        Function::PercentRank => {
            shares(|at| (at.peers.start - at.partition.start, (at.partition.len() - 1).max(1)))
        }
        Function::CumeDist => shares(|at| (at.peers.end - at.partition.start, at.partition.len())),
        Function::Ntile => integers(&mut |at| {
            let buckets = args[0].as_primitive::<Int64Type>().value(at.row) as usize;
            let (size, larger) = (at.partition.len() / buckets, at.partition.len() % buckets);
            let row = at.row - at.partition.start;
            1 + if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size }
        }),
        _ => integers(&mut |at| at.row - at.partition.start + 1),
    }
}

/// `LEAD` if `direction` is 1, and `LAG` if it is -1.
fn neighbours(layout: &FrameLayout, args: &[ArrayRef], direction: i64) -> Result<ArrayRef> {
    let (values, offsets, defaults) = (&args[0], args[1].as_primitive::<Int64Type>(), &args[2]);
    let pick = |at: FrameRow| {
        let row =
            usize::try_from(offsets.value(at.row).saturating_mul(direction).saturating_add(at.row as i64));
        match row.ok().filter(|row| at.partition.contains(row)) {
            _ if offsets.is_null(at.row) => (2, 0),
            Some(row) => (0, row),
            None => (1, at.row),
        }
    };
    let null = new_null_array(values.data_type(), 1);
    interleave(&[values, defaults, &null], &layout.positions().map(pick).collect_vec())
        .map_err(Error::internal)
}
