//! How many rows a plan gives, roughly.
//!
//! A table's rows come from its connector. Nothing is known of its values, so a join is taken to follow a foreign key: its
//! key has as many values as the smaller of the two tables has rows. A filter keeps a fixed share for each kind of test.

use flott_table::types::{Kind, Type};
use recursive::recursive;

use super::JoinKeys;
use crate::context::QueryContext;
use crate::expr::{self, Expr};
use crate::plan::{JoinKind, Node, Plan, Scan};

/// For a table whose connector cannot tell.
const UNKNOWN_ROWS: f64 = 1e6;
/// The share of its rows that a grouping leaves.
const GROUPS: f64 = 0.25;
/// How many rows a table function gives for one.
const EXPANSION: f64 = 4.0;

/// The size of a plan's result.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// At least 1.
    pub rows: f64,
    pub(super) columns: Vec<ColumnEstimate>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnEstimate {
    /// How many values it may have, before any filter.
    pub domain: f64,
    /// Those of the table that it is from.
    table_rows: f64,
    is_unique: bool,
}

impl Estimate {
    /// It may list a table's files, once for each statement.
    #[recursive]
    pub fn of(plan: &Plan, context: &QueryContext) -> Self {
        let mut inputs: Vec<_> =
            plan.node.inputs().into_iter().map(|input| Self::of(input, context)).collect();
        let width = plan.width();
        match &plan.node {
            Node::Scan(scan) => Self::table(table_rows(scan, context), width),
            Node::Values(values) => Self::table(values.rows.len() as f64, width),
            Node::Project(project) => Self {
                rows: inputs[0].rows,
                columns: project.exprs.iter().map(|expr| inputs[0].column(expr)).collect(),
            },
            Node::Filter(filter) => inputs.remove(0).filtered(&filter.predicate),
            Node::Aggregate(aggregate) => {
                let keys: Vec<_> = aggregate.keys.iter().map(|key| inputs[0].column(key)).collect();
                let rows = (inputs[0].rows * GROUPS).min(keys.iter().map(|key| key.domain).product());
                let keys = keys.iter().map(|key| ColumnEstimate { is_unique: keys.len() == 1, ..*key });
                Self { rows: rows.max(1.0), columns: keys.collect() }.widened(width)
            }
            Node::Join(join) => {
                let (left, right) = (&inputs[0], &inputs[1]);
                let keys = JoinKeys::split(join.condition.clone(), join.left.width());
                let pairs = keys
                    .left
                    .iter()
                    .zip(&keys.right)
                    .map(|(own, other)| [left.column(own), right.column(other)]);
                let inner = left.joined(right, &pairs.collect::<Vec<_>>()).filtered(&Expr::and(keys.rest));
                let rows = match join.kind {
                    JoinKind::Inner => inner.rows,
                    JoinKind::Left => inner.rows.max(left.rows),
                    JoinKind::Right => inner.rows.max(right.rows),
                    JoinKind::Full => inner.rows.max(left.rows + right.rows),
                    JoinKind::Semi => inner.rows.min(left.rows / 2.0),
                    JoinKind::Anti => left.rows / 2.0,
                };
                Self { rows: rows.max(1.0), ..inner }.widened(width)
            }
            Node::SetOperation(_) => Self::table(inputs.iter().map(|input| input.rows).sum(), width),
            Node::Sort(sort) => {
                let input = inputs.remove(0);
                Self {
                    rows: sort.limit.map_or(input.rows, |limit| input.rows.min(limit as f64).max(1.0)),
                    ..input
                }
            }
            Node::Lateral(_) => Self { rows: inputs[0].rows * EXPANSION, ..inputs.remove(0) }.widened(width),
            _ => inputs.remove(0).widened(width),
        }
    }

    /// The same, should no filter drop a row and no two rows fall in one group.
    pub fn unfiltered(&self, plan: &Plan, context: &QueryContext) -> Self {
        Self { rows: self.rows.max(unfiltered_rows(plan, context)), columns: self.columns.clone() }
    }

    /// The memory that so many rows of `plan` take.
    pub fn bytes(&self, plan: &Plan) -> f64 {
        let value_bytes = |ty: &Type| match &ty.kind {
            Kind::Decimal(..) => 16.0,
            kind if kind.is_string() || kind.is_binary() => 32.0,
            kind if kind.is_nested() => 128.0,
            _ => 8.0,
        };
        self.rows * plan.schema.types().map(value_bytes).sum::<f64>().max(1.0)
    }

