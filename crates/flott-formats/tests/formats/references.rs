//! `protobuf-confluent` and `json-confluent`, and schemas that refer to others. Bytes follow Confluent's wire format.

use flott_runtime::Result;
use serde_json::{Value as Json, json};

use super::mock_registry::MockRegistry;
use super::notation::hex;
use super::{Table, assert_fails};

/// Each reference has its name, and the subject whose first version it is.
fn schema(ty: &str, subject: &str, text: impl ToString, references: &[(&str, &str)]) -> Json {
    let reference =
        |(name, subject): &(&str, &str)| json!({ "name": name, "subject": subject, "version": 1 });
    let references: Json = references.iter().map(reference).collect();
    json!({ "schemaType": ty, "subject": subject, "schema": text.to_string(), "references": references })
}

fn proto(subject: &str, text: &str, references: &[(&str, &str)]) -> Json {
    schema("PROTOBUF", subject, format!("syntax = \"proto3\"; {text}"), references)
}

fn table(registry: &MockRegistry, format: &str, columns: &str, options: &[(&str, &str)]) -> Result<Table> {
    Table::of_messages(format, columns, &[&[("url", &*registry.url), ("subject", "s")], options].concat())
}

fn framed(id: u32, record: &str) -> String {
    format!("00{id:08x}{record}")
}

#[test]
fn each_protobuf_message_is_read_with_the_schema_that_wrote_it() {
    let registry = MockRegistry::start([
        proto("s", "message User { uint32 id = 1; }", &[]),
        proto("s", "message User { optional string name = 1; int64 id = 2; }", &[]),
        proto("s", "message User { string id = 1; }", &[]),
        json!({ "schema": "\"int\"" }),
    ]);
    let users = |columns, options| table(&registry, "protobuf-confluent", columns, options).unwrap();
    let messages =
        [framed(1, "00 08ffffffff0f"), framed(2, "00 0a0141 1002"), framed(2, "00"), framed(1, "0200 0803")];
    let table = users("id BIGINT, name STRING", &[]);
    assert_eq!(table.values(&messages).unwrap(), json!([[u32::MAX, null], [2, "A"], [0, null], [3, null]]));
    let with_defaults = users("name STRING", &[("read-default-values", "true")]);
    assert_eq!(with_defaults.values(&[framed(2, "00")]).unwrap(), json!([[""]]));

    assert_fails(table.values(&[framed(3, "00")]), &["`id`", "needs STRING", "schema 3"]);
    assert_fails(table.values(&[framed(4, "00")]), &["schema 4 is for the format 'avro-confluent'"]);
    assert_fails(table.values(&["0801"]), &["zero byte"]);
    assert_fails(users("name STRING NOT NULL", &[]).values(&[framed(1, "00")]), &["`name`", "no such field"]);
}

#[test]
fn message_indexes_count_the_messages_that_the_text_declares() {
    let text = "message A { int32 n = 1; } message B { map<string, int32> m = 1; message C { int32 n = 2; }
        message DEntry { option map_entry = true; string key = 1; int32 value = 2; } message E { int32 n = 3; } }";
    let registry = MockRegistry::start([proto("s", text, &[])]);
    let numbers = |options| table(&registry, "protobuf-confluent", "n INT", options).unwrap();
    let read = |indexes: &str| numbers(&[]).values(&[framed(1, &format!("{indexes} 0801 1002 1803"))]);
    for (indexes, n) in [("00", json!(1)), ("0202", Json::Null), ("040200", json!(2)), ("040204", json!(3))] {
        assert_eq!(read(indexes).unwrap(), json!([[n]]), "{indexes}");
    }
    for indexes in ["0204", "01", "0201", "feffffff0f"] {
        assert_fails(read(indexes), &["name no message of schema 1"]);
    }
    let declared = format!("syntax = \"proto3\"; {text}");
    let options = [("schema", &*declared), ("message-name", "B.E")];
    let nested = table(&registry, "protobuf-confluent", "n INT", &options).unwrap();
    assert_eq!(nested.insert(json!([5])).unwrap(), framed(1, "0402041805"));
    assert_eq!(nested.values(&[framed(1, "0402041805")]).unwrap(), json!([[5]]));
    assert_fails(nested.values(&[framed(1, "000801")]), &["is a A", "'message-name'"]);
}

