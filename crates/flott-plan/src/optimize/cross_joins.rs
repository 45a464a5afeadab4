//! Reorders inner joins whose written order pairs tables that no condition links.

use std::ops::Range;

use recursive::recursive;

use super::build::shifted;
use crate::Result;
use crate::expr::Expr;
use crate::plan::{Join, JoinKind, Node, Plan};

/// Leaves the conditions of a reordered join in a filter above it.
#[recursive]
pub(super) fn avoid_cross_joins(plan: Plan) -> Result<Plan> {
    if !has_inner_cross_join(&plan) {
        return plan.map_inputs(avoid_cross_joins);
    }
    let (mut tables, mut conditions, mut width) = (Vec::new(), Vec::new(), 0);
    flatten(plan, &mut width, &mut tables, &mut conditions);
    let links: Vec<_> = conditions.iter().map(Expr::columns).collect();

    let (columns, first) = tables.remove(0);
    // The former position of each column of `joined`.
    let (mut order, mut joined): (Vec<_>, _) = (columns.collect(), avoid_cross_joins(first)?);
    while !tables.is_empty() {
        let is_linked = |(columns, _): &(Range<usize>, Plan)| {
            links.iter().any(|read| {
                read.iter().any(|column| columns.contains(column))
                    && read.iter().all(|column| columns.contains(column) || order.contains(column))
            })
        };
        let (columns, next) = tables.remove(tables.iter().position(is_linked).unwrap_or(0));
        order.extend(columns);
        joined = joined.join(avoid_cross_joins(next)?, JoinKind::Inner, Expr::boolean(true));
    }
    let mut positions: Vec<_> = (0..width).collect();
    positions.sort_by_key(|&position| order[position]);
    Ok(joined.select(positions).filter(Expr::and(conditions)))
}

fn as_inner_join(plan: &Plan) -> Option<&Join> {
    // A hint is for the inputs as they were written.
    let Node::Join(join @ Join { kind: JoinKind::Inner, state_ttl: [None, None], hint: None, .. }) =
        &plan.node
    else {
        return None;
    };
    Some(join)
}

fn has_inner_cross_join(plan: &Plan) -> bool {
    let mut joins = std::iter::successors(as_inner_join(plan), |join| as_inner_join(&join.left)).skip(1);
    joins.any(|join| join.condition == Expr::boolean(true))
}

#[recursive]
fn flatten(
    plan: Plan,
    width: &mut usize,
    tables: &mut Vec<(Range<usize>, Plan)>,
    conditions: &mut Vec<Expr>,
) {
    let start = *width;
    match plan.node {
        Node::Join(Join {
            left,
            right,
            kind: JoinKind::Inner,
            condition,
            state_ttl: [None, None],
            hint: None,
            ..
        }) => {
            flatten(*left, width, tables, conditions);
            flatten(*right, width, tables, conditions);
            conditions.extend(shifted(condition, start).into_conjuncts());
        }
        _ => {
            *width += plan.width();
            tables.push((start..*width, plan));
        }
    }
}
