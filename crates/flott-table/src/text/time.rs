//! Dates, times and intervals as text, in SQL's form and in the ISO form of `java.time`.

use super::{java_trim, write_digits, write_integer, write_padded};
use crate::types::{MILLIS_PER_DAY, Timestamp, civil_from_days, days_from_civil, days_in_month};

const DAY: u32 = MILLIS_PER_DAY as u32;

#[inline]
fn write_pairs<const N: usize>(out: &mut String, separator: char, numbers: [u32; N]) {
    for number in numbers {
        out.push(separator);
        write_digits::<2>(out, number);
    }
}

fn write_clock(out: &mut String, millis: u32) {
    write_digits::<2>(out, millis / 3_600_000);
    write_pairs(out, ':', [millis / 60_000 % 60, millis / 1_000 % 60]);
}

/// `2024-03-05`. Like Flink, it shows only the last four digits of the year.
pub fn write_date(out: &mut String, days: i64) {
    let (year, month, day) = civil_from_days(days);
    let year = (year.unsigned_abs() % 10_000) as u32;
    write_digits::<2>(out, year / 100);
    write_digits::<2>(out, year);
    write_pairs(out, '-', [month, day]);
}

/// `07:08:09`, then up to `precision` digits without the zeros that end them.
pub fn write_time(out: &mut String, millis: i32, precision: u8) {
    let millis = if millis < 0 { millis.rem_euclid(DAY as i32) } else { millis } as u32;
    write_clock(out, millis);
    if precision > 0 {
        let fraction = millis % 1_000;
        let needed = 3 - u32::from(fraction.is_multiple_of(10)) - u32::from(fraction.is_multiple_of(100));
        write_fraction(out, fraction * 1_000_000, needed.min(precision.into()));
    }
}

/// `2024-03-05 07:08:09`, then exactly `precision` digits.
pub fn write_timestamp(out: &mut String, time: Timestamp, precision: u8) {
    write_date(out, time.days());
    out.push(' ');
    write_clock(out, time.milli_of_day() as u32);
    if precision > 0 {
        write_fraction(out, time.nano_of_second(), precision.into());
    }
}

fn write_fraction(out: &mut String, nanos: u32, digits: u32) {
    out.push('.');
    write_padded(out, (nanos / 10_u32.pow(9 - digits)).into(), digits as usize);
}

fn write_fraction_in_threes(out: &mut String, nanos: u32) {
    match nanos {
        0 => {}
        _ if nanos.is_multiple_of(1_000_000) => write_fraction(out, nanos, 3),
        _ if nanos.is_multiple_of(1_000) => write_fraction(out, nanos, 6),
        _ => write_fraction(out, nanos, 9),
    }
}

/// `LocalDate.toString`: a year outside 0 to 9999 has a sign.
pub fn write_local_date(out: &mut String, days: i64) {
    let (year, month, day) = civil_from_days(days);
    if (0..=9_999).contains(&year) {
        write_digits::<4>(out, year as u32);
    } else {
        out.push(if year < 0 { '-' } else { '+' });
        write_padded(out, year.unsigned_abs(), 4);
    }
    write_pairs(out, '-', [month, day]);
}

/// `LocalTime.toString` for a timestamp's time of day: `07:08`, `07:08:09` or `07:08:09.120`.
pub fn write_local_time(out: &mut String, time: Timestamp) {
    let (millis, nanos) = (time.milli_of_day() as u32, time.nano_of_second());
    write_clock(out, millis);
    if nanos == 0 && millis.is_multiple_of(60_000) {
        out.truncate(out.len() - ":00".len());
    }
    write_fraction_in_threes(out, nanos);
}

/// `LocalDateTime.toString`: `2024-03-05T07:08`.
pub fn write_local_date_time(out: &mut String, time: Timestamp) {
    write_local_date(out, time.days());
    out.push('T');
    write_local_time(out, time);
}

/// `Instant.toString`: `2024-03-05T07:08:00Z`.
pub fn write_instant(out: &mut String, time: Timestamp) {
    write_local_date(out, time.days());
    out.push('T');
    write_clock(out, time.milli_of_day() as u32);
    write_fraction_in_threes(out, time.nano_of_second());
    out.push('Z');
}

/// `+1-02`.
pub(super) fn write_year_month(out: &mut String, months: i32) {
    out.push(if months < 0 { '-' } else { '+' });
    write_padded(out, (months.unsigned_abs() / 12).into(), 1);
    write_pairs(out, '-', [months.unsigned_abs() % 12]);
}

/// `+1 02:03:04.005`.
pub(super) fn write_day_time(out: &mut String, millis: i64) {
    out.push(if millis < 0 { '-' } else { '+' });
    write_padded(out, millis.unsigned_abs() / u64::from(DAY), 1);
    out.push(' ');
    let rest = (millis.unsigned_abs() % u64::from(DAY)) as u32;
    write_clock(out, rest);
    write_fraction(out, rest % 1_000 * 1_000_000, 3);
}

