//! `+`, `-`, `*`, `/` and `%`. Integers wrap, as Java's do.

use arrow::array::ArrayRef;
use arrow::compute::kernels::numeric;
use arrow::datatypes::ArrowNativeTypeOp;
use flott_table::types::Kind;

use super::coerce::common_kind;
use super::{Call, Family, Param, decimal, time};
use crate::Result;
use crate::expr::{Args, Effect, Expr, Native};

pub(super) const FUNCTIONS: Family = &[
    ("+", |call| if call.args.len() == 1 { signed(call, false) } else { binary(call, Operator::Add) }),
    ("-", |call| match call.args.len() {
        1 => signed(call, true),
        3 => time::difference(call),
        _ => binary(call, Operator::Subtract),
    }),
    ("*", |call| binary(call, Operator::Multiply)),
    ("/", |call| binary(call, Operator::Divide)),
    ("%", |call| binary(call, Operator::Remainder)),
    ("MOD", |call| binary(call, Operator::Remainder)),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

pub(super) fn division_by_zero() -> flott_runtime::Error {
    flott_runtime::Error::bad_input("division by zero")
}

fn signed(mut call: Call, negate: bool) -> Result<Expr> {
    if !call.kind(0).is_interval() {
        call.expect(&[Param::Number], &[])?;
    }
    if !negate {
        return Ok(call.args.remove(0));
    }
    let (kind, literal) = (call.kind(0).clone(), call.args[0].as_literal().is_some());
    let negated = call.with_effect(Effect::Harmless).strict(kind, |args| {
        numeric::neg_wrapping(&args.operands[0].array).map_err(flott_runtime::Error::internal)
    })?;
    Ok(if literal { negated.fold() } else { negated })
}

fn binary(mut call: Call, operator: Operator) -> Result<Expr> {
    call.arity(2..=2)?;
    if call.args.iter().any(|arg| arg.kind().is_datetime() || arg.kind().is_interval()) {
        return time::operator(call, operator);
    }
    if call.args.iter().any(|arg| *arg.kind() == Kind::Null) {
        call.unify(0..2)?;
    }
    call.expect(&[Param::Number, Param::Number], &[])?;
    match common_kind(call.kind(0), call.kind(1)) {
        Some(Kind::Decimal(..)) => decimal::operator(call, operator),
        Some(Kind::Float | Kind::Double) if operator == Operator::Remainder => {
            Err(call.mismatch("both must be exact numbers"))
        }
        _ if operator == Operator::Remainder => {
            let (divisor, context) = (call.kind(1).clone(), call.context);
            Ok(super::coerce(primitive(call, operator)?, &divisor, context))
        }
        _ => primitive(call, operator),
    }
}

fn primitive(mut call: Call, operator: Operator) -> Result<Expr> {
    let kind = call.unify(0..2)?.kind;
    let kernel = match kind {
        Kind::TinyInt => compute::<i8>,
        Kind::SmallInt => compute::<i16>,
        Kind::Int => compute::<i32>,
        Kind::BigInt => compute::<i64>,
        Kind::Float => compute::<f32>,
        _ => compute::<f64>,
    };
    let may_fail = kind.is_integer()
        && matches!(operator, Operator::Divide | Operator::Remainder)
        && call.args[1]
            .as_literal()
            .and_then(|divisor| divisor.as_integer())
            .is_none_or(|divisor| divisor == 0);
    let effect = if may_fail { Effect::Deterministic } else { Effect::Harmless };
    call.with_effect(effect).strict(kind, move |args| kernel(args, operator, may_fail))
}

/// Applies an operator to two arguments that are stored as `T`. A zero divisor is an error if `checked`.
pub(super) fn compute<T: ArrowNativeTypeOp + Native>(
    args: &Args,
    operator: Operator,
    checked: bool,
) -> flott_runtime::Result<ArrayRef> {
    let divide = |divide: fn(T, T) -> T| {
        let (left, right) = (args.numbers::<T>(0), args.numbers::<T>(1));
        args.strict().try_map(|row| match right.at(row) {
            divisor if divisor.is_zero() => Err(division_by_zero()),
            divisor => Ok(Some(divide(left.at(row), divisor))),
        })
    };
    match operator {
        Operator::Add => args.pairwise(T::add_wrapping),
        Operator::Subtract => args.pairwise(T::sub_wrapping),
        Operator::Multiply => args.pairwise(T::mul_wrapping),
        Operator::Divide if checked => divide(T::div_wrapping),
        Operator::Remainder if checked => divide(T::mod_wrapping),
        Operator::Divide => args.pairwise(T::div_wrapping),
        Operator::Remainder => args.pairwise(T::mod_wrapping),
    }
}
