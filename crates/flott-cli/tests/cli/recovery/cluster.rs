//! Who may join a cluster, and what happens when its processes are cut off from each other.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{sleep, spawn};
use std::time::Duration;

use rustix::process::Signal;

use super::*;

#[test]
fn only_a_process_with_the_token_and_the_same_job_may_join() {
    let (folder, layout) = (Folder::new(), Layout::new(2, 2, "50ms"));
    let [pairs, _] = slow_job(&folder, 200, 1000);
    let no_token = Running::of(layout.command(&folder, 0).env_remove("FLOTT_CLUSTER_TOKEN")).wait();
    assert_failed(&no_token, &["FLOTT_CLUSTER_TOKEN"]);

    let leader = layout.start(&folder, 0);
    let wrong_token = Running::of(layout.command(&folder, 1).env("FLOTT_CLUSTER_TOKEN", "a guess")).wait();
    assert_failed(&wrong_token, &["does not hold the same FLOTT_CLUSTER_TOKEN"]);
    assert_failed(&Layout { parallelism: 4, ..layout.clone() }.start(&folder, 1).wait(), &["differ"]);
    let elsewhere = Folder::new();
    slow_job(&elsewhere, 201, 1000);
    assert_failed(&layout.start(&elsewhere, 1).wait(), &["differ"]);

    succeeded(layout.start(&folder, 1));
    succeeded(leader);
    assert_whole(&folder, "out", &pairs);
}

#[test]
fn a_strangers_bytes_are_dropped_and_a_signal_to_any_process_stops_the_job() {
    let (folder, layout, mut random) =
        (Folder::new(), Layout::new(2, 2, "50ms"), fastrand::Rng::with_seed(5));
    slow_job(&folder, 1_000_000, 1000);
    let processes = layout.start_all(&folder);
    await_output(&folder);
    let noise: Vec<_> = (0..70_000).map(|_| random.u8(..)).collect();
    let mut silent = Vec::new();
    for host in &layout.hosts {
        for bytes in [b"GET / HTTP/1.1\r\n\r\n", &noise[..], &[b"flott->2", &noise[..]].concat()] {
            let mut stranger = TcpStream::connect(host).unwrap();
            let _ = stranger.write_all(bytes).and_then(|()| stranger.read_to_end(&mut Vec::new()));
        }
        silent.push(TcpStream::connect(host).unwrap());
    }
    await_output(&folder);
    signal(&processes[1], Signal::TERM);
    for outcome in processes.into_iter().map(succeeded) {
        assert!(
            outcome.stderr.contains("stopped at checkpoint") && !outcome.stderr.contains("lost"),
            "{outcome:?}"
        );
    }
}

/// Passes connections on to `target`. While `cut` is set it loses what it is sent, as a dead cable does.
fn cable_to(target: String, cut: Arc<AtomicBool>, heard: Arc<std::sync::Mutex<Vec<u8>>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let carry = move |mut from: TcpStream, mut to: TcpStream| {
        let (mut buffer, mut broken) = ([0; 1 << 16], false);
        while let Ok(read @ 1..) = from.read(&mut buffer) {
            heard.lock().unwrap().extend(&buffer[..read]);
            broken |= cut.load(Ordering::SeqCst) || to.write_all(&buffer[..read]).is_err();
            if broken {
                while cut.load(Ordering::SeqCst) {
                    sleep(Duration::from_millis(10));
                }
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    };
    spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(&target) else { continue };
            for (from, to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                let carry = carry.clone();
                spawn(move || carry(from, to));
            }
        }
    });
    address
}

