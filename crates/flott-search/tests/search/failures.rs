//! A cluster that is slow, overloaded or does not like a document.

use std::sync::mpsc;
use std::time::Duration;

use flott_runtime::{SinkIdentity, SinkWriter, Task};
use flott_table::connector::{Connector, TableDefinition, TableWriterInstance, WriteRequest};
use flott_table::types::{Field, Kind};
use flott_table::{ChangeBatch, Row};

use super::mock::{Mock, serve};
use super::*;

const INSERT: &str = "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')";
const QUICK: (&str, &str) = ("sink.bulk-flush.backoff.delay", "1 ms");
const FULL: (u16, &str) = (429, "es_rejected_execution_exception");

#[test]
fn documents_end_right_when_some_actions_and_some_bulks_are_turned_away() {
    for (seed, connector) in (0..6).zip(["elasticsearch-7", "elasticsearch-8"].into_iter().cycle()) {
        let (mut bulks, mut items) = (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(seed));
        let faults =
            [FULL, (503, "unavailable_shards_exception"), (409, "version_conflict_engine_exception")];
        let mock = Mock::failing(
            move |_| faults[..2].get(bulks.usize(..12)).copied(),
            move |_| faults.get(items.usize(..15)).copied(),
        );
        let (folder, (steps, users)) =
            (tempfile::tempdir().unwrap(), random_changes(seed, &["a", "b", "c", "d"]));
        let options = [
            ("connector", connector),
            ("sink.bulk-flush.max-actions", "90"),
            ("sink.bulk-flush.backoff.strategy", "CONSTANT"),
            ("sink.bulk-flush.backoff.max-retries", "100"),
            QUICK,
        ];
        let script = format!("{}; INSERT INTO t SELECT * FROM changes", changes(folder.path(), steps));
        run(&table(USERS, &mock.url, &options), &script).unwrap();
        let expected = users.into_iter().map(|user| (("users".to_owned(), user["id"].to_string()), user));
        assert_eq!(mock.store().documents, expected.collect(), "seed {seed}");
        assert!(mock.store().bulks.iter().all(|bulk| bulk.body.matches("_index").count() <= 90));
    }
}

#[test]
fn only_what_was_turned_away_is_sent_again_and_only_so_often() {
    for (strategy, attempts) in [("EXPONENTIAL", 4), ("DISABLED", 1)] {
        let mock = Mock::failing(|_| None, |id| (id == "2").then_some(FULL));
        let options = [
            ("sink.bulk-flush.backoff.strategy", strategy),
            ("sink.bulk-flush.backoff.max-retries", "3"),
            QUICK,
        ];
        check_fails(
            &table(USERS, &mock.url, &options),
            INSERT,
            &[&mock.url, "'2'", "429", FULL.1, "backoff"],
        );
        assert_eq!(mock.store().bulks.len(), attempts);
        assert_eq!(mock.lines().len(), 2 * (3 + attempts));
    }
}

#[test]
fn retry_rejected_outlasts_the_back_off() {
    let mut faults = [FULL].into_iter();
    let mock = Mock::failing(move |_| faults.next(), |_| None);
    let options = [("sink.bulk-flush.backoff.strategy", "NONE"), ("failure-handler", "retry-rejected")];
    run(&table(USERS, &mock.url, &options), INSERT).unwrap();
    assert_eq!(mock.addresses().len(), 4);
}

#[test]
fn a_rejected_document_fails_the_job_or_is_set_aside() {
    let rejecting =
        || Mock::failing(|_| None, |id| (id == "2").then_some((400, "document_parsing_exception")));
    let words = ["'2'", "'users'", "document_parsing_exception: as told: at the root", "dead-letter.path"];
    check_fails(&table(USERS, &rejecting().url, &[]), INSERT, &words);

    let folder = tempfile::tempdir().unwrap();
    for option in [("failure-handler", "ignore"), ("dead-letter.path", folder.path().to_str().unwrap())] {
        let mock = rejecting();
        run(&table(USERS, &mock.url, &[option]), INSERT).unwrap();
        assert_eq!(mock.addresses(), ["users/1", "users/3", "users/4"]);
    }
    let letter = json!({
        "origin": "users",
        "id": "2",
        "operation": "update",
        "reason": "400 Bad Request: document_parsing_exception: as told: at the root",
        "record": r#"{"id":2,"name":"b"}"#,
    });
    assert_eq!(dead_letters(folder.path()), [letter]);
}

