use rdkafka::Offset;
use rdkafka::message::{Header, OwnedHeaders};

use super::old_broker::OldBroker;
use super::*;

const CHECKPOINTS: [&str; 4] =
    ["-D", "execution.checkpointing.interval=50ms", "-D", "execution.checkpointing.dir=state"];

fn words(topic: &Topic, options: &str) -> String {
    table("t", "word STRING", topic, &format!("'format' = 'raw', {options}"))
        + "CREATE TABLE shown WITH ('connector' = 'print') LIKE t (EXCLUDING OPTIONS); INSERT INTO shown SELECT * FROM t;"
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn every_start_and_end_picks_its_offsets() {
    let topic = Topic::new(2);
    let timed = [(0, "a", 1000), (0, "b", 2000), (0, "c", 3000), (1, "x", 1500), (1, "y", 1600)];
    topic.send_records(
        timed.map(|(partition, word, time)| topic.record(partition, word.as_bytes()).timestamp(time)),
    );
    let check = |start: &str, end: &str, expected: &str| {
        let options = format!(
            "'properties.group.id' = '{}', 'scan.startup.mode' = {start}, 'scan.bounded.mode' = {end}",
            topic.name
        );
        let rows: Vec<_> = expected.chars().map(|word| format!("+I[{word}]")).collect();
        check_rows(&words(&topic, &options), &rows.iter().map(String::as_str).collect::<Vec<_>>());
    };
    let (earliest, latest) = ("'earliest-offset'", "'latest-offset'");
    check(earliest, latest, "abcxy");
    check(latest, latest, "");
    check("'timestamp', 'scan.startup.timestamp-millis' = '2000'", latest, "bc");
    check(earliest, "'timestamp', 'scan.bounded.timestamp-millis' = '1600'", "ax");
    check("'specific-offsets', 'scan.startup.specific-offsets' = 'partition:0,offset:2'", latest, "cxy");
    let ends =
        "'specific-offsets', 'scan.bounded.specific-offsets' = 'partition:0,offset:2;partition:1,offset:1'";
    check(earliest, ends, "abx");
    // None of these jobs had checkpoints, so the group still has no offsets.
    check("'group-offsets', 'properties.auto.offset.reset' = 'earliest'", latest, "abcxy");
    check("'group-offsets', 'properties.auto.offset.reset' = 'latest'", latest, "");
    let by_group = format!("'properties.group.id' = '{}'", topic.name);
    check_failure(run(&words(&topic, &by_group)), &["has no offset for", "auto.offset.reset"]);

    check("'earliest-offset', 'properties.enable.auto.commit' = 'true'", ends, "abx");
    check("'group-offsets'", latest, "cy");
    check(earliest, "'group-offsets'", "abx");
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn batch_mode_reads_a_bounded_topic_twice_at_once() {
    let topic = Topic::new(3);
    (0..3).for_each(|partition| topic.send(partition, &["1", "2"]));
    let script = table("t", "n INT", &topic, &format!("'format' = 'csv', {WHOLE}"))
        + "SET 'execution.runtime-mode' = 'batch'; CREATE TABLE shown (a BIGINT, b INT) WITH ('connector' = 'print');
           INSERT INTO shown SELECT COUNT(*), SUM(a.n) FROM t a JOIN t b ON a.n = b.n;";
    check_rows(&script, &["+I[18, 27]"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_bounded_read_ends_behind_markers_and_aborted_records() {
    let topic = Topic::new(1);
    topic.transact(&["kept"], true);
    topic.transact(&["aborted"], false);
    check_rows(&words(&topic, WHOLE), &["+I[kept]"]);
    let uncommitted = format!("{WHOLE}, 'properties.isolation.level' = 'read_uncommitted'");
    check_rows(&words(&topic, &uncommitted), &["+I[kept]", "+I[aborted]"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn metadata_columns_come_from_the_record_and_the_format() {
    let topic = Topic::new(2);
    let headers = [("a", Some("old")), ("a", Some("new")), ("b", None)];
    let headers =
        headers.iter().fold(OwnedHeaders::new(), |all, &(key, value)| all.insert(Header { key, value }));
    let update = br#"{"before": {"n": 1}, "after": {"n": 2}, "op": "u", "source": {"table": "orders"}}"#;
    topic.send(1, &[""]);
    topic.send_records([topic.record(1, update).timestamp(1500).headers(headers)]);
    let columns = "n INT, `topic` STRING METADATA, `partition` INT METADATA, `offset` BIGINT METADATA,
        ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', kind STRING METADATA FROM 'timestamp-type',
        epoch INT METADATA FROM 'leader-epoch', headers MAP<STRING, BYTES> METADATA,
        origin STRING METADATA FROM 'value.source.table'";
    let script = table("t", columns, &topic, &format!("'value.format' = 'debezium-json', {WHOLE}"))
        + "SELECT origin, n, `topic`, `partition`, `offset`, CAST(ts AS STRING), kind, epoch,
               DECODE(headers['a'], 'UTF-8'), CARDINALITY(headers), headers['b'] IS NULL FROM t;";
    let rest = format!("{}, 1, 1, 1970-01-01 00:00:01.500, CreateTime, 0, new, 2, TRUE]", topic.name);
    check_rows(&script, &[&format!("-U[orders, 1, {rest}"), &format!("+U[orders, 2, {rest}")]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn keys_join_their_values_and_missing_parts_follow_the_format() {
    let topic = Topic::new(1);
    let key = Some(r#"{"id": 1}"#);
    topic.send_keyed(&[
        (key, Some(r#"[{"id": 10}, {"id": 11}]"#)),
        (None, Some(r#"{"id": 12}"#)),
        (key, None),
    ]);
    let options = format!(
        "'key.fields' = 'k_id', 'key.fields-prefix' = 'k_', 'value.fields-include' = 'EXCEPT_KEY', {WHOLE}"
    );
    let select = |columns, formats: &str| {
        table("t", columns, &topic, &format!("{formats}, {options}")) + "SELECT * FROM t;"
    };
    let json = select("id INT, k_id INT", "'key.format' = 'json', 'value.format' = 'json'");
    check_rows(&json, &["+I[10, 1]", "+I[11, 1]", "+I[12, null]"]);
    let raw = select("k_id STRING, v STRING", "'key.format' = 'raw', 'value.format' = 'raw'");
    check_rows(
        &raw,
        &[r#"+I[{"id": 1}, [{"id": 10}, {"id": 11}]]"#, r#"+I[null, {"id": 12}]"#, r#"+I[{"id": 1}, null]"#],
    );
}

#[test]
fn a_record_without_a_key_is_not_dropped() {
    let broker = OldBroker::start();
    broker.cluster().send("t", &[r#"{"id": 1, "n": 2}"#]);
    let script = |key: &str, options: &str| {
        format!(
            "CREATE TABLE t (id INT {key}, n INT) WITH ({options}, 'topic' = 't', 'key.format' = 'json',
                 'value.format' = 'json', 'scan.bounded.mode' = 'latest-offset'); SELECT * FROM t;"
        )
    };
    let except_key = ", 'value.fields-include' = 'EXCEPT_KEY'";
    let log = broker.options() + ", 'key.fields' = 'id'";
    check_rows(&script("", &log), &["+I[1, 2]"]);
    check_rows(&script("", &(log + except_key)), &["+I[null, 2]"]);
    let (key, options) = ("PRIMARY KEY NOT ENFORCED", broker.options().replace("'kafka'", "'upsert-kafka'"));
    let upserts = options.rsplit_once(',').unwrap().0;
    check_rows(&script(key, upserts), &["+I[1, 2]"]);
    check_failure(
        run(&script(key, &format!("{upserts}{except_key}"))),
        &["offset 0", "no key", "dead-letter.path"],
    );
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn upserts_replace_rows_and_tombstones_delete_them() {
    let topic = Topic::new(1);
    let (one, two) = (Some("1"), Some("2"));
    topic.send_keyed(&[
        (one, Some("1,a,1000")),
        (two, Some("2,b,2000")),
        (one, Some("1,c,3000")),
        (two, None),
    ]);
    let columns = "id INT PRIMARY KEY NOT ENFORCED, name STRING, millis BIGINT,
        ts AS TO_TIMESTAMP_LTZ(millis, 3), WATERMARK FOR ts AS ts";
    let options = "'connector' = 'upsert-kafka', 'key.format' = 'csv', 'value.format' = 'csv', 'scan.bounded.mode' = 'latest-offset'";
    let script =
        table("t", columns, &topic, options) + "SELECT id, name, SECOND(CAST(ts AS TIMESTAMP(3))) FROM t;";
    check_rows(&script, &["+I[1, a, 1]", "+I[2, b, 2]", "-U[1, a, 1]", "+U[1, c, 3]", "-D[2, b, 2]"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_bad_record_is_named_or_becomes_a_dead_letter() {
    let (topic, folder) = (Topic::new(2), Folder::new());
    topic.send(1, &[&b"\x02\x02"[..], b"\x02\x04", b"\x02\xff", b"\x02\x06"]);
    let script = |more: &str| {
        table("t", "n INT", &topic, &format!("'format' = 'avro', {WHOLE}{more}")) + "SELECT * FROM t;"
    };
    let origin = format!("topic '{}', partition 1", topic.name);
    check_failure(run(&script("")), &[&format!("{origin}, offset 2"), "dead-letter.path"]);

    let outcome = succeeded(start(&folder, &script(", 'dead-letter.path' = 'dead'"), &[]).wait());
    assert_eq!(changes(&outcome.stdout), ["+I[1]", "+I[2]", "+I[3]"]);
    let letter = std::fs::read_dir(folder.path("dead")).unwrap().next().unwrap().unwrap().path();
    let letter: serde_json::Value = serde_json::from_slice(&std::fs::read(letter).unwrap()).unwrap();
    assert!(letter["origin"] == origin && letter["position"] == 2 && letter["bytes"] == "Av8=", "{letter}");
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_slow_partition_holds_the_watermark_until_it_is_idle() {
    let topic = Topic::new(3);
    let script = |settings: &str| {
        let columns = "millis BIGINT, ts AS TO_TIMESTAMP_LTZ(millis, 3), WATERMARK FOR ts AS ts";
        settings.to_owned()
            + &table("t", columns, &topic, "'format' = 'csv', 'scan.startup.mode' = 'earliest-offset'")
            + "SELECT MIN(millis), COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND))
               GROUP BY window_start, window_end;"
    };
    topic.send(0, &["100", "1100", "2100", "9000"]);
    topic.send(1, &["200", "1200"]);
    topic.send(2, &["300", "5000"]);
    let folder = Folder::new();
    let job = start(&folder, &script(""), &["-p", "2"]);
    await_rows(&job, &["+I[100, 3]"]);
    topic.send(1, &["1300", "2000"]);
    await_rows(&job, &["+I[100, 3]", "+I[1100, 3]"]);
    let job = start(&folder, &script("SET 'table.exec.source.idle-timeout' = '3 s';"), &["-p", "1"]);
    await_rows(&job, &["+I[100, 3]", "+I[1100, 3]", "+I[2000, 2]", "+I[5000, 1]"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn new_partitions_and_topics_are_read_from_their_beginning() {
    let (mut first, folder) = (Topic::new(1), Folder::new());
    first.send(0, &["before the start"]);
    let options = format!(
        "'scan.startup.mode' = 'latest-offset', 'scan.topic-partition-discovery.interval' = '200 ms', 'properties.group.id' = '{}'",
        first.name
    );
    let script = words(&first, &options).replace("'topic' = '", "'topic-pattern' = '(more-)?");
    let job = start(&folder, &script, &CHECKPOINTS);
    assert!(eventually(|| first.group_offsets(&first.name) == [Offset::Offset(1)]));
    let (second, other) =
        (Topic::named(&format!("more-{}", first.name), 1), Topic::named(&format!("{}-not", first.name), 1));
    other.send(0, &["not matched"]);
    second.send(0, &["new topic"]);
    first.grow_to(2);
    first.send(1, &["new partition"]);
    await_rows(&job, &["+I[new topic]", "+I[new partition]"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn checkpoints_commit_to_the_group_and_a_gap_needs_permission() {
    let (topic, folder) = (Topic::new(1), Folder::new());
    let options =
        format!("'scan.startup.mode' = 'earliest-offset', 'properties.group.id' = '{}'", topic.name);
    topic.send(0, &["a", "b"]);
    let job = start(&folder, &words(&topic, &options), &CHECKPOINTS);
    assert!(eventually(|| topic.group_offsets(&topic.name) == [Offset::Offset(2)]));
    drop(job);

    let elsewhere = Topic::new(1);
    check_failure(
        start(&folder, &words(&elsewhere, &options), &CHECKPOINTS).wait(),
        &[&topic.name, "--fresh"],
    );

    topic.send(0, &["lost", "lost too", "e"]);
    topic.remove_before(4);
    let outcome = start(&folder, &words(&topic, &options), &CHECKPOINTS).wait();
    check_failure(outcome, &[&topic.name, "partition 0 has no offset 2", "retention"]);
    let allowed = format!("{options}, 'properties.auto.offset.reset' = 'earliest'");
    let job = start(&folder, &words(&topic, &allowed), &CHECKPOINTS);
    await_rows(&job, &["+I[e]"]);
    assert!(job.stderr().contains("no offset 2; reading goes on at 4"), "{}", job.stderr());
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_bounded_job_commits_its_last_offsets() {
    let topic = Topic::new(2);
    topic.send(1, &["a", "b"]);
    let script = words(&topic, &format!("{WHOLE}, 'properties.group.id' = '{}'", topic.name));
    succeeded(start(&Folder::new(), &script, &["-D", "execution.checkpointing.interval=1h"]).wait());
    assert_eq!(topic.group_offsets(&topic.name), [Offset::Offset(0), Offset::Offset(2)]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_missing_topic_or_partition_is_named() {
    let topic = Topic::new(1);
    check_failure(
        run(&words(&topic, WHOLE).replace(&topic.name, "no-such-topic")),
        &["topic 'no-such-topic'"],
    );
    let offsets =
        "'scan.startup.mode' = 'specific-offsets', 'scan.startup.specific-offsets' = 'partition:5,offset:0'";
    check_failure(run(&words(&topic, offsets)), &["no partition 5"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_topic_of_json_is_read_without_its_columns() {
    let (topic, servers) = (Topic::new(3), broker::variable("KAFKA_BOOTSTRAP"));
    let call = format!("kafka('{}', servers => '{servers}')", topic.name);
    check_failure(run(&format!("SELECT * FROM {call}")), &["is empty"]);
    topic.send(0, &["{\n  \"n\": 1\n}", r#"{"n": 2, "at": "2024-01-02T03:04:05"}"#]);
    topic.send(2, &[r#"{"n": 2.5}"#]);
    let rows = ["+I[1.0, null]", "+I[2.0, 3]", "+I[2.5, null]"];
    check_rows(&format!("SELECT n, HOUR(`at`) FROM {call}"), &rows);
    let described = succeeded(run(&format!("DESCRIBE {call}"))).stdout;
    check_rows(&format!("{described} SELECT n, HOUR(`at`) FROM `{}`", topic.name), &rows);
    assert!(
        run(&format!("SELECT * FROM kafka('none', servers => '{servers}')"))
            .stderr
            .contains("no topic 'none'")
    );
}
