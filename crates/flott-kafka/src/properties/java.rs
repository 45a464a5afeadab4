//! Where librdkafka names, bounds or relates a property otherwise than Java's client does.

use flott_runtime::Result;

use super::{Given, unsupported};

/// They tune the JVM's client or a group's membership. One that ends with a dot stands for all that start so.
const WITHOUT_EFFECT: [&str; 28] = [
    "auto.include.jmx.reporter",
    "default.api.timeout.ms",
    "exclude.internal.topics",
    "group.instance.id",
    "group.protocol",
    "group.remote.assignor",
    "heartbeat.interval.ms",
    "internal.leave.group.on.close",
    "max.block.ms",
    "max.poll.interval.ms",
    "max.poll.records",
    "metadata.max.idle.ms",
    "metrics.",
    "partition.assignment.strategy",
    "partitioner.adaptive.partitioning.enable",
    "partitioner.availability.timeout.ms",
    "register.consumer.metrics",
    "register.producer.metrics",
    "session.timeout.ms",
    "socket.connection.setup.timeout.max.ms",
    "ssl.keymanager.algorithm",
    "ssl.provider",
    "ssl.secure.random.implementation",
    "ssl.trustmanager.algorithm",
    "zookeeper.connect",
    // The one of the codec in use has been taken by then.
    "compression.gzip.level",
    "compression.lz4.level",
    "compression.zstd.level",
];

/// Ends of values that ask for what happens anyway. So does an empty one.
const AS_BY_DEFAULT: [(&str, &str); 6] = [
    ("client.dns.lookup", "default"),
    ("interceptor.classes", ""),
    ("metric.reporters", ".JmxReporter"),
    ("partitioner.class", ".DefaultPartitioner"),
    ("partitioner.ignore.keys", "false"),
    ("security.providers", ""),
];

