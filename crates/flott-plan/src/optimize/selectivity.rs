//! What is known of a column's values, and so the share of the rows that a condition keeps.
//!
//! Values are taken to be spread evenly, and columns to be independent. Without statistics, each kind of test keeps a fixed
//! share.

use flott_table::connector::{ColumnStatistics, ordinal};
use flott_table::types::{Kind, MILLIS_PER_DAY, Value};
use recursive::recursive;

use crate::expr::{Expr, Node};

const EQUALITY: f64 = 0.08;
const INEQUALITY: f64 = 0.35;

#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnEstimate {
    /// How many values it may have, before any filter.
    pub domain: f64,
    /// How many of those the filters on it leave.
    pub values: f64,
    /// Those of the table that it is from.
    pub table_rows: f64,
    pub is_unique: bool,
    /// Whether statistics gave `domain`, and not just the number of rows.
    pub is_measured: bool,
    pub range: Option<(f64, f64)>,
    pub nulls: Option<f64>,
}

impl ColumnEstimate {
    pub(super) fn unknown(rows: f64) -> Self {
        Self {
            domain: rows,
            values: rows,
            table_rows: rows,
            is_unique: false,
            is_measured: false,
            range: None,
            nulls: None,
        }
    }

    pub(super) fn measured(rows: f64, statistics: &ColumnStatistics, kind: &Kind) -> Self {
        let ColumnStatistics { range, distinct, nulls } = *statistics;
        let span = range.zip(step_of(kind)).map(|((least, greatest), step)| (greatest - least) / step + 1.0);
        let most = distinct.map(|distinct| distinct as f64).into_iter().chain(span).reduce(f64::min);
        // A count of distinct values is an estimate, and a span is not.
        let is_unique = span == Some(rows)
            || distinct.is_some_and(|distinct| (distinct as f64 / rows - 1.0).abs() < 0.03);
        let domain = most.filter(|_| !is_unique).map_or(rows, |most| most.clamp(1.0, rows));
        let is_measured = is_unique || domain < rows;
        Self { domain, values: domain, is_unique, is_measured, range, nulls, ..Self::unknown(rows) }
    }

    /// Keeps so many of the values, and gives their share.
    fn keep_values(&mut self, count: usize) -> f64 {
        let count = count as f64;
        let share = if self.is_measured { count / self.values } else { (EQUALITY * count.sqrt()).min(0.5) };
        self.values = self.values.min(count);
        share.min(1.0)
    }

    /// Keeps the values up to a bound or from it, and gives their share.
    fn keep_range(&mut self, bound: f64, is_upper: bool, step: f64) -> f64 {
        let Some((least, greatest)) = &mut self.range else { return INEQUALITY };
        let width = *greatest - *least + step;
        if is_upper {
            *greatest = greatest.min(bound)
        } else {
            *least = least.max(bound)
        }
        // The statistics may be of a sample, or out of date.
        let share = ((*greatest - *least + step) / width).max(1.0 / self.values).min(1.0);
        self.values *= share;
        share
    }
}

/// The distance from one value's ordinal to the next's.
fn step_of(kind: &Kind) -> Option<f64> {
    match kind {
        Kind::Date => Some(MILLIS_PER_DAY as f64),
        &Kind::Decimal(_, scale) => Some(0.1_f64.powi(scale.into())),
        _ => kind.is_integer().then_some(1.0),
    }
}

/// Narrows `columns` to what the condition leaves of them. Nothing is known of those that are missing.
#[recursive]
pub(super) fn selectivity(condition: &Expr, columns: &mut [ColumnEstimate]) -> f64 {
    let alone = |term: &Expr| selectivity(term, &mut columns.to_vec());
    match (&condition.node, condition.as_call()) {
        (Node::And(terms), _) => terms.iter().map(|term| selectivity(term, columns)).product(),
        (Node::Or(terms), _) => 1.0 - terms.iter().map(|term| 1.0 - alone(term)).product::<f64>(),
        (Node::Literal(_), _) => f64::from(*condition == Expr::boolean(true)),
        (_, Some(("NOT", [negated]))) => 1.0 - alone(negated),
        (_, Some((name, args))) => of_test(name, args, columns),
        _ => 0.5,
    }
}

fn of_test(name: &str, args: &[Expr], columns: &mut [ColumnEstimate]) -> f64 {
    let (operand, constant, is_mirrored) = match args {
        [constant, operand] if constant.as_literal().is_some() => (operand, Some(constant), true),
        [operand, rest @ ..] => (operand, rest.first().filter(|other| other.as_literal().is_some()), false),
        [] => return 0.5,
    };
    let operand = match &operand.node {
        Node::Cast(inner, _) if inner.kind().is_numeric() == operand.kind().is_numeric() => inner,
        _ => operand,
    };
    let mut unknown = ColumnEstimate::unknown(f64::MAX);
    let column = operand.as_column().and_then(|column| columns.get_mut(column)).unwrap_or(&mut unknown);
    let value = constant.and_then(Expr::as_literal);
    match (name, value) {
        ("IS NULL", _) => column.nulls.unwrap_or(EQUALITY),
        ("IS NOT NULL", _) => 1.0 - column.nulls.unwrap_or(EQUALITY),
        ("=" | "IS NOT DISTINCT FROM", Some(_)) => column.keep_values(1),
        ("IN", Some(Value::Array(values))) => column.keep_values(values.len().max(1)),
        ("<>" | "IS DISTINCT FROM", _) => 1.0 - column.clone().keep_values(1).min(0.5),
        ("=" | "IS NOT DISTINCT FROM" | "IN" | "LIKE", _) => EQUALITY,
        ("<" | "<=" | ">" | ">=", _) => {
            let bound = value.zip(constant).and_then(|(value, constant)| ordinal(value, constant.kind()));
            let (is_upper, step) =
                (name.starts_with('<') != is_mirrored, step_of(operand.kind()).unwrap_or(0.0));
            let inward = if name.ends_with('=') {
                0.0
            } else if is_upper {
                -step
            } else {
                step
            };
            bound.map_or(INEQUALITY, |bound| column.keep_range(bound + inward, is_upper, step))
        }
        _ => 0.5,
    }
}
