//! `GROUP BY TUMBLE` and `HOP` under `table.exec.emit.*`, which gives a window's result early, and again for late rows.
//!
//! Rows come with their windows assigned, and each key and window is a group that remembers what it last emitted. Firing
//! emits the difference. A group fires when its window ends, a delay after a row has changed it, and once more before it
//! is dropped, so no row that was counted goes unreported. A row is late once its window's allowed lateness has passed.
//!
//! A row costs one look-up for each of its windows. A checkpoint has the groups and how far time had come.

use std::time::Duration;

use flott_plan::aggregate::Calls;
use flott_plan::plan::{Aggregate, TimeAttribute};
use flott_plan::rows::{RowCodec, put, take};
use flott_plan::windowing::Windowing;
use flott_plan::{Error, Result};
use flott_runtime::{
    Clock, Context, Counter, DueKind, Dues, END_OF_TIME, NO_TIME, Operator, Output, Result as RunResult,
    Settings, Snapshot, millis,
};
use flott_table::types::ticks;
use flott_table::{ChangeBatch, RowKind};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Windows;
use crate::group::{Aggregation, Groups};
use crate::stateful::{Setup, Stateful};
use crate::store::{
    KeyedStateTable, Partitioned, RowLayout, Shape, Timers, earlier, keep_rows, partitions_in,
};
use crate::{
    BATCH_ROWS, Flow, RequiredProperties, Retention, StageState, StreamColumn, StreamProperties, emit,
};

/// The settings that are flags.
pub const FIRE_FLAGS: [&str; 2] = ["table.exec.emit.early-fire.enabled", "table.exec.emit.late-fire.enabled"];
/// The delay for each of those.
pub const FIRE_DELAYS: [&str; 2] = ["table.exec.emit.early-fire.delay", "table.exec.emit.late-fire.delay"];
/// The setting for how long a window that fires late is kept.
pub const ALLOWED_LATENESS: &str = "table.exec.emit.allow-lateness";

/// In processing time a row gets its window before the exchange, and may take this long to arrive.
const TRANSIT: Duration = Duration::from_secs(600);

const PROGRESS: &str = "progress";

/// When windows fire besides at their end. All are milliseconds.
#[derive(Clone, Copy)]
pub(super) struct EmitStrategy {
    early: Option<i64>,
    late: Option<i64>,
    lateness: i64,
}

impl EmitStrategy {
    /// `None` if windows fire only at their end.
    pub(super) fn of(settings: &Settings) -> Result<Option<Self>> {
        let [early, late] = [0, 1].map(|phase| match settings.flag(FIRE_FLAGS[phase])? {
            Some(true) => {
                settings.duration(FIRE_DELAYS[phase])?.map(|delay| Some(millis(delay))).ok_or_else(|| {
                    Error::invalid(format_args!("'{}' needs '{}'", FIRE_FLAGS[phase], FIRE_DELAYS[phase]))
                })
            }
            _ => Ok(None),
        });
        let (early, late) = (early?, late?);
        let lateness = settings.duration(ALLOWED_LATENESS)?.or(settings.duration("table.exec.state.ttl")?);
        let lateness = lateness.filter(|_| late.is_some()).map_or(0, millis);
        if late.is_some_and(|delay| lateness < delay.max(1)) {
            return Err(Error::invalid(format_args!(
                "late firing needs '{ALLOWED_LATENESS}' or 'table.exec.state.ttl', above zero and no less than its delay"
            )));
        }
        Ok(early.or(late).map(|_| Self { early, late, lateness }))
    }

    pub(super) fn applies_to(self, time: TimeAttribute) -> bool {
        time == TimeAttribute::Event || self.early.is_some()
    }
}

/// `end` is the key that is the window's end.
pub(super) fn plan(
    input: &Flow,
    aggregate: &Aggregate,
    end: usize,
    windows: &Windows,
    strategy: EmitStrategy,
) -> Result<Flow> {
    let (input, aggregation) = Aggregation::over(input, aggregate.keys.clone(), &aggregate.calls);
    let (keys, by_clock) = ((0..aggregation.keys).collect_vec(), windows.time == TimeAttribute::Processing);
    let columns = input.columns[..keys.len()].iter().map(StreamColumn::timeless).chain(aggregation.results());
    let shape = StreamProperties { columns: columns.collect(), updates: true, keys: vec![keys.clone()] };
    let calls = aggregation.compile()?;
    let [rows, results] = aggregation.group_shape(&calls);
    let emitted = ("emitted", Shape::Row(shape.fields()).optional());
    let spec = FiringSpec {
        value: Shape::fields([("", Shape::Time), ("due", Shape::Time.optional()), emitted, rows, results]),
        calls,
        layout: RowLayout::new(&input, keys.clone()),
        output: RowCodec::of(shape.types()),
        end,
        windowing: windows.windowing,
        by_clock,
        strategy: if by_clock {
            EmitStrategy { late: Some(0), lateness: millis(TRANSIT), ..strategy }
        } else {
            strategy
        },
    };
    let stage = Stateful {
        kind: "firing window aggregate",
        detail: aggregation.describe(keys.len()),
        state: StageState {
            keeps: "an aggregate and its last result for each key and window, until its lateness has passed"
                .to_owned(),
            schema: aggregation.schema(keys.len()),
            retention: Retention::Time,
        },
        needs: |_, _| RequiredProperties::ALL,
    };
    Ok(stage.unary((input, keys), shape, move |setup, context| FiringAggregate::open(&spec, setup, context)))
}

