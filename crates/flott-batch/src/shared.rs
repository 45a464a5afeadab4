//! A result that a query reads in several places.
//!
//! Each partition is computed to its end by the first reader that asks for it, so no reader waits for another to take its
//! rows. It is kept in memory until the query ends, or in a file if the memory is short.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::disk_manager::RefCountedTempFile;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::spill::{SpillManager, get_record_batch_memory_size};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::future::{BoxFuture, Shared};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};

/// The rows of one partition.
pub(super) struct SharedPartition {
    plan: Arc<dyn ExecutionPlan>,
    partition: usize,
    kept: OnceLock<Shared<Computation>>,
}

type Computation = BoxFuture<'static, Result<Arc<KeptRows>, Arc<DataFusionError>>>;

struct KeptRows {
    batches: Vec<RecordBatch>,
    _memory: MemoryReservation,
    /// All rows, if they did not fit.
    spilled: Option<(SpillManager, RefCountedTempFile)>,
}

/// One reader's view of a partition, under its own names for the columns.
pub(super) struct SharedReader {
    pub rows: Arc<SharedPartition>,
    pub schema: SchemaRef,
}

impl SharedPartition {
    pub(super) fn all_of(plan: &Arc<dyn ExecutionPlan>) -> Vec<Arc<Self>> {
        let partition =
            |partition| Arc::new(Self { plan: Arc::clone(plan), partition, kept: OnceLock::new() });
        (0..plan.output_partitioning().partition_count()).map(partition).collect()
    }
}

impl fmt::Debug for SharedReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedReader")
    }
}

impl PartitionStream for SharedReader {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let SharedPartition { plan, partition, kept } = &*self.rows;
        let kept = kept
            .get_or_init(|| keep(Arc::clone(plan), *partition, context).map_err(Arc::new).boxed().shared());
        let batches =
            kept.clone().map(|kept| kept.map_err(DataFusionError::Shared)?.read()).try_flatten_stream();
        let schema = Arc::clone(&self.schema);
        let renamed = batches.map(move |batch| {
            flott_table::ChangeBatch::from(batch?)
                .to_record_batch(Arc::clone(&schema))
                .map_err(super::error::wrap)
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), renamed))
    }
}

impl KeptRows {
    fn read(&self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        Ok(match &self.spilled {
            Some((files, file)) => files.read_spill_as_stream(file.clone(), None)?.boxed(),
            None => stream::iter(self.batches.clone()).map(Ok).boxed(),
        })
    }
}

async fn keep(
    plan: Arc<dyn ExecutionPlan>,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<Arc<KeptRows>> {
    let (mut input, mut batches) = (plan.execute(partition, Arc::clone(&context))?, Vec::new());
    let memory = MemoryConsumer::new("SharedPartition").with_can_spill(true).register(context.memory_pool());
    while let Some(batch) = input.try_next().await? {
        let fits = memory.try_grow(get_record_batch_memory_size(&batch)).is_ok();
        batches.push(batch);
        if !fits {
            let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), partition);
            let files = SpillManager::new(context.runtime_env(), metrics, plan.schema());
            let mut file = files.create_in_progress_file("a shared result")?;
            batches.drain(..).try_for_each(|batch| file.append_batch(&batch).map(drop))?;
            memory.free();
            while let Some(batch) = input.try_next().await? {
                file.append_batch(&batch)?;
            }
            return Ok(Arc::new(KeptRows {
                batches,
                _memory: memory,
                spilled: file.finish()?.map(|file| (files, file)),
            }));
        }
    }
    Ok(Arc::new(KeptRows { batches, _memory: memory, spilled: None }))
}
