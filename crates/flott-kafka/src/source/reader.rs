//! Reads one partition on a worker.

use std::sync::Arc;

use flott_runtime::{Error, ErrorKind, ReadStatus, Result, SplitOutput, SplitReader, Task, log, millis};
use rdkafka::bindings::{RD_KAFKA_OFFSET_BEGINNING, RD_KAFKA_OFFSET_END};
use rdkafka::types::RDKafkaRespErr;

use super::feed::{Feeds, PartitionFeed};
use super::group::ConsumerGroup;
use super::metrics::PartitionMetrics;
use super::monitor::{PartitionCheck, TopicStatus};
use super::{ConsumerRecord, Decode, KafkaSource, Split, Subscription};
use crate::properties::Reset;
use crate::topics::Topics;

const MAX_BATCH_RECORDS: usize = 8192;

/// Reads one partition of a [`KafkaSource`].
pub struct PartitionReader<T> {
    split: Split,
    subscription: Arc<Subscription>,
    feeds: Arc<Feeds>,
    /// `None` while there is nothing to read.
    feed: Option<PartitionFeed>,
    /// `None` if the partition is not read at all: it had reached its end, or the job no longer names its topic.
    check: Option<PartitionCheck>,
    /// What to do once the topic is known to be the same.
    interruption: Option<Interruption>,
    decoder: Box<dyn Decode<T>>,
    /// The last word from the broker was that the partition has no more.
    at_end: bool,
    /// The next offset was gone, and where reading goes on is not known yet.
    resetting: bool,
    auto_commit: Option<AutoCommit>,
    metrics: PartitionMetrics,
    task: Task,
}

#[derive(Clone, Copy)]
enum Interruption {
    /// The partition does not have the next offset.
    Gap,
    /// The brokers did not know the partition.
    Unknown,
    /// The stopping offset has been reached.
    End,
}

struct AutoCommit {
    group: Arc<ConsumerGroup>,
    interval: i64,
    due: i64,
    committed: i64,
}

impl<T> PartitionReader<T> {
    pub(super) fn open(
        split: Split,
        decoder: Box<dyn Decode<T>>,
        source: &KafkaSource<T>,
        task: &Task,
    ) -> Result<Self> {
        let properties = &source.subscription.properties;
        let auto_commit = properties.auto_commit.map(|interval| AutoCommit {
            group: Arc::clone(&source.group),
            interval: millis(interval),
            due: task.clock().now().saturating_add(millis(interval)),
            committed: split.next,
        });
        let is_read = split.stop.is_none_or(|stop| split.next < stop)
            && source.subscription.topics.contains(&split.topic)?;
        let feed = is_read.then(|| source.feeds.open(&split, task.waker())).transpose()?;
        let metrics = PartitionMetrics::new(&split, source.group.commits(), task);
        metrics.watch(feed.as_ref().map(PartitionFeed::queue));
        if properties.commit_on_checkpoint && task.subtask() > 0 {
            source.group.follow(&split);
        }
        Ok(Self {
            feed,
            metrics,
            check: is_read.then(|| source.monitor.add(split.clone(), task.waker().clone())),
            split,
            subscription: Arc::clone(&source.subscription),
            feeds: Arc::clone(&source.feeds),
            interruption: None,
            decoder,
            at_end: false,
            resetting: false,
            auto_commit,
            task: task.clone(),
        })
    }

    fn stop(&self) -> i64 {
        self.split.stop.unwrap_or(i64::MAX)
    }

    fn read(&mut self, mut fetched: &[ConsumerRecord], out: &mut dyn SplitOutput<T>) -> Result<()> {
        while let Some(first) = fetched.first().filter(|_| self.split.next < self.stop()) {
            match first.report() {
                None => {}
                // This also passes the markers and the aborted records at a partition's end.
                Some(RDKafkaRespErr::RD_KAFKA_RESP_ERR__PARTITION_EOF) => {}
                Some(RDKafkaRespErr::RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) => {
                    self.interrupt(Interruption::Gap);
                    break;
                }
                Some(
                    RDKafkaRespErr::RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION
                    | RDKafkaRespErr::RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC
                    | RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART
                    | RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID,
                ) => {
                    self.interrupt(Interruption::Unknown);
                    break;
                }
                Some(_) => {
                    let why = String::from_utf8_lossy(first.value().unwrap_or_default());
                    return Err(Error::io(
                        format_args!("cannot read {}", self.split.name()),
                        why.into_owned(),
                    ));
                }
            }
            self.arrive_at(first.offset());
            self.at_end = first.report().is_some();
            let stop = self.stop();
            let count = fetched.iter().take_while(|it| it.report().is_none() && it.offset() < stop).count();
            if let Some(last) = fetched[..count].last() {
                self.metrics.note_records(&fetched[..count]);
                self.decoder.decode(&fetched[..count], out)?;
                self.split.next = last.offset() + 1;
                self.check.iter().for_each(|check| check.note_read(last));
            }
            fetched = &fetched[count.max(1)..];
        }
        Ok(())
    }

    /// A topic that was made again looks like any of these, so the topic is checked first.
    fn interrupt(&mut self, interruption: Interruption) {
        self.interruption = Some(interruption);
        self.check.iter().for_each(PartitionCheck::request);
    }

