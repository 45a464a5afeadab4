//! Reads one worker's splits of a source, each with its own watermark.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::alignment::Alignment;
use super::enumerator::split_schema;
use crate::message::{Inbox, Limits, Report, SPLITS, SendReport, SourceOrder, StoredSplit};
use crate::state::stored::StateKind;
use crate::status::metrics::SPLITS_PROCESSED;
use crate::status::{SplitStatus, Trail, WORK_DONE};
use crate::{
    Clock, Context, Counter, END_OF_TIME, NO_TIME, NodeId, Nothing, Operator, Output, Producer, ReadStatus,
    Record, Result, Snapshot, Source, SourceBehaviour, SplitOutput, SplitReader, Task, codec, millis,
};

/// Splits that overlap in event time are read side by side, up to this many on a worker.
const MAX_OPEN_SPLITS: usize = 64;

/// While it reads steadily, a worker reports its watermarks after this many rows.
const ROWS_PER_REPORT: u64 = 1 << 15;

/// How often the splits' positions are published, at most.
const PUBLISH_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct SourceOperator<S: Source + ?Sized> {
    source: Arc<S>,
    behaviour: SourceBehaviour,
    task: Task,
    node: NodeId,
    host: String,
    inbox: Inbox,
    report: SendReport,
    splits: Vec<OpenSplit<S::Reader>>,
    /// The splits that wait for an open one of their [sequence](Source::sequence), in order.
    queued: VecDeque<(u64, StoredSplit)>,
    /// The splits that were finished since the last barrier, if the source acknowledges them.
    finished: Vec<S::Split>,
    /// The same, if it hands over.
    unclaimed: Vec<StoredSplit>,
    asked: bool,
    no_more_splits: bool,
    limits: Limits,
    time: EventTime,
    alignment: Alignment,
    /// Since when this worker has had no split.
    empty_since: Option<i64>,
    /// The rows emitted by the last report, and what it said.
    reported: Option<(u64, Option<i64>, i64)>,
    /// Whether the last read found a split too far ahead, and whether the last report said so.
    is_paused: bool,
    reported_pause: bool,
    splits_processed: Counter,
    work_done: Counter,
    /// How many splits have been opened.
    opened: u64,
    /// When the splits were last published, and their [`SourceOperator::digest`] then.
    published: (Instant, u64),
}

struct OpenSplit<R: SplitReader> {
    reader: R,
    /// Its position at the last barrier, until that is confirmed.
    at_barrier: Option<R::Split>,
    time: SplitTime,
    number: u64,
    sequence: Option<u64>,
    /// As it was when it was opened.
    label: String,
    rows: u64,
    /// The work that was left when it was last counted.
    remaining: u64,
    /// Whether the reader's last word was that there is nothing.
    drained: bool,
}

struct SplitTime {
    trail: Trail,
    holds: i64,
    quiet_since: Option<i64>,
    idle: bool,
}

/// What has been told downstream.
struct EventTime {
    watermark: i64,
    idle: bool,
    /// The highest watermark of any split.
    highest: i64,
    /// The timestamp of the first record of the last batch.
    sampled: i64,
}

impl EventTime {
    fn advance<T: Record>(&mut self, watermark: i64, out: &mut Output<T>) -> Result<()> {
        if watermark <= self.watermark {
            return Ok(());
        }
        self.watermark = watermark;
        out.watermark(watermark)
    }

    #[inline]
    fn set_idle<T: Record>(&mut self, idle: bool, out: &mut Output<T>) -> Result<()> {
        if std::mem::replace(&mut self.idle, idle) == idle { Ok(()) } else { out.idle(idle) }
    }
}

