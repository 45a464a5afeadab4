//! Functions that choose among their arguments.

use std::cmp::Ordering;

use arrow::array::{Array, make_comparator};
use arrow::compute::{SortOptions, interleave, nullif};
use flott_runtime::Error;
use flott_table::cast::{CastOptions, cast};
use flott_table::types::{Kind, Type};

use super::coerce::{common_kind, merged_kind};
use super::comparison::{Comparison, comparable_kind, parse_leniently};
use super::{Call, Family, Param};
use crate::Result;
use crate::expr::{Args, Expr, Node, Operand};

pub(super) const FUNCTIONS: Family = &[
    ("CASE", case),
    ("IF", if_else),
    ("COALESCE", coalesce),
    ("IFNULL", |call| call.arity(2..=2).and_then(|()| coalesce(call))),
    ("NULLIF", null_if),
    ("GREATEST", |call| extreme(call, Ordering::Greater)),
    ("LEAST", |call| extreme(call, Ordering::Less)),
];

/// Casts the results to the kind that `common` finds for them. Some must have a type of their own.
fn result_type(
    call: &mut Call,
    results: impl Iterator<Item = usize> + Clone,
    common: fn(&Kind, &Kind) -> Option<Kind>,
) -> Result<Type> {
    match results.clone().try_fold(Kind::Null, |kind, index| common(&kind, call.kind(index))) {
        None => Err(call.mismatch("the results have no type in common").with_hint("add a CAST")),
        Some(Kind::Null) => {
            Err(call.mismatch("at least one result must not be NULL").with_hint("write CAST(NULL AS type)"))
        }
        Some(kind) => {
            results.clone().for_each(|index| call.coerce(index, &kind));
            Ok(Type::new(kind, { results }.any(|index| call.args[index].ty.nullable)))
        }
    }
}

/// Unlike `CASE`, it takes the type of its first result if that is a time, and any `NULL` makes it nullable.
fn if_else(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Boolean, Param::Any, Param::Any], &[])?;
    let common =
        |a: &Kind, b: &Kind| common_kind(a, b).map(|kind| if a.is_datetime() { a.clone() } else { kind });
    let ty = Type::new(result_type(&mut call, 1..3, common)?.kind, call.any_nullable());
    Ok(Expr::new(Node::Case(call.args), ty))
}

fn case(mut call: Call) -> Result<Expr> {
    call.arity(2..)?;
    if call.args.len().is_multiple_of(2) {
        call.args.push(Expr::null(Kind::Null));
    }
    let otherwise = call.args.len() - 1;
    (0..otherwise).step_by(2).try_for_each(|condition| call.expect_at(condition, Param::Boolean))?;
    let ty = result_type(&mut call, (1..otherwise).step_by(2).chain([otherwise]), common_kind)?;
    Ok(Expr::new(Node::Case(call.args), ty))
}

fn coalesce(mut call: Call) -> Result<Expr> {
    call.arity(1..)?;
    let all = 0..call.args.len();
    let kind = result_type(&mut call, all, merged_kind)?.kind;
    // Flink drops the call, so an outer JSON function sees JSON.
    if super::is_json_text(&call.args[0]) && !call.args[0].ty.nullable {
        return Ok(call.args.swap_remove(0));
    }
    let nullable = call.args.iter().all(|arg| arg.ty.nullable);
    Ok(Expr::new(Node::Coalesce(call.args), Type::new(kind, nullable)))
}

fn null_if(mut call: Call) -> Result<Expr> {
    call.arity(2..=2)?;
    let common = comparable_kind(&call.args[0], &call.args[1], call.context)
        .ok_or_else(|| call.mismatch("the values cannot be compared"))?;
    if call.kind(1).is_string() {
        parse_leniently(&mut call)?;
    }
    call.coerce(1, &common);
    let kind = call.kind(0).clone();
    let options =
        CastOptions { zone: call.context.zone, null_on_error: kind.is_string() && common.is_datetime() };
    call.returning(kind.clone().nullable(), move |args| {
        let values = args.array(0)?;
        let operands = [Operand::column(cast(&values, &kind, &common, options)?), args.operands[1].clone()];
        let equal = Comparison::Equal.apply(&Args { operands: &operands, rows: args.rows }, &common)?;
        nullif(&values, &equal).map_err(Error::internal)
    })
}

/// `NULL` if any argument is.
fn extreme(mut call: Call, wanted: Ordering) -> Result<Expr> {
    call.arity(1..)?;
    let all = 0..call.args.len();
    let ty = result_type(&mut call, all, merged_kind)?;
    if ty.kind.is_nested() || ty.kind.is_encoded() {
        return Err(call.mismatch("the values have no order"));
    }
    call.returning(ty, move |args| {
        let options = SortOptions { descending: false, nulls_first: wanted == Ordering::Less };
        args.operands[1..].iter().try_fold(args.array(0)?, |best, next| {
            let order = make_comparator(&next.array, &best, options).map_err(Error::internal)?;
            let pick = |row| {
                if order(next.position(row), row) == wanted { (1, next.position(row)) } else { (0, row) }
            };
            let sources: [&dyn Array; 2] = [&best, &next.array];
            interleave(&sources, &(0..args.rows).map(pick).collect::<Vec<_>>()).map_err(Error::internal)
        })
    })
}
