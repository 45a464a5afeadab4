//! HDFS, on Hadoop's own mini cluster. Its first name node is the standby.

use std::time::Duration;

use flott_files::{BlockMap, FileWatch, SeenFiles, TextSource};
use flott_runtime::Source;

use crate::sink::Target;
use crate::stores::{check_refused, closed_port, store_tests, target, variable};

store_tests!(target("hdfs://flott/tmp", &[]), ignore = "needs HDFS: run it under `cargo xtask services`");

#[test]
#[ignore = "needs HDFS: run it under `cargo xtask services`"]
fn blocks_have_the_hosts_that_hadoop_gives_them() {
    let Target(files, root) = target("hdfs:", &[]);
    let (file, map) = (root.parent().unwrap().join("samples/numbers"), BlockMap::default());
    files.locate_blocks([&file], &map).unwrap();
    for block in std::fs::read_to_string(variable("HDFS_SAMPLE_BLOCKS")).unwrap().lines() {
        let (range, host) = block.split_once(" on ").unwrap();
        let [start, length] =
            <[_; 2]>::from(range.split_once('+').unwrap()).map(|n| n.parse::<u64>().unwrap());
        assert_eq!(map.hosts([(&file, &(start..start + length))]), [host]);
    }
    assert_eq!(map.block_bytes(&file), Some(64 << 10));
}

#[test]
#[ignore = "needs HDFS: run it under `cargo xtask services`"]
fn a_file_is_not_read_until_it_is_closed() {
    let Target(files, root) = target("hdfs://flott/tmp", &[("flink.hadoop.dfs.blocksize", "1024")]);
    let mut open = files.create(&root.join("log")).unwrap();
    open.write("a line\n".repeat(1000).as_bytes()).unwrap();
    assert!(files.put_if_absent(&root.join("copy._COPYING_"), b"a li").unwrap());
    let mut source = TextSource::new(files, vec![root]);
    let error = source.discover(&mut SeenFiles::default(), 1).unwrap_err().to_string();
    assert!(error.contains("/log") && error.contains("still being written"), "{error}");

    source.watch = Some(FileWatch::every(Duration::from_secs(1)));
    let mut seen = SeenFiles::default();
    assert!(source.discover(&mut seen, 1).unwrap().is_empty());
    open.finish().unwrap();
    let splits = source.discover(&mut seen, 1).unwrap();
    assert_eq!((splits.len(), splits.iter().map(|split| source.remaining(split)).sum()), (7, 7000));
}

#[test]
fn a_name_node_that_is_down_is_named() {
    let down = closed_port();
    let Target(files, root) = target(
        "hdfs://service",
        &[
            ("flink.hadoop.dfs.ha.namenodes.service", "only"),
            ("flink.hadoop.dfs.namenode.rpc-address.service.only", &down),
        ],
    );
    let error = files.list(&root).unwrap_err().to_string();
    assert!(error.contains("hdfs://service/") && error.contains(&down), "{error}");
}

#[test]
#[ignore = "needs HDFS: run it under `cargo xtask services`"]
fn a_missing_right_is_named() {
    check_refused(&target("hdfs://flott/private", &[]), &["Permission denied"]);
}
