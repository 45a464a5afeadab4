use fastrand::Rng;
use flott_table::types::{Kind, Parts, Value};
use serde_json::{Value as Json, json};

use super::{Rows, Table, assert_fails, fields, text};

fn ids(options: &[(&str, &str)]) -> Table {
    Table::new("json", &[("id", Kind::Int)], options)
}

fn numbers(numbers: &[i64]) -> Rows {
    numbers.iter().map(|&number| vec![Value::Integer(number)]).collect()
}

fn columns() -> Vec<(&'static str, Kind)> {
    let inner = Kind::row(fields(&[("n", Kind::BigInt), ("tags", Kind::array(Kind::STRING.nullable()))]));
    vec![
        ("n", Kind::BigInt),
        ("na", Kind::Double),
        ("a name of more than sixteen bytes", Kind::STRING),
        ("é\"", Kind::Boolean),
        ("row", inner.clone()),
        ("rows", Kind::array(inner.nullable())),
    ]
}

fn random_json(random: &mut Rng, kind: &Kind) -> Json {
    match kind {
        _ if random.u8(..8) == 0 => Json::Null,
        Kind::BigInt => json!(random.i64(..) >> random.u32(..64)),
        Kind::Double => json!(f64::from(random.i32(..)) / 64.0),
        Kind::Boolean => json!(random.bool()),
        Kind::Array(element) => (0..random.usize(..4)).map(|_| random_json(random, &element.kind)).collect(),
        Kind::Row(fields) => {
            let mut members: Vec<_> =
                fields.iter().map(|field| (field.name.as_str(), field.ty.kind.clone())).collect();
            members
                .push(("unused", Kind::array(Kind::row(super::fields(&[("n", Kind::STRING)])).nullable())));
            if random.bool() {
                random.shuffle(&mut members);
                members.pop();
            }
            members.iter().map(|(name, kind)| (*name, random_json(random, kind))).collect()
        }
        _ => {
            let characters = ['a', 'b', ' ', '"', '\\', '/', '\n', '\u{1}', 'é', '😀', '}'];
            json!(
                (0..random.usize(..30))
                    .map(|_| characters[random.usize(..characters.len())])
                    .collect::<String>()
            )
        }
    }
}

fn model(json: &Json, kind: &Kind) -> Value {
    match (json, kind) {
        (Json::Array(elements), Kind::Array(element)) => {
            Value::Array(elements.iter().map(|json| model(json, &element.kind)).collect())
        }
        (Json::Object(_), Kind::Row(fields)) => {
            Value::Row(fields.iter().map(|field| model(&json[&field.name], &field.ty.kind)).collect())
        }
        (Json::Number(number), Kind::Double) => Value::Float(number.as_f64().unwrap()),
        (Json::Number(number), _) => Value::Integer(number.as_i64().unwrap()),
        (Json::Bool(truth), _) => Value::Boolean(*truth),
        (Json::String(string), _) => text(string),
        _ => Value::Null,
    }
}

fn random_records(seed: u64, count: usize) -> (Vec<Json>, Rows) {
    let mut random = Rng::with_seed(seed);
    let kind = Kind::row(fields(&columns()));
    let records: Vec<_> = std::iter::repeat_with(|| random_json(&mut random, &kind))
        .filter(Json::is_object)
        .take(count)
        .collect();
    let row = |record: &Json| columns().iter().map(|(name, kind)| model(&record[name], kind)).collect();
    let rows = records.iter().map(row).collect();
    (records, rows)
}

#[test]
fn decoder_agrees_with_serde_json() {
    let table = Table::new("json", &columns(), &[]);
    let (records, rows) = random_records(1, 1000);
    let spell = |(index, record): (usize, &Json)| match index % 3 {
        0 => format!("{record:#}").replace('é', "\\u00e9").replace('😀', "\\uD83D\\ude00"),
        _ => record.to_string(),
    };
    assert_eq!(table.rows(&table.decode(records.iter().enumerate().map(spell)).unwrap()), rows);
}

