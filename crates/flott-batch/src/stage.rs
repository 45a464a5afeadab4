//! A step that is a function from batches to batches, as an `ExecutionPlan` of DataFusion.
//!
//! Without a [`Grouping`], each batch is transformed as it comes. With one, the step requires its input to be
//! hash-partitioned by the keys, or in one partition if there are none, and sorted by keys and order. It holds back
//! each batch's last group until a row of another comes, so the function always sees whole groups. Results are cut to
//! the session's batch size, and promise no order or partitioning.
//!
//! A grouped row costs a comparison of its keys and at most one copy. The rows that are held back cannot spill, so a
//! group that is too large for the memory is refused.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{SortOptions, partition};
use arrow::datatypes::SchemaRef;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{
    Distribution, LexOrdering, OrderingRequirements, PhysicalExpr, PhysicalSortExpr,
};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use flott_plan::expr::Expr;
use flott_plan::plan::{Plan, SortKey};
use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::types::Type;
use futures::{StreamExt, TryStreamExt, stream};

use super::error::{too_large, wrap};
use super::extension::{Extension, Work};
use super::relation::{Relation, new_schema};
use super::resources::Memory;
use super::spool::{Budget, Claim, used_bytes};
use super::steps::{batches, plain_properties, shown_by_name};

type Transform = dyn Fn(&ChangeBatch) -> Result<ChangeBatch> + Send + Sync;

pub(super) struct BatchStage {
    schema: SchemaRef,
    transform: Box<Transform>,
    grouping: Option<Grouping>,
}

/// Asks for batches of whole groups of rows, each group together and in order.
#[derive(Clone)]
pub(super) struct Grouping {
    pub keys: Vec<usize>,
    pub order: Vec<(usize, SortOptions)>,
    /// What a message calls a group.
    pub name: &'static str,
}

/// The rows of a group that may go on.
struct OpenGroup {
    batches: Vec<ChangeBatch>,
    claims: Vec<Claim>,
    budget: Arc<Budget>,
}

impl Grouping {
    /// Also gives the input, with a column for each key that is none.
    pub(super) fn of(
        input: Relation,
        keys: &[Expr],
        order: &[SortKey],
        name: &'static str,
    ) -> flott_plan::Result<(Relation, Self)> {
        let (input, mut columns) = input.compute(keys.iter().chain(order.iter().map(|key| &key.expr)))?;
        let options = order.iter().map(|key| SortOptions::new(key.descending, key.nulls_first));
        let order = columns.split_off(keys.len()).into_iter().zip(options).collect();
        Ok((input, Self { keys: columns, order, name }))
    }
}

/// The runs of rows that are equal in the given columns.
pub(super) fn runs(batch: &ChangeBatch, columns: &[usize]) -> Result<Vec<std::ops::Range<usize>>> {
    if columns.is_empty() {
        return Ok(std::iter::once(0..batch.len()).collect());
    }
    let columns: Vec<ArrayRef> = batch.project(columns).into_columns();
    Ok(partition(&columns).map_err(Error::internal)?.ranges())
}

impl BatchStage {
    /// A stage that gives the columns of `plan`.
    pub(super) fn new(
        plan: &Plan,
        transform: impl Fn(&ChangeBatch) -> Result<ChangeBatch> + Send + Sync + 'static,
    ) -> Self {
        Self {
            schema: new_schema(plan.schema.types().map(Type::to_arrow)),
            transform: Box::new(transform),
            grouping: None,
        }
    }

    pub(super) fn grouped(self, grouping: Grouping) -> Self {
        Self { grouping: Some(grouping), ..self }
    }

    pub(super) fn after(self, input: Relation) -> flott_plan::Result<Relation> {
        let schema = Arc::clone(&self.schema);
        Extension::relation(Work::BatchStage(Arc::new(self)), schema, Some(input))
    }

