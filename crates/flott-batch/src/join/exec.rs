//! A join that holds its build side if that fits, and else [spills](super::spill).
//!
//! It reads the build side itself, and claims memory for each batch. If all fit, DataFusion's operator gets them, and only
//! then is the probe side started, so that its scans can use the [keys](super::key_filter). That operator reserves nothing:
//! its hash join cannot spill, and its nested loop would run the build side a second time. The result is in no order.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use datafusion::common::internal_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, PhysicalExpr};
use datafusion::physical_plan::joins::PartitionMode;
use datafusion::physical_plan::projection::EmbeddedProjection;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use flott_runtime::lock;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};

use super::Meeting;
use super::spec::{JoinSpec, leaf_of};
use super::spill::{Bucket, SpilledJoin, table_bytes};
use crate::resources::Memory;
use crate::spool::{Claim, Parcel};
use crate::steps::{LeafExec, batches, shown_by_name};

/// So many cost less to compare than to set apart.
const FEW_NULL_KEYS: usize = 32;

type Building = Shared<BoxFuture<'static, Result<Arc<BuildSide>, Arc<DataFusionError>>>>;

pub(crate) struct JoinExec {
    spec: JoinSpec,
    pub is_broadcast: bool,
    /// Pairs of a key's position and that of the filter which is made of it.
    filters: Vec<(usize, usize)>,
    inputs: [Arc<dyn ExecutionPlan>; 2],
    properties: Arc<PlanProperties>,
    /// A broadcast side, and how many partitions of this process have yet to take it. The last to end frees it.
    broadcast: Mutex<(Option<Building>, usize)>,
}

enum BuildSide {
    Held { operator: Arc<dyn ExecutionPlan>, _claims: Vec<Claim> },
    Spilled(Vec<Bucket>),
}

impl JoinExec {
    /// Takes the place of the join that DataFusion has planned.
    pub(crate) fn replacing(
        planned: &Arc<dyn ExecutionPlan>,
        meeting: Meeting,
        filters: Vec<(usize, usize)>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (spec, inputs) = (JoinSpec::of(planned), [0, 1].map(|side| Arc::clone(planned.children()[side])));
        match meeting {
            Meeting::Merge => spec.merging(inputs),
            _ => Ok(Arc::new(Self::new(spec, meeting == Meeting::Broadcast, filters, inputs, usize::MAX)?)),
        }
    }

    fn new(
        spec: JoinSpec,
        is_broadcast: bool,
        filters: Vec<(usize, usize)>,
        inputs: [Arc<dyn ExecutionPlan>; 2],
        readers: usize,
    ) -> Result<Self> {
        let mode = if is_broadcast { PartitionMode::CollectLeft } else { PartitionMode::Partitioned };
        let mut properties = PlanProperties::clone(spec.operator(inputs.clone(), mode)?.properties());
        let mut known = properties.equivalence_properties().clone();
        known.clear_orderings();
        properties.set_eq_properties(known);
        Ok(Self {
            spec,
            is_broadcast,
            filters,
            inputs,
            properties: Arc::new(properties),
            broadcast: Mutex::new((None, readers)),
        })
    }

