//! `protobuf`: where its message comes from, its errors, and where it differs from Flink. `recorded.rs` has the rest.

use std::fs;

use flott_runtime::{Result, Settings};
use serde_json::json;

use super::notation::{bytes, columns};
use super::recorded::{fixture, with_jar};
use super::{Table, assert_fails};

const ORDER: &str = "com.example.OrderOuterClass$Order";

fn of_class(class: &str, columns: &str) -> Result<Table> {
    Table::with_settings("protobuf", columns, &[("message-class-name", class)], with_jar())
}

/// The message is in the first of the files. Imports may also lie in `lib`.
fn of_files(files: &[(&str, &str)], name: &str, columns: &str) -> Result<Table> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    fs::create_dir(path("lib")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(path(name), text).unwrap());
    let options =
        [("message-class-name", name), ("schema-file", &path(files[0].0)), ("import-paths", &path("lib"))];
    Table::of_messages("protobuf", columns, &options)
}

#[test]
fn a_descriptor_of_several_strings_is_joined() {
    let table = of_class("large.Large$Coded", "code STRING").unwrap();
    assert_eq!(table.values(&["08c701"]).unwrap(), json!([[format!("CODE_{:0200}", 199)]]));
}

#[test]
fn flinks_lib_is_searched_too() {
    let (home, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
    fs::create_dir(home.path().join("lib")).unwrap();
    fs::copy(fixture("messages.jar"), home.path().join("lib/messages.jar")).unwrap();
    settings.set("flott.java.flink-home", home.path().display());
    let table =
        Table::with_settings("protobuf", "id BIGINT", &[("message-class-name", ORDER)], settings).unwrap();
    assert_eq!(table.values(&["0807"]).unwrap(), json!([[7]]));
}

#[test]
fn a_class_that_cannot_be_used_is_explained() {
    assert_fails(
        of_class("com.example.Nothing", "id BIGINT"),
        &["no jar has", "ADD JAR", "protobuf.schema-file"],
    );
    assert_fails(of_class("com.example.OrderOuterClass.Order", "id BIGINT"), &[ORDER]);
    for class in ["com.example.OrderOuterClass", "com.example.OrderOuterClass$Status"] {
        assert_fails(of_class(class, "id BIGINT"), &["is no Protobuf message"]);
    }
    let mut settings = Settings::default();
    settings.set("pipeline.jars", fixture("cases.json"));
    let no_jar = Table::with_settings("protobuf", "id BIGINT", &[("message-class-name", ORDER)], settings);
    assert_fails(no_jar, &["cannot read the jar", "cases.json"]);
    assert_fails(Table::of_messages("protobuf", "id BIGINT", &[]), &["protobuf.message-class-name"]);
}

#[test]
fn a_column_that_does_not_fit_is_told_what_would() {
    assert_fails(
        of_class(ORDER, "total ROW<cents INT>"),
        &["`total.cents`", "shop.common.Money.cents needs BIGINT"],
    );
    assert_fails(of_class(ORDER, "at TIMESTAMP(3)"), &["ROW<`seconds` BIGINT, nanos INT>"]);
    assert_fails(of_class(ORDER, "ID BIGINT"), &["`ID`", "shop.Order has no such field", "it has `id`"]);
    let partial = of_class("old.OldStyle$Part", "name STRING").unwrap();
    assert_fails(partial.format.message_encoder(), &["old.Part.id is required"]);
}

#[test]
fn imports_that_only_options_need_may_be_missing() {
    let main = r#"syntax = "proto3"; package a; import "validate/validate.proto"; import "b.proto";
        import "google/type/date.proto"; option (validate.disabled) = true;
        message M { int32 n = 1 [(validate.rules).int32.gt = 0]; B b = 2; google.type.Date day = 3; }"#;
    let other = ("lib/b.proto", r#"syntax = "proto3"; package a; message B { bool on = 1; }"#);
    let columns = "n INT, b ROW<on BOOLEAN>, day ROW<month INT>";
    let table = of_files(&[("a.proto", main), other], "a.M", columns).unwrap();
    assert_eq!(table.values(&["0801 12020801 1a021002"]).unwrap(), json!([[1, [true], [2]]]));
    assert_fails(of_files(&[("a.proto", main)], "a.M", columns), &["'B'", "not found", "b.proto"]);
}

#[test]
fn a_schema_file_that_cannot_be_used_is_explained() {
    let fails = |text: &str, parts| assert_fails(of_files(&[("a.proto", text)], "M", "n INT"), parts);
    fails("syntax = \"proto3\";\nmessage M { int32 n 1; }", &["a.proto:2:"]);
    fails("edition = \"2023\";\nmessage M { int32 n = 1; }", &["only proto2 and proto3"]);
    fails("syntax = \"proto3\"; message Other {}", &["no message or class 'M'", "Other"]);
    fails("syntax = \"proto3\"; import \"a.proto\"; message M {}", &["circle"]);
    fails("syntax = \"proto3\"; import \"../b.proto\"; message M {}", &["a.proto:1:27"]);
    assert_fails(of_files(&[("a.desc", "no set")], "M", "n INT"), &["no descriptor set"]);
}

#[test]
fn bad_messages_fail_or_are_skipped() {
    let table = of_class(ORDER, "id BIGINT, total ROW<currency STRING>").unwrap();
    assert_fails(
        table.values(&["0801", "1a030a01ff"]),
        &["message 2", "`total.currency`", "UTF-8", "protobuf.ignore-parse-errors"],
    );
    assert_fails(table.values(&["0000000001000801"]), &["protobuf-confluent"]);
    let options = [("message-class-name", ORDER), ("ignore-parse-errors", "true")];
    let table = Table::with_settings("protobuf", "id BIGINT", &options, with_jar()).unwrap();
    assert_eq!(table.values(&["0801", "080210", "0803"]).unwrap(), json!([[1], [3]]));
    assert_eq!(table.request.losses.skipped().get(), 1);
}

#[test]
fn only_the_columns_of_the_query_are_decoded() {
    let mut table = of_class(ORDER, "id BIGINT, tags ARRAY<STRING>, status STRING").unwrap();
    table.request.columns = vec![2, 0];
    assert_eq!(table.values(&["0807 2a01ff 1001"]).unwrap(), json!([["PAID", 7]]));
    table.request.columns = Vec::new();
    assert_eq!(table.decode([bytes("0807"), Vec::new()]).unwrap().len(), 2);
}

#[test]
fn no_value_of_an_enum_is_lost() {
    let numbers = of_class(ORDER, "status TINYINT, history ARRAY<BIGINT>").unwrap();
    assert_eq!(numbers.values(&["1009 3a020109"]).unwrap(), json!([[9, [1, 9]]]));
    assert_eq!(numbers.insert(json!([9, [1, 9]])).unwrap(), "10093a020109");
    assert_fails(numbers.values(&["10c801"]), &["'200' is not a valid TINYINT"]);
    assert_fails(
        of_class(ORDER, "status STRING").unwrap().insert(json!(["paid"])),
        &["shop.Status has no value 'paid'"],
    );
    assert_fails(
        of_class("old.OldStyle$Record", "colour INT").unwrap().insert(json!([9])),
        &["has no value 9"],
    );
}

#[test]
fn a_oneof_that_was_read_is_written_back() {
    let table = of_class("com.example.OrderOuterClass$Payment", "card STRING, voucher INT").unwrap();
    let row = table.values(&["0a0163"]).unwrap()[0].clone();
    assert_eq!(row, json!(["c", 0]));
    assert_eq!(table.insert(row).unwrap(), "0a0163");
}

/// Java merges it with what the first occurrence had.
#[test]
fn a_message_that_its_oneof_has_cleared_starts_anew() {
    let table =
        of_class("com.example.OrderOuterClass$Payment", "cash ROW<currency STRING, cents BIGINT>").unwrap();
    assert_eq!(table.values(&["1a050a03455552 1005 1a021001"]).unwrap(), json!([[["", 1]]]));
}

#[test]
fn damaged_messages_never_panic() {
    let money = "ROW<currency STRING, parts ARRAY<INT>>";
    let tables = [
        of_class(ORDER, &format!("status STRING, total {money}, items ARRAY<{money}>, steps ARRAY<INT>")),
        of_class(
            "com.example.OrderOuterClass$Maps",
            &format!("labels MAP<STRING, STRING>, prices MAP<INT, {money}>"),
        ),
        of_class(
            "old.OldStyle$Record",
            "part ROW<id INT>, paints MAP<STRING, STRING>, extra ROW<big INT>, shade STRING",
        ),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let alphabet = bytes("00 01 02 03 04 08 0a 10 12 18 1a 22 32 3a 43 44 48 70 ff");
    for table in tables.map(Result::unwrap) {
        let mut together = table.format.message_decoder("the queue", &table.request).unwrap();
        let mut alone = table.format.message_decoder("the queue", &table.request).unwrap();
        let mut expected = Vec::new();
        for _ in 0..5000 {
            let message: Vec<_> =
                (0..random.usize(..12)).map(|_| *random.choice(&alphabet).unwrap()).collect();
            assert_eq!(together.push(&message).is_ok(), alone.push(&message).is_ok());
            expected.extend(table.rows(&alone.finish().unwrap()));
        }
        assert_eq!(table.rows(&together.finish().unwrap()), expected);
    }
}

#[test]
fn files_cannot_hold_messages() {
    for format in
        ["protobuf", "protobuf-confluent", "json-confluent", "avro-confluent", "debezium-avro-confluent"]
    {
        let options = [("format".to_owned(), format), (format!("{format}.url"), "http://127.0.0.1:1")];
        assert_fails(
            Table::from_options(columns("n INT"), &options.into_iter().collect()),
            &[format, "files take"],
        );
    }
}
