//! Moves rows from the partitions of one step to those of the next, in this process or another.
//!
//! Each input partition is a **sender**, a task that starts when a **receiver** first asks for rows, and stops when all are
//! closed. A receiver acknowledges each batch as it takes it. A sender goes on while any receiver is short of rows, since
//! that one may be what the others wait for, as under a merge. So a queue has no bound, and spills. To keep that rare, a
//! sender also waits for a receiver that is far behind, unless that takes nothing for a while.
//!
//! What one sender sends to one receiver stays in order. A row costs its hash and a copy, and to another process its encoding.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::{ExecutionPlan, PlanProperties};
use flott_runtime::lock;
use futures::{TryStreamExt, stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::{Frame, Message, Peers, split_by_hash};
use crate::spool::{Parcel, Spool, encode};
use crate::steps::{batches, shown_by_name};

/// A receiver with fewer unacknowledged batches of a sender is short of rows, and one with more is far behind.
const WINDOW: Range<usize> = 4..16;
const PATIENCE: Duration = Duration::from_millis(50);

pub(crate) enum Routing {
    ByKeys(Vec<Arc<dyn PhysicalExpr>>),
    /// Each sender to the receiver with its number.
    Straight,
    /// Each receiver is another process's only partition, and gets all rows.
    Broadcast,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Signal {
    Rows { sender: usize, receiver: usize, rows: usize },
    End { receiver: usize },
    Demand { receiver: usize },
    Taken { sender: usize, receiver: usize },
    Close { receiver: usize },
}

/// One process's part of an exchange.
pub(crate) struct Exchange {
    /// Among those of the run.
    position: usize,
    routing: Routing,
    senders: Vec<End<Vec<Lane>>>,
    receivers: Vec<End<Queue>>,
    peers: Arc<Peers>,
}

/// A sender or a receiver. Its state is used only in its home.
struct End<T> {
    home: usize,
    state: Mutex<T>,
    changed: Notify,
}

/// What a sender knows of a receiver.
#[derive(Clone, Copy, Default)]
struct Lane {
    has_asked: bool,
    is_closed: bool,
    is_stalled: bool,
    unacknowledged: usize,
}

struct Queue {
    /// Each with its sender.
    parcels: VecDeque<(usize, Parcel)>,
    ended: usize,
    is_closed: bool,
    spool: Spool,
}

impl<T> End<T> {
    fn new(home: usize, state: T) -> Self {
        Self { home, state: Mutex::new(state), changed: Notify::new() }
    }

    fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let outcome = change(&mut lock(&self.state));
        self.changed.notify_one();
        outcome
    }
}

impl Exchange {
    /// Between senders and receivers with these homes.
    pub(super) fn new(
        position: usize,
        routing: Routing,
        [from, to]: [&[usize]; 2],
        peers: &Arc<Peers>,
        spool: &Spool,
    ) -> Self {
        let queue = || Queue { parcels: VecDeque::new(), ended: 0, is_closed: false, spool: spool.clone() };
        let lanes = |home| vec![Lane::default(); if home == peers.process { to.len() } else { 0 }];
        let senders = from.iter().map(|&home| End::new(home, lanes(home))).collect();
        let receivers = to.iter().map(|&home| End::new(home, queue())).collect();
        Self { position, routing, senders, receivers, peers: Arc::clone(peers) }
    }

    /// The numbers at the other end that a sender or a receiver is joined to, of so many.
    fn joined(&self, own: usize, others: usize) -> Range<usize> {
        if matches!(self.routing, Routing::Straight) { own..own + 1 } else { 0..others }
    }

    pub(crate) fn take_signal(&self, signal: Signal, payload: Arc<Vec<u8>>) -> Result<()> {
        match signal {
            Signal::Rows { sender, receiver, rows } => {
                self.enqueue(sender, receiver, Parcel::encoded(rows, payload))
            }
            signal => {
                self.note(signal);
                Ok(())
            }
        }
    }

    fn note(&self, signal: Signal) {
        let for_senders = |receiver: usize, change: fn(&mut Lane)| {
            for sender in &self.senders[self.joined(receiver, self.senders.len())] {
                sender.change(|lanes| lanes.get_mut(receiver).map(change));
            }
        };
        match signal {
            Signal::Rows { .. } => {}
            Signal::End { receiver } => self.receivers[receiver].change(|queue| queue.ended += 1),
            Signal::Demand { receiver } => for_senders(receiver, |lane| lane.has_asked = true),
            Signal::Close { receiver } => for_senders(receiver, |lane| lane.is_closed = true),
            Signal::Taken { sender, receiver } => self.senders[sender].change(|lanes| {
                let lane = &mut lanes[receiver];
                (lane.unacknowledged, lane.is_stalled) = (lane.unacknowledged - 1, false);
            }),
        }
    }

    fn signal(&self, process: usize, signal: Signal) {
        if process == self.peers.process {
            self.note(signal)
        } else {
            self.peers.tell(process, Message::Exchange(self.position, signal))
        }
    }

    fn signal_senders(&self, receiver: usize, signal: Signal) {
        let homes = self.senders[self.joined(receiver, self.senders.len())].iter().map(|sender| sender.home);
        homes.unique().for_each(|home| self.signal(home, signal));
    }

    fn enqueue(&self, sender: usize, receiver: usize, parcel: Parcel) -> Result<()> {
        let usual = WINDOW.start * self.joined(receiver, self.senders.len()).len();
        self.receivers[receiver].change(|queue| {
            if !queue.is_closed {
                let parcel = if queue.parcels.len() < usual { parcel } else { queue.spool.keep(parcel)? };
                queue.parcels.push_back((sender, parcel));
            }
            Ok(())
        })
    }

    async fn send_all(
        self: Arc<Self>,
        sender: usize,
        input: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
    ) -> Result<()> {
        let receivers = self.joined(sender, self.receivers.len());
        let is_wanted = self.await_room(sender).await;
        // Dropping it tells the exchanges below.
        let mut rows = input.execute(sender, context)?;
        while is_wanted && let Some(batch) = rows.try_next().await? {
            let parts = match &self.routing {
                _ if batch.num_rows() == 0 => Vec::new(),
                Routing::ByKeys(keys) => split_by_hash(batch, keys, 0, receivers.len())?,
                _ => receivers.clone().map(|receiver| (receiver, batch.clone())).collect(),
            };
            let mut encoded = None;
            for (receiver, part) in parts {
                encoded.take_if(|_| matches!(self.routing, Routing::ByKeys(_)));
                self.send(sender, receiver, part, &mut encoded).await?;
            }
            if !self.await_room(sender).await {
                break;
            }
        }
        drop(rows);
        receivers.for_each(|receiver| self.signal(self.receivers[receiver].home, Signal::End { receiver }));
        Ok(())
    }

    /// `encoded` has the batch's bytes once they are made.
    async fn send(
        &self,
        sender: usize,
        receiver: usize,
        batch: RecordBatch,
        encoded: &mut Option<Arc<Vec<u8>>>,
    ) -> Result<()> {
        match &mut lock(&self.senders[sender].state)[receiver] {
            Lane { is_closed: true, .. } => return Ok(()),
            lane => lane.unacknowledged += 1,
        }
        let (to, rows) = (self.receivers[receiver].home, batch.num_rows());
        if to == self.peers.process {
            return self.enqueue(sender, receiver, Parcel::of(batch)?);
        }
        let payload = encoded.take().map_or_else(|| encode(batch), Ok)?;
        let message = Message::Exchange(self.position, Signal::Rows { sender, receiver, rows });
        self.peers.send(Frame { to, message, payload: Arc::clone(encoded.insert(payload)) }).await;
        Ok(())
    }

    /// False if no receiver is left.
    async fn await_room(&self, sender: usize) -> bool {
        let (End { state, changed, .. }, receivers) =
            (&self.senders[sender], self.joined(sender, self.receivers.len()));
        let is_behind =
            |lane: &Lane| lane.unacknowledged >= WINDOW.end && !lane.is_closed && !lane.is_stalled;
        // Others on this thread get their turn, even if every receiver is elsewhere and quick.
        tokio::task::coop::consume_budget().await;
        loop {
            let (is_wanted, must_wait) = {
                let lanes = &lock(state)[receivers.clone()];
                if lanes.iter().all(|lane| lane.is_closed) {
                    return false;
                }
                let is_short =
                    |lane: &Lane| lane.has_asked && !lane.is_closed && lane.unacknowledged < WINDOW.start;
                (lanes.iter().any(is_short), lanes.iter().any(|lane| lane.has_asked && is_behind(lane)))
            };
            match (is_wanted, must_wait) {
                (true, false) => return true,
                (false, _) => changed.notified().await,
                (true, true) => {
                    if tokio::time::timeout(PATIENCE, changed.notified()).await.is_err() {
                        lock(state).iter_mut().for_each(|lane| lane.is_stalled |= is_behind(lane));
                    }
                }
            }
        }
    }
}

/// Closes its receiver when it is dropped.
struct Receiving {
    exchange: Arc<Exchange>,
    receiver: usize,
    has_asked: bool,
    schema: SchemaRef,
    batch_size: usize,
}

impl Receiving {
    /// Joins the small batches that wait.
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let (exchange, receiver) = (&*self.exchange, self.receiver);
        if !std::mem::replace(&mut self.has_asked, true) {
            exchange.signal_senders(receiver, Signal::Demand { receiver });
        }
        tokio::task::coop::consume_budget().await;
        let (End { state, changed, .. }, mut taken, mut rows) =
            (&exchange.receivers[receiver], Vec::new(), 0);
        loop {
            {
                let mut queue = lock(state);
                while let Some(next) = queue
                    .parcels
                    .pop_front_if(|(_, parcel)| rows == 0 || rows + parcel.rows <= self.batch_size / 2)
                {
                    rows += next.1.rows;
                    taken.push(next);
                }
                if rows > 0 {
                    break;
                } else if queue.ended == exchange.joined(receiver, exchange.senders.len()).len() {
                    return Ok(None);
                }
            }
            changed.notified().await;
        }
        for &(sender, _) in &taken {
            exchange.signal(exchange.senders[sender].home, Signal::Taken { sender, receiver });
        }
        let parts: Vec<_> = taken.iter().map(|(_, parcel)| parcel.read(&self.schema)).try_collect()?;
        Ok(Some(concat_batches(&self.schema, &parts)?))
    }
}