#[derive(Clone)]
struct FiringSpec {
    calls: Calls,
    layout: RowLayout,
    value: Shape,
    output: RowCodec,
    end: usize,
    windowing: Windowing,
    by_clock: bool,
    strategy: EmitStrategy,
}

/// What a group has beside its accumulators.
#[derive(Default, Serialize, Deserialize)]
struct Pane {
    /// The watermark that ends its window.
    closes: i64,
    /// When, by the clock, a change is to be emitted.
    due: Option<i64>,
    /// The row that its consumers have.
    emitted: Option<Vec<u8>>,
    #[serde(skip)]
    has_timers: bool,
}

struct FiringAggregate {
    spec: FiringSpec,
    panes: KeyedStateTable<Pane>,
    groups: Groups,
    emitted_bytes: usize,
    /// For the end of each window and of its lateness.
    ends: Timers<u32>,
    delays: Timers<u32>,
    /// The watermark, or the clock.
    progress: i64,
    retractions: bool,
    clock: Clock,
    late: Counter,
}

impl FiringAggregate {
    fn open(spec: &FiringSpec, setup: &Setup, context: &mut Context<'_>) -> RunResult<Self> {
        // Stored timers depend on the lateness.
        let timing = format!("lateness {}", spec.strategy.lateness);
        let table =
            flott_runtime::TableSpec { timing: &timing, ..KeyedStateTable::<Pane>::spec(&setup.schema) };
        let this = Self {
            panes: KeyedStateTable::open_as(context, table, None, spec.layout.describe(spec.value.clone()))?,
            groups: Groups::new(&spec.calls)?,
            emitted_bytes: 0,
            ends: Timers::new(),
            delays: Timers::new(),
            progress: context.union_list_state(PROGRESS)?.into_iter().max().unwrap_or(NO_TIME),
            retractions: setup.retractions,
            clock: context.task().clock().clone(),
            late: context.task().late_records(),
            spec: spec.clone(),
        };
        this.restored()
    }

    fn dropped_at(&self, closes: i64) -> i64 {
        closes.saturating_add(self.spec.strategy.lateness)
    }

    fn set_timers(&mut self, id: u32, closes: i64) {
        [closes, self.dropped_at(closes)].into_iter().dedup().for_each(|time| self.ends.set(time, id));
    }

    /// Emits how these groups differ from what they last emitted.
    fn fire(&mut self, ids: &[u32], out: &mut Output<ChangeBatch>) -> RunResult<()> {
        for ids in ids.chunks(BATCH_ROWS) {
            let live = ids.iter().copied().filter(|&id| self.groups.rows(id) > 0).collect_vec();
            let keys = self.spec.layout.decode_keys(live.iter().map(|&id| self.panes.key(id)))?;
            let results =
                self.spec.output.encode(&[keys.columns(), &self.groups.read(&live)?].concat(), live.len());
            let (mut results, mut changes) = ((0..live.len()).map(|row| results.row(row)), Vec::new());
            for &id in ids {
                let now = if self.groups.rows(id) > 0 { results.next() } else { None };
                if self.panes[id].due.is_none() && self.panes[id].emitted.as_deref() == now {
                    continue;
                }
                self.panes[id].due = None;
                let before = std::mem::replace(&mut self.panes[id].emitted, now.map(<[u8]>::to_vec));
                self.emitted_bytes =
                    self.emitted_bytes + now.map_or(0, <[u8]>::len) - before.as_ref().map_or(0, Vec::len);
                match (before, now) {
                    (Some(before), Some(now)) if before != now => {
                        changes.extend(self.retractions.then_some((RowKind::UpdateBefore, before)));
                        changes.push((RowKind::UpdateAfter, now.to_vec()));
                    }
                    (Some(before), None) => changes.push((RowKind::Delete, before)),
                    (None, Some(now)) => changes.push((RowKind::Insert, now.to_vec())),
                    _ => {}
                }
            }
            let columns = self.spec.output.decode(changes.iter().map(|(_, row)| &row[..]))?;
            emit(ChangeBatch::changes(columns, changes.iter().map(|(kind, _)| *kind).collect()), out)?;
        }
        Ok(())
    }

    fn advance(&mut self, time: i64, out: &mut Output<ChangeBatch>) -> RunResult<()> {
        self.progress = self.progress.max(time);
        self.fire_timers(self.progress, |this, time| {
            let due =
                std::iter::from_fn(|| this.ends.pop_until(time)).map(|(_, id)| id).unique().collect_vec();
            // An id may have passed to another group.
            let has_ended = |&id: &u32| this.panes[id].has_timers && this.panes[id].closes <= time;
            let due = due.into_iter().filter(has_ended).collect_vec();
            this.fire(&due, out)?;
            for id in due {
                if this.dropped_at(this.panes[id].closes) <= time {
                    this.emitted_bytes -= this.panes.remove(id).emitted.map_or(0, |row| row.len());
                    this.groups.clear(&[id]);
                } else {
                    this.panes.mark_changed(id);
                }
            }
            Ok(())
        })
    }
}

