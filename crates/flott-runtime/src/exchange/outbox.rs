//! The last link of a chain: routes records, and gathers them into packets.
//!
//! There is a buffer for each receiver. It is sent when it reaches the wire's limit in rows or bytes, at a barrier, and at the
//! end of each of the stage's time slices, unless it is for another process and its
//! [`BufferTimeout`](super::buffer_timeout::BufferTimeout) lets it wait. A signal goes to every receiver, at its place among
//! the records, and watermarks with no record between them become one. Each receiver gets its records in the order in which
//! they were pushed.
//!
//! A record costs its routing and a move, or a clone if it was lent or is broadcast. It is serialised only for another
//! process, and small batches are joined first. Sizes are sampled, so the limit in bytes is approximate.

use std::collections::VecDeque;
use std::mem::{replace, take};

use super::packet::{Records, SMALL_ROWS};
use super::window::Load;
use super::wire::SharedWire;
use crate::api::link::{ChainPart, Control, ExchangeSender, Link, Signal, Visitor};
use crate::{KeyGroups, NO_TIME, Record, Result, Route};

/// Sizing a record costs as much as encoding it, so one stands for this many rows.
const ROWS_PER_SAMPLE: usize = 32;

pub(crate) struct RecordWriter<T> {
    route: Route<T>,
    key_groups: KeyGroups,
    wire: SharedWire,
    buffers: Vec<PacketBuffer<T>>,
    turn: usize,
    record_bytes: usize,
    rows_since_sample: usize,
}

struct PacketBuffer<T> {
    records: Vec<(T, i64)>,
    signals: VecDeque<(usize, Signal)>,
    load: Load,
    limit: Load,
}

impl<T: Record> PacketBuffer<T> {
    fn is_empty(&self) -> bool {
        self.records.is_empty() && self.signals.is_empty()
    }

    /// Joins each run of small batches between two signals, since every batch is encoded with its schema.
    fn coalesce(&mut self) -> Result<()> {
        let Some(coalesce) = T::COALESCE.filter(|_| self.records.len() > 1) else { return Ok(()) };
        let (mut end, mut done) = (self.records.len(), 0);
        let mut rest = take(&mut self.records).into_iter();
        for place in self.signals.iter_mut().map(|(place, _)| place).chain([&mut end]) {
            let (length, run) = (*place - done, rest.as_slice());
            if length > 1
                && run[..length].iter().all(|(record, time)| record.rows() < SMALL_ROWS && *time == NO_TIME)
            {
                let batches: Vec<_> = rest.by_ref().take(length).map(|(record, _)| record).collect();
                self.records.extend(coalesce(&batches)?.into_iter().map(|record| (record, NO_TIME)));
            } else {
                self.records.extend(rest.by_ref().take(length));
            }
            done = replace(place, self.records.len());
        }
        Ok(())
    }
}

impl<T: Record> RecordWriter<T> {
    pub(crate) fn new(route: Route<T>, wire: SharedWire, key_groups: KeyGroups) -> Self {
        let (lanes, sender) = (wire.borrow().lanes(), wire.borrow().sender());
        wire.borrow_mut().splits_batches = matches!(route, Route::Split(_));
        let buffers = (0..lanes).map(|lane| PacketBuffer {
            records: Vec::new(),
            signals: VecDeque::new(),
            load: Load::default(),
            limit: wire.borrow().packet_limit(lane),
        });
        Self {
            route: if lanes == 1 { Route::Global } else { route },
            key_groups,
            buffers: buffers.collect(),
            wire,
            turn: sender % lanes,
            record_bytes: 0,
            rows_since_sample: ROWS_PER_SAMPLE,
        }
    }

