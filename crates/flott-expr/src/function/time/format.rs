//! Writes a time by a pattern, in English, with weeks that start on Sunday.

use chrono::TimeZone;
use chrono_tz::{OffsetName, Tz};
use flott_runtime::{Error, Result};
use flott_table::text::write_padded;
use flott_table::types::{MILLIS_PER_DAY, SessionZone, Timestamp, civil_from_days};

use super::days_since_sunday;
use super::fields::day_of_year;
use super::pattern::{Dialect, Item, MONTHS, Pattern, WEEKDAYS};

impl Pattern {
    /// The length of the spans of local time in which the text stays the same, if that is a second or more.
    pub(super) fn step_millis(&self) -> Option<i64> {
        self.items.iter().try_fold(MILLIS_PER_DAY, |step, item| match item {
            Item::Field('S' | 'n' | 'N' | 'A' | 'V' | 'X' | 'x' | 'Z' | 'z', _) => None,
            Item::Field('s', _) => Some(1_000),
            Item::Field('m' | 'H' | 'k' | 'K' | 'h' | 'a', _) => Some(step.min(60_000)),
            _ => Some(step),
        })
    }

    /// Writes an instant as the clocks of `zone` show it.
    pub(super) fn write(&self, out: &mut String, instant: Timestamp, zone: SessionZone) -> Result<()> {
        let time = zone.to_local(instant);
        let (days, millis, nanos) =
            (time.days(), i64::from(time.milli_of_day()), i64::from(time.nano_of_second()));
        let (year, month, day) = civil_from_days(days);
        let (month, day, hour, weekday) =
            (i64::from(month), i64::from(day), millis / 3_600_000, days_since_sunday(days));
        let (saturday, modern) = (days + 6 - weekday, self.dialect == Dialect::Modern);
        for item in &self.items {
            let &Item::Field(letter, count) = item else {
                out.push_str(if let Item::Text(text) = item { text } else { "" });
                continue;
            };
            let name = |name: &'static str| match count {
                ..=3 => &name[..3],
                5 if modern => &name[..1],
                _ => name,
            };
            let number = match letter {
                'u' if !modern => (weekday + 6) % 7 + 1,
                'y' | 'u' | 'Y' => {
                    let year = match letter {
                        'y' if year < 1 => 1 - year,
                        'Y' => civil_from_days(saturday).0,
                        _ => year,
                    };
                    out.extend(
                        (modern && count >= 4 && year.checked_ilog10() >= Some(count as u32)).then_some('+'),
                    );
                    if count == 2 { year.rem_euclid(100) } else { year }
                }
                'M' | 'L' if count <= 2 => month,
                'Q' | 'q' if count != 3 && count != 4 => (month + 2) / 3,
                'e' | 'c' if count <= 2 => weekday + 1,
                'd' => day,
                'D' => day_of_year(days),
                'w' => (day_of_year(saturday) + 6) / 7,
                'W' => (day + 12 - weekday) / 7,
                'F' => {
                    if modern {
                        (day - 1) % 7 + 1
                    } else {
                        (day + 6) / 7
                    }
                }
                'H' => hour,
                'k' => (hour + 23) % 24 + 1,
                'K' => hour % 12,
                'h' => (hour + 11) % 12 + 1,
                'm' => millis / 60_000 % 60,
                's' => millis / 1_000 % 60,
                'S' if modern => nanos / 10_i64.pow(9 - count as u32),
                'S' => millis % 1_000,
                'n' => nanos,
                'A' => millis,
                'N' => millis * 1_000_000 + i64::from(time.nanos),
                _ => {
                    match letter {
                        'M' | 'L' => out.push_str(name(MONTHS[month as usize - 1])),
                        'E' | 'e' | 'c' => out.push_str(name(WEEKDAYS[weekday as usize])),
                        'Q' | 'q' if count == 3 => {
                            out.push_str(["Q1", "Q2", "Q3", "Q4"][(month as usize - 1) / 3])
                        }
                        'Q' | 'q' => {
                            out.extend([["1st", "2nd", "3rd", "4th"][(month as usize - 1) / 3], " quarter"])
                        }
                        'a' => out.push_str(if hour < 12 { "AM" } else { "PM" }),
                        'G' if modern && count == 4 => {
                            out.push_str(if year > 0 { "Anno Domini" } else { "Before Christ" })
                        }
                        'G' => out.push_str(if year > 0 { "AD" } else { "BC" }),
                        _ if modern => {
                            return Err(Error::bad_input(format_args!(
                                "the letter {letter} needs a time zone, and a timestamp has none"
                            )));
                        }
                        _ => write_zone(out, (letter, count), zone, instant)?,
                    }
                    continue;
                }
            };
            out.extend((number < 0).then_some('-'));
            write_padded(
                out,
                number.unsigned_abs(),
                if matches!(letter, 'Q' | 'q') && count == 5 { 1 } else { count },
            );
        }
        Ok(())
    }
}

fn write_zone(out: &mut String, field: (char, usize), zone: SessionZone, instant: Timestamp) -> Result<()> {
    let minutes = zone.offset_millis(instant.millis) / 60_000;
    let (sign, hours, rest) = (if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60);
    out.push_str(&match (field, zone) {
        (('X', _), _) if minutes == 0 => "Z".into(),
        (('X', 1), _) => format!("{sign}{hours:02}"),
        (('X', 3), _) => format!("{sign}{hours:02}:{rest:02}"),
        (('X' | 'Z', _), _) => format!("{sign}{hours:02}{rest:02}"),
        ((_, ..4), SessionZone::Fixed(_)) => zone.to_string(),
        ((_, ..4), SessionZone::Region(region)) if let Some(name) = abbreviation(region, instant) => name,
        _ => {
            return Err(Error::unsupported(format_args!(
                "the name of {zone} in a date pattern (z) is not supported; use Z or X"
            )));
        }
    });
    Ok(())
}

fn abbreviation(region: Tz, instant: Timestamp) -> Option<String> {
    region.offset_from_utc_datetime(&instant.to_naive()?).abbreviation().map(String::from)
}
