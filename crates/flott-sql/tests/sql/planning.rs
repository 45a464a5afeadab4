//! The order of joins, semi joins, and what a query uses twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use flott_sql::types::{Kind, Value};
use flott_sql::{ScalarFunction, Session};
use itertools::Itertools;

use crate::batch::{integers, numbers};
use crate::joins::files;

type Row = [Option<i64>; 2];
type Comparison = fn(i64, i64) -> bool;
/// A condition's text, and whether it is true of one row of each table.
type Condition = (String, Box<dyn Fn(&[Row]) -> bool>);

fn random_rows(random: &mut Rng) -> Vec<Row> {
    (0..random.usize(1..7))
        .map(|_| [(); 2].map(|()| Some(random.i64(0..4)).filter(|n| *n < 3 || random.bool())))
        .collect()
}

fn random_condition(random: &mut Rng, tables: usize, other: &[Row]) -> Condition {
    let [(t, c), (u, d)] = [(); 2].map(|()| (random.usize(..tables), random.usize(..2)));
    let compared = |operator: &str, holds: Comparison| -> Condition {
        let test = move |rows: &[Row]| rows[t][c].zip(rows[u][d]).is_some_and(|(a, b)| holds(a, b));
        (format!("t{t}.c{c} {operator} t{u}.c{d}"), Box::new(test))
    };
    let values = other.iter().map(|row| row[d]).collect_vec();
    let others = other.to_vec();
    match random.u8(..15) {
        0 => compared("<", |a, b| a < b),
        1 => compared("= 1 +", |a, b| a == b + 1),
        2 => (
            format!("t{t}.c{c} IS NOT DISTINCT FROM t{u}.c{d}"),
            Box::new(move |rows| rows[t][c] == rows[u][d]),
        ),
        3 => (
            format!("((t{t}.c{c} = 0 AND t{u}.c{d} = 1) OR (t{t}.c{c} = 2 AND t{u}.c{d} = 0))"),
            Box::new(move |rows| matches!((rows[t][c], rows[u][d]), (Some(0), Some(1)) | (Some(2), Some(0)))),
        ),
        4 => (
            format!("t{t}.c{c} IN (SELECT c{d} FROM other)"),
            Box::new(move |rows| rows[t][c].is_some() && values.contains(&rows[t][c])),
        ),
        5 => (
            format!("NOT EXISTS (SELECT * FROM other WHERE other.c{d} = t{t}.c{c})"),
            Box::new(move |rows| rows[t][c].is_none() || !values.contains(&rows[t][c])),
        ),
        6 => (
            format!("t{t}.c{c} NOT IN (SELECT c{d} FROM other)"),
            Box::new(move |rows| {
                rows[t][c].is_some() && !values.contains(&None) && !values.contains(&rows[t][c])
            }),
        ),
        7 => (
            format!("(t{t}.c0, t{t}.c1) NOT IN (SELECT c0, c1 FROM other)"),
            Box::new(move |rows| {
                let differs = |row: &Row| (0..2).any(|c| row[c].zip(rows[t][c]).is_some_and(|(a, b)| a != b));
                others.iter().all(differs)
            }),
        ),
        8 | 9 => {
            let orders: [(_, Comparison); 3] =
                [("<>", |a, b| a != b), ("<", |a, b| a < b), (">=", |a, b| a >= b)];
            let ((operator, holds), not) = (orders[random.usize(..3)], ["", "NOT"][d]);
            let inequality = format!("other.c1 {operator} t{t}.c1");
            let is_partner = move |row: &Row, own: Row| {
                row[0].is_some() && row[0] == own[0] && row[1].zip(own[1]).is_some_and(|(a, b)| holds(a, b))
            };
            (
                format!("{not} EXISTS (SELECT * FROM other WHERE other.c0 = t{t}.c0 AND {inequality})"),
                Box::new(move |rows| others.iter().any(|row| is_partner(row, rows[t])) == not.is_empty()),
            )
        }
        _ => compared("=", |a, b| a == b),
    }
}

