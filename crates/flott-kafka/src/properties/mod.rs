//! The properties of Java's client, translated for librdkafka. No error here shows a secret's value.

pub(crate) mod jaas;
mod java;
mod security;

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use flott_io::Secret;
use flott_io::access::{self, Purpose};
use flott_runtime::{Error, Result};
use rdkafka::config::{ClientConfig, RDKafkaLogLevel};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

pub(crate) use self::security::in_lines;
use crate::login::Login;
use crate::stores::TlsStores;

const CLIENT_DEFAULTS: [(&str, &str); 3] =
    [("client.id", "flott"), ("enable.metrics.push", "false"), ("log_level", "0")];

/// The queues' limits are for each partition. One whose queue is full sits out a fetch, so the waits are short.
const CONSUMER_DEFAULTS: [(&str, &str); 6] = [
    ("check.crcs", "true"),
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.wait.max.ms", "100"),
    ("isolation.level", "read_committed"),
    ("queued.max.messages.kbytes", "4096"),
    ("queued.min.messages", "5000"),
];

/// Where the topics' limit is known, and else Java's default, which every topic that Java writes takes.
const BATCH_BYTES: u64 = 262_144;
const JAVA_BATCH_BYTES: u64 = 16_384;

const PRODUCER_DEFAULTS: [(&str, &str); 4] = [
    ("message.max.bytes", "1048576"),
    ("partitioner", "murmur2_random"),
    ("queue.buffering.max.kbytes", "32768"),
    ("transaction.timeout.ms", "300000"),
];

/// Where to go on when there is no offset to read at.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reset {
    Earliest,
    Latest,
}

#[derive(Clone)]
pub(crate) struct Properties {
    pub group: Option<String>,
    pub reset: Option<Reset>,
    pub commit_on_checkpoint: bool,
    pub auto_commit: Option<Duration>,
    /// Zero for never.
    pub discovery_interval: Option<Duration>,
    native: Secret<BTreeMap<String, String>>,
    security: Arc<ClientSecurity>,
}

/// What must be read or fetched when a client is made.
pub(crate) struct ClientSecurity {
    pub stores: TlsStores,
    pub login: Login,
}

/// All that one client is made from.
#[derive(Clone)]
pub(crate) struct ClientSetup {
    pub native: ClientConfig,
    pub security: Arc<ClientSecurity>,
}

impl ClientSetup {
    pub(crate) fn set(&mut self, key: &str, value: impl Into<String>) -> &mut Self {
        self.native.set(key, value);
        self
    }
}

/// The user's properties that have not been dealt with.
pub(crate) struct Given(BTreeMap<String, String>);

impl Given {
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The properties that `is_wanted` picks by their names.
    pub(crate) fn split_off(&mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self(self.0.extract_if(.., |key, _| is_wanted(key)).collect())
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    pub(crate) fn put(&mut self, key: &str, value: impl Into<String>) {
        self.0.insert(key.to_owned(), value.into());
    }

    pub(crate) fn parsed<T: FromStr>(&mut self, key: &str, expected: &str) -> Result<Option<T>> {
        let parse =
            |text: String| text.trim().to_lowercase().parse().map_err(|_| wrong(key, expected, &text));
        self.take(key).map(parse).transpose()
    }

    fn number(&self, key: &str) -> Option<i64> {
        self.0.get(key)?.parse().ok()
    }

    pub(crate) fn millis(&mut self, key: &str) -> Result<Option<Duration>> {
        let millis = self.parsed::<i64>(key, "a number of milliseconds")?;
        Ok(millis.map(|millis| Duration::from_millis(millis.try_into().unwrap_or(0))))
    }
}

pub(crate) fn wrong(key: &str, expected: &str, value: &str) -> Error {
    Error::invalid(format_args!("the Kafka property '{key}' must be {expected}, not '{value}'"))
}

pub(crate) fn unsupported(key: &str, why: &str) -> Error {
    Error::unsupported(format_args!("the Kafka property '{key}' is not supported: {why}"))
}

impl Properties {
    pub(crate) fn new(properties: BTreeMap<String, String>) -> Result<Self> {
        let mut given = Given(properties);
        let servers = given.take("bootstrap.servers").filter(|servers| !servers.trim().is_empty());
        let servers =
            servers.ok_or_else(|| Error::invalid("the Kafka property 'bootstrap.servers' is empty"))?;
        let group = given.take("group.id").filter(|group| !group.is_empty());
        let reset = match given.take("auto.offset.reset").map(|reset| reset.trim().to_lowercase()).as_deref()
        {
            None | Some("none") => None,
            Some("earliest") => Some(Reset::Earliest),
            Some("latest") => Some(Reset::Latest),
            Some(other) => return Err(wrong("auto.offset.reset", "'earliest', 'latest' or 'none'", other)),
        };
        let commit_on_checkpoint = given.parsed("commit.offsets.on.checkpoint", "'true' or 'false'")?;
        let auto_commit = given.parsed("enable.auto.commit", "'true' or 'false'")?.unwrap_or(false);
        if group.is_none() && (auto_commit || commit_on_checkpoint == Some(true)) {
            return Err(Error::invalid("committing offsets needs the Kafka property 'group.id'"));
        }
        let auto_commit_interval = given.millis("auto.commit.interval.ms")?.unwrap_or(Duration::from_secs(5));
        let old_discovery_interval = given.millis("flink.partition-discovery.interval-millis")?;
        let discovery_interval = given.millis("partition.discovery.interval.ms")?.or(old_discovery_interval);
        java::translate(&mut given)?;
        // Java ignores a protocol before an address, where librdkafka would hold it against 'security.protocol'.
        let servers = servers.split([',', ';']).flat_map(str::split_whitespace);
        let servers: Vec<_> =
            servers.map(|server| server.split_once("://").map_or(server, |it| it.1)).collect();
        given.put("bootstrap.servers", servers.join(","));
        let (stores, login) = (security::translate(&mut given)?, Login::translate(&mut given)?);
        given.0.iter().try_for_each(|(key, value)| check(key, value))?;
        Ok(Self {
            commit_on_checkpoint: commit_on_checkpoint.unwrap_or(group.is_some()),
            group,
            reset,
            auto_commit: auto_commit.then_some(auto_commit_interval),
            discovery_interval,
            native: given.0.into(),
            security: Arc::new(ClientSecurity { stores, login }),
        })
    }

