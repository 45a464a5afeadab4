//! What one instance of an operator publishes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{EMIT_LAG, GaugeValues};
use crate::{Clock, NO_TIME};

/// A leap this long is suspect even if it ends in the past.
const DAY_MILLIS: i64 = 86_400_000;
/// A leap past the clock by more than this is no mere skew.
const SKEW_MILLIS: i64 = 600_000;
/// A source that is in one call for this long has found records, and what it is chained to holds it up.
const LONG_CALL: Duration = Duration::from_millis(500);

/// One instance of an operator at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InstanceStatus {
    /// Which instance it is, from 0.
    pub subtask: usize,
    /// When this was read, by the clock of its process.
    pub at: i64,
    /// Its counters by name.
    pub counters: BTreeMap<String, u64>,
    /// Its gauges.
    pub gauges: GaugeValues,
    /// The last watermark that it was given.
    pub input_watermark: Option<i64>,
    /// The last watermark that it gave out.
    pub output_watermark: Option<i64>,
    /// Whether it has said that it holds no watermark back.
    pub idle: bool,
    /// Whether its input has ended and its results are out.
    pub finished: bool,
    /// For the first operator of a stage, how long the stage has worked, or waited for work of its own.
    pub busy: Duration,
    /// For the first operator of a stage, how long the stage has waited for the next to take its output.
    pub back_pressured: Duration,
    /// For the first operator of a stage, about how many bytes came from other stages.
    pub bytes_in: u64,
    /// For the first operator of a stage, about how many bytes the stage sent to others.
    pub bytes_out: u64,
    /// For the first operator of a stage, how many records the stage sent to others.
    pub records_sent: u64,
    /// The event time of a record in a source's last batch.
    pub event_time: Option<i64>,
    /// Since when a source has had no record to emit.
    pub quiet_since: Option<i64>,
    /// When a source last had to wait for its input or its rate limit.
    pub starved_at: Option<i64>,
    /// A source's open splits.
    pub splits: Arc<[SplitStatus]>,
    /// The suspect leap of a watermark that left the most records behind.
    pub leap: Option<Leap>,
    /// A few of the latest records that were set aside, the oldest first.
    pub dead_letters: VecDeque<DeadLetter>,
}

impl InstanceStatus {
    /// A counter by its name. One that was never counted is zero.
    pub fn counter(&self, name: &str) -> u64 {
        self.counters.get(name).copied().unwrap_or(0)
    }

    /// Flink's `sourceIdleTime`.
    pub fn quiet_for(&self) -> i64 {
        self.at - self.last_emit()
    }

    /// When a source last emitted. As in Flink, one that is held up is still at it, so its lags grow.
    pub fn last_emit(&self) -> i64 {
        self.quiet_since.map_or(self.at, |since| since.min(self.at))
    }

    /// Flink's `currentEmitEventTimeLag`, if a source's records have a time.
    pub fn emit_lag(&self) -> Option<i64> {
        let counted = self.counters.get(EMIT_LAG).map(|lag| *lag as i64);
        counted.or_else(|| Some(self.last_emit().saturating_sub(self.event_time?)))
    }

    pub(crate) fn holds_time(&self) -> bool {
        !self.idle && !self.finished
    }
}

/// A split that is being read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SplitStatus {
    /// Counts the splits of one instance.
    pub number: u64,
    /// The split and the position in it, as its source describes them.
    pub position: String,
    /// The records that it has given.
    pub records: u64,
    /// How far it lets event time go.
    pub watermark: Option<i64>,
    /// Whether it had nothing to read when it was last asked.
    pub drained: bool,
    /// Whether it has had nothing for so long that it holds no watermark back.
    pub idle: bool,
}

/// A long step of a watermark that no later record has gone beyond.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leap {
    /// The split, if the watermark is a split's.
    pub split: Option<String>,
    /// The watermark before.
    pub from: Option<i64>,
    /// The watermark since.
    pub to: i64,
    /// How many records have come since.
    pub records_since: u64,
}

/// A record that did not parse and was set aside.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeadLetter {
    /// When.
    pub at: i64,
    /// Where it came from.
    pub origin: String,
    /// What was wrong with it.
    pub reason: String,
    /// Its first characters.
    pub record: String,
    /// The size of the whole record, if that is longer.
    pub cut_from: Option<usize>,
}

/// What a stage spends its time on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Doing {
    Work,
    WaitForRoom,
}

/// An instance's status, but for its counters and the time since it last turned to something else.
#[derive(Debug, Default)]
pub(crate) struct Live {
    pub(crate) status: InstanceStatus,
    doing: Option<(Doing, Instant)>,
    /// Since when a source has been in its present call.
    pub(crate) reading_since: Option<Instant>,
}

impl Live {
    pub(crate) fn turn_to(&mut self, doing: Option<Doing>) {
        let now = Instant::now();
        match std::mem::replace(&mut self.doing, doing.map(|doing| (doing, now))) {
            Some((Doing::Work, since)) => self.status.busy += now - since,
            Some((Doing::WaitForRoom, since)) => self.status.back_pressured += now - since,
            None => {}
        }
    }

    /// `is_dry` if the call gave no record, and the source has none at hand.
    pub(crate) fn end_reading(&mut self, is_dry: bool) {
        let since = self.status.quiet_since;
        self.status.quiet_since = is_dry.then(|| since.unwrap_or_else(|| Clock::default().now()));
        self.reading_since = None;
    }

    pub(crate) fn read(&mut self) -> InstanceStatus {
        self.turn_to(self.doing.map(|(doing, _)| doing));
        let is_held_up = self.reading_since.is_some_and(|since| since.elapsed() > LONG_CALL);
        let quiet_since = self.status.quiet_since.filter(|_| !is_held_up);
        InstanceStatus { at: Clock::default().now(), quiet_since, ..self.status.clone() }
    }

    pub(crate) fn note_leap(
        &mut self,
        trail: &mut Trail,
        records: u64,
        split: impl FnOnce() -> Option<String>,
    ) {
        // A leap that later records have gone beyond was only a gap in the data.
        if let Some(noted) = trail.noted.take_if(|noted| *noted < trail.watermark) {
            self.status.leap.take_if(|leap| leap.to == noted);
        }
        let records_since = records - trail.records_then;
        if records_since > self.status.leap.as_ref().map_or(0, |leap| leap.records_since) && trail.has_leapt()
        {
            let from = Some(trail.before).filter(|before| *before != NO_TIME);
            self.status.leap = Some(Leap { split: split(), from, to: trail.watermark, records_since });
            trail.noted = Some(trail.watermark);
        }
    }
}

/// The last step of a watermark.
pub(crate) struct Trail {
    pub(crate) watermark: i64,
    before: i64,
    records_then: u64,
    /// Where the leap that was published of it went.
    noted: Option<i64>,
}

impl Trail {
    pub(crate) fn at(watermark: i64) -> Self {
        Self { watermark, before: watermark, records_then: 0, noted: None }
    }

    #[inline]
    pub(crate) fn advance(&mut self, watermark: i64, records: u64) {
        if watermark > self.watermark {
            (self.before, self.watermark, self.records_then) = (self.watermark, watermark, records);
        }
    }

    fn has_leapt(&self) -> bool {
        let is_long = self.before != NO_TIME && self.watermark.saturating_sub(self.before) >= DAY_MILLIS;
        let soon = || Clock::default().now() + SKEW_MILLIS;
        is_long || (self.before <= soon() && self.watermark > soon())
    }
}