fn view(name: &str, rows: &[Row]) -> String {
    let text = |value: &Option<i64>| value.map_or("CAST(NULL AS INT)".to_owned(), |n| n.to_string());
    let rows = rows.iter().map(|row| format!("({})", row.iter().map(text).join(", ")));
    format!("CREATE VIEW {name} (c0, c1) AS VALUES {};\n", rows.format(", "))
}

fn assert_rows(script: &str, expected: impl Iterator<Item = Vec<Row>>) {
    let found = Session::new().query(script).unwrap_or_else(|error| panic!("{error}\n{script}")).values();
    let found = found.iter().map(|row| row.iter().map(Value::as_integer).collect_vec());
    assert_eq!(
        found.sorted().collect_vec(),
        expected.map(|rows| rows.concat()).sorted().collect_vec(),
        "{script}"
    );
}

#[test]
fn joins_in_any_order_give_the_rows_of_nested_loops() {
    for seed in 0..250 {
        let mut random = Rng::with_seed(seed);
        let (other, tables) = (
            random_rows(&mut random),
            (0..random.usize(2..6)).map(|_| random_rows(&mut random)).collect_vec(),
        );
        let conditions = (0..random.usize(1..6))
            .map(|_| random_condition(&mut random, tables.len(), &other))
            .collect_vec();
        let script = format!(
            "SET 'execution.runtime-mode' = 'batch';\n{}{}SELECT * FROM {} WHERE {}",
            view("other", &other),
            tables.iter().enumerate().map(|(table, rows)| view(&format!("t{table}"), rows)).join(""),
            (0..tables.len()).map(|table| format!("t{table}")).join(", "),
            conditions.iter().map(|(text, _)| text).join(" AND ")
        );
        let kept = tables
            .into_iter()
            .multi_cartesian_product()
            .filter(|rows| conditions.iter().all(|(_, holds)| holds(rows)));
        assert_rows(&script, kept);
    }
}

#[test]
fn what_a_join_implies_for_its_inputs_loses_no_row() {
    type Padded = Vec<Row>;
    // Joins on the first column of the newest table, and the given column of those before it.
    let join = |rows: Vec<Padded>, table: &[Row], kind: &str, (t, c): (usize, usize), width: usize| {
        let matches = |left: &Padded, right: &Row| left[t][c].is_some() && left[t][c] == right[0];
        let pairs = rows.iter().cartesian_product(table).filter(|(left, right)| matches(left, right));
        let mut joined = pairs.map(|(left, right)| [&left[..], &[*right]].concat()).collect_vec();
        if matches!(kind, "LEFT" | "FULL") {
            let alone = rows.iter().filter(|left| !table.iter().any(|right| matches(left, right)));
            joined.extend(alone.map(|left| [&left[..], &[[None; 2]]].concat()));
        }
        if matches!(kind, "RIGHT" | "FULL") {
            let alone = table.iter().filter(|right| !rows.iter().any(|left| matches(left, right)));
            joined.extend(alone.map(|right| [vec![[None; 2]; width], vec![*right]].concat()));
        }
        joined
    };
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let tables = [(); 3].map(|()| random_rows(&mut random));
        let (mut from, mut rows) = ("t0".to_owned(), tables[0].iter().map(|row| vec![*row]).collect_vec());
        for (width, table) in tables.iter().enumerate().skip(1) {
            let kind = ["INNER", "LEFT", "RIGHT", "FULL"][random.usize(..4)];
            let (t, c) = (random.usize(..width), random.usize(..2));
            from += &format!(" {kind} JOIN t{width} ON t{t}.c{c} = t{width}.c0");
            rows = join(rows, table, kind, (t, c), width);
        }
        let (t, c, bound) = (random.usize(..3), random.usize(..2), random.i64(0..3));
        let (test, holds): (_, fn(Option<i64>, i64) -> bool) = match random.u8(..4) {
            0 => (format!("= {bound}"), |value, bound| value == Some(bound)),
            1 => (format!("> {bound}"), |value, bound| value > Some(bound)),
            2 => ("IS NULL".to_owned(), |value, _| value.is_none()),
            _ => ("= 1 AND 1 = 0".to_owned(), |_, _| false),
        };
        let script = format!(
            "SET 'execution.runtime-mode' = 'batch';\n{}SELECT * FROM {from} WHERE t{t}.c{c} {test}",
            tables.iter().enumerate().map(|(table, rows)| view(&format!("t{table}"), rows)).join(""),
        );
        assert_rows(&script, rows.into_iter().filter(|row| holds(row[t][c], bound)));
    }
}

