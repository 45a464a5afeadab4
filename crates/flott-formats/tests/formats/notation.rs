//! Columns as in SQL, rows as JSON and bytes in hexadecimal, as `fixtures/messages/RecordMessages.java` has them.

use flott_runtime::Result;
use flott_table::types::{Field, Kind, Schema, Type, Value};
use flott_table::{ChangeBatch, RowKind};
use serde_json::{Value as Json, json};

use super::Table;

pub(super) fn columns(text: &str) -> Schema {
    let field = |text: &str| {
        let (name, ty) = text.split_once(' ').unwrap();
        Field::new(name.trim_matches('`'), parse_type(ty))
    };
    parts(text).into_iter().map(field).collect()
}

/// What lies between the outermost commas.
fn parts(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_outer_comma = |character| {
        depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
        depth == 0 && character == ','
    };
    text.split(is_outer_comma).map(str::trim).collect()
}

fn parse_type(text: &str) -> Type {
    if let Some(nullable) = text.strip_suffix(" NOT NULL") {
        return parse_type(nullable).with_nullable(false);
    }
    let (name, inner) =
        text.split_once(['<', '(']).map_or((text, ""), |(name, rest)| (name, &rest[..rest.len() - 1]));
    let kind = match (name, &parts(inner)[..]) {
        ("BOOLEAN", _) => Kind::Boolean,
        ("TINYINT", _) => Kind::TinyInt,
        ("SMALLINT", _) => Kind::SmallInt,
        ("INT", _) => Kind::Int,
        ("BIGINT", _) => Kind::BigInt,
        ("FLOAT", _) => Kind::Float,
        ("DOUBLE", _) => Kind::Double,
        ("STRING", _) => Kind::STRING,
        ("BYTES", _) => Kind::BYTES,
        ("DATE", _) => Kind::Date,
        ("TIMESTAMP", [digits]) => Kind::Timestamp(digits.parse().unwrap()),
        ("TIMESTAMP_LTZ", [digits]) => Kind::TimestampLtz(digits.parse().unwrap()),
        ("DECIMAL", [precision, scale]) => Kind::Decimal(precision.parse().unwrap(), scale.parse().unwrap()),
        ("ARRAY", [element]) => Kind::array(parse_type(element)),
        ("MAP", [key, value]) => Kind::map(parse_type(key), parse_type(value)),
        ("ROW", _) => Kind::row(columns(inner).iter().cloned()),
        _ => panic!("unknown type {text}"),
    };
    kind.nullable()
}

pub(super) fn bytes(hex: &str) -> Vec<u8> {
    let digits = hex.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat()
}

fn to_value(json: &Json, kind: &Kind) -> Value {
    let items = || json.as_array().unwrap().iter();
    match kind {
        _ if json.is_null() => Value::Null,
        Kind::Boolean => Value::Boolean(json.as_bool().unwrap()),
        Kind::Float | Kind::Double => Value::Float(json.as_f64().unwrap()),
        Kind::Date => Value::Date(json.as_i64().unwrap() as i32),
        Kind::VarChar(_) => Value::String(json.as_str().unwrap().to_owned()),
        Kind::VarBinary(_) => Value::Binary(bytes(json.as_str().unwrap())),
        Kind::Array(element) => Value::Array(items().map(|item| to_value(item, &element.kind)).collect()),
        Kind::Map(key, value) => Value::Map(
            items().map(|pair| (to_value(&pair[0], &key.kind), to_value(&pair[1], &value.kind))).collect(),
        ),
        Kind::Row(fields) => {
            Value::Row(items().zip(fields.iter()).map(|(it, field)| to_value(it, &field.ty.kind)).collect())
        }
        _ => Value::Integer(json.as_i64().unwrap()),
    }
}

/// A timestamp is its milliseconds, and a decimal its digits.
fn to_json(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Boolean(value) => json!(value),
        Value::Integer(value) | Value::Interval(value) => json!(value),
        Value::Float(value) => json!(value),
        Value::Decimal(digits) => json!(*digits as i64),
        Value::Date(value) | Value::Time(value) => json!(value),
        Value::Timestamp(time) => json!(time.millis),
        Value::String(text) => json!(text),
        Value::Binary(bytes) => json!(hex(bytes)),
        Value::Array(items) | Value::Row(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => {
            entries.iter().map(|(key, value)| json!([to_json(key), to_json(value)])).collect()
        }
        other => panic!("no notation for {other:?}"),
    }
}

impl Table {
    /// Each row as its kind and its values.
    pub(super) fn changes(&self, batch: &ChangeBatch) -> Json {
        let change = |(at, row)| json!([batch.kind(at).as_str(), to_json(&Value::Row(row))]);
        self.rows(batch).into_iter().enumerate().map(change).collect()
    }

    /// The values of the rows of some messages.
    pub(super) fn values(&self, messages: &[impl AsRef<str>]) -> Result<Json> {
        let batch = self.decode(messages.iter().map(|message| bytes(message.as_ref())))?;
        Ok(self.rows(&batch).into_iter().map(|row| to_json(&Value::Row(row))).collect())
    }

    /// The message of one row.
    pub(super) fn message(&self, kind: RowKind, row: &Json) -> Result<String> {
        let values = self.schema.types().enumerate().map(|(at, ty)| to_value(&row[at], &ty.kind));
        let batch = ChangeBatch::changes(self.batch(&[values.collect()]).into_columns(), vec![kind]);
        let mut message = String::new();
        self.format.message_encoder()?.encode(&batch, |bytes| message = hex(bytes))?;
        Ok(message)
    }

    pub(super) fn insert(&self, row: Json) -> Result<String> {
        self.message(RowKind::Insert, &row)
    }
}
