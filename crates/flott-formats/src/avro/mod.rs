//! `avro`: container files, and bare records as messages.

mod binary;
pub(super) mod confluent;
mod container;
pub(super) mod debezium;
mod decode;
mod defaults;
mod encode;
mod schema;
mod table_schema;

use std::ops::Range;
use std::sync::Arc;

use flott_files::{InputFile, cut_evenly};
use flott_runtime::{Error, Result};

pub use self::container::AvroFile;
pub(super) use self::container::stored_columns;
use self::decode::AvroDecoder;
use self::encode::AvroEncoder;
use self::schema::AvroSchema;
use super::records::{RecordDecoder, RecordEncoder, whole};
use super::{Codec, FileDecoder, FileEncoder, Piece, check_types, keys_that_are_not_strings, kinds_within};
use flott_table::TableOptions;
use flott_table::types::{Kind, Schema};

struct Avro {
    schema: Schema,
    compression: apache_avro::Codec,
    /// `TIMESTAMP` is stored as Avro's instant, and `TIMESTAMP_LTZ` not at all.
    legacy_timestamps: bool,
    json_messages: bool,
}

pub(super) fn create(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    check_columns("avro", schema)?;
    let key = |name: &str| format!("{prefix}{name}");
    let codecs = "one of 'null', 'deflate', 'snappy', 'bzip2', 'xz', 'zstandard'";
    let compression = options.parsed(&key("codec"), codecs, |name| name.parse().ok())?;
    Ok(Arc::new(Avro {
        schema: schema.clone(),
        compression: compression.unwrap_or(apache_avro::Codec::Snappy),
        legacy_timestamps: options.flag(&key("timestamp_mapping.legacy"))?.unwrap_or(true),
        json_messages: options
            .choice(&key("encoding"), &[("binary", false), ("json", true)])?
            .unwrap_or(false),
    }))
}

fn check_columns(format: &str, schema: &Schema) -> Result<()> {
    check_types(format, schema, |kind| {
        keys_that_are_not_strings(kind).or(kind.is_interval().then_some("an interval"))
    })
}

impl Avro {
    /// The schema with which the table's rows are written, as text and parsed.
    fn own_schema(&self) -> Result<(String, AvroSchema)> {
        check_types("avro", &self.schema, |kind| match kind {
            Kind::Timestamp(4..) | Kind::TimestampLtz(_) if self.legacy_timestamps => {
                Some("this timestamp unless 'avro.timestamp_mapping.legacy' is 'false'")
            }
            Kind::Timestamp(7..) | Kind::TimestampLtz(7..) => Some("a timestamp finer than microseconds"),
            _ => None,
        })?;
        let text = table_schema::of_table(&self.schema, self.legacy_timestamps).to_string();
        let parsed = AvroSchema::parse(&text).map_err(Error::invalid)?;
        Ok((text, parsed))
    }

    /// The same, for files and registries. Other programs parse it there, so its names must suit them.
    fn published_schema(&self) -> Result<(String, AvroSchema)> {
        let row = Kind::row(self.schema.iter().cloned());
        for kind in kinds_within(&row) {
            if let Kind::Row(fields) = kind
                && let Some(field) = fields.iter().find(|field| !table_schema::is_field_name(&field.name))
            {
                return Err(Error::invalid(format_args!(
                    "Avro cannot name a field `{}`: a name has letters, digits and '_', and no digit at its start",
                    field.name
                )));
            }
        }
        self.own_schema()
    }

    fn message_schema(&self) -> Result<AvroSchema> {
        if self.json_messages {
            return Err(Error::unsupported("'avro.encoding' = 'json' is not supported"));
        }
        Ok(self.own_schema()?.1)
    }
}

impl Codec for Avro {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        Ok(Box::new(AvroDecoder::new(self.message_schema()?, &self.schema.project(columns))))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        Ok(Box::new(AvroEncoder::new(&self.schema, &self.message_schema()?)?))
    }

    fn is_container(&self) -> bool {
        true
    }

    fn cut(&self, file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
        Ok(if file.is_compressed() { whole(file) } else { cut_evenly(file.size(), piece_bytes) })
    }

    fn open(&self, piece: Piece<'_>) -> Result<Box<dyn FileDecoder>> {
        container::open(&self.schema.project(piece.columns), &piece)
    }

    fn file_encoder(&self) -> Result<Box<dyn FileEncoder>> {
        let (text, schema) = self.published_schema()?;
        Ok(Box::new(container::ContainerEncoder::new(
            AvroEncoder::new(&self.schema, &schema)?,
            &text,
            self.compression,
        )))
    }
}
