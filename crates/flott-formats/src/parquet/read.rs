//! Reading a Parquet file's row groups.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{RecordBatch, new_null_array};
use flott_files::InputFile;
use flott_runtime::{Result, log};
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::file::metadata::RowGroupMetaData;

use super::Parquet;
use super::checksum::check_parquet_pages;
use super::filter::ColumnFilter;
use super::footer::{self, unreadable};
use super::prune::ParquetPruner;
use crate::conform::conform;
use crate::records::{pieces_from, whole};
use crate::{FileDecoder, Piece, Position};
use flott_table::ChangeBatch;
use flott_table::connector::Predicate;
use flott_table::types::{Field, Kind, Parts, Schema, SessionZone};

const BATCH_ROWS: usize = 8192;

/// A row group belongs to the piece that holds this position.
fn start_of(group: &RowGroupMetaData, file: &InputFile) -> u64 {
    group.columns().first().map_or(0, |column| column.data_page_offset() as u64).min(file.size() - 1)
}

pub(super) fn cut(file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
    if file.size() <= piece_bytes {
        return Ok(whole(file));
    }
    let (mut starts, mut last) = (vec![0], 0);
    for group in footer::read(file)?.arrow.metadata().row_groups().iter().skip(1) {
        if start_of(group, file) >= last + piece_bytes {
            last = start_of(group, file);
            starts.push(last);
        }
    }
    Ok(pieces_from(&starts, file))
}

pub(super) fn open<'a>(parquet: &Parquet, piece: &Piece<'a>) -> Result<Box<dyn FileDecoder>> {
    let footer = footer::read(piece.file)?.arrow;
    let position = piece.resume.unwrap_or_default();
    let groups = footer.metadata().row_groups().iter().enumerate().skip(position.offset as usize);
    let filter = |predicate: &'a Predicate| {
        let field = parquet.schema.get(predicate.column).filter(|field| !field.ty.kind.is_nested())?;
        Some((
            field.name.as_str(),
            ColumnFilter { kind: &field.ty.kind, zone: parquet.zone, test: &predicate.test },
        ))
    };
    let filters: Vec<_> = piece.filters.iter().filter_map(filter).collect();
    let pruner = ParquetPruner(filters.iter().map(|(name, filter)| (*name, filter as _)).collect());
    let groups = groups.filter(|(index, group)| {
        piece.range.contains(&start_of(group, piece.file)) && pruner.admits(&footer, *index)
    });
    let groups = groups.map(|(index, _)| index).collect();
    let as_stored = |column: &Field| {
        let mut names = footer.schema().fields().iter().map(|field| field.name());
        let is_alike = |name: &&String| {
            name.eq_ignore_ascii_case(&column.name) && parquet.schema.index_of(name).is_none()
        };
        let is_absent = parquet.ignores_case && footer.schema().index_of(&column.name).is_err();
        Field::new(names.find(is_alike).filter(|_| is_absent).unwrap_or(&column.name), column.ty.clone())
    };
    let columns: Schema = parquet.schema.project(piece.columns).iter().map(as_stored).collect();
    let (stored, mut leaves) = (footer.parquet_schema(), Vec::new());
    for (position, Field { name, ty, .. }) in columns.iter().enumerate() {
        match footer.schema().index_of(name) {
            Ok(root) => leaves.extend((0..stored.num_columns()).filter(|&leaf| {
                let path = &stored.columns()[leaf].path().parts()[1..];
                stored.get_column_root_idx(leaf) == root
                    && is_read(path, &ty.kind, piece.parts.field(position))
            })),
            Err(_) if parquet.absent.lock().is_ok_and(|mut absent| absent.insert(name.clone())) => {
                log::warn(format_args!(
                    "{} has no column `{name}`, which is read as NULL",
                    piece.file.location()
                ));
            }
            Err(_) => {}
        }
    }
    let mask = ProjectionMask::leaves(stored, leaves);
    let batches = StoredBatches::new(piece.file.clone(), footer, mask, groups, position);
    Ok(Box::new(ParquetDecoder { batches, columns, zone: parquet.zone, unreturned: None }))
}

/// Whether the leaf at `path` in a stored value may be among its `parts`.
fn is_read(path: &[String], kind: &Kind, parts: Option<&Parts>) -> bool {
    match (path, kind, parts) {
        ([name, inner @ ..], Kind::Row(fields), Some(Parts::Fields(read))) => {
            read.iter().any(|(&field, parts)| {
                fields[field].name.eq_ignore_ascii_case(name)
                    && is_read(inner, &fields[field].ty.kind, Some(parts))
            })
        }
        _ => parts.is_some(),
    }
}

