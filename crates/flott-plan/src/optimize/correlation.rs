//! Moves a subquery's references to the current row of its outer query up to its top, where a join can take them.
//!
//! Filters and projections are lifted as they are. A step that they cannot pass, such as an aggregation, is run
//! for all outer rows at once, with keys that tell whose rows are whose. Those keys are the inner sides of the
//! correlated equalities if there is nothing else; otherwise the subquery is joined with the *domain*, the
//! distinct values of the outer columns that it reads.

use std::collections::BTreeSet;

use flott_table::types::{Type, Value};
use itertools::Itertools;
use recursive::recursive;

use super::build::{aggregate_call, call, distinct, project, same, shifted, union_all};
use super::keys::Equality;
use crate::expr::{self, Expr};
use crate::plan::{
    Aggregate, AggregateCall, Frame, FrameBound, FrameUnits, Join, JoinKind, Node, Over, Plan, Sort, Window,
    WindowKind,
};
use crate::{Error, Result};

/// The depth that marks a reference to the query that is being joined.
const CURRENT: usize = usize::MAX;

/// A column of the outer query's current row.
pub(super) fn current(index: usize, ty: Type) -> Expr {
    Expr::new(expr::Node::Outer { depth: CURRENT, index }, ty)
}

fn as_current(expr: &Expr) -> Option<usize> {
    if let expr::Node::Outer { depth: CURRENT, index } = expr.node { Some(index) } else { None }
}

/// Turns references to the current row into columns at the positions that `position` gives.
pub(super) fn resolve_current(expr: Expr, position: impl Fn(usize) -> Option<usize>) -> Expr {
    expr.rewrite(|part| Some(Expr::column(position(as_current(part)?)?, part.ty.clone())))
}

fn is_correlated(expr: &Expr) -> bool {
    expr.walk().any(|part| as_current(part).is_some())
}

fn outer_columns(plan: &Plan) -> impl Iterator<Item = usize> {
    plan.walk().flat_map(|step| step.node.exprs()).flat_map(Expr::walk).filter_map(as_current)
}

/// A subquery's rows for one outer row: `outputs` over the rows of `plan` for which `predicates` hold.
pub(super) struct Lifted {
    /// Does not refer to the current row.
    pub plan: Plan,
    pub outputs: Vec<Expr>,
    pub predicates: Vec<Expr>,
    /// Whether a row of `NULL`s stands in if `predicates` hold for none.
    padded: bool,
}

impl Lifted {
    fn of(plan: Plan) -> Lifted {
        Lifted { outputs: plan.columns(), plan, predicates: Vec::new(), padded: false }
    }

    fn filter(mut self, predicate: Expr) -> Lifted {
        let (correlated, local): (Vec<_>, _) =
            predicate.into_conjuncts().into_iter().partition(is_correlated);
        self.predicates.extend(correlated);
        Lifted { plan: self.plan.filter(Expr::and(local)), ..self }
    }
}

/// What one key of a [`Keyed`] plan must equal.
#[derive(Clone)]
struct Link {
    outer: Expr,
    null_safe: bool,
}

/// The rows of a subquery for all outer rows. Its columns are the keys, then the subquery's own.
struct Keyed {
    plan: Plan,
    links: Vec<Link>,
}

impl Keyed {
    fn keys(&self) -> Vec<Expr> {
        (0..self.links.len()).map(|key| self.plan.column(key)).collect()
    }

    fn into_lifted(self) -> Result<Lifted> {
        let linked = |(key, link): (Expr, &Link)| match link.null_safe {
            true => same(link.outer.clone(), key),
            false => call("=", [link.outer.clone(), key]),
        };
        let predicates = self.keys().into_iter().zip(&self.links).map(linked).collect::<Result<_>>()?;
        let outputs = self.plan.columns().split_off(self.links.len());
        Ok(Lifted { plan: self.plan, outputs, predicates, padded: false })
    }
}

pub(super) struct Decorrelator<'a> {
    outer: &'a Plan,
    /// The outer columns that the subquery reads, which are the domain's.
    read: Vec<usize>,
}

impl<'a> Decorrelator<'a> {
    pub(super) fn new(outer: &'a Plan, subquery: &Plan) -> Self {
        Self { outer, read: Vec::from_iter(outer_columns(subquery).collect::<BTreeSet<_>>()) }
    }

    /// As [`Self::lift`], with a result that is not padded.
    pub(super) fn lift_rows(&self, plan: Plan) -> Result<Lifted> {
        let lifted = self.lift(plan)?;
        if lifted.padded { self.by_domain(lifted)?.into_lifted() } else { Ok(lifted) }
    }

