//! Timestamps as ORC stores them: seconds since 2015 began in the writer's zone, and nanoseconds.
//!
//! Java's writers count with `java.sql.Timestamp`, whose calendar is Julian before 15 October 1582, and whose zones have
//! today's standard offset before 1900. Flink reads that way too, so it is how timestamps are written.

use flott_table::types::{MILLIS_PER_DAY, SessionZone, Timestamp, civil_from_days, days_from_civil};

const MILLIS_AT_1900: i64 = -2_208_988_800_000;
const MILLIS_AT_2015: i64 = 1_420_070_400_000;
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// From 1 March of the year 0 in the Julian calendar.
const JULIAN_DAYS_TO_1970: i64 = 719_470;

/// The day that has, in SQL's calendar, the date that `days` has in Java's old one.
pub(super) fn from_julian(days: i64) -> i64 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    // Years start in March here, so that a leap day comes last.
    let days = days + JULIAN_DAYS_TO_1970;
    let year = (4 * days + 3).div_euclid(1461);
    days_from_civil(year, 3, 1) + days - (1461 * year).div_euclid(4)
}

fn to_julian(days: i64) -> i64 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    let (year, month, _) = civil_from_days(days);
    let year = year - i64::from(month < 3);
    (1461 * year).div_euclid(4) + days - days_from_civil(year, 3, 1) - JULIAN_DAYS_TO_1970
}

fn with_day(millis: i64, convert: fn(i64) -> i64) -> Option<i64> {
    let day = millis.div_euclid(MILLIS_PER_DAY);
    millis.checked_add((convert(day) - day) * MILLIS_PER_DAY)
}

/// How one stripe's timestamps were written.
#[derive(Clone, Copy)]
pub(super) struct WriterClock {
    zone: SessionZone,
    start: i64,
    /// If it is Java's old one, its offset before 1900.
    early_offset: Option<i64>,
}

impl WriterClock {
    pub(super) fn new(zone: SessionZone, is_julian: bool) -> Self {
        let offset_in = |month| zone.offset_millis(days_from_civil(2025, month, 1) * MILLIS_PER_DAY);
        let early_offset = is_julian.then(|| offset_in(1).min(offset_in(7)));
        Self { zone, start: zone.to_epoch_millis(MILLIS_AT_2015), early_offset }
    }

    /// The lowest three bits of `nanos` say how many zeros were left off.
    pub(super) fn instant(self, seconds: i64, nanos: i64) -> Option<Timestamp> {
        let scale = if nanos & 7 == 0 { 1 } else { 10_i64.pow((nanos & 7) as u32 + 1) };
        let nanos = (nanos >> 3).checked_mul(scale).filter(|nanos| nanos.unsigned_abs() < 1_000_000_000)?;
        let fraction = Timestamp::from_ticks(nanos, 9);
        let whole = seconds.checked_mul(1000)?.checked_add(self.start)?;
        // The seconds were rounded towards 1970.
        let surplus = if whole < 0 && fraction.millis > 0 { 1000 } else { 0 };
        Some(Timestamp { millis: whole.checked_add(fraction.millis - surplus)?, ..fraction })
    }

    /// What it showed at that instant.
    pub(super) fn reading(self, instant: Timestamp) -> Option<Timestamp> {
        let millis = match self.early_offset {
            Some(offset) if instant.millis < MILLIS_AT_1900 => {
                with_day(instant.millis.checked_add(offset)?, from_julian)?
            }
            _ => self.zone.to_local_millis(instant.millis),
        };
        Some(Timestamp { millis, ..instant })
    }
}

/// The seconds and the nanoseconds to store, in UTC. `None` if readers would take them for another time, which is so
/// within the last second of 1969, and in the ten days that October 1582 lacked.
pub(super) fn stored(time: Timestamp, is_instant: bool) -> Option<(i64, i64)> {
    let millis = if is_instant { time.millis } else { with_day(time.millis, to_julian)? };
    if (-999..0).contains(&millis) || millis != time.millis && millis >= FIRST_GREGORIAN_DAY * MILLIS_PER_DAY
    {
        return None;
    }
    let nanos = i64::from(time.nano_of_second());
    let zeros = (2..=8).rev().find(|&zeros| nanos != 0 && nanos % 10_i64.pow(zeros) == 0);
    let nanos = zeros.map_or(nanos << 3, |zeros| ((nanos / 10_i64.pow(zeros)) << 3) | i64::from(zeros - 1));
    Some((millis / 1000 - MILLIS_AT_2015 / 1000, nanos))
}