    #[inline]
    fn buffer(&mut self, lane: usize, record: T, timestamp: i64) -> Result<()> {
        let rows = record.rows();
        self.rows_since_sample += rows;
        if self.rows_since_sample >= ROWS_PER_SAMPLE {
            (self.record_bytes, self.rows_since_sample) = (record.bytes(), 0);
        }
        let buffer = &mut self.buffers[lane];
        buffer.records.push((record, timestamp));
        buffer.load.rows += rows;
        buffer.load.bytes += self.record_bytes;
        if buffer.load.reaches(buffer.limit) {
            self.send(lane)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn send(&mut self, lane: usize) -> Result<()> {
        let (buffer, mut wire) = (&mut self.buffers[lane], self.wire.borrow_mut());
        if buffer.is_empty() {
            return Ok(());
        }
        if wire.is_remote(lane) {
            buffer.coalesce()?;
        }
        let count = buffer.records.len();
        let records = if count == 0 {
            Records::default()
        } else if wire.is_remote(lane) {
            let encoded = Records::encode(&buffer.records)?;
            buffer.records.clear();
            encoded
        } else {
            Records::Typed(Box::new(VecDeque::from(replace(&mut buffer.records, Vec::with_capacity(count)))))
        };
        wire.send(lane, records, count, take(&mut buffer.signals), take(&mut buffer.load));
        buffer.limit = wire.packet_limit(lane);
        Ok(())
    }
}

impl<T: Record> Link<T> for RecordWriter<T> {
    fn push(&mut self, record: T, timestamp: i64) -> Result<()> {
        let lane = match &self.route {
            Route::Global => 0,
            Route::Key(hash) => self.key_groups.owner_of(hash(&record)?),
            Route::Forward | Route::Rebalance => {
                self.turn = if self.turn + 1 == self.buffers.len() { 0 } else { self.turn + 1 };
                self.turn
            }
            Route::Broadcast => {
                (1..self.buffers.len()).try_for_each(|lane| self.buffer(lane, record.clone(), timestamp))?;
                0
            }
            Route::Split(split) => {
                let mut parts = split(&record, self.key_groups)?.into_iter();
                return parts.try_for_each(|(lane, part)| self.buffer(lane, part, timestamp));
            }
        };
        self.buffer(lane, record, timestamp)
    }

    fn lend(&mut self, record: &T, timestamp: i64) -> Result<()> {
        self.push(record.clone(), timestamp)
    }
}

impl<T: Record> Control for RecordWriter<T> {
    fn signal(&mut self, signal: Signal) -> Result<()> {
        for buffer in &mut self.buffers {
            let place = buffer.records.len();
            match (buffer.signals.back_mut(), signal) {
                (_, Signal::Start) => {}
                (Some((at, Signal::Watermark(last))), Signal::Watermark(next)) if *at == place => {
                    *last = next.max(*last);
                }
                _ => buffer.signals.push_back((place, signal)),
            }
        }
        Ok(())
    }

    fn visit(&mut self, visitor: &mut Visitor<'_>) -> Result<()> {
        visitor(ChainPart::Outbox(self))
    }
}

impl<T: Record> ExchangeSender for RecordWriter<T> {
    fn send_buffered(&mut self, holds_remote: bool) -> Result<()> {
        for lane in 0..self.buffers.len() {
            if holds_remote && !self.buffers[lane].is_empty() && self.wire.borrow().is_remote(lane) {
                self.wire.borrow_mut().note_held(lane, self.buffers[lane].load.rows);
            } else {
                self.send(lane)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Debug, PartialEq)]
    struct Batch(Vec<usize>);

    impl Record for Batch {
        const COALESCE: Option<fn(&[Self]) -> Result<Vec<Self>>> =
            Some(|batches| Ok(vec![Self(batches.iter().flat_map(|batch| batch.0.clone()).collect())]));

        fn rows(&self) -> usize {
            self.0.len()
        }

        fn bytes(&self) -> usize {
            self.0.bytes()
        }

        fn encode(&self, bytes: &mut Vec<u8>) -> Result<()> {
            self.0.encode(bytes)
        }

        fn decode(bytes: &mut &[u8]) -> Result<Self> {
            Record::decode(bytes).map(Self)
        }
    }

    #[test]
    fn small_batches_are_joined_and_signals_keep_their_places() {
        let batches =
            |all: &[&[usize]]| all.iter().map(|rows| (Batch(rows.to_vec()), NO_TIME)).collect::<Vec<_>>();
        let signals = |places: [usize; 4]| VecDeque::from(places.map(|place| (place, Signal::Idle(true))));
        let mut buffer = PacketBuffer {
            records: batches(&[&[1], &[2, 3], &[4], &[5], &[0; SMALL_ROWS], &[6], &[7]]),
            signals: signals([0, 3, 3, 5]),
            load: Load::default(),
            limit: Load::default(),
        };
        buffer.coalesce().unwrap();
        assert_eq!(buffer.records, batches(&[&[1, 2, 3, 4], &[5], &[0; SMALL_ROWS], &[6, 7]]));
        assert_eq!(buffer.signals, signals([0, 1, 1, 3]));
    }
}
