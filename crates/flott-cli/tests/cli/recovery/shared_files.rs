//! Incremental checkpoints: what they write, what retention removes, and what damage and a full disk do.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::Value;

use super::*;
use crate::conformance::{self, entries, final_rows};

const KEYS: u64 = 20_000;

/// Counts each key once, and then some again.
fn counting_job(folder: &Folder, again: u64) {
    let rows = (0..KEYS).chain((0..again).map(|n| n * 97 % KEYS));
    folder.write("in.csv", rows.map(|key| format!("{key}\n")).collect::<String>());
    folder.write(
        "job.sql",
        "CREATE TABLE events (k BIGINT) WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');
         CREATE TABLE printed WITH ('connector' = 'print') AS SELECT k, COUNT(*) AS n, MAX(k) AS m FROM events GROUP BY k;",
    );
}

/// Stops after so many more rows, or runs to the end.
fn run(folder: &Folder, memory: &str, rows: u64, more: &[&str]) -> Outcome {
    let (memory, stop) =
        (format!("-Dflott.state.memory-limit={memory}"), format!("-Dflott.stop.after-records={rows}"));
    let flags = [
        "run",
        "-Dparallelism.default=1",
        "-Dexecution.checkpointing.dir=state",
        "-Dio.tmp.dirs=tmp",
        &memory,
        &stop,
    ];
    folder.run(&[&flags, more, &["job.sql"]].concat())
}

#[track_caller]
fn assert_counted(runs: &[Outcome], again: u64) {
    let mut counts = vec![1; KEYS as usize];
    (0..again).for_each(|n| counts[(n * 97 % KEYS) as usize] += 1);
    let expected = sorted(counts.iter().enumerate().map(|(key, count)| format!("[{key}, {count}, {key}]")));
    let printed: String = runs.iter().map(|run| run.stdout.as_str()).collect();
    assert!(final_rows(&printed, None).unwrap() == expected, "{}", runs.last().unwrap().stderr);
}

fn job_folder(folder: &Folder) -> PathBuf {
    folder.path(&newest_checkpoint(folder).unwrap().1).parent().unwrap().to_owned()
}

fn shared_files(folder: &Folder) -> BTreeSet<PathBuf> {
    let shared = job_folder(folder).join("_shared");
    if shared.exists() { entries(&shared).collect() } else { BTreeSet::new() }
}

/// The shared files are exactly those that the retained checkpoints name.
#[track_caller]
pub(super) fn assert_all_are_needed(folder: &Folder) {
    let mut named = BTreeSet::new();
    for manifest in
        entries(&job_folder(folder)).filter_map(|path| fs::read_to_string(path.join("_metadata")).ok())
    {
        let manifest: Value = serde_json::from_str(manifest.split_once('\n').unwrap().1).unwrap();
        let names =
            manifest["segments"].as_array().unwrap().iter().map(|file| file["name"].as_str().unwrap());
        named.extend(names.map(|name| job_folder(folder).join("_shared").join(name)));
    }
    assert_eq!(shared_files(folder), named);
}

fn bytes_of<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> u64 {
    files.into_iter().map(|file| file.metadata().unwrap().len()).sum()
}

#[test]
fn a_checkpoint_after_a_hundredth_has_changed_adds_under_three() {
    for memory in ["16mb", "256kb"] {
        let folder = Folder::new();
        counting_job(&folder, KEYS / 50);
        let mut runs = vec![run(&folder, memory, KEYS, &[])];
        // The next run may end the compactions that the first had begun.
        runs.push(run(&folder, memory, 1, &[]));
        let before = shared_files(&folder);
        runs.push(run(&folder, memory, KEYS / 100, &[]));
        let added = bytes_of(shared_files(&folder).difference(&before));
        assert!(added > 0 && 100 * added < 3 * bytes_of(&before), "{added} bytes were added with {memory}");
        assert_all_are_needed(&folder);
        runs.push(run(&folder, memory, KEYS, &[]));
        assert_counted(&runs, KEYS / 50);
    }
}

#[test]
fn retention_keeps_every_retained_checkpoint_whole_and_nothing_else() {
    let (folder, mut runs) = (Folder::new(), Vec::new());
    counting_job(&folder, 3 * KEYS);
    for (workers, memory) in [("1", "1mb"), ("1", "16mb"), ("3", "1mb"), ("2", "1gb"), ("2", "0")] {
        let setting = format!("-Dparallelism.default={workers}");
        runs.push(run(&folder, memory, KEYS / 4, &[&setting, "-Dexecution.checkpointing.num-retained=3"]));
        assert_all_are_needed(&folder);
        for checkpoint in entries(&job_folder(&folder)).filter(|path| path.join("_metadata").exists()) {
            conformance::succeeded(folder.run(&["state", checkpoint.to_str().unwrap()])).unwrap();
        }
    }
    runs.push(run(&folder, "1mb", 4 * KEYS, &[]));
    assert_counted(&runs, 3 * KEYS);
    run(&folder, "1gb", 1, &["--fresh"]);
    assert_eq!(shared_files(&folder), BTreeSet::new());
}

