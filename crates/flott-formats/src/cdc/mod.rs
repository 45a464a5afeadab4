//! Change data as JSON: `debezium-json`, `canal-json`, `maxwell-json` and `ogg-json`.

mod changes;
pub(super) mod connect;
mod envelope;
mod values;

use std::sync::Arc;

use fancy_regex::Regex;
use flott_runtime::{Error, Result};

use self::changes::{Changes, Metadata};
use self::envelope::Envelope;
#[cfg(feature = "avro")]
pub(super) use self::envelope::debezium_changes;
pub(super) use self::values::WrittenField;
use super::fault::{Fault, Parsed, utf8};
use super::json::{Cursor, JsonStyle, RowWriter, Rules};
use super::records::{RecordDecoder, RecordEncoder};
use super::{Codec, check_types, keys_that_are_not_strings};
use flott_table::types::{Field, Kind, Schema};
use flott_table::{ChangeBatch, TableOptions};

struct ChangeData {
    schema: Schema,
    envelope: Envelope,
    metadata: Vec<Metadata>,
    rules: Rules,
    style: JsonStyle,
}

pub(super) fn debezium(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    let with_schema = options.flag(&format!("{prefix}schema-include"))?.unwrap_or(false);
    let payload = |path: &str| format!("{}{path}", if with_schema { "payload." } else { "" });
    let strings = Kind::map(Kind::STRING.nullable(), Kind::STRING.nullable());
    let metadata = vec![
        Metadata::new("schema", "schema", Kind::STRING),
        Metadata::time("ingestion-timestamp", &payload("ts_ms"), 1),
        Metadata::time("source.timestamp", &payload("source.ts_ms"), 1),
        Metadata::new("source.database", &payload("source.db"), Kind::STRING),
        Metadata::new("source.schema", &payload("source.schema"), Kind::STRING),
        Metadata::new("source.table", &payload("source.table"), Kind::STRING),
        Metadata::new("source.properties", &payload("source"), strings),
    ];
    create(options, prefix, schema, Envelope::Debezium { with_schema }, metadata)
}

pub(super) fn canal(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    let pattern = |name| {
        let whole = |text: &str| Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$"))).ok();
        options.parsed(&format!("{prefix}{name}.include"), "a regular expression", whole)
    };
    let metadata = vec![
        Metadata::new("database", "database", Kind::STRING),
        Metadata::new("table", "table", Kind::STRING),
        Metadata::new("sql-type", "sqlType", Kind::map(Kind::STRING.nullable(), Kind::Int.nullable())),
        Metadata::new("pk-names", "pkNames", Kind::array(Kind::STRING.nullable())),
        Metadata::time("ingestion-timestamp", "ts", 1),
        Metadata::time("event-timestamp", "es", 1),
    ];
    let include = Box::new([pattern("database")?, pattern("table")?]);
    create(options, prefix, schema, Envelope::Canal { include }, metadata)
}

pub(super) fn maxwell(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    let metadata = vec![
        Metadata::new("database", "database", Kind::STRING),
        Metadata::new("table", "table", Kind::STRING),
        Metadata::new("primary-key-columns", "primary_key_columns", Kind::array(Kind::STRING.nullable())),
        Metadata::time("ingestion-timestamp", "ts", 1000),
    ];
    create(options, prefix, schema, Envelope::Maxwell, metadata)
}

pub(super) fn ogg(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    let metadata = vec![
        Metadata::new("table", "table", Kind::STRING),
        Metadata::new("primary-keys", "primary_keys", Kind::array(Kind::STRING.nullable())),
        Metadata::new("ingestion-timestamp", "current_ts", Kind::TimestampLtz(6)),
        Metadata::new("event-timestamp", "op_ts", Kind::TimestampLtz(6)),
    ];
    create(options, prefix, schema, Envelope::GoldenGate, metadata)
}

fn create(
    options: &TableOptions,
    prefix: &str,
    schema: &Schema,
    envelope: Envelope,
    metadata: Vec<Metadata>,
) -> Result<Arc<dyn Codec>> {
    check_types(prefix.trim_end_matches('.'), schema, keys_that_are_not_strings)?;
    let (rules, style) = (Rules::from_options(options, prefix)?, JsonStyle::from_options(options, prefix)?);
    Ok(Arc::new(ChangeData { schema: schema.clone(), envelope, metadata, rules, style }))
}

impl Codec for ChangeData {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        let metadata = columns.iter().filter_map(|column| column.checked_sub(self.schema.len()));
        let metadata = metadata.map(|index| self.metadata[index].clone());
        let is_debezium = matches!(self.envelope, Envelope::Debezium { .. });
        let written = if is_debezium { WrittenField::Undescribed } else { WrittenField::Plain };
        let changes = Changes::new(self.rules, &self.schema, &written, metadata);
        Ok(Box::new(ChangeDecoder { envelope: self.envelope.clone(), changes }))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        let envelopes = match self.envelope {
            Envelope::Debezium { with_schema: true } => {
                return Err(Error::invalid("'debezium-json.schema-include' = 'true' is only for reading"));
            }
            Envelope::Debezium { .. } if self.style.omit_null_fields => {
                [[r#"{"before":"#, r#","op":"d"}"#], [r#"{"after":"#, r#","op":"c"}"#]]
            }
            Envelope::Debezium { .. } => [
                [r#"{"before":"#, r#","after":null,"op":"d"}"#],
                [r#"{"before":null,"after":"#, r#","op":"c"}"#],
            ],
            Envelope::Canal { .. } => {
                [[r#"{"data":["#, r#"],"type":"DELETE"}"#], [r#"{"data":["#, r#"],"type":"INSERT"}"#]]
            }
            Envelope::Maxwell => {
                [[r#"{"data":"#, r#","type":"delete"}"#], [r#"{"data":"#, r#","type":"insert"}"#]]
            }
            Envelope::GoldenGate if self.style.omit_null_fields => {
                [[r#"{"before":"#, r#","op_type":"D"}"#], [r#"{"after":"#, r#","op_type":"I"}"#]]
            }
            Envelope::GoldenGate => [
                [r#"{"before":"#, r#","after":null,"op_type":"D"}"#],
                [r#"{"before":null,"after":"#, r#","op_type":"I"}"#],
            ],
        };
        Ok(Box::new(RowWriter::new(&self.schema, self.style.clone(), envelopes)))
    }

    fn carries_changes(&self) -> bool {
        true
    }

    fn ignores_errors(&self) -> Option<bool> {
        Some(self.rules.ignore_errors)
    }

    fn metadata(&self) -> Vec<Field> {
        self.metadata.iter().map(Metadata::field).collect()
    }
}

struct ChangeDecoder {
    envelope: Envelope,
    changes: Changes,
}

impl RecordDecoder for ChangeDecoder {
    fn decode(&mut self, record: &[u8]) -> Parsed<Option<Fault>> {
        self.decode_text(utf8(record)?, record.len())
    }

    fn decode_text(&mut self, text: &str, length: usize) -> Parsed<Option<Fault>> {
        let mut message = Cursor::new(&text[..length]);
        // A tombstone is an empty message, which Kafka's tools print as `null`.
        if message.peek().is_none() || text[..length].trim_ascii() == "null" {
            return Ok(None);
        }
        self.changes.add_message(message, |changes| self.envelope.read(message, changes))
    }

    fn rows(&self) -> usize {
        self.changes.rows()
    }

    fn finish(&mut self) -> ChangeBatch {
        self.changes.finish()
    }
}
