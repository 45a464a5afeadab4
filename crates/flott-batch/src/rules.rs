//! The rules that complete a physical plan with exchanges and sorts.
//!
//! DataFusion's rules that move filters and projections are left out. Our optimiser has done their work, and
//! they may compute a projection ahead of the filter that guards it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::combine_partial_final_agg::CombinePartialFinalAggregate;
use datafusion::physical_optimizer::enforce_distribution::EnforceDistribution;
use datafusion::physical_optimizer::enforce_sorting::EnforceSorting;
use datafusion::physical_optimizer::ensure_coop::EnsureCooperative;
use datafusion::physical_optimizer::limit_pushdown::LimitPushdown;
use datafusion::physical_optimizer::output_requirements::OutputRequirements;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::{ProjectionExec, all_columns, try_embed_projection};

use super::join::JoinExec;

pub(super) fn all() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    vec![
        Arc::new(OutputRequirements::new_add_mode()),
        Arc::new(EnforceDistribution::new()),
        Arc::new(CombinePartialFinalAggregate::new()),
        Arc::new(EnforceSorting::new()),
        Arc::new(CopyOnlyWhatIsRead),
        Arc::new(OutputRequirements::new_remove_mode()),
        Arc::new(LimitPushdown::new()),
        Arc::new(EnsureCooperative::new()),
        Arc::new(SanityCheckPlan::new()),
    ]
}

/// Tells a join or a filter which of its columns the projection above it reads.
#[derive(Debug)]
struct CopyOnlyWhatIsRead;

impl PhysicalOptimizerRule for CopyOnlyWhatIsRead {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let narrow = |step: Arc<dyn ExecutionPlan>| {
            let narrowed = step.downcast_ref::<ProjectionExec>().map(embed).transpose()?.flatten();
            Ok(narrowed.map_or(Transformed::no(step), Transformed::yes))
        };
        plan.transform_down(narrow).data()
    }

    fn name(&self) -> &str {
        "CopyOnlyWhatIsRead"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn embed(projection: &ProjectionExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let input = projection.input();
    if let Some(inner) = input.downcast_ref::<ProjectionExec>().filter(|inner| all_columns(inner.expr())) {
        let exprs = inner.projection_expr().try_merge(projection.projection_expr())?;
        let merged = ProjectionExec::try_new(exprs.iter().cloned(), Arc::clone(inner.input()))?;
        return Ok(Some(embed(&merged)?.unwrap_or_else(|| Arc::new(merged))));
    }
    match (input.downcast_ref::<JoinExec>(), input.downcast_ref::<FilterExec>()) {
        (Some(join), _) if !join.has_projection() => try_embed_projection(projection, join),
        (_, Some(filter)) if filter.projection().is_none() => try_embed_projection(projection, filter),
        _ => Ok(None),
    }
}
