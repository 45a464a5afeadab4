//! A Parquet file's footer.

use std::fmt::Display;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema as ArrowSchema};
use bytes::Bytes;
use flott_files::InputFile;
use flott_runtime::{Error, Result};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataOptions};
use parquet::schema::types::SchemaDescPtr;

use super::repair;
use super::schema::{is_read_as_bytes, with_int96_as_bytes};

/// The footer's length, and then `PAR1`.
const TAIL_BYTES: u64 = 8;

/// Most footers fit in this, and then take one request.
const REMOTE_TAIL_BYTES: u64 = 64 << 10;

pub(super) struct Footer {
    /// Set up to give strings as views and `INT96` as bytes.
    pub(super) arrow: ArrowReaderMetadata,
    /// The schema as the file has it.
    pub(super) stored: SchemaDescPtr,
}

pub(super) fn unreadable(file: &InputFile, cause: impl Display) -> Error {
    Error::bad_input(format_args!("{}: {cause}", file.location()))
}

/// The footer's bytes, and where they start.
fn read_bytes(file: &InputFile) -> Result<(Bytes, u64)> {
    let end = file.size().saturating_sub(TAIL_BYTES);
    let tail_start = if file.is_slow() { file.size().saturating_sub(REMOTE_TAIL_BYTES) } else { end };
    let tail = file.read_range(tail_start..file.size())?;
    let start = match tail[..] {
        [.., a, b, c, d, b'P', b'A', b'R', b'1'] => end.checked_sub(u32::from_le_bytes([a, b, c, d]).into()),
        [.., b'P', b'A', b'R', b'E'] => {
            return Err(unreadable(file, "encrypted Parquet files are not supported"));
        }
        _ => None,
    };
    let start = start.ok_or_else(|| unreadable(file, "this is not a Parquet file, or its end is cut off"))?;
    match start.checked_sub(tail_start) {
        Some(within) => Ok((tail.slice(within as usize..tail.len() - TAIL_BYTES as usize), start)),
        None => Ok((file.read_range(start..end)?, start)),
    }
}

/// The footer of a Parquet file that is not encrypted, with the known mistakes of other writers put right.
pub fn read_parquet_footer(file: &InputFile) -> Result<ParquetMetaData> {
    let (bytes, start) = read_bytes(file)?;
    repair::decode(&bytes, start, None).map_err(|cause| unreadable(file, cause))
}

pub(super) fn read(file: &InputFile) -> Result<Footer> {
    let (bytes, start) = read_bytes(file)?;
    let decode = || {
        let mut metadata = repair::decode(&bytes, start, None)?;
        let stored = metadata.file_metadata().schema_descr_ptr();
        if stored.columns().iter().any(|column| is_read_as_bytes(column.self_type())) {
            let options = ParquetMetaDataOptions::new().with_schema(Arc::new(with_int96_as_bytes(&stored)?));
            metadata = repair::decode(&bytes, start, Some(&options))?;
        }
        let schema = parquet_to_arrow_schema(metadata.file_metadata().schema_descr(), None)?;
        let schema = ArrowSchema::new(schema.fields().iter().map(with_views).collect::<Vec<_>>());
        let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
        ArrowReaderMetadata::try_new(Arc::new(metadata), options).map(|arrow| Footer { arrow, stored })
    };
    decode().map_err(|cause| unreadable(file, cause))
}

fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        DataType::List(element) => DataType::List(with_views(element)),
        DataType::Map(entries, sorted) => DataType::Map(with_views(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