/// `Period.toString`: `P14M`.
pub(super) fn write_period(out: &mut String, months: i32) {
    out.push('P');
    write_integer(out, months.into());
    out.push(if months == 0 { 'D' } else { 'M' });
}

/// `Duration.toString`: `PT26H3M4.005S`.
pub(super) fn write_duration(out: &mut String, millis: i64) {
    out.push_str("PT");
    for (count, unit) in [(millis / 3_600_000, 'H'), (millis / 60_000 % 60, 'M')] {
        if count != 0 {
            write_integer(out, count);
            out.push(unit);
        }
    }
    if millis % 60_000 != 0 || millis == 0 {
        out.push_str(&format!("{}S", (millis % 60_000) as f64 / 1_000.0));
    }
}

fn number(digits: &str) -> Option<u32> {
    let add = |sum: u32, digit: u8| sum.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?);
    digits.bytes().try_fold(0, add).filter(|_| !digits.is_empty())
}

/// Days since 1970 for `2024-03-05`, `2024-3` or `2024`. Whatever follows a space is ignored.
pub fn parse_date(text: &str) -> Option<i32> {
    let date = text.split_once(' ').filter(|(date, _)| !date.is_empty()).map_or(text, |(date, _)| date);
    let mut parts = date.splitn(3, '-').map(|part| number(java_trim(part)));
    let year = i64::from(parts.next()??);
    let (month, day) = (parts.next().unwrap_or(Some(1))?, parts.next().unwrap_or(Some(1))?);
    let valid = year <= 9_999 && (1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day);
    valid.then(|| days_from_civil(year, month, day) as i32)
}

/// Milliseconds since midnight for `07:08:09.123`, `7:08` or `7`. Flink adds an offset such as `+01:00`.
pub fn parse_time(text: &str) -> Option<i32> {
    let field = |part: Option<&str>| part.map_or(Some(0), |part| number(java_trim(part))).map(i64::from);
    let (clock, offset_minutes) = match text.find('-').or_else(|| text.find('+')) {
        Some(sign) => {
            let mut parts = text[sign + 1..].splitn(2, ':');
            let minutes = field(parts.next())? * 60 + field(parts.next())?;
            (&text[..sign], if text[sign..].starts_with('-') { -minutes } else { minutes })
        }
        None => (text, 0),
    };
    let mut parts = clock.splitn(3, ':');
    let (hour, minute) = (field(parts.next())?, field(parts.next())?);
    let mut parts = parts.next().unwrap_or("0").splitn(2, '.');
    let second = field(parts.next())?;
    let mut fraction = java_trim(parts.next().unwrap_or("")).chars();
    let millis =
        (0..3).fold(0, |sum, _| sum * 10 + fraction.next().and_then(|c| c.to_digit(10)).unwrap_or(0));
    let millis = i64::from(millis) + i64::from(fraction.next().is_some_and(|next| next >= '5'));
    let valid = hour < 24 && minute < 60 && second < 60;
    valid.then(|| (((hour * 60 + minute + offset_minutes) * 60 + second) * 1_000 + millis) as i32)
}

/// `2024-03-05 07:08:09.123456789`, where the time or the fraction may be left out, and any field but the
/// year may have one digit. As in Java, a day past the month's end is its last, and `24:00:00` is midnight.
pub fn parse_timestamp(text: &str) -> Option<Timestamp> {
    fn fields(text: &str, separator: char, first_width: usize) -> Option<[u32; 3]> {
        let mut parts = text.splitn(3, separator);
        let mut next = |width| parts.next().filter(|part| part.len() <= width).and_then(number);
        Some([next(first_width)?, next(2)?, next(2)?])
    }
    let (date, time) = text.split_once(' ').unwrap_or((text, "0:0:0"));
    let (clock, fraction) = time.split_once('.').unwrap_or((time, ""));
    let [year, month, day] =
        fields(date, '-', 4).filter(|_| date.as_bytes()[4] == b'-' && !date[..4].contains('-'))?;
    let [hour, minute, second] = fields(clock, ':', 2)?;
    let nanos = match fraction.len() {
        0 => 0,
        digits @ 1..=9 => number(fraction)? * 10_u32.pow(9 - digits as u32),
        _ => return None,
    };
    let time_is_valid =
        (hour < 24 && minute < 60 && second < 60) || (hour, minute, second, nanos) == (24, 0, 0, 0);
    if year == 0 || !(1..=12).contains(&month) || !(1..=31).contains(&day) || !time_is_valid {
        return None;
    }
    let days = days_from_civil(year.into(), month, day.min(days_in_month(year.into(), month)));
    let millis = ((hour * 60 + minute) * 60 + second) * 1_000 + nanos / 1_000_000;
    Some(Timestamp { millis: days * MILLIS_PER_DAY + i64::from(millis), nanos: nanos % 1_000_000 })
}
