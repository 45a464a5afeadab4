//! What joins, ranks, frames and patterns keep between batches.
//!
//! Rows are held as encoded bytes, so no state pins an input's buffers, and are known by dense ids.

mod arena;
mod bag;
mod description;
mod partitions;
mod queue;
mod single;
mod sorted;
mod time_list;
mod timers;
mod unique_keys;
mod unsorted;

use std::sync::Arc;

pub(super) use arena::{RowArena, heap_size, set_at};
use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::row::{RowConverter, SortField};
pub(super) use bag::RowBag;
pub(super) use description::{Description, Shape, time_json};
use flott_plan::plan::SortKey;
use flott_plan::rows::{RowCodec, Rows};
use flott_runtime::{Error, Output, Result};
use flott_table::types::{Field, ticks};
use flott_table::{ChangeBatch, RowKind};
use itertools::Itertools;
pub(super) use partitions::{KeyedStateTable, Partitioned, partitions_in};
pub(super) use queue::TimeQueue;
pub(super) use single::SingleValue;
pub(super) use sorted::SortedIds;
pub(super) use time_list::TimeList;
pub(super) use timers::Timers;
pub(super) use unsorted::UnsortedRows;

use super::{StreamProperties, emit};

/// In place of an id.
pub(super) const NONE: u32 = u32::MAX;

/// How an input's rows and their keys become bytes.
#[derive(Clone)]
pub(super) struct RowLayout {
    pub key: Vec<usize>,
    pub codec: RowCodec,
    key_codec: RowCodec,
    pub fields: Arc<[Field]>,
}

impl RowLayout {
    pub(super) fn new(input: &StreamProperties, key: Vec<usize>) -> Self {
        let key_codec = RowCodec::of(key.iter().map(|&column| &input.columns[column].ty));
        Self { key, codec: RowCodec::of(input.types()), key_codec, fields: input.fields().into() }
    }

    /// That of one of its stored rows.
    pub(super) fn shape(&self) -> Shape {
        Shape::Row(self.fields.to_vec())
    }

    /// For a table that has its keys, and such values.
    pub(super) fn describe(&self, value: Shape) -> Description {
        Description { key: Some(self.key.iter().map(|&column| self.fields[column].clone()).collect()), value }
    }

    /// By the input's unique key, if a retraction may differ from its row in other columns.
    pub(super) fn of_identity(input: &StreamProperties) -> Option<Self> {
        let key = input.keys.iter().min_by_key(|key| key.len())?;
        input
            .columns
            .iter()
            .any(|column| column.unrepeatable.is_some())
            .then(|| Self::new(input, key.clone()))
    }

    /// The bytes of each key column of a stored row, in the row's order.
    fn key_values<'a>(&'a self, row: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let own = self.codec.values(row).enumerate().filter(|(column, _)| self.key.contains(column));
        own.map(|(_, value)| value).take(self.key.len())
    }

    pub(super) fn keys(&self, batch: &ChangeBatch) -> Rows {
        self.key_codec.encode(batch.project(&self.key).columns(), batch.len())
    }

    /// The columns of encoded keys.
    pub(super) fn decode_keys<'a>(
        &self,
        keys: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> Result<ChangeBatch> {
        let count = keys.len();
        Ok(ChangeBatch::inserts(self.key_codec.decode(keys)?, count))
    }

    pub(super) fn rows(&self, batch: &ChangeBatch) -> Rows {
        self.codec.encode(batch.columns(), batch.len())
    }

    /// Stored rows as inserts.
    pub(super) fn decode<'a>(&self, rows: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<ChangeBatch> {
        let count = rows.len();
        Ok(ChangeBatch::inserts(self.codec.decode(rows)?, count))
    }
}

/// An `ORDER BY` over columns. Its keys compare as bytes; they differ between releases, so none is stored.
pub(super) struct RowOrder {
    columns: Vec<usize>,
    converter: RowConverter,
}

/// The sort key of each row of a batch.
pub(super) struct SortKeys(Option<arrow::row::Rows>);

impl RowOrder {
    /// `columns` hold the values of `keys`.
    pub(super) fn new(columns: Vec<usize>, keys: &[SortKey]) -> Result<Self> {
        let field = |key: &SortKey| {
            SortField::new_with_options(
                key.expr.ty.to_arrow(),
                SortOptions::new(key.descending, key.nulls_first),
            )
        };
        Ok(Self {
            columns,
            converter: RowConverter::new(keys.iter().map(field).collect()).map_err(Error::unsupported)?,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub(super) fn keys(&self, batch: &ChangeBatch) -> Result<SortKeys> {
        let convert = || self.converter.convert_columns(batch.project(&self.columns).columns());
        Ok(SortKeys((!self.is_empty()).then(convert).transpose().map_err(Error::internal)?))
    }
}

impl SortKeys {
    #[inline]
    pub(super) fn of(&self, row: u32) -> &[u8] {
        self.0.as_ref().map_or(&[], |keys| keys.row(row as usize).data())
    }
}

/// A column that is an event-time attribute.
#[derive(Clone)]
pub(super) struct TimeColumn {
    pub position: usize,
    name: String,
}

impl TimeColumn {
    pub(super) fn new(input: &StreamProperties, position: usize) -> Self {
        Self { position, name: input.columns[position].name.clone() }
    }

    /// Its milliseconds. Only an outer join can have made one `NULL`.
    pub(super) fn read(&self, batch: &ChangeBatch) -> Result<Vec<i64>> {
        let times = ticks(batch.column(self.position));
        if times.null_count() > 0 {
            return Err(Error::bad_input(format_args!("the event time `{}` is NULL", self.name)));
        }
        Ok(times.values().to_vec())
    }
}

/// Changes to emit, as the ids of stored rows.
#[derive(Default)]
pub(super) struct PendingChanges {
    ids: Vec<u32>,
    kinds: Vec<RowKind>,
}

impl PendingChanges {
    #[inline]
    pub(super) fn push(&mut self, kind: RowKind, id: u32) {
        self.ids.push(id);
        self.kinds.push(kind);
    }

    pub(super) fn len(&self) -> usize {
        self.ids.len()
    }

    /// Emits them, with `extra` as a last column, and starts afresh.
    pub(super) fn emit<'a>(
        &mut self,
        codec: &RowCodec,
        row: impl Fn(u32) -> &'a [u8],
        extra: Option<ArrayRef>,
        out: &mut Output<ChangeBatch>,
    ) -> Result<()> {
        let columns = codec.decode(self.ids.drain(..).map(row))?.into_iter().chain(extra).collect_vec();
        emit(ChangeBatch::changes(columns, std::mem::take(&mut self.kinds)), out)
    }
}

/// The rows of a batch for which `keep` holds.
pub(super) fn keep_rows(batch: &ChangeBatch, keep: impl FnMut(usize) -> bool) -> Result<ChangeBatch> {
    batch.filter(&BooleanBuffer::collect_bool(batch.len(), keep).into())
}

/// Whether a row is a `-U` that has its `+U` right after it.
#[inline]
pub(super) fn starts_update(batch: &ChangeBatch, row: usize) -> bool {
    batch
        .kinds()
        .is_some_and(|kinds| kinds[row..].starts_with(&[RowKind::UpdateBefore, RowKind::UpdateAfter]))
}

/// The earlier of two wake-ups.
pub(super) fn earlier(first: Option<i64>, second: Option<i64>) -> Option<i64> {
    first.into_iter().chain(second).min()
}
