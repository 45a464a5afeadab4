//! All that can be seen of a job from outside, for dashboards and progress displays.
//!
//! A [`JobGroup`](crate::JobGroup) has jobs, and [`JobHandle::status`](crate::JobHandle::status) reads one.
//! Workers publish their figures between calls to an operator, never for a record. Times are
//! milliseconds since the epoch.

mod checkpoints;
pub(crate) mod gauge;
mod instance;
mod layout;
pub(crate) mod metrics;
mod usage;
pub(crate) mod waits;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

pub use checkpoints::{CheckpointLog, CheckpointOutcome, CheckpointRecord, Restore};
pub use gauge::{GaugeGuard, GaugeValues, MetricName};
pub use instance::{DeadLetter, InstanceStatus, Leap, SplitStatus};
pub(crate) use instance::{Doing, Live, Trail};
pub use layout::{JobLayout, JobNotes, OperatorLayout, StageLayout};
pub use usage::ProcessUsage;

use crate::log::Notice;
use crate::status::metrics::{RECORDS_OUT, STATE_BYTES, STATE_DISK_BYTES};
use crate::{Error, NO_TIME};

/// The counter of the work that a source has been given, in the unit of [`Source::remaining`](crate::Source::remaining).
/// The runtime counts splits' work itself: this is for a source that reads other sources.
pub const WORK_TOTAL: &str = "workTotal";
/// The counter of the work that a source has done.
pub const WORK_DONE: &str = "workDone";
/// The counter of the records that a source read, if they are not those that it emits.
pub const RECORDS_SCANNED: &str = "numRecordsScanned";
/// The counters of the splits that prefer some hosts, and were given to a worker on one of those or on another.
pub const SPLIT_ASSIGNMENTS: [&str; 2] = ["numLocalSplitAssignments", "numRemoteSplitAssignments"];
/// The gauge of the records that wait outside a source.
pub const PENDING_RECORDS: &str = "pendingRecords";
/// The metric of how old a source's last record was when it left. The runtime works it out, unless the source counts it.
pub const EMIT_LAG: &str = "currentEmitEventTimeLag";

/// A source that has had nothing to read for this long is not behind, however old its last record was.
const CAUGHT_UP_MILLIS: i64 = 2000;

/// A job at one moment. Counts are since it last started or restarted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobStatus {
    /// What does not change.
    pub layout: Arc<JobLayout>,
    /// What it is doing.
    pub phase: Phase,
    /// When it last entered each phase that it has been in.
    pub entered: BTreeMap<Phase, i64>,
    /// When this was read.
    pub now: i64,
    /// How long it has run, or ran.
    pub runtime: Duration,
    /// How often it went back to a checkpoint.
    pub restarts: u64,
    /// The number of key groups, once it has started.
    pub key_groups: Option<u32>,
    /// In the order of [`JobLayout::operators`].
    pub operators: Vec<OperatorStatus>,
    /// Its checkpoints and savepoints.
    pub checkpoints: CheckpointLog,
    /// The latest errors that restarted or ended it, the oldest first.
    pub failures: VecDeque<(i64, Error)>,
    /// Why event time stands still, wherever it does.
    pub stalls: Vec<String>,
    /// Why nothing comes out, while it uses event time and all its sources are quiet.
    pub quiet: Option<String>,
    /// The checkpoint that it was stopped at.
    pub stopped_at: Option<String>,
    /// On process 0, what each other process last took of its machine.
    pub peers: BTreeMap<usize, ProcessUsage>,
    /// The services and stores that it has been waiting for, for over a second.
    pub waits: Vec<String>,
    /// Its latest messages, the oldest first.
    pub notices: Vec<Notice>,
}

/// What a job is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Finding its input, its peers and its checkpoint.
    Starting,
    /// Processing records.
    Running,
    /// Starting again after a failure.
    Restarting,
    /// Its input has ended, in this run or an earlier one.
    Finished,
    /// It was stopped on request, or lost the reader of its output.
    Stopped,
    /// It was cancelled.
    Cancelled,
    /// An error ended it.
    Failed,
}

impl Phase {
    /// Flink's name for it.
    pub fn flink_name(self) -> &'static str {
        match self {
            Self::Starting => "INITIALIZING",
            Self::Running => "RUNNING",
            Self::Restarting => "RESTARTING",
            Self::Finished | Self::Stopped => "FINISHED",
            Self::Cancelled => "CANCELED",
            Self::Failed => "FAILED",
        }
    }

    /// Whether the job is over.
    pub fn is_final(self) -> bool {
        self >= Self::Finished
    }
}

