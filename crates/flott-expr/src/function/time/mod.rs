//! Functions of dates, times and intervals.

pub(super) mod clock;
pub(super) mod convert;
pub(super) mod fields;
mod format;
pub(super) mod formatter;
mod parse;
mod pattern;
pub(super) mod shift;
mod zone_text;

pub(super) use fields::round_to_unit;
use flott_table::types::{Kind, MILLIS_PER_DAY, Timestamp};
pub(super) use shift::{difference, operator};

use super::Call;
use crate::Result;
use crate::expr::Args;

/// Reads an argument of any date, time or interval type as a time since 1970.
fn times<'a>(args: &'a Args, index: usize, kind: &'a Kind) -> impl Fn(usize) -> Timestamp + 'a {
    let wide = kind.is_timestamp() || *kind == Kind::IntervalDayTime;
    let (long, short) =
        (wide.then(|| args.numbers::<i64>(index)), (!wide).then(|| args.numbers::<i32>(index)));
    move |row| {
        let number = long
            .as_ref()
            .map(|long| long.at(row))
            .or_else(|| Some(short.as_ref()?.at(row).into()))
            .unwrap_or(0);
        match *kind {
            Kind::Timestamp(precision) | Kind::TimestampLtz(precision) => {
                Timestamp::from_ticks(number, precision)
            }
            Kind::Date => Timestamp::from_millis(number * MILLIS_PER_DAY),
            _ => Timestamp::from_millis(number),
        }
    }
}

/// A length of time that a function names by a keyword.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Millis(i64),
    Months(i64),
}

const WEEK: Unit = Unit::Millis(7 * MILLIS_PER_DAY);

impl Unit {
    fn named(name: &str) -> Option<Unit> {
        Some(match name.strip_prefix("SQL_TSI_").unwrap_or(name) {
            "MILLISECOND" => Unit::Millis(1),
            "SECOND" => Unit::Millis(1_000),
            "MINUTE" => Unit::Millis(60_000),
            "HOUR" => Unit::Millis(3_600_000),
            "DAY" => Unit::Millis(MILLIS_PER_DAY),
            "WEEK" => WEEK,
            "MONTH" => Unit::Months(1),
            "QUARTER" => Unit::Months(3),
            "YEAR" => Unit::Months(12),
            "DECADE" => Unit::Months(120),
            "CENTURY" => Unit::Months(1_200),
            "MILLENNIUM" => Unit::Months(12_000),
            _ => return None,
        })
    }

    fn of(call: &Call, index: usize) -> Result<Unit> {
        let name = call.symbol(index)?;
        Unit::named(name).ok_or_else(|| call.mismatch(format_args!("the unit {name} is not supported here")))
    }
}

/// Days since the last Sunday. 1970 began on a Thursday.
fn days_since_sunday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}
