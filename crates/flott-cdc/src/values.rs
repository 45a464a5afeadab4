//! Turns a database's text of a value into that of the value which Flink CDC gives, where the two differ.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use base64::Engine;
use encoding_rs::Encoding;
use flott_database::{ColumnClass, ColumnDecoder, Database, Dialect, Misfit, array_elements};
use flott_runtime::{Error, Result};
use flott_table::types::{Field, Kind, SessionZone, Timestamp, Value};
use flott_table::{TableOptions, text};
use itertools::Itertools;

use crate::table::SourceColumn;

pub(crate) struct ValueOptions {
    decimals: DecimalMode,
    binary: Option<Rewrite>,
    /// Whether times are cut to milliseconds.
    is_connect: bool,
    wraps_unsigned: bool,
    has_interval_text: bool,
    is_json_compact: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum DecimalMode {
    Precise,
    Text,
    Double,
}

impl ValueOptions {
    pub(crate) fn read(options: &TableOptions) -> Result<Self> {
        use DecimalMode::*;
        let decimals = [("precise", Precise), ("string", Text), ("double", Double)];
        let binary = [("bytes", None), ("base64", Some(Rewrite::Base64)), ("hex", Some(Rewrite::Hex))];
        let times = [("adaptive", false), ("adaptive_time_microseconds", false), ("connect", true)];
        let flag = |key, [no, yes]: [&str; 2]| {
            Ok::<_, Error>(options.choice(key, &[(no, false), (yes, true)])?.unwrap_or(false))
        };
        // It would move the years up to 99 by two millennia.
        options.choice("debezium.enable.time.adjuster", &[("false", ())])?;
        Ok(Self {
            decimals: options.choice("debezium.decimal.handling.mode", &decimals)?.unwrap_or(Precise),
            binary: options.choice("debezium.binary.handling.mode", &binary)?.flatten(),
            is_connect: options.choice("debezium.time.precision.mode", &times)?.unwrap_or(false),
            wraps_unsigned: flag("debezium.bigint.unsigned.handling.mode", ["precise", "long"])?,
            has_interval_text: flag("debezium.interval.handling.mode", ["numeric", "string"])?,
            is_json_compact: options.flag("use.legacy.json.format")?.unwrap_or(true),
        })
    }
}

#[derive(Clone, Copy)]
enum Rewrite {
    Decode(&'static Encoding),
    /// A date with a zero in it becomes `NULL`, or the start of 1970 if the column has no `NULL`.
    ZeroDate {
        nullable: bool,
    },
    IsOne,
    /// From a number to so many bytes, the lowest first.
    BitBytes(usize),
    /// PostgreSQL's ones and zeros as a number.
    BitDigits,
    Signed,
    CompactJson,
    SetElements,
    Unhex,
    Hex,
    Base64,
    ToMillis,
    Days,
    /// Since 1970 or since midnight, in units with so many digits.
    Ticks(u8),
    IsoInstant,
    /// From a time with an offset to one in UTC.
    IsoTime,
    JavaList {
        of_booleans: bool,
    },
    JavaDecimal,
    JavaDouble,
    /// From a `FLOAT`'s shortest digits to those of the same number as a `DOUBLE`.
    Widen,
    Money,
    Inet6,
    Interval {
        as_text: bool,
    },
}

/// Reads one column of a table.
pub(crate) struct ValueDecoder {
    rewrites: Vec<Rewrite>,
    decoder: ColumnDecoder,
}

/// What decodes MySQL's text in a character set other than UTF-8.
pub(crate) fn foreign_encoding(column: &SourceColumn) -> Result<Option<&'static Encoding>> {
    let label = match &*column.charset {
        _ if matches!(&*column.native, "enum" | "set" | "json") => return Ok(None),
        "" | "binary" | "ascii" | "utf8" | "utf8mb3" | "utf8mb4" => return Ok(None),
        "ucs2" | "utf16" => "utf-16be",
        "cp932" => "sjis",
        "ujis" | "eucjpms" => "euc-jp",
        "euckr" => "euc-kr",
        "tis620" => "tis-620",
        "koi8r" => "koi8-r",
        "koi8u" => "koi8-u",
        "latin7" => "iso-8859-13",
        "utf16le" => "utf-16le",
        "macroman" => "macintosh",
        other => other,
    };
    let SourceColumn { name, charset, .. } = column;
    let unknown = || {
        Error::unsupported(format_args!(
            "the character set {charset} of the column `{name}` is not supported"
        ))
    };
    Encoding::for_label(label.as_bytes()).map(Some).ok_or_else(unknown)
}

impl ValueDecoder {
    pub(crate) fn new(
        database: &Arc<Database>,
        options: &ValueOptions,
        column: &SourceColumn,
        declared: &Field,
    ) -> Result<Self> {
        use {ColumnClass as Class, Rewrite::*};
        let (dialect, kind, native) = (database.dialect, &declared.ty.kind, &*column.native);
        let (is_mysql, mut class, mut is_array) =
            (dialect == Dialect::MySql, column.class(dialect), column.is_array);
        let is_nested = match kind {
            Kind::Array(element) => !(is_array || native == "set" && element.kind.is_string()),
            _ => {
                !(*kind == Kind::Boolean
                    || kind.is_numeric()
                    || kind.is_datetime()
                    || kind.length().is_some())
            }
        };
        let spatial = ["geom", "point", "linestring", "polygon", "geography"];
        if is_nested
            || spatial.iter().any(|word| native.contains(word)) && (is_mysql || native.starts_with("geo"))
        {
            return Err(Error::invalid(format_args!(
                "the column `{}` has the type {native} in {dialect}, and cannot be captured as {kind}",
                declared.name
            )));
        }
        let mut rewrites = Vec::from_iter(foreign_encoding(column)?.map(Decode));
        let (is_dated, is_time) =
            (matches!(class, Class::Date | Class::Timestamp(_) | Class::Instant(_)), native == "time");
        rewrites.extend((is_mysql && is_dated).then_some(ZeroDate { nullable: column.nullable }));
        // Debezium has numbers for these, and Flink passes them on to a column that is declared as one or as text.
        let is_raw = kind.is_string() || kind.is_exact_numeric();
        if options.is_connect
            && is_raw
            && !is_array
            && (is_time || is_dated && !matches!(class, Class::Instant(_)))
        {
            return Err(Error::unsupported(format_args!(
                "with 'debezium.time.precision.mode' = 'connect', the column `{}` cannot be captured as {kind}",
                declared.name
            )));
        }
        let is_coarse = column.digits.is_some_and(|digits| digits <= 3) && !(is_mysql && is_time);
        let (more, as_class): (&[Rewrite], _) = match class {
            _ if is_array && kind.is_string() => {
                (&[JavaList { of_booleans: class == Class::Boolean }], Class::Text)
            }
            _ if is_array => (&[], class),
            Class::Date if is_raw => (&[Days], Class::Integer),
            Class::Instant(_) if kind.is_string() => (&[IsoInstant], Class::Text),
            Class::Timestamp(_) | Class::Other if native.contains("time") && native != "timetz" => {
                match (is_raw, is_coarse) {
                    (true, true) => (&[Ticks(3)], Class::Integer),
                    (true, false) => (&[Ticks(6)], Class::Integer),
                    (false, _) => (if options.is_connect { &[ToMillis] } else { &[] }, class),
                }
            }
            Class::Integer if *kind == Kind::Boolean && is_mysql => (&[IsOne], class),
            Class::Integer if native == "bigint" && options.wraps_unsigned => (&[Signed], class),
            Class::Float if *kind == Kind::Double => (&[Widen], class),
            Class::Year => (&[], Class::Integer),
            Class::Decimal(_) if options.decimals == DecimalMode::Double => (&[JavaDouble], Class::Text),
            Class::Decimal(_) if options.decimals == DecimalMode::Precise && kind.is_string() => {
                (&[JavaDecimal], Class::Text)
            }
            Class::Binary => {
                rewrites.extend((!is_mysql).then_some(Unhex));
                (options.binary.as_slice(), Class::Text)
            }
            _ if matches!(native, "bit" | "varbit")
                && (is_mysql || !kind.is_string() || column.size == 1) =>
            {
                rewrites.extend((!is_mysql).then_some(BitDigits));
                rewrites.extend(kind.is_binary().then_some(BitBytes(if native == "bit" {
                    column.size.div_ceil(8) as usize
                } else {
                    0
                })));
                (&[], if column.size == 1 { Class::Boolean } else { Class::Integer })
            }
            _ => match native {
                "json" if is_mysql && options.is_json_compact => (&[CompactJson], Class::Text),
                "set" if matches!(kind, Kind::Array(_)) => {
                    is_array = true;
                    (&[SetElements], Class::Text)
                }
                "timetz" => (&[IsoTime], Class::Text),
                "inet6" => (&[Inet6], Class::Text),
                "money" => (&[Money], Class::Text),
                "interval" => (&[Interval { as_text: options.has_interval_text }], Class::Text),
                _ if class == Class::Other || class == Class::Uuid => (&[], Class::Text),
                _ => (&[], class),
            },
        };
        rewrites.extend(more);
        class = as_class;
        Ok(Self { rewrites, decoder: ColumnDecoder::of_text(database, class, is_array, declared) })
    }

