//! Apache Iceberg's Java library and PyIceberg read what flott writes, and flott goes on after them.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::updates::{layouts, write_history};
use super::*;

const ALL_TYPES: &str = "b BOOLEAN, i INT, l BIGINT, f FLOAT, d DOUBLE, small DECIMAL(9, 2), medium DECIMAL(18, 3),
    large DECIMAL(38, 1), dt DATE, t TIME(3), ts TIMESTAMP(6), ltz TIMESTAMP_LTZ(3), s STRING, fixed BINARY(2), bin BYTES,
    r ROW<x INT, y ARRAY<STRING>>, m MAP<STRING, INT>";

const INSERT_ALL_TYPES: &str = "
    INSERT INTO TABLE_NAME VALUES (TRUE, -1, 5000000000, 1.5, -2.25, -1234567.89, 0.001, -12345678901234567.8, DATE '1969-12-31',
        TIME '01:02:03', TIMESTAMP '1969-12-31 23:59:59.999999', TO_TIMESTAMP_LTZ(1700000000123, 3),
        'Ünïcode, and longer than a bound/ %', x'00ff', x'ffffffffffffffffffffffffffffffffff', ROW(7, ARRAY['a', CAST(NULL AS STRING)]), MAP['k', 1]);
    INSERT INTO TABLE_NAME (i) VALUES (2)";

/// Dates are days, times milliseconds, timestamps microseconds, decimals their digits and bytes hexadecimal.
fn all_types_rows() -> Vec<String> {
    let full = json!([
        true,
        -1,
        5000000000_i64,
        1.5,
        -2.25,
        -123456789,
        1,
        -123456789012345678_i64,
        -1,
        3723000,
        -1,
        1700000000123000_i64,
        "Ünïcode, and longer than a bound/ %",
        "00ff",
        "ff".repeat(17),
        [7, ["a", null]],
        [["k", 1]],
    ]);
    let mut empty = json!(vec![(); 17]);
    empty[1] = json!(2);
    vec![empty.to_string(), full.to_string()]
}

/// Makes a table of [`ALL_TYPES`] with these transforms of the columns with these ids.
fn write_all_types(lake: &mut Lake, table: &str, version: u8, partitions: &[(u32, &str)]) {
    lake.run(&format!("CREATE TABLE {table} ({ALL_TYPES}) WITH ('format-version' = '{version}')"));
    if !partitions.is_empty() {
        let field = |(id, (source, transform))| json!({"source-id": source, "field-id": id, "name": format!("p{id}"), "transform": transform});
        lake.edit(table, |metadata| {
            metadata["partition-specs"][0]["fields"] =
                (1000..).zip(partitions.iter().copied()).map(field).collect();
            metadata["last-partition-id"] = json!(999 + partitions.len());
        });
    }
    lake.run(&INSERT_ALL_TYPES.replace("TABLE_NAME", table));
}

/// Runs a program that prints a JSON object with each table's rows.
#[track_caller]
fn read_with(program: &mut Command, lake: &Lake) -> impl Fn(&str) -> Vec<String> + use<> {
    let output = program.arg(lake.folder.path()).arg(&lake.database).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tables: Json = serde_json::from_slice(&output.stdout).unwrap();
    move |table| tables[table].as_array().unwrap().iter().map(Json::to_string).sorted().collect()
}

fn in_tests(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(file)
}

