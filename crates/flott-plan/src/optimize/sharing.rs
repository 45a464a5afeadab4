//! Finds what a batch query would compute more than once.
//!
//! That is a matter of answers, too. A sum of floats, a `LIMIT` or `RAND()` may come out differently each time, and a query
//! that compares a view with itself would then miss rows. So such a step is wrapped before any rewrite could make its copies
//! differ, and the wrapper lets no filter or pruning through.

use recursive::recursive;

use crate::Result;
use crate::expr::{self, Expr};
use crate::plan::{AggregateCall, Node, Plan};

/// The aggregates whose value is the same in any order of rows, but for floats.
const COMMUTATIVE: [&str; 7] = ["AVG", "COUNT", "MAX", "MIN", "SUM", "$SUM0", "GROUPING"];

/// Wraps in [`Node::Shared`] each repeated step whose result may vary.
pub(super) fn protect(plan: Plan) -> Result<Plan> {
    wrap_repeated(plan, may_vary)
}

/// Takes the wrappers away again.
#[recursive]
pub(super) fn unwrap(plan: Plan) -> Result<Plan> {
    match plan.node {
        Node::Shared(input) => unwrap(*input),
        _ => plan.map_inputs(unwrap),
    }
}

/// Wraps in [`Node::Shared`] each step of an optimised plan that is repeated, and worth keeping the result of.
pub fn share(plan: Plan) -> Result<Plan> {
    wrap_repeated(plan, |step| may_vary(step) || matches!(step.node, Node::Aggregate(_) | Node::Join(_)))
}

/// Whether two plans give the same rows. Two calls of `RAND()` do only if they were written once.
pub fn is_same(own: &Plan, other: &Plan) -> bool {
    own == other
        && own.walk().zip(other.walk()).all(|(own, other)| own.place == other.place || !is_volatile(own))
}

fn is_volatile(step: &Plan) -> bool {
    !step.node.exprs().into_iter().all(Expr::is_deterministic)
}

fn may_vary(step: &Plan) -> bool {
    let follows_order = |call: &AggregateCall| {
        let name = call.function.name();
        !COMMUTATIVE.contains(&name) || (call.ty.kind.is_floating() && !["MAX", "MIN"].contains(&name))
    };
    match &step.node {
        Node::Aggregate(aggregate) if aggregate.calls.iter().any(follows_order) => true,
        Node::Sort(sort) if sort.limit.is_some() || sort.offset > 0 => true,
        Node::Over(_) => true,
        _ => is_volatile(step),
    }
}

/// A wrapper goes above the projections and filters that all copies have, so that it keeps less.
fn wrap_repeated(plan: Plan, is_wanted: fn(&Plan) -> bool) -> Result<Plan> {
    let (mut seen, mut repeated, mut pending) = (Vec::<&Plan>::new(), Vec::new(), vec![&plan]);
    while let Some(step) = pending.pop() {
        if matches!(step.node, Node::Shared(_)) || tops(step, is_wanted) {
            if seen.iter().any(|other| is_same(other, step)) {
                if !matches!(step.node, Node::Shared(_)) && !refers_outward(step) {
                    repeated
                        .extend((!repeated.iter().any(|other| is_same(other, step))).then(|| step.clone()));
                }
                continue;
            }
            seen.push(step);
        }
        pending.extend(step.node.inputs());
    }
    if repeated.is_empty() { Ok(plan) } else { wrap(plan, &repeated) }
}

#[recursive]
fn wrap(plan: Plan, repeated: &[Plan]) -> Result<Plan> {
    let is_repeated = repeated.iter().any(|other| is_same(other, &plan));
    let plan = plan.map_inputs(|input| wrap(input, repeated))?;
    Ok(if is_repeated { Plan::new(Node::Shared(Box::new(plan))) } else { plan })
}

/// Whether `step` is a wanted one, or only projects and filters one.
fn tops(step: &Plan, is_wanted: fn(&Plan) -> bool) -> bool {
    let below = |step: &&Plan| matches!(step.node, Node::Project(_) | Node::Filter(_));
    std::iter::successors(Some(step), |step| below(step).then(|| step.node.inputs()[0])).any(is_wanted)
}

fn refers_outward(plan: &Plan) -> bool {
    let mut parts = plan.walk().flat_map(|step| step.node.exprs()).flat_map(Expr::walk);
    parts.any(|part| matches!(part.node, expr::Node::Outer { .. }))
}
