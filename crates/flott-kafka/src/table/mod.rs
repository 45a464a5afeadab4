//! The table connectors `kafka` and `upsert-kafka`.

mod decode;
mod describe;
mod encode;
mod layout;
mod metadata;
mod sink;
mod source;

use std::sync::Arc;

use flott_runtime::Result;
use flott_table::TableOptions;
use flott_table::connector::{Connector, SourceFunction, TableDefinition, TableSink, TableSource};

use self::layout::RecordLayout;
use crate::login::kerberos_settings;

/// The connector `kafka`: a topic as a table of inserts, or of the changes that its format carries.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Kafka;

impl Kafka {
    /// What `'connector'` calls it.
    pub const NAME: &str = "kafka";
}

/// The connector `upsert-kafka`: a topic as a table in which a record replaces or deletes the row of its key.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct UpsertKafka;

impl UpsertKafka {
    /// What `'connector'` calls it.
    pub const NAME: &str = "upsert-kafka";
}

impl Connector for Kafka {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        source::create(table, RecordLayout::of_log(table)?)
    }

    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        sink::create(table, RecordLayout::of_log(table)?)
    }

    fn function(&self) -> Option<&dyn SourceFunction> {
        Some(self)
    }
}

impl Connector for UpsertKafka {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        source::create(table, RecordLayout::of_upserts(table)?)
    }

    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        sink::create(table, RecordLayout::of_upserts(table)?)
    }
}

const SHARED_OPTIONS: [&str; 13] = [
    "scan.bounded.mode",
    "scan.bounded.specific-offsets",
    "scan.bounded.timestamp-millis",
    "scan.on-recreated-topic",
    "scan.parallelism",
    "scan.topic-partition-discovery.interval",
    "sink.delivery-guarantee",
    "sink.max-buffer-size",
    "sink.on-expired-mark",
    "sink.parallelism",
    "sink.semantic",
    "sink.transaction-naming-strategy",
    "sink.transactional-id-prefix",
];
const LOG_OPTIONS: [&str; 4] = [
    "scan.startup.mode",
    "scan.startup.specific-offsets",
    "scan.startup.timestamp-millis",
    "sink.partitioner",
];
const UPSERT_OPTIONS: [&str; 2] = ["sink.buffer-flush.interval", "sink.buffer-flush.max-rows"];

/// The options that say which cluster and which topics.
struct Address<'a> {
    servers: &'a str,
    topics: Vec<&'a str>,
    pattern: Option<&'a str>,
    properties: Vec<(&'a str, &'a str)>,
}

impl<'a> Address<'a> {
    /// Also lets the options pass that only the other of reading and writing uses.
    fn of(table: &'a TableDefinition, layout: &RecordLayout) -> Result<Self> {
        let options = &table.options;
        let own: &[&str] = if layout.upserts { &UPSERT_OPTIONS } else { &LOG_OPTIONS };
        for key in SHARED_OPTIONS.iter().chain(own) {
            options.get(key);
        }
        let property = |key: &'a str| Some((key.strip_prefix("properties.")?, options.get(key)?));
        let own = options.keys_under("properties.").filter_map(property);
        Ok(Self {
            servers: options.required("properties.bootstrap.servers")?,
            topics: list(options, "topic"),
            pattern: options.get("topic-pattern"),
            properties: kerberos_settings(&table.settings).chain(own).collect(),
        })
    }
}

/// The items of an option such as `a;b`.
fn list<'a>(options: &'a TableOptions, key: &str) -> Vec<&'a str> {
    let items = options.get(key).into_iter().flat_map(|text| text.split(';'));
    items.map(str::trim).filter(|item| !item.is_empty()).collect()
}