/// The program also holds each file's statistics and partition against its rows, and then compacts the manifests.
#[test]
#[ignore = "needs a JDK and Maven"]
fn java_reads_what_is_appended_upserted_and_compacted() {
    let (mut lake, mut expected) = (Lake::hadoop(), Vec::new());
    // Java reads a partition of type `fixed` as `binary`, also in its own manifests, so column 14 is left out.
    let identities = (1..=13).chain([15, 18]).map(|id| (id, "identity")).collect_vec();
    let buckets = [2, 3, 6, 8, 9, 10, 11, 12, 13, 14, 15].map(|id| (id, "bucket[1000]"));
    let cuts = [2, 3, 6, 13, 15].map(|id| (id, "truncate[3]"));
    let [years, months, days] = ["year", "month", "day"].map(|unit| [9, 11, 12].map(|id| (id, unit)));
    let specs: [&[_]; 10] = [
        &[],
        &[],
        &[],
        &identities,
        &buckets,
        &cuts,
        &years,
        &months,
        &days,
        &[(11, "hour"), (12, "hour"), (13, "void")],
    ];
    for (number, partitions) in (0..).zip(specs) {
        let table = format!("types{number}");
        write_all_types(&mut lake, &table, if number < 3 { number + 1 } else { 2 }, partitions);
        if number == 1 {
            lake.check(&format!("CALL system.rewrite_data_files('{}.{table}')", lake.database), &["2,1,0"]);
        }
        expected.push((table, all_types_rows()));
    }
    for (seed, (key, rest, upserts)) in (100..).zip([2, 3].into_iter().flat_map(layouts)) {
        let table = format!("changes{seed}");
        lake.create(&table, key, &rest);
        let model = write_history(&mut lake, &table, upserts, seed);
        expected.push((table, model.rows().iter().map(|row| format!("[{row}]")).sorted().collect()));
    }
    lake.run(
        "SET 'execution.runtime-mode' = 'batch';
         CREATE TABLE overwritten (n INT, `odd name` STRING) PARTITIONED BY (`odd name`) WITH ('write.metadata.compression-codec' = 'gzip');
         INSERT INTO overwritten VALUES (1, 'a'), (2, 'b'); INSERT OVERWRITE overwritten VALUES (3, 'a')",
    );
    expected.push(("overwritten".to_owned(), vec![r#"[2,"b"]"#.to_owned(), r#"[3,"a"]"#.to_owned()]));

    lake.run("CREATE TABLE uuids (n INT, `país` BINARY(16), s STRING) PARTITIONED BY (`país`, s) WITH ('format-version' = '3')");
    lake.edit("uuids", |metadata| metadata["schemas"][0]["fields"][1]["type"] = json!("uuid"));
    let insert = "INSERT INTO uuids VALUES (1, x'f79c3e09677c4bbda4793f349cb785e7', 'a')";
    lake.run(&format!("{insert}; {insert}"));
    lake.compact("uuids");
    expected.push(("uuids".to_owned(), vec![r#"[1,"f79c3e09677c4bbda4793f349cb785e7","a"]"#.to_owned(); 2]));

    lake.create(
        "evolved",
        "k, part",
        "PARTITIONED BY (part) WITH ('write.upsert.enabled' = 'true'); INSERT INTO evolved VALUES (1, 0, 0)",
    );
    lake.partition_by("evolved", &[("b", 1, "bucket[2]")]);
    lake.run("INSERT INTO evolved VALUES (1, 0, 1)");
    expected.push(("evolved".to_owned(), vec!["[1,0,1]".to_owned()]));

    for version in 1..=3 {
        let table = format!("edited{version}");
        lake.run(&format!(
            "CREATE TABLE {table} (n INT, part STRING) PARTITIONED BY (part) WITH ('format-version' = '{version}');
             INSERT INTO {table} VALUES (1, 'a'), (2, 'a'), (3, 'b'); DELETE FROM {table} WHERE n = 3;
             UPDATE {table} SET part = 'c' WHERE n = 2"
        ));
        expected.push((table, vec![r#"[1,"a"]"#.to_owned(), r#"[2,"c"]"#.to_owned()]));
    }

    let before = expected.iter().map(|(table, _)| lake.rows(&format!("SELECT * FROM {table}"))).collect_vec();
    let java = read_with(&mut Command::new(in_tests("java/read-tables")), &lake);
    for ((table, rows), before) in expected.iter().zip(before) {
        assert_eq!(java(table), *rows, "{table}");
        let again = format!("INSERT OVERWRITE {table} SELECT * FROM {table}; SELECT * FROM {table}");
        assert_eq!(lake.rows(&again), before, "{table}");
    }
}

/// The program also appends a row to `shared`, through the same catalog.
#[test]
#[ignore = "needs python3 with .ci/requirements.txt"]
fn pyiceberg_reads_what_is_appended() {
    let mut lake = Lake::sqlite();
    (1..=3).for_each(|version| write_all_types(&mut lake, &format!("types{version}"), version, &[]));
    lake.run("CREATE TABLE shared (n BIGINT, part STRING) PARTITIONED BY (part); INSERT INTO shared VALUES (1, 'a'), (2, 'b')");
    let python = read_with(Command::new("python3").arg(in_tests("python/read_tables.py")), &lake);
    (1..=3).for_each(|version| assert_eq!(python(&format!("types{version}")), all_types_rows()));
    assert_eq!(python("shared"), [r#"[1,"a"]"#, r#"[2,"b"]"#]);
    lake.check(&format!("CALL system.rewrite_data_files('{}.shared')", lake.database), &["2,1,0"]);
    lake.check("SELECT * FROM shared", &["1,a", "2,b", "3,a"]);
}
