//! A producer that waits when its queue is full, and remembers the first record that it lost.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use flott_runtime::Result;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer as _};

use super::{Outgoing, Partition};
use crate::client::{Connection, Producer};
use crate::properties::ClientSetup;
use crate::topics::Topics;

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub(super) struct RecordSender {
    pub producer: Arc<Producer>,
    partition_counts: HashMap<String, i32>,
}

impl RecordSender {
    pub(super) fn new(config: &ClientSetup) -> Result<Self> {
        Ok(Self { producer: Arc::new(Producer::create(config)?), partition_counts: HashMap::new() })
    }

    /// Fails unless the cluster answers, and has or creates the topics that are named.
    pub(super) fn reach(&mut self, topics: &Topics) -> Result<()> {
        if let Topics::Matching(..) = topics {
            self.producer.partition_counts(None)?;
        }
        topics.names().try_for_each(|topic| self.partition_count(topic).map(drop))
    }

    pub(super) fn partition_count(&mut self, topic: &str) -> Result<i32> {
        if !self.partition_counts.contains_key(topic) {
            self.partition_counts.extend(self.producer.partition_counts(Some(topic))?);
        }
        Ok(self.partition_counts.get(topic).map_or(1, |&count| count.max(1)))
    }

    pub(super) fn send(&mut self, outgoing: &Outgoing<'_>) -> Result<()> {
        let mut record = BaseRecord::<[u8], [u8]>::to(outgoing.topic);
        record.partition = match outgoing.partition {
            Partition::ByKey => None,
            Partition::Exactly(partition) => Some(partition),
            Partition::OfWorker(worker) => Some(worker as i32 % self.partition_count(outgoing.topic)?),
        };
        (record.key, record.payload, record.timestamp) = (outgoing.key, outgoing.value, outgoing.timestamp);
        if !outgoing.headers.is_empty() {
            let add =
                |all: OwnedHeaders, &(key, value)| all.insert(Header::<&[u8]> { key, value: Some(value) });
            record.headers = Some(outgoing.headers.iter().fold(OwnedHeaders::new(), add));
        }
        let mut pause = SHORTEST_PAUSE;
        while let Err((error, unsent)) = self.producer.send(record) {
            if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                self.check()?;
                return Err(self
                    .producer
                    .watch()
                    .failure(format_args!("write to topic '{}'", outgoing.topic), &error));
            }
            record = unsent;
            self.wait(&mut pause)?;
        }
        Ok(())
    }

    /// Fails if a record has been lost, which one is after `delivery.timeout.ms`.
    pub(super) fn check(&self) -> Result<()> {
        self.producer.listen();
        self.producer.watch().warn_if_down();
        self.producer.watch().check_delivered()
    }

    pub(super) fn is_flushed(&self) -> bool {
        self.producer.in_flight_count() == 0
    }

    /// Waits until every record has been acknowledged.
    pub(super) fn flush(&self) -> Result<()> {
        let mut pause = SHORTEST_PAUSE;
        while !self.is_flushed() {
            self.wait(&mut pause)?;
        }
        self.check()
    }

    fn wait(&self, pause: &mut Duration) -> Result<()> {
        std::thread::sleep(*pause);
        *pause = (*pause * 5 / 4).min(LONGEST_PAUSE);
        self.check()
    }
}
