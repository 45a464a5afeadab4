//! `EXTRACT`, and `FLOOR` and `CEIL` to a unit of time.
//!
//! Flink divides milliseconds towards zero here. So before 1970 the day of a timestamp is the next one, unless
//! it is midnight, and its hours are negative; these functions give the same.

use flott_table::cast::ticks_of;
use flott_table::types::{Kind, MILLIS_PER_DAY, SessionZone, Timestamp, civil_from_days, days_from_civil};

use super::{Unit, WEEK, days_since_sunday, times};
use crate::Result;
use crate::expr::Expr;
use crate::function::{Call, Family};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("EXTRACT", extract),
    ("YEAR", |call| field(call, "YEAR")),
    ("QUARTER", |call| field(call, "QUARTER")),
    ("MONTH", |call| field(call, "MONTH")),
    ("WEEK", |call| field(call, "WEEK")),
    ("DAYOFYEAR", |call| field(call, "DOY")),
    ("DAYOFMONTH", |call| field(call, "DAY")),
    ("DAYOFWEEK", |call| field(call, "DOW")),
    ("HOUR", |call| field(call, "HOUR")),
    ("MINUTE", |call| field(call, "MINUTE")),
    ("SECOND", |call| field(call, "SECOND")),
];

fn year(days: i64) -> i64 {
    civil_from_days(days).0
}

pub(super) fn day_of_year(days: i64) -> i64 {
    days - days_from_civil(year(days), 1, 1) + 1
}

/// The Thursday of an ISO week, which decides the year that the week belongs to.
fn thursday(days: i64) -> i64 {
    days - days_since_sunday(days - 1) + 3
}

/// Which span of `length` years a year is in, counting from the year 1.
fn ordinal(year: i64, length: i64) -> i64 {
    (if year > 0 { year + length - 1 } else { year - length + 1 }) / length
}

fn date_field(name: &str) -> Option<fn(i64) -> i64> {
    Some(match name {
        "MILLENNIUM" => |days| ordinal(year(days), 1_000),
        "CENTURY" => |days| ordinal(year(days), 100),
        "DECADE" => |days| year(days) / 10,
        "YEAR" => year,
        "ISOYEAR" => |days| year(thursday(days)),
        "QUARTER" => |days| civil_from_days(days).1.div_ceil(3).into(),
        "MONTH" => |days| civil_from_days(days).1.into(),
        "WEEK" => |days| (day_of_year(thursday(days)) + 6) / 7,
        "DAY" => |days| civil_from_days(days).2.into(),
        "DOY" => day_of_year,
        "DOW" => |days| days_since_sunday(days) + 1,
        "ISODOW" => |days| days_since_sunday(days - 1) + 1,
        _ => return None,
    })
}

/// The fields that are not of the calendar. A year-month interval counts months where `millis` stands.
fn clock_field(name: &str, kind: &Kind) -> Option<fn(Timestamp) -> i64> {
    Some(match (name, kind) {
        ("MILLENNIUM", Kind::IntervalYearMonth) => |months| months.millis / 12_000,
        ("CENTURY", Kind::IntervalYearMonth) => |months| months.millis / 1_200,
        ("YEAR", Kind::IntervalYearMonth) => |months| months.millis / 12,
        ("QUARTER", Kind::IntervalYearMonth) => |months| (months.millis % 12 - 1) / 3 + 1,
        ("MONTH", Kind::IntervalYearMonth) => |months| months.millis % 12,
        (_, Kind::IntervalYearMonth) | ("EPOCH", Kind::Time(_)) => return None,
        ("DAY", Kind::IntervalDayTime) => |time| time.millis / MILLIS_PER_DAY,
        ("EPOCH", _) => |time| time.millis / 1_000,
        ("HOUR", _) => |time| time.millis % MILLIS_PER_DAY / 3_600_000,
        ("MINUTE", _) => |time| time.millis % 3_600_000 / 60_000,
        ("SECOND", _) => |time| time.millis % 60_000 / 1_000,
        ("MILLISECOND", _) => |time| time.millis % 1_000,
        ("MICROSECOND", _) => |time| time.millis % 1_000 * 1_000 + i64::from(time.nanos / 1_000),
        ("NANOSECOND", _) => |time| time.millis % 1_000 * 1_000_000 + i64::from(time.nanos),
        _ => return None,
    })
}

