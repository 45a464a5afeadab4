//! Joins: which operator a condition calls for, and what is known of its result.

mod bounds;
mod live;
mod lookup;
mod not_in;
mod pairs;
mod regular;
mod side_state;
mod sides;
mod spilled;
mod temporal;
mod timed;
mod timed_side;

use std::sync::Arc;

use flott_plan::optimize::JoinKeys;
use flott_plan::plan::{self, Join, JoinKind, Node, TimeAttribute};
use flott_plan::windowing::{Windowing, show_millis};
use flott_plan::{Error, Result, function};
use flott_runtime::{Context, millis};
use itertools::Itertools;

use self::bounds::Interval;
use self::lookup::LookupJoin;
use self::not_in::{NotInComparison, NotInSpec, NullAwareAntiJoin};
use self::regular::{RegularJoin, RegularSpec};
use self::sides::Sides;
use self::temporal::{TemporalJoin, TemporalSpec};
use self::timed::{TimeBoundedJoin, TimedSpec};
use super::stateful::{Rereads, Setup, Stateful};
use super::store::TimeColumn;
use super::{Flow, RequiredProperties, Retention, StageState, StreamColumn, StreamPlanner, StreamProperties};

pub(super) fn plan(planner: &mut StreamPlanner<'_>, join: &Join) -> Result<Flow> {
    let inputs = [planner.lower(&join.left)?, planner.lower(&join.right)?];
    let mut conjuncts = join.condition.clone().into_conjuncts();
    if let Some(comparison) = &join.null_aware {
        conjuncts.push(match comparison.ty.nullable {
            true => function::call("IS NOT FALSE", vec![comparison.clone()], &planner.context.functions)?,
            false => comparison.clone(),
        });
    }
    let sides = |conjuncts| Sides::new(&inputs, join.kind, conjuncts);
    if let Some((ends, windowing, time)) = bounds::same_window(&inputs, &conjuncts) {
        if time == TimeAttribute::Processing {
            return Err(Error::unsupported("a join of windows in processing time"));
        }
        return window(sides(conjuncts)?, ends, windowing);
    }
    let gives_pairs = !matches!(join.kind, JoinKind::Semi | JoinKind::Anti);
    match gives_pairs.then(|| Interval::take(&inputs, &mut conjuncts)).flatten() {
        Some(bounds) => interval(sides(conjuncts)?, &bounds),
        None => regular(planner, sides(conjuncts)?, join),
    }
}

fn regular(planner: &StreamPlanner<'_>, sides: Sides, join: &Join) -> Result<Flow> {
    let ttl = [planner.ttl(join.state_ttl[0])?, planner.ttl(join.state_ttl[1])?];
    let updates = [0, 1].map(|side| sides.inputs[side].updates);
    let spec = RegularSpec {
        pairing: sides.pairing.clone(),
        updates,
        ttl,
        keeps_kinds: join.kind == JoinKind::Inner,
    };
    let mut keeps = "all rows of both inputs".to_owned();
    for (side, ttl) in ["left", "right"].into_iter().zip(ttl).filter(|_| ttl[0] != ttl[1]) {
        keeps.extend(ttl.map(|ttl| format!(", the {side}'s for {}", show_millis(millis(ttl)))));
    }
    let retention = Retention::of_ttl(ttl[0].zip(ttl[1]).map(|(left, right)| left.max(right)));
    let stage = Stateful {
        kind: "join",
        detail: sides.describe(),
        state: StageState { keeps, schema: sides.schema(), retention },
        needs: |_, consumer| RequiredProperties { retractions: true, ..consumer },
    };
    let updates = updates.contains(&true) || !matches!(join.kind, JoinKind::Inner | JoinKind::Semi);
    let shape = sides.output(updates, |_, column| column.timeless());
    if let Some(comparison) = not_in(&sides, join)? {
        let spec = Arc::new(NotInSpec { join: spec, comparison });
        let open = move |setup: &Setup, context: &mut Context<'_>| {
            NullAwareAntiJoin::open(&spec, context, &setup.schema)
        };
        return Ok(sides.restore_columns(&stage.binary(sides.keyed(), shape, open)));
    }
    Ok(sides.restore_columns(&stage.binary(sides.keyed(), shape, move |setup, context| {
        let spec = RegularSpec { keeps_kinds: spec.keeps_kinds && setup.retractions, ..spec.clone() };
        RegularJoin::open(spec, context, &setup.schema)
    })))
}

