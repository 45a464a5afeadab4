//! Subqueries as joins.

use recursive::recursive;

use super::build::{aggregate_call, append, call, only_if, project, shifted};
use super::correlation::{Decorrelator, Lifted, current, resolve_current};
use crate::Result;
use crate::expr::{self, Expr};
use crate::plan::{Apply, ApplyKind, EmptyTotal, Join, JoinKind, Node, Plan};

/// Replaces a subquery whose own subqueries have been replaced.
pub(super) fn to_joins(Apply { left, right, kind, condition }: Apply) -> Result<Plan> {
    let (left, mut right) = (*left, mark_current(*right)?);
    match kind {
        ApplyKind::Inner | ApplyKind::Left => {}
        // `EXISTS` reads no value.
        _ if kind != ApplyKind::Scalar && condition == Expr::boolean(true) => {
            keep_empty_totals(&mut right, EmptyTotal::Always);
        }
        _ => keep_empty_totals(&mut right, EmptyTotal::AtEnd),
    }
    match kind {
        ApplyKind::Scalar => with_scalar(left, right),
        ApplyKind::Mark => with_mark(left, right, condition),
        _ => join(left, right, kind, condition),
    }
}

/// Has the totals that a subquery's rows come from give their row even of no input.
#[recursive]
fn keep_empty_totals(plan: &mut Plan, mut when: EmptyTotal) {
    match &mut plan.node {
        Node::Aggregate(total) if total.keys.is_empty() && total.empty_total == EmptyTotal::Never => {
            total.empty_total = std::mem::replace(&mut when, EmptyTotal::AtEnd);
        }
        Node::Project(_) | Node::SetOperation(_) | Node::Shared(_) => {}
        // These read the total's values.
        _ => when = EmptyTotal::AtEnd,
    }
    plan.node.inputs_mut().into_iter().for_each(|input| keep_empty_totals(input, when));
}

/// Sets apart the references to the nearest query, and counts the others from the one around it.
#[recursive]
fn mark_current(plan: Plan) -> Result<Plan> {
    plan.map_inputs(mark_current)?.map_exprs(|expr| {
        Ok(expr.rewrite(|part| match part.node {
            expr::Node::Outer { depth: 0, index } => Some(current(index, part.ty.clone())),
            expr::Node::Outer { depth, index } => {
                Some(Expr::new(expr::Node::Outer { depth: depth - 1, index }, part.ty.clone()))
            }
            _ => None,
        }))
    })
}

fn join(left: Plan, right: Plan, kind: ApplyKind, condition: Expr) -> Result<Plan> {
    let width = left.width();
    let Lifted { plan: right, outputs, predicates, .. } =
        Decorrelator::new(&left, &right).lift_rows(right)?;
    let placed = |expr| resolve_current(shifted(expr, width), Some);
    let outputs: Vec<_> = outputs.into_iter().map(placed).collect();
    let compared = condition.substitute(&[left.columns(), outputs.clone()].concat());
    let (compared, null_aware) = match kind {
        ApplyKind::NotIn if compared.ty.nullable => (None, Some(compared)),
        _ => (Some(compared), None),
    };
    let condition = Expr::and(predicates.into_iter().map(placed).chain(compared));
    Ok(match kind {
        ApplyKind::Inner => keep(left.join(right, JoinKind::Inner, condition), width, outputs),
        ApplyKind::Left => {
            let joined = left.join(append(right, [Expr::boolean(true)]), JoinKind::Left, condition);
            let matched = joined.column(joined.width() - 1);
            let padded = |output: Expr| match output.as_column() {
                Some(column) if column >= width => joined.column(column),
                _ => only_if(matched.clone(), output),
            };
            let outputs = outputs.into_iter().map(padded).collect();
            keep(joined, width, outputs)
        }
        _ => {
            let kind = if kind == ApplyKind::Semi { JoinKind::Semi } else { JoinKind::Anti };
            let (left, right) = (Box::new(left), Box::new(right));
            Plan::new(Node::Join(Join {
                left,
                right,
                kind,
                condition,
                null_aware,
                state_ttl: [None; 2],
                hint: None,
            }))
        }
    })
}

