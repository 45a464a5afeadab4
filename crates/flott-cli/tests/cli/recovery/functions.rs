//! A job with users' functions that is killed, and started again on other processes.

use super::crashes::{await_checkpoint, kill};
use super::*;
use crate::functions::{Language, install};

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn accumulators_survive_kills_and_rescaling_on_a_cluster() {
    const ROWS: u64 = 6000;
    let job = format!(
        "CREATE TABLE numbers (n BIGINT, ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
         WITH ('connector' = 'datagen', 'rows-per-second' = '1000',
             'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '{}');
         CREATE TABLE o (k BIGINT, mean DOUBLE, d BIGINT, m BIGINT)
         WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
         INSERT INTO o SELECT MOD(n, 5), full_mean(n, 1), count_distinct(CAST(n / 10 AS STRING)), median(faults('', n))
         FROM TABLE(TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '1' HOUR)) GROUP BY window_start, window_end, MOD(n, 5);",
        ROWS - 1
    );
    // Each key has every fifth number.
    let line = |key| format!("{key},{}.5,{},{}", key + (ROWS - 5) / 2, ROWS / 10, key + ROWS / 2);
    for language in Language::BOTH {
        let folder = Folder::new();
        install(&folder);
        folder.write("job.sql", language.declarations() + &job);
        for (parallelism, processes, memory) in [(2, 1, "0"), (3, 2, "1gb"), (1, 1, "1gb")] {
            let mut running =
                Layout { memory, ..Layout::new(parallelism, processes, "200ms") }.start_all(&folder);
            (0..3).for_each(|_| await_checkpoint(&folder, &mut running));
            running.into_iter().for_each(kill);
        }
        let last =
            Layout::new(4, 2, "200ms").start_all(&folder).into_iter().map(succeeded).collect::<Vec<_>>();
        assert!(last[0].stderr.contains("resumes"), "{last:?}");
        assert_whole(&folder, "out", &sorted((0..5).map(line)));
    }
}
