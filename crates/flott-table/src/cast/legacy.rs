//! The casts of `table.exec.legacy-cast-behaviour`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringViewArray};
use flott_runtime::Result;

use super::{nested, with_nulls};
use crate::text::TextWriter;
use crate::types::{Kind, SessionZone, retype};

/// Like a `TRY_CAST` that, at any depth, neither cuts nor pads, and writes `true` and `null`.
pub fn legacy_cast(array: &ArrayRef, from: &Kind, to: &Kind, zone: SessionZone) -> Result<ArrayRef> {
    let mut failed = Vec::new();
    let converted = convert(array, from, to, zone, &mut failed)?;
    if failed.is_empty() { Ok(converted) } else { with_nulls(&converted, failed) }
}

fn convert(
    array: &ArrayRef,
    from: &Kind,
    to: &Kind,
    zone: SessionZone,
    failed: &mut Vec<usize>,
) -> Result<ArrayRef> {
    match from {
        _ if from == to || *from == Kind::Null => super::convert(array, from, to, zone, failed),
        _ if to.is_string() && from.is_string() => Ok(array.clone()),
        _ if to.is_string() => {
            let writer = TextWriter::legacy(array, from, zone);
            let text = |row| {
                let mut text = String::new();
                writer.write(&mut text, row);
                text
            };
            let texts = (0..array.len()).map(|row| array.is_valid(row).then(|| text(row)));
            Ok(Arc::new(texts.collect::<StringViewArray>()))
        }
        _ if to.is_binary() => super::convert(array, from, &Kind::BYTES, zone, failed),
        _ if from.is_nested() => {
            let converted = nested::convert(array, from, to, failed, &|part, from, to, failed| {
                convert(part, from, to, zone, failed)
            });
            retype(converted?, &to.to_arrow())
        }
        _ => super::convert(array, from, to, zone, failed),
    }
}
