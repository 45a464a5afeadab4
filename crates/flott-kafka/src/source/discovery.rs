//! Finds partitions, and the offsets at which to start and stop.

use std::collections::{BTreeMap, BTreeSet};

use flott_runtime::{Error, ErrorKind, Result, log};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use serde::{Deserialize, Serialize};

use super::split::TopicIdentity;
use super::{Split, Subscription};
use crate::admin::describe_topics;
use crate::client::{Connection, Consumer, OffsetMap, committed_offsets, offset_list, offsets_in};
use crate::properties::Reset;
use crate::topics::Topics;

/// A place in every partition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Offsets {
    /// The oldest record that is kept.
    Earliest,
    /// After the newest record.
    Latest,
    /// What the group has committed. Where it has nothing, the property `auto.offset.reset` decides a start,
    /// and without that the job fails.
    Committed,
    /// The first record at or after this time, in milliseconds since 1970, or else the partition's end.
    Timestamp(i64),
    /// By topic and partition. Any other partition has the group's offset, or else its earliest.
    Specific(BTreeMap<(String, i32), i64>),
}

/// The partitions that have been made splits. Checkpoints store it.
#[derive(Default, Serialize, Deserialize)]
pub struct Discovered {
    /// Whether the starting offsets have been applied.
    started: bool,
    /// Each with its stopping offset, so that a finished job can tell that there is more to read.
    partitions: BTreeMap<(String, i32), Option<i64>>,
}

impl Discovered {
    pub(super) fn topics(&self) -> BTreeSet<&str> {
        self.partitions.keys().map(|(topic, _)| topic.as_str()).collect()
    }

    fn add(&mut self, splits: &[Split]) {
        self.partitions
            .extend(splits.iter().map(|split| ((split.topic.clone(), split.partition), split.stop)));
    }
}

impl Subscription {
    pub(super) fn discover(&self, discovered: &mut Discovered) -> Result<Vec<Split>> {
        let splits = match self.new_splits(discovered) {
            Err(error) if discovered.started && error.kind() == ErrorKind::Io => {
                log::warn(error.context("new partitions will be looked for later"));
                Vec::new()
            }
            splits => splits?,
        };
        if !discovered.started && splits.is_empty() {
            log::warn(format_args!("no topic matches {}", self.topics));
        }
        discovered.started = true;
        discovered.add(&splits);
        Ok(splits)
    }

    /// The splits of the topics that an edit may have added, if no discovery is going to find them.
    pub(super) fn discover_on_resume(&self, discovered: &mut Discovered) -> Result<Option<Vec<Split>>> {
        if self.is_bounded() || self.discovery_interval.is_some() {
            return Ok(None);
        }
        let (mut splits, known) = (self.new_splits(discovered)?, discovered.topics());
        splits.retain(|split| !known.contains(&*split.topic));
        discovered.add(&splits);
        Ok(Some(splits))
    }

    /// Fails unless the cluster answers, and has the topics that are named.
    pub(super) fn reach(&self) -> Result<()> {
        OffsetLookup::new(self, None)?.partitions().map(drop)
    }

    fn new_splits(&self, discovered: &Discovered) -> Result<Vec<Split>> {
        let start = if discovered.started { &Offsets::Earliest } else { &self.start };
        let uses_group = |offsets| matches!(offsets, &Offsets::Committed | &Offsets::Specific(_));
        let group =
            self.properties.group.as_deref().filter(|_| self.stop.iter().chain([start]).any(uses_group));
        let lookup = OffsetLookup::new(self, group)?;
        let mut partitions = lookup.partitions()?;
        partitions.retain(|partition| !discovered.partitions.contains_key(partition));
        // The ids come before the offsets, so that a topic that is made again in between is noticed.
        let described =
            describe_topics(&lookup.consumer, partitions.iter().map(|(topic, _)| topic.as_str()))?;
        let starts = lookup.resolve(start, &partitions, self.properties.reset)?;
        let stops = self.stop.as_ref().map(|stop| lookup.resolve(stop, &partitions, None)).transpose()?;
        let splits = starts.into_iter().map(|(key, next)| {
            let stop = stops.as_ref().map(|stops| stops[&key]);
            let id = described.get(&key.0).and_then(|topic| topic.as_ref().ok()?.id.clone());
            Split {
                topic: key.0,
                partition: key.1,
                next,
                stop,
                identity: TopicIdentity { id, records: Vec::new() },
            }
        });
        Ok(splits.collect())
    }
}