    pub(crate) fn decode<'a>(
        &self,
        count: usize,
        cell: impl Fn(usize) -> Option<&'a [u8]>,
    ) -> Result<ArrayRef, Misfit> {
        if self.rewrites.is_empty() {
            return self.decoder.decode_cells(count, cell);
        }
        let rewritten = |row: usize| {
            let rewrite = |text: Option<Cow<'a, [u8]>>, rewrite: &Rewrite| {
                text.map_or(Some(None), |text| rewrite.apply(text))
            };
            self.rewrites
                .iter()
                .try_fold(cell(row).map(Cow::Borrowed), rewrite)
                .ok_or_else(|| self.decoder.misfit(row, cell(row)))
        };
        let cells: Vec<_> = (0..count).map(rewritten).try_collect()?;
        self.decoder.decode_cells(count, |row| cells[row].as_deref())
    }
}

impl Rewrite {
    /// `None` if the value has no such form.
    #[inline]
    fn apply(self, cell: Cow<'_, [u8]>) -> Option<Option<Cow<'_, [u8]>>> {
        let bytes = match self {
            Self::ZeroDate { nullable }
                if cell.get(5..7)? == b"00" || cell.get(8..10)? == b"00" || cell.starts_with(b"0000") =>
            {
                return Some(
                    (!nullable).then(|| Cow::Borrowed(&b"1970-01-01 00:00:00"[..cell.len().min(19)])),
                );
            }
            Self::ZeroDate { .. } => return Some(Some(cell)),
            Self::Decode(encoding) if encoding.is_ascii_compatible() && cell.is_ascii() => {
                return Some(Some(cell));
            }
            Self::Decode(encoding) => {
                encoding.decode_without_bom_handling_and_without_replacement(&cell)?.into_owned().into()
            }
            Self::Unhex => hex::decode(cell.strip_prefix(br"\x")?).ok()?,
            Self::Hex => hex::encode(cell).into(),
            Self::Base64 => base64::engine::general_purpose::STANDARD.encode(cell).into(),
            Self::BitBytes(count) => {
                let number = str::from_utf8(&cell).ok()?.parse::<u128>().ok()?;
                number
                    .to_le_bytes()
                    .get(..count.max((128 - number.leading_zeros()).div_ceil(8) as usize))?
                    .to_vec()
            }
            _ => self.of_text(str::from_utf8(&cell).ok()?)?.into(),
        };
        Some(Some(Cow::Owned(bytes)))
    }

    fn of_text(self, text: &str) -> Option<String> {
        let mut out = String::new();
        match self {
            Self::IsOne => out = (text == "1").to_string(),
            Self::BitDigits => out = u128::from_str_radix(text, 2).ok()?.to_string(),
            Self::Signed => text::write_integer(&mut out, text.parse::<i128>().ok()? as i64),
            Self::CompactJson => out = compact_json(text),
            Self::SetElements => {
                let quoted = |label: &str| format!("\"{}\"", label.replace('\\', r"\\").replace('"', "\\\""));
                out = format!("{{{}}}", text.split(',').map(quoted).join(","));
            }
            Self::ToMillis => {
                out.push_str(text.find('.').and_then(|point| text.get(..point + 4)).unwrap_or(text))
            }
            Self::Days => {
                text::write_integer(&mut out, text::parse_date(text).filter(|_| text.len() == 10)?.into())
            }
            Self::Ticks(digits) => text::write_integer(&mut out, ticks(text, digits)?),
            Self::IsoInstant => {
                text::write_timestamp(&mut out, text::parse_timestamp(text.trim_end_matches("+00"))?, 9);
                out = out.trim_end_matches('0').trim_end_matches('.').replace(' ', "T") + "Z";
            }
            Self::IsoTime => {
                let (time, offset) = text.split_at(text.find(['+', '-'])?);
                let local = text::parse_timestamp(&format!("1970-01-02 {time}"))?;
                text::write_timestamp(&mut out, SessionZone::parse(offset)?.to_instant(local), 9);
                out = format!("{}Z", out[11..].trim_end_matches('0').trim_end_matches('.'));
            }
            Self::JavaList { of_booleans } => {
                let shown = |element: &Value| match element.as_str() {
                    Some(flag) if of_booleans => (flag == "t").to_string(),
                    text => text.unwrap_or("null").to_owned(),
                };
                out = format!("[{}]", array_elements(text)?.iter().map(shown).format(", "));
            }
            Self::JavaDecimal => {
                let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
                match text
                    .replace('.', "")
                    .parse()
                    .ok()
                    .zip(u8::try_from(scale).ok().filter(|scale| *scale <= 38))
                {
                    Some((digits, scale)) => text::write_big_decimal(&mut out, digits, scale),
                    None => out.push_str(text),
                }
            }
            Self::JavaDouble => text::write_double(&mut out, text::parse_double(text)?),
            Self::Widen => text::write_double(&mut out, text::parse_float(text)?.into()),
            Self::Inet6 => out = text.parse::<std::net::Ipv6Addr>().ok()?.to_string(),
            Self::Money => out = text.replace(['$', ','], ""),
            Self::Interval { as_text } => out = interval(text, as_text)?,
            _ => return None,
        }
        Some(out)
    }
}

/// Of a timestamp, or of a time, which in MySQL may be negative or longer than a day.
fn ticks(text: &str, digits: u8) -> Option<i64> {
    let ticks = |time: Timestamp| {
        time.millis * 10_i64.pow(u32::from(digits) - 3)
            + i64::from(time.nanos) / 10_i64.pow(9 - u32::from(digits))
    };
    if text.contains(' ') {
        return text::parse_timestamp(text).map(ticks);
    }
    let (hours, rest) = text.trim_start_matches('-').split_once(':')?;
    let time = text::parse_timestamp(&format!("1970-01-01 00:{rest}"))?;
    let hours = i64::from(hours.parse::<u16>().ok()?);
    let length = ticks(Timestamp { millis: time.millis + hours * 3_600_000, ..time });
    Some(if text.starts_with('-') { -length } else { length })
}

fn compact_json(text: &str) -> String {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_kept = |ch: &char| {
        is_quoted ^= *ch == '"' && !is_escaped;
        is_escaped = *ch == '\\' && !is_escaped;
        is_quoted || *ch != ' '
    };
    text.chars().filter(is_kept).collect()
}

/// From ISO 8601 to the same with every field, or to microseconds with a month of a twelfth of 365.25 days.
fn interval(text: &str, as_text: bool) -> Option<String> {
    let (date, time) = text.strip_prefix('P').map(|rest| rest.split_once('T').unwrap_or((rest, "")))?;
    let fields = |mut rest: &str, units: [char; 3]| {
        units.map(|unit| {
            let number;
            (number, rest) = rest.split_once(unit).unwrap_or(("0", rest));
            number.to_owned()
        })
    };
    let ([years, months, days], [hours, minutes, seconds]) =
        (fields(date, ['Y', 'M', 'D']), fields(time, ['H', 'M', 'S']));
    if as_text {
        return Some(format!("P{years}Y{months}M{days}DT{hours}H{minutes}M{seconds}S"));
    }
    let parts = [
        (years, 31_557_600),
        (months, 2_629_800),
        (days, 86_400),
        (hours, 3_600),
        (minutes, 60),
        (seconds, 1),
    ];
    // No field has more digits than the 64 bits that hold the hours.
    let micros = parts.iter().map(|(count, seconds)| Some(text::parse_decimal(count, 25, 6)? * seconds));
    Some(micros.sum::<Option<i128>>()?.to_string())
}
