//! `PARSE_JSON`, and the items of a `VARIANT`.

use arrow::error::ArrowError;
use flott_runtime::Error;
use flott_table::types::{Kind, Type, variant};
use parquet_variant::Variant;

use super::variant_parser::cell_of;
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
