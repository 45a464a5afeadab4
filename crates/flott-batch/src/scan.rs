//! Reads a table in several partitions. Its splits are dealt out to the processes at the start, and within one, each
//! partition takes the next split when it has finished one.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use datafusion::physical_plan::ExecutionPlan;
use flott_runtime::status::{RECORDS_SCANNED, WORK_DONE, WORK_TOTAL};
use flott_runtime::{Error, ReadStatus, Result, SplitOutput, SplitReader, Task, lock, same_host};
use flott_table::ChangeBatch;
use flott_table::connector::{ConnectorState, Predicate, Scan, ScanReader};
use futures::{TryStreamExt, stream};
use itertools::Itertools;
use tokio::sync::{Notify, SetOnce};

use super::cluster::TableShare;
use super::error::{unwrap, wrap};
use super::explain::{Explanation, Measure};
use super::join::KeyFilter;
use super::resources::Resources;
use super::steps::{LeafExec, batches};

/// A key filter that leaves more than this share of a batch is not worth the copy, and is not tried for so many batches.
const WEAK_FILTER: (f64, usize) = (0.75, 8);

/// How often a partition counts what it has done of a split.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// One of a plan's scans.
#[derive(Clone)]
pub(super) struct TableScan {
    pub source: Scan,
    /// Pairs of one of its columns and the position of a key filter for that.
    pub filters: Vec<(usize, usize)>,
    /// Its line in the explanation.
    pub line: usize,
}

impl TableScan {
    /// A share for each process. Small tables take turns by their `position`, so that no process reads them all.
    ///
    /// Each partition first gets the splits of its own machine, up to an even share of the work.
    pub(super) fn deal(
        &self,
        position: usize,
        splits: Vec<ConnectorState>,
        Resources { topology, hosts, .. }: &Resources,
    ) -> Vec<TableShare> {
        let partitions = splits.len().clamp(1, topology.workers);
        let first = if partitions < topology.workers { position } else { 0 };
        let homes = (first..first + partitions).map(|partition| topology.home(partition)).collect_vec();
        let share = TableShare { homes: homes.clone(), splits: Vec::new(), assignments: [0; 2] };
        let (mut shares, mut work) = (vec![share; topology.processes], vec![0_u64; partitions]);
        let sizes = splits.iter().map(|split| self.source.remaining(split).max(1)).collect_vec();
        let even = sizes.iter().fold(0_u64, |sum, size| sum.saturating_add(*size)) / partitions as u64;
        let mut waiting = splits.into_iter().zip(sizes).collect_vec();
        for is_last_round in [false, true] {
            for (split, size) in std::mem::take(&mut waiting) {
                let preferred = self.source.preferred_hosts(&split);
                let is_local =
                    |partition: usize| preferred.iter().any(|host| same_host(host, &hosts[homes[partition]]));
                let fits = |partition: usize| {
                    is_local(partition) && work[partition].saturating_add(size / 2) <= even
                };
                let takers = (0..partitions).filter(|&partition| is_last_round || fits(partition));
                let Some(least) = takers.min_by_key(|&partition| work[partition]) else {
                    waiting.push((split, size));
                    continue;
                };
                work[least] = work[least].saturating_add(size);
                let share = &mut shares[homes[least]];
                share.assignments[usize::from(!is_local(least))] += u64::from(!preferred.is_empty());
                share.splits.push(split);
            }
        }
        shares
    }
}

/// One process's pass over its share of a table.
pub(super) struct TableReading {
    scan: TableScan,
    homes: Vec<usize>,
    assignments: [u64; 2],
    splits: Mutex<VecDeque<ConnectorState>>,
    key_filters: Arc<[KeyFilter]>,
    explanation: Arc<Explanation>,
    task: SetOnce<Task>,
}

impl TableReading {
    pub(super) fn new(
        scan: &TableScan,
        share: TableShare,
        key_filters: &Arc<[KeyFilter]>,
        explanation: &Arc<Explanation>,
    ) -> Self {
        let (key_filters, explanation, splits) =
            (Arc::clone(key_filters), Arc::clone(explanation), Mutex::new(share.splits.into()));
        Self {
            scan: scan.clone(),
            homes: share.homes,
            assignments: share.assignments,
            splits,
            key_filters,
            explanation,
            task: SetOnce::new(),
        }
    }

    /// Says where its work and its skipped records are counted, unless that has been said. Nothing is read before.
    pub(super) fn count_in(&self, task: &Task) {
        let splits = lock(&self.splits);
        if self.task.set(task.clone()).is_ok() {
            task.count_assignments(self.assignments);
            task.counter(WORK_TOTAL).add(
                splits.iter().fold(0, |sum, split| self.scan.source.remaining(split).saturating_add(sum)),
            );
        }
    }

