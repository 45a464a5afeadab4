//! Rows to columns, a column at a time.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryViewBuilder, BooleanArray, ListArray, NullArray, NullBufferBuilder,
    StructArray, make_array,
};
use arrow::buffer::{Buffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, FieldRef, Fields};
use flott_runtime::{Error, Result};
use flott_table::types::{NullMarker, TextBuilder};

use super::{RowCodec, damaged, fixed_width};

/// Reads one value at each cursor, and moves the cursors past them.
pub(super) fn column(data_type: &DataType, cursors: &mut [&[u8]]) -> Result<ArrayRef> {
    let (values, nulls) = match (data_type, fixed_width(data_type)) {
        (DataType::Struct(fields), _) => return structs(fields, cursors),
        (DataType::List(element), _) => return lists(element, cursors),
        (_, None) => return strings(data_type, cursors),
        (_, Some(0)) => fixed::<0>(cursors),
        (_, Some(1)) => fixed::<1>(cursors),
        (_, Some(2)) => fixed::<2>(cursors),
        (_, Some(4)) => fixed::<4>(cursors),
        (_, Some(8)) => fixed::<8>(cursors),
        (_, Some(_)) => fixed::<16>(cursors),
    }
    .ok_or_else(damaged)?;
    Ok(match data_type {
        DataType::Null => Arc::new(NullArray::new(cursors.len())),
        DataType::Boolean => {
            Arc::new(BooleanArray::new(values.iter().map(|&byte| byte != 0).collect(), nulls))
        }
        _ => {
            let data =
                ArrayData::builder(data_type.clone()).len(cursors.len()).add_buffer(values).nulls(nulls);
            make_array(data.build().map_err(Error::internal)?)
        }
    })
}

fn fixed<const WIDTH: usize>(cursors: &mut [&[u8]]) -> Option<(Buffer, Option<NullBuffer>)> {
    let mut values = MutableBuffer::from_len_zeroed(cursors.len() * WIDTH);
    let (bytes, mut nulls) = (values.as_slice_mut(), NullMarker::new(cursors.len(), None));
    for (row, cursor) in cursors.iter_mut().enumerate() {
        let (&valid, rest) = cursor.split_first()?;
        let (value, rest) = rest.split_first_chunk::<WIDTH>()?;
        bytes[row * WIDTH..][..WIDTH].copy_from_slice(value);
        if valid == 0 {
            nulls.mark(row);
        }
        *cursor = rest;
    }
    Some((values.into(), nulls.finish()))
}

/// The bytes of the value at the cursor, which has no fixed width.
#[inline]
fn variable<'a>(cursor: &mut &'a [u8]) -> Result<Option<&'a [u8]>> {
    let mut header = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let &byte = cursor.split_off_first().ok_or_else(damaged)?;
        header |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return header
                .checked_sub(1)
                .map(|length| cursor.split_off(..length).ok_or_else(damaged))
                .transpose();
        }
    }
    Err(damaged())
}

/// Moves the cursor past one value, and gives all of its bytes. A row that is cut short gives what it has.
#[inline]
pub(super) fn skip<'a>(data_type: &DataType, cursor: &mut &'a [u8]) -> &'a [u8] {
    let whole = *cursor;
    match fixed_width(data_type) {
        Some(width) => *cursor = whole.get(1 + width..).unwrap_or_default(),
        None => drop(variable(cursor)),
    }
    &whole[..whole.len() - cursor.len()]
}

fn strings(data_type: &DataType, cursors: &mut [&[u8]]) -> Result<ArrayRef> {
    if *data_type == DataType::Utf8View {
        let mut builder = TextBuilder::new(cursors.len());
        for cursor in cursors {
            builder.push_utf8(variable(cursor)?).map_err(|_| damaged())?;
        }
        return Ok(builder.finish());
    }
    let mut builder = BinaryViewBuilder::with_capacity(cursors.len());
    for cursor in cursors {
        builder.append_option(variable(cursor)?);
    }
    Ok(Arc::new(builder.finish()))
}

fn structs(fields: &Fields, cursors: &mut [&[u8]]) -> Result<ArrayRef> {
    let codec = RowCodec::new(fields.iter().map(|field| field.data_type().clone()));
    let absent = codec.nulls();
    let mut nulls = NullBufferBuilder::new(cursors.len());
    let mut rows = Vec::with_capacity(cursors.len());
    for cursor in &mut *cursors {
        let value = variable(cursor)?;
        nulls.append(value.is_some());
        rows.push(value.unwrap_or(&absent));
    }
    let array =
        StructArray::try_new_with_length(fields.clone(), codec.decode(rows)?, nulls.finish(), cursors.len());
    Ok(Arc::new(array.map_err(Error::internal)?))
}

fn lists(element: &FieldRef, cursors: &mut [&[u8]]) -> Result<ArrayRef> {
    let width = fixed_width(element.data_type());
    let mut nulls = NullBufferBuilder::new(cursors.len());
    let mut lengths = Vec::with_capacity(cursors.len());
    let mut elements = Vec::new();
    for cursor in cursors {
        let value = variable(cursor)?;
        nulls.append(value.is_some());
        let mut rest = value.unwrap_or_default();
        let before = elements.len();
        while !rest.is_empty() {
            elements.push(rest);
            match width {
                Some(width) => rest.split_off(..1 + width).ok_or_else(damaged).map(Some)?,
                None => variable(&mut rest)?,
            };
        }
        lengths.push(elements.len() - before);
    }
    let values = column(element.data_type(), &mut elements)?;
    let array =
        ListArray::try_new(element.clone(), OffsetBuffer::from_lengths(lengths), values, nulls.finish());
    Ok(Arc::new(array.map_err(Error::internal)?))
}
