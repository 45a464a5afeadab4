//! Drives one chain on one worker, a time slice at a call.
//!
//! A slice collects packets and credits, polls the operators, and feeds the chain until the input runs out, a wire has
//! no room, an operator's backlog is full or 5 ms have passed. Then it sends what the outboxes hold, as
//! far as its [`BufferTimeout`] says. The rows in one call follow the chain's speed, up to 8,192, so the stage's own work
//! is by the call and not by the record. It never waits: it returns, and is woken.
//!
//! A stage takes input of its own epoch only. It passes that epoch's barrier when timely's frontier is beyond it and no
//! packet of it is left; a source passes a checkpoint's at the end of its slice. It first waits, without input, for work that
//! its operators have under way elsewhere. They emit what they hold back and are snapshotted, on this thread, and only then
//! do the wires move to the next epoch. So a snapshot has the effect of all input before the barrier, and of none after it.

use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::WorkerState;
use super::intake::InputGate;
use crate::api::link::{ChainPart, ChainStep, Signal, Status};
use crate::erased::head::Head;
use crate::exchange::buffer_timeout::BufferTimeout;
use crate::exchange::wire::SharedWire;
use crate::message::{Purpose, Report};
use crate::status::Doing;
use crate::status::metrics::Counters;
use crate::{Backlog, ReadStatus, Result, millis};

/// After this long a stage lets the worker's others run.
const SLICE: Duration = Duration::from_millis(5);

/// Under steady input, operators are flushed this often.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

/// The rows in one call follow the chain's speed, so that a slow one still answers in time.
const FIRST_PACE: usize = 8;
const MAX_PACE: usize = 8192;
const QUICK_CALL: Duration = Duration::from_millis(15);
const SLOW_CALL: Duration = Duration::from_millis(40);

pub(super) struct StageInstance {
    index: usize,
    shared: Rc<WorkerState>,
    head: Box<dyn Head>,
    feed: StageInput,
    wires: Vec<SharedWire>,
    /// `None` if all receivers are in this process.
    buffer_timeout: Option<BufferTimeout>,
    waker: Waker,
    epoch: u64,
    phase: Phase,
    /// Whether a barrier waits for an operator's outside work.
    is_draining: bool,
    pace: usize,
    /// The rows of input so far.
    taken: usize,
    source_wake: Option<i64>,
    flushed: Instant,
    measured: Instant,
    /// Its first operator's, which also hold the stage's figures.
    counters: Arc<Counters>,
}

pub(super) enum StageInput {
    Input(InputGate),
    Source { ended: bool, rows_before_stop: Option<u64> },
}

#[derive(PartialEq)]
enum Phase {
    Unstarted,
    Running,
    Finished,
    Halted,
}

/// Why a stage stopped working.
#[derive(PartialEq)]
enum Pause {
    OutOfInput,
    OutOfTime,
    /// It will be woken when it can go on.
    Blocked(Doing),
}

impl StageInstance {
    pub(super) fn new(
        index: usize,
        shared: Rc<WorkerState>,
        head: Box<dyn Head>,
        feed: StageInput,
        wires: Vec<SharedWire>,
        waker: Waker,
        counters: Arc<Counters>,
    ) -> Self {
        let now = Instant::now();
        let remote = wires.iter().map(|wire| wire.borrow().remote_lanes()).sum::<usize>();
        Self {
            buffer_timeout: (remote > 0).then(|| BufferTimeout::new(shared.buffer_timeout, remote)),
            index,
            shared,
            head,
            feed,
            wires,
            waker,
            epoch: 0,
            phase: Phase::Unstarted,
            is_draining: false,
            pace: FIRST_PACE,
            taken: 0,
            source_wake: None,
            flushed: now,
            measured: now,
            counters,
        }
    }

