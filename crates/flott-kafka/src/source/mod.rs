//! Reading topics. A partition is a split, and its offset lives in the checkpoint.

mod background;
mod builder;
mod discovery;
mod feed;
mod group;
mod metrics;
mod monitor;
mod probe;
mod reader;
mod record;
mod resume;
mod split;

use std::sync::Arc;
use std::time::Duration;

use flott_runtime::{Endpoint, Record, Result, Source, SourceBehaviour, SplitOutput, Task};

pub use self::builder::KafkaSourceBuilder;
use self::discovery::Discovered;
pub use self::discovery::Offsets;
use self::feed::Feeds;
use self::group::ConsumerGroup;
use self::monitor::TopicMonitor;
use self::reader::PartitionReader;
pub use self::record::ConsumerRecord;
pub(crate) use self::split::Split;
use crate::properties::Properties;
use crate::topics::Topics;

/// The records of Kafka's topics as values of `T`, for `Environment::from_source`.
///
/// Each has its Kafka timestamp as its event time, unless the watermark strategy gives another.
pub struct KafkaSource<T> {
    subscription: Arc<Subscription>,
    decoders: Box<DecoderFactory<T>>,
    feeds: Arc<Feeds>,
    monitor: Arc<TopicMonitor>,
    group: Arc<ConsumerGroup>,
}

type DecoderFactory<T> = dyn Fn(&Split, &Task) -> Result<Box<dyn Decode<T>>> + Send + Sync;

/// What to read, checked.
pub(crate) struct Subscription {
    properties: Properties,
    topics: Topics,
    start: Offsets,
    stop: Option<Offsets>,
    discovery_interval: Option<Duration>,
    /// A topic that was made again is read from its beginning, and does not fail the job.
    reads_recreated: bool,
}

/// Turns one partition's records into a stream's.
pub(crate) trait Decode<T>: Send {
    fn decode(&mut self, records: &[ConsumerRecord], out: &mut dyn SplitOutput<T>) -> Result<()>;
}

impl Subscription {
    pub(crate) fn is_bounded(&self) -> bool {
        self.stop.is_some()
    }
}

impl KafkaSource<()> {
    /// Starts to describe a source from the cluster that has these brokers, such as `a:9092,b:9092`.
    pub fn builder(bootstrap_servers: &str) -> KafkaSourceBuilder {
        KafkaSourceBuilder::new(bootstrap_servers)
    }
}

impl<T> KafkaSource<T> {
    pub(crate) fn new(
        subscription: Arc<Subscription>,
        decoders: impl Fn(&Split, &Task) -> Result<Box<dyn Decode<T>>> + Send + Sync + 'static,
    ) -> Self {
        let (feeds, group) =
            (Feeds::new(&subscription.properties), ConsumerGroup::new(&subscription.properties));
        let monitor = TopicMonitor::new(Arc::clone(&subscription));
        Self {
            subscription,
            decoders: Box::new(decoders),
            feeds: Arc::new(feeds),
            monitor,
            group: Arc::new(group),
        }
    }
}

impl<T: Record> Source for KafkaSource<T> {
    type Record = T;
    type Split = Split;
    type Discovered = Discovered;
    type Reader = PartitionReader<T>;

    fn behaviour(&self) -> SourceBehaviour {
        let Subscription { properties, stop, discovery_interval, .. } = &*self.subscription;
        // Without an end, aligning would let one empty partition stall all the others for good.
        let mut behaviour =
            if stop.is_some() { SourceBehaviour::bounded() } else { SourceBehaviour::unbounded() };
        behaviour.on_demand = false;
        behaviour.discovery_interval = *discovery_interval;
        behaviour.acknowledges = properties.commit_on_checkpoint;
        behaviour
    }

    fn discover(&self, discovered: &mut Discovered, _parallelism: usize) -> Result<Vec<Split>> {
        self.subscription.discover(discovered)
    }

    fn endpoint(&self) -> Result<Endpoint> {
        self.subscription.endpoint()
    }

    fn check_unchanged(&self, discovered: &Discovered) -> Result<()> {
        self.subscription.check_restored(discovered)
    }

    fn resume(
        &self,
        discovered: &mut Discovered,
        splits: &mut [Split],
        _: usize,
    ) -> Result<Option<Vec<Split>>> {
        self.check_unchanged(discovered)?;
        self.subscription.check_splits(splits)?;
        self.subscription.discover_on_resume(discovered)
    }

    fn acknowledge(&self, mut positions: Vec<Split>) {
        positions
            .retain(|split| self.subscription.topics.contains(&split.topic).is_ok_and(|is_read| is_read));
        if !positions.is_empty() {
            self.group.commit_and_wait(positions);
        }
    }

    fn describe(&self, split: &Split) -> String {
        let stop = split.stop.map(|stop| format!(" of {stop}")).unwrap_or_default();
        format!("{}, offset {}{stop}", split.name(), split.next)
    }

    fn remaining(&self, split: &Split) -> u64 {
        split.stop.map_or(0, |stop| stop.saturating_sub(split.next).max(0).unsigned_abs())
    }

    fn open(&self, split: Split, _watermark: i64, task: &Task) -> Result<PartitionReader<T>> {
        let decoder = (self.decoders)(&split, task)?;
        PartitionReader::open(split, decoder, self, task)
    }
}
