use flott_runtime::Result;
use flott_table::RowKind;
use flott_table::types::{Kind, Timestamp, Value};
use serde_json::{Value as Json, json};

use super::{Table, assert_fails, text};

fn stock(format: &str, options: &[(&str, &str)]) -> Table {
    Table::new(format, &[("sku", Kind::STRING), ("units", Kind::Int)], options)
}

fn instant(millis: i64) -> Value {
    Value::Timestamp(Timestamp::from_millis(millis))
}

/// The values are those that Flink's documentation gives each key.
#[track_caller]
fn check_metadata(mut table: Table, message: &str, expected: &[(&str, Value)]) {
    let known = table.format.metadata();
    let position = |key| table.schema.len() + known.iter().position(|field| field.name == key).unwrap();
    table.request.columns = expected.iter().map(|&(key, _)| position(key)).collect();
    let expected: Vec<_> = expected.iter().map(|(_, value)| value.clone()).collect();
    assert_eq!(table.read(message).unwrap(), [expected.clone(), expected]);
}

#[test]
fn debezium_has_metadata() {
    let message =
        r#"{"schema":{"a": 1},"payload":{"before":{},"after":{},"op":"u","ts_ms":9,"source":{"ts_ms":8}}}"#;
    let expected = [
        ("source.properties", Value::Map(vec![(text("ts_ms"), text("8"))])),
        ("schema", text(r#"{"a":1}"#)),
        ("ingestion-timestamp", instant(9)),
        ("source.timestamp", instant(8)),
        ("source.table", Value::Null),
    ];
    check_metadata(stock("debezium-json", &[("debezium-json.schema-include", "true")]), message, &expected);
    let message = r#"{"before":{},"after":{},"op":"u","source":{"db":"d","schema":"s","table":"t"}}"#;
    let expected =
        [("source.database", text("d")), ("source.schema", text("s")), ("source.table", text("t"))];
    check_metadata(stock("debezium-json", &[]), message, &expected);
}

#[test]
fn canal_has_metadata() {
    let message = r#"{"data":[{},{}],"type":"INSERT","database":"d","table":"t","es":1,"ts":2,"pkNames":["sku"],"sqlType":{"sku":12}}"#;
    let expected = [
        ("database", text("d")),
        ("table", text("t")),
        ("sql-type", Value::Map(vec![(text("sku"), Value::Integer(12))])),
        ("pk-names", Value::Array(vec![text("sku")])),
        ("event-timestamp", instant(1)),
        ("ingestion-timestamp", instant(2)),
    ];
    check_metadata(stock("canal-json", &[]), message, &expected);
}

#[test]
fn maxwell_has_metadata() {
    let message = r#"{"data":{},"old":{},"type":"update","database":"d","table":"t","ts":2,"primary_key_columns":["sku"]}"#;
    let expected = [
        ("database", text("d")),
        ("table", text("t")),
        ("primary-key-columns", Value::Array(vec![text("sku")])),
        ("ingestion-timestamp", instant(2000)),
    ];
    check_metadata(stock("maxwell-json", &[]), message, &expected);
}

#[test]
fn golden_gate_has_metadata() {
    let message = r#"{"before":{},"after":{},"op_type":"U","table":"S.T","primary_keys":["sku"],"op_ts":"1970-01-01 00:00:01.002000","current_ts":"1970-01-01T00:00:03.004005"}"#;
    let expected = [
        ("table", text("S.T")),
        ("primary-keys", Value::Array(vec![text("sku")])),
        ("event-timestamp", instant(1002)),
        ("ingestion-timestamp", Value::Timestamp(Timestamp::from_ticks(3_004_005, 6))),
    ];
    for standard in ["SQL", "ISO-8601"] {
        check_metadata(
            stock("ogg-json", &[("ogg-json.timestamp-format.standard", standard)]),
            message,
            &expected,
        );
    }
}

#[test]
fn golden_gate_change_without_its_rows_is_a_bad_record() {
    for (message, words) in [
        (r#"{"op_type":"U","after":{}}"#, "REPLICA IDENTITY"),
        (r#"{"op_type":"D","before":null}"#, "\"before\""),
        (r#"{"op_type":"T"}"#, "IGNORETRUNCATES"),
        (r#"{"op_type":"X"}"#, "\"X\""),
    ] {
        assert_fails(stock("ogg-json", &[]).decode([message]), &[words]);
        let lenient = stock("ogg-json", &[("ogg-json.ignore-parse-errors", "true")]);
        assert!(lenient.decode([message, ""]).unwrap().is_empty());
    }
}

#[test]
fn each_row_of_a_canal_update_has_its_own_changed_columns() {
    let table = stock("canal-json", &[]);
    let message = r#"{"type":"UPDATE","old":[{"units":null},{"sku":"c"}],"data":[{"sku":"a","units":1},{"sku":"b","units":2}]}"#;
    let batch = table.decode([message]).unwrap();
    let [one, two] = [1, 2].map(Value::Integer);
    let expected = [[text("a"), Value::Null], [text("a"), one], [text("c"), two.clone()], [text("b"), two]];
    assert_eq!(table.rows(&batch), expected);
    assert_eq!(batch.kinds().unwrap(), [RowKind::UpdateBefore, RowKind::UpdateAfter].repeat(2));
}

#[test]
fn debezium_with_a_schema_names_the_option() {
    let message = r#"{"schema":{},"payload":{"after":{},"op":"c"}}"#;
    assert_fails(stock("debezium-json", &[]).read(message), &["\"op\"", "'debezium-json.schema-include'"]);
}

fn read_value(format: &str, kind: Kind, value: Json) -> Result<Value> {
    let message = match format {
        "debezium-json" => json!({ "op": "c", "after": { "x": value } }),
        "canal-json" => json!({ "type": "INSERT", "data": [{ "x": value }] }),
        _ => json!({ "type": "insert", "data": { "x": value } }),
    };
    Ok(Table::new(format, &[("x", kind)], &[]).read(message.to_string())?.remove(0).remove(0))
}

/// 2024-03-05 is the day 19,787, and its 10:00 UTC is this.
const MORNING: i64 = (19_787 * 24 + 10) * 3_600_000;

#[test]
fn a_one_is_true_and_other_numbers_are_no_booleans() {
    for format in ["debezium-json", "canal-json", "maxwell-json"] {
        let values = json!([1, "1", "t", true, 0, "0", "FALSE", null]);
        let mut expected = [true, true, true, true, false, false, false].map(Value::Boolean).to_vec();
        expected.push(Value::Null);
        let read = read_value(format, Kind::array(Kind::Boolean.nullable()), values).unwrap();
        assert_eq!(read, Value::Array(expected));
        for value in [json!(2), json!("AQ==")] {
            assert_fails(read_value(format, Kind::Boolean, value), &["column `x`", "not a valid BOOLEAN"]);
        }
    }
}

#[test]
fn debeziums_values_are_read_where_their_meaning_is_certain() {
    let micros = Value::Timestamp(Timestamp { millis: MORNING + 123, nanos: 456_000 });
    for (kind, value, expected) in [
        (Kind::Date, json!(19_787), Value::Date(19_787)),
        (Kind::Date, json!(-1), Value::Date(-1)),
        (Kind::Date, json!("2024-03-05Z"), Value::Date(19_787)),
        (Kind::Time(3), json!("10:00:00.5Z"), Value::Time(36_000_500)),
        (Kind::Timestamp(3), json!("2024-03-05T10:00:00"), instant(MORNING)),
        (Kind::TimestampLtz(6), json!("2024-03-05T10:00:00.123456Z"), micros),
        (Kind::TimestampLtz(3), json!("2024-03-05T06:30:00-03:30"), instant(MORNING)),
        (Kind::Decimal(10, 3), json!({ "scale": 2, "value": "B9A=" }), Value::Decimal(20_000)),
        (Kind::Decimal(10, 2), json!("1234"), Value::Decimal(123_400)),
    ] {
        assert_eq!(read_value("debezium-json", kind, value).unwrap(), expected);
    }
}

#[test]
fn debeziums_other_values_name_the_setting_that_helps() {
    for (kind, value, remedy) in [
        (Kind::Date, json!(MORNING), "value.converter.schemas.enable"),
        (Kind::Time(3), json!(36_000_000), "value.converter.schemas.enable"),
        (Kind::Timestamp(6), json!(MORNING * 1000), "value.converter.schemas.enable"),
        (Kind::Timestamp(3), json!("2024-03-05T10:00:00Z"), "TIMESTAMP_LTZ"),
        (Kind::Decimal(10, 2), json!("B9A="), "decimal.handling.mode"),
    ] {
        assert_fails(read_value("debezium-json", kind, value), &["column `x`", remedy]);
    }
    assert_fails(read_value("maxwell-json", Kind::Date, json!(19_787)), &["not a valid DATE"]);
}

#[test]
fn each_debezium_message_is_read_by_its_own_schema() {
    let read = |kind, fields: &[(&Json, Json)]| {
        let message = |(schema, value): &(&Json, Json)| {
            let field = json!({ "field": "x", "type": "array", "items": schema });
            let schema = json!({ "fields": [{ "field": "after", "fields": [field] }] });
            json!({ "schema": schema, "payload": { "op": "c", "after": { "x": [value] } } }).to_string()
        };
        let columns = [("x", Kind::array(Kind::nullable(kind)))];
        let table = Table::new("debezium-json", &columns, &[("debezium-json.schema-include", "true")]);
        table.decode(fields.iter().map(message)).map(|batch| table.rows(&batch).concat())
    };
    let alone = |value| Value::Array(vec![value]);
    let [millis, micros, nanos, iso, time, year] =
        ["Timestamp", "MicroTimestamp", "NanoTimestamp", "IsoTimestamp", "MicroTime", "Year"]
            .map(|name| json!({ "name": format!("io.debezium.time.{name}") }));
    let timestamps = [
        (&millis, json!(MORNING)),
        (&micros, json!(MORNING * 1000)),
        (&micros, json!(MORNING * 1000)),
        (&nanos, json!(MORNING * 1_000_000)),
        (&iso, json!("2024-03-05T10:00:00Z")),
    ];
    assert_eq!(read(Kind::Timestamp(3), &timestamps).unwrap(), vec![alone(instant(MORNING)); 5]);
    assert_eq!(read(Kind::Time(3), &[(&time, json!(1_500_000))]).unwrap(), [alone(Value::Time(1500))]);
    assert_fails(read(Kind::Date, &[(&millis, json!(0))]), &["is a TIMESTAMP"]);
    assert_fails(read(Kind::Date, &[(&year, json!(2024))]), &["not a valid DATE"]);

    // "1234" is the bytes D7 6D F8.
    let decimal = json!({ "name": "org.apache.kafka.connect.data.Decimal", "parameters": { "scale": "2" } });
    let decimals = [(&decimal, json!("B9A=")), (&decimal, json!("1234")), (&decimal, json!(1.5))];
    let expected = [2000, 0xD76DF8 - (1 << 24), 150].map(|digits| alone(Value::Decimal(digits)));
    assert_eq!(read(Kind::Decimal(10, 2), &decimals).unwrap(), expected);
    assert_fails(read(Kind::Double, &decimals[1..2]), &["declare the column as DECIMAL"]);
}

#[test]
fn messages_that_change_no_row_are_passed_over() {
    let with_schema = stock("debezium-json", &[("debezium-json.schema-include", "true")]);
    for (table, messages) in [
        (stock("debezium-json", &[]), vec!["null", r#"{"op":"m","message":{}}"#]),
        (with_schema, vec!["null", r#"{"schema":null,"payload":null}"#]),
        (
            stock("canal-json", &[]),
            vec![r#"{"type":"ALTER","sql":"ALTER TABLE t ADD c INT"}"#, r#"{"type":"QUERY"}"#],
        ),
        (
            stock("maxwell-json", &[]),
            vec![r#"{"type":"bootstrap-start","data":{}}"#, r#"{"type":"table-alter"}"#],
        ),
    ] {
        assert!(table.decode(messages).unwrap().is_empty());
    }
    let rows = stock("maxwell-json", &[]).read(r#"{"type":"bootstrap-insert","data":{"sku":"a"}}"#);
    assert_eq!(rows.unwrap(), [[text("a"), Value::Null]]);
}

#[test]
fn a_truncate_names_the_setting_that_leaves_it_out() {
    for (format, message, setting) in [
        ("debezium-json", r#"{"op":"t"}"#, "skipped.operations"),
        ("canal-json", r#"{"type":"TRUNCATE"}"#, "filter.query.ddl"),
        ("canal-json", r#"{"type":"ALTER","sql":"alter table t drop  partition p"}"#, "filter.query.ddl"),
        ("maxwell-json", r#"{"type":"table-drop"}"#, "output_ddl"),
    ] {
        assert_fails(stock(format, &[]).read(message), &["removes rows", setting]);
    }
}
