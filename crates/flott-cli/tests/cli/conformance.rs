//! Compares flott with the answers that Apache Flink gave to the scripts in `tests/conformance`.
//!
//! `FLOTT_CASES=window/hop,batch/` runs only the cases whose paths have one of those parts.

#[path = "../../../../tests/fixture_time.rs"]
mod fixture_time;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::{env, fs, thread};

use regex::Regex;

use crate::support::{Folder, Outcome};

/// What is wrong with a run, if anything.
pub(crate) type Verdict<T = ()> = Result<T, String>;

/// Every key is evicted after every batch.
pub(crate) const NO_MEMORY: &str = "-Dflott.state.memory-limit=0";
pub(crate) const AMPLE_MEMORY: &str = "-Dflott.state.memory-limit=1gb";

pub(crate) struct Case {
    pub path: PathBuf,
    pub script: String,
    /// Those of every run.
    pub flags: Vec<String>,
}

#[test]
fn every_case_gives_flinks_answer() {
    check_cases(Case::check_answer);
}

#[test]
fn every_streaming_case_survives_a_restore_at_another_parallelism() {
    check_restores([AMPLE_MEMORY; 3]);
}

#[test]
fn every_streaming_case_survives_restores_with_its_state_on_disk() {
    check_restores([NO_MEMORY, AMPLE_MEMORY, NO_MEMORY]);
}

fn check_restores(memory: [&str; 3]) {
    check_cases(|case, folder| case.check_restores(folder, memory));
}

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance").canonicalize().unwrap()
}

/// The names of all cases, such as `window/tumble_offset`.
pub(crate) fn case_names() -> Vec<String> {
    let root = root();
    let files = entries(&root).filter(|group| group.is_dir()).flat_map(|group| entries(&group));
    files
        .filter_map(|path| Some(path.strip_prefix(&root).ok()?.to_str()?.strip_suffix(".sql")?.to_owned()))
        .collect()
}

pub(crate) fn check_cases(check: impl Fn(&Case, &Folder) -> Verdict + Sync) {
    let wanted = env::var("FLOTT_CASES").unwrap_or_default();
    let mut names = case_names();
    names.retain(|name| wanted.split(',').any(|part| name.contains(part)));
    assert!(!names.is_empty(), "no case matches {wanted:?}");
    check_each(&names, |name, folder| check(&Case::named(name), folder));
}

/// Checks on all cores, each in a folder that has a copy of the data.
pub(crate) fn check_each(names: &[String], check: impl Fn(&str, &Folder) -> Verdict + Sync) {
    let (pending, faults) = (Mutex::new(names.iter()), Mutex::new(Vec::new()));
    let next = || pending.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZeroUsize::get) {
            scope.spawn(|| {
                let folder = Folder::new();
                copy(&root().join("data"), &folder.path("data"));
                while let Some(name) = next() {
                    forget_output(&folder);
                    if let Err(fault) = check(name, &folder) {
                        faults.lock().unwrap().push(format!("{name}: {fault}"));
                    }
                }
            });
        }
    });
    let mut faults = faults.into_inner().unwrap();
    faults.sort();
    assert!(faults.is_empty(), "{} of {} cases failed:\n{}", faults.len(), names.len(), faults.join("\n"));
}

impl Case {
    pub(crate) fn named(name: &str) -> Self {
        Self::at(root().join(format!("{name}.sql")))
    }

    pub(crate) fn at(path: PathBuf) -> Self {
        Self { script: fs::read_to_string(&path).unwrap(), path, flags: Vec::new() }
    }

    pub(crate) fn check_answer(&self, folder: &Folder) -> Verdict {
        let spills = !self.is_batch() && self.directive("error").is_none();
        let mut runs =
            [("1", AMPLE_MEMORY), ("3", AMPLE_MEMORY)].into_iter().chain(spills.then_some(("2", NO_MEMORY)));
        runs.try_for_each(|(workers, memory)| {
            forget_output(folder);
            let run = self.run(folder, &["-p", workers, memory]);
            let verdict = match self.directive("error") {
                Some(word) => self.check_refusal(&run, word),
                None => succeeded(run).and_then(|printed| self.check_rows(&printed)),
            };
            verdict.map_err(|fault| format!("at -p {workers} {memory}: {fault}"))
        })
    }

    pub(crate) fn check_restores(&self, folder: &Folder, memory: [&str; 3]) -> Verdict {
        if self.directive("error").is_some() || self.is_batch() {
            return Ok(());
        }
        for rows in [8, 3, 1] {
            if self.check_interrupted(folder, rows, memory)? {
                return Ok(());
            }
        }
        match self.script.contains("'data/s_") {
            true => Err("no checkpoint fell in the middle of its input".to_owned()),
            false => Ok(()),
        }
    }

    /// The value of a `-- name: value` comment.
    pub(crate) fn directive(&self, name: &str) -> Option<&str> {
        self.script
            .lines()
            .find_map(|line| line.strip_prefix("-- ")?.strip_prefix(name)?.strip_prefix(':'))
            .map(str::trim)
    }

