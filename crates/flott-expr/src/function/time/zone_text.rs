//! Reads the zone of a time by a pattern's letter. As in Java, each letter and count takes its own spelling only.

use flott_table::types::SessionZone;

/// A zone, and the text after it.
type ZoneAndRest<'a> = Option<(SessionZone, &'a str)>;

/// The common zones' abbreviations, names and offsets in minutes. Java takes an abbreviation for its first zone here.
const NAMES: &[(&str, &str, i32)] = &[
    ("UTC", "Coordinated Universal Time", 0),
    ("GMT", "Greenwich Mean Time", 0),
    ("WET", "Western European Standard Time", 0),
    ("WEST", "Western European Summer Time", 60),
    ("BST", "British Summer Time", 60),
    ("CET", "Central European Standard Time", 60),
    ("CEST", "Central European Summer Time", 120),
    ("EET", "Eastern European Standard Time", 120),
    ("EEST", "Eastern European Summer Time", 180),
    ("MSK", "Moscow Standard Time", 180),
    ("WAT", "West Africa Standard Time", 60),
    ("CAT", "Central Africa Time", 120),
    ("SAST", "South Africa Standard Time", 120),
    ("EAT", "East Africa Time", 180),
    ("IST", "Israel Standard Time", 120),
    ("IDT", "Israel Daylight Time", 180),
    ("PKT", "Pakistan Standard Time", 300),
    ("ICT", "Indochina Time", 420),
    ("WIB", "Western Indonesia Time", 420),
    ("HKT", "Hong Kong Standard Time", 480),
    ("SGT", "Singapore Standard Time", 480),
    ("JST", "Japan Standard Time", 540),
    ("KST", "Korean Standard Time", 540),
    ("AWST", "Australian Western Standard Time", 480),
    ("ACST", "Australian Central Standard Time", 570),
    // Java takes this for Darwin's, which has no summer time.
    ("ACDT", "Australian Central Daylight Time", 570),
    ("AEST", "Australian Eastern Standard Time", 600),
    ("AEDT", "Australian Eastern Daylight Time", 660),
    ("NZST", "New Zealand Standard Time", 720),
    ("NZDT", "New Zealand Daylight Time", 780),
    ("HST", "Hawaii-Aleutian Standard Time", -600),
    ("AKST", "Alaska Standard Time", -540),
    ("AKDT", "Alaska Daylight Time", -480),
    ("PST", "Pacific Standard Time", -480),
    ("PDT", "Pacific Daylight Time", -420),
    ("MST", "Mountain Standard Time", -420),
    ("MDT", "Mountain Daylight Time", -360),
    ("CST", "Central Standard Time", -360),
    ("CDT", "Central Daylight Time", -300),
    ("EST", "Eastern Standard Time", -300),
    ("EDT", "Eastern Daylight Time", -240),
    ("AST", "Atlantic Standard Time", -240),
    ("ADT", "Atlantic Daylight Time", -180),
    ("NST", "Newfoundland Standard Time", -210),
    ("NDT", "Newfoundland Daylight Time", -150),
    ("BRT", "Brasilia Standard Time", -180),
    ("ART", "Argentina Standard Time", -180),
    ("IST", "India Standard Time", 330),
    ("CST", "China Standard Time", 480),
];

/// The letters `X`, `x`, `Z`, `V` and `z` of `DateTimeFormatter`.
pub(super) fn read_modern(text: &str, letter: char, count: usize) -> ZoneAndRest<'_> {
    match (letter, count) {
        ('X', _) | ('Z', 5) if let Some(rest) = text.strip_prefix('Z') => Some((SessionZone::UTC, rest)),
        // Java looks for the text of no offset first, and so stops in the middle of `+0030`.
        ('x', 1) if let Some(rest) = text.strip_prefix("+00") => Some((SessionZone::UTC, rest)),
        ('X' | 'x', 1) => modern_offset(text, "", 1, 2),
        ('X' | 'x', 2) | ('Z', ..=3) => modern_offset(text, "", 2, 2),
        ('X' | 'x', 3) => modern_offset(text, ":", 2, 2),
        ('X' | 'x', 4) => modern_offset(text, "", 2, 3),
        ('X' | 'x', _) | ('Z', 5) => modern_offset(text, ":", 2, 3),
        ('Z', _) => text.strip_prefix("GMT").map(offset_or_utc),
        ('V', _) => zone_id(text),
        _ => {
            let names =
                NAMES.iter().map(|&(short, long, minutes)| (if count == 4 { long } else { short }, minutes));
            let named = named(text, names, |text, name| text == name);
            // Of the ids, a zone's name may be only a region's.
            let id = zone_id(text).filter(|_| !text.starts_with("Etc/"));
            named.into_iter().chain(id).min_by_key(|(_, rest)| rest.len())
        }
    }
}

