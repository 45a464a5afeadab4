//! Rewrites of a bound plan that serve both executors.
//!
//! Afterwards there is no [`Apply`](crate::plan::Apply), no outer reference, no grouping set, and no set
//! operation but `UNION ALL`. Each rewrite keeps time attributes and the meaning of a changelog.

mod build;
mod correlation;
mod cross_joins;
mod estimate;
mod fields;
mod filters;
mod join_order;
mod keys;
mod projections;
mod prune;
mod semi_joins;
mod sets;
mod sharing;
mod subquery;

pub use estimate::Estimate;
use flott_table::PlanVersion;
use flott_table::types::Parts;
pub use keys::JoinKeys;
use recursive::recursive;
pub use sharing::{is_same, share};

use crate::Result;
use crate::context::QueryContext;
use crate::expr::Expr;
use crate::plan::{Aggregate, EmptyTotal, Node, Plan};

/// Whether a stream's joins may be reordered so that none is a cross join.
pub const JOIN_REORDER: &str = "table.optimizer.join-reorder-enabled";

/// A plan with the same columns and rows, in the form that the executors take.
pub fn optimize(plan: Plan, context: &QueryContext) -> Result<Plan> {
    let (batch, version) = (context.batch, context.functions.version);
    let protect = |plan| if batch { sharing::protect(plan) } else { Ok(plan) };
    // A subquery's rewrite may copy its outer query.
    let plan = protect(normalize(projections::merge(protect(plan)?, version)?)?)?;
    let mut plan = filters::push(plan, Vec::new(), batch)?;
    if batch {
        plan = sharing::narrow(plan)?;
    }
    // Each process of a cluster plans for itself, and a stream's state belongs to one order. Sizes would differ.
    if batch && context.settings.get(flott_runtime::keys::HOSTS).is_none() {
        plan = semi_joins::push(join_order::reorder(plan, context)?, context)?;
    } else if batch || (version > PlanVersion::V1 && context.settings.flag(JOIN_REORDER)? == Some(true)) {
        plan = filters::push(cross_joins::avoid_cross_joins(plan)?, Vec::new(), batch)?;
    }
    if batch {
        plan = semi_joins::deduplicate(plan)?;
    }
    let mut plan = projections::merge(prune::prune(plan, batch), version)?;
    fields::note(&mut plan, Parts::All);
    if batch { sharing::unwrap(plan) } else { Ok(plan) }
}

/// Folds constants, and spells each step in the fewer kinds that the executors have.
#[recursive]
fn normalize(plan: Plan) -> Result<Plan> {
    let plan = plan.map_inputs(normalize)?.map_exprs(|expr| Ok(expr.fold()))?;
    let (place, names) = (plan.place, plan.names());
    let rewritten = match plan.node {
        Node::Apply(apply) => subquery::to_joins(apply),
        Node::SetOperation(operation) => sets::to_union_all(operation),
        Node::Aggregate(aggregate) if aggregate.sets.is_some() => sets::expand_grouping_sets(aggregate),
        Node::Aggregate(total) if total.keys.is_empty() && is_never_true(&total.input) => {
            Ok(Plan::new(Node::Aggregate(Aggregate { empty_total: EmptyTotal::Always, ..total })))
        }
        _ => return Ok(plan),
    };
    let rewritten = rewritten.map_err(|error| error.at(place))?.at(place);
    let columns = rewritten.columns();
    Ok(rewritten.project(columns, names))
}

/// Whether a constant condition leaves the plan no rows. Flink's planner then works out the total itself.
fn is_never_true(mut plan: &Plan) -> bool {
    while let Node::Project(project) = &plan.node {
        plan = &project.input;
    }
    matches!(&plan.node, Node::Filter(filter) if filter.predicate == Expr::boolean(false))
}
