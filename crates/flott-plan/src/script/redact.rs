//! Takes comments and secrets out of SQL.
//!
//! Errors quote scripts that do not parse, so this works on tokens. Among options, after `WITH (`, `SET` or
//! `OPTIONS(`, only keys and harmless values are shown, and whatever does not fit `key = value` is masked. Anywhere
//! else a string is shown, unless it stands like an option's value, but never a URL's login or parameters. The
//! arguments of a connector's function are treated like options.

use std::ops::Range;

use flott_runtime::{MASK, is_secret, masked, scrubbed};

use super::scan::{Kind, Piece, pieces};

/// Hints whose pairs are about tables and times.
const HARMLESS_HINTS: [&str; 2] = ["STATE_TTL", "LOOKUP"];

/// Table functions whose arguments are a connector's options.
const CONNECTOR_FUNCTIONS: [&str; 3] = ["jdbc", "kafka", "iceberg_scan"];

/// SQL as it may be shown.
pub struct Redaction<'a> {
    sql: &'a str,
    /// In order, each with what stands in its place.
    hidden: Vec<(Range<usize>, String)>,
    masks_a_value: bool,
    is_certain: bool,
}

impl<'a> Redaction<'a> {
    /// Finds what to hide.
    pub fn of(sql: &'a str) -> Self {
        let mut redaction = Self { sql, hidden: Vec::new(), masks_a_value: false, is_certain: true };
        let mut tokens = Vec::new();
        redaction.drop_comments(0..sql.len(), &mut tokens);
        let mut at = 0;
        while at < tokens.len() {
            at = match tokens[..at] {
                [.., word, open]
                    if open.is("(") && ["WITH", "SET", "OPTIONS"].iter().any(|start| word.is(start)) =>
                {
                    redaction.options(&tokens, at, &[",", ")", ";"])
                }
                [.., word, open]
                    if open.is("(")
                        && CONNECTOR_FUNCTIONS.iter().any(|name| word.value().eq_ignore_ascii_case(name))
                        && starts_arguments(&tokens[at..]) =>
                {
                    redaction.arguments(&tokens, at)
                }
                [set] if set.is("SET") => redaction.options(&tokens, at, &[";"]),
                [.., end, set] if end.is(";") && set.is("SET") => redaction.options(&tokens, at, &[";"]),
                _ => at,
            };
            if tokens.get(at).is_some_and(|token| token.kind == Kind::Text) {
                redaction.string(&tokens[..at], tokens[at]);
            } else if let (Some(value), Some(key)) = (tokens.get(at), parameter(&tokens[..at]))
                && is_secret(&key.value())
            {
                redaction.replace(&[*value], value.text, MASK.to_owned());
            }
            at += 1;
        }
        redaction.hidden.sort_by_key(|(range, _)| range.start);
        redaction
    }

    /// All of the text.
    pub fn text(&self) -> String {
        self.part(0..self.sql.len())
    }

    /// What stands for these bytes.
    pub fn part(&self, bytes: Range<usize>) -> String {
        let (mut text, mut copied) = (String::new(), bytes.start);
        for (range, shown) in
            self.hidden.iter().filter(|(range, _)| range.end > bytes.start && range.start < bytes.end)
        {
            if range.start >= copied {
                text.extend([&self.sql[copied..range.start], shown]);
            }
            copied = range.end.min(bytes.end).max(copied);
        }
        text + &self.sql[copied..bytes.end]
    }

    /// What stands for a token, which may lie inside something that is masked.
    pub(crate) fn token(&self, bytes: Range<usize>) -> String {
        Some(self.part(bytes)).filter(|shown| !shown.is_empty()).unwrap_or_else(|| MASK.to_owned())
    }

    /// Whether more than comments is hidden.
    pub fn masks_a_value(&self) -> bool {
        self.masks_a_value
    }

    /// False if a quote is not closed, since strings and the text between them may then have changed places.
    pub fn is_certain(&self) -> bool {
        self.is_certain
    }

    /// Hides the comments in a part of the text, and gives its tokens with those of its hints.
    fn drop_comments(&mut self, part: Range<usize>, tokens: &mut Vec<Piece<'a>>) {
        for piece in pieces(&self.sql[part.clone()]) {
            let piece = Piece { start: part.start + piece.start, ..piece };
            match piece.kind {
                Kind::Space => {}
                Kind::Comment if piece.text.starts_with("/*+") && !piece.open => {
                    self.drop_comments(piece.start + 3..piece.end() - 2, tokens);
                }
                Kind::Comment if piece.text.starts_with("--") => {
                    let before = self.sql[..piece.start].trim_end_matches([' ', '\t']);
                    let start = before.strip_suffix('\n').unwrap_or(before).len();
                    self.hidden.push((start..piece.end(), String::new()));
                }
                Kind::Comment => self.hidden.push((piece.start..piece.end(), " ".to_owned())),
                _ => {
                    self.is_certain &= !piece.open;
                    tokens.push(piece);
                }
            }
        }
    }

