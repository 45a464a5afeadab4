//! `json-confluent`: JSON objects, each with the id of its JSON Schema in a registry.
//!
//! Values are read as `json` reads them, and are not validated. The writer's schema tells only what the text cannot: the
//! unit of a number that Kafka Connect or Debezium wrote for a date or a time, and the scale of a decimal in Base64.

use std::sync::Arc;

use flott_runtime::Result;
use flott_table::types::{Kind, Schema};
use flott_table::{ChangeBatch, TableOptions};

use super::schema::{JsonSchema, of_table};
use super::{Cursor, JsonRowReader, JsonStyle, JsonTarget, RowWriter, Rules};
use crate::fault::{Fault, Parsed, utf8};
use crate::records::{RecordDecoder, RecordEncoder};
use crate::registry::{RegisteredSchema, SchemaType, Subject, Versions};
use crate::{Codec, check_types, keys_that_are_not_strings};

struct ConfluentJson {
    schema: Schema,
    subject: Subject,
    rules: Rules,
    style: JsonStyle,
}

pub(crate) fn create(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    check_types("json-confluent", schema, keys_that_are_not_strings)?;
    let subject = Subject::from_options(options, prefix)?;
    if let Some(Err(why)) = subject.declared.as_deref().map(serde_json::from_str::<serde_json::Value>) {
        return Err(subject.bad_schema(why));
    }
    let rules = Rules { through_tree: false, ..Rules::from_options(options, prefix)? };
    let style = JsonStyle::from_options(options, prefix)?;
    Ok(Arc::new(ConfluentJson { schema: schema.clone(), subject, rules, style }))
}

impl Codec for ConfluentJson {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        let fields = self.schema.project(columns);
        Ok(Box::new(ConfluentJsonDecoder {
            versions: self.subject.versions(SchemaType::Json),
            current: None,
            reader: JsonRowReader::new(self.rules, &fields),
            target: JsonTarget::row(&fields),
            rows: 0,
        }))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        let text = self.subject.declared.clone().unwrap_or_else(|| of_table(&self.schema).to_string());
        let rows = RowWriter::new(&self.schema, self.style.clone(), Default::default());
        self.subject.encoder(RegisteredSchema::new(SchemaType::Json, text), rows)
    }

    fn ignores_errors(&self) -> Option<bool> {
        Some(self.rules.ignore_errors)
    }

    fn instead_for_files(&self) -> Option<&'static str> {
        Some("json")
    }
}

struct ConfluentJsonDecoder {
    versions: Versions<JsonSchema>,
    /// The id of the schema whose spellings `target` has.
    current: Option<u32>,
    reader: JsonRowReader,
    target: JsonTarget,
    rows: usize,
}

impl RecordDecoder for ConfluentJsonDecoder {
    fn prepare_for(&mut self, message: &[u8]) -> Result<()> {
        self.versions.prepare_for(message, JsonSchema::parse)
    }

    fn decode(&mut self, message: &[u8]) -> Parsed<Option<Fault>> {
        let (id, schema, record) = self.versions.split(message)?;
        if self.current.replace(id) != Some(id) {
            self.target.set_spellings(&|path, kind: &Kind| schema.written(path).spelling(kind));
        }
        let mut cursor = Cursor::new(utf8(record)?);
        let outcome =
            self.reader.read_row(&mut cursor, &mut self.target, self.rows).and_then(|()| cursor.finish());
        let tolerated = self.reader.take_tolerated();
        match outcome {
            Ok(()) => self.rows += 1,
            Err(_) => self.target.column.clear_from(self.rows),
        }
        outcome.map(|()| tolerated)
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn finish(&mut self) -> ChangeBatch {
        let rows = std::mem::take(&mut self.rows);
        ChangeBatch::inserts(self.target.column.finish_fields(rows), rows)
    }
}
