//! Jobs that are killed, cut off and stopped give each row once.

mod cluster;
mod crashes;
mod faults;
mod functions;
mod kubernetes;
mod shared_files;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Folder, Outcome, Running, eventually, free_address, signal};

const FILES: u64 = 4;
const KEYS: u64 = 50;

/// A keyed, windowed job from the files of `in` to those of `out`.
const WINDOWS: &str = "
    CREATE TABLE events (k INT, v BIGINT, millis BIGINT, ts AS TO_TIMESTAMP_LTZ(millis, 3),
        WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
    WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv');
    CREATE TABLE sums (first_millis BIGINT, k INT, n BIGINT, total BIGINT)
    WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
    INSERT INTO sums SELECT MIN(millis), k, COUNT(*), SUM(v)
    FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '2' SECOND))
    GROUP BY window_start, window_end, k;";

/// Writes the job and its input, and returns the lines that it must give. The files overlap in time.
fn windowed_job(folder: &Folder, rows_per_file: u64, random: &mut fastrand::Rng) -> Vec<String> {
    let mut windows = BTreeMap::new();
    for file in 0..FILES {
        let mut text = String::new();
        for row in 0..rows_per_file {
            let (key, value) = (random.u64(..KEYS), random.u64(..1000));
            let millis = (file * rows_per_file / 2 + row) * 3 + random.u64(..900);
            writeln!(text, "{key},{value},{millis}").unwrap();
            let (first, count, total) = windows.entry((millis / 2000, key)).or_insert((millis, 0, 0));
            (*first, *count, *total) = (millis.min(*first), *count + 1, *total + value);
        }
        folder.write(&format!("in/{file}.csv"), text);
    }
    folder.write("job.sql", WINDOWS);
    sorted(
        windows.into_iter().map(|((_, key), (first, count, total))| format!("{first},{key},{count},{total}")),
    )
}

/// Writes a job that joins a slow sequence with itself into `out`, and copies it into `copy`.
/// Returns the lines that each must hold.
fn slow_job(folder: &Folder, rows: u64, rows_per_second: u64) -> [Vec<String>; 2] {
    let script = format!(
        "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '{rows_per_second}',
             'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{rows}');
         CREATE TABLE pairs (a BIGINT, b BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
         CREATE TABLE copied (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'copy', 'format' = 'csv');
         EXECUTE STATEMENT SET BEGIN
             INSERT INTO pairs SELECT a.n, b.n FROM numbers a JOIN numbers b ON a.n * 2 = b.n;
             INSERT INTO copied SELECT n FROM numbers;
         END;"
    );
    folder.write("job.sql", script);
    [sorted((1..=rows / 2).map(|n| format!("{n},{}", n * 2))), sorted((1..=rows).map(|n| n.to_string()))]
}

pub(crate) fn number_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// The `flott.state.memory-limit` of a job that is killed. `FLOTT_CRASH_MEMORY=0` has it spill.
pub(crate) fn crash_memory() -> &'static str {
    static MEMORY: LazyLock<String> =
        LazyLock::new(|| std::env::var("FLOTT_CRASH_MEMORY").unwrap_or("1gb".to_owned()));
    &MEMORY
}

/// Tells `cargo xtask kills` how often a test has killed a job that was running.
pub(crate) fn report_kills(kills: u64) {
    if let Some(file) = std::env::var_os("FLOTT_CRASH_REPORT") {
        fs::write(&file, format!("{}{kills}\n", fs::read_to_string(&file).unwrap())).unwrap();
    }
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

fn names_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).into_iter().flatten().flatten();
    sorted(entries.map(|entry| entry.file_name().into_string().unwrap()))
}

/// The lines that a reader of the table sees.
fn committed(folder: &Folder, table: &str) -> Vec<String> {
    let visible = names_in(folder, table).into_iter().filter(|name| !name.starts_with(['.', '_']));
    let text: String =
        visible.map(|name| fs::read_to_string(folder.path(table).join(name)).unwrap()).collect();
    sorted(text.lines().map(String::from))
}

/// A finished job has committed exactly these lines, and left nothing hidden.
#[track_caller]
fn assert_whole(folder: &Folder, table: &str, expected: &[String]) {
    let lines = committed(folder, table);
    let difference = lines.iter().zip(expected).find(|(line, wanted)| line != wanted);
    assert!(
        lines == expected,
        "{} lines for {}; first difference {difference:?}",
        lines.len(),
        expected.len()
    );
    assert_eq!(names_in(folder, table).iter().find(|name| name.starts_with('.')), None);
}

/// The id and the path of the job's newest whole checkpoint.
pub(crate) fn newest_checkpoint(folder: &Folder) -> Option<(u64, String)> {
    let part = format!("state/job/{}", names_in(folder, "state/job").pop()?);
    let checkpoints = names_in(folder, &part).into_iter().filter_map(|name| {
        let (id, path) = (name.strip_prefix("chk-")?.parse().ok()?, format!("{part}/{name}"));
        folder.path(&path).join("_metadata").exists().then_some((id, path))
    });
    checkpoints.max()
}

/// How one run is laid out.
#[derive(Clone)]
pub(crate) struct Layout {
    parallelism: usize,
    interval: &'static str,
    memory: &'static str,
    /// One is no cluster.
    hosts: Vec<String>,
}

impl Layout {
    pub(crate) fn new(parallelism: usize, processes: usize, interval: &'static str) -> Self {
        Self {
            parallelism,
            interval,
            memory: crash_memory(),
            hosts: (0..processes).map(|_| free_address()).collect(),
        }
    }

    pub(crate) fn command(&self, folder: &Folder, process: usize) -> Command {
        let mut command = folder.command(&["run", "-p", &self.parallelism.to_string()]);
        command.args(["-D", "execution.checkpointing.dir=state", "-D"]);
        command.arg(format!("execution.checkpointing.interval={}", self.interval));
        command.arg(format!("-Dflott.state.memory-limit={}", self.memory)).arg("-Dio.tmp.dirs=tmp");
        if self.hosts.len() > 1 {
            command.args(["--hosts", &self.hosts.join(","), "--process", &process.to_string()]);
        }
        command.arg("job.sql").env("FLOTT_CLUSTER_TOKEN", "a secret for tests");
        command
    }

    pub(crate) fn start(&self, folder: &Folder, process: usize) -> Running {
        Running::of(&mut self.command(folder, process))
    }

    pub(crate) fn start_all(&self, folder: &Folder) -> Vec<Running> {
        (0..self.hosts.len()).map(|process| self.start(folder, process)).collect()
    }
}

#[track_caller]
fn succeeded(process: Running) -> Outcome {
    let outcome = process.wait();
    assert!(outcome.status == Some(0) && !outcome.stderr.contains("panicked"), "{outcome:?}");
    outcome
}

#[track_caller]
fn assert_failed(outcome: &Outcome, words: &[&str]) {
    assert!(
        outcome.status == Some(1) && words.iter().all(|word| outcome.stderr.contains(word)),
        "{outcome:?}"
    );
}

#[track_caller]
fn await_output(folder: &Folder) {
    let before = committed(folder, "copy").len();
    assert!(eventually(|| committed(folder, "copy").len() > before));
}