    pub(crate) fn is_batch(&self) -> bool {
        self.script.to_lowercase().contains("= 'batch'")
    }

    /// Stops after `rows` of each source and again after one more, and checks the whole. Returns whether both
    /// stops came about, which shows that there was input on either side of the first checkpoint.
    fn check_interrupted(&self, folder: &Folder, rows: usize, memory: [&str; 3]) -> Verdict<bool> {
        forget_output(folder);
        let (mut printed, mut stops) = (String::new(), 0);
        for ((workers, rows), memory) in
            [("2", rows), ("1", 1), ("3", u32::MAX as usize)].into_iter().zip(memory)
        {
            let stop = format!("-Dflott.stop.after-records={rows}");
            let run = self.run(
                folder,
                &["-p", workers, "-Dexecution.checkpointing.dir=out/.checkpoints", &stop, memory],
            );
            let stopped = run.checkpoint().is_some();
            printed += &succeeded(run)?;
            if !stopped {
                break;
            }
            stops += 1;
        }
        self.check_rows(&printed).map_err(|fault| format!("stopped after {rows} rows: {fault}"))?;
        Ok(stops == 2)
    }

    pub(crate) fn run(&self, folder: &Folder, flags: &[&str]) -> Outcome {
        let own = Vec::from_iter(self.flags.iter().map(String::as_str));
        folder.run(&[&["run"], flags, &own, &[self.path.to_str().unwrap()]].concat())
    }

    /// The message itself must name the word, and not just the script's path or a line that it quotes.
    fn check_refusal(&self, run: &Outcome, word: &str) -> Verdict {
        if run.status != Some(1) {
            return Err(format!("must fail with status 1, but gave {run:?}"));
        }
        let lines = self.script.lines().map(str::trim).filter(|line| line.contains(' '));
        let echoes = self.path.to_str().into_iter().chain(lines);
        let said = echoes.fold(run.stderr.clone(), |said, echo| said.replace(echo, ""));
        match said.to_lowercase().contains(&word.to_lowercase()) {
            true => Ok(()),
            false => Err(format!("the message does not name {word:?}: {said:?}")),
        }
    }

    pub(crate) fn check_rows(&self, printed: &str) -> Verdict {
        let rows = final_rows(printed, self.directive("check"))?;
        let recorded =
            fs::read_to_string(self.path.with_extension("out")).map_err(|error| error.to_string())?;
        let expected: Vec<_> = recorded.split_terminator('\n').collect();
        let pairs = (0..rows.len().max(expected.len()))
            .map(|row| (rows.get(row).map(String::as_str), expected.get(row).copied()));
        match pairs.into_iter().find(|(got, wanted)| got != wanted) {
            Some((got, wanted)) => Err(format!(
                "{} rows for {}; first difference: {got:?}, Flink has {wanted:?}",
                rows.len(),
                expected.len()
            )),
            None => Ok(()),
        }
    }
}

pub(crate) fn succeeded(run: Outcome) -> Verdict<String> {
    match run.status {
        Some(0) => Ok(run.stdout),
        status => {
            Err(format!("exit status {status:?}: {:?}", run.stderr.chars().take(400).collect::<String>()))
        }
    }
}

/// The table that the `print` connector's lines leave, sorted unless `check` is `ordered`.
pub(crate) fn final_rows(printed: &str, check: Option<&str>) -> Verdict<Vec<String>> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)^(?:([A-Za-z_]\w*)(?::\d+)?> |\d+> )?(\+I|-U|\+U|-D)(\[.*\])$").unwrap()
    });
    let mut counts = BTreeMap::<String, isize>::new();
    let mut in_order = Vec::new();
    for line in printed.split('\n').filter(|line| !line.is_empty()) {
        let parts = LINE.captures(line).ok_or_else(|| format!("not a changelog line: {line:?}"))?;
        if check.is_some() && &parts[2] != "+I" {
            return Err(format!("an append-only result has {line:?}"));
        }
        let row = parts
            .get(1)
            .map_or_else(|| parts[3].to_owned(), |sink| format!("{} {}", sink.as_str(), &parts[3]));
        *counts.entry(row.clone()).or_default() += if parts[2].starts_with('+') { 1 } else { -1 };
        in_order.push(row);
    }
    match counts.iter().find(|(_, count)| **count < 0) {
        Some((row, _)) => Err(format!("retracted but never inserted: {row}")),
        None if check == Some("ordered") => Ok(in_order),
        None => Ok(counts.into_iter().flat_map(|(row, count)| vec![row; count as usize]).collect()),
    }
}

fn forget_output(folder: &Folder) {
    if folder.path("out").exists() {
        fs::remove_dir_all(folder.path("out")).unwrap();
    }
}

pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter()
}

pub(crate) fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir(to).unwrap();
        entries(from).for_each(|entry| copy(&entry, &to.join(entry.file_name().unwrap())));
    } else {
        fs::copy(from, to).unwrap();
        fixture_time::set(to);
    }
}
