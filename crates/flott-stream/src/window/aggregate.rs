//! Plans `GROUP BY`: as a window aggregate if its keys have both bounds of a window.

use flott_plan::aggregate::AggregateFunction;
use flott_plan::expr::Expr;
use flott_plan::plan::{Aggregate, AggregateCall, Node, Plan, Project, TimeAttribute, Window, WindowKind};
use flott_plan::windowing::Span;
use flott_plan::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::types::Kind;
use itertools::Itertools;
use recursive::recursive;

use super::firing::{self, EmitStrategy};
use super::progress::{OpenWindows, WindowSpec};
use super::session::SessionAggregate;
use super::sliced::SlicedAggregate;
use super::updating_session::UpdatingSessions;
use super::{WindowPart, Windows};
use crate::group::{self, AggregateBatch, Aggregation};
use crate::store::{Description, RowLayout, Shape};
use crate::{
    Build, Flow, RequiredProperties, Retention, StageState, Stream, StreamColumn, StreamPlanner,
    StreamProperties, StreamStage, by_key,
};

pub(crate) fn plan(planner: &mut StreamPlanner<'_>, aggregate: &Aggregate) -> Result<Flow> {
    if let Some(flow) = fused(planner, aggregate)? {
        return Ok(flow);
    }
    let input = planner.lower(&aggregate.input)?;
    if let Some(flow) = attached(&input, aggregate) {
        emit_strategy(planner, false)?;
        return Ok(flow);
    }
    aggregate.calls.iter().try_for_each(|call| call.function.check(false, true))?;
    let ttl = planner.ttl(aggregate.state_ttl)?;
    Ok(group::plan(&input, aggregate, ttl))
}

/// As in Flink, only some windows are `able` to fire at other times than their end.
fn emit_strategy(planner: &StreamPlanner<'_>, able: bool) -> Result<Option<EmitStrategy>> {
    match EmitStrategy::of(&planner.context.settings)? {
        Some(_) if !able => Err(Error::invalid("only GROUP BY TUMBLE(…) and HOP(…) fire early or late")
            .with_hint("write the window in GROUP BY, or reset 'table.exec.emit.*'")),
        strategy => Ok(strategy),
    }
}

/// Where a column above a window function comes from.
#[derive(Clone, Copy, PartialEq)]
enum ColumnOrigin {
    Bound(WindowPart),
    /// A column of the function's input.
    Input(usize),
    Computed,
}

impl ColumnOrigin {
    /// `None` if the expression computes something from a window's bound.
    fn of(expr: &Expr, origins: &[ColumnOrigin]) -> Option<ColumnOrigin> {
        match expr.as_column() {
            Some(column) => Some(origins[column]),
            None => Self::avoids_bounds([expr], origins).then_some(ColumnOrigin::Computed),
        }
    }

    fn avoids_bounds<'a>(exprs: impl IntoIterator<Item = &'a Expr>, origins: &[ColumnOrigin]) -> bool {
        exprs.into_iter().flat_map(Expr::columns).all(|column| origins[column].part().is_none())
    }

    fn part(self) -> Option<WindowPart> {
        if let ColumnOrigin::Bound(part) = self { Some(part) } else { None }
    }
}

/// The window function below a plan, if the steps between them only pass its bounds on.
#[recursive]
fn window_below(plan: &Plan) -> Option<(&Window, Vec<ColumnOrigin>)> {
    let input = match &plan.node {
        Node::Window(window) => {
            let origins = (0..window.input.width())
                .map(ColumnOrigin::Input)
                .chain(WindowPart::ALL.map(ColumnOrigin::Bound));
            return Some((window, origins.collect()));
        }
        Node::Project(_) | Node::Filter(_) | Node::Lateral(_) => plan.node.inputs()[0],
        _ => return None,
    };
    let (window, mut origins) = window_below(input)?;
    if let Node::Project(project) = &plan.node {
        return Some((
            window,
            project.exprs.iter().map(|expr| ColumnOrigin::of(expr, &origins)).collect::<Option<_>>()?,
        ));
    }
    origins.resize(plan.width(), ColumnOrigin::Computed);
    ColumnOrigin::avoids_bounds(plan.node.exprs(), &origins).then_some((window, origins))
}

