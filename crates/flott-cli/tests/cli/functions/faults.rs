//! Functions that print, throw, die and hang.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::{Language, assert_fails, install, sql};
use crate::support::{Folder, Outcome, eventually};

/// A job that copies the numbers up to `last` through the function `faults`, on its third line.
fn job(language: Language, fault: &str, last: u32) -> Folder {
    let folder = Folder::new();
    install(&folder);
    folder.write(
        "job.sql",
        format!(
            "{}
             CREATE TABLE copied (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv'); \
             CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000', \
               'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{last}');
             INSERT INTO copied SELECT faults('{fault}', n) FROM numbers;",
            language.declarations()
        ),
    );
    folder
}

const CHECKPOINTS: [&str; 2] =
    ["-Dexecution.checkpointing.dir=state", "-Dexecution.checkpointing.interval=100ms"];

fn run(folder: &Folder, flags: &[&str]) -> Outcome {
    folder.run(&[&["run", "-p", "1"], flags, &["job.sql"]].concat())
}

#[track_caller]
fn assert_copied(folder: &Folder, run: &Outcome, last: u32) {
    assert_eq!(run.status, Some(0), "{run:?}");
    let table =
        "CREATE TABLE t (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');";
    let counted =
        sql(folder, &format!("{table} SELECT COUNT(*) AS n, COUNT(DISTINCT n) AS d, MAX(n) AS m FROM t"));
    assert_eq!(counted.stdout, format!("n,d,m\n{last},{last},{last}\n"));
}

/// That of the process whose function has struck.
fn struck_process(folder: &Folder) -> u32 {
    let read = || fs::read_to_string(folder.path("pid")).ok()?.strip_suffix('\n')?.parse().ok();
    assert!(eventually(|| read().is_some()));
    read().unwrap()
}

/// An orphan stays a zombie where no process reaps it.
fn has_ended(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn what_a_function_prints_is_logged_and_it_is_closed_before_flott_ends() {
    for language in Language::BOTH {
        let folder = job(language, "print", 600);
        let outcome = run(&folder, &[]);
        assert_copied(&folder, &outcome, 600);
        let said =
            outcome.stderr.lines().filter_map(|line| Some(line.split_once(&format!("{language:?}: "))?.1));
        assert_eq!((&*outcome.stdout, said.collect()), ("", vec!["opened", "halfway", "closed"]));
        assert!(has_ended(struck_process(&folder)));
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn an_exception_fails_the_job_with_its_stack_trace_and_a_resume_loses_nothing() {
    for (language, frame) in
        [(Language::Java, "example.Faults.eval(Faults.java:"), (Language::Python, "in eval")]
    {
        let folder = job(language, "throw", 800);
        let failed = run(&folder, &CHECKPOINTS);
        assert_fails(&failed, &["the function `faults` at line 3 failed", "no such number", frame]);
        assert!(!failed.stderr.contains("flott_host") && !failed.stderr.contains("at flott."), "{failed:?}");
        assert_copied(&folder, &run(&folder, &CHECKPOINTS), 800);
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn a_process_that_dies_or_hangs_is_replaced_and_the_job_restarts() {
    for language in Language::BOTH {
        for (fault, fate) in [("die", "exit status: 7"), ("hang", "flott.function.timeout")] {
            let folder = job(language, fault, 800);
            let outcome = run(&folder, &[&CHECKPOINTS[..], &["-Dflott.function.timeout=15s"]].concat());
            assert!(
                outcome.stderr.contains(fate) && outcome.stderr.contains("`faults` at line 3"),
                "{outcome:?}"
            );
            assert_copied(&folder, &outcome, 800);
            assert!(has_ended(struck_process(&folder)));
        }
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn a_batch_of_slow_rows_may_take_longer_than_the_timeout() {
    for language in Language::BOTH {
        let folder = Folder::new();
        install(&folder);
        let values = Vec::from_iter((1..=40).map(|n| format!("({n})"))).join(", ");
        let query = format!("SELECT SUM(faults('slow', n)) AS total FROM (VALUES {values}) AS t(n)");
        let script = format!("SET 'flott.function.timeout' = '15s'; {}{query}", language.declarations());
        assert_eq!(super::rows(&folder, &script), ["820"]);
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn a_process_that_hangs_does_not_outlive_flott() {
    for language in Language::BOTH {
        let folder = job(language, "hang", 800);
        let mut flott = folder.start(&["run", "job.sql"]);
        let host = struck_process(&folder);
        assert!(!has_ended(host));
        flott.child.kill().unwrap();
        assert!(eventually(|| has_ended(host)));
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn a_signal_to_all_of_a_jobs_processes_stops_it_at_a_checkpoint() {
    for language in Language::BOTH {
        let folder = job(language, "print", 1_000_000);
        let flott = folder.start(&["run", "-p", "1", CHECKPOINTS[0], "job.sql"]);
        for pid in [struck_process(&folder), flott.child.id()] {
            kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::TERM).unwrap();
        }
        let outcome = flott.wait();
        assert!(outcome.checkpoint().is_some() && !outcome.stderr.contains("is lost"), "{outcome:?}");
        assert!(outcome.stderr.contains(": closed"), "{outcome:?}");
    }
}
