//! Has the workers commit their shares of a checkpoint, for sinks that [commit so](crate::Sink::commits_in_shares).
//!
//! The checkpointer asks in the middle of its step, and waits until every worker has answered. So it is still away, no
//! barrier is sent, and the output of one checkpoint is all written before any of the next. An attempt that fails waits
//! only briefly: the checkpoint holds the shares, and a restore settles them.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use super::{CANCEL_GRACE, Coordinator};
use crate::message::mailbox::{EventSender, JobEvent, Mailbox, Request};
use crate::message::{Order, PeerMessage, Report};
use crate::monitor::LONG_WAIT;
use crate::prepared::PreparedJob;
use crate::{Error, ErrorKind, Result};

/// The coordinator's side of one step's request. Dropping it fails the request.
pub(super) struct ShareCommits {
    done: Sender<()>,
    /// How many workers have been told and have not answered.
    awaited: usize,
    has_failed: bool,
}

/// The checkpointer's side.
pub(super) struct ShareRequest {
    post: EventSender,
    done: Receiver<()>,
}

impl ShareCommits {
    pub(super) fn new(post: &EventSender) -> (Self, ShareRequest) {
        let (done, outcome) = mpsc::channel();
        (Self { done, awaited: 0, has_failed: false }, ShareRequest { post: post.clone(), done: outcome })
    }
}

impl ShareRequest {
    /// Returns when every worker has committed its share of these sinks.
    pub(super) fn commit(self, job: &PreparedJob, sinks: &str, checkpoint: u64) -> Result<()> {
        self.post.send(JobEvent::CommitShares(checkpoint));
        let what = format_args!("the writers of {sinks} to commit checkpoint {checkpoint}");
        job.waits.during(what, || self.done.recv()).map_err(|_| job.cancelled())
    }
}

impl Coordinator<'_> {
    pub(super) fn order_shares(&mut self, checkpoint: u64) {
        if let Some(shares) = &mut self.shares {
            shares.awaited = self.job.placement.workers();
            self.workers.send_to_all(&Order::CommitShares(checkpoint));
        }
    }

    /// Takes a worker's answer, and gives it back.
    pub(super) fn note_shares(&mut self, committed: Result<()>) -> Result<()> {
        let shares = self.shares.as_mut().filter(|shares| shares.awaited > 0);
        let shares = shares.ok_or_else(|| Error::internal("a worker has committed unasked"))?;
        shares.awaited -= 1;
        shares.has_failed |= committed.is_err();
        if shares.awaited == 0 && !shares.has_failed {
            let _ = shares.done.send(());
        }
        committed
    }

    /// Gives the commits that are under way a moment, since one that is cut short can hold readers up until a restore.
    pub(super) fn outlast_shares(&mut self, mailbox: &mut Mailbox, error: &Error) {
        let grace = if matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::PeerLost) {
            CANCEL_GRACE
        } else {
            LONG_WAIT
        };
        let (mut deadline, mut kept) = (Instant::now() + grace, Vec::<Request>::new());
        while self.shares.as_ref().is_some_and(|shares| shares.awaited > 0) && Instant::now() < deadline {
            match mailbox.next(Some(deadline)) {
                Some(
                    JobEvent::Report(_, Report::SharesCommitted(committed))
                    | JobEvent::Peer(_, PeerMessage::Report(_, Report::SharesCommitted(committed))),
                ) => drop(self.note_shares(committed)),
                Some(JobEvent::Request(request)) => kept.push(request),
                Some(JobEvent::Peer(_, PeerMessage::ControlRequest(request))) => kept.push(request.into()),
                _ => {}
            }
            if matches!(kept.last(), Some(Request::Cancel)) {
                deadline = deadline.min(Instant::now() + CANCEL_GRACE);
            }
        }
        self.shares = None;
        // They are taken as if they came now.
        kept.into_iter().for_each(|request| mailbox.repost(request));
    }
}
