//! Batch queries: spilling, failures, and results that span many batches and workers.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use flott_sql::types::{Kind, Value};
use flott_sql::{ScalarFunction, Session};
use itertools::Itertools;

/// A session with the table `numbers` of `n` from 1 to `rows`.
pub(crate) fn numbers(rows: i64, parallelism: usize) -> Session {
    let mut session = Session::new();
    session.set("execution.runtime-mode", "batch").unwrap();
    session.set("parallelism.default", &parallelism.to_string()).unwrap();
    let create = format!(
        "CREATE TABLE numbers (n BIGINT) WITH (
           'connector' = 'datagen', 'rows-per-second' = '1000000000',
           'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{rows}'
         )"
    );
    session.run(&create).unwrap();
    session
}

#[track_caller]
pub(crate) fn integers(session: &mut Session, query: &str) -> Vec<Vec<i64>> {
    let integers = |row: Vec<Value>| row.iter().map(|value| value.as_integer().unwrap()).collect();
    session.query(query).unwrap().values().into_iter().map(integers).collect()
}

/// Spilled files may be gone by the time that a result is seen, but their folder tells that it has had some.
fn has_had_files(folder: &Path) -> bool {
    let has_changed = |own: std::fs::Metadata| own.modified().unwrap() > own.created().unwrap();
    std::fs::read_dir(folder).unwrap().flatten().flat_map(|entry| entry.metadata()).any(has_changed)
}

/// Runs a query in little memory. It must pass a column of its result through `watched`, which sees the spill.
#[track_caller]
fn spilled(rows: i64, query: &str) -> Vec<Vec<i64>> {
    let (folder, seen) = (tempfile::tempdir().unwrap(), Arc::new(AtomicBool::new(false)));
    let (path, flag) = (folder.path().to_owned(), Arc::clone(&seen));
    let watched = ScalarFunction::vectorized([Kind::BigInt], Kind::BigInt, move |columns, _| {
        flag.fetch_or(has_had_files(&path), Ordering::Relaxed);
        Ok(Arc::clone(&columns[0]))
    });
    let mut session = numbers(rows, 2);
    session.create_scalar_function("watched", watched.nondeterministic());
    session.set("flott.batch.memory-limit", "6 mb").unwrap();
    session.set("io.tmp.dirs", folder.path().to_str().unwrap()).unwrap();
    let result = integers(&mut session, query);
    assert!(seen.load(Ordering::Relaxed), "nothing was spilled");
    result
}

#[test]
fn a_sort_spills() {
    let query = "SELECT watched(n) FROM (SELECT n FROM numbers ORDER BY MOD(n * 7919, 400009) OFFSET 1 ROW)";
    let result = spilled(400_000, query);
    let mut expected: Vec<_> = (1..=400_000).map(|n| vec![n]).collect();
    expected.sort_by_key(|row| row[0] * 7919 % 400_009);
    assert!(result == expected[1..]);
}

#[test]
fn an_aggregation_spills() {
    let mut result = spilled(
        300_000,
        "SELECT MOD(n, 150000), watched(COUNT(*)), AVG(n) FROM numbers GROUP BY MOD(n, 150000)",
    );
    result.sort_unstable();
    let mean = |key| if key == 0 { 225_000 } else { key + 75_000 };
    assert!(result == (0..150_000).map(|key| vec![key, 2, mean(key)]).collect::<Vec<_>>());
}

#[test]
fn a_join_spills() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("keys.csv");
    std::fs::write(&path, (1..=400_000).map(|n| format!("{n}\n")).collect::<String>()).unwrap();
    let script = format!(
        "CREATE TABLE k (n BIGINT) WITH ('connector' = 'filesystem', 'path' = '{}', 'format' = 'csv');
         SELECT COUNT(*), SUM(watched(a.n - b.n)) FROM k AS a JOIN k AS b ON a.n = b.n + 1",
        path.display()
    );
    assert_eq!(spilled(1, &script), [[399_999, 399_999]]);
}