/// The first `width` columns, then `added`.
fn keep(plan: Plan, width: usize, added: Vec<Expr>) -> Plan {
    let exprs = plan.columns().into_iter().take(width).chain(added).collect();
    project(plan, exprs)
}

/// Adds the one value of `right`.
fn with_scalar(left: Plan, right: Plan) -> Result<Plan> {
    let right = match has_one_row(&right) {
        true => right,
        false => {
            let only = aggregate_call("SINGLE_VALUE", vec![right.column(0)])?;
            right.aggregate(Vec::new(), vec![only])
        }
    };
    with_row(left, right)
}

/// Adds the columns of a subquery that has exactly one row.
fn with_row(left: Plan, right: Plan) -> Result<Plan> {
    let width = left.width();
    let Lifted { plan: right, outputs, predicates, .. } = Decorrelator::new(&left, &right).lift(right)?;
    let placed = |expr| resolve_current(shifted(expr, width), Some);
    let joined = left.join(right, JoinKind::Left, Expr::and(predicates.into_iter().map(placed)));
    let columns = joined.columns();
    Ok(keep(joined, width, outputs.into_iter().map(|output| placed(output).substitute(&columns)).collect()))
}

fn has_one_row(mut plan: &Plan) -> bool {
    while let Node::Project(project) = &plan.node {
        plan = &project.input;
    }
    match &plan.node {
        Node::Aggregate(aggregate) => aggregate.keys.is_empty(),
        Node::Values(values) => values.rows.len() == 1,
        _ => false,
    }
}

/// Adds whether `condition` is true of some row of `right`, or else unknown of some.
fn with_mark(left: Plan, right: Plan, condition: Expr) -> Result<Plan> {
    let width = left.width();
    let outer = left.schema.types().enumerate().map(|(index, ty)| current(index, ty.clone()));
    let inner_condition = condition.clone().substitute(&outer.chain(right.columns()).collect::<Vec<_>>());
    let count =
        |rows: Plan| aggregate_call("COUNT", Vec::new()).map(|count| rows.aggregate(Vec::new(), vec![count]));
    let exceeds_zero = |plan: &Plan, column| -> Result<Expr> {
        call("IS TRUE", [call(">", [plan.column(column), Expr::integer(0)])?])
    };

    let matched = with_row(left, count(right.clone().filter(inner_condition.clone()))?)?;
    let found = exceeds_zero(&matched, width)?;
    if !condition.ty.nullable {
        return Ok(keep(matched, width, vec![found]));
    }
    let is_left = |expr: &Expr| expr.columns().iter().all(|&column| column < width);
    let is_right = |expr: &Expr| expr.columns().iter().all(|&column| column >= width);
    let (counted, unknown) = match condition.as_call() {
        // Two counts spare comparing each row with each.
        Some(("=", [value, candidate])) if is_left(value) && is_right(candidate) => {
            let candidate = candidate.clone().remap(|column| column - width);
            let counts =
                vec![aggregate_call("COUNT", Vec::new())?, aggregate_call("COUNT", vec![candidate])?];
            let counted = with_row(matched, right.aggregate(Vec::new(), counts))?;
            let null_value =
                Expr::and([call("IS NULL", [value.clone()])?, exceeds_zero(&counted, width + 1)?]);
            let null_candidate = call(">", [counted.column(width + 1), counted.column(width + 2)])?;
            (counted, Expr::or([null_value, call("IS TRUE", [null_candidate])?]))
        }
        _ => {
            let counted = with_row(matched, count(right.filter(call("IS NULL", [inner_condition])?))?)?;
            let unknown = exceeds_zero(&counted, width + 1)?;
            (counted, unknown)
        }
    };
    let known = Expr::or([found.clone(), call("NOT", [unknown])?]);
    Ok(keep(counted, width, vec![only_if(known, found)]))
}
