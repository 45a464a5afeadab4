//! Functions of numbers.
//!
//! Java's inverse and hyperbolic functions are fdlibm's, whose last digit often differs from the system's.

use std::f64::consts::{E, LN_2, PI};

use arrow::array::ArrayRef;
use arrow::datatypes::ArrowNativeTypeOp;
use flott_table::types::decimal::POWERS_OF_TEN;
use flott_table::types::{Kind, Value};

use super::{Call, Family, Param};
use crate::Result;
use crate::expr::{Args, Expr, Native};

pub(super) const FUNCTIONS: Family = &[
    ("ABS", |call| of_sign(call, false)),
    ("SIGN", |call| of_sign(call, true)),
    ("E", |call| constant(&call, E)),
    ("PI", |call| constant(&call, PI)),
    ("EXP", |call| unary(call, f64::exp)),
    ("LN", |call| unary(call, f64::ln)),
    ("LOG", |call| {
        if call.args.len() == 1 { unary(call, f64::ln) } else { binary(call, |base, x| x.ln() / base.ln()) }
    }),
    ("LOG2", |call| unary(call, |x| x.ln() / LN_2)),
    ("LOG10", |call| unary(call, f64::log10)),
    ("POWER", |call| binary(call, power)),
    // Flink takes a power of one half, which differs from a root at -0 and at minus infinity.
    ("SQRT", |call| unary(call, |x| if x == f64::NEG_INFINITY { -x } else { x.sqrt() + 0.0 })),
    ("SIN", |call| unary(call, f64::sin)),
    ("COS", |call| unary(call, f64::cos)),
    ("TAN", |call| unary(call, f64::tan)),
    ("COT", |call| unary(call, |x| 1.0 / x.tan())),
    ("ASIN", |call| unary(call, libm::asin)),
    ("ACOS", |call| unary(call, libm::acos)),
    ("ATAN", |call| unary(call, libm::atan)),
    ("ATAN2", |call| binary(call, libm::atan2)),
    ("SINH", |call| unary(call, sinh)),
    ("COSH", |call| unary(call, cosh)),
    ("TANH", |call| unary(call, tanh)),
    ("DEGREES", |call| unary(call, f64::to_degrees)),
    ("RADIANS", |call| unary(call, f64::to_radians)),
];

fn constant(call: &Call, number: f64) -> Result<Expr> {
    call.arity(0..=0)?;
    Ok(Expr::literal(Value::Float(number), Kind::Double))
}

fn unary(mut call: Call, function: fn(f64) -> f64) -> Result<Expr> {
    call.expect(&[Param::Double], &[])?;
    call.strict(Kind::Double, move |args| {
        let values = args.numbers::<f64>(0);
        args.strict().total(|row| function(values.at(row)))
    })
}

fn binary(mut call: Call, function: fn(f64, f64) -> f64) -> Result<Expr> {
    call.expect(&[Param::Double, Param::Double], &[])?;
    call.strict(Kind::Double, move |args| args.pairwise(function))
}

/// Where C's `pow` gives 1 for a base of ±1 and an exponent that is not finite, Java's gives NaN.
fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}

/// From here on `exp(-x)` is lost beside `exp(x)`.
const LARGE: f64 = 22.0;

/// Half of `exp(x)`, also where the whole overflows.
fn half_exp(x: f64) -> f64 {
    match libm::exp(x) {
        f64::INFINITY => 0.5 * libm::exp(0.5 * x) * libm::exp(0.5 * x),
        whole => 0.5 * whole,
    }
}

fn sinh(x: f64) -> f64 {
    if x.abs() < LARGE { libm::sinh(x) } else { half_exp(x.abs()).copysign(x) }
}

fn cosh(x: f64) -> f64 {
    match x.abs() {
        x if x < 0.5 * LN_2 => libm::cosh(x),
        x if x < LARGE => half_exp(x) + 0.5 / libm::exp(x),
        x => half_exp(x),
    }
}

fn tanh(x: f64) -> f64 {
    let magnitude = match x.abs() {
        x if x < 1.0 => -libm::expm1(-2.0 * x) / (libm::expm1(-2.0 * x) + 2.0),
        x => 1.0 - 2.0 / (libm::expm1(2.0 * x) + 2.0),
    };
    magnitude.copysign(x)
}

/// `SIGN` or `ABS`, in the argument's type.
fn of_sign(mut call: Call, sign: bool) -> Result<Expr> {
    call.arity(1..=1)?;
    if !call.kind(0).is_interval() {
        call.expect_at(0, Param::Number)?;
    }
    let kind = call.kind(0).clone();
    call.strict(kind.clone(), move |args| match kind {
        Kind::TinyInt => by_sign(args, sign.then_some(1_i8)),
        Kind::SmallInt => by_sign(args, sign.then_some(1_i16)),
        Kind::Int | Kind::IntervalYearMonth => by_sign(args, sign.then_some(1_i32)),
        Kind::Float => by_sign(args, sign.then_some(1_f32)),
        Kind::Double => by_sign(args, sign.then_some(1_f64)),
        Kind::Decimal(_, scale) => by_sign(args, sign.then_some(POWERS_OF_TEN[usize::from(scale)])),
        _ => by_sign(args, sign.then_some(1_i64)),
    })
}

/// The sign as a multiple of `one`; without it, the magnitude.
fn by_sign<T: ArrowNativeTypeOp + Native>(args: &Args, one: Option<T>) -> flott_runtime::Result<ArrayRef> {
    let values = args.numbers::<T>(0);
    args.strict().total(|row| match (values.at(row), one) {
        (value, Some(one)) if value > T::ZERO => one,
        (value, Some(one)) if value < T::ZERO => one.neg_wrapping(),
        (value, None) if value <= T::ZERO => T::ZERO.sub_wrapping(value),
        (value, _) => value,
    })
}
