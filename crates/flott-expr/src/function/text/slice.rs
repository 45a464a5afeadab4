//! Functions that give a part of a string.

use flott_table::text::scan;
use flott_table::types::Kind;

use super::{byte_offset, varying};
use crate::Result;
use crate::expr::Expr;
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("SUBSTRING", substring),
    ("SUBSTR", substring),
    ("LEFT", |call| end(call, |text, count| &text[..byte_offset(text, count)])),
    ("RIGHT", |call| {
        end(call, |text, count| &text[byte_offset(text, text.chars().count().saturating_sub(count))..])
    }),
    ("TRIM", trim_by_keyword),
    ("BTRIM", |call| trim(call, true, true)),
    ("LTRIM", |call| trim(call, true, false)),
    ("RTRIM", |call| trim(call, false, true)),
    ("SPLIT_INDEX", split_index),
];

fn substring(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Int], &[Param::Int])?;
    call.default_to(2, Expr::integer(i32::MAX.into()));
    let ty = varying(call.kind(0)).nullable();
    call.returning(ty, |args| {
        let (texts, starts, lengths) = (args.strings(0), args.numbers::<i32>(1), args.numbers::<i32>(2));
        args.strict().strings(|row| {
            let (text, length) = (texts.at(row), usize::try_from(lengths.at(row)).ok()?);
            let skipped = match starts.at(row) {
                start @ ..0 => {
                    text.chars().count().checked_sub(start.unsigned_abs() as usize).unwrap_or(text.len())
                }
                start => (start as usize).saturating_sub(1),
            };
            let rest = &text[byte_offset(text, skipped)..];
            Some(&rest[..byte_offset(rest, length)])
        })
    })
}

fn end(mut call: Call, part: fn(&str, usize) -> &str) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Int], &[])?;
    let ty = varying(call.kind(0)).nullable();
    call.returning(ty, move |args| {
        let (texts, counts) = (args.strings(0), args.numbers::<i32>(1));
        args.strict().strings(|row| Some(part(texts.at(row), counts.at(row).max(0) as usize)))
    })
}

fn trim_by_keyword(call: Call) -> Result<Expr> {
    call.arity(3..=3)?;
    let name = match call.symbol(0)? {
        "LEADING" => "LTRIM",
        "TRAILING" => "RTRIM",
        _ => "BTRIM",
    };
    let mut call = call.named(name.into());
    call.expect_from(1, Param::Text)?;
    call.args.reverse();
    call.args.pop();
    trim(call, name != "RTRIM", name != "LTRIM")
}

fn trim(mut call: Call, leading: bool, trailing: bool) -> Result<Expr> {
    call.expect(&[Param::Text], &[Param::Text])?;
    call.default_to(1, Expr::string(" "));
    let kind = if call.name == "BTRIM" { Kind::STRING } else { varying(call.kind(0)) };
    call.strict(kind, move |args| {
        let (texts, sets) = (args.strings(0), args.strings(1));
        args.strict().strings(|row| {
            let set = sets.at(row);
            let spaces = set == " ";
            let unwanted = |character| if spaces { character == ' ' } else { set.contains(character) };
            let text = if leading { texts.at(row).trim_start_matches(unwanted) } else { texts.at(row) };
            Some(if trailing { text.trim_end_matches(unwanted) } else { text })
        })
    })
}

/// `separator` is ASCII.
#[inline]
fn nth_piece(text: &str, separator: u8, index: usize) -> Option<&str> {
    let (mut start, mut passed) = (0, 0);
    for end in scan::positions(text.as_bytes(), separator) {
        if passed == index {
            return Some(&text[start..end]);
        }
        (start, passed) = (end + 1, passed + 1);
    }
    (passed == index).then(|| &text[start..])
}

fn split_index(mut call: Call) -> Result<Expr> {
    let by_code = call.args.get(1).is_some_and(|separator| separator.kind().is_integer());
    call.expect(&[Param::Text, if by_code { Param::Int } else { Param::Text }, Param::Int], &[])?;
    call.returning(Kind::STRING.nullable(), move |args| {
        let (texts, indices) = (args.strings(0), args.numbers::<i32>(2));
        let input = |row| {
            Some(texts.at(row)).filter(|text| !text.is_empty()).zip(usize::try_from(indices.at(row)).ok())
        };
        if by_code {
            let codes = args.numbers::<i32>(1);
            return args.strict().strings(|row| {
                let (text, index) = input(row)?;
                text.split(char::from(u8::try_from(codes.at(row)).ok().filter(|&code| code > 0)?)).nth(index)
            });
        }
        let separators = args.strings(1);
        args.strict().strings(|row| {
            let (text, index) = input(row)?;
            match separators.at(row).as_bytes() {
                [] => text.split(char::is_whitespace).nth(index),
                &[byte] => nth_piece(text, byte, index),
                _ => text.split(separators.at(row)).nth(index),
            }
        })
    })
}
