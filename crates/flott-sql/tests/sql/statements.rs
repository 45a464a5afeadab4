//! The statements that list things, and what a session keeps between scripts. The rows are Flink's.

use flott_sql::Session;
use flott_sql::types::Value;

#[track_caller]
fn check(script: &str, expected: &[&str]) {
    let rows = Session::new().query(script).unwrap().text();
    assert_eq!(rows.iter().map(|row| row.join("|").replace("|NULL", "|")).collect::<Vec<_>>(), expected);
}

const TABLE: &str = "
    CREATE TABLE t (
      a INT, b STRING COMMENT 'it''s b', r ROW<x INT, y STRING>, c AS `a` + 1, ts TIMESTAMP(3), p AS PROCTIME(),
      m BIGINT METADATA FROM 'file.size' VIRTUAL,
      WATERMARK FOR ts AS `ts` - INTERVAL '5' SECOND, PRIMARY KEY (a) NOT ENFORCED
    ) COMMENT 'all kinds' PARTITIONED BY (b) WITH ('connector' = 'filesystem', 'path' = 'it''s');";

const COLUMNS: &[&str] = &[
    "a|INT|FALSE|PRI(a)|||",
    "b|STRING|TRUE||||it's b",
    "r|ROW<`x` INT, `y` STRING>|TRUE||||",
    "c|INT|FALSE||AS `a` + 1||",
    "ts|TIMESTAMP(3) *ROWTIME*|TRUE|||`ts` - INTERVAL '5' SECOND|",
    "p|TIMESTAMP_LTZ(3) *PROCTIME*|FALSE||AS PROCTIME()||",
    "m|BIGINT|TRUE||METADATA FROM 'file.size' VIRTUAL||",
];

#[test]
fn describe_shows_each_kind_of_column() {
    check(&format!("{TABLE} DESCRIBE t"), COLUMNS);
    check(&format!("{TABLE} SHOW COLUMNS FROM t LIKE '_s'"), &COLUMNS[4..5]);
}

#[test]
fn repeated_and_missing_names_are_made_up_as_in_flink() {
    check(
        &format!(
            "{TABLE} CREATE VIEW v AS SELECT * FROM (SELECT a, a + 1, r.x, r.* FROM t) x, (SELECT a FROM t) y; DESC v"
        ),
        &[
            "a|INT|FALSE|||",
            "EXPR$1|INT|FALSE|||",
            "x|INT|TRUE|||",
            "x0|INT|TRUE|||",
            "y|STRING|TRUE|||",
            "a0|INT|FALSE|||",
        ],
    );
}

#[test]
fn show_create_gives_a_statement_that_makes_the_same_table() {
    let statement =
        Session::new().query(&format!("{TABLE} SHOW CREATE TABLE t")).unwrap().text().concat().concat();
    check(&format!("{statement}; DESCRIBE t"), COLUMNS);
    check(&format!("{statement}; SHOW CREATE TABLE t"), &[&statement]);
}

#[test]
fn show_lists_names_in_order() {
    let script = "CREATE DATABASE d; CREATE TABLE d.b (n INT); CREATE TEMPORARY TABLE d.b (n INT); CREATE VIEW d.Ab AS SELECT 1;";
    check(&format!("{script} SHOW TABLES"), &[]);
    check(&format!("{script} SHOW TABLES IN d"), &["Ab", "b"]);
    check(&format!("{script} USE d; SHOW VIEWS"), &["Ab"]);
    check(&format!("{script} USE d; SHOW TABLES NOT LIKE 'A%'"), &["b"]);
    check(&format!("{script} SHOW DATABASES ILIKE 'D'"), &["d"]);
    check(&format!("{script} USE d; SHOW CURRENT DATABASE"), &["d"]);
    check("CREATE CATALOG c WITH ('type' = 'generic_in_memory'); SHOW CATALOGS", &["c", "default_catalog"]);
}

