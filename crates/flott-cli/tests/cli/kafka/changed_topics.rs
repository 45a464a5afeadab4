//! Topics that are deleted or made again, and jobs whose topics are edited.

use rustix::process::Signal;

use super::old_broker::OldBroker;
use super::*;

const CHECKPOINTS: [&str; 4] =
    ["-D", "execution.checkpointing.interval=1h", "-D", "execution.checkpointing.dir=state"];
const READ_RECREATED: &str = ", 'scan.on-recreated-topic' = 'read'";
const MADE_AGAIN: [&str; 2] = ["made again", "scan.on-recreated-topic"];

fn words(options: &str) -> String {
    format!(
        "CREATE TABLE t (word STRING) WITH ('format' = 'raw', {options});
         CREATE TABLE shown (word STRING) WITH ('connector' = 'print'); INSERT INTO shown SELECT * FROM t;"
    )
}

/// Counts in windows of ten seconds. A record is its time in seconds.
fn windows(options: &str) -> String {
    format!(
        "CREATE TABLE t (n BIGINT, ts AS TO_TIMESTAMP_LTZ(n * 1000, 3), WATERMARK FOR ts AS ts)
             WITH ('format' = 'csv', {options});
         CREATE TABLE shown (n BIGINT, c BIGINT) WITH ('connector' = 'print');
         INSERT INTO shown SELECT MIN(n), COUNT(*) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND))
             GROUP BY window_start, window_end;"
    )
}

fn on(broker: &OldBroker, topics: &str) -> String {
    format!("{}, {topics}", broker.options())
}

fn on_real(topic: &Topic) -> String {
    format!("'connector' = 'kafka', {}, 'scan.startup.mode' = 'earliest-offset'", topic.options())
}

#[track_caller]
fn stop(job: Running) -> Outcome {
    crate::support::signal(&job, Signal::TERM);
    let outcome = job.wait();
    assert!(outcome.checkpoint().is_some(), "{outcome:?}");
    outcome
}

/// Starts or resumes the job, and stops it at a checkpoint when it has shown these rows and no others.
#[track_caller]
fn check_run(folder: &Folder, script: &str, expected: &[&str]) -> Outcome {
    let job = start(folder, script, &CHECKPOINTS);
    await_rows(&job, expected);
    let outcome = stop(job);
    assert_eq!(changes(&outcome.stdout).len(), expected.len(), "{outcome:?}");
    outcome
}

#[track_caller]
fn check_refused(folder: &Folder, script: &str, words: &[&str]) {
    let outcome = check_failure(start(folder, script, &CHECKPOINTS).wait(), words);
    assert_eq!(changes(&outcome.stdout), [""; 0]);
}

#[test]
fn a_topic_that_was_made_again_is_known_by_its_records() {
    for values in [&["x"][..], &["x", "y"], &["a", "y", "z"]] {
        let (broker, folder) = (OldBroker::start(), Folder::new());
        let options = on(&broker, "'topic' = 't', 'properties.auto.offset.reset' = 'latest'");
        broker.cluster().send("t", &["a"]);
        check_run(&folder, &words(&options), &["+I[a]"]);
        broker.cluster().send("t", &["b"]);
        check_run(&folder, &words(&options), &["+I[b]"]);
        broker.cluster().recreate("t", values);
        check_refused(&folder, &words(&options), &MADE_AGAIN);
        let rows: Vec<_> = values.iter().map(|value| format!("+I[{value}]")).collect();
        let rows: Vec<_> = rows.iter().map(String::as_str).collect();
        let outcome = check_run(&folder, &words(&(options + READ_RECREATED)), &rows);
        assert!(outcome.stderr.contains("read from its beginning"), "{outcome:?}");
    }
}

#[test]
fn a_topic_that_is_made_again_fails_a_running_job() {
    for values in [&["x"][..], &["x", "y", "z"]] {
        let broker = OldBroker::start();
        broker.cluster().send("t", &["a", "b"]);
        let folder = Folder::new();
        let job = start(&folder, &words(&on(&broker, "'topic' = 't'")), &[]);
        await_rows(&job, &["+I[a]", "+I[b]"]);
        broker.cluster().recreate("t", values);
        check_failure(job.wait(), &MADE_AGAIN);
    }
}

#[test]
fn another_cluster_at_the_same_address_is_refused() {
    let (broker, folder) = (OldBroker::start(), Folder::new());
    let script = words(&on(&broker, "'topic' = 't'"));
    broker.cluster().send("t", &["a"]);
    check_run(&folder, &script, &["+I[a]"]);
    broker.cluster().id = "second".to_owned();
    check_refused(&folder, &script, &["Kafka cluster first", "Kafka cluster second"]);
}

#[test]
fn a_deleted_topic_of_a_pattern_holds_no_watermark() {
    let (broker, folder) = (OldBroker::start(), Folder::new());
    let script = windows(&on(&broker, "'topic-pattern' = 'ev-.*'"));
    broker.cluster().send("ev-a", &["1", "11", "21"]);
    broker.cluster().send("ev-b", &["2", "12"]);
    let job = start(&folder, &script, &CHECKPOINTS);
    await_rows(&job, &["+I[1, 2]"]);
    broker.cluster().topics.remove("ev-b");
    await_rows(&job, &["+I[1, 2]", "+I[11, 2]"]);
    assert!(stop(job).stderr.contains("topic 'ev-b', partition 0 has been deleted"));
    broker.cluster().send("ev-a", &["31"]);
    check_run(&folder, &script, &["+I[21, 1]"]);
    broker.cluster().send("ev-a", &["41"]);
    check_run(&folder, &script.replace("ev-.*", "ev-a"), &["+I[31, 1]"]);

    broker.cluster().send("ev-a", &["51"]);
    broker.cluster().send("ev-b", &["42", "52"]);
    check_refused(&folder, &script, &MADE_AGAIN);
    let script = script.replace("'ev-.*'", &format!("'ev-.*'{READ_RECREATED}"));
    check_run(&folder, &script, &["+I[41, 2]"]);
}

