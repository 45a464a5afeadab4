//! Splits on HDFS, and who reads them.

use itertools::Itertools;
use regex::Regex;

use crate::support::{Folder, Running, eventually, free_address};
use crate::watching::server_of;

const SAMPLE: &str = "CREATE TABLE sample (line STRING) WITH ('connector' = 'filesystem', 'format' = 'raw',
    'path' = 'hdfs://flott/samples/numbers');";

/// As Hadoop lists them, such as `0+65536 on 127.0.0.2`.
fn sample_blocks() -> String {
    std::fs::read_to_string(
        std::env::var("HDFS_SAMPLE_BLOCKS").expect("run this under `cargo xtask services`"),
    )
    .unwrap()
}

#[test]
#[ignore = "needs HDFS: run it under `cargo xtask services`"]
fn splits_are_blocks_with_their_hosts() {
    let run = Folder::new().run(&["splits", "-p", "2", "hdfs://flott/samples/numbers"]);
    assert_eq!(run.stdout.replace("hdfs://flott/samples/numbers ", ""), sample_blocks(), "{run:?}");
}

/// Runs a script with a worker on each of these hosts. Gives the local and the remote assignments of all `splits`.
fn assignments(script: &str, hosts: &[&str], splits: usize) -> [usize; 2] {
    let folder = Folder::new();
    folder.write("job.sql", script);
    let addresses = hosts.iter().map(|host| free_address().replace("127.0.0.1", host)).join(",");
    let start = |process: usize| {
        let (workers, process) = (hosts.len().to_string(), process.to_string());
        let args =
            ["run", "-p", &workers, "--hosts", &addresses, "--process", &process, "--web", "127.0.0.1:0"];
        Running::of(folder.command(&args).arg("job.sql").env("FLOTT_CLUSTER_TOKEN", "a token for this test"))
    };
    let processes = (0..hosts.len()).map(start).collect_vec();
    let (servers, mut counts) = (processes.iter().map(server_of).collect_vec(), [0; 2]);
    let samples = ["Local", "Remote"]
        .map(|kind| Regex::new(&format!(r"(?m)^flink_\w+_num{kind}SplitAssignments\{{.* (\d+)$")).unwrap());
    let are_all_counted = eventually(|| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        let pages = servers.iter().map(|server| server("/metrics")).join("");
        let sum = |sample: &Regex| {
            sample.captures_iter(&pages).map(|found| found[1].parse::<usize>().unwrap()).sum()
        };
        counts = samples.each_ref().map(sum);
        counts[0] + counts[1] == splits
    });
    assert!(are_all_counted, "{counts:?} {}", processes[0].stderr());
    counts
}

/// A script that reads a table, and then does not end.
fn lingering(mode: &str, tables: &str) -> String {
    format!(
        "SET 'execution.runtime-mode' = '{mode}'; {tables}
         CREATE TABLE slow (line STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '1', 'number-of-rows' = '1000');
         CREATE TABLE nowhere (line STRING) WITH ('connector' = 'blackhole');
         INSERT INTO nowhere SELECT * FROM sample UNION ALL SELECT * FROM slow;"
    )
}

#[test]
#[ignore = "needs HDFS: run it under `cargo xtask services`"]
fn a_worker_gets_the_splits_of_its_own_host_first() {
    let blocks = sample_blocks();
    let (all, on) =
        (blocks.lines().count(), |host: &str| blocks.lines().filter(|block| block.ends_with(host)).count());
    let fullest = ["127.0.0.1", "127.0.0.2", "127.0.0.3"].into_iter().max_by_key(|host| on(host)).unwrap();
    // A batch deals its splits at the start, so a host gets all of its own up to an even share.
    let [local, _] = assignments(&lingering("batch", SAMPLE), &[fullest, "127.0.0.9"], all);
    assert!((on(fullest).min(all / 2)..=on(fullest)).contains(&local), "{local} of {blocks}");
    // On a stream, a fast worker may take the others' splits once it has none of its own.
    assert_eq!(
        assignments(&lingering("streaming", SAMPLE), &[fullest; 2], all),
        [on(fullest), all - on(fullest)]
    );
}

#[test]
#[ignore = "needs HDFS: run it under `cargo xtask services`"]
fn icebergs_tasks_have_hosts() {
    let table = format!(
        "CREATE TABLE sample (line STRING) WITH ('connector' = 'iceberg', 'catalog-name' = 'lake', 'catalog-type' = 'hadoop',
           'warehouse' = 'hdfs://flott/tmp/{:x}', 'iceberg.hadoop.dfs.replication' = '3');",
        fastrand::u64(..)
    );
    let filled = Folder::new().run(&["sql", "-e", &format!("{table} INSERT INTO sample VALUES ('a')")]);
    assert_eq!(filled.status, Some(0), "{filled:?}");
    assert_eq!(assignments(&lingering("streaming", &table), &["127.0.0.8", "127.0.0.9"], 1), [0, 1]);
    assert_eq!(assignments(&lingering("streaming", &table), &["127.0.0.2", "127.0.0.3"], 1), [1, 0]);
}
