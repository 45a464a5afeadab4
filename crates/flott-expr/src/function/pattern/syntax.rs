//! Rewrites Java's regular expressions in the syntax of `fancy_regex`.

use std::fmt::Write;

const LINE_ENDS: &str = r"\n\r\x{85}\x{2028}\x{2029}";
const HORIZONTAL_SPACE: &str = r"\x20\t\x{A0}\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}";

/// Why a pattern has no translation.
pub(super) enum PatternRefusal {
    /// Java refuses it too.
    Invalid,
    Unsupported(String),
}

type Translated<T = ()> = Result<T, PatternRefusal>;

/// With `plain_end`, `$` matches only at the very end, which needs no backtracking and is the same
/// for a text that does not end in a line end.
pub(super) fn translate(pattern: &str, plain_end: bool) -> Translated<String> {
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
        flags: String::new(),
        outer_flags: Vec::new(),
        classes: 0,
        plain_end,
    };
    while let Some(character) = translator.next() {
        translator.token(character)?;
    }
    Ok(translator.out)
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    /// The letters of the flags that are on.
    flags: String,
    outer_flags: Vec<String>,
    /// How many character classes are open.
    classes: usize,
    plain_end: bool,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The text before `end`, after which reading goes on.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    fn take(&mut self, bytes: usize) -> Translated<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(bytes).ok_or(PatternRefusal::Invalid)?;
        self.rest = rest;
        Ok(taken)
    }

    fn literal(&mut self, character: char) {
        // Without the flag `u`, Java ignores case in ASCII alone.
        let exact = !character.is_ascii()
            && self.classes == 0
            && self.flags.contains('i')
            && !self.flags.contains(['u', 'U']);
        let _ = match character {
            _ if character.is_ascii_alphabetic() => write!(self.out, "{character}"),
            _ if exact => write!(self.out, r"(?-i:\x{{{:X}}})", u32::from(character)),
            _ => write!(self.out, r"\x{{{:X}}}", u32::from(character)),
        };
    }

    fn class(&mut self, negated: bool, members: &str) {
        self.out.extend([if negated { "[^" } else { "[" }, members, "]"]);
    }

    fn token(&mut self, character: char) -> Translated {
        let (in_class, comments) = (self.classes > 0, self.flags.contains('x'));
        match character {
            '\\' => return self.escape(),
            '#' if comments => self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest),
            _ if comments && character.is_ascii_whitespace() => {}
            '[' => {
                self.classes += 1;
                let negated = self.eat("^");
                self.out.push_str(if negated { "[^" } else { "[" });
                if self.eat("]") {
                    self.literal(']');
                }
            }
            ']' if in_class => {
                self.classes -= 1;
                self.out.push(']');
            }
            '&' if in_class && self.eat("&") => self.out.push_str("&&"),
            '-' if in_class
                && !self.out.ends_with(['[', '^', ']', '-'])
                && !self.rest.starts_with([']', '[']) =>
            {
                self.out.push('-')
            }
            _ if in_class => self.literal(character),
            '(' => return self.group(),
            ')' => {
                self.flags = self.outer_flags.pop().ok_or(PatternRefusal::Invalid)?;
                self.out.push(')');
            }
            '{' => {
                let bounds = self.until("}").filter(|bounds| {
                    bounds.starts_with(|first: char| first.is_ascii_digit())
                        && bounds.replacen(',', "", 1).bytes().all(|byte| byte.is_ascii_digit())
                });
                self.out.extend(["{", bounds.ok_or(PatternRefusal::Invalid)?, "}"]);
            }
            '.' if self.flags.contains('s') => self.out.push_str("(?s:.)"),
            '.' => self.class(true, if self.flags.contains('d') { r"\n" } else { LINE_ENDS }),
            '^' if self.flags.contains('m') => {
                self.out.push_str(&format!(r"(?:\A|(?<=[{LINE_ENDS}])(?!(?<=\r)\n))(?!\z)"))
            }
            '$' if self.flags.contains('m') => {
                self.out.push_str(&format!(r"(?:\z|(?=[{LINE_ENDS}])(?!(?<=\r)\n))"))
            }
            '$' => self.end_of_last_line(),
            '^' | '|' | '*' | '+' | '?' => self.out.push(character),
            _ => self.literal(character),
        }
        Ok(())
    }

    fn end_of_last_line(&mut self) {
        match self.plain_end {
            true => self.out.push_str(r"\z"),
            false => self.out.push_str(&format!(r"(?=(?:\r\n|[{LINE_ENDS}])?\z)(?!(?<=\r)\n)")),
        }
    }

    fn group(&mut self) -> Translated {
        self.outer_flags.push(self.flags.clone());
        if let Some(opening) = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|opening| self.eat(opening))
        {
            self.out.extend(["(", opening]);
        } else if self.eat("?<") {
            let name =
                self.until(">").filter(|name| name.chars().all(|letter| letter.is_ascii_alphanumeric()));
            // The name is kept only where a back reference needs it: names and numbers cannot be mixed.
            match name.ok_or(PatternRefusal::Invalid)? {
                name if self.rest.contains(r"\k<") => self.out.extend(["(?<", name, ">"]),
                _ => self.out.push('('),
            }
        } else if self.eat("?") {
            return self.set_flags();
        } else {
            self.out.push('(');
        }
        Ok(())
    }

    /// After `(?`. Only `i` is passed on: the translation itself applies the others.
    fn set_flags(&mut self) -> Translated {
        let mut on = true;
        loop {
            match self.next().ok_or(PatternRefusal::Invalid)? {
                '-' => on = false,
                flag if "idmsuxU".contains(flag) && on => self.flags.push(flag),
                flag if "idmsuxU".contains(flag) => self.flags.retain(|other| other != flag),
                end @ (':' | ')') => {
                    if end == ')' {
                        self.outer_flags.pop();
                    }
                    self.out.push_str(if self.flags.contains('i') { "(?i" } else { "(?-i" });
                    self.out.push(end);
                    return Ok(());
                }
                _ => return Err(PatternRefusal::Invalid),
            }
        }
    }

    fn escape(&mut self) -> Translated {
        let letter = self.next().ok_or(PatternRefusal::Invalid)?;
        let (negated, unicode, in_class) =
            (letter.is_ascii_uppercase(), self.flags.contains('U'), self.classes > 0);
        match letter {
            'd' | 'D' | 'w' | 'W' | 's' | 'S' if unicode => self.class(false, &format!(r"\{letter}")),
            'd' | 'D' => self.class(negated, "0-9"),
            'w' | 'W' => self.class(negated, "0-9A-Za-z_"),
            's' | 'S' => self.class(negated, r"\x20\t-\r"),
            'h' | 'H' => self.class(negated, HORIZONTAL_SPACE),
            'v' | 'V' => self.class(negated, &format!(r"{LINE_ENDS}\x0B\x0C")),
            'p' | 'P' => {
                let name = if self.eat("{") {
                    self.until("}").ok_or(PatternRefusal::Invalid)?
                } else {
                    self.take(1)?
                };
                self.class(negated, &property(name)?);
            }
            'Q' => {
                let quoted = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                quoted.chars().for_each(|character| self.literal(character));
            }
            'R' if !in_class => self.out.push_str(&format!(r"(?:\r\n|[{LINE_ENDS}\x0B\x0C])")),
            'Z' if !in_class => self.end_of_last_line(),
            'b' | 'B' | 'A' | 'z' | 'G' | '1'..='9' if !in_class => self.out.extend(['\\', letter]),
            'k' if !in_class && self.eat("<") => {
                let name = self.until(">").ok_or(PatternRefusal::Invalid)?;
                self.out.extend([r"\k<", name, ">"]);
            }
            'X' | 'N' => return Err(PatternRefusal::Unsupported(format!(r"\{letter}"))),
            _ => {
                let code = self.escaped_code(letter)?;
                self.literal(
                    char::from_u32(code)
                        .ok_or_else(|| PatternRefusal::Unsupported("half of a surrogate pair".into()))?,
                );
            }
        }
        Ok(())
    }

    fn escaped_code(&mut self, letter: char) -> Translated<u32> {
        let number =
            |digits: &str, radix| u32::from_str_radix(digits, radix).map_err(|_| PatternRefusal::Invalid);
        match letter {
            'a' => Ok(0x07),
            't' => Ok(0x09),
            'n' => Ok(0x0A),
            'f' => Ok(0x0C),
            'r' => Ok(0x0D),
            'e' => Ok(0x1B),
            'c' => self.next().map(|control| u32::from(control) ^ 64).ok_or(PatternRefusal::Invalid),
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                number(
                    self.take(
                        self.rest.bytes().take(most).take_while(|byte| matches!(byte, b'0'..=b'7')).count(),
                    )?,
                    8,
                )
            }
            'x' if self.eat("{") => number(self.until("}").ok_or(PatternRefusal::Invalid)?, 16),
            'x' => number(self.take(2)?, 16),
            'u' => match number(self.take(4)?, 16)? {
                high @ 0xD800..0xDC00 if self.eat(r"\u") => {
                    Ok(0x10000 + ((high & 0x3FF) << 10) + (number(self.take(4)?, 16)? & 0x3FF))
                }
                code => Ok(code),
            },
            _ if letter.is_ascii_alphanumeric() => Err(PatternRefusal::Invalid),
            _ => Ok(letter.into()),
        }
    }
}

/// The members of the class `\p{name}`.
fn property(name: &str) -> Translated<String> {
    const POSIX: [&str; 13] = [
        "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl",
        "XDigit", "Space",
    ];
    Ok(match name {
        _ if POSIX.contains(&name) => format!("[:{}:]", name.to_lowercase()),
        "javaLowerCase" => r"\p{Lowercase}".into(),
        "javaUpperCase" => r"\p{Uppercase}".into(),
        "javaDigit" | "IsDigit" => r"\p{Nd}".into(),
        "javaLetter" => r"\p{L}".into(),
        "javaLetterOrDigit" => r"\p{L}\p{Nd}".into(),
        "javaWhitespace" => r"\t-\r\x1C-\x1F[\p{Z}&&[^\x{A0}\x{2007}\x{202F}]]".into(),
        _ if ["In", "java", "block=", "blk="].iter().any(|prefix| name.starts_with(prefix)) => {
            return Err(PatternRefusal::Unsupported(format!(r"\p{{{name}}}")));
        }
        _ => format!(r"\p{{{}}}", name.strip_prefix("Is").unwrap_or(name)),
    })
}
