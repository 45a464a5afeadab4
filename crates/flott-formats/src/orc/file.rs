//! A file's footer, checked so that all that it points to is there.

use std::fmt::Display;
use std::ops::Range;

use flott_files::InputFile;
use flott_runtime::{Error, Result};
use flott_table::types::{Field, Kind, MAX_DECIMAL_PRECISION};
use orc_rust::proto::r#type::Kind as Stored;
use orc_rust::proto::{CalendarKind, Footer, PostScript, StripeInformation, Type};
use prost::Message;

use super::Decoded;
use super::compression::Compression;

pub(super) const MAGIC: &str = "ORC";

/// Most footers fit in this, and then take one request.
const TAIL_BYTES: u64 = 32 << 10;

const MAX_DEPTH: usize = 100;

/// An ORC file whose footer has been read.
///
/// Its columns, nested ones too, have numbers. The column 0 is the row that holds the others.
pub struct OrcFile {
    pub(super) input: InputFile,
    pub(super) compression: Compression,
    pub(super) types: Vec<Type>,
    pub(super) stripes: Vec<OrcStripe>,
    /// Whether days before 1582 are those of the Julian calendar.
    pub(super) has_julian_dates: bool,
    pub(super) has_julian_timestamps: bool,
}

/// Rows that are stored together.
#[derive(Clone, Debug)]
pub struct OrcStripe {
    /// Where its indexes and its data lie.
    pub bytes: Range<u64>,
    /// The length of its data.
    pub data_bytes: u64,
    /// How many rows it has.
    pub rows: u64,
    pub(super) footer_end: u64,
}

pub(super) fn unreadable(input: &InputFile, cause: impl Display) -> Error {
    Error::bad_input(format_args!("{}: cannot read it as ORC: {cause}", input.location()))
}

impl OrcFile {
    /// Reads the footer.
    pub fn open(input: &InputFile) -> Result<Self> {
        let failed = |cause: String| unreadable(input, cause);
        let tail_start = input.size().saturating_sub(TAIL_BYTES);
        let tail = input.read_range(tail_start..input.size())?;
        let (postscript, footer) = postscript_of(&tail, input.size()).map_err(failed)?;
        let stored = match footer.start.checked_sub(tail_start) {
            Some(start) => tail.slice(start as usize..(footer.end - tail_start) as usize),
            None => input.read_range(footer.clone())?,
        };
        let compression = Compression::of_file(&postscript).map_err(failed)?;
        let content = compression.unpack(stored).map_err(failed)?;
        let decoded = Footer::decode(content.as_slice()).map_err(|cause| unreadable(input, cause))?;
        if decoded.encryption.as_ref().is_some_and(|encryption| !encryption.variants.is_empty()) {
            return Err(Error::unsupported(format_args!(
                "{}: encrypted ORC is not supported",
                input.location()
            )));
        }
        if end_of_type(&decoded.types, 0, 0).map_err(failed)? != decoded.types.len() {
            return Err(unreadable(input, "its types do not form a tree"));
        }
        if decoded.types[0].kind() != Stored::Struct {
            return Err(unreadable(input, "it holds single values, and not rows"));
        }
        let stripes = stripes_of(&decoded, footer.start)
            .ok_or_else(|| unreadable(input, "its list of stripes is damaged"))?;
        let (calendar, is_from_java) = (decoded.calendar(), decoded.writer() == 0);
        Ok(Self {
            input: input.clone(),
            compression,
            stripes,
            // Where the footer is silent, Flink's dates are SQL's, and its timestamps are Java's.
            has_julian_dates: calendar == CalendarKind::JulianGregorian,
            has_julian_timestamps: is_from_java && calendar != CalendarKind::ProlepticGregorian,
            types: decoded.types,
        })
    }

    /// Hive leaves a file of no bytes for a bucket that has no rows.
    pub(super) fn open_or_empty(input: &InputFile) -> Result<Self> {
        if input.size() > 0 {
            return Self::open(input);
        }
        Ok(Self {
            input: input.clone(),
            compression: Compression::NONE,
            types: vec![Type { kind: Some(Stored::Struct.into()), ..Type::default() }],
            stripes: Vec::new(),
            has_julian_dates: false,
            has_julian_timestamps: false,
        })
    }

    /// Takes its days for those of the Gregorian calendar, whatever the footer says.
    pub fn in_gregorian_calendar(self) -> Self {
        Self { has_julian_dates: false, has_julian_timestamps: false, ..self }
    }

    /// Its stripes, in order.
    pub fn stripes(&self) -> &[OrcStripe] {
        &self.stripes
    }

    pub(super) fn rows(&self) -> u64 {
        self.stripes.iter().map(|stripe| stripe.rows).sum()
    }

    /// The names and the numbers of the columns right inside one.
    pub fn children(&self, column: usize) -> Vec<(&str, usize)> {
        let ty = &self.types[column];
        let names = match ty.kind() {
            Stored::List => vec!["element"],
            Stored::Map => vec!["key", "value"],
            _ => ty.field_names.iter().map(String::as_str).collect(),
        };
        names.into_iter().zip(ty.subtypes.iter().map(|&child| child as usize)).collect()
    }

