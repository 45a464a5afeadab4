//! `protobuf` and `debezium-avro-confluent` against what Flink made of the cases in `fixtures/messages`.
//!
//! Flink has read back each message that it wrote, and ours must have the same bytes, so Flink reads ours too.

use flott_runtime::{Result, Settings};
use flott_table::RowKind;
use serde_json::{Value as Json, json};

use super::Table;
use super::mock_registry::MockRegistry;
use super::notation::bytes;

pub(super) fn fixture(name: &str) -> String {
    format!("{}/tests/formats/fixtures/messages/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub(super) fn with_jar() -> Settings {
    let mut settings = Settings::default();
    settings.set("pipeline.jars", format!("file://{}", fixture("messages.jar")));
    settings
}

/// Each case, with what Flink made of it.
fn cases() -> Vec<(Json, Json)> {
    let [cases, answers] =
        ["cases.json", "flink.jsonl"].map(|name| std::fs::read_to_string(fixture(name)).unwrap());
    let cases: Vec<Json> = serde_json::from_str(&cases).unwrap();
    assert_eq!(cases.len(), answers.lines().count());
    cases.into_iter().zip(answers.lines().map(|line| serde_json::from_str(line).unwrap())).collect()
}

fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn check(case: &Json, flink: &Json, table: Result<Table>) {
    let name = &case["name"];
    let table = match table {
        Ok(table) => table,
        Err(error) => {
            return assert!(
                flink["read"].is_null() && error.message().contains("column `"),
                "{name}: {error}"
            );
        }
    };
    assert!(!flink["read"].is_null(), "{name}: Flink refuses it");
    for (row, expected) in items(&case["write"]).iter().zip(items(&flink["written"])) {
        let kinds = [RowKind::Insert, RowKind::UpdateBefore, RowKind::UpdateAfter, RowKind::Delete];
        let kind = kinds.into_iter().find(|kind| row[0] == kind.as_str()).unwrap();
        assert_eq!(json!(table.message(kind, &row[1]).ok()), *expected, "{name}: writing {row}");
    }

    let written = items(&flink["written"]).iter().zip(items(&flink["reread"])).filter(|it| !it.0.is_null());
    let given = items(&case["read"]).iter().map(|pair| &pair[1]).zip(items(&flink["read"]));
    let messages: Vec<_> = written.chain(given).map(|(hex, rows)| (hex.as_str().unwrap(), rows)).collect();
    for &(message, expected) in &messages {
        match table.decode([bytes(message)]) {
            Ok(batch) => assert_eq!(table.changes(&batch), *expected, "{name}: reading {message}"),
            Err(error) => assert!(expected.is_null(), "{name}: reading {message}: {error}"),
        }
    }

    // In one batch and in the next, no message leaves a trace in another.
    let mut decoder = table.format.message_decoder("the queue", &table.request).unwrap();
    for order in [messages.clone(), messages.iter().rev().copied().collect()] {
        for (message, expected) in &order {
            assert_eq!(decoder.push(&bytes(message)).is_err(), expected.is_null());
        }
        let expected: Json = order.iter().flat_map(|(_, rows)| items(rows)).cloned().collect();
        assert_eq!(table.changes(&decoder.finish().unwrap()), expected, "{name}: all together");
    }
}

/// `file_of` gives the schema file of a class, unless it is to be taken from the jar.
fn check_protobuf(file_of: impl Fn(&str) -> Option<&'static str>) {
    for (case, flink) in cases().iter().filter(|(case, _)| case["class"].is_string()) {
        let class = case["class"].as_str().unwrap();
        let file = file_of(class).map(fixture);
        let given = case["options"].as_object().into_iter().flatten();
        let mut options: Vec<_> = given.map(|(key, value)| (key.as_str(), value.as_str().unwrap())).collect();
        options.push(("message-class-name", class));
        options.extend(file.as_deref().map(|file| ("schema-file", file)));
        let settings = if file.is_some() { Settings::default() } else { with_jar() };
        check(
            case,
            flink,
            Table::with_settings("protobuf", case["columns"].as_str().unwrap(), &options, settings),
        );
    }
}

#[test]
fn protobuf_from_a_jar_is_flinks() {
    check_protobuf(|_| None);
}

#[test]
fn protobuf_from_a_proto_file_is_flinks() {
    check_protobuf(|class| {
        Some(if class.starts_with("old.") { "proto/old_style.proto" } else { "proto/order.proto" })
    });
}

#[test]
fn protobuf_from_a_descriptor_set_is_flinks() {
    check_protobuf(|class| (!class.starts_with("old.")).then_some("order.desc"));
}

#[test]
fn debezium_avro_is_flinks() {
    for (case, flink) in cases().iter().filter(|(case, _)| case["class"].is_null()) {
        let known = items(&case["schemas"]).iter().map(|schema| json!({ "schema": schema.to_string() }));
        let registry = MockRegistry::start(known);
        let open = |more: &[(&str, &str)]| {
            let options = [&[("url", &*registry.url), ("subject", "s")], more].concat();
            Table::of_messages("debezium-avro-confluent", case["columns"].as_str().unwrap(), &options)
        };
        check(case, flink, open(&[]));
        if let Some(flinks) = flink.get("registered") {
            let mut ours: Json = serde_json::from_str(registry.newest()["schema"].as_str().unwrap()).unwrap();
            split_names(&mut ours, "");
            assert_eq!(ours, *flinks);
            // Flink's schema, once declared, gets the next id.
            let declared = open(&[("schema", &flinks.to_string())]).unwrap();
            let message = declared.insert(case["write"][0][1].clone()).unwrap();
            assert_eq!(
                message,
                flink["written"][0].as_str().unwrap().replacen("0000000001", "0000000002", 1)
            );
        }
    }
}

/// Spells full names as Java does, with a namespace where it changes.
fn split_names(schema: &mut Json, outer: &str) {
    let mut namespace = outer.to_owned();
    if schema["type"] == "record" {
        let full_name = schema["name"].as_str().unwrap().to_owned();
        let (own, name) = full_name.rsplit_once('.').unwrap();
        (schema["name"], namespace) = (name.into(), own.to_owned());
        if own != outer {
            schema["namespace"] = own.into();
        }
    }
    match schema {
        Json::Array(items) => items.iter_mut().for_each(|item| split_names(item, &namespace)),
        Json::Object(members) => members.values_mut().for_each(|member| split_names(member, &namespace)),
        _ => {}
    }
}
