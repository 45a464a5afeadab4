//! Figures that are worked out when somebody looks, so that they stay true while their operator is held up.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::lock;

/// A metric's name within its operator.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MetricName {
    /// Its groups and its own name, with dots between, as in `KafkaSourceReader.topic.partition.currentOffset`.
    pub path: String,
    /// The values of those groups that have one, such as `topic`.
    pub labels: Vec<(String, String)>,
}

impl From<&str> for MetricName {
    fn from(path: &str) -> Self {
        Self { path: path.to_owned(), labels: Vec::new() }
    }
}

/// What the gauges of one instance of an operator read. Its splits may each give a part of the same one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GaugeValues(BTreeMap<MetricName, i64>);

impl GaugeValues {
    /// Adds to a gauge that is the sum of its parts.
    pub fn add(&mut self, name: impl Into<MetricName>, part: i64) {
        let sum = self.0.entry(name.into()).or_default();
        *sum = sum.saturating_add(part);
    }

    /// Raises a gauge that is the highest of its parts.
    pub fn raise(&mut self, name: impl Into<MetricName>, part: i64) {
        let highest = self.0.entry(name.into()).or_insert(part);
        *highest = part.max(*highest);
    }

    /// A gauge that has no labels.
    pub fn get(&self, name: &str) -> Option<i64> {
        self.0.get(&name.into()).copied()
    }

    /// All, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&MetricName, i64)> {
        self.0.iter().map(|(name, value)| (name, *value))
    }
}

type ReadGauges = dyn Fn(&mut GaugeValues) + Send;

/// The gauges of one instance of an operator.
#[derive(Default)]
pub(crate) struct GaugeRegistry {
    /// The last number that was given out, and the readers by theirs.
    readers: Mutex<(u64, BTreeMap<u64, Box<ReadGauges>>)>,
}

/// Keeps gauges on show until it is dropped.
#[must_use = "dropping it removes the gauges"]
pub struct GaugeGuard(Arc<GaugeRegistry>, u64);

impl GaugeRegistry {
    pub(crate) fn register(self: &Arc<Self>, read: Box<ReadGauges>) -> GaugeGuard {
        let (last, readers) = &mut *lock(&self.readers);
        *last += 1;
        readers.insert(*last, read);
        GaugeGuard(Arc::clone(self), *last)
    }

    pub(crate) fn read(&self) -> GaugeValues {
        let mut values = GaugeValues::default();
        lock(&self.readers).1.values().for_each(|read| read(&mut values));
        values
    }
}

impl std::fmt::Debug for GaugeRegistry {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("GaugeRegistry")
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        // What the reader holds may take its time to close, so that happens outside the lock.
        let read = lock(&self.0.readers).1.remove(&self.1);
        drop(read);
    }
}
