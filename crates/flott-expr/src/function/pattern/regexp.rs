//! The `REGEXP` functions. As in Flink, a pattern that is not valid gives `NULL`, or `FALSE` from `REGEXP`.

use std::sync::Arc;

use arrow::array::{ListBuilder, StringViewBuilder};
use flott_table::types::Kind;

use super::JavaRegex;
use crate::Result;
use crate::expr::Expr;
use crate::function::prepared::PreparedArgument;
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("REGEXP", regexp),
    ("REGEXP_COUNT", |call| counting(call, count)),
    ("REGEXP_INSTR", |call| counting(call, first_position)),
    ("REGEXP_EXTRACT", extract),
    ("REGEXP_SUBSTR", |call| call.arity(2..=2).and_then(|()| extract(call))),
    ("REGEXP_EXTRACT_ALL", extract_all),
    ("REGEXP_REPLACE", replace),
];

fn regexp(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Text], &[])?;
    let pattern =
        PreparedArgument::new(
            &call,
            1,
            |text| if text.is_empty() { Ok(None) } else { JavaRegex::compile(text) },
        )?;
    call.strict(Kind::Boolean, move |args| {
        let (texts, mut patterns) = (args.strings(0), pattern.reader(args));
        args.strict().try_map(|row| {
            patterns.at(row)?.as_ref().map_or(Ok(false), |regex| regex.is_match(texts.at(row))).map(Some)
        })
    })
}

fn count(regex: &JavaRegex, text: &str) -> flott_runtime::Result<i32> {
    regex.matches(text, 0).map(|found| found.map(|_| 1)).sum()
}

fn first_position(regex: &JavaRegex, text: &str) -> flott_runtime::Result<i32> {
    let first = regex.matches(text, 0).next().transpose()?;
    Ok(first.map_or(0, |(whole, _)| text[..whole.start].encode_utf16().count() as i32 + 1))
}

fn counting(mut call: Call, number: fn(&JavaRegex, &str) -> flott_runtime::Result<i32>) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Text], &[])?;
    let pattern = PreparedArgument::new(&call, 1, JavaRegex::compile)?;
    call.returning(Kind::Int.nullable(), move |args| {
        let (texts, mut patterns) = (args.strings(0), pattern.reader(args));
        args.strict()
            .try_map(|row| patterns.at(row)?.as_ref().map(|regex| number(regex, texts.at(row))).transpose())
    })
}

/// Checks the arguments of a function that takes a group's number, and prepares its pattern.
fn with_group(call: &mut Call, default: i64) -> Result<PreparedArgument<Option<JavaRegex>>> {
    call.expect(&[Param::Text, Param::Text], &[Param::Long])?;
    call.default_to(2, Expr::integer(default));
    call.coerce(2, &Kind::BigInt);
    PreparedArgument::new(call, 1, JavaRegex::compile)
}

fn having_group(regex: Option<&JavaRegex>, group: i64) -> Option<(&JavaRegex, usize)> {
    regex.zip(usize::try_from(group).ok()).filter(|(regex, group)| *group < regex.groups())
}

fn extract(mut call: Call) -> Result<Expr> {
    let pattern = with_group(&mut call, 0)?;
    call.returning(Kind::STRING.nullable(), move |args| {
        let (texts, mut patterns, groups) = (args.strings(0), pattern.reader(args), args.numbers::<i64>(2));
        let mut scratch = None;
        args.strict().try_strings(|row| {
            scratch.take_if(|_| pattern.constant().is_none());
            let Some((regex, group)) = having_group(patterns.at(row)?.as_ref(), groups.at(row)) else {
                return Ok(None);
            };
            regex.first_group(texts.at(row), group, &mut scratch)
        })
    })
}

fn extract_all(mut call: Call) -> Result<Expr> {
    let pattern = with_group(&mut call, 1)?;
    call.returning(Kind::array(Kind::STRING.nullable()).nullable(), move |args| {
        let (texts, mut patterns, groups) = (args.strings(0), pattern.reader(args), args.numbers::<i64>(2));
        let (nulls, mut lists) = (args.strict().into_nulls(), ListBuilder::new(StringViewBuilder::new()));
        for row in 0..args.rows {
            let given = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            let search = if given { having_group(patterns.at(row)?.as_ref(), groups.at(row)) } else { None };
            for found in search.into_iter().flat_map(|(regex, group)| regex.matches(texts.at(row), group)) {
                lists.values().append_option(found?.1);
            }
            lists.append(search.is_some());
        }
        Ok(Arc::new(lists.finish()))
    })
}

/// The replacement is plain text: Flink quotes it, so `$1` is no group.
fn replace(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text; 3], &[])?;
    let pattern = PreparedArgument::new(&call, 1, JavaRegex::compile)?;
    call.strict(Kind::STRING, move |args| {
        let (texts, mut patterns, replacements) = (args.strings(0), pattern.reader(args), args.strings(2));
        args.strict().try_text(|row, out| {
            let Some(regex) = patterns.at(row)? else { return Ok(None) };
            let (text, mut copied) = (texts.at(row), 0);
            for found in regex.matches(text, 0) {
                let (whole, _) = found?;
                out.extend([&text[copied..whole.start], replacements.at(row)]);
                copied = whole.end;
            }
            out.push_str(&text[copied..]);
            Ok(Some(()))
        })
    })
}
