//! What the processes of a cluster tell each other.

use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::{Order, Report};
use crate::status::metrics::PeerMetrics;
use crate::{Result, SinkIdentity};

/// What process 0 decides for an attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Start {
    /// Tells this attempt's connections from an earlier one's.
    pub(crate) ticket: String,
    pub(crate) checkpoint: Option<String>,
    /// Whether that is in the job's folder, and has files that later checkpoints may share.
    pub(crate) shares_files: bool,
    pub(crate) run: String,
    /// The run and the id of each checkpoint that `-s` has started the job from.
    pub(crate) ancestors: Vec<(String, u64)>,
    pub(crate) key_groups: u32,
    /// One for each operator.
    pub(crate) identities: Vec<SinkIdentity>,
}

/// How a job ended without an error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Ending {
    /// Its input ended or was drained, and all of its output is committed.
    Finished,
    /// An earlier run had finished it, so nothing was done.
    AlreadyFinished,
    /// It was stopped on request.
    Stopped {
        /// Where it can resume from, if it had a place for a checkpoint.
        checkpoint: Option<String>,
    },
}

/// A request that needs no answer, and so can come from a signal or from another process.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum ControlRequest {
    Savepoint,
    Stop,
    Drain,
    Cancel,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum PeerMessage {
    Start(Start),
    /// For the worker on this thread.
    Order(usize, Order),
    End(Result<Ending>),
    /// From this subtask.
    Report(usize, Report),
    Metrics(PeerMetrics),
    ControlRequest(ControlRequest),
}

/// Names one connection to a process, which may have had others before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LinkId {
    pub(crate) process: usize,
    serial: u64,
}

impl LinkId {
    pub(crate) fn new(process: usize) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Self { process, serial: SERIAL.fetch_add(1, Ordering::Relaxed) }
    }
}
