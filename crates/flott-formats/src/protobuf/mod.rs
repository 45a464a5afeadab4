//! `protobuf`: each message is one Protobuf message, of a type that a jar, a `.proto` file or a descriptor set describes.
//!
//! [`source`] finds the type's descriptor when a statement is planned. [`mapping`] matches its fields to the columns, and
//! [`decode`] and [`encode`] make plans of that, which go between the [`wire`] format and columns with no message object.

pub(crate) mod confluent;
mod decode;
mod encode;
mod mapping;
mod source;
mod table_schema;
mod wire;

use std::sync::Arc;

use flott_runtime::{Error, Result};
use flott_table::types::Schema;
use flott_table::{ChangeBatch, TableOptions};
use prost_reflect::MessageDescriptor;

use self::decode::{MessageReader, ProtobufRows};
use self::encode::ProtobufEncoder;
use self::mapping::ReadRules;
use crate::fault::{Fault, Parsed};
use crate::records::{RecordDecoder, RecordEncoder};
use crate::{Codec, SchemaFiles};

/// The options that both Protobuf formats have.
#[derive(Clone)]
struct ProtobufOptions {
    ignore_errors: bool,
    read_defaults: bool,
    /// What a `NULL` string in an array or a map is written as.
    null_string: String,
}

impl ProtobufOptions {
    fn from_options(options: &TableOptions, prefix: &str) -> Result<Self> {
        let flag = |name: &str| options.flag(&format!("{prefix}{name}")).map(Option::unwrap_or_default);
        Ok(Self {
            ignore_errors: flag("ignore-parse-errors")?,
            read_defaults: flag("read-default-values")?,
            null_string: options.get(&format!("{prefix}write-null-string-literal")).unwrap_or("").to_owned(),
        })
    }
}

struct Protobuf {
    schema: Schema,
    message: MessageDescriptor,
    options: ProtobufOptions,
}

pub(crate) fn create(
    options: &TableOptions,
    prefix: &str,
    schema: &Schema,
    files: SchemaFiles<'_>,
) -> Result<Arc<dyn Codec>> {
    let own = ProtobufOptions::from_options(options, prefix)?;
    let format =
        Protobuf { schema: schema.clone(), message: source::find(options, prefix, files)?, options: own };
    format.reader(schema)?;
    Ok(Arc::new(format))
}

impl Protobuf {
    fn reader(&self, fields: &Schema) -> Result<MessageReader> {
        let rules = ReadRules::of_flink(&self.message, self.options.read_defaults);
        MessageReader::new(&self.message, fields, rules).map_err(Error::invalid)
    }
}

impl Codec for Protobuf {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        let fields = self.schema.project(columns);
        Ok(Box::new(ProtobufDecoder { reader: self.reader(&fields)?, rows: ProtobufRows::new(&fields) }))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        Ok(Box::new(ProtobufEncoder::new(
            &self.message,
            &self.schema,
            &self.options.null_string,
            Vec::new(),
        )?))
    }

    fn ignores_errors(&self) -> Option<bool> {
        Some(self.options.ignore_errors)
    }
}

struct ProtobufDecoder {
    reader: MessageReader,
    rows: ProtobufRows,
}

impl RecordDecoder for ProtobufDecoder {
    fn decode(&mut self, record: &[u8]) -> Parsed<Option<Fault>> {
        self.rows.add(&mut self.reader, record).map(|()| None)
    }

    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn finish(&mut self) -> ChangeBatch {
        self.rows.finish()
    }
}
