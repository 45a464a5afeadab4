//! Decodes the same records as messages in JSON and in Protobuf, as the Kafka source does, and compares the speeds.
//!
//! `cargo run --release -p flott-formats --features protobuf --example decode_speed [RECORDS]`

use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use flott_files::FileSystem;
use flott_formats::{DecodeRequest, Format};
use flott_runtime::Result;
use flott_table::types::{Field, Kind, Schema, Value};
use flott_table::{ChangeBatch, Row};

const BATCH_ROWS: usize = 4096;
const ROUNDS: usize = 7;

const PROTO: &str = r#"syntax = "proto3";
message Bid {
  int64 auction = 1; int64 bidder = 2; int64 price = 3; string channel = 4; string url = 5; int64 date_time = 6;
  string extra = 7;
}
message Address { string street = 1; string city = 2; int32 zip = 3; double latitude = 4; double longitude = 5; }
message Customer { int64 id = 1; string name = 2; string email = 3; bool verified = 4; Address address = 5; }
message Item { string sku = 1; int32 quantity = 2; double price = 3; }
enum Status { NEW = 0; PAID = 1; SHIPPED = 2; }
message Order {
  int64 id = 1; Status status = 2; Customer customer = 3; Address shipping = 4; repeated Item items = 5;
  repeated string tags = 6; repeated int32 scores = 7; map<string, string> labels = 8; int64 created = 9;
  int64 updated = 10; double total = 11; bool gift = 12; string note = 13;
}"#;

fn fields<const N: usize>(columns: [(&str, Kind); N]) -> impl Iterator<Item = Field> {
    columns.into_iter().map(|(name, kind)| Field::new(name, kind.nullable()))
}

fn bid() -> Schema {
    use Kind::BigInt;
    let text = Kind::STRING;
    let numbers = fields([("auction", BigInt), ("bidder", BigInt), ("price", BigInt)]);
    numbers
        .chain(fields([
            ("channel", text.clone()),
            ("url", text.clone()),
            ("date_time", BigInt),
            ("extra", text),
        ]))
        .collect()
}

fn order() -> Schema {
    use Kind::{BigInt, Boolean, Double, Int};
    const TEXT: Kind = Kind::STRING;
    let array = |element: Kind| Kind::array(element.nullable());
    let address = Kind::row(fields([
        ("street", TEXT),
        ("city", TEXT),
        ("zip", Int),
        ("latitude", Double),
        ("longitude", Double),
    ]));
    let customer = [
        ("id", BigInt),
        ("name", TEXT),
        ("email", TEXT),
        ("verified", Boolean),
        ("address", address.clone()),
    ];
    fields([
        ("id", BigInt),
        ("status", TEXT),
        ("customer", Kind::row(fields(customer))),
        ("shipping", address),
        ("items", array(Kind::row(fields([("sku", TEXT), ("quantity", Int), ("price", Double)])))),
        ("tags", array(TEXT)),
        ("scores", array(Int)),
        ("labels", Kind::map(TEXT.nullable(), TEXT.nullable())),
        ("created", BigInt),
        ("updated", BigInt),
        ("total", Double),
        ("gift", Boolean),
        ("note", TEXT),
    ])
    .collect()
}