/// Cuts the last of three processes off from `other`, for as long as it takes them to notice.
fn check_partition_from(other: usize) {
    let (folder, layout) = (Folder::new(), Layout::new(3, 3, "50ms"));
    let [pairs, copied] = slow_job(&folder, 6000, 1000);
    let (cut, heard, mut detour) = (Arc::<AtomicBool>::default(), Arc::default(), layout.clone());
    detour.hosts[other] = cable_to(layout.hosts[other].clone(), Arc::clone(&cut), Arc::clone(&heard));
    let processes = [detour.start(&folder, 2), layout.start(&folder, 1), layout.start(&folder, 0)];
    await_output(&folder);
    cut.store(true, Ordering::SeqCst);
    assert!(eventually(|| processes.iter().all(|process| process.stderr().contains("lost process"))));
    cut.store(false, Ordering::SeqCst);
    processes.into_iter().for_each(|process| drop(succeeded(process)));
    assert_whole(&folder, "out", &pairs);
    assert_whole(&folder, "copy", &copied);
    let heard = String::from_utf8_lossy(&heard.lock().unwrap()).into_owned();
    assert!(
        heard.len() > 10_000
            && !["a secret for tests", "numbers", "\0\0\0\0\0\0\0"].iter().any(|plain| heard.contains(plain))
    );
}

#[test]
fn a_partition_from_process_0_is_noticed_and_survived() {
    check_partition_from(0);
}

#[test]
fn a_partition_between_two_followers_is_noticed_and_survived() {
    check_partition_from(1);
}

#[test]
fn two_processes_with_no_rows_for_each_other_say_next_to_nothing() {
    let (folder, layout) = (Folder::new(), Layout::new(3, 3, "1h"));
    folder.write(
        "job.sql",
        "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000',
             'scan.parallelism' = '1', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3000');
         CREATE TABLE copied (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'copy', 'format' = 'csv');
         INSERT INTO copied SELECT a.n FROM numbers a JOIN numbers b ON a.n = b.n;",
    );
    let (heard, mut detour) = (Arc::default(), layout.clone());
    detour.hosts[1] = cable_to(layout.hosts[1].clone(), Arc::default(), Arc::clone(&heard));
    let processes = [detour.start(&folder, 2), layout.start(&folder, 1), layout.start(&folder, 0)];
    processes.into_iter().for_each(|process| drop(succeeded(process)));
    assert_whole(&folder, "copy", &sorted((1..=3000).map(|n| n.to_string())));
    // Handshakes, heartbeats and the last barrier: no word of the hundreds of packets that each has taken.
    let heard = heard.lock().unwrap();
    assert!(heard.len() < 10_000, "{} bytes", heard.len());
}

#[test]
fn rows_that_wait_for_the_buffer_timeout_go_before_a_barrier_and_at_the_end() {
    for interval in ["50ms", "1h"] {
        let (folder, layout) = (Folder::new(), Layout::new(4, 2, interval));
        let [pairs, _] = slow_job(&folder, 1500, 1000);
        let start =
            |process| Running::of(layout.command(&folder, process).arg("-Dexecution.buffer-timeout=-1"));
        if interval == "50ms" {
            // Rows that stayed behind a barrier would be lost with the processes.
            let _killed = [0, 1].map(start);
            await_output(&folder);
        }
        [0, 1].map(start).into_iter().for_each(|process| drop(succeeded(process)));
        assert_whole(&folder, "out", &pairs);
    }
}

#[test]
fn rows_of_an_input_that_falls_quiet_go_at_the_buffer_timeout() {
    let (folder, layout) = (Folder::new(), Layout::new(2, 2, "1h"));
    folder.write("in/numbers.csv", (0..20).map(|n| format!("{n}\n")).collect::<String>());
    folder.write(
        "job.sql",
        "SET 'execution.buffer-timeout' = '1 s';
         CREATE TABLE numbers (n BIGINT)
         WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv', 'source.monitor-interval' = '1 h');
         CREATE TABLE shown WITH ('connector' = 'print') AS SELECT DISTINCT n FROM numbers;",
    );
    let processes = layout.start_all(&folder);
    let printed = || processes.iter().map(|process| process.stdout().matches("+I[").count()).sum::<usize>();
    assert!(eventually(|| printed() == 20), "{}", processes[0].stderr());
}
