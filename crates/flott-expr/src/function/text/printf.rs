//! `PRINTF`, after `java.util.Formatter`. What Java refuses is `NULL`.

use std::sync::LazyLock;

use flott_runtime::Error;
use flott_table::text::{RowPrinter, double_digits, write_decimal};
use flott_table::types::decimal::divide_half_up;
use flott_table::types::{Kind, Value};
use regex::Regex;

use super::build::check_size;
use crate::Result;
use crate::expr::{Expr, Operand};
use crate::function::prepared::PreparedArgument;
use crate::function::rounding::shorten;
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family = &[("PRINTF", printf)];

static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:([0-9]+)\$)?([-#+ 0,(<]*)([0-9]+)?(?:\.([0-9]+))?([a-zA-Z%])")
        .expect("the pattern is valid")
});

enum FormatPiece {
    Text(String),
    Specifier(Specifier),
}

struct Specifier {
    argument: usize,
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

/// `None` for a format that Java refuses.
fn compile(format: &str) -> flott_runtime::Result<Option<Vec<FormatPiece>>> {
    let (mut pieces, mut rest, mut ordinary, mut argument) = (Vec::new(), format, 0, usize::MAX);
    while let Some((text, after)) = rest.split_once('%') {
        pieces.push(FormatPiece::Text(text.into()));
        let Some(parts) = SPECIFIER.captures(after) else { return Ok(None) };
        rest = &after[parts[0].len()..];
        let [index, width, precision] = [1, 3, 4]
            .map(|group| parts.get(group).map(|digits| digits.as_str().parse().unwrap_or(usize::MAX)));
        check_size(width.max(precision).unwrap_or(0))?;
        let (flags, conversion) = (parts[2].to_string(), char::from(parts[5].as_bytes()[0]));
        let allowed = match conversion {
            'n' | '%' => {
                pieces.push(FormatPiece::Text(if conversion == 'n' { "\n" } else { "%" }.into()));
                continue;
            }
            's' | 'S' | 'b' | 'B' | 'c' | 'C' => "-<",
            'o' | 'x' | 'X' => "-<0#",
            'd' | 'f' | 'g' | 'G' => "-<0+ ,(",
            'e' | 'E' => "-<0+ (",
            'a' | 'A' | 'h' | 'H' | 't' | 'T' => {
                return Err(Error::unsupported(format_args!(
                    "PRINTF's conversion %{conversion} is not supported"
                )));
            }
            _ => return Ok(None),
        };
        if !flags.chars().all(|flag| allowed.contains(flag))
            || (flags.contains(['-', '0']) && width.is_none())
            || (flags.contains('-') && flags.contains('0'))
            || (precision.is_some() && "cCdoxX".contains(conversion))
        {
            return Ok(None);
        }
        if !flags.contains('<') {
            ordinary += usize::from(index.is_none());
            argument = index.unwrap_or(ordinary);
        }
        pieces.push(FormatPiece::Specifier(Specifier {
            argument,
            flags,
            width: width.unwrap_or(0),
            precision,
            conversion,
        }));
    }
    pieces.push(FormatPiece::Text(rest.into()));
    Ok(Some(pieces))
}

/// `digits × 10^-scale` with exactly `places` digits after the point.
fn fixed(digits: i128, scale: i32, places: usize) -> String {
    let (digits, scale) = shorten(digits, scale, places as i32, divide_half_up);
    let all = format!("{digits}{}", "0".repeat((places as i32 - scale) as usize));
    let all = "0".repeat((places + 1).saturating_sub(all.len())) + &all;
    let (whole, fraction) = all.split_at(all.len() - places);
    if places == 0 { whole.into() } else { format!("{whole}.{fraction}") }
}

/// The magnitude of a finite number, rounded from the digits that Java prints for it.
fn floating(number: f64, conversion: char, precision: usize) -> String {
    let (digits, exponent) = double_digits(number);
    if conversion == 'f' {
        return fixed(digits.into(), -exponent, precision);
    }
    let places = if conversion == 'g' { precision.saturating_sub(1) } else { precision };
    let magnitude = |digits: i128, scale: i32| digits.checked_ilog10().map_or(0, |log| log as i32 - scale);
    let kept = places as i32 - magnitude(digits.into(), -exponent);
    let (digits, scale) = shorten(digits.into(), -exponent, kept, divide_half_up);
    match magnitude(digits, scale) {
        power if conversion == 'g' && (-4..=places as i32).contains(&power) => {
            fixed(digits, scale, (places as i32 - power) as usize)
        }
        power => format!("{}e{power:+03}", fixed(digits, scale + power, places)),
    }
}

impl Specifier {
    fn write(&self, out: &mut String, operand: &Operand, row: usize, kind: &Kind) -> Option<()> {
        let value = Value::from_array(&operand.array, operand.position(row), kind);
        let cut = |text: &str| text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>();
        let conversion = self.conversion.to_ascii_lowercase();
        let text = match (conversion, value) {
            ('b', value) => cut(&(!matches!(value, Value::Null | Value::Boolean(false))).to_string()),
            (_, Value::Null) => cut("null"),
            ('s', Value::Date(number) | Value::Time(number)) => cut(&number.to_string()),
            ('s', Value::Decimal(digits)) => {
                let mut text = String::new();
                write_decimal(&mut text, digits, kind.decimal_digits()?.1);
                cut(&text)
            }
            ('s', _) => cut(RowPrinter::cell(&operand.array, operand.position(row), kind)
                .trim_end_matches(|last| last == 'Z' && kind.is_timestamp())),
            ('c', Value::Integer(code)) if *kind != Kind::BigInt => {
                char::from_u32(code.try_into().ok()?)?.into()
            }
            ('d', Value::Integer(number)) => {
                self.signed(number < 0, &number.unsigned_abs().to_string(), true)
            }
            ('o' | 'x', Value::Integer(number)) => {
                let bits = number as u64 & u64::MAX >> (64 - 8 * kind.to_arrow().primitive_width()?);
                let (prefix, digits) =
                    if conversion == 'o' { ("0", format!("{bits:o}")) } else { ("0x", format!("{bits:x}")) };
                self.zero_padded(if self.flags.contains('#') { prefix } else { "" }, &digits, "")
            }
            ('e' | 'f' | 'g', Value::Float(number)) if number.is_nan() => "NaN".into(),
            ('e' | 'f' | 'g', Value::Float(number)) if number.is_infinite() => {
                self.signed(number < 0.0, "Infinity", false)
            }
            ('e' | 'f' | 'g', Value::Float(number)) => self.signed(
                number.is_sign_negative(),
                &floating(number, conversion, self.precision.unwrap_or(6)),
                true,
            ),
            _ => return None,
        };
        let text = if self.conversion.is_uppercase() { text.to_uppercase() } else { text };
        let spaces = " ".repeat(self.width.saturating_sub(text.encode_utf16().count()));
        out.extend(if self.flags.contains('-') { [text, spaces] } else { [spaces, text] });
        Some(())
    }

