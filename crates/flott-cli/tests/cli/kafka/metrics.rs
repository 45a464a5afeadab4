//! Lag and offsets on `/metrics`, and the metrics that the shipped board and alerts name.

use std::fs::File;
use std::io::Read;

use regex::Regex;

use super::*;
use crate::watching::{server_of, start_cluster};

const FLINKS_METRICS: &str = include_str!("../../../../flott-web/tests/web/flink-metrics.txt");
const SHIPPED: [&str; 2] = [
    include_str!("../../../../../deploy/monitoring/alerts.yaml"),
    include_str!("../../../../../deploy/monitoring/grafana.json"),
];
const HOUR: i64 = 3_600_000;

/// The samples of the operators' metric whose name ends so, the lowest first.
fn values(page: &str, name: &str) -> Vec<i64> {
    let sample =
        Regex::new(&format!(r"(?m)^flink_taskmanager_job_task_operator\w*_{name}\{{.* (\S+)$")).unwrap();
    let mut values: Vec<_> = sample.captures_iter(page).map(|found| found[1].parse().unwrap()).collect();
    values.sort_unstable();
    values
}

#[track_caller]
fn await_page(server: &impl Fn(&str) -> String, holds: impl Fn(&str) -> bool) -> String {
    let mut page = String::new();
    let came = eventually(|| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        page = server("/metrics");
        holds(&page)
    });
    assert!(came, "{page}");
    page
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn lag_grows_while_the_sink_hangs_and_falls_to_zero_after() {
    let (topic, folder, words) = (Topic::new(1), Folder::new(), "x".repeat(1 << 17));
    let hour_ago = flott_runtime::Clock::default().now() - HOUR;
    topic.send_records([topic.record(0, words.as_bytes()).timestamp(hour_ago)]);
    // `print` hangs on a record that is larger than its pipe.
    assert!(std::process::Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    let mut pipe = File::options().read(true).write(true).open(folder.path("pipe")).unwrap();
    let script = table(
        "t",
        "word STRING",
        &topic,
        "'format' = 'raw', 'scan.startup.mode' = 'earliest-offset'",
    ) + "CREATE TABLE shown (word STRING) WITH ('connector' = 'print'); INSERT INTO shown SELECT * FROM t;";
    folder.write("job.sql", script);
    let mut command = std::process::Command::new("sh");
    command
        .current_dir(folder.path(""))
        .args(["-c", r#"exec "$0" run -p 1 --web 127.0.0.1:0 job.sql > pipe"#]);
    let job = Running::of(command.arg(env!("CARGO_BIN_EXE_flott")));
    let server = server_of(&job);

    let page = await_page(&server, |page| values(page, "currentOffset") == [0]);
    topic.transact(&["a"; 99], true);
    // The record that is on its way, 99 more, and their transaction's marker.
    let later = await_page(&server, |page| {
        values(page, "pendingRecords") == [101] && values(page, "sourceIdleTime") == [0]
    });
    assert_eq!(values(&later, "records_lag_max"), [101]);
    let [before, after] = [&page, &later].map(|page| values(page, "currentEmitEventTimeLag")[0]);
    let fetched = values(&later, "currentFetchEventTimeLag")[0];
    assert!(HOUR <= fetched && fetched <= before && before < after && after < 2 * HOUR, "{later}");

    pipe.read_exact(&mut vec![0; words.len()]).unwrap();
    let page = await_page(&server, |page| {
        values(page, "numRecordsSend") == [100] && values(page, "sourceIdleTime")[0] > 200
    });
    assert_eq!((values(&page, "pendingRecords"), values(&page, "currentOffset")), (vec![0], vec![99]));
    assert!(values(&page, "currentEmitEventTimeLag")[0] < HOUR, "{page}");
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_cluster_shows_committed_offsets_and_all_that_the_board_and_the_alerts_name() {
    let (topic, folder) = (Topic::new(2), Folder::new());
    topic.send(0, &["2026-01-01 10:00:00"; 3]);
    topic.send(1, &["2026-01-01 10:00:01"; 5]);
    let options = format!(
        "'format' = 'csv', 'scan.startup.mode' = 'earliest-offset', 'properties.group.id' = '{}'",
        topic.name
    );
    let script = table("t", "t TIMESTAMP(3), WATERMARK FOR t AS t", &topic, &options)
        + "SET 'execution.checkpointing.interval' = '200 ms'; SET 'execution.checkpointing.dir' = 'state';
           CREATE TABLE counts (n BIGINT) WITH ('connector' = 'blackhole');
           INSERT INTO counts SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(t), INTERVAL '1' MINUTE)
           GROUP BY window_start, window_end;";
    folder.write("job.sql", script);
    let processes = start_cluster(&folder);
    let page = await_page(&server_of(&processes[0]), |page| values(page, "committedOffset") == [3, 5]);
    assert_eq!(values(&page, "currentOffset"), [2, 4]);
    assert!(values(&page, "commitsSucceeded")[1] > 0);

    let labels_of = |name: &str| {
        let sample = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('{'));
        let pairs = sample.unwrap_or_else(|| panic!("there is no {name}")).split(',');
        let mut labels: Vec<_> = pairs.filter_map(|pair| Some(pair.split_once('=')?.0)).collect();
        labels.sort_unstable();
        labels.join(" ")
    };
    let name = Regex::new(r"\b(flink|flott)_\w+").unwrap();
    for file in SHIPPED {
        let shown: Vec<_> = name.find_iter(file).map(|name| labels_of(name.as_str())).collect();
        assert!(shown.len() > 10);
    }
    let flinks = FLINKS_METRICS.lines().filter_map(|line| line.split_once(' '));
    for (name, labels) in flinks.filter(|(name, _)| name.contains("Kafka") || name.contains("pendingRecords"))
    {
        assert_eq!(labels_of(name), labels, "{name}");
    }
}
