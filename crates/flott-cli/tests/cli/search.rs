//! A job that writes to OpenSearch, across kills.

use std::ops::Range;
use std::time::Duration;

use flott_io::http::ClientOptions;
use flott_io::reactor;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Folder, eventually, signal};

const KILLS: usize = 5;
const KEYS: usize = 200;

fn ask(method: Method, url: &str) -> Value {
    let request = ClientOptions::default().client().unwrap().request(method, url);
    reactor::block_on(async { request.send().await?.error_for_status()?.json().await }).unwrap()
}

/// Each key is inserted and updated, and then a third of them are deleted.
fn changes(keys: Range<usize>) -> String {
    let row = |k, version| json!({"k": k, "version": version});
    let inserts = keys.clone().map(|k| json!({"op": "c", "after": row(k, 1)}));
    let updates = keys.clone().map(|k| json!({"op": "u", "before": row(k, 1), "after": row(k, 2)}));
    let deletes = keys.filter(|k| k % 3 == 0).map(|k| json!({"op": "d", "before": row(k, 2)}));
    inserts.chain(updates).chain(deletes).map(|change| change.to_string() + "\n").collect()
}

/// What does not fill a bulk is sent only by a checkpoint.
fn script(url: &str, index: &str, workers: usize) -> String {
    format!(
        "SET 'parallelism.default' = '{workers}';
         SET 'execution.checkpointing.dir' = 'checkpoints';
         SET 'execution.checkpointing.interval' = '50 ms';
         CREATE TABLE changes (k INT PRIMARY KEY NOT ENFORCED, version INT) WITH ('connector' = 'filesystem',
             'path' = 'in', 'format' = 'debezium-json', 'source.monitor-interval' = '50 ms');
         CREATE TABLE documents (k INT PRIMARY KEY NOT ENFORCED, version INT) WITH ('connector' = 'opensearch-2',
             'hosts' = '{url}', 'index' = '{index}', 'sink.bulk-flush.interval' = '1 h',
             'sink.bulk-flush.max-actions' = '50');
         INSERT INTO documents SELECT * FROM changes"
    )
}

#[test]
#[ignore = "needs OpenSearch: run it under `cargo xtask services`"]
fn a_killed_job_leaves_the_undisturbed_documents_and_notices_a_new_index() {
    let (url, folder) = (std::env::var("SEARCH_URL").unwrap(), Folder::new());
    let index = format!("kills{}", fastrand::u64(..));
    let at = |path: &str| format!("{url}/{index}{path}");
    let start = |workers| {
        folder.write("job.sql", script(&url, &index, workers));
        folder.start(&["run", "job.sql"])
    };
    let written =
        || ask(Method::GET, &at("/_stats/indexing"))["_all"]["total"]["indexing"]["index_total"].as_u64();
    ask(Method::PUT, &at(""));
    for round in 0..KILLS {
        // A file has keys of its own, since workers read files in any order.
        folder.write(&format!("in/{round}.json"), changes(round * KEYS..(round + 1) * KEYS));
        let (before, mut job) = (written().unwrap_or(0), start(1 + round % 3));
        assert!(eventually(|| written() > Some(before) || job.child.try_wait().unwrap().is_some()));
        std::thread::sleep(Duration::from_millis(fastrand::u64(..400)));
        job.child.kill().unwrap();
        let outcome = job.wait();
        assert_eq!(outcome.status, None, "{outcome:?}");
    }

    // This file makes sure that the last run has started before it is stopped.
    folder.write("in/last.json", changes(KILLS * KEYS..(KILLS + 1) * KEYS));
    let kept = (0..(KILLS + 1) * KEYS).filter(|k| k % 3 != 0);
    let expected = Vec::from_iter(kept.map(|k| json!({"k": k, "version": 2})));
    let is_whole = || {
        ask(Method::POST, &at("/_refresh"));
        let found = ask(Method::GET, &at("/_search?size=2000&sort=k"));
        found["hits"]["hits"].as_array().unwrap().iter().map(|hit| &hit["_source"]).eq(&expected)
    };
    let job = start(2);
    assert!(eventually(is_whole), "{}", job.stderr());
    signal(&job, Signal::INT);
    let stopped = job.wait();
    assert!(stopped.checkpoint().is_some(), "{stopped:?}");

    ask(Method::DELETE, &at(""));
    ask(Method::PUT, &at(""));
    let outcome = start(2).wait();
    assert!(outcome.status != Some(0) && outcome.stderr.contains("the index's uuid"), "{outcome:?}");
}
