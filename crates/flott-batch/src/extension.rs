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
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use flott_plan::Result;

use super::error::refused;
use super::execution::KeptResult;
use super::explain::StepMark;
use super::join::{JoinExec, Meeting};
use super::relation::{Relation, unique_name};
use super::scan::TableReading;
use super::stage::{BatchStage, StageExec};
use super::steps::TapExec;

#[derive(Clone, Debug)]
pub(super) struct Extension {
    name: String,
    schema: DFSchemaRef,
    inputs: Vec<LogicalPlan>,
    work: Work,
}

#[derive(Clone, Debug)]
pub(super) enum Work {
    /// Reads the table at this position.
    Scan(usize),
    /// Reads the shared result at this position.
    Shared(usize),
    /// Reads the program's stream at this position.
    Stream(usize),
    /// Runs the join below it, and makes these key filters.
    Join(Meeting, Vec<(usize, usize)>),
    /// Has the operators below it measured for this line of the explanation.
    Mark(usize),
    BatchStage(Arc<BatchStage>),
}

impl Extension {
    /// A step with the columns of its input.
    pub(super) fn over(Relation { plan }: Relation, work: Work) -> Relation {
        Self::with_schema(work, Arc::clone(plan.schema()), vec![plan])
    }

    pub(super) fn relation(work: Work, schema: SchemaRef, input: Option<Relation>) -> Result<Relation> {
        let schema = Arc::new(DFSchema::try_from(schema).map_err(refused)?);
        Ok(Self::with_schema(work, schema, input.into_iter().map(|input| input.plan).collect()))
    }

    fn with_schema(work: Work, schema: DFSchemaRef, inputs: Vec<LogicalPlan>) -> Relation {
        let node = Arc::new(Self { name: unique_name("step"), schema, inputs, work });
        Relation::new(LogicalPlan::Extension(logical::Extension { node }))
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
    pub shared: Vec<KeptResult>,
    pub streams: Vec<KeptResult>,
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
            Work::Scan(table) => Arc::clone(&self.tables[*table]).operator(schema),
            Work::Shared(result) => self.shared[*result].reader(schema),
            Work::Stream(stream) => self.streams[*stream].reader(schema),
            Work::Join(meeting, filters) => JoinExec::replacing(&inputs[0], *meeting, filters.clone())?,
            Work::Mark(line) => TapExec::marking(Arc::clone(&inputs[0]), StepMark(*line)),
            Work::BatchStage(stage) => {
                Arc::new(StageExec::new(Arc::clone(stage), schema, Arc::clone(&inputs[0])))
            }
        }))
    }
}