    pub(super) fn operator(self: Arc<Self>, schema: SchemaRef) -> Arc<dyn ExecutionPlan> {
        LeafExec::of(Arc::clone(&schema), self.homes.clone(), move |_, context| {
            let partition = ScanPartition {
                table: Arc::clone(&self),
                schema: Arc::clone(&schema),
                rows_at_once: context.session_config().batch_size(),
                reader: None,
                counted: (Instant::now(), 0),
                read: Batches::default(),
                woken: Arc::default(),
                rests: vec![0; self.scan.filters.len()],
            };
            let next = |mut partition: ScanPartition| async {
                Ok::<_, Error>(partition.next_kept().await?.map(|batch| (batch, partition)))
            };
            Ok(batches(Arc::clone(&schema), stream::try_unfold(partition, next).map_err(wrap)))
        })
    }

    /// What the key filters that are whole by now say.
    fn predicates(&self) -> Vec<Predicate> {
        let of_filter = |&(column, filter): &(usize, usize)| {
            let tests = self.key_filters[filter].keys().into_iter().flat_map(|keys| &keys.tests);
            tests.map(move |test| Predicate { column, test: test.clone() })
        };
        self.scan.filters.iter().flat_map(of_filter).collect()
    }
}

struct ScanPartition {
    table: Arc<TableReading>,
    schema: SchemaRef,
    rows_at_once: usize,
    reader: Option<ScanReader>,
    /// When the work left in its split was last counted, and how much that was.
    counted: (Instant, u64),
    read: Batches,
    woken: Arc<Woken>,
    /// For each key filter, for how many more batches it is not tried.
    rests: Vec<usize>,
}

impl ScanPartition {
    async fn next_kept(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(batch) = self.next().await? {
            self.table
                .explanation
                .add(self.table.scan.line, Measure { rows_read: batch.len() as u64, ..Measure::default() });
            // Another process may be waiting for a task on this thread to ask for its rows, or to take them.
            match self.table.homes.iter().all_equal() {
                true => tokio::task::coop::consume_budget().await,
                false => tokio::task::yield_now().await,
            }
            let kept = self.keep_partners(batch)?;
            if !kept.is_empty() {
                return kept.to_record_batch(Arc::clone(&self.schema)).map(Some);
            }
        }
        Ok(None)
    }

    /// Drops rows that no join would find a partner for.
    fn keep_partners(&mut self, batch: ChangeBatch) -> Result<ChangeBatch> {
        let mut kept = None::<BooleanBuffer>;
        for (&(column, filter), rest) in self.table.scan.filters.iter().zip(&mut self.rests) {
            *rest = rest.saturating_sub(1);
            let Some(keys) = self.table.key_filters[filter].keys().filter(|_| *rest == 0) else { continue };
            let admitted = keys.admits(batch.column(column)).map_err(unwrap)?;
            match admitted.count_set_bits() as f64 > WEAK_FILTER.0 * batch.len() as f64 {
                true => *rest = WEAK_FILTER.1,
                false => kept = Some(kept.map_or_else(|| admitted.clone(), |kept| &kept & &admitted)),
            }
        }
        kept.map_or_else(|| Ok(batch.clone()), |kept| batch.filter(&BooleanArray::from(kept)))
    }

    async fn next(&mut self) -> Result<Option<ChangeBatch>> {
        while self.read.0.is_empty() {
            let (task, source) = (self.table.task.wait().await, &self.table.scan.source);
            let Some(reader) = &mut self.reader else {
                let split = lock(&self.table.splits).pop_front();
                let Some(split) = split else { break };
                // A partition that this one has woken, as at the end of a join's build, waits in a slot of this thread
                // that no other can steal from. A new task pushes it out, and wakes an idle thread.
                tokio::spawn(async {});
                let task = task.with_waker(Arc::clone(&self.woken).into());
                self.counted.1 = source.remaining(&split);
                self.reader = Some(source.open_filtered(split, &self.table.predicates(), &task)?);
                continue;
            };
            let status = reader.poll(self.rows_at_once, &mut self.read)?;
            task.counter(RECORDS_SCANNED).add(self.read.0.iter().map(|batch| batch.len() as u64).sum());
            if status == ReadStatus::Finished || self.counted.0.elapsed() >= PROGRESS_INTERVAL {
                let left = match status {
                    ReadStatus::Finished => 0,
                    _ => source.remaining(&reader.position()).min(self.counted.1),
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
