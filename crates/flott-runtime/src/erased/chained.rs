//! An operator in its chain: counted, blamed, and told of each watermark and of the end once.

use std::sync::Arc;

use super::blame;
use super::instance::OperatorInstance;
use crate::api::context::DeclaredTable;
use crate::api::link::{
    Branch, ChainPart, ChainStep, Control, InstanceSnapshot, Link, Signal, Status, Visitor, unbox,
};
use crate::state::schema::check_storable;
use crate::state::stored::{InstanceState, Progress, StoredState};
use crate::status::metrics::{Counters, RECORDS_IN, RECORDS_OUT, STATE_BYTES, STATE_DISK_BYTES};
use crate::{
    Backlog, Context, Counter, END_OF_TIME, KeyGroups, NO_TIME, NodeId, Operator, Output, Record, Result,
    Snapshot,
};

/// Where an operator's records go.
pub(crate) struct Outputs {
    pub(crate) main: Box<dyn Branch>,
    pub(crate) sides: Vec<(String, Box<dyn Branch>)>,
}

pub(crate) struct Chained<O: Operator> {
    operator: O,
    pub(super) out: Output<O::Out>,
    pub(super) ledger: InstanceProgress,
}

/// The part of [`Chained`] that does not depend on the operator's type.
pub(super) struct InstanceProgress {
    name: Arc<str>,
    node: NodeId,
    instance: OperatorInstance,
    key_groups: KeyGroups,
    /// `None` for a stateless operator.
    declared: Option<Vec<StoredState>>,
    tables: Vec<DeclaredTable>,
    pub(super) restored: Progress,
    pub(super) rows_in: u64,
    /// At how many rows the operator's memory is next looked at, and how many come between two looks.
    next_balance: u64,
    balance_interval: u64,
    watermark: i64,
    input_ended: bool,
    finished: bool,
    /// A source that was drained has more to read if its checkpoint is restored.
    pub(super) drained: bool,
    records_in: Counter,
    records_out: Counter,
    state_bytes: Counter,
    disk_bytes: Option<Counter>,
    counters: Arc<Counters>,
}

impl InstanceProgress {
    fn new(context: &mut Context<'_>) -> Result<Self> {
        let declared = context.take_declared()?;
        let (tables, task) = (std::mem::take(&mut context.tables), context.task());
        Ok(Self {
            next_balance: if tables.is_empty() { u64::MAX } else { 0 },
            balance_interval: (context.environment.memory_limit() as u64 >> 16).clamp(1, 1024),
            disk_bytes: (!tables.is_empty()).then(|| task.counter(STATE_DISK_BYTES)),
            tables,
            name: Arc::clone(&task.name),
            node: context.node,
            instance: OperatorInstance::on_this_worker(task.subtask),
            key_groups: context.key_groups,
            declared,
            restored: context.progress,
            rows_in: 0,
            watermark: NO_TIME,
            input_ended: false,
            finished: false,
            drained: false,
            records_in: task.counter(RECORDS_IN),
            records_out: task.counter(RECORDS_OUT),
            state_bytes: task.counter(STATE_BYTES),
            counters: Arc::clone(&task.counters),
        })
    }

    /// Whether an earlier run emitted the final results, and nothing has come since.
    fn finished_before(&self) -> bool {
        self.restored.finished && self.rows_in == 0
    }
}

impl<O: Operator> Chained<O> {
    pub(crate) fn new(operator: O, context: &mut Context<'_>, outputs: Outputs) -> Result<Self> {
        let mut out: Output<O::Out> = unbox(outputs.main)?;
        out.sides = outputs.sides;
        Ok(Self { operator, out, ledger: InstanceProgress::new(context)? })
    }

    #[inline(always)]
    pub(super) fn call<R>(
        &mut self,
        run: impl FnOnce(&mut O, &mut Output<O::Out>) -> Result<R>,
    ) -> Result<R> {
        let work = || run(&mut self.operator, &mut self.out);
        // Only batches meet expressions, so single records need not pay for this.
        match O::Out::COALESCE {
            Some(_) => blame::on(&self.ledger.name, || self.ledger.instance.run(work)),
            None => blame::on(&self.ledger.name, work),
        }
    }

    /// Has the operator handle a record of so many rows.
    #[inline(always)]
    pub(super) fn handle(
        &mut self,
        rows: usize,
        process: impl FnOnce(&mut O, &mut Output<O::Out>) -> Result<()>,
    ) -> Result<()> {
        self.ledger.rows_in += rows as u64;
        self.call(process)?;
        if self.ledger.rows_in < self.ledger.next_balance { Ok(()) } else { self.balance() }
    }

    #[inline(never)]
    fn balance(&mut self) -> Result<()> {
        if self.ledger.tables.is_empty() {
            return Ok(());
        }
        self.ledger.next_balance = self.ledger.rows_in + self.ledger.balance_interval;
        self.call(|operator, _| operator.balance_memory())
    }

