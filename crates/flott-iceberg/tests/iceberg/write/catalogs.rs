//! Each kind of catalog, and `'connector' = 'iceberg'`.

use std::sync::atomic::{AtomicU32, Ordering};

use super::server::serve;
use super::*;

/// Takes a table through its whole life.
#[track_caller]
pub(super) fn check_catalog(mut lake: Lake, renames: bool) {
    let database = lake.database.clone();
    assert!(lake.rows("SHOW DATABASES").contains(&database));
    lake.check("SHOW TABLES", &[]);
    lake.check(
        "CREATE TABLE stock (item STRING, shop STRING, n INT, PRIMARY KEY (item, shop) NOT ENFORCED) PARTITIONED BY (shop)
         WITH ('write.upsert.enabled' = 'true');
         INSERT INTO stock SELECT item, shop, SUM(n) FROM (VALUES ('tea', 'a/b c', 1), ('jam', 'Öst', 2)) AS t (item, shop, n) GROUP BY item, shop;
         SET 'execution.runtime-mode' = 'batch';
         INSERT INTO stock VALUES ('tea', 'a/b c', 5);
         ALTER TABLE stock ADD note STRING;
         ALTER TABLE stock SET ('owner' = 'ops');
         SELECT * FROM stock",
        &["jam,Öst,2,NULL", "tea,a/b c,5,NULL"],
    );
    lake.check("SELECT operation FROM `stock$snapshots`", &["overwrite", "overwrite"]);
    lake.check("CALL system.rewrite_data_files('DB.stock')".replace("DB", &database).as_str(), &["2,1,3"]);
    lake.check(
        &format!("CALL system.expire_snapshots('{database}.stock', CURRENT_TIMESTAMP + INTERVAL '1' DAY)"),
        &["2,11"],
    );
    assert_eq!(lake.visitor().query("SELECT n FROM stock WHERE shop = 'a/b c'").unwrap().text(), [["5"]]);
    lake.check_fails("CREATE TABLE stock (other INT)", &["stock", "exists"]);
    lake.check_fails("SELECT * FROM stick", &["stick", "stock"]);
    if renames {
        lake.check("ALTER TABLE stock RENAME TO goods; SHOW TABLES", &["goods"]);
        lake.check("ALTER TABLE goods RENAME TO stock; SELECT COUNT(*) FROM stock", &["2"]);
    } else {
        lake.check_fails("ALTER TABLE stock RENAME TO goods", &["cannot rename"]);
    }
    lake.check("DROP TABLE stock; CREATE TABLE stock (n INT); SELECT COUNT(*) FROM stock", &["0"]);
    lake.check_fails(&format!("USE CATALOG default_catalog; DROP DATABASE lake.{database}"), &["not empty"]);
    assert!(
        !lake
            .rows(&format!("USE CATALOG default_catalog; DROP DATABASE lake.{database} CASCADE; USE CATALOG lake; SHOW DATABASES"))
            .contains(&database)
    );
}

#[test]
fn a_hadoop_catalog_keeps_tables() {
    check_catalog(Lake::hadoop(), false);
}

#[test]
fn an_sqlite_catalog_keeps_tables() {
    check_catalog(Lake::sqlite(), true);
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn a_hadoop_catalog_on_s3_keeps_tables() {
    check_catalog(Lake::hadoop_on_s3(&variable("S3_ENDPOINT")), false);
}

#[test]
#[ignore = "needs a REST catalog: run it under `cargo xtask services`"]
fn a_rest_catalog_keeps_tables() {
    check_catalog(Lake::rest(&variable("ICEBERG_REST_URI"), &[]), true);
}

#[test]
fn dropping_a_table_removes_its_files() {
    for mut lake in [Lake::hadoop(), Lake::sqlite()] {
        lake.run("CREATE TABLE t (n INT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)");
        assert!(!lake.files("t", "").is_empty());
        lake.run("DROP TABLE t");
        assert_eq!(lake.files("t", ""), [""; 0]);
    }
}

#[test]
fn the_connector_creates_its_table_on_the_first_write_and_stores_no_catalog_option() {
    let mut lake = Lake::hadoop();
    let (options, database) = (lake.with_options(), lake.database.clone());
    lake.check(
        &format!(
            "CREATE TEMPORARY TABLE outside (n INT, part STRING) PARTITIONED BY (part) WITH ('connector' = 'iceberg', {options},
                 'catalog-name' = 'any', 'catalog-database' = '{database}', 'catalog-table' = 'inside',
                 's3.secret-access-key' = 'hunter2', 'write.parquet.compression-codec' = 'snappy');
             SELECT * FROM outside"
        ),
        &[],
    );
    assert!(!lake.path("inside").exists());
    lake.run("INSERT INTO outside VALUES (1, 'a')");
    lake.check("SELECT * FROM inside UNION ALL SELECT * FROM outside", &["1,a", "1,a"]);
    assert_eq!(
        lake.metadata("inside").1["properties"],
        serde_json::json!({"write.parquet.compression-codec": "snappy"})
    );
}

