//! How batch joins run: by each method, in any memory, and with the keys of one side pruning the other.

use std::path::Path;

use fastrand::Rng;
use flott_sql::Session;
use flott_sql::types::Value;
use itertools::Itertools;

use crate::batch::{integers, numbers};

/// A row's number and its key.
type Row = (i64, Option<i64>);

#[track_caller]
pub(crate) fn text(session: &mut Session, statement: &str) -> String {
    session.query(statement).unwrap().values()[0][0].as_str().unwrap().to_owned()
}

/// The number after `label` on the first line of a plan that starts with `step`.
#[track_caller]
pub(crate) fn figure(plan: &str, step: &str, label: &str) -> i64 {
    let line = plan.lines().find(|line| line.trim_start().starts_with(step));
    let number = line.and_then(|line| line.rsplit_once(label)?.1.split([' ', ',', ']']).next()?.parse().ok());
    number.unwrap_or_else(|| panic!("no `{label}` for `{step}` in\n{plan}"))
}

pub(crate) fn files(path: &Path, format: &str, more: &str) -> String {
    format!("WITH ('connector' = 'filesystem', 'path' = '{}', 'format' = '{format}'{more})", path.display())
}

/// A part of the keys are `NULL`, and another are one and the same.
fn random_table(session: &mut Session, path: &Path, rows: i64, random: &mut Rng) -> Vec<Row> {
    let key = |random: &mut Rng| match random.u8(..10) {
        0 => None,
        1 => Some(7),
        _ => Some(random.i64(0..rows)),
    };
    let rows = (0..rows).map(|n| (n, key(random))).collect_vec();
    std::fs::write(path, rows.iter().map(|(n, key)| format!("{n},{}\n", key.iter().format(""))).join(""))
        .unwrap();
    let name = path.file_name().unwrap().display();
    session
        .run(&format!(
            "CREATE TABLE {name} (n BIGINT, k BIGINT) {}",
            files(path, "csv", ", 'csv.null-literal' = ''")
        ))
        .unwrap();
    rows
}

fn nested_loops(
    kind: &str,
    [left, right]: [&[Row]; 2],
    matches: fn(&Row, &Row) -> bool,
) -> Vec<[Option<i64>; 2]> {
    let has_partner = |own: &&Row| right.iter().any(|other| matches(own, other));
    let lefts = |is_matched: bool| {
        left.iter().filter(move |own| has_partner(own) == is_matched).map(|own| [Some(own.0), None])
    };
    let rights = right
        .iter()
        .filter(|other| !left.iter().any(|own| matches(own, other)))
        .map(|other| [None, Some(other.0)]);
    let pairs = left.iter().cartesian_product(right).filter(|(own, other)| matches(own, other));
    let pairs = pairs.map(|(own, other)| [Some(own.0), Some(other.0)]);
    let rows = match kind {
        "EXISTS" | "NOT EXISTS" => lefts(kind == "EXISTS").collect_vec(),
        "INNER" => pairs.collect(),
        "LEFT" => pairs.chain(lefts(false)).collect(),
        "RIGHT" => pairs.chain(rights).collect(),
        _ => pairs.chain(lefts(false)).chain(rights).collect(),
    };
    rows.into_iter().sorted().collect()
}

