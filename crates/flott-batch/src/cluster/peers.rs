//! What the processes of one run tell each other, and the way out to them.
//!
//! Frames travel as records of the runtime, so they share its connections, its encryption and its notice of a lost process.
//! Those from one process to another stay in order.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;

use flott_runtime::{Error, Record, Result, codec, lock};
use flott_table::connector::ConnectorState;
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::exchange::Signal;
use crate::PlanningFacts;
use crate::error::unwrap;
use crate::explain::Measure;
use crate::join::KeySummary;

/// How many batches may wait for the network before their senders do.
const WAITING_BATCHES: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    /// From process 0, before all else.
    Start(Arc<StartOrder>),
    /// For the exchange at this position.
    Exchange(usize, Signal),
    Keys {
        filter: usize,
        keys: KeySummary,
        partitions: usize,
    },
    /// The process has read all of its results, and only serves the others now.
    Done,
    /// For process 0, after all else.
    Measures(Vec<Measure>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StartOrder {
    pub facts: PlanningFacts,
    pub tables: Vec<TableShare>,
    /// For each query, whether it runs. It does not if the job has resumed after its end.
    pub runs: Vec<bool>,
    /// Of the physical plan.
    pub digest: u64,
}

/// One process's part of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableShare {
    /// Those of all partitions of the scan.
    pub homes: Vec<usize>,
    pub splits: Vec<ConnectorState>,
    /// How many of them are local to the process, and how many to others.
    pub assignments: [u64; 2],
}

#[derive(Clone)]
pub(crate) struct Frame {
    pub to: usize,
    pub message: Message,
    /// The batch of a [`Signal::Rows`].
    pub payload: Arc<Vec<u8>>,
}

impl Record for Frame {
    fn rows(&self) -> usize {
        if let Message::Exchange(_, Signal::Rows { rows, .. }) = self.message { rows.max(1) } else { 1 }
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.payload.len()
    }

    fn encode(&self, bytes: &mut Vec<u8>) -> Result<()> {
        codec::encode(&(self.to, &self.message, self.payload.len()), bytes)?;
        bytes.extend_from_slice(&self.payload);
        Ok(())
    }

    fn decode(bytes: &mut &[u8]) -> Result<Self> {
        let (to, message, length): (_, _, usize) = codec::decode(bytes)?;
        let payload = bytes.split_off(..length).ok_or_else(|| Error::internal("a frame is cut short"))?;
        Ok(Self { to, message, payload: Arc::new(payload.to_vec()) })
    }
}

/// What a run's tasks share with the runtime's operators of their process.
pub(crate) struct Peers {
    pub process: usize,
    pub processes: usize,
    outbox: Mutex<VecDeque<(Frame, Option<OwnedSemaphorePermit>)>>,
    room: Arc<Semaphore>,
    /// That of the operator which sends the frames.
    sender: OnceLock<Waker>,
    /// Those of all operators.
    watchers: Mutex<Vec<Waker>>,
    failure: OnceLock<Error>,
}

impl Peers {
    pub(crate) fn new(process: usize, processes: usize) -> Self {
        let (outbox, sender, watchers, failure) = Default::default();
        Self {
            process,
            processes,
            outbox,
            room: Arc::new(Semaphore::new(WAITING_BATCHES)),
            sender,
            watchers,
            failure,
        }
    }

    pub(crate) fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.processes).filter(|&process| process != self.process)
    }

    pub(crate) fn tell(&self, to: usize, message: Message) {
        self.post(Frame { to, message, payload: Arc::default() }, None);
    }

    /// Waits while the network is behind.
    pub(crate) async fn send(&self, frame: Frame) {
        self.post(frame, Arc::clone(&self.room).acquire_owned().await.ok());
    }

    fn post(&self, frame: Frame, permit: Option<OwnedSemaphorePermit>) {
        lock(&self.outbox).push_back((frame, permit));
        self.sender.get().into_iter().for_each(Waker::wake_by_ref);
    }

    /// `waker` is woken when there is another.
    pub(crate) fn next_frame(&self, waker: &Waker) -> Option<Frame> {
        self.sender.get_or_init(|| waker.clone());
        lock(&self.outbox).pop_front().map(|(frame, _)| frame)
    }

    pub(crate) fn watch(&self, waker: &Waker) {
        lock(&self.watchers).push(waker.clone());
    }

    pub(crate) fn wake_all(&self) {
        lock(&self.watchers).iter().for_each(Waker::wake_by_ref);
    }

    pub(crate) fn fail(&self, error: Error) {
        self.failure.get_or_init(|| error);
        self.wake_all();
    }

    /// Gives the first failure of any task.
    pub(crate) fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Starts a task whose failure is the run's.
    pub(crate) fn spawn(
        self: &Arc<Self>,
        threads: &Handle,
        task: impl Future<Output = datafusion::error::Result<()>> + Send + 'static,
    ) {
        let peers = Arc::clone(self);
        threads.spawn(AssertUnwindSafe(task).catch_unwind().map(move |outcome| match outcome {
            Ok(Ok(())) => {}
            Ok(Err(error)) => peers.fail(unwrap(error)),
            Err(panic) => peers.fail(Error::from_panic(&*panic)),
        }));
    }
}
