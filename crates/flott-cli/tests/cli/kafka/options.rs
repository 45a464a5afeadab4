//! What is refused before a job runs, and a cluster that is down. None of these needs a broker.

use std::net::TcpListener;

use super::old_broker::OldBroker;
use super::*;

/// A port of this machine on which nothing listens.
fn closed_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

const READ: &str = "SELECT * FROM t";
const WRITE: &str = "INSERT INTO t VALUES (1, 'a')";

/// `changes` are `key=value` with spaces between them, and an empty value removes its key.
fn script(address: &str, key: &str, changes: &str, statement: &str) -> String {
    let base = "connector=kafka topic=t format=json properties.group.id=g";
    let pairs = base.split(' ').chain(changes.split_whitespace()).filter_map(|pair| pair.split_once('='));
    let options: std::collections::BTreeMap<_, _> = pairs.collect();
    let options = options
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| format!(", '{key}' = '{value}'"));
    let options: String = options.collect();
    format!(
        "CREATE TABLE t (id INT {key}, name STRING) WITH ('properties.bootstrap.servers' = '{address}'{options});\n{statement};"
    )
}

#[test]
fn wrong_options_are_named() {
    let upserts = "connector=upsert-kafka format= key.format=json value.format=json";
    let keyed = "PRIMARY KEY NOT ENFORCED";
    for (key, changes, statement, word) in [
        ("", "topic=", READ, "'topic-pattern' must be set"),
        ("", "topic-pattern=t.*", READ, "cannot both be set"),
        ("", "topic= topic-pattern=(", READ, "not valid"),
        ("", "topic=a/b", READ, "not a topic's name"),
        ("", "topic=a;b", WRITE, "METADATA column `topic`"),
        ("", "value.format=json", READ, "cannot both be set"),
        ("", "format=parquet", READ, "parquet"),
        ("", "key.fields=id", READ, "set together"),
        ("", "key.format=json key.fields=nope", READ, "`nope`"),
        ("", "key.format=debezium-json key.fields=id", READ, "carries changes"),
        ("", "key.format=json key.fields=id key.fields-prefix=i", READ, "EXCEPT_KEY"),
        ("", "properties.group.id=", READ, "group.id"),
        ("", "scan.startup.mode=unbounded", READ, "earliest-offset"),
        ("", "scan.startup.mode=timestamp", READ, "scan.startup.timestamp-millis"),
        (
            "",
            "scan.bounded.mode=specific-offsets scan.bounded.specific-offsets=0:1",
            READ,
            "partition:0,offset:42",
        ),
        ("", "scan.startup.mod=earliest-offset", READ, "did you mean 'scan.startup.mode'"),
        ("", "sink.delivery-guarantee=exactly-once", WRITE, "sink.transactional-id-prefix"),
        ("", "sink.partitioner=com.example.Partitioner", WRITE, "round-robin"),
        (
            "",
            "properties.interceptor.classes=com.example.Spy",
            READ,
            "'interceptor.classes' is not supported",
        ),
        ("", "properties.plugin.library.paths=spy.so", READ, "native code"),
        ("", "properties.linger.ms=soon", WRITE, "'linger.ms' is not valid"),
        (
            "",
            "properties.security.protocol=SSL properties.ssl.truststore.location=trust.jks",
            READ,
            "cannot read the trust store trust.jks",
        ),
        (
            "",
            "properties.security.protocol=SSL properties.ssl.keystore.location=k properties.ssl.keystore.type=BCFKS",
            READ,
            "'ssl.keystore.type'",
        ),
        ("", "properties.security.protocol=SASL_SSL", READ, "'GSSAPI', its default"),
        (
            "",
            "properties.security.protocol=SASL_SSL properties.sasl.mechanism=PLAIN",
            READ,
            "sasl.jaas.config",
        ),
        (keyed, "", READ, "use the connector 'upsert-kafka'"),
        ("", upserts, READ, "needs a PRIMARY KEY"),
        (
            keyed,
            &format!("{upserts} scan.startup.mode=latest-offset"),
            READ,
            "unsupported option 'scan.startup.mode'",
        ),
        (keyed, &format!("{upserts} sink.buffer-flush.max-rows=5"), WRITE, "set together"),
    ] {
        let outcome = run(&script(&closed_address(), key, changes, statement));
        let message = outcome.stderr.split("\n  at ").next().unwrap();
        assert!(outcome.status == Some(1) && message.contains(word), "{changes}: {outcome:?}");
    }
}

#[test]
fn the_usual_properties_of_javas_client_are_taken() {
    let properties = [
        "acks=all",
        "batch.size=0",
        "buffer.memory=33554432",
        "compression.type=lz4",
        "fetch.max.wait.ms=200",
        "max.poll.records=500",
        "max.request.size=2000000",
        "receive.buffer.bytes=-1",
        "request.timeout.ms=40000",
        "session.timeout.ms=45000",
        "transaction.timeout.ms=900000",
        "ssl.protocol=TLSv1.3",
        "key.deserializer=org.apache.kafka.common.serialization.ByteArrayDeserializer",
    ];
    let changes = properties.map(|property| format!("properties.{property}")).join(" ");
    let folder = Folder::new();
    folder.write("job.sql", script(&closed_address(), "", &changes, "INSERT INTO t SELECT * FROM t"));
    succeeded(folder.run(&["explain", "job.sql"]));
}

/// Some of these are refused only when a client is made.
#[test]
fn values_outside_librdkafkas_ranges_are_taken() {
    for properties in [
        "fetch.max.bytes=524288 reconnect.backoff.ms=5000 metadata.max.age.ms=86400000 retry.backoff.ms=0
         connections.max.idle.ms=-1 request.timeout.ms=1800000 max.partition.fetch.bytes=2147483647 buffer.memory=0
         compression.type=zstd compression.zstd.level=19 compression.gzip.level=3 metric.reporters= interceptor.classes=",
        "fetch.max.bytes=2147483647 reconnect.backoff.max.ms=50 max.request.size=2147483647 metadata.max.age.ms=0
         connections.max.idle.ms=9223372036854775807 socket.connection.setup.timeout.ms=900 send.buffer.bytes=134217728
         partitioner.ignore.keys=true partitioner.adaptive.partitioning.enable=false sasl.kerberos.service.name=kafka
         partitioner.class=org.apache.kafka.clients.producer.internals.DefaultPartitioner
         ssl.keymanager.algorithm=SunX509 sasl.login.refresh.buffer.seconds=300",
    ] {
        let broker = OldBroker::start();
        broker.cluster().send("t", &["a"]);
        let pairs = properties.split_whitespace().filter_map(|pair| pair.split_once('='));
        let options: String = pairs.map(|(key, value)| format!(", 'properties.{key}' = ' {value}'")).collect();
        let script = format!(
            "CREATE TABLE t (v STRING) WITH ({}, 'topic' = 't', 'format' = 'raw', 'scan.bounded.mode' = 'latest-offset'{options});
             INSERT INTO t VALUES ('b'); SELECT * FROM t;",
            broker.options().replace("'127.", "'SASL_SSL://127.")
        );
        check_rows(&script, &["+I[a]", "+I[b]"]);
    }
}

#[test]
fn a_cluster_that_is_down_is_named() {
    let address = closed_address();
    let folders = [READ, WRITE].map(|statement| (Folder::new(), script(&address, "", "", statement)));
    for job in folders.each_ref().map(|(folder, script)| start(folder, script, &[])) {
        check_failure(job.wait(), &[&format!("Kafka at {address}"), "Connection refused"]);
    }
}
