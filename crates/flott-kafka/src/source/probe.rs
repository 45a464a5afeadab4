//! Finds out whether a partition is still the one that has been read.
//!
//! A topic's id decides. Where brokers give none, records that were read are fetched again and compared. One that
//! retention or compaction has removed proves nothing.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use flott_runtime::Result;
use rdkafka::types::RDKafkaRespErr;

use super::Split;
use super::feed::PartitionFeed;
use super::split::{RecordFingerprint, TopicIdentity};
use crate::admin::TopicDescription;
use crate::client::{Connection, Consumer};
use crate::properties::Properties;

const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) enum Comparison {
    /// With what tells the topic from now on.
    Same(TopicIdentity),
    Different,
    /// The partition ends before a record that was read. A leader that was just elected can say so for a moment.
    Shorter,
}

pub(super) struct TopicProbe {
    pub(super) consumer: Arc<Consumer>,
}

impl TopicProbe {
    pub(super) fn new(properties: &Properties) -> Result<Self> {
        let mut config = properties.consumer();
        let one_batch = [("max.partition.fetch.bytes", "16384"), ("queued.min.messages", "1")];
        for (key, value) in one_batch {
            config.set(key, value);
        }
        config.set("isolation.level", "read_uncommitted").set("fetch.wait.max.ms", "10");
        Ok(Self { consumer: Arc::new(Consumer::create(&config)?) })
    }

    /// `None` if the partition's leader does not answer.
    pub(super) fn compare(&self, split: &Split, topic: &TopicDescription) -> Option<Comparison> {
        let TopicIdentity { id, records } = &split.identity;
        if let (Some(known), Some(present)) = (id, &topic.id) {
            return Some(if known == present {
                Comparison::Same(split.identity.clone())
            } else {
                Comparison::Different
            });
        }
        for (index, known) in records.iter().enumerate() {
            if records[..index].contains(known) {
                continue;
            }
            match self.first_record(split, known.offset)? {
                Some(found) if found.offset == known.offset && found != *known => {
                    return Some(Comparison::Different);
                }
                None if self.end(split)? <= known.offset => return Some(Comparison::Shorter),
                _ => {}
            }
        }
        let record = match records.last() {
            _ if topic.id.is_some() => None,
            None if split.next > 0 => self.first_record(split, split.next - 1)?,
            last => last.copied(),
        };
        let id = topic.id.clone().or(id.clone());
        Some(Comparison::Same(TopicIdentity { id, records: record.into_iter().collect() }))
    }

    fn end(&self, split: &Split) -> Option<i64> {
        let ends = self.consumer.handle().fetch_watermarks(&split.topic, split.partition, TIMEOUT);
        ends.ok().map(|(_, end)| end)
    }

    /// The first record at or after `offset`, if the partition has that offset and such a record.
    fn first_record(&self, split: &Split, offset: i64) -> Option<Option<RecordFingerprint>> {
        let at = Split { next: offset, ..split.clone() };
        let (mut feed, start) = (
            PartitionFeed::start(Arc::clone(&self.consumer), &at, Waker::noop().clone()).ok()?,
            Instant::now(),
        );
        while start.elapsed() < TIMEOUT {
            if let Some(record) = feed.take(1).first() {
                return match record.report() {
                    None => Some(Some(RecordFingerprint::of(record))),
                    Some(
                        RDKafkaRespErr::RD_KAFKA_RESP_ERR__PARTITION_EOF
                        | RDKafkaRespErr::RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET,
                    ) => Some(None),
                    Some(_) => None,
                };
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        None
    }
}
