//! The ranks that a filter lets through.

use flott_plan::expr::Expr;
use flott_plan::{Error, Result};

pub(super) struct RankRange {
    pub first: u32,
    pub last: u32,
    /// Gives the last rank in place of `last`, as a `BIGINT` over the input's columns.
    pub variable: Option<Expr>,
    /// The conditions that the range does not imply.
    pub rest: Vec<Expr>,
}

impl RankRange {
    /// The range that `predicate` sets for the column `rank`, unless it sets none.
    pub(super) fn of(predicate: &Expr, rank: usize) -> Result<Option<Self>> {
        let (mut first, mut last, mut variable, mut rest) = (None, None::<i64>, None, Vec::new());
        for conjunct in predicate.clone().into_conjuncts() {
            let Some((operator, bound)) = comparison(&conjunct, rank) else {
                rest.push(conjunct);
                continue;
            };
            let Some(value) = bound.constant().and_then(|value| value.as_integer()) else {
                let is_end =
                    variable.is_none() && matches!(operator, "<" | "<=" | "=") && !bound.columns().is_empty();
                variable = variable.or(is_end.then(|| bound.clone()));
                rest.extend((!is_end || operator != "<=").then(|| conjunct.clone()));
                continue;
            };
            let (from, to) = match operator {
                "<" => (None, Some(value.saturating_sub(1))),
                "<=" => (None, Some(value)),
                ">" => (Some(value.saturating_add(1)), None),
                ">=" => (Some(value), None),
                _ => (Some(value), Some(value)),
            };
            (first, last) = (first.max(from), last.into_iter().chain(to).min());
        }
        let fit = |rank: i64| rank.clamp(1, u32::MAX.into()) as u32;
        match (last, variable) {
            (Some(..=0), _) => Err(Error::invalid("a top-N must end at rank 1 or later")),
            (None, None) if first.is_some() => {
                Err(Error::invalid("a top-N needs a last rank")
                    .with_hint("bound the ROW_NUMBER from above too"))
            }
            (Some(last @ 1..), None) => {
                Ok(Some(Self { first: first.map_or(1, fit), last: fit(last), variable: None, rest }))
            }
            (None, variable @ Some(_)) => {
                Ok(Some(Self { first: first.map_or(1, fit), last: u32::MAX, variable, rest }))
            }
            _ => Ok(None),
        }
    }

    /// The rank of all rows, if the range is of one.
    pub(super) fn only_rank(&self) -> Option<u32> {
        (self.first == self.last).then_some(self.first)
    }
}

/// A comparison of the rank with something else, turned so that the rank is on its left.
fn comparison(condition: &Expr, rank: usize) -> Option<(&'static str, &Expr)> {
    let (operator, [a, b]) = condition.as_call()? else { return None };
    let mirrors = [("<", ">"), ("<=", ">="), ("=", "="), (">=", "<="), (">", "<")];
    let (operator, mirrored) = mirrors.into_iter().find(|(known, _)| *known == operator)?;
    let fits = |(_, ranked, bound): &(_, &Expr, &Expr)| {
        ranked.as_column() == Some(rank) && bound.kind() == ranked.kind() && !bound.columns().contains(&rank)
    };
    [(operator, a, b), (mirrored, b, a)].into_iter().find(fits).map(|(operator, _, bound)| (operator, bound))
}