#[test]
fn a_missing_right_or_a_blocked_index_makes_no_dead_letters() {
    let folder = tempfile::tempdir().unwrap();
    let options = [("dead-letter.path", folder.path().to_str().unwrap())];
    for fault in
        [(403, "security_exception"), (403, "cluster_block_exception"), (400, "index_closed_exception")]
    {
        for mock in
            [Mock::failing(|_| None, move |_| Some(fault)), Mock::failing(move |_| Some(fault), |_| None)]
        {
            check_fails(&table(USERS, &mock.url, &options), INSERT, &[&mock.url, fault.1]);
            assert_eq!(mock.store().bulks.len(), 1);
        }
    }
    assert!(dead_letters(folder.path()).is_empty());
}

#[test]
fn a_bulk_that_is_too_large_is_halved_down_to_the_document_at_fault() {
    let mock = Mock::failing(|bulk| bulk.body.contains(r#""c""#).then_some((413, "")), |_| None);
    let folder = tempfile::tempdir().unwrap();
    run(&table(USERS, &mock.url, &[("dead-letter.path", folder.path().to_str().unwrap())]), INSERT).unwrap();
    assert_eq!(mock.addresses(), ["users/1", "users/2", "users/4"]);
    assert_eq!(dead_letters(folder.path())[0]["id"], "3");
}

#[test]
fn a_reply_of_200_is_no_success_without_one_for_each_action() {
    let done = json!({"update": {"status": 200}});
    for reply in [
        json!("<html>"),
        json!({"errors": false}),
        json!({"errors": false, "items": [done]}),
        json!({"errors": false, "items": [done, done, done, {}]}),
        json!({"errors": false, "items": [done, done, done, done, done]}),
    ] {
        let url = serve(None, move |_| (200, reply.clone()));
        check_fails(&table(USERS, &url, &[]), INSERT, &[&url, "without a result for each"]);
    }
    let url = serve(None, move |_| {
        (200, json!({"errors": false, "items": [done, done, done, {"update": {"status": 400}}]}))
    });
    check_fails(&table(USERS, &url, &[]), INSERT, &["'4'", "400"]);
}

/// A writer that the test drives as a worker would.
fn writer(url: &str) -> TableWriterInstance {
    let options = [
        ("hosts", url),
        ("index", "numbers"),
        ("sink.bulk-flush.max-actions", "2"),
        ("sink.bulk-flush.max-buffered-actions", "3"),
    ];
    let (schema, options) = (number_column().into_iter().collect(), options.into_iter().collect());
    let sink =
        Search::OpenSearch2.sink(&TableDefinition { schema, options, ..TableDefinition::default() }).unwrap();
    let sink = sink.writer(WriteRequest::default()).unwrap();
    let mut writer = sink.writer(&SinkIdentity::random(), &Task::standalone("sink", 0, 1)).unwrap();
    writer.prepare().unwrap();
    writer
}

fn number_column() -> [Field; 1] {
    [Field::new("n", Kind::BigInt.nullable())]
}

fn write(writer: &mut TableWriterInstance, rows: usize) {
    let rows = vec![Row::insert([flott_table::types::Value::Integer(1)]); rows];
    writer.write(ChangeBatch::of_rows(&rows, &number_column()).unwrap(), 0).unwrap();
}

#[test]
fn a_slow_cluster_holds_back_the_job_and_its_checkpoint_but_not_the_worker() {
    let (release, released) = mpsc::channel::<()>();
    let mock = Mock::failing(move |_| released.recv().ok().and(None), |_| None);
    let mut writer = writer(&mock.url);
    write(&mut writer, 2);
    write(&mut writer, 2);
    assert!(!writer.is_full());
    write(&mut writer, 1);
    assert!(writer.is_full() && !writer.drain().unwrap());
    drop(release);
    while !writer.drain().unwrap() {
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(!writer.is_full());
    assert_eq!(mock.addresses().len(), 5);
}

#[test]
fn a_small_bulk_goes_after_the_interval() {
    let (sent, has_come) = mpsc::channel();
    let mock = Mock::failing(move |_| sent.send(()).ok().and(None), |_| None);
    let mut writer = writer(&mock.url);
    write(&mut writer, 1);
    let due = writer.next_wake().unwrap();
    writer.poll(due - 1).unwrap();
    assert_eq!(writer.next_wake(), Some(due));
    writer.poll(due).unwrap();
    has_come.recv_timeout(Duration::from_secs(120)).unwrap();
}
