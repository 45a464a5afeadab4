//! Kafka to Kafka. `FLOTT_CRASH_KILLS=500` runs the long form, and `FLOTT_CRASH_SEED` another.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use rdkafka::producer::Producer;
use rdkafka::{Message, Offset};
use rustix::process::Signal;

use super::*;
use crate::recovery::{Layout, newest_checkpoint, number_from, report_kills};
use crate::support::signal;

/// Numbers the rows of each key, so that the state has to agree with the offsets and with the output.
fn job(input: &Topic, output: &Topic, more: &str) -> String {
    let sink = format!(
        "'format' = 'csv', 'key.format' = 'csv', 'key.fields' = 'k', 'sink.delivery-guarantee' = 'exactly-once',
         'sink.transactional-id-prefix' = 'numbering'{more}"
    );
    let source = "'format' = 'csv', 'scan.startup.mode' = 'earliest-offset'";
    table("events", "k INT, n INT, arrival AS PROCTIME()", input, source)
        + &table("numbered", "k INT, n INT, place BIGINT", output, &sink)
        + "INSERT INTO numbered SELECT k, n, COUNT(*) OVER (PARTITION BY k ORDER BY arrival) FROM events;"
}

const KEYS: i32 = 12;
const PARTITIONS: i32 = 4;

/// Sends each key's rows of these numbers, which start at one.
fn feed(input: &Topic, numbers: std::ops::RangeInclusive<i32>) {
    let lines: Vec<_> = numbers.flat_map(|n| (0..KEYS).map(move |key| (key, format!("{key},{n}")))).collect();
    input.send_records(lines.iter().map(|(key, line)| input.record(key % PARTITIONS, line.as_bytes())));
}

/// Each key must come to have the rows 1 to `last` once, each numbered as it is named.
#[track_caller]
fn await_whole(output: &Topic, last: i32) {
    let lines = || -> Vec<_> {
        output
            .records()
            .iter()
            .map(|record| String::from_utf8_lossy(record.payload().unwrap()).into_owned())
            .collect()
    };
    eventually(|| {
        lines().iter().filter(|line| line.split(',').nth(1) == Some(&last.to_string())).count()
            >= KEYS as usize
    });
    let lines = lines();
    for key in 0..KEYS {
        let of_key: Vec<_> =
            lines.iter().filter(|line| line.starts_with(&format!("{key},"))).cloned().collect();
        assert_eq!(of_key, (1..=last).map(|n| format!("{key},{n},{n}")).collect::<Vec<_>>());
    }
}

fn await_checkpoints(folder: &Folder, count: u64) {
    let id = || newest_checkpoint(folder).map_or(0, |(id, _)| id);
    let before = id();
    assert!(eventually(|| id() >= before + count));
}

