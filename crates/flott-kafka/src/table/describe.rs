//! `FROM kafka('topic', servers => '…')`: a topic of JSON, from its start to its present end, with inferred columns.

use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use flott_formats::infer_table;
use flott_runtime::{Error, Result};
use flott_table::PlanVersion;
use flott_table::connector::{SourceFunction, TableDefinition};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::Kafka;
use crate::admin::describe_topics;
use crate::client::{Connection, Consumer};
use crate::login::kerberos_settings;
use crate::properties::Properties;

/// A type that is guessed from some records could misread the others, so a sample must be asked for.
const MAX_BYTES: usize = 1 << 30;
const PATIENCE: Duration = Duration::from_secs(30);
const SERVERS: &str = "properties.bootstrap.servers";

impl SourceFunction for Kafka {
    fn subject(&self) -> &'static str {
        "topic"
    }

    fn own_arguments(&self) -> &'static [&'static str] {
        &["servers", "sample-size"]
    }

    fn describe(&self, table: &mut TableDefinition) -> Result<Vec<(String, String)>> {
        let options = &table.options;
        let (topic, sample) = (options.required("topic")?, options.number::<usize>("sample-size")?);
        if let Some(format) = options.get("format").filter(|format| *format != "json") {
            return Err(Error::unsupported(format_args!(
                "a topic in the format '{format}' needs a table from CREATE TABLE"
            )));
        }
        let servers = options.get(SERVERS).map_or_else(|| options.required("servers"), Ok)?;
        let property =
            |key: &str| Some((key.strip_prefix("properties.")?.to_owned(), options.get(key)?.to_owned()));
        let properties = kerberos_settings(&table.settings)
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .chain(options.keys_under("properties.").filter_map(property))
            .chain([("bootstrap.servers".into(), servers.into())]);
        let failed = |cause: std::io::Error| {
            Error::new(
                flott_runtime::ErrorKind::Io,
                format_args!("cannot keep the topic's records in a temporary file: {cause}"),
            )
        };
        let file = tempfile::Builder::new().suffix(".json").tempfile().map_err(failed)?;
        let (mut lines, mut count, mut bytes) = (BufWriter::new(&file), 0, 0);
        read_all(&Properties::new(properties.collect())?, topic, |value| {
            (count, bytes) = (count + 1, bytes + value.len());
            if bytes > MAX_BYTES {
                return Err(Error::invalid(format_args!(
                    "the topic '{topic}' has over 1 GB; to infer its columns from a part, add sample_size => 10000"
                )));
            }
            let line = value.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte });
            lines.write_all(&Vec::from_iter(line.chain([b'\n']))).map_err(failed)?;
            Ok(sample.is_none_or(|sample| count < sample))
        })?;
        lines.flush().map_err(failed)?;
        if bytes == 0 {
            return Err(Error::invalid(format_args!(
                "the topic '{topic}' is empty, so its columns cannot be inferred"
            )));
        }
        let given = Vec::from_iter(
            options
                .keys_under("json.")
                .filter_map(|key| Some((key.to_owned(), options.get(key)?.to_owned()))),
        );
        let inferred = infer_table(
            &file.path().display().to_string(),
            &given,
            &table.file_system(),
            PlanVersion::default(),
        );
        let inferred = inferred
            .map_err(|error| error.context(format_args!("the topic '{topic}' cannot be read as JSON")))?;
        let own = [
            (SERVERS, servers),
            ("scan.startup.mode", "earliest-offset"),
            ("scan.bounded.mode", "latest-offset"),
        ];
        let of_format =
            inferred.options.into_iter().filter(|(key, _)| key == "format" || key.starts_with("json."));
        let found = of_format.chain(own.map(|(key, value)| (key.to_owned(), value.to_owned()))).collect();
        table.schema = inferred.schema;
        Ok(found)
    }
}

/// Gives `take` each value up to the topic's present end, for as long as it wants more.
fn read_all(properties: &Properties, topic: &str, mut take: impl FnMut(&[u8]) -> Result<bool>) -> Result<()> {
    // librdkafka assigns partitions only under a group's name. The group is neither joined nor written to.
    let group = properties.group.as_deref().unwrap_or("flott");
    let consumer = Consumer::create(properties.consumer().set("group.id", group))?;
    let failure = |error: &KafkaError| consumer.watch().failure(format_args!("read topic '{topic}'"), error);
    let Some(Ok(description)) = describe_topics(&consumer, [topic])?.remove(topic) else {
        return Err(Error::invalid(format_args!("there is no topic '{topic}' that this user may read")));
    };
    let (mut assignment, mut ends) = (TopicPartitionList::new(), Vec::new());
    for partition in 0..description.partitions {
        assignment
            .add_partition_offset(topic, partition, Offset::Beginning)
            .map_err(|error| failure(&error))?;
        ends.push(Some(
            consumer.fetch_watermarks(topic, partition, PATIENCE).map_err(|error| failure(&error))?.1,
        ));
    }
    consumer.assign(&assignment).map_err(|error| failure(&error))?;
    let (mut unfinished, mut heard) = (ends.len(), Instant::now());
    while unfinished > 0 {
        let (partition, has_ended) = match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(record)) => {
                let end = ends[record.partition() as usize].filter(|&end| record.offset() < end);
                if end.is_some() && !record.payload().map_or(Ok(true), &mut take)? {
                    return Ok(());
                }
                (record.partition(), end.is_none())
            }
            Some(Err(KafkaError::PartitionEOF(partition))) => (partition, true),
            Some(Err(KafkaError::MessageConsumption(Code::GroupAuthorizationFailed))) => continue,
            Some(Err(error)) => return Err(failure(&error)),
            None if heard.elapsed() > PATIENCE => return Err(failure(&KafkaError::NoMessageReceived)),
            None => continue,
        };
        heard = Instant::now();
        unfinished -= usize::from(ends[partition as usize].take_if(|_| has_ended).is_some());
    }
    Ok(())
}