    /// What the writer has noted of a column under `key`.
    pub fn attribute(&self, column: usize, key: &str) -> Option<&str> {
        self.types[column].attributes.iter().find(|pair| pair.key() == key).map(|pair| pair.value())
    }

    /// The SQL type of a column. The file does not say how fine its timestamps are, so `precision_of` is asked for each.
    pub fn kind_of(&self, column: usize, precision_of: &dyn Fn(usize) -> u8) -> Result<Kind> {
        let mut fields = Vec::new();
        for (name, child) in self.children(column) {
            fields.push(Field::new(name, self.kind_of(child, precision_of)?.nullable()));
        }
        Ok(match self.types[column].kind() {
            Stored::Boolean => Kind::Boolean,
            Stored::Byte => Kind::TinyInt,
            Stored::Short => Kind::SmallInt,
            Stored::Int => Kind::Int,
            Stored::Long => Kind::BigInt,
            Stored::Float => Kind::Float,
            Stored::Double => Kind::Double,
            Stored::Decimal => {
                let (precision, scale) = digits_of(&self.types[column]);
                Kind::Decimal(precision, scale)
            }
            Stored::String | Stored::Varchar | Stored::Char => Kind::STRING,
            Stored::Binary => Kind::BYTES,
            Stored::Date => Kind::Date,
            Stored::Timestamp => Kind::Timestamp(precision_of(column)),
            Stored::TimestampInstant => Kind::TimestampLtz(precision_of(column)),
            Stored::List => Kind::array(fields[0].ty.clone()),
            Stored::Map => Kind::map(fields[0].ty.clone(), fields[1].ty.clone()),
            Stored::Struct => Kind::row(fields),
            Stored::Union => {
                return Err(unreadable(
                    &self.input,
                    "no SQL type holds a UNION; declare a table without that column",
                ));
            }
        })
    }
}

/// A decimal's precision and scale. The first versions of Hive gave none.
pub(super) fn digits_of(ty: &Type) -> (u8, u8) {
    let precision =
        ty.precision.filter(|&digits| digits > 0).unwrap_or(u32::MAX).min(MAX_DECIMAL_PRECISION.into());
    (precision as u8, ty.scale.unwrap_or(10).min(precision) as u8)
}

/// With the place of the footer.
fn postscript_of(tail: &[u8], size: u64) -> Decoded<(PostScript, Range<u64>)> {
    let found = tail.split_last().and_then(|(&length, rest)| {
        let postscript = PostScript::decode(&rest[rest.len().checked_sub(length.into())?..]).ok()?;
        let end = size.checked_sub(1 + u64::from(length))?;
        let footer = end.checked_sub(postscript.footer_length?)?..end;
        (postscript.magic() == MAGIC || postscript.version == [0, 11]).then_some((postscript, footer))
    });
    let (postscript, footer) = found.ok_or("it is not an ORC file, or its end is cut off")?;
    match postscript.version.first() {
        Some(version @ 1..) => Err(format!("version {version} of the format is not supported")),
        _ => Ok((postscript, footer)),
    }
}

/// The number after those of a column and of all within it. Each must come right after the one before.
fn end_of_type(types: &[Type], column: usize, depth: usize) -> Decoded<usize> {
    const NO_TREE: &str = "its types do not form a tree";
    let ty = types.get(column).ok_or(NO_TREE)?;
    let number = ty.kind.unwrap_or_default();
    let (children, names) =
        match Stored::try_from(number).map_err(|_| format!("its type {number} is unknown"))? {
            Stored::List => (1, 0),
            Stored::Map => (2, 0),
            Stored::Struct => (ty.field_names.len(), ty.field_names.len()),
            Stored::Union => (ty.subtypes.len(), 0),
            _ => (0, 0),
        };
    if depth > MAX_DEPTH {
        return Err(format!("its types are nested more than {MAX_DEPTH} levels deep"));
    }
    if (children, names) != (ty.subtypes.len(), ty.field_names.len()) {
        return Err(NO_TREE.to_owned());
    }
    ty.subtypes.iter().try_fold(column + 1, |next, &child| match child as usize == next {
        true => end_of_type(types, next, depth + 1),
        false => Err(NO_TREE.to_owned()),
    })
}

/// `None` unless they follow one another, lie before `end`, and have the rows that the footer counts.
fn stripes_of(footer: &Footer, end: u64) -> Option<Vec<OrcStripe>> {
    let (mut last_end, mut rows) = (0, 0_u64);
    let stripe = |stripe: &StripeInformation| {
        let data_end =
            stripe.offset().checked_add(stripe.index_length())?.checked_add(stripe.data_length())?;
        let footer_end = data_end.checked_add(stripe.footer_length())?;
        rows = rows.checked_add(stripe.number_of_rows())?;
        let follows = std::mem::replace(&mut last_end, footer_end) <= stripe.offset();
        let checked = OrcStripe {
            bytes: stripe.offset()..data_end,
            data_bytes: stripe.data_length(),
            rows: stripe.number_of_rows(),
            footer_end,
        };
        (follows && footer_end <= end).then_some(checked)
    };
    let stripes = footer.stripes.iter().map(stripe).collect::<Option<_>>()?;
    footer.number_of_rows.is_none_or(|counted| counted == rows).then_some(stripes)
}
