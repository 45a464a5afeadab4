//! Functions of `BITMAP`s.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Int32Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Int32Type;
use flott_runtime::Error;
use flott_table::types::bitmap::{encode, read, text};
use flott_table::types::{Kind, list_array};
use roaring::RoaringBitmap;

use super::{Call, Family};
use crate::Result;
use crate::expr::Expr;

pub(super) const FUNCTIONS: Family = &[
    ("BITMAP_AND", |call| combine(call, |a, b| a & b)),
    ("BITMAP_ANDNOT", |call| combine(call, |a, b| a - b)),
    ("BITMAP_BUILD", build),
    ("BITMAP_CARDINALITY", cardinality),
    ("BITMAP_FROM_BYTES", from_bytes),
    ("BITMAP_OR", |call| combine(call, |a, b| a | b)),
    ("BITMAP_TO_ARRAY", to_array),
    ("BITMAP_TO_BYTES", |call| rewritten(of_bitmaps(call, 1)?, Kind::BYTES)),
    ("BITMAP_TO_STRING", to_string),
    ("BITMAP_XOR", |call| combine(call, |a, b| a ^ b)),
];

/// A few bytes can stand for billions of integers.
const MAX_LISTED: u64 = 1 << 28;

fn of_bitmaps(mut call: Call, count: usize) -> Result<Call> {
    call.arity(count..=count)?;
    for index in 0..count {
        if !matches!(call.kind(index), Kind::Bitmap | Kind::Null) {
            return Err(call.mismatch(format_args!("argument {} must be a BITMAP", index + 1)));
        }
        call.coerce(index, &Kind::Bitmap);
    }
    Ok(call)
}

fn combine(call: Call, operation: fn(RoaringBitmap, RoaringBitmap) -> RoaringBitmap) -> Result<Expr> {
    of_bitmaps(call, 2)?.strict(Kind::Bitmap, move |args| {
        let (left, right) = (args.bytes(0), args.bytes(1));
        args.strict()
            .try_binaries(|row| Ok(Some(encode(operation(read(left.at(row))?, read(right.at(row))?)))))
    })
}

fn build(mut call: Call) -> Result<Expr> {
    call.arity(1..=1)?;
    match call.kind(0) {
        Kind::Array(element) if element.kind == Kind::Int => {}
        Kind::Null => call.coerce(0, &Kind::array(Kind::Int.nullable())),
        _ => return Err(call.mismatch("the argument must be an ARRAY<INT>")),
    }
    call.strict(Kind::Bitmap, |args| {
        let lists = args.array(0)?;
        args.strict().try_binaries(|row| {
            let list = lists.as_list::<i32>().value(row);
            Ok(Some(encode(
                list.as_primitive::<Int32Type>().iter().flatten().map(i32::cast_unsigned).collect(),
            )))
        })
    })
}

fn cardinality(call: Call) -> Result<Expr> {
    of_bitmaps(call, 1)?.strict(Kind::BigInt, |args| {
        let cells = args.bytes(0);
        args.strict().try_map(|row| Ok(Some(read(cells.at(row))?.len() as i64)))
    })
}

fn from_bytes(mut call: Call) -> Result<Expr> {
    call.arity(1..=1)?;
    if !call.kind(0).is_binary() && *call.kind(0) != Kind::Null {
        return Err(call.mismatch("the argument must be a binary string"));
    }
    call.coerce(0, &Kind::BYTES);
    rewritten(call, Kind::Bitmap)
}

fn rewritten(call: Call, kind: Kind) -> Result<Expr> {
    call.strict(kind, |args| {
        let cells = args.bytes(0);
        args.strict().try_binaries(|row| Ok(Some(encode(read(cells.at(row))?))))
    })
}

/// A set, if it and those `listed` before it in the batch are few enough to be written out.
fn listable(cell: &[u8], listed: &mut u64) -> flott_runtime::Result<RoaringBitmap> {
    let set = read(cell)?;
    *listed += set.len();
    match *listed {
        ..=MAX_LISTED => Ok(set),
        _ => Err(Error::bad_input(format_args!(
            "cannot list bitmaps of more than {MAX_LISTED} integers at once"
        ))),
    }
}

fn to_string(call: Call) -> Result<Expr> {
    of_bitmaps(call, 1)?.strict(Kind::STRING, |args| {
        let (cells, mut listed) = (args.bytes(0), 0);
        args.strict().try_strings(|row| Ok(Some(text(&listable(cells.at(row), &mut listed)?))))
    })
}

fn to_array(call: Call) -> Result<Expr> {
    of_bitmaps(call, 1)?.strict(Kind::array(Kind::Int.nullable()), |args| {
        let (cells, mut listed) = (args.array(0)?, 0);
        let set = |cell: Option<_>| cell.map_or(Ok(RoaringBitmap::new()), |cell| listable(cell, &mut listed));
        let sets = cells.as_binary_view().iter().map(set).collect::<flott_runtime::Result<Vec<_>>>()?;
        let offsets = OffsetBuffer::from_lengths(sets.iter().map(|set| set.len() as usize));
        let elements = Int32Array::from_iter_values(sets.iter().flatten().map(u32::cast_signed));
        Ok(list_array(offsets, Arc::new(elements), cells.nulls().cloned()))
    })
}
