//! Two general operators, of which our simple ones are made.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, Partitioning, PlanProperties};
use futures::Stream;

use super::explain::StepMark;

/// Has an operator shown by its name alone, since users see the steps that it was lowered from.
macro_rules! shown_by_name {
    ($operator:ty) => {
        impl std::fmt::Debug for $operator {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl datafusion::physical_plan::DisplayAs for $operator {
            fn fmt_as(
                &self,
                _: datafusion::physical_plan::DisplayFormatType,
                f: &mut std::fmt::Formatter,
            ) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}
pub(super) use shown_by_name;

pub(super) fn batches(
    schema: SchemaRef,
    stream: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
) -> SendableRecordBatchStream {
    Box::pin(RecordBatchStreamAdapter::new(schema, stream))
}

/// The properties of a step whose rows are in no known order or place.
pub(super) fn plain_properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let (known, partitioning) =
        (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
    Arc::new(PlanProperties::new(known, partitioning, EmissionType::Incremental, Boundedness::Bounded))
}

type Open = dyn Fn(usize, Arc<TaskContext>) -> Result<SendableRecordBatchStream> + Send + Sync;

/// Rows that a function gives for each partition.
pub(super) struct LeafExec {
    /// For each partition, the process that has its rows.
    pub homes: Vec<usize>,
    open: Box<Open>,
    properties: Arc<PlanProperties>,
}

impl LeafExec {
    pub(super) fn of(
        schema: SchemaRef,
        homes: Vec<usize>,
        open: impl Fn(usize, Arc<TaskContext>) -> Result<SendableRecordBatchStream> + Send + Sync + 'static,
    ) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { properties: plain_properties(schema, homes.len()), homes, open: Box::new(open) })
    }
}

shown_by_name!(LeafExec);

impl ExecutionPlan for LeafExec {
    fn name(&self) -> &str {
        "LeafExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        (self.open)(partition, context)
    }
}

type Wrap = dyn Fn(usize, SendableRecordBatchStream) -> SendableRecordBatchStream + Send + Sync;

/// Its input's rows, unchanged, through a stream that a function makes for each partition.
pub(super) struct TapExec {
    input: Arc<dyn ExecutionPlan>,
    wrap: Arc<Wrap>,
    mark: Option<StepMark>,
}

impl TapExec {
    pub(super) fn over(
        input: Arc<dyn ExecutionPlan>,
        wrap: impl Fn(usize, SendableRecordBatchStream) -> SendableRecordBatchStream + Send + Sync + 'static,
    ) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { input, wrap: Arc::new(wrap), mark: None })
    }

    pub(super) fn marking(input: Arc<dyn ExecutionPlan>, mark: StepMark) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { input, wrap: Arc::new(|_, rows| rows), mark: Some(mark) })
    }

    pub(super) fn mark_of(plan: &Arc<dyn ExecutionPlan>) -> Option<StepMark> {
        plan.downcast_ref::<Self>()?.mark
    }
}

shown_by_name!(TapExec);

impl ExecutionPlan for TapExec {
    fn name(&self) -> &str {
        "TapExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: inputs.remove(0), wrap: Arc::clone(&self.wrap), mark: self.mark }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        Ok((self.wrap)(partition, self.input.execute(partition, context)?))
    }
}