/// Records keep coming and checkpoints follow each other closely, so most kills fall inside a transaction. Some
/// processes are frozen instead, and wake with what they were doing while the next run writes.
#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_job_that_is_killed_and_rescaled_shows_each_record_once() {
    let mut random = fastrand::Rng::with_seed(number_from("FLOTT_CRASH_SEED", 1));
    let (input, output, folder) = (Topic::new(PARTITIONS), Topic::new(3), Folder::new());
    folder.write("job.sql", job(&input, &output, ""));
    let (kills, seed) = (number_from("FLOTT_CRASH_KILLS", 15), random.u64(..));
    let last = std::thread::scope(|scope| {
        let killer = scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut frozen = None;
            for _ in 0..kills {
                let layout = Layout::new(random.usize(2..=5), random.usize(1..=3), "5ms");
                let mut processes = layout.start_all(&folder);
                if random.u8(..5) > 0 {
                    await_checkpoints(&folder, random.u64(1..=4));
                }
                let zombie = frozen.take().inspect(|process| signal(process, Signal::CONT));
                if zombie.is_some() {
                    await_checkpoints(&folder, 2);
                }
                sleep(Duration::from_micros(random.u64(..150_000) >> random.u8(..4)));
                assert!(!processes.iter().any(Running::has_failed), "{}", processes[0].stderr());
                if processes.len() > 1 && random.bool() {
                    frozen = processes.pop().inspect(|process| signal(process, Signal::STOP));
                }
            }
        });
        let mut last = 0;
        while !killer.is_finished() {
            feed(&input, last + 1..=last + 5);
            last += 5;
        }
        last
    });
    let _job = Layout::new(1, 1, "50ms").start(&folder, 0);
    await_whole(&output, last);
    report_kills(kills);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_checkpoint_that_was_committed_is_not_written_again_by_a_new_run() {
    let (input, output, folder) = (Topic::new(PARTITIONS), Topic::new(1), Folder::new());
    feed(&input, 1..=3);
    let bounded = "'earliest-offset', 'scan.bounded.mode' = 'latest-offset'";
    folder.write("job.sql", job(&input, &output, "").replace("'earliest-offset'", bounded));
    succeeded(Layout::new(2, 1, "1h").start(&folder, 0).wait());
    let (_, checkpoint) = newest_checkpoint(&folder).unwrap();
    succeeded(folder.run(&["run", "-s", &checkpoint, "-D", "execution.checkpointing.dir=other", "job.sql"]));
    await_whole(&output, 3);

    // A fresh run's first checkpoint has the id of the old run's, and must not pass for it.
    succeeded(Running::of(Layout::new(2, 1, "1h").command(&folder, 0).arg("--fresh")).wait());
    assert_eq!(output.records().len(), 2 * 3 * KEYS as usize);
}

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/kafka/fixtures/format-1");

/// The fixture is never written again. It has read the rows 1 to 3, and holds their output. No broker knows its mark.
#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn format_1_restores_once_the_user_says_what_an_expired_mark_means() {
    for (choice, rows_of_key) in [("skip", 1), ("write", 4)] {
        let (input, output) = (Topic::named("fixture-in", PARTITIONS), Topic::named("fixture-out", 1));
        feed(&input, 1..=4);
        let (folder, arguments) =
            (Folder::new(), ["-s", FIXTURE, "-D", "execution.checkpointing.interval=50ms"]);
        check_failure(
            start(&folder, &job(&input, &output, ""), &arguments).wait(),
            &["expired", "sink.on-expired-mark"],
        );
        let _job = start(
            &folder,
            &job(&input, &output, &format!(", 'sink.on-expired-mark' = '{choice}'")),
            &arguments,
        );
        assert!(eventually(
            || output.pairs().iter().filter(|pair| pair.ends_with(",4,4")).count() == KEYS as usize
        ));
        assert_eq!(output.records().len(), rows_of_key * KEYS as usize);
        if choice == "write" {
            await_whole(&output, 4);
        }
    }
}

#[test]
fn flott_state_shows_a_checkpoints_offsets() {
    let listing = succeeded(Folder::new().run(&["state", FIXTURE])).stdout;
    assert!(listing.contains("topic 'fixture-in', partition 3, offset 9"), "{listing}");
}

/// What the names of a checkpoint's marks are made of.
struct Accounts {
    transactional_id: String,
    run: String,
}

impl Accounts {
    fn of(checkpoint: &Path) -> Self {
        let manifest = fs::read_to_string(checkpoint.join("_metadata")).unwrap();
        let manifest: serde_json::Value = serde_json::from_str(manifest.split_once('\n').unwrap().1).unwrap();
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        Self {
            transactional_id: format!("copying-{}", text(&manifest["operators"][1]["owner"])),
            run: text(&manifest["run"]),
        }
    }

    fn group(&self, subtask: Option<usize>) -> String {
        let subtask = subtask.map(|subtask| format!("-{subtask}")).unwrap_or_default();
        format!("{}{subtask}-{}", self.transactional_id, self.run)
    }
}

/// Copies the numbers from 1 to `last`, which are dealt to the subtasks in turn.
fn copying(output: &Topic, last: i32) -> String {
    let sink = "'format' = 'csv', 'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = 'copying'";
    format!(
        "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence',
             'fields.n.start' = '1', 'fields.n.end' = '{last}');
         {}INSERT INTO copied SELECT n FROM numbers;",
        table("copied", "n INT", output, sink)
    )
}

