//! Writing topics.
//!
//! At least once, each worker has a producer, and a checkpoint waits for its acknowledgements. Exactly once, a
//! checkpoint holds its records, and each worker writes its own in a [transaction](transactions) when it completes.
//! Without a checkpoint directory process 0 writes them all in one, since nothing could complete a part.

mod builder;
mod record;
mod sender;
mod transactions;
mod writer;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use flott_io::RetryPolicy;
use flott_runtime::{
    Commit, EarlierOutput, Endpoint, Record, RestoredCommit, Result, ShareCommitter, Sink, SinkIdentity, Task,
};
use rdkafka::error::RDKafkaErrorCode;

pub use self::builder::{DeliveryGuarantee, ExpiredMark, KafkaSinkBuilder};
pub use self::record::ProducerRecord;
pub(crate) use self::record::{Outgoing, Partition};
use self::sender::RecordSender;
use self::transactions::{Prepared, TransactionLog, Transactions};
use self::writer::KafkaWriter;
use crate::admin::{ClusterDescription, max_batch_bytes};
use crate::client::Consumer;
use crate::lock;
use crate::properties::{ClientSetup, Properties};
use crate::topics::Topics;

const LIMIT_TIMEOUT: Duration = Duration::from_secs(3);

/// Writes values of `T` to Kafka, for `DataStream::sink_to`.
pub struct KafkaSink<T> {
    destination: Arc<Destination>,
    encoders: Box<EncoderFactory<T>>,
    /// Process 0's.
    transactions: Mutex<Transactions>,
    /// Set once the cluster has answered.
    reached: OnceLock<()>,
}

type EncoderFactory<T> = dyn Fn(&Task) -> Result<Box<dyn Encode<T>>> + Send + Sync;

/// Where and how to write, checked.
pub(crate) struct Destination {
    properties: Properties,
    pub topics: Topics,
    /// `Some` for exactly once.
    ledger: Option<TransactionLog>,
    expired_mark: ExpiredMark,
    max_buffer_bytes: u64,
    /// After how many records, and how long, to write the last record of each key.
    pub compaction: Option<(usize, Duration)>,
    /// The least `max.message.bytes` of the topics, if the cluster tells it for all.
    batch_limit: OnceLock<Option<u64>>,
    /// Whether a transactional producer of this process has reached the cluster.
    has_connected: AtomicBool,
}

impl Destination {
    /// For a producer whose batches the topics take. librdkafka does not split one that a broker refuses.
    fn producer(&self) -> ClientSetup {
        let limit = self.batch_limit.get_or_init(|| {
            let consumer = Consumer::create(&self.properties.consumer()).ok()?;
            let limits = self.topics.names().map(|topic| max_batch_bytes(&consumer, topic, LIMIT_TIMEOUT));
            limits.collect::<Option<Vec<_>>>()?.into_iter().min()
        });
        self.properties.producer(*limit)
    }
}

/// Turns one worker's values into records.
pub(crate) trait Encode<T> {
    fn encode(
        &mut self,
        value: &T,
        timestamp: i64,
        emit: &mut dyn FnMut(Outgoing<'_>) -> Result<()>,
    ) -> Result<()>;
}

impl KafkaSink<()> {
    /// Starts to describe a sink to the cluster that has these brokers, such as `a:9092,b:9092`.
    pub fn builder(bootstrap_servers: &str) -> KafkaSinkBuilder {
        KafkaSinkBuilder::new(bootstrap_servers)
    }
}

impl<T> KafkaSink<T> {
    pub(crate) fn new(
        destination: Arc<Destination>,
        encoders: impl Fn(&Task) -> Result<Box<dyn Encode<T>>> + Send + Sync + 'static,
    ) -> Self {
        let transactions = Mutex::new(Transactions::new(Arc::clone(&destination), None));
        Self { destination, encoders: Box::new(encoders), transactions, reached: OnceLock::new() }
    }
}

impl<T: Record> Sink for KafkaSink<T> {
    type Record = T;
    type Pending = Prepared;
    type Memory = ();
    type Writer = KafkaWriter<T>;

    fn writer(&self, _: &SinkIdentity, task: &Task) -> Result<KafkaWriter<T>> {
        KafkaWriter::new(Arc::clone(&self.destination), (self.encoders)(task)?, task)
    }

    // A sink that has been changed to at least once may still find records in its checkpoint.
    fn commit(&self, (): &mut (), commit: Commit<'_, Prepared>) -> Result<()> {
        lock(&self.transactions).commit(commit.identity, commit.checkpoint, &commit.pending, &|| true)
    }

    fn commits_in_shares(&self) -> bool {
        self.destination.ledger.is_some()
    }

    fn share_committer(&self, subtask: usize) -> Result<ShareCommitter<Prepared>> {
        let mut transactions = Transactions::new(Arc::clone(&self.destination), Some(subtask));
        Ok(Box::new(move |commit| transactions.commit_share(&commit)))
    }

    fn waits_for_commit(&self) -> bool {
        self.destination.ledger.is_some()
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let Destination { properties, topics, .. } = &*self.destination;
        let cluster = ClusterDescription::fetch(properties, topics)?;
        // Where records name their topics, the list or the pattern only says which they may name.
        let topics = topics.only().map_or("topics".to_owned(), |topic| format!("topic '{topic}'"));
        Ok(cluster.add_topic_ids(Endpoint::at(format_args!("{topics} of {}", cluster.name()))))
    }

    // A topic that is not there has no id to compare, and writing to it would make it anew.
    fn find_output(&self, (): &(), _: &RestoredCommit<'_, Prepared>) -> Result<EarlierOutput> {
        let Destination { properties, topics, .. } = &*self.destination;
        let Some(topic) = topics.only() else { return Ok(EarlierOutput::Unknown) };
        // A broker can be behind with its metadata.
        let look = || match ClusterDescription::fetch(properties, topics)
            .map(|mut cluster| cluster.topics.remove(topic))
        {
            Ok(Some(Err(RDKafkaErrorCode::UnknownTopicOrPartition))) => Err(()),
            found => Ok(found.map(|_| EarlierOutput::Unknown)),
        };
        let found = RetryPolicy::fixed(Duration::from_secs(1)).times(3).run(look, |()| true);
        found.unwrap_or_else(|()| Ok(EarlierOutput::Lost(format!("topic '{topic}' does not exist"))))
    }

    fn discard_uncommitted(&self, identity: &SinkIdentity) -> Result<()> {
        if self.reached.get().is_none() {
            RecordSender::new(&self.destination.properties.producer(None))?
                .reach(&self.destination.topics)?;
            self.reached.get_or_init(|| ());
        }
        self.destination
            .ledger
            .iter()
            .try_for_each(|ledger| lock(&self.transactions).begin_run(ledger, identity))
    }
}
