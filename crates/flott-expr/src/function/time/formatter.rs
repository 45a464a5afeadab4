//! Java's `DateTimeFormatter`, for a connector that makes names of times.

use flott_runtime::{Error, Result};
use flott_table::types::{Kind, SessionZone, Timestamp};

use super::pattern::{Dialect, Item, Pattern};

/// Writes the values of one type by a pattern such as `yyyy-MM-dd`.
pub struct DateTimeFormatter(Vec<Pattern>);

impl DateTimeFormatter {
    /// Refuses a letter that a value of `kind` has no field for.
    pub fn of_pattern(pattern: &str, kind: &Kind) -> Result<Self> {
        let part = |item: Item| {
            let mut dialect = Dialect::Modern;
            if let Item::Field(letter, count) = item {
                let (is_zone, is_clock) = ("VXxZz".contains(letter), "aAhHkKmnNsS".contains(letter));
                let is_there = match kind {
                    // These are spelled alike in the older dialect, which has zones.
                    Kind::TimestampLtz(_) if is_zone => matches!((letter, count), ('X' | 'Z', ..=3)),
                    Kind::Date => !is_zone && !is_clock,
                    Kind::Time(_) => is_clock,
                    _ => !is_zone,
                };
                if !is_there {
                    return Err(Error::invalid(format_args!(
                        "the letter {letter} of the date pattern '{pattern}' is not supported for {}",
                        kind.clone().nullable()
                    )));
                }
                dialect = if is_zone { Dialect::Legacy } else { dialect };
            }
            Ok(Pattern { items: vec![item], dialect })
        };
        Pattern::compile(pattern, Dialect::Modern)?
            .items
            .into_iter()
            .map(part)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Writes an instant as the clocks of `zone` show it. A value without a zone is an instant in UTC.
    pub fn write(&self, out: &mut String, instant: Timestamp, zone: SessionZone) -> Result<()> {
        self.0.iter().try_for_each(|part| part.write(out, instant, zone))
    }
}