    fn config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        for (key, value) in CLIENT_DEFAULTS.iter().chain(defaults) {
            config.set(*key, *value);
        }
        config.extend(self.native.expose().clone());
        config.set_log_level(RDKafkaLogLevel::Emerg);
        config
    }

    fn setup(&self, native: ClientConfig) -> ClientSetup {
        ClientSetup { native, security: Arc::clone(&self.security) }
    }

    /// For a consumer that is told its partitions and offsets, and belongs to no group.
    pub(crate) fn consumer(&self) -> ClientSetup {
        let mut config = self.config(&CONSUMER_DEFAULTS);
        for key in ["enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store"] {
            config.set(key, "false");
        }
        // To a consumer this is only a least value for 'fetch.max.bytes'.
        let least_fetch = number(&config, "fetch.max.bytes").unwrap_or(i64::MAX).min(1_000_000);
        config
            .set("auto.offset.reset", "error")
            .set("enable.partition.eof", "true")
            .set("message.max.bytes", least_fetch.to_string());
        self.setup(config)
    }

    /// `batch_limit` is the topics' `max.message.bytes`, if it is known.
    pub(crate) fn producer(&self, batch_limit: Option<u64>) -> ClientSetup {
        let mut config = self.config(&PRODUCER_DEFAULTS);
        let wanted = number(&config, "batch.size").map(i64::unsigned_abs);
        // Compression can make a batch a little larger.
        let fitted = batch_limit.map(|limit| wanted.unwrap_or(BATCH_BYTES).min(limit - limit / 8).max(1));
        config.set("batch.size", fitted.or(wanted).unwrap_or(JAVA_BATCH_BYTES).to_string());
        // A record that the queue cannot hold would wait for room for ever.
        let room = number(&config, "message.max.bytes").map(|bytes| bytes / 1024 + 1);
        let room = room.max(number(&config, "queue.buffering.max.kbytes"));
        config.extend(room.map(|room| ("queue.buffering.max.kbytes".to_owned(), room.to_string())));
        let number = |key| number(&config, key);
        // As in Java, idempotence is on unless another property rules it out.
        let ruled_out = number("acks").is_some_and(|acks| acks >= 0)
            || number("retries") == Some(0)
            || number("max.in.flight.requests.per.connection").is_some_and(|requests| requests > 5);
        if !ruled_out && config.get("enable.idempotence").is_none() {
            config.set("enable.idempotence", "true");
        }
        config.set("delivery.report.only.error", "true");
        self.setup(config)
    }

    pub(crate) fn max_record_bytes(&self) -> usize {
        number(&self.config(&PRODUCER_DEFAULTS), "message.max.bytes")
            .map_or(usize::MAX, |bytes| bytes as usize)
    }
}

/// Makes a producer's properties those of one that writes in transactions.
pub(crate) fn transactional(mut setup: ClientSetup, id: &str) -> ClientSetup {
    let config = &mut setup.native;
    // Java lets a record's time outlast its transaction's, though it is of no use by then.
    if let Some(most) = number(config, "transaction.timeout.ms") {
        for (key, most) in [("delivery.timeout.ms", most), ("linger.ms", most / 2)] {
            if number(config, key).is_some_and(|millis| millis > most) {
                config.set(key, most.to_string());
            }
        }
    }
    config.set("transactional.id", id);
    setup
}

fn number(config: &ClientConfig, key: &str) -> Option<i64> {
    config.get(key)?.parse().ok()
}

/// librdkafka quotes only values that must be numbers or choices, and no secret is one.
fn check(key: &str, value: &str) -> Result<()> {
    if key.ends_with(".location") || key.ends_with(".file") {
        access::check_path(value, Purpose::Data).map_err(Error::invalid)?;
    }
    match ClientConfig::new().set(key, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            Err(unsupported(key, "it is misspelt, or only Java's client has it"))
        }
        Err(KafkaError::ClientConfig(_, why, ..)) => {
            Err(Error::invalid(format_args!("the Kafka property '{key}' is not valid: {why}")))
        }
        Err(_) => Err(Error::invalid(format_args!("the Kafka property '{key}' holds a NUL character"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lifetime_of_metadata_fits_librdkafkas_count_of_microseconds() {
        for key in ["metadata.max.age.ms", "topic.metadata.refresh.interval.ms"] {
            let given = [("bootstrap.servers", "127.0.0.1:9092"), (key, "3600000")];
            let properties =
                Properties::new(given.map(|(k, v)| (k.to_owned(), v.to_owned())).into()).unwrap();
            let refresh =
                number(&properties.consumer().native, "topic.metadata.refresh.interval.ms").unwrap();
            assert!(refresh > 600_000 && i32::try_from(refresh * 3 * 1000).is_ok(), "{key}: {refresh}");
        }
    }
}
