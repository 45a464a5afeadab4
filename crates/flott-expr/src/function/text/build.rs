//! Functions that join, pad and rewrite strings.

use arrow::array::Array;
use arrow::compute::interleave;
use flott_runtime::Error;
use flott_table::types::{Kind, MAX_LENGTH, Type};
use memchr::memmem::Finder;

use super::rewriting;
use crate::Result;
use crate::expr::{Expr, Operand};
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("||", concat_operator),
    ("CONCAT", |call| concat(call, Kind::STRING)),
    ("CONCAT_WS", concat_with_separator),
    ("UPPER", |call| rewriting(call, same_type, write_in_case::<true>)),
    ("LOWER", |call| rewriting(call, same_type, write_in_case::<false>)),
    ("INITCAP", |call| rewriting(call, same_type, capitalise)),
    ("REVERSE", |call| rewriting(call, |_| Kind::STRING.nullable(), reverse)),
    ("LPAD", |call| pad(call, true)),
    ("RPAD", |call| pad(call, false)),
    ("REPEAT", repeat),
    ("REPLACE", replace),
    ("OVERLAY", overlay),
    ("TRANSLATE", translate),
    ("TRANSLATE3", translate),
    ("ELT", element),
];

const HIGH_BITS: u128 = u128::MAX / 255 * 0x80;

/// The longest string that a function builds from a count.
const MAX_BUILT_BYTES: usize = 1 << 30;

pub(super) fn check_size(bytes: usize) -> flott_runtime::Result<()> {
    if bytes > MAX_BUILT_BYTES {
        return Err(Error::bad_input(format_args!("a string of {bytes} bytes is over the limit of 1 GiB")));
    }
    Ok(())
}

fn same_type(call: &Call) -> Type {
    call.args[0].ty.clone()
}

/// The length of the first two arguments together.
fn joint_length(call: &Call) -> u32 {
    (0..2).map(|index| call.kind(index).length().unwrap_or(MAX_LENGTH)).sum::<u32>().min(MAX_LENGTH)
}

fn concat_operator(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Text], &[])?;
    let fixed = call.args.iter().all(|arg| matches!(arg.kind(), Kind::Char(_)));
    let kind = if fixed { Kind::Char(joint_length(&call)) } else { Kind::VarChar(joint_length(&call)) };
    concat(call, kind)
}

fn concat(mut call: Call, kind: Kind) -> Result<Expr> {
    call.arity(1..)?;
    call.expect_from(0, Param::Text)?;
    call.strict(kind, |args| {
        let parts: Vec<_> = (0..args.operands.len()).map(|index| args.strings(index)).collect();
        args.strict().text(|row, out| {
            out.extend(parts.iter().map(|part| part.at(row)));
            Some(())
        })
    })
}

fn concat_with_separator(mut call: Call) -> Result<Expr> {
    call.arity(1..)?;
    call.expect_from(0, Param::Text)?;
    call.strict(Kind::STRING, |args| {
        let separators = args.strings(0);
        let parts: Vec<_> = (1..args.operands.len()).map(|index| args.strings(index)).collect();
        args.every().text(|row, out| {
            out.extend(itertools::intersperse(
                parts.iter().filter_map(|part| part.get(row)),
                separators.get(row)?,
            ));
            Some(())
        })
    })
}

/// Unicode's tables are slow, so only characters beyond ASCII that may have another case go through them.
#[inline]
fn write_in_case<const UPPER: bool>(text: &str, out: &mut String) -> Option<()> {
    let (mut rest, mut copied) = (if text.is_ascii() { "" } else { text }, 0);
    while !rest.is_empty() {
        let chunks = rest.as_bytes().as_chunks::<16>().0.iter();
        let plain = 16 * chunks.take_while(|chunk| u128::from_le_bytes(**chunk) & HIGH_BITS == 0).count();
        let plain = plain + rest.as_bytes()[plain..].iter().take_while(|byte| byte.is_ascii()).count();
        let mut others = rest[plain..].chars();
        while let Some(character) = others.clone().next().filter(|character| !character.is_ascii()) {
            let start = text.len() - others.as_str().len();
            others.next();
            if if UPPER { character.is_uppercase() } else { character.is_lowercase() } {
                continue;
            }
            // Its lower case depends on the letters around it.
            if character == 'Σ' {
                *out = text.to_lowercase();
                return Some(());
            }
            out.push_str(&text[copied..start]);
            if UPPER {
                out.extend(character.to_uppercase())
            } else {
                out.extend(character.to_lowercase())
            }
            copied = start + character.len_utf8();
        }
        rest = others.as_str();
    }
    out.push_str(&text[copied..]);
    if UPPER {
        out.make_ascii_uppercase()
    } else {
        out.make_ascii_lowercase()
    }
    Some(())
}

/// A word is a run of ASCII letters and digits.
fn capitalise(text: &str, out: &mut String) -> Option<()> {
    let mut in_word = false;
    for character in text.chars() {
        out.push(if in_word { character.to_ascii_lowercase() } else { character.to_ascii_uppercase() });
        in_word = character.is_ascii_alphanumeric();
    }
    Some(())
}

fn reverse(text: &str, out: &mut String) -> Option<()> {
    out.extend(text.chars().rev());
    Some(())
}

/// Appends UTF-16, which is what padding and overlays count. Java writes half a pair as `?`.
fn write_units(out: &mut String, units: impl Iterator<Item = u16>) {
    out.extend(char::decode_utf16(units).map(|character| character.unwrap_or('?')));
}