/// The zone in which the first argument is a wall clock.
fn zone_of(call: &Call) -> SessionZone {
    if matches!(call.kind(0), Kind::TimestampLtz(_)) { call.context.zone } else { SessionZone::UTC }
}

fn extract(mut call: Call) -> Result<Expr> {
    call.arity(2..=2)?;
    let name = call.symbol(0)?.to_string();
    call.args.remove(0);
    field(call.named(format!("EXTRACT[{name}]")), &name)
}

fn field(call: Call, name: &str) -> Result<Expr> {
    call.arity(1..=1)?;
    let (kind, zone) = (call.kind(0).clone(), zone_of(&call));
    if let Some(field) = date_field(name).filter(|_| kind.is_timestamp() || kind == Kind::Date) {
        return call.strict(Kind::BigInt, move |args| {
            let time = times(args, 0, &kind);
            args.strict().map(|row| Some(field(zone.to_local(time(row)).millis / MILLIS_PER_DAY)))
        });
    }
    let field = clock_field(name, &kind).filter(|_| kind.is_datetime() || kind.is_interval());
    let field = field.ok_or_else(|| call.mismatch(format_args!("{kind} has no {name}")))?;
    call.strict(Kind::BigInt, move |args| {
        let time = times(args, 0, &kind);
        args.strict().map(|row| Some(field(zone.to_local(time(row)))))
    })
}

/// Rounding up goes by the date alone, and for some units always moves on.
fn round_date(days: i64, unit: Unit, up: bool) -> i64 {
    let (year, month, day) = civil_from_days(days);
    let Unit::Months(length) = unit else {
        return if up { days + 6 - days_since_sunday(days - 1) } else { days - days_since_sunday(days) };
    };
    let moves_on = match length {
        1 => day > 1,
        3 | 12 => month > 1 || day > 1,
        _ => true,
    };
    let origin = if length > 120 { 12 } else { 0 };
    let months = year * 12 + i64::from(month) - 1 - origin;
    let months = (months.div_euclid(length) + i64::from(up && moves_on)) * length + origin;
    days_from_civil(months.div_euclid(12), months.rem_euclid(12) as u32 + 1, 1)
}

fn round_millis(time: Timestamp, unit: Unit, up: bool) -> i64 {
    match unit {
        Unit::Millis(1) => time.millis + i64::from(up && time.nanos > 0),
        Unit::Millis(length) if unit != WEEK => {
            let past = time.millis.rem_euclid(length);
            time.millis.wrapping_add(if up && past > 0 { length - past } else { -past })
        }
        _ => round_date(time.millis / MILLIS_PER_DAY, unit, up).wrapping_mul(MILLIS_PER_DAY),
    }
}

pub(in crate::function) fn round_to_unit(call: Call, up: bool) -> Result<Expr> {
    let (kind, unit, zone) = (call.kind(0).clone(), Unit::of(&call, 1)?, zone_of(&call));
    if !kind.is_datetime() {
        return Err(call.mismatch("only a date or a time is rounded to a unit"));
    }
    call.strict(kind.clone(), move |args| {
        let time = times(args, 0, &kind);
        match kind {
            Kind::Timestamp(precision) | Kind::TimestampLtz(precision) => args.strict().try_map(|row| {
                // Flink keeps the offset of the given instant, even across a change of the clocks.
                let (time, offset) = (time(row), zone.offset_millis(time(row).millis));
                let local = Timestamp { millis: time.millis.wrapping_add(offset), ..time };
                ticks_of(
                    Timestamp::from_millis(round_millis(local, unit, up).wrapping_sub(offset)),
                    precision,
                )
                .map(Some)
            }),
            Kind::Date => args.strict().map(|row| {
                Some(match unit {
                    Unit::Millis(MILLIS_PER_DAY) => time(row).days() + i64::from(up),
                    _ => round_millis(time(row), unit, up) / MILLIS_PER_DAY,
                } as i32)
            }),
            _ => args.strict().map(|row| Some(round_millis(time(row), unit, up) as i32)),
        }
    })
}