#[test]
fn too_little_memory_names_the_setting() {
    let mut session = numbers(100_000, 2);
    session.set("flott.batch.memory-limit", "1 kb").unwrap();
    let error = session.query("SELECT n FROM numbers ORDER BY -n").unwrap_err();
    assert!(error.message().contains("flott.batch.memory-limit"), "{error}");
}

#[test]
fn a_failure_deep_in_a_query_keeps_its_own_words() {
    let query =
        "SELECT MOD(n, 3), SUM(CAST(IF(n = 77, 'seven', '1') AS INT)) FROM numbers GROUP BY MOD(n, 3)";
    let error = numbers(100, 3).query(query).unwrap_err().to_string();
    assert!(error.contains("seven") && !error.contains("External") && !error.contains("internal"), "{error}");
}

#[test]
fn a_scalar_subquery_of_several_rows_fails() {
    let error = numbers(5, 2).query("SELECT (SELECT n FROM numbers WHERE n > 3)").unwrap_err();
    assert!(error.message().contains("more than one"), "{error}");
}

#[test]
fn a_filter_guards_the_projection_above_it() {
    let query = "SELECT a, (b + c) / a FROM (SELECT n - 1 AS a, MAX(n) AS b, MIN(n) AS c FROM numbers GROUP BY n - 1 LIMIT 9)
                 WHERE a <> 0";
    assert_eq!(integers(&mut numbers(2, 1), query), [[1, 4]]);
}

#[test]
fn over_partitions_may_span_batches() {
    for (parallelism, keys) in [(1, 2), (3, 5), (2, 9000)] {
        let query = format!(
            "SELECT n, ROW_NUMBER() OVER (PARTITION BY MOD(n, {keys}) ORDER BY n),
               SUM(n) OVER (PARTITION BY MOD(n, {keys}) ORDER BY n ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)
             FROM numbers ORDER BY n"
        );
        let expected: Vec<_> =
            (1..=20_000).map(|n| vec![n, (n - 1) / keys + 1, n + (n - keys).max(0)]).collect();
        assert!(integers(&mut numbers(20_000, parallelism), &query) == expected, "{keys} keys");
    }
}

#[test]
fn sessions_one_gap_apart_merge() {
    let query = "CREATE VIEW v AS SELECT MOD(n, 2) AS k, TO_TIMESTAMP_LTZ(n * n, 0) AS ts FROM numbers;
                 SELECT k, COUNT(*), CAST(TIMESTAMPDIFF(SECOND, window_start, window_end) AS BIGINT)
                 FROM TABLE(SESSION(TABLE v PARTITION BY k, DESCRIPTOR(ts), INTERVAL '16' SECONDS))
                 GROUP BY k, window_start, window_end ORDER BY k, window_start";
    // The even times are 4, 16, 36 and 64, and the odd ones 1, 9, 25 and 49.
    assert_eq!(
        integers(&mut numbers(8, 2), query),
        [[0, 2, 28], [0, 1, 16], [0, 1, 16], [1, 3, 40], [1, 1, 16]]
    );
}

#[test]
fn an_unbounded_table_is_refused() {
    let script = "CREATE TABLE endless (n INT) WITH ('connector' = 'datagen'); SELECT COUNT(*) FROM endless";
    let error = numbers(1, 1).query(script).unwrap_err();
    assert!(error.message().contains("`endless` is unbounded"), "{error}");
}

#[test]
fn text_and_collections_spill_too() {
    let view = "CREATE VIEW notes AS SELECT n, MOD(n, 50000) AS k, LPAD(CAST(MOD(n, 50000) AS STRING), 60, 'x') AS s FROM numbers;";
    let grouped =
        "SELECT MIN(k), watched(CARDINALITY(ARRAY_AGG(s))), COUNT(DISTINCT n) FROM notes GROUP BY s";
    let mut result = spilled(100_000, &format!("{view} {grouped}"));
    result.sort_unstable();
    assert!(result == (0..50_000).map(|key| vec![key, 2, 2]).collect::<Vec<_>>());

    let numbered = "SELECT n, watched(ROW_NUMBER() OVER (PARTITION BY s ORDER BY n DESC)) FROM notes";
    let view = view.replace("60, 'x'", "300, 'x'");
    let mut result =
        spilled(100_000, &format!("SET 'flott.batch.memory-limit' = '32 mb'; {view} {numbered}"));
    result.sort_unstable();
    assert!(result == (1..=100_000).map(|n| vec![n, if n > 50_000 { 1 } else { 2 }]).collect::<Vec<_>>());
}