impl<S: Source + ?Sized> SourceOperator<S> {
    pub(crate) fn new(source: &Arc<S>, context: &mut Context<'_>) -> Result<Self> {
        // The coordinator restores the splits, to hand them out anew.
        context.declare(SPLITS, StateKind::List, &split_schema::<S>())?;
        let (task, behaviour) = (context.task().clone(), source.behaviour());
        Ok(Self {
            source: Arc::clone(source),
            alignment: Alignment::new(&behaviour),
            behaviour,
            node: context.node,
            host: context.reporter.host.clone(),
            inbox: context.reporter.open_inbox(context.node, task.waker().clone()),
            report: Arc::clone(&context.reporter.send),
            splits: Vec::new(),
            queued: VecDeque::new(),
            finished: Vec::new(),
            unclaimed: Vec::new(),
            asked: false,
            no_more_splits: false,
            limits: Limits { waiting: NO_TIME, source: NO_TIME, group: NO_TIME },
            time: EventTime { watermark: NO_TIME, idle: false, highest: NO_TIME, sampled: NO_TIME },
            empty_since: None,
            reported: None,
            is_paused: false,
            reported_pause: false,
            splits_processed: task.counter(SPLITS_PROCESSED),
            work_done: task.counter(WORK_DONE),
            opened: 0,
            published: (Instant::now(), 0),
            task,
        })
    }

    /// Takes the orders that came before any checkpoint that is still to be passed.
    fn take_orders(&mut self) -> Result<()> {
        let inbox = Rc::clone(&self.inbox);
        while let Some(order) =
            inbox.borrow_mut().pop_front_if(|order| !matches!(order, SourceOrder::Checkpoint))
        {
            match order {
                SourceOrder::Read { splits, waiting, assignments } => {
                    self.task.count_assignments(assignments);
                    splits.into_iter().try_for_each(|split| self.take_split(split))?;
                    self.limits.waiting = waiting;
                    (self.asked, self.empty_since, self.reported) = (false, None, None);
                }
                SourceOrder::NoMoreSplits => self.no_more_splits = true,
                SourceOrder::Limits(limits) => self.limits = limits,
                SourceOrder::Checkpoint => {}
                SourceOrder::Stored => {
                    for OpenSplit { reader, at_barrier, .. } in &mut self.splits {
                        at_barrier.take().into_iter().for_each(|position| reader.confirm(position));
                    }
                }
            }
        }
        Ok(())
    }

    fn take_split(&mut self, stored: StoredSplit) -> Result<()> {
        let split = codec::from_bytes(&stored.bytes)?;
        let sequence = self.source.sequence(&split);
        if let Some(sequence) = sequence.filter(|_| self.splits.iter().any(|open| open.sequence == sequence))
        {
            self.queued.push_back((sequence, stored));
            return Ok(());
        }
        let StoredSplit { label, watermark, holds, .. } = stored;
        self.opened += 1;
        self.splits.push(OpenSplit {
            remaining: self.source.remaining(&split),
            reader: self.source.open(split, watermark, &self.task)?,
            at_barrier: None,
            time: SplitTime { trail: Trail::at(watermark), holds, quiet_since: None, idle: false },
            number: self.opened,
            sequence,
            label,
            rows: 0,
            drained: false,
        });
        Ok(())
    }

    /// Opens the split that has waited for a finished one.
    fn go_on_after(&mut self, sequence: Option<u64>, time: &SplitTime) -> Result<()> {
        let place = self.queued.iter().position(|(queued, _)| Some(*queued) == sequence);
        let Some((_, next)) = place.and_then(|place| self.queued.remove(place)) else { return Ok(()) };
        let (watermark, holds) = (next.watermark.max(time.trail.watermark), next.holds.max(time.holds));
        self.take_split(StoredSplit { watermark, holds, ..next })
    }

    fn ask_for_split(&mut self) {
        if self.behaviour.on_demand && !self.no_more_splits && !std::mem::replace(&mut self.asked, true) {
            (self.report)(Report::WantSplit { node: self.node, host: self.host.clone() });
        }
    }

    /// The lowest watermark of the active splits, other than `except`.
    fn lowest(&self, except: Option<usize>) -> Option<i64> {
        let others = self.splits.iter().enumerate().filter(|(index, _)| Some(*index) != except);
        others.filter(|(_, split)| !split.time.idle).map(|(_, split)| split.time.holds).min()
    }