#[test]
fn an_enums_default_does_not_displace_another_member_of_its_oneof() {
    let text = "syntax = \"proto3\"; enum State { UNKNOWN = 0; } message A { oneof one { State b = 2; string a = 1; } }";
    let registry = MockRegistry::start([proto("s", text, &[])]);
    let either = table(&registry, "protobuf-confluent", "a STRING, b STRING", &[("schema", text)]).unwrap();
    assert!(either.insert(json!(["x", "UNKNOWN"])).unwrap().ends_with("000a0178"));
}

#[test]
fn protobuf_imports_come_from_references() {
    let order = r#"import "shop/price.proto"; import "unit.proto"; import "google/protobuf/timestamp.proto";
        import "confluent/meta.proto";
        message Order { Price price = 1 [(confluent.field_meta) = { doc: "gross" }]; google.protobuf.Timestamp at = 2; }"#;
    let registry = MockRegistry::start([
        proto("unit.proto", "enum Unit { EUR = 0; USD = 1; }", &[]),
        proto(
            "shop/price.proto",
            r#"import "unit.proto"; message Price { Unit unit = 1; }"#,
            &[("unit.proto", "unit.proto")],
        ),
        proto("s", order, &[("shop/price.proto", "shop/price.proto"), ("unit.proto", "unit.proto")]),
        proto("lost", "", &[("gone.proto", "gone")]),
        proto("loop", "", &[("loop.proto", "loop")]),
    ]);
    let (columns, declared) =
        ("price ROW<unit STRING>, at ROW<seconds BIGINT>", format!("syntax = \"proto3\"; {order}"));
    let orders = table(&registry, "protobuf-confluent", columns, &[("schema", &declared)]).unwrap();
    let message = framed(3, "000a02080112020807");
    assert_eq!(orders.values(&[&message]).unwrap(), json!([[["USD"], [7]]]));
    let written = orders.insert(json!([["USD"], [7]])).unwrap();
    let mut references = registry.newest()["references"].as_array().unwrap().clone();
    references.sort_by_key(|reference| reference["name"].to_string());
    assert_eq!(
        json!(references),
        proto("", "", &[("shop/price.proto", "shop/price.proto"), ("unit.proto", "unit.proto")])["references"]
    );
    assert_eq!(written[10..], message[10..]);

    // Neither is the fault of a record.
    let tolerant =
        table(&registry, "protobuf-confluent", columns, &[("ignore-parse-errors", "true")]).unwrap();
    assert_fails(tolerant.values(&[framed(4, "00")]), &["schema 4", "version 1 of the subject 'gone'"]);
    assert_fails(tolerant.values(&[framed(5, "00")]), &["schema 5", "circle"]);
}

#[test]
fn a_sink_registers_the_protobuf_schema_of_its_table() {
    let registry = MockRegistry::start([]);
    let columns = "id BIGINT NOT NULL, n INT, tags ARRAY<STRING>, parts MAP<INT, ROW<at ROW<x DOUBLE>>>";
    let sink = table(&registry, "protobuf-confluent", columns, &[]).unwrap();
    let rows = [json!([1, 0, ["a"], [[2, [null]]]]), json!([0, null, null, null])];
    let messages = rows.clone().map(|row| sink.insert(row).unwrap());
    assert_eq!(messages, [framed(1, "00080110001a0161220408021200"), framed(1, "00")]);
    assert_eq!(sink.values(&messages).unwrap(), json!(rows));
    let registered = registry.newest();
    assert_eq!([&registered["schemaType"], &registered["subject"]], ["PROTOBUF", "s"]);
    assert_eq!(
        registered["schema"].as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" "),
        "syntax = \"proto3\"; message Record { int64 id = 1; optional int32 n = 2; repeated string tags = 3; \
         map<int32, Row4> parts = 4; message Row4 { Row1 at = 1; message Row1 { optional double x = 1; } } }"
    );

    let encoder = |columns| table(&registry, "protobuf-confluent", columns, &[])?.format.message_encoder();
    assert_fails(encoder("a;b INT"), &["`a;b`", "a Protobuf name"]);
    assert_fails(encoder("grid ARRAY<ARRAY<INT>>"), &["`grid`", "no type for"]);
    assert_fails(encoder("at TIMESTAMP(3)"), &["at", "Protobuf lacks"]);
}

