//! One Parquet file while it is written, and what is known of a file afterwards.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Schema as ArrowSchema, SchemaRef};
use flott_files::OutputFile;
use flott_runtime::{Error, Result};
use flott_table::types::Value;
use iceberg::spec::{DataContentType, NestedFieldRef, PrimitiveType, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::SchemaDescriptor;
use serde::{Deserialize, Serialize};

use super::statistics::{ColumnStatistics, Detail};
use super::{columns, parquet_schema};
use crate::commit::ContentFile;
use crate::error::Context;
use crate::storage::Storage;

/// A finished file. Checkpoints store it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WrittenFile {
    pub(crate) path: String,
    pub(super) content: Content,
    pub(super) bytes: u64,
    pub(super) rows: u64,
    pub(super) columns: Vec<ColumnStatistics>,
    pub(super) row_groups: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Content {
    Data,
    EqualityDeletes { field_ids: Vec<i32> },
    PositionDeletes { data_file: String },
    DeletionVector { data_file: String, offset: i64, length: i64 },
}

impl WrittenFile {
    /// Its entry in a manifest.
    pub(crate) fn entry(&self, partition: Vec<Value>) -> ContentFile {
        let by_column = |value: &dyn Fn(&ColumnStatistics) -> Option<Value>| {
            let pairs = self
                .columns
                .iter()
                .filter_map(|column| Some((Value::Integer(column.id.into()), value(column)?)));
            Value::Map(pairs.collect())
        };
        let count = |count: u64| Some(Value::Integer(count as i64));
        let mut optional = vec![
            ("column_sizes", by_column(&|column| count(column.bytes))),
            ("value_counts", by_column(&|column| count(column.values))),
            ("null_value_counts", by_column(&|column| count(column.nulls?))),
            ("nan_value_counts", by_column(&|column| count(column.nans?))),
            ("lower_bounds", by_column(&|column| column.lower.clone().map(Value::Binary))),
            ("upper_bounds", by_column(&|column| column.upper.clone().map(Value::Binary))),
        ];
        if !self.row_groups.is_empty() {
            optional.push((
                "split_offsets",
                Value::Array(self.row_groups.iter().copied().map(Value::Integer).collect()),
            ));
        }
        let (content, format) = match self.content.clone() {
            Content::Data => {
                optional.push(("sort_order_id", Value::Integer(0)));
                (DataContentType::Data, "PARQUET")
            }
            Content::EqualityDeletes { field_ids } => {
                let ids = field_ids.into_iter().map(|id| Value::Integer(id.into()));
                optional.push(("equality_ids", Value::Array(ids.collect())));
                (DataContentType::EqualityDeletes, "PARQUET")
            }
            Content::PositionDeletes { data_file } => {
                optional.push(("referenced_data_file", Value::String(data_file)));
                (DataContentType::PositionDeletes, "PARQUET")
            }
            Content::DeletionVector { data_file, offset, length } => {
                optional.extend([
                    ("referenced_data_file", Value::String(data_file)),
                    ("content_offset", Value::Integer(offset)),
                    ("content_size_in_bytes", Value::Integer(length)),
                ]);
                (DataContentType::PositionDeletes, "PUFFIN")
            }
        };
        let (path, format, optional) = (self.path.clone(), format.to_owned(), optional.into_iter().collect());
        ContentFile { content, path, format, partition, rows: self.rows, bytes: self.bytes, optional }
    }
}

/// The columns and the settings of one kind of file.
pub(super) struct FileLayout {
    pub(super) fields: Vec<NestedFieldRef>,
    arrow: SchemaRef,
    parquet: SchemaDescriptor,
    properties: WriterProperties,
    /// For each leaf that gets statistics: its position, its field's id and its type.
    measured: Vec<(usize, i32, PrimitiveType, Detail)>,
}

impl FileLayout {
    /// `detail` takes a leaf's position and its dotted name.
    pub(super) fn new(
        fields: Vec<NestedFieldRef>,
        properties: WriterProperties,
        detail: impl Fn(usize, &str) -> Result<Detail>,
    ) -> Result<Arc<Self>> {
        let parquet = parquet_schema::of(&fields)
            .map_err(|cause| Error::unsupported(format_args!("cannot write these columns: {cause}")))?;
        let by_id =
            Schema::builder().with_fields(fields.clone()).build().context("cannot write these columns")?;
        let mut measured = Vec::new();
        // Counts and bounds inside lists, maps and variants would not be about rows.
        for (position, leaf) in parquet
            .columns()
            .iter()
            .enumerate()
            .filter(|(_, leaf)| leaf.max_rep_level() == 0 && leaf.self_type().get_basic_info().has_id())
        {
            let (id, detail) =
                (leaf.self_type().get_basic_info().id(), detail(position, &leaf.path().string())?);
            let ty = by_id.field_by_id(id).and_then(|field| field.field_type.as_primitive_type());
            measured
                .extend(ty.filter(|_| detail != Detail::None).map(|ty| (position, id, ty.clone(), detail)));
        }
        let arrow = Arc::new(ArrowSchema::new(columns::arrow_fields(&fields)));
        Ok(Arc::new(Self { fields, arrow, parquet, properties, measured }))
    }
}

pub(super) struct OpenFile {
    layout: Arc<FileLayout>,
    path: String,
    writer: ArrowWriter<Vec<u8>>,
    output: Box<dyn OutputFile>,
    rows: u64,
    /// By field id, for the top-level columns that can have any.
    nans: HashMap<i32, u64>,
}

fn failed(cause: ParquetError) -> Error {
    Error::bad_input(format_args!("cannot write Parquet: {cause}"))
}

impl OpenFile {
    pub(super) fn create(storage: &Storage, path: String, layout: &Arc<FileLayout>) -> Result<Self> {
        let options = ArrowWriterOptions::new()
            .with_properties(layout.properties.clone())
            .with_parquet_schema(layout.parquet.clone())
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(&layout.arrow), options)
            .map_err(failed)?;
        Ok(Self {
            layout: Arc::clone(layout),
            output: storage.create(&path)?,
            path,
            writer,
            rows: 0,
            nans: HashMap::new(),
        })
    }

    pub(super) fn write(&mut self, arrays: Vec<ArrayRef>) -> Result<()> {
        for (field, array) in self.layout.fields.iter().zip(&arrays) {
            if field.required && array.null_count() > 0 {
                return Err(Error::bad_input(format_args!(
                    "the column `{}` is required in the Iceberg table, and a row has NULL",
                    field.name
                )));
            }
            let nans = match array.data_type() {
                DataType::Float32 => array
                    .as_primitive::<Float32Type>()
                    .iter()
                    .flatten()
                    .filter(|value| value.is_nan())
                    .count(),
                DataType::Float64 => array
                    .as_primitive::<Float64Type>()
                    .iter()
                    .flatten()
                    .filter(|value| value.is_nan())
                    .count(),
                _ => continue,
            };
            *self.nans.entry(field.id).or_default() += nans as u64;
        }
        let batch = RecordBatch::try_new(Arc::clone(&self.layout.arrow), arrays).map_err(Error::internal)?;
        self.rows += batch.num_rows() as u64;
        self.writer.write(&batch).map_err(failed)?;
        self.pass_on()
    }

    /// The library counts the bytes that it has written, so they can be taken away.
    fn pass_on(&mut self) -> Result<()> {
        let bytes = std::mem::take(self.writer.inner_mut());
        Ok(if bytes.is_empty() { Ok(()) } else { self.output.write(&bytes) }?)
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows
    }

    /// About how large it would be if it were finished now.
    pub(super) fn size(&self) -> u64 {
        (self.writer.bytes_written() + self.writer.in_progress_size()) as u64
    }

    /// What [`end_row_group`](Self::end_row_group) would free.
    pub(super) fn memory(&self) -> usize {
        self.writer.memory_size()
    }

    pub(super) fn end_row_group(&mut self) -> Result<()> {
        self.writer.flush().map_err(failed)?;
        self.pass_on()
    }

    pub(super) fn finish(mut self, content: Content) -> Result<WrittenFile> {
        let footer = self.writer.finish().map_err(failed)?;
        self.pass_on()?;
        self.output.finish()?;
        let columns = self.layout.measured.iter().map(|(position, id, ty, detail)| {
            let chunks: Vec<_> = footer.row_groups().iter().map(|group| group.column(*position)).collect();
            ColumnStatistics::of(*id, ty, *detail, &chunks, self.nans.get(id).copied())
        });
        Ok(WrittenFile {
            path: self.path,
            content,
            bytes: self.writer.bytes_written() as u64,
            rows: self.rows,
            columns: columns.collect(),
            row_groups: footer
                .row_groups()
                .iter()
                .map(|group| group.column(0).byte_range().0 as i64)
                .collect(),
        })
    }
}
