//! `OVER`: aggregates of the rows up to each row.

mod by_column;
mod by_time;
mod frame;

use std::sync::Arc;

use flott_plan::aggregate::{AggregateFunction, Calls};
use flott_plan::plan::{AggregateCall, FrameBound, FrameUnits, Over, TimeAttribute};
use flott_plan::rows::RowCodec;
use flott_plan::windowing::show_millis;
use flott_plan::{Error, Result};
use flott_table::types::{Field, Kind};
use itertools::Itertools;

use self::by_column::{ByColumnSpec, NonTimeOverAggregate};
use self::by_time::{ByTimeSpec, Extent, Source, TimeOverAggregate};
use super::in_order::{RowOrdering, TimeOrderedOperator};
use super::stateful::Stateful;
use super::store::{RowLayout, RowOrder};
use super::{
    Flow, Gather, RequiredProperties, Retention, StageState, StreamColumn, StreamPlanner, StreamProperties,
};

pub(super) fn plan(planner: &mut StreamPlanner<'_>, over: &Over) -> Result<Flow> {
    let input = planner.lower(&over.input)?;
    let [order] = &over.order_by[..] else {
        return Err(Error::invalid("on a stream, an OVER window must be ordered by exactly one column"));
    };
    let shown = input.show(&order.expr);
    if order.descending {
        return Err(Error::invalid(format_args!(
            "on a stream, an OVER window must be in ascending order, not by `{shown}` DESC"
        ))
        .with_hint("for a top-N, filter on its ROW_NUMBER"));
    }
    let extent = match (over.frame.start, over.frame.end, over.frame.units) {
        (FrameBound::UnboundedPreceding, FrameBound::CurrentRow, _) => Extent::All,
        (FrameBound::CurrentRow, FrameBound::CurrentRow, FrameUnits::Rows) => Extent::Rows(0),
        (FrameBound::CurrentRow, FrameBound::CurrentRow, FrameUnits::Range) => Extent::Millis(0),
        (FrameBound::Preceding(rows), FrameBound::CurrentRow, FrameUnits::Rows) => {
            Extent::Rows(rows as usize)
        }
        (FrameBound::Preceding(millis), FrameBound::CurrentRow, FrameUnits::Range) => Extent::Millis(millis),
        _ => return Err(Error::unsupported("on a stream, a frame that ends at FOLLOWING or PRECEDING rows")),
    };
    let ranked = match planner.time_of(&input, &order.expr) {
        Some(time) => by_time(planner, &input, over, extent, time)?,
        None if extent == Extent::All => by_column(planner, &input, over)?,
        None => {
            return Err(Error::invalid(format_args!(
                "on a stream, a frame with a bounded start must be ordered by a time attribute, and `{shown}` is not one"
            )));
        }
    };
    Ok(ranked.select((0..input.width()).chain(ranked.width() - over.calls.len()..ranked.width())))
}

fn by_time(
    planner: &StreamPlanner<'_>,
    input: &Flow,
    over: &Over,
    extent: Extent,
    time: TimeAttribute,
) -> Result<Flow> {
    input.require_inserts("an OVER window in time")?;
    let (input, sequence) = RowOrdering::plan(input, &over.partition_by, &over.order_by, time)?;
    let mut read = Gather::default();
    let (mut aggregates, mut sources) = (Vec::new(), Vec::new());
    for call in &over.calls {
        if call.function == AggregateFunction::Lag && extent == Extent::All {
            let offset =
                call.args[1].constant().and_then(|offset| usize::try_from(offset.as_integer()?).ok());
            let offset = offset.ok_or_else(|| {
                Error::invalid("on a stream, the offset of LAG must be a constant, and not negative")
            })?;
            sources.push(Source::Lag {
                value: read.position(&call.args[0]),
                offset,
                default: read.position(&call.args[2]),
            });
            continue;
        }
        let mut call = as_aggregate(call)?;
        call.function.check(false, extent == Extent::All)?;
        call.args.iter_mut().chain(&mut call.filter).for_each(|expr| *expr = read.column(expr));
        sources.push(Source::Aggregate(aggregates.len()));
        aggregates.push(call);
    }
    let arguments = read.into_exprs();
    let ttl = planner.ttl(None)?.filter(|_| !matches!(extent, Extent::Millis(_)));
    let each = input.for_each(&sequence.layout.key);
    let (keeps, retention) = match extent {
        Extent::All => (format!("one row{each}"), Retention::of_ttl(ttl)),
        Extent::Rows(rows) => (format!("the last {} rows{each}", rows + 1), Retention::of_ttl(ttl)),
        Extent::Millis(millis) => {
            (format!("the rows of the last {}{each}", show_millis(millis)), Retention::Time)
        }
    };
    let retention =
        if retention == Retention::Forever && each.is_empty() { Retention::Bounded } else { retention };
    let states: String = over.calls.iter().map(|call| call.function.stored_as()).collect();
    let calls = describe(&input, over, |column| &column.origin);
    let schema = format!("{}, for {calls}{states}", sequence.schema(&input));
    let stage = Stateful {
        kind: "over",
        detail: describe(&input, over, |column| &column.name) + &each,
        state: StageState { keeps, schema, retention },
        needs: |_, _| RequiredProperties::ALL,
    };
    let spec = Arc::new(ByTimeSpec {
        layout: sequence.layout.clone(),
        codec: RowCodec::of(arguments.iter().map(|argument| &argument.ty)),
        arguments: super::compile_all(&arguments)?,
        calls: Calls::new(&aggregates, extent != Extent::All)?,
        sources,
        extent,
        is_event_time: time == TimeAttribute::Event,
        has_peers: time == TimeAttribute::Event && over.frame.units == FrameUnits::Range,
        ttl,
    });
    let passed = input.columns.iter().map(|column| StreamColumn { window: None, ..column.clone() });
    let shape = StreamProperties {
        keys: input.keys_within(&sequence.layout.key),
        ..StreamProperties::appending(passed.chain(results(&input, over)).collect())
    };
    Ok(stage.unary((input, sequence.layout.key.clone()), shape, move |setup, context| {
        TimeOrderedOperator::open(
            &sequence,
            TimeOverAggregate::open(&spec, context, &setup.schema)?,
            context,
            &setup.schema,
        )
    }))
}

