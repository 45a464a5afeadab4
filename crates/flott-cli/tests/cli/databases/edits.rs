//! `UPDATE`, `DELETE` and `TRUNCATE TABLE`, and tables that are read without their columns.

use super::*;

on_each_database!(
    edits_follow_a_model_over_many_pages,
    an_edit_that_fails_changes_nothing,
    a_table_is_read_without_its_columns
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
