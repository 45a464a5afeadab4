//! Our own steps within a DataFusion plan.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    self as logical, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::streaming::StreamingTableExec;
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use flott_plan::Result;

use super::error::refused;
use super::estimated::{EstimatedExec, Size};
use super::relation::{Relation, unique_name};
use super::scan::{ScanExec, TableReading};
use super::shared::{SharedPartition, SharedReader};
use super::stage::{BatchStage, StageExec};

#[derive(Clone, Debug)]
pub(super) struct Extension {
    name: String,
    schema: DFSchemaRef,
    inputs: Vec<LogicalPlan>,
    work: Work,
}

#[derive(Clone, Debug)]
enum Work {
    /// Reads the query's table at this position.
    Scan(usize),
    /// Reads the query's shared result at this position.
    Shared(usize),
    Estimated(Size),
    BatchStage(Arc<BatchStage>),
}

impl Extension {
    pub(super) fn scan(table: usize, schema: SchemaRef) -> Result<Relation> {
        Self::relation(Work::Scan(table), schema, Vec::new())
    }

    pub(super) fn shared(result: usize, schema: SchemaRef) -> Result<Relation> {
        Self::relation(Work::Shared(result), schema, Vec::new())
    }

    pub(super) fn estimated(Relation { plan }: Relation, size: Size) -> Arc<LogicalPlan> {
        let (name, schema) = (unique_name("step"), Arc::clone(plan.schema()));
        let node = Arc::new(Self { name, schema, inputs: vec![plan], work: Work::Estimated(size) });
        Arc::new(LogicalPlan::Extension(logical::Extension { node }))
    }

    pub(super) fn stage(stage: BatchStage, schema: SchemaRef, input: Relation) -> Result<Relation> {
        Self::relation(Work::BatchStage(Arc::new(stage)), schema, vec![input.plan])
    }

    fn relation(work: Work, schema: SchemaRef, inputs: Vec<LogicalPlan>) -> Result<Relation> {
        let schema = Arc::new(DFSchema::try_from(schema).map_err(refused)?);
        let node = Arc::new(Self { name: unique_name("step"), schema, inputs, work });
        Ok(Relation::new(LogicalPlan::Extension(logical::Extension { node })))
    }
}

impl PartialEq for Extension {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Extension {}

impl PartialOrd for Extension {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.name.partial_cmp(&other.name)
    }
}

impl Hash for Extension {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl UserDefinedLogicalNodeCore for Extension {
    fn name(&self) -> &str {
        &self.name
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        self.inputs.iter().collect()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<logical::Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }

    fn with_exprs_and_inputs(
        &self,
        _: Vec<logical::Expr>,
        inputs: Vec<LogicalPlan>,
    ) -> DataFusionResult<Self> {
        Ok(Self { inputs, ..self.clone() })
    }
}

/// Plans the extensions of one run of a query.
pub(super) struct FlottExtensionPlanner {
    pub tables: Vec<Arc<TableReading>>,
    pub shared: Vec<Vec<Arc<SharedPartition>>>,
}

#[async_trait]
impl ExtensionPlanner for FlottExtensionPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &SessionState,
    ) -> DataFusionResult<Option<Arc<dyn ExecutionPlan>>> {
        let Some(extension) = node.as_any().downcast_ref::<Extension>() else { return Ok(None) };
        let schema = Arc::clone(extension.schema.inner());
        Ok(Some(match &extension.work {
            Work::Scan(table) => Arc::new(ScanExec::new(Arc::clone(&self.tables[*table]), schema)),
            Work::Shared(result) => {
                let reader = |rows: &Arc<_>| {
                    Arc::new(SharedReader { rows: Arc::clone(rows), schema: Arc::clone(&schema) }) as _
                };
                let partitions = self.shared[*result].iter().map(reader).collect();
                Arc::new(StreamingTableExec::try_new(schema, partitions, None, [], false, None)?)
            }
            Work::Estimated(size) => Arc::new(EstimatedExec(Arc::clone(&inputs[0]), *size)),
            Work::BatchStage(stage) => {
                Arc::new(StageExec::new(Arc::clone(stage), schema, Arc::clone(&inputs[0])))
            }
        }))
    }
}
