//! The one container that timely carries: a run of records, with the signals between them.
//!
//! Its type is the same on every edge, so timely's code is compiled once. Within a process the records travel as they
//! are, behind `Any`, at the cost of a checked downcast for each portion that is taken. For another process the outbox
//! encodes them, and the receiver decodes each as it takes it. A packet has one sender and one receiver, and may hold
//! only signals. None is ever in a checkpoint, since barriers are aligned.

use std::any::Any;
use std::collections::VecDeque;
use std::io::Write;

use serde::{Deserialize, Serialize};
use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};

use crate::api::link::Signal;
use crate::{Error, NO_TIME, Record, Result, codec};

/// A batch of this many rows is worth a call or an encoding of its own.
pub(crate) const SMALL_ROWS: usize = 512;

#[derive(Default)]
pub(crate) struct Packet {
    pub(crate) header: Header,
    pub(crate) records: Records,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Header {
    /// The sender's subtask.
    pub(crate) from: usize,
    /// The receiver's index in timely.
    pub(crate) worker: usize,
    pub(crate) count: usize,
    /// About how large its records are.
    pub(crate) bytes: usize,
    pub(crate) wants_credit: bool,
    /// Each signal with the number of records before it.
    pub(crate) signals: VecDeque<(usize, Signal)>,
}

pub(crate) enum Records {
    /// A `VecDeque<(T, i64)>`.
    Typed(Box<dyn Any + Send>),
    /// For another process.
    Encoded { bytes: Vec<u8>, read: usize },
}

impl Default for Records {
    fn default() -> Self {
        Self::Encoded { bytes: Vec::new(), read: 0 }
    }
}

/// An amount of records. They are fewer than their rows when each is a batch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Portion {
    pub(crate) records: usize,
    pub(crate) rows: usize,
}

impl Records {
    pub(crate) fn encode<T: Record>(records: &[(T, i64)]) -> Result<Self> {
        let mut bytes = Vec::new();
        for (record, timestamp) in records {
            codec::encode(&(*timestamp != NO_TIME).then_some(*timestamp), &mut bytes)?;
            record.encode(&mut bytes)?;
        }
        Ok(Self::Encoded { bytes, read: 0 })
    }

    /// Passes records on until either of the limits is reached.
    #[inline]
    pub(crate) fn take<T: Record>(
        &mut self,
        most: Portion,
        mut process: impl FnMut(T, i64) -> Result<()>,
    ) -> Result<Portion> {
        let mut done = Portion::default();
        let mut pass = |record: T, timestamp| {
            done.records += 1;
            done.rows += record.rows();
            process(record, timestamp).map(|()| done.records < most.records && done.rows < most.rows)
        };
        match self {
            Self::Typed(records) => {
                let records = records.downcast_mut::<VecDeque<(T, i64)>>();
                let records =
                    records.ok_or_else(|| Error::internal("a packet holds records of another type"))?;
                while let Some((record, timestamp)) = records.pop_front()
                    && pass(record, timestamp)?
                {}
            }
            Self::Encoded { bytes, read } => {
                let mut rest = &bytes[*read..];
                loop {
                    let timestamp = codec::decode::<Option<i64>>(&mut rest)?.unwrap_or(NO_TIME);
                    if !pass(T::decode(&mut rest)?, timestamp)? {
                        break;
                    }
                }
                *read = bytes.len() - rest.len();
            }
        }
        Ok(done)
    }

    fn encoded(&self) -> &[u8] {
        match self {
            Self::Encoded { bytes, .. } => bytes,
            Self::Typed(_) => unreachable!("records for another process are encoded by their outbox"),
        }
    }
}

impl timely::Accountable for Packet {
    // Timely drops a container that counts zero, and one with only a watermark must arrive.
    fn record_count(&self) -> i64 {
        1
    }
}

// Timely gives these no way to fail. The peer is authenticated and runs this same code.
impl ContainerBytes for Packet {
    fn from_bytes(bytes: Bytes) -> Self {
        let mut rest = &bytes[..];
        let header = codec::decode(&mut rest).expect("a peer sends whole packets");
        Self { header, records: Records::Encoded { bytes: rest.to_vec(), read: 0 } }
    }

    fn length_in_bytes(&self) -> usize {
        codec::encoded_len(&self.header) + self.records.encoded().len()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let writer = postcard::to_io(&self.header, writer).expect("timely reserves room for a packet");
        writer.write_all(self.records.encoded()).expect("timely reserves room for a packet");
    }
}

/// Sends each packet to the worker that it names.
pub(crate) struct ByAddress;

impl Distributor<Packet> for ByAddress {
    fn partition<T: Clone, P: Push<Message<T, Packet>>>(
        &mut self,
        packet: &mut Packet,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let worker = packet.header.worker;
        Message::push_at(packet, stamp.clone(), &mut pushers[worker]);
    }

    fn flush<T: Clone, P: Push<Message<T, Packet>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
