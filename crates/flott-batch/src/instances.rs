//! Makes each partition of each step an [`OperatorInstance`], which has its own instances of users' functions.
//!
//! DataFusion's tasks move among threads, and it does not tell an expression its partition. So every step of the finished
//! plan gets a wrapper, which names the instance for as long as the step is polled.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use flott_runtime::OperatorInstance;
use futures::{StreamExt, stream};

pub(super) fn with_instances(
    plan: Arc<dyn ExecutionPlan>,
    parallelism: usize,
) -> Result<Arc<dyn ExecutionPlan>> {
    let wrap = |step| {
        let wrapped: Arc<dyn ExecutionPlan> =
            Arc::new(InstanceExec { step, first: OperatorInstance::pooled(), parallelism });
        Ok(Transformed::yes(wrapped))
    };
    plan.transform_up(wrap).data()
}

#[derive(Debug)]
struct InstanceExec {
    step: Arc<dyn ExecutionPlan>,
    first: OperatorInstance,
    /// A union has more partitions than this.
    parallelism: usize,
}

impl DisplayAs for InstanceExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for InstanceExec {
    fn name(&self) -> &str {
        "InstanceExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.step.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.step]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut steps: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { step: steps.remove(0), ..*self }))
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        self.step.partition_statistics(partition)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut instance = self.first;
        instance.subtask = partition % self.parallelism;
        let mut batches = self.step.execute(partition, context)?;
        let batches = stream::poll_fn(move |task| instance.run(|| batches.poll_next_unpin(task)));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
