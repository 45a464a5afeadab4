//! The receiving side of a stage: packets wait here for their epoch and are fed to the chain.
//!
//! Each epoch has one queue for all edges, in the order of arrival. Packets of a later epoch wait until the stage has
//! passed its barrier, which is what aligns it. A packet is fed in portions that end at its signals, and these go
//! through the [`WatermarkValve`], so each sender's records and signals keep their order. A credit goes back only in the
//! call that processes the packet's last record, so the senders' back pressure bounds what waits here. Nothing here is in a
//! checkpoint.

use std::collections::{BTreeMap, VecDeque};

use timely::communication::Push;

use super::valve::WatermarkValve;
use crate::api::link::Signal;
use crate::erased::head::Head;
use crate::exchange::packet::{Packet, Portion};
use crate::exchange::placement::Placement;
use crate::exchange::wire::Credit;
use crate::{Result, Side};

/// With fewer, a sender's share of a batch is large enough as it is.
const MANY_SENDERS: usize = 3;

/// Hands each packet that has arrived, with its epoch, to a function.
pub(super) type Receive = Box<dyn FnMut(&mut dyn FnMut(u64, Packet))>;

/// The receiving end of an edge.
pub(super) struct InputEdge {
    pub(super) side: Side,
    pub(super) senders: std::ops::Range<usize>,
    pub(super) receive: Receive,
    pub(super) credits: Vec<Box<dyn Push<Credit>>>,
}

pub(super) struct InputGate {
    inlets: Vec<InputEdge>,
    waiting: BTreeMap<u64, VecDeque<Arrival>>,
    valve: WatermarkValve,
    coalesces: bool,
    subtask: usize,
    placement: Placement,
    pub(super) bytes_received: u64,
}

struct Arrival {
    inlet: usize,
    packet: Packet,
    processed: usize,
}

impl InputGate {
    pub(super) fn new(inlets: Vec<InputEdge>, subtask: usize, placement: Placement) -> Self {
        let valve = WatermarkValve::new(inlets.iter().map(|inlet| (inlet.side, inlet.senders.len())));
        let coalesces = inlets.iter().any(|inlet| inlet.senders.len() >= MANY_SENDERS);
        Self { inlets, waiting: BTreeMap::new(), valve, coalesces, subtask, placement, bytes_received: 0 }
    }

    pub(super) fn receive(&mut self) {
        for (index, inlet) in self.inlets.iter_mut().enumerate() {
            (inlet.receive)(&mut |epoch, packet| {
                self.bytes_received += packet.header.bytes as u64;
                self.waiting.entry(epoch).or_default().push_back(Arrival {
                    inlet: index,
                    packet,
                    processed: 0,
                });
            });
        }
    }

    pub(super) fn has_input(&self, epoch: u64) -> bool {
        self.waiting.contains_key(&epoch)
    }

    /// Feeds about `budget` rows to `head`, and says how many it did. They are of the epoch's oldest packet, or of
    /// several if there are many senders.
    pub(super) fn feed(&mut self, epoch: u64, head: &mut dyn Head, budget: usize) -> Result<usize> {
        let mut rows = self.feed_packet(epoch, head, budget)?;
        while self.coalesces && rows < budget && self.has_input(epoch) {
            rows += self.feed_packet(epoch, head, budget - rows)?;
        }
        head.release().map(|()| rows)
    }

    fn feed_packet(&mut self, epoch: u64, head: &mut dyn Head, budget: usize) -> Result<usize> {
        let Some(queue) = self.waiting.get_mut(&epoch) else { return Ok(0) };
        let Some(Arrival { inlet: edge, packet: Packet { header, records }, processed }) = queue.front_mut()
        else {
            return Ok(0);
        };
        let (inlet, mut rows) = (&mut self.inlets[*edge], 0);
        loop {
            while let Some((_, signal)) = header.signals.pop_front_if(|(place, _)| place == processed) {
                let signals = self.valve.accept(*edge, header.from - inlet.senders.start, signal);
                let ends_side = signal == Signal::End && self.valve.has_ended(inlet.side);
                if ends_side || signals.iter().any(Option::is_some) {
                    head.release()?;
                }
                if ends_side {
                    head.end_input(inlet.side)?;
                }
                signals.into_iter().flatten().try_for_each(|signal| head.chain().signal(signal))?;
            }
            if *processed == header.count {
                break;
            }
            if rows >= budget {
                return Ok(rows);
            }
            let until = header.signals.front().map_or(header.count, |(place, _)| *place);
            let done = head.deliver(
                inlet.side,
                records,
                Portion { records: until - *processed, rows: budget - rows },
                self.coalesces,
            )?;
            *processed += done.records;
            rows += done.rows;
        }
        if header.wants_credit {
            inlet.credits[self.placement.worker_of(header.from)].send(Credit(self.subtask));
        }
        queue.pop_front();
        if queue.is_empty() {
            self.waiting.remove(&epoch);
        }
        Ok(rows)
    }
}
