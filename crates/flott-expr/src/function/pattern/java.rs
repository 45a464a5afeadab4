//! Regular expressions that match as `java.util.regex` does.

use std::ops::Range;

use fancy_regex::{CompileError, Regex, RegexBuilder};
use flott_runtime::{Error, Result};
use regex::CaptureLocations;

use super::syntax::{PatternRefusal, translate};

/// How often one match may backtrack before it fails, so that no pattern hangs a job.
const BACKTRACK_LIMIT: usize = 20_000_000;

pub(in crate::function) struct JavaRegex {
    regex: Regex,
    /// The same as `regex`, if it needs no backtracking. This finds groups without allocating.
    linear: Option<regex::Regex>,
    /// For a text that ends in a line end, if the pattern can tell.
    before_line_end: Option<Regex>,
}

impl JavaRegex {
    /// `None` for a pattern that Java refuses; an error for one that only flott does.
    pub(in crate::function) fn compile(pattern: &str) -> Result<Option<JavaRegex>> {
        let build = |translated: &str| {
            RegexBuilder::new(translated).backtrack_limit(BACKTRACK_LIMIT).build().map_err(|error| {
                match &error {
                    fancy_regex::Error::ParseError(_, fancy_regex::ParseError::RecursionExceeded) => {
                        PatternRefusal::Unsupported(error.to_string())
                    }
                    fancy_regex::Error::ParseError(..) => PatternRefusal::Invalid,
                    fancy_regex::Error::CompileError(cause) if is_syntax(cause) => PatternRefusal::Invalid,
                    _ => PatternRefusal::Unsupported(error.to_string()),
                }
            })
        };
        let compiled = translate(pattern, true).and_then(|plain| {
            let exact = Some(translate(pattern, false)?).filter(|exact| *exact != plain);
            // The linear engine would take a possessive quantifier for two plain ones.
            let possessive = ["++", "*+", "?+", "}+"].iter().any(|pair| plain.contains(pair));
            let linear = regex::Regex::new(&plain).ok().filter(|_| !possessive);
            Ok(JavaRegex {
                regex: build(&plain)?,
                linear,
                before_line_end: exact.as_deref().map(build).transpose()?,
            })
        });
        match compiled {
            Ok(regex) => Ok(Some(regex)),
            Err(PatternRefusal::Invalid) => Ok(None),
            Err(PatternRefusal::Unsupported(what)) => Err(Error::unsupported(format_args!(
                "the regular expression '{pattern}' is not supported: {what}"
            ))),
        }
    }

    fn for_text(&self, text: &str) -> &Regex {
        let exact = self
            .before_line_end
            .as_ref()
            .filter(|_| text.ends_with(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']));
        exact.unwrap_or(&self.regex)
    }

    /// The number of groups, counting the whole match.
    pub(in crate::function) fn groups(&self) -> usize {
        self.regex.captures_len()
    }

    pub(in crate::function) fn is_match(&self, text: &str) -> Result<bool> {
        self.for_text(text).is_match(text).map_err(gave_up)
    }

    /// The text of a group of the first match. `scratch` must have been used with no other pattern.
    #[inline]
    pub(in crate::function) fn first_group<'t>(
        &self,
        text: &'t str,
        group: usize,
        scratch: &mut Option<CaptureLocations>,
    ) -> Result<Option<&'t str>> {
        let Some(linear) =
            self.linear.as_ref().filter(|_| group > 0 && std::ptr::eq(self.for_text(text), &self.regex))
        else {
            return Ok(self.matches(text, group).next().transpose()?.and_then(|(_, part)| part));
        };
        let groups = scratch.get_or_insert_with(|| linear.capture_locations());
        Ok(linear
            .captures_read(groups, text)
            .and_then(|_| groups.get(group))
            .map(|(start, end)| &text[start..end]))
    }

    /// Each match, with the text of one of its groups. An empty match may follow another match directly.
    pub(in crate::function) fn matches<'t>(
        &self,
        text: &'t str,
        group: usize,
    ) -> impl Iterator<Item = Result<(Range<usize>, Option<&'t str>)>> {
        let (regex, mut position) = (self.for_text(text), Some(0));
        std::iter::from_fn(move || {
            let start = position.take()?;
            let found = match group {
                0 => regex
                    .find_from_pos(text, start)
                    .map(|found| found.map(|whole| (whole.range(), Some(whole.range())))),
                _ => regex.captures_from_pos(text, start).map(|found| {
                    found.and_then(|groups| {
                        Some((groups.get(0)?.range(), groups.get(group).map(|part| part.range())))
                    })
                }),
            };
            Some(found.transpose()?.map_err(gave_up).map(|(whole, part)| {
                let step = if whole.is_empty() {
                    text[whole.end..].chars().next().map(char::len_utf8)
                } else {
                    Some(0)
                };
                position = step.map(|step| whole.end + step);
                (whole, part.map(|part| &text[part]))
            }))
        })
    }
}

fn is_syntax(error: &CompileError) -> bool {
    matches!(error, CompileError::InnerError(inner) if inner.syntax_error().is_some())
}

fn gave_up(cause: fancy_regex::Error) -> Error {
    Error::bad_input(format_args!("a regular expression is too costly to match: {cause}"))
}
