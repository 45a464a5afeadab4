//! `UPDATE`, `DELETE` and `TRUNCATE TABLE`, and tables that are read without their columns.

use super::*;

on_each_database!(
    edits_follow_a_model_over_many_pages,
    an_edit_that_fails_changes_nothing,
    a_table_is_read_without_its_columns,
    rows_are_updated_in_the_order_of_their_key
);

fn edits_follow_a_model_over_many_pages(db: &Db) {
    db.sql("CREATE TABLE t (shop VARCHAR(9), id INT, n INT, note VARCHAR(40), unseen INT DEFAULT 5, PRIMARY KEY (shop, id))");
    let mut model = (0..1300).map(|id| (["it's", "b"][id % 2], id, id % 7, "Old")).collect_vec();
    db.insert(
        "t (shop, id, n, note)",
        model
            .iter()
            .map(|(shop, id, n, note)| format!("'{}', {id}, {n}, '{note}'", shop.replace('\'', "''"))),
    );
    let table = db.table("t", "note STRING, n INT, id INT, twice AS 2 * n", "");
    let count =
        |statement: &str| db.query(&format!("{table} {statement}")).concat().parse::<usize>().unwrap();
    // Text is compared as in a query, whatever the column's collation.
    assert_eq!(count("DELETE FROM t WHERE note = 'old'"), 0);
    assert_eq!(
        count("DELETE FROM t WHERE twice = 4 AND id >= 100"),
        model.extract_if(.., |row| row.2 == 2 && row.1 >= 100).count()
    );
    let updated = model
        .iter_mut()
        .filter(|row| row.2 > 3)
        .map(|row| (row.2, row.3) = (row.2 + row.1, "'; \\ DROP"))
        .count();
    assert_eq!(count(r"UPDATE t SET n = n + id, note = '''; \ DROP' WHERE n > 3"), updated);
    let rows = model.iter().map(|(shop, id, n, note)| format!("{shop}|{id}|{n}|{note}|5"));
    assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), rows.collect_vec());
    assert_eq!(count("TRUNCATE TABLE t"), model.len());
    assert_eq!(db.sql("SELECT COUNT(*) FROM t"), ["0"]);
}

fn an_edit_that_fails_changes_nothing(db: &Db) {
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT CHECK (n < 5000)); CREATE TABLE keyless (n INT)");
    db.insert("t", (0..1200).map(|id| format!("{id}, 1")));
    let table = db.table("t", "id INT, n INT", "");
    db.check_fails(&format!("{table} UPDATE t SET n = 9 / (id - 1100)"), &["zero"]);
    db.check_fails(&format!("{table} UPDATE t SET n = id * 5"), &["cannot change 't'"]);
    db.check_fails(&format!("{table} UPDATE t SET id = id + 2000"), &["`id`", "primary key"]);
    assert_eq!(db.sql("SELECT COUNT(*), SUM(n), MAX(id) FROM t"), ["1200|1200|1199"]);
    if db.engine != Engine::Sqlite {
        db.check_fails(
            &(db.table("keyless", "n INT", "") + "DELETE FROM keyless WHERE n = 1"),
            &["needs a primary key"],
        );
    }
}

fn a_table_is_read_without_its_columns(db: &Db) {
    db.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, note TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    let login = db.login().replace("'username' =", "username =>").replace("'password' =", "password =>");
    let call = format!("jdbc('t', url => '{}', {login})", db.url());
    assert_eq!(db.query(&format!("SELECT * FROM {call} WHERE id > 1")), ["2,b"]);
    let described = db.folder.run(&["sql", "-e", &format!("DESCRIBE {call}")]).stdout;
    assert!(
        described.contains("PRIMARY KEY (`id`)") && described.contains("'password' = '******'"),
        "{described}"
    );
    let password = if db.engine == Engine::Sqlite { String::new() } else { variable("DATABASE_PASSWORD") };
    assert_eq!(
        db.query(&format!(
            "{} SELECT note FROM t",
            described.replacen("******", &password, 1).replace("******", &db.url())
        )),
        ["a", "b"]
    );
}

fn rows_are_updated_in_the_order_of_their_key(db: &Db) {
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE)");
    db.insert("t", (1..=12).map(|id| format!("{id}, {id}")));
    assert_eq!(db.query(&(db.table("t", "id INT, u INT", "") + "UPDATE t SET u = u - 1")), ["12"]);
    assert_eq!(db.sql("SELECT COUNT(*) FROM t WHERE u = id - 1"), ["12"]);
}

