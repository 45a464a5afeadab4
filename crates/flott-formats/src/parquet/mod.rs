//! `parquet`.

pub(super) mod checksum;
mod columns;
mod filter;
pub(super) mod footer;
pub(super) mod prune;
mod read;
mod repair;
pub(crate) mod schema;
mod statistics;
mod thrift_copy;
mod write;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use flott_files::InputFile;
use flott_runtime::{Error, Result};
use parquet::basic::{Compression, TimeUnit};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};

pub(super) use self::columns::stored_columns;
use self::schema::TimestampForm;
use super::records::{RecordDecoder, RecordEncoder};
use super::{Codec, FileDecoder, FileEncoder, Piece, check_types};
use flott_table::TableOptions;
use flott_table::connector::TableStatistics;
use flott_table::types::{Kind, Schema, SessionZone};

#[derive(Clone)]
struct Parquet {
    schema: Schema,
    /// Flink stores the instant at which this zone's clocks show a timestamp.
    zone: SessionZone,
    timestamps: TimestampForm,
    /// Whether a column that a file lacks may be one whose name differs in case.
    ignores_case: bool,
    row_group_bytes: usize,
    properties: WriterPropertiesBuilder,
    /// The columns whose absence from a file has been warned of.
    absent: Arc<Mutex<BTreeSet<String>>>,
}

pub(super) fn create(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    check_types("parquet", schema, |kind| {
        (kind.is_interval() || *kind == Kind::Null).then_some("this type")
    })?;
    let key = |name: &str| format!("{prefix}{name}");
    let bytes = |name, default| {
        Ok::<_, Error>(options.size(&key(name))?.map_or(default, |size| size.max(1) as usize))
    };
    let units = [("millis", TimeUnit::MILLIS), ("micros", TimeUnit::MICROS), ("nanos", TimeUnit::NANOS)];
    let unit = options.choice(&key("timestamp.time.unit"), &units)?;
    let is_typed = options.flag(&key("write.typed-timestamps"))? == Some(true);
    let timestamps = match options.flag(&key("write.int64.timestamp"))? {
        None | Some(true) if is_typed => TimestampForm::Typed(unit),
        Some(true) => TimestampForm::Int64(unit.unwrap_or(TimeUnit::MICROS)),
        _ => TimestampForm::Int96,
    };
    let codecs = [
        ("UNCOMPRESSED", Compression::UNCOMPRESSED),
        ("SNAPPY", Compression::SNAPPY),
        ("GZIP", Compression::GZIP(Default::default())),
        ("ZSTD", Compression::ZSTD(Default::default())),
        ("BROTLI", Compression::BROTLI(Default::default())),
        ("LZ4", Compression::LZ4),
        ("LZ4_RAW", Compression::LZ4_RAW),
    ];
    let (first, second) = (WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0);
    let versions = [("v1", first), ("v2", second), ("PARQUET_1_0", first), ("PARQUET_2_0", second)];
    let properties = WriterProperties::builder()
        .set_compression(options.choice(&key("compression"), &codecs)?.unwrap_or(Compression::SNAPPY))
        .set_writer_version(options.choice(&key("writer.version"), &versions)?.unwrap_or(first))
        .set_dictionary_enabled(options.flag(&key("enable.dictionary"))?.unwrap_or(true))
        .set_data_page_size_limit(bytes("page.size", 1 << 20)?)
        .set_dictionary_page_size_limit(bytes("dictionary.page.size", 1 << 20)?);
    // These only tune Flink's reader and writer.
    options.number::<u32>(&key("batch-size"))?;
    options.flag(&key("validation"))?;
    options.size(&key("writer.max-padding"))?;
    Ok(Arc::new(Parquet {
        schema: schema.clone(),
        zone: if options.flag(&key("utc-timezone"))? == Some(true) {
            SessionZone::UTC
        } else {
            SessionZone::system()
        },
        timestamps,
        ignores_case: options.flag(&key("ignore-case"))?.unwrap_or(false),
        row_group_bytes: bytes("block.size", 128 << 20)?,
        properties,
        absent: Arc::default(),
    }))
}

fn only_files() -> Error {
    Error::invalid("the format 'parquet' is only for files")
}

impl Codec for Parquet {
    fn decoder(&self, _: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        Err(only_files())
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        Err(only_files())
    }

    fn is_container(&self) -> bool {
        true
    }

    fn statistics(&self, files: &[InputFile]) -> Result<Option<TableStatistics>> {
        statistics::of_files(self, files).map(Some)
    }

    fn cut(&self, file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
        read::cut(file, piece_bytes)
    }

    fn open(&self, piece: Piece<'_>) -> Result<Box<dyn FileDecoder>> {
        read::open(self, &piece)
    }

    fn file_encoder(&self) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(write::ParquetEncoder::new(self.clone()).map_err(write::failed)?))
    }
}
