//! An aggregate in a subquery that reads only the enclosing query's columns, which SQL computes in that query.

use std::ptr;

use super::Binder;
use super::group::{Found, find_calls};
use super::hints::TableHints;
use super::scope::{Frame, Scope, seen_from};
use crate::expr::Expr;
use crate::parse::ast::{self, ExprKind, Query, QueryBody, Select};

fn selects<'t>(tree: &'t ast::Expr, found: &mut Vec<&'t Select>) {
    if let ExprKind::Subquery(query) | ExprKind::Exists(query) | ExprKind::Quantified { query, .. } =
        &tree.kind
    {
        let mut query: &Query = query;
        while let QueryBody::Nested(inner) = &query.body {
            query = inner;
        }
        if let QueryBody::Select(select) = &query.body {
            found.push(select);
        }
    }
    tree.children().into_iter().for_each(|child| selects(child, found));
}

/// Whether the expression has a column for which `is_known` is what the scope says.
fn has_column(tree: &ast::Expr, scope: &Scope, is_known: bool) -> bool {
    tree.any(&|part| matches!(&part.kind, ExprKind::Column(path) if scope.knows(path) == is_known))
}

impl Binder<'_> {
    /// The calls in the subqueries of `trees` that belong to the query of `frame`.
    pub(super) fn aggregates_in_subqueries<'t>(
        &mut self,
        trees: &[&'t ast::Expr],
        frame: &Frame,
    ) -> Vec<Found<'t>> {
        let (mut subqueries, mut found, outer) = (Vec::new(), Vec::new(), &frame.level.scope);
        trees.iter().for_each(|tree| selects(tree, &mut subqueries));
        for select in subqueries {
            let clauses =
                select.items.iter().map(|(item, _)| item).chain(&select.filter).chain(&select.having);
            let mut calls = find_calls(clauses, &|call| call.over.is_none() && self.is_aggregate(call));
            calls.retain(|(tree, _)| has_column(tree, outer, true) && !has_column(tree, outer, false));
            if calls.is_empty() {
                continue;
            }
            self.surroundings.levels.push(frame.level.clone());
            let from =
                select.from.as_ref().map(|from| self.table_ref(from, &TableHints::default())).transpose();
            self.surroundings.levels.pop();
            // Its fault is reported when the subquery is bound.
            let Ok(inner) = from.map(|from| from.map(|(_, scope)| scope).unwrap_or_default()) else {
                continue;
            };
            found.extend(calls.into_iter().filter(|(tree, _)| !has_column(tree, &inner, true)));
        }
        found
    }

    /// Notes the column that such a call has become.
    pub(super) fn hoist(&mut self, tree: &ast::Expr, column: Expr) {
        self.surroundings.hoisted.insert(ptr::from_ref(tree), (self.surroundings.levels.len(), column));
    }

    /// The value of a call that an enclosing query has computed.
    pub(super) fn hoisted(&self, tree: &ast::Expr) -> Option<Expr> {
        let (levels, column) = self.surroundings.hoisted.get(&ptr::from_ref(tree))?;
        let distance =
            self.surroundings.levels.len().checked_sub(*levels).filter(|&distance| distance > 0)?;
        Some(seen_from(column.clone(), distance))
    }
}