    /// Reads the split that is furthest behind among those that have something.
    fn read(&mut self, budget: usize, out: &mut Output<S::Record>) -> Result<ReadStatus> {
        self.splits.sort_by_key(|split| split.time.holds);
        self.is_paused = false;
        let mut waiting = ReadStatus::Pending;
        for index in 0..self.splits.len() {
            if self.must_pause(index, out.rows) {
                break;
            }
            match self.read_split(index, budget, out)? {
                ReadStatus::Finished => {
                    let mut split = self.splits.remove(index);
                    self.finished.extend(self.behaviour.acknowledges.then(|| split.reader.position()));
                    if self.behaviour.hands_over {
                        self.unclaimed.push(self.stored(&split)?);
                        (self.report)(Report::SplitFinished { node: self.node });
                    }
                    self.work_done.add(split.remaining);
                    self.task
                        .counters
                        .live()
                        .note_leap(&mut split.time.trail, split.rows, || Some(split.label));
                    self.splits_processed.add(1);
                    self.go_on_after(split.sequence, &split.time)?;
                    self.reported = None;
                    return Ok(ReadStatus::More);
                }
                ReadStatus::More => {
                    // Splits with equal watermarks take turns.
                    self.splits[index..].rotate_left(1);
                    return Ok(ReadStatus::More);
                }
                status => waiting = sooner(waiting, status),
            }
        }
        Ok(waiting)
    }

    fn must_pause(&mut self, index: usize, rows: u64) -> bool {
        let holds = self.splits[index].time.holds;
        if !self.alignment.is_too_far_ahead(holds, self.limits.group, rows) {
            return false;
        }
        self.is_paused = true;
        // A split that nobody reads may be the one that holds the watermark back.
        if self.limits.waiting < self.splits[0].time.holds {
            if self.splits.len() >= MAX_OPEN_SPLITS {
                return false;
            }
            self.ask_for_split();
        }
        self.splits[index..].iter_mut().for_each(|split| split.time.quiet_since = None);
        true
    }

    fn read_split(&mut self, index: usize, budget: usize, out: &mut Output<S::Record>) -> Result<ReadStatus> {
        let others = self.lowest(Some(index)).unwrap_or(END_OF_TIME).min(self.limits.waiting);
        let (OpenSplit { reader, time: split, rows, drained, .. }, before) =
            (&mut self.splits[index], out.rows);
        let other_rows = before - *rows;
        // A restored split's watermark goes before its first row, as it would have without the stop.
        self.time.advance(split.trail.watermark.min(others), out)?;
        let mut merging =
            Merging { out, source: &mut self.time, split, others, other_rows, has_begun: false };
        let status = reader.poll(budget, &mut merging)?;
        *rows = out.rows - other_rows;
        *drained = matches!(status, ReadStatus::Pending | ReadStatus::PendingUntil(_));
        if out.rows > before {
            (split.quiet_since, split.idle) = (None, false);
        }
        if status == ReadStatus::Idle {
            (split.idle, *drained) = (true, true);
            return Ok(ReadStatus::Pending);
        }
        // Only the reader's own word that there is nothing counts, never time spent blocked.
        let (Some(timeout), ReadStatus::Pending | ReadStatus::PendingUntil(_)) =
            (self.behaviour.idle_timeout, status)
        else {
            return Ok(status);
        };
        let now = self.task.clock().now();
        let idle_at = split.quiet_since.get_or_insert(now).saturating_add(millis(timeout));
        split.idle |= now >= idle_at;
        Ok(if split.idle { status } else { sooner(status, ReadStatus::PendingUntil(idle_at)) })
    }

