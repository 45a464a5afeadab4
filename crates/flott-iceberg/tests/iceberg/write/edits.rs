//! `UPDATE`, `DELETE`, `TRUNCATE TABLE` and `SHOW PARTITIONS`.

use std::collections::BTreeMap;

use flott_sql::ScalarFunction;

use super::updates::{layouts, write_history};
use super::*;

#[test]
fn edits_follow_a_model_in_tables_with_deletes_of_every_kind() {
    let mut lake = Lake::hadoop();
    for (seed, (key, rest, upserts)) in (0..).zip([2, 3].into_iter().flat_map(layouts)) {
        let table = format!("t{seed}");
        lake.create(&table, key, &rest);
        let numbers = |row: &String| row.split(',').map(|cell| cell.parse::<i64>().unwrap()).collect_vec();
        let mut model =
            write_history(&mut lake, &table, upserts, seed).rows().iter().map(numbers).collect_vec();
        let deleted = model.extract_if(.., |row| row[0] % 3 == 0).count();
        lake.check(&format!("DELETE FROM {table} WHERE MOD(k, 3) = 0"), &[&deleted.to_string()]);
        let (shift, moves) = if key.contains("part") { (0, "") } else { (7, "part = part + 7,") };
        let updated = model
            .iter_mut()
            .filter(|row| row[0] > 4)
            .map(|row| (row[1], row[2]) = (row[1] + shift, row[1]))
            .count();
        lake.check(
            &format!("UPDATE {table} AS t SET {moves} v = t.part WHERE k > 4"),
            &[&updated.to_string()],
        );
        assert!(deleted > 0 && updated > 0);
        lake.check_fails(&format!("UPDATE {table} SET k = 1"), &["`k`", "primary key"]);
        let rows = |least| {
            model.iter().filter(|row| row[1] >= least).map(|row| row.iter().join(",")).sorted().collect_vec()
        };
        assert_eq!(lake.rows(&format!("SELECT * FROM {table}")), rows(0), "{rest}");
        assert_eq!(lake.rows(&format!("SELECT * FROM {table} WHERE part >= 7")), rows(7), "{rest}");
        lake.check(&format!("TRUNCATE TABLE {table}"), &[&model.len().to_string()]);
        lake.check(&format!("SELECT * FROM {table}"), &[]);
    }
}

#[test]
fn only_the_files_with_a_matching_row_are_replaced() {
    let mut lake = Lake::hadoop();
    lake.run(
        "CREATE TABLE t (n INT NOT NULL, part STRING, clock TIME(3)) PARTITIONED BY (part);
        INSERT INTO t VALUES (1, 'a', TIME '01:02:03'), (2, 'a', NULL), (3, 'b', NULL), (4, NULL, NULL)",
    );
    lake.check("SHOW PARTITIONS t", &["part=a", "part=b", "part=null"]);
    lake.check("DELETE FROM t WHERE n > 9 OR part = 'c'", &["0"]);
    lake.check("DELETE FROM t WHERE part <> 'a'", &["1"]);
    lake.check(
        "UPDATE t SET part = 'c', clock = clock + INTERVAL '1' HOUR WHERE clock > TIME '01:00:00'",
        &["1"],
    );
    lake.check("SELECT * FROM t", &["1,c,02:02:03", "2,a,NULL", "4,NULL,NULL"]);
    lake.check("SHOW PARTITIONS t PARTITION (part = 'c')", &["part=c"]);
    let counts = |summary: &Json| {
        ["operation", "deleted-data-files", "added-data-files"]
            .map(|key| summary[key].as_str().unwrap_or("0"))
            .join(" ")
    };
    assert_eq!(lake.summaries("t")[1..].iter().map(counts).collect_vec(), ["delete 1 0", "overwrite 1 2"]);

    let files = lake.files("t", "data");
    lake.check_fails("UPDATE t SET n = NULLIF(n, 4)", &["`n`", "NOT NULL"]);
    lake.check_fails("UPDATE t SET n = 8 / (n - 4)", &["zero"]);
    lake.check_fails("UPDATE t SET n = 'one'", &["add a CAST"]);
    lake.check_fails("DELETE FROM t WHERE n IN (SELECT 1)", &["subquery"]);
    lake.check_fails("DELETE FROM `t$files`", &["metadata table"]);
    lake.check_fails("DELETE FROM t /*+ OPTIONS('snapshot-id' = '1') */", &["its past"]);
    let misspelt = format!(
        "CREATE TEMPORARY TABLE d (n INT) WITH ('connector' = 'iceberg', 'catalog-name' = 'c', 'catalog-type' = 'hadoop',
           'warehouse' = '{}', 'catalog-table' = 'misspelt'); DELETE FROM d",
        lake.folder.path().display()
    );
    lake.check_fails(&misspelt, &["misspelt"]);
    lake.check_fails("ALTER TABLE t DROP PARTITION (part = 'a')", &["DELETE"]);
    assert_eq!((lake.files("t", "data"), lake.summaries("t").len()), (files, 3));
}

#[test]
fn another_writers_insert_is_kept_and_its_delete_fails_the_statement() {
    let outcomes = BTreeMap::from([
        ("INSERT INTO t VALUES (3, 0, 0)", Ok(["1,0,9", "2,0,0", "3,0,0"].as_slice())),
        ("DELETE FROM t WHERE k = 2", Err(["1,0,0"].as_slice())),
        (
            "INSERT INTO t /*+ OPTIONS('upsert-enabled' = 'true') */ VALUES (2, 0, 5)",
            Err(["1,0,0", "2,0,5"].as_slice()),
        ),
    ]);
    for (statement, outcome) in outcomes {
        let mut lake = Lake::hadoop();
        lake.create("t", "k", "WITH ('write-parallelism' = '1'); INSERT INTO t VALUES (1, 0, 0), (2, 0, 0)");
        let other = std::sync::Mutex::new(Some(lake.visitor()));
        let interrupt = move |args: &[Value]| {
            other.lock().unwrap().take().into_iter().for_each(|mut session| session.run(statement).unwrap());
            Ok(args[0].clone())
        };
        lake.session.create_scalar_function(
            "interrupted",
            ScalarFunction::new([Kind::BigInt], Kind::BigInt, interrupt),
        );
        let update = "UPDATE t SET v = interrupted(v) + 9 WHERE k = 1";
        match outcome {
            Ok(_) => lake.check(update, &["1"]),
            Err(_) => drop(lake.check_fails(update, &["another writer"])),
        }
        lake.check("SELECT * FROM t", outcome.unwrap_or_else(|rows| rows));
    }
}

#[test]
fn a_script_that_resumes_does_not_edit_again() {
    let mut lake = Lake::hadoop();
    lake.run(
        "CREATE TABLE t (n INT); INSERT INTO t VALUES 1, 2; CREATE TABLE u (n INT); INSERT INTO u VALUES 7",
    );
    let script = format!(
        "SET 'execution.checkpointing.dir' = '{}'; TRUNCATE TABLE u; UPDATE t SET n = n * 10; INSERT INTO u SELECT * FROM t",
        lake.folder.path().join("state").display()
    );
    (0..2).for_each(|_| lake.visitor().run(&script).unwrap());
    lake.check("SELECT * FROM t UNION ALL SELECT -n FROM u", &["-10", "-20", "10", "20"]);
}
