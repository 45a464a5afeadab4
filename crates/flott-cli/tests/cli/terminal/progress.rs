use std::fs::{self, File};

use super::{CTRL_C, Terminal};
use crate::kafka::broker::Topic;
use crate::support::Folder;

/// Prints the numbers up to `last`, ten a second.
fn counting(last: u32) -> Folder {
    let folder = Folder::new();
    folder.write(
        "count.sql",
        format!(
            "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10',
               'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{last}');
             CREATE TABLE shown (n INT) WITH ('connector' = 'print');
             INSERT INTO shown SELECT n FROM numbers;"
        ),
    );
    folder
}

fn printed(last: u32) -> String {
    (1..=last).map(|n| format!("+I[{n}]\n")).collect()
}

#[test]
fn a_bounded_job_shows_a_bar_that_leaves_only_results_and_a_summary() {
    let folder = counting(40);
    let terminal = Terminal::run(folder.command(&["run", "-p", "1", "count.sql"]), None);
    terminal.expect(r"━.* [1-9]\d% [\d.]+ rows/s · \d+ s left · count \(shown@numbers\)$");
    let (status, screen) = terminal.wait();
    let summary = screen.strip_prefix(&printed(40)).unwrap_or_else(|| panic!("{screen}"));
    let expected = r"^count \(shown@numbers\): finished in [\d.]+ s; 40 rows read \([\d.]+/s\), 40 written$";
    assert!(regex::Regex::new(expected).unwrap().is_match(summary), "{summary}");
    assert_eq!(status, Some(0));
}

#[test]
fn nothing_of_the_display_reaches_a_file() {
    let folder = counting(15);
    let outcome = folder.run(&["run", "-p", "1", "count.sql"]);
    assert_eq!((outcome.stdout, outcome.stderr), (printed(15), String::new()));
    let stdout = File::create(folder.path("out")).unwrap();
    let (_, screen) = Terminal::run(folder.command(&["run", "-p", "1", "count.sql"]), Some(stdout)).wait();
    assert!(screen.starts_with("count (shown@numbers): finished"), "{screen}");
    assert_eq!(fs::read_to_string(folder.path("out")).unwrap(), printed(15));
}

#[test]
fn an_unbounded_job_shows_its_rate_watermark_state_and_checkpoint() {
    let folder = Folder::new();
    folder.write(
        "j.sql",
        "SET 'execution.checkpointing.interval' = '200 ms'; SET 'execution.checkpointing.dir' = 'state';
         CREATE TABLE i (k INT, t TIMESTAMP(3), WATERMARK FOR t AS t) WITH ('connector' = 'datagen', 'rows-per-second' = '50');
         CREATE TABLE o (n BIGINT) WITH ('connector' = 'blackhole');
         INSERT INTO o SELECT COUNT(*) FROM TUMBLE(TABLE i, DESCRIPTOR(t), INTERVAL '1' DAY) GROUP BY window_start, window_end, k;",
    );
    let mut terminal = Terminal::run(folder.command(&["run", "-p", "1", "j.sql"]), None);
    terminal.expect(r"j \(o@i\) · [1-9][\d.]* rows/s · watermark 2\d{3}-\S+ \S+ · state [1-9]\S* \w+ · checkpoint \d+, \d+ s ago");
    terminal.press(CTRL_C);
    let (status, screen) = terminal.wait();
    assert!(
        screen.contains("stopped at checkpoint") && screen.contains("j (o@i): stopped after"),
        "{screen}"
    );
    assert_eq!(status, Some(0));
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_job_that_reads_kafka_shows_its_lag() {
    let (topic, folder) = (Topic::new(1), Folder::new());
    topic.send(0, &["a"]);
    let script = format!(
        "CREATE TABLE i (s STRING) WITH ('connector' = 'kafka', {}, 'format' = 'raw', 'scan.startup.mode' = 'earliest-offset');
         CREATE TABLE o (s STRING) WITH ('connector' = 'blackhole'); INSERT INTO o SELECT s FROM i;",
        topic.options()
    );
    folder.write("j.sql", script);
    Terminal::run(folder.command(&["run", "-p", "1", "j.sql"]), None)
        .expect("rows/s · lag 0 rows, 0 s · state");
}
