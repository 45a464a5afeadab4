//! Signals, a full disk and changed input, in one process.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn a_stop_commits_a_last_checkpoint_and_names_it() {
    let (folder, layout) = (Folder::new(), Layout::new(2, 1, "50ms"));
    let [_, copied] = slow_job(&folder, 1_000_000, 1000);
    for stop in [Signal::INT, Signal::TERM] {
        let running = layout.start(&folder, 0);
        await_output(&folder);
        signal(&running, stop);
        let (outcome, (_, checkpoint)) = (succeeded(running), newest_checkpoint(&folder).unwrap());
        assert!(outcome.stderr.contains(&format!("stopped at checkpoint {checkpoint}")), "{outcome:?}");
        assert_eq!(outcome.stderr.contains("resumes from"), stop == Signal::TERM);
        let lines = committed(&folder, "copy");
        assert!(
            lines.is_sorted_by(|a, b| a < b) && lines.iter().all(|line| copied.binary_search(line).is_ok())
        );
        assert_whole(&folder, "copy", &lines);
    }
}

#[test]
fn a_savepoint_is_taken_on_a_signal_and_listed_by_flott_state() {
    let (folder, layout) = (Folder::new(), Layout::new(2, 1, "50ms"));
    slow_job(&folder, 1_000_000, 1000);
    let running = layout.start(&folder, 0);
    await_output(&folder);
    signal(&running, Signal::USR1);
    assert!(eventually(|| running.stderr().contains("savepoint: ")));
    signal(&running, Signal::TERM);
    let said = succeeded(running).stderr;
    let savepoint = said.lines().find_map(|line| line.split_once("savepoint: ")).unwrap().1;

    let listing = succeeded(folder.start(&["state", savepoint])).stdout;
    assert!(
        ["job 'job'", "join inner", "keys", "reading: "].iter().all(|word| listing.contains(word)),
        "{listing}"
    );
    let json: serde_json::Value =
        serde_json::from_str(&folder.run(&["state", "--json", savepoint]).stdout).unwrap();
    assert!(json["operators"].as_array().unwrap().iter().any(|operator| operator["keys"].as_u64() > Some(0)));
    assert_failed(&folder.run(&["state", "copy"]), &["copy is not a checkpoint"]);
}

#[test]
fn a_drain_fires_the_open_windows_and_finishes_the_job() {
    let folder = Folder::new();
    folder.write("in/first.csv", "1,10,100\n1,20,200\n2,5,9000\n");
    folder.write(
        "job.sql",
        WINDOWS.replace("'path' = 'in',", "'path' = 'in', 'source.monitor-interval' = '1 h',"),
    );
    let layout = Layout::new(2, 1, "20ms");
    let running = Running::of(layout.command(&folder, 0).args(["-D", "flott.stop.drain=true"]));
    assert!(eventually(|| committed(&folder, "out") == ["100,1,2,30"]));
    signal(&running, Signal::TERM);
    succeeded(running);
    assert_eq!(committed(&folder, "out"), ["100,1,2,30", "9000,2,1,5"]);
    assert!(succeeded(layout.start(&folder, 0)).stderr.contains("already finished"));
}

#[test]
fn a_second_ctrl_c_exits_at_once() {
    let folder = Folder::new();
    let script = "CREATE TABLE t (s STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000');
                  CREATE TABLE p (s STRING) WITH ('connector' = 'print');
                  INSERT INTO p SELECT REPEAT(s, 100000) FROM t;";
    folder.write("job.sql", script);
    // Nothing reads the pipe past its first byte, so the last checkpoint cannot get through.
    let mut command = Layout::new(1, 1, "1h").command(&folder, 0);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("Ctrl-C again")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert!(eventually(|| child.try_wait().unwrap().is_some()));
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

/// A limit on the size of files stands in for the disk, which only root could fill.
#[test]
fn a_full_disk_fails_the_job_with_its_last_checkpoint_whole() {
    let (folder, layout) = (Folder::new(), Layout::new(1, 1, "20ms"));
    let [pairs, _] = slow_job(&folder, 6000, 4000);
    let flott = layout.command(&folder, 0);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 32; exec \"$@\"", "sh"])
        .arg(flott.get_program())
        .args(flott.get_args());
    limited.args(["-D", "restart-strategy.type=none"]).current_dir(folder.path(""));
    assert_failed(&Running::of(&mut limited).wait(), &["cannot write", "too large"]);
    succeeded(layout.start(&folder, 0));
    assert_whole(&folder, "out", &pairs);
}

#[test]
fn changed_input_is_refused_halfway_and_after_the_end() {
    let (folder, layout) = (Folder::new(), Layout::new(1, 1, "1h"));
    let expected = windowed_job(&folder, 500, &mut fastrand::Rng::with_seed(3));
    succeeded(Running::of(layout.command(&folder, 0).args(["-D", "flott.stop.after-records=100"])));
    fs::rename(folder.path("in/0.csv"), folder.path("kept")).unwrap();
    folder.write("in/0.csv", "1,1,1\n".repeat(500));
    let refused = Running::of(layout.command(&folder, 0).args(["-D", "restart-strategy.type=none"])).wait();
    assert_failed(&refused, &["0.csv", "changed"]);

    fs::rename(folder.path("kept"), folder.path("in/0.csv")).unwrap();
    succeeded(layout.start(&folder, 0));
    assert!(succeeded(layout.start(&folder, 0)).stderr.contains("already finished"));
    folder.write("in/new.csv", "1,1,1\n");
    assert_failed(&layout.start(&folder, 0).wait(), &["has changed", "--fresh"]);
    assert_whole(&folder, "out", &expected);
}

#[test]
fn an_interval_without_a_directory_warns_that_the_job_cannot_resume() {
    let folder = Folder::new();
    let expected = windowed_job(&folder, 100, &mut fastrand::Rng::with_seed(4));
    let outcome = succeeded(folder.start(&["run", "-D", "execution.checkpointing.interval=10ms", "job.sql"]));
    assert!(outcome.stderr.contains("cannot resume"), "{outcome:?}");
    assert_whole(&folder, "out", &expected);
}

#[test]
fn a_stop_that_cannot_finish_ends_with_the_grace_period() {
    let (folder, layout) = (Folder::new(), Layout::new(2, 2, "50ms"));
    slow_job(&folder, 1_000_000, 1000);
    let leader = Running::of(layout.command(&folder, 0).arg("-Dflott.stop.grace-period=200ms"));
    let frozen = layout.start(&folder, 1);
    await_output(&folder);
    signal(&frozen, Signal::STOP);
    signal(&leader, Signal::TERM);
    assert_failed(&leader.wait(), &["flott.stop.grace-period"]);
}
