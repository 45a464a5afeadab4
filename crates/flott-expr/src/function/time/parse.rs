//! Reads a time by a pattern. Fields that it lacks are those of 1970-01-01 00:00.
//!
//! The modern dialect wants the whole text, exact widths and fields in range. The legacy one reads a prefix,
//! takes any number of digits, and carries an excess over: the 32nd of January is the 1st of February.

use flott_table::types::{
    MILLIS_PER_DAY, SessionZone, Timestamp, civil_from_days, days_from_civil, days_in_month, is_leap_year,
};

use super::pattern::{Dialect, Item, MONTHS, Pattern, WEEKDAYS};
use super::{days_since_sunday, zone_text};

/// What has been read so far.
#[derive(Clone, Copy, Default)]
struct ParsedFields<'a> {
    rest: &'a str,
    year: Option<i64>,
    week_year: Option<i64>,
    week: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    weekday: Option<i64>,
    hour: Option<i64>,
    hour_of_half_day: Option<i64>,
    half_day: Option<i64>,
    minute: i64,
    second: i64,
    nanos: i64,
    zone: Option<SessionZone>,
}

fn is_number(letter: char, count: usize) -> bool {
    "yuYdDwWFHkKhmsSnNA".contains(letter) || ("MLQqec".contains(letter) && count <= 2)
}

/// The least and the most digits of a number in the modern dialect.
fn widths(letter: char, count: usize) -> (usize, usize) {
    match (letter, count) {
        ('S', _) | ('y' | 'u' | 'Y', 2 | 4..) => (count, count),
        ('D', 2) => (2, 3),
        ('y' | 'u' | 'Y' | 'n' | 'N' | 'A', _) | (_, 1) => (count, 18),
        _ => (count, count),
    }
}

impl Pattern {
    /// The wall clock's reading, and the zone if the text has one.
    pub(super) fn parse(&self, text: &str) -> Option<(Timestamp, Option<SessionZone>)> {
        let mut fields = ParsedFields { rest: text, ..ParsedFields::default() };
        // The fields before each open section, and how many sections are being skipped after a mismatch.
        let (mut saved, mut skipped) = (Vec::new(), 0);
        for (position, item) in self.items.iter().enumerate() {
            let read = match item {
                Item::Open if skipped > 0 => {
                    skipped += 1;
                    continue;
                }
                _ if skipped > 0 => {
                    skipped -= usize::from(matches!(item, Item::Close));
                    continue;
                }
                Item::Open => {
                    saved.push(fields);
                    continue;
                }
                Item::Close => saved.pop().map(drop),
                Item::Text(text) => fields.rest.strip_prefix(text).map(|rest| fields.rest = rest),
                Item::Field(letter, count) => {
                    fields.read(*letter, *count, &self.items[position + 1..], self.dialect)
                }
            };
            if read.is_none() {
                (fields, skipped) = (saved.pop()?, 1);
            }
        }
        let time = if self.dialect == Dialect::Modern { fields.checked()?.time() } else { fields.time() };
        Some((time?, fields.zone))
    }
}

