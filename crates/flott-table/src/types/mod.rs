//! Flink's logical types, and how each is laid out in Arrow arrays.

pub mod bitmap;
mod calendar;
pub mod decimal;
mod layout;
mod parts;
mod schema;
mod text_builder;
mod timestamp;
mod value;
pub mod variant;
mod zone;

use std::fmt;
use std::sync::Arc;

pub use calendar::{civil_from_days, days_from_civil, days_in_month, is_leap_year};
pub use layout::{
    NullMarker, list_array, map_array, map_entries, natives, retype, row_array, ticks, ticks_per_second,
    timestamp_array, timestamp_unit,
};
pub use parts::Parts;
pub use schema::{Field, Schema};
use serde::{Deserialize, Serialize};
pub use text_builder::{INLINE_BYTES, TextBuilder, inline_view};
pub use timestamp::{MILLIS_PER_DAY, Timestamp};
pub use value::Value;
pub use zone::SessionZone;

/// The length of `STRING` and `BYTES`.
pub const MAX_LENGTH: u32 = i32::MAX as u32;

/// The most digits that a `DECIMAL` holds.
pub const MAX_DECIMAL_PRECISION: u8 = 38;

/// A Flink SQL type: a kind of value, and whether it admits `NULL`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type {
    /// What the values are.
    pub kind: Kind,
    /// Whether a value may be `NULL`.
    pub nullable: bool,
}

/// A type without its nullability. Each variant names the Arrow array that holds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// The type of a bare `NULL`; `NullArray`.
    Null,
    /// `BooleanArray`.
    Boolean,
    /// `Int8Array`.
    TinyInt,
    /// `Int16Array`.
    SmallInt,
    /// `Int32Array`.
    Int,
    /// `Int64Array`.
    BigInt,
    /// `Float32Array`.
    Float,
    /// `Float64Array`.
    Double,
    /// Precision and scale; `Decimal128Array`.
    Decimal(u8, u8),
    /// Length in characters; `StringViewArray`.
    Char(u32),
    /// Greatest length in characters; `StringViewArray`.
    VarChar(u32),
    /// Length in bytes; `BinaryViewArray`.
    Binary(u32),
    /// Greatest length in bytes; `BinaryViewArray`.
    VarBinary(u32),
    /// `Date32Array`.
    Date,
    /// Digits of a second; `Time32MillisecondArray`, since Flink keeps no more than milliseconds.
    Time(u8),
    /// Digits of a second; a timestamp array in the unit of [`timestamp_unit`], with no zone.
    Timestamp(u8),
    /// An instant, laid out as [`Kind::Timestamp`] and counted from the epoch in UTC.
    TimestampLtz(u8),
    /// Months; `IntervalYearMonthArray`.
    IntervalYearMonth,
    /// Milliseconds; `DurationMillisecondArray`.
    IntervalDayTime,
    /// `ListArray`.
    Array(Arc<Type>),
    /// A `ListArray` of structs of `key` and `value`. Arrow's own map admits no `NULL` key; Flink's does.
    Map(Arc<Type>, Arc<Type>),
    /// Laid out as a map from each element to its `INT` count.
    Multiset(Arc<Type>),
    /// `StructArray`.
    Row(Arc<[Field]>),
    /// A keyword that is passed to a function, such as `BOTH` or `YEAR`; never the type of a column.
    #[doc(hidden)]
    Symbol,
    /// A JSON-like value in Parquet's variant encoding, its metadata and then its value; `BinaryViewArray`.
    Variant,
    /// A set of 32-bit integers in Roaring's portable form; `BinaryViewArray`.
    Bitmap,
}

impl Kind {
    /// `STRING`.
    pub const STRING: Kind = Kind::VarChar(MAX_LENGTH);
    /// `BYTES`.
    pub const BYTES: Kind = Kind::VarBinary(MAX_LENGTH);

    /// `ARRAY<element>`.
    pub fn array(element: Type) -> Kind {
        Kind::Array(Arc::new(element))
    }

    /// `MAP<key, value>`.
    pub fn map(key: Type, value: Type) -> Kind {
        Kind::Map(Arc::new(key), Arc::new(value))
    }

    /// `MULTISET<element>`.
    pub fn multiset(element: Type) -> Kind {
        Kind::Multiset(Arc::new(element))
    }

    /// `ROW<fields>`.
    pub fn row(fields: impl IntoIterator<Item = Field>) -> Kind {
        Kind::Row(fields.into_iter().collect())
    }

    /// The type of this kind that admits `NULL`.
    pub const fn nullable(self) -> Type {
        Type::new(self, true)
    }

    /// The type of this kind that does not admit `NULL`.
    pub const fn not_null(self) -> Type {
        Type::new(self, false)
    }

    /// `TINYINT`, `SMALLINT`, `INT` or `BIGINT`.
    pub fn is_integer(&self) -> bool {
        matches!(self, Kind::TinyInt | Kind::SmallInt | Kind::Int | Kind::BigInt)
    }

    /// `FLOAT` or `DOUBLE`.
    pub fn is_floating(&self) -> bool {
        matches!(self, Kind::Float | Kind::Double)
    }

    /// An integer or a `DECIMAL`.
    pub fn is_exact_numeric(&self) -> bool {
        self.is_integer() || matches!(self, Kind::Decimal(..))
    }

    /// Any number.
    pub fn is_numeric(&self) -> bool {
        self.is_exact_numeric() || self.is_floating()
    }

