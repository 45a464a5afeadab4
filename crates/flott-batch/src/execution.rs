//! A statement's physical plans, as one process runs them.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use flott_runtime::OperatorInstance;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, stream};
use itertools::Itertools;

use super::BatchPlan;
use super::cluster::{Distributor, Exchange, ExchangeExec, Peers, Placed, TableShare};
use super::explain::Explanation;
use super::extension::FlottExtensionPlanner;
use super::join::KeyFilter;
use super::resources::Engine;
use super::scan::TableReading;
use super::spool::{Parcel, replay};
use super::steps::{LeafExec, TapExec, batches};

pub(super) struct Execution {
    /// Each with the tables that it reads.
    pub queries: Vec<(Placed, Vec<Arc<TableReading>>)>,
    /// For each, whether it runs.
    pub runs: Vec<bool>,
    pub context: Arc<TaskContext>,
    pub exchanges: Vec<Arc<Exchange>>,
    pub filters: Arc<[KeyFilter]>,
    pub explanation: Arc<Explanation>,
    pub digest: u64,
}

impl Execution {
    /// Plans, and starts the exchanges. Nothing is read until a query's partition is.
    pub(super) fn start(
        plan: &BatchPlan,
        shares: Vec<TableShare>,
        runs: Vec<bool>,
        streams: Vec<KeptResult>,
        engine: &Engine,
        peers: &Arc<Peers>,
    ) -> Result<Self> {
        let (lowered, explanation, topology) = (&plan.lowered, plan.explanation(), plan.resources.topology);
        let (context, spool) = (engine.session.task_ctx(), &engine.memory.spool);
        let filters: Arc<[_]> = lowered.filters.iter().cloned().map(KeyFilter::new).collect();
        let reading = |(scan, share)| Arc::new(TableReading::new(scan, share, &filters, &explanation));
        let tables = lowered.tables.iter().zip(shares).map(reading).collect_vec();
        let mut distributor =
            Distributor { topology, peers, spool, filters: &filters, exchanges: Vec::new(), digest: 0 };
        let mut start = |logical: &LogicalPlan, shared: &[KeptResult]| -> Result<Placed> {
            let extensions = FlottExtensionPlanner {
                tables: tables.clone(),
                shared: shared.to_vec(),
                streams: streams.clone(),
            };
            let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(extensions)]);
            let mut placed = distributor.place(&futures::executor::block_on(
                planner.create_physical_plan(logical, &engine.session),
            )?)?;
            if !explanation.measures().is_empty() {
                placed.plan = explanation.measuring(placed.plan, 0)?;
            }
            if plan.calls_hosts {
                placed.plan = with_instances(placed.plan, topology.workers)?;
            }
            placed.plan.apply(|step| {
                step.downcast_ref::<ExchangeExec>()
                    .into_iter()
                    .for_each(|exchange| exchange.start(&engine.handle, &context));
                Ok(TreeNodeRecursion::Continue)
            })?;
            Ok(placed)
        };
        let mut shared = Vec::new();
        for logical in &lowered.shared {
            let Placed { plan, homes } = start(logical, &shared)?;
            let keep = |partition| {
                let (plan, context, spool) = (Arc::clone(&plan), Arc::clone(&context), spool.clone());
                async move { spool.keep_all(plan.execute(partition, context)?).await }
            };
            shared.push(KeptResult::new((0..homes.len()).map(keep).collect(), homes));
        }
        let read = |reads: &[usize]| reads.iter().map(|&table| Arc::clone(&tables[table])).collect();
        let queries = plan
            .queries
            .iter()
            .map(|query| start(&query.plan, &shared).map(|placed| (placed, read(&query.reads))))
            .try_collect()?;
        let Distributor { exchanges, digest, .. } = distributor;
        Ok(Self { queries, runs, context, exchanges, filters, explanation, digest })
    }
}

type Keeping = Shared<BoxFuture<'static, Result<Arc<[Parcel]>, Arc<DataFusionError>>>>;

/// Rows that are read in several places.
///
/// Each partition is computed to its end by the first reader that asks for it, so no reader waits for another to take its
/// rows. It is kept until the statement ends.
#[derive(Clone)]
pub(super) struct KeptResult {
    partitions: Vec<Keeping>,
    homes: Vec<usize>,
}

impl KeptResult {
    pub(super) fn new(
        partitions: Vec<impl Future<Output = Result<Arc<[Parcel]>>> + Send + 'static>,
        homes: Vec<usize>,
    ) -> Self {
        Self {
            partitions: partitions.into_iter().map(|rows| rows.map_err(Arc::new).boxed().shared()).collect(),
            homes,
        }
    }

    /// It has its own names for the columns.
    pub(super) fn reader(&self, schema: SchemaRef) -> Arc<dyn ExecutionPlan> {
        let partitions = self.partitions.clone();
        LeafExec::of(Arc::clone(&schema), self.homes.clone(), move |partition, _| {
            let own = Arc::clone(&schema);
            let read = move |parcels: Arc<[Parcel]>| replay(&parcels, 0..parcels.len(), &own);
            let rows = partitions[partition].clone().map_ok(read).map_err(DataFusionError::Shared);
            Ok(batches(Arc::clone(&schema), rows.try_flatten_stream()))
        })
    }
}

/// Makes each partition of each operator an [`OperatorInstance`], which has its own instances of users' functions.
///
/// DataFusion's tasks move among threads, and it does not tell an expression its partition. So the instance is named for as
/// long as the operator is polled.
fn with_instances(plan: Arc<dyn ExecutionPlan>, workers: usize) -> Result<Arc<dyn ExecutionPlan>> {
    let wrap = |step| {
        let first = OperatorInstance::pooled();
        Ok(Transformed::yes(TapExec::over(step, move |partition, mut rows: SendableRecordBatchStream| {
            let mut instance = first;
            // A union has more partitions than there are workers.
            instance.subtask = partition % workers;
            batches(rows.schema(), stream::poll_fn(move |task| instance.run(|| rows.poll_next_unpin(task))))
        })))
    };
    plan.transform_up(wrap).data()
}