impl ParsedFields<'_> {
    fn read(&mut self, letter: char, count: usize, next: &[Item], dialect: Dialect) -> Option<()> {
        let modern = dialect == Dialect::Modern;
        if !modern {
            self.rest = self.rest.trim_start_matches([' ', '\t']);
        }
        if !is_number(letter, count) {
            return self.read_words(letter, count, modern);
        }
        let negative = !modern && self.rest.strip_prefix('-').map(|rest| self.rest = rest).is_some();
        let available = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let mut adjacent = next.iter().map_while(|item| match *item {
            Item::Field(letter, count) if is_number(letter, count) => Some(widths(letter, count).0),
            _ => None,
        });
        let digits = match widths(letter, count) {
            (least, most) if modern => available.saturating_sub(adjacent.sum()).clamp(least, most),
            _ if adjacent.next().is_some() => available.min(count),
            _ => available,
        };
        let (number, rest) = self.rest.split_at_checked(digits).filter(|_| digits <= available)?;
        let number = i64::from(number.parse::<i32>().ok()?) * if negative { -1 } else { 1 };
        self.rest = rest;
        let within = |range: std::ops::RangeInclusive<i64>| {
            Some(number).filter(|number| !modern || range.contains(number))
        };
        match letter {
            'y' | 'u' if modern && count == 2 => self.year = Some(2_000 + number),
            'y' if !modern && count <= 2 && digits == 2 => {
                let earliest = civil_from_days(chrono::Utc::now().timestamp_millis() / MILLIS_PER_DAY).0 - 80;
                self.year = Some(earliest + (number - earliest).rem_euclid(100));
            }
            'y' => self.year = Some(within(1..=999_999_999)?),
            'u' if modern => self.year = Some(number),
            'Y' if !modern => self.week_year = Some(number),
            'w' => self.week = Some(number),
            'M' | 'L' => self.month = Some(within(1..=12)?),
            'd' => self.day = Some(within(1..=31)?),
            'D' => self.day_of_year = Some(within(1..=366)?),
            'H' => self.hour = Some(within(0..=24)?),
            'k' => self.hour = Some(within(0..=24)? % 24),
            'K' => self.hour_of_half_day = Some(within(0..=11)?),
            'h' => self.hour_of_half_day = Some(if within(0..=12)? == 12 { 0 } else { number }),
            'm' => self.minute = within(0..=59)?,
            's' => self.second = within(0..=59)?,
            'S' => self.nanos = number * 10_i64.pow(if modern { 9 - count as u32 } else { 6 }),
            'n' => self.nanos = within(0..=999_999_999)?,
            _ => {}
        }
        Some(())
    }

    fn read_words(&mut self, letter: char, count: usize, modern: bool) -> Option<()> {
        let lengths: &[usize] = match (modern, count) {
            (false, _) => &[usize::MAX, 3],
            (true, 4) => &[usize::MAX],
            (true, _) => &[3],
        };
        let mut name = |names: &[&str]| {
            let candidates = lengths
                .iter()
                .flat_map(|&length| names.iter().map(move |name| &name[..length.min(name.len())]).zip(0..));
            let same =
                |text: &str, name: &str| if modern { text == name } else { text.eq_ignore_ascii_case(name) };
            let (name, index) = { candidates }
                .find(|(name, _)| self.rest.get(..name.len()).is_some_and(|text| same(text, name)))?;
            self.rest = &self.rest[name.len()..];
            Some(index)
        };
        match letter {
            'M' | 'L' => self.month = Some(name(&MONTHS)? + 1),
            'E' | 'e' | 'c' => self.weekday = Some(name(&WEEKDAYS)?),
            'a' => self.half_day = Some(name(&["AM", "PM"])?),
            'G' => drop(name(&["AD"])?),
            'Q' | 'q' => drop(name(&["Q1", "Q2", "Q3", "Q4"])?),
            _ => {
                let read = if modern { zone_text::read_modern } else { zone_text::read_legacy };
                let (zone, rest) = read(self.rest, letter, count)?;
                (self.zone, self.rest) = (Some(zone), rest);
            }
        }
        Some(())
    }

    /// Applies the modern dialect's rules to the fields together.
    fn checked(mut self) -> Option<Self> {
        let year = self.year.unwrap_or(1970);
        if let (Some(month), Some(day)) = (self.month, self.day) {
            let last = days_in_month(year, month as u32).into();
            // A whole date past the month's end is its last day.
            self.day = Some(day.min(last)).filter(|_| day <= last || self.year.is_some());
            let weekday = days_since_sunday(days_from_civil(year, month as u32, self.day? as u32));
            if self.year.is_some() && self.weekday.is_some_and(|given| given != weekday) {
                return None;
            }
        }
        self.hour_of_half_day = self.hour_of_half_day.filter(|_| self.half_day.is_some());
        self.half_day = self.half_day.filter(|_| self.hour_of_half_day.is_some());
        let valid = self.rest.is_empty()
            && (self.hour != Some(24) || (self.minute, self.second, self.nanos) == (0, 0, 0))
            && (self.day_of_year != Some(366) || is_leap_year(year));
        // The end of a day moves on to the next only if the text has a date.
        self.hour = self.hour.map(|hour| if self.day.is_none() { hour % 24 } else { hour });
        valid.then_some(self)
    }

    fn time(self) -> Option<Timestamp> {
        let months = self.year.unwrap_or(1970) * 12 + self.month.unwrap_or(1) - 1;
        let first = days_from_civil(months.div_euclid(12), months.rem_euclid(12) as u32 + 1, 1);
        let days = first + self.day.or(self.day_of_year.filter(|_| self.month.is_none())).unwrap_or(1) - 1;
        // A week's year, which `YYYY` is, overrides the month and the day.
        let days = self.week_year.map_or(days, |year| {
            let new_year = days_from_civil(year, 1, 1);
            new_year - days_since_sunday(new_year)
                + (self.week.unwrap_or(1) - 1) * 7
                + self.weekday.unwrap_or(0)
        });
        let hour = self.hour.unwrap_or(self.half_day.unwrap_or(0) * 12 + self.hour_of_half_day.unwrap_or(0));
        let clock = ((hour * 60 + self.minute) * 60 + self.second) * 1_000 + self.nanos.div_euclid(1_000_000);
        Some(Timestamp {
            millis: days.checked_mul(MILLIS_PER_DAY)?.checked_add(clock)?,
            nanos: self.nanos.rem_euclid(1_000_000) as u32,
        })
    }
}
