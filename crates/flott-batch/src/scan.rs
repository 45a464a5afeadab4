//! Reads a table in several partitions, each of which takes the next split when it has finished one.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use arrow::datatypes::SchemaRef;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use flott_runtime::status::{RECORDS_SCANNED, WORK_DONE, WORK_TOTAL};
use flott_runtime::{Error, NO_TIME, ReadStatus, Result, SplitOutput, SplitReader, Task, lock};
use flott_table::ChangeBatch;
use flott_table::connector::{ConnectorState, Scan, ScanReader};
use futures::{StreamExt, stream};
use tokio::sync::Notify;

use super::error::wrap;
use super::stage::plain_properties;

/// How often a partition counts what it has done of a split.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// One pass over a table.
pub(super) struct TableReading {
    source: Scan,
    splits: Mutex<VecDeque<ConnectorState>>,
    partitions: usize,
    /// About how large the table is.
    pub bytes: Option<u64>,
    /// In all of its splits.
    work: u64,
    task: OnceLock<Task>,
}

impl TableReading {
    pub(super) fn discover(
        source: &Scan,
        discovered: &mut ConnectorState,
        parallelism: usize,
    ) -> Result<Self> {
        let splits = source.discover(discovered, parallelism)?;
        Ok(Self {
            source: source.clone(),
            partitions: splits.len().clamp(1, parallelism),
            work: splits.iter().fold(0, |sum, split| source.remaining(split).saturating_add(sum)),
            splits: Mutex::new(splits.into()),
            bytes: source.estimated_bytes()?,
            task: OnceLock::new(),
        })
    }

    /// Says where skipped records are counted, unless that has been said.
    pub(super) fn count_in(&self, task: &Task) {
        self.task.get_or_init(|| {
            task.counter(WORK_TOTAL).add(self.work);
            task.clone()
        });
    }
}

impl fmt::Debug for TableReading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TableReading")
    }
}

#[derive(Debug)]
pub(super) struct ScanExec {
    table: Arc<TableReading>,
    properties: Arc<PlanProperties>,
}

impl ScanExec {
    pub(super) fn new(table: Arc<TableReading>, schema: SchemaRef) -> Self {
        Self { properties: Arc::new(plain_properties(schema, table.partitions)), table }
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> DataFusionResult<SendableRecordBatchStream> {
        let partition = ScanPartition {
            table: Arc::clone(&self.table),
            rows_at_once: context.session_config().batch_size(),
            reader: None,
            counted: (Instant::now(), 0),
            read: Batches::default(),
            woken: Arc::default(),
        };
        let batches = stream::try_unfold(partition, |mut partition| async {
            Ok::<_, Error>(partition.next().await?.map(|batch| (batch, partition)))
        });
        let schema = self.schema();
        let batches = batches.map(move |batch| {
            batch.and_then(|batch| batch.to_record_batch(Arc::clone(&schema))).map_err(wrap)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

struct ScanPartition {
    table: Arc<TableReading>,
    rows_at_once: usize,
    reader: Option<ScanReader>,
    /// When the work left in its split was last counted, and how much that was.
    counted: (Instant, u64),
    read: Batches,
    woken: Arc<Woken>,
}

impl ScanPartition {
    async fn next(&mut self) -> Result<Option<ChangeBatch>> {
        while self.read.0.is_empty() {
            let task =
                self.table.task.get().ok_or_else(|| Error::internal("a scan started before its query"))?;
            let Some(reader) = &mut self.reader else {
                let split = lock(&self.table.splits).pop_front();
                let Some(split) = split else { break };
                // A partition that this one has woken, as at the end of a join's build, waits in a slot of this thread
                // that no other can steal from. A new task pushes it out, and wakes an idle thread.
                tokio::spawn(async {});
                let task = task.with_waker(Arc::clone(&self.woken).into());
                self.counted.1 = self.table.source.remaining(&split);
                self.reader = Some(self.table.source.open(split, NO_TIME, &task)?);
                continue;
            };
            let status = reader.poll(self.rows_at_once, &mut self.read)?;
            task.counter(RECORDS_SCANNED).add(self.read.0.iter().map(|batch| batch.len() as u64).sum());
            if status == ReadStatus::Finished || self.counted.0.elapsed() >= PROGRESS_INTERVAL {
                let left = match status {
                    ReadStatus::Finished => 0,
                    _ => self.table.source.remaining(&reader.position()).min(self.counted.1),
                };
                task.counter(WORK_DONE).add(self.counted.1 - left);
                self.counted = (Instant::now(), left);
            }
            match status {
                ReadStatus::Finished => self.reader = None,
                _ if !self.read.0.is_empty() => {}
                ReadStatus::More => tokio::task::yield_now().await,
                ReadStatus::PendingUntil(time) => {
                    task.note_starved(time);
                    let wait = Duration::from_millis(time.saturating_sub(task.clock().now()).max(0) as u64);
                    _ = tokio::time::timeout(wait, self.woken.0.notified()).await;
                }
                _ => self.woken.0.notified().await,
            }
        }
        Ok(self.read.0.pop_front())
    }
}

#[derive(Default)]
struct Woken(Notify);

impl std::task::Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

#[derive(Default)]
struct Batches(VecDeque<ChangeBatch>);

impl SplitOutput<ChangeBatch> for Batches {
    fn push(&mut self, batch: ChangeBatch, _: i64) -> Result<()> {
        self.0.push_back(batch);
        Ok(())
    }

    fn lend(&mut self, batch: &ChangeBatch, timestamp: i64) -> Result<()> {
        self.push(batch.clone(), timestamp)
    }

    fn watermark(&mut self, _: i64) -> Result<()> {
        Ok(())
    }
}