#[test]
fn a_key_finds_its_own_row_whatever_its_columns_collation() {
    let db = Db::new(Engine::Sqlite);
    db.sql("CREATE TABLE t (k TEXT COLLATE NOCASE NOT NULL, n INT, PRIMARY KEY (k COLLATE BINARY))");
    db.sql("INSERT INTO t VALUES ('a', 1), ('A', 2), ('b', 3), ('B', 4)");
    db.run(
        &(db.table("t", "k STRING, n INT", "") + "UPDATE t SET n = 0 WHERE n = 1; DELETE FROM t WHERE n = 3"),
        &[],
    );
    assert_eq!(db.sql("SELECT * FROM t ORDER BY n"), ["a|0", "A|2", "B|4"]);
    // Pages end between keys that differ only in case.
    db.insert("t", (0..1200).map(|row| format!("'{}{}', 9", ["k", "K"][row % 2], row / 2)));
    assert_eq!(db.query(&(db.table("t", "k STRING, n INT", "") + "UPDATE t SET n = n + 1")), ["1203"]);
}

const STATE: &str = "-Dexecution.checkpointing.dir=state";

/// A database whose table `t` has the numbers -1 and 1, and the script that declares it and `numbers`.
fn small_table() -> (Db, String) {
    let db = Db::new(Engine::Sqlite);
    db.sql("CREATE TABLE t (n BIGINT, password TEXT); INSERT INTO t (n) VALUES (-1), (1); CREATE TABLE u (n BIGINT)");
    let tables =
        db.table("t", "n BIGINT, password STRING", "") + &db.table("u", "n BIGINT", "") + &numbers(300, 1000);
    (db, format!("SET 'restart-strategy.type' = 'none'; {tables}"))
}

#[track_caller]
fn check_stops(db: &Db, script: &str, words: &str) {
    let outcome = db.start(script, &[STATE]).wait();
    assert!(outcome.status == Some(1) && outcome.stderr.contains(words), "{outcome:?}");
}

#[test]
fn a_script_that_resumes_keeps_what_it_has_copied_before_a_delete() {
    let (db, tables) = small_table();
    let script = |columns: &str| {
        format!(
            "{tables} COPY (SELECT {columns} FROM t WHERE n < 0) TO 'archive.csv'; DELETE FROM t WHERE n < 0;
             INSERT INTO u SELECT n FROM numbers"
        )
    };
    db.run(&script("n"), &[STATE, "-Dflott.stop.after-records=100"]);
    db.sql("INSERT INTO t (n) VALUES (-2)");
    check_stops(&db, &script("-n"), "new or edited");
    db.run(&script("n"), &[STATE]);
    assert_eq!(std::fs::read_to_string(db.folder.path("archive.csv")).unwrap(), "n\n-1\n");
    assert_eq!(db.sql("SELECT n FROM t ORDER BY n"), ["-2", "1"]);
}

#[test]
fn a_deletion_is_done_again_only_before_a_job_that_starts_again() {
    for deletion in ["TRUNCATE TABLE u", "DELETE FROM u WHERE n > 0"] {
        let (db, tables) = small_table();
        let script = |divisor: &str| {
            format!(
                "{tables} TRUNCATE TABLE t; {deletion}; INSERT INTO t (n) VALUES (7); UPDATE t SET n = n + 1;
                 INSERT INTO u SELECT n * ({divisor}) / ({divisor}) FROM numbers"
            )
        };
        check_stops(&db, &script("n - 300"), "zero");
        // The failed job may have flushed any of its rows.
        db.sql("INSERT INTO u VALUES (1)");
        for _ in 0..2 {
            db.run(&script("n"), &[STATE]);
            assert_eq!(db.sql("SELECT COUNT(*) FROM u UNION ALL SELECT n FROM t"), ["300", "8"]);
        }
    }
}

#[test]
fn a_script_with_no_insert_resumes_until_it_has_run_to_its_end() {
    let (db, tables) = small_table();
    let script = format!("{tables} UPDATE t SET n = n * 2; SELECT 1 / n FROM u");
    db.sql("INSERT INTO u VALUES (0)");
    (0..2).for_each(|_| check_stops(&db, &script, "zero"));
    db.sql("UPDATE u SET n = 1");
    for greatest in ["2", "4"] {
        db.run(&script, &[STATE]);
        assert_eq!(db.sql("SELECT MAX(n) FROM t"), [greatest]);
    }
}

#[test]
fn a_script_whose_edits_would_take_effect_out_of_order_is_refused() {
    let (db, tables) = small_table();
    let script = |statements: &str| format!("{tables} {statements}; INSERT INTO u VALUES (1)");
    let update = "UPDATE t SET n = ABS(n) + 1, password = 'new york'";
    db.run(&script(update), &[STATE]);
    db.run(&script("update `t` set `n`=abs(n)+1 /* again */, password='new york'"), &[STATE]);
    for (statements, words) in [
        (update.replace("new york", "NewYork"), "edited or removed"),
        (format!("{update}; TRUNCATE TABLE u"), "new or edited"),
        (format!("INSERT INTO t (n) VALUES (5); {update}"), "would now run before it"),
    ] {
        check_stops(&db, &script(&statements), words);
    }
    assert_eq!(db.sql("SELECT * FROM t UNION ALL SELECT n, '' FROM u"), ["2|new york", "2|new york", "1|"]);
}
