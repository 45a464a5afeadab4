//! A worker: one thread that runs an instance of every stage under timely's scheduler.

mod dataflow;
mod intake;
mod load;
pub(crate) mod pool;
mod stage;
mod valve;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use timely::communication::Allocator;
use timely::worker::{Config, Worker};

use self::load::WorkerLoad;
use crate::api::link::InstanceSnapshot;
use crate::checkpoint::upload;
use crate::erased::blame;
use crate::message::{Barrier, Order, Purpose, Report, Reporter, SendReport, Start, WrittenState};
use crate::prepared::PreparedJob;
use crate::state::stored::Restored;
use crate::status::metrics::CounterTable;
use crate::{Clock, Result, log};

/// What all workers of a process are given for one attempt at a job.
pub(crate) struct Assignment {
    pub(crate) job: Arc<PreparedJob>,
    pub(crate) start: Start,
    pub(crate) counters: Arc<CounterTable>,
}

/// What a worker's loop and its stages share.
struct WorkerState {
    reporter: Reporter,
    clock: Clock,
    buffer_timeout: Duration,
    /// Each operator takes its own, so that the checkpoint's bytes are freed once all have started.
    restored: RefCell<Restored>,
    started: Cell<bool>,
    drain: Cell<bool>,
    barrier: RefCell<Option<Barrier>>,
    snapshots: RefCell<Vec<InstanceSnapshot>>,
    /// How many stages have passed the barrier, and how many have finished.
    passed: Cell<usize>,
    finished: Cell<usize>,
    /// For each stage, the processing time at which it must run.
    wakes: RefCell<Vec<Option<i64>>>,
    failed: Cell<bool>,
    load: WorkerLoad,
}

impl WorkerState {
    /// Runs operators' code. The first error or panic is reported, and nothing runs after it.
    fn unless_failed<R>(&self, run: impl FnOnce() -> Result<R>) -> Option<R> {
        if self.failed.get() {
            return None;
        }
        let failed = |error| {
            self.failed.set(true);
            (self.reporter.send)(Report::Failed(error));
        };
        blame::catch(run).map_err(failed).ok()
    }

    /// Wakes the stages whose time has come, and says how long the others can wait.
    fn ring_due(&self, stages: &[Waker]) -> Option<Duration> {
        let mut shortest = None::<Duration>;
        for (wake, stage) in self.wakes.borrow_mut().iter_mut().zip(stages) {
            match wake.and_then(|time| self.clock.park_time(time)) {
                Some(Duration::ZERO) => {
                    *wake = None;
                    stage.wake_by_ref();
                }
                wait => shortest = shortest.into_iter().chain(wait).min(),
            }
        }
        shortest
    }
}

/// Runs until the sender of `orders` is dropped.
fn run(
    allocator: Allocator,
    assignment: &Assignment,
    restored: Restored,
    orders: &Receiver<Order>,
    report: SendReport,
) {
    let subtask = assignment.job.placement.subtask_of(allocator.index());
    let mut worker = Worker::new(Config::default(), allocator, Some(Instant::now()));
    let shared = Rc::new(WorkerState {
        reporter: Reporter::new(Arc::clone(&report)),
        clock: assignment.job.options.clock.clone(),
        buffer_timeout: assignment.job.options.buffer_timeout,
        restored: RefCell::new(restored),
        started: Cell::default(),
        drain: Cell::default(),
        barrier: RefCell::default(),
        snapshots: RefCell::default(),
        passed: Cell::default(),
        finished: Cell::default(),
        wakes: RefCell::default(),
        failed: Cell::default(),
        load: WorkerLoad::new(),
    });
    shared.clock.unpark_this_thread_on_jumps();
    let stages =
        worker.dataflow(|scope| dataflow::Builder { assignment, shared: &shared, subtask }.build(scope));
    shared.restored.take();
    if !shared.failed.get() {
        report(Report::Opened);
    }
    let (mut finished, alive) = (false, Arc::new(()));
    while take_orders(orders, &shared, &stages, &alive) {
        if shared.passed.get() == stages.len()
            && let Some(barrier) = shared.barrier.take()
        {
            shared.passed.set(0);
            store(
                barrier.purpose,
                shared.snapshots.take(),
                subtask,
                &assignment.job,
                &report,
                Arc::downgrade(&alive),
            );
        }
        if shared.finished.get() == stages.len() && !std::mem::replace(&mut finished, true) {
            report(Report::Finished);
        }
        worker.step_or_park(shared.ring_due(&stages));
    }
}

/// Returns false when the worker is to quit.
fn take_orders(orders: &Receiver<Order>, shared: &WorkerState, stages: &[Waker], alive: &Arc<()>) -> bool {
    loop {
        match orders.try_recv() {
            Ok(Order::Source(node, order)) => {
                shared.reporter.deliver(node, order);
                continue;
            }
            Ok(Order::CommitShares(checkpoint)) => {
                commit_shares(&shared.reporter, checkpoint, Arc::downgrade(alive));
                continue;
            }
            Ok(Order::Go) => shared.started.set(true),
            Ok(Order::Drain) => shared.drain.set(true),
            Ok(Order::Barrier(barrier)) => {
                if let Purpose::Checkpoint { .. } = barrier.purpose {
                    shared.reporter.announce_checkpoint();
                }
                *shared.barrier.borrow_mut() = Some(barrier);
            }
            Err(why) => return why == TryRecvError::Empty,
        }
        stages.iter().for_each(Waker::wake_by_ref);
    }
}

/// Commits the worker's shares on another thread, and reports when that is done.
fn commit_shares(reporter: &Reporter, checkpoint: u64, worker: Weak<()>) {
    let (calls, report) = (reporter.take_shares(), Arc::clone(&reporter.send));
    if calls.is_empty() {
        return report(Report::SharesCommitted(Ok(())));
    }
    let commit = move || {
        let committed =
            blame::catch(|| calls.into_iter().try_for_each(|call| call(checkpoint, worker.clone())));
        report(Report::SharesCommitted(committed));
    };
    if let Err(error) = log::spawn("flott-commit", commit) {
        (reporter.send)(Report::SharesCommitted(Err(error)));
    }
}

/// Writes the worker's snapshots on another thread, and reports when that is done.
fn store(
    purpose: Purpose,
    snapshots: Vec<InstanceSnapshot>,
    subtask: usize,
    job: &Arc<PreparedJob>,
    report: &SendReport,
    worker: Weak<()>,
) {
    let target = match purpose {
        Purpose::Checkpoint { target, .. } if !snapshots.is_empty() => target,
        _ => return report(Report::Passed(Ok(WrittenState::default()))),
    };
    let (job, passed) = (Arc::clone(job), Arc::clone(report));
    let write = move || {
        let (small_bytes, is_wanted) = (job.environment.small_bytes(), || worker.strong_count() > 0);
        let written = blame::catch(|| {
            upload::worker(subtask, snapshots, &target, &job.options, small_bytes, &is_wanted)
        });
        drop(job);
        passed(Report::Passed(written));
    };
    if let Err(error) = log::spawn("flott-checkpoint", write) {
        report(Report::Passed(Err(error)));
    }
}
