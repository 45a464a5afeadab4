//! What a planner may know of a table's rows without reading them.

use serde::{Deserialize, Serialize};

use crate::types::{Kind, MILLIS_PER_DAY, Value};

/// Estimates, on which no answer depends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableStatistics {
    /// How many rows the table has.
    pub rows: u64,
    /// In the order of its physical columns. Nothing is known of those that are missing.
    pub columns: Vec<ColumnStatistics>,
}

/// Each figure is `None` if it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnStatistics {
    /// The [ordinals](ordinal) of the least value and the greatest.
    pub range: Option<(f64, f64)>,
    /// How many values there are, without `NULL`.
    pub distinct: Option<u64>,
    /// The share of the rows that have `NULL`.
    pub nulls: Option<f64>,
}

impl ColumnStatistics {
    /// Widens the range to hold an ordinal.
    pub fn include(&mut self, ordinal: f64) {
        let (least, greatest) = self.range.get_or_insert((ordinal, ordinal));
        (*least, *greatest) = (least.min(ordinal), greatest.max(ordinal));
    }
}

/// A finite number as it is, and a date or a time in milliseconds.
pub fn ordinal(value: &Value, kind: &Kind) -> Option<f64> {
    match (value, kind) {
        (&Value::Integer(number), _) => Some(number as f64),
        (&Value::Float(number), _) => number.is_finite().then_some(number),
        (&Value::Decimal(digits), &Kind::Decimal(_, scale)) => {
            Some(digits as f64 / 10_f64.powi(scale.into()))
        }
        (&Value::Date(days), _) => Some(f64::from(days) * MILLIS_PER_DAY as f64),
        (&Value::Time(millis), _) => Some(millis.into()),
        (Value::Timestamp(time), _) => Some(time.millis as f64),
        _ => None,
    }
}

/// Up to `most` of some items, evenly spread from the first to the last.
pub fn spread<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    let taken = items.len().min(most);
    (0..taken).map(move |number| &items[number * (items.len() - 1) / (taken - 1).max(1)])
}
