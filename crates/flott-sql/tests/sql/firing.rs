//! When a window's early and late results come. The conformance cases have what they add up to.

use std::time::Duration;

use flott_sql::arrow::array::AsArray;
use flott_sql::arrow::datatypes::Int64Type;
use flott_sql::{Fetched, Session};

/// The first counts that an endless query gives for a window that is far from its end.
fn first_counts(time: &str, delay: &str) -> Vec<i64> {
    let mut session = Session::new();
    let script = format!(
        "SET 'table.exec.emit.early-fire.enabled' = 'true'; SET 'table.exec.emit.early-fire.delay' = '{delay}';
         CREATE TABLE t (n INT, seen AS PROCTIME(), ts AS TIMESTAMP '2024-01-01 00:00:00.000', WATERMARK FOR ts AS ts)
         WITH ('connector' = 'datagen', 'rows-per-second' = '200');
         SELECT COUNT(*) FROM t GROUP BY TUMBLE({time}, INTERVAL '99999' DAY(5))"
    );
    let (mut handle, mut counts) = (session.submit(&script).unwrap(), Vec::new());
    while counts.len() < 5 {
        if let Fetched::Rows(rows) = handle.fetch(Duration::from_secs(1)).unwrap() {
            counts.extend(rows.column(0).as_primitive::<Int64Type>().values());
        }
    }
    counts
}

#[test]
fn a_window_that_is_open_replaces_its_result_after_each_delay() {
    for (time, delay) in [("ts", "20 ms"), ("seen", "20 ms"), ("seen", "0 ms")] {
        let counts = first_counts(time, delay);
        let [first, taken_back, second, ..] = counts[..] else { unreachable!() };
        assert!(first == taken_back && first < second && second == counts[3], "{counts:?}");
    }
}

/// Flink drops the window without firing.
#[test]
fn a_late_row_is_reported_even_if_its_window_is_dropped_before_the_delay_has_passed() {
    let script = "SET 'parallelism.default' = '1'; SET 'table.exec.state.ttl' = '2 h';
        SET 'table.exec.emit.late-fire.enabled' = 'true'; SET 'table.exec.emit.late-fire.delay' = '1 h';
        CREATE TABLE t (n INT, ts AS TO_TIMESTAMP_LTZ(MOD(n * 3, 8) * 1000, 3), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '7', 'rows-per-second' = '100');
        SELECT COUNT(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '2' SECOND)";
    assert_eq!(Session::new().query(script).unwrap().text(), [["2"]; 4]);
}