    #[recursive]
    pub(super) fn lift(&self, plan: Plan) -> Result<Lifted> {
        if outer_columns(&plan).next().is_none() {
            return Ok(Lifted::of(plan));
        }
        match plan.node {
            Node::Project(project) => {
                let input = self.lift(*project.input)?;
                let outputs = project.exprs.into_iter().map(|expr| expr.substitute(&input.outputs)).collect();
                Ok(Lifted { outputs, ..input })
            }
            Node::Filter(filter) => {
                let input = self.lift_rows(*filter.input)?;
                let predicate = filter.predicate.substitute(&input.outputs);
                Ok(input.filter(predicate))
            }
            Node::Values(mut values) if values.rows.len() == 1 => {
                Ok(Lifted { outputs: values.rows.remove(0), ..Lifted::of(Plan::unit()) })
            }
            Node::Values(values) => {
                self.lift_union(values.rows.into_iter().map(|row| project(Plan::unit(), row)))
            }
            Node::SetOperation(union) => self.lift_union(union.inputs.into_iter()),
            Node::Join(join) => self.lift_join(join),
            Node::Sort(Sort { input, offset: 0, limit: None, .. }) => self.lift(*input),
            Node::TemporalJoin(_) | Node::MatchRecognize(_) | Node::Apply(_) | Node::Scan(_) => {
                Err(Error::unsupported("a temporal join or MATCH_RECOGNIZE in a correlated subquery"))
            }
            Node::Changelog(step) => {
                Err(Error::unsupported(format_args!("{} in a correlated subquery", step.name())))
            }
            _ => self.lift_keyed(plan),
        }
    }

    /// Lifts a step of one input that is run once for each value of the keys.
    fn lift_keyed(&self, plan: Plan) -> Result<Lifted> {
        let needs_domain = plan.node.exprs().into_iter().any(is_correlated);
        let mut links = Vec::new();
        let mut node = plan.node;
        for input in node.inputs_mut() {
            let lifted = self.lift(std::mem::replace(input, Plan::unit()))?;
            let keyed = if needs_domain { self.by_domain(lifted)? } else { self.by_equalities(lifted)? };
            (*input, links) = (keyed.plan, keyed.links);
        }
        for expr in node.exprs_mut() {
            *expr = self.over_domain(shifted(expr.clone(), links.len()));
        }
        let mut keys = node.inputs()[0].columns();
        keys.truncate(links.len());
        let mut empty_values = None;
        match &mut node {
            Node::Aggregate(Aggregate { keys: own, calls, .. }) => {
                empty_values =
                    own.is_empty().then(|| calls.iter().map(value_of_no_rows).try_collect()).transpose()?;
                own.splice(..0, keys.clone());
            }
            Node::Over(over) => over.partition_by.extend(keys.clone()),
            Node::Window(Window { time, kind, .. }) => {
                *time += keys.len();
                if let WindowKind::Session { partition_by, .. } = kind {
                    partition_by.extend(keys.clone());
                }
            }
            _ => {}
        }
        let plan = if let Node::Sort(sort) = node { limit_each(sort, keys)? } else { Plan::new(node) };
        let lifted = Keyed { plan, links }.into_lifted()?;
        Ok(empty_values.into_iter().fold(lifted, pad))
    }

    fn lift_union(&self, inputs: impl Iterator<Item = Plan>) -> Result<Lifted> {
        let inputs =
            inputs.map(|input| Ok(self.by_domain(self.lift(input)?)?.plan)).collect::<Result<_>>()?;
        self.keyed_by_domain(union_all(inputs)).into_lifted()
    }

    fn lift_join(&self, mut join: Join) -> Result<Lifted> {
        let (left, right) = (self.lift_rows(*join.left)?, self.lift_rows(*join.right)?);
        let width = left.plan.width();
        let mut outputs = left.outputs.clone();
        outputs.extend(right.outputs.iter().map(|output| shifted(output.clone(), width)));
        let condition = join.condition.clone().substitute(&outputs);
        if join.kind == JoinKind::Inner {
            let mut predicates = left.predicates;
            predicates.extend(right.predicates.into_iter().map(|predicate| shifted(predicate, width)));
            let plan = left.plan.join(right.plan, JoinKind::Inner, Expr::boolean(true));
            return Ok(Lifted { plan, outputs, predicates, padded: false }.filter(condition));
        }
        let null_aware = join.null_aware.clone().map(|compared| compared.substitute(&outputs));
        if matches!(join.kind, JoinKind::Semi | JoinKind::Anti)
            && right.predicates.is_empty()
            && !null_aware.iter().chain([&condition]).any(is_correlated)
        {
            let join = Join {
                left: Box::new(left.plan),
                right: Box::new(right.plan),
                condition,
                null_aware,
                ..join
            };
            return Ok(Lifted { plan: Plan::new(Node::Join(join)), ..left });
        }

        let (left, right) = (self.by_domain(left)?, self.by_domain(right)?);
        let (count, width) = (self.read.len(), left.plan.width());
        let moved = |expr: Expr| {
            self.over_domain(
                expr.remap(|column| column + if column + count < width { count } else { 2 * count }),
            )
        };
        let same_row =
            left.keys().into_iter().zip(right.keys()).map(|(left, right)| same(left, shifted(right, width)));
        join.condition = Expr::and(same_row.chain([Ok(moved(join.condition))]).collect::<Result<Vec<_>>>()?);
        join.null_aware = join.null_aware.map(moved);
        (join.left, join.right) = (Box::new(left.plan), Box::new(right.plan));
        let (kind, joined) = (join.kind, Plan::new(Node::Join(join)));
        let mut columns = joined.columns();
        if columns.len() > width {
            let right_keys: Vec<_> = columns.drain(width..width + count).collect();
            for (key, right_key) in columns.iter_mut().zip(right_keys).filter(|_| kind != JoinKind::Left) {
                *key = Expr::new(expr::Node::Coalesce(vec![key.clone(), right_key]), key.ty.clone());
            }
        }
        self.keyed_by_domain(project(joined, columns)).into_lifted()
    }

