//! Finds what a batch query would compute more than once.
//!
//! That is a matter of answers, too. A sum of floats, a `LIMIT` or `RAND()` may come out differently each time, and a query
//! that compares a view with itself would then miss rows. So such a step is wrapped before any rewrite could make its copies
//! differ. Filters and pruning pass the wrapper only as far as all its readers agree.

use recursive::recursive;

use super::filters;
use crate::Result;
use crate::expr::{self, Effect, Expr};
use crate::plan::{AggregateCall, Node, Plan};

/// The aggregates whose value is the same in any order of rows, but for floats.
const COMMUTATIVE: [&str; 7] = ["AVG", "COUNT", "MAX", "MIN", "SUM", "$SUM0", "GROUPING"];

/// Wraps in [`Node::Shared`] each repeated step whose result may vary.
pub(super) fn protect(plan: Plan) -> Result<Plan> {
    wrap_repeated(plan, &may_vary)
}

/// Drops within each wrapped step the rows that none of its readers keeps. Conditions must have been pushed down.
pub(super) fn narrow(plan: Plan) -> Result<Plan> {
    let mut wanted = PerShared::<Vec<Expr>>::default();
    for reader in plan.walk() {
        for input in reader.node.inputs() {
            let Node::Shared(shared) = &input.node else { continue };
            let tests = match &reader.node {
                Node::Filter(filter) => filter.predicate.clone().into_conjuncts(),
                _ => Vec::new(),
            };
            let test = Expr::and(tests.into_iter().filter(|test| test.effect() == Effect::Harmless));
            let branches = wanted.of(shared);
            branches.extend((!branches.contains(&test)).then_some(test));
        }
    }
    if wanted.0.is_empty() { Ok(plan) } else { filter_shared(plan, &mut wanted) }
}

#[recursive]
fn filter_shared(plan: Plan, wanted: &mut PerShared<Vec<Expr>>) -> Result<Plan> {
    let branches = match &plan.node {
        Node::Shared(input) => wanted.of(input).clone(),
        _ => Vec::new(),
    };
    let plan = plan.map_inputs(|input| filter_shared(input, wanted))?;
    if branches.is_empty() || branches.contains(&Expr::boolean(true)) {
        return Ok(plan);
    }
    plan.map_inputs(|input| filters::push(input.filter(Expr::or(branches.clone())), Vec::new(), true))
}

/// A value for each wrapped step, which all its copies have in common.
#[derive(Default)]
pub(super) struct PerShared<T>(Vec<(Plan, T)>);

impl<T: Default> PerShared<T> {
    pub(super) fn of(&mut self, step: &Plan) -> &mut T {
        let position = self.0.iter().position(|(known, _)| is_same(known, step)).unwrap_or_else(|| {
            self.0.push((step.clone(), T::default()));
            self.0.len() - 1
        });
        &mut self.0[position].1
    }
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
    // A shared result is computed whole, where a LIMIT would have stopped early.
    let stops_early = plan
        .walk()
        .any(|step| matches!(&step.node, Node::Sort(sort) if sort.keys.is_empty() && sort.limit.is_some()));
    let is_costly = |step: &Plan| matches!(step.node, Node::Aggregate(_) | Node::Join(_));
    // A wrapper goes above the projections and filters that all copies have, so that it keeps less.
    wrap_repeated(plan, &|top| down_from(top).any(|step| may_vary(step) || (is_costly(step) && !stops_early)))
}

/// Whether two plans give the same rows. Two calls of `RAND()` do only if they were written once.
pub fn is_same(own: &Plan, other: &Plan) -> bool {
    let written_once =
        |own: &Plan, other: &Plan| own.place.zip(other.place).is_some_and(|(a, b)| a.is_identical(b));
    own == other
        && own.walk().zip(other.walk()).all(|(own, other)| written_once(own, other) || !is_volatile(own))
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

fn wrap_repeated(plan: Plan, is_wanted: &dyn Fn(&Plan) -> bool) -> Result<Plan> {
    let (mut seen, mut repeated, mut pending) = (Vec::<&Plan>::new(), Vec::new(), vec![&plan]);
    while let Some(step) = pending.pop() {
        let is_wrapped = matches!(step.node, Node::Shared(_));
        if is_wrapped || (is_wanted(step) && !refers_outward(step, 0)) {
            if seen.iter().any(|other| is_same(other, step)) {
                if !is_wrapped && !repeated.iter().any(|other| is_same(other, step)) {
                    repeated.push(step.clone());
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

/// `top`, and the steps that it only projects and filters.
fn down_from(top: &Plan) -> impl Iterator<Item = &Plan> {
    let passes_rows = |step: &Plan| matches!(step.node, Node::Project(_) | Node::Filter(_));
    std::iter::successors(Some(top), move |step| passes_rows(step).then(|| step.node.inputs()[0]))
}

/// Whether it reads a row of a query around it. `inside` counts the levels of subqueries that belong to the plan itself.
#[recursive]
fn refers_outward(plan: &Plan, inside: usize) -> bool {
    let is_apply = matches!(plan.node, Node::Apply(_));
    let mut parts = plan.node.exprs().into_iter().flat_map(Expr::walk);
    let mut inputs = plan.node.inputs().into_iter().enumerate();
    parts.any(|part| matches!(part.node, expr::Node::Outer { depth, .. } if depth >= inside))
        || inputs.any(|(side, input)| refers_outward(input, inside + usize::from(is_apply && side == 1)))
}