#[test]
fn set_lists_settings_but_no_secret() {
    check(
        "SET 's3.secret-key' = 'hush'; SET pipeline.name = a-b; SET",
        &["pipeline.name|a-b", "s3.secret-key|******"],
    );
}

#[test]
fn reset_goes_back_to_the_sessions_own_value() {
    let mut session = Session::new();
    session.set("table.local-time-zone", "Asia/Tokyo").unwrap();
    let mut epoch = |before: &str| {
        session.query(&format!("{before}; SELECT TO_TIMESTAMP_LTZ(0, 3)")).unwrap().text().concat().concat()
    };
    assert_eq!(epoch("SET 'table.local-time-zone' = 'UTC'"), "1970-01-01 00:00:00.000");
    assert_eq!(epoch(""), "1970-01-01 00:00:00.000");
    assert_eq!(epoch("RESET 'table.local-time-zone'"), "1970-01-01 09:00:00.000");
}

#[test]
fn a_refused_script_leaves_the_session_as_it_was() {
    let mut session = Session::new();
    session.run("CREATE VIEW kept AS SELECT 1").unwrap();
    session.query("DROP VIEW kept; CREATE VIEW added AS SELECT 1; SELECT absent").unwrap_err();
    assert_eq!(session.query("SHOW VIEWS").unwrap().text(), [["kept"]]);
}

#[test]
fn query_gives_the_table_that_a_streams_changes_leave() {
    let query = "SELECT n, COUNT(*) FROM (SELECT k, COUNT(*) AS n FROM (VALUES 'a', 'b', 'a', 'b') t (k) GROUP BY k) GROUP BY n";
    assert_eq!(Session::new().query(query).unwrap().values(), [[Value::Integer(2), Value::Integer(2)]]);
}

#[test]
fn an_altered_catalog_keeps_its_tables() {
    let script =
        "CREATE CATALOG c COMMENT 'old' WITH ('type' = 'generic_in_memory', 'property-version' = '1');
        CREATE VIEW c.`default`.v AS SELECT 7;
        ALTER CATALOG c SET ('default-database' = 'home'); ALTER CATALOG c RESET ('property-version');
        ALTER CATALOG c COMMENT 'new';";
    let described = ["name|c", "type|generic_in_memory", "comment|new", "option:default-database|home"];
    check(&format!("{script} DESCRIBE CATALOG EXTENDED c"), &described);
    check(&format!("{script} USE CATALOG c; SELECT CURRENT_DATABASE(), * FROM `default`.v"), &["home|7"]);
    let error = Session::new().run(&format!("{script} ALTER CATALOG c RESET ('type')")).unwrap_err();
    assert!(error.message().contains("cannot change the option 'type'"), "{error}");
}

#[test]
fn a_summary_has_a_row_for_each_column() {
    for mode in ["batch", "streaming"] {
        let view = format!(
            "SET 'execution.runtime-mode' = '{mode}'; CREATE VIEW v (n, `it's`, tags) AS
             VALUES (1, 'b', ARRAY[1]), (3, 'a', ARRAY[2]), (5, CAST(NULL AS STRING), ARRAY[3]), (CAST(NULL AS INT), 'c', ARRAY[4]);"
        );
        let expected =
            ["n|INT|1|5|3.0|2.0|4|25.0", "it's|STRING|a|c|||4|25.0", "tags|ARRAY<INT NOT NULL>|||||4|0.0"];
        let mut rows = Session::new().query(&format!("{view} SUMMARIZE v")).unwrap().text();
        rows.sort_by_key(|row| expected.iter().position(|line| line.starts_with(&row[0])));
        assert_eq!(rows.iter().map(|row| row.join("|").replace("|NULL", "|")).collect::<Vec<_>>(), expected);
    }
    let none =
        "SET 'execution.runtime-mode' = 'batch'; SUMMARIZE SELECT n FROM (VALUES 1) AS t (n) WHERE n > 1";
    check(none, &["n|INT|||||0|"]);
}

