//! Gives each partition of a finished physical plan its home.
//!
//! A partition stays in the home of the one that it reads. Where DataFusion would repartition, an exchange does. An
//! operator that merges partitions has them brought to process 0, and the build side of a broadcast join goes to every
//! process that probes it.

use std::sync::Arc;
use std::task::{Poll, ready};

use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties, with_new_children_if_necessary,
};
use flott_runtime::hash_bytes;
use futures::{StreamExt, stream};
use itertools::Itertools;
use recursive::recursive;

use super::exchange::Routing;
use super::{Exchange, ExchangeExec, Message, Peers, Topology};
use crate::join::{JoinExec, KeyFilter, KeySummary};
use crate::spool::Spool;
use crate::steps::{LeafExec, TapExec, batches, plain_properties};

/// A plan, with the process of each of its partitions.
#[derive(Clone)]
pub(crate) struct Placed {
    pub plan: Arc<dyn ExecutionPlan>,
    pub homes: Vec<usize>,
}

/// The keys of a build side that filters are made of, each with the filter's position.
type FilteringKeys = Vec<(Arc<dyn PhysicalExpr>, usize)>;

pub(crate) struct Distributor<'a> {
    pub topology: Topology,
    pub peers: &'a Arc<Peers>,
    pub spool: &'a Spool,
    pub filters: &'a Arc<[KeyFilter]>,
    pub exchanges: Vec<Arc<Exchange>>,
    /// Of all that has been placed. It must be the same in every process.
    pub digest: u64,
}