fn with_sequences(mut session: Session, sizes: &[(&str, i64)]) -> Session {
    for (name, rows) in sizes {
        session.run(&format!("CREATE TABLE {name} WITH ('fields.n.end' = '{rows}') LIKE numbers")).unwrap();
    }
    session
}

#[test]
fn a_chain_of_joins_holds_only_its_small_tables() {
    let mut session = with_sequences(numbers(1_000_000, 2), &[("docks", 5), ("bikes", 1000)]);
    session.set("flott.batch.memory-limit", "8 mb").unwrap();
    let query = "SELECT COUNT(*) FROM (SELECT MOD(n, 5) + 1 AS dock, MOD(n, 1000) + 1 AS bike FROM numbers)
        JOIN docks ON dock = docks.n JOIN bikes ON bike = bikes.n";
    assert_eq!(integers(&mut session, query), [[1_000_000]]);
}

#[test]
fn the_join_that_leaves_the_fewest_rows_comes_first() {
    let mut session = with_sequences(numbers(100_000, 1), &[("many", 1000), ("few", 1000)]);
    let plan = session.explain("SELECT 1 FROM numbers a, many, few WHERE MOD(a.n, 7) IS NOT NULL AND a.n = many.n AND a.n + 1 = few.n AND few.n = 3").unwrap();
    assert!(plan.find("Scan few") < plan.find("Scan many") && plan.contains("Scan few"), "{plan}");
}

#[test]
fn a_condition_that_may_fail_sees_only_the_rows_that_earlier_joins_leave() {
    let mut session = numbers(10_000, 2);
    let query = "SELECT COUNT(*) FROM (VALUES (1, '7'), (-1, 'junk')) AS t(id, s) JOIN numbers ON id = n
        JOIN (VALUES (7)) AS u(m) ON CAST(s AS INT) = m";
    assert_eq!(integers(&mut session, query), [[1]]);
}

#[test]
fn a_semi_join_does_not_visit_every_pair_of_equal_keys() {
    let mut session = numbers(400_000, 2);
    for (test, kept) in [
        ("MOD(n, 2) IN (SELECT MOD(n, 2) FROM numbers)", 400_000),
        ("MOD(n, 3) NOT IN (SELECT MOD(n, 2) FROM numbers)", 133_333),
        ("NOT EXISTS (SELECT * FROM numbers b WHERE MOD(b.n, 2) = MOD(a.n, 4))", 200_000),
        ("(n, n + 1) NOT IN (SELECT 2 * n, 2 * n + 1 FROM numbers)", 200_000),
        ("EXISTS (SELECT * FROM numbers b WHERE MOD(b.n, 2) = MOD(a.n, 2) AND b.n < a.n)", 399_998),
    ] {
        assert_eq!(integers(&mut session, &format!("SELECT COUNT(*) FROM numbers a WHERE {test}")), [[kept]]);
    }
}

#[test]
fn a_stream_has_no_cross_join_if_its_joins_may_be_reordered() {
    let mut session = numbers(5000, 2);
    session
        .run(
            "SET 'execution.runtime-mode' = 'streaming'; SET 'table.optimizer.join-reorder-enabled' = 'true'",
        )
        .unwrap();
    let query = "SELECT a.n, b.n FROM numbers a, numbers b, numbers c WHERE a.n = c.n AND b.n = c.n + 1 AND c.n * b.n = 6";
    let plan = session.explain(query).unwrap();
    assert!(
        plan.lines()
            .filter(|line| line.trim_start().starts_with("Inner join"))
            .map(|line| line.contains(" = "))
            .eq([true; 2]),
        "{plan}"
    );
    assert_eq!(integers(&mut session, query), [[2, 3]]);
}