#[test]
fn avro_types_come_from_references() {
    let record = |name: &str, fields| json!({ "type": "record", "name": name, "fields": fields });
    let registry = MockRegistry::start([
        schema(
            "AVRO",
            "unit",
            json!({ "type": "enum", "name": "shop.Unit", "symbols": ["EUR", "USD"] }),
            &[],
        ),
        schema(
            "AVRO",
            "price",
            record("shop.Price", json!([{ "name": "unit", "type": "Unit" }])),
            &[("shop.Unit", "unit")],
        ),
        schema(
            "AVRO",
            "s",
            record(
                "Order",
                json!([{ "name": "price", "type": "shop.Price" }, { "name": "paid", "type": "shop.Unit" }]),
            ),
            &[("shop.Price", "price"), ("shop.Unit", "unit")],
        ),
    ]);
    let orders = table(&registry, "avro-confluent", "price ROW<unit STRING>, paid STRING", &[]).unwrap();
    assert_eq!(orders.values(&[framed(3, "0200")]).unwrap(), json!([[["USD"], "EUR"]]));
}

#[test]
fn a_json_schema_tells_the_units_of_connects_numbers() {
    let titled =
        |title: &str| json!({ "oneOf": [{ "type": "null" }, { "type": "integer", "title": title }] });
    let object = |properties| json!({ "type": "object", "properties": properties });
    let price =
        json!({ "title": "org.apache.kafka.connect.data.Decimal", "connect.parameters": { "scale": "2" } });
    let registry = MockRegistry::start([
        schema(
            "JSON",
            "types",
            json!({ "definitions": { "at": titled("io.debezium.time.MicroTimestamp"), "self": { "$ref": "#/definitions/self" } } }),
            &[],
        ),
        schema(
            "JSON",
            "s",
            object(json!({ "at": titled("org.apache.kafka.connect.data.Timestamp"), "price": price })),
            &[],
        ),
        schema(
            "JSON",
            "s",
            object(
                json!({ "at": { "$ref": "types.json#/definitions/at" }, "price": { "$ref": "types.json#/definitions/self" } }),
            ),
            &[("types.json", "types")],
        ),
        schema("JSON", "s", object(json!({})), &[]),
    ]);
    let table = table(&registry, "json-confluent", "at TIMESTAMP_LTZ(3), price DECIMAL(9, 2)", &[]).unwrap();
    let message = |id, text: &str| framed(id, &hex(text.as_bytes()));
    let messages = [
        message(2, r#"{"at": 5000, "price": "B9A="}"#),
        message(3, r#"{"at": 5000, "price": 1.5}"#),
        message(2, r#"{"at": 7}"#),
        message(4, r#"{"at": "1970-01-01T01:00:01+01:00", "other": []}"#),
    ];
    assert_eq!(table.values(&messages).unwrap(), json!([[5000, 2000], [5, 150], [7, null], [1000, null]]));
    assert_fails(table.values(&[message(4, r#"{"at": 5000}"#)]), &["`at`", "'5000'"]);
    assert_fails(table.values(&[message(4, "{} {}")]), &["message 1"]);
}

#[test]
fn a_sink_registers_the_json_schema_of_its_table() {
    let registry = MockRegistry::start([]);
    let sink =
        table(&registry, "json-confluent", "id INT NOT NULL, tags ARRAY<STRING NOT NULL>", &[]).unwrap();
    let message = sink.insert(json!([1, ["a"]])).unwrap();
    assert_eq!(message, framed(1, &hex(br#"{"id":1,"tags":["a"]}"#)));
    assert_eq!(sink.values(&[message]).unwrap(), json!([[1, ["a"]]]));
    let registered = registry.newest();
    assert_eq!(registered["schemaType"], "JSON");
    let tags = json!({ "oneOf": [{ "type": "null" }, { "type": "array", "items": { "type": "string" } }] });
    let schema: Json = serde_json::from_str(registered["schema"].as_str().unwrap()).unwrap();
    assert_eq!(schema["properties"], json!({ "id": { "type": "integer" }, "tags": tags }));
    assert_fails(
        table(&registry, "json-confluent", "id INT", &[("schema", "{")]),
        &["json-confluent.schema"],
    );
}