/// The same steps over a stand-in for their window function, in which `window_end` is the end of a row's
/// slice, or for sessions the row's own time.
#[recursive]
fn with_slices(plan: Plan) -> Result<Plan> {
    let Node::Window(window) = plan.node else { return plan.map_inputs(with_slices) };
    let (size, offset) = Span::of(&window.kind).slicing();
    let node = match window.kind {
        WindowKind::Session { .. } => {
            let mut exprs = window.input.columns();
            exprs.resize(plan.schema.len(), window.input.column(window.time));
            let mut names = window.input.names();
            names.resize(plan.schema.len(), names[window.time].clone());
            Node::Project(Project { input: window.input, exprs, names })
        }
        _ => Node::Window(Window { kind: WindowKind::Tumble { size, offset }, ..window }),
    };
    Ok(Plan::new(node).at(plan.place))
}

/// An aggregate that does its window function's work too, so that no row is copied for each of its windows.
fn fused(planner: &mut StreamPlanner<'_>, aggregate: &Aggregate) -> Result<Option<Flow>> {
    let Some((window, origins)) = window_below(&aggregate.input) else { return Ok(None) };
    let keys: Option<Vec<_>> = aggregate.keys.iter().map(|key| ColumnOrigin::of(key, &origins)).collect();
    let read = aggregate.calls.iter().flat_map(|call| call.args.iter().chain(&call.filter));
    let Some(keys) = keys.filter(|_| ColumnOrigin::avoids_bounds(read, &origins)) else { return Ok(None) };
    let parts = keys.iter().map(|key| key.part()).collect_vec();
    let Some(end) = end_among(&aggregate.keys, &parts) else { return Ok(None) };
    let fits = match &window.kind {
        WindowKind::Session { partition_by, .. } => {
            let partition =
                partition_by.iter().map(|key| key.as_column().map(ColumnOrigin::Input)).collect_vec();
            let others = keys.iter().filter(|key| key.part().is_none()).map(|&key| Some(key)).collect_vec();
            window.legacy
                || others.iter().all(|key| partition.contains(key))
                    && partition.iter().all(|key| others.contains(key))
        }
        _ => true,
    };
    if !fits {
        return Ok(None);
    }
    let can_fire = window.legacy && !matches!(window.kind, WindowKind::Session { .. });
    if let Some(strategy) = emit_strategy(planner, can_fire)? {
        let time = planner.lower(&window.input)?.columns[window.time].clone();
        let windows = Windows::new(planner, &window.kind, &time)?;
        if let Some(end) = parts.iter().position(|&part| part == Some(WindowPart::End))
            && strategy.applies_to(windows.time)
        {
            return firing::plan(&planner.lower(&aggregate.input)?, aggregate, end, &windows, strategy)
                .map(Some);
        }
    }
    let input = planner.lower(&with_slices((*aggregate.input).clone())?)?;
    let time = planner.lower(&window.input)?.columns[window.time].clone();
    let windows = Windows::new(planner, &window.kind, &time)?;
    let mode = match windows.windowing.span {
        Span::Session { .. } => WindowMode::Sessions,
        Span::Hop { slide, size, .. } if size % slide != 0 && !window.legacy => {
            let message = format!(
                "to be aggregated, the size of {} must be a multiple of its slide",
                windows.windowing
            );
            return Err(Error::invalid(message).with_hint("HOP takes the slide first, and then the size"));
        }
        Span::Hop { slide, size, .. } if slide == size => WindowMode::Whole,
        // Flink merges the newest slice first, which shows in LISTAGG and in how sums are rounded.
        Span::Hop { .. } => WindowMode::Hopping {
            newest_first: !window.legacy && !aggregate.calls.iter().any(picks_by_arrival),
        },
        Span::Cumulate { .. } => WindowMode::Cumulating,
    };
    check_session_time(&windows)?;
    Ok(Some(windowed(&input, aggregate, &parts, input.expr(end), windows, mode)))
}

fn picks_by_arrival(call: &AggregateCall) -> bool {
    matches!(call.function, AggregateFunction::FirstValue | AggregateFunction::LastValue)
}