/// An operator at one moment.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OperatorStatus {
    /// By subtask. A process that has not reported yet is missing.
    pub instances: Vec<InstanceStatus>,
    /// How many of a source's splits no worker has started.
    pub waiting_splits: usize,
    /// The work in all the splits that a source has found.
    pub(crate) work: u64,
}

impl OperatorStatus {
    /// A counter, summed over the instances.
    pub fn counter(&self, name: &str) -> u64 {
        self.instances.iter().fold(0, |sum, instance| sum.saturating_add(instance.counter(name)))
    }

    /// The name of the counter of the records that a source has read.
    pub fn read_counter(&self) -> &'static str {
        if self.counter(RECORDS_SCANNED) > 0 { RECORDS_SCANNED } else { RECORDS_OUT }
    }
}

/// As downstream sees it: instances that are idle or have finished count only if all are.
fn lowest_watermark<'a>(instances: impl Iterator<Item = &'a InstanceStatus> + Clone) -> Option<i64> {
    let watermark = |instance: &InstanceStatus| instance.output_watermark.unwrap_or(NO_TIME);
    let lowest = instances.clone().filter(|instance| instance.holds_time()).map(watermark).min();
    lowest.or_else(|| instances.map(watermark).max()).filter(|watermark| *watermark != NO_TIME)
}

impl JobStatus {
    /// When it started.
    pub fn started_at(&self) -> i64 {
        self.entered.get(&Phase::Starting).copied().unwrap_or(self.now)
    }

    /// When it ended.
    pub fn ended_at(&self) -> Option<i64> {
        self.entered.get(&self.phase).copied().filter(|_| self.phase.is_final())
    }

    /// The records that its sources have read.
    pub fn records_read(&self) -> u64 {
        self.those(OperatorLayout::is_source).map(|source| source.counter(source.read_counter())).sum()
    }

    /// The records that have reached its sinks.
    pub fn records_written(&self) -> u64 {
        self.those(|operator| operator.is_sink)
            .map(|sink| sink.counter(crate::status::metrics::RECORDS_IN))
            .sum()
    }

    /// About how much memory its state takes.
    pub fn state_bytes(&self) -> u64 {
        self.operators.iter().map(|operator| operator.counter(STATE_BYTES)).sum()
    }

    /// The size of its state's files on local disk.
    pub fn state_disk_bytes(&self) -> u64 {
        self.operators.iter().map(|operator| operator.counter(STATE_DISK_BYTES)).sum()
    }

    /// How many records wait to be read, if any of its sources can tell.
    pub fn pending_records(&self) -> Option<u64> {
        let pending = self.reading().filter_map(|instance| instance.gauges.get(PENDING_RECORDS));
        pending.map(i64::unsigned_abs).reduce(u64::saturating_add)
    }

    /// The highest [`InstanceStatus::emit_lag`] of the sources that are not quiet, or zero if all are.
    pub fn emit_lag(&self) -> Option<i64> {
        let lag = |instance: &InstanceStatus| {
            let is_quiet = instance.quiet_for() >= CAUGHT_UP_MILLIS;
            instance.emit_lag().map(|lag| if is_quiet { 0 } else { lag.max(0) })
        };
        self.reading().filter_map(lag).max()
    }

    /// The instances of its sources that have not finished.
    fn reading(&self) -> impl Iterator<Item = &InstanceStatus> {
        let all = self.those(OperatorLayout::is_source).flat_map(|source| &source.instances);
        all.filter(|instance| !instance.finished)
    }

    /// The lowest watermark of the operators that make them.
    pub fn watermark(&self) -> Option<i64> {
        lowest_watermark(self.those(|operator| operator.makes_watermarks).flat_map(|maker| &maker.instances))
    }

    /// The share of a bounded job's input that has been read, from 0 to 1, if its sources can tell.
    pub fn progress(&self) -> Option<f64> {
        let sources = || self.those(OperatorLayout::is_source);
        let total: f64 = sources().map(|source| source.work as f64 + source.counter(WORK_TOTAL) as f64).sum();
        let done: f64 = sources().map(|source| source.counter(WORK_DONE) as f64).sum();
        (self.layout.bounded && total > 0.0).then(|| (done / total).min(1.0))
    }

    fn those(&self, wanted: fn(&OperatorLayout) -> bool) -> impl Iterator<Item = &OperatorStatus> + Clone {
        let all = self.layout.operators.iter().zip(&self.operators);
        all.filter(move |(layout, _)| wanted(layout)).map(|(_, status)| status)
    }
}

/// An event time as people read it, in UTC.
pub fn show_time(millis: i64) -> String {
    chrono::DateTime::from_timestamp_millis(millis)
        .map_or_else(|| format!("{millis} ms"), |time| time.format("%Y-%m-%d %H:%M:%S%.f").to_string())
}
