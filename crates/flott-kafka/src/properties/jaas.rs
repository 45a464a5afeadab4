//! The login module and its options in `sasl.jaas.config`. No error shows a part of it.

use std::collections::BTreeMap;

use flott_runtime::{Error, Result};

use super::unsupported;

pub(crate) const KEY: &str = "sasl.jaas.config";

#[derive(Default)]
pub(crate) struct JaasEntry {
    /// The class without its package, which Flink's SQL connector has shaded.
    pub module: String,
    options: BTreeMap<String, String>,
}

impl JaasEntry {
    /// Reads `MODULE required name="value" …;`.
    pub(crate) fn parse(config: &str) -> Result<Self> {
        Self::read(config).ok_or_else(|| {
            Error::invalid(format_args!(
                r#"the Kafka property '{KEY}' must have the form MODULE required name="value" …;"#
            ))
        })
    }

    fn read(mut rest: &str) -> Option<Self> {
        let module = simple_name(&token(&mut rest)?).to_owned();
        let flag = token(&mut rest)?.to_lowercase();
        ["required", "requisite", "sufficient", "optional"].contains(&flag.as_str()).then_some(())?;
        let mut options = BTreeMap::new();
        while !matches!(rest.trim(), "" | ";") {
            let name = token(&mut rest)?;
            rest = rest.trim_start().strip_prefix('=')?;
            options.insert(name, token(&mut rest)?);
        }
        Some(Self { module, options })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    pub(crate) fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The options whose names have this start, without it.
    pub(crate) fn under<'a>(&'a self, start: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.options.iter().filter_map(move |(name, value)| Some((name.strip_prefix(start)?, value.as_str())))
    }

    /// Fails if the name of an option has one of these starts.
    pub(crate) fn refuse(&self, starts: &[&str]) -> Result<()> {
        let found = self.options.keys().find(|name| starts.iter().any(|start| name.starts_with(start)));
        found.map_or(Ok(()), |name| Err(unsupported(KEY, &format!("it has the option {name}"))))
    }
}

/// A class's name without its package.
pub(crate) fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

/// Takes a word, or text in either kind of quotes, off the front.
fn token(rest: &mut &str) -> Option<String> {
    *rest = rest.trim_start();
    let mut characters = rest.chars();
    let quote = characters.next()?;
    if !matches!(quote, '"' | '\'') {
        let end = rest.find(|next: char| next.is_whitespace() || matches!(next, '=' | ';'));
        let word;
        (word, *rest) = rest.split_at(end.unwrap_or(rest.len()));
        return (!word.is_empty()).then(|| word.to_owned());
    }
    let mut text = String::new();
    loop {
        text.push(match characters.next()? {
            '\\' => match characters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                escaped => escaped,
            },
            next if next == quote => break,
            next => next,
        });
    }
    *rest = characters.as_str();
    Some(text)
}
