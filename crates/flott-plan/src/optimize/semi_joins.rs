//! Semi and anti joins in batch mode.

use recursive::recursive;

use super::JoinKeys;
use super::build::{aggregate_call, call, shifted, union_all};
use super::estimate::Estimate;
use crate::Result;
use crate::context::QueryContext;
use crate::expr::{Effect, Expr};
use crate::plan::{Join, JoinKind, Node, Plan};

/// An inequality of a join's two sides, each over its own columns.
struct Comparison {
    operator: &'static str,
    left: Expr,
    right: Expr,
}

impl Comparison {
    fn of(condition: &Expr, left_width: usize) -> Option<Self> {
        const MIRRORED: [[&str; 2]; 5] = [["<>", "<>"], ["<", ">"], ["<=", ">="], [">", "<"], [">=", "<="]];
        let (name, [a, b]) = condition.as_call()? else { return None };
        let operators = MIRRORED.iter().find(|operators| operators[0] == name)?;
        let is_left = |expr: &Expr| expr.columns().iter().all(|&column| column < left_width);
        let (operator, left, right) = if is_left(a) { (operators[0], a, b) } else { (operators[1], b, a) };
        let is_right = right.columns().iter().all(|&column| column >= left_width);
        let is_ordered = (a.kind().is_exact_numeric() && b.kind().is_exact_numeric())
            || (a.kind() == b.kind() && (a.kind().is_datetime() || a.kind().is_string()));
        (is_left(left) && is_right && is_ordered && condition.effect() == Effect::Harmless).then(|| Self {
            operator,
            left: left.clone(),
            right: right.clone().remap(|column| column - left_width),
        })
    }
}

/// Gives each key of the right side once, since a join visits every pair of rows with the same key.
#[recursive]
pub(super) fn deduplicate(plan: Plan) -> Result<Plan> {
    let mut plan = plan.map_inputs(deduplicate)?;
    let Node::Join(join @ Join { kind: JoinKind::Semi | JoinKind::Anti, .. }) = &mut plan.node else {
        return Ok(plan);
    };
    let is_null_aware = join.null_aware.is_some();
    let condition = match &mut join.null_aware {
        Some(compared) if join.condition == Expr::boolean(true) => compared,
        Some(_) => return Ok(plan),
        None => &mut join.condition,
    };
    let keys = JoinKeys::split(condition.clone(), join.left.width());
    let is_plain = keys.right.iter().all(|key| !key.kind().is_nested() && !key.kind().is_floating());
    let compared = match &keys.rest[..] {
        [only] if !is_null_aware => Comparison::of(only, join.left.width()),
        _ => None,
    };
    if keys.right.is_empty()
        || keys.rest.len() > compared.iter().len()
        || !is_plain
        || is_grouped_by(&join.right, &keys.right)
    {
        return Ok(plan);
    }
    let extremes = compared
        .iter()
        .flat_map(|compared| ["MIN", "MAX"].map(|name| aggregate_call(name, vec![compared.right.clone()])));
    let (extremes, first) = (extremes.collect::<Result<_>>()?, keys.right.len());
    *join.right = std::mem::replace(&mut *join.right, Plan::unit()).aggregate(keys.right, extremes);
    // It is true of some value of a key only if it is of the least or the greatest.
    let of_extremes = compared.map(|Comparison { operator, left, .. }| {
        let test =
            |column| call(operator, [left.clone(), shifted(join.right.column(column), join.left.width())]);
        Ok(Expr::or([test(first)?, test(first + 1)?]))
    });
    let pairs = keys.left.into_iter().zip(join.right.columns()).zip(keys.null_safe);
    let equal = |((own, other), null_safe)| {
        call(if null_safe { "IS NOT DISTINCT FROM" } else { "=" }, [own, shifted(other, join.left.width())])
    };
    *condition = Expr::and(pairs.map(equal).chain(of_extremes).collect::<Result<Vec<_>>>()?);
    Ok(plan)
}