    /// Takes the next batch, or `None` at the end.
    fn feed(&self, group: &mut OpenGroup, batch: Option<ChangeBatch>) -> Result<Option<ChangeBatch>> {
        let OpenGroup { batches: open, claims, budget } = group;
        let ready = match (&self.grouping, batch) {
            (_, Some(batch)) if batch.is_empty() => Vec::new(),
            (None, Some(batch)) => vec![batch],
            (Some(grouping), Some(batch)) => {
                let last_start = runs(&batch, &grouping.keys)?.last().map_or(0, |run| run.start);
                let ends_group = |previous: &ChangeBatch| {
                    let seam =
                        ChangeBatch::concat(&[previous.slice(previous.len() - 1, 1), batch.slice(0, 1)])?;
                    Ok::<_, Error>(runs(&seam, &grouping.keys)?.len() > 1)
                };
                let closes = last_start > 0 || open.last().map_or(Ok(false), ends_group)?;
                let mut ready = if closes { std::mem::take(open) } else { Vec::new() };
                ready.extend((last_start > 0).then(|| batch.slice(0, last_start)));
                claims.retain(|_| !closes);
                let rest = batch.slice(last_start, batch.len() - last_start);
                claims.push(
                    budget.try_claim(used_bytes(rest.columns())).ok_or_else(|| too_large(grouping.name))?,
                );
                open.push(rest);
                ready
            }
            (_, None) => std::mem::take(open),
        };
        (!ready.is_empty()).then(|| (self.transform)(&ChangeBatch::concat(&ready)?)).transpose()
    }
}

impl fmt::Debug for BatchStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stage")
    }
}

pub(super) struct StageExec {
    stage: Arc<BatchStage>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl StageExec {
    pub(super) fn new(stage: Arc<BatchStage>, schema: SchemaRef, input: Arc<dyn ExecutionPlan>) -> Self {
        let properties = plain_properties(schema, input.output_partitioning().partition_count());
        Self { stage, input, properties }
    }

    fn input_column(&self, position: usize) -> Arc<dyn PhysicalExpr> {
        Arc::new(Column::new(self.input.schema().field(position).name(), position))
    }
}

shown_by_name!(StageExec);

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        "StageExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(Arc::clone(&self.stage), self.schema(), inputs.remove(0))))
    }

    fn required_input_distribution(&self) -> Vec<Distribution> {
        vec![match &self.stage.grouping {
            None => Distribution::UnspecifiedDistribution,
            Some(grouping) if grouping.keys.is_empty() => Distribution::SinglePartition,
            Some(grouping) => Distribution::HashPartitioned(
                grouping.keys.iter().map(|&key| self.input_column(key)).collect(),
            ),
        }]
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        let ordering = self.stage.grouping.as_ref().and_then(|Grouping { keys, order, .. }| {
            let columns = keys.iter().map(|&key| (key, SortOptions::default())).chain(order.iter().copied());
            LexOrdering::new(
                columns.map(|(column, options)| PhysicalSortExpr::new(self.input_column(column), options)),
            )
        });
        vec![ordering.map(Into::into)]
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let batch_size = context.session_config().batch_size();
        let budget = Arc::clone(&Memory::of(&context)?.partitions);
        let mut open = OpenGroup { batches: Vec::new(), claims: Vec::new(), budget };
        let input = self.input.execute(partition, context)?.map_ok(Some).chain(stream::iter([Ok(None)]));
        let (stage, schema) = (Arc::clone(&self.stage), self.schema());
        let transformed = input.map(move |batch| -> DataFusionResult<_> {
            let output = stage.feed(&mut open, batch?.map(ChangeBatch::from)).map_err(wrap)?;
            let output =
                output.map(|output| output.to_record_batch(Arc::clone(&schema))).transpose().map_err(wrap)?;
            Ok(stream::iter(output.into_iter().flat_map(move |output| pieces(output, batch_size)).map(Ok)))
        });
        Ok(batches(self.schema(), transformed.try_flatten()))
    }
}

fn pieces(batch: RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows())
        .step_by(rows)
        .map(move |start| batch.slice(start, rows.min(batch.num_rows() - start)))
}
