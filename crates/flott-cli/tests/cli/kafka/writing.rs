use rdkafka::Message;
use rdkafka::message::Headers;

use super::old_broker::OldBroker;
use super::*;

/// One worker keeps the rows in order.
#[track_caller]
fn insert(script: &str) {
    succeeded(start(&Folder::new(), script, &["-p", "1"]).wait());
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_key_goes_to_the_partition_that_java_chooses() {
    // From BuiltInPartitioner.partitionForKey of Kafka 4.4.0, with seven partitions.
    let expected =
        [("", 2), ("a", 5), ("ab", 0), ("abc", 4), ("abcd", 5), ("order-17", 6), ("Zürich", 2), ("東京", 2)];
    let rows = expected.map(|(key, partition)| format!("('{key}', {partition})")).join(", ");
    for guarantee in ["at-least-once", "exactly-once"] {
        let topic = Topic::new(7);
        let options = format!(
            "'key.format' = 'raw', 'key.fields' = 'k', 'value.format' = 'csv', 'value.fields-include' = 'EXCEPT_KEY',
             'sink.delivery-guarantee' = '{guarantee}', 'sink.transactional-id-prefix' = 'keys'"
        );
        insert(&(table("t", "k STRING, p INT", &topic, &options) + &format!("INSERT INTO t VALUES {rows};")));
        let records = topic.records();
        assert_eq!(records.len(), expected.len());
        for record in records {
            assert_eq!(
                record.payload(),
                Some(record.partition().to_string().as_bytes()),
                "{:?}",
                record.key()
            );
        }
    }
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn the_fixed_partitioner_gives_a_worker_one_partition() {
    let topic = Topic::new(5);
    let options = "'format' = 'csv', 'key.format' = 'csv', 'key.fields' = 'n', 'sink.partitioner' = 'fixed'";
    insert(&(table("t", "n INT", &topic, options) + "INSERT INTO t VALUES 1, 2, 3, 4, 5, 6;"));
    assert_eq!(topic.records().iter().map(Message::partition).collect::<Vec<_>>(), [0; 6]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn every_format_reads_what_it_wrote() {
    for format in ["json", "csv", "avro", "debezium-json", "canal-json", "maxwell-json"] {
        let topic = Topic::new(2);
        // As in Flink, CSV cannot read an empty number.
        let null = if format == "csv" { "'csv.null-literal' = 'none'," } else { "" };
        let options =
            format!("'format' = '{format}', {null} 'properties.compression.type' = 'zstd', {WHOLE}");
        let script = table("t", "n INT, s STRING", &topic, &options)
            + "INSERT INTO t VALUES (1, 'a, \"b\"'), (CAST(NULL AS INT), 'é'); SELECT * FROM t;";
        check_rows(&script, &["+I[1, a, \"b\"]", "+I[null, é]"]);
    }
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn protobuf_is_written_by_a_jars_class_and_read_by_a_proto_file() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../flott-formats/tests/formats/fixtures/messages");
    let topic = Topic::new(1);
    let ddl = |more: &str| {
        let class = "'protobuf.message-class-name' = 'com.example.OrderOuterClass$Order'";
        let columns = "id BIGINT, total ROW<currency STRING, cents BIGINT>";
        table("t", columns, &topic, &format!("'format' = 'protobuf', {class}, {WHOLE}{more}"))
    };
    // The second message has no bytes, and is no tombstone.
    let rows = "(7, ROW('EUR', 250)), (0, CAST(NULL AS ROW<currency STRING, cents BIGINT>))";
    let query = "SELECT id, total.cents FROM t;";
    let expected = ["+I[7, 250]", "+I[0, null]"];
    check_rows(
        &format!("ADD JAR '{fixtures}/messages.jar'; {} INSERT INTO t VALUES {rows}; {query}", ddl("")),
        &expected,
    );
    check_rows(
        &(ddl(&format!(", 'protobuf.schema-file' = '{fixtures}/proto/order.proto'")) + query),
        &expected,
    );
    check_failure(run(&(ddl("") + query)), &["no jar has the Protobuf class"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn metadata_sets_the_topic_the_timestamp_and_the_headers() {
    for guarantee in ["none", "exactly-once"] {
        let (first, second) = (Topic::new(1), Topic::new(1));
        let columns = "v STRING, `topic` STRING METADATA, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
            headers MAP<STRING, BYTES> METADATA";
        let options = format!(
            "'format' = 'raw', 'sink.delivery-guarantee' = '{guarantee}', 'sink.transactional-id-prefix' = 'meta'"
        );
        let ddl = table("t", columns, &first, &options)
            .replace("'topic' = '", &format!("'topic' = '{};", second.name));
        let row = |value: &str, topic: &str, millis: i64| {
            let headers = "MAP['a', ENCODE('b', 'UTF-8'), 'none', CAST(NULL AS BYTES)]";
            format!(
                "{ddl} INSERT INTO t SELECT {value}, '{topic}', TO_TIMESTAMP_LTZ({millis}, 3), {headers};"
            )
        };
        insert(&row("''", &first.name, 1500));
        insert(&row("CAST(NULL AS STRING)", &second.name, 1500));
        assert_eq!([first.pairs(), second.pairs()], [["null="], ["null=null"]]);
        let record = first.records().remove(0);
        assert_eq!(record.timestamp().to_millis(), Some(1500));
        let headers: Vec<_> =
            record.headers().unwrap().iter().map(|header| (header.key, header.value)).collect();
        assert_eq!(headers, [("a", Some(&b"b"[..]))]);
        check_failure(run(&row("'x'", "elsewhere", 1500)), &["names the topic 'elsewhere'"]);
        check_failure(run(&row("'x'", &first.name, -5)), &["timestamp -5"]);
    }
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn changes_become_upserts_and_tombstones() {
    let changes = Topic::new(1);
    changes.send(
        0,
        &[
            r#"{"after": {"id": 1, "name": "a"}, "op": "c"}"#,
            r#"{"after": {"id": 2, "name": "b"}, "op": "c"}"#,
            r#"{"before": {"id": 1, "name": "a"}, "after": {"id": 1, "name": "c"}, "op": "u"}"#,
            r#"{"before": {"id": 2, "name": "b"}, "op": "d"}"#,
        ],
    );
    let columns = "id INT PRIMARY KEY NOT ENFORCED, name STRING";
    let written = |more: &str| {
        let topic = Topic::new(1);
        let options =
            format!("'connector' = 'upsert-kafka', 'key.format' = 'json', 'value.format' = 'csv'{more}");
        let source = table("changes", columns, &changes, &format!("'format' = 'debezium-json', {WHOLE}"));
        insert(&(source + &table("t", columns, &topic, &options) + "INSERT INTO t SELECT * FROM changes;"));
        topic.pairs()
    };
    assert_eq!(written(""), [r#"{"id":1}=1,a"#, r#"{"id":2}=2,b"#, r#"{"id":1}=1,c"#, r#"{"id":2}=null"#]);
    let buffered = written(", 'sink.buffer-flush.max-rows' = '100', 'sink.buffer-flush.interval' = '1 h'");
    assert_eq!(buffered, [r#"{"id":1}=1,c"#, r#"{"id":2}=null"#]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_record_that_is_too_large_fails_the_job() {
    let topic = Topic::new(1);
    let script = |options: &str| {
        table(
            "t",
            "v STRING",
            &topic,
            &format!("'format' = 'raw', 'sink.transactional-id-prefix' = 'large'{options}"),
        ) + "INSERT INTO t SELECT REPEAT('x', 2000000);"
    };
    let (once, larger) =
        (", 'sink.delivery-guarantee' = 'exactly-once'", ", 'properties.max.request.size' = '3000000'");
    check_failure(run(&script("")), &[&topic.name, "'max.request.size' is 1048576"]);
    check_failure(run(&script(larger)), &[&topic.name, "max.message.bytes"]);
    check_failure(run(&script(&format!("{once}{larger}"))), &[&topic.name, "max.message.bytes"]);
    check_failure(
        run(&script(&format!("{once}{larger}, 'sink.max-buffer-size' = '1 mb'"))),
        &["sink.max-buffer-size"],
    );
    assert!(topic.records().is_empty());
}

/// Writes 20,000 records of 100 bytes as fast as it can.
fn flood(options: &str) -> String {
    format!(
        "CREATE TABLE g (v STRING) WITH ('connector' = 'datagen', 'number-of-rows' = '20000', 'rows-per-second' = '1000000');
         CREATE TABLE t (v STRING) WITH ('format' = 'raw', 'properties.linger.ms' = '500', {options});
         INSERT INTO t SELECT v FROM g;"
    )
}

#[test]
fn default_batches_fit_a_topic_whose_limit_is_not_told() {
    let broker = OldBroker::start();
    broker.cluster().send("t", &[]);
    broker.cluster().max_message_bytes = 20_000;
    succeeded(run(&flood(&(broker.options() + ", 'topic' = 't'"))));
    assert_eq!(broker.cluster().topics["t"].end(), 20_000);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn batches_fit_the_topics_limit() {
    let topic =
        Topic::configured(&format!("t{:016x}", fastrand::u64(..)), 1, &[("max.message.bytes", "5000")]);
    let exactly_once = "'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = 'fit',
        'properties.batch.size' = '100000', 'properties.delivery.timeout.ms' = '600000'";
    for options in ["'sink.delivery-guarantee' = 'at-least-once'", exactly_once] {
        succeeded(run(&flood(&format!("'connector' = 'kafka', {}, {options}", topic.options()))));
    }
    assert_eq!(topic.records().len(), 40_000);
}
