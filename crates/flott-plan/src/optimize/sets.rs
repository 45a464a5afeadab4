//! Set operations and grouping sets, in terms of unions, joins and plain aggregation.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use arrow::buffer::OffsetBuffer;
use flott_table::types::{Kind, Value, list_array, natives};

use super::build::{
    aggregate_call, append, call, distinct, only_if, same, shifted, union_all, unnest_numbers,
};
use crate::Result;
use crate::expr::{Effect, Expr};
use crate::plan::{Aggregate, AggregateCall, JoinKind, Node, Plan, SetKind, SetOperation};

pub(super) fn to_union_all(SetOperation { mut inputs, kind, all }: SetOperation) -> Result<Plan> {
    let combined = match kind {
        SetKind::Union => union_all(inputs),
        _ => {
            let first = inputs.remove(0);
            let combine = if all { by_counting } else { by_joining };
            inputs.into_iter().try_fold(first, |left, right| combine(left, right, kind))?
        }
    };
    Ok(if all { combined } else { distinct(combined) })
}

fn by_joining(left: Plan, right: Plan, kind: SetKind) -> Result<Plan> {
    let equal = |column| same(left.column(column), shifted(right.column(column), left.width()));
    let condition = Expr::and((0..left.width()).map(equal).collect::<Result<Vec<_>>>()?);
    Ok(left.join(right, if kind == SetKind::Intersect { JoinKind::Semi } else { JoinKind::Anti }, condition))
}

/// Counts each row on both sides, and repeats it as often as the operation leaves it.
fn by_counting(left: Plan, right: Plan, kind: SetKind) -> Result<Plan> {
    let width = left.width();
    let tagged = |plan, on_left: bool| append(plan, [Expr::boolean(on_left), Expr::boolean(!on_left)]);
    let both = union_all(vec![tagged(left, true), tagged(right, false)]);
    let count =
        |tag| Ok(AggregateCall { filter: Some(both.column(tag)), ..aggregate_call("COUNT", Vec::new())? });
    let counts = [width, width + 1].into_iter().map(count).collect::<Result<_>>()?;
    let keys = both.columns()[..width].to_vec();
    let counted = both.aggregate(keys, counts);
    let counts = [counted.column(width), counted.column(width + 1)];
    let times = call(if kind == SetKind::Intersect { "LEAST" } else { "-" }, counts)?;
    Ok(unnest_numbers(counted, zeros(times), "$copy").select(0..width))
}

/// An array of as many zeros as a `BIGINT` says.
fn zeros(count: Expr) -> Expr {
    let kernel = |args: &[ArrayRef]| {
        let counts = natives::<i64>(&args[0]);
        let lengths = counts.iter().map(|&count| count.max(0) as usize);
        let total: usize = lengths.clone().sum();
        if i32::try_from(total).is_err() {
            return Err(flott_runtime::Error::bad_input(
                "INTERSECT ALL or EXCEPT ALL repeats rows over 2^31 times",
            ));
        }
        Ok(list_array(OffsetBuffer::from_lengths(lengths), Arc::new(Int32Array::from(vec![0; total])), None))
    };
    Expr::of_kernel(
        "$ZEROS",
        Effect::Deterministic,
        vec![count],
        Kind::array(Kind::Int.not_null()).not_null(),
        kernel,
    )
}

/// Copies each row for each set, with `NULL` for the keys that the set lacks, and groups by the set too.
pub(super) fn expand_grouping_sets(aggregate: Aggregate) -> Result<Plan> {
    let Aggregate { input, keys, sets, calls, state_ttl, empty_total } = aggregate;
    let sets = sets.unwrap_or_default();
    let numbers = Value::Array((0..sets.len() as i64).map(Value::Integer).collect());
    let expanded = unnest_numbers(*input, Expr::literal(numbers, Kind::array(Kind::Int.not_null())), "$set");
    let set = expanded.column(expanded.width() - 1);
    let (key_count, call_count) = (keys.len(), calls.len());
    let key = |(position, key): (usize, Expr)| {
        let members = sets.iter().enumerate().filter(|(_, set)| set.contains(&position));
        let tests = members.map(|(number, _)| call("=", [set.clone(), Expr::integer(number as i64)]));
        let tests = tests.collect::<Result<Vec<_>>>()?;
        Ok(if tests.len() == sets.len() { key } else { only_if(Expr::or(tests), key) })
    };
    let keys = keys.into_iter().enumerate().map(key).chain([Ok(set.clone())]).collect::<Result<_>>()?;
    let grouped = Plan::new(Node::Aggregate(Aggregate {
        input: Box::new(expanded),
        keys,
        sets: None,
        calls,
        state_ttl,
        empty_total,
    }));
    Ok(grouped.select((0..key_count).chain(key_count + 1..key_count + 1 + call_count).chain([key_count])))
}
