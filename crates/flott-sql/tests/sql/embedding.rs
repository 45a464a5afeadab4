//! A program's own functions, and tables as `DataStream`s.

use std::sync::Arc;

use arrow::array::Int32Array;
use flott::{Environment, RuntimeMode};
use flott_sql::types::{Kind, Timestamp, Value};
use flott_sql::{
    AggregateFunction, BoxError, Row, RowKind, ScalarFunction, Session, TableEnvironment, TableFunction,
};

/// The sum of squares, which counts a `NULL` as 100.
struct Squares;

fn square(args: &[Value]) -> i64 {
    args[0].as_integer().map_or(100, |number| number * number)
}

impl AggregateFunction for Squares {
    type State = i64;

    fn parameters(&self) -> Vec<Kind> {
        vec![Kind::BigInt]
    }

    fn result(&self) -> Kind {
        Kind::BigInt
    }

    fn accumulate(&self, sum: &mut i64, args: &[Value]) -> Result<(), BoxError> {
        self.merge(sum, square(args))
    }

    fn retract(&self, sum: &mut i64, args: &[Value]) -> Result<(), BoxError> {
        self.merge(sum, -square(args))
    }

    fn merge(&self, sum: &mut i64, later: i64) -> Result<(), BoxError> {
        *sum += later;
        Ok(())
    }

    fn value(&self, sum: &i64) -> Result<Value, BoxError> {
        Ok(Value::Integer(*sum))
    }
}

fn session(mode: &str) -> Session {
    let mut session = Session::new();
    session.set("execution.runtime-mode", mode).unwrap();
    session.set("parallelism.default", "2").unwrap();
    let half = ScalarFunction::new([Kind::BigInt], Kind::BigInt, |args| match args[0].as_integer() {
        Some(13) => Err("unlucky".into()),
        number => Ok(Value::Integer(number.map_or(-1, |number| number / 2))),
    });
    let letters =
        TableFunction::new([Kind::STRING], [("letter", Kind::STRING), ("place", Kind::Int)], |args| {
            let letters = args[0].as_str().unwrap_or_default().chars().zip(1..);
            Ok(letters
                .map(|(letter, place)| vec![Value::String(letter.into()), Value::Integer(place)])
                .collect())
        });
    session.create_scalar_function("half", half);
    session.create_table_function("letters", letters);
    session.create_aggregate_function("squares", Squares);
    session
}

const VIEW: &str = "CREATE VIEW t (k, n) AS VALUES ('ab', 2), ('ab', 2), ('ab', 5), ('', CAST(NULL AS INT));";

#[track_caller]
fn check(query: &str, expected: &[&str]) {
    for mode in ["batch", "streaming"] {
        let rows = session(mode).query(&format!("{VIEW} {query}")).unwrap().text();
        let mut rows: Vec<_> = rows.iter().map(|row| row.join("|")).collect();
        rows.sort();
        assert_eq!(rows, expected, "{mode}");
    }
}

#[test]
fn a_scalar_function_gets_converted_arguments_and_nulls() {
    check("SELECT HALF(n) FROM t", &["-1", "1", "1", "2"]);
}

#[test]
fn a_table_function_is_joined_laterally() {
    check("SELECT letter, place FROM t, LATERAL TABLE(letters(k)) WHERE n = 5", &["a|1", "b|2"]);
    check(
        "SELECT k, COUNT(l) FROM t LEFT JOIN LATERAL TABLE(letters(k)) AS x(l, p) ON TRUE GROUP BY k",
        &["ab|6", "|0"],
    );
}

#[test]
fn an_aggregate_function_takes_distinct_filter_and_retractions() {
    check(
        "SELECT k, squares(n), squares(DISTINCT n), squares(n) FILTER (WHERE n > 2) FROM t GROUP BY k",
        &["ab|33|29|25", "|100|100|0"],
    );
    check("SELECT squares(c) FROM (SELECT n, COUNT(*) AS c FROM t GROUP BY n)", &["6"]);
}

#[test]
fn an_aggregate_function_slides_over_a_frame() {
    let query =
        "SELECT squares(n) OVER (ORDER BY n ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t ORDER BY 1";
    assert_eq!(
        session("batch").query(&format!("{VIEW} {query}")).unwrap().text(),
        [["8"], ["29"], ["100"], ["104"]]
    );
}

#[test]
fn faults_of_a_function_and_of_its_caller_are_named() {
    let mut session = session("batch");
    let short =
        ScalarFunction::vectorized([], Kind::Int, |_, _| Ok(Arc::new(Int32Array::from(vec![1, 2, 3]))));
    session.create_scalar_function("short", short);
    for (query, complaint) in [
        ("SELECT half(13)", "the function `HALF` failed: unlucky"),
        ("SELECT half('x')", "`HALF` takes (BIGINT), and was given (CHAR(1))"),
        ("SELECT letters('x')", "is a table function"),
        ("SELECT short()", "it returned 3 values"),
    ] {
        let error = session.query(query).unwrap_err();
        assert!(error.message().contains(complaint), "{error}");
    }
}