impl Drop for Receiving {
    fn drop(&mut self) {
        let receiver = self.receiver;
        self.exchange.receivers[receiver].change(|queue| {
            queue.is_closed = true;
            queue.parcels.clear();
        });
        self.exchange.signal_senders(receiver, Signal::Close { receiver });
    }
}

pub(crate) struct ExchangeExec {
    pub(super) exchange: Arc<Exchange>,
    pub(super) input: Arc<dyn ExecutionPlan>,
    pub(super) properties: Arc<PlanProperties>,
}

impl ExchangeExec {
    /// Starts the senders of this process, which wait to be asked.
    pub(crate) fn start(&self, threads: &Handle, context: &Arc<TaskContext>) {
        let peers = &self.exchange.peers;
        for sender in self.exchange.senders.iter().positions(|sender| sender.home == peers.process) {
            peers.spawn(
                threads,
                Arc::clone(&self.exchange).send_all(sender, Arc::clone(&self.input), Arc::clone(context)),
            );
        }
    }
}

shown_by_name!(ExchangeExec);

impl ExecutionPlan for ExchangeExec {
    fn name(&self) -> &str {
        "ExchangeExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self {
            exchange: Arc::clone(&self.exchange),
            input: inputs.remove(0),
            properties: Arc::clone(&self.properties),
        }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let exchange = Arc::clone(&self.exchange);
        let receiver = match exchange.routing {
            Routing::Broadcast => {
                exchange.receivers.iter().take_while(|end| end.home != exchange.peers.process).count()
            }
            _ => partition,
        };
        let batch_size = context.session_config().batch_size();
        let receiving = Receiving { exchange, receiver, has_asked: false, schema: self.schema(), batch_size };
        let next =
            |mut receiving: Receiving| async { Ok(receiving.next().await?.map(|batch| (batch, receiving))) };
        Ok(batches(self.schema(), stream::try_unfold(receiving, next)))
    }
}
