//! Integers, decimals and booleans as text, and all numbers from text.

use std::ops::Neg;

use super::java_trim;
use crate::types::decimal::{fit, rescale};

/// An integer in base ten.
#[inline]
pub fn write_integer(out: &mut String, number: i64) {
    out.push_str(itoa::Buffer::new().format(number));
}

/// A number with zeros before it, up to `width` digits.
#[inline]
pub fn write_padded(out: &mut String, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

/// The last `N` digits of a number, with zeros before it.
#[inline(always)]
pub fn write_digits<const N: usize>(out: &mut String, number: u32) {
    for place in (0..N as u32).rev() {
        out.push(char::from(b'0' + (number / 10_u32.pow(place) % 10) as u8));
    }
}

/// A decimal with all digits of its scale and no exponent, as `CAST` writes it.
pub fn write_decimal(out: &mut String, digits: i128, scale: u8) {
    if digits < 0 {
        out.push('-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(digits.unsigned_abs());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    out.push_str(if whole.is_empty() { "0" } else { whole });
    if scale > 0 {
        out.push('.');
        out.extend(std::iter::repeat_n('0', usize::from(scale) - fraction.len()));
        out.push_str(fraction);
    }
}

/// `BigDecimal.toString`, which has an exponent below 0.000001: `1.5E-7`, `0E-8`.
pub fn write_big_decimal(out: &mut String, digits: i128, scale: u8) {
    let after_first = digits.unsigned_abs().checked_ilog10().unwrap_or(0) as u8;
    let exponent = i64::from(after_first) - i64::from(scale);
    if exponent >= -6 {
        return write_decimal(out, digits, scale);
    }
    write_decimal(out, digits, after_first);
    out.push('E');
    write_integer(out, exponent);
}

/// `true`, `t`, `yes`, `y` or `1`, and their opposites, in any case.
pub fn parse_boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if among(["true", "t", "yes", "y", "1"]) {
        return Some(true);
    }
    among(["false", "f", "no", "n", "0"]).then_some(false)
}

#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// An integer between spaces. A fraction is dropped.
#[inline]
pub fn parse_integer(text: &str) -> Option<i64> {
    let (negative, unsigned) = split_sign(text.trim_matches(' ').as_bytes());
    let (whole, rest) = split_digits(unsigned);
    match rest {
        [] if !whole.is_empty() => {}
        [b'.', fraction @ ..] if fraction.iter().all(u8::is_ascii_digit) => {}
        _ => return None,
    }
    let below_zero =
        whole.iter().try_fold(0_i64, |sum, digit| sum.checked_mul(10)?.checked_sub((digit - b'0').into()))?;
    if negative { Some(below_zero) } else { below_zero.checked_neg() }
}

/// The digits of a `DECIMAL(precision, scale)`, rounded half up; `None` also if the number is too large.
#[inline]
pub fn parse_decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    match short_decimal(text.as_bytes()) {
        Some((digits, places)) => rescale(digits.into(), places, precision, scale),
        None => any_decimal(text, precision, scale),
    }
}

/// The digits of a number such as `-12.50` that fits 64 bits, and how many of them follow the point.
#[inline]
fn short_decimal(text: &[u8]) -> Option<(i64, i32)> {
    let (negative, unsigned) = split_sign(text);
    if unsigned.len() > 18 || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut places) = (0, None);
    for (index, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some((unsigned.len() - index - 1) as i32),
            _ => return None,
        }
    }
    Some((if negative { -digits } else { digits }, places.unwrap_or(0)))
}

fn any_decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let (negative, unsigned) = split_sign(text.trim_matches([' ', '\t', '\n']).as_bytes());
    let (whole, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&rest[..0], rest), split_digits);
    let exponent: i32 = match rest {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        [] => 0,
        [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
        _ => return None,
    };
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let Ok(kept) = usize::try_from(kept) else { return Some(0) };
    let mut digits = whole.iter().chain(fraction).map(|digit| digit - b'0');
    let mut sum = digits
        .by_ref()
        .take(kept)
        .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(digit.into()))?;
    if digits.next().is_some_and(|digit| digit >= 5) {
        sum = sum.checked_add(1)?;
    }
    if sum != 0 {
        let zeros = u32::try_from(kept.saturating_sub(whole.len() + fraction.len())).ok()?;
        sum = sum.checked_mul(10_i128.checked_pow(zeros)?)?;
    }
    fit(if negative { -sum } else { sum }, precision)
}

/// `Double.parseDouble`, without hexadecimal numbers.
#[inline]
pub fn parse_double(text: &str) -> Option<f64> {
    parse_floating(text)
}

/// `Float.parseFloat`, without hexadecimal numbers.
#[inline]
pub fn parse_float(text: &str) -> Option<f32> {
    parse_floating(text)
}

fn parse_floating<T: fast_float2::FastFloat + From<f32> + Neg<Output = T>>(text: &str) -> Option<T> {
    let (negative, unsigned) = split_sign(java_trim(text).as_bytes());
    let magnitude: T = match unsigned {
        [b'0'..=b'9' | b'.', .., b'd' | b'D' | b'f' | b'F'] => {
            fast_float2::parse(&unsigned[..unsigned.len() - 1]).ok()?
        }
        [b'0'..=b'9' | b'.', ..] => fast_float2::parse(unsigned).ok()?,
        b"NaN" => return Some(f32::NAN.into()),
        b"Infinity" => f32::INFINITY.into(),
        _ => return None,
    };
    Some(if negative { -magnitude } else { magnitude })
}
