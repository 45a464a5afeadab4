//! Conversions between times, text and numbers since the epoch.

use std::ops::RangeInclusive;

use flott_runtime::{Error, ErrorKind};
use flott_table::cast::ticks_of;
use flott_table::text::{java_trim, parse_date, parse_timestamp};
use flott_table::types::{Kind, MILLIS_PER_DAY, SessionZone, Timestamp};

use super::pattern::{Dialect, Pattern};
use super::{clock, times};
use crate::Result;
use crate::expr::Expr;
use crate::function::prepared::PreparedArgument;
use crate::function::{Call, Family, Param};

pub(in crate::function) const FUNCTIONS: Family = &[
    ("DATE_FORMAT", date_format),
    ("FROM_UNIXTIME", from_unixtime),
    ("UNIX_TIMESTAMP", unix_timestamp),
    ("CONVERT_TZ", convert_tz),
    ("TO_DATE", to_date),
    ("TO_TIMESTAMP", |call| call.arity(1..=2).and_then(|()| text_to_timestamp(call, Kind::Timestamp, 3))),
    ("TO_TIMESTAMP_LTZ", to_timestamp_ltz),
];

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

/// The years 0 to 9999.
const EPOCH_SECONDS: RangeInclusive<i64> = -62_167_219_200..=253_402_300_799;

fn legacy(pattern: &str) -> flott_runtime::Result<Pattern> {
    Pattern::compile(pattern, Dialect::Legacy)
}

/// The instant that `SimpleDateFormat` reads. Of a reading that comes twice, it takes the later.
fn parse_legacy(pattern: &Pattern, text: &str, zone: SessionZone) -> Option<Timestamp> {
    let (local, own_zone) = pattern.parse(text)?;
    let zone = own_zone.unwrap_or(zone);
    let later = local.millis.checked_sub(zone.offset_millis(local.millis.checked_add(MILLIS_PER_DAY)?))?;
    Some(if zone.to_local_millis(later) == local.millis {
        Timestamp::from_millis(later)
    } else {
        zone.to_instant(local)
    })
}

fn date_format(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Any, Param::Text], &[])?;
    let kind = call.kind(0).clone();
    if kind.is_timestamp() {
        let zone = if matches!(kind, Kind::TimestampLtz(_)) { call.context.zone } else { SessionZone::UTC };
        let pattern = PreparedArgument::new(&call, 1, |pattern| Pattern::compile(pattern, Dialect::Modern))?;
        return call.returning(Kind::STRING.nullable(), move |args| {
            let (time, mut patterns) = (times(args, 0, &kind), pattern.reader(args));
            if let Some((pattern, step)) =
                pattern.constant().and_then(|pattern| Some((pattern, pattern.step_millis()?)))
            {
                // Neighbouring rows are mostly in one step, and a division is slow.
                let mut known = 0..0;
                let key = |row| {
                    let local = zone.to_local_millis(time(row).millis);
                    if !known.contains(&local) {
                        let start = local.saturating_sub(local.rem_euclid(step));
                        known = start..start.saturating_add(step);
                    }
                    known.start
                };
                return args.strict().try_text_by_runs(key, |row, out| pattern.write(out, time(row), zone));
            }
            args.strict().try_text(|row, out| patterns.at(row)?.write(out, time(row), zone).map(Some))
        });
    }
    call.expect_at(0, Param::Text)
        .map_err(|_| call.mismatch("argument 1 must be a timestamp or a character string"))?;
    let (input, output) = (legacy(DEFAULT_PATTERN)?, PreparedArgument::new(&call, 1, legacy)?);
    call.returning(Kind::STRING.nullable(), move |args| {
        let (texts, mut patterns) = (args.strings(0), output.reader(args));
        args.strict().try_text(|row, out| {
            let time = parse_legacy(&input, texts.at(row), SessionZone::UTC);
            time.map(|time| patterns.at(row)?.write(out, time, SessionZone::UTC)).transpose()
        })
    })
}

fn from_unixtime(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Long], &[Param::Text])?;
    call.default_to(1, Expr::string(DEFAULT_PATTERN));
    let (pattern, zone) = (PreparedArgument::new(&call, 1, legacy)?, call.context.zone);
    call.returning(Kind::STRING.nullable(), move |args| {
        let (seconds, mut patterns) = (args.numbers::<i64>(0), pattern.reader(args));
        let instant = |row| Timestamp::from_millis(seconds.at(row).wrapping_mul(1_000));
        args.strict().try_text(|row, out| patterns.at(row)?.write(out, instant(row), zone).map(Some))
    })
}