    /// The inner join, on these pairs of keys. It has the columns of both.
    pub(super) fn joined(&self, right: &Self, keys: &[[ColumnEstimate; 2]]) -> Self {
        let mut columns = [&self.columns[..], &right.columns].concat();
        columns.iter_mut().for_each(|column| column.is_unique = false);
        Self { rows: Self::joined_rows([self.rows, right.rows], keys), columns }
    }

    pub(super) fn joined_rows([left, right]: [f64; 2], keys: &[[ColumnEstimate; 2]]) -> f64 {
        let values: f64 = keys.iter().map(|[own, other]| own.domain.min(other.domain)).product();
        // Several columns together are still the key of one table.
        let largest = |side: usize| keys.iter().map(|pair| pair[side].table_rows).fold(1.0, f64::max);
        let mut rows = left * right / values.min(largest(0).min(largest(1)));
        for [own, other] in keys {
            rows = rows.min(if own.is_unique { right } else { f64::MAX }).min(if other.is_unique {
                left
            } else {
                f64::MAX
            });
        }
        rows.clamp(1.0, 1e100)
    }

    pub(super) fn filtered(self, condition: &Expr) -> Self {
        Self { rows: (self.rows * selectivity(condition)).max(1.0), ..self }
    }

    /// An expression has no more values than the columns that it reads.
    pub(super) fn column(&self, expr: &Expr) -> ColumnEstimate {
        let read = expr.columns().into_iter().map(|column| self.columns[column]);
        let widest =
            read.max_by(|a, b| a.domain.total_cmp(&b.domain)).unwrap_or(ColumnEstimate::of_table(1.0));
        ColumnEstimate { is_unique: widest.is_unique && expr.as_column().is_some(), ..widest }
    }

    fn table(rows: f64, width: usize) -> Self {
        Self { rows: rows.max(1.0), columns: Vec::new() }.widened(width)
    }

    fn widened(mut self, width: usize) -> Self {
        self.columns.resize(width, ColumnEstimate::of_table(self.rows));
        self
    }
}

impl ColumnEstimate {
    fn of_table(rows: f64) -> Self {
        Self { domain: rows, table_rows: rows, is_unique: false }
    }
}

#[recursive]
fn unfiltered_rows(plan: &Plan, context: &QueryContext) -> f64 {
    let inputs = plan.node.inputs().into_iter().map(|input| unfiltered_rows(input, context));
    match &plan.node {
        Node::Scan(scan) => table_rows(scan, context),
        Node::Values(values) => values.rows.len() as f64,
        Node::Aggregate(aggregate) if aggregate.keys.is_empty() => 1.0,
        Node::Join(join) if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => inputs.take(1).sum(),
        Node::Join(_) => inputs.fold(1.0, f64::max),
        Node::Sort(sort) => inputs.sum::<f64>().min(sort.limit.map_or(f64::MAX, |limit| limit as f64)),
        _ => inputs.sum(),
    }
}

fn table_rows(scan: &Scan, context: &QueryContext) -> f64 {
    let key = format!("{} {:?}", scan.table.name, scan.table.options);
    // What is wrong with the table is for the query to say. An earlier statement may have yet to write it.
    let count = || scan.connect(context).and_then(|source| source.estimated_rows()).ok().flatten();
    context.table_rows.borrow_mut().entry(key).or_insert_with(count).map_or(UNKNOWN_ROWS, |rows| rows as f64)
}

/// The share of rows for which a condition is true.
#[recursive]
pub(super) fn selectivity(condition: &Expr) -> f64 {
    match (&condition.node, condition.as_call()) {
        (expr::Node::And(terms), _) => terms.iter().map(selectivity).product(),
        (expr::Node::Or(terms), _) => 1.0 - terms.iter().map(|term| 1.0 - selectivity(term)).product::<f64>(),
        (expr::Node::Literal(_), _) => f64::from(*condition == Expr::boolean(true)),
        (_, Some(("NOT", [negated]))) => 1.0 - selectivity(negated),
        (_, Some(("=" | "IS NOT DISTINCT FROM" | "IS NULL" | "LIKE", _))) => 0.08,
        (_, Some(("IN", values))) => (0.04 * values.len() as f64).min(0.5),
        (_, Some(("<" | "<=" | ">" | ">=", _))) => 0.35,
        (_, Some(("<>" | "IS DISTINCT FROM" | "IS NOT NULL", _))) => 0.9,
        _ => 0.5,
    }
}
