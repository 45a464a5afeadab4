//! The one queue from which a job's supervisor takes all that happens.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::{ControlRequest, LinkId, PeerMessage, Report};
use crate::{Result, log};

pub(crate) enum JobEvent {
    Request(Request),
    /// From the local worker of this subtask.
    Report(usize, Report),
    /// From this process.
    Peer(usize, PeerMessage),
    LinkLost(LinkId, String),
    /// A background call has its result.
    Returned,
    /// The checkpointer waits for the workers to commit their shares of this checkpoint.
    CommitShares(u64),
}

/// What a user can ask of a job.
pub(crate) enum Request {
    Checkpoint(Reply),
    Savepoint(Option<String>, Reply),
    Settle(Reply),
    Stop,
    Drain,
    /// Stops or drains, with a savepoint as the last checkpoint.
    StopAt {
        folder: String,
        drain: bool,
        reply: Reply,
    },
    Cancel,
}

impl From<ControlRequest> for Request {
    fn from(control: ControlRequest) -> Self {
        match control {
            ControlRequest::Savepoint => Self::Savepoint(None, Reply::Print),
            ControlRequest::Stop => Self::Stop,
            ControlRequest::Drain => Self::Drain,
            ControlRequest::Cancel => Self::Cancel,
        }
    }
}

/// Where the location of a checkpoint goes.
pub(crate) enum Reply {
    Caller(Sender<Result<Option<String>>>),
    Print,
}

impl Reply {
    pub(crate) fn send(&self, result: Result<Option<String>>) {
        match (self, result) {
            (Self::Caller(caller), result) => drop(caller.send(result)),
            (Self::Print, Ok(location)) => {
                log::inform(format_args!("savepoint: {}", location.unwrap_or_default()))
            }
            (Self::Print, Err(error)) => log::warn(error.context("no savepoint was taken")),
        }
    }
}

/// An event with the attempt that it belongs to. Requests belong to all.
pub(crate) type AttemptEvent = (Option<u64>, JobEvent);

/// Sends the events of one attempt. Those that arrive after it has ended are dropped.
#[derive(Clone)]
pub(crate) struct EventSender {
    sender: Sender<AttemptEvent>,
    attempt: u64,
}

impl EventSender {
    pub(crate) fn send(&self, event: JobEvent) {
        let _ = self.sender.send((Some(self.attempt), event));
    }
}

pub(crate) struct Mailbox {
    receiver: Receiver<AttemptEvent>,
    post: EventSender,
    /// What came while it could not be dealt with.
    deferred: VecDeque<JobEvent>,
}

/// What can happen while no workers run.
pub(crate) enum Idle {
    TimeUp,
    Stop,
    Cancel,
}

impl Mailbox {
    pub(crate) fn new(sender: Sender<AttemptEvent>, receiver: Receiver<AttemptEvent>) -> Self {
        Self { receiver, post: EventSender { sender, attempt: 0 }, deferred: VecDeque::new() }
    }

    pub(crate) fn next_attempt(&mut self) -> EventSender {
        self.post.attempt += 1;
        self.deferred.retain(|event| matches!(event, JobEvent::Request(_)));
        self.post()
    }

    pub(crate) fn post(&self) -> EventSender {
        self.post.clone()
    }

    /// The next event, or `None` at the deadline.
    pub(crate) fn next(&mut self, deadline: Option<Instant>) -> Option<JobEvent> {
        self.deferred.pop_front().or_else(|| self.receive(deadline))
    }

    /// Keeps a request for the next attempt.
    pub(crate) fn defer(&mut self, request: Request) {
        self.deferred.push_back(JobEvent::Request(request));
    }

    /// Puts a request back at the end of the queue.
    pub(crate) fn repost(&self, request: Request) {
        let _ = self.post.sender.send((None, JobEvent::Request(request)));
    }

    /// Whether a request to stop is being kept.
    pub(crate) fn has_stop(&self) -> bool {
        self.deferred.iter().any(|event| matches!(event, JobEvent::Request(Request::Stop | Request::Drain)))
    }

    /// Waits until a background call returns, and says whether the job was cancelled first. All else is kept.
    pub(crate) fn await_return(&mut self, deadline: Option<Instant>) -> bool {
        loop {
            match self.receive(deadline) {
                None | Some(JobEvent::Returned) => return false,
                Some(
                    JobEvent::Request(Request::Cancel)
                    | JobEvent::Peer(_, PeerMessage::ControlRequest(ControlRequest::Cancel)),
                ) => {
                    return true;
                }
                Some(event) => self.deferred.push_back(event),
            }
            // Workers that go on reporting must not keep the caller from its deadline.
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return false;
            }
        }
    }

    /// Waits while no workers run. Requests that need them are kept for [`Mailbox::next`].
    pub(crate) fn idle(&mut self, deadline: Instant) -> Idle {
        while !self.has_stop() {
            match self.receive(Some(deadline)) {
                None => return Idle::TimeUp,
                Some(JobEvent::Request(Request::Cancel)) => return Idle::Cancel,
                Some(JobEvent::Request(request)) => self.defer(request),
                Some(_) => {}
            }
        }
        Idle::Stop
    }

    fn receive(&self, deadline: Option<Instant>) -> Option<JobEvent> {
        loop {
            let wait =
                deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            let (attempt, event) = self.receiver.recv_timeout(wait).ok()?;
            if attempt.is_none_or(|attempt| attempt == self.post.attempt) {
                return Some(event);
            }
        }
    }
}