fn numbers_in(output: &Topic) -> Vec<i32> {
    let records = output.records();
    records.iter().map(|record| str::from_utf8(record.payload().unwrap()).unwrap().parse().unwrap()).collect()
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn each_process_of_a_cluster_stores_and_writes_its_own_records() {
    for mode in ["streaming", "batch"] {
        let (output, folder) = (Topic::new(1), Folder::new());
        folder.write(
            "job.sql",
            format!("SET 'execution.runtime-mode' = '{mode}';\n{}", copying(&output, 30_000)),
        );
        Layout::new(3, 3, "1h")
            .start_all(&folder)
            .into_iter()
            .for_each(|process| drop(succeeded(process.wait())));
        let mut numbers = numbers_in(&output);
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(1..=30_000));

        let (id, checkpoint) = newest_checkpoint(&folder).unwrap();
        let checkpoint = folder.path(&checkpoint);
        for file in fs::read_dir(&checkpoint).unwrap().flatten() {
            let (name, bytes) = (file.file_name().into_string().unwrap(), file.metadata().unwrap().len());
            // A batch query's records must appear together, so process 0 keeps them.
            let keeper = if mode == "streaming" { "worker" } else { "coordinator" };
            assert_eq!(bytes > 50_000, name.starts_with(keeper), "{mode}: {name} has {bytes} bytes");
        }
        if mode == "streaming" {
            let accounts = Accounts::of(&checkpoint);
            let marks = [None, Some(0), Some(1), Some(2)]
                .map(|subtask| output.group_offsets(&accounts.group(subtask))[0]);
            assert_eq!(marks, [0, id, id, id].map(|mark| Offset::Offset(mark as i64)));
        }
    }
}

/// Resumes `copying` up to 60 at another parallelism, from a fixture that is never written again. Each was taken with
/// `-p 3 -D flott.stop.after-records=4`, so it is checkpoint 1 and holds the numbers up to 12.
fn resume(fixture: &Path, output: &Topic) -> Outcome {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("state/job/copied@numbers")).unwrap();
    crate::conformance::copy(fixture, &folder.path("state/job/copied@numbers/chk-1"));
    folder.write("job.sql", copying(output, 60));
    Running::of(Layout::new(2, 1, "1h").command(&folder, 0).arg("-Dflott.resume.allow-new-output=true"))
        .wait()
}

/// What the checkpoint held must come before all else.
#[track_caller]
fn check_resumed(fixture: &Path, output: &Topic, settled: &[i32]) {
    succeeded(resume(fixture, output));
    let mut numbers = numbers_in(output);
    let (first, rest) = numbers.split_at_mut(settled.len());
    first.sort_unstable();
    rest.sort_unstable();
    assert_eq!((&*first, rest.to_vec()), (settled, Vec::from_iter(13..=60)));
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn records_that_process_0_stored_are_written_unless_its_mark_has_them() {
    let fixture = Path::new(FIXTURE).with_file_name("format-2");
    for (mark, settled) in [(0, Vec::from_iter(1..=12)), (1, Vec::new())] {
        let output = Topic::named("fixture-numbers", 1);
        output.set_group_offsets(&Accounts::of(&fixture).group(None), mark);
        check_resumed(&fixture, &output, &settled);
    }
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn each_stored_share_is_settled_by_its_own_mark_and_its_writer_is_fenced() {
    let fixture = Path::new(FIXTURE).with_file_name("format-2-shares");
    let (output, accounts) = (Topic::named("fixture-shares", 1), Accounts::of(&fixture));
    output.set_group_offsets(&accounts.group(Some(0)), 1);
    output.set_group_offsets(&accounts.group(Some(1)), 0);
    check_failure(resume(&fixture, &output), &[&accounts.group(Some(2)), "sink.on-expired-mark"]);

    // The job no longer has this subtask, which was halfway through its transaction.
    output.set_group_offsets(&accounts.group(Some(2)), 0);
    let zombie = output.leave_open(&format!("{}-2", accounts.transactional_id), &["3", "6"]);
    check_resumed(&fixture, &output, &[2, 3, 5, 6, 8, 9, 11, 12]);
    assert!(zombie.commit_transaction(broker::TIMEOUT).is_err());
}
