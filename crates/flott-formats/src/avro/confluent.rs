//! `avro-confluent`: Avro records, each with the id of its schema in a registry.

use std::sync::Arc;

use flott_runtime::{Error, Result};

use super::decode::AvroDecoder;
use super::encode::AvroEncoder;
use super::schema::{AvroSchema, AvroType};
use super::{Avro, check_columns};
use crate::Codec;
use crate::fault::{Fault, Parsed};
use crate::records::{RecordDecoder, RecordEncoder};
use crate::registry::{RegisteredSchema, SchemaType, Subject, Versions};
use flott_table::types::Schema;
use flott_table::{ChangeBatch, TableOptions};

pub(super) struct ConfluentAvro {
    avro: Avro,
    subject: Subject,
    /// The option `schema`, parsed.
    declared: Option<AvroSchema>,
}

pub(crate) fn create(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    check_columns("avro-confluent", schema)?;
    Ok(Arc::new(ConfluentAvro::from_options(options, prefix, schema)?))
}

impl ConfluentAvro {
    pub(super) fn from_options(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Self> {
        let subject = Subject::from_options(options, prefix)?;
        let declare = |text: &str| {
            let declared = AvroSchema::parse(text).map_err(|fault| subject.bad_schema(fault))?;
            let fits = |id: &_| {
                matches!(&declared[*id], AvroType::Record(fields)
                    if fields.iter().map(|it| &it.name).eq(schema.iter().map(|it| &it.name)))
            };
            match declared.branches(&declared.root).iter().any(fits) {
                true => Ok(declared),
                false => Err(subject.bad_schema(format_args!("it must be a record of the columns {schema}"))),
            }
        };
        let avro = Avro {
            schema: schema.clone(),
            compression: apache_avro::Codec::Null,
            legacy_timestamps: options.flag(&format!("{prefix}timestamp_mapping.legacy"))?.unwrap_or(true),
            json_messages: false,
        };
        Ok(Self { avro, declared: subject.declared.as_deref().map(declare).transpose()?, subject })
    }

    pub(super) fn decoder_of(&self, columns: &[usize]) -> Result<ConfluentDecoder> {
        let fields = self.avro.schema.project(columns);
        let no_fields = AvroSchema::parse(r#"{"type": "record", "name": "none", "fields": []}"#);
        let rows = AvroDecoder::new(no_fields.map_err(Error::internal)?, &fields);
        let versions = self.subject.versions(SchemaType::Avro);
        Ok(ConfluentDecoder { declared: self.declared.clone(), fields, versions, rows })
    }

    /// The text of the schema that a sink registers, and an encoder of its bare records. Unless a schema is declared,
    /// `wrap` makes it from that of the table's row.
    pub(super) fn writer(&self, wrap: fn(String) -> String) -> Result<(RegisteredSchema, AvroEncoder)> {
        let renamed = |error: Error| {
            Error::invalid(error.message().replace("'avro.", &format!("'{}", self.subject.prefix)))
        };
        let text = match &self.subject.declared {
            Some(text) => text.clone(),
            None => wrap(self.avro.published_schema().map_err(renamed)?.0),
        };
        let rows = AvroEncoder::new(&self.avro.schema, &AvroSchema::parse(&text).map_err(Error::invalid)?)?;
        Ok((RegisteredSchema::new(SchemaType::Avro, text), rows))
    }

    pub(super) fn subject(&self) -> &Subject {
        &self.subject
    }
}

impl Codec for ConfluentAvro {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        Ok(Box::new(self.decoder_of(columns)?))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        let (schema, rows) = self.writer(|record| record)?;
        self.subject.encoder(schema, rows)
    }

    fn instead_for_files(&self) -> Option<&'static str> {
        Some("avro")
    }
}

pub(super) struct ConfluentDecoder {
    declared: Option<AvroSchema>,
    fields: Schema,
    versions: Versions<AvroDecoder>,
    /// Holds the rows between messages.
    pub(super) rows: AvroDecoder,
}

impl RecordDecoder for ConfluentDecoder {
    fn prepare_for(&mut self, message: &[u8]) -> Result<()> {
        self.versions.prepare_for(message, |schema| {
            let others = schema.references.iter().map(|other| other.text.as_str());
            let written = AvroSchema::parse_after(others, &schema.text)?;
            Ok(AvroDecoder::resolving(written, self.declared.as_ref(), &self.fields))
        })
    }

    fn decode(&mut self, message: &[u8]) -> Parsed<Option<Fault>> {
        let (_, decoder, record) = self.versions.split(message)?;
        self.rows.hand_over(decoder);
        let outcome = decoder.decode(record);
        decoder.hand_over(&mut self.rows);
        outcome
    }

    fn rows(&self) -> usize {
        self.rows.rows()
    }

    fn finish(&mut self) -> ChangeBatch {
        self.rows.finish()
    }
}
