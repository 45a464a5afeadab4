//! The parser of JSON paths.

use super::document::Json;
use super::filter::{JsonPathFilter, OPERATORS, Test};
use super::path::{Path, PathStep};

enum Failure {
    Malformed,
    Unsupported(String),
}

type Parsed<T> = Result<T, Failure>;

/// Parses `[lax | strict] $...`.
///
/// # Errors
/// Describes syntax that is not supported.
pub(super) fn parse(text: &str) -> Result<Path, String> {
    let text = text.trim();
    let (lax, text) = match text.split_once(char::is_whitespace) {
        Some((mode, rest)) if mode.eq_ignore_ascii_case("lax") => (true, rest.trim_start()),
        Some((mode, rest)) if mode.eq_ignore_ascii_case("strict") => (false, rest.trim_start()),
        _ => (false, text),
    };
    let text = text.strip_prefix(['$', '@']).map_or_else(|| format!(".{text}"), str::to_owned);
    // Flink's library stops before a bracket that ends the path.
    let mut parser = Parser { rest: text.strip_suffix('[').unwrap_or(&text), in_filter: false };
    match parser.steps() {
        Ok(steps) => Ok(Path { lax, steps: parser.rest.is_empty().then_some(steps) }),
        Err(Failure::Malformed) => Ok(Path { lax, steps: None }),
        Err(Failure::Unsupported(what)) => Err(what),
    }
}

fn unsupported_filter() -> Failure {
    Failure::Unsupported("a filter that does more than compare `@` with constants".to_owned())
}

struct Parser<'a> {
    rest: &'a str,
    in_filter: bool,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|next| !belongs(next)).unwrap_or(self.rest.len()));
        taken
    }

    fn steps(&mut self) -> Parsed<Vec<PathStep>> {
        let mut steps = Vec::new();
        while self.rest.starts_with(['.', '[']) {
            if self.eat("..") {
                steps.push(PathStep::Descend);
            } else {
                self.eat(".");
            }
            steps.push(if self.eat("[") { self.bracketed()? } else { self.named()? });
        }
        Ok(steps)
    }

    fn named(&mut self) -> Parsed<PathStep> {
        let ends = if self.in_filter { ".[( )=!<>&|" } else { ".[( " };
        match self.take_while(|next| !ends.contains(next)) {
            "" => Err(Failure::Malformed),
            "*" => Ok(PathStep::Wildcard),
            "length" | "size" if self.eat("()") => Ok(PathStep::Length),
            name if self.rest.starts_with('(') => Err(Failure::Unsupported(format!("the function {name}()"))),
            name => Ok(PathStep::Members(vec![name.to_owned()])),
        }
    }

    fn bracketed(&mut self) -> Parsed<PathStep> {
        let step = if self.eat("*") {
            PathStep::Wildcard
        } else if self.eat("?(") {
            PathStep::Filter(self.filter()?)
        } else if self.rest.trim_start().starts_with(['\'', '"']) {
            let mut names = vec![self.string()?];
            while self.eat(",") {
                names.push(self.string()?);
            }
            PathStep::Members(names)
        } else {
            let text = self.take_while(|next| next != ']');
            let index =
                |text: &str| text.trim().parse::<i32>().map(i64::from).map_err(|_| Failure::Malformed);
            let bound = |text: &str| (!text.trim().is_empty()).then(|| index(text)).transpose();
            match text.split(':').collect::<Vec<_>>()[..] {
                [from, to, ..] => match (bound(from)?, bound(to)?) {
                    (None, None) => return Err(Failure::Malformed),
                    (from, to) => PathStep::Slice(from, to),
                },
                _ => PathStep::Elements(text.split(',').map(index).collect::<Parsed<_>>()?),
            }
        };
        if self.eat("]") { Ok(step) } else { Err(Failure::Malformed) }
    }

    /// What follows `?(`, with the closing parenthesis.
    fn filter(&mut self) -> Parsed<JsonPathFilter> {
        if std::mem::replace(&mut self.in_filter, true) {
            return Err(Failure::Unsupported("a filter inside a filter".to_owned()));
        }
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.eat("||") {
            let mut tests = Vec::new();
            while tests.is_empty() || self.eat("&&") {
                tests.push(self.test()?);
            }
            alternatives.push(tests);
        }
        self.in_filter = false;
        if self.eat(")") { Ok(JsonPathFilter(alternatives)) } else { Err(unsupported_filter()) }
    }

    fn test(&mut self) -> Parsed<Test> {
        if !self.eat("@") {
            return Err(unsupported_filter());
        }
        let steps = self.steps()?;
        let Some((_, holds)) = OPERATORS.into_iter().find(|(operator, _)| self.eat(operator)) else {
            return Ok(Test { steps, comparison: None });
        };
        self.rest = self.rest.trim_start();
        let literal = match self.take_while(|next| next.is_ascii_alphanumeric() || "+-.".contains(next)) {
            "" if self.rest.starts_with(['\'', '"']) => Json::String(self.string()?.into()),
            "null" => Json::Null,
            truth @ ("true" | "false") => Json::Boolean(truth == "true"),
            number if number.parse().is_ok_and(f64::is_finite) => Json::Number(number.to_owned().into()),
            _ => return Err(unsupported_filter()),
        };
        Ok(Test { steps, comparison: Some((holds, literal)) })
    }

    fn string(&mut self) -> Parsed<String> {
        let mut characters = self.rest.trim_start().chars();
        let quote =
            characters.next().filter(|quote| matches!(quote, '\'' | '"')).ok_or(Failure::Malformed)?;
        let mut text = String::new();
        loop {
            text.push(match characters.next().ok_or(Failure::Malformed)? {
                '\\' => match characters.next().ok_or(Failure::Malformed)? {
                    'b' => '\u{8}',
                    'f' => '\u{c}',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'u' => {
                        let code = u32::from_str_radix(&characters.by_ref().take(4).collect::<String>(), 16);
                        code.ok().and_then(char::from_u32).ok_or(Failure::Malformed)?
                    }
                    other => other,
                },
                closing if closing == quote => break,
                other => other,
            });
        }
        self.rest = characters.as_str();
        Ok(text)
    }
}
