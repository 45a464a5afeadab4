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
mod implied;
mod join_order;
mod keys;
mod projections;
mod prune;
mod rollup;
mod selectivity;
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
use crate::plan::{Aggregate, EmptyTotal, Node, Plan, Sink};

/// Whether a stream's joins may be reordered so that none is a cross join.
pub const JOIN_REORDER: &str = "table.optimizer.join-reorder-enabled";

/// Gives each sink a plan with the same columns and rows, in the form that the executors take.
pub fn optimize(mut sinks: Vec<Sink>, context: &QueryContext) -> Result<Vec<Sink>> {
    let (batch, version) = (context.batch, context.functions.version);
    let mut plans: Vec<_> =
        sinks.iter_mut().map(|sink| std::mem::replace(&mut sink.input, Plan::unit())).collect();
    plans = sharing::protect(plans, context)?;
    plans = each(plans, |plan| normalize(projections::merge(plan, version)?, batch))?;
    // A subquery's rewrite may copy its outer query.
    plans = sharing::protect(plans, context)?;
    plans = sharing::narrow(each(plans, |plan| filters::push(plan, Vec::new(), batch))?, batch)?;
    if batch {
        plans = each(plans, |plan| {
            let plan = semi_joins::push(join_order::reorder(plan, context)?, context)?;
            semi_joins::spell_out_not_in(semi_joins::deduplicate(plan)?)
        })?;
    } else if version > PlanVersion::V1 && context.settings.flag(JOIN_REORDER)? == Some(true) {
        // A stream's state belongs to one order, so that must not depend on sizes.
        plans = each(plans, |plan| filters::push(cross_joins::avoid_cross_joins(plan)?, Vec::new(), batch))?;
    }
    for (sink, plan) in sinks.iter_mut().zip(prune::prune(plans, batch)) {
        let mut plan = projections::merge(plan, version)?;
        fields::note(&mut plan, Parts::All);
        sink.input = if batch { sharing::unwrap(plan)? } else { plan };
    }
    Ok(sinks)
}

fn each(plans: Vec<Plan>, rewrite: impl FnMut(Plan) -> Result<Plan>) -> Result<Vec<Plan>> {
    plans.into_iter().map(rewrite).collect()
}

/// Folds constants, and spells each step in the fewer kinds that the executors have.
#[recursive]
fn normalize(plan: Plan, batch: bool) -> Result<Plan> {
    let plan = plan.map_inputs(|input| normalize(input, batch))?.map_exprs(|expr| Ok(expr.fold()))?;
    let (place, names) = (plan.place, plan.names());
    let rewritten = match plan.node {
        Node::Apply(apply) => subquery::to_joins(apply),
        Node::SetOperation(operation) => sets::to_union_all(operation),
        Node::Aggregate(aggregate) if batch && rollup::applies(&aggregate) => {
            rollup::of_finest_groups(aggregate)
        }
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