#[test]
fn topics_can_be_added_and_left_out_unless_records_would_be_skipped() {
    let (broker, folder) = (OldBroker::start(), Folder::new());
    // librdkafka cannot hold an old broker's answer about several topics with very short names.
    let name = |letter: &str| format!("the-topic-with-the-name-{letter}");
    let script = |topics: &str| words(&on(&broker, &topics.replace('$', &name(""))));
    let never = "'scan.topic-partition-discovery.interval' = '0'";
    ["a", "b", "c"].into_iter().for_each(|letter| broker.cluster().send(&name(letter), &[letter]));
    check_run(&folder, &script("'topic' = '$a'"), &["+I[a]"]);
    check_refused(&folder, &script("'topic' = '$b'"), &[&name("a"), "name that topic too"]);
    let bounded = "'topic' = '$a;$b', 'scan.bounded.mode' = 'latest-offset'";
    check_refused(&folder, &script(bounded), &["--fresh"]);
    check_run(&folder, &script(&format!("'topic' = '$a;$b', {never}")), &["+I[b]"]);

    // A topic that is left out keeps its offsets.
    broker.cluster().send(&name("a"), &["a2"]);
    check_run(&folder, &script("'topic-pattern' = '$[bc]'"), &["+I[c]"]);
    check_run(&folder, &script(&format!("'topic-pattern' = '$[ab]', {never}")), &["+I[a2]"]);
    broker.cluster().send(&name("d"), &["d"]);
    check_run(&folder, &script(&format!("'topic-pattern' = '$.', {never}")), &["+I[d]"]);
}

#[test]
fn a_sink_whose_topic_was_changed_or_deleted_is_refused() {
    let (broker, folder) = (OldBroker::start(), Folder::new());
    let script = |topic: &str| {
        let sink = format!("'format' = 'raw', {}", on(&broker, &format!("'topic' = '{topic}'")));
        words(&on(&broker, "'topic' = 't'")).replace("'connector' = 'print'", &sink)
    };
    broker.cluster().send("t", &["a"]);
    ["out", "other"].into_iter().for_each(|topic| broker.cluster().send(topic, &[]));
    let job = start(&folder, &script("out"), &CHECKPOINTS);
    assert!(eventually(|| broker.cluster().topics["out"].end() == 1), "{}", job.stderr());
    stop(job);
    check_refused(&folder, &script("other"), &["topic 'out'"]);
    broker.cluster().topics.remove("out");
    check_refused(&folder, &script("out"), &["topic 'out' does not exist"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_topic_that_was_made_again_is_known_by_its_id() {
    let (topic, folder) = (Topic::new(2), Folder::new());
    let options = on_real(&topic);
    topic.send(0, &["a"]);
    check_run(&folder, &words(&options), &["+I[a]"]);
    let topic = topic.recreated();
    topic.send(0, &["x", "y"]);
    check_refused(&folder, &words(&options), &MADE_AGAIN);

    let job = start(&folder, &words(&(options.clone() + READ_RECREATED)), &CHECKPOINTS);
    let other_folder = Folder::new();
    let strict = start(&other_folder, &words(&options), &[]);
    [&job, &strict].into_iter().for_each(|job| await_rows(job, &["+I[x]", "+I[y]"]));
    let topic = topic.recreated();
    topic.send(1, &["z"]);
    check_failure(strict.wait(), &[&topic.name]);
    assert!(eventually(|| job.stderr().matches("was made again").count() == 4), "{}", job.stderr());
    topic.send(0, &["new"]);
    assert!(eventually(|| ["+I[z]", "+I[new]"].iter().all(|row| job.stdout().contains(row))));
    stop(job);
    topic.send(0, &["last"]);
    check_run(&folder, &words(&options), &["+I[last]"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_sinks_topic_that_was_made_again_is_refused() {
    let (input, output, folder) = (Topic::new(1), Topic::new(1), Folder::new());
    let sink = format!("'format' = 'raw', {}", on_real(&output));
    let script = words(&on_real(&input)).replace("'connector' = 'print'", &sink);
    input.send(0, &["a"]);
    let job = start(&folder, &script, &CHECKPOINTS);
    assert!(eventually(|| output.records().len() == 1));
    stop(job);
    let output = output.recreated();
    check_refused(&folder, &script, &[&format!("the id of topic '{}'", output.name)]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_deleted_topic_fails_a_job_only_if_the_job_names_it() {
    let (kept, folder, other_folder) = (Topic::new(1), Folder::new(), Folder::new());
    let deleted = Topic::named(&format!("more-{}", kept.name), 1);
    kept.send(0, &["1", "11", "21"]);
    deleted.send(0, &["2", "12"]);
    let script = windows(&on_real(&kept).replace("'topic' = '", "'topic-pattern' = '(more-)?"));
    let (job, named) =
        (start(&folder, &script, &CHECKPOINTS), start(&other_folder, &words(&on_real(&deleted)), &[]));
    await_rows(&job, &["+I[1, 2]"]);
    await_rows(&named, &["+I[2]", "+I[12]"]);
    drop(deleted);
    await_rows(&job, &["+I[1, 2]", "+I[11, 2]"]);
    check_failure(named.wait(), &["has been deleted"]);
    stop(job);
    kept.send(0, &["31"]);
    check_run(&folder, &script, &["+I[21, 1]"]);
}
