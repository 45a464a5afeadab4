//! What a refused statement says, and where it points. `§` marks the place in each script.

use flott_sql::{ErrorKind, Session};

const TABLES: &str = "
    CREATE TABLE orders (id INT, item STRING, qty INT, who ROW<name STRING>, ts TIMESTAMP(3), twice AS qty * 2,
      WATERMARK FOR ts AS ts) WITH ('connector' = 'datagen', 'number-of-rows' = '1');
    CREATE TABLE sink (id INT NOT NULL, item STRING) WITH ('connector' = 'blackhole');
    CREATE VIEW items AS SELECT item FROM orders;";

/// `expected` is a part of the message, with the hint after it in parentheses.
#[track_caller]
fn check(marked: &str, expected: &str) -> ErrorKind {
    let (before, after) = marked.split_once('§').unwrap();
    let column = before.rsplit('\n').next().unwrap().chars().count() as u32 + 1;
    let line = before.matches('\n').count() as u32 + 1 + TABLES.lines().count() as u32;
    let error = Session::new().explain(&format!("{TABLES}\n{before}{after}")).unwrap_err();
    assert!(error.to_string().contains(expected), "{error}");
    assert_eq!(error.place().map(|place| (place.line, place.column)), Some((line, column)), "{error}");
    error.kind()
}

#[test]
fn syntax_errors_name_what_was_expected() {
    assert_eq!(check("§SELEKT 1", "expected a statement, found SELEKT"), ErrorKind::Syntax);
    check("SELECT id,\n  §FROM orders", "expected an expression, found FROM");
    check("SELECT 'é😀', (1 + 2§", "expected `)`, found the end of the script");
    check("SELECT §'never closed", "Unterminated string");
    check("SELECT §\"id\" FROM orders", "Flink quotes text with ' and names with `");
    check("SELECT 1\r\n§SELECT 2", "expected the end of the statement");
    check("SELECT * FROM orders /*+ OPTIONS(\n'a' = §1) */", "expected text in single quotes");
    check("SELECT * FROM orders o §/*+ OPTIONS('a' = 'b') */", "found /*+");
    check("CREATE TABLE t (a §STRNG)", "did you mean `STRING`?");
    check("CREATE TABLE t (§order INT)", "a keyword is a name only in backticks");
    check(
        "EXECUTE STATEMENT SET BEGIN INSERT INTO sink VALUES (1, 'a'); §SELECT 1; END",
        "expected INSERT or END",
    );
    check("§-- one line\rSELECT 1", "lone carriage return");
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    assert_eq!(
        check("SELECT §Item FROM orders", "no column `Item` (did you mean `item`?)"),
        ErrorKind::Invalid
    );
    check("SELECT o.§qyt FROM orders o", "`o` has no column `qyt` (did you mean `qty`?)");
    check("SELECT §ordrs.id FROM orders", "did you mean `orders`?");
    check("SELECT who.§nam FROM orders", "did you mean `name`?");
    check("SELECT * FROM §ordres", "did you mean `orders`?");
    check("WITH recent AS (SELECT 1) SELECT * FROM §resent", "did you mean `recent`?");
    check("CREATE DATABASE other; USE other; SELECT * FROM §orders", "default_database.orders`?");
    check("USE §default_databse", "did you mean `default_database`?");
    check("SELECT §COALESE(id, 1) FROM orders", "did you mean `COALESCE`?");
    check("SELECT §CONUT(*) FROM orders", "did you mean `COUNT`?");
    check("SELECT SUM(qty) OVER §latst FROM orders WINDOW latest AS (ORDER BY ts)", "did you mean `latest`?");
    check("INSERT INTO sink (§idd) VALUES (1)", "did you mean `id`?");
    check("SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(§Ts), INTERVAL '1' DAY)", "did you mean `ts`?");
    check("SELECT * FROM orders /*+ §OPTION('a' = 'b') */", "no hint OPTION (did you mean `OPTIONS`?)");
    check("SELECT /*+ STATE_TTL(§'order' = '1d') */ COUNT(*) FROM orders", "did you mean `orders`?");
    check("SELECT * FROM §orders /*+ OPTIONS('rows-per-secnd' = '1') */", "did you mean 'rows-per-second'?");
}

#[test]
fn queries_are_held_to_flinks_rules() {
    check("SELECT §id FROM orders a, orders b", "`id` is ambiguous");
    check("SELECT /*+ §STATE_TTL(orders) */ COUNT(*) FROM orders", "STATE_TTL takes pairs");
    check("SELECT 1 FROM orders, §orders", "two tables named `orders`");
    check("SELECT item, 1 + §qty FROM orders GROUP BY item", "`qty` is neither in GROUP BY");
    check("SELECT qty + 1 AS more FROM orders GROUP BY §more", "no column `more`");
    check("SELECT 1 FROM orders WHERE §SUM(qty) > 1", "SUM(…) is not allowed in WHERE");
    check("SELECT MAX(§SUM(qty)) FROM orders", "not allowed in the argument of an aggregate");
    check("SELECT 1 FROM orders WHERE §qty", "WHERE takes a BOOLEAN, not INT");
    check("SELECT §ROW_NUMBER() FROM orders", "needs an OVER clause");
    check("SELECT §RANK() OVER (PARTITION BY item) FROM orders", "needs an ORDER BY");
    check("SELECT id FROM orders QUALIFY id §= 1", "QUALIFY needs a function with OVER");
    check("SELECT DISTINCT item FROM orders ORDER BY §id LIMIT 1", "only what is selected");
    check("SELECT id FROM orders ORDER BY §2 LIMIT 1", "numbered 1 to 1");
    check("SELECT §(SELECT id, qty FROM orders)", "must have one column, not 2");
    check("SELECT 1 UNION ALL §SELECT 1, 2", "has 2 columns, and the first has 1");
    check("SELECT 1 §UNION ALL SELECT 'a'", "the types of column 1 do not match: INT and CHAR(1)");
    check("SELECT * FROM orders AS o (§a, b)", "names 2 columns, but there are 6");
    check("SELECT §DATE '2020-02-30'", "not a valid DATE");
    check("SELECT §INTERVAL '1 24' DAY TO HOUR", "not a valid INTERVAL DAY TO HOUR");
    check("SELECT §9223372036854775808", "out of range");
    check("SELECT * FROM items /*+ §OPTIONS('a' = 'b') */", "`items` is a view");
}