/// Makes a `NOT IN` a plain anti join, which can spill and be spread. Of the rows that one of one key leaves, all stay if
/// the right side is empty, and else those with a key, unless the right has a `NULL`.
#[recursive]
pub(super) fn spell_out_not_in(plan: Plan) -> Result<Plan> {
    let plan = plan.map_inputs(spell_out_not_in)?;
    let Node::Join(Join { left, right, condition, null_aware: Some(compared), .. }) = &plan.node else {
        return Ok(plan);
    };
    let (width, keys) = (left.width(), JoinKeys::split(compared.clone(), left.width()));
    if *condition != Expr::boolean(true) || keys.null_safe.contains(&true) || !keys.rest.is_empty() {
        return Ok(plan);
    }
    let right = Plan::new(Node::Shared(right.clone()));
    let unmatched = left.clone().join(right.clone(), JoinKind::Anti, compared.clone()).at(plan.place);
    if keys.left.len() != 1 {
        return without_unknown(unmatched, right, compared, &keys);
    }
    let counts = vec![aggregate_call("COUNT", Vec::new())?, aggregate_call("COUNT", keys.right)?];
    let counted = unmatched.join(right.aggregate(Vec::new(), counts), JoinKind::Inner, Expr::boolean(true));
    let (rows, values) = (counted.column(width), counted.column(width + 1));
    let is_unknown = Expr::or([call("IS NULL", [keys.left[0].clone()])?, call("<", [values, rows.clone()])?]);
    let is_kept = Expr::or([call("=", [rows, Expr::integer(0)])?, call("NOT", [is_unknown])?]);
    Ok(counted.filter(is_kept).select(0..width))
}

/// Drops the rows for which several keys compare as unknown. Only rows with a `NULL` meet every row of the other side.
fn without_unknown(left: Plan, right: Plan, compared: &Expr, keys: &JoinKeys) -> Result<Plan> {
    let has_null = |keys: &[Expr]| {
        keys.iter().map(|key| call("IS NULL", [key.clone()])).collect::<Result<Vec<_>>>().map(Expr::or)
    };
    let (may_match, is_partial) = (call("IS NOT FALSE", [compared.clone()])?, has_null(&keys.left)?);
    let left = Plan::new(Node::Shared(Box::new(left)));
    let whole = left.clone().filter(call("NOT", [is_partial.clone()])?);
    Ok(union_all(vec![
        whole.join(right.clone().filter(has_null(&keys.right)?), JoinKind::Anti, may_match.clone()),
        left.filter(is_partial).join(right, JoinKind::Anti, may_match),
    ]))
}

/// Whether no two rows have the same `keys`.
#[recursive]
fn is_grouped_by(plan: &Plan, keys: &[Expr]) -> bool {
    match &plan.node {
        Node::Aggregate(aggregate) => {
            (0..aggregate.keys.len()).all(|key| keys.iter().any(|own| own.as_column() == Some(key)))
        }
        Node::Filter(filter) => is_grouped_by(&filter.input, keys),
        Node::Project(project) => is_grouped_by(
            &project.input,
            &keys.iter().map(|key| key.clone().substitute(&project.exprs)).collect::<Vec<_>>(),
        ),
        _ => false,
    }
}

/// Moves each below the inner joins on its left, to an input that has all that it tests and no more rows.
#[recursive]
pub(super) fn push(plan: Plan, context: &QueryContext) -> Result<Plan> {
    let plan = plan.map_inputs(|input| push(input, context))?;
    match plan.node {
        Node::Join(join @ Join { kind: JoinKind::Semi | JoinKind::Anti, null_aware: None, .. })
            if join.condition.effect() == Effect::Harmless =>
        {
            Ok(sink(join, context)?.at(plan.place))
        }
        _ => Ok(plan),
    }
}

#[recursive]
fn sink(mut semi: Join, context: &QueryContext) -> Result<Plan> {
    let (width, read) = (semi.left.width(), semi.condition.columns());
    let rows = |plan: &Plan| Estimate::of(plan, context).rows;
    // The input to go to, and the position there of each of the left's columns that it has.
    let target: Option<(usize, Vec<Option<usize>>)> = match &semi.left.node {
        Node::Project(project) if project.exprs.iter().all(|expr| expr.as_column().is_some()) => {
            Some((0, project.exprs.iter().map(Expr::as_column).collect()))
        }
        Node::Join(Join { left, right, kind: JoinKind::Inner, hint: None, .. }) => {
            let sides = [(left, 0..left.width()), (right, left.width()..width)].into_iter().enumerate();
            let mut sides = sides.filter(|(_, (input, own))| {
                read.range(..width).all(|column| own.contains(column)) && rows(input) <= rows(&semi.left)
            });
            sides.next().map(|(side, (_, own))| {
                (side, (0..width).map(|column| column.checked_sub(own.start)).collect())
            })
        }
        _ => None,
    };
    let Some((side, positions)) = target else { return Ok(Plan::new(Node::Join(semi))) };
    let mut above = std::mem::replace(&mut *semi.left, Plan::unit());
    let input = above.node.inputs_mut().swap_remove(side);
    let moved = |column: usize| {
        positions.get(column).map_or_else(|| column - width + input.width(), |own| own.unwrap_or(0))
    };
    semi.condition = semi.condition.remap(moved);
    *semi.left = std::mem::replace(input, Plan::unit());
    *input = sink(semi, context)?;
    Ok(above)
}
