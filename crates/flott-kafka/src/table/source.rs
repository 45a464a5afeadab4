//! A topic as a table to read.

use std::collections::BTreeMap;
use std::sync::Arc;

use flott_runtime::{Error, Result, Task};
use flott_table::connector::{ChangelogMode, Scan, ScanRequest, ScanSource, TableDefinition, TableSource};
use flott_table::types::Field;
use flott_table::{ChangeBatch, TableOptions};

use super::decode::RowDecoder;
use super::{Address, RecordLayout, metadata};
use crate::source::Subscription;
use crate::{KafkaSource, Offsets};

#[derive(Clone, Copy)]
enum StartupMode {
    Earliest,
    Latest,
    Group,
    Timestamp,
    Specific,
    Unbounded,
}

/// The first is only for a start, and the last only for an end.
const MODES: [(&str, StartupMode); 6] = [
    ("earliest-offset", StartupMode::Earliest),
    ("latest-offset", StartupMode::Latest),
    ("group-offsets", StartupMode::Group),
    ("timestamp", StartupMode::Timestamp),
    ("specific-offsets", StartupMode::Specific),
    ("unbounded", StartupMode::Unbounded),
];

struct SourceTable {
    subscription: Arc<Subscription>,
    layout: RecordLayout,
    parallelism: Option<usize>,
}

pub(super) fn create(table: &TableDefinition, layout: RecordLayout) -> Result<Arc<dyn TableSource>> {
    let options = &table.options;
    let address = Address::of(table, &layout)?;
    let mut builder = KafkaSource::builder(address.servers).topics(address.topics.iter().copied());
    builder = address.properties.iter().fold(builder, |builder, (key, value)| builder.property(key, value));
    if let Some(pattern) = address.pattern {
        builder = builder.topic_pattern(pattern);
    }
    // A table of upserts is right only if it is read from the beginning.
    let start = match layout.upserts {
        true => StartupMode::Earliest,
        false => options.choice("scan.startup.mode", &MODES[..5])?.unwrap_or(StartupMode::Group),
    };
    if let Some(start) = offsets(options, "scan.startup", start, &address)? {
        builder = builder.starting_offsets(start);
    }
    let stop = options.choice("scan.bounded.mode", &MODES[1..])?.unwrap_or(StartupMode::Unbounded);
    if let Some(stop) = offsets(options, "scan.bounded", stop, &address)? {
        builder = builder.bounded(stop);
    }
    if let Some(interval) = options.duration("scan.topic-partition-discovery.interval")? {
        builder = builder.discovery_interval(interval);
    }
    if options.choice("scan.on-recreated-topic", &[("fail", false), ("read", true)])? == Some(true) {
        builder = builder.read_recreated_topics();
    }
    let parallelism = table.parallelism("scan.parallelism")?;
    Ok(Arc::new(SourceTable { subscription: builder.subscribe()?, layout, parallelism }))
}

fn offsets(
    options: &TableOptions,
    scope: &str,
    mode: StartupMode,
    address: &Address<'_>,
) -> Result<Option<Offsets>> {
    let required = |name: &str| {
        let key = format!("{scope}.{name}");
        options.required(&key).map(|_| key)
    };
    Ok(match mode {
        StartupMode::Unbounded => None,
        StartupMode::Earliest => Some(Offsets::Earliest),
        StartupMode::Latest => Some(Offsets::Latest),
        StartupMode::Group => Some(Offsets::Committed),
        StartupMode::Timestamp => options.number(&required("timestamp-millis")?)?.map(Offsets::Timestamp),
        StartupMode::Specific => {
            let key = required("specific-offsets")?;
            let [topic] = address.topics[..] else {
                return Err(Error::invalid(format_args!("'{key}' needs exactly one 'topic'")));
            };
            let expected = "of the form 'partition:0,offset:42;partition:1,offset:300'";
            options.parsed(&key, expected, |text| specific_offsets(text, topic))?.map(Offsets::Specific)
        }
    })
}

fn specific_offsets(text: &str, topic: &str) -> Option<BTreeMap<(String, i32), i64>> {
    let entry = |pair: &str| {
        let (partition, offset) = pair.split_once(',')?;
        let partition = partition.trim().strip_prefix("partition:")?.parse().ok()?;
        let offset = offset.trim().strip_prefix("offset:")?.parse().ok().filter(|offset| *offset >= 0)?;
        Some(((topic.to_owned(), partition), offset))
    };
    text.trim_end_matches(';').split(';').map(entry).collect()
}

impl TableSource for SourceTable {
    fn is_bounded(&self) -> bool {
        self.subscription.is_bounded()
    }

    fn changelog_mode(&self) -> ChangelogMode {
        self.layout.changelog_mode()
    }

    fn metadata(&self) -> Vec<Field> {
        let of_format = self.layout.value.format.metadata().into_iter();
        let of_format = of_format.map(|field| Field::new(format!("value.{}", field.name), field.ty));
        of_format.chain(metadata::readable().into_iter().map(|(field, _)| field)).collect()
    }

    fn scan(&self, request: ScanRequest) -> Result<Scan> {
        let (layout, columns) = (self.layout.clone(), request.columns);
        // A format that has no single messages is refused before anything runs.
        RowDecoder::new(&layout, &columns, "", &Task::standalone("", 0, 1))?;
        let source = KafkaSource::new(Arc::clone(&self.subscription), move |split, task| {
            Ok(Box::new(RowDecoder::new(&layout, &columns, &split.name(), task)?))
        });
        Ok(Scan::new(source, self.parallelism))
    }
}

impl ScanSource for KafkaSource<ChangeBatch> {
    const LAYOUT: &'static str = "kafka";
}