impl Distributor<'_> {
    #[recursive]
    pub(crate) fn place(&mut self, plan: &Arc<dyn ExecutionPlan>) -> Result<Placed> {
        let placed = match (plan.downcast_ref::<JoinExec>(), plan.downcast_ref::<RepartitionExec>()) {
            (Some(join), _) => self.join(join)?,
            (_, Some(repartition)) => self.repartition(repartition, Vec::new())?,
            _ => self.other(plan)?,
        };
        let types = plan.schema().fields().iter().map(|field| field.data_type()).join(",");
        self.digest =
            hash_bytes(format!("{} {} {types} {:?}", self.digest, plan.name(), placed.homes).as_bytes());
        Ok(placed)
    }

    fn other(&mut self, plan: &Arc<dyn ExecutionPlan>) -> Result<Placed> {
        let inputs: Vec<_> = plan.children().into_iter().map(|input| self.place(input)).try_collect()?;
        let partitions = plan.output_partitioning().partition_count();
        let (homes, inputs) = if let Some(leaf) = plan.downcast_ref::<LeafExec>() {
            (leaf.homes.clone(), Vec::new())
        } else if plan.is::<UnionExec>() {
            let homes = inputs.iter().flat_map(|input| &input.homes).copied().collect();
            (homes, inputs.into_iter().map(|input| input.plan).collect())
        } else if let Some(first) = inputs.first()
            && inputs.iter().all(|input| input.homes.len() == partitions)
        {
            let homes = first.homes.clone();
            let inputs = inputs.into_iter().map(|input| self.moved(input, &homes)).collect();
            (homes, inputs)
        } else if inputs.is_empty() || partitions == 1 {
            let gathered = |input: Placed| {
                let homes = vec![0; input.homes.len()];
                self.moved(input, &homes)
            };
            (vec![0; partitions], inputs.into_iter().map(gathered).collect())
        } else {
            return internal_err!("the partitions of {} have no home", plan.name());
        };
        Ok(Placed { plan: with_new_children_if_necessary(Arc::clone(plan), inputs)?, homes })
    }

    fn repartition(&mut self, repartition: &RepartitionExec, noted: FilteringKeys) -> Result<Placed> {
        let Partitioning::Hash(keys, partitions) = repartition.partitioning() else {
            return internal_err!("rows are spread without keys");
        };
        let input = self.noting_keys(repartition.input(), noted)?;
        let homes = (0..*partitions).map(|partition| self.topology.home(partition)).collect_vec();
        let mut properties = PlanProperties::clone(repartition.properties());
        let mut known = properties.equivalence_properties().clone();
        let order = known.output_ordering().filter(|_| repartition.preserve_order());
        order.iter().for_each(|_| known.clear_orderings());
        properties.set_eq_properties(known);
        let plan = self.exchange(input, Routing::ByKeys(keys.clone()), &homes, Arc::new(properties));
        let sorted = order.map(|order| {
            Arc::new(SortExec::new(order, Arc::clone(&plan)).with_preserve_partitioning(true)) as _
        });
        Ok(Placed { plan: sorted.unwrap_or(plan), homes })
    }

    fn join(&mut self, join: &JoinExec) -> Result<Placed> {
        let (build, noted) = (join.children()[0], join.filtering_keys().collect());
        let Placed { plan: probe, homes } = self.place(join.children()[1])?;
        let build = if join.is_broadcast {
            let is_plain = |merge: &&CoalescePartitionsExec| merge.fetch().is_none();
            let parts = build
                .downcast_ref::<CoalescePartitionsExec>()
                .filter(is_plain)
                .map_or(build, |merge| merge.input());
            let (parts, probing) =
                (self.noting_keys(parts, noted)?, homes.iter().copied().unique().collect_vec());
            match parts.homes.len() == 1 && parts.homes == probing {
                true => parts.plan,
                false => {
                    self.exchange(parts, Routing::Broadcast, &probing, plain_properties(build.schema(), 1))
                }
            }
        } else {
            let build = match build.downcast_ref::<RepartitionExec>() {
                Some(repartition) => self.repartition(repartition, noted)?,
                None => self.noting_keys(build, noted)?,
            };
            if build.homes.len() != homes.len() {
                return internal_err!("the inputs of a join are spread differently");
            }
            self.moved(build, &homes)
        };
        let readers = homes.iter().filter(|&&home| home == self.peers.process).count();
        Ok(Placed { plan: join.placed([build, probe], readers)?, homes })
    }

    fn moved(&mut self, input: Placed, homes: &[usize]) -> Arc<dyn ExecutionPlan> {
        let properties = Arc::clone(input.plan.properties());
        if input.homes == homes {
            input.plan
        } else {
            self.exchange(input, Routing::Straight, homes, properties)
        }
    }

    fn exchange(
        &mut self,
        input: Placed,
        routing: Routing,
        homes: &[usize],
        properties: Arc<PlanProperties>,
    ) -> Arc<dyn ExecutionPlan> {
        let exchange = Arc::new(Exchange::new(
            self.exchanges.len(),
            routing,
            [&input.homes, homes],
            self.peers,
            self.spool,
        ));
        self.exchanges.push(Arc::clone(&exchange));
        Arc::new(ExchangeExec { exchange, input: input.plan, properties })
    }

    fn noting_keys(&mut self, plan: &Arc<dyn ExecutionPlan>, keys: FilteringKeys) -> Result<Placed> {
        let Placed { mut plan, homes } = self.place(plan)?;
        for (key, filter) in keys {
            let (peers, filters, partitions) =
                (Arc::clone(self.peers), Arc::clone(self.filters), homes.len());
            plan = TapExec::over(plan, move |_, rows| {
                let (peers, filters) = (Arc::clone(&peers), Arc::clone(&filters));
                summarising(rows, Arc::clone(&key), partitions, move |keys| {
                    peers.others().for_each(|other| {
                        peers.tell(other, Message::Keys { filter, keys: keys.clone(), partitions })
                    });
                    filters[filter].add(keys, partitions);
                })
            });
        }
        Ok(Placed { plan, homes })
    }
}

/// Calls `finish` when all rows have passed.
fn summarising(
    mut rows: SendableRecordBatchStream,
    key: Arc<dyn PhysicalExpr>,
    partitions: usize,
    finish: impl FnOnce(KeySummary) + Send + 'static,
) -> SendableRecordBatchStream {
    let (schema, mut keys, mut finish) = (rows.schema(), KeySummary::default(), Some(finish));
    let poll = move |task: &mut std::task::Context<'_>| {
        let next = ready!(rows.poll_next_unpin(task)).transpose()?;
        match &next {
            Some(batch) => keys.add(&key.evaluate(batch)?.into_array(batch.num_rows())?, partitions)?,
            None => finish.take().into_iter().for_each(|finish| finish(std::mem::take(&mut keys))),
        }
        Poll::Ready(next.map(Ok))
    };
    batches(schema, stream::poll_fn(poll))
}
