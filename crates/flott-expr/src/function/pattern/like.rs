//! `LIKE` and `SIMILAR TO`. Neither has an escape character unless one is given.

use flott_runtime::Error;
use flott_table::types::Kind;
use memchr::memmem::Finder;

use super::JavaRegex;
use crate::Result;
use crate::expr::Expr;
use crate::function::prepared::PreparedArgument;
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family =
    &[("LIKE", |call| matching(call, like)), ("SIMILAR TO", |call| matching(call, similar))];

enum LikeMatcher {
    Equal(String),
    Parts(LikeParts),
    Regex(Box<JavaRegex>),
}

/// Plain text with a `%` between each two parts.
struct LikeParts {
    prefix: String,
    middle: Vec<Finder<'static>>,
    suffix: String,
}

impl LikeParts {
    /// The ends are short and mostly differ at once, so they are compared here and not by a call.
    #[inline(always)]
    fn is_match(&self, text: &[u8]) -> bool {
        let Some(end) = text.len().checked_sub(self.suffix.len()).filter(|&end| end >= self.prefix.len())
        else {
            return false;
        };
        let starts_with = |text: &[u8], part: &str| text.iter().zip(part.as_bytes()).all(|(a, b)| a == b);
        let after =
            |from: usize, part: &Finder| Some(from + part.find(&text[from..end])? + part.needle().len());
        starts_with(text, &self.prefix)
            && starts_with(&text[end..], &self.suffix)
            && self.middle.iter().try_fold(self.prefix.len(), after).is_some()
    }
}

impl LikeMatcher {
    fn regex(translated: &str, pattern: &str) -> flott_runtime::Result<LikeMatcher> {
        let regex = JavaRegex::compile(&format!(r"\A(?:{translated})\z"))?;
        regex
            .map(|regex| LikeMatcher::Regex(Box::new(regex)))
            .ok_or_else(|| invalid(pattern, "it is no regular expression"))
    }

    #[inline]
    fn is_match(&self, text: &str) -> flott_runtime::Result<bool> {
        match self {
            LikeMatcher::Equal(whole) => Ok(text == whole),
            LikeMatcher::Parts(parts) => Ok(parts.is_match(text.as_bytes())),
            LikeMatcher::Regex(regex) => regex.is_match(text),
        }
    }
}

fn invalid(pattern: &str, reason: &str) -> Error {
    Error::bad_input(format_args!("the pattern '{pattern}' is not valid: {reason}"))
}

/// Each character, with whether it was escaped. Only the escape itself and the `special` ones can be.
fn unescape(pattern: &str, escape: Option<char>, special: &str) -> flott_runtime::Result<Vec<(char, bool)>> {
    let mut characters = pattern.chars();
    let next = || {
        let character = characters.next()?;
        if Some(character) != escape {
            return Some(Ok((character, false)));
        }
        let escaped = characters.next().filter(|&next| next == character || special.contains(next));
        Some(
            escaped
                .map(|escaped| (escaped, true))
                .ok_or_else(|| invalid(pattern, "it has an invalid escape sequence")),
        )
    };
    std::iter::from_fn(next).collect()
}

fn to_regex((character, escaped): (char, bool)) -> String {
    match character {
        '%' if !escaped => "(?s:.*)".into(),
        '_' if !escaped => ".".into(),
        _ if character.is_ascii_punctuation() => format!(r"\{character}"),
        _ => character.into(),
    }
}

fn like(pattern: &str, escape: Option<char>) -> flott_runtime::Result<LikeMatcher> {
    let characters = unescape(pattern, escape, "%_")?;
    if characters.contains(&('_', false)) {
        return LikeMatcher::regex(&characters.into_iter().map(to_regex).collect::<String>(), pattern);
    }
    let mut parts = characters
        .split(|&next| next == ('%', false))
        .map(|part| part.iter().map(|next| next.0).collect::<String>());
    let prefix = parts.next().unwrap_or_default();
    Ok(match parts.next_back() {
        Some(suffix) => LikeMatcher::Parts(LikeParts {
            prefix,
            suffix,
            middle: parts.map(|part| Finder::new(&part).into_owned()).collect(),
        }),
        None => LikeMatcher::Equal(prefix),
    })
}

fn similar(pattern: &str, escape: Option<char>) -> flott_runtime::Result<LikeMatcher> {
    const OPERATORS: &str = "[]()|^-+*?{}.,:";
    let translate = |(character, escaped): (char, bool)| match OPERATORS.contains(character) && !escaped {
        true => String::from(character),
        false => to_regex((character, escaped)),
    };
    let mut regex: String = unescape(pattern, escape, "[]()|^-+*_%?{}")?.into_iter().map(translate).collect();
    let classes = [
        ("alpha", r"\p{Alpha}"),
        ("upper", r"\p{Upper}"),
        ("lower", r"\p{Lower}"),
        ("digit", r"\d"),
        ("space", " "),
        ("whitespace", r"\s"),
        ("alnum", r"\p{Alnum}"),
    ];
    for (name, members) in classes {
        regex = regex
            .replace(&format!("[:{name}:]"), members)
            .replace(&format!("[:{}:]", name.to_uppercase()), members);
    }
    LikeMatcher::regex(&regex, pattern)
}

fn matching(
    mut call: Call,
    compile: fn(&str, Option<char>) -> flott_runtime::Result<LikeMatcher>,
) -> Result<Expr> {
    call.expect(&[Param::Text, Param::Text], &[Param::Text])?;
    if call.args.len() == 3 && call.constant_text(2).is_none() {
        return call.strict(Kind::Boolean, move |args| {
            let (texts, patterns, escapes) = (args.strings(0), args.strings(1), args.strings(2));
            args.strict().try_map(|row| {
                compile(patterns.at(row), escape_of(escapes.at(row))?)?.is_match(texts.at(row)).map(Some)
            })
        });
    }
    let escape = escape_of(&call.constant_text(2).unwrap_or_default()).map_err(crate::Error::invalid)?;
    let matcher = PreparedArgument::new(&call, 1, move |pattern| compile(pattern, escape))?;
    call.strict(Kind::Boolean, move |args| {
        let (texts, mut matchers) = (args.strings(0), matcher.reader(args));
        if let Some(LikeMatcher::Parts(parts)) = matcher.constant() {
            return args.strict().total(|row| parts.is_match(texts.at(row).as_bytes()));
        }
        args.strict().try_map(|row| matchers.at(row)?.is_match(texts.at(row)).map(Some))
    })
}

fn escape_of(text: &str) -> flott_runtime::Result<Option<char>> {
    itertools::Itertools::at_most_one(text.chars())
        .map_err(|_| Error::bad_input(format_args!("the escape must be one character, not '{text}'")))
}