/// Java's names and librdkafka's.
const RENAMED: [(&str, &str); 14] = [
    ("client.id.prefix", "client.id"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("max.request.size", "message.max.bytes"),
    ("metadata.max.age.ms", "topic.metadata.refresh.interval.ms"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    // librdkafka has two names for each of these, and only one must reach it.
    ("compression.codec", "compression.type"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("message.send.max.retries", "retries"),
    ("message.timeout.ms", "delivery.timeout.ms"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
    ("sasl.mechanisms", "sasl.mechanism"),
];

/// Starts of the names that librdkafka knows and that a job must not set, with the reason.
const REFUSED: [(&str, &str); 7] = [
    ("transactional.id", "set 'sink.transactional-id-prefix'"),
    ("partitioner", "keys are spread as Java's client does by default; see 'sink.partitioner'"),
    ("enable.partition.eof", "flott sets it"),
    ("enabled_events", "flott sets it"),
    ("plugin.", "it would load native code"),
    ("ssl.engine.", "it would load native code"),
    ("ssl.providers", "it would load native code"),
];

const INT: i64 = i32::MAX as i64;

/// librdkafka keeps metadata for three of these intervals, and counts that in microseconds in a C `int`. Past this
/// the count overflows: metadata expires as it arrives, and a request for offsets may never learn its leader.
const LONGEST_METADATA_REFRESH: i64 = INT / 3000;

/// By Java's names: the least value that Java takes, and librdkafka's range. A value outside that gets the nearest.
const RANGES: [(&str, i64, i64, i64); 19] = [
    ("batch.size", 0, 1, INT),
    ("connections.max.idle.ms", i64::MIN, 0, INT),
    ("fetch.max.bytes", 0, 1000, INT - 512),
    ("fetch.max.wait.ms", 0, 0, 300_000),
    ("linger.ms", 0, 0, 900_000),
    ("max.in.flight.requests.per.connection", 1, 1, 1_000_000),
    ("max.partition.fetch.bytes", 0, 1, 1_000_000_000),
    ("max.request.size", 0, 1000, 1_000_000_000),
    ("metadata.max.age.ms", 0, 1000, LONGEST_METADATA_REFRESH),
    ("receive.buffer.bytes", -1, 0, 100_000_000),
    ("reconnect.backoff.max.ms", 0, 0, 3_600_000),
    ("reconnect.backoff.ms", 0, 0, 3_600_000),
    ("request.timeout.ms", 0, 1, 900_000),
    ("retry.backoff.max.ms", 0, 1, 300_000),
    ("retry.backoff.ms", 0, 1, 300_000),
    ("send.buffer.bytes", -1, 0, 100_000_000),
    ("socket.connection.setup.timeout.ms", 0, 1000, INT),
    ("topic.metadata.refresh.interval.ms", 1, 1, LONGEST_METADATA_REFRESH),
    ("transaction.timeout.ms", 1, 1000, INT),
];

pub(super) fn translate(given: &mut Given) -> Result<()> {
    // Java trims every value. A secret stays as it is, since librdkafka's own names pass through here too.
    for (_, value) in given.0.iter_mut().filter(|(key, _)| !key.starts_with("sasl.password")) {
        *value = value.trim().to_owned();
    }
    compression_level(given);
    let covers = |name: &str, key: &str| key == name || name.ends_with('.') && key.starts_with(name);
    given.0.retain(|key, value| {
        let is_usual = |end: &str| value.is_empty() || !end.is_empty() && value.ends_with(end);
        !WITHOUT_EFFECT.iter().any(|name| covers(name, key))
            && !AS_BY_DEFAULT.iter().any(|(name, end)| key == name && is_usual(end))
    });
    let ignores_keys = given.parsed("partitioner.ignore.keys", "'true' or 'false'")? == Some(true);
    for key in given.0.keys() {
        if let Some((_, why)) = REFUSED.iter().find(|(start, _)| key.starts_with(start)) {
            return Err(unsupported(key, why));
        }
    }
    if ignores_keys {
        given.put("partitioner", "random");
    }
    for key in ["key.serializer", "value.serializer", "key.deserializer", "value.deserializer"] {
        if given.take(key).is_some_and(|class| !class.contains(".ByteArray")) {
            return Err(unsupported(key, "the table's format reads and writes the bytes"));
        }
    }
    if let Some(bytes) = given.parsed::<u64>("buffer.memory", "a number of bytes")? {
        given.put("queue.buffering.max.kbytes", bytes.div_ceil(1024).clamp(1, INT as u64).to_string());
    }
    for (key, valid_from, least, most) in RANGES {
        if let Some(value) = given.number(key).filter(|value| *value >= valid_from) {
            given.put(key, value.clamp(least, most).to_string());
        }
    }
    for (java, native) in RENAMED {
        if let Some(value) = given.take(java) {
            given.put(native, value);
        }
    }
    backoff(given, "reconnect.backoff");
    backoff(given, "retry.backoff");
    // As in Java, the default time for delivery grows with the time that a batch may wait.
    if let Some(linger) = given.number("linger.ms").filter(|linger| *linger >= 150_000) {
        given.0.entry("delivery.timeout.ms".to_owned()).or_insert(linger.saturating_mul(2).to_string());
    }
    Ok(())
}

fn compression_level(given: &mut Given) {
    let codec = given.0.get("compression.type").map_or("none", String::as_str);
    if let Some(level) = given.number(&format!("compression.{codec}.level")) {
        // To gzip, -1 is the default. zstd's levels below 1 are faster still.
        let least = if codec == "gzip" { -1 } else { 1 };
        given.put("compression.level", level.clamp(least, 12).to_string());
    }
}

/// librdkafka refuses a first wait that is longer than the longest. In Java, one that is set decides.
fn backoff(given: &mut Given, name: &str) {
    let (first_key, longest_key) = (format!("{name}.ms"), format!("{name}.max.ms"));
    let first = given.number(&first_key).unwrap_or(100);
    let longest = given.number(&longest_key).unwrap_or(first.max(1000));
    given.0.entry(longest_key).or_insert(longest.to_string());
    if first > longest && longest >= 0 {
        given.put(&first_key, longest.to_string());
    }
}
