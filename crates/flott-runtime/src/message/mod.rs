//! What the coordinator and the workers tell each other. Each direction keeps its order.

pub(crate) mod background;
pub(crate) mod mailbox;
mod peer;

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::task::Waker;

use serde::{Deserialize, Serialize};

pub use self::peer::Ending;
pub(crate) use self::peer::{ControlRequest, LinkId, PeerMessage, Start};
use crate::{Error, NodeId, Result};

/// From the coordinator to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Every operator has accepted its state.
    Go,
    Source(NodeId, SourceOrder),
    Barrier(Barrier),
    /// Ends every source's input now.
    Drain,
    /// This checkpoint is stored, so the worker commits its shares of the sinks' output.
    CommitShares(u64),
}

/// Closes the current epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Barrier {
    pub(crate) epoch: u64,
    pub(crate) purpose: Purpose,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// Only shows that everything at hand has been processed.
    Settle,
    Checkpoint {
        target: CheckpointTarget,
        /// Nothing more is processed afterwards.
        halt: bool,
    },
}

/// Where a checkpoint's files go.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CheckpointTarget {
    pub(crate) id: u64,
    /// With none, sinks prepare and nothing is stored.
    pub(crate) folders: Vec<String>,
    /// Takes the first folder's segments, unless it has them already.
    pub(crate) shared: Option<String>,
}

impl CheckpointTarget {
    /// The folders that get a copy of every segment.
    pub(crate) fn whole_folders(&self) -> &[String] {
        &self.folders[usize::from(self.shared.is_some())..]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum SourceOrder {
    /// The worker starts at once, so the splits bring the [`Limits::waiting`] that holds without them.
    Read {
        splits: Vec<StoredSplit>,
        waiting: i64,
        /// How many of them are local to the worker, and how many to others.
        assignments: [u64; 2],
    },
    NoMoreSplits,
    Limits(Limits),
    /// The coordinator's snapshot holds the splits that it sends after this one.
    Checkpoint,
    /// The job can resume from the checkpoint of the last barrier.
    Stored,
}

/// The states that hold a source's splits: each worker's open ones, and the coordinator's waiting ones.
pub(crate) const SPLITS: &str = "splits";
pub(crate) const WAITING_SPLITS: &str = "waiting splits";

/// A split without its type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSplit {
    pub(crate) label: String,
    /// The last watermark that its reader gave.
    pub(crate) watermark: i64,
    /// No watermark of this split will be lower.
    pub(crate) holds: i64,
    pub(crate) bytes: Vec<u8>,
}

/// The watermarks of the splits that a worker does not see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Limits {
    /// Of the source's splits that no worker has yet.
    pub(crate) waiting: i64,
    /// Of the whole source. A worker with no split follows it.
    pub(crate) source: i64,
    /// Of the source's alignment group.
    pub(crate) group: i64,
}

/// From a worker to the coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    Opened,
    WantSplit {
        node: NodeId,
        host: String,
    },
    Watermarks {
        node: NodeId,
        lowest: Option<i64>,
        highest: i64,
        /// Whether a split waits for the watermark of its alignment group.
        is_paused: bool,
    },
    /// A source's encoded splits at a barrier, with those that were finished since the last.
    Positions {
        node: NodeId,
        splits: Vec<Vec<u8>>,
    },
    /// Of a source that hands over.
    SplitFinished {
        node: NodeId,
    },
    /// At a barrier, the splits that such a source has finished since the last.
    HandIn {
        node: NodeId,
        splits: Vec<StoredSplit>,
    },
    Prepared {
        node: NodeId,
        watermark: i64,
        entries: u64,
        bytes: Vec<u8>,
    },
    /// In place of `Prepared`, from a writer that keeps its share.
    PreparedShare {
        node: NodeId,
        watermark: i64,
        has_output: bool,
    },
    /// Answers [`Order::CommitShares`].
    SharesCommitted(Result<()>),
    /// All of the worker's stages are past the barrier, and their state is written.
    Passed(Result<WrittenState>),
    /// All of the worker's operators have finished.
    Finished,
    WantStop,
    Failed(Error),
}

/// One file of a checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WrittenFile {
    pub(crate) name: String,
    pub(crate) bytes: u64,
    pub(crate) checksum: String,
}

/// A segment that has a file of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SegmentFile {
    pub(crate) name: String,
    pub(crate) bytes: u64,
}

/// What a checkpoint has of one worker, or of all.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct WrittenState {
    pub(crate) files: Vec<WrittenFile>,
    pub(crate) segments: Vec<SegmentFile>,
    /// The size of those segments that an earlier checkpoint has stored.
    pub(crate) reused_bytes: u64,
}

impl WrittenState {
    pub(crate) fn add(&mut self, other: Self) {
        self.files.extend(other.files);
        self.segments.extend(other.segments);
        self.reused_bytes += other.reused_bytes;
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).chain(self.segments.iter().map(|file| file.bytes)).sum()
    }
}

/// Sends one worker's reports.
pub(crate) type SendReport = Arc<dyn Fn(Report) + Send + Sync>;

pub(crate) type Inbox = Rc<RefCell<VecDeque<SourceOrder>>>;

/// Commits a share under a checkpoint's id, for a caller that may give up.
pub(crate) type CommitCall = Box<dyn FnOnce(u64, Weak<()>) -> Result<()> + Send>;

/// A worker's line to the coordinator, which its sources and sinks share.
pub(crate) struct Reporter {
    pub(crate) send: SendReport,
    pub(crate) host: String,
    inboxes: RefCell<HashMap<NodeId, (Inbox, Waker)>>,
    shares: RefCell<Vec<Box<dyn Fn() -> CommitCall>>>,
}

impl Reporter {
    pub(crate) fn new(send: SendReport) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self { send, host, inboxes: RefCell::default(), shares: RefCell::default() }
    }

    /// Adds a writer whose share this worker commits. `take` empties the share.
    pub(crate) fn add_share(&self, take: impl Fn() -> CommitCall + 'static) {
        self.shares.borrow_mut().push(Box::new(take));
    }

    pub(crate) fn take_shares(&self) -> Vec<CommitCall> {
        self.shares.borrow().iter().map(|take| take()).collect()
    }

    pub(crate) fn open_inbox(&self, node: NodeId, waker: Waker) -> Inbox {
        let inbox = Inbox::default();
        self.inboxes.borrow_mut().insert(node, (Rc::clone(&inbox), waker));
        inbox
    }

    pub(crate) fn announce_checkpoint(&self) {
        self.inboxes
            .borrow()
            .values()
            .for_each(|(inbox, _)| inbox.borrow_mut().push_back(SourceOrder::Checkpoint));
    }

    pub(crate) fn deliver(&self, node: NodeId, order: SourceOrder) {
        if let Some((inbox, waker)) = self.inboxes.borrow().get(&node) {
            inbox.borrow_mut().push_back(order);
            waker.wake_by_ref();
        }
    }
}