#[test]
fn a_view_that_is_used_twice_has_the_same_rows_in_both_places() {
    let mut session = numbers(100_000, 2);
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&calls);
    let root = ScalarFunction::new([Kind::BigInt], Kind::Double, move |args| {
        counted.fetch_add(1, Ordering::Relaxed);
        Ok(Value::Float((args[0].as_integer().unwrap() as f64).sqrt()))
    });
    session.create_scalar_function("root", root);
    // Each place filters the view in its own way, and reads other columns.
    let takings = "WITH takings AS (SELECT MOD(n, 200) AS shop, SUM(root(n)) AS total, MAX(n) AS last_n FROM numbers GROUP BY MOD(n, 200))
        SELECT COUNT(a.last_n) FROM takings a JOIN takings b ON a.total = b.total WHERE a.shop < 150 AND b.shop >= 50";
    assert_eq!(integers(&mut session, takings), [[100]]);
    assert_eq!(calls.load(Ordering::Relaxed), 100_000);
    for (view, rows) in [
        ("SELECT n, RAND() AS x FROM numbers", 100_000),
        ("SELECT n, 1 AS x FROM numbers LIMIT 30000", 30_000),
    ] {
        let query = format!(
            "WITH v AS ({view}) SELECT COUNT(*) FROM v a, (SELECT n, -x AS y FROM v) b WHERE a.n = b.n AND a.x = -b.y"
        );
        assert_eq!(integers(&mut session, &query), [[rows]]);
    }
    let written_twice = "SELECT COUNT(*) FROM (SELECT n, UUID() AS x FROM numbers) a JOIN (SELECT n, UUID() AS x FROM numbers) b ON a.x = b.x";
    assert_eq!(integers(&mut session, written_twice), [[0]]);
}

#[test]
fn a_shared_result_that_is_larger_than_the_memory_is_read_from_disk() {
    let mut session = numbers(1_000_000, 2);
    session.set("flott.batch.memory-limit", "6 mb").unwrap();
    let query = "WITH v AS (SELECT n, RAND_INTEGER(1000) AS x FROM numbers)
        SELECT COUNT(*), SUM(n), SUM(x) FROM (SELECT n, x FROM v UNION ALL SELECT n, -x FROM v)";
    assert_eq!(integers(&mut session, query), [[2_000_000, 1_000_000 * 1_000_001, 0]]);
}

#[test]
fn two_views_with_the_same_text_draw_their_own_values() {
    let mut session = numbers(100, 2);
    for name in ["a", "b"] {
        session.run(&format!("CREATE VIEW {name} AS SELECT UUID() AS x FROM numbers")).unwrap();
    }
    assert_eq!(integers(&mut session, "SELECT COUNT(*) FROM a JOIN b ON a.x = b.x"), [[0]]);
    assert_eq!(integers(&mut session, "SELECT COUNT(*) FROM a JOIN a AS b ON a.x = b.x"), [[100]]);
}

#[test]
fn a_view_with_a_subquery_of_its_own_has_the_same_rows_in_both_places() {
    let query = "WITH v AS (SELECT UUID() AS x FROM numbers a WHERE EXISTS (SELECT * FROM numbers b WHERE b.n = a.n + 1))
        SELECT COUNT(*) FROM v WHERE x IN (SELECT x FROM v)";
    assert_eq!(integers(&mut numbers(100, 2), query), [[99]]);
}

