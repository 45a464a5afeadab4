//! Writing Hive's tables, and listing their partitions.

use flott_metastore::Alteration;

use super::*;

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn each_format_is_written_in_both_modes_with_hives_names_for_partitions() {
    let mut hive = Warehouse::new();
    for (format, mode) in [("textfile", "batch"), ("parquet", "streaming"), ("orc", "batch")] {
        hive.check(
            &format!(
                "SET 'execution.runtime-mode' = '{mode}';
                 CREATE TABLE {format} (at_time TIMESTAMP(9), m MAP<INT, ARRAY<STRING>>, d DATE, site STRING) PARTITIONED BY (d, site)
                 WITH ('connector' = 'hive', 'hive.storage.file-format' = '{format}', 'auto-compaction' = 'true');
                 INSERT INTO {format} VALUES (TIMESTAMP '2024-03-05 07:08:09.5', MAP[1, ARRAY['a', 'b']], DATE '2024-03-05', 'a/b:c');
                 INSERT INTO {format} (d) VALUES (DATE '1999-12-31');
                 SELECT * FROM {format}"
            ),
            &["2024-03-05 07:08:09.500000000|{1=[a, b]}|2024-03-05|a/b:c", "NULL|NULL|1999-12-31|NULL"],
        );
        let names = hive.metastore().partition_names(&hive.entry(format)).unwrap();
        assert_eq!(names, ["d=1999-12-31/site=__HIVE_DEFAULT_PARTITION__", "d=2024-03-05/site=a%2Fb%3Ac"]);
        assert!(names.iter().all(|name| hive.path(&format!("db/{format}/{name}/_SUCCESS")).exists()));
        hive.run(&format!("DROP TABLE {format}"));
        assert!(!hive.path(&format!("db/{format}")).exists());
    }
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn without_the_metastore_policy_a_stream_lists_no_partition() {
    let mut hive = Warehouse::new();
    hive.check(
        "CREATE TABLE t (n INT, p INT) PARTITIONED BY (p) WITH ('connector' = 'hive', 'sink.partition-commit.policy.kind' = 'success-file');
         INSERT INTO t VALUES (1, 1);
         INSERT INTO t /*+ OPTIONS('sink.partition-commit.policy.kind' = 'metastore') */ VALUES (2, 2);
         SELECT * FROM t",
        &["2|2"],
    );
    assert!(hive.path("db/t/p=1/_SUCCESS").exists() && !hive.path("db/t/p=2/_SUCCESS").exists());
    hive.check_fails(
        "INSERT INTO t /*+ OPTIONS('sink.partition-commit.policy.kind' = 'custom') */ VALUES (2, 2)",
        "custom",
    );
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_partition_that_lies_elsewhere_is_replaced_but_not_added_to() {
    let mut hive = Warehouse::new();
    hive.write("elsewhere/000000_0", "1\n");
    hive.run(
        "SET 'execution.runtime-mode' = 'batch';
         CREATE TABLE t (n INT, p INT) PARTITIONED BY (p) WITH ('connector' = 'hive', 'hive.is-external' = 'true');
         ALTER TABLE t ADD PARTITION (p = 1) WITH ('hive.location-uri' = 'FOLDER/elsewhere');
         INSERT INTO t VALUES (2, 2), (3, 3)",
    );
    hive.check_fails("INSERT INTO t VALUES (9, 1)", "location or a format of its own");
    hive.check("INSERT OVERWRITE t VALUES (10, 1), (20, 2); SELECT * FROM t", &["10|1", "20|2", "3|3"]);
    hive.check(
        "INSERT OVERWRITE t PARTITION (p = 3) SELECT n FROM t WHERE n > 99; SELECT n FROM t",
        &["10", "20"],
    );
    hive.run("DROP TABLE t");
    assert!(hive.path("db/t/p=1").exists() && hive.path("elsewhere/000000_0").exists());
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn hives_count_of_the_rows_is_withdrawn_when_rows_are_added() {
    let mut hive = Warehouse::new();
    hive.run(
        "CREATE TABLE whole WITH ('connector' = 'hive') AS SELECT 1 AS n;
         CREATE TABLE parts (n INT, p INT) PARTITIONED BY (p) WITH ('connector' = 'hive')",
    );
    let counted = [("numRows", "1"), ("COLUMN_STATS_ACCURATE", r#"{"BASIC_STATS":"true"}"#)];
    let counted = counted.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let (metastore, mut whole, parts) = (hive.metastore(), hive.entry("whole"), hive.entry("parts"));
    whole.parameters.extend(counted.clone());
    metastore.alter_table("whole", &whole, Alteration::default()).unwrap();
    let mut partition = parts.new_partition(vec!["1".into()], None);
    partition.parameters.extend(counted);
    metastore.add_partition(&partition).unwrap();
    let counts = |hive: &Warehouse| {
        let partition = metastore.partition(&parts, &partition.values).unwrap().unwrap();
        [hive.entry("whole").parameters, partition.parameters]
            .map(|parameters| parameters.contains_key("numRows"))
    };
    assert_eq!(counts(&hive), [true; 2]);
    hive.check(
        "INSERT INTO whole VALUES (2); INSERT INTO parts VALUES (1, 1); SELECT * FROM whole",
        &["1", "2"],
    );
    assert_eq!(counts(&hive), [false; 2]);
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn text_that_would_break_its_line_is_escaped_or_refused() {
    let mut hive = Warehouse::new();
    let table = "CREATE TABLE t (s STRING, n INT) WITH ('connector' = 'hive', 'hive.serde.info.prop.field.delim' = ',')";
    hive.check_fails(&format!("{table}; INSERT INTO t VALUES ('a,b', 1)"), "escape.delim");
    hive.check_fails("INSERT INTO t VALUES ('a' || CHR(10), 1)", "line end");
    hive.check(
        r"ALTER TABLE t SET ('hive.serde.info.prop.escape.delim' = '\', 'hive.serde.info.prop.serialization.escape.crlf' = 'true');
          INSERT INTO t VALUES ('a,b\' || CHR(10), 1), ('\N', 2); SELECT * FROM t",
        &["\\N|2", "a,b\\\n|1"],
    );
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_partition_in_another_spelling_is_not_left_beside_its_replacement() {
    let mut hive = Warehouse::new();
    hive.write("db/t/hr=07/000000_0", "1\n");
    hive.run(
        "SET 'execution.runtime-mode' = 'batch';
         CREATE TABLE t (n INT, hr INT) PARTITIONED BY (hr) WITH ('connector' = 'hive');
         ALTER TABLE t ADD PARTITION (hr = '07')",
    );
    hive.check_fails("INSERT OVERWRITE t VALUES (2, 7)", "leave the rows of hr=07");
    hive.check("INSERT OVERWRITE t VALUES (3, 8); SELECT * FROM t", &["1|7", "3|8"]);
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_table_is_not_taken_for_managed_through_a_slip() {
    Warehouse::new().check_fails(
        "CREATE TABLE t (n INT) WITH ('connector' = 'hive', 'hive.is-external' = 'ture')",
        "ture",
    );
}
