//! Grouping sets in batch mode: the rows are grouped once, by all keys, and only those groups are copied for each set.

use flott_table::types::Kind;

use super::build::{aggregate_call, call, project};
use super::sets::expand_grouping_sets;
use crate::Result;
use crate::aggregate::AggregateFunction::{Avg, Count, Max, Min, Sum};
use crate::expr::Expr;
use crate::function::{Context, coerce};
use crate::plan::{Aggregate, AggregateCall, Plan};

/// With more digits, a sum of few values could overflow to `NULL`, which a sum of sums would pass over.
const MAX_SUMMED_DIGITS: u8 = 30;

/// Whether it has several sets, and the value of each call follows from those of finer groups.
pub(super) fn applies(aggregate: &Aggregate) -> bool {
    let splits = |call: &AggregateCall| match (&call.function, call.args.first().map(Expr::kind)) {
        _ if call.distinct => false,
        (Sum, Some(&Kind::Decimal(digits, _))) => digits <= MAX_SUMMED_DIGITS,
        (Sum | Count | Min | Max, _) | (Avg, Some(Kind::Double)) => true,
        _ => false,
    };
    aggregate.sets.as_ref().is_some_and(|sets| sets.len() > 1)
        && !aggregate.keys.is_empty()
        && aggregate.calls.iter().all(splits)
}

pub(super) fn of_finest_groups(aggregate: Aggregate) -> Result<Plan> {
    let Aggregate { input, keys, calls, .. } = aggregate;
    let (key_count, mut parts) = (keys.len(), Vec::new());
    for own in &calls {
        let part = |name| {
            aggregate_call(name, own.args.clone())
                .map(|part| AggregateCall { filter: own.filter.clone(), ..part })
        };
        parts.extend(if own.function == Avg {
            vec![part("SUM")?, part("COUNT")?]
        } else {
            vec![own.clone()]
        });
    }
    let finest = input.aggregate(keys, parts.clone());
    let total = |(part, column): (&AggregateCall, Expr)| {
        let name = if part.function == Count { "SUM" } else { part.function.name() };
        aggregate_call(name, vec![column]).map(|total| AggregateCall { ty: part.ty.clone(), ..total })
    };
    let mut keys = finest.columns();
    let totals = parts.iter().zip(keys.split_off(key_count)).map(total).collect::<Result<_>>()?;
    let rolled =
        expand_grouping_sets(Aggregate { input: Box::new(finest), keys, calls: totals, ..aggregate })?;
    let mut exprs = rolled.columns();
    for (column, own) in (key_count..).zip(&calls).filter(|(_, own)| own.function == Avg) {
        let count = coerce(exprs.remove(column + 1), &Kind::Double, &Context::default());
        exprs[column] = Expr { ty: own.ty.clone(), ..call("/", [exprs[column].clone(), count])? };
    }
    Ok(project(rolled, exprs))
}
