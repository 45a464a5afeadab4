//! Joins: plain, lateral and temporal.

use super::changelog::is_changelog_function;
use super::from::{TableCall, aliased};
use super::hints::TableHints;
use super::query::distinct_names;
use super::scope::{Frame, Level, Scope, require};
use super::subquery::{apply, conjuncts, has_subquery, subqueries};
use super::window::is_window_function;
use super::{Binder, check_height};
use crate::expr::Expr;
use crate::parse::ast::{self, JoinConstraint, Name, TableKind, TableRef};
use crate::plan::{ApplyKind, Join, JoinKind, LookupRetry, Node, Plan, TemporalJoin};
use crate::{Error, Place, Result};

/// Both sides of a join, before its condition is known.
struct Sides {
    left: Frame,
    right: Frame,
    pairing: Pairing,
}

enum Pairing {
    Plain,
    Lateral,
    Temporal { name: String, time: usize, retry: Option<LookupRetry> },
}

/// A column that `USING` names, and its positions on the left and on the right.
type Shared = (String, [usize; 2]);

impl Binder<'_> {
    pub(super) fn join(
        &mut self,
        join: &ast::Join,
        table_hints: &TableHints,
        place: Place,
    ) -> Result<(Plan, Scope)> {
        let (left, left_scope) = self.table_ref(&join.left, table_hints)?;
        let left = Frame::new(left, left_scope, "ON");
        let (plan, scope) = match &join.right.kind {
            TableKind::Function { name, .. }
                if !is_window_function(name)
                    && !is_changelog_function(name)
                    && self.source_function(name).is_none() =>
            {
                self.join_call(join, left, place)?
            }
            TableKind::Unnest { .. } => self.join_call(join, left, place)?,
            _ => self.join_tables(join, left, table_hints, place)?,
        };
        check_height(&plan)?;
        Ok((plan, scope))
    }

    fn join_call(&mut self, join: &ast::Join, mut left: Frame, place: Place) -> Result<(Plan, Scope)> {
        let outer = is_outer(join.kind, "a table function")?;
        let call = self.table_call(&join.right, &mut left)?;
        let (own, width) = (call.scope(join.right.alias.as_ref())?, left.plan.width());
        let shared = shared_columns(&join.constraint, &left.level.scope, &own, width, place)?;
        let scope = (*left.level.scope).clone().joined(own, width)?;
        let joined = |call: TableCall, input, outer| {
            Frame::new(call.joined_to(input, outer).at(join.right.place), scope.clone(), "ON")
        };
        let frame = match &join.constraint {
            JoinConstraint::On(condition) if outer => {
                let mut both =
                    Frame::detached(joined(call.clone(), left.plan.clone(), false).level, "this ON");
                let condition = self.condition(condition, &mut both)?.fold();
                joined(call.on(condition, width), left.plan, true)
            }
            JoinConstraint::On(condition) => {
                let mut frame = joined(call, left.plan, false);
                self.restrict(condition, &mut frame)?;
                frame
            }
            _ if shared.is_empty() => joined(call, left.plan, outer),
            _ => {
                let both = call.clone().joined_to(left.plan.clone(), false);
                let equal =
                    |(_, positions): &Shared| self.call("=", positions.map(|at| both.column(at)).into());
                let condition = Expr::and(shared.iter().map(equal).collect::<Result<Vec<_>>>()?);
                match outer {
                    true => joined(call.on(condition, width), left.plan, true),
                    false => Frame::new(both.at(join.right.place).filter(condition), scope.clone(), "ON"),
                }
            }
        };
        self.merge_shared(frame, &shared, join.kind)
    }

    fn join_tables(
        &mut self,
        join: &ast::Join,
        left: Frame,
        table_hints: &TableHints,
        place: Place,
    ) -> Result<(Plan, Scope)> {
        let Sides { mut left, mut right, pairing } = self.sides(&join.right, left, table_hints)?;
        let (searching, mut plain): (Vec<_>, Vec<_>) = match &join.constraint {
            JoinConstraint::On(condition) => {
                conjuncts(condition).into_iter().partition(|part| has_subquery(part))
            }
            _ => Default::default(),
        };
        let mut computed = Vec::new();
        for &part in searching.iter().filter(|_| join.kind != JoinKind::Inner) {
            // A condition on the side that an outer join does not keep is a filter of that side.
            let filters = match (join.kind, &pairing) {
                (JoinKind::Left, Pairing::Plain) => self.restrict(part, &mut right).is_ok(),
                (JoinKind::Right, Pairing::Plain) => self.restrict(part, &mut left).is_ok(),
                _ => false,
            };
            if !filters {
                plain.push(part);
                for subquery in subqueries(part) {
                    computed.push((subquery, self.on_one_side(subquery, &mut left, &mut right, &pairing)?));
                }
            }
        }

        let width = left.plan.width();
        let shared = shared_columns(&join.constraint, &left.level.scope, &right.level.scope, width, place)?;
        let state_ttl = [&left, &right].map(|side| table_hints.state_ttl(&side.level.scope));
        let hint = table_hints.join_hint([&left.level.scope, &right.level.scope], join.kind);
        let scope = (*left.level.scope)
            .clone()
            .joined((*right.level.scope).clone(), width)
            .map_err(|error| error.at(join.right.place))?;
        let right_columns =
            right.plan.columns().into_iter().map(|column| column.remap(|position| position + width));
        let columns: Vec<Expr> = left.plan.columns().into_iter().chain(right_columns).collect();
        let level =
            Level { scope: scope.clone().into(), values: columns.iter().cloned().map(Some).collect() };
        let mut both = Frame::detached(level, "ON");
        for (subquery, (is_right, value)) in computed {
            both.computed.insert(subquery, value.remap(|column| column + if is_right { width } else { 0 }));
        }
        let mut tests =
            plain.into_iter().map(|part| self.condition(part, &mut both)).collect::<Result<Vec<_>>>()?;
        for (_, positions) in &shared {
            tests.push(self.call("=", positions.map(|position| columns[position].clone()).into())?);
        }
        let (left, right, condition) = (Box::new(left.plan), Box::new(right.plan), Expr::and(tests));
        let plan = match pairing {
            Pairing::Plain => Plan::new(Node::Join(Join {
                left,
                right,
                kind: join.kind,
                condition,
                null_aware: None,
                state_ttl,
                hint: hint.filter(|_| self.context.batch),
            })),
            Pairing::Lateral => {
                let kind =
                    if is_outer(join.kind, "a LATERAL query")? { ApplyKind::Left } else { ApplyKind::Inner };
                apply(*left, *right, kind, condition, place)
            }
            Pairing::Temporal { name, time, retry } => {
                let outer = is_outer(join.kind, "FOR SYSTEM_TIME AS OF")?;
                Plan::new(Node::TemporalJoin(TemporalJoin {
                    left,
                    right,
                    right_name: name,
                    outer,
                    time,
                    condition,
                    retry,
                }))
            }
        };
        let mut frame = Frame::new(plan.at(place), scope, "ON");
        for part in searching.iter().filter(|_| join.kind == JoinKind::Inner) {
            self.restrict(part, &mut frame)?;
        }
        self.merge_shared(frame, &shared, join.kind)
    }

    /// Computes a subquery of an outer join's `ON` before the join, and says whether on the right.
    fn on_one_side(
        &mut self,
        subquery: &ast::Expr,
        left: &mut Frame,
        right: &mut Frame,
        pairing: &Pairing,
    ) -> Result<(bool, Expr)> {
        if let Ok(value) = self.expr(subquery, left) {
            return Ok((false, value));
        }
        if let Pairing::Plain = pairing
            && let Ok(value) = self.expr(subquery, right)
        {
            return Ok((true, value));
        }
        // Any fault of the subquery itself says more than the refusal.
        let scope = (*left.level.scope).clone().joined((*right.level.scope).clone(), left.plan.width())?;
        let pairs = left.plan.clone().join(right.plan.clone(), JoinKind::Inner, Expr::boolean(true));
        self.expr(subquery, &mut Frame::new(pairs, scope, "ON"))?;
        Err(Error::unsupported("a subquery that reads both sides of an outer join, in its ON,")
            .at(subquery.place))
    }

    fn sides(&mut self, table: &TableRef, mut left: Frame, table_hints: &TableHints) -> Result<Sides> {
        let (plan, scope, pairing) = match &table.kind {
            TableKind::Query { query, lateral: true } => {
                let plan = self.correlated(query, &left.level)?;
                let scope = Scope::of(Vec::new(), plan.names());
                (plan, aliased(scope, table.alias.as_ref())?, Pairing::Lateral)
            }
            TableKind::Snapshot { table: versioned, time: tree } => {
                let time = self.expr(tree, &mut left)?;
                if !time.kind().is_timestamp() {
                    return Err(Error::invalid(format_args!("AS OF takes a timestamp, not {}", time.kind()))
                        .at(tree.place));
                }
                let (plan, scope) = self.table_ref(versioned, table_hints)?;
                let name = scope.sole_name().unwrap_or("the subquery").to_owned();
                let retry = table_hints
                    .lookup_retry([scope.sole_name(), table.alias.as_ref().map(|alias| &*alias.name.text)]);
                (
                    plan,
                    aliased(scope, table.alias.as_ref())?,
                    Pairing::Temporal { name, time: left.materialize(time)?, retry },
                )
            }
            _ => {
                let (plan, scope) = self.table_ref(table, table_hints)?;
                (plan, scope, Pairing::Plain)
            }
        };
        Ok(Sides { left, right: Frame::new(plan, scope, "ON"), pairing })
    }

    /// Without a qualifier, a name in `USING` is one column, which comes first and has the value of either side.
    fn merge_shared(&self, mut frame: Frame, shared: &[Shared], kind: JoinKind) -> Result<(Plan, Scope)> {
        let mut scope = (*frame.level.scope).clone();
        scope
            .columns
            .retain(|(_, position)| !shared.iter().any(|(_, positions)| positions.contains(position)));
        for (order, (name, positions)) in shared.iter().enumerate() {
            let [left, right] = positions.map(|position| frame.plan.column(position));
            let value = match kind {
                _ if kind == JoinKind::Full || left.kind() != right.kind() => {
                    self.call("COALESCE", vec![left, right])?
                }
                JoinKind::Right => right,
                _ => left,
            };
            scope.columns.insert(order, (name.clone(), frame.materialize(value)?));
        }
        Ok((frame.plan, scope))
    }
}

fn is_outer(kind: JoinKind, right: &str) -> Result<bool> {
    match kind {
        JoinKind::Inner | JoinKind::Left => Ok(kind == JoinKind::Left),
        _ => Err(Error::invalid(format_args!("only an inner or a LEFT JOIN can have {right} on its right"))),
    }
}

fn shared_columns(
    constraint: &JoinConstraint,
    left: &Scope,
    right: &Scope,
    width: usize,
    place: Place,
) -> Result<Vec<Shared>> {
    let names = match constraint {
        JoinConstraint::Using(names) => names.clone(),
        JoinConstraint::Natural => {
            let common =
                left.columns.iter().filter(|(name, _)| right.columns.iter().any(|(other, _)| other == name));
            common.map(|(name, _)| Name { text: name.clone(), place }).collect()
        }
        _ => Vec::new(),
    };
    distinct_names(&names)?;
    let positions = |name: &Name| Ok([require(&left.columns, name)?, width + require(&right.columns, name)?]);
    names.iter().map(|name| positions(name).map(|positions| (name.text.clone(), positions))).collect()
}