    /// `open_epoch` is the oldest epoch of which input may still arrive.
    pub(super) fn run(&mut self, open_epoch: u64) -> Result<()> {
        if let StageInput::Input(intake) = &mut self.feed {
            intake.receive();
        }
        self.wires.iter().for_each(|wire| wire.borrow_mut().collect_credits());
        if self.phase == Phase::Halted || !self.shared.started.get() {
            return Ok(());
        }
        self.counters.live().turn_to(Some(Doing::Work));
        if self.phase == Phase::Unstarted {
            self.phase = Phase::Running;
            self.head.chain().signal(Signal::Start)?;
        }
        self.poll()?;
        let pause =
            if std::mem::take(&mut self.is_draining) { Pause::Blocked(Doing::Work) } else { self.work()? };
        if pause == Pause::OutOfInput {
            self.each_step(|step| step.caught_up())?;
        }
        if pause == Pause::OutOfInput || self.flushed.elapsed() >= FLUSH_INTERVAL {
            self.flushed = Instant::now();
            self.each_step(|step| step.flush())?;
        }
        if pause == Pause::OutOfTime {
            self.waker.wake_by_ref();
        }
        let send_wake = self.send_due(&pause)?;
        self.wires.iter().for_each(|wire| wire.borrow_mut().note_input(self.taken));
        if let Some(purpose) = self.due_barrier(open_epoch, &pause) {
            self.pass_barrier(&purpose)?;
        }
        self.publish_activity(&pause);
        self.account(send_wake)
    }

    /// Sends what may not wait, and says when the rest is due.
    fn send_due(&mut self, pause: &Pause) -> Result<Option<i64>> {
        let is_behind = matches!(pause, Pause::OutOfTime | Pause::Blocked(Doing::WaitForRoom));
        let wait = self.buffer_timeout.as_mut().and_then(|timeout| timeout.wait(Instant::now(), is_behind));
        let holds_remote = wait.is_some() && !self.status()?.finished;
        self.send_buffered(holds_remote)?;
        let wait = wait.filter(|_| self.wires.iter().any(|wire| wire.borrow().is_holding()));
        Ok(wait.map(|wait| self.shared.clock.now().saturating_add(millis(wait)).saturating_add(1)))
    }

    fn publish_activity(&self, pause: &Pause) {
        let mut live = self.counters.live();
        live.turn_to(match pause {
            Pause::Blocked(doing) if self.phase != Phase::Halted => Some(*doing),
            _ => None,
        });
        let sent = || self.wires.iter().map(|wire| wire.borrow().sent);
        live.status.records_sent = sent().map(|load| load.rows as u64).sum();
        live.status.bytes_out = sent().map(|load| load.bytes as u64).sum();
        if let StageInput::Input(intake) = &self.feed {
            live.status.bytes_in = intake.bytes_received;
        }
    }

    fn poll(&mut self) -> Result<()> {
        let now = self.shared.clock.now();
        self.each_step(|step| step.poll(now))
    }

    fn work(&mut self) -> Result<Pause> {
        if let StageInput::Source { ended, .. } = &mut self.feed
            && self.shared.drain.get()
            && !std::mem::replace(ended, true)
        {
            self.head.drain()?;
        }
        let started = Instant::now();
        loop {
            match &self.feed {
                StageInput::Input(intake) if !intake.has_input(self.epoch) => return Ok(Pause::OutOfInput),
                StageInput::Source { ended: true, .. }
                | StageInput::Source { rows_before_stop: Some(0), .. } => {
                    return Ok(Pause::OutOfInput);
                }
                _ => {}
            }
            let room = self.wires.iter().map(|wire| wire.borrow().room()).min().unwrap_or(usize::MAX);
            if room == 0 {
                return Ok(Pause::Blocked(Doing::WaitForRoom));
            }
            if self.status()?.backlog == Backlog::Full {
                return Ok(Pause::Blocked(Doing::Work));
            }
            let call = Instant::now();
            if call - started >= SLICE {
                return Ok(Pause::OutOfTime);
            }
            let (rows, status) = self.take_input(room.min(self.pace))?;
            self.taken += rows;
            self.pace = match call.elapsed() {
                time if time > SLOW_CALL => (self.pace.min(rows.max(self.pace / 8)) / 2).max(1),
                time if time < QUICK_CALL => self.pace.max(rows * 2).min(MAX_PACE),
                _ => self.pace,
            };
            match status {
                ReadStatus::More | ReadStatus::Finished => {}
                ReadStatus::Busy => return Ok(Pause::Blocked(Doing::Work)),
                ReadStatus::Pending | ReadStatus::Idle => return Ok(Pause::OutOfInput),
                ReadStatus::PendingUntil(time) => {
                    self.source_wake = Some(time);
                    return Ok(Pause::OutOfInput);
                }
            }
        }
    }

