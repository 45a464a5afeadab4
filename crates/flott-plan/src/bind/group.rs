//! `GROUP BY` and aggregate functions.

use flott_table::PlanVersion;
use std::time::Duration;

use arrow::compute::SortOptions;
use itertools::Itertools;

use super::Binder;
use super::scope::{Frame, Level};
use super::subquery::has_subquery;
use super::user_function::by_position;
use super::window::{is_group_window, window_property};
use crate::aggregate::{self, AggregateFunction, CallOptions, Resolved};
use crate::embed::{FunctionKind, UserFunction};
use crate::expr::{self, Expr};
use crate::parse::ast::{self, ExprKind, Grouping, Select};
use crate::plan::{Aggregate, AggregateCall, EmptyTotal, Node, Plan, SortKey};
use crate::{Error, Place, Result};

const MAX_GROUPING_SETS: usize = 4096;

/// A call in the syntax tree, with the expression that it is.
pub(super) type Found<'t> = (&'t ast::Expr, &'t ast::Call);

/// Whether the function tells of a row's group, and so has a value only after `GROUP BY`.
pub(super) fn is_grouping_function(name: &str) -> bool {
    matches!(name, "GROUPING" | "GROUPING_ID" | "GROUP_ID")
        || is_group_window(name)
        || window_property(name).is_some()
}

/// The outermost calls in `trees` that pass a test.
pub(super) fn find_calls<'t>(
    trees: impl IntoIterator<Item = &'t ast::Expr>,
    test: &impl Fn(&ast::Call) -> bool,
) -> Vec<Found<'t>> {
    let within = |tree: &'t ast::Expr| match &tree.kind {
        ExprKind::Call(call) if test(call) => vec![(tree, &**call)],
        _ => find_calls(tree.children(), test),
    };
    trees.into_iter().flat_map(within).collect()
}

/// The distinct keys of a `GROUP BY`.
#[derive(Default)]
struct GroupKeys<'t> {
    exprs: Vec<Expr>,
    /// A call of `TUMBLE`, `HOP` or `SESSION`.
    window: Option<Found<'t>>,
}

