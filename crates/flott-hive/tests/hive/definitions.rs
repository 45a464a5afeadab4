//! Databases, and the definitions of tables and views.

use super::*;

#[test]
fn a_metastore_that_cannot_be_used_is_named() {
    let down = ("hive.metastore.uris", "thrift://127.0.0.1:1");
    for (site, word) in [
        (&[down][..], "thrift://127.0.0.1:1"),
        (&[], "hive.metastore.uris"),
        (&[down, ("hive.metastore.sasl.enabled", "true")], "Kerberos"),
        (&[down, ("metastore.use.SSL", "true")], "SSL"),
        (&[down, ("hive.metastore.client.socket.timeout", "soon")], "socket.timeout"),
    ] {
        let mut hive = Warehouse::configured(site);
        hive.check_fails(&format!("{}; SHOW DATABASES IN hive", hive.create_catalog()), word);
    }
    let mut hive = Warehouse::configured(&[]);
    hive.check_fails(
        "CREATE CATALOG c WITH ('type' = 'hive', 'hive-conf-dir' = 'FOLDER/none')",
        "hive-site.xml",
    );
    hive.check_fails("CREATE TABLE t (n INT) WITH ('connector' = 'hive'); SELECT * FROM t", "in a catalog");
}

#[test]
fn a_metastore_that_never_answers_is_given_up() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let uri = format!("thrift://{}", listener.local_addr().unwrap());
    let mut hive = Warehouse::configured(&[
        ("hive.metastore.uris", &uri),
        ("hive.metastore.client.socket.timeout", "200ms"),
    ]);
    hive.check_fails(&format!("{}; SHOW DATABASES IN hive", hive.create_catalog()), "no answer within");
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_definition_comes_back_as_it_would_from_memory() {
    let mut hive = Warehouse::new();
    let definition = "(
          id BIGINT NOT NULL COMMENT 'it''s', `a.b` ROW<x ARRAY<TIMESTAMP_LTZ(3)>, y MAP<STRING, BYTES NOT NULL>>, ts TIMESTAMP(3),
          twice AS id * 2, now AS PROCTIME(), size BIGINT METADATA FROM 'file.size' VIRTUAL, part STRING NOT NULL,
          WATERMARK FOR ts AS ts - INTERVAL '5' SECOND, CONSTRAINT one PRIMARY KEY (id, part) NOT ENFORCED
        ) COMMENT 'Örders' DISTRIBUTED BY HASH(id) INTO 4 BUCKETS PARTITIONED BY (part)
        WITH ('connector' = 'filesystem', 'path' = 'FOLDER/t', 'format' = 'json')";
    let [kept, in_memory] = ["hive.DB.t", "default_catalog.default_database.t"].map(|name| {
        let shown = hive.rows(&format!(
            "CREATE TABLE {name} {definition}; ALTER TABLE {name} ADD more INT FIRST;
             ALTER TABLE {name} SET ('json.ignore-parse-errors' = 'true'); SHOW CREATE TABLE {name}"
        ));
        shown[0].split_once('\n').unwrap().1.to_owned()
    });
    assert_eq!(kept, in_memory);
    hive.write("t/part=p/1.json", r#"{"id": 4, "ts": "2024-03-05 07:00:00"}"#);
    hive.check("ALTER TABLE T RENAME TO U; SELECT twice, part, size FROM u", &["8|p|38"]);
    hive.check("DROP TABLE u; SHOW TABLES", &[]);
    assert!(hive.path("t/part=p/1.json").exists());
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_view_keeps_its_meaning_in_another_database_and_after_a_new_column() {
    let mut hive = Warehouse::new();
    hive.run(
        "CREATE TABLE t (n INT) WITH ('connector' = 'hive'); INSERT INTO t VALUES (1), (2);
         CREATE DATABASE DB_more;
         CREATE VIEW DB_more.v (m) COMMENT 'big' AS WITH u AS (SELECT * FROM t WHERE t.n > 1) SELECT * FROM u;
         ALTER TABLE t ADD late STRING;
         USE DB_more; CREATE TABLE t (other INT) WITH ('connector' = 'datagen')",
    );
    hive.check("SELECT m FROM v", &["2"]);
    hive.check("SHOW VIEWS", &["v"]);
    hive.check("SHOW TABLES", &["t", "v"]);
    hive.check(
        "ALTER VIEW v AS SELECT n + 1 FROM DB.t; ALTER VIEW v RENAME TO w; SELECT * FROM w",
        &["2", "3"],
    );
    hive.check("CREATE OR REPLACE VIEW w AS SELECT 7; SELECT * FROM w", &["7"]);
    hive.check_fails("DROP TABLE w", "is a view");
    hive.check("DROP VIEW w; SHOW VIEWS", &[]);
    hive.check_fails("USE DB; DROP DATABASE DB_more", "not empty");
    hive.check("USE DB_MORE; USE DB; DROP DATABASE DB_more CASCADE; SHOW DATABASES LIKE 'DB_more'", &[]);
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_script_with_a_fault_changes_nothing() {
    let mut hive = Warehouse::new();
    hive.check_fails(
        "CREATE TABLE t (n INT, p INT) PARTITIONED BY (p) WITH ('connector' = 'hive'); CREATE VIEW v AS SELECT * FROM t;
         INSERT INTO t SELECT * FROM v; SELECT nothing FROM v",
        "nothing",
    );
    hive.check("SHOW TABLES", &[]);
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn what_a_hive_table_cannot_keep_is_refused_by_name() {
    let mut hive = Warehouse::new();
    for (columns, more, word) in [
        ("(p INT, n INT) PARTITIONED BY (p)", "", "must follow"),
        ("(n INT, m AS n + 1)", "", "computed"),
        ("(n INT PRIMARY KEY NOT ENFORCED)", "", "primary key"),
        ("(n TIME)", "", "TIME"),
        ("(n INT, N INT)", "", "ignores case"),
        ("(n INT)", ", 'hive.storage.file-format' = 'avro'", "'avro'"),
        ("(n INT)", ", 'transactional' = 'true'", "transactional"),
    ] {
        hive.check_fails(&format!("CREATE TABLE t {columns} WITH ('connector' = 'hive'{more})"), word);
    }
    hive.run(
        "CREATE TABLE t (a INT, b INT) WITH ('connector' = 'hive', 'hive.storage.file-format' = 'parquet')",
    );
    for change in ["DROP a", "RENAME a TO c", "ADD c INT FIRST"] {
        hive.check_fails(&format!("ALTER TABLE t {change}"), "columns cannot");
    }
}