/// The letters `X`, `Z` and `z` of `SimpleDateFormat`.
pub(super) fn read_legacy(text: &str, letter: char, count: usize) -> ZoneAndRest<'_> {
    let fixed = |(seconds, rest)| (SessionZone::Fixed(seconds), rest);
    match (letter, count) {
        ('X', _) if let Some(rest) = text.strip_prefix('Z') => Some((SessionZone::UTC, rest)),
        ('X', 1) => offset(text, "", 1, 1).map(fixed),
        ('X', 3) => offset(text, ":", 2, 2).map(fixed),
        _ if letter == 'X' || text.starts_with(['+', '-']) => offset(text, "", 2, 2).map(fixed),
        _ => match text.split_at_checked(3) {
            Some((gmt, rest)) if gmt.eq_ignore_ascii_case("GMT") && rest.starts_with(['+', '-']) => {
                // Here the hour may have one digit.
                let padded = format!("{}0{}", &rest[..1], rest.get(1..5)?);
                let short = offset(&padded, ":", 2, 2).map(|(seconds, _)| (seconds, &rest[5..]));
                short.or_else(|| offset(rest, ":", 2, 2)).map(fixed)
            }
            _ => {
                let names =
                    NAMES.iter().flat_map(|&(short, long, minutes)| [(long, minutes), (short, minutes)]);
                named(text, names, str::eq_ignore_ascii_case)
            }
        },
    }
}

/// The seconds of a sign and then `least` to `most` pairs of digits, which are hours, minutes and seconds.
fn offset<'a>(text: &'a str, separator: &str, least: usize, most: usize) -> Option<(i32, &'a str)> {
    let mut rest = text.strip_prefix(['+', '-'])?;
    let mut seconds = 0;
    for (index, (unit, limit)) in [(3_600, 24), (60, 60), (1, 60)].into_iter().enumerate().take(most) {
        let pair = rest.strip_prefix(if index == 0 { "" } else { separator }).and_then(|rest| {
            let (digits, rest) = rest.split_at_checked(2)?;
            let number = digits.parse::<i32>().ok().filter(|&number| number < limit)?;
            digits.starts_with(|first: char| first.is_ascii_digit()).then_some((number, rest))
        });
        match pair {
            Some((number, after)) => (seconds, rest) = (seconds + number * unit, after),
            None if index < least => return None,
            None => break,
        }
    }
    Some((if text.starts_with('-') { -seconds } else { seconds }, rest))
}

fn modern_offset<'a>(text: &'a str, separator: &str, least: usize, most: usize) -> ZoneAndRest<'a> {
    let (seconds, rest) = offset(text, separator, least, most)?;
    (seconds.abs() <= 18 * 3_600).then_some((SessionZone::Fixed(seconds), rest))
}

/// What follows `GMT` or `UTC`.
fn offset_or_utc(text: &str) -> (SessionZone, &str) {
    modern_offset(text, ":", 2, 3).unwrap_or((SessionZone::UTC, text))
}

/// An offset, alone or after a name of UTC, or else the longest region that the text starts with.
fn zone_id(text: &str) -> ZoneAndRest<'_> {
    if text.starts_with(['+', '-']) {
        return modern_offset(text, ":", 2, 3);
    }
    if let Some(rest) = ["GMT0", "GMT", "UTC", "UT"].iter().find_map(|name| text.strip_prefix(name)) {
        return Some(offset_or_utc(rest));
    }
    let is_of_id = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-/_".contains(byte);
    let longest = text.bytes().take(LONGEST_ID).take_while(is_of_id).count();
    // The time zone database has these, and Java does not.
    let mut ends = (1..=longest).rev().filter(|&end| !matches!(&text[..end], "EST" | "HST" | "MST" | "ROC"));
    ends.find_map(|end| Some((SessionZone::parse(&text[..end])?, &text[end..])))
}

const LONGEST_ID: usize = 40;

/// The longest of `names` that the text starts with.
fn named<'a>(
    text: &'a str,
    names: impl Iterator<Item = (&'static str, i32)>,
    is_same: fn(&str, &str) -> bool,
) -> ZoneAndRest<'a> {
    let found = names.filter_map(|(name, minutes)| {
        let (start, rest) = text.split_at_checked(name.len())?;
        is_same(start, name).then_some((SessionZone::Fixed(minutes * 60), rest))
    });
    found.min_by_key(|(_, rest)| rest.len())
}
