//! `VARIANT`: a value in Parquet's variant encoding, held as its metadata followed by its value.
//!
//! Cells are compared by their bytes. What flott parses or reads from a file has a sorted dictionary of only its own keys,
//! and each number and string in its narrowest form, so that the writer plays no role. As in Flink, `1`, `1.0`, `1.00`
//! and `1e0` are four values.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, StructArray};
use arrow::datatypes::{DataType, Field, Fields};
use arrow::error::ArrowError;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::NaiveDateTime;
use parquet_variant::{
    ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal4, VariantDecimal8,
    VariantMetadata,
};
use parquet_variant_compute::{VariantArray, unshred_variant};
use recursive::recursive;

use crate::text::{write_decimal, write_double, write_float, write_json_string};

/// How deep objects and arrays may nest, as in Flink's JSON.
pub const MAX_DEPTH: usize = 1000;

/// The stack that the library may need for one level, and the fewest bytes that a level takes.
const LEVEL_STACK: usize = 8 << 10;
const LEVEL_BYTES: usize = 4;

/// The variant in a cell.
///
/// # Panics
/// If the bytes are not those of a `VARIANT` column.
pub fn read(cell: &[u8]) -> Variant<'_, '_> {
    let metadata = VariantMetadata::new(cell);
    let value = &cell[metadata.size()..];
    Variant::new_with_metadata(metadata, value)
}

/// The cell that holds a variant.
pub fn encode(variant: &Variant) -> Result<Vec<u8>, ArrowError> {
    let mut keys = BTreeSet::new();
    gather_keys(variant, 0, &mut keys)?;
    let mut builder = VariantBuilder::new().with_field_names(keys);
    append(variant, &mut builder);
    let (metadata, value) = builder.finish();
    Ok([metadata, value].concat())
}

#[recursive]
fn gather_keys<'m>(
    variant: &Variant<'m, '_>,
    depth: usize,
    keys: &mut BTreeSet<&'m str>,
) -> Result<(), ArrowError> {
    let children: Vec<_> = match variant {
        Variant::Object(members) => members.iter().map(|(key, value)| (keys.insert(key), value).1).collect(),
        Variant::List(elements) => elements.iter().collect(),
        _ => return Ok(()),
    };
    if depth == MAX_DEPTH {
        return Err(ArrowError::ParseError(format!("a variant is nested more than {MAX_DEPTH} deep")));
    }
    children.iter().try_for_each(|child| gather_keys(child, depth + 1, keys))
}

#[recursive]
fn append(variant: &Variant, builder: &mut impl VariantBuilderExt) {
    match variant {
        Variant::Object(members) => {
            let mut object = builder.new_object();
            members
                .iter()
                .for_each(|(key, value)| append(&value, &mut ObjectFieldBuilder::new(key, &mut object)));
            object.finish();
        }
        Variant::List(elements) => {
            let mut list = builder.new_list();
            elements.iter().for_each(|element| append(&element, &mut list));
            list.finish();
        }
        Variant::String(text) => builder.append_value(*text),
        scalar => builder.append_value(narrowed(scalar).unwrap_or_else(|| scalar.clone())),
    }
}

/// An exact number in the fewest bytes, unless it needs the most.
fn narrowed(number: &Variant) -> Option<Variant<'static, 'static>> {
    let (digits, scale): (i64, _) = match *number {
        Variant::Int16(whole) => (whole.into(), 0),
        Variant::Int32(whole) => (whole.into(), 0),
        Variant::Int64(whole) => (whole, 0),
        Variant::Decimal4(number) => (number.integer().into(), number.scale()),
        Variant::Decimal8(number) => (number.integer(), number.scale()),
        Variant::Decimal16(number) => (number.integer().try_into().ok()?, number.scale()),
        _ => return None,
    };
    if scale == 0 {
        let narrow =
            i8::try_from(digits).map(Variant::from).or_else(|_| i16::try_from(digits).map(Variant::from));
        return Some(narrow.or_else(|_| i32::try_from(digits).map(Variant::from)).unwrap_or(digits.into()));
    }
    let small = i32::try_from(digits).ok().and_then(|digits| VariantDecimal4::try_new(digits, scale).ok());
    small.map(Variant::from).or_else(|| VariantDecimal8::try_new(digits, scale).ok().map(Variant::from))
}

/// The library recurses with no limit.
fn with_stack_for<T>(depth: usize, work: impl FnOnce() -> T) -> T {
    let bytes = (depth + 8).min(1 << 17) * LEVEL_STACK;
    stacker::maybe_grow(bytes, bytes, work)
}

/// The two columns in which Parquet stores one.
pub fn stored_fields() -> Fields {
    ["metadata", "value"].map(|name| Arc::new(Field::new(name, DataType::BinaryView, false))).into()
}

/// A column as Parquet stores it.
pub fn to_stored(array: &dyn Array) -> ArrayRef {
    let cells = array.as_binary_view().iter();
    let parts = cells.map(|cell| cell.map(|cell| cell.split_at(VariantMetadata::new(cell).size())));
    let (metadata, values): (Vec<_>, Vec<_>) = parts.map(Option::unwrap_or_default).unzip();
    let columns =
        [metadata, values].map(|part| Arc::new(BinaryViewArray::from_iter_values(part)) as ArrayRef);
    Arc::new(StructArray::new(stored_fields(), columns.into(), array.nulls().cloned()))
}

