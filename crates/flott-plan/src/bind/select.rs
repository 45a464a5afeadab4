//! One `SELECT`, clause by clause.

use std::time::Duration;

use flott_table::types::Kind;

use super::hints::TableHints;
use super::query::sorted;
use super::scope::{Frame, Scope};
use super::{Binder, unique_names};
use crate::expr::Expr;
use crate::parse::ast::{self, ExprKind, Name, Path, Query, Select};
use crate::plan::{Node, Plan, SortKey};
use crate::{Error, Result};

impl Binder<'_> {
    /// `query` has the `ORDER BY` and `LIMIT`, which may read columns that are not selected.
    pub(super) fn select(&mut self, select: &Select, query: &Query) -> Result<Plan> {
        let hints = TableHints::of(&select.hints)?;
        let (plan, mut scope) = match &select.from {
            Some(from) => self.table_ref(from, &hints)?,
            None => (Plan::unit(), Scope::default()),
        };
        hints.check_names(&scope)?;
        for name in hints.unknown_inputs().filter(|_| self.context.batch) {
            self.context
                .warn(format_args!("a join hint names `{name}`, which its FROM clause does not join"));
        }
        let state_ttl = hints.state_ttl(&scope);
        let reason = "only ORDER BY and QUALIFY can use an alias of the select list; repeat its expression";
        scope.withheld = select
            .items
            .iter()
            .filter_map(|(_, alias)| Some((alias.as_ref()?.text.clone(), reason)))
            .collect();
        let mut frame = Frame::new(plan, scope, "WHERE");
        select.filter.iter().try_for_each(|filter| self.restrict(filter, &mut frame))?;

        let items = || select.items.iter().map(|(item, _)| item);
        let later = || select.qualify.iter().chain(query.order_by.iter().map(|item| &item.expr));
        let windows = select.windows.iter().flat_map(|(_, window)| window.keys());
        let aggregating: Vec<_> = items().chain(&select.having).chain(windows).chain(later()).collect();
        let mut frame = self.group(select, &aggregating, frame, state_ttl, query.place)?;
        frame.clause = "HAVING";
        select.having.iter().try_for_each(|having| self.restrict(having, &mut frame))?;

        let mut over_calls = Vec::new();
        self.over(items(), &select.windows, &mut over_calls, &mut frame)?;
        let outputs = self.select_list(select, &mut frame).map_err(|error| match error.hint() {
            None if groups_by_number(select) => {
                error.with_hint("in Flink, a number in GROUP BY is a constant and not a column's position")
            }
            _ => error,
        })?;
        self.over(later(), &select.windows, &mut over_calls, &mut frame)?;
        if let Some(qualify) = &select.qualify {
            if over_calls.is_empty() {
                return Err(Error::invalid(
                    "QUALIFY needs a function with OVER, in it or in the select list",
                )
                .at(qualify.place));
            }
            frame.clause = "QUALIFY";
            self.restrict(qualify, &mut frame)?;
        }
        frame.clause = "ORDER BY";
        let keys = self.result_order(&query.order_by, &outputs, &mut frame)?;
        finish(frame.plan, outputs, keys, select.distinct, state_ttl, query)
    }

    /// Each output's name and value. Notes the aliases in the frame.
    fn select_list(&mut self, select: &Select, frame: &mut Frame) -> Result<Vec<(String, Expr)>> {
        frame.clause = "the select list";
        let (mut outputs, mut aliases) = (Vec::new(), Vec::new());
        for (item, alias) in &select.items {
            if let ExprKind::Star(qualifier) = &item.kind {
                outputs.extend(self.star(qualifier.as_ref(), frame).map_err(|error| error.at(item.place))?);
                continue;
            }
            let value = self.expr(item, frame)?;
            let own_name = match &item.kind {
                ExprKind::Column(path) => Some(path.last()),
                _ => None,
            };
            aliases.extend(alias.iter().map(|alias| (alias.text.clone(), value.clone())));
            let name = alias
                .as_ref()
                .or(own_name)
                .map_or_else(|| format!("EXPR${}", outputs.len()), Name::to_string);
            outputs.push((name, value));
        }
        if outputs.is_empty() {
            return Err(Error::invalid("this `*` stands for no column"));
        }
        frame.aliases = aliases;
        Ok(outputs)
    }

    fn star(&self, qualifier: Option<&Path>, frame: &Frame) -> Result<Vec<(String, Expr)>> {
        let scope = &frame.level.scope;
        let columns = match qualifier {
            None if scope.relations.is_empty() => return Err(Error::invalid("SELECT * needs a FROM clause")),
            None => &scope.columns,
            Some(path) => match scope.relation(&path.0)? {
                Some(relation) => &relation.columns,
                None => return fields_of(&self.column(path, frame)?, path),
            },
        };
        columns
            .iter()
            .filter(|(_, position)| !scope.hidden.contains(position))
            .map(|(name, position)| Ok((name.clone(), frame.level.value(*position, name)?)))
            .collect()
    }
}

fn groups_by_number(select: &Select) -> bool {
    let is_number = |key: &ast::Expr| matches!(key.kind, ExprKind::Literal(ast::Literal::Number(_)));
    select
        .group_by
        .iter()
        .flatten()
        .any(|element| matches!(element, ast::Grouping::Keys(keys) if keys.iter().any(is_number)))
}

fn fields_of(row: &Expr, path: &Path) -> Result<Vec<(String, Expr)>> {
    let Kind::Row(fields) = row.kind() else {
        return Err(Error::invalid(format_args!("`{path}` is neither a table nor a ROW")));
    };
    Ok(fields
        .iter()
        .enumerate()
        .filter_map(|(index, field)| Some((field.name.clone(), row.clone().field(index)?)))
        .collect())
}

/// Projects, removes duplicates, sorts, and drops the columns that were needed only to sort.
fn finish(
    plan: Plan,
    outputs: Vec<(String, Expr)>,
    mut keys: Vec<SortKey>,
    distinct: bool,
    state_ttl: Option<Duration>,
    query: &Query,
) -> Result<Plan> {
    let width = outputs.len();
    let (mut names, mut exprs): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
    for (key, item) in keys.iter_mut().zip(&query.order_by) {
        let output = |part: &Expr| {
            Some(Expr::column(exprs.iter().position(|output| output == part)?, part.ty.clone()))
        };
        if distinct {
            let hidden = || {
                Error::invalid("with DISTINCT, ORDER BY can use only what is selected").at(item.expr.place)
            };
            key.expr = key.expr.clone().try_rewrite(|part| match output(part) {
                None if part.as_column().is_some() => Err(hidden()),
                found => Ok(found),
            })?;
        } else if let Some(column) = output(&key.expr) {
            key.expr = column;
        } else {
            let column = Expr::column(exprs.len(), key.expr.ty.clone());
            names.push(key.expr.named(&plan.schema).to_string());
            exprs.push(std::mem::replace(&mut key.expr, column));
        }
    }
    let mut plan = plan.project(exprs, unique_names(names)).at(query.place);
    if distinct {
        let keys = plan.columns();
        plan = plan.aggregate(keys, Vec::new()).at(query.place);
        if let Node::Aggregate(aggregate) = &mut plan.node {
            aggregate.state_ttl = state_ttl;
        }
    }
    Ok(sorted(plan, keys, query).select(0..width))
}