#[test]
fn a_view_keeps_the_star_that_it_was_made_with() {
    let script = "CREATE TABLE t (a INT, size BIGINT METADATA FROM 'file.size' VIRTUAL) WITH ('connector' = 'filesystem');
        CREATE VIEW early AS SELECT * FROM t;
        SET 'table.column-expansion-strategy' = 'EXCLUDE_ALIASED_VIRTUAL_METADATA_COLUMNS';
        CREATE VIEW late AS SELECT * FROM t UNION SELECT 1;";
    check(&format!("{script} DESCRIBE early"), &["a|INT|TRUE|||", "size|BIGINT|TRUE|||"]);
    check(&format!("{script} RESET; DESCRIBE late"), &["a|INT|TRUE|||"]);
}

#[test]
fn a_nested_constraint_fails_the_job_only_where_a_value_breaks_it() {
    let insert = |value| {
        Session::new().run(&format!(
            "SET 'table.exec.sink.nested-constraint-enforcer' = 'ROWS_AND_COLLECTIONS';
             CREATE TABLE t (pairs ARRAY<ROW<n INT NOT NULL>>) WITH ('connector' = 'blackhole');
             INSERT INTO t SELECT {value} FROM (VALUES 1, 2) AS v (n)"
        ))
    };
    insert("ARRAY[ROW(n), CAST(NULL AS ROW<n INT>)]").unwrap();
    let error = insert("ARRAY[ROW(n), ROW(NULLIF(n, 2))]").unwrap_err();
    assert!(error.message().contains("a part of the column `pairs` of `t` is NOT NULL"), "{error}");
}

#[test]
fn a_distribution_is_kept_altered_and_inherited_and_cannot_be_written() {
    let table = "CREATE TABLE t (a INT, b INT) DISTRIBUTED BY HASH(a) INTO 4 BUCKETS WITH ('connector' = 'blackhole');";
    let run = |statements: &str| {
        Session::new().query(&format!("{table} {statements}")).map(|rows| rows.text().concat().concat())
    };
    for (statements, clause) in [
        ("ALTER TABLE t RENAME a TO c; SHOW CREATE TABLE t", "DISTRIBUTED BY HASH(`c`) INTO 4 BUCKETS\nWITH"),
        (
            "ALTER TABLE t MODIFY DISTRIBUTION BY (b); CREATE TABLE u LIKE t; SHOW CREATE TABLE u",
            "DISTRIBUTED BY (`b`)\nWITH",
        ),
        (
            "ALTER TABLE t DROP DISTRIBUTION; ALTER TABLE t ADD DISTRIBUTION INTO 2 BUCKETS; SHOW CREATE TABLE t",
            "DISTRIBUTED INTO 2 BUCKETS",
        ),
    ] {
        assert!(run(statements).unwrap().contains(clause), "{statements}");
    }
    for (statements, words) in
        [("INSERT INTO t VALUES (1, 2)", "has no buckets"), ("ALTER TABLE t DROP a", "no column `a`")]
    {
        assert!(run(statements).unwrap_err().message().contains(words), "{statements}");
    }
}

#[test]
fn what_would_be_wrong_over_changes_is_refused() {
    let counts = "CREATE VIEW v (op, n) AS VALUES ('a', 1); CREATE VIEW counts AS SELECT op, COUNT(*) FROM v GROUP BY op;";
    for (query, words) in [
        ("SELECT * FROM counts TABLESAMPLE BERNOULLI(50)", "TABLESAMPLE takes only inserts"),
        ("SELECT * FROM FROM_CHANGELOG(TABLE counts)", "FROM_CHANGELOG takes only inserts"),
        ("SELECT * FROM FROM_CHANGELOG(TABLE v)", "got the code 'a'"),
        (
            "SELECT * FROM FROM_CHANGELOG(TABLE v, op_mapping => MAP['a', 'UPDATE_AFTER'])",
            "needs UPDATE_BEFORE",
        ),
    ] {
        let error = Session::new().query(&format!("{counts} {query}")).unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
}