struct OffsetLookup<'a> {
    consumer: Consumer,
    topics: &'a Topics,
    group: Option<&'a str>,
}

impl<'a> OffsetLookup<'a> {
    fn new(subscription: &'a Subscription, group: Option<&'a str>) -> Result<Self> {
        let mut config = subscription.properties.consumer();
        // A partition's end lies past open transactions, which a bounded read then waits for.
        config.set("isolation.level", "read_uncommitted");
        config.native.extend(group.map(|group| ("group.id".to_owned(), group.to_owned())));
        Ok(Self { consumer: Consumer::create(&config)?, topics: &subscription.topics, group })
    }

    fn partitions(&self) -> Result<Vec<(String, i32)>> {
        let mut counts = BTreeMap::new();
        if let Topics::Matching(..) = self.topics {
            counts = self.consumer.partition_counts(None)?;
        }
        for topic in self.topics.names() {
            counts.append(&mut self.consumer.partition_counts(Some(topic))?);
        }
        let mut partitions = Vec::new();
        for (topic, count) in counts {
            if self.topics.contains(&topic)? {
                partitions.extend((0..count).map(|partition| (topic.clone(), partition)));
            }
        }
        Ok(partitions)
    }

    /// An offset for each of `partitions`.
    fn resolve(
        &self,
        place: &Offsets,
        partitions: &[(String, i32)],
        reset: Option<Reset>,
    ) -> Result<OffsetMap> {
        if partitions.is_empty() {
            return Ok(OffsetMap::new());
        }
        // The fallback comes first: an end that was read after a search by time could pass records over.
        let mut offsets = match (place, reset) {
            (Offsets::Earliest | Offsets::Specific(_), _) | (Offsets::Committed, Some(Reset::Earliest)) => {
                self.list(partitions, Offset::Beginning)?
            }
            (Offsets::Committed, None) => OffsetMap::new(),
            _ => self.list(partitions, Offset::End)?,
        };
        if self.group.is_some() && matches!(place, Offsets::Committed | Offsets::Specific(_)) {
            offsets.extend(committed_offsets(&self.consumer, partitions)?);
        }
        if let Offsets::Timestamp(millis) = place {
            offsets.extend(self.list(partitions, Offset::Offset((*millis).max(0)))?);
        }
        if let Offsets::Specific(given) = place {
            for (key @ (topic, partition), &offset) in given {
                *offsets.get_mut(key).filter(|_| offset >= 0).ok_or_else(|| {
                    Error::invalid(format_args!(
                        "topic '{topic}' has no partition {partition} with offset {offset}"
                    ))
                })? = offset;
            }
        }
        let Some((topic, partition)) = partitions.iter().find(|partition| !offsets.contains_key(partition))
        else {
            return Ok(offsets);
        };
        let name = format!("topic '{topic}', partition {partition}");
        Err(match (place, self.group) {
            (Offsets::Committed, Some(group)) => Error::invalid(format_args!(
                "the group '{group}' has no offset for {name}; to start without one, set the Kafka property \
                 'auto.offset.reset' to 'earliest' or 'latest'"
            )),
            _ => Error::new(ErrorKind::Io, format_args!("Kafka gave no offset for {name}")),
        })
    }

    /// `at` is an end of the partitions, or a time.
    fn list(&self, partitions: &[(String, i32)], at: Offset) -> Result<OffsetMap> {
        self.consumer.ask("look up offsets", |timeout| {
            let wanted = offset_list(partitions.iter().map(|partition| (partition, at)))?;
            offsets_in(&self.consumer.offsets_for_times(wanted, timeout)?)
        })
    }
}
