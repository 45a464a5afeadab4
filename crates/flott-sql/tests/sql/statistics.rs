//! Where estimates come from, and what `EXPLAIN` and `EXPLAIN ANALYZE` show.

use flott_sql::Session;

use crate::batch::numbers;
use crate::joins::{figure, files, text};

const ESTIMATE: &str = "estimated rows: ";

#[track_caller]
fn check_estimate(session: &mut Session, query: &str, step: &str, rows: i64) {
    let plan = text(session, &format!("EXPLAIN {query}"));
    assert!(figure(&plan, step, ESTIMATE).abs_diff(rows) <= rows.unsigned_abs() / 10, "not {rows}:\n{plan}");
}

/// `sales` has 20,000 rows, of which every fourth has no discount.
fn with_sales(table: &str) -> Session {
    let mut session = numbers(20_000, 2);
    let select = "SELECT n AS id, MOD(n, 50) AS shop, 'item ' || CAST(MOD(n, 9000) AS STRING) AS item, NULLIF(MOD(n, 4), 0) AS discount";
    session.run(&format!("CREATE TABLE sales {table} AS {select} FROM numbers")).unwrap();
    session
}

#[test]
fn footers_give_rows_ranges_and_nulls() {
    let folder = tempfile::tempdir().unwrap();
    let mut session = with_sales(&files(&folder.path().join("sales"), "parquet", ""));
    for (query, step, rows) in [
        ("SELECT id FROM sales", "Scan", 20_000),
        ("SELECT id FROM sales WHERE id BETWEEN 1001 AND 3000", "Filter", 2000),
        ("SELECT id FROM sales WHERE shop = 3 OR shop = 4", "Filter", 800),
        ("SELECT id FROM sales WHERE discount IS NULL", "Filter", 5000),
        ("SELECT shop FROM sales WHERE shop < 20 GROUP BY shop", "Aggregate", 20),
        ("SELECT 1 FROM sales JOIN numbers ON id = n WHERE n <= 500 AND shop >= 25", "Inner join", 250),
    ] {
        check_estimate(&mut session, query, step, rows);
    }
}

#[test]
fn analyze_table_counts_what_no_file_tells() {
    let folder = tempfile::tempdir().unwrap();
    let mut session = with_sales(&files(&folder.path().join("sales"), "json", ""));
    session.run("ANALYZE TABLE sales COMPUTE STATISTICS").unwrap();
    check_estimate(&mut session, "SELECT id FROM sales", "Scan", 20_000);
    session.run("ANALYZE TABLE sales COMPUTE STATISTICS FOR COLUMNS item").unwrap();
    session.run("ANALYZE TABLE sales COMPUTE STATISTICS FOR COLUMNS discount, id").unwrap();
    check_estimate(&mut session, "SELECT DISTINCT item FROM sales", "Aggregate", 9000);
    check_estimate(
        &mut session,
        "SELECT 1 FROM sales WHERE discount IS NOT NULL AND id > 10000",
        "Filter",
        7500,
    );
    session.run("ANALYZE TABLE sales COMPUTE STATISTICS FOR ALL COLUMNS").unwrap();
    check_estimate(&mut session, "SELECT 1 FROM sales WHERE shop = 7", "Filter", 400);
    let error = session.run("ANALYZE TABLE sales COMPUTE STATISTICS FOR COLUMNS itme").unwrap_err();
    assert!(error.to_string().contains("`item`"), "{error}");
}

#[test]
fn explain_analyze_counts_the_rows_of_each_step() {
    let mut session = numbers(30_000, 3);
    let query =
        "SELECT MOD(n, 10), COUNT(*) FROM numbers WHERE MOD(n, 3) = 0 GROUP BY MOD(n, 10) ORDER BY 1 LIMIT 4";
    let plan = text(&mut session, &format!("EXPLAIN ANALYZE {query}"));
    let counted = ["Scan", "Filter", "Aggregate", "Sort"].map(|step| figure(&plan, step, ", rows: "));
    assert_eq!(counted, [30_000, 10_000, 10, 4], "{plan}");
    assert!(plan.lines().skip(1).all(|line| line.ends_with(" ms]")), "{plan}");
    for (statement, why) in [
        ("EXPLAIN ANALYZE INSERT INTO numbers VALUES (1)", "only a query"),
        ("SET 'execution.runtime-mode' = 'streaming'; EXPLAIN ANALYZE SELECT 1", "of a stream"),
    ] {
        let error = session.run(statement).unwrap_err();
        assert!(error.message().contains(why), "{error}");
    }
}
