//! The folders in which jobs were stopped, each with its script, its tables and its checkpoints. None is ever written
//! again.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use rustix::process::Signal;

use crate::conformance::{copy, entries};
use crate::support::{Folder, Running, eventually, signal};

/// A copy of the folder at this path among the tests.
pub(crate) fn restored(fixture: &str) -> Folder {
    let (fixture, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli").join(fixture), Folder::new());
    entries(&fixture).for_each(|entry| copy(&entry, &folder.path("").join(entry.file_name().unwrap())));
    folder
}

/// On three workers, where the stored jobs had two.
pub(crate) fn resume(folder: &Folder) -> Running {
    folder.start(&[
        "run",
        "-p3",
        "-Dexecution.checkpointing.dir=state",
        "-Dexecution.checkpointing.interval=50ms",
        "job.sql",
    ])
}

#[track_caller]
pub(crate) fn finish(folder: &Folder) {
    let outcome = resume(folder).wait();
    assert!(outcome.status == Some(0) && outcome.stderr.contains("resumes"), "{outcome:?}");
}

/// The sorted numbers in one column of the files that have been committed to `out`.
fn written(folder: &Folder, column: usize) -> Vec<u32> {
    let files =
        entries(&folder.path("out")).filter(|file| file.file_name().unwrap().as_encoded_bytes()[0] != b'.');
    let text = String::from_iter(files.map(|file| fs::read_to_string(file).unwrap()));
    text.lines().map(|line| line.split(',').nth(column).unwrap().parse().unwrap()).sorted().collect()
}

/// It has made its table anew, finished one statement, and read 2 to 4 from a watched folder, of which a file has gone.
/// Its last job follows that table, and has its state among the files that its checkpoints share.
#[test]
fn a_script_with_a_watched_folder_and_incremental_checkpoints_goes_on() {
    let folder = restored("stored_jobs/fixtures/format-2/script");
    folder.write("in/new.csv", "5\n6\n");
    let mut job = resume(&folder);
    let has_all = |numbers: Vec<u32>| numbers.contains(&5) && numbers.contains(&6);
    eventually(|| has_all(written(&folder, 0)) || job.child.try_wait().unwrap().is_some());
    assert!(has_all(written(&folder, 0)), "{}", job.stderr());
    signal(&job, Signal::INT);
    assert_eq!(job.wait().status, Some(0));
    assert_eq!([written(&folder, 0), written(&folder, 1)], [[1, 2, 3, 4, 5, 6]; 2]);
}

/// It was killed when it had stored the plan of its first commit.
#[test]
fn a_compaction_that_was_cut_short_is_carried_out() {
    let folder = restored("stored_jobs/fixtures/format-2/compaction");
    finish(&folder);
    assert_eq!(written(&folder, 0), Vec::from_iter(1..=24));
    let names = entries(&folder.path("out")).map(|file| file.file_name().unwrap().display().to_string());
    assert_eq!(Vec::from_iter(names.filter(|name| name.starts_with('.'))), [""; 0]);
}

#[test]
fn an_orc_file_and_faker_are_read_on() {
    let folder = restored("stored_jobs/fixtures/format-2/orc_and_faker");
    finish(&folder);
    assert_eq!(written(&folder, 0), Vec::from_iter([0; 40].into_iter().chain(1..=40)));
}
