//! Functions that measure, search and test strings.

use std::sync::LazyLock;

use flott_runtime::Error;
use flott_table::text::parse_double;
use flott_table::types::{Kind, Value};
use regex::Regex;

use super::byte_offset;
use crate::Result;
use crate::expr::Expr;
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("CHAR_LENGTH", |call| measure(call, |text| text.chars().count() as i32)),
    ("CHARACTER_LENGTH", |call| measure(call, |text| text.chars().count() as i32)),
    // Flink gives the first byte of the UTF-8, with its sign.
    ("ASCII", |call| measure(call, |text| text.bytes().next().map_or(0, |byte| (byte as i8).into()))),
    ("POSITION", position),
    ("LOCATE", position),
    ("INSTR", instr),
    ("STARTSWITH", |call| affix(call, <[u8]>::starts_with)),
    ("ENDSWITH", |call| affix(call, <[u8]>::ends_with)),
    ("IS_ALPHA", |call| classify(call, |_| false, |text| LETTERS.is_match(text))),
    ("IS_DIGIT", |call| classify(call, Kind::is_integer, |text| DIGITS.is_match(text))),
    ("IS_DECIMAL", |call| {
        classify(call, |kind| kind.is_integer() || kind.is_floating(), |text| parse_double(text).is_some())
    }),
    ("TYPEOF", type_of),
];

static LETTERS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\p{L}+$").expect("the pattern is valid"));
static DIGITS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\d+$").expect("the pattern is valid"));

fn measure(mut call: Call, measure: impl Fn(&str) -> i32 + Send + Sync + 'static) -> Result<Expr> {
    call.expect(&[Param::Text], &[])?;
    call.strict(Kind::Int, move |args| {
        let texts = args.strings(0);
        args.strict().map(|row| Some(measure(texts.at(row))))
    })
}

/// The position of the first `part` at or after `from`; 0 if there is none, and 1 if `part` is empty.
fn find(text: &str, part: &str, from: i32) -> i32 {
    if part.is_empty() {
        return 1;
    }
    let start = byte_offset(text, from.saturating_sub(1).max(0) as usize);
    let found = memchr::memmem::find(&text.as_bytes()[start..], part.as_bytes());
    found.map_or(0, |offset| text[..start + offset].chars().count() as i32 + 1)
}

fn position(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Text], &[Param::Int])?;
    call.default_to(2, Expr::integer(1));
    call.strict(Kind::Int, |args| {
        let (parts, texts, starts) = (args.strings(0), args.strings(1), args.numbers::<i32>(2));
        args.strict().map(|row| Some(find(texts.at(row), parts.at(row), starts.at(row))))
    })
}

fn find_nth(text: &str, part: &str, from: i32, nth: i32) -> i32 {
    if from < 0 {
        let [reversed, part] = [text, part].map(|text| text.chars().rev().collect::<String>());
        let found = find_nth(&reversed, &part, from.saturating_neg(), nth);
        return if found == 0 {
            0
        } else {
            text.chars().count() as i32 + 2 - found - part.chars().count() as i32
        };
    }
    let next = |previous: i32, _| Some(find(text, part, previous + 1)).filter(|&found| found > 0);
    if from == 0 {
        0
    } else {
        (0..if part.is_empty() { 1 } else { nth }).try_fold(from - 1, next).unwrap_or(0)
    }
}

fn instr(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Text], &[Param::Int, Param::Int])?;
    (2..4).for_each(|index| call.default_to(index, Expr::integer(1)));
    call.strict(Kind::Int, |args| {
        let (texts, parts) = (args.strings(0), args.strings(1));
        let (starts, ordinals) = (args.numbers::<i32>(2), args.numbers::<i32>(3));
        args.strict().try_map(|row| match ordinals.at(row) {
            nth @ 1.. => Ok(Some(find_nth(texts.at(row), parts.at(row), starts.at(row), nth))),
            nth => Err(Error::bad_input(format_args!("INSTR counts occurrences from 1, not from {nth}"))),
        })
    })
}

fn affix(mut call: Call, test: fn(&[u8], &[u8]) -> bool) -> Result<Expr> {
    call.expect(&[Param::Bytes, Param::Bytes], &[])?;
    call.strict(Kind::Boolean, move |args| {
        let (values, affixes) = (args.bytes(0), args.bytes(1));
        args.strict().map(|row| Some(test(values.at(row), affixes.at(row))))
    })
}

/// A test that is false of a `NULL` string. For a number, even `NULL`, the type alone decides.
fn classify(mut call: Call, number: fn(&Kind) -> bool, text: fn(&str) -> bool) -> Result<Expr> {
    call.arity(1..=1)?;
    if call.kind(0).is_numeric() {
        return Ok(Expr::boolean(number(call.kind(0))));
    }
    call.expect_at(0, Param::Text)?;
    call.returning(Kind::Boolean.not_null(), move |args| {
        let texts = args.strings(0);
        args.every().total(|row| texts.get(row).is_some_and(text))
    })
}

fn type_of(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Any], &[Param::Boolean])?;
    let ty = &call.args[0].ty;
    let name = match call.args.get(1).and_then(Expr::constant) {
        Some(Value::Boolean(true)) => format!("{ty:#}"),
        _ => ty.to_string(),
    };
    let name = Expr::literal(Value::String(name), Kind::STRING);
    Ok(Expr { ty: Kind::STRING.nullable(), ..name })
}
