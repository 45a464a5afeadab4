//! Arrow's buffers, without the IPC format around them, so that a host needs no Arrow library.
//!
//! Both sides know a column's type. It is sent as its number of rows, its validity bitmap, which is empty if no value is
//! `NULL`, and then by type: a bitmap; fixed-width values; 32-bit offsets from zero and the bytes; such offsets and the
//! column of a list's elements; or the column of each field of a struct.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, BinaryViewArray, BooleanArray, ListArray, NullArray,
    StructArray, make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::{DataType, ToByteSlice};
use flott_runtime::{Error, Result};

use crate::protocol::{FieldCursor, Fields, malformed};

pub(crate) fn write_column(array: &dyn Array, out: &mut Fields) -> Result<()> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
    out.number(array.len()).bytes(nulls.map(|nulls| nulls.inner().sliced()).unwrap_or_default().as_slice());
    match array.data_type() {
        DataType::Null => {}
        DataType::Boolean => _ = out.bytes(array.as_boolean().values().sliced().as_slice()),
        DataType::Utf8View => write_views(&array.as_string_view().clone().to_binary_view(), out),
        DataType::BinaryView => write_views(array.as_binary_view(), out),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let (first, last) = (list.value_offsets()[0], list.value_offsets()[list.len()]);
            out.bytes(
                Vec::from_iter(list.value_offsets().iter().map(|offset| offset - first)).to_byte_slice(),
            );
            write_column(&list.values().slice(first as usize, (last - first) as usize), out)?;
        }
        DataType::Struct(_) => {
            array.as_struct().columns().iter().try_for_each(|field| write_column(field, out))?
        }
        other => {
            let width =
                other.primitive_width().ok_or_else(|| Error::internal(format!("cannot send {other}")))?;
            let data = array.to_data();
            out.bytes(&data.buffers()[0][data.offset() * width..][..data.len() * width]);
        }
    }
    Ok(())
}

fn write_views(array: &BinaryViewArray, out: &mut Fields) {
    let mut end = 0;
    out.number(size_of::<i32>() * (array.len() + 1)).number(0);
    for value in array {
        end += value.map_or(0, <[u8]>::len);
        out.number(end);
    }
    out.number(end).0.reserve(end);
    array.iter().flatten().for_each(|value| out.0.extend_from_slice(value));
}

pub(crate) fn read_column(layout: &DataType, cursor: &mut FieldCursor) -> Result<ArrayRef> {
    let rows = cursor.number()?;
    let bitmap = |bytes: &[u8]| match bytes.len() >= rows.div_ceil(8) {
        true => Ok(BooleanBuffer::new(Buffer::from(bytes), 0, rows)),
        false => Err(malformed("a bitmap is too short")),
    };
    let nulls =
        Some(cursor.bytes()?).filter(|bytes| !bytes.is_empty()).map(bitmap).transpose()?.map(NullBuffer::new);
    let checked = |layout: DataType, buffers: &[&[u8]], children: Vec<ArrayData>| {
        let data = ArrayData::builder(layout).len(rows).nulls(nulls.clone()).child_data(children);
        data.buffers(buffers.iter().map(|&bytes| Buffer::from(bytes)).collect()).build().map_err(malformed)
    };
    Ok(match layout {
        DataType::Null => Arc::new(NullArray::new(rows)),
        DataType::Boolean => Arc::new(BooleanArray::new(bitmap(cursor.bytes()?)?, nulls)),
        DataType::Utf8View | DataType::BinaryView => {
            let values = checked(DataType::Binary, &[cursor.bytes()?, cursor.bytes()?], Vec::new())?;
            let views = BinaryViewArray::from(&BinaryArray::from(values));
            match layout {
                DataType::Utf8View => Arc::new(
                    views
                        .to_string_view()
                        .map_err(|_| Error::user("it returned a string that is not UTF-8"))?,
                ),
                _ => Arc::new(views),
            }
        }
        DataType::List(element) => {
            let (offsets, elements) = (cursor.bytes()?, read_column(element.data_type(), cursor)?);
            Arc::new(ListArray::from(checked(layout.clone(), &[offsets], vec![elements.to_data()])?))
        }
        DataType::Struct(fields) => {
            let columns =
                fields.iter().map(|field| read_column(field.data_type(), cursor)).collect::<Result<_>>()?;
            Arc::new(
                StructArray::try_new_with_length(fields.clone(), columns, nulls, rows).map_err(malformed)?,
            )
        }
        _ => make_array(checked(layout.clone(), &[cursor.bytes()?], Vec::new())?),
    })
}

#[cfg(test)]
mod tests {
    use flott_table::types::{Field, Kind, Value};

    use super::*;

    #[test]
    fn a_slice_of_nested_values_comes_back_the_same() {
        let fields = [("flag", Kind::Boolean), ("text", Kind::STRING), ("amount", Kind::Decimal(20, 2))];
        let kind =
            Kind::array(Kind::row(fields.map(|(name, kind)| Field::new(name, kind.nullable()))).nullable());
        let row = |n: usize| match n % 4 {
            0 => Value::Null,
            1 => Value::Row(vec![Value::Null; 3]),
            _ => Value::Row(vec![
                Value::Boolean(n > 5),
                Value::String("né".repeat(n)),
                Value::Decimal(-(n as i128)),
            ]),
        };
        let list = |n| if n % 5 == 4 { Value::Null } else { Value::Array((0..n).map(row).collect()) };
        let array = Value::array_of(&Vec::from_iter((0..20).map(list)), &kind).unwrap();
        for slice in [array.slice(3, 11), array.slice(7, 0), array] {
            let mut fields = Fields::default();
            write_column(&slice, &mut fields).unwrap();
            assert_eq!(&read_column(&kind.to_arrow(), &mut FieldCursor(&fields.0)).unwrap(), &slice);
            assert!(
                read_column(&kind.to_arrow(), &mut FieldCursor(&fields.0[..fields.0.len() - 1])).is_err()
            );
        }
    }
}
