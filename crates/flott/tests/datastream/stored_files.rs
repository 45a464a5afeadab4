//! The folders that earlier releases left when stopped halfway through a job over files and a sequence.
//!
//! None is ever written again. `FLOTT_NEW_FIXTURES=1` adds one of today's format.

#[path = "../../../../tests/fixture_time.rs"]
mod fixture_time;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::support::{CHILD, committed_lines, resumable, sorted, this_test};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/datastream/fixtures/files");

fn lines(numbers: std::ops::Range<i64>) -> Vec<String> {
    sorted(numbers.map(|n| n.to_string()).collect())
}

/// Its paths are relative, so it runs in a process of its own.
fn job(stops: bool) {
    fs::write("in.txt", lines(0..40).join("\n")).unwrap();
    fixture_time::set("in.txt");
    let env = resumable(if stops { 2 } else { 3 }, Path::new("checkpoints"));
    if stops {
        env.set("flott.stop.after-records", 5);
    }
    let numbers = env.from_sequence(40..80).map(|n| n.to_string());
    env.read_text_file("in.txt").union(&numbers).write_as_text("out");
    assert_eq!(env.execute("job").unwrap().is_finished(), !stops);
}

fn run_in(folder: &Path, how: &str) {
    let output = this_test(how).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-RT").args([from, to]).status().unwrap().success());
}

#[test]
fn every_stored_job_over_files_finishes_with_each_line_once() {
    if let Ok(how) = env::var(CHILD) {
        return job(how == "stop");
    }
    if env::var_os("FLOTT_NEW_FIXTURES").is_some() {
        // A checkpoint knows the folder that it was taken in, which must not be the fixture's own.
        let (folder, fixture) = (tempfile::tempdir().unwrap(), Path::new(FIXTURES).join("format-2"));
        run_in(folder.path(), "stop");
        fs::remove_file(folder.path().join("in.txt")).unwrap();
        fs::create_dir(&fixture).unwrap();
        copy(folder.path(), &fixture);
    }
    let fixtures: Vec<PathBuf> = fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        let folder = tempfile::tempdir().unwrap();
        copy(&fixture, folder.path());
        assert!((1..40).contains(&committed_lines(&folder.path().join("out")).len()));
        run_in(folder.path(), "resume");
        assert_eq!(committed_lines(&folder.path().join("out")), lines(0..80));
    }
}
