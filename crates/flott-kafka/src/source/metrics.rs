//! A partition's lag and offsets, under the names of Flink's Kafka connector.
//!
//! The reader notes its place once a batch. The lag is worked out when somebody looks, from the end offset that came
//! with the last fetch, so it costs no request.

use std::sync::{Arc, Mutex};

use flott_runtime::status::{GaugeGuard, GaugeValues, MetricName, PENDING_RECORDS};
use flott_runtime::{Clock, Task};

use super::feed::FetchQueue;
use super::group::Commits;
use super::{ConsumerRecord, Split};
use crate::lock;

/// Flink's value for an offset that is not known.
const NO_OFFSET: i64 = -1;
/// After this long without a record, an old last one no longer keeps up the lag of all its worker's partitions.
const QUIET_MILLIS: i64 = 10_000;

pub(super) struct PartitionMetrics {
    progress: Arc<Mutex<Progress>>,
    task: Task,
    _gauges: GaugeGuard,
}

#[derive(Default)]
struct Progress {
    queue: Option<Arc<FetchQueue>>,
    next: i64,
    at_end: bool,
    last_offset: Option<i64>,
    /// When the last record was taken, and how old it was.
    fetch_lag: Option<(i64, i64)>,
    records: i64,
}

impl PartitionMetrics {
    pub(super) fn new(split: &Split, commits: Arc<Mutex<Commits>>, task: &Task) -> Self {
        let progress = Arc::new(Mutex::new(Progress { next: split.next, ..Progress::default() }));
        let (partition, stop, seen) =
            ((split.topic.clone(), split.partition), split.stop, Arc::clone(&progress));
        let labels =
            vec![("topic".into(), split.topic.clone()), ("partition".into(), split.partition.to_string())];
        let of_partition = move |name| MetricName {
            path: format!("KafkaSourceReader.topic.partition.{name}"),
            labels: labels.clone(),
        };
        let read = move |gauges: &mut GaugeValues| {
            let (progress, commits) = (lock(&seen), lock(&commits));
            if let Some(lag) = progress.lag(stop) {
                gauges.add(PENDING_RECORDS, lag);
                gauges.raise("KafkaSourceReader.KafkaConsumer.records-lag-max", lag);
            }
            if let Some((at, lag)) = progress.fetch_lag {
                let is_quiet = progress.is_caught_up() && Clock::default().now() - at > QUIET_MILLIS;
                gauges.raise("currentFetchEventTimeLag", if is_quiet { 0 } else { lag });
            }
            gauges.add("KafkaSourceReader.KafkaConsumer.assigned-partitions", 1);
            gauges.add("KafkaSourceReader.KafkaConsumer.records-consumed-total", progress.records);
            gauges.raise("KafkaSourceReader.commitsSucceeded", commits.succeeded);
            gauges.raise("KafkaSourceReader.commitsFailed", commits.failed);
            gauges.raise(of_partition("currentOffset"), progress.last_offset.unwrap_or(NO_OFFSET));
            gauges.raise(
                of_partition("committedOffset"),
                commits.offsets.get(&partition).copied().unwrap_or(NO_OFFSET),
            );
        };
        Self { progress, task: task.clone(), _gauges: task.gauges(read) }
    }

    /// The queue keeps its client alive, so it must be taken away with its feed.
    pub(super) fn watch(&self, queue: Option<Arc<FetchQueue>>) {
        let before = std::mem::replace(&mut lock(&self.progress).queue, queue);
        drop(before);
    }

    /// Called before these are emitted.
    pub(super) fn note_records(&self, records: &[ConsumerRecord]) {
        let Some(last) = records.last() else { return };
        last.timestamp().into_iter().for_each(|time| self.task.note_event_time(time));
        let (now, mut progress) = (Clock::default().now(), lock(&self.progress));
        progress.fetch_lag = last.timestamp().map(|time| (now, now - time));
        progress.last_offset = Some(last.offset());
        progress.records += records.len() as i64;
    }

    pub(super) fn note_position(&self, next: i64, at_end: bool) {
        let mut progress = lock(&self.progress);
        (progress.next, progress.at_end) = (next, at_end);
    }
}

impl Progress {
    /// What follows the last record then is transactions' markers, or a transaction that is still open.
    fn is_caught_up(&self) -> bool {
        self.at_end && self.queue.as_ref().is_some_and(|queue| queue.is_empty())
    }

    fn lag(&self, stop: Option<i64>) -> Option<i64> {
        let end = self.queue.as_ref()?.end_offset()?.min(stop.unwrap_or(i64::MAX));
        (self.next >= 0).then(|| if self.is_caught_up() { 0 } else { (end - self.next).max(0) })
    }
}