fn check_session_time(windows: &Windows) -> Result<()> {
    match windows.column.ty.kind {
        Kind::Timestamp(4..) | Kind::TimestampLtz(4..) => {
            Err(Error::unsupported("on a cluster, a session over times that are finer than milliseconds"))
        }
        _ => Ok(()),
    }
}

/// An aggregate of rows that know their window already.
fn attached(input: &Flow, aggregate: &Aggregate) -> Option<Flow> {
    let bound_of = |key: &Expr| input.columns[key.as_column()?].window;
    let bound = aggregate.keys.iter().filter_map(bound_of).find(|bound| bound.part == WindowPart::End)?;
    let own = |key| bound_of(key).filter(|other| other.windowing == bound.windowing).map(|other| other.part);
    let mut parts = aggregate.keys.iter().map(own).collect_vec();
    let end = end_among(&aggregate.keys, &parts).filter(|_| bound.time == TimeAttribute::Event)?;
    // A session's start does not follow from its end, so it stays a key like any other.
    parts.iter_mut().for_each(|part| *part = part.filter(|&part| part != WindowPart::Start));
    let column = StreamColumn {
        ty: bound.windowing.time_kind().not_null(),
        time: Some(bound.time),
        ..input.columns[end].clone()
    };
    let windows = Windows { windowing: bound.windowing, time: bound.time, column };
    Some(windowed(input, aggregate, &parts, input.expr(end), windows, WindowMode::Whole))
}

/// The column of the window's end, if both of its bounds are keys.
fn end_among(keys: &[Expr], parts: &[Option<WindowPart>]) -> Option<usize> {
    let end = parts.iter().position(|&part| part == Some(WindowPart::End))?;
    keys[end].as_column().filter(|_| parts.contains(&Some(WindowPart::Start)))
}

/// `parts` says which of the aggregate's keys the operator makes itself, from `slice`.
fn windowed(
    input: &Flow,
    aggregate: &Aggregate,
    parts: &[Option<WindowPart>],
    slice: Expr,
    windows: Windows,
    mode: WindowMode,
) -> Flow {
    let mut keys = aggregate
        .keys
        .iter()
        .zip(parts)
        .filter(|(_, part)| part.is_none())
        .map(|(key, _)| key.clone())
        .collect_vec();
    let key_count = keys.len();
    keys.push(slice);
    let mut calls = aggregate.calls.clone();
    for call in calls.iter_mut().filter(|_| mode != WindowMode::Whole) {
        call.function = call.function.clone().mergeable();
    }
    let (input, aggregation) = Aggregation::over(input, keys, &calls);
    let own_bound = |column: &StreamColumn| StreamColumn {
        window: column.window.filter(|bound| bound.windowing == windows.windowing),
        ..column.timeless()
    };
    let columns =
        input.columns[..key_count].iter().map(own_bound).chain(windows.bounds()).chain(aggregation.results());
    let is_shared =
        |part| part == WindowPart::Start && matches!(windows.windowing.span, Span::Cumulate { .. });
    let unique = |part| (0..key_count).chain([key_count + part as usize]).collect();
    let keys = WindowPart::ALL.into_iter().filter(|&part| !is_shared(part)).map(unique).collect();
    let shape = StreamProperties { columns: columns.collect(), updates: false, keys };
    let mut others = 0..;
    let positions =
        parts.iter().filter_map(|part| part.map(|part| key_count + part as usize).or_else(|| others.next()));
    let results = key_count + WindowPart::ALL.len()..shape.width();
    Flow::new(WindowAggregate { aggregation, windows, mode }, vec![input], shape)
        .select(positions.chain(results))
}

