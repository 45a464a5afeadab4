//! Process 0's part in a running job: it starts the workers together, feeds them splits, and takes checkpoints.
//!
//! It is a loop over one mailbox, and never blocks on anything else. Discovery, storage and commits are
//! [background calls](BackgroundCall), so a service that hangs stops neither the hand-out of splits, nor event time,
//! nor a cancellation.

mod barriers;
mod beginning;
pub(crate) mod checkpointer;
mod requests;
mod shares;
pub(crate) mod workers;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::barriers::{BarrierReason, InFlight};
pub(crate) use self::beginning::Beginning;
use self::checkpointer::{Checkpointer, StepOutcome};
use self::requests::FolderTrial;
use self::shares::{ShareCommits, ShareRequest};
use self::workers::Workers;
use crate::erased::blame;
use crate::message::background::BackgroundCall;
use crate::message::mailbox::{EventSender, JobEvent, Mailbox, Reply, Request};
use crate::message::{Order, PeerMessage, Report, Start};
use crate::monitor::{LONG_WAIT, Monitor};
use crate::ports::sources::Sources;
use crate::prepared::PreparedJob;
use crate::status::Phase;
use crate::{Block, Ending, Error, ErrorKind, Result, log};

/// How long a job that is cancelled waits for a call that is under way.
pub(crate) const CANCEL_GRACE: Duration = Duration::from_secs(1);

/// What an attempt at a job is made of.
pub(crate) struct Attempt<'a> {
    pub(crate) job: &'a Arc<PreparedJob>,
    pub(crate) start: &'a Start,
    pub(crate) workers: &'a Workers<'a>,
    pub(crate) post: &'a EventSender,
    pub(crate) monitor: &'a mut Monitor,
    /// It is left empty if a call had to be abandoned.
    pub(crate) checkpointer: &'a mut Option<Checkpointer>,
    pub(crate) sources: Sources,
    /// `None` at the start of the input.
    pub(crate) beginning: Option<Beginning>,
}

struct Coordinator<'a> {
    job: &'a Arc<PreparedJob>,
    start: &'a Start,
    workers: &'a Workers<'a>,
    post: &'a EventSender,
    monitor: &'a mut Monitor,
    /// Empty while it is lent to `step`.
    checkpointer: &'a mut Option<Checkpointer>,
    step: Option<BackgroundCall<(Checkpointer, Result<StepOutcome>)>>,
    /// Of the latest step.
    shares: Option<ShareCommits>,
    sources: Sources,
    beginning: Option<Beginning>,
    schedule: Schedule,
    deferred: VecDeque<Request>,
    folder_trial: Option<FolderTrial>,
}

/// How far an attempt has come, and which barriers it has yet to send.
#[derive(Default)]
struct Schedule {
    opened: usize,
    is_running: bool,
    finished: usize,
    draining: bool,
    epoch: u64,
    wanted: Vec<BarrierReason>,
    in_flight: Option<InFlight>,
    /// When the barrier or the checkpointer's step counts as a failed checkpoint.
    deadline: Option<Instant>,
    next_periodic: Option<Instant>,
    failures_in_a_row: u64,
    /// The folder for the last checkpoint, if it is to be a savepoint, and who waits for it.
    last_savepoint: Option<(String, Reply)>,
}

impl Attempt<'_> {
    pub(crate) fn run(self, mailbox: &mut Mailbox) -> Result<Ending> {
        let Self { job, start, workers, post, monitor, checkpointer, sources, beginning } = self;
        // A job that starts from another's checkpoint takes its own at once, so that it resumes from that.
        let at_once = beginning.as_ref().is_some_and(|beginning| !beginning.is_own)
            && job.options.is_resumable()
            && !job.graph.all_or_nothing;
        let mut coordinator = Coordinator {
            job,
            start,
            workers,
            post,
            monitor,
            checkpointer,
            step: None,
            shares: None,
            sources,
            beginning,
            schedule: Schedule {
                wanted: Vec::from_iter(at_once.then_some(BarrierReason::Periodic)),
                ..Schedule::default()
            },
            deferred: VecDeque::new(),
            folder_trial: None,
        };
        let ending = coordinator.run(mailbox).or_else(|error| coordinator.outlast_step(mailbox, error));
        coordinator.sources.end_discoveries();
        coordinator.deferred.drain(..).for_each(|request| mailbox.defer(request));
        ending
    }
}

