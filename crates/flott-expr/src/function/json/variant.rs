//! `PARSE_JSON`, and the items of a `VARIANT`.

use arrow::error::ArrowError;
use flott_runtime::Error;
use flott_table::text::parse_decimal;
use flott_table::types::{Kind, MAX_DECIMAL_PRECISION, Type, variant};
use itertools::Itertools;
use parquet_variant::{
    ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal4, VariantDecimal8,
    VariantDecimal16,
};
use recursive::recursive;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::document::Json;
use crate::Result;
use crate::expr::Expr;
use crate::function::{Call, Param};

pub(super) fn parse(mut call: Call, null_on_error: bool) -> Result<Expr> {
    call.expect(&[Param::Text], &[Param::Boolean])?;
    call.default_to(1, Expr::boolean(false));
    let ty = Type::new(Kind::Variant, null_on_error || call.any_nullable());
    call.returning(ty, move |args| {
        let (texts, allows_repeats) = (args.strings(0), args.booleans(1));
        args.strict().try_binaries(|row| match cell_of(texts.at(row), allows_repeats.at(row)) {
            Err(cause) if !null_on_error => Err(Error::bad_input(format_args!(
                "PARSE_JSON cannot parse '{:.200}': {cause}; TRY_PARSE_JSON gives NULL for such text",
                texts.at(row)
            ))),
            cell => Ok(cell.ok()),
        })
    })
}

fn cell_of(text: &str, allows_repeats: bool) -> Result<Vec<u8>, String> {
    let first = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text));
    let first = first.map_err(|cause| cause.to_string())?;
    Json::parse(text)
        .ok_or_else(|| format!("it is no JSON, or is nested more than {} deep", variant::MAX_DEPTH))?;
    let mut builder = VariantBuilder::new();
    append(first, allows_repeats, &mut builder)?;
    let (metadata, value) = builder.finish();
    variant::encode(&Variant::new(&metadata, &value)).map_err(|cause| cause.to_string())
}

#[recursive]
fn append(raw: &RawValue, allows_repeats: bool, builder: &mut impl VariantBuilderExt) -> Result<(), String> {
    match Json::of(raw) {
        Json::Null | Json::List(_) => builder.append_value(Variant::Null),
        Json::Boolean(truth) => builder.append_value(truth),
        Json::Number(_) => builder.append_value(number(raw.get())?),
        Json::String(text) => builder.append_value(&*text),
        Json::Array(elements) => {
            let mut list = builder.new_list();
            elements.into_iter().try_for_each(|element| append(element, allows_repeats, &mut list))?;
            list.finish();
        }
        Json::Object(members) => {
            if !allows_repeats && let Some(key) = members.names().duplicates().next() {
                return Err(format!("it has the key '{key}' twice"));
            }
            let mut object = builder.new_object();
            for (key, value) in members.distinct() {
                append(value, allows_repeats, &mut ObjectFieldBuilder::new(key, &mut object))?;
            }
            object.finish();
        }
    }
    Ok(())
}

/// The narrowest integer, or else a decimal, or else a double.
fn number(text: &str) -> Result<Variant<'static, 'static>, String> {
    if let Ok(whole) = text.parse::<i64>() {
        let narrow =
            i8::try_from(whole).map(Variant::from).or_else(|_| i16::try_from(whole).map(Variant::from));
        return Ok(narrow.or_else(|_| i32::try_from(whole).map(Variant::from)).unwrap_or(whole.into()));
    }
    let double = || text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Variant::from);
    decimal(text).or_else(double).ok_or_else(|| format!("no DOUBLE holds {text}"))
}

fn decimal(text: &str) -> Option<Variant<'static, 'static>> {
    let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let scale = u8::try_from(scale)
        .ok()
        .filter(|&scale| scale <= MAX_DECIMAL_PRECISION && !text.contains(['e', 'E']))?;
    let digits = parse_decimal(text, MAX_DECIMAL_PRECISION, scale)?;
    let small = || VariantDecimal4::try_new(digits.try_into().ok()?, scale).ok().map(Variant::from);
    let medium = || VariantDecimal8::try_new(digits.try_into().ok()?, scale).ok().map(Variant::from);
    small().or_else(medium).or_else(|| VariantDecimal16::try_new(digits, scale).ok().map(Variant::from))
}

/// `variant['key']`, or `variant[position]` from one.
pub(in crate::function) fn item(mut call: Call) -> Result<Expr> {
    let by_key = call.kind(1).is_string();
    if !by_key {
        call.expect_at(1, Param::Long)?;
    }
    call.returning(Kind::Variant.nullable(), move |args| {
        let cells = args.bytes(0);
        let (keys, positions) = (by_key.then(|| args.strings(1)), (!by_key).then(|| args.numbers::<i64>(1)));
        args.strict().try_binaries(|row| {
            let item = match (variant::read(cells.at(row)), &keys, &positions) {
                (Variant::Object(members), Some(keys), _) => members.get(keys.at(row)),
                (Variant::List(elements), _, Some(positions)) => {
                    let position = usize::try_from(positions.at(row)).ok();
                    position.and_then(|position| elements.get(position.checked_sub(1)?))
                }
                (other, ..) => {
                    let (mut text, wanted) = (String::new(), if by_key { "object" } else { "array" });
                    variant::write_json(&mut text, &other);
                    return Err(Error::bad_input(format_args!(
                        "the variant {text:.200} is no {wanted}, so it has no such item"
                    )));
                }
            };
            item.as_ref()
                .map(variant::encode)
                .transpose()
                .map_err(|cause: ArrowError| Error::bad_input(cause))
        })
    })
}
