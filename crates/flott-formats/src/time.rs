//! Dates and times as Flink's CSV and JSON formats read and write them, which is stricter than `CAST`.

use flott_runtime::Result;

use flott_table::TableOptions;
use flott_table::text::{write_digits, write_local_date};
use flott_table::types::{MILLIS_PER_DAY, Timestamp, days_from_civil, days_in_month};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;

/// `timestamp-format.standard`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Standard {
    /// `2024-01-31 23:59:59.5`.
    #[default]
    Sql,
    /// `2024-01-31T23:59:59.5`, where the seconds may be left out.
    Iso,
}

impl Standard {
    pub(crate) fn from_options(options: &TableOptions, prefix: &str) -> Result<Self> {
        let standards = [("SQL", Self::Sql), ("ISO-8601", Self::Iso)];
        Ok(options.choice(&format!("{prefix}timestamp-format.standard"), &standards)?.unwrap_or_default())
    }
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    let add = |sum: u32, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0'));
    if (1..=9).contains(&digits.len()) { digits.iter().try_fold(0, add) } else { None }
}

/// Reads `2024-01-31`, and returns the rest. With `clamp`, February 30 is the month's last day.
#[inline]
fn date_prefix(text: &[u8], clamp: bool) -> Option<(i64, &[u8])> {
    let (year, rest) = match text {
        [sign @ (b'+' | b'-'), rest @ ..] => {
            let (digits, rest) = rest.split_at(rest.iter().position(|&byte| byte == b'-')?);
            let (fewest, sign) = if *sign == b'+' { (5, 1) } else { (4, -1) };
            (sign * i64::from(number(digits).filter(|_| (fewest..=6).contains(&digits.len()))?), rest)
        }
        _ => (number(text.get(..4)?)?.into(), &text[4..]),
    };
    let &[b'-', m1, m2, b'-', d1, d2, ref rest @ ..] = rest else { return None };
    let (month, day) = (number(&[m1, m2])?, number(&[d1, d2])?);
    let last = days_in_month(year, month);
    let valid = (1..=12).contains(&month) && (1..=if clamp { 31 } else { last }).contains(&day);
    valid.then(|| (days_from_civil(year, month, day.min(last)), rest))
}

/// Nanoseconds since midnight, up to `24:00:00`.
#[inline]
fn clock(text: &[u8], standard: Standard) -> Option<i64> {
    let &[h1, h2, b':', m1, m2, ref rest @ ..] = text else { return None };
    let (hour, minute) = (number(&[h1, h2])?, number(&[m1, m2])?);
    let total = i64::from(hour * 3600 + minute * 60) * NANOS_PER_SECOND + seconds(rest, standard)?;
    (minute < 60 && total <= NANOS_PER_DAY).then_some(total)
}

/// The nanoseconds in what follows the minutes.
#[inline]
fn seconds(text: &[u8], standard: Standard) -> Option<i64> {
    const SCALES: [u32; 9] = [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
    let (second, nanos) = match *text {
        [] if standard == Standard::Iso => (0, 0),
        [b':', s1, s2] | [b':', s1, s2, b'.'] => (number(&[s1, s2])?, 0),
        [b':', s1, s2, b'.', ref digits @ ..] => {
            (number(&[s1, s2])?, number(digits)? * SCALES[digits.len() - 1])
        }
        _ => return None,
    };
    (second < 60).then_some(i64::from(second) * NANOS_PER_SECOND + i64::from(nanos))
}

/// Days since 1970 of a date that exists.
pub(crate) fn parse_date(text: &str) -> Option<i64> {
    date_prefix(text.as_bytes(), false).filter(|(_, rest)| rest.is_empty()).map(|(days, _)| days)
}

/// As `java.sql.Date.valueOf`: months and days may have one digit, and February 30 is in March.
pub(crate) fn parse_jdbc_date(text: &str) -> Option<i64> {
    let (year, rest) = text.split_at_checked(4)?;
    let (month, day) = rest.strip_prefix('-')?.split_once('-')?;
    let part = |digits: &str, most| {
        number(digits.as_bytes()).filter(|n| digits.len() <= 2 && (1..=most).contains(n))
    };
    Some(
        days_from_civil(number(year.as_bytes())?.into(), part(month, 12)?, 1) + i64::from(part(day, 31)?) - 1,
    )
}

/// Milliseconds since midnight.
pub(crate) fn parse_time(text: &str, standard: Standard) -> Option<i64> {
    let nanos = clock(text.as_bytes(), standard)?;
    (standard == Standard::Sql || nanos < NANOS_PER_DAY).then_some(nanos % NANOS_PER_DAY / 1_000_000)
}

/// Reads timestamps of one form. Neighbours are often of the same minute, which it remembers.
#[derive(Default)]
pub(crate) struct TimestampReader {
    minute: Option<([u8; 16], i64)>,
}

impl TimestampReader {
    #[inline]
    pub(crate) fn read(&mut self, text: &str, standard: Standard, instant: bool) -> Option<Timestamp> {
        let (minute, rest) = text.as_bytes().split_first_chunk()?;
        if let Some((_, millis)) = self.minute.filter(|(known, _)| known == minute) {
            let nanos = seconds(if instant { rest.strip_suffix(b"Z")? } else { rest }, standard)?;
            return Some(Timestamp { millis: millis + nanos / 1_000_000, nanos: (nanos % 1_000_000) as u32 });
        }
        let timestamp = parse_timestamp(text, standard, instant)?;
        // A year with a sign is longer, and 24:00 has no seconds.
        if minute[0].is_ascii_digit() && minute[11..13] != *b"24" {
            self.minute = Some((*minute, timestamp.millis - timestamp.millis.rem_euclid(60_000)));
        }
        Some(timestamp)
    }
}

/// An `instant` ends with `Z`.
#[inline]
pub(crate) fn parse_timestamp(text: &str, standard: Standard, instant: bool) -> Option<Timestamp> {
    let text = if instant { text.strip_suffix('Z')? } else { text };
    // Flink takes this one formatter from Java, where it is strict. Those that it builds itself are not.
    let strict = standard == Standard::Iso && !instant;
    let (days, rest) = date_prefix(text.as_bytes(), !strict)?;
    let nanos = match (standard, rest) {
        (Standard::Sql, [b' ', time @ ..]) | (Standard::Iso, [b'T' | b't', time @ ..]) => {
            clock(time, standard)?
        }
        _ => return None,
    };
    let timestamp =
        Timestamp { millis: days * MILLIS_PER_DAY + nanos / 1_000_000, nanos: (nanos % 1_000_000) as u32 };
    (!strict || nanos < NANOS_PER_DAY).then_some(timestamp)
}

/// Writes the clock's reading, with no zeros at the end of the fraction.
pub(crate) fn write_time(out: &mut String, time: Timestamp) {
    let seconds = time.milli_of_day() as u32 / 1000;
    write_digits::<2>(out, seconds / 3600);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        write_digits::<2>(out, part);
    }
    let nanos = time.nano_of_second();
    if nanos > 0 {
        out.push('.');
        if nanos.is_multiple_of(1_000_000) {
            write_digits::<3>(out, nanos / 1_000_000);
        } else {
            write_digits::<9>(out, nanos);
        }
        out.truncate(out.trim_end_matches('0').len());
    }
}

pub(crate) fn write_timestamp(out: &mut String, timestamp: Timestamp, standard: Standard) {
    write_local_date(out, timestamp.days());
    out.push(if standard == Standard::Iso { 'T' } else { ' ' });
    write_time(out, timestamp);
}
