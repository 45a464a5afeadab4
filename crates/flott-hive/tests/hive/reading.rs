//! Tables that Hive has made.

use std::time::Duration;

use flott_metastore::Alteration;
use flott_sql::Fetched;
use flott_table::types::{Kind, Value};

use super::*;

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn only_listed_partitions_are_read_each_from_its_own_place_and_in_its_own_format() {
    let mut hive = Warehouse::new();
    hive.run(
        "CREATE TEMPORARY TABLE old (N INT) WITH ('connector' = 'filesystem', 'path' = 'FOLDER/old', 'format' = 'parquet');
         INSERT INTO old VALUES (5);
         CREATE TABLE like_old (n INT) WITH ('connector' = 'hive', 'hive.storage.file-format' = 'parquet');
         CREATE TABLE t (n INT, d DATE, site STRING) PARTITIONED BY (d, site) WITH ('connector' = 'hive');
         ALTER TABLE t ADD PARTITION (d = '2024-03-05', site = 'a/b') PARTITION (d = '2024-03-05', site = 'empty')
           PARTITION (d = '2024-03-06', site = '__HIVE_DEFAULT_PARTITION__') WITH ('hive.location-uri' = 'FOLDER/elsewhere')",
    );
    let mut old = hive.entry("t").new_partition(vec!["2020-01-01".into(), "x".into()], None);
    old.storage = hive.entry("like_old").storage;
    old.storage.location = Some(format!("file:{}", hive.path("old").display()));
    hive.metastore().add_partition(&old).unwrap();
    hive.write("db/t/d=2024-03-05/site=a%2Fb/000000_0", "1\n");
    hive.write("db/t/d=2024-03-05/site=a%2Fb/HIVE_UNION_SUBDIR_1/000000_0", "2\n");
    hive.write("db/t/d=2024-03-05/site=a%2Fb/.hive-staging/000000_0", "-1\n");
    hive.write("db/t/d=2024-03-05/site=unlisted/000000_0", "-2\n");
    hive.write("elsewhere/000000_0", "3\n");
    for mode in ["streaming", "batch"] {
        hive.check(
            &format!("SET 'execution.runtime-mode' = '{mode}'; SELECT * FROM t"),
            &["1|2024-03-05|a/b", "2|2024-03-05|a/b", "3|2024-03-06|NULL", "5|2020-01-01|x"],
        );
    }
    hive.check(
        "SHOW PARTITIONS t PARTITION (d = '2024-03-05')",
        &["d=2024-03-05/site=a/b", "d=2024-03-05/site=empty"],
    );

    hive.write("elsewhere/000001_0.snappy", "?");
    hive.check_fails("SELECT * FROM t", ".snappy");
    hive.check("SELECT n FROM t WHERE d < DATE '2024-03-06' AND site LIKE 'a%'", &["1", "2"]);
    hive.check("ALTER TABLE t DROP PARTITION (d = '2024-03-06', site = '__HIVE_DEFAULT_PARTITION__'); SELECT COUNT(*) FROM t", &["3"]);
    hive.check_fails("ALTER TABLE t ADD PARTITION (d = '2024-03-05', site = 'empty')", "exists already");
    hive.check_fails(
        "ALTER TABLE t ADD PARTITION (d = '2021-01-01', site = 'y') WITH ('hive.location-uri' = 'FOLDER/old'); SELECT * FROM t",
        "share the files",
    );
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn header_lines_are_skipped_once_in_each_file_however_it_is_split() {
    let mut hive = Warehouse::new();
    hive.create_in_hive("t", &["n:int", "s:string"], |table| {
        table.storage.serde_parameters.insert("field.delim".into(), ",".into());
        table.parameters.insert("skip.header.line.count".into(), "1".into());
        table.parameters.insert("template".into(), "${not_a_variable}".into());
    });
    for file in ["a", "b"] {
        hive.write(
            &format!("db/t/{file}"),
            format!("n,s\r\n{}", (1..=100).map(|n| format!("{n},x\r\n")).join("")),
        );
    }
    hive.check(
        "SET 'execution.runtime-mode' = 'batch';
         SELECT COUNT(*), SUM(n), MAX(CHAR_LENGTH(s)) FROM t /*+ OPTIONS('source.split-size' = '64b') */",
        &["200|10100|1"],
    );
    hive.check_fails("INSERT INTO t VALUES (1, 'x')", "skip.header.line.count");
    hive.check("CREATE TEMPORARY TABLE more (m AS n + 1) LIKE t; SELECT MAX(m) FROM more", &["101"]);
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_stream_takes_up_partitions_as_they_are_listed() {
    let mut hive = Warehouse::new();
    hive.run("CREATE TABLE t (n INT, p INT) PARTITIONED BY (p) WITH ('connector' = 'hive'); INSERT INTO t VALUES (1, 1), (2, 2)");
    hive.write("db/t/p=3/000000_0", "3\n");
    let query =
        "SELECT n FROM t /*+ OPTIONS('streaming-source.enable' = 'true', 'source.settle-time' = '0 s',
        'streaming-source.monitor-interval' = '100 ms', 'streaming-source.consume-start-offset' = 'p=2') */";
    let mut stream = hive.session.submit(query).unwrap();
    let mut next_rows = || loop {
        match stream.fetch(Duration::from_secs(60)).unwrap() {
            Fetched::Begin(_) => {}
            Fetched::Rows(rows) if rows.is_empty() => {}
            Fetched::Rows(rows) => {
                return (0..rows.len())
                    .map(|row| Value::from_array(rows.column(0), row, &Kind::Int))
                    .collect_vec();
            }
            _ => panic!("no rows came"),
        }
    };
    assert_eq!(next_rows(), [Value::Integer(2)]);
    hive.metastore().add_partition(&hive.entry("t").new_partition(vec!["3".into()], None)).unwrap();
    assert_eq!(next_rows(), [Value::Integer(3)]);
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn what_flott_cannot_read_is_refused_by_name() {
    let mut hive = Warehouse::new();
    type Change = fn(&mut HiveTable);
    let cases: [(Change, &str); 6] = [
        (|table| table.storage.serde = "org.apache.hadoop.hive.serde2.OpenCSVSerde".into(), "OpenCSVSerde"),
        (
            |table| table.storage.input_format = "org.apache.hadoop.mapred.SequenceFileInputFormat".into(),
            "SequenceFile",
        ),
        (|table| table.storage.columns[0].type_name = "uniontype<int,string>".into(), "uniontype"),
        (|table| table.parameters.extend([("table_type".into(), "ICEBERG".into())]), "'type' = 'iceberg'"),
        (|table| table.parameters.extend([("skip.footer.line.count".into(), "1".into())]), "skip.footer"),
        (
            |table| {
                let properties = [("transactional", "true"), ("transactional_properties", "insert_only")];
                table.parameters.extend(properties.map(|(key, value)| (key.into(), value.into())));
            },
            "transactional",
        ),
    ];
    for (number, (change, word)) in cases.into_iter().enumerate() {
        hive.create_in_hive(&format!("t{number}"), &["n:int"], change);
        hive.check_fails(&format!("SELECT * FROM t{number}"), word);
    }
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_view_of_hive_is_read_as_flink_sql_and_an_alteration_keeps_what_hive_stored() {
    let mut hive = Warehouse::new();
    hive.create_in_hive("t", &["n:int"], |table| table.owner = Some("ops".into()));
    hive.write("db/t/000000_0", "4\n");
    let query = format!("select `t`.`n` + 1 from `{}`.`t`", hive.database);
    hive.create_in_hive("v", &["next:int"], |view| {
        (view.kind, view.view_expanded_text) = (HiveTable::VIEW.into(), Some(query));
    });
    hive.check("SELECT `next` FROM v", &["5"]);

    let mut entry = hive.entry("t");
    entry.storage.bucket_columns = vec!["n".into()];
    hive.metastore().alter_table("t", &entry, Alteration::default()).unwrap();
    hive.check("ALTER TABLE t SET ('team' = 'data'); ALTER TABLE t RENAME n TO m; SELECT m FROM t", &["4"]);
    let entry = hive.entry("t");
    assert!(entry.has_parameter("team", "data") && !entry.parameters.contains_key("connector"));
    assert_eq!(entry.owner.as_deref(), Some("ops"));
    hive.check_fails("INSERT INTO t VALUES (1)", "buckets");
}