fn pad(mut call: Call, before: bool) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Int, Param::Text], &[])?;
    call.strict(Kind::STRING, move |args| {
        let (texts, lengths, fillers) = (args.strings(0), args.numbers::<i32>(1), args.strings(2));
        args.strict().try_text(|row, out| {
            let (Ok(length), false) = (usize::try_from(lengths.at(row)), fillers.at(row).is_empty()) else {
                return Ok(None);
            };
            check_size(length)?;
            let kept = texts.at(row).encode_utf16().take(length);
            let padding = fillers.at(row).encode_utf16().cycle().take(length - kept.clone().count());
            if before {
                write_units(out, padding.chain(kept))
            } else {
                write_units(out, kept.chain(padding))
            }
            Ok(Some(()))
        })
    })
}

fn repeat(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Int], &[])?;
    call.strict(Kind::STRING, |args| {
        let (texts, counts) = (args.strings(0), args.numbers::<i32>(1));
        args.strict().try_strings(|row| {
            let (text, count) = (texts.at(row), counts.at(row).max(0) as usize);
            check_size(text.len() * count).map(|()| Some(text.repeat(count)))
        })
    })
}

fn replace(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text; 3], &[])?;
    call.strict(Kind::STRING, |args| {
        let (texts, old, new) = (args.strings(0), args.strings(1), args.strings(2));
        let mut finder = Finder::new("");
        args.strict().text(|row, out| {
            let (text, old, new, mut copied) = (texts.at(row), old.at(row), new.at(row), 0);
            if old.is_empty() {
                out.extend(itertools::intersperse(text.split(old), new));
                return Some(());
            } else if finder.needle() != old.as_bytes() {
                finder = Finder::new(old);
            }
            for start in finder.find_iter(text.as_bytes()) {
                out.extend([&text[copied..start], new]);
                copied = start + old.len();
            }
            out.push_str(&text[copied..]);
            Some(())
        })
    })
}

fn overlay(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Text, Param::Int], &[Param::Int])?;
    let kind = Kind::VarChar(joint_length(&call));
    call.strict(kind, |args| {
        let (texts, patches, starts) = (args.strings(0), args.strings(1), args.numbers::<i32>(2));
        let lengths = (args.operands.len() == 4).then(|| args.numbers::<i32>(3));
        args.strict().text(|row, out| {
            let (units, patch) = (texts.at(row).encode_utf16(), patches.at(row).encode_utf16());
            let (count, start) = (units.clone().count(), starts.at(row).max(0) as usize);
            if start == 0 || start > count {
                out.push_str(texts.at(row));
                return Some(());
            }
            let length = lengths
                .as_ref()
                .map_or_else(|| patch.clone().count(), |lengths| lengths.at(row).max(0) as usize);
            // Flink loses the rest if nothing is replaced, or if the rest is a single character.
            let resume = if length > 0 && start + length <= count { start + length - 1 } else { count };
            write_units(out, units.clone().take(start - 1).chain(patch).chain(units.skip(resume)));
            Some(())
        })
    })
}

fn translate(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text; 3], &[])?;
    let ty = Type::new(Kind::STRING, call.args[0].ty.nullable);
    call.returning(ty, |args| {
        let (texts, from, to) = (args.strings(0), args.strings(1), args.strings(2));
        args.every().text(|row, out| {
            let (from, to) = (from.get(row).unwrap_or(""), to.get(row).unwrap_or(""));
            let image = |character| {
                from.chars().position(|old| old == character).map_or(Some(character), |i| to.chars().nth(i))
            };
            out.extend(texts.get(row)?.chars().filter_map(image));
            Some(())
        })
    })
}

fn element(mut call: Call) -> Result<Expr> {
    call.arity(2..)?;
    call.expect_at(0, Param::Long)?;
    let choices = 1..call.args.len();
    let kind = call.unify(choices)?.kind;
    if kind.length().is_none() {
        return Err(call.mismatch("the choices must be character or binary strings"));
    }
    call.args.push(Expr::null(kind.clone()));
    call.returning(kind.nullable(), |args| {
        let (indices, choices): (_, &[Operand]) = (args.numbers::<i64>(0), &args.operands[1..]);
        let pick = |row| {
            let index = indices.get(row).filter(|index| (1..choices.len() as i64).contains(index));
            let choice = index.map_or(choices.len(), |index| index as usize) - 1;
            (choice, choices[choice].position(row))
        };
        let sources: Vec<&dyn Array> = choices.iter().map(|choice| choice.array.as_ref()).collect();
        interleave(&sources, &(0..args.rows).map(pick).collect::<Vec<_>>()).map_err(Error::internal)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn cases_agree_with_the_standard_library() {
        let (mut random, pieces) =
            (fastrand::Rng::with_seed(1), ["a", "Z", " ", "É", "ß", "İ", "Σ", "ǅ", "The Quick Brown Fox"]);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            check_cases(&text);
        }
        check_cases(&('\0'..='\u{1FFFF}').filter(|&character| character != 'Σ').collect::<String>());
    }

    #[track_caller]
    fn check_cases(text: &str) {
        let [mut lower, mut upper] = Default::default();
        super::write_in_case::<false>(text, &mut lower);
        super::write_in_case::<true>(text, &mut upper);
        assert_eq!([lower, upper], [text.to_lowercase(), text.to_uppercase()]);
    }
}
