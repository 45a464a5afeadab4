//! Functions that add, drop and reorder an array's elements.

use arrow::array::Array;
use flott_table::types::Kind;

use super::lists::{Lists, comparator, first_nulls, gather};
use super::{element_type, expect_array_and_element, ordered_element_type};
use crate::Result;
use crate::expr::Expr;
use crate::function::{Call, Param};

/// `ARRAY_PREPEND`, or else `ARRAY_APPEND`.
pub(super) fn extend(mut call: Call, at_start: bool) -> Result<Expr> {
    let element = expect_array_and_element(&mut call)?;
    let kind = Kind::array(element.with_nullable(element.nullable || call.args[1].ty.nullable));
    call.strict(kind, move |args| {
        let (lists, added) = (Lists::new(args, 0), &args.operands[1]);
        gather(&[&lists.elements, &added.array], args.rows, first_nulls(args), |row, picks| {
            let added = (1, added.position(row));
            picks.extend(at_start.then_some(added));
            picks.extend(lists.range(row).map(|index| (0, index)));
            picks.extend((!at_start).then_some(added));
        })
    })
}

pub(super) fn concat(mut call: Call) -> Result<Expr> {
    call.arity(1..)?;
    let ty = call.merge()?;
    element_type(&call, 0)?;
    call.returning(ty, |args| {
        let inputs = Lists::all(args);
        let sources: Vec<_> = inputs.iter().map(|lists| lists.elements.as_ref()).collect();
        gather(&sources, args.rows, args.strict().into_nulls(), |row, picks| {
            for (source, lists) in inputs.iter().enumerate() {
                picks.extend(lists.range(row).map(|index| (source, index)));
            }
        })
    })
}

pub(super) fn remove(mut call: Call) -> Result<Expr> {
    expect_array_and_element(&mut call)?;
    let ty = call.args[0].ty.clone();
    call.returning(ty, |args| {
        let (lists, removed) = (Lists::new(args, 0), &args.operands[1]);
        let compare = comparator(&lists.elements, &removed.array)?;
        gather(&[&lists.elements], args.rows, first_nulls(args), |row, picks| {
            let kept = lists.range(row).filter(|&index| compare(index, removed.position(row)).is_ne());
            picks.extend(kept.map(|index| (0, index)));
        })
    })
}

pub(super) fn reverse(call: Call) -> Result<Expr> {
    call.arity(1..=1)?;
    let kind = Kind::array(element_type(&call, 0)?);
    call.strict(kind, |args| {
        let lists = Lists::new(args, 0);
        gather(&[&lists.elements], args.rows, first_nulls(args), |row, picks| {
            picks.extend(lists.range(row).rev().map(|index| (0, index)));
        })
    })
}

pub(super) fn slice(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Any, Param::Int], &[Param::Int])?;
    let kind = Kind::array(element_type(&call, 0)?);
    call.strict(kind, |args| {
        let (lists, start) = (Lists::new(args, 0), args.numbers::<i32>(1));
        let end = (args.operands.len() > 2).then(|| args.numbers::<i32>(2));
        gather(&[&lists.elements], args.rows, args.strict().into_nulls(), |row, picks| {
            let length = lists.range(row).len() as i64;
            let from_start = |position: i32| i64::from(position) + if position < 0 { length + 1 } else { 0 };
            let start = from_start(start.at(row)).max(1);
            let end = match end.as_ref().map_or(length, |end| from_start(end.at(row))) {
                0 => 1,
                end => end.max(0),
            };
            picks
                .extend(lists.range(row).take(end as usize).skip(start as usize - 1).map(|index| (0, index)));
        })
    })
}

pub(super) fn sort(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Any], &[Param::Boolean, Param::Boolean])?;
    let kind = Kind::array(ordered_element_type(&call)?);
    call.strict(kind, |args| {
        let lists = Lists::new(args, 0);
        let compare = comparator(&lists.elements, &lists.elements)?;
        let flags: Vec<_> = (1..args.operands.len()).map(|index| args.booleans(index)).collect();
        gather(&[&lists.elements], args.rows, args.strict().into_nulls(), |row, picks| {
            let ascending = flags.first().is_none_or(|flag| flag.at(row));
            let nulls_first = flags.get(1).map_or(ascending, |flag| flag.at(row));
            let start = picks.len();
            picks.extend(lists.range(row).map(|index| (0, index)));
            picks[start..].sort_by(|&(_, a), &(_, b)| {
                let both_present = lists.elements.is_valid(a) && lists.elements.is_valid(b);
                let forwards = if both_present { ascending } else { nulls_first };
                if forwards { compare(a, b) } else { compare(b, a) }
            });
        })
    })
}
