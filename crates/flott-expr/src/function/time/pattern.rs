//! Java's patterns for dates and times, such as `yyyy-MM-dd HH:mm`.

use flott_runtime::{Error, Result};

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// Flink's functions use both of Java's dialects, which differ in some letters and in how strictly they parse.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// `java.time.format.DateTimeFormatter`.
    Modern,
    /// `java.text.SimpleDateFormat`.
    Legacy,
}

pub(super) enum Item {
    Text(String),
    /// A letter, and how often it is repeated.
    Field(char, usize),
    /// The start of a section that a parser may find missing.
    Open,
    Close,
}

pub(super) struct Pattern {
    pub items: Vec<Item>,
    pub dialect: Dialect,
}

impl Pattern {
    /// The error is `Unsupported` if Java has the letter, and otherwise `BadInput`.
    pub(super) fn compile(pattern: &str, dialect: Dialect) -> Result<Pattern> {
        let invalid = |reason: &str| {
            Error::bad_input(format_args!("the date pattern '{pattern}' is not valid: {reason}"))
        };
        let modern = dialect == Dialect::Modern;
        let (mut items, mut characters) = (Vec::new(), pattern.chars().peekable());
        let (mut quoted, mut depth) = (false, 0_usize);
        while let Some(character) = characters.next() {
            match character {
                '\'' if characters.next_if_eq(&'\'').is_none() => quoted = !quoted,
                letter if letter.is_ascii_alphabetic() && !quoted => {
                    let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&letter)).count();
                    if modern && "BgOpv".contains(letter) {
                        return Err(Error::unsupported(format_args!(
                            "the letter {letter} of the date pattern '{pattern}' is not supported"
                        )));
                    }
                    if count > most_repeats(letter, dialect) || (letter, count) == ('V', 1) {
                        return Err(invalid(&format!(
                            "Java has no field {}",
                            String::from(letter).repeat(count)
                        )));
                    }
                    items.push(Item::Field(letter, count));
                }
                '[' if modern && !quoted => {
                    depth += 1;
                    items.push(Item::Open);
                }
                ']' if modern && !quoted => {
                    depth = depth.checked_sub(1).ok_or_else(|| invalid("a ] has no ["))?;
                    items.push(Item::Close);
                }
                '{' | '}' | '#' if modern && !quoted => return Err(invalid("{, } and # are reserved")),
                _ => match items.last_mut() {
                    Some(Item::Text(text)) => text.push(character),
                    _ => items.push(Item::Text(character.into())),
                },
            }
        }
        items.extend((0..depth).map(|_| Item::Close));
        if quoted { Err(invalid("a quote is not closed")) } else { Ok(Pattern { items, dialect }) }
    }
}

fn most_repeats(letter: char, dialect: Dialect) -> usize {
    match (dialect, letter) {
        (Dialect::Legacy, 'X') => 3,
        (Dialect::Legacy, _) if "GyYMLwWDdFEuaHkKhmsSzZ".contains(letter) => usize::MAX,
        (Dialect::Legacy, _) => 0,
        (_, 'a' | 'F' | 'W') => 1,
        (_, 'd' | 'H' | 'k' | 'K' | 'h' | 'm' | 's' | 'w' | 'V') => 2,
        (_, 'D') => 3,
        (_, 'z') => 4,
        (_, 'G' | 'M' | 'L' | 'Q' | 'q' | 'E' | 'e' | 'c' | 'X' | 'x' | 'Z') => 5,
        (_, 'S') => 9,
        (_, 'y' | 'u' | 'Y' | 'n' | 'N' | 'A') => 19,
        _ => 0,
    }
}