fn by_column(planner: &StreamPlanner<'_>, input: &Flow, over: &Over) -> Result<Flow> {
    let mut gather = Gather::starting_with(input.exprs());
    let partition = over.partition_by.iter().map(|key| gather.position(key)).collect_vec();
    let order = RowOrder::new(vec![gather.position(&over.order_by[0].expr)], &over.order_by)?;
    let input = gather.project(input);
    let calls: Vec<_> = over.calls.iter().map(as_aggregate).try_collect()?;
    let ttl = planner.ttl(None)?;
    let schema = format!(
        "{}, with {}",
        input.stored_rows(&partition),
        describe(&input, over, |column| &column.origin)
    );
    let stage = Stateful {
        kind: "updating over",
        detail: describe(&input, over, |column| &column.name) + &input.for_each(&partition),
        state: StageState { keeps: "all rows".to_owned(), schema, retention: Retention::of_ttl(ttl) },
        needs: |_, consumer| RequiredProperties {
            watermarks: consumer.watermarks,
            ..RequiredProperties::ALL
        },
    };
    let columns = input.columns.iter().map(StreamColumn::timeless).chain(results(&input, over)).collect();
    let shape = StreamProperties { columns, updates: true, keys: input.keys_within(&partition) };
    let spec = Arc::new(ByColumnSpec {
        layout: RowLayout::new(&input, partition.clone()),
        output: RowCodec::of(shape.types()),
        order,
        calls: Calls::new(&calls, false)?,
        has_peers: over.frame.units == FrameUnits::Range,
        ttl,
    });
    Ok(stage.unary((input, partition), shape, move |setup, context| {
        NonTimeOverAggregate::open(&spec, context, &setup.schema)
    }))
}

/// The aggregate that gives a call's value. On a stream, Flink's ranks all count the rows of the frame.
fn as_aggregate(call: &AggregateCall) -> Result<AggregateCall> {
    use AggregateFunction::{Count, DenseRank, Lag, Rank, RowNumber};
    if matches!(call.function, RowNumber | Rank | DenseRank) {
        return Ok(AggregateCall {
            function: Count,
            args: Vec::new(),
            distinct: false,
            filter: None,
            ty: Kind::BigInt.not_null(),
        });
    }
    match &call.function {
        Lag => Err(Error::unsupported(
            "on a stream, LAG in any order but that of a time attribute, or with a frame,",
        )),
        function if function.needs_over() => {
            Err(Error::unsupported(format_args!("{} on a stream", function.name())))
        }
        _ => Ok(call.clone()),
    }
}

fn calls(input: &StreamProperties, over: &Over, name: fn(&StreamColumn) -> &String) -> Vec<String> {
    let fields = input.columns.iter().map(|column| Field::new(name(column), column.ty.clone())).collect_vec();
    let (frame, order) = (over.frame, &over.order_by[0]);
    let start = match (frame.start, frame.units) {
        (FrameBound::Preceding(rows), FrameUnits::Rows) => format!("ROWS {rows} PRECEDING"),
        (FrameBound::Preceding(millis), FrameUnits::Range) => {
            format!("RANGE {} PRECEDING", show_millis(millis))
        }
        (FrameBound::CurrentRow, units) => format!("{units:?} current row").to_uppercase(),
        (_, units) => format!("{units:?} unbounded preceding").to_uppercase(),
    };
    let window = format!("ORDER BY {}{} {start}", order.expr.named(&fields), order.direction());
    over.calls.iter().map(|call| format!("{} OVER ({window})", call.describe(&fields))).collect()
}

fn describe(input: &StreamProperties, over: &Over, name: fn(&StreamColumn) -> &String) -> String {
    calls(input, over, name).join(", ")
}

fn results(input: &StreamProperties, over: &Over) -> impl Iterator<Item = StreamColumn> {
    let partition = over.partition_by.iter().map(|key| input.origin_of(key)).join(", ");
    let origins = calls(input, over, |column| &column.origin).into_iter();
    let column = move |(call, origin): (&AggregateCall, _)| {
        StreamColumn::new(call.function.name(), call.ty.clone(), format!("{origin} by ({partition})"))
    };
    over.calls.iter().zip(origins).map(column)
}