#[test]
fn a_view_that_is_used_twice_computes_nothing_that_neither_place_reads() {
    let mut session = numbers(1, 2);
    session.run("CREATE VIEW t (d, s, f) AS VALUES (0, 'junk', 1e0), (2, '7', 2e0), (5, '8', 4e0)").unwrap();
    let numbered = "SELECT d, CAST(s AS INT) AS q, ROW_NUMBER() OVER (ORDER BY d) AS r FROM t";
    let summed = "SELECT d, SUM(CAST(s AS INT)) AS q, 10 / d AS p, SUM(f) AS r FROM t GROUP BY d";
    let drawn = "SELECT d, CAST(s AS INT) AS q, UUID() AS r FROM t";
    for (view, query, expected) in [
        (numbered, "COUNT(*) FROM v a JOIN v b ON a.r = b.r", 3),
        (summed, "COUNT(*) FROM v a JOIN v b ON a.r = b.r", 3),
        (drawn, "COUNT(*) FROM v a JOIN v b ON a.r = b.r", 3),
        (drawn, "COUNT(*) FROM v a, v b", 9),
        (summed, "SUM(a.p + b.q) FROM v a JOIN v b ON a.r = b.r WHERE a.d <> 0 AND b.d <> 0", 5 + 7 + 2 + 8),
        (drawn, "SUM(a.q * b.q) FROM v a JOIN v b ON a.r <> b.r WHERE a.d = 2 AND b.d = 5", 7 * 8),
    ] {
        let query = format!("WITH v AS ({view}) SELECT {query}");
        assert_eq!(integers(&mut session, &query), [[expected]], "{query}");
    }
}

#[test]
fn a_key_that_may_fail_is_still_a_key() {
    let mut session = numbers(200_000, 2);
    let query = "WITH v AS (SELECT n, MOD(n, 2) AS odd, CAST(n AS STRING) AS s FROM numbers)
        SELECT COUNT(*) FROM v a JOIN v b ON a.odd = b.odd AND CAST(a.s AS BIGINT) = b.n";
    assert_eq!(integers(&mut session, query), [[200_000]]);
}

#[test]
fn floats_that_are_equal_through_a_third_join_as_they_are_written() {
    let mut session = numbers(1, 2);
    session.run("CREATE VIEW f AS SELECT CAST(s AS DOUBLE) AS x, CAST(s AS DOUBLE) AS y FROM (VALUES ('NaN'), ('1')) AS t(s)").unwrap();
    let one_key = integers(&mut session, "SELECT COUNT(*) FROM f a JOIN f b ON a.x = b.x");
    assert_eq!(
        integers(&mut session, "SELECT COUNT(*) FROM f a JOIN f b ON a.x = b.x AND a.y = b.x"),
        one_key
    );
}

#[test]
fn a_filter_that_keeps_more_than_was_guessed_does_not_exhaust_the_memory() {
    let mut session = with_sequences(numbers(2_000_000, 2), &[("few", 20_000)]);
    session.set("flott.batch.memory-limit", "8 mb").unwrap();
    let query = "SELECT COUNT(*) FROM numbers a JOIN few ON a.n = few.n
        WHERE a.n - a.n = 0 AND a.n * 0 = 0 AND a.n + 1 - a.n = 1";
    assert_eq!(integers(&mut session, query), [[20_000]]);
}

#[test]
fn a_limit_stops_a_join_that_is_used_twice() {
    let query = "WITH v AS (SELECT a.n FROM numbers a JOIN numbers b ON MOD(a.n, 2) = MOD(b.n, 2))
        SELECT COUNT(*) FROM (SELECT n FROM v UNION ALL SELECT n FROM v LIMIT 3)";
    assert_eq!(integers(&mut numbers(200_000, 2), query), [[3]]);
}

#[test]
fn a_view_that_a_stream_uses_twice_has_the_same_rows_in_both_places() {
    let mut session = numbers(2000, 2);
    session.set("execution.runtime-mode", "streaming").unwrap();
    for (view, rows) in [
        ("SELECT n, UUID() AS x FROM numbers", 1997),
        ("SELECT n, SUM(RAND()) AS x FROM numbers GROUP BY n", 1997),
        (
            "SELECT n, x FROM (SELECT n, x, ROW_NUMBER() OVER (PARTITION BY n ORDER BY x) AS r FROM (SELECT n, RAND() AS x FROM numbers)) WHERE r <= 2",
            1997,
        ),
    ] {
        let query = format!(
            "WITH v AS ({view}) SELECT COUNT(*) FROM v a JOIN v b ON a.x = b.x WHERE a.n > 1 AND b.n < 1999"
        );
        assert_eq!(integers(&mut session, &query), [[rows]], "{view}");
    }
    let written_twice = "SELECT a.n FROM (SELECT n, SUM(RAND()) AS x FROM numbers GROUP BY n) a
        JOIN (SELECT n, SUM(RAND()) AS x FROM numbers GROUP BY n) b ON a.x = b.x AND a.n = b.n";
    assert!(integers(&mut session, written_twice).is_empty());
}