    /// Over other inputs, in a process that runs so many of its partitions.
    pub(crate) fn placed(
        &self,
        inputs: [Arc<dyn ExecutionPlan>; 2],
        readers: usize,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.spec.clone(), self.is_broadcast, self.filters.clone(), inputs, readers)?))
    }

    pub(crate) fn has_projection(&self) -> bool {
        self.spec.projection.is_some()
    }

    /// The keys of the build side that filters are made of, each with the filter's position.
    pub(crate) fn filtering_keys(&self) -> impl Iterator<Item = (Arc<dyn PhysicalExpr>, usize)> {
        self.filters.iter().map(|&(key, filter)| (Arc::clone(&self.spec.on[key].0), filter))
    }

    /// Reads one partition of the build side, for these of the probe side.
    fn build(&self, partition: usize, probed: Range<usize>, context: Arc<TaskContext>) -> Building {
        let (spec, [build, probe]) = (self.spec.clone(), self.inputs.clone());
        let build = async move {
            let (memory, mut rows) = (Memory::of(&context)?, build.execute(partition, Arc::clone(&context))?);
            let (mut held, mut claims, mut null_keys) = (Vec::new(), Vec::new(), 0);
            while let Some(batch) = rows.try_next().await? {
                null_keys += spec.null_keys(&batch)?;
                let parcel = Parcel::of(batch)?;
                held.push(parcel.read(&spec.schemas[0]));
                let Some(claim) = memory.spool.budget.try_claim(table_bytes(parcel.rows, parcel.bytes))
                else {
                    let all = batches(build.schema(), stream::iter(held).chain(rows));
                    // The claims end when the rows that they are for have been written.
                    let all = all.inspect(move |_| drop(claims.pop()));
                    return Ok(BuildSide::Spilled(SpilledJoin::new(spec, memory).split(0, all).await?));
                };
                claims.push(claim);
            }
            let spec = if null_keys > FEW_NULL_KEYS { spec.with_nulls_apart() } else { spec };
            let held = leaf_of(batches(build.schema(), stream::iter(held)));
            let probe = LeafExec::of(probe.schema(), vec![0; probed.len()], move |partition, _| {
                probe.execute(probed.start + partition, Arc::clone(&context))
            });
            Ok(BuildSide::Held {
                operator: spec.operator([held, probe], PartitionMode::CollectLeft)?,
                _claims: claims,
            })
        };
        build.map_ok(Arc::new).map_err(Arc::new).boxed().shared()
    }

    fn take_broadcast(&self, context: &Arc<TaskContext>) -> Building {
        let (kept, readers) = &mut *lock(&self.broadcast);
        let all = 0..self.inputs[1].output_partitioning().partition_count();
        let building = kept.take().unwrap_or_else(|| self.build(0, all, Arc::clone(context)));
        *readers = readers.saturating_sub(1);
        *kept = (*readers > 0).then(|| building.clone());
        building
    }
}

shown_by_name!(JoinExec);

impl EmbeddedProjection for JoinExec {
    fn with_projection(&self, projection: Option<Vec<usize>>) -> Result<Self> {
        let mut spec = self.spec.clone();
        spec.projection = projection;
        Self::new(spec, self.is_broadcast, self.filters.clone(), self.inputs.clone(), usize::MAX)
    }
}

impl ExecutionPlan for JoinExec {
    fn name(&self) -> &str {
        "JoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn with_new_children(
        self: Arc<Self>,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let inputs = inputs.try_into().map_err(|_| internal_datafusion_err!("a join has two inputs"))?;
        self.placed(inputs, lock(&self.broadcast).1)
    }

    fn required_input_distribution(&self) -> Vec<Distribution> {
        let (build, probe) = self.spec.on.iter().cloned().unzip();
        match self.is_broadcast {
            true => vec![Distribution::SinglePartition, Distribution::UnspecifiedDistribution],
            false if self.spec.on.is_empty() => vec![Distribution::SinglePartition; 2],
            false => vec![Distribution::HashPartitioned(build), Distribution::HashPartitioned(probe)],
        }
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (building, within) = match self.is_broadcast {
            true => (self.take_broadcast(&context), partition),
            false => (self.build(partition, partition..partition + 1, Arc::clone(&context)), 0),
        };
        let (spec, probe, schema) = (self.spec.clone(), Arc::clone(&self.inputs[1]), self.schema());
        let joined = async move {
            let (built, memory) = (building.await.map_err(DataFusionError::Shared)?, Memory::of(&context)?);
            let rows = match &*built {
                BuildSide::Held { operator, .. } => {
                    operator.execute(within, Arc::clone(&memory.unlimited))?.boxed()
                }
                BuildSide::Spilled(buckets) => SpilledJoin::new(spec, memory).probe(
                    buckets.clone(),
                    probe.execute(partition, context)?,
                    schema,
                ),
            };
            // Whoever reads the result may keep its stream long after the end.
            let release = stream::once(async move { drop(built) }).filter_map(|()| async { None });
            Ok::<_, DataFusionError>(rows.chain(release))
        };
        Ok(batches(self.schema(), joined.try_flatten_stream()))
    }
}