/// A decoder learns from the records before, so each record is also read by a new one.
#[test]
fn earlier_records_change_nothing() {
    let inner = Kind::row(fields(&[("n", Kind::Int), ("at", Kind::Timestamp(3))]));
    let columns = [("n", Kind::BigInt), ("s", Kind::STRING), ("row", inner)];
    let shapes = [
        r#"{"n":#,"s":#,"row":{"n":#,"at":@},"more":#}"#,
        r#"{"n":#,"s":#,"row":null,"more":{"n":#,"s":{}}}"#,
        r#"{"n": #, "n": #, "row": {}} "#,
        r#"{"row":#}"#,
    ];
    let values =
        ["7", "-12345678901", "2147483648", "01", "1.5", "null", "\"8\"", "\"\\u0039\"", "{}", "[1", " 3"];
    let times = ["00:00:00", "00:00:59.25", "00:00:60", "00:00", "24:00:00", "24:00:01", "00:00:01Z"];
    let mut random = Rng::with_seed(7);
    for options in
        [&[][..], &[("json.ignore-parse-errors", "true")], &[("json.fail-on-missing-field", "true")]]
    {
        let table = Table::new("json", &columns, options);
        let mut decoder = table.format.message_decoder("the queue", &table.request).unwrap();
        let mut expected = Rows::new();
        for step in 0..1500 {
            let mut record = shapes[random.usize(..40).saturating_sub(36).max(step % 2)].to_owned();
            while record.contains('#') {
                record = record.replacen('#', values[random.usize(..150).saturating_sub(139)], 1);
            }
            let time = times[random.usize(..60).saturating_sub(53)];
            let record = record.replace('@', &format!("\"2024-02-29 {time}\""));
            let alone = table.decode([&record]).map(|batch| expected.extend(table.rows(&batch)));
            assert_eq!(decoder.push(record.as_bytes()).is_ok(), alone.is_ok(), "{record}");
        }
        assert_eq!(table.rows(&decoder.finish().unwrap()), expected);
        assert!(expected.len() > 800, "{}", expected.len());
    }
}

