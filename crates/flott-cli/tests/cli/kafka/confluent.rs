//! The formats of a Schema Registry, against one that keeps its schemas in memory.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rdkafka::Message;
use serde_json::{Value, json};

use super::*;

/// `user:secret`.
const AUTHORIZATION: &str = "authorization: Basic dXNlcjpzZWNyZXQ=";

/// The path under which each schema was registered, and the request. Ids count from one.
type Schemas = Arc<Mutex<Vec<(String, Value)>>>;

struct Registry {
    url: String,
    schemas: Schemas,
}

impl Registry {
    /// Every other request fails, as on a server that is overloaded.
    fn start(known: &[Value]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let schemas = Arc::new(Mutex::new(
            known.iter().map(|schema| (String::new(), json!({ "schema": schema.to_string() }))).collect(),
        ));
        let registry =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), schemas: Arc::clone(&schemas) };
        std::thread::spawn(move || {
            listener
                .incoming()
                .enumerate()
                .for_each(|(count, stream)| serve(&stream.unwrap(), &schemas, count % 2 == 0));
        });
        registry
    }

    fn options(&self, prefix: &str) -> String {
        format!(
            "'{prefix}format' = 'avro-confluent', '{prefix}avro-confluent.url' = '{}',
             '{prefix}avro-confluent.basic-auth.user-info' = 'user:secret'",
            self.url
        )
    }
}

fn serve(mut stream: &TcpStream, schemas: &Schemas, is_overloaded: bool) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    let (path, mut schemas) = (head[0].split(' ').nth(1).unwrap(), schemas.lock().unwrap());
    let (status, reply) = if is_overloaded {
        (503, json!({}))
    } else if !head.iter().any(|line| line == AUTHORIZATION) {
        (401, json!({ "error_code": 401, "message": "Unauthorized" }))
    } else if let Some(id) = path.strip_prefix("/schemas/ids/") {
        match schemas.get(id.parse::<usize>().unwrap() - 1) {
            Some((_, schema)) => (200, schema.clone()),
            None => (404, json!({ "error_code": 40403, "message": "Schema not found" })),
        }
    } else {
        schemas.push((path.to_owned(), serde_json::from_slice(&body).unwrap()));
        (200, json!({ "id": schemas.len() }))
    };
    write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{reply}").unwrap();
}

fn record(fields: Value) -> Value {
    json!({ "type": "record", "name": "user", "fields": fields })
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn each_record_is_read_with_the_schema_that_wrote_it() {
    let (id, name) = (json!({ "name": "id", "type": "int" }), json!({ "name": "name", "type": "string" }));
    let registry =
        Registry::start(&[record(json!([id])), record(json!([name, { "name": "x", "type": "long" }, id]))]);
    let topic = Topic::new(1);
    topic.send(0, &[&b"\0\0\0\0\x01\x02"[..], b"\0\0\0\0\x02\x06Ada\x54\x04", b"\0\0\0\0\x01\x06"]);
    let script = |more: &str| {
        table("t", "id BIGINT, name STRING", &topic, &format!("{}, {WHOLE}{more}", registry.options("")))
            + "SELECT * FROM t;"
    };
    check_rows(&script(""), &["+I[1, null]", "+I[2, Ada]", "+I[3, null]"]);
    let with_default = record(
        json!([{ "name": "id", "type": "long" }, { "name": "name", "type": "string", "default": "nobody" }]),
    );
    let declared = script(&format!(", 'avro-confluent.schema' = '{with_default}'"));
    check_rows(&declared, &["+I[1, nobody]", "+I[2, Ada]", "+I[3, nobody]"]);

    // A registry that turns the job away is no fault of the records.
    let refused = script(", 'dead-letter.path' = 'dead'").replace("user:secret", "user:wrong");
    check_failure(run(&refused), &[&registry.url, "401"]);
    topic.send(0, &[b"\0\0\0\0\x09\x02"]);
    check_failure(run(&script("")), &["offset 3", "no schema 9"]);
    topic.send(0, &["{}"]);
    topic.remove_before(4);
    check_failure(run(&script("")), &["offset 4", "zero byte"]);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn a_sink_registers_its_schemas_under_the_topics_subjects() {
    let (registry, topic) = (Registry::start(&[]), Topic::new(1));
    let declared = record(json!([
        { "name": "id", "type": ["int", "null"] },
        { "name": "suit", "type": { "type": "enum", "name": "suit", "symbols": ["CLUBS", "HEARTS"] } },
    ]));
    let options = format!(
        "{}, {}, 'key.fields' = 'id', 'value.avro-confluent.schema' = '{declared}', {WHOLE}",
        registry.options("key."),
        registry.options("value.")
    );
    let ddl = table("t", "id INT, suit STRING", &topic, &options);
    check_rows(&format!("{ddl} INSERT INTO t VALUES (3, 'HEARTS'); SELECT * FROM t;"), &["+I[3, HEARTS]"]);
    let record = topic.records().remove(0);
    assert_eq!(record.key().unwrap(), b"\0\0\0\0\x01\x02\x06");
    assert_eq!(record.payload().unwrap(), b"\0\0\0\0\x02\x00\x06\x02");
    let schemas = registry.schemas.lock().unwrap().clone();
    assert_eq!(schemas[0].0, format!("/subjects/{}-key/versions", topic.name));
    assert_eq!(
        schemas[1],
        (format!("/subjects/{}-value/versions", topic.name), json!({ "schema": declared.to_string() }))
    );
    check_failure(
        run(&format!("{ddl} INSERT INTO t VALUES (4, 'STARS');")),
        &["does not fit the declared schema"],
    );
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn every_format_of_a_registry_reads_what_it_wrote() {
    for format in ["protobuf-confluent", "json-confluent", "debezium-avro-confluent"] {
        let (registry, topic) = (Registry::start(&[]), Topic::new(2));
        let options = format!("{}, {WHOLE}", registry.options("").replace("avro-confluent", format));
        let script = table("t", "n INT, s STRING", &topic, &options)
            + "INSERT INTO t VALUES (0, 'a'), (CAST(NULL AS INT), 'é'); SELECT * FROM t;";
        check_rows(&script, &["+I[0, a]", "+I[null, é]"]);
        assert_eq!(registry.schemas.lock().unwrap()[0].0, format!("/subjects/{}-value/versions", topic.name));
    }
}
