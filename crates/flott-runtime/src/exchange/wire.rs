//! The sending side of an edge in timely, and its back pressure.
//!
//! A receiver returns a credit, in order, for each packet that asks for one. A packet is always sent at once; a
//! stage with too much under way to any receiver takes no more input. Too much is a [`SendWindow`] of rows, timed by a
//! [`FairClock`], or the receiver's share of 4 MiB, which is at least 256 KiB. The limits are tested only between calls, so
//! what one call emits can exceed them.
//!
//! Packets carry the epoch of the wire's capabilities, and to advance those is the barrier, which needs no credit. All
//! costs are by the packet, and none by the record.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::Write;
use std::rc::Rc;

use timely::bytes::arc::Bytes;
use timely::communication::{Bytesable, Pull};
use timely::dataflow::channels::pushers::Output;
use timely::dataflow::operators::Capability;

use super::fair_clock::FairClock;
use super::packet::{Header, Packet, Records};
use super::placement::Placement;
use super::selectivity::Selectivity;
use super::window::{Load, SendWindow};
use crate::api::link::Signal;

/// Bytes that may be under way on one edge from one worker, and the least for each receiver.
const EDGE_BYTES: usize = 4 << 20;
const MIN_RECEIVER_BYTES: usize = 256 << 10;

pub(crate) type SharedWire = Rc<RefCell<OutputEdge>>;

/// Says that this subtask has processed a packet, and all before it.
pub(crate) struct Credit(pub(crate) usize);

pub(crate) struct OutputEdge {
    output: Output<u64, Packet>,
    /// For the output, and for its silent twin.
    capabilities: [Capability<u64>; 2],
    credits: Box<dyn Pull<Credit>>,
    from: usize,
    lanes: Vec<OutputChannel>,
    /// All that has been sent.
    pub(crate) sent: Load,
    selectivity: Selectivity,
    clock: FairClock,
    /// Whether each batch is shared out among the receivers.
    pub(super) splits_batches: bool,
}

/// The way to one receiver.
struct OutputChannel {
    subtask: usize,
    worker: usize,
    window: SendWindow,
    rows_sent: usize,
    /// The rows of a packet that waits in the outbox after its time slice. It may have only signals.
    rows_held: Option<usize>,
}

impl OutputEdge {
    pub(crate) fn new(
        output: Output<u64, Packet>,
        capabilities: [Capability<u64>; 2],
        credits: Box<dyn Pull<Credit>>,
        from: usize,
        receivers: std::ops::Range<usize>,
        placement: Placement,
    ) -> Self {
        let lane_bytes = (EDGE_BYTES / receivers.len()).max(MIN_RECEIVER_BYTES);
        let lanes = receivers.map(|subtask| OutputChannel {
            subtask,
            worker: placement.worker_of(subtask),
            window: SendWindow::new(lane_bytes, placement.process_of(subtask) != placement.process_of(from)),
            rows_sent: 0,
            rows_held: None,
        });
        let (sent, selectivity) = Default::default();
        Self {
            output,
            capabilities,
            credits,
            from,
            lanes: lanes.collect(),
            sent,
            selectivity,
            clock: FairClock::new(placement.threads),
            splits_batches: false,
        }
    }

    pub(crate) fn lanes(&self) -> usize {
        self.lanes.len()
    }

    pub(crate) fn sender(&self) -> usize {
        self.from
    }

    pub(crate) fn is_remote(&self, lane: usize) -> bool {
        self.lanes[lane].window.is_remote
    }

    pub(crate) fn remote_lanes(&self) -> usize {
        self.lanes.iter().filter(|lane| lane.window.is_remote).count()
    }

    pub(super) fn note_held(&mut self, lane: usize, rows: usize) {
        self.lanes[lane].rows_held = Some(rows);
    }

    /// Whether a packet was left in the outbox.
    pub(crate) fn is_holding(&self) -> bool {
        self.lanes.iter().any(|lane| lane.rows_held.is_some())
    }

    /// The size at which a lane's next packet is full.
    pub(crate) fn packet_limit(&self, lane: usize) -> Load {
        self.lanes[lane].window.packet_limit()
    }

    pub(crate) fn send(
        &mut self,
        lane: usize,
        records: Records,
        count: usize,
        signals: VecDeque<(usize, Signal)>,
        load: Load,
    ) {
        let lane = &mut self.lanes[lane];
        (lane.rows_sent, lane.rows_held) = (lane.rows_sent + load.rows, None);
        self.sent.add(load);
        let wants_credit = lane.window.send(load, self.clock.now());
        let header =
            Header { from: self.from, worker: lane.worker, count, bytes: load.bytes, wants_credit, signals };
        self.output.activate().give(&self.capabilities[0], &mut Packet { header, records });
    }

    pub(crate) fn collect_credits(&mut self) {
        while let Some(Credit(subtask)) = self.credits.recv() {
            let first = self.lanes[0].subtask;
            self.lanes[subtask - first].window.take_credit(self.clock.now());
        }
    }

    /// Says how many rows the stage has taken in all. Call it when the outbox has sent or noted all that it has.
    pub(crate) fn note_input(&mut self, taken: usize) {
        let rows = self.lanes.iter().map(|lane| lane.rows_sent + lane.rows_held.unwrap_or(0));
        // A receiver's room is for its own share of a batch.
        self.selectivity
            .settle(taken, if self.splits_batches { rows.max().unwrap_or(0) } else { rows.sum() });
    }

    /// How many rows the stage may take next: none while a receiver is behind.
    pub(crate) fn room(&self) -> usize {
        self.selectivity
            .input_for(self.lanes.iter().map(|lane| lane.window.room()).min().unwrap_or(usize::MAX))
    }

    pub(crate) fn advance_to(&mut self, epoch: u64) {
        self.capabilities.iter_mut().for_each(|capability| capability.downgrade(&epoch));
    }
}

impl Bytesable for Credit {
    fn from_bytes(bytes: Bytes) -> Self {
        Self(u64::from_le_bytes(bytes[..].try_into().expect("a peer sends whole credits")) as usize)
    }

    fn length_in_bytes(&self) -> usize {
        size_of::<u64>()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        writer.write_all(&(self.0 as u64).to_le_bytes()).expect("timely reserves room for a credit");
    }
}