    /// `CHAR` or `VARCHAR`.
    pub fn is_string(&self) -> bool {
        matches!(self, Kind::Char(_) | Kind::VarChar(_))
    }

    /// `BINARY` or `VARBINARY`.
    pub fn is_binary(&self) -> bool {
        matches!(self, Kind::Binary(_) | Kind::VarBinary(_))
    }

    /// `TIMESTAMP` or `TIMESTAMP_LTZ`.
    pub fn is_timestamp(&self) -> bool {
        matches!(self, Kind::Timestamp(_) | Kind::TimestampLtz(_))
    }

    /// A date, a time or a timestamp.
    pub fn is_datetime(&self) -> bool {
        self.is_timestamp() || matches!(self, Kind::Date | Kind::Time(_))
    }

    /// Either kind of interval.
    pub fn is_interval(&self) -> bool {
        matches!(self, Kind::IntervalYearMonth | Kind::IntervalDayTime)
    }

    /// An array, a map, a multiset or a row.
    pub fn is_nested(&self) -> bool {
        matches!(self, Kind::Array(_) | Kind::Map(..) | Kind::Multiset(_) | Kind::Row(_))
    }

    /// `VARIANT` or `BITMAP`, whose bytes have no order and mean something only to their functions.
    pub fn is_encoded(&self) -> bool {
        matches!(self, Kind::Variant | Kind::Bitmap)
    }

    /// The precision and scale of the narrowest `DECIMAL` that stands in for an exact number.
    #[doc(hidden)]
    pub fn decimal_digits(&self) -> Option<(u8, u8)> {
        match *self {
            Kind::TinyInt => Some((3, 0)),
            Kind::SmallInt => Some((5, 0)),
            Kind::Int => Some((10, 0)),
            Kind::BigInt => Some((19, 0)),
            Kind::Decimal(precision, scale) => Some((precision, scale)),
            _ => None,
        }
    }

    /// The declared length of a character or binary string.
    pub fn length(&self) -> Option<u32> {
        match *self {
            Kind::Char(n) | Kind::VarChar(n) | Kind::Binary(n) | Kind::VarBinary(n) => Some(n),
            _ => None,
        }
    }

    /// The key and value types of a map, or of the map that a multiset is laid out as.
    #[doc(hidden)]
    pub fn entry_types(&self) -> Option<(&Type, &Type)> {
        static COUNT: Type = Kind::Int.not_null();
        match self {
            Kind::Map(key, value) => Some((key, value)),
            Kind::Multiset(element) => Some((element, &COUNT)),
            _ => None,
        }
    }
}

impl Type {
    /// A type of the given kind and nullability.
    pub const fn new(kind: Kind, nullable: bool) -> Type {
        Type { kind, nullable }
    }

    /// The same kind with another nullability.
    pub fn with_nullable(&self, nullable: bool) -> Type {
        Type::new(self.kind.clone(), nullable)
    }
}

/// With `{:#}`, the long forms that Flink serialises, such as `VARCHAR(2147483647)`.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let long = f.alternate();
        let show = |part: &dyn fmt::Display| if long { format!("{part:#}") } else { part.to_string() };
        match self {
            Kind::Null => f.write_str("NULL"),
            Kind::TimestampLtz(precision) if long => write!(f, "TIMESTAMP({precision}) WITH LOCAL TIME ZONE"),
            Kind::Boolean => f.write_str("BOOLEAN"),
            Kind::TinyInt => f.write_str("TINYINT"),
            Kind::SmallInt => f.write_str("SMALLINT"),
            Kind::Int => f.write_str("INT"),
            Kind::BigInt => f.write_str("BIGINT"),
            Kind::Float => f.write_str("FLOAT"),
            Kind::Double => f.write_str("DOUBLE"),
            Kind::Decimal(precision, scale) => write!(f, "DECIMAL({precision}, {scale})"),
            Kind::Char(length) => write!(f, "CHAR({length})"),
            Kind::VarChar(MAX_LENGTH) if !long => f.write_str("STRING"),
            Kind::VarChar(length) => write!(f, "VARCHAR({length})"),
            Kind::Binary(length) => write!(f, "BINARY({length})"),
            Kind::VarBinary(MAX_LENGTH) if !long => f.write_str("BYTES"),
            Kind::VarBinary(length) => write!(f, "VARBINARY({length})"),
            Kind::Date => f.write_str("DATE"),
            Kind::Time(precision) => write!(f, "TIME({precision})"),
            Kind::Timestamp(precision) => write!(f, "TIMESTAMP({precision})"),
            Kind::TimestampLtz(precision) => write!(f, "TIMESTAMP_LTZ({precision})"),
            Kind::IntervalYearMonth => f.write_str("INTERVAL MONTH"),
            Kind::IntervalDayTime => f.write_str("INTERVAL SECOND(3)"),
            Kind::Array(element) => write!(f, "ARRAY<{}>", show(element)),
            Kind::Map(key, value) => write!(f, "MAP<{}, {}>", show(key), show(value)),
            Kind::Multiset(element) => write!(f, "MULTISET<{}>", show(element)),
            Kind::Row(fields) => {
                write!(f, "ROW<{}>", itertools::join(fields.iter().map(|field| show(field)), ", "))
            }
            Kind::Symbol => f.write_str("SYMBOL"),
            Kind::Variant => f.write_str("VARIANT"),
            Kind::Bitmap => f.write_str("BITMAP"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)?;
        f.write_str(if self.nullable { "" } else { " NOT NULL" })
    }
}