#[test]
fn the_inserts_of_a_set_get_the_same_rows_of_a_view() {
    for mode in ["batch", "streaming"] {
        let (folder, mut session) = (tempfile::tempdir().unwrap(), numbers(500, 2));
        let [first, second] = ["first", "second"].map(|name| files(&folder.path().join(name), "json", ""));
        let script = format!(
            "SET 'execution.runtime-mode' = '{mode}';
             CREATE TABLE ids (id STRING) {first}; CREATE TABLE owners (id STRING, n BIGINT) {second};
             CREATE VIEW v AS SELECT n, UUID() AS id FROM numbers;
             EXECUTE STATEMENT SET BEGIN INSERT INTO ids SELECT id FROM v; INSERT INTO owners SELECT id, n FROM v WHERE n > 100; END;
             SELECT COUNT(*) FROM ids JOIN owners USING (id)"
        );
        assert_eq!(integers(&mut session, &script), [[400]], "{mode}");
    }
}

#[test]
fn a_table_of_random_values_has_the_same_rows_in_both_places() {
    let script = "CREATE TABLE drawn (x BIGINT) WITH ('connector' = 'datagen', 'number-of-rows' = '300');
        SELECT COUNT(*) FROM drawn a JOIN drawn b ON a.x = b.x";
    assert_eq!(integers(&mut numbers(1, 2), script), [[300]]);
}

#[test]
fn grouping_sets_give_what_their_own_groupings_do() {
    let mut session = numbers(1000, 2);
    session.run("CREATE VIEW t AS SELECT MOD(n, 3) AS a, NULLIF(MOD(n, 4), 0) AS b, NULLIF(MOD(n, 11), 2) AS v FROM numbers").unwrap();
    let calls = "COUNT(*), COUNT(v) FILTER (WHERE v > 20), SUM(v), AVG(CAST(v AS DOUBLE)), MIN(v), SUM(CAST(v AS DECIMAL(5, 1)))";
    let mut sorted =
        |query: String| session.query(&query).unwrap().values().into_iter().sorted().collect_vec();
    let each = [("a, b, 0", "GROUP BY a, b"), ("a, NULL, 1", "GROUP BY a"), ("NULL, NULL, 3", "")];
    let each = each
        .into_iter()
        .flat_map(|(keys, by)| sorted(format!("SELECT {keys}, {calls} FROM t {by}")))
        .sorted()
        .collect_vec();
    assert_eq!(sorted(format!("SELECT a, b, GROUPING(a, b), {calls} FROM t GROUP BY ROLLUP (a, b)")), each);
}

#[test]
fn what_expressions_have_in_common_is_computed_only_for_rows_that_need_it() {
    let script = "CREATE TABLE t (n INT) WITH (
            'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '99');
        SELECT n, 60 / (n - 3), n * n + 1, n * n - 1,
            CASE WHEN n <> 5 THEN 100 / (n - 5) ELSE 0 END, CASE WHEN n <> 5 THEN 100 / (n - 5) + 1 ELSE 0 END
        FROM t WHERE n <> 3 AND 60 / (n - 3) > 4 AND n * n <> 49";
    let row = |n: i64| {
        let [quotient, next] = [0, 1].map(|more| 100_i64.checked_div(n - 5).map_or(0, |it| it + more));
        [n, 60 / (n - 3), n * n + 1, n * n - 1, quotient, next].map(Value::Integer).to_vec()
    };
    let mut rows = Session::new().query(script).unwrap().values();
    rows.sort();
    assert_eq!(rows, Vec::from_iter((4..=15).filter(|&n| n != 7).map(row)));
}
