//! `ROUND`, `TRUNCATE`, `FLOOR` and `CEIL` of numbers. Floating-point numbers round as they are printed.

use flott_table::text::double_digits;
use flott_table::types::decimal::{POWERS_OF_TEN, divide_half_up, rescale};
use flott_table::types::{Kind, MAX_DECIMAL_PRECISION};

use super::{Call, Family, Param, coerce, time};
use crate::Result;
use crate::expr::Expr;

pub(super) const FUNCTIONS: Family = &[
    ("ROUND", |call| to_places(call, divide_half_up)),
    ("TRUNCATE", |call| to_places(call, |digits, unit| digits / unit)),
    ("FLOOR", |call| to_whole(call, false)),
    ("CEIL", |call| to_whole(call, true)),
    ("CEILING", |call| to_whole(call, true)),
];

/// Divides by a positive number, and decides what becomes of the remainder.
pub(super) type Divide = fn(i128, i128) -> i128;

/// `digits × 10^-scale` with at most `places` digits after the point, as digits and a scale.
pub(super) fn shorten(digits: i128, scale: i32, places: i32, divide: Divide) -> (i128, i32) {
    if places >= scale {
        return (digits, scale);
    }
    (POWERS_OF_TEN.get(scale.abs_diff(places) as usize).map_or(0, |&unit| divide(digits, unit)), places)
}

fn shorten_double(number: f64, places: i32, divide: Divide) -> f64 {
    if !number.is_finite() {
        return number;
    }
    let (digits, exponent) = double_digits(number);
    match shorten(i128::from(digits) * number.signum() as i128, -exponent, places, divide) {
        (0, _) => 0.0,
        // Both operands are exact, so the quotient is correctly rounded.
        (digits, scale @ 0..=22) if digits.unsigned_abs() < 1 << 53 => {
            digits as i64 as f64 / POWERS_OF_TEN[scale as usize] as f64
        }
        (digits, scale) => format!("{digits}e{}", -scale).parse().unwrap_or(number),
    }
}

fn to_places(mut call: Call, divide: Divide) -> Result<Expr> {
    call.expect(&[Param::Number], &[Param::Int])?;
    call.default_to(1, Expr::integer(0));
    let (kind, context) = (call.kind(0).clone(), call.context);
    if let Kind::Decimal(precision, scale) = kind {
        let places = call.args[1].as_literal().and_then(|places| places.as_integer());
        let (new_precision, new_scale) = match places.filter(|&places| places < scale.into()) {
            Some(places) => {
                let places = places.max(0) as u8;
                ((precision - scale + places + 1).min(MAX_DECIMAL_PRECISION), places)
            }
            None => (precision, scale),
        };
        return call.strict(Kind::Decimal(new_precision, new_scale), move |args| {
            let (values, places) = (args.numbers::<i128>(0), args.numbers::<i32>(1));
            args.strict().map(|row| {
                let (digits, scale) = shorten(values.at(row), scale.into(), places.at(row), divide);
                rescale(digits, scale, new_precision, new_scale)
            })
        });
    }
    let wide = if kind.is_integer() { Kind::BigInt } else { Kind::Double };
    call.coerce(0, &wide);
    let rounded = call.strict(wide.clone(), move |args| {
        let places = args.numbers::<i32>(1);
        if wide == Kind::Double {
            let values = args.numbers::<f64>(0);
            return args.strict().map(|row| Some(shorten_double(values.at(row), places.at(row), divide)));
        }
        let values = args.numbers::<i64>(0);
        args.strict().map(|row| {
            let (digits, scale) = shorten(values.at(row).into(), 0, places.at(row), divide);
            rescale(digits, scale, MAX_DECIMAL_PRECISION, 0).map(|whole| whole as i64)
        })
    })?;
    Ok(coerce(rounded, &kind, context))
}

fn to_whole(mut call: Call, up: bool) -> Result<Expr> {
    if call.args.len() == 2 {
        return time::round_to_unit(call, up);
    }
    call.expect(&[Param::Number], &[])?;
    match *call.kind(0) {
        Kind::Float => call.strict(Kind::Float, move |args| {
            let values = args.numbers::<f32>(0);
            args.strict().total(|row| if up { values.at(row).ceil() } else { values.at(row).floor() })
        }),
        Kind::Double => call.strict(Kind::Double, move |args| {
            let values = args.numbers::<f64>(0);
            args.strict().total(|row| if up { values.at(row).ceil() } else { values.at(row).floor() })
        }),
        Kind::Decimal(precision, scale) => call.strict(Kind::Decimal(precision, 0), move |args| {
            let (values, one) = (args.numbers::<i128>(0), POWERS_OF_TEN[usize::from(scale)]);
            args.strict().map(|row| {
                Some(if up { -(-values.at(row)).div_euclid(one) } else { values.at(row).div_euclid(one) })
            })
        }),
        _ => Ok(call.args.remove(0)),
    }
}
