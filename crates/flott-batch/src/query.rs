//! A DataFusion plan as a source of the runtime. A split is one of the plan's output partitions.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use flott_runtime::{
    Error, NO_TIME, ReadStatus, Result, Source, SourceBehaviour, SplitOutput, SplitReader, Task, lock,
};
use flott_table::{ChangeBatch, connector};
use futures::StreamExt;
use itertools::Itertools;

use super::error::unwrap;
use super::extension::FlottExtensionPlanner;
use super::instances::with_instances;
use super::resources::{Engine, Resources};
use super::scan::TableReading;
use super::shared::SharedPartition;

pub(super) struct BatchQuery {
    /// Its shared results, and last its own.
    plans: Vec<LogicalPlan>,
    tables: Vec<connector::Scan>,
    /// Positions in `tables`. One that is read through a shared result counts for each use of that.
    reads: Vec<usize>,
    resources: Arc<Resources>,
    /// Whether it may call functions in Java or Python.
    calls_hosts: bool,
    /// Each start of the job makes a new one.
    run: Mutex<Option<QueryExecution>>,
}

#[derive(Clone)]
struct QueryExecution {
    plan: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
    tables: Vec<Arc<TableReading>>,
    engine: Arc<Engine>,
}

impl BatchQuery {
    pub(super) fn new(
        plans: Vec<LogicalPlan>,
        tables: Vec<connector::Scan>,
        reads: Vec<usize>,
        resources: Arc<Resources>,
        calls_hosts: bool,
    ) -> Self {
        Self { plans, tables, reads, resources, calls_hosts, run: Mutex::default() }
    }
}

impl Source for BatchQuery {
    type Record = ChangeBatch;
    type Split = usize;
    type Discovered = Vec<connector::ConnectorState>;
    type Reader = PartitionReader;

    fn behaviour(&self) -> SourceBehaviour {
        let mut behaviour = SourceBehaviour::bounded();
        // The partitions wait for each other at every exchange, so all must be read at once.
        behaviour.on_demand = false;
        behaviour.alignment_group = None;
        behaviour
    }

    fn discover(&self, discovered: &mut Self::Discovered, _: usize) -> Result<Vec<usize>> {
        *discovered = self.tables.iter().map(|_| Default::default()).collect();
        let discover =
            |(table, discovered)| TableReading::discover(table, discovered, self.resources.parallelism());
        let tables: Vec<_> =
            self.tables.iter().zip(discovered).map(discover).map_ok(Arc::new).try_collect()?;
        let engine = self.resources.engine()?;
        let session = self
            .resources
            .session(&engine, self.reads.iter().filter_map(|&table| tables[table].bytes).collect());
        let (mut shared, mut last) = (Vec::new(), None);
        for logical in &self.plans {
            shared.extend(last.as_ref().map(SharedPartition::all_of));
            let extensions = FlottExtensionPlanner { tables: tables.clone(), shared: shared.clone() };
            let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(extensions)]);
            let mut plan = futures::executor::block_on(planner.create_physical_plan(logical, &session))
                .map_err(unwrap)?;
            if self.calls_hosts {
                plan = with_instances(plan, self.resources.parallelism()).map_err(unwrap)?;
            }
            last = Some(plan);
        }
        let plan = last.ok_or_else(|| Error::internal("a batch query has no plan"))?;
        let partitions = plan.output_partitioning().partition_count();
        let run = QueryExecution { plan, context: session.task_ctx(), tables, engine };
        *lock(&self.run) = Some(run);
        Ok((0..partitions).collect())
    }

    fn fingerprints(&self, discovered: Self::Discovered) -> Result<Vec<Self::Discovered>> {
        let tables = self.tables.iter().zip(discovered).map(|(table, found)| table.fingerprints(found));
        let tables: Vec<_> = tables.try_collect()?;
        let form = |number: usize| {
            tables.iter().filter_map(|forms| forms.get(number).or(forms.last())).cloned().collect()
        };
        Ok((0..tables.iter().map(Vec::len).max().unwrap_or(1)).map(form).collect())
    }

    fn describe(&self, partition: &usize) -> String {
        format!("partition {partition} of the query's result")
    }

    // The tables count their own work.
    fn remaining(&self, _: &usize) -> u64 {
        0
    }

    fn open(&self, partition: usize, _: i64, task: &Task) -> Result<PartitionReader> {
        let run = lock(&self.run).clone();
        let QueryExecution { plan, context, tables, engine } =
            run.ok_or_else(|| Error::internal("a batch query was resumed"))?;
        tables.iter().for_each(|table| table.count_in(task));
        let mut builder = RecordBatchReceiverStreamBuilder::new(plan.schema(), 2);
        let sender = builder.tx();
        let forward = async move {
            let mut batches = plan.execute(partition, context)?;
            while let Some(batch) = batches.next().await {
                if sender.send(Ok(batch?)).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        builder.spawn_on(forward, &engine.handle);
        Ok(PartitionReader { partition, batches: builder.build(), waker: task.waker().clone() })
    }
}

pub(super) struct PartitionReader {
    partition: usize,
    batches: SendableRecordBatchStream,
    waker: Waker,
}

impl SplitReader for PartitionReader {
    type Record = ChangeBatch;
    type Split = usize;

    fn poll(&mut self, _: usize, out: &mut dyn SplitOutput<ChangeBatch>) -> Result<ReadStatus> {
        match self.batches.poll_next_unpin(&mut Context::from_waker(&self.waker)) {
            Poll::Pending => Ok(ReadStatus::Busy),
            Poll::Ready(None) => Ok(ReadStatus::Finished),
            Poll::Ready(Some(batch)) => {
                out.push(batch.map_err(unwrap)?.into(), NO_TIME).map(|()| ReadStatus::More)
            }
        }
    }

    fn position(&self) -> usize {
        self.partition
    }
}
