//! A sink whose writers commit their own shares.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flott_runtime::*;
use tempfile::tempdir;

use crate::kit::{Numbers, assert_fails, by_key, eventually, options, run, run_in};
use crate::resuming::Bucket;

const NO_RESTART: (&str, &str) = ("restart-strategy.type", "none");

/// Appends each share once, by a mark for each run and subtask, as Kafka's sink does.
#[derive(Clone, Default)]
struct Log {
    is_whole: bool,
    service: Arc<Service>,
}

#[derive(Default)]
struct Service {
    contents: Mutex<Contents>,
    /// Subtask 1 cannot commit any output while this is set.
    fails: AtomicBool,
    /// The same, but it waits.
    hangs: AtomicBool,
    abandoned: AtomicUsize,
}

#[derive(Default)]
struct Contents {
    marks: BTreeMap<(String, usize), u64>,
    numbers: Vec<u64>,
    /// Those that came through `Sink::commit`.
    gathered: Vec<u64>,
}

impl Service {
    fn commit(&self, subtask: usize, commit: ShareCommit<'_, u64>) -> Result<()> {
        let is_troubled = subtask == 1 && !commit.pending.is_empty();
        if is_troubled && self.fails.load(SeqCst) {
            return Err(Error::io("cannot commit", "the service is down"));
        }
        while is_troubled && self.hangs.load(SeqCst) {
            if commit.is_abandoned() {
                self.abandoned.fetch_add(1, SeqCst);
                return Err(Error::io("cannot commit", "nobody waits"));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let (contents, account) = (&mut *lock(&self.contents), (commit.identity.run.clone(), subtask));
        let mark = contents.marks.get(&account).copied();
        assert!(mark.is_some() || commit.pending.is_empty(), "a writer's first commit has no output");
        if mark < Some(commit.checkpoint) {
            contents.numbers.extend(commit.pending);
            contents.marks.insert(account, commit.checkpoint);
        }
        Ok(())
    }
}

impl Sink for Log {
    type Record = u64;
    type Pending = u64;
    type Memory = ();
    type Writer = LogWriter;

    fn writer(&self, _: &SinkIdentity, _: &Task) -> Result<LogWriter> {
        Ok(LogWriter(Vec::new()))
    }

    fn commit(&self, (): &mut (), commit: Commit<'_, u64>) -> Result<()> {
        lock(&self.service.contents).gathered.extend(commit.pending);
        Ok(())
    }

    fn commits_in_shares(&self) -> bool {
        !self.is_whole
    }

    fn share_committer(&self, subtask: usize) -> Result<ShareCommitter<u64>> {
        let service = Arc::clone(&self.service);
        Ok(Box::new(move |commit| service.commit(subtask, commit)))
    }
}

struct LogWriter(Vec<u64>);

impl SinkWriter for LogWriter {
    type Record = u64;
    type Pending = u64;

    fn write(&mut self, number: u64, _: i64) -> Result<()> {
        self.0.push(number);
        Ok(())
    }

    fn prepare(&mut self) -> Result<Vec<u64>> {
        Ok(std::mem::take(&mut self.0))
    }
}

impl Log {
    /// Copies the numbers below 1,000, and ends.
    fn job(&self) -> JobGraph {
        self.copying(Numbers::new([0..500, 500..1000]))
    }

    fn copying(&self, mut numbers: Numbers) -> JobGraph {
        numbers.behaviour.watermarks = false;
        let mut graph = JobGraph::new();
        let numbers = graph.add_source(NodeSpec::new("Numbers"), numbers);
        graph.add_sink(NodeSpec::new("Log"), numbers.routed(by_key()), self.clone());
        graph
    }

    /// Starts a job that does not end, on so many splits of 500 numbers, and waits until the sink has one more.
    fn start(&self, splits: u64, mut options: JobOptions, bucket: Option<&Arc<Bucket>>) -> Job {
        let mut numbers = Numbers::new((0..splits).map(|split| split * 500..(split + 1) * 500));
        (numbers.behaviour.bounded, numbers.behaviour.on_demand) = (false, false);
        numbers.behaviour.discovery_interval = Some(Duration::from_secs(3600));
        options.remote_storage = bucket.map(|bucket| Arc::clone(bucket) as _);
        let job = Job::start(self.copying(numbers), options).unwrap();
        eventually(|| job.handle().metrics().operator("Log").is_some_and(|log| log.num_records_in() == 500));
        job
    }

    /// All that was committed, by either way.
    fn numbers(&self) -> Vec<u64> {
        let contents = lock(&self.service.contents);
        let mut numbers = [&contents.numbers[..], &contents.gathered].concat();
        numbers.sort_unstable();
        numbers
    }

    fn gathered(&self) -> usize {
        lock(&self.service.contents).gathered.len()
    }

    /// Leaves a last checkpoint of three shares, of which one is not committed.
    fn fail_halfway(&self, dir: &Path) {
        self.service.fails.store(true, SeqCst);
        assert_fails(run_in(dir, self.job(), 3, &[NO_RESTART]), &["'Log'", "the service is down"]);
        assert!((1..1000).contains(&self.numbers().len()));
        self.service.fails.store(false, SeqCst);
    }
}

/// With checkpoints only on request.
fn options_in(dir: &str, parallelism: usize) -> JobOptions {
    options(parallelism, &[(keys::CHECKPOINT_DIR, dir), (keys::CHECKPOINT_INTERVAL, "1 h")])
}

#[test]
fn a_commit_that_failed_halfway_is_completed_at_any_parallelism() {
    for parallelism in [1, 3, 5] {
        let (log, dir) = (Log::default(), tempdir().unwrap());
        log.fail_halfway(dir.path());
        run_in(dir.path(), log.job(), parallelism, &[]).unwrap();
        assert_eq!((log.numbers(), log.gathered()), (Vec::from_iter(0..1000), 0));
    }
}

#[test]
fn stored_shares_are_settled_for_a_sink_that_no_longer_has_any() {
    let (log, dir) = (Log::default(), tempdir().unwrap());
    log.fail_halfway(dir.path());
    run_in(dir.path(), Log { is_whole: true, ..log.clone() }.job(), 2, &[]).unwrap();
    assert_eq!(log.numbers(), Vec::from_iter(0..1000));
}

#[test]
fn a_sink_with_a_share_to_commit_cannot_be_left_out() {
    let (log, dir) = (Log::default(), tempdir().unwrap());
    log.fail_halfway(dir.path());
    let mut graph = log.job();
    let sink = graph.sinks()[0];
    graph.spec_mut(sink).uid = Some("another".to_owned());
    let settings = [(keys::IGNORE_UNCLAIMED_STATE, "true")];
    assert_fails(run_in(dir.path(), graph, 2, &settings), &["'Log'", "may not have been committed"]);
}

#[test]
fn a_job_without_a_directory_commits_in_one_piece() {
    let log = Log::default();
    run(log.job(), 3, &[]).unwrap();
    assert_eq!((log.numbers(), log.gathered()), (Vec::from_iter(0..1000), 1000));
}

#[test]
fn a_share_of_a_failed_checkpoint_is_stored_and_committed_with_the_next() {
    let (log, bucket) = (Log::default(), Arc::<Bucket>::default());
    let job = log.start(1, options_in("bucket://jobs", 3), Some(&bucket));
    bucket.full.store(true, SeqCst);
    assert_fails(job.handle().checkpoint(), &["No space left"]);
    assert!(log.numbers().is_empty());
    bucket.full.store(false, SeqCst);

    // So one share can only come from the stored checkpoint.
    log.service.hangs.store(true, SeqCst);
    job.handle().stop();
    eventually(|| !log.numbers().is_empty());
    job.handle().cancel();
    assert_eq!(job.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    eventually(|| log.service.abandoned.load(SeqCst) == 1);
    log.service.hangs.store(false, SeqCst);
    let job = log.start(2, options_in("bucket://jobs", 2), Some(&bucket));
    job.handle().checkpoint().unwrap();
    assert_eq!(log.numbers(), Vec::from_iter(0..1000));
}

#[test]
fn a_stop_waits_for_every_share_and_its_savepoint_repeats_none() {
    let (log, dir, savepoints) = (Log::default(), tempdir().unwrap(), tempdir().unwrap());
    let job = log.start(1, options_in(dir.path().to_str().unwrap(), 3), None);
    log.service.hangs.store(true, SeqCst);
    let (handle, folder) = (job.handle(), savepoints.path().to_str().unwrap().to_owned());
    let stop = std::thread::spawn(move || handle.stop_with_savepoint(&folder, false));
    let says_so = |wait: &String| wait.contains("the writers of 'Log' to commit checkpoint 1");
    eventually(|| job.handle().status().waits.iter().any(says_so));
    assert!(!stop.is_finished() && log.numbers().len() < 500);
    log.service.hangs.store(false, SeqCst);
    let savepoint = stop.join().unwrap().unwrap();
    assert_eq!(log.numbers(), Vec::from_iter(0..500));

    // A new run counts its checkpoints from 1 again.
    let other = tempdir().unwrap();
    let settings = [(keys::CHECKPOINT_DIR, other.path().to_str().unwrap()), (keys::RESTORE_PATH, &savepoint)];
    let job = log.start(2, options(2, &settings), None);
    job.handle().checkpoint().unwrap();
    assert_eq!((log.numbers(), log.gathered()), (Vec::from_iter(0..1000), 0));
}