    fn advance(&mut self, watermark: i64) -> Result<()> {
        if watermark <= self.ledger.watermark {
            return Ok(());
        }
        self.ledger.watermark = watermark;
        self.call(|operator, out| operator.on_watermark(watermark, out))
    }

    fn finish_if_ready(&mut self) -> Result<()> {
        if !self.ledger.input_ended || self.ledger.finished {
            return Ok(());
        }
        self.flush()?;
        if self.operator.backlog() != Backlog::Empty {
            return Ok(());
        }
        self.ledger.finished = true;
        self.out.ending = true;
        self.call(|operator, out| operator.on_watermark(END_OF_TIME, out))?;
        if !self.ledger.finished_before() {
            self.call(O::finish)?;
        }
        self.out.signal(Signal::End)
    }
}

impl<O: Operator> Link<O::In> for Chained<O> {
    #[inline]
    fn push(&mut self, record: O::In, timestamp: i64) -> Result<()> {
        self.handle(record.rows(), |operator, out| operator.process(record, timestamp, out))
    }

    #[inline]
    fn lend(&mut self, record: &O::In, timestamp: i64) -> Result<()> {
        self.handle(record.rows(), |operator, out| operator.process_lent(record, timestamp, out))
    }
}

impl<O: Operator> Control for Chained<O> {
    fn signal(&mut self, signal: Signal) -> Result<()> {
        match signal {
            Signal::Start => {
                // Those downstream must know their watermarks before this one can emit.
                self.out.signal(signal)?;
                self.advance(self.ledger.restored.watermark)
            }
            Signal::Watermark(watermark) => self.advance(watermark),
            Signal::Idle(idle) => self.call(|operator, out| operator.on_idle(idle, out)),
            Signal::End => {
                self.ledger.input_ended = true;
                self.finish_if_ready()
            }
        }
    }

    fn visit(&mut self, visitor: &mut Visitor<'_>) -> Result<()> {
        visitor(ChainPart::Step(self))?;
        self.out.visit(visitor)
    }
}

impl<O: Operator> ChainStep for Chained<O> {
    fn poll(&mut self, now: i64) -> Result<()> {
        self.balance()?;
        if self.ledger.finished {
            return Ok(());
        }
        self.call(|operator, out| operator.poll(now, out))?;
        self.finish_if_ready()
    }

    fn caught_up(&mut self) -> Result<()> {
        if self.ledger.finished { Ok(()) } else { self.call(O::on_caught_up) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.ledger.finished { Ok(()) } else { self.call(O::flush) }
    }

    fn drain(&mut self) -> Result<bool> {
        self.flush()?;
        self.call(O::drain)
    }

    fn barrier(&mut self) -> Result<()> {
        self.flush()?;
        self.call(O::on_barrier)
    }

    fn snapshot(&mut self) -> Result<Option<InstanceSnapshot>> {
        let Some(states) = self.ledger.declared.clone() else { return Ok(None) };
        let mut snapshot =
            Snapshot { states, key_groups: self.ledger.key_groups, subtask: self.ledger.instance.subtask };
        self.call(|operator, _| operator.snapshot(&mut snapshot))?;
        let ledger = &self.ledger;
        let finished = (ledger.finished && !ledger.drained) || ledger.finished_before();
        let progress = Progress { watermark: ledger.watermark, finished };
        let mut tables = Vec::new();
        for DeclaredTable { table, state, timing, description } in &ledger.tables {
            let Some(state) = *state else { continue };
            check_storable(&snapshot.states[state])?;
            tables.push((state, blame::on(&ledger.name, || table.snapshot(timing, description))?));
        }
        let state = InstanceState { progress, states: snapshot.states };
        Ok(Some(InstanceSnapshot { node: ledger.node, state, tables }))
    }

    fn status(&self) -> Status {
        match self.ledger.finished {
            true => Status { backlog: Backlog::Empty, next_wake: None, finished: true },
            false => Status {
                backlog: self.operator.backlog(),
                next_wake: self.operator.next_wake(),
                finished: false,
            },
        }
    }

    fn publish_metrics(&mut self, with_state_size: bool) {
        self.ledger.records_in.set(self.ledger.rows_in);
        self.ledger.records_out.set(self.out.rows);
        if with_state_size {
            self.ledger.state_bytes.set(self.operator.state_bytes() as u64);
            let stored = || self.ledger.tables.iter().map(|declared| declared.table.store().bytes()).sum();
            self.ledger.disk_bytes.iter().for_each(|bytes| bytes.set(stored()));
        }
        let mut live = self.ledger.counters.live();
        let known = |watermark| Some(watermark).filter(|watermark| *watermark != NO_TIME);
        live.status.input_watermark = known(self.ledger.watermark);
        live.status.output_watermark = known(self.out.trail.watermark);
        (live.status.idle, live.status.finished) = (self.out.is_idle, self.ledger.finished);
        // A source has no input, and looks for leaps split by split.
        if self.ledger.rows_in > 0 {
            live.note_leap(&mut self.out.trail, self.out.rows, || None);
        }
    }
}