#[test]
fn every_join_gives_the_rows_of_nested_loops_by_any_method_and_in_any_memory() {
    type Condition = (&'static str, fn(&Row, &Row) -> bool);
    let conditions: [Condition; 4] = [
        ("a.k = b.k", |a, b| a.1.is_some() && a.1 == b.1),
        ("a.k = b.k AND a.n - b.n < 0", |a, b| a.1.is_some() && a.1 == b.1 && a.0 < b.0),
        ("a.k IS NOT DISTINCT FROM b.k AND MOD(a.n + b.n, 9) = 0", |a, b| a.1 == b.1 && (a.0 + b.0) % 9 == 0),
        ("a.n + b.k = 300", |a, b| b.1.is_some_and(|key| a.0 + key == 300)),
    ];
    let hints = [
        "BROADCAST(a)",
        "BROADCAST(b)",
        "SHUFFLE_HASH(a)",
        "SHUFFLE_HASH(b)",
        "NEST_LOOP(a)",
        "NEST_LOOP(b)",
    ];
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let mut session = numbers(1, 1);
    let [a, b] = [("a", 700), ("b", 500)]
        .map(|(name, rows)| random_table(&mut session, &folder.path().join(name), rows, &mut random));
    for ((condition, matches), kind) in
        conditions.into_iter().cartesian_product(["INNER", "LEFT", "RIGHT", "FULL", "EXISTS", "NOT EXISTS"])
    {
        let expected = nested_loops(kind, [&a, &b], matches);
        let mut hint = || *random.choice(&hints).unwrap();
        for (hint, memory) in
            [("SHUFFLE_MERGE(a)", "1 gb"), (hint(), "1 gb"), (hint(), "24 kb"), (hint(), "2 kb")]
        {
            let query = match kind {
                // A grouping that has too little memory is refused.
                "EXISTS" | "NOT EXISTS" if condition == "a.k = b.k" && memory != "1 gb" => continue,
                "EXISTS" | "NOT EXISTS" => format!(
                    "SELECT n, CAST(NULL AS BIGINT) FROM a WHERE {kind} (SELECT * FROM b WHERE {condition})"
                ),
                _ => format!("SELECT /*+ {hint} */ a.n, b.n FROM a {kind} JOIN b ON {condition}"),
            };
            session.set("flott.batch.memory-limit", memory).unwrap();
            session.set("parallelism.default", &random.usize(1..=5).to_string()).unwrap();
            let found =
                session.query(&query).unwrap_or_else(|error| panic!("{query} in {memory}: {error}")).values();
            let found =
                found.iter().map(|row| [row[0].as_integer(), row[1].as_integer()]).sorted().collect_vec();
            assert!(found == expected, "{query} in {memory}: {} rows for {}", found.len(), expected.len());
        }
    }
}

#[test]
fn joins_on_some_and_on_all_keys_follow_each_other() {
    let query =
        "SELECT COUNT(*) FROM (SELECT MOD(n, 100) AS x, COUNT(*) AS y FROM numbers GROUP BY MOD(n, 100)) a
        FULL JOIN (SELECT MOD(n, 100) AS x, MOD(n, 1) + 10 AS y FROM numbers) b ON a.x = b.x AND a.y = b.y";
    assert_eq!(integers(&mut numbers(1000, 6), query), [[1000]]);
}

#[test]
fn a_hint_chooses_the_method_and_the_side() {
    let mut session = numbers(100_000, 2);
    session.run("CREATE TABLE few WITH ('fields.n.end' = '10') LIKE numbers").unwrap();
    for (hint, kind, method) in [
        ("", "INNER", "broadcast hash of the right"),
        ("/*+ BROADCAST(a) */", "INNER", "broadcast hash of the left"),
        ("/*+ BROADCAST(numbers) */", "RIGHT", "broadcast hash of the left"),
        ("/*+ BROADCAST(a), SHUFFLE_HASH(few) */", "LEFT", "shuffle hash of the right"),
        ("/*+ SHUFFLE_HASH(a) */", "INNER", "shuffle hash of the left"),
        ("/*+ SHUFFLE_MERGE(few) */", "FULL", "shuffle merge"),
        ("/*+ NEST_LOOP(few) */", "INNER", "nested loop over the right"),
    ] {
        let plan = session
            .explain(&format!("SELECT {hint} * FROM numbers a {kind} JOIN few ON a.n = few.n"))
            .unwrap();
        assert!(plan.contains(&format!("[{method}, ")), "{hint}: {plan}");
    }
}

#[test]
fn the_keys_of_one_side_prune_the_partitions_and_row_groups_of_the_other() {
    let (folder, mut session) = (tempfile::tempdir().unwrap(), numbers(40_000, 1));
    let table = files(&folder.path().join("sales"), "parquet", ", 'parquet.block.size' = '1'");
    session
        .run(&format!(
            "CREATE TABLE sales (id INT, shop STRING) PARTITIONED BY (shop) {table};
             INSERT INTO sales SELECT CAST(n AS INT), 'shop ' || CAST(n / 20001 AS STRING) FROM numbers;
             CREATE VIEW wanted (id, shop) AS VALUES (CAST(5 AS BIGINT), CAST('shop 1' AS STRING)), (6, NULL);
             SET 'parallelism.default' = '2'"
        ))
        .unwrap();
    for (query, rows, most_read) in [
        ("SELECT * FROM sales JOIN wanted USING (shop)", 20_000, 20_000),
        ("SELECT * FROM sales JOIN wanted USING (id)", 2, 8192),
        ("SELECT * FROM wanted LEFT JOIN (SELECT id, COUNT(*) FROM sales GROUP BY id) USING (id)", 2, 8192),
        ("SELECT * FROM sales WHERE id IN (SELECT id FROM wanted WHERE id > 9)", 0, 0),
        ("SELECT * FROM sales LEFT JOIN wanted USING (id)", 40_000, 40_000),
    ] {
        assert_eq!(session.query(query).unwrap().values().len(), rows, "{query}");
        let plan = text(&mut session, &format!("EXPLAIN ANALYZE {query}"));
        let scan = plan.lines().find(|line| line.contains("Scan sales")).unwrap();
        let label = if scan.contains(" read,") { " of " } else { ", rows: " };
        assert!((rows as i64..=most_read).contains(&figure(&plan, "Scan sales", label)), "{plan}");
    }
}

#[test]
fn a_key_filter_passes_every_row_that_has_a_partner() {
    let mut session = numbers(3000, 3);
    for key in [
        "n",
        "n * 4000000007",
        "-n",
        "CAST(n AS STRING)",
        "CAST(n AS DECIMAL(9, 2))",
        "CAST(TO_TIMESTAMP_LTZ(n * 86400, 0) AS DATE)",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let table = files(&folder.path().join("keyed"), "parquet", "");
        session
            .run(&format!(
                "DROP TABLE IF EXISTS keyed; CREATE TABLE keyed {table} AS SELECT {key} AS k FROM numbers"
            ))
            .unwrap();
        let query = format!(
            "SELECT COUNT(*) FROM keyed JOIN (SELECT {key} AS k FROM numbers WHERE MOD(n, 7) = 3) USING (k)"
        );
        assert_eq!(session.query(&query).unwrap().values(), [[Value::Integer(429)]], "{key}");
        assert_eq!(
            figure(&text(&mut session, &format!("EXPLAIN ANALYZE {query}")), "Scan keyed", " of "),
            3000
        );
    }
}

#[test]
fn a_join_does_not_visit_every_pair_of_null_keys() {
    let mut session = numbers(200_000, 2);
    session
        .run(
            "CREATE VIEW even AS SELECT CASE WHEN MOD(n, 2) = 0 THEN CAST(n AS STRING) END AS k FROM numbers",
        )
        .unwrap();
    for (limit, kind, rows) in
        [("1 gb", "LEFT", 200_000), ("1 gb", "FULL", 300_000), ("8 mb", "FULL", 300_000)]
    {
        session.set("flott.batch.memory-limit", limit).unwrap();
        let query = format!("SELECT COUNT(*) FROM even a {kind} JOIN even b ON a.k = b.k");
        assert_eq!(integers(&mut session, &query), [[rows]]);
    }
}

#[test]
fn wide_rows_spill_from_groups_and_from_both_sorts_of_a_merge() {
    let mut session = numbers(200_000, 2);
    session.set("flott.batch.memory-limit", "32 mb").unwrap();
    session.run("CREATE VIEW wide AS SELECT n, LPAD(CAST(n AS STRING), 300, 'x') AS p FROM numbers").unwrap();
    for query in [
        "SELECT COUNT(p) FROM (SELECT p, SUM(n) FROM wide GROUP BY ROLLUP (p))",
        "SELECT SUM(c) FROM (SELECT COUNT(DISTINCT p) AS c FROM wide GROUP BY n / 4)",
        "SELECT /*+ SHUFFLE_MERGE(a) */ LEAST(COUNT(a.p), COUNT(b.p)) FROM wide a JOIN wide b ON a.n = b.n",
    ] {
        assert_eq!(integers(&mut session, query), [[200_000]], "{query}");
    }
}

#[test]
fn what_cannot_spill_is_refused_by_its_name() {
    let mut session = numbers(1_000_000, 2);
    session.set("flott.batch.memory-limit", "6 mb").unwrap();
    let timed = "CREATE VIEW timed AS SELECT n, TO_TIMESTAMP_LTZ(n, 3) AS t FROM numbers";
    session.run(timed).unwrap();
    for (query, name) in [
        ("SELECT SUM(n) OVER (ORDER BY n) FROM numbers", "one partition of an OVER window"),
        (
            "SELECT * FROM SESSION(TABLE timed, DESCRIPTOR(t), INTERVAL '1' SECOND)",
            "one partition of a SESSION window",
        ),
        (
            "SELECT * FROM timed MATCH_RECOGNIZE (ORDER BY t MEASURES A.n AS m PATTERN (A) DEFINE A AS n = 1)",
            "one partition of a MATCH_RECOGNIZE",
        ),
        ("SELECT ARRAY_AGG(n) FROM numbers", "the state of one group"),
        ("SELECT n FROM numbers ORDER BY n LIMIT 900000", "ORDER BY … LIMIT"),
    ] {
        let error = session.query(query).unwrap_err();
        assert!(
            error.message().contains(name) && error.message().contains("flott.batch.memory-limit"),
            "{error}"
        );
    }
}
