//! Values as databases and Debezium spell them, which plain JSON's rules would refuse or misread.
//!
//! A value is read only if its meaning is certain. Otherwise the error names the setting that makes it so.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value as Json;

use super::connect;
use crate::column::Column;
use crate::fault::{Fault, Parsed};
use crate::json::{Cursor, OwnSpelling, Token};
use crate::scalar;
use crate::stored_number::{read_decimal, read_integer};
use crate::time::{self, Standard};
use flott_table::types::{Kind, Timestamp};

/// The days of the years 1 to 9999. A number such as 20240131, or one of milliseconds, lies outside.
const DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

const SEND_SCHEMA: &str = "set Debezium's 'value.converter.schemas.enable' and this table's 'debezium-json.schema-include' to 'true'";

/// What is known of how a field was written.
#[derive(Clone, PartialEq)]
pub(crate) enum WrittenField {
    /// By Debezium, which sent no schema.
    Undescribed,
    /// As it reads.
    Plain,
    /// As a number of days, or of the unit of this kind's precision.
    Ticks(Kind),
    /// As a timestamp without a zone, in spite of its `Z`.
    IsoTimestamp,
    /// As digits in Base64, with this scale.
    Decimal(i32),
}

impl WrittenField {
    /// By a Kafka Connect schema of a row. In `path`, an empty name stands for an array's or a map's values.
    pub(super) fn in_schema(row: &Json, path: &[&str]) -> Self {
        let field = path.iter().try_fold(row, |schema, name| match *name {
            "" => schema.get("items").or(schema.get("values")),
            name => field_of(schema, name),
        });
        let Some(field) = field else { return Self::Undescribed };
        Self::named(field["name"].as_str().unwrap_or_default(), &field["parameters"])
    }

    /// By the name of a Kafka Connect logical type, and its parameters.
    pub(crate) fn named(name: &str, parameters: &Json) -> Self {
        match name {
            "io.debezium.time.IsoTimestamp" => Self::IsoTimestamp,
            connect::DECIMAL => {
                let scale = parameters["scale"].as_str().and_then(|scale| scale.parse().ok());
                scale.map_or(Self::Undescribed, Self::Decimal)
            }
            name => connect::temporal_kind(name).map_or(Self::Plain, Self::Ticks),
        }
    }

    /// How to read such a field into a column, unless JSON's rules will do.
    pub(crate) fn spelling(self, kind: &Kind) -> Option<OwnSpelling> {
        Some(match (kind, &self) {
            (Kind::Boolean, _) => Box::new(|token, _, column, row| boolean(token, column, row)),
            (Kind::Date | Kind::Time(_) | Kind::Timestamp(_) | Kind::TimestampLtz(_), _) => {
                Box::new(move |token, _, column, row| match token {
                    Token::Integer(text) => self.ticks(text, column, row),
                    Token::String(text) => self.iso_text(text.text(&mut String::new()), column, row),
                    _ => None,
                })
            }
            (Kind::Decimal(..), Self::Undescribed | Self::Plain | Self::Decimal(_)) => {
                Box::new(move |token, cursor, column, row| match token {
                    Token::String(text) => self.base64(text.text(&mut String::new()), column, row),
                    Token::Object => variable_scale_decimal(cursor, column, row),
                    _ => None,
                })
            }
            // Base64 can look like a number.
            (_, Self::Decimal(_)) if kind.is_numeric() => Box::new(|token, _, column, _| {
                let Token::String(text) = token else { return None };
                let fault = Fault::value(text.text(&mut String::new()), &column.kind);
                Some(Err(fault.with_hint("it is a decimal in Base64, so declare the column as DECIMAL")))
            }),
            _ => return None,
        })
    }

    fn ticks(&self, text: &str, column: &mut Column, row: usize) -> Option<Parsed> {
        let number = text.parse().ok()?;
        let hint = match (self, &column.kind) {
            (Self::Undescribed, Kind::Date) if DAYS.contains(&number) => {
                return Some(read_integer(number, &Kind::Date, column, row));
            }
            (Self::Ticks(written), kind) => match (written, kind) {
                (Kind::Date, Kind::Date)
                | (Kind::Time(_), Kind::Time(_))
                | (Kind::Timestamp(_), Kind::Timestamp(_) | Kind::TimestampLtz(_)) => {
                    return Some(read_integer(number, written, column, row));
                }
                _ => format!("the message's schema says that it is a {written}"),
            },
            (Self::Undescribed, _) => format!(
                "only Debezium's schema tells the number's unit, which depends on the source's column and on \
                 'time.precision.mode', so {SEND_SCHEMA}"
            ),
            _ => return None,
        };
        Some(Err(Fault::value(text, &column.kind).with_hint(hint)))
    }

