//! Writing a Parquet file as Flink does.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, Int64Array, MapArray, StructArray};
use arrow::datatypes::{Field as ArrowField, Fields, Schema as ArrowSchema};
use flott_runtime::Error;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Encoding, TimeUnit, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::EnabledStatistics;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnDescPtr;

use super::Parquet;
use super::schema;
use crate::FileEncoder;
use crate::conform::{INT96_BYTES, JULIAN_DAY_OF_1970};
use flott_table::ChangeBatch;
use flott_table::types::{Field, Kind, Timestamp, list_array, map_entries, ticks, variant};

/// Row groups are what readers share out, so they do not grow past this however well they compress.
const MAX_GROUP_ROWS: usize = 1 << 20;

pub(super) fn failed(cause: ParquetError) -> Error {
    Error::bad_input(format_args!("cannot write Parquet: {cause}"))
}

pub(super) struct ParquetEncoder {
    parquet: Parquet,
    file: SerializedFileWriter<Vec<u8>>,
    /// Makes writers of columns in which each `INT96` is twelve bytes.
    factory: ArrowRowGroupWriterFactory,
    /// The leaves of the open row group, if there is one.
    leaves: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl ParquetEncoder {
    pub(super) fn new(parquet: Parquet) -> Result<Self> {
        let stored = schema::of_table(&parquet.schema, parquet.timestamps)?;
        let mut properties = parquet.properties.clone();
        for column in stored.columns().iter().filter(|column| column.physical_type() == Physical::INT96) {
            properties = properties
                .set_column_encoding(column.path().clone(), Encoding::PLAIN)
                .set_column_statistics_enabled(column.path().clone(), EnabledStatistics::None);
        }
        let properties = Arc::new(properties.build());
        let staged = schema::with_int96_as_bytes(&stored)?.root_schema_ptr();
        let (fields, _) =
            parquet.stage_fields(&parquet.schema, ChangeBatch::empty(&parquet.schema).columns())?;
        let template = SerializedFileWriter::new(std::io::sink(), staged, properties.clone())?;
        let factory = ArrowRowGroupWriterFactory::new(&template, Arc::new(ArrowSchema::new(fields)));
        let file = SerializedFileWriter::new(Vec::new(), stored.root_schema_ptr(), properties)?;
        Ok(Self { parquet, file, factory, leaves: Vec::new(), rows: 0 })
    }

    fn write(&mut self, batch: &ChangeBatch) -> Result<()> {
        if self.leaves.is_empty() {
            self.leaves = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        let (fields, arrays) = self.parquet.stage_fields(&self.parquet.schema, batch.columns())?;
        let mut writers = self.leaves.iter_mut();
        for (field, array) in fields.iter().zip(&arrays) {
            for (leaf, writer) in compute_leaves(field, array)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
        self.rows += batch.len();
        if self.rows >= MAX_GROUP_ROWS || self.pending_bytes() >= self.parquet.row_group_bytes {
            self.close_group()?;
        }
        Ok(())
    }

    fn close_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let columns = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for (writer, column) in self.leaves.drain(..).zip(columns) {
            let mut chunk = writer.close()?;
            if column.physical_type() == Physical::INT96 {
                chunk.close_mut().metadata = relabel(&chunk.close().metadata, column)?;
            }
            chunk.append_to_row_group(&mut group)?;
        }
        group.close().map(drop)
    }
}

/// Describes the same pages as those of another column.
fn relabel(chunk: &ColumnChunkMetaData, column: ColumnDescPtr) -> Result<ColumnChunkMetaData> {
    ColumnChunkMetaData::builder(column)
        .set_compression(chunk.compression())
        .set_encodings_mask(*chunk.encodings_mask())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_num_values(chunk.num_values())
        .set_data_page_offset(chunk.data_page_offset())
        .set_dictionary_page_offset(chunk.dictionary_page_offset())
        .build()
}

impl FileEncoder for ParquetEncoder {
    fn encode(&mut self, batch: &ChangeBatch, out: &mut Vec<u8>) -> flott_runtime::Result<()> {
        self.write(batch).map_err(failed)?;
        // The library counts the bytes that it has written, so they can be taken away.
        out.append(self.file.inner_mut());
        Ok(())
    }

    fn pending_bytes(&self) -> usize {
        self.leaves.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum()
    }

    fn finish(mut self: Box<Self>, out: &mut Vec<u8>) -> flott_runtime::Result<()> {
        self.close_group().map_err(failed)?;
        out.append(&mut self.file.into_inner().map_err(failed)?);
        Ok(())
    }
}

impl Parquet {
    fn stage_fields(&self, fields: &[Field], columns: &[ArrayRef]) -> Result<(Fields, Vec<ArrayRef>)> {
        let arrays = fields.iter().zip(columns).map(|(field, column)| self.stage(column, &field.ty.kind));
        let arrays: Vec<_> = arrays.collect::<Result<_>>()?;
        let field = |(field, array): (&Field, &ArrayRef)| {
            ArrowField::new(&field.name, array.data_type().clone(), true)
        };
        Ok((fields.iter().zip(&arrays).map(field).collect(), arrays))
    }

    /// The array in the form from which the library writes the stored type.
    fn stage(&self, array: &ArrayRef, kind: &Kind) -> Result<ArrayRef> {
        let nulls = array.nulls().cloned();
        if let Some((key, value)) = kind.entry_types() {
            let (keys, values) = map_entries(array.as_list());
            let (keys, values) = (self.stage(keys, &key.kind)?, self.stage(values, &value.kind)?);
            if keys.null_count() > 0 {
                return Err(ParquetError::General("a map has a NULL key".to_owned()));
            }
            let key = ArrowField::new("key", keys.data_type().clone(), false);
            let fields = Fields::from(vec![key, ArrowField::new("value", values.data_type().clone(), true)]);
            let entries = StructArray::try_new(fields, vec![keys, values], None)?;
            let field = Arc::new(ArrowField::new("key_value", entries.data_type().clone(), false));
            let offsets = array.as_list::<i32>().offsets().clone();
            return Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, false)?));
        }
        Ok(match kind {
            Kind::Array(element) => {
                let list = array.as_list::<i32>();
                list_array(list.offsets().clone(), self.stage(list.values(), &element.kind)?, nulls)
            }
            Kind::Row(fields) => {
                let (fields, columns) = self.stage_fields(fields, array.as_struct().columns())?;
                Arc::new(StructArray::try_new(fields, columns, nulls)?)
            }
            &(Kind::Timestamp(precision) | Kind::TimestampLtz(precision)) => {
                self.stage_timestamps(array, precision)?
            }
            Kind::Variant => variant::to_stored(array),
            _ => array.clone(),
        })
    }

    fn stage_timestamps(&self, array: &ArrayRef, precision: u8) -> Result<ArrayRef> {
        let stored = |ticks| self.zone.to_instant(Timestamp::from_ticks(ticks, precision));
        let digits = match self.timestamps.unit(precision) {
            Some(TimeUnit::MILLIS) => 3,
            Some(TimeUnit::MICROS) => 6,
            Some(TimeUnit::NANOS) => 9,
            None => {
                let bytes: Vec<_> =
                    ticks(array).values().iter().flat_map(|&ticks| to_int96(stored(ticks))).collect();
                return Ok(Arc::new(FixedSizeBinaryArray::try_new(
                    INT96_BYTES,
                    bytes.into(),
                    array.nulls().cloned(),
                )?));
            }
        };
        let too_far = || {
            ParquetError::General("a timestamp is out of the range of 'parquet.timestamp.time.unit'".into())
        };
        let values: Int64Array =
            ticks(array).try_unary(|ticks| stored(ticks).to_ticks(digits).ok_or_else(too_far))?;
        Ok(Arc::new(values))
    }
}

fn to_int96(time: Timestamp) -> [u8; INT96_BYTES as usize] {
    let mut bytes = [0; INT96_BYTES as usize];
    bytes[..8]
        .copy_from_slice(&(i64::from(time.milli_of_day()) * 1_000_000 + i64::from(time.nanos)).to_le_bytes());
    bytes[8..].copy_from_slice(&((time.days() + JULIAN_DAY_OF_1970) as i32).to_le_bytes());
    bytes
}