/// No array or map is empty, since Protobuf would read it as `NULL`.
fn value(name: &str, kind: &Kind, random: &mut Rng) -> Value {
    let count = random.usize(1..5);
    match (kind, name) {
        (Kind::Boolean, _) => Value::Boolean(random.bool()),
        (Kind::Int, _) => Value::Integer(random.i64(0..1000)),
        (Kind::BigInt, "date_time" | "created" | "updated") => {
            Value::Integer(1_700_000_000_000 + random.i64(0..1 << 30))
        }
        (Kind::BigInt, _) => Value::Integer(random.i64(0..1_000_000)),
        (Kind::Double, _) => Value::Float(f64::from(random.i32(0..100_000)) / 100.0),
        (Kind::Row(fields), _) => Value::Row(values(fields, random)),
        (Kind::Array(element), _) => {
            Value::Array((0..count).map(|_| value(name, &element.kind, random)).collect())
        }
        (Kind::Map(_, item), _) => Value::Map(
            (0..count)
                .map(|at| (Value::String(format!("key{at}")), value(name, &item.kind, random)))
                .collect(),
        ),
        (_, "status") => Value::String(["NEW", "PAID", "SHIPPED"][random.usize(..3)].to_owned()),
        _ => {
            let length = if matches!(name, "url" | "extra" | "note") {
                random.usize(50..80)
            } else {
                random.usize(4..20)
            };
            Value::String((0..length).map(|_| random.lowercase()).collect())
        }
    }
}

fn values(fields: &[Field], random: &mut Rng) -> Vec<Value> {
    fields.iter().map(|field| value(&field.name, &field.ty.kind, random)).collect()
}

/// One format's messages.
struct Topic {
    format: Format,
    request: DecodeRequest,
    messages: Vec<Vec<u8>>,
}

impl Topic {
    fn new(options: &[(&str, &str)], schema: &Schema, batch: &ChangeBatch) -> Result<Self> {
        let format = Format::of_messages(
            &options.iter().copied().collect(),
            "format",
            schema,
            &FileSystem::default(),
        )?;
        let mut messages = Vec::new();
        format.message_encoder()?.encode(batch, |message| messages.push(message.to_vec()))?;
        Ok(Self {
            format,
            request: DecodeRequest { columns: (0..schema.len()).collect(), ..Default::default() },
            messages,
        })
    }

    /// Returns how long it took.
    fn decode(&self, mut take: impl FnMut(ChangeBatch)) -> Result<Duration> {
        let (mut decoder, start) = (self.format.message_decoder("the topic", &self.request)?, Instant::now());
        for messages in self.messages.chunks(BATCH_ROWS) {
            (0..).zip(messages).try_for_each(|(offset, message)| decoder.push_at(offset, message))?;
            take(decoder.finish()?);
        }
        Ok(start.elapsed())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let records = std::env::args().nth(1).map_or(Ok(200_000), |count| count.parse())?;
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("records.proto").display().to_string();
    std::fs::write(&file, PROTO)?;
    for (name, schema) in [("Bid", bid()), ("Order", order())] {
        let random = &mut Rng::with_seed(1);
        let rows: Vec<_> = (0..records).map(|_| Row::insert(values(&schema, random))).collect();
        let batch = ChangeBatch::of_rows(&rows, &schema)?;
        let protobuf =
            [("format", "protobuf"), ("protobuf.schema-file", &file), ("protobuf.message-class-name", name)];
        let topics =
            [Topic::new(&[("format", "json")], &schema, &batch)?, Topic::new(&protobuf, &schema, &batch)?];

        let mut decoded = [Vec::new(), Vec::new()];
        for (topic, batches) in topics.iter().zip(&mut decoded) {
            topic.decode(|batch| batches.push(batch.into_columns()))?;
        }
        assert!(decoded[0] == decoded[1], "JSON and Protobuf give different batches of {name}");
        drop((rows, decoded));

        let mut best = [Duration::MAX; 2];
        for _ in 0..ROUNDS {
            for (topic, best) in topics.iter().zip(&mut best) {
                *best = topic.decode(|batch| drop(black_box(batch)))?.min(*best);
            }
        }
        for (topic, time) in topics.iter().zip(best) {
            let bytes = topic.messages.iter().map(Vec::len).sum::<usize>() / records.max(1);
            let rate = records as f64 / time.as_secs_f64() / 1e6;
            println!(
                "{name:<5} {:<8} {bytes:>4} bytes a record {rate:>6.2} million records/s",
                topic.format.name()
            );
        }
        println!("{name:<5} Protobuf is {:.2} times as fast as JSON", best[0].div_duration_f64(best[1]));
    }
    Ok(())
}
