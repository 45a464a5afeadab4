//! Against Flink's and Hive's own code.

use std::collections::BTreeMap;
use std::process::Command;

use flott_metastore::Parameters;

use super::*;

#[track_caller]
fn java(class_path: &str, program: &str, arguments: impl IntoIterator<Item = String>) -> String {
    let output = Command::new("java")
        .args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", class_path])
        .arg(format!("{}/tests/hive/{program}.java", env!("CARGO_MANIFEST_DIR")))
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn flink_properties(entry: &HiveTable) -> Parameters {
    let own =
        |(key, value): (&String, &String)| Some((key.strip_prefix("flink.")?.to_owned(), value.clone()));
    entry.parameters.iter().filter_map(own).collect()
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn flink_and_flott_store_the_same_properties_and_read_each_others() {
    let mut hive = Warehouse::new();
    // Flink stores an expression as it prints it, and flott as it is written.
    let table = format!(
        "CREATE TABLE t (
           id BIGINT COMMENT 'the key', nested ROW<x ARRAY<TIMESTAMP_LTZ(3)>, y MAP<STRING, BYTES NOT NULL>>, ts TIMESTAMP(3),
           price DECIMAL(5, 2), twice AS `id` * 2, now AS PROCTIME(), size BIGINT METADATA FROM 'file.size' VIRTUAL, part CHAR(1),
           WATERMARK FOR ts AS `ts` - INTERVAL '5' SECOND, PRIMARY KEY (id, part) NOT ENFORCED
         ) COMMENT 'orders' DISTRIBUTED BY HASH(id) INTO 4 BUCKETS PARTITIONED BY (part)
         WITH ('connector' = 'filesystem', 'path' = '{}', 'format' = 'json')",
        hive.path("t").display()
    );
    let view = "CREATE VIEW v (k, total) COMMENT 'sums' AS SELECT id, SUM(twice * 3) FROM (SELECT * FROM t) WHERE part = 'p' GROUP BY id";
    hive.run(&format!("{table}; {view}"));
    let [own_table, own_view] = ["t", "v"].map(|name| hive.entry(name));

    let names = ["hive", &hive.database, &table, view, own_view.view_expanded_text.as_ref().unwrap()]
        .map(str::to_owned);
    let stored = flink_properties(&own_table).into_iter().flat_map(|(key, value)| [key, value]);
    let output =
        java(&format!("{}/lib/*", variable("FLINK_HOME")), "FlinkPeer", names.into_iter().chain(stored));
    let mut flink = BTreeMap::<_, Parameters>::new();
    for (group, key, value) in output.lines().filter_map(|line| line.split('\t').collect_tuple()) {
        flink.entry(group).or_default().insert(key.into(), value.into());
    }
    assert_eq!(flink_properties(&own_table), flink["table"]);
    assert_eq!(flink["read"], flink["table"]);
    assert_eq!(flink_properties(&own_view), flink["view"]);
    assert_eq!(flink["types"]["flott"], flink["types"]["flink"]);

    hive.create_in_hive("from_flink", &[], |view| {
        (view.kind, view.view_expanded_text) =
            (HiveTable::VIEW.into(), Some(flink["query"]["expanded"].clone()));
        view.parameters =
            flink["view"].iter().map(|(key, value)| (format!("flink.{key}"), value.clone())).collect();
        view.parameters.insert("is_generic".into(), "true".into());
    });
    hive.write("t/part=p/1.json", r#"{"id": 4, "ts": "2024-03-05 07:00:00"}"#);
    hive.check("SET 'execution.runtime-mode' = 'batch'; SELECT k, total FROM from_flink", &["4|24"]);
}

/// A row for each text, which stands in each of its columns. `;` and `:` separate the parts of a value.
const TEXTS: &[&str] = &[
    "",
    r"\N",
    "NULL",
    "1",
    "-128",
    "128",
    "+7",
    " 7",
    "7 ",
    "7.9",
    "7.",
    ".5",
    "-0.125",
    "1e2",
    "1x",
    "9223372036854775808",
    "99.995",
    "999.999",
    "NaN",
    "-Infinity",
    "TRUE",
    "false",
    "t",
    "2024-03-05",
    "2024-3-5",
    "2024-03-05 07:08:09",
    "2024-03-05 07:08:09.120",
    "2024-03-05T07:08:09",
    "2024",
    "héllo wörld",
    r"a\,b",
    r"a\\b\n",
    r"\\N",
    "1;2;x",
    r"1;\N;",
    "1:a;2;1:b",
    r"\N:a;3:\N",
    "1:a:b;;",
    r"1\;2:x\:y",
];

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn text_is_read_and_written_as_by_lazy_simple_serde() {
    let mut hive = Warehouse::new();
    let types = [
        "tinyint",
        "int",
        "bigint",
        "float",
        "double",
        "decimal(4,2)",
        "boolean",
        "string",
        "varchar(3)",
        "char(3)",
        "date",
        "array<int>",
        "array<string>",
        "map<int,string>",
        "struct<a:int,b:array<string>>",
    ];
    let properties = [
        ("field.delim", ","),
        ("collection.delim", ";"),
        ("mapkey.delim", ":"),
        ("escape.delim", "\\"),
        ("serialization.escape.crlf", "true"),
    ];
    let columns = types.iter().enumerate().map(|(number, ty)| format!("c{number}:{ty}")).collect_vec();
    for name in ["given", "written"] {
        hive.create_in_hive(name, &columns.iter().map(String::as_str).collect_vec(), |table| {
            table.storage.serde_parameters.extend(properties.map(|(key, value)| (key.into(), value.into())));
        });
    }
    let lines =
        TEXTS.iter().map(|text| vec![*text; types.len()].join(",")).chain(["1,2".into(), ",".repeat(30)]);
    hive.write("db/given/000000_0", lines.map(|line| line + "\n").join(""));
    hive.run("SET 'parallelism.default' = '1'; INSERT INTO written SELECT * FROM given");
    let written = fs::read_dir(hive.path("db/written")).unwrap().next().unwrap().unwrap().path();

    // Hive escapes more than it must, so it also reads what flott has written.
    let both = [hive.path("db/given/000000_0"), written].map(|file| fs::read(file).unwrap());
    hive.write("both", both.concat());
    let (names, types) = ((0..types.len()).map(|number| format!("c{number}")).join(","), types.join(":"));
    let properties = properties.into_iter().chain([("columns", &*names), ("columns.types", &types)]);
    let arguments = properties.flat_map(|(key, value)| [key.to_owned(), value.to_owned()]);
    let file = hive.path("both").display().to_string();
    let output = java(&variable("METASTORE_CLASS_PATH"), "SerDePeer", [file].into_iter().chain(arguments));
    let lines = output.lines().collect_vec();
    assert_eq!(lines.len(), 2 * (TEXTS.len() + 2));
    let (of_hive, of_flott) = lines.split_at(lines.len() / 2);
    assert_eq!(of_hive.iter().zip(of_flott).filter(|(hive, flott)| hive != flott).collect_vec(), []);
}
