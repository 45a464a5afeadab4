//! A job that writes to OpenSearch, across kills.

use std::time::Duration;

use flott_io::http::ClientOptions;
use flott_io::reactor;
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Folder, Running, eventually, signal};

const ROWS: usize = 6000;
const KEYS: usize = 1500;

fn ask(method: Method, url: &str) -> Value {
    let request = ClientOptions::default().client().unwrap().request(method, url);
    reactor::block_on(async { request.send().await?.error_for_status()?.json().await }).unwrap()
}

/// Each key counts to four. A third of the keys are deleted when they get there, and only checkpoints send bulks.
fn script(url: &str, index: &str, rows_per_second: usize) -> String {
    format!(
        "SET 'execution.checkpointing.dir' = 'checkpoints';
         SET 'execution.checkpointing.interval' = '50 ms';
         CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '{rows_per_second}',
             'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{ROWS}');
         CREATE TABLE counts (k INT PRIMARY KEY NOT ENFORCED, seen BIGINT) WITH ('connector' = 'opensearch-2',
             'hosts' = '{url}', 'index' = '{index}', 'sink.bulk-flush.interval' = '1 h', 'sink.bulk-flush.max-actions' = '-1');
         INSERT INTO counts SELECT * FROM (SELECT (n - 1) / 4 AS k, COUNT(*) AS seen FROM numbers GROUP BY (n - 1) / 4)
         WHERE seen < 4 OR MOD(k, 3) <> 0"
    )
}

#[test]
#[ignore = "needs OpenSearch: run it under `cargo xtask services`"]
fn a_killed_job_leaves_the_undisturbed_documents_and_notices_a_new_index() {
    let (url, folder) = (std::env::var("SEARCH_URL").unwrap(), Folder::new());
    let index = format!("kills{}", fastrand::u64(..));
    let at = |path: &str| format!("{url}/{index}{path}");
    let start = |rows_per_second, workers: usize| -> Running {
        folder.write(
            "job.sql",
            format!("SET 'parallelism.default' = '{workers}'; {}", script(&url, &index, rows_per_second)),
        );
        folder.start(&["run", "job.sql"])
    };
    let written =
        || ask(Method::GET, &at("/_stats/indexing"))["_all"]["total"]["indexing"]["index_total"].as_u64();
    ask(Method::PUT, &at(""));
    for workers in [2, 1, 3, 2] {
        let (before, mut job) = (written().unwrap_or(0), start(300, workers));
        assert!(eventually(|| written() > Some(before + 40) || job.child.try_wait().unwrap().is_some()));
        std::thread::sleep(Duration::from_millis(fastrand::u64(..100)));
        job.child.kill().unwrap();
        let outcome = job.wait();
        assert!(matches!(outcome.status, None | Some(0)), "{outcome:?}");
    }
    let outcome = start(100_000, 2).wait();
    assert!(outcome.status == Some(0) && outcome.stderr.contains("resum"), "{outcome:?}");

    ask(Method::POST, &at("/_refresh"));
    let found = ask(Method::GET, &at("/_search?size=2000&sort=k"));
    let documents: Vec<_> =
        found["hits"]["hits"].as_array().unwrap().iter().map(|hit| hit["_source"].clone()).collect();
    assert_eq!(
        documents,
        Vec::from_iter((0..KEYS).filter(|k| k % 3 != 0).map(|k| json!({"k": k, "seen": 4})))
    );

    // A job that has finished is taken as done, so this one is stopped halfway.
    let before = written();
    folder.write("job.sql", script(&url, &index, 20));
    let job = folder.start(&["run", "job.sql", "--fresh"]);
    assert!(eventually(|| written() > before));
    signal(&job, Signal::INT);
    let stopped = job.wait();
    assert!(stopped.checkpoint().is_some(), "{stopped:?}");
    ask(Method::DELETE, &at(""));
    ask(Method::PUT, &at(""));
    let outcome = start(100_000, 2).wait();
    assert!(outcome.status != Some(0) && outcome.stderr.contains("the index's uuid"), "{outcome:?}");
}
