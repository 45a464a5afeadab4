//! The handle by which a job is asked for things.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::log::LogScope;
use crate::message::ControlRequest;
use crate::message::mailbox::{AttemptEvent, JobEvent, Reply, Request};
use crate::monitor::gauges::Gauges;
use crate::status::{JobLayout, JobStatus, Phase};
use crate::{Error, ErrorKind, JobMetrics, JobOptions, Result, lock};

/// Asks things of a running job, from any thread.
#[derive(Clone)]
pub struct JobHandle(pub(super) Arc<SharedJob>);

pub(super) struct SharedJob {
    sender: Sender<AttemptEvent>,
    gauges: Arc<Mutex<Gauges>>,
    drain_on_stop: bool,
    pub(super) grace_period: Option<Duration>,
    log_scope: LogScope,
    done: AtomicBool,
}

impl JobHandle {
    pub(super) fn new(
        sender: Sender<AttemptEvent>,
        gauges: Arc<Mutex<Gauges>>,
        options: &JobOptions,
    ) -> Self {
        let log_scope = lock(&gauges).log_scope.clone();
        let JobOptions { drain_on_stop, grace_period, .. } = *options;
        Self(Arc::new(SharedJob {
            sender,
            gauges,
            drain_on_stop,
            grace_period,
            log_scope,
            done: AtomicBool::new(false),
        }))
    }

    /// Takes a checkpoint now and commits it. Returns its location, if the job has a directory.
    pub fn checkpoint(&self) -> Result<Option<String>> {
        self.ask(Request::Checkpoint)
    }

    /// Takes a checkpoint that retention never removes, and returns its location.
    ///
    /// It goes under `folder`, else under the savepoint directory, else under `savepoints` in the
    /// checkpoint directory.
    pub fn savepoint(&self, folder: Option<&str>) -> Result<String> {
        let location = self.ask(|reply| Request::Savepoint(folder.map(str::to_owned), reply))?;
        location.ok_or_else(|| Error::internal("a savepoint has no location"))
    }

    /// Waits until the job has processed all that its sources have at hand, and all timers that are
    /// due. With a [`TestClock`](crate::TestClock), that makes a test's steps happen in order.
    ///
    /// A job that ends meanwhile has settled too, unless it failed or was cancelled.
    pub fn settle(&self) -> Result<()> {
        let restarts = || lock(&self.0.gauges).restarts;
        let before = restarts();
        while !self.is_done() && restarts() == before {
            match self.answer(Request::Settle) {
                Some(answer) => return answer.map(drop),
                None => std::thread::yield_now(),
            }
        }
        match lock(&self.0.gauges).phase {
            Phase::Finished | Phase::Stopped => Ok(()),
            _ => Err(Error::new(ErrorKind::Cancelled, "the job failed or was cancelled before it settled")),
        }
    }

    /// Asks the job to take a last checkpoint, commit it and end.
    pub fn stop(&self) {
        self.request(Request::Stop);
    }

    /// Asks the job to end its sources' input now, which fires all windows, and to finish.
    pub fn drain(&self) {
        self.request(Request::Drain);
    }

    /// Stops the job, or drains it, with a savepoint under `folder` as its last checkpoint, and returns its
    /// location. If the folder cannot be written, the job goes on.
    pub fn stop_with_savepoint(&self, folder: &str, drain: bool) -> Result<String> {
        let location = self.ask(|reply| Request::StopAt { folder: folder.to_owned(), drain, reply })?;
        location.ok_or_else(|| Error::internal("a savepoint has no location"))
    }

    /// Asks the job to end at once, with an error and without a checkpoint.
    pub fn cancel(&self) {
        self.request(Request::Cancel);
    }

    /// What the job has counted so far.
    pub fn metrics(&self) -> JobMetrics {
        lock(&self.0.gauges).read()
    }

    /// All that can be seen of the job now.
    pub fn status(&self) -> JobStatus {
        lock(&self.0.gauges).status()
    }

    /// What does not change while the job runs.
    pub fn layout(&self) -> Arc<JobLayout> {
        Arc::clone(&lock(&self.0.gauges).layout)
    }

    /// Whether the job has ended, well or not.
    pub fn is_done(&self) -> bool {
        self.0.done.load(Ordering::SeqCst)
    }

    /// Stops or drains, as the job's settings say of Ctrl-C.
    pub(super) fn interrupt(&self) {
        if self.0.drain_on_stop { self.drain() } else { self.stop() }
    }

    /// Takes a savepoint, and logs its location.
    pub(super) fn log_savepoint(&self) {
        self.request(ControlRequest::Savepoint.into());
    }

    pub(super) fn log_scope(&self) -> &LogScope {
        &self.0.log_scope
    }

    pub(super) fn mark_done(&self) {
        self.0.done.store(true, Ordering::SeqCst);
    }

    fn request(&self, request: Request) {
        // A job that has ended needs no stopping, and drops the line on which it would answer.
        let _ = self.0.sender.send((None, JobEvent::Request(request)));
    }

    fn ask(&self, request: impl FnOnce(Reply) -> Request) -> Result<Option<String>> {
        self.answer(request).unwrap_or_else(|| {
            Err(Error::new(ErrorKind::Cancelled, "the job ended or restarted before it could answer"))
        })
    }

    /// `None` if the attempt ends first.
    fn answer(&self, request: impl FnOnce(Reply) -> Request) -> Option<Result<Option<String>>> {
        let (reply, answer) = mpsc::channel();
        self.request(request(Reply::Caller(reply)));
        answer.recv().ok()
    }
}
