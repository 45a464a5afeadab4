//! Stopping, resuming, rescaling and restarting.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use flott_runtime::*;
use tempfile::tempdir;

use crate::kit::*;

pub(crate) fn job(table: &Table) -> JobGraph {
    sum_job(Numbers::new([0..2000, 1000..3000, 3000..4000, 4000..6000]), table)
}

pub(crate) fn all_sums() -> Vec<Sum> {
    expected_sums((0..2000).chain(1000..6000))
}

/// Runs until a source instance has emitted `rows`, and returns the checkpoint.
#[track_caller]
pub(crate) fn stop_after(rows: u64, dir: &Path, graph: JobGraph, parallelism: usize) -> String {
    match run_in(dir, graph, parallelism, &[(keys::STOP_AFTER_RECORDS, &rows.to_string())]).unwrap().ending {
        Ending::Stopped { checkpoint: Some(location) } => location,
        other => panic!("the job ended as {other:?}"),
    }
}

#[test]
fn a_job_stopped_again_and_again_at_any_parallelism_commits_each_row_once() {
    for seed in 0..8 {
        let (dir, table, mut random) = (tempdir().unwrap(), Table::default(), fastrand::Rng::with_seed(seed));
        let mut stops = 0;
        loop {
            let rows = random.u64(1..900).to_string();
            let settings = [(keys::STOP_AFTER_RECORDS, &*rows), (keys::CHECKPOINT_INTERVAL, "1 ms")];
            match run_in(dir.path(), job(&table), random.usize(1..5), &settings).unwrap().ending {
                Ending::Finished => break,
                _ => stops += 1,
            }
        }
        assert_eq!(table.rows(), all_sums(), "seed {seed}");
        assert!(stops > 0 && table.runs() == 1);
    }
}

#[test]
fn more_workers_than_key_groups_can_restore() {
    let (dir, table, groups) = (tempdir().unwrap(), Table::default(), (keys::MAX_PARALLELISM, "2"));
    run_in(dir.path(), job(&table), 2, &[groups, (keys::STOP_AFTER_RECORDS, "550")]).unwrap();
    assert_fails(
        run_in(dir.path(), job(&table), 5, &[(keys::MAX_PARALLELISM, "8")]),
        &[keys::MAX_PARALLELISM],
    );
    run_in(dir.path(), job(&table), 5, &[]).unwrap();
    assert_eq!(table.rows(), all_sums());
}

#[test]
fn a_finished_job_is_not_done_twice() {
    let (dir, table) = (tempdir().unwrap(), Table::default());
    assert_eq!(run_in(dir.path(), job(&table), 2, &[]).unwrap().ending, Ending::Finished);
    assert_eq!(run_in(dir.path(), job(&table), 3, &[]).unwrap().ending, Ending::AlreadyFinished);
    assert_eq!(table.rows(), all_sums());

    let other_input = sum_job(Numbers::new([0..5, 5..9]), &table);
    assert_fails(run_in(dir.path(), other_input, 2, &[]), &["input of 'Numbers' has changed", "--fresh"]);
    let mut other_job = job(&table);
    other_job.add_fingerprint("edited");
    assert_fails(run_in(dir.path(), other_job, 2, &[]), &["has changed", "--fresh"]);

    run_in(dir.path(), job(&table), 2, &[(keys::FRESH, "true")]).unwrap();
    assert_eq!((table.rows().len(), table.runs()), (2 * all_sums().len(), 2));
}

#[test]
fn a_crash_between_the_last_commit_and_the_finished_mark_repeats_nothing() {
    let (dir, table) = (tempdir().unwrap(), Table::default());
    run_in(dir.path(), job(&table), 2, &[]).unwrap();
    std::fs::remove_file(dir.path().join("sums/_finished")).unwrap();
    assert_eq!(run_in(dir.path(), job(&table), 3, &[]).unwrap().ending, Ending::Finished);
    assert_eq!(table.rows(), all_sums());
}

#[test]
fn fresh_forgets_every_part_of_a_script() {
    let dir = tempdir().unwrap();
    let part = |name: &str, more: &[(&str, &str)]| {
        let mut options =
            options(1, &[&[(keys::CHECKPOINT_DIR, dir.path().to_str().unwrap())], more].concat());
        options.part = Some(name.to_owned());
        options
    };
    for name in ["a/../b", "ünï"] {
        Job::start(job(&Table::default()), part(name, &[])).unwrap().wait().unwrap();
    }
    assert_eq!(part("", &[]).stored_parts().unwrap(), ["a/../b", "ünï"]);
    part("", &[(keys::FRESH, "true")]).forget_parts_if_fresh().unwrap();
    assert!(part("", &[]).stored_parts().unwrap().is_empty());
}