    /// Goes through the options that start at `at`, and says where they end.
    fn options(&mut self, tokens: &[Piece<'_>], mut at: usize, separators: &[&str]) -> usize {
        let separates = |token: &Piece<'_>| separators.iter().any(|separator| token.is(separator));
        let mut follows_a_value = false;
        while let Some(first) = tokens.get(at).filter(|token| token.is(",") || !separates(token)) {
            if first.is(",") {
                (at, follows_a_value) = (at + 1, false);
                continue;
            }
            let key = run(&tokens[at..], |last, next| {
                last.end() == next.start && !next.is("=") && !separates(next)
            });
            let (name, rest) = (self.spelled(key), &tokens[at + key.len()..]);
            let is_key = !name.contains(|ch: char| ch.is_whitespace() || ch == '=');
            match rest {
                [equals, first, ..] if is_key && equals.is("=") && !separates(first) => {
                    // Without quotes a value may have several words, as in `10 s`.
                    let value = run(&rest[1..], |last, next| {
                        let gap = &self.sql[last.end()..next.start];
                        !separates(next)
                            && (gap.is_empty() || first.kind != Kind::Text && !gap.contains('\n'))
                    });
                    let is_plain = value.len() == 1 || value.iter().all(|token| token.kind != Kind::Text);
                    let written = self.spelled(value);
                    self.replace(
                        value,
                        &written,
                        if is_plain { masked(&name, &written) } else { MASK.to_owned() },
                    );
                    (at, follows_a_value) = (at + key.len() + 1 + value.len(), true);
                }
                // What should have ended the options is missing.
                _ if follows_a_value && first.kind == Kind::Word => break,
                _ => {
                    // A key that is known to be harmless is no secret itself.
                    if !matches!(key, [only] if only.kind == Kind::Symbol) && masked(&name, "value") == MASK {
                        self.replace(key, &name, MASK.to_owned());
                    }
                    at += key.len();
                }
            }
        }
        at
    }

    /// Goes through the arguments of a connector's function that start at `start`, and says where they end.
    fn arguments(&mut self, tokens: &[Piece<'_>], start: usize) -> usize {
        let mut depth = 0;
        let is_inside = |token: &&Piece<'_>| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth >= 0 && !token.is(";")
        };
        let end = start + tokens[start..].iter().take_while(is_inside).count();
        for (position, argument) in tokens[start..end].split(|token| token.is(",")).enumerate() {
            let signs = argument.iter().skip(1).take_while(|token| is_sign(token)).count();
            match argument {
                [] => {}
                [subject] if position == 0 && subject.kind == Kind::Text => self.string(&[], *subject),
                [key, rest @ ..] if signs > 0 && signs < rest.len() => {
                    let (value, written) = (&rest[signs..], self.spelled(&rest[signs..]));
                    let shown =
                        if value.len() == 1 { masked(&key.value(), &written) } else { MASK.to_owned() };
                    self.replace(value, &written, shown);
                }
                _ => self.replace(argument, "", MASK.to_owned()),
            }
        }
        end
    }

    /// A string that is not among options.
    fn string(&mut self, before: &[Piece<'_>], string: Piece<'_>) {
        let is_in_harmless_hint = || {
            let call = before.iter().rposition(|token| token.is("(")).and_then(|open| before[..open].last());
            call.is_some_and(|name| HARMLESS_HINTS.iter().any(|hint| name.is(hint)))
        };
        let value = string.value();
        let shown = match before {
            [.., key, _, _] if parameter(before).is_some() => masked(&key.value(), &value),
            [.., key, equals] if equals.is("=") && key.kind == Kind::Text && !is_in_harmless_hint() => {
                masked(&key.value(), &value)
            }
            [.., key, equals] if equals.is("=") && is_secret(&key.value()) => masked(&key.value(), &value),
            _ if value.contains("://") => {
                let quoted = scrubbed(&format!("'{value}'"));
                quoted.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')).unwrap_or(MASK).to_owned()
            }
            _ => return,
        };
        self.replace(&[string], &value, shown);
    }

    /// What one or more tokens say, without quotes.
    fn spelled(&self, tokens: &[Piece<'_>]) -> String {
        match tokens {
            [only] => only.value(),
            _ => self.sql[span(tokens)].trim_matches('"').to_owned(),
        }
    }

    fn replace(&mut self, tokens: &[Piece<'_>], written: &str, shown: String) {
        if shown != written {
            let shown = match tokens[0].kind {
                Kind::Text => format!("'{}'", shown.replace('\'', "''")),
                _ => shown,
            };
            self.hidden.push((span(tokens), shown));
            self.masks_a_value = true;
        }
    }
}

/// The name that these tokens end with, if `=>` or another dialect's `:=` follows it.
fn parameter<'t, 'a>(tokens: &'t [Piece<'a>]) -> Option<&'t Piece<'a>> {
    let [.., name, first, second] = tokens else { return None };
    matches!((first.text, second.text), ("=", ">") | (":", "=")).then_some(name)
}

fn is_sign(token: &Piece<'_>) -> bool {
    matches!(token.text, "=" | ">" | ":")
}

/// As against the columns of a table that has a function's name.
fn starts_arguments(tokens: &[Piece<'_>]) -> bool {
    tokens.first().is_some_and(|first| first.kind == Kind::Text || first.is("\""))
        || tokens.get(1).is_some_and(is_sign)
}

/// The first token, and each further one for as long as it `goes_on` from the last.
fn run<'t, 'a>(
    tokens: &'t [Piece<'a>],
    goes_on: impl FnMut(&Piece<'a>, &Piece<'a>) -> bool,
) -> &'t [Piece<'a>] {
    tokens.chunk_by(goes_on).next().unwrap_or_default()
}

fn span(tokens: &[Piece<'_>]) -> Range<usize> {
    tokens[0].start..tokens[tokens.len() - 1].end()
}
