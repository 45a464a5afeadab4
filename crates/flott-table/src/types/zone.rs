//! Time zones, named as Java names them.

use std::fmt;

use chrono::{DateTime, LocalResult, Offset, TimeZone};
use chrono_tz::Tz;
use flott_runtime::{Result, Settings};

use super::{MILLIS_PER_DAY, Timestamp};

/// The zone in which a `TIMESTAMP_LTZ` is read as a wall clock: `table.local-time-zone`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SessionZone {
    /// Seconds east of UTC.
    #[doc(hidden)]
    Fixed(i32),
    /// A region of the IANA database.
    #[doc(hidden)]
    Region(Tz),
}

impl SessionZone {
    /// UTC.
    pub const UTC: SessionZone = SessionZone::Fixed(0);

    /// The zone that `table.local-time-zone` names.
    pub fn of_settings(settings: &Settings) -> Result<SessionZone> {
        let parse = |name: &str| if name == "default" { Some(Self::system()) } else { Self::parse(name) };
        let expected = "a zone such as 'Europe/Paris', 'UTC' or 'GMT+08:00'";
        Ok(settings.parsed("table.local-time-zone", expected, parse)?.unwrap_or_else(Self::system))
    }

    /// The zone of `TZ` or of the machine, which is the default; UTC if neither names one.
    pub fn system() -> SessionZone {
        let name = std::env::var("TZ").ok().or_else(|| iana_time_zone::get_timezone().ok());
        name.and_then(|name| SessionZone::parse(name.trim_start_matches(':'))).unwrap_or(SessionZone::UTC)
    }

    /// Reads a name such as `Europe/Paris`, `UTC`, `GMT+08:00` or `-05:00`.
    pub fn parse(name: &str) -> Option<SessionZone> {
        if matches!(name, "UTC" | "Etc/UTC" | "GMT" | "UT" | "Z") {
            return Some(SessionZone::UTC);
        }
        let offset = ["GMT", "UTC", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        parse_offset(offset).map(SessionZone::Fixed).or_else(|| name.parse().ok().map(SessionZone::Region))
    }

    /// How many milliseconds the wall clock is ahead of UTC at an instant.
    #[inline]
    #[doc(hidden)]
    pub fn offset_millis(self, epoch_millis: i64) -> i64 {
        let seconds = match self {
            SessionZone::Fixed(seconds) => seconds,
            SessionZone::Region(zone) => DateTime::from_timestamp_millis(epoch_millis)
                .map_or(0, |time| zone.offset_from_utc_datetime(&time.naive_utc()).fix().local_minus_utc()),
        };
        i64::from(seconds) * 1_000
    }

    /// The wall clock's reading at an instant.
    #[inline]
    #[doc(hidden)]
    pub fn to_local_millis(self, epoch_millis: i64) -> i64 {
        epoch_millis.saturating_add(self.offset_millis(epoch_millis))
    }

    /// The instant of a wall clock's reading. As in Java, a reading that comes twice is the earlier
    /// instant, and one that the clock skips is moved on by the length of the gap.
    #[inline]
    #[doc(hidden)]
    pub fn to_epoch_millis(self, local_millis: i64) -> i64 {
        let offset = match self {
            SessionZone::Region(zone) if let Some(local) = DateTime::from_timestamp_millis(local_millis) => {
                match zone.offset_from_local_datetime(&local.naive_utc()) {
                    LocalResult::Single(offset) | LocalResult::Ambiguous(offset, _) => {
                        i64::from(offset.fix().local_minus_utc()) * 1_000
                    }
                    LocalResult::None => self.offset_millis(local_millis - MILLIS_PER_DAY),
                }
            }
            _ => self.offset_millis(local_millis),
        };
        local_millis.saturating_sub(offset)
    }

    /// The wall clock's reading at an instant.
    #[inline]
    pub fn to_local(self, instant: Timestamp) -> Timestamp {
        Timestamp { millis: self.to_local_millis(instant.millis), ..instant }
    }

    /// The instant of a wall clock's reading, as in Java.
    #[inline]
    pub fn to_instant(self, local: Timestamp) -> Timestamp {
        Timestamp { millis: self.to_epoch_millis(local.millis), ..local }
    }
}

/// Seconds for `+h`, `+hh`, `+hhmm`, `+h:mm`, `+hh:mm` or `+hh:mm:ss`, up to 18 hours.
fn parse_offset(text: &str) -> Option<i32> {
    let (sign, digits) = match text.split_at_checked(1)? {
        ("+", digits) => (1, digits),
        ("-", digits) => (-1, digits),
        _ => return None,
    };
    if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') {
        return None;
    }
    let parts: Vec<&str> = match digits.len() {
        4 if !digits.contains(':') => vec![&digits[..2], &digits[2..]],
        _ => digits.split(':').collect(),
    };
    if parts.len() > 3 || parts[0].len() > 2 || parts[1..].iter().any(|part| part.len() != 2) {
        return None;
    }
    let mut seconds = 0;
    for (part, unit) in parts.iter().zip([3_600, 60, 1]) {
        seconds += unit * part.parse::<i32>().ok().filter(|&number| number < 60)?;
    }
    (seconds <= 18 * 3_600).then_some(sign * seconds)
}

impl fmt::Display for SessionZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            SessionZone::UTC => f.write_str("UTC"),
            SessionZone::Fixed(seconds) => {
                let sign = if seconds < 0 { '-' } else { '+' };
                write!(f, "GMT{sign}{:02}:{:02}", seconds.abs() / 3_600, seconds.abs() / 60 % 60)
            }
            SessionZone::Region(zone) => f.write_str(zone.name()),
        }
    }
}
