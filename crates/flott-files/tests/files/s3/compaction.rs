//! A commit that compacts is cut off at each of its requests, and then repeated.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use flott_files::{
    Compaction, FileSystem, InputFile, OutputFile, PartFormat, PendingFile, RollingOptions, RollingSink,
};
use flott_runtime::{Commit, NO_TIME, Result, Sink, SinkIdentity, SinkWriter};

use super::mock::*;
use crate::sink::Lines;
use crate::support::task;

struct MergedLines(Option<Compaction>);

impl PartFormat for MergedLines {
    type Record = String;
    type Encoder = Lines;

    fn encoder(&self) -> Result<Lines> {
        Ok(Lines)
    }

    fn route(&self, line: &String, time: i64, write: impl FnMut(&str, &String) -> Result<()>) -> Result<()> {
        Lines.route(line, time, write)
    }

    fn compaction(&self) -> Option<Compaction> {
        self.0.clone()
    }

    fn merge(&self, files: &[InputFile], out: &mut dyn OutputFile) -> Result<()> {
        files.iter().try_for_each(|file| Ok(out.write(&file.read_range(0..u64::MAX)?)?))
    }
}

/// Each line gets a draft of its own.
fn sink(files: &FileSystem, compaction: Option<(u64, &str)>) -> RollingSink<MergedLines> {
    let compaction =
        compaction.map(|(file_bytes, layout)| Compaction { file_bytes, layout: layout.to_owned() });
    let options = RollingOptions { max_part_bytes: 1, ..RollingOptions::default() };
    RollingSink::new(files.clone(), at("out"), MergedLines(compaction), options)
}

fn prepare(sink: &RollingSink<MergedLines>, identity: &SinkIdentity) -> Vec<PendingFile> {
    let mut writer = sink.writer(identity, &task()).unwrap();
    ["a:1", "b:2", "a:3", "a:4", "b:5"]
        .iter()
        .for_each(|&line| writer.write(line.to_owned(), NO_TIME).unwrap());
    writer.prepare().unwrap()
}

/// The content of each visible file.
fn visible(s3: &MockS3, files: &FileSystem) -> Vec<String> {
    let keys = s3.keys().into_iter().filter(|key| !key.contains("/."));
    keys.map(|key| String::from_utf8(read(files, &key).unwrap().into()).unwrap()).collect()
}

/// The second run has the compaction `later`. Gives what each interruption led to.
fn outcomes(later: Option<(u64, &str)>) -> Vec<Vec<String>> {
    let allowed = Arc::new(AtomicI64::new(i64::MAX));
    let left = Arc::clone(&allowed);
    let s3 = MockS3::answering(move |request, objects| {
        let changes = !matches!(request.method.as_str(), "GET" | "HEAD");
        match changes && left.fetch_sub(1, Ordering::SeqCst) <= 0 {
            true => Reply::error(403, "AccessDenied"),
            false => objects.answer(request),
        }
    });
    let (files, identity, mut outcomes) = (s3.files(&[]), SinkIdentity::random(), Vec::new());
    for requests in 0.. {
        let first = sink(&files, Some((8, "lines")));
        let pending = prepare(&first, &identity);
        let commit = |sink: &RollingSink<_>| sink.commit(&mut (), Commit::whole(&identity, pending.clone()));
        first.discard_uncommitted(&SinkIdentity::random()).unwrap();
        allowed.store(requests, Ordering::SeqCst);
        let was_whole = commit(&first).is_ok();
        allowed.store(i64::MAX, Ordering::SeqCst);
        assert!(
            visible(&s3, &files).iter().all(|file| MERGED.contains(&file.as_str())),
            "after {requests} requests"
        );

        let second = sink(&files, later);
        commit(&second).unwrap();
        second.discard_uncommitted(&identity).unwrap();
        commit(&second).unwrap();
        let outcome = outcomes.push_mut(visible(&s3, &files));
        assert_eq!(outcome.concat(), MERGED.concat(), "after {requests} requests");
        assert_eq!(s3.keys().len(), outcome.len(), "after {requests} requests");
        s3.keys().iter().for_each(|key| files.delete(&at(key)).unwrap());
        if was_whole {
            break;
        }
    }
    outcomes
}