#[test]
fn a_damaged_or_missing_shared_file_is_named_with_the_older_checkpoint() {
    let folder = Folder::new();
    counting_job(&folder, 2000);
    let mut runs = vec![run(&folder, "16mb", KEYS, &[])];
    let before = shared_files(&folder);
    runs.push(run(&folder, "16mb", 1000, &[]));
    let file = shared_files(&folder).difference(&before).next().unwrap().clone();
    let (whole, name) = (fs::read(&file).unwrap(), file.file_name().unwrap().to_str().unwrap());
    let mut altered = whole.clone();
    altered[100] ^= 1;
    for damaged in [Some(&altered[..]), Some(&whole[..100]), None] {
        damaged.map_or_else(|| fs::remove_file(&file), |bytes| fs::write(&file, bytes)).unwrap();
        let older = format!("-s {} --rewind", runs[0].checkpoint().unwrap());
        assert_failed(&run(&folder, "16mb", KEYS, &[]), &[name, "is damaged", &older]);
        assert_failed(&folder.run(&["state", runs[1].checkpoint().unwrap()]), &[name, "is damaged"]);
    }
    fs::write(&file, whole).unwrap();
    runs.push(run(&folder, "16mb", KEYS, &[]));
    assert_counted(&runs, 2000);
}

/// A limit on the size of files stands in for the disk, which only root could fill.
#[test]
fn a_full_disk_under_the_state_is_named_and_the_last_checkpoint_resumes() {
    let (folder, layout) = (Folder::new(), Layout { memory: "1mb", ..Layout::new(1, 1, "1h") });
    let [pairs, _] = slow_job(&folder, 40_000, 1_000_000);
    let flott = layout.command(&folder, 0);
    succeeded(Running::of(layout.command(&folder, 0).arg("-Dflott.stop.after-records=100")));
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1000; exec \"$@\"", "sh"])
        .arg(flott.get_program())
        .args(flott.get_args());
    limited.args(["-D", "restart-strategy.type=none"]).current_dir(folder.path(""));
    assert_failed(
        &Running::of(&mut limited).wait(),
        &["cannot write the state file tmp/flott-state-", "too large"],
    );
    succeeded(layout.start(&folder, 0));
    assert_whole(&folder, "out", &pairs);
}

#[test]
fn a_savepoint_of_state_on_disk_can_be_moved_and_then_removed() {
    let (folder, layout) = (Folder::new(), Layout { memory: "0", ..Layout::new(2, 1, "1h") });
    let [pairs, _] = slow_job(&folder, 6000, 3000);
    let job = layout.start(&folder, 0);
    assert!(eventually(|| names_in(&folder, "tmp").iter().any(|own| !names_in(
        &folder,
        &format!("tmp/{own}")
    )
    .is_empty())));
    signal(&job, Signal::USR1);
    let savepoint =
        || names_in(&folder, "state/savepoints").pop().map(|name| folder.path("state/savepoints").join(name));
    assert!(eventually(|| job.stderr().contains("savepoint-")), "{}", job.stderr());
    drop(job);
    fs::rename(savepoint().unwrap(), folder.path("moved")).unwrap();
    assert!(names_in(&folder, "moved").iter().any(|name| name.starts_with("segment-")));
    fs::remove_dir_all(folder.path("state")).unwrap();
    succeeded(Running::of(layout.command(&folder, 0).args(["-s", "moved", "-Dflott.stop.after-records=1"])));
    fs::remove_dir_all(folder.path("moved")).unwrap();
    succeeded(Layout::new(3, 1, "1h").start(&folder, 0));
    assert_whole(&folder, "out", &pairs);
}

#[test]
fn a_checkpoints_keys_can_be_queried() {
    let folder = Folder::new();
    let rows = (0..3000)
        .map(|n| format!("{},{n}\n", if n % 3 == 0 { "ada".to_owned() } else { format!("k{}", n % 300) }));
    folder.write("in.csv", rows.collect::<String>());
    folder.write(
        "job.sql",
        "CREATE TABLE visits (name STRING, page INT) WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');
         CREATE TABLE o WITH ('connector' = 'blackhole') AS SELECT name, COUNT(DISTINCT page) AS n FROM visits GROUP BY name;",
    );
    for memory in ["1gb", "0"] {
        run(&folder, memory, 5000, &["--fresh"]);
        let query = |query: &str| {
            let checkpoint = newest_checkpoint(&folder).unwrap().1;
            conformance::succeeded(folder.run(&["state", &checkpoint, "--format", "json", "-e", query]))
                .unwrap()
        };
        let largest = query("SELECT key_json, value_json FROM state_keys ORDER BY size_bytes DESC LIMIT 1");
        let largest: Value = serde_json::from_str(&largest).unwrap();
        assert_eq!(largest["key_json"], r#"{"name":"ada"}"#);
        assert_eq!(largest["value_json"], r#"{"rows":1000,"COUNT(DISTINCT page)":1000}"#);
        assert_eq!(query("SELECT COUNT(*) AS n FROM state_keys").trim(), r#"{"n":201}"#);
    }
}
