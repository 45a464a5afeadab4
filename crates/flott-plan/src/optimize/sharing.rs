//! Finds what a statement would compute more than once.
//!
//! That is a matter of answers, too. A sum of floats, a `LIMIT` or `RAND()` may come out differently each time, and a query
//! that compares a view with itself would then miss rows. So such a step is wrapped before any rewrite could make its copies
//! differ. Filters and pruning pass the wrapper only as far as all its readers agree.

use flott_table::PlanVersion;
use recursive::recursive;

use super::{each, filters};
use crate::Result;
use crate::aggregate::AggregateFunction;
use crate::context::QueryContext;
use crate::expr::{self, Effect, Expr};
use crate::plan::{AggregateCall, Node, Plan, clock_of};

/// The aggregates whose value is the same in any order of rows, but for floats.
const COMMUTATIVE: [&str; 7] = ["AVG", "COUNT", "MAX", "MIN", "SUM", "$SUM0", "GROUPING"];

/// Wraps in [`Node::Shared`] each repeated step whose result may vary.
pub(super) fn protect(plans: Vec<Plan>, context: &QueryContext) -> Result<Vec<Plan>> {
    if context.batch {
        return wrap_repeated(plans, &may_vary, context);
    } else if context.functions.version == PlanVersion::V1 {
        return Ok(plans);
    }
    // What one `INSERT` of a set stores must not depend on the others, which an edit may add.
    let alone = |plan| Ok(wrap_repeated(vec![plan], &keeps_what_may_vary, context)?.remove(0));
    each(wrap_repeated(plans, &is_volatile, context)?, alone)
}

/// Drops within each wrapped step the rows that none of its readers keeps. Conditions must have been pushed down.
pub(super) fn narrow(plans: Vec<Plan>, batch: bool) -> Result<Vec<Plan>> {
    let mut wanted = PerShared::<Vec<Expr>>::default();
    for plan in &plans {
        if let Node::Shared(shared) = &plan.node {
            wanted.of(shared).push(Expr::boolean(true));
        }
    }
    for reader in plans.iter().flat_map(Plan::walk) {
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
    if wanted.0.is_empty() { Ok(plans) } else { each(plans, |plan| filter_shared(plan, &mut wanted, batch)) }
}

#[recursive]
fn filter_shared(plan: Plan, wanted: &mut PerShared<Vec<Expr>>, batch: bool) -> Result<Plan> {
    let branches = match &plan.node {
        Node::Shared(input) => wanted.of(input).clone(),
        _ => Vec::new(),
    };
    let plan = plan.map_inputs(|input| filter_shared(input, wanted, batch))?;
    if branches.is_empty() || branches.contains(&Expr::boolean(true)) {
        return Ok(plan);
    }
    plan.map_inputs(|input| filters::push(input.filter(Expr::or(branches.clone())), Vec::new(), batch))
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

/// Wraps in [`Node::Shared`] each step of optimised batch plans that is repeated, and worth keeping the result of.
pub fn share(plans: Vec<Plan>, context: &QueryContext) -> Result<Vec<Plan>> {
    // A shared result is computed whole, where a LIMIT would have stopped early.
    let stops_early = plans
        .iter()
        .flat_map(Plan::walk)
        .any(|step| matches!(&step.node, Node::Sort(sort) if sort.keys.is_empty() && sort.limit.is_some()));
    let is_costly = |step: &Plan| matches!(step.node, Node::Aggregate(_) | Node::Join(_));
    // A wrapper goes above the projections and filters that all copies have, so that it keeps less.
    let is_wanted =
        |top: &Plan| down_from(top).any(|step| may_vary(step) || (is_costly(step) && !stops_early));
    wrap_repeated(plans, &is_wanted, context)
}

/// Whether two plans give the same rows. Two calls of `RAND()` do only if they were written once.
pub fn is_same(own: &Plan, other: &Plan) -> bool {
    let written_once =
        |own: &Plan, other: &Plan| own.place.zip(other.place).is_some_and(|(a, b)| a.is_identical(b));
    own == other
        && own.walk().zip(other.walk()).all(|(own, other)| written_once(own, other) || !is_volatile(own))
}

fn is_volatile(step: &Plan) -> bool {
    step.node.exprs().into_iter().any(|expr| !expr.is_deterministic() && clock_of(expr).is_none())
}

fn may_vary(step: &Plan) -> bool {
    let follows_order = |call: &AggregateCall| {
        let name = call.function.name();
        !COMMUTATIVE.contains(&name) || (call.ty.kind.is_floating() && !["MAX", "MIN"].contains(&name))
    };
    match &step.node {
        Node::Aggregate(aggregate) if aggregate.calls.iter().any(follows_order) => true,
        Node::Sort(sort) if sort.limit.is_some() || sort.offset > 0 => true,
        Node::Over(_) | Node::MatchRecognize(_) => true,
        _ => is_volatile(step),
    }
}

/// On a stream, ranks and the filter that bounds them are one operator.
fn keeps_what_may_vary(step: &Plan) -> bool {
    match &step.node {
        Node::Filter(filter) => {
            filter.predicate.columns().into_iter().any(|column| is_rank(&filter.input, column))
        }
        Node::Over(_) if is_rank(step, step.width() - 1) => false,
        _ => may_vary(step),
    }
}

#[recursive]
fn is_rank(plan: &Plan, column: usize) -> bool {
    match &plan.node {
        Node::Project(project) => {
            project.exprs[column].as_column().is_some_and(|below| is_rank(&project.input, below))
        }
        Node::Over(over) => {
            let call = column.checked_sub(over.input.width()).map(|call| &over.calls[call]);
            call.is_some_and(|call| call.function == AggregateFunction::RowNumber)
        }
        _ => false,
    }
}

/// Whether it is a batch scan that gives other values each time. A stream reads each table once.
fn is_made_up(step: &Plan, context: &QueryContext) -> bool {
    let Node::Scan(scan) = &step.node else { return false };
    context.batch
        && (!scan.table.values().iter().all(Expr::is_deterministic)
            || scan.connect(context).is_ok_and(|source| !source.is_repeatable()))
}

fn wrap_repeated(
    plans: Vec<Plan>,
    is_wanted: &dyn Fn(&Plan) -> bool,
    context: &QueryContext,
) -> Result<Vec<Plan>> {
    let (mut seen, mut repeated, mut pending) = (Vec::<&Plan>::new(), Vec::new(), Vec::from_iter(&plans));
    while let Some(step) = pending.pop() {
        let is_wrapped = matches!(step.node, Node::Shared(_));
        let is_scan = matches!(step.node, Node::Scan(_));
        if is_wrapped || is_scan || (is_wanted(step) && !refers_outward(step, 0)) {
            if seen.iter().any(|other| is_same(other, step)) {
                let is_new = !is_wrapped && !repeated.iter().any(|other| is_same(other, step));
                if is_new && (!is_scan || is_made_up(step, context)) {
                    repeated.push(step.clone());
                }
                continue;
            }
            seen.push(step);
        }
        pending.extend(step.node.inputs());
    }
    if repeated.is_empty() { Ok(plans) } else { each(plans, |plan| wrap(plan, &repeated)) }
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