/// That of a `NOT IN` of values that may be `NULL`, if the rest of its condition is keys.
fn not_in(sides: &Sides, join: &Join) -> Result<Option<NotInComparison>> {
    let width = join.left.width();
    match &join.null_aware {
        Some(comparison)
            if comparison.ty.nullable && JoinKeys::split(join.condition.clone(), width).rest.is_empty() =>
        {
            NotInComparison::new(comparison, width, |side, column| sides.position(side, column))
        }
        _ => Ok(None),
    }
}

fn interval(sides: Sides, bounds: &Interval) -> Result<Flow> {
    let [left, right] =
        [0, 1].map(|side| &sides.inputs[side].columns[sides.position(side, bounds.columns[side])]);
    if std::mem::discriminant(&left.ty.kind) != std::mem::discriminant(&right.ty.kind) {
        return Err(mixed_times("an interval join", left, right));
    }
    let (least, most) = bounds.lead;
    let between = |left, right| format!(", {left} - {right} from {least} ms to {most} ms");
    let stage = Stateful {
        kind: "interval join",
        detail: sides.describe() + &between(&left.name, &right.name),
        state: StageState {
            keeps: "the rows that are within the interval".to_owned(),
            schema: sides.schema() + &between(&left.origin, &right.origin),
            retention: Retention::Time,
        },
        needs: |_, _| RequiredProperties::ALL,
    };
    let is_event_time = bounds.time == TimeAttribute::Event;
    let shape = sides.output(false, |_, column| StreamColumn {
        time: column.time.filter(|&time| is_event_time || time == TimeAttribute::Processing),
        ..column.timeless()
    });
    let times = is_event_time.then(|| time_columns(&sides, bounds.columns));
    timed(
        &sides,
        stage,
        shape,
        TimedSpec { pairing: sides.pairing.clone(), times, lead: bounds.lead, windowing: None },
    )
}

fn window(sides: Sides, ends: [usize; 2], windowing: Windowing) -> Result<Flow> {
    let stage = Stateful {
        kind: "window join",
        detail: sides.describe(),
        state: StageState {
            keeps: "the rows of open windows".to_owned(),
            schema: sides.schema(),
            retention: Retention::Time,
        },
        needs: |_, _| RequiredProperties::ALL,
    };
    let shape = sides.output(false, |side, column| match column.window {
        Some(_) if !sides.pairing.stands_alone(1 - side, false) => column.clone(),
        _ => column.timeless(),
    });
    let times = Some(time_columns(&sides, ends));
    timed(
        &sides,
        stage,
        shape,
        TimedSpec { pairing: sides.pairing.clone(), times, lead: (0, 0), windowing: Some(windowing) },
    )
}

fn timed(sides: &Sides, stage: Stateful, shape: StreamProperties, spec: TimedSpec) -> Result<Flow> {
    sides.inputs.iter().try_for_each(|input| input.require_inserts(&format!("this {}", stage.kind)))?;
    let open =
        move |setup: &Setup, context: &mut Context<'_>| TimeBoundedJoin::open(&spec, context, &setup.schema);
    Ok(sides.restore_columns(&stage.binary(sides.keyed(), shape, open)))
}

pub(super) fn plan_temporal(planner: &mut StreamPlanner<'_>, join: &plan::TemporalJoin) -> Result<Flow> {
    let left = planner.lower(&join.left)?;
    if let Some(joined) = live::plan(planner, join, &left)? {
        return Ok(joined);
    }
    let mut inputs = [left, planner.lower(&join.right)?];
    let (as_of, left_updates) = (inputs[0].columns[join.time].time, inputs[0].updates);
    if inputs[1].updates && inputs[1].0.inputs.is_empty() {
        // A projection is what meets `RequiredProperties::versions`.
        inputs[1] = inputs[1].calc(None, inputs[1].exprs(), None);
    }
    let kind = if join.outer { JoinKind::Left } else { JoinKind::Inner };
    let sides = Sides::new(&inputs, kind, join.condition.clone().into_conjuncts())?;
    if as_of == Some(TimeAttribute::Processing) {
        let has_versions =
            |scan: &plan::Scan| scan.table.primary_key.is_some() && scan.table.watermark.is_some();
        let is_versioned =
            join.right.walk().any(|step| matches!(&step.node, Node::Scan(scan) if has_versions(scan)));
        let is_stream = |scan: &plan::Scan| planner.context.streams.contains_key(&scan.table.name);
        let reads_stream =
            join.right.walk().any(|step| matches!(&step.node, Node::Scan(scan) if is_stream(scan)));
        return lookup(&sides, &join.right_name, is_versioned, reads_stream);
    }
    let version = version_column(&inputs, join)?;
    let (name, right) = (&join.right_name, &sides.inputs[1]);
    if !right.is_unique(&sides.pairing.sides[1].rows.key) {
        let keys =
            right.keys.iter().map(|key| format!(" ({})", right.names(key.iter().copied()))).join(" or");
        return Err(Error::invalid(format_args!(
            "a temporal join needs `{name}` to have a primary key{keys}, and its condition to equate all of that key"
        ))
        .with_hint("declare a PRIMARY KEY, or make a view that keeps the latest row of each key with ROW_NUMBER"));
    }
    let ttl = planner.ttl(None)?;
    let times = time_columns(&sides, [join.time, version]);
    let [as_of, since] = [0, 1].map(|side| &sides.inputs[side].columns[times[side].position]);
    let stage = Stateful {
        kind: "temporal join",
        detail: format!("{} as of {}", sides.describe(), as_of.name),
        state: StageState {
            keeps: format!(
                "rows until the watermark passes them, and {} version of each key of {name}",
                if left_updates { "every" } else { "the current" }
            ),
            schema: format!("{} as of {} by {}", sides.schema(), as_of.origin, since.origin),
            retention: Retention::of_ttl(ttl),
        },
        needs: |side, _| RequiredProperties {
            retractions: side == 0,
            versions: side == 1,
            ..RequiredProperties::ALL
        },
    };
    let shape = sides.output(left_updates, |side, column| StreamColumn {
        time: column.time.filter(|_| side == 0),
        ..column.timeless()
    });
    let spec = TemporalSpec { pairing: sides.pairing.clone(), times, ttl, left_updates };
    let joined = stage.binary(sides.keyed(), shape, move |setup, context| {
        TemporalJoin::open(&spec, context, &setup.schema)
    });
    Ok(sides.restore_columns(&joined))
}