/// Flink reads a string as the value that it spells, which here is always the long way.
#[test]
fn numbers_and_booleans_are_read_as_in_quotes() {
    let mut random = Rng::with_seed(8);
    for kind in [Kind::Double, Kind::Float, Kind::Decimal(9, 3), Kind::Decimal(38, 20), Kind::Boolean] {
        let columns = [("value", kind.clone()), ("list", Kind::array(kind.clone().nullable()))];
        let table = Table::new("json", &columns, &[("json.ignore-parse-errors", "true")]);
        let mut spell = || match kind {
            Kind::Boolean => random.bool().to_string(),
            _ => {
                let whole = random.i64(..) >> random.u32(..64);
                let fraction: String = (0..random.usize(1..22)).map(|_| random.digit(10)).collect();
                [
                    whole.to_string(),
                    format!("{whole}.{fraction}"),
                    format!("-0.{fraction}"),
                    format!("{whole}e-9"),
                ][random.usize(..4)]
                .clone()
            }
        };
        let values = Vec::from_iter((0..1000).map(|_| spell()));
        let [bare, quoted] = ["", "\""].map(|quote| {
            let record =
                |value| format!(r#"{{"value":{quote}{value}{quote},"list":[{quote}{value}{quote}]}}"#);
            table.rows(&table.decode(values.iter().map(record)).unwrap())
        });
        assert_eq!(bare, quoted, "{kind}");
        assert!(bare.iter().filter(|row| row[0] != Value::Null).count() > 300, "{kind}");
    }
}

#[test]
fn objects_that_are_not_read_may_have_ever_new_names() {
    let table = ids(&[]);
    let records = (0..9000).map(|id| format!(r#"{{"labels":{{"name {id}":{{"{id}":1}}}},"id":{id}}}"#));
    assert_eq!(table.rows(&table.decode(records).unwrap()), numbers(&Vec::from_iter(0..9000)));
}

#[test]
fn fields_that_are_not_read_are_still_checked() {
    let mut table =
        Table::new("json", &[("row", Kind::row(fields(&[("n", Kind::Int), ("s", Kind::STRING)])))], &[]);
    table.request.parts = Parts::All.of_field(1).of_field(0);
    let good = "{\"row\":{\"n\":1,\"s\":\"a\"}}\n".repeat(2);
    assert_eq!(table.read(&good).unwrap(), vec![vec![Value::Row(vec![Value::Null, text("a")])]; 2]);
    assert_fails(table.read(good + "{\"row\":{\"n\":\"x\",\"s\":\"a\"}}"), &["line 3", "column `row.n`"]);
}

#[test]
fn encoder_agrees_with_serde_json() {
    let table = Table::new("json", &columns(), &[]);
    let (_, rows) = random_records(2, 300);
    let written = String::from_utf8(table.write(&rows, 64).unwrap()).unwrap();
    let kind = Kind::row(fields(&columns()));
    let read = written.lines().map(|line| model(&serde_json::from_str(line).unwrap(), &kind));
    assert!(read.eq(rows.into_iter().map(Value::Row)));
}

#[test]
fn skipped_members_are_checked_as_serde_json_checks_them() {
    let table = ids(&[]);
    let mut random = Rng::with_seed(3);
    let mut refused = 0;
    for record in random_records(4, 3000).0 {
        let mut characters: Vec<char> = record.to_string().chars().collect();
        let at = random.usize(1..characters.len() - 1);
        characters.splice(
            at..at + random.usize(..2),
            random.choice("{}[],:\"\\0-.en ".chars().collect::<Vec<_>>()),
        );
        let damaged = String::from_iter(characters);
        // Flink reads the first value and ignores the rest, unless that holds another.
        let mut values = serde_json::Deserializer::from_str(&damaged).into_iter::<serde::de::IgnoredAny>();
        let valid = values.next().unwrap().is_ok() && !damaged[values.byte_offset()..].contains(['{', '[']);
        assert_eq!(table.decode([&damaged]).is_ok(), valid, "{damaged}");
        refused += usize::from(!valid);
    }
    assert!((500..2500).contains(&refused), "{refused}");
}

#[test]
fn record_that_is_cut_off_leaves_nothing_in_the_next() {
    let table = Table::new("json", &columns(), &[("json.ignore-parse-errors", "true")]);
    let (records, rows) = random_records(5, 400);
    let mut random = Rng::with_seed(6);
    let messages = records.iter().zip(records.iter().rev()).flat_map(|(good, other)| {
        let other = other.to_string().into_bytes();
        [other[..random.usize(1..other.len())].to_vec(), good.to_string().into_bytes()]
    });
    assert_eq!(table.rows(&table.decode(messages).unwrap()), rows);
    assert_eq!(table.request.losses.skipped().get(), 400);
}

#[test]
fn every_split_size_gives_the_same_rows() {
    let table = ids(&[]);
    let file = table.file("\u{FEFF}{\"id\":1}\r\n\n[{\"id\":2},{\"id\":3}]\n{\"é\":0,\"id\":4}");
    for size in 1..=file.size() {
        assert_eq!(table.read_in_pieces(&file, size, 1).unwrap(), numbers(&[1, 2, 3, 4]));
    }
}

#[test]
fn nesting_stops_at_a_thousand_levels() {
    let nested = |levels| format!("{}1{}", "{\"deep\":".repeat(levels), "}".repeat(levels));
    for table in [ids(&[]), Table::new("json", &[("deep", Kind::STRING)], &[])] {
        assert_eq!(table.read(nested(1000)).unwrap().len(), 1);
        assert_fails(table.read(nested(1001)), &["line 1", "deeper than 1000"]);
        assert_fails(table.read(format!("{{\"deep\":{}", "[".repeat(1_000_000))), &["deeper than 1000"]);
    }
}

#[test]
fn bad_value_names_the_nested_column() {
    let table = Table::new("json", &columns(), &[]);
    assert_fails(
        table.read("{}\n{\"row\":{\"n\":\"many\"}}"),
        &["line 2 (byte 3)", "column `row.n`", "'many'"],
    );
    assert_fails(table.read("{\"n\":[1, 2]}"), &["column `n`", "'[1, 2]'", "BIGINT"]);
}

#[test]
fn second_value_on_a_line_is_not_lost_in_silence() {
    assert_fails(ids(&[]).read("{\"id\":1} {\"id\":2}"), &["one JSON value on a line"]);
}

#[test]
fn values_span_lines_on_request() {
    let pretty = "[\n {\"s\": \"}\\\"\",\n  \"id\": 1},\n {\"id\": 2, \"o\": {}}\n]\n{\"id\": 3}";
    assert_fails(ids(&[]).read(pretty), &["'json.multi-line' = 'true'"]);
    let table = ids(&[("json.multi-line", "true")]);
    assert_eq!(table.read_in_pieces(&table.file(pretty), 5, 1).unwrap(), numbers(&[1, 2, 3]));
    assert_fails(table.read("[\n{\"id\": 1},\n"), &["ends inside an array"]);
    assert_fails(table.read("[1, 2]"), &["expected a JSON object"]);
}
