//! How many rows a plan gives, roughly.
//!
//! It starts from the [statistics](crate::statistics) of tables. A join is taken to follow a foreign key: its key has as many
//! values as the side with fewer had before any filter.

use flott_table::types::{Kind, Type};
use recursive::recursive;

use super::JoinKeys;
use super::selectivity::{ColumnEstimate, selectivity};
use crate::context::QueryContext;
use crate::expr::Expr;
use crate::plan::{JoinKind, Node, Plan, Scan};
use crate::statistics;

/// For a table whose connector cannot tell.
const UNKNOWN_ROWS: f64 = 1e6;
/// The share of its rows that a grouping leaves, if its keys may have as many values as there are rows.
const GROUPS: f64 = 0.25;
/// The least share of an outer join's rows that is taken to have no partner.
const UNMATCHED: f64 = 0.1;
/// How many rows a table function gives for one.
const EXPANSION: f64 = 4.0;

/// The size of a plan's result.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// At least 1.
    pub rows: f64,
    pub(super) columns: Vec<ColumnEstimate>,
}

impl Estimate {
    /// It may list a table's files, once for each statement.
    #[recursive]
    pub fn of(plan: &Plan, context: &QueryContext) -> Self {
        let mut inputs: Vec<_> =
            plan.node.inputs().into_iter().map(|input| Self::of(input, context)).collect();
        let width = plan.width();
        match &plan.node {
            Node::Scan(scan) => Self::scan(scan, context),
            Node::Values(values) => Self::table(values.rows.len() as f64, width),
            Node::Project(project) => Self {
                rows: inputs[0].rows,
                columns: project.exprs.iter().map(|expr| inputs[0].column(expr)).collect(),
            },
            Node::Filter(filter) => inputs.remove(0).filtered(&filter.predicate),
            Node::Aggregate(aggregate) => {
                let keys: Vec<_> = aggregate.keys.iter().map(|key| inputs[0].column(key)).collect();
                let (all, combined) = (inputs[0].rows, keys.iter().map(|key| key.values).product::<f64>());
                let measured = keys.iter().filter(|key| key.is_measured).map(|key| key.values);
                let rows =
                    if combined < all { combined } else { measured.fold(all * GROUPS, f64::max).min(all) };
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
                let padded = match join.kind {
                    JoinKind::Left => left.columns.len()..width,
                    JoinKind::Right => 0..left.columns.len(),
                    JoinKind::Full => 0..width,
                    _ => 0..0,
                };
                let mut joined = Self { rows: rows.max(1.0), ..inner }.widened(width);
                let unmatched = (1.0 - inner.rows / rows).max(UNMATCHED);
                joined.columns[padded].iter_mut().for_each(|column| column.nulls = Some(unmatched));
                joined
            }
            Node::SetOperation(_) => {
                let rows = inputs.iter().map(|input| input.rows).sum();
                let column = |position: usize| {
                    let own = inputs.iter().map(|input| input.columns[position]);
                    let widest =
                        own.max_by(|a, b| a.domain.total_cmp(&b.domain)).filter(|widest| widest.is_measured);
                    widest.map_or(ColumnEstimate::unknown(rows), |widest| ColumnEstimate {
                        is_unique: false,
                        range: None,
                        ..widest
                    })
                };
                Self { rows, columns: (0..width).map(column).collect() }
            }
            Node::Sort(sort) => {
                let input = inputs.remove(0);
                Self {
                    rows: sort.limit.map_or(input.rows, |limit| input.rows.min(limit as f64).max(1.0)),
                    ..input
                }
            }
            Node::Lateral(_) => inputs[0].joined(&Self::table(EXPANSION, 0), &[]).widened(width),
            _ => inputs.remove(0).widened(width),
        }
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
        // A row has one partner at most if the other side's key is unique.
        let stays_unique = |side: usize| keys.iter().any(|pair| pair[1 - side].is_unique);
        let columns = [self, right].into_iter().enumerate().flat_map(|(side, input)| {
            input
                .columns
                .iter()
                .map(move |own| ColumnEstimate { is_unique: own.is_unique && stays_unique(side), ..*own })
        });
        let columns = columns.collect();
        Self { rows: Self::joined_rows([self.rows, right.rows], keys), columns }
    }

    pub(super) fn joined_rows([left, right]: [f64; 2], keys: &[[ColumnEstimate; 2]]) -> f64 {
        // A filter on both sides' keys is likely the same one.
        let shared_values = |own: &ColumnEstimate, other: &ColumnEstimate| {
            own.domain.min(other.domain).min(own.values.max(other.values)).max(1.0)
        };
        let values: f64 = keys.iter().map(|[own, other]| shared_values(own, other)).product();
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

    pub(super) fn filtered(mut self, condition: &Expr) -> Self {
        Self { rows: (self.rows * selectivity(condition, &mut self.columns)).max(1.0), ..self }
    }

    /// An expression has no more values than the columns that it reads.
    pub(super) fn column(&self, expr: &Expr) -> ColumnEstimate {
        let read = expr.columns().into_iter().map(|column| self.columns[column]);
        let widest =
            read.max_by(|a, b| a.domain.total_cmp(&b.domain)).unwrap_or(ColumnEstimate::unknown(1.0));
        match expr.as_column() {
            Some(_) => widest,
            None => {
                ColumnEstimate { is_unique: false, is_measured: false, range: None, nulls: None, ..widest }
            }
        }
    }

    fn scan(scan: &Scan, context: &QueryContext) -> Self {
        let (table, known) = (&scan.table, statistics::of_scan(scan, context));
        let rows = known.as_ref().map_or(UNKNOWN_ROWS, |known| known.rows.max(1) as f64);
        let physical = table.physical();
        let column = |&position: &usize| {
            let own = physical.binary_search(&position).ok().and_then(|own| known.as_ref()?.columns.get(own));
            let kind = &table.columns[position].field.ty.kind;
            let column =
                own.map_or(ColumnEstimate::unknown(rows), |own| ColumnEstimate::measured(rows, own, kind));
            let is_key = table.primary_key.as_deref() == Some(&[position]);
            ColumnEstimate {
                is_unique: column.is_unique || is_key,
                is_measured: column.is_measured || is_key,
                ..column
            }
        };
        Self { rows, columns: scan.projection.iter().map(column).collect() }
    }

    fn table(rows: f64, width: usize) -> Self {
        Self { rows: rows.max(1.0), columns: Vec::new() }.widened(width)
    }

    fn widened(mut self, width: usize) -> Self {
        self.columns.resize(width, ColumnEstimate::unknown(self.rows));
        self
    }
}
