//! Arithmetic on `DECIMAL`: in 128 bits where the exact result fits, and in unbounded numbers where not.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use flott_table::types::decimal::{POWERS_OF_TEN, divide_half_up, fit, rescale};
use flott_table::types::{Kind, MAX_DECIMAL_PRECISION};

use super::Call;
use super::arithmetic::{Operator, division_by_zero};
use crate::Result;
use crate::expr::{Effect, Expr};

/// A precision and a scale.
type Digits = (u8, u8);

/// The digits that the exact result needs, which may be more than 38.
fn exact_digits(operator: Operator, (p1, s1): Digits, (p2, s2): Digits) -> Digits {
    let (whole, scale) = match operator {
        Operator::Add | Operator::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        Operator::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Operator::Divide => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
        Operator::Remainder if s1 == 0 && s2 == 0 => (p2, 0),
        Operator::Remainder => ((p1 - s1).min(p2 - s2), s1.max(s2)),
    };
    (whole + scale, scale)
}

/// Past 38 digits the scale gives way, but not below 6.
fn capped((precision, scale): Digits) -> Digits {
    let excess = precision.saturating_sub(MAX_DECIMAL_PRECISION);
    (precision - excess, scale.saturating_sub(excess).max(scale.min(6)))
}

pub(super) fn operator(mut call: Call, operator: Operator) -> Result<Expr> {
    let Some((left, right)) = call.kind(0).decimal_digits().zip(call.kind(1).decimal_digits()) else {
        return Err(call.mismatch("both must be exact numbers"));
    };
    let exact = exact_digits(operator, left, right);
    let (precision, scale) = capped(exact);
    let stored = Kind::Decimal(precision, scale);
    let whole_remainder = operator == Operator::Remainder && scale == 0;
    let (kind, context) = (if whole_remainder { call.kind(1).clone() } else { stored.clone() }, call.context);
    call.coerce(0, &Kind::Decimal(left.0, left.1));
    call.coerce(1, &Kind::Decimal(right.0, right.1));

    let divides = matches!(operator, Operator::Divide | Operator::Remainder);
    if !divides && exact.0 <= MAX_DECIMAL_PRECISION {
        let [m, n] = [left.1, right.1].map(|own| POWERS_OF_TEN[usize::from(scale - own)]);
        let n = if operator == Operator::Subtract { -n } else { n };
        return call.with_effect(Effect::Harmless).strict(stored, move |args| match operator {
            Operator::Multiply => args.pairwise(i128::wrapping_mul),
            _ => args.pairwise(|a: i128, b| a.wrapping_mul(m).wrapping_add(b.wrapping_mul(n))),
        });
    }
    let operation = Operation { operator, scales: [left.1, right.1].map(i32::from), precision, scale };
    let result = call.strict(stored, move |args| {
        let (left, right) = (args.numbers::<i128>(0), args.numbers::<i128>(1));
        args.strict().try_map(|row| match (left.at(row), right.at(row)) {
            (_, 0) if divides => Err(division_by_zero()),
            (a, b) => Ok(operation.narrow(a, b).unwrap_or_else(|| operation.wide(a, b))),
        })
    })?;
    Ok(super::coerce(result, &kind, context))
}

struct Operation {
    operator: Operator,
    scales: [i32; 2],
    precision: u8,
    scale: u8,
}

impl Operation {
    /// The result, which is `Some(None)` on overflow; `None` if 128 bits are too few to work it out.
    #[inline]
    fn narrow(&self, a: i128, b: i128) -> Option<Option<i128>> {
        let [s1, s2] = self.scales;
        let shift = |digits: i128, places: i32| {
            digits.checked_mul(*POWERS_OF_TEN.get(usize::try_from(places).ok()?)?)
        };
        let common = s1.max(s2);
        let (digits, scale) = match self.operator {
            Operator::Add => (shift(a, common - s1)?.checked_add(shift(b, common - s2)?)?, common),
            Operator::Subtract => (shift(a, common - s1)?.checked_sub(shift(b, common - s2)?)?, common),
            Operator::Remainder => (shift(a, common - s1)? % shift(b, common - s2)?, common),
            Operator::Multiply => (a.checked_mul(b)?, s1 + s2),
            Operator::Divide => {
                // Below 37 digits, rounding once gives what Flink gets by rounding twice.
                let dividend = fit(shift(a, i32::from(self.scale) + s2 - s1)?, 36)?;
                (divide_half_up(dividend, b), self.scale.into())
            }
        };
        Some(rescale(digits, scale, self.precision, self.scale))
    }

    fn wide(&self, a: i128, b: i128) -> Option<i128> {
        let [s1, s2] = self.scales.map(i64::from);
        let (x, y) = (BigDecimal::new(a.into(), s1), BigDecimal::new(b.into(), s2));
        let exact = match self.operator {
            Operator::Add => x + y,
            Operator::Subtract => x - y,
            Operator::Multiply => x * y,
            Operator::Remainder => x % y,
            Operator::Divide => {
                // Flink rounds a quotient to 38 digits first. These places always yield a 39th.
                const PLACES: u32 = 78;
                let quotient = BigInt::from(a) * BigInt::from(10).pow(PLACES) / b;
                let quotient = BigDecimal::new(quotient, s1 - s2 + i64::from(PLACES));
                let excess = quotient.digits().saturating_sub(MAX_DECIMAL_PRECISION.into()) as i64;
                quotient.with_scale_round(quotient.fractional_digit_count() - excess, RoundingMode::HalfUp)
            }
        };
        let (digits, _) =
            exact.with_scale_round(self.scale.into(), RoundingMode::HalfUp).into_bigint_and_scale();
        fit(digits.to_i128()?, self.precision)
    }
}