#[test]
fn a_savepoint_outlives_retention_and_can_be_moved() {
    let (dir, table) = (tempdir().unwrap(), Table::default());
    let endless = |table: &Table| {
        let mut numbers = Numbers::new([0..250, 0..450]);
        numbers.behaviour = SourceBehaviour::unbounded();
        numbers.behaviour.watermarks = true;
        sum_job(numbers, table)
    };
    let running =
        Job::start(endless(&table), options(2, &[(keys::CHECKPOINT_DIR, dir.path().to_str().unwrap())]))
            .unwrap();
    eventually(|| running.handle().metrics().operator("Sum").unwrap().num_records_in() == 700);
    let savepoint = running.handle().savepoint(None).unwrap();
    let checkpoints: Vec<_> = (0..4).map(|_| running.handle().checkpoint().unwrap().unwrap()).collect();
    assert_eq!(
        checkpoints.iter().map(|path| Path::new(path).exists()).collect::<Vec<_>>(),
        [false, false, true, true]
    );
    drop(running);

    let moved = dir.path().join("moved");
    std::fs::rename(savepoint, &moved).unwrap();
    std::fs::remove_dir_all(dir.path().join("sums")).unwrap();
    let summary = CheckpointSummary::read(moved.to_str().unwrap(), None).unwrap();
    assert_eq!(summary.operators[0].reading, ["250..250", "450..450"]);
    assert_eq!(summary.operators[1].keys, 3 * KEYS);

    let resumed =
        Job::start(endless(&table), options(3, &[(keys::RESTORE_PATH, moved.to_str().unwrap())])).unwrap();
    resumed.handle().drain();
    resumed.wait().unwrap();
    assert_eq!(table.rows(), expected_sums((0..250).chain(0..450)));
    assert_eq!(table.runs(), 2);
}

const QUICK_RESTARTS: [(&str, &str); 4] = [
    ("restart-strategy.type", "fixed-delay"),
    ("restart-strategy.fixed-delay.attempts", "3"),
    ("restart-strategy.fixed-delay.delay", "1 ms"),
    (keys::CHECKPOINT_INTERVAL, "1 ms"),
];

#[test]
fn a_commit_whose_answer_was_lost_is_repeated_harmlessly() {
    let (dir, table) = (tempdir().unwrap(), Table::default());
    table.failures.store(3, Ordering::SeqCst);
    assert_eq!(run_in(dir.path(), job(&table), 2, &QUICK_RESTARTS).unwrap().metrics.restarts(), 3);
    assert_eq!(table.rows(), all_sums());

    table.failures.store(4, Ordering::SeqCst);
    assert_fails(
        run_in(tempdir().unwrap().path(), job(&table), 2, &QUICK_RESTARTS),
        &["'Table'", "answer was lost"],
    );
}

#[test]
fn a_users_error_restarts_the_job_only_on_request() {
    let failing_once = |table: &Table| {
        let (mut graph, failed) = (JobGraph::new(), Arc::new(AtomicBool::new(false)));
        let numbers = graph.add_source(NodeSpec::new("Numbers"), Numbers::new([0..3000, 3000..6000]));
        let checked = inspect(&mut graph, "Flaky", numbers.forward(), move |number| match number {
            4321 if !failed.swap(true, Ordering::SeqCst) => Err(Error::user("not now")),
            _ => Ok(()),
        });
        sum_into(&mut graph, "Sum", checked.forward(), table);
        graph
    };
    assert_fails(run_in(tempdir().unwrap().path(), failing_once(&Table::default()), 2, &[]), &["not now"]);
    let table = Table::default();
    run_in(tempdir().unwrap().path(), failing_once(&table), 2, &QUICK_RESTARTS).unwrap();
    assert_eq!(table.rows(), expected_sums(0..6000));
}

#[test]
fn an_all_or_nothing_job_commits_nothing_when_it_is_stopped() {
    let (dir, table) = (tempdir().unwrap(), Table::default());
    let mut graph = job(&table);
    graph.set_all_or_nothing();
    let settings = [(keys::STOP_AFTER_RECORDS, "1500"), (keys::CHECKPOINT_INTERVAL, "1 ms")];
    assert_fails(run_in(dir.path(), graph, 1, &settings), &["interrupted"]);
    assert_eq!(table.rows(), []);
}

/// An object store in memory, which can be full.
#[derive(Default)]
pub(crate) struct Bucket {
    files: Mutex<BTreeMap<String, Bytes>>,
    pub(crate) full: AtomicBool,
}

impl Storage for Bucket {
    fn read(&self, location: &str) -> Result<Option<Bytes>> {
        Ok(self.files.lock().unwrap().get(location).cloned())
    }

