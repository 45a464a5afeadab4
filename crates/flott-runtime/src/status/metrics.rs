//! What operators count while a job runs.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::status::gauge::GaugeRegistry;
use crate::status::{InstanceStatus, Live, ProcessUsage};
use crate::{NodeId, lock, log};

pub(crate) const RECORDS_IN: &str = "numRecordsIn";
pub(crate) const RECORDS_OUT: &str = "numRecordsOut";
pub(crate) const LATE_RECORDS: &str = "numLateRecordsDropped";
pub(crate) const SPLITS_PROCESSED: &str = "numSplitsProcessed";
pub(crate) const STATE_BYTES: &str = "stateBytes";
pub(crate) const STATE_DISK_BYTES: &str = "stateDiskBytes";

/// A number that an operator counts up. Its clones share the count.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Counts `n` more.
    pub fn add(&self, n: u64) {
        self.0.fetch_add(n, Ordering::Relaxed);
    }

    /// The count so far.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Replaces the count, for a figure that also falls.
    pub fn set(&self, n: u64) {
        self.0.store(n, Ordering::Relaxed);
    }
}

/// The live counters of one instance of an operator.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    named: Mutex<BTreeMap<String, (Counter, Option<String>)>>,
    live: Mutex<Live>,
    pub(crate) gauges: Arc<GaugeRegistry>,
}

impl Counters {
    pub(crate) fn get(&self, name: &str, loss: Option<&str>) -> Counter {
        let mut counters = lock(&self.named);
        counters
            .entry(name.to_owned())
            .or_insert_with(|| (Counter::default(), loss.map(Into::into)))
            .0
            .clone()
    }

    /// What the instance publishes beside its counters.
    pub(crate) fn live(&self) -> MutexGuard<'_, Live> {
        lock(&self.live)
    }

    fn status(&self, subtask: usize) -> InstanceStatus {
        let status = self.live().read();
        let counters =
            lock(&self.named).iter().map(|(name, (counter, _))| (name.clone(), counter.get())).collect();
        InstanceStatus { subtask, counters, gauges: self.gauges.read(), ..status }
    }

    pub(crate) fn add_to(&self, metrics: &mut OperatorMetrics) {
        for (name, (counter, loss)) in lock(&self.named).iter() {
            *metrics.counters.entry(name.clone()).or_default() += counter.get();
            if let Some(loss) = loss {
                metrics.losses.insert(name.clone(), loss.clone());
            }
        }
    }
}

/// The live counters of all operators in one process.
#[derive(Debug, Default)]
pub(crate) struct CounterTable(Vec<(String, Instances)>);

/// For each thread that runs an operator, its subtask and its counters.
type Instances = Vec<(usize, Arc<Counters>)>;

impl CounterTable {
    /// Takes each operator's name, and its subtasks in this process.
    pub(crate) fn new<S: Iterator<Item = usize>>(operators: impl Iterator<Item = (String, S)>) -> Self {
        let instances = |subtasks: S| subtasks.map(|subtask| (subtask, Arc::default())).collect();
        Self(operators.map(|(name, subtasks)| (name, instances(subtasks))).collect())
    }

    pub(crate) fn of(&self, node: NodeId, thread: usize) -> Arc<Counters> {
        Arc::clone(&self.0[node.0].1[thread].1)
    }

    /// The workers are gone, so they are neither busy nor held up any more.
    pub(crate) fn stop_clocks(&self) {
        let instances = self.0.iter().flat_map(|(_, instances)| instances);
        instances.for_each(|(_, counters)| counters.live().turn_to(None));
    }

    pub(crate) fn read(&self) -> Vec<OperatorMetrics> {
        let sum = |(name, instances): &(String, Instances)| {
            let mut metrics = OperatorMetrics::named(name);
            for (subtask, counters) in instances {
                counters.add_to(&mut metrics);
                metrics.instances.push(counters.status(*subtask));
            }
            metrics
        };
        self.0.iter().map(sum).collect()
    }
}

/// One operator's counts, summed over its parallel instances.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OperatorMetrics {
    name: String,
    counters: BTreeMap<String, u64>,
    /// What each counter of records that did not reach the result means.
    losses: BTreeMap<String, String>,
    pub(crate) instances: Vec<InstanceStatus>,
}

impl OperatorMetrics {
    pub(crate) fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// The operator's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A counter by its name, such as `numRecordsIn`. One that was never counted is zero.
    pub fn counter(&self, name: &str) -> u64 {
        self.counters.get(name).copied().unwrap_or(0)
    }

    /// Flink's `numRecordsIn`.
    pub fn num_records_in(&self) -> u64 {
        self.counter(RECORDS_IN)
    }

    /// Flink's `numRecordsOut`.
    pub fn num_records_out(&self) -> u64 {
        self.counter(RECORDS_OUT)
    }

    /// Flink's `numLateRecordsDropped`.
    pub fn num_late_records_dropped(&self) -> u64 {
        self.counter(LATE_RECORDS)
    }

    /// Flink's `numSplitsProcessed`, for a source.
    pub fn num_splits_processed(&self) -> u64 {
        self.counter(SPLITS_PROCESSED)
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (name, count) in &other.counters {
            *self.counters.entry(name.clone()).or_default() += count;
        }
        self.losses.extend(other.losses.clone());
        self.instances.extend(other.instances.iter().cloned());
    }

    /// The counters of lost records that are above zero, as (name, count, meaning).
    pub(crate) fn losses(&self) -> impl Iterator<Item = (&str, u64, &str)> {
        let all = self.losses.iter().map(|(name, what)| (name.as_str(), self.counter(name), what.as_str()));
        all.filter(|(_, count, _)| *count > 0)
    }

    /// Warns of the records that this operator dropped or skipped.
    pub(crate) fn report_losses(&self) {
        for (_, count, what) in self.losses() {
            log::warn(format_args!("{}: {count} {what}", self.name));
        }
    }
}

/// What a process of a cluster tells process 0 of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PeerMetrics {
    pub(crate) operators: Vec<OperatorMetrics>,
    pub(crate) usage: Option<ProcessUsage>,
}

/// A job's counts since it last started or restarted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobMetrics {
    pub(crate) operators: Vec<OperatorMetrics>,
    pub(crate) runtime: Duration,
    pub(crate) checkpoints: u64,
    pub(crate) restarts: u64,
}

impl JobMetrics {
    /// Every operator, in the order in which they were added to the job.
    pub fn operators(&self) -> &[OperatorMetrics] {
        &self.operators
    }

    /// The first operator of this name.
    pub fn operator(&self, name: &str) -> Option<&OperatorMetrics> {
        self.operators.iter().find(|operator| operator.name == name)
    }

    /// How long the job has run.
    pub fn runtime(&self) -> Duration {
        self.runtime
    }

    /// How many checkpoints this run has stored.
    pub fn completed_checkpoints(&self) -> u64 {
        self.checkpoints
    }

    /// How often this run went back to a checkpoint after a failure.
    pub fn restarts(&self) -> u64 {
        self.restarts
    }
}
