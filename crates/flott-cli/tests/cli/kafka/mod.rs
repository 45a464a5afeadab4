//! The connectors `kafka` and `upsert-kafka`. Most of these need the broker that `cargo xtask services` starts.

pub(crate) mod broker;
mod changed_topics;
mod confluent;
mod exactly_once;
mod into_iceberg;
mod logins;
mod metrics;
mod old_broker;
mod options;
mod reading;
mod security;
mod writing;

use self::broker::Topic;
use crate::support::{Folder, Outcome, Running, eventually};

const WHOLE: &str = "'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'";

/// The DDL of a table on the test broker. `options` may name another connector, or no topic.
fn table(name: &str, columns: &str, topic: &Topic, options: &str) -> String {
    let connector = if options.contains("'connector'") { "" } else { "'connector' = 'kafka', " };
    format!("CREATE TABLE {name} ({columns}) WITH ({connector}{}, {options});\n", topic.options())
}

fn start(folder: &Folder, script: &str, arguments: &[&str]) -> Running {
    folder.write("job.sql", script);
    folder.start(&[&["run"], arguments, &["job.sql"]].concat())
}

fn run(script: &str) -> Outcome {
    start(&Folder::new(), script, &["-p", "2"]).wait()
}

#[track_caller]
fn succeeded(outcome: Outcome) -> Outcome {
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    outcome
}

/// The changes that `print` or a `SELECT` has shown, sorted, in the form `+I[a, null]`.
fn changes(shown: &str) -> Vec<String> {
    let change = |line: &str| match line.strip_prefix("| ") {
        Some(row) => {
            let cells: Vec<_> = row.trim_end_matches('|').split('|').map(str::trim).collect();
            (cells[0] != "op")
                .then(|| format!("{}[{}]", cells[0], cells[1..].join(", ").replace("<NULL>", "null")))
        }
        None => line.ends_with(']').then(|| line.rsplit("> ").next().unwrap().to_owned()),
    };
    let mut changes: Vec<_> = shown.lines().filter_map(change).collect();
    changes.sort();
    changes
}

/// Runs a script and compares the changes that it prints, in any order.
#[track_caller]
fn check_rows(script: &str, expected: &[&str]) -> Outcome {
    let outcome = succeeded(run(script));
    assert_eq!(changes(&outcome.stdout), changes(&expected.join("\n")), "{outcome:?}");
    outcome
}

#[track_caller]
fn check_failure(outcome: Outcome, words: &[&str]) -> Outcome {
    assert!(
        outcome.status == Some(1) && words.iter().all(|word| outcome.stderr.contains(word)),
        "{outcome:?}"
    );
    outcome
}

#[track_caller]
fn await_rows(job: &Running, expected: &[&str]) {
    let expected = changes(&expected.join("\n"));
    eventually(|| changes(&job.stdout()).len() >= expected.len() || job.has_failed());
    assert_eq!(changes(&job.stdout()), expected, "{}", job.stderr());
}