    fn create(&self, location: &str, chunks: &[Bytes]) -> Result<bool> {
        if self.full.load(Ordering::SeqCst) {
            return Err(Error::io(location, "No space left on device"));
        }
        let mut files = self.files.lock().unwrap();
        Ok(!files.contains_key(location)
            && files.insert(location.to_owned(), chunks.concat().into()).is_none())
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let files = self.files.lock().unwrap();
        let inside =
            files.keys().filter_map(|key| key.strip_prefix(folder)?.strip_prefix('/')?.split('/').next());
        Ok(inside.map(String::from).collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    }

    fn remove(&self, location: &str) -> Result<()> {
        self.files.lock().unwrap().remove(location);
        Ok(())
    }

    fn remove_folder(&self, folder: &str) -> Result<()> {
        self.files.lock().unwrap().retain(|key, _| !key.starts_with(&format!("{folder}/")));
        Ok(())
    }
}

/// Starts a job that reads 0..450 and then waits for ever.
fn start_on(bucket: &Arc<Bucket>, table: &Table, more: &[(&str, &str)]) -> Job {
    let mut numbers = Numbers::new(std::iter::once(0..450));
    (numbers.behaviour.bounded, numbers.behaviour.on_demand) = (false, false);
    let mut options = options(2, &[&[(keys::CHECKPOINT_DIR, "bucket://jobs")], more].concat());
    options.remote_storage = Some(bucket.clone());
    Job::start(sum_job(numbers, table), options).unwrap()
}

#[test]
fn a_second_run_on_an_object_store_fences_the_first() {
    for checkpoints_of_the_second in [0, 5] {
        let (bucket, table) = (Arc::default(), Table::default());
        let first = start_on(&bucket, &table, &[]);
        eventually(|| first.handle().metrics().operator("Sum").unwrap().num_records_in() == 450);
        let second = start_on(&bucket, &table, &[]);
        eventually(|| second.handle().metrics().operator("Sum").unwrap().num_records_in() == 450);
        (0..checkpoints_of_the_second).for_each(|_| drop(second.handle().checkpoint().unwrap()));
        first.handle().drain();
        assert_fails(first.wait(), &["another run", "taken over"]);
        second.handle().drain();
        second.wait().unwrap();
        assert_eq!((table.rows(), table.runs()), (expected_sums(0..450), 1));
    }
}

#[test]
fn a_second_run_on_a_folder_is_refused() {
    let (dir, table) = (tempdir().unwrap(), Table::default());
    let mut numbers = Numbers::new([0..1, 1..2]);
    numbers.behaviour = SourceBehaviour::unbounded();
    let first = Job::start(
        sum_job(numbers, &table),
        options(1, &[(keys::CHECKPOINT_DIR, dir.path().to_str().unwrap())]),
    )
    .unwrap();
    first.handle().checkpoint().unwrap();
    assert_fails(run_in(dir.path(), job(&table), 1, &[(keys::FRESH, "true")]), &["already running"]);
    first.handle().checkpoint().unwrap();
}

#[test]
fn output_prepared_for_a_failed_checkpoint_is_committed_with_the_next() {
    let (bucket, table) = (Arc::<Bucket>::default(), Table::default());
    let job = start_on(&bucket, &table, &[]);
    eventually(|| job.handle().metrics().operator("Table").unwrap().num_records_in() == 4 * KEYS);
    bucket.full.store(true, Ordering::SeqCst);
    assert_fails(job.handle().checkpoint(), &["No space left"]);
    assert_eq!(table.rows(), []);
    bucket.full.store(false, Ordering::SeqCst);
    job.handle().checkpoint().unwrap();
    assert_eq!(table.rows(), expected_sums(0..400));
}

#[test]
fn more_failed_checkpoints_than_are_tolerable_fail_the_job() {
    let (bucket, table) = (Arc::<Bucket>::default(), Table::default());
    let settings = [
        (keys::CHECKPOINT_INTERVAL, "5 ms"),
        (keys::TOLERABLE_FAILED_CHECKPOINTS, "2"),
        ("restart-strategy.type", "none"),
    ];
    let job = start_on(&bucket, &table, &settings);
    eventually(|| table.rows() == expected_sums(0..400));
    bucket.full.store(true, Ordering::SeqCst);
    assert_fails(job.wait(), &["a checkpoint failed", "No space left"]);

    bucket.full.store(false, Ordering::SeqCst);
    let job = start_on(&bucket, &table, &[]);
    job.handle().settle().unwrap();
    job.handle().drain();
    job.wait().unwrap();
    assert_eq!(table.rows(), expected_sums(0..450));
}

#[test]
fn a_checkpoint_that_is_held_up_times_out() {
    let (mut graph, (release, held)) = (JobGraph::new(), std::sync::mpsc::channel::<()>());
    let (numbers, held) =
        (graph.add_source(NodeSpec::new("Numbers"), Numbers::new([0..1, 1..2])), Arc::new(Mutex::new(held)));
    inspect(&mut graph, "Stuck", numbers.forward(), move |_| held.lock().unwrap().recv().or(Ok(())));
    let result = run(graph, 1, &[(keys::CHECKPOINT_INTERVAL, "10 ms"), (keys::CHECKPOINT_TIMEOUT, "20 ms")]);
    drop(release);
    assert_fails(result, &[keys::CHECKPOINT_TIMEOUT]);
}