    fn signed(&self, negative: bool, magnitude: &str, finite: bool) -> String {
        let (before, after) = match negative {
            true if self.flags.contains('(') => ("(", ")"),
            true => ("-", ""),
            false => (["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or(""), ""),
        };
        let mut digits = magnitude.to_string();
        if self.flags.contains(',') {
            let whole = digits.bytes().take_while(u8::is_ascii_digit).count();
            (1..whole).rev().skip(2).step_by(3).for_each(|position| digits.insert(position, ','));
        }
        if finite { self.zero_padded(before, &digits, after) } else { [before, &digits, after].concat() }
    }

    fn zero_padded(&self, before: &str, digits: &str, after: &str) -> String {
        let width = if self.flags.contains('0') { self.width } else { 0 };
        [before, &"0".repeat(width.saturating_sub(before.len() + digits.len() + after.len())), digits, after]
            .concat()
    }
}

fn printf(mut call: Call) -> Result<Expr> {
    call.arity(1..)?;
    call.expect_at(0, Param::Text)?;
    let format = PreparedArgument::new(&call, 0, compile)?;
    let kinds: Vec<Kind> = call.args.iter().map(|arg| arg.kind().clone()).collect();
    call.returning(Kind::STRING.nullable(), move |args| {
        let (texts, mut formats) = (args.strings(0), format.reader(args));
        args.every().try_text(|row, out| {
            let Some(pieces) = (if texts.get(row).is_some() { formats.at(row)? } else { &None }) else {
                return Ok(None);
            };
            Ok(pieces.iter().try_for_each(|piece| match piece {
                FormatPiece::Text(text) => std::fmt::Write::write_str(out, text).ok(),
                FormatPiece::Specifier(specifier) => {
                    let operand = args.operands.get(specifier.argument).filter(|_| specifier.argument > 0)?;
                    specifier.write(out, operand, row, &kinds[specifier.argument])
                }
            }))
        })
    })
}
