//! Conditions that a join implies for its inputs.

use std::ops::Range;

use flott_table::types::Kind;
use recursive::recursive;

use super::build::call;
use crate::Result;
use crate::expr::{self, Expr};
use crate::plan::{Join, Node, Plan};

/// Adds to the conditions for a join's left and right inputs.
pub(super) fn add(join: &Join, below: &mut [Vec<Expr>; 2]) -> Result<()> {
    let (given, keys) = (below.clone(), equal_columns(join));
    for (side, (input, start)) in [(&join.left, 0), (&join.right, join.left.width())].into_iter().enumerate()
    {
        if join.kind.keeps_unmatched(side) {
            continue;
        }
        for (operator, column, constant) in given[1 - side].iter().filter_map(comparison) {
            for pair in keys.iter().filter(|pair| pair[1 - side] == column) {
                let copy = call(operator, [input.column(pair[side]), constant.clone()])?;
                if !below[side].contains(&copy) {
                    below[side].push(copy);
                }
            }
        }
        // This makes the outer join below an inner one, which can then be reordered.
        for column in join.condition.columns().into_iter().filter_map(|column| column.checked_sub(start)) {
            if column < input.width()
                && is_padded(input, column)
                && rejects_nulls(&join.condition, &(start + column..start + column + 1))
            {
                below[side].push(call("IS NOT NULL", [input.column(column)])?);
            }
        }
    }
    Ok(())
}

/// The left and right columns that are equal, where no test can tell equal values apart.
fn equal_columns(join: &Join) -> Vec<[usize; 2]> {
    let pair = |conjunct: Expr| {
        let Some(("=", [a, b])) = conjunct.as_call() else { return None };
        let is_exact = a.kind() == b.kind() && (a.kind().is_exact_numeric() || *a.kind() == Kind::Date);
        let (a, b) = (a.as_column()?, b.as_column()?);
        let right = a.max(b).checked_sub(join.left.width())?;
        (is_exact && a.min(b) < join.left.width()).then_some([a.min(b), right])
    };
    join.condition.clone().into_conjuncts().into_iter().filter_map(pair).collect()
}

/// The parts of a column's comparison with a constant.
fn comparison(condition: &Expr) -> Option<(&str, usize, &Expr)> {
    match condition.as_call()? {
        (operator @ ("=" | "<" | "<=" | ">" | ">="), [column, constant])
            if constant.as_literal().is_some() =>
        {
            Some((operator, column.as_column()?, constant))
        }
        _ => None,
    }
}

/// Whether an outer join fills a column with `NULL` for rows with no partner.
#[recursive]
fn is_padded(plan: &Plan, column: usize) -> bool {
    match &plan.node {
        Node::Filter(filter) => is_padded(&filter.input, column),
        Node::Project(project) => {
            project.exprs[column].as_column().is_some_and(|column| is_padded(&project.input, column))
        }
        Node::Join(join) => match column.checked_sub(join.left.width()) {
            None => join.kind.pads(0) || is_padded(&join.left, column),
            Some(own) => join.kind.pads(1) || is_padded(&join.right, own),
        },
        _ => false,
    }
}

/// Whether a condition cannot be true if all of `columns` are `NULL`.
#[recursive]
pub(super) fn rejects_nulls(condition: &Expr, columns: &Range<usize>) -> bool {
    match (&condition.node, condition.as_call()) {
        (expr::Node::And(terms), _) => terms.iter().any(|term| rejects_nulls(term, columns)),
        (expr::Node::Or(terms), _) => terms.iter().all(|term| rejects_nulls(term, columns)),
        (_, Some(("IS NOT NULL" | "IS TRUE" | "IS FALSE", [tested]))) => becomes_null(tested, columns),
        _ => becomes_null(condition, columns),
    }
}

#[recursive]
fn becomes_null(expr: &Expr, columns: &Range<usize>) -> bool {
    match (&expr.node, expr.as_call()) {
        (expr::Node::Column(column), _) => columns.contains(column),
        (expr::Node::Cast(input, _) | expr::Node::Field(input, _), _) => becomes_null(input, columns),
        (_, Some(("IN", [value, ..]))) => becomes_null(value, columns),
        (
            _,
            Some(("=" | "<>" | "<" | "<=" | ">" | ">=" | "+" | "-" | "*" | "/" | "NOT" | "LIKE", operands)),
        ) => operands.iter().any(|operand| becomes_null(operand, columns)),
        _ => false,
    }
}