#[test]
fn windows_are_checked() {
    check("SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(§qty), INTERVAL '1' DAY)", "`qty` is INT");
    check("SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), §INTERVAL '1' MONTH)", "days, hours");
    check("SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), §INTERVAL '0' DAY)", "must be positive");
    check("SELECT * FROM §HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' DAY)", "SLIDE, SIZE");
    check(
        "SELECT §TUMBLE_END(ts, INTERVAL '2' DAY) FROM orders GROUP BY TUMBLE(ts, INTERVAL '1' DAY)",
        "with the same arguments",
    );
    check(
        "SELECT * FROM orders MATCH_RECOGNIZE (ORDER BY ts PATTERN (A) DEFINE §B AS TRUE)",
        "no variable `B`",
    );
    check(
        "SELECT * FROM orders MATCH_RECOGNIZE (ORDER BY ts MEASURES §SUM(A.id + B.id) AS s PATTERN (A B) DEFINE B AS TRUE)",
        "only one pattern variable",
    );
}

#[test]
fn inserts_must_fit_their_table() {
    check("INSERT INTO §sink SELECT id FROM orders", "the query has 1 columns (id), and `sink` takes 2");
    check("INSERT INTO §sink SELECT item, item FROM orders", "the column `id` of `sink` is INT");
    check("INSERT INTO §sink (item) VALUES ('a')", "`id` is NOT NULL");
    check("INSERT INTO orders (§twice) VALUES (1)", "computed or virtual");
    check("INSERT INTO sink PARTITION (§id = 1) VALUES ('a')", "not partitioned by `id`");
    check("INSERT INTO §items VALUES ('a')", "is a view");
}

#[test]
fn definitions_are_checked() {
    check("CREATE TABLE §orders (a INT)", "the table `orders` exists already");
    check("CREATE TABLE t (a INT, §a INT)", "has a column `a` already");
    check("CREATE TABLE t (a INT, b AS a, c AS §b)", "no column `b`");
    check("CREATE TABLE t (a INT, §PRIMARY KEY (a))", "NOT ENFORCED");
    check("CREATE TABLE t (a INT, b AS a, PRIMARY KEY (§b) NOT ENFORCED)", "not a physical column");
    check("CREATE TABLE t (a TIMESTAMP, WATERMARK FOR §a AS a)", "`a` is TIMESTAMP(6)");
    check("CREATE TABLE t (a DECIMAL(§39, 0))", "from 1 to 38");
    check("CREATE TABLE t (WATERMARK FOR ts AS ts) LIKE §orders", "has a watermark already");
    check("DROP TABLE §items", "`items` is a view");
    check("CREATE TEMPORARY TABLE t (a INT); DROP TABLE §t", "DROP TEMPORARY TABLE");
    check("§DROP DATABASE default_database", "is in use");
}

#[test]
fn what_flott_lacks_is_refused_by_name() {
    for (marked, name) in [
        ("§MERGE INTO orders", "MERGE"),
        ("CREATE CATALOG c WITH (§'type' = 'hive')", "a catalog of type 'hive'"),
        ("CREATE TABLE t (a §RAW('a', 'b'))", "RAW"),
        ("SELECT * FROM orders §TABLESAMPLE SUBSTITUTE('few')", "TABLESAMPLE SUBSTITUTE"),
        (
            "SELECT * FROM orders MATCH_RECOGNIZE (ORDER BY ts PATTERN (A §| B) DEFINE A AS TRUE)",
            "alternation",
        ),
        ("SET §'table.sql-dialect' = 'hive'", "table.sql-dialect"),
        (
            "CREATE TABLE t (ts TIMESTAMP(3), WATERMARK FOR ts AS SOURCE_WATERMARK()); SELECT * FROM §t",
            "SOURCE_WATERMARK",
        ),
        ("CREATE TABLE t (a INT) WITH ('connector' = 'hbase'); SELECT * FROM §t", "'hbase'"),
    ] {
        assert_eq!(check(marked, name), ErrorKind::Unsupported, "{marked}");
    }
}

#[test]
fn a_settings_value_is_checked_where_it_is_set() {
    check("SET §'execution.runtime-mode' = 'fast'", "one of STREAMING, BATCH, AUTOMATIC");
    check("SET §'table.local-time-zone' = 'Mars/Olympus'", "Mars/Olympus");
    check("SET §'table.exec.state.ttl' = 'long'", "a duration");
    check("SET §'parallelism.default' = '0'", "from 1 to");
    check("SET §'flott.state.memory-limt' = '1 gb'", "did you mean `flott.state.memory-limit`?");
}