const MERGED: [&str; 3] = ["a:1\na:3\n", "a:4\n", "b:2\nb:5\n"];

#[test]
fn each_line_is_there_once_and_merged_wherever_the_commit_was_cut_off() {
    let outcomes = outcomes(Some((8, "lines")));
    assert!(outcomes.len() > 10 && outcomes.iter().all(|files| *files == MERGED), "{outcomes:?}");
}

/// One job is held before each of its requests in turn, while another makes the whole commit.
#[test]
fn two_jobs_that_overlap_commit_each_line_once() {
    let slow_requests = Arc::new(AtomicI64::new(i64::MAX));
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
    let (left, released) = (Arc::clone(&slow_requests), Mutex::new(released));
    let s3 = MockS3::new();
    let gate = s3.behind(move || {
        if left.fetch_sub(1, Ordering::SeqCst) == 0 {
            arrive.send(()).unwrap();
            released.lock().unwrap().recv().unwrap()
        }
    });
    let (files, identity) = (s3.files(&[]), SinkIdentity::random());
    for requests in 0.. {
        let [quick, slow] = [&s3, &gate].map(|server| sink(&server.files(&[]), Some((8, "lines"))));
        let pending = prepare(&quick, &identity);
        let commit = |sink: &RollingSink<_>| sink.commit(&mut (), Commit::whole(&identity, pending.clone()));
        slow_requests.store(requests, Ordering::SeqCst);
        let was_held = std::thread::scope(|scope| {
            // It may fail, as the other takes its drafts away.
            let held = scope.spawn(|| drop(commit(&slow)));
            let was_held = std::iter::repeat_with(|| arrived.recv_timeout(Duration::from_millis(5)).is_ok())
                .find(|&has_arrived| has_arrived || held.is_finished());
            // Its other threads go on, so this one may have to try again, as a job would.
            (0..10).find(|_| commit(&quick).is_ok()).unwrap();
            was_held.filter(|&was_held| was_held).inspect(|_| release.send(()).unwrap()).is_some()
        });
        assert_eq!(visible(&s3, &files), MERGED, "after {requests} requests");
        s3.keys().iter().for_each(|key| files.delete(&at(key)).unwrap());
        if !was_held {
            return assert!(requests > 10);
        }
    }
}

#[test]
fn job_with_other_options_completes_the_commit_and_merges_no_files_of_another_layout() {
    for (later, files) in [(None, 5), (Some((8, "other")), 5), (Some((1000, "lines")), 2)] {
        let outcomes = outcomes(later);
        assert_eq!(
            (outcomes[0].len(), outcomes[outcomes.len() - 2].len()),
            (files, MERGED.len()),
            "{later:?}"
        );
    }
}

#[test]
fn commit_that_was_prepared_without_compaction_is_made_without() {
    let (s3, identity) = (MockS3::new(), SinkIdentity::random());
    let pending = prepare(&sink(&s3.files(&[]), None), &identity);
    sink(&s3.files(&[]), Some((8, "lines"))).commit(&mut (), Commit::whole(&identity, pending)).unwrap();
    assert_eq!(visible(&s3, &s3.files(&[])), ["a:1\n", "a:3\n", "a:4\n", "b:2\n", "b:5\n"]);
}

#[test]
fn draft_that_was_removed_fails_the_commit() {
    let (s3, identity) = (MockS3::new(), SinkIdentity::random());
    let sink = sink(&s3.files(&[]), Some((8, "lines")));
    sink.discard_uncommitted(&identity).unwrap();
    let pending = prepare(&sink, &identity);
    s3.files(&[]).delete(&at(&s3.keys()[2])).unwrap();
    let error = sink.commit(&mut (), Commit::whole(&identity, pending)).unwrap_err();
    assert!(
        error.message().contains("has been removed") && visible(&s3, &s3.files(&[])).is_empty(),
        "{error}"
    );
}