    /// Brings downstream up to date after splits have come, gone or fallen idle.
    fn settle_time(&mut self, out: &mut Output<S::Record>) -> Result<ReadStatus> {
        if let Some(lowest) = self.lowest(None) {
            self.time.set_idle(false, out)?;
            self.time.advance(lowest.min(self.limits.waiting), out)?;
        } else if let Some(highest) = self.splits.iter().map(|split| split.time.holds).max() {
            self.time.advance(highest.min(self.limits.waiting), out)?;
            self.time.set_idle(true, out)?;
        } else {
            self.time.advance(self.limits.source, out)?;
            if let Some(timeout) = self.behaviour.idle_timeout {
                let now = self.task.clock().now();
                let idle_at = self.empty_since.get_or_insert(now).saturating_add(millis(timeout));
                if now < idle_at {
                    return Ok(ReadStatus::PendingUntil(idle_at));
                }
                self.time.set_idle(true, out)?;
            }
        }
        Ok(ReadStatus::Pending)
    }

    fn stored(&self, OpenSplit { reader, time, .. }: &OpenSplit<S::Reader>) -> Result<StoredSplit> {
        let split = reader.position();
        let (label, bytes) = (self.source.describe(&split), codec::to_bytes(&split)?);
        Ok(StoredSplit { label, watermark: time.trail.watermark, holds: time.holds, bytes })
    }

    /// Publishes what the lags and the bottleneck are worked out from.
    fn publish_reading(&mut self, status: ReadStatus) {
        let live = &mut self.task.counters.live().status;
        if matches!(status, ReadStatus::Pending | ReadStatus::PendingUntil(_)) && !self.splits.is_empty() {
            live.starved_at = Some(Clock::default().now());
        }
        if self.time.sampled != NO_TIME {
            live.event_time = Some(std::mem::replace(&mut self.time.sampled, NO_TIME));
        }
    }

    /// Changes when the splits do.
    fn digest(&self) -> u64 {
        let parts = self.splits.iter().map(|OpenSplit { number, rows, drained, time, .. }| {
            let flags = u64::from(*drained) << 62 | u64::from(time.idle) << 61;
            (number << 40 ^ flags).wrapping_add(*rows).wrapping_add_signed(time.holds)
        });
        parts.fold(0, u64::wrapping_add)
    }

    /// Publishes the splits if they have changed, or asks to be polled when it is time to.
    fn publish_splits(&mut self, status: ReadStatus) -> ReadStatus {
        let digest = self.digest();
        if digest == self.published.1 {
            return status;
        }
        let wait = PUBLISH_INTERVAL.saturating_sub(self.published.0.elapsed());
        if !wait.is_zero() && !self.splits.is_empty() {
            let time = self.task.clock().now().saturating_add(millis(wait) + 1);
            return if status == ReadStatus::Busy {
                status
            } else {
                sooner(status, ReadStatus::PendingUntil(time))
            };
        }
        self.published = (Instant::now(), digest);
        let splits = self.splits.iter_mut().map(|split| {
            let rest = split.reader.position();
            let (position, remaining) =
                (self.source.describe(&rest), self.source.remaining(&rest).min(split.remaining));
            self.work_done.add(std::mem::replace(&mut split.remaining, remaining) - remaining);
            self.task.counters.live().note_leap(&mut split.time.trail, split.rows, || Some(position.clone()));
            SplitStatus {
                number: split.number,
                position,
                records: split.rows,
                watermark: Some(split.time.holds).filter(|holds| *holds != NO_TIME),
                drained: split.drained,
                idle: split.time.idle,
            }
        });
        let splits = splits.collect();
        self.task.counters.live().status.splits = splits;
        status
    }

    fn report_watermarks(&mut self, rows: u64, steady: bool) {
        let wanted = self.behaviour.alignment_group.is_some() || self.behaviour.discovery_interval.is_some();
        let (lowest, highest) = (self.lowest(None), self.time.highest);
        let due = self.reported.is_none_or(|(then, old_lowest, old_highest)| {
            (old_lowest, old_highest) != (lowest, highest) && (!steady || rows - then >= ROWS_PER_REPORT)
        });
        // Only a worker that has said that it is paused hears of each move of the group's watermark.
        if wanted && (due || (self.is_paused && !self.reported_pause)) {
            self.reported_pause = self.is_paused;
            self.reported = Some((rows, lowest, highest));
            self.alignment.note(highest, rows);
            (self.report)(Report::Watermarks { node: self.node, lowest, highest, is_paused: self.is_paused });
        }
    }
}