fn click(page: &str, second: i64) -> Row {
    Row::insert([Value::String(page.into()), Value::Timestamp(Timestamp::from_millis(second * 1000))])
}

const CLICKS: &str = "page STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND";

#[test]
fn a_stream_goes_through_a_window_and_back() {
    for mode in [RuntimeMode::Streaming, RuntimeMode::Batch] {
        let env = Environment::new();
        env.set_parallelism(2).set_runtime_mode(mode);
        let clicks = env.from_collection([click("a", 1), click("b", 2), click("a", 9), click("a", 12)]);
        let mut tables = TableEnvironment::new(&env);
        tables.create_view("clicks", CLICKS, &clicks).unwrap();
        let query =
            "SELECT page, COUNT(*) FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '10' SECONDS))
                     GROUP BY page, window_start, window_end";
        let counts = tables.to_data_stream(query).unwrap().collect();
        env.execute("clicks").unwrap();

        let mut counts = counts.take();
        counts.sort();
        let count = |page: &str, clicks| Row::insert([Value::String(page.into()), Value::Integer(clicks)]);
        assert_eq!(counts, [count("a", 1), count("a", 2), count("b", 1)]);
    }
}

#[test]
fn changes_pass_in_both_directions() {
    let env = Environment::new();
    env.set_parallelism(1);
    let change = |kind, number| Row { kind, values: vec![Value::Integer(number)] };
    let changes = [change(RowKind::Insert, 3), change(RowKind::Insert, 8), change(RowKind::Delete, 8)];
    let mut tables = TableEnvironment::new(&env);
    tables.create_changelog_view("t", "n INT", &env.from_collection(changes)).unwrap();
    let greatest = tables.to_data_stream("SELECT MAX(n) FROM t").unwrap().collect();
    env.execute("changes").unwrap();

    let signed = |row: &Row| row.values[0].as_integer().unwrap() * if row.kind.is_add() { 1 } else { -1 };
    assert_eq!(greatest.take().iter().map(signed).sum::<i64>(), 3);
}

#[test]
fn an_attached_insert_is_committed_with_the_job() {
    let (env, folder) = (Environment::new(), tempfile::tempdir().unwrap());
    let mut tables = TableEnvironment::new(&env);
    tables.create_view("clicks", CLICKS, &env.from_collection([click("a", 1), click("b", 2)])).unwrap();
    let create = format!(
        "CREATE TABLE pages (page STRING) WITH ('connector' = 'filesystem', 'path' = '{}', 'format' = 'csv')",
        folder.path().display()
    );
    tables.session().run(&create).unwrap();
    tables.attach("INSERT INTO pages SELECT page FROM clicks WHERE page > 'a'").unwrap();
    env.execute("pages").unwrap();
    assert_eq!(tables.session().query("SELECT * FROM pages").unwrap().text(), [["b"]]);
}

#[test]
fn a_row_that_does_not_fit_its_table_fails_the_job() {
    for (row, complaint) in [
        (Row::insert([]), "0 values for 1 columns"),
        (Row::insert([Value::Boolean(true)]), "column `n`"),
        (Row { kind: RowKind::Delete, values: vec![Value::Integer(1)] }, "create_changelog_view"),
    ] {
        let env = Environment::new();
        let mut tables = TableEnvironment::new(&env);
        tables.create_view("t", "n INT", &env.from_collection([row])).unwrap();
        assert!(tables.to_data_stream("SELECT m FROM t").is_err());
        tables.to_data_stream("SELECT n FROM t").unwrap().collect();
        let error = env.execute("misfit").unwrap_err();
        assert!(error.message().contains(complaint), "{error}");
    }
}

#[test]
fn a_batch_query_reads_a_stream_twice_and_looks_ahead() {
    let env = flott::Environment::new();
    env.set_runtime_mode(flott::RuntimeMode::Batch);
    env.set_parallelism(3);
    let numbers = env.from_collection(1..=20_000_i64).map(|n| Row::insert([Value::Integer(n)]));
    let mut tables = TableEnvironment::new(&env);
    tables.session().set("flott.batch.memory-limit", "4 mb").unwrap();
    tables.create_view("numbers", "n BIGINT, parity AS MOD(n, 2)", &numbers).unwrap();
    let query = "SELECT n, LEAD(n) OVER (PARTITION BY parity ORDER BY n) FROM numbers WHERE n + 3 IN (SELECT n FROM numbers)";
    let rows = tables.to_data_stream(query).unwrap().execute_and_collect().unwrap();
    let mut rows: Vec<_> =
        rows.iter().map(|row| (row.values[0].as_integer(), row.values[1].as_integer())).collect();
    rows.sort_unstable();
    assert!(rows.into_iter().eq((1..=19_997).map(|n| (Some(n), Some(n + 2).filter(|next| *next <= 19_997)))));
}