impl Binder<'_> {
    pub(super) fn is_aggregate(&self, call: &ast::Call) -> bool {
        // A function that cannot be loaded is refused where its call is bound.
        self.user_function(&call.name).is_ok_and(|callee| match callee {
            Some(callee) => callee.kind() == FunctionKind::Aggregate,
            None => aggregate::is_aggregate(&call.function()),
        })
    }

    /// Adds the aggregation that a `SELECT` needs, if any, and gives the frame of the clauses after it.
    pub(super) fn group(
        &mut self,
        select: &Select,
        later: &[&ast::Expr],
        mut frame: Frame,
        state_ttl: Option<Duration>,
        place: Place,
    ) -> Result<Frame> {
        let is_wanted = |call: &ast::Call| {
            call.over.is_none() && (self.is_aggregate(call) || is_grouping_function(&call.function()))
        };
        let mut found = find_calls(later.iter().copied(), &is_wanted);
        found.retain(|(tree, _)| self.hoisted(tree).is_none());
        let inner = self.aggregates_in_subqueries(later, &frame);
        found.extend(&inner);
        if found.is_empty() && select.group_by.is_none() && select.having.is_none() {
            return Ok(frame);
        }
        frame.clause = "GROUP BY";
        let mut keys = GroupKeys::default();
        let mut sets = self.grouping_sets(select, &mut keys, &mut frame)?;
        if let Some((tree, call)) = keys.window {
            let window =
                self.group_window(call, &keys.exprs, &mut frame).map_err(|error| error.at(tree.place))?;
            let first = keys.exprs.len();
            keys.exprs.extend(window);
            sets.iter_mut().for_each(|set| set.extend(first..keys.exprs.len()));
        }

        let (aggregates, properties): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(_, call)| self.is_aggregate(call));
        let (mut calls, mut columns) = (Vec::new(), Vec::new());
        for (tree, call) in aggregates {
            let call = self.plain_aggregate((tree, call), sets.iter().any(Vec::is_empty), &mut frame)?;
            columns.push((tree, keys.exprs.len() + position_or_push(&mut calls, call)));
        }
        let before = frame.level.clone();
        let (input, several) = (Box::new(frame.plan), (sets.len() > 1).then(|| sets.clone()));
        let plan = Plan::new(Node::Aggregate(Aggregate {
            input,
            keys: keys.exprs.clone(),
            sets: several,
            calls,
            state_ttl,
            empty_total: EmptyTotal::Never,
        }));
        let mut frame = grouped_frame(plan.at(place), &before, &keys.exprs);
        for (tree, column) in columns {
            if inner.iter().any(|(call, _)| std::ptr::eq(*call, tree)) {
                self.hoist(tree, frame.plan.column(column));
            } else {
                frame.computed.insert(tree, frame.plan.column(column));
            }
        }
        for (tree, call) in properties {
            let value = self
                .group_property(call, &keys, &sets, &before, &frame.plan)
                .map_err(|error| error.at(tree.place))?;
            frame.computed.insert(tree, value);
        }
        Ok(frame)
    }

    /// The key of the grouping that an expression repeats, if it is not a mere column.
    pub(super) fn grouping_key(&mut self, tree: &ast::Expr, frame: &Frame) -> Option<Expr> {
        let (before, keys) = frame.grouped.as_ref()?;
        let is_alias = matches!(&tree.kind, ExprKind::Column(path) if frame.aliases.iter().any(|(alias, _)| *alias == path.to_string()));
        if is_alias || matches!(tree.kind, ExprKind::Literal(_)) || has_subquery(tree) {
            return None;
        }
        let value = self.expr(tree, &mut Frame::detached(before.clone(), frame.clause)).ok()?;
        keys.iter().find(|(key, _)| *key == value).map(|(_, column)| column.clone())
    }

    /// The positions of each set's keys. A plain `GROUP BY` is one set.
    fn grouping_sets<'t>(
        &mut self,
        select: &'t Select,
        keys: &mut GroupKeys<'t>,
        frame: &mut Frame,
    ) -> Result<Vec<Vec<usize>>> {
        let mut sets = vec![Vec::new()];
        for element in select.group_by.iter().flatten() {
            let choices = self.grouping_element(element, keys, frame)?;
            check_set_count(sets.len() * choices.len())?;
            sets = sets
                .iter()
                .cartesian_product(&choices)
                .map(|(set, more)| [&set[..], more].concat())
                .collect();
        }
        let sets = sets.into_iter().map(|set| set.into_iter().sorted().dedup().collect::<Vec<_>>());
        Ok(if select.distinct_sets { sets.unique().collect() } else { sets.collect() })
    }

    fn grouping_element<'t>(
        &mut self,
        element: &'t Grouping,
        keys: &mut GroupKeys<'t>,
        frame: &mut Frame,
    ) -> Result<Vec<Vec<usize>>> {
        let mut lists = |lists: &'t [Vec<ast::Expr>]| -> Result<Vec<_>> {
            lists.iter().map(|list| self.key_list(list, keys, frame)).collect()
        };
        Ok(match element {
            Grouping::Keys(list) => lists(std::slice::from_ref(list))?,
            Grouping::Rollup(members) => {
                let members = lists(members)?;
                (0..=members.len()).rev().map(|count| members[..count].concat()).collect()
            }
            Grouping::Cube(members) => {
                check_set_count(2_usize.saturating_pow(members.len() as u32))?;
                lists(members)?.into_iter().powerset().map(|chosen| chosen.concat()).collect()
            }
            Grouping::Sets(elements) => {
                let mut sets = Vec::new();
                for element in elements {
                    sets.extend(self.grouping_element(element, keys, frame)?);
                    check_set_count(sets.len())?;
                }
                sets
            }
        })
    }

    fn key_list<'t>(
        &mut self,
        list: &'t [ast::Expr],
        keys: &mut GroupKeys<'t>,
        frame: &mut Frame,
    ) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for tree in list {
            match &tree.kind {
                ExprKind::Call(call) if is_group_window(&call.function()) => {
                    if keys.window.replace((tree, call)).is_some() {
                        return Err(Error::invalid("GROUP BY can have only one window").at(tree.place));
                    }
                }
                _ => positions.push(position_or_push(&mut keys.exprs, self.expr(tree, frame)?)),
            }
        }
        Ok(positions)
    }

    /// A call that has no `OVER`.
    pub(super) fn plain_aggregate(
        &mut self,
        found: Found,
        may_be_empty: bool,
        frame: &mut Frame,
    ) -> Result<AggregateCall> {
        let call = self.aggregate_call(found, may_be_empty, frame)?;
        let parts = || call.args.iter().flat_map(Expr::walk);
        if call.function.needs_over() {
            Err(Error::invalid(format_args!("{} needs an OVER clause", call.function.name()))
                .at(found.0.place))
        } else if parts().any(|part| matches!(part.node, expr::Node::Outer { .. }))
            && parts().all(|part| part.as_column().is_none())
        {
            Err(Error::unsupported("in this place, an aggregate of only an enclosing query's columns")
                .at(found.0.place))
        } else {
            Ok(call)
        }
    }

    pub(super) fn aggregate_call(
        &mut self,
        (tree, call): Found,
        may_be_empty: bool,
        frame: &mut Frame,
    ) -> Result<AggregateCall> {
        let name = call.function();
        frame.clause = "the argument of an aggregate function";
        let args = match &call.args[..] {
            [ast::Expr { kind: ExprKind::Star(_), .. }] if name == "COUNT" && !call.distinct => Vec::new(),
            _ => self.arguments(call, frame)?,
        };
        frame.clause = "FILTER";
        let filter = call.filter.as_ref().map(|filter| self.condition(filter, frame)).transpose()?;
        let mut ignore_nulls = call.ignore_nulls;
        let heeds_clauses = self.context.functions.version > PlanVersion::V1;
        if matches!(&*name, "LAG" | "LEAD") && ignore_nulls.take() == Some(true) && heeds_clauses {
            return Err(Error::unsupported(format_args!("IGNORE NULLS in {name}"))
                .with_hint(
                    "Flink takes no notice of it; LAST_VALUE with OVER gives the last value that is not NULL",
                )
                .at(tree.place));
        }
        let order = if heeds_clauses { self.sort_keys(&call.order_by, frame)? } else { Vec::new() };
        let options = CallOptions { may_be_empty: may_be_empty || filter.is_some(), ignore_nulls };
        let resolved = match self.user_function(&call.name)? {
            Some(callee) => callee.fit(args).and_then(|fitted| match fitted {
                (UserFunction::Aggregate(function), args) => function.resolve(args, &self.context.functions),
                _ => Err(Error::internal("not an aggregate function")),
            }),
            None => aggregate::resolve(&name, by_position(&name, args)?, options),
        };
        let resolved = resolved.map_err(|error| error.at(tree.place))?;
        let Resolved { function, args, data_type: ty } = resolved;
        let call = AggregateCall { function, args, distinct: call.distinct, filter, ty };
        ordered(call, order).map_err(|error| error.at(tree.place))
    }

    /// `GROUPING(…)`, `TUMBLE_START(…)` and their kin, over the columns of the aggregation.
    fn group_property(
        &mut self,
        call: &ast::Call,
        keys: &GroupKeys,
        sets: &[Vec<usize>],
        before: &Level,
        plan: &Plan,
    ) -> Result<Expr> {
        let name = call.function();
        let mut frame = Frame::detached(before.clone(), "the argument of a grouping function");
        let args = self.exprs(&call.args, &mut frame)?;
        if is_group_window(&name) {
            return Err(Error::invalid(format_args!("{name}(…) can stand only in GROUP BY"))
                .with_hint(format_args!("select {name}_START(…)")));
        }
        if let Some((function, from_end)) = window_property(&name) {
            return match keys.window {
                Some((_, window))
                    if window.function() == function && self.exprs(&window.args, &mut frame)? == args =>
                {
                    Ok(plan.column(keys.exprs.len() - from_end))
                }
                _ => Err(Error::invalid(format_args!(
                    "{name} needs GROUP BY {function}(…) with the same arguments"
                ))),
            };
        }
        let positions: Option<Vec<_>> =
            args.iter().map(|arg| keys.exprs.iter().position(|key| key == arg)).collect();
        let positions = positions
            .filter(|positions| positions.is_empty() == (name == "GROUP_ID") && positions.len() < 32)
            .ok_or_else(|| {
                Error::invalid(format_args!("the arguments of {name} must be keys of the GROUP BY"))
            })?;
        let value = |number: usize| match &*name {
            "GROUP_ID" => sets[..number].iter().filter(|set| **set == sets[number]).count() as i64,
            _ => positions
                .iter()
                .fold(0, |bits, position| bits * 2 + i64::from(!sets[number].contains(position))),
        };
        let mut branches = Vec::new();
        for number in 1..sets.len() {
            branches.push(self.call("=", vec![plan.column(plan.width() - 1), Expr::integer(number as i64)])?);
            branches.push(Expr::integer(value(number)));
        }
        branches.push(Expr::integer(value(0)));
        if sets.len() == 1 { Ok(branches.remove(0)) } else { self.call("CASE", branches) }
    }
}