/// The status that calls for the earlier poll.
fn sooner(a: ReadStatus, b: ReadStatus) -> ReadStatus {
    match (a, b) {
        (ReadStatus::PendingUntil(a), ReadStatus::PendingUntil(b)) => ReadStatus::PendingUntil(a.min(b)),
        (ReadStatus::Pending, other) | (other, ReadStatus::Pending) => other,
        (ReadStatus::Busy, other) | (other, ReadStatus::Busy) => other,
        _ => ReadStatus::More,
    }
}

impl<S: Source + ?Sized> Operator for SourceOperator<S> {
    type In = Nothing;
    type Out = S::Record;

    fn process(&mut self, record: Nothing, _: i64, _: &mut Output<S::Record>) -> Result<()> {
        match record {}
    }

    fn on_barrier(&mut self, _: &mut Output<S::Record>) -> Result<()> {
        // The coordinator counts a split as this worker's from the moment that it sends it.
        self.take_orders()?;
        self.inbox.borrow_mut().pop_front();
        if self.behaviour.acknowledges {
            let open = self.splits.iter().map(|split| split.reader.position());
            let splits = self.finished.drain(..).chain(open).map(|split| codec::to_bytes(&split));
            (self.report)(Report::Positions { node: self.node, splits: splits.collect::<Result<_>>()? });
        }
        if !self.unclaimed.is_empty() {
            (self.report)(Report::HandIn { node: self.node, splits: std::mem::take(&mut self.unclaimed) });
        }
        for split in self.splits.iter_mut().filter(|_| self.behaviour.confirms) {
            split.at_barrier = Some(split.reader.position());
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        let stored = self.splits.iter().map(|split| self.stored(split));
        let queued = self.queued.iter().map(|(_, split)| Ok(split.clone()));
        snapshot.list(SPLITS, stored.chain(queued).collect::<Result<Vec<_>>>()?)
    }
}

impl<S: Source + ?Sized> Producer for SourceOperator<S> {
    fn produce(&mut self, budget: usize, out: &mut Output<S::Record>) -> Result<ReadStatus> {
        self.take_orders()?;
        let mut status = self.read(budget, out)?;
        self.publish_reading(status);
        if self.splits.is_empty() {
            self.ask_for_split();
        }
        if self.behaviour.watermarks {
            status = sooner(status, self.settle_time(out)?);
            self.report_watermarks(out.rows, matches!(status, ReadStatus::More | ReadStatus::Busy));
        }
        let status = self.publish_splits(status);
        Ok(if self.splits.is_empty() && self.no_more_splits { ReadStatus::Finished } else { status })
    }
}

/// Merges one split's output into the source's.
struct Merging<'a, T> {
    out: &'a mut Output<T>,
    source: &'a mut EventTime,
    split: &'a mut SplitTime,
    /// The lowest watermark of all other splits.
    others: i64,
    /// The rows that all other splits have given.
    other_rows: u64,
    /// Whether this poll has given a record.
    has_begun: bool,
}

impl<T: Record> Merging<'_, T> {
    #[inline]
    fn begin(&mut self, timestamp: i64) -> Result<()> {
        if self.has_begun {
            return Ok(());
        }
        (self.has_begun, self.source.sampled) = (true, timestamp);
        self.source.set_idle(false, self.out)
    }
}

impl<T: Record> SplitOutput<T> for Merging<'_, T> {
    fn push(&mut self, record: T, timestamp: i64) -> Result<()> {
        self.begin(timestamp)?;
        self.out.push(record, timestamp)
    }

    fn lend(&mut self, record: &T, timestamp: i64) -> Result<()> {
        self.begin(timestamp)?;
        self.out.lend(record, timestamp)
    }

    fn watermark(&mut self, watermark: i64) -> Result<()> {
        self.split.trail.advance(watermark, self.out.rows - self.other_rows);
        self.split.holds = self.split.holds.max(watermark);
        self.source.highest = self.source.highest.max(watermark);
        self.source.advance(self.split.holds.min(self.others), self.out)
    }
}