/// Some columns of some row groups, in the types that the file gives them.
pub(super) struct StoredBatches {
    file: InputFile,
    footer: ArrowReaderMetadata,
    mask: ProjectionMask,
    /// The row groups that have not been started.
    groups: VecDeque<usize>,
    decoder: Option<ParquetPushDecoder>,
    /// Its offset is the number of a row group.
    position: Position,
}

impl StoredBatches {
    pub(super) fn new(
        file: InputFile,
        footer: ArrowReaderMetadata,
        mask: ProjectionMask,
        mut groups: VecDeque<usize>,
        position: Position,
    ) -> Self {
        // An empty group may have no pages where its offsets point.
        groups.retain(|&group| footer.metadata().row_group(group).num_rows() > 0);
        Self { file, footer, mask, groups, decoder: None, position }
    }

    fn start(&mut self, group: usize) -> Result<ParquetPushDecoder> {
        if self.position.offset != group as u64 {
            self.position = Position { offset: group as u64, rows: 0 };
        }
        let builder = ParquetPushDecoderBuilder::new_with_metadata(self.footer.clone())
            .with_row_groups(vec![group])
            .with_projection(self.mask.clone())
            .with_batch_size(BATCH_ROWS)
            .with_offset(self.position.rows as usize);
        builder.build().map_err(|cause| self.failed(cause))
    }

    pub(super) fn next_stored(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let mut decoder = match self.decoder.take() {
                Some(decoder) => decoder,
                None => match self.groups.pop_front() {
                    Some(group) => self.start(group)?,
                    None => return Ok(None),
                },
            };
            let batch = match decoder.try_decode().map_err(|cause| self.failed(cause))? {
                DecodeResult::Finished => continue,
                DecodeResult::Data(batch) => Some(batch),
                DecodeResult::NeedsData(ranges) => {
                    if ranges.iter().any(|range| range.end > self.file.size()) {
                        return Err(self.failed("the footer points outside the file"));
                    }
                    let bytes = ranges.iter().map(|range| self.file.read_range(range.clone()));
                    let bytes = bytes.collect::<Result<Vec<_>, _>>()?;
                    bytes
                        .iter()
                        .try_for_each(|pages| check_parquet_pages(pages))
                        .map_err(|cause| self.failed(cause))?;
                    decoder.push_ranges(ranges, bytes).map_err(|cause| self.failed(cause))?;
                    None
                }
            };
            self.decoder = Some(decoder);
            if batch.is_some() {
                return Ok(batch);
            }
        }
    }

    fn failed(&self, cause: impl std::fmt::Display) -> flott_runtime::Error {
        unreadable(&self.file, format_args!("row group {}: {cause}", self.position.offset))
    }
}

struct ParquetDecoder {
    batches: StoredBatches,
    /// By the names that the file has for them.
    columns: Schema,
    zone: SessionZone,
    unreturned: Option<ChangeBatch>,
}

impl ParquetDecoder {
    fn conform(&self, stored: &RecordBatch) -> Result<ChangeBatch> {
        let column = |Field { name, ty, .. }: &Field| match stored.column_by_name(name) {
            Some(array) => conform(array, &ty.kind, self.zone)
                .map_err(|cause| self.batches.failed(format!("column `{name}`: {cause}"))),
            None => Ok(new_null_array(&ty.to_arrow(), stored.num_rows())),
        };
        Ok(ChangeBatch::inserts(self.columns.iter().map(column).collect::<Result<_>>()?, stored.num_rows()))
    }
}

impl FileDecoder for ParquetDecoder {
    fn next_batch(&mut self, max_rows: usize) -> Result<Option<ChangeBatch>> {
        let mut batch = match self.unreturned.take() {
            Some(batch) => batch,
            None => match self.batches.next_stored()? {
                Some(stored) => self.conform(&stored)?,
                None => return Ok(None),
            },
        };
        if batch.len() > max_rows {
            self.unreturned = Some(batch.slice(max_rows, batch.len() - max_rows));
            batch = batch.slice(0, max_rows);
        }
        self.batches.position.rows += batch.len() as u64;
        Ok(Some(batch))
    }

    fn position(&self) -> Position {
        self.batches.position
    }
}