/// A temporal join in processing time, which has one answer only if the table never changes.
fn lookup(sides: &Sides, name: &str, is_versioned: bool, reads_stream: bool) -> Result<Flow> {
    let [left, right] = &sides.inputs;
    if is_versioned || right.updates || !right.0.bounded {
        return Err(Error::unsupported(format_args!(
            "a temporal join in processing time with a table that changes, as `{name}` does,"
        ))
        .with_hint("join as of an event time, or leave out FOR SYSTEM_TIME AS OF"));
    }
    let stage = Stateful {
        kind: "lookup join",
        detail: sides.describe(),
        state: StageState {
            keeps: format!("all rows of {name}"),
            schema: sides.schema(),
            retention: Retention::Bounded,
        },
        needs: |side, consumer| {
            if side == 0 {
                RequiredProperties { retractions: true, ..consumer }
            } else {
                RequiredProperties::default()
            }
        },
    };
    let shape =
        sides.output(left.updates, |side, column| if side == 0 { column.clone() } else { column.timeless() });
    let spec = RegularSpec {
        pairing: sides.pairing.clone(),
        updates: [false; 2],
        ttl: [None; 2],
        keeps_kinds: false,
    };
    let open = move |setup: &Setup, context: &mut Context<'_>| LookupJoin::open(&spec, context, setup);
    let rereads: Rereads = match (reads_stream, left.updates) {
        (true, _) => |_| false,
        // A row that is taken back must find what it found before.
        (false, true) => |consumer| !consumer.retractions,
        (false, false) => |_| true,
    };
    Ok(sides.restore_columns(&stage.rereading(sides.keyed(), shape, rereads, open)))
}

/// The event time of a temporal join's right side, if it fits the left's.
fn version_column([left, right]: &[Flow; 2], join: &plan::TemporalJoin) -> Result<usize> {
    let as_of = &left.columns[join.time];
    if as_of.time.is_none() {
        let name = &as_of.name;
        return Err(Error::invalid(format_args!(
            "FOR SYSTEM_TIME AS OF needs a time attribute, and `{name}` is not one"
        )));
    }
    let version = right.event_time().ok_or_else(|| {
        let name = &join.right_name;
        Error::invalid(format_args!("a temporal join needs `{name}` to have an event time and a primary key"))
            .with_hint("declare a WATERMARK for it")
    })?;
    if std::mem::discriminant(&as_of.ty.kind) != std::mem::discriminant(&right.columns[version].ty.kind) {
        return Err(mixed_times("a temporal join", as_of, &right.columns[version]));
    }
    Ok(version)
}

fn time_columns(sides: &Sides, columns: [usize; 2]) -> [TimeColumn; 2] {
    [0, 1].map(|side| TimeColumn::new(&sides.inputs[side], sides.position(side, columns[side])))
}

fn mixed_times(join: &str, left: &StreamColumn, right: &StreamColumn) -> Error {
    Error::invalid(format_args!(
        "{join} needs event times of one type, but `{}` is a {} and `{}` a {}",
        left.name, left.ty.kind, right.name, right.ty.kind
    ))
}
