//! A job resumes with the result of one uninterrupted run, or is refused with nothing changed.

mod catalogs;
mod checkpoints;
mod earlier_batch;
mod earlier_plans;
mod finished;
mod output;
mod random;
mod statements;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Folder, Outcome, Running, eventually};

const CHECKPOINTS: [&str; 2] =
    ["-Dexecution.checkpointing.dir=state", "-Dexecution.checkpointing.interval=50ms"];

/// A watched folder of numbers.
fn source(name: &str, path: &str) -> String {
    format!(
        "CREATE TABLE {name} (n BIGINT) WITH (
           'connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv', 'source.monitor-interval' = '20 ms');\n"
    )
}

fn sink(name: &str, path: &str) -> String {
    format!(
        "CREATE TABLE {name} (n BIGINT) WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv');\n"
    )
}

/// Copies the numbers of `in` to `out`.
fn copy_job() -> String {
    source("s", "in") + &sink("o", "out") + "INSERT INTO o SELECT n FROM s;"
}

/// Moves a whole file into a watched folder.
fn deliver(folder: &Folder, name: &str, numbers: impl IntoIterator<Item = i64>) {
    folder.write("draft", numbers.into_iter().map(|number| format!("{number}\n")).collect::<String>());
    fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    fs::rename(folder.path("draft"), folder.path(name)).unwrap();
}

/// Every file below a folder, with its bytes.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => fs::read(&path).map(|bytes| (path, bytes)).into_iter().collect(),
    };
    entries.flat_map(read).collect()
}

/// The lines of a sink's committed files.
fn lines(folder: &Folder, sink: &str) -> Vec<String> {
    let mut files = files(&folder.path(sink));
    files.retain(|path, _| path.file_name().unwrap().to_str().unwrap().starts_with("part-"));
    files.values().flat_map(|bytes| str::from_utf8(bytes).unwrap().lines().map(str::to_owned)).collect()
}

fn numbers(folder: &Folder, sink: &str) -> Vec<i64> {
    let mut numbers: Vec<_> = lines(folder, sink).iter().map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

fn start(folder: &Folder, args: &[&str]) -> Running {
    folder.start(&[&["run"], &CHECKPOINTS[..], args].concat())
}

/// Sends a signal to an endless job once it has done what is wanted.
#[track_caller]
fn end_when(mut job: Running, signal: Signal, is_done: impl Fn(&Running) -> bool) -> Outcome {
    let mut has_ended = false;
    let is_over = eventually(|| {
        has_ended = job.child.try_wait().unwrap().is_some();
        has_ended || is_done(&job)
    });
    assert!(is_over && !has_ended, "{}", job.stderr());
    kill_process(Pid::from_child(&job.child), signal).unwrap();
    let outcome = job.wait();
    assert!(signal == Signal::KILL || outcome.status == Some(0), "{outcome:?}");
    outcome
}

/// Runs a job until `out` has the numbers from 1 to `last`, each once, and stops it.
#[track_caller]
fn check_copies(folder: &Folder, args: &[&str], out: &str, last: i64) -> Outcome {
    let outcome = end_when(start(folder, args), Signal::INT, |_| numbers(folder, out).contains(&last));
    assert_eq!(numbers(folder, out), Vec::from_iter(1..=last), "{outcome:?}");
    outcome
}

/// A folder in which `job.sql` has copied the numbers from 1 to 3, and has been stopped.
fn stopped_copy() -> Folder {
    let folder = Folder::new();
    folder.write("job.sql", copy_job());
    deliver(&folder, "in/1.csv", 1..=3);
    check_copies(&folder, &["job.sql"], "out", 3);
    folder
}

/// Both `flott explain` and `flott run` refuse, with these words, and change no file.
#[track_caller]
fn check_refused(folder: &Folder, args: &[&str], words: &[&str]) {
    let before = files(&folder.path(""));
    for command in ["explain", "run"] {
        let outcome = folder.run(&[&[command], &CHECKPOINTS[..], args].concat());
        let is_explained = words.iter().all(|word| outcome.stderr.contains(word));
        assert!(
            outcome.status == Some(1) && outcome.stdout.is_empty() && is_explained,
            "{command}: {outcome:?}"
        );
        let after = files(&folder.path(""));
        assert!(after == before, "{command} changed {:?} to {:?}", before.keys(), after.keys());
    }
}
