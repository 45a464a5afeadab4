//! The names of types.

use std::ops::RangeInclusive;

use flott_table::types::{Field, Kind, MAX_DECIMAL_PRECISION, MAX_LENGTH, Type};

use super::ast::IntervalQualifier;
use super::{Parser, syntax_error};
use crate::{Error, Result};

const TYPE_NAMES: &[&str] = &[
    "BOOLEAN",
    "VARIANT",
    "BITMAP",
    "TINYINT",
    "SMALLINT",
    "INTEGER",
    "INT",
    "BIGINT",
    "FLOAT",
    "REAL",
    "DOUBLE PRECISION",
    "DOUBLE",
    "DECIMAL",
    "DEC",
    "NUMERIC",
    "STRING",
    "VARCHAR",
    "CHAR VARYING",
    "CHARACTER VARYING",
    "CHAR",
    "CHARACTER",
    "BYTES",
    "VARBINARY",
    "BINARY VARYING",
    "BINARY",
    "DATE",
    "TIME",
    "TIMESTAMP",
    "TIMESTAMP_LTZ",
    "INTERVAL",
    "ARRAY",
    "MULTISET",
    "MAP",
    "ROW",
    "STRUCTURED",
];

const INTERVAL_UNITS: &[&str] = &[
    "YEAR", "YEARS", "QUARTER", "QUARTERS", "MONTH", "MONTHS", "WEEK", "WEEKS", "DAY", "DAYS", "HOUR",
    "HOURS", "MINUTE", "MINUTES", "SECOND", "SECONDS",
];

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Result<Type> {
        self.nested(|parser| {
            let mut kind = parser.type_kind()?;
            loop {
                // In `RETURNING INT NULL ON EMPTY`, the `NULL` belongs to the next clause.
                let said = if parser.at("NULL ON") { None } else { parser.take_any(&["NOT NULL", "NULL"]) };
                let ty = Type::new(kind, said != Some("NOT NULL"));
                kind = match parser.take_any(&["ARRAY", "MULTISET"]) {
                    Some("ARRAY") => Kind::array(ty),
                    Some(_) => Kind::multiset(ty),
                    None => return Ok(ty),
                };
                parser.deepen()?;
            }
        })
    }

    fn type_kind(&mut self) -> Result<Kind> {
        self.refuse(&["RAW"])?;
        let Some(name) = self.take_any(TYPE_NAMES) else {
            let error = self.expected("a type");
            return Err(match self.word() {
                Ok(word) => error.suggest(&word.text, TYPE_NAMES),
                Err(_) => error,
            });
        };
        Ok(match name {
            "BOOLEAN" => Kind::Boolean,
            "TINYINT" => Kind::TinyInt,
            "SMALLINT" => Kind::SmallInt,
            "INTEGER" | "INT" => Kind::Int,
            "BIGINT" => Kind::BigInt,
            "FLOAT" | "REAL" => Kind::Float,
            "DOUBLE PRECISION" | "DOUBLE" => Kind::Double,
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal()?,
            "STRING" => Kind::STRING,
            "VARCHAR" | "CHAR VARYING" | "CHARACTER VARYING" => Kind::VarChar(self.length(MAX_LENGTH)?),
            "CHAR" | "CHARACTER" => Kind::Char(self.length(1)?),
            "BYTES" => Kind::BYTES,
            "VARBINARY" | "BINARY VARYING" => Kind::VarBinary(self.length(MAX_LENGTH)?),
            "BINARY" => Kind::Binary(self.length(1)?),
            "VARIANT" => Kind::Variant,
            "BITMAP" => Kind::Bitmap,
            "DATE" => Kind::Date,
            "TIME" => {
                let precision = self.precision()?.unwrap_or(0);
                self.refuse(&["WITH LOCAL TIME ZONE", "WITH TIME ZONE"])?;
                self.take("WITHOUT TIME ZONE");
                Kind::Time(precision.min(3))
            }
            "TIMESTAMP" => {
                let precision = self.precision()?.unwrap_or(6);
                self.refuse(&["WITH TIME ZONE"])?;
                match self.take_any(&["WITH LOCAL TIME ZONE", "WITHOUT TIME ZONE"]) {
                    Some("WITH LOCAL TIME ZONE") => Kind::TimestampLtz(precision),
                    _ => Kind::Timestamp(precision),
                }
            }
            "TIMESTAMP_LTZ" => Kind::TimestampLtz(self.precision()?.unwrap_or(6)),
            "INTERVAL" => match self.interval_qualifier()?.start {
                "YEAR" | "QUARTER" | "MONTH" => Kind::IntervalYearMonth,
                _ => Kind::IntervalDayTime,
            },
            "ARRAY" => Kind::array(self.angled(Self::data_type)?),
            "MULTISET" => Kind::multiset(self.angled(Self::data_type)?),
            "MAP" => self.angled(|parser| {
                let key = parser.data_type()?;
                parser.expect(",")?;
                Ok(Kind::map(key, parser.data_type()?))
            })?,
            _ => self.row_type(name == "STRUCTURED")?,
        })
    }

    fn angled<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("<")?;
        let inner = parse(self)?;
        self.expect(">")?;
        Ok(inner)
    }

    /// A structured type is the `ROW` of its fields.
    fn row_type(&mut self, structured: bool) -> Result<Kind> {
        let mut names = hashbrown::HashSet::new();
        let field = |parser: &mut Self| {
            let name = parser.name()?;
            if !names.insert(name.text.clone()) {
                return Err(
                    Error::invalid(format_args!("the ROW has two fields named `{name}`")).at(name.place)
                );
            }
            let field = Field::new(name.text, parser.data_type()?);
            if parser.at_string() {
                parser.string()?;
            }
            Ok(field)
        };
        Ok(Kind::row(match self.at("(") {
            _ if structured => self.angled(|parser| {
                parser.string()?;
                Ok(parser.after(",", |parser| parser.list(field))?.unwrap_or_default())
            })?,
            true => self.tuple(field)?,
            false if self.take("<>") => Vec::new(),
            false => self.angled(|parser| parser.list(field))?,
        }))
    }

    fn decimal(&mut self) -> Result<Kind> {
        if !self.at("(") {
            return Ok(Kind::Decimal(10, 0));
        }
        self.parenthesized(|parser| {
            let precision = parser.bounded("a DECIMAL's precision", 1..=MAX_DECIMAL_PRECISION.into())?;
            let scale = parser.after(",", |parser| parser.bounded("this DECIMAL's scale", 0..=precision))?;
            Ok(Kind::Decimal(precision as u8, scale.unwrap_or(0) as u8))
        })
    }

    fn length(&mut self, default: u32) -> Result<u32> {
        match self.at("(") {
            true => self.parenthesized(|parser| parser.bounded("a length", 1..=MAX_LENGTH)),
            false => Ok(default),
        }
    }

    fn precision(&mut self) -> Result<Option<u8>> {
        self.at("(").then(|| self.parenthesized(Self::digits)).transpose()
    }

    fn digits(&mut self) -> Result<u8> {
        Ok(self.bounded("a precision", 0..=9)? as u8)
    }

    fn bounded(&mut self, what: &str, range: RangeInclusive<u32>) -> Result<u32> {
        let place = self.place();
        let number = self.unsigned()?;
        if !range.contains(&number) {
            let (least, most) = range.into_inner();
            return Err(
                Error::invalid(format_args!("{what} must be from {least} to {most}, not {number}")).at(place)
            );
        }
        Ok(number)
    }

    pub(super) fn interval_qualifier(&mut self) -> Result<IntervalQualifier> {
        let place = self.place();
        let start = self.interval_unit()?;
        let end = self.after("TO", Self::interval_unit)?;
        match (start, end) {
            (_, None)
            | ("YEAR", Some("MONTH"))
            | ("DAY", Some("HOUR"))
            | ("DAY" | "HOUR", Some("MINUTE"))
            | ("DAY" | "HOUR" | "MINUTE", Some("SECOND")) => Ok(IntervalQualifier { start, end }),
            (_, Some(end)) => Err(syntax_error(format_args!("no interval is {start} TO {end}"), place)),
        }
    }

    fn interval_unit(&mut self) -> Result<&'static str> {
        let unit =
            self.take_any(INTERVAL_UNITS).ok_or_else(|| self.expected("a unit from YEAR to SECOND"))?;
        if self.at("(") {
            self.tuple(Self::digits)?;
        }
        Ok(unit.trim_end_matches('S'))
    }
}
