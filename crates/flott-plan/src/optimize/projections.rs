//! Merges projections that follow each other.

use flott_table::PlanVersion;
use recursive::recursive;

use crate::Result;
use crate::catalog::ColumnKind;
use crate::expr::{Effect, Expr};
use crate::function::{self, Context, is_json_text};
use crate::plan::{Aggregate, Node, Plan, Project, SetKind};

/// Expressions are not merged beyond this many parts, which also bounds their depth.
const MAX_PARTS: usize = 1000;

#[recursive]
pub(super) fn merge(plan: Plan, version: PlanVersion) -> Result<Plan> {
    let mut plan = plan.map_inputs(|input| merge(input, version))?;
    if let Node::Aggregate(aggregate) = &mut plan.node {
        nest_aggregated_json(aggregate);
    }
    let Node::Project(Project { mut input, mut exprs, names }) = plan.node else { return Ok(plan) };
    while let Node::Project(inner) = &mut input.node
        && is_cheap_to_inline(&exprs, &inner.exprs)
    {
        exprs = exprs.into_iter().map(|expr| inline(expr, &inner.exprs)).collect::<Result<_>>()?;
        input = std::mem::replace(&mut inner.input, Box::new(Plan::unit()));
    }
    if version > PlanVersion::V1 {
        exprs = exprs.into_iter().map(|expr| nest_passed_json(expr, &input)).collect::<Result<_>>()?;
    }
    Ok(input.project(exprs, names).at(plan.place))
}

/// As in Flink, JSON that an inner query built is nested in an outer query's JSON, and not quoted.
fn inline(expr: Expr, inputs: &[Expr]) -> Result<Expr> {
    let nests = expr.walk().filter_map(Expr::as_column).any(|column| is_json_text(&inputs[column]));
    let expr = expr.substitute(inputs);
    if nests { resolve_json_again(expr) } else { Ok(expr) }
}

/// The same for JSON that is a computed column, or comes through a union or a limit.
fn nest_passed_json(expr: Expr, input: &Plan) -> Result<Expr> {
    let is_passed = |arg: &Expr| arg.as_column().is_some_and(|column| gives_json(input, column));
    let nests = |part: &Expr| is_json_constructor(part) && part.children().iter().any(is_passed);
    if !expr.walk().any(nests) {
        return Ok(expr);
    }
    resolve_json_again(mark_json(expr, &is_passed))
}

fn is_json_constructor(expr: &Expr) -> bool {
    matches!(expr.as_call(), Some(("JSON_ARRAY" | "JSON_OBJECT" | "JSON_STRING", _)))
}

/// Wraps the constructors' arguments that are JSON already in a `JSON` that need not parse them.
#[recursive]
fn mark_json(mut expr: Expr, is_json: &dyn Fn(&Expr) -> bool) -> Expr {
    let constructs = is_json_constructor(&expr);
    for child in expr.children_mut() {
        let arg = std::mem::replace(child, Expr::boolean(true));
        *child = if constructs && is_json(&arg) {
            let ty = arg.ty.clone();
            Expr::of_kernel("JSON", Effect::Harmless, vec![arg], ty, |args| Ok(args[0].clone()))
        } else {
            mark_json(arg, is_json)
        };
    }
    expr
}

#[recursive]
fn gives_json(plan: &Plan, column: usize) -> bool {
    match &plan.node {
        Node::Scan(scan) => {
            matches!(&scan.table.columns[scan.projection[column]].kind, ColumnKind::Computed(expr) if is_json_text(expr))
        }
        Node::Project(Project { input, exprs, .. }) => exprs[column]
            .as_column()
            .map_or_else(|| is_json_text(&exprs[column]), |below| gives_json(input, below)),
        Node::Filter(filter) => gives_json(&filter.input, column),
        Node::Shared(input) => gives_json(input, column),
        Node::Sort(sort) if sort.keys.is_empty() => gives_json(&sort.input, column),
        Node::SetOperation(union) if union.all && union.kind == SetKind::Union => {
            union.inputs.iter().all(|input| gives_json(input, column))
        }
        _ => false,
    }
}

/// The same for `JSON_ARRAYAGG` and `JSON_OBJECTAGG`, which take the JSON text of their values.
fn nest_aggregated_json(aggregate: &mut Aggregate) {
    let Node::Project(inner) = &aggregate.input.node else { return };
    for arg in aggregate.calls.iter_mut().flat_map(|call| &mut call.args) {
        if let Some(("JSON_STRING", [value])) = arg.as_call()
            && value.as_column().is_some_and(|column| is_json_text(&inner.exprs[column]))
        {
            *arg = value.clone();
        }
    }
}

#[recursive]
fn resolve_json_again(expr: Expr) -> Result<Expr> {
    expr.try_rewrite(|part| {
        let Some((name @ ("JSON_ARRAY" | "JSON_OBJECT" | "JSON_STRING"), args)) = part.as_call() else {
            return Ok(None);
        };
        let args = args.iter().cloned().map(resolve_json_again).collect::<Result<_>>()?;
        function::call(name, args, &Context::default()).map(Some)
    })
}

/// Whether nothing would be computed twice, but for JSON, whose meaning depends on being inlined.
fn is_cheap_to_inline(outer: &[Expr], inner: &[Expr]) -> bool {
    let mut uses = vec![0; inner.len()];
    outer.iter().flat_map(Expr::walk).filter_map(Expr::as_column).for_each(|column| uses[column] += 1);
    let is_leaf = |expr: &Expr| expr.as_column().is_some() || expr.as_literal().is_some();
    inner
        .iter()
        .zip(uses)
        .all(|(expr, uses)| uses <= 1 || is_leaf(expr) || is_json_text(expr) && expr.is_deterministic())
        && outer.iter().all(|expr| stays_small(expr, inner))
}

/// Whether an expression may have `inputs` put in the place of its columns.
pub(super) fn stays_small(expr: &Expr, inputs: &[Expr]) -> bool {
    let inlined = expr.walk().filter_map(Expr::as_column).flat_map(|column| inputs[column].walk().skip(1));
    inlined.take(MAX_PARTS).count() < MAX_PARTS
}