/// Flink adds up each frame anew, from its first row on. A sum's last bits, a NaN and the sign of a zero all show that.
#[test]
fn a_moving_frame_of_floats_gives_what_adding_it_up_anew_does() {
    const ROWS: usize = 2600;
    let shapes: [fn(&mut Rng) -> f64; 6] = [
        |random| f64::from(random.u32(..10_000)) / 100.0,
        |random| random.f64() - 0.5,
        |random| (0.3 - random.f64()) * 2_f64.powi(random.i32(-30..30)),
        // These make ties, and sums that stay near a power of two.
        |random| match random.u8(..200) {
            0 => *random.choice(&[2_f64.powi(53), -(2_f64.powi(53)), 2_f64.powi(24)]).unwrap(),
            _ => f64::from(random.i32(-6..=6)) / 2.0,
        },
        |random| {
            if random.u16(..1500) == 0 { f64::INFINITY } else { *random.choice(&[0.0, -0.0, -0.0]).unwrap() }
        },
        |random| if random.u16(..900) == 0 { f64::NAN } else { f64::from(random.i32(-3..0)) * 5e-324 },
    ];
    let frames = [
        ("CURRENT ROW AND UNBOUNDED FOLLOWING", 0, ROWS),
        ("1200 PRECEDING AND 3 FOLLOWING", 1200, 3),
        ("1 PRECEDING AND CURRENT ROW", 1, 0),
    ];
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let path = folder.path().join("floats.csv");
    for (shape, (frame, before, after)) in shapes.into_iter().cartesian_product(frames) {
        let values =
            (0..ROWS).map(|_| Some(shape(&mut random)).filter(|_| random.u8(..20) > 0)).collect_vec();
        let text = |value: &Option<f64>| {
            value.map_or(String::new(), |v| format!("{v:e}").replace("inf", "Infinity"))
        };
        let lines = values.iter().enumerate().map(|(n, value)| format!("{n},{}\n", text(value)));
        std::fs::write(&path, lines.collect::<String>()).unwrap();
        let query = format!(
            "CREATE TABLE t (n INT, v DOUBLE) WITH ('connector' = 'filesystem', 'path' = '{}', 'format' = 'csv', 'csv.null-literal' = '');
             SELECT SUM(v) OVER w, SUM(CAST(v AS FLOAT)) OVER w, AVG(v) OVER w, MAX(v) OVER w, MIN(v) OVER w,
               FIRST_VALUE(v) OVER w, LAST_VALUE(v) OVER w, SUM(v) FILTER (WHERE v < 0) OVER w
             FROM t WINDOW w AS (ORDER BY n ROWS BETWEEN {frame}) ORDER BY n",
            path.display()
        );
        let rows = numbers(1, 1).query(&query).unwrap().values();
        assert_eq!(rows.len(), ROWS);
        for (n, row) in rows.iter().enumerate() {
            let own = values[n.saturating_sub(before)..ROWS.min(n + after + 1)]
                .iter()
                .flatten()
                .copied()
                .collect_vec();
            let own = || own.iter().copied();
            let expected = [
                own().reduce(|sum, v| sum + v),
                own().map(|v| v as f32).reduce(|sum, v| sum + v).map(f64::from),
                own().reduce(|sum, v| sum + v).map(|sum| sum / own().len() as f64),
                own().reduce(|best, v| if v > best { v } else { best }),
                own().reduce(|best, v| if v < best { v } else { best }),
                own().next(),
                own().next_back(),
                own().filter(|&v| v < 0.0).reduce(|sum, v| sum + v),
            ];
            let expected = expected.map(|value| value.map_or(Value::Null, Value::Float));
            assert_eq!(format!("{row:?}"), format!("{expected:?}"), "row {n} between {frame}");
        }
    }
}