impl Coordinator<'_> {
    fn run(&mut self, mailbox: &mut Mailbox) -> Result<Ending> {
        loop {
            if let Some(ending) = self.poll_step()? {
                return Ok(ending);
            }
            self.take_waiting_requests()?;
            self.check_timeout()?;
            let mut wakes = vec![self.monitor.check(self.job)];
            if self.schedule.is_running {
                wakes.extend(self.sources.discover(self.job, self.post)?);
                self.sources.serve(&|subtask, order| self.workers.send(subtask, order))?;
                self.monitor.note_backlogs(self.sources.backlogs());
                wakes.extend(self.advance_barriers()?);
            }
            if let Some(event) = mailbox.next(wakes.into_iter().chain(self.schedule.deadline).min()) {
                self.handle(event)?;
            }
        }
    }

    /// An attempt that has failed waits for the checkpointer, without which there can be no other: until its
    /// deadline, or only briefly once the job is cancelled. A last commit that goes through meanwhile ends the job well.
    fn outlast_step(&mut self, mailbox: &mut Mailbox, mut error: Error) -> Result<Ending> {
        self.outlast_shares(mailbox, &error);
        let mut deadline = self.schedule.deadline.map(|deadline| deadline.max(Instant::now() + LONG_WAIT));
        let mut is_cancelled = error.kind() == ErrorKind::Cancelled;
        let mut insists = self.job.must_finish_commits() && self.schedule.is_running;
        while self.step.is_some() && deadline.is_none_or(|deadline| deadline > Instant::now()) {
            if is_cancelled && std::mem::take(&mut insists) {
                log::inform(
                    "no checkpoint could complete the commit that is under way; cancel again to abandon it",
                );
            } else if is_cancelled {
                deadline = deadline.into_iter().chain([Instant::now() + CANCEL_GRACE]).min();
            }
            is_cancelled =
                mailbox.await_return(deadline.into_iter().chain([self.monitor.report_waits(self.job)]).min());
            if is_cancelled {
                error = self.job.cancelled();
            }
            if let Ok(Some(Some(ending))) = self.take_step().map(|outcome| match outcome {
                Some(StepOutcome::Committed(location)) => self.conclude_barrier(Ok(location)).ok(),
                _ => None,
            }) {
                return Ok(ending);
            }
        }
        if self.step.is_some() && self.schedule.is_running {
            log::warn("a commit was abandoned, and may yet go through in whole or in part");
        }
        Err(error)
    }

    fn checkpointer(&mut self) -> Result<&mut Checkpointer> {
        self.checkpointer.as_mut().ok_or_else(|| Error::internal("a barrier overtook a commit"))
    }

    fn lend_checkpointer(
        &mut self,
        step: impl FnOnce(&mut Checkpointer, ShareRequest) -> Result<StepOutcome> + Send + 'static,
    ) -> Result<()> {
        let (shares, request) = ShareCommits::new(self.post);
        self.shares = Some(shares);
        self.step = Some(lend(self.checkpointer, self.post, |checkpointer| step(checkpointer, request))?);
        Ok(())
    }

    /// Takes the checkpointer back if its step is over.
    fn take_step(&mut self) -> Result<Option<StepOutcome>> {
        let returned =
            self.step.as_ref().map(BackgroundCall::poll).transpose().inspect_err(|_| self.step = None)?;
        let Some((checkpointer, outcome)) = returned.flatten() else { return Ok(None) };
        (*self.checkpointer, self.step, self.schedule.deadline) = (Some(checkpointer), None, None);
        outcome.map(Some)
    }

    fn poll_step(&mut self) -> Result<Option<Ending>> {
        match self.take_step()? {
            None => Ok(None),
            Some(StepOutcome::Committed(location)) => self.conclude_barrier(Ok(location)),
            Some(StepOutcome::NotStored(error)) => self.conclude_barrier(Err(error)),
            Some(StepOutcome::Begun) => {
                self.schedule.is_running = true;
                self.monitor.gauges().enter(Phase::Running);
                self.workers.send_to_all(&Order::Go);
                self.plan_periodic(Instant::now());
                if self.schedule.draining {
                    self.workers.send_to_all(&Order::Drain);
                }
                Ok(None)
            }
        }
    }

    fn handle(&mut self, event: JobEvent) -> Result<()> {
        match event {
            JobEvent::Report(subtask, report) | JobEvent::Peer(_, PeerMessage::Report(subtask, report)) => {
                self.take_report(subtask, report)?;
            }
            JobEvent::Request(request) => self.take_request(request)?,
            JobEvent::Peer(_, PeerMessage::ControlRequest(request)) => self.take_request(request.into())?,
            JobEvent::Peer(process, PeerMessage::Metrics(metrics)) => {
                self.monitor.note_remote(process, metrics)
            }
            JobEvent::CommitShares(checkpoint) => self.order_shares(checkpoint),
            JobEvent::Peer(..) | JobEvent::Returned => {}
            JobEvent::LinkLost(link, why) => return Err(self.job.peer_lost(link.process, &why)),
        }
        Ok(())
    }

    fn take_report(&mut self, subtask: usize, report: Report) -> Result<()> {
        match report {
            Report::Opened => {
                self.schedule.opened += 1;
                if self.schedule.opened == self.job.placement.workers() {
                    let (start, beginning) = (self.start.clone(), self.beginning.take());
                    self.start_timeout(beginning.as_ref().is_none_or(|beginning| beginning.end_of_input));
                    self.lend_checkpointer(move |checkpointer, shares| {
                        checkpointer.begin(&start, beginning, shares)
                    })?;
                }
            }
            Report::WantSplit { node, host } => self.sources.want_split(node, subtask, host),
            Report::Watermarks { node, lowest, highest, is_paused } => {
                self.sources.note_watermarks(node, subtask, lowest, highest, is_paused)
            }
            Report::Positions { node, splits } => self.sources.note_positions(node, splits),
            Report::SplitFinished { node } => self.sources.note_split_finished(node),
            Report::HandIn { node, splits } => self.sources.hand_in(node, &splits)?,
            Report::Prepared { node, watermark, entries, bytes } => {
                let prepared = Block { group: 0, entries, bytes: bytes.into() };
                self.checkpointer()?.sinks.note_prepared(node, watermark, prepared);
            }
            Report::PreparedShare { node, watermark, has_output } => {
                self.checkpointer()?.sinks.note_share(node, watermark, has_output)?;
            }
            Report::SharesCommitted(committed) => self.note_shares(committed)?,
            Report::Passed(written) => self.note_passed(written)?,
            Report::Finished => self.schedule.finished += 1,
            Report::WantStop => self.take_request(Request::Stop)?,
            Report::Failed(error) => return Err(error),
        }
        Ok(())
    }
}

/// Takes the checkpointer to a background thread for one step. It comes back even if the step panics.
pub(crate) fn lend<T: Send + 'static>(
    checkpointer: &mut Option<Checkpointer>,
    post: &EventSender,
    step: impl FnOnce(&mut Checkpointer) -> Result<T> + Send + 'static,
) -> Result<BackgroundCall<(Checkpointer, Result<T>)>> {
    let mut lent = checkpointer.take().ok_or_else(|| Error::internal("the checkpointer is lent twice"))?;
    BackgroundCall::start("flott-commit", post, move || {
        let outcome = blame::catch(|| step(&mut lent));
        (lent, outcome)
    })
}
