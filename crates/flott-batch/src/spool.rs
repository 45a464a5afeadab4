//! Batches that are kept for later: in memory while a [`Budget`] lasts, and then in files.
//!
//! Joins, shared results and exchanges all keep [`Parcel`]s. A parcel holds its memory or its part of a file until it is
//! dropped, and can be read any number of times.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::disk_manager::RefCountedTempFile;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{DiskManager, SendableRecordBatchStream};
use datafusion::physical_plan::spill::get_record_batch_memory_size;
use flott_runtime::Record;
use flott_table::ChangeBatch;
use futures::{StreamExt, TryStreamExt, stream};

use super::error::wrap;
use super::steps::batches;

/// A file is deleted when none of its parcels is left, so a queue that is drained frees the disk as it goes.
const FILE_BYTES: u64 = 256 << 20;

/// Memory that is given out until it is gone. DataFusion's sorts and aggregations share what it does not use.
pub(super) struct Budget {
    limit: usize,
    used: AtomicUsize,
    reservation: MemoryReservation,
}

/// Part of a [`Budget`], until it is dropped.
pub(super) struct Claim {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Budget {
    pub(super) fn new(limit: usize, reservation: MemoryReservation) -> Arc<Self> {
        Arc::new(Self { limit, used: 0.into(), reservation })
    }

    pub(super) fn try_claim(self: &Arc<Self>, bytes: usize) -> Option<Claim> {
        (self.used.load(Ordering::Relaxed).saturating_add(bytes) <= self.limit).then(|| self.claim(bytes))
    }

    /// Even beyond the limit.
    pub(super) fn claim(self: &Arc<Self>, bytes: usize) -> Claim {
        self.used.fetch_add(bytes, Ordering::Relaxed);
        self.reservation.grow(bytes);
        Claim { budget: Arc::clone(self), bytes }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
        self.budget.reservation.shrink(self.bytes);
    }
}

/// One batch.
pub(super) struct Parcel {
    pub rows: usize,
    /// What it takes in memory, wherever it is.
    pub bytes: usize,
    contents: Contents,
    _claim: Option<Claim>,
}

enum Contents {
    Rows(RecordBatch),
    Encoded(Arc<Vec<u8>>),
    Spilled(Arc<RefCountedTempFile>, Range<u64>),
}

impl Parcel {
    /// It is copied if it pins much that it does not use, as a slice or filtered text may.
    pub(super) fn of(mut batch: RecordBatch) -> Result<Self> {
        let bytes = used_bytes(batch.columns());
        if get_record_batch_memory_size(&batch) > 2 * bytes + 4096 {
            let schema = batch.schema();
            batch = ChangeBatch::from(batch)
                .compact()
                .and_then(|copy| copy.to_record_batch(schema))
                .map_err(wrap)?;
        }
        Ok(Self { rows: batch.num_rows(), bytes, contents: Contents::Rows(batch), _claim: None })
    }

    /// As it came from another process. Whoever reads it decodes it.
    pub(super) fn encoded(rows: usize, bytes: Arc<Vec<u8>>) -> Self {
        Self { rows, bytes: bytes.len(), contents: Contents::Encoded(bytes), _claim: None }
    }

    /// It takes the names of `schema`.
    pub(super) fn read(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let batch = match &self.contents {
            Contents::Rows(batch) => Ok(batch.clone().into()),
            Contents::Encoded(bytes) => ChangeBatch::decode(&mut &bytes[..]),
            Contents::Spilled(file, range) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.inner().as_file().read_exact_at(&mut bytes, range.start)?;
                ChangeBatch::decode(&mut &bytes[..])
            }
        };
        batch.and_then(|batch| batch.to_record_batch(Arc::clone(schema))).map_err(wrap)
    }
}

pub(super) fn used_bytes(columns: &[ArrayRef]) -> usize {
    let used = |column: &ArrayRef| match (column.as_string_view_opt(), column.as_binary_view_opt()) {
        (Some(texts), _) => 16 * texts.len() + texts.total_buffer_bytes_used(),
        (_, Some(values)) => 16 * values.len() + values.total_buffer_bytes_used(),
        _ => column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_array_memory_size()),
    };
    columns.iter().map(used).sum()
}

pub(super) fn encode(batch: RecordBatch) -> Result<Arc<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(used_bytes(batch.columns()) + 1024);
    ChangeBatch::from(batch).encode(&mut bytes).map_err(wrap)?;
    Ok(Arc::new(bytes))
}

/// Some of the parcels, as batches.
pub(super) fn replay(
    parcels: &Arc<[Parcel]>,
    range: Range<usize>,
    schema: &SchemaRef,
) -> SendableRecordBatchStream {
    let (parcels, own) = (Arc::clone(parcels), Arc::clone(schema));
    let read = move |position: usize| parcels[position].read(&own);
    let cooperate = |position| async move {
        tokio::task::coop::consume_budget().await;
        position
    };
    batches(Arc::clone(schema), stream::iter(range).then(cooperate).map(read))
}

/// Finds room for parcels. A clone writes to files of its own.
pub(super) struct Spool {
    pub budget: Arc<Budget>,
    disk: Arc<DiskManager>,
    /// With its length.
    file: Option<(Arc<RefCountedTempFile>, u64)>,
}

impl Spool {
    pub(super) fn new(budget: Arc<Budget>, disk: Arc<DiskManager>) -> Self {
        Self { budget, disk, file: None }
    }

    pub(super) fn keep(&mut self, parcel: Parcel) -> Result<Parcel> {
        match self.budget.try_claim(parcel.bytes) {
            Some(claim) => Ok(Parcel { _claim: Some(claim), ..parcel }),
            None => self.spill(parcel),
        }
    }

    pub(super) async fn keep_all(mut self, mut rows: SendableRecordBatchStream) -> Result<Arc<[Parcel]>> {
        let mut parcels = Vec::new();
        while let Some(batch) = rows.try_next().await? {
            parcels.push(self.keep(Parcel::of(batch)?)?);
        }
        Ok(parcels.into())
    }

    pub(super) fn spill(&mut self, parcel: Parcel) -> Result<Parcel> {
        let bytes = match parcel.contents {
            Contents::Rows(batch) => encode(batch)?,
            Contents::Encoded(bytes) => bytes,
            Contents::Spilled(..) => return Ok(parcel),
        };
        let (file, start) = match self.file.take().filter(|(_, length)| *length < FILE_BYTES) {
            Some(open) => open,
            None => (Arc::new(self.disk.create_tmp_file("keeping rows")?), 0),
        };
        file.inner().as_file().write_all_at(&bytes, start)?;
        let end = start + bytes.len() as u64;
        self.file = Some((Arc::clone(&file), end));
        Ok(Parcel {
            rows: parcel.rows,
            bytes: parcel.bytes,
            contents: Contents::Spilled(file, start..end),
            _claim: None,
        })
    }
}

impl Clone for Spool {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.budget), Arc::clone(&self.disk))
    }
}
