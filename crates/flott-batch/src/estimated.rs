//! Tells DataFusion how large the inputs of a join are, so that it builds its table of the smaller.
//!
//! Its own estimates end at the first of our expressions. The wrapper is taken away once the sides are chosen.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::join_selection::JoinSelection;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub rows: usize,
    pub bytes: usize,
}

#[derive(Debug)]
pub(super) struct EstimatedExec(pub Arc<dyn ExecutionPlan>, pub Size);

impl DisplayAs for EstimatedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for EstimatedExec {
    fn name(&self) -> &str {
        "EstimatedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self(inputs.remove(0), self.1)))
    }

    fn partition_statistics(&self, _: Option<usize>) -> Result<Arc<Statistics>> {
        let unknown = Statistics::new_unknown(&self.schema());
        Ok(Arc::new(
            unknown
                .with_num_rows(Precision::Inexact(self.1.rows))
                .with_total_byte_size(Precision::Inexact(self.1.bytes)),
        ))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.0.execute(partition, context)
    }
}

#[derive(Debug)]
pub(super) struct ChooseBuildSides;

impl PhysicalOptimizerRule for ChooseBuildSides {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        options: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let unwrap = |step: Arc<dyn ExecutionPlan>| {
            let input = step.downcast_ref::<EstimatedExec>().map(|wrapper| Arc::clone(&wrapper.0));
            Ok(input.map_or(Transformed::no(step), Transformed::yes))
        };
        JoinSelection::new().optimize(plan, options)?.transform_up(unwrap).data()
    }

    fn name(&self) -> &str {
        "ChooseBuildSides"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