    fn by_equalities(&self, lifted: Lifted) -> Result<Keyed> {
        let equality = |predicate| {
            Equality::of(predicate, |inner| !is_correlated(inner), |outer| outer.columns().is_empty())
        };
        let equalities: Option<Vec<_>> = lifted.predicates.iter().map(equality).collect();
        let usable =
            |found: &Vec<_>| !found.is_empty() && !lifted.padded && !lifted.outputs.iter().any(is_correlated);
        let Some(equalities) = equalities.filter(usable) else { return self.by_domain(lifted) };
        let split = |Equality { first, second, null_safe }| (first, Link { outer: second, null_safe });
        let (keys, links): (Vec<_>, _) = equalities.into_iter().map(split).unzip();
        Ok(Keyed { plan: project(lifted.plan, [keys, lifted.outputs].concat()), links })
    }

    fn by_domain(&self, lifted: Lifted) -> Result<Keyed> {
        let count = self.read.len();
        // The outer query is read a second time, and must give the same values.
        if !self.outer.walk().flat_map(|step| step.node.exprs()).all(|expr| expr.is_deterministic()) {
            return Err(Error::unsupported(
                "this correlated subquery over a query with a random or clock function",
            ));
        }
        let domain = distinct(self.outer.clone().select(self.read.iter().copied()));
        let placed = |expr| self.over_domain(shifted(expr, count));
        let kind = if lifted.padded { JoinKind::Left } else { JoinKind::Inner };
        let joined = domain.join(lifted.plan, kind, Expr::and(lifted.predicates.into_iter().map(placed)));
        let columns = joined.columns();
        let outputs = lifted.outputs.into_iter().map(|output| placed(output).substitute(&columns));
        let exprs = columns[..count].iter().cloned().chain(outputs).collect();
        Ok(self.keyed_by_domain(project(joined, exprs)))
    }

    fn keyed_by_domain(&self, plan: Plan) -> Keyed {
        let link = |&index: &usize| Link {
            outer: current(index, self.outer.schema[index].ty.clone()),
            null_safe: true,
        };
        Keyed { plan, links: self.read.iter().map(link).collect() }
    }

    /// Reads the current row from the domain's columns, which come first.
    fn over_domain(&self, expr: Expr) -> Expr {
        resolve_current(expr, |index| self.read.binary_search(&index).ok())
    }
}

fn value_of_no_rows(call: &AggregateCall) -> Result<Value> {
    let types: Vec<_> = call.args.iter().map(|arg| arg.ty.clone()).collect();
    let mut accumulator = call.function.accumulator(&types, &call.ty, call.distinct, false)?;
    accumulator.grow(1);
    Ok(Value::from_array(&accumulator.read(&[0])?, 0, &call.ty.kind))
}

/// Gives an aggregation without keys its one row for an outer row that matches nothing.
fn pad(lifted: Lifted, empty_values: Vec<Value>) -> Lifted {
    let or_empty = |(output, empty): (Expr, Value)| match empty {
        Value::Null => output,
        empty => {
            let ty = output.ty.clone();
            Expr::new(expr::Node::Coalesce(vec![output, Expr::literal(empty, ty.kind.clone())]), ty)
        }
    };
    Lifted {
        outputs: lifted.outputs.into_iter().zip(empty_values).map(or_empty).collect(),
        padded: true,
        ..lifted
    }
}

/// Applies a limit to the rows of each value of `keys`.
fn limit_each(sort: Sort, keys: Vec<Expr>) -> Result<Plan> {
    if sort.limit == Some(0) {
        return Ok(sort.input.filter(Expr::boolean(false)));
    }
    let width = sort.input.width();
    let numbered = Plan::new(Node::Over(Over {
        input: sort.input,
        partition_by: keys,
        order_by: sort.keys,
        frame: Frame {
            units: FrameUnits::Rows,
            start: FrameBound::UnboundedPreceding,
            end: FrameBound::CurrentRow,
            scale: 0,
        },
        calls: vec![aggregate_call("ROW_NUMBER", Vec::new())?],
    }));
    let bound = |name, rows: u64| {
        call(name, [numbered.column(width), Expr::integer(rows.try_into().unwrap_or(i64::MAX))])
    };
    let last = sort.limit.map(|limit| bound("<=", limit.saturating_add(sort.offset))).transpose()?;
    let condition = Expr::and([bound(">", sort.offset)?].into_iter().chain(last));
    Ok(numbered.filter(condition).select(0..width))
}