/// A session function's rows, which `call` collects.
pub(super) fn session_rows(
    input: &Flow,
    keys: &[Expr],
    time: usize,
    call: AggregateCall,
    windows: Windows,
    shape: StreamProperties,
) -> Result<Flow> {
    check_session_time(&windows)?;
    let keys = keys.iter().cloned().chain([input.expr(time)]).collect();
    let (input, aggregation) = Aggregation::over(input, keys, &[call]);
    Ok(Flow::new(WindowAggregate { aggregation, windows, mode: WindowMode::SessionRows }, vec![input], shape))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WindowMode {
    /// Each slice is a window.
    Whole,
    Hopping {
        newest_first: bool,
    },
    Cumulating,
    Sessions,
    /// Sessions, whose one result is an array of rows that are emitted one by one.
    SessionRows,
}

/// Its input's last key is the slice's end, or for sessions the row's time. It gives the other keys, the
/// window's three columns, and the results.
struct WindowAggregate {
    aggregation: Aggregation,
    windows: Windows,
    mode: WindowMode,
}

impl StreamStage for WindowAggregate {
    fn kind(&self) -> &'static str {
        if self.mode == WindowMode::SessionRows { "session rows" } else { "window aggregate" }
    }

    fn describe(&self) -> String {
        let Windows { windowing, column, .. } = &self.windows;
        format!("{windowing} on {}: {}", column.name, self.aggregation.describe(self.aggregation.keys - 1))
    }

    fn state(&self) -> Option<StageState> {
        let Windows { windowing, time, column } = &self.windows;
        let keeps = match self.mode {
            WindowMode::Whole => "an aggregate for each key and open window",
            WindowMode::Hopping { .. } | WindowMode::Cumulating => {
                "an aggregate for each key and slice of an open window"
            }
            WindowMode::Sessions if !self.aggregation.input.updates => "an aggregate for each open session",
            WindowMode::Sessions | WindowMode::SessionRows => "the rows of each open session",
        };
        let clock = if *time == TimeAttribute::Event { "event" } else { "processing" };
        let schema = format!(
            "{windowing} in the {clock} time {}, {}",
            column.origin,
            self.aggregation.schema(self.aggregation.keys - 1)
        );
        Some(StageState { keeps: keeps.to_owned(), schema, retention: Retention::Time })
    }

    fn needs(&self, _: usize, consumer: RequiredProperties) -> RequiredProperties {
        let by_event_time = self.windows.time == TimeAttribute::Event;
        let order = by_event_time || consumer.order || !self.aggregation.ignores_order();
        RequiredProperties {
            retractions: true,
            order,
            watermarks: by_event_time,
            lateness_grid: self.windows.windowing.grid(),
            versions: false,
            ..consumer
        }
    }

    fn build(&self, inputs: &[Stream], build: &mut Build<'_>) -> Result<Stream> {
        let Self { aggregation, windows: Windows { windowing, time, .. }, mode } = self;
        let keys = aggregation.keys - 1;
        let has_sessions = matches!(mode, WindowMode::Sessions | WindowMode::SessionRows);
        let (calls, mut key) = (aggregation.compile()?, aggregation.input.fields()[..=keys].to_vec());
        let [rows, results] = aggregation.group_shape(&calls);
        let value = if has_sessions {
            key.pop();
            let session =
                Shape::fields([("window_start", Shape::Time), ("window_end", Shape::Time), rows, results]);
            Shape::fields([("sessions", session.list())])
        } else {
            key[keys].name = "slice_end".to_owned();
            Shape::fields([rows, results])
        };
        let spec = WindowSpec {
            calls,
            description: Description { key: Some(key), value }.to_text(),
            codec: aggregation.key_codec(if has_sessions { keys } else { keys + 1 }),
            keys,
            schema: build.schema.clone(),
            windowing: *windowing,
            time: *time,
            mode: *mode,
        };
        if has_sessions {
            let input = by_key(&inputs[0], 0..keys);
            if aggregation.input.updates && *time == TimeAttribute::Event {
                let layout = RowLayout::new(&aggregation.input, (0..keys).collect());
                return Ok(
                    build.operator(input, move |context| UpdatingSessions::open(&spec, &layout, context))
                );
            }
            return Ok(build.operator(input, move |context| {
                SessionAggregate::start::<ChangeBatch>(spec.clone(), context)
            }));
        }
        Ok(if *time == TimeAttribute::Event && aggregation.can_combine() {
            let input = by_key(&group::combine(aggregation, Some(*windowing), &inputs[0], build)?, 0..keys);
            build.operator(input, move |context| {
                SlicedAggregate::start::<AggregateBatch>(spec.clone(), context)
            })
        } else {
            let input = by_key(&inputs[0], 0..keys);
            build.operator(input, move |context| SlicedAggregate::start::<ChangeBatch>(spec.clone(), context))
        })
    }
}