#[test]
fn the_connector_names_its_table_as_the_session_does() {
    let mut lake = Lake::hadoop();
    lake.run(&format!(
        "CREATE TABLE default_catalog.default_database.`t.1` (n INT) WITH ('connector' = 'iceberg', 'catalog-name' = 'any', {0});
         CREATE DATABASE default_catalog.shop;
         CREATE TABLE default_catalog.shop.t (n INT) WITH ('connector' = 'iceberg', 'catalog-name' = 'any', {0});
         INSERT INTO default_catalog.default_database.`t.1` VALUES (1);
         INSERT INTO default_catalog.shop.t VALUES (2)",
        lake.with_options()
    ));
    lake.check("SELECT * FROM lake.default_database.`t.1` UNION ALL SELECT * FROM lake.shop.t", &["1", "2"]);
}

#[test]
fn a_catalog_that_cannot_work_is_refused_by_name() {
    let mut lake = Lake::hadoop();
    for (options, word) in [
        ("'catalog-impl' = 'org.apache.iceberg.nessie.NessieCatalog'", "NessieCatalog"),
        ("'warehouse' = '/lake'", "'hive-conf-dir'"),
        ("'uri' = 'thrift://me:hunter2@127.0.0.1:1'", "thrift://HOST:PORT"),
        ("'uri' = 'thrift://127.0.0.1:1', 'hive.metastore.sasl.enabled' = 'true'", "Kerberos"),
        ("'catalog-type' = 'hadoop'", "'warehouse'"),
        ("'catalog-type' = 'hadoop', 'warehouse' = 'ftp://127.0.0.1/lake'", "ftp"),
        ("'catalog-type' = 'rest', 'uri' = '127.0.0.1:1'", "'uri'"),
        ("'catalog-type' = 'rest', 'uri' = 'http://127.0.0.1:1', 'rest.auth.type' = 'google'", "google"),
        ("'catalog-type' = 'jdbc', 'uri' = 'jdbc:db2://127.0.0.1/db?password=hunter2'", "'db2'"),
    ] {
        let message =
            lake.check_fails(&format!("CREATE CATALOG other WITH ('type' = 'iceberg', {options})"), &[word]);
        assert!(!message.contains("hunter2"), "{message}");
    }
    lake.check_fails("CREATE TABLE `..` (n INT)", &["`..`", "folder"]);
    lake.check_fails("CREATE DATABASE `a/b`", &["`a/b`", "folder"]);
}

fn list_databases(options: &str) -> flott_sql::Result<Vec<Vec<String>>> {
    let script = format!(
        "CREATE CATALOG c WITH ('type' = 'iceberg', 'catalog-type' = 'rest', {options}); SHOW DATABASES FROM c"
    );
    session().query(&script).map(|rows| rows.text())
}

#[test]
fn a_rest_catalog_is_asked_with_a_token_that_is_renewed_and_under_its_prefix_page_by_page() {
    let tokens = AtomicU32::new(0);
    let uri = serve(move |request| {
        let (line, body) = (
            request.head.lines().next().unwrap().to_owned(),
            String::from_utf8_lossy(&request.body).into_owned(),
        );
        let is_allowed = request.head.contains("authorization: Bearer t")
            && !request.head.contains("Bearer t0")
            && request.head.contains("x-team: data");
        match line.split(' ').nth(1).unwrap() {
            "/v1/oauth/tokens" if body.contains("client_id=me&client_secret=a%26b") => request
                .answer(200, format!(r#"{{"access_token": "t{}"}}"#, tokens.fetch_add(1, Ordering::Relaxed))),
            "/v1/oauth/tokens" => request.answer(400, format!(r#"{{"error": {{"message": "{body}"}}}}"#)),
            _ if !is_allowed => request.answer(401, ""),
            "/v1/config?warehouse=w" => {
                request.answer(200, r#"{"defaults": {}, "overrides": {"prefix": "a/b"}}"#)
            }
            "/v1/a/b/namespaces" => request.answer(200, r#"{"namespaces": [["x"]], "next-page-token": "2"}"#),
            "/v1/a/b/namespaces?pageToken=2" => request.answer(200, r#"{"namespaces": [["y"]]}"#),
            _ => request.answer(400, ""),
        }
    });
    let options = format!("'uri' = '{uri}', 'warehouse' = 'w', 'header.X-Team' = 'data', 'credential' = ");
    assert_eq!(list_databases(&format!("{options}'me:a&b'")).unwrap(), [["x"], ["y"]]);
    let refusal = list_databases(&format!("{options}'me:hunter2'")).unwrap_err().to_string();
    assert!(refusal.contains("'credential'") && !refusal.contains("hunter2"), "{refusal}");
}

#[test]
fn a_rest_catalog_that_hangs_or_is_none_is_named() {
    let uri = serve(|mut request| request.stall());
    let error = list_databases(&format!("'uri' = '{uri}', 'rest.client.socket-timeout-ms' = '20'"))
        .unwrap_err()
        .to_string();
    assert!(error.contains(&uri) && error.contains("did not answer"), "{error}");

    let uri = serve(|request| request.answer(200, "<html>"));
    let error = list_databases(&format!("'uri' = '{uri}'")).unwrap_err().to_string();
    assert!(error.contains(&uri) && error.contains("not an Iceberg catalog"), "{error}");
}