    /// Dates and times that end with `Z`, and timestamps with a `T`, whatever `timestamp-format.standard` says.
    fn iso_text(&self, text: &str, column: &mut Column, row: usize) -> Option<Parsed> {
        let value = match column.kind {
            Kind::Date => time::parse_date(text.strip_suffix('Z')?)?,
            Kind::Time(_) => time::parse_time(text.strip_suffix('Z')?, Standard::Iso)?,
            _ if text.as_bytes().get(10) != Some(&b'T') => return None,
            Kind::TimestampLtz(precision) => instant(text)?.to_ticks(precision)?,
            Kind::Timestamp(precision) => match (self, instant(text)) {
                (Self::IsoTimestamp, Some(clock)) => clock.to_ticks(precision)?,
                (_, Some(_)) => {
                    let hint = "it has a time zone, so declare the column as TIMESTAMP_LTZ";
                    return Some(Err(Fault::value(text, &column.kind).with_hint(hint)));
                }
                _ => time::parse_timestamp(text, Standard::Iso, false)?.to_ticks(precision)?,
            },
            _ => return None,
        };
        column.set_integer(row, value);
        Some(Ok(()))
    }

    fn base64(&self, text: &str, column: &mut Column, row: usize) -> Option<Parsed> {
        match *self {
            Self::Decimal(scale) => Some(read_base64(text, scale, column, row)),
            _ if text.contains('.') => None,
            Self::Undescribed if text.parse::<f64>().is_err() && BASE64.decode(text).is_ok() => {
                let hint = format!(
                    "a decimal in Base64 does not tell its scale, so set Debezium's 'decimal.handling.mode' to \
                     'string', or {SEND_SCHEMA}"
                );
                Some(Err(Fault::value(text, &column.kind).with_hint(hint)))
            }
            _ => None,
        }
    }
}

pub(super) fn field_of<'a>(schema: &'a Json, name: &str) -> Option<&'a Json> {
    schema["fields"].as_array()?.iter().find(|field| field["field"] == name)
}

/// MySQL's `BOOLEAN` is an integer, which Flink reads as false whatever it is.
fn boolean(token: Token<'_>, column: &mut Column, row: usize) -> Option<Parsed> {
    let mut scratch = String::new();
    let text = match token {
        Token::Integer(text) | Token::Real(text) => text,
        Token::String(text) => scalar::trim(text.text(&mut scratch)),
        _ => return None,
    };
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    let value = is("true") || scalar::means_true(text);
    if !value && !["0", "false", "f", "no", "n", "off", ""].into_iter().any(is) {
        return Some(Err(Fault::value(text, &column.kind)));
    }
    column.set_integer(row, value.into());
    Some(Ok(()))
}

/// A timestamp that ends with `Z` or with an offset such as `+02:00`.
fn instant(text: &str) -> Option<Timestamp> {
    if text.ends_with('Z') {
        return time::parse_timestamp(text, Standard::Iso, true);
    }
    let (local, offset) = text.split_at_checked(text.len().checked_sub("+02:00".len())?)?;
    let sign = [('+', 1), ('-', -1)].into_iter().find(|(sign, _)| offset.starts_with(*sign))?.1;
    let local = time::parse_timestamp(local, Standard::Iso, false)?;
    Some(Timestamp { millis: local.millis - sign * time::parse_time(&offset[1..], Standard::Iso)?, ..local })
}

/// `{"scale": 2, "value": "B9A="}`, for a column whose values each have their own scale.
fn variable_scale_decimal(cursor: &mut Cursor<'_>, column: &mut Column, row: usize) -> Option<Parsed> {
    let mut after = *cursor;
    let [scale, value] = after.locate(["scale", "value"]).ok()?;
    let (Ok(Token::Integer(scale)), Ok(Token::String(value))) = (scale?.token(), value?.token()) else {
        return None;
    };
    let scale = scale.parse().ok()?;
    *cursor = after;
    Some(read_base64(value.text(&mut String::new()), scale, column, row))
}

fn read_base64(text: &str, scale: i32, column: &mut Column, row: usize) -> Parsed {
    let bytes = BASE64.decode(text).ok().filter(|bytes| !bytes.is_empty());
    read_decimal(&bytes.ok_or_else(|| Fault::value(text, &column.kind))?, scale, column, row)
}
