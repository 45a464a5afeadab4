//! Describes a sink.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use flott_runtime::{BoxError, Error, Result};

use super::transactions::TransactionLog;
use super::{Destination, Encode, KafkaSink, Outgoing, ProducerRecord};
use crate::properties::Properties;
use crate::topics::{Topics, check_name};

/// What becomes of the records since the last checkpoint when a job fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeliveryGuarantee {
    /// Promises nothing, and works as [`AtLeastOnce`](Self::AtLeastOnce) does.
    None,
    /// They are written again.
    #[default]
    AtLeastOnce,
    /// A consumer with `isolation.level=read_committed` sees each once, when its checkpoint has completed.
    ExactlyOnce,
}

/// What to do with a restored checkpoint's records if Kafka no longer knows whether they were written.
///
/// That knowledge is a group's offset, which expires after the broker's `offsets.retention.minutes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExpiredMark {
    /// The job does not start.
    #[default]
    Fail,
    /// They count as written, as they are if the job went on or stopped in order after that checkpoint.
    Skip,
    /// They are written, perhaps for the second time.
    Write,
}

/// Describes a [`KafkaSink`].
#[derive(Clone)]
#[must_use]
pub struct KafkaSinkBuilder {
    properties: BTreeMap<String, String>,
    topics: Vec<String>,
    pattern: Option<String>,
    guarantee: DeliveryGuarantee,
    prefix: Option<String>,
    expired_mark: ExpiredMark,
    max_buffer_bytes: u64,
}

impl KafkaSinkBuilder {
    pub(super) fn new(bootstrap_servers: &str) -> Self {
        Self {
            properties: [("bootstrap.servers".to_owned(), bootstrap_servers.to_owned())].into(),
            topics: Vec::new(),
            pattern: None,
            guarantee: DeliveryGuarantee::default(),
            prefix: None,
            expired_mark: ExpiredMark::default(),
            max_buffer_bytes: 1 << 30,
        }
    }

    /// Writes to this topic. With several, each record [names](ProducerRecord::with_topic) one of them.
    pub fn topic(mut self, topic: &str) -> Self {
        self.topics.push(topic.to_owned());
        self
    }

    /// Lets each record [name](ProducerRecord::with_topic) any topic that matches a regular expression.
    pub fn topic_pattern(self, pattern: &str) -> Self {
        Self { pattern: Some(pattern.to_owned()), ..self }
    }

    /// Gives this guarantee, and not at least once.
    pub fn delivery_guarantee(self, guarantee: DeliveryGuarantee) -> Self {
        Self { guarantee, ..self }
    }

    /// Starts the transactional id, and the name of the group that keeps the marks. Exactly once needs it.
    pub fn transactional_id_prefix(self, prefix: &str) -> Self {
        Self { prefix: Some(prefix.to_owned()), ..self }
    }

    /// Does this, and does not fail, when a restored checkpoint is older than Kafka's memory of it.
    pub fn on_expired_mark(self, expired_mark: ExpiredMark) -> Self {
        Self { expired_mark, ..self }
    }

    /// Fails when a worker holds more than this for one exactly-once checkpoint, and not than 1 GiB.
    pub fn max_buffer_bytes(self, bytes: u64) -> Self {
        Self { max_buffer_bytes: bytes, ..self }
    }

    /// Sets a property of the client, such as `compression.type`.
    pub fn property(mut self, key: &str, value: &str) -> Self {
        self.properties.insert(key.to_owned(), value.to_owned());
        self
    }

    /// A sink that writes the record that `serialize` makes of each value. An error fails the job.
    pub fn build<T: 'static>(
        self,
        serialize: impl Fn(&T) -> Result<ProducerRecord, BoxError> + Send + Sync + 'static,
    ) -> Result<KafkaSink<T>> {
        let serialize = Arc::new(serialize);
        Ok(KafkaSink::new(Arc::new(self.destination()?), move |_| {
            Ok(Box::new(EachValue(Arc::clone(&serialize))))
        }))
    }

    pub(crate) fn destination(self) -> Result<Destination> {
        let Self { properties, topics, pattern, guarantee, prefix, expired_mark, max_buffer_bytes } = self;
        let (properties, topics) = (Properties::new(properties)?, Topics::new(topics, pattern)?);
        let mut ledger = None;
        if guarantee == DeliveryGuarantee::ExactlyOnce {
            let prefix =
                prefix.ok_or_else(|| Error::invalid("exactly once needs 'sink.transactional-id-prefix'"))?;
            let topic = topics.names().next().map_or_else(|| format!("{prefix}-marks"), str::to_owned);
            check_name(&topic)?;
            ledger = Some(TransactionLog { prefix, topic });
        }
        Ok(Destination {
            properties,
            topics,
            ledger,
            expired_mark,
            max_buffer_bytes,
            compaction: None,
            batch_limit: OnceLock::new(),
            has_connected: false.into(),
        })
    }
}

struct EachValue<F>(Arc<F>);

impl<T, F: Fn(&T) -> Result<ProducerRecord, BoxError>> Encode<T> for EachValue<F> {
    fn encode(
        &mut self,
        value: &T,
        timestamp: i64,
        emit: &mut dyn FnMut(Outgoing<'_>) -> Result<()>,
    ) -> Result<()> {
        let record = self.0(value).map_err(Error::user)?;
        let mut outgoing = record.lend();
        outgoing.timestamp = outgoing.timestamp.or(Some(timestamp).filter(|millis| *millis > 0));
        emit(outgoing)
    }
}
