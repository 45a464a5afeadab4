//! Three-valued logic, and tests for `NULL`.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use flott_table::types::Kind;

use super::{Call, Family, Param};
use crate::Result;
use crate::expr::{Effect, Expr, rows_that_are};

pub(super) const FUNCTIONS: Family = &[
    ("AND", |call| conditions(call).map(Expr::and)),
    ("OR", |call| conditions(call).map(Expr::or)),
    ("NOT", not),
    ("IS NULL", |call| is(call, Param::Any, None, true)),
    ("IS NOT NULL", |call| is(call, Param::Any, None, false)),
    ("IS UNKNOWN", |call| is(call, Param::Boolean, None, true)),
    ("IS NOT UNKNOWN", |call| is(call, Param::Boolean, None, false)),
    ("IS TRUE", |call| is(call, Param::Boolean, Some(true), true)),
    ("IS NOT TRUE", |call| is(call, Param::Boolean, Some(true), false)),
    ("IS FALSE", |call| is(call, Param::Boolean, Some(false), true)),
    ("IS NOT FALSE", |call| is(call, Param::Boolean, Some(false), false)),
];

fn conditions(mut call: Call) -> Result<Vec<Expr>> {
    call.expect_from(0, Param::Boolean)?;
    Ok(call.args)
}

fn not(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Boolean], &[])?;
    call.with_effect(Effect::Harmless).strict(Kind::Boolean, |args| {
        let truth = args.operands[0].array.as_boolean();
        Ok(Arc::new(BooleanArray::new(!truth.values(), truth.nulls().cloned())))
    })
}

/// Tests whether the argument is `value`, which is `None` for `NULL`, and gives `wanted` if so.
fn is(mut call: Call, param: Param, value: Option<bool>, wanted: bool) -> Result<Expr> {
    call.expect(&[param], &[])?;
    call.with_effect(Effect::Harmless).returning(Kind::Boolean.not_null(), move |args| {
        let operand = &args.operands[0];
        let matching = match value {
            Some(truth) => rows_that_are(truth, operand.array.as_boolean()),
            None => operand
                .nulls(args.rows)
                .map_or_else(|| BooleanBuffer::new_unset(args.rows), |nulls| !nulls.inner()),
        };
        Ok(Arc::new(BooleanArray::new(if wanted { matching } else { !&matching }, None)))
    })
}