/// Text that does not parse gives the least `BIGINT`, as in Flink.
fn unix_timestamp(mut call: Call) -> Result<Expr> {
    if call.args.is_empty() {
        return clock::reading(call, Kind::BigInt, 1_000);
    }
    call.expect(&[Param::Text], &[Param::Text])?;
    call.default_to(1, Expr::string(DEFAULT_PATTERN));
    let (pattern, zone) = (PreparedArgument::new(&call, 1, legacy)?, call.context.zone);
    call.strict(Kind::BigInt, move |args| {
        let (texts, mut patterns) = (args.strings(0), pattern.reader(args));
        args.strict().try_map(|row| {
            Ok(Some(
                parse_legacy(patterns.at(row)?, texts.at(row), zone)
                    .map_or(i64::MIN, |time| time.millis / 1_000),
            ))
        })
    })
}

/// `java.util.TimeZone`, for which an unknown name is UTC, and an offset counts only after `GMT`.
fn legacy_zone(name: &str) -> flott_runtime::Result<SessionZone> {
    let region = match name {
        "ACT" => "Australia/Darwin",
        "AET" => "Australia/Sydney",
        "AGT" => "America/Argentina/Buenos_Aires",
        "ART" => "Africa/Cairo",
        "AST" => "America/Anchorage",
        "BET" => "America/Sao_Paulo",
        "BST" => "Asia/Dhaka",
        "CAT" => "Africa/Harare",
        "CNT" => "America/St_Johns",
        "CST" => "America/Chicago",
        "CTT" => "Asia/Shanghai",
        "EAT" => "Africa/Addis_Ababa",
        "ECT" => "Europe/Paris",
        "IET" => "America/Indiana/Indianapolis",
        "IST" => "Asia/Kolkata",
        "JST" => "Asia/Tokyo",
        "MIT" => "Pacific/Apia",
        "NET" => "Asia/Yerevan",
        "NST" => "Pacific/Auckland",
        "PLT" => "Asia/Karachi",
        "PNT" => "America/Phoenix",
        "PRT" => "America/Puerto_Rico",
        "PST" => "America/Los_Angeles",
        "SST" => "Pacific/Guadalcanal",
        "VST" => "Asia/Ho_Chi_Minh",
        _ => name,
    };
    let zone = SessionZone::parse(region)
        .filter(|zone| matches!(zone, SessionZone::Region(_)) || name.starts_with("GMT"));
    Ok(zone.unwrap_or(SessionZone::UTC))
}

fn convert_tz(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text; 3], &[])?;
    let (from, to) =
        (PreparedArgument::new(&call, 1, legacy_zone)?, PreparedArgument::new(&call, 2, legacy_zone)?);
    let pattern = legacy(DEFAULT_PATTERN)?;
    call.returning(Kind::STRING.nullable(), move |args| {
        let (texts, mut from, mut to) = (args.strings(0), from.reader(args), to.reader(args));
        args.strict().try_text(|row, out| {
            let instant = parse_legacy(&pattern, texts.at(row), *from.at(row)?);
            instant.map(|instant| pattern.write(out, instant, *to.at(row)?)).transpose()
        })
    })
}

fn to_date(mut call: Call) -> Result<Expr> {
    call.expect(&[Param::Text], &[Param::Text])?;
    let pattern = PreparedArgument::new(&call, 1, legacy)?;
    call.returning(Kind::Date.nullable(), move |args| {
        let (texts, mut patterns) = (args.strings(0), pattern.reader(args));
        args.strict().try_map(|row| match args.operands.len() {
            1 => Ok(parse_date(texts.at(row))),
            _ => Ok(parse_legacy(patterns.at(row)?, texts.at(row), SessionZone::UTC)
                .map(|time| time.days() as i32)),
        })
    })
}