fn grouped_frame(plan: Plan, before: &Level, keys: &[Expr]) -> Frame {
    let key_column = |value: &Expr| Some(plan.column(keys.iter().position(|key| key == value)?));
    let values = before.values.iter().map(|value| key_column(value.as_ref()?)).collect();
    let computed: Vec<_> =
        keys.iter().cloned().zip(plan.columns()).filter(|(key, _)| key.as_column().is_none()).collect();
    Frame {
        level: Level { scope: before.scope.clone(), values },
        grouped: (!computed.is_empty()).then(|| (before.clone(), computed)),
        ..Frame::new(plan, Default::default(), "HAVING")
    }
}

fn check_set_count(count: usize) -> Result<()> {
    if count > MAX_GROUPING_SETS {
        return Err(Error::unsupported(format_args!(
            "a GROUP BY of more than {MAX_GROUPING_SETS} grouping sets"
        )));
    }
    Ok(())
}

pub(super) fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// An `ARRAY_AGG` with the `ORDER BY` that stands after its argument.
fn ordered(mut call: AggregateCall, keys: Vec<SortKey>) -> Result<AggregateCall> {
    if keys.is_empty() {
        return Ok(call);
    }
    let AggregateFunction::ArrayAgg { keeps_nulls } = call.function else {
        return Err(Error::unsupported(format_args!("ORDER BY in {}", call.function.name())));
    };
    if call.distinct && !keys.iter().all(|key| call.args.contains(&key.expr)) {
        return Err(Error::invalid("with DISTINCT, ARRAY_AGG can be ordered only by its argument"));
    }
    let order = keys.iter().map(|key| SortOptions::new(key.descending, key.nulls_first)).collect();
    call.args.extend(keys.into_iter().map(|key| key.expr));
    Ok(AggregateCall { function: AggregateFunction::SortedArrayAgg { keeps_nulls, order }, ..call })
}