impl Operator for FiringAggregate {
    type In = ChangeBatch;
    type Out = ChangeBatch;

    fn process(&mut self, batch: ChangeBatch, _: i64, out: &mut Output<ChangeBatch>) -> RunResult<()> {
        let FiringSpec { end, windowing, strategy, .. } = self.spec;
        let ends = ticks(batch.column(end));
        let on_time =
            keep_rows(&batch, |row| self.dropped_at(windowing.closes_at(ends.value(row))) > self.progress)?;
        self.late.add((batch.len() - on_time.len()) as u64);
        let ids = self.intern(&self.spec.layout.keys(&on_time))?;
        self.groups.grow(self.panes.id_limit());
        self.groups.change(&on_time, (0..).zip(ids.iter().copied()))?;
        let (ends, now, mut at_once) = (ticks(on_time.column(end)), self.clock.now(), Vec::new());
        for (row, id) in ids.into_iter().enumerate().unique_by(|&(_, id)| id) {
            let closes = windowing.closes_at(ends.value(row));
            if !std::mem::replace(&mut self.panes[id].has_timers, true) {
                self.panes[id].closes = closes;
                self.set_timers(id, closes);
            }
            match if closes > self.progress { strategy.early } else { strategy.late } {
                Some(0) => at_once.push(id),
                Some(delay) if self.panes[id].due.is_none() => {
                    self.panes[id].due = Some(now.saturating_add(delay));
                    self.delays.set(now.saturating_add(delay), id);
                }
                _ => {}
            }
        }
        self.fire(&at_once, out)
    }

    fn on_watermark(&mut self, watermark: i64, out: &mut Output<ChangeBatch>) -> RunResult<()> {
        if !self.spec.by_clock {
            self.advance(watermark, out)?;
        }
        out.watermark(watermark)
    }

    fn next_wake(&self) -> Option<i64> {
        let end = earlier(self.ends.next(), self.panes.next_stored_timer()).filter(|_| self.spec.by_clock);
        earlier(end, earlier(self.delays.next(), self.panes.next_expiry()))
    }

    fn poll(&mut self, now: i64, out: &mut Output<ChangeBatch>) -> RunResult<()> {
        self.expire_with(now, |this| {
            let due =
                std::iter::from_fn(|| this.delays.pop_until(now)).map(|(_, id)| id).unique().collect_vec();
            let is_due = |&id: &u32| this.panes[id].due.is_some_and(|due| due <= now);
            this.fire(&due.into_iter().filter(is_due).collect_vec(), out)
        })?;
        if self.spec.by_clock { self.advance(now, out) } else { Ok(()) }
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> RunResult<()> {
        self.store_keys()?;
        snapshot.list(PROGRESS, [self.progress])
    }

    fn finish(&mut self, out: &mut Output<ChangeBatch>) -> RunResult<()> {
        self.advance(END_OF_TIME, out)
    }

    fn balance_memory(&mut self) -> RunResult<()> {
        self.balance_keys()
    }

    fn state_bytes(&self) -> usize {
        self.held_bytes()
    }
}

impl Partitioned for FiringAggregate {
    partitions_in!(panes: Pane);

    fn write(&self, id: u32, out: &mut Vec<u8>) -> RunResult<Option<Dues>> {
        let pane = &self.panes[id];
        put(pane, out)?;
        self.groups.write(id, out)?;
        let has_fired = pane.closes <= self.progress
            && (pane.emitted.is_some() || self.groups.rows(id) == 0)
            && pane.due.is_none();
        let next = if has_fired { self.dropped_at(pane.closes) } else { pane.closes };
        Ok(Some(Dues::NONE.and(DueKind::Timer, Some(next)).and(DueKind::Expiry, pane.due)))
    }

    fn read(&mut self, id: u32, cursor: &mut &[u8]) -> RunResult<Pane> {
        let pane: Pane = take(cursor)?;
        self.groups.grow(self.panes.id_limit());
        self.groups.merge(&[id], std::slice::from_mut(cursor))?;
        self.emitted_bytes += pane.emitted.as_ref().map_or(0, Vec::len);
        self.set_timers(id, pane.closes);
        pane.due.into_iter().for_each(|due| self.delays.set(due, id));
        Ok(Pane { has_timers: true, ..pane })
    }

    fn reset(&mut self) -> RunResult<()> {
        (self.groups, self.emitted_bytes) = (Groups::new(&self.spec.calls)?, 0);
        (self.ends, self.delays) = (Timers::new(), Timers::new());
        Ok(())
    }

    fn contents_size(&self) -> usize {
        self.groups.size() + self.emitted_bytes + self.ends.size() + self.delays.size()
    }
}
