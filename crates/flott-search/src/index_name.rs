//! The option `index`, which may hold one of `{column}`, `{column|pattern}` and `{now()|pattern}`.

use std::fmt;

use flott_expr::function::DateTimeFormatter;
use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::connector::TableDefinition;
use flott_table::types::{Kind, MILLIS_PER_DAY, SessionZone, Timestamp, Value};

use crate::Search;
use crate::document_id::{has_text, write_internal};

pub(crate) struct IndexName {
    /// As the options give it.
    text: String,
    prefix: String,
    part: Option<Part>,
    suffix: String,
}

/// What differs between rows.
enum Part {
    Value(usize, Kind),
    /// `index.suffix.field.name`, with the number of characters that count.
    Suffix(usize, Kind, Option<usize>),
    Time(usize, Kind, DateTimeFormatter, SessionZone),
    Now(DateTimeFormatter, SessionZone),
}

impl IndexName {
    pub(crate) fn new(table: &TableDefinition, connector: Search) -> Result<Self> {
        let (options, text) = (&table.options, table.options.required("index")?);
        let invalid = |what: &dyn fmt::Display| Error::invalid(format_args!("'index' = '{text}': {what}"));
        let name = |prefix: &str, part, suffix: &str| Self {
            text: text.to_owned(),
            prefix: prefix.to_owned(),
            part,
            suffix: suffix.to_owned(),
        };
        let length = options.number::<i64>("index.suffix.field.length")?;
        if let Some(field) = options.get("index.suffix.field.name") {
            let (column, kind) = column(table, field).map_err(|error| invalid(&error))?;
            let length = length.and_then(|length| usize::try_from(length).ok()).filter(|&length| length > 0);
            let part = Part::Suffix(column, kind, length);
            return Ok(Self { text: format!("{text}{{{field}}}"), ..name(text, Some(part), "") });
        }
        if text.is_empty() {
            return Err(Error::invalid("the option 'index' must not be empty"));
        }
        let Some((prefix, rest)) = text.split_once('{') else { return Ok(name(text, None, "")) };
        let (inside, suffix) = rest.split_once('}').ok_or_else(|| invalid(&"a { is not closed"))?;
        if inside.contains('{') || suffix.contains(['{', '}']) {
            return Err(invalid(&"it can have only one {…}"));
        }
        let part = Part::parse(inside, table, connector).map_err(|error| invalid(&error))?;
        Ok(name(prefix, Some(part), suffix))
    }

    /// The name, if it is the same for all rows.
    pub(crate) fn fixed(&self) -> Option<&str> {
        self.part.is_none().then_some(&self.prefix)
    }

    /// The column that the name depends on.
    pub(crate) fn column(&self) -> Option<usize> {
        match self.part {
            Some(Part::Value(column, _) | Part::Suffix(column, ..) | Part::Time(column, ..)) => Some(column),
            Some(Part::Now(..)) | None => None,
        }
    }

    pub(crate) fn follows_clock(&self) -> bool {
        matches!(self.part, Some(Part::Now(..)))
    }

    /// Writes a row's index into an empty string, or says why it has none.
    pub(crate) fn write(
        &self,
        out: &mut String,
        batch: &ChangeBatch,
        row: usize,
        now: i64,
    ) -> Result<(), String> {
        out.push_str(&self.prefix);
        let Some(part) = &self.part else { return Ok(()) };
        let written = part.write(out, |column, kind| Value::from_array(batch.column(column), row, kind), now);
        out.push_str(&self.suffix);
        // The cluster would read `<…>` as date arithmetic.
        if out.is_empty() || self.prefix.is_empty() && out.starts_with('<') {
            return Err("the name of an index cannot be empty or start with <".to_owned());
        }
        written
    }
}

impl fmt::Display for IndexName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl Part {
    fn parse(inside: &str, table: &TableDefinition, connector: Search) -> Result<Self> {
        let Some((field, pattern)) = inside.split_once('|') else {
            return column(table, inside).map(|(column, kind)| Self::Value(column, kind));
        };
        let formatter = |usual, kind: &Kind| {
            DateTimeFormatter::of_pattern(if pattern.is_empty() { usual } else { pattern }, kind)
        };
        let zone = SessionZone::of_settings(&table.settings)?;
        let word: String = field.split_whitespace().collect();
        if ["now()", "NOW()", "current_timestamp", "CURRENT_TIMESTAMP"].contains(&word.as_str()) {
            return Ok(Self::Now(formatter("yyyy_MM_dd_HH_mm_ss", &Kind::Timestamp(3))?, zone));
        }
        let (column, kind) = column(table, field)?;
        let (usual, zone) = match kind {
            Kind::Date => ("yyyy_MM_dd", SessionZone::UTC),
            Kind::Time(_) => ("HH_mm_ss", SessionZone::UTC),
            Kind::Timestamp(_) => ("yyyy_MM_dd_HH_mm_ss", SessionZone::UTC),
            // Flink's connectors for OpenSearch leave the session's zone aside.
            Kind::TimestampLtz(_) => {
                ("yyyy_MM_dd_HH_mm_ssX", if connector.is_elasticsearch() { zone } else { SessionZone::UTC })
            }
            _ => {
                return Err(Error::invalid(format_args!(
                    "a pattern needs a DATE, a TIME or a timestamp, and not the column {}",
                    table.schema[column]
                )));
            }
        };
        let formatter = formatter(usual, &kind)?;
        Ok(Self::Time(column, kind, formatter, zone))
    }

    fn write(&self, out: &mut String, value: impl Fn(usize, &Kind) -> Value, now: i64) -> Result<(), String> {
        let (formatter, time, zone) = match self {
            Self::Value(column, kind) => {
                write_internal(out, &value(*column, kind), kind);
                return Ok(());
            }
            Self::Suffix(column, kind, length) => {
                let (value, mut text) = (value(*column, kind), String::new());
                write_internal(&mut text, &value, kind);
                if value.is_null() || length.is_some_and(|length| text.chars().count() < length) {
                    return Err("its 'index.suffix.field.name' is NULL or too short".to_owned());
                }
                out.extend(text.chars().take(length.unwrap_or(usize::MAX)));
                return Ok(());
            }
            Self::Now(formatter, zone) => (formatter, Timestamp::from_millis(now), zone),
            Self::Time(column, kind, formatter, zone) => {
                let time = match value(*column, kind) {
                    Value::Date(days) => Timestamp::from_millis(i64::from(days) * MILLIS_PER_DAY),
                    Value::Time(millis) => Timestamp::from_millis(millis.into()),
                    Value::Timestamp(time) => time,
                    _ => {
                        out.push_str("null");
                        return Ok(());
                    }
                };
                (formatter, time, zone)
            }
        };
        formatter.write(out, time, *zone).map_err(|error| error.to_string())
    }
}

fn column(table: &TableDefinition, name: &str) -> Result<(usize, Kind)> {
    let Some(column) = table.schema.index_of(name) else {
        return Err(Error::invalid(format_args!("the table has no physical column `{name}`")));
    };
    let field = &table.schema[column];
    if !has_text(&field.ty.kind) {
        return Err(Error::invalid(format_args!("a name cannot be made of the column {field}")));
    }
    Ok((column, field.ty.kind.clone()))
}