/// The column that a file holds, shredded or not.
pub fn from_stored(array: &dyn Array) -> Result<ArrayRef, ArrowError> {
    let stored = VariantArray::try_new(array)?;
    let lengths = stored.value_field().and_then(|values| values.as_binary_view_opt()?.lengths().max());
    with_stack_for(MAX_DEPTH.max(lengths.unwrap_or(0) as usize / LEVEL_BYTES), || {
        let whole = unshred_variant(&stored)?;
        let part = |part: &ArrayRef| arrow::compute::cast(part, &DataType::BinaryView);
        let metadata = part(whole.metadata_field())?;
        let values = part(whole.value_field().unwrap_or(whole.metadata_field()))?;
        let (metadata, values) = (metadata.as_binary_view(), values.as_binary_view());
        let cell = |row| match values.is_valid(row) {
            true => encode(&checked(metadata.value(row), values.value(row))?),
            false => encode(&Variant::Null),
        };
        let cells = (0..whole.len()).map(|row| whole.is_valid(row).then(|| cell(row)).transpose());
        Ok(Arc::new(cells.collect::<Result<BinaryViewArray, _>>()?) as ArrayRef)
    })
}

fn checked<'a>(metadata: &'a [u8], value: &'a [u8]) -> Result<Variant<'a, 'a>, ArrowError> {
    Variant::try_new(metadata, value)
        .map_err(|cause| ArrowError::ParseError(format!("a damaged variant: {cause}")))
}

/// Appends compact JSON, spelled as Flink does.
#[recursive]
pub fn write_json(out: &mut String, variant: &Variant) {
    let time = |time: &NaiveDateTime| {
        let text = time.format("%Y-%m-%dT%H:%M:%S%.9f").to_string();
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    match variant {
        Variant::Null => out.push_str("null"),
        Variant::BooleanTrue => out.push_str("true"),
        Variant::BooleanFalse => out.push_str("false"),
        Variant::Int8(number) => _ = write!(out, "{number}"),
        Variant::Int16(number) => _ = write!(out, "{number}"),
        Variant::Int32(number) => _ = write!(out, "{number}"),
        Variant::Int64(number) => _ = write!(out, "{number}"),
        Variant::Decimal4(number) => write_shortest(out, number.integer().into(), number.scale()),
        Variant::Decimal8(number) => write_shortest(out, number.integer().into(), number.scale()),
        Variant::Decimal16(number) => write_shortest(out, number.integer(), number.scale()),
        Variant::Float(number) => write_float(out, *number),
        Variant::Double(number) => write_double(out, *number),
        Variant::String(text) => write_json_string(text, out),
        Variant::ShortString(text) => write_json_string(text, out),
        Variant::Binary(bytes) => write_json_string(&BASE64_STANDARD.encode(bytes), out),
        Variant::Uuid(id) => _ = write!(out, "\"{id}\""),
        Variant::Date(day) => _ = write!(out, "\"{day}\""),
        Variant::Time(clock) => _ = write!(out, "\"{clock}\""),
        Variant::TimestampNtzMicros(at) | Variant::TimestampNtzNanos(at) => {
            _ = write!(out, "\"{}\"", time(at))
        }
        Variant::TimestampMicros(at) | Variant::TimestampNanos(at) => {
            _ = write!(out, "\"{}+00:00\"", time(&at.naive_utc()));
        }
        Variant::List(elements) => {
            out.push('[');
            for (position, element) in elements.iter().enumerate() {
                out.extend((position > 0).then_some(','));
                write_json(out, &element);
            }
            out.push(']');
        }
        Variant::Object(members) => {
            out.push('{');
            for (position, (key, value)) in members.iter().enumerate() {
                out.extend((position > 0).then_some(','));
                write_json_string(key, out);
                out.push(':');
                write_json(out, &value);
            }
            out.push('}');
        }
    }
}

fn write_shortest(out: &mut String, mut digits: i128, mut scale: u8) {
    while scale > 0 && digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale - 1);
    }
    write_decimal(out, digits, scale);
}

#[cfg(test)]
mod tests {
    use parquet_variant::VariantDecimal16;

    use super::*;

    #[test]
    fn widths_play_no_role_at_any_depth() {
        let cell = |scalar: Variant| {
            let mut builder = VariantBuilder::new();
            builder.new_list().with_value(scalar).finish();
            let (metadata, value) = builder.finish();
            encode(&Variant::new(&metadata, &value)).unwrap()
        };
        let wide = |digits, scale| Variant::from(VariantDecimal16::try_new(digits, scale).unwrap());
        assert_eq!(cell(Variant::Int64(1)), cell(Variant::Int8(1)));
        assert_eq!(cell(wide(300, 0)), cell(Variant::Int32(300)));
        assert_eq!(cell(wide(15, 1)), cell(VariantDecimal4::try_new(15, 1).unwrap().into()));
        assert_eq!(cell(Variant::String("a")), cell("a".into()));
        assert_ne!(cell(wide(10, 1)), cell(Variant::Int8(1)));
    }
}
