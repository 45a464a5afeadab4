//! What tells the user about a running job, away from a terminal.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::support::{Folder, Running, eventually};

const COUNT_BY_MINUTE: &str = "CREATE TABLE counts (n BIGINT) WITH ('connector' = 'print');
    INSERT INTO counts SELECT COUNT(*) FROM TUMBLE(TABLE events, DESCRIPTOR(t), INTERVAL '1' MINUTE)
    GROUP BY window_start, window_end;";

const BUSY: &str =
    "(t TIMESTAMP(3), WATERMARK FOR t AS t) WITH ('connector' = 'datagen', 'rows-per-second' = '20')";

/// Runs a script that reads the socket table `fed`, and gives the connection to it.
fn fed_by_socket(folder: &Folder, script: &str) -> (Running, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let table = format!(
        "SET 'flott.watermark.warn-after' = '2 s';
         CREATE TABLE fed (t TIMESTAMP(3), WATERMARK FOR t AS t) WITH ('connector' = 'socket',
           'hostname' = '127.0.0.1', 'port' = '{}', 'format' = 'csv');",
        listener.local_addr().unwrap().port()
    );
    folder.write("job.sql", table + script + COUNT_BY_MINUTE);
    (folder.start(&["run", "-p", "2", "job.sql"]), listener.accept().unwrap().0)
}

#[track_caller]
fn await_notice(job: &Running, pattern: &str, mut meanwhile: impl FnMut()) -> Vec<String> {
    let regex = regex::Regex::new(pattern).unwrap();
    eventually(|| {
        meanwhile();
        regex.is_match(&job.stderr())
    });
    let stderr = job.stderr();
    let found = regex.captures(&stderr).unwrap_or_else(|| panic!("{stderr}"));
    found.iter().flatten().skip(1).map(|group| group.as_str().to_owned()).collect()
}

#[test]
fn a_quiet_split_that_holds_event_time_is_named_with_the_remedy() {
    let folder = Folder::new();
    let script = format!(
        "CREATE TABLE busy {BUSY}; CREATE VIEW events AS SELECT t FROM busy UNION ALL SELECT t FROM fed;"
    );
    let (job, mut socket) = fed_by_socket(&folder, &script);
    socket.write_all(b"2020-01-01 10:00:00\n").unwrap();
    let port = socket.local_addr().unwrap().port();
    let warning = format!(
        r"warning: event time has stood at 2020-01-01 10:00:00 for \d+ s although rows arrive: 'source fed' is held back by .*:{port}.*, which has had no row for \d+ s.* set 'table.exec.source.idle-timeout'"
    );
    await_notice(&job, &warning, || {});
    socket.write_all(b"2020-01-01 10:00:01\n").unwrap();
    await_notice(&job, "no longer held back", || {});
}

#[test]
fn rows_whose_time_never_rises_are_explained() {
    let folder = Folder::new();
    let (job, mut socket) = fed_by_socket(&folder, "CREATE VIEW events AS SELECT t FROM fed;");
    await_notice(&job, "'source fed' is held back by .*whose rows carry no later time", || {
        socket.write_all(b"2020-01-01 10:00:00\n").unwrap();
    });
}

#[test]
fn an_only_input_that_falls_quiet_with_a_window_open_is_explained() {
    let folder = Folder::new();
    let (job, mut socket) = fed_by_socket(&folder, "CREATE VIEW events AS SELECT t FROM fed;");
    socket.write_all(b"2020-01-01 10:00:00\n").unwrap();
    let notice =
        r"no row has come from 'source fed' for \d+ s, so event time stands at 2020-01-01 10:00:00. An open";
    await_notice(&job, notice, || {});
}

#[test]
fn a_far_future_timestamp_is_named_and_a_gap_in_the_data_is_not() {
    let warnings = |times: [&str; 5]| {
        let folder = Folder::new();
        folder.write("events.csv", times.map(|day| format!("{day} 10:00:00\n")).concat());
        let table = "CREATE TABLE events (t TIMESTAMP(3), WATERMARK FOR t AS t)
            WITH ('connector' = 'filesystem', 'path' = 'events.csv', 'format' = 'csv');";
        folder.write("job.sql", format!("{table}{COUNT_BY_MINUTE}"));
        folder.run(&["run", "-p", "1", "job.sql"]).stderr
    };
    let leap = warnings(["2020-01-01", "2020-01-02", "2999-01-01", "2020-01-03", "2020-01-04"]);
    let parts =
        ["far in the future", "'source events'", "events.csv", "to 2999-01-01 10:00:00", "2 late records"];
    assert!(parts.iter().all(|part| leap.contains(part)), "{leap}");
    let gap = warnings(["2020-01-01", "2020-06-01", "2020-01-02", "2020-06-02", "2020-06-03"]);
    assert!(gap.contains("1 late records") && !gap.contains("future"), "{gap}");
}

/// Gives the bodies of the answers of a process's `--web`.
pub(crate) fn server_of(process: &Running) -> impl Fn(&str) -> String + use<> {
    let address = await_notice(process, r"the dashboard is at http://(\S+)/\n", || {}).remove(0);
    move |path| {
        let (mut stream, mut answer) = (TcpStream::connect(&address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer.split_once("\r\n\r\n").unwrap().1.to_owned()
    }
}

/// Runs `job.sql` on two processes with a worker each. Both serve.
pub(crate) fn start_cluster(folder: &Folder) -> [Running; 2] {
    let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let hosts = free.map(|listener| listener.local_addr().unwrap().to_string()).join(",");
    ["0", "1"].map(|process| {
        let args =
            ["run", "-p", "2", "--hosts", &hosts, "--process", process, "--web", "127.0.0.1:0", "job.sql"];
        Running::of(folder.command(&args).env("FLOTT_CLUSTER_TOKEN", "a token for this test"))
    })
}

#[test]
fn process_0_shows_the_whole_cluster() {
    let folder = Folder::new();
    folder.write("job.sql", format!("CREATE TABLE events {BUSY}; {COUNT_BY_MINUTE}"));
    let processes = start_cluster(&folder);
    let (server, mut job) = (server_of(&processes[0]), Value::Null);
    let get = |path: &str| serde_json::from_str::<Value>(&server(path)).unwrap();
    let sees_both = eventually(|| {
        let Some(id) = get("/jobs")["jobs"][0]["id"].as_str().map(str::to_owned) else { return false };
        job = get(&format!("/flott/jobs/{id}"));
        let source = &job["stages"][0]["operators"][0]["instances"];
        [0, 1]
            .iter()
            .all(|&worker| source[worker]["rate"].as_f64() > Some(0.0) && job["splits"][worker].is_object())
    });
    assert!(sees_both, "{job}");
    assert_eq!(get("/overview")["taskmanagers"], 2);
    let memory = get("/taskmanagers/process_1/metrics?get=Status.JVM.Memory.Heap.Used");
    assert!(memory[0]["value"].as_str().unwrap().parse::<u64>().unwrap() > 1 << 20, "{memory}");
}