    fn take_input(&mut self, budget: usize) -> Result<(usize, ReadStatus)> {
        match &mut self.feed {
            StageInput::Input(intake) => {
                Ok((intake.feed(self.epoch, &mut *self.head, budget)?, ReadStatus::More))
            }
            StageInput::Source { ended, rows_before_stop } => {
                self.counters.live().reading_since = Some(Instant::now());
                let (status, rows) =
                    self.head.produce(rows_before_stop.map_or(budget, |left| budget.min(left as usize)))?;
                self.counters.live().end_reading(rows == 0 && status != ReadStatus::More);
                if status == ReadStatus::Finished {
                    *ended = true;
                    self.head.chain().signal(Signal::End)?;
                } else if let Some(left) = rows_before_stop {
                    *left = left.saturating_sub(rows as u64);
                    if *left == 0 {
                        (self.shared.reporter.send)(Report::WantStop);
                    }
                }
                Ok((rows, status))
            }
        }
    }

    fn due_barrier(&self, open_epoch: u64, pause: &Pause) -> Option<Purpose> {
        let barrier = self.shared.barrier.borrow();
        let purpose = &barrier.as_ref().filter(|barrier| barrier.epoch == self.epoch)?.purpose;
        let aligned = match (&self.feed, purpose) {
            (StageInput::Input(intake), _) => open_epoch > self.epoch && !intake.has_input(self.epoch),
            (StageInput::Source { .. }, Purpose::Settle) => *pause == Pause::OutOfInput,
            (StageInput::Source { .. }, Purpose::Checkpoint { .. }) => true,
        };
        aligned.then(|| purpose.clone())
    }

    fn pass_barrier(&mut self, purpose: &Purpose) -> Result<()> {
        self.poll()?;
        if matches!(purpose, Purpose::Checkpoint { .. }) {
            let mut is_drained = true;
            self.each_step(|step| step.drain().map(|is_done| is_drained &= is_done))?;
            if !is_drained {
                self.is_draining = true;
                return self.send_buffered(false);
            }
        }
        match purpose {
            Purpose::Settle => self.each_step(|step| step.flush())?,
            Purpose::Checkpoint { target, halt } => {
                self.each_step(|step| step.barrier())?;
                if !target.folders.is_empty() {
                    let shared = Rc::clone(&self.shared);
                    self.each_step(|step| {
                        step.snapshot().map(|state| shared.snapshots.borrow_mut().extend(state))
                    })?;
                }
                if *halt {
                    self.phase = Phase::Halted;
                }
            }
        }
        self.send_buffered(false)?;
        self.publish_metrics(true)?;
        self.epoch += 1;
        self.wires.iter().for_each(|wire| wire.borrow_mut().advance_to(self.epoch));
        self.shared.passed.update(|passed| passed + 1);
        // Input of the next epoch may be waiting.
        self.waker.wake_by_ref();
        Ok(())
    }

    /// Tells the worker when to come back, and whether the stage is done.
    fn account(&mut self, send_wake: Option<i64>) -> Result<()> {
        self.publish_metrics(self.measured.elapsed() >= FLUSH_INTERVAL)?;
        let status = self.status()?;
        if status.finished && self.phase == Phase::Running {
            self.phase = Phase::Finished;
            self.shared.finished.update(|finished| finished + 1);
        }
        // Taken, lest a time that has come wake a blocked source again and again.
        let source_wake = self.source_wake.take();
        let wake = status.next_wake.into_iter().chain(source_wake).chain(send_wake).min();
        self.shared.wakes.borrow_mut()[self.index] = wake.filter(|_| self.phase != Phase::Halted);
        Ok(())
    }

    fn publish_metrics(&mut self, with_state_size: bool) -> Result<()> {
        if with_state_size {
            self.measured = Instant::now();
        }
        self.each_step(|step| {
            step.publish_metrics(with_state_size);
            Ok(())
        })
    }

    fn status(&mut self) -> Result<Status> {
        let mut all = Status { backlog: Backlog::Empty, next_wake: None, finished: true };
        self.each_step(|step| {
            let status = step.status();
            if status.backlog == Backlog::Full {
                all.backlog = Backlog::Full;
            }
            all.next_wake = all.next_wake.into_iter().chain(status.next_wake).min();
            all.finished &= status.finished;
            Ok(())
        })?;
        Ok(all)
    }

    fn each_step(&mut self, mut action: impl FnMut(&mut dyn ChainStep) -> Result<()>) -> Result<()> {
        self.head.visit(&mut |part| match part {
            ChainPart::Step(step) => action(step),
            ChainPart::Outbox(_) => Ok(()),
        })
    }

    fn send_buffered(&mut self, holds_remote: bool) -> Result<()> {
        self.head.visit(&mut |part| match part {
            ChainPart::Step(_) => Ok(()),
            ChainPart::Outbox(outbox) => outbox.send_buffered(holds_remote),
        })
    }
}