    /// Acts on what is known of the topic. `None` if reading goes on.
    fn heed(&mut self, status: TopicStatus) -> Result<Option<ReadStatus>> {
        let Subscription { topics, stop, reads_recreated, .. } = &*self.subscription;
        let name = || self.split.name();
        let may_vanish = *reads_recreated || stop.is_none() && matches!(topics, Topics::Matching(..));
        match (status, self.interruption) {
            (TopicStatus::Same, None) if self.feed.is_some() => {}
            (TopicStatus::Same | TopicStatus::Deleted, Some(Interruption::End)) => {
                self.auto_commit(true);
                return Ok(Some(ReadStatus::Finished));
            }
            (TopicStatus::Same, Some(Interruption::Gap)) if self.feed.is_some() => self.pass_gap()?,
            (TopicStatus::Same, _) => self.reopen()?,
            (TopicStatus::Failed(error), _) => return Err(error),
            (TopicStatus::Deleted, _) if !may_vanish => {
                return Err(Error::io(format_args!("cannot read {}", name()), "the topic has been deleted"));
            }
            (TopicStatus::Recreated(_) | TopicStatus::PartitionGone, _) if !reads_recreated => {
                return Err(self.subscription.recreated(&self.split));
            }
            (TopicStatus::Deleted | TopicStatus::PartitionGone, _) => {
                self.metrics.watch(None);
                if self.feed.take().is_some() {
                    let offset = self.split.next;
                    log::warn(format_args!("{} has been deleted; it was read up to offset {offset}", name()));
                }
                return Ok(Some(ReadStatus::Idle));
            }
            (TopicStatus::Recreated(id), _) => {
                log::warn(format_args!("{} was made again, and is read from its beginning", name()));
                self.check.iter().for_each(|check| check.adopt(id.clone()));
                self.split.next = RD_KAFKA_OFFSET_BEGINNING.into();
                self.reopen()?;
            }
        }
        self.interruption = None;
        Ok(None)
    }

    fn reopen(&mut self) -> Result<()> {
        self.metrics.watch(None);
        (self.feed, self.at_end, self.resetting) = (None, false, false);
        self.feed = Some(self.feeds.open(&self.split, self.task.waker())?);
        self.metrics.watch(self.feed.as_ref().map(PartitionFeed::queue));
        Ok(())
    }

    fn arrive_at(&mut self, offset: i64) {
        let offset = offset.min(self.stop());
        if std::mem::take(&mut self.resetting) {
            let (name, lost) = (self.split.name(), self.split.next);
            log::warn(format_args!("{name} has no offset {lost}; reading goes on at {offset}"));
            let skipped =
                self.task.loss_counter("numOffsetsSkipped", "offsets were skipped by 'auto.offset.reset'");
            skipped.add((offset - lost).try_into().unwrap_or(0));
        }
        self.split.next = offset;
    }

    fn pass_gap(&mut self) -> Result<()> {
        let offset = match self.subscription.properties.reset {
            Some(Reset::Earliest) => RD_KAFKA_OFFSET_BEGINNING,
            Some(Reset::Latest) => RD_KAFKA_OFFSET_END,
            None => {
                let message = format!(
                    "{} has no offset {}: retention has removed it, or the partition ends before it. To go on \
                     in spite of the gap, set the Kafka property 'auto.offset.reset' to 'earliest' or 'latest'",
                    self.split.name(),
                    self.split.next
                );
                return Err(Error::new(ErrorKind::BadInput, message));
            }
        };
        (self.resetting, self.at_end) = (true, false);
        self.feed.iter_mut().try_for_each(|feed| feed.fetch_from(offset.into()))
    }

    /// When to come back for an offset that is still to be committed.
    fn auto_commit(&mut self, is_finished: bool) -> Option<i64> {
        let auto = self.auto_commit.as_mut().filter(|auto| auto.committed != self.split.next)?;
        let now = self.task.clock().now();
        if is_finished {
            auto.group.commit_and_wait(vec![self.split.clone()]);
        } else if now >= auto.due {
            auto.group.commit(vec![self.split.clone()]);
        } else {
            return Some(auto.due);
        }
        (auto.committed, auto.due) = (self.split.next, now.saturating_add(auto.interval));
        None
    }
}

impl<T: 'static> SplitReader for PartitionReader<T> {
    type Record = T;
    type Split = Split;

    fn poll(&mut self, budget: usize, out: &mut dyn SplitOutput<T>) -> Result<ReadStatus> {
        let Some(check) = &self.check else {
            return Ok(if self.split.stop.is_some() { ReadStatus::Finished } else { ReadStatus::Idle });
        };
        let Some(status) = check.status() else {
            self.feed.iter().for_each(PartitionFeed::warn_if_down);
            return Ok(ReadStatus::Busy);
        };
        if let Some(status) = self.heed(status)? {
            return Ok(status);
        }
        let feed =
            self.feed.as_mut().ok_or_else(|| Error::internal("a partition that is read has no feed"))?;
        let fetched = feed.take(budget.clamp(1, MAX_BATCH_RECORDS));
        if fetched.is_empty() {
            feed.warn_if_down();
        }
        self.metrics.note_position(self.split.next, self.at_end && fetched.is_empty());
        self.read(&fetched, out)?;
        self.metrics.note_position(self.split.next, self.at_end);
        if self.split.next >= self.stop() {
            self.interrupt(Interruption::End);
        }
        Ok(match self.auto_commit(false) {
            _ if !fetched.is_empty() => ReadStatus::More,
            // A partition whose records are on their way is not idle.
            _ if !self.at_end => ReadStatus::Busy,
            Some(time) => ReadStatus::PendingUntil(time),
            None => ReadStatus::Pending,
        })
    }

    fn position(&self) -> Split {
        let identity =
            self.check.as_ref().map_or_else(|| self.split.identity.clone(), PartitionCheck::identity);
        Split { identity, ..self.split.clone() }
    }
}
