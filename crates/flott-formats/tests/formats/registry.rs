//! `avro-confluent`, against a registry on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flott_formats::Format;
use flott_runtime::Result;
use flott_table::types::{Kind, Timestamp, Value};
use serde_json::{Value as Json, json};

use super::avro::{long, record, sized};
use super::{Rows, Table, assert_fails, fields, file_system, text};

/// Gives `schema` for any id, and the id 1 for any schema, once it has said "not found" `denials` times.
fn registry(schema: Json, denials: &Arc<AtomicUsize>) -> String {
    let (listener, denials) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::clone(denials));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let length =
                head.filter_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok()).sum();
            stream.read_exact(&mut vec![0; length]).unwrap();
            let (status, reply) =
                match denials.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)) {
                    Ok(_) => (404, json!({ "error_code": 40403, "message": "Schema not found" })),
                    Err(_) => (200, json!({ "id": 1, "schema": schema.to_string() })),
                };
            write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{reply}").unwrap();
        }
    });
    url
}

fn table(url: &str, columns: &[(&str, Kind)], declared: Option<&Json>) -> Table {
    let declared = declared.map(Json::to_string);
    let mut options = vec![("avro-confluent.url", url), ("avro-confluent.subject", "s")];
    options.extend(declared.as_deref().map(|schema| ("avro-confluent.schema", schema)));
    let options = options.into_iter().chain([("format", "avro-confluent")]).collect();
    let schema = fields(columns).collect();
    Table::of_format(Format::of_messages(&options, "format", &schema, &file_system()).unwrap(), schema)
}

fn message(record: &[Vec<u8>]) -> Vec<u8> {
    [b"\0\0\0\0\x01", &record.concat()[..]].concat()
}

fn read(table: &Table, record: &[Vec<u8>]) -> Result<Rows> {
    Ok(table.rows(&table.decode([message(record)])?))
}

fn numbers(url: &str) -> Table {
    table(url, &[("n", Kind::BigInt)], None)
}

fn schema_of_numbers() -> Json {
    record(json!([{ "name": "n", "type": "long" }]))
}

#[test]
fn a_registry_that_lags_is_asked_again() {
    let lagging = registry(schema_of_numbers(), &Arc::new(2.into()));
    assert_eq!(read(&numbers(&lagging), &[long(7)]).unwrap(), [[Value::Integer(7)]]);
    let [stuck, current] =
        [usize::MAX, 0].map(|times| registry(schema_of_numbers(), &Arc::new(times.into())));
    assert_eq!(read(&numbers(&format!("{stuck},{current}")), &[long(7)]).unwrap(), [[Value::Integer(7)]]);
}

#[test]
fn a_schema_that_was_not_found_is_read_once_it_is_there() {
    let denials = Arc::new(AtomicUsize::new(usize::MAX));
    let table = numbers(&registry(schema_of_numbers(), &denials));
    let mut decoder = table.format.message_decoder("the queue", &table.request).unwrap();
    assert_fails(decoder.push(&message(&[long(1)])), &["no schema 1"]);
    denials.store(0, Ordering::SeqCst);
    // Requests for one id are a fifth of a second apart.
    std::thread::sleep(std::time::Duration::from_millis(250));
    decoder.push(&message(&[long(2)])).unwrap();
    assert_eq!(table.rows(&decoder.finish().unwrap()), [[Value::Integer(2)]]);
}

#[test]
fn a_declared_schema_adds_defaults_aliases_and_symbols() {
    let price = |scale| json!({ "type": "bytes", "logicalType": "decimal", "precision": 64, "scale": scale });
    let written = json!({ "type": "record", "name": "Value", "namespace": "my-server.shop", "fields": [
        { "name": "old name", "type": "int", "default": null },
        { "name": "price", "type": price(2) },
        { "name": "suit", "type": { "type": "enum", "name": "suit", "symbols": ["A", "B"] } },
    ]});
    let declared = |default| {
        record(json!([
            { "name": "id", "aliases": ["old name"], "type": "long" },
            { "name": "price", "type": price(4) },
            { "name": "suit", "type": { "type": "enum", "name": "suit", "symbols": ["A", "Z"], "default": "Z" } },
            { "name": "tags", "type": ["null", { "type": "array", "items": "string" }], "default": default },
        ]))
    };
    let tags = Kind::array(Kind::STRING.nullable());
    let columns =
        [("id", Kind::BigInt), ("price", Kind::Decimal(20, 4)), ("suit", Kind::STRING), ("tags", tags)];
    let url = registry(written, &Arc::default());
    let read =
        |default| read(&table(&url, &columns, Some(&declared(default))), &[long(7), sized(&[100]), long(1)]);
    let expected = [Value::Integer(7), Value::Decimal(10_000), text("Z"), Value::Array(vec![text("new")])];
    assert_eq!(read(json!(["new"])).unwrap(), [expected]);
    assert_fails(read(json!(5)), &["tags", "no default of its type"]);
}

#[test]
fn rows_are_written_in_the_declared_schemas_types() {
    let price = json!({ "type": "fixed", "name": "f", "size": 3, "logicalType": "decimal", "precision": 6, "scale": 3 });
    let declared = json!({ "type": "record", "name": "Value", "namespace": "my-server.shop", "fields": [
        { "name": "id", "type": ["double", "long", "null"] },
        { "name": "price", "type": price },
        { "name": "at", "type": { "type": "long", "logicalType": "timestamp-micros" } },
        { "name": "suit", "type": { "type": "enum", "name": "suit", "symbols": ["A", "B"] } },
    ]});
    let columns = [
        ("id", Kind::BigInt),
        ("price", Kind::Decimal(9, 2)),
        ("at", Kind::Timestamp(3)),
        ("suit", Kind::STRING),
    ];
    let table = table(&registry(json!(null), &Arc::default()), &columns, Some(&declared));
    let write = |id, price, suit| {
        let row = vec![id, Value::Decimal(price), Value::Timestamp(Timestamp::from_millis(2)), text(suit)];
        let mut written = Vec::new();
        let mut encoder = table.format.message_encoder()?;
        encoder.encode(&table.batch(&[row]), |bytes| written = bytes.to_vec()).map(|()| written)
    };
    let expected = message(&[long(1), long(7), vec![255, 255, 246], long(2000), long(1)]);
    assert_eq!(write(Value::Integer(7), -1, "B").unwrap(), expected);
    assert_eq!(write(Value::Null, 1, "A").unwrap(), message(&[long(2), vec![0, 0, 10], long(2000), long(0)]));
    assert_fails(write(Value::Null, 100_000, "A"), &["column `price`", "does not fit"]);
    assert_fails(write(Value::Null, 1, "C"), &["column `suit`", "'C' does not fit"]);
}