/// What Flink tries when a text does not fit its pattern: `java.sql.Timestamp.valueOf`, or `Date.valueOf`.
fn parse_jdbc(pattern: &Pattern, text: &str) -> Option<Timestamp> {
    let text = java_trim(text);
    let (date, time) = text.split_once(' ').unwrap_or((text, "0:0:0"));
    let (clock, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let fraction =
        parse_timestamp(&format!("1970-01-01 0:0:0.{fraction}")).filter(|_| !text.ends_with('.'))?;
    parse_timestamp(date).filter(|_| clock.bytes().all(|byte| byte.is_ascii_digit() || byte == b':'))?;
    let (whole, _) = pattern.parse(&format!("{date} {clock}"))?;
    Some(Timestamp { millis: whole.millis + fraction.millis, ..fraction })
}

/// Takes a text, then perhaps a pattern and a zone. Without a zone, Flink reads even an instant in UTC.
fn text_to_timestamp(mut call: Call, kind: fn(u8) -> Kind, precision: u8) -> Result<Expr> {
    call.expect(&[Param::Text], &[Param::Text, Param::Text])?;
    let pattern =
        PreparedArgument::new(&call, 1, |pattern| match Pattern::compile(pattern, Dialect::Modern) {
            Err(error) if error.kind() == ErrorKind::BadInput => Ok(None),
            compiled => compiled.map(Some),
        })?;
    let (zone, fallback) =
        (PreparedArgument::new(&call, 2, |name| Ok(SessionZone::parse(name)))?, legacy(DEFAULT_PATTERN)?);
    let instant = matches!(kind(precision), Kind::TimestampLtz(_));
    call.returning(kind(precision).nullable(), move |args| {
        let (texts, mut patterns, mut zones) = (args.strings(0), pattern.reader(args), zone.reader(args));
        args.strict().try_map(|row| {
            let text = texts.at(row);
            let local = match args.operands.len() {
                1 if instant => Some(parse_timestamp(text).ok_or_else(|| {
                    Error::bad_input(format_args!(
                        "TO_TIMESTAMP_LTZ cannot read '{text:.200}' as {DEFAULT_PATTERN}"
                    ))
                })?),
                1 => parse_timestamp(text),
                _ => patterns.at(row)?.as_ref().and_then(|pattern| {
                    pattern.parse(text).map(|(time, _)| time).or_else(|| parse_jdbc(&fallback, text))
                }),
            };
            let zone = if args.operands.len() == 3 { *zones.at(row)? } else { Some(SessionZone::UTC) };
            local
                .zip(zone)
                .map(|(local, zone)| ticks_of(zone.to_instant(local).truncate(precision), precision))
                .transpose()
        })
    })
}

fn to_timestamp_ltz(mut call: Call) -> Result<Expr> {
    call.arity(1..=3)?;
    if call.kind(0).is_string()
        || *call.kind(0) == Kind::Null && call.args.get(1).is_some_and(|pattern| pattern.kind().is_string())
    {
        let digits =
            call.constant_text(1).map_or(0, |pattern| pattern.len() - pattern.trim_end_matches('S').len());
        return text_to_timestamp(call, Kind::TimestampLtz, digits.clamp(3, 9) as u8);
    }
    call.expect(&[Param::Number], &[Param::Int])?;
    call.default_to(1, Expr::integer(3));
    let precision =
        epoch_digits(call.args[1].as_literal().and_then(|digits| digits.as_integer()).unwrap_or(3))?.max(3)
            as u8;
    let floating = call.kind(0).is_floating();
    call.coerce(0, if floating { &Kind::Double } else { &Kind::BigInt });
    call.returning(Kind::TimestampLtz(precision).nullable(), move |args| {
        // A DOUBLE is read as its bits, so that one loop serves both.
        let (epochs, digits) = (args.numbers::<i64>(0), args.numbers::<i32>(1));
        args.strict().try_map(|row| {
            let (epoch, digits) = (epochs.at(row), epoch_digits(digits.at(row).into())?);
            let time = if floating {
                from_floating_epoch(f64::from_bits(epoch as u64), digits)
            } else {
                from_epoch(epoch, digits)
            };
            time.map(|time| ticks_of(time, precision)).transpose()
        })
    })
}

fn epoch_digits(digits: i64) -> flott_runtime::Result<u32> {
    let valid = u32::try_from(digits).ok().filter(|&digits| digits <= 9);
    valid.ok_or_else(|| {
        Error::invalid(format_args!("the precision of TO_TIMESTAMP_LTZ must be from 0 to 9, not {digits}"))
    })
}

#[inline]
fn from_epoch(epoch: i64, digits: u32) -> Option<Timestamp> {
    let time = match digits {
        ..=3 => Timestamp::from_millis(epoch.checked_mul(10_i64.pow(3 - digits))?),
        _ => {
            let per_milli = 10_i64.pow(digits - 3);
            Timestamp {
                millis: epoch.div_euclid(per_milli),
                nanos: epoch.rem_euclid(per_milli) as u32 * 10_u32.pow(9 - digits),
            }
        }
    };
    EPOCH_SECONDS.contains(&time.millis.div_euclid(1_000)).then_some(time)
}

fn from_floating_epoch(epoch: f64, digits: u32) -> Option<Timestamp> {
    let seconds = epoch / f64::from(10_u32.pow(digits));
    let outside = seconds < *EPOCH_SECONDS.start() as f64 || seconds > *EPOCH_SECONDS.end() as f64;
    from_epoch((epoch * f64::from(10_u32.pow(9 - digits))) as i64, 9).filter(|_| !outside)
}
