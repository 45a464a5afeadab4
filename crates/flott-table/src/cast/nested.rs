//! Casts of arrays, maps and rows, part by part. A value fails if any of its parts does.

use arrow::array::{Array, ArrayRef, AsArray};
use flott_runtime::{Error, Result};

use crate::types::{Kind, list_array, map_array, map_entries, row_array};

type ConvertPart<'a> = dyn Fn(&ArrayRef, &Kind, &Kind, &mut Vec<usize>) -> Result<ArrayRef> + 'a;

pub(super) fn convert(
    array: &ArrayRef,
    from: &Kind,
    to: &Kind,
    failed: &mut Vec<usize>,
    convert_part: &ConvertPart<'_>,
) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    let mut failed_parts = Vec::new();
    let mut part = |part: &ArrayRef, from: &Kind, to: &Kind| convert_part(part, from, to, &mut failed_parts);
    if let (Kind::Row(from), Kind::Row(to)) = (from, to) {
        let columns = itertools::izip!(array.as_struct().columns(), from.iter(), to.iter());
        let columns = columns
            .map(|(column, from, to)| part(column, &from.ty.kind, &to.ty.kind))
            .collect::<Result<_>>()?;
        failed.extend(failed_parts.into_iter().filter(|&row| array.is_valid(row)));
        return Ok(row_array(to, columns, nulls, array.len()));
    }
    let list = array.as_list::<i32>();
    let converted = match (from, to, from.entry_types().zip(to.entry_types())) {
        (Kind::Array(from), Kind::Array(to), _) => {
            list_array(list.offsets().clone(), part(list.values(), &from.kind, &to.kind)?, nulls)
        }
        (_, _, Some((from, to))) => {
            let (keys, values) = map_entries(list);
            let (keys, values) =
                (part(keys, &from.0.kind, &to.0.kind)?, part(values, &from.1.kind, &to.1.kind)?);
            map_array(list.offsets().clone(), keys, values, nulls)
        }
        _ => return Err(Error::internal(format_args!("no cast from {from} to {to}"))),
    };
    // A slice of a list still has the elements of the rows around it.
    let owner =
        |element: usize| list.offsets().partition_point(|&start| start as usize <= element).checked_sub(1);
    failed.extend(
        failed_parts.into_iter().filter_map(owner).filter(|&row| row < list.len() && list.is_valid(row)),
    );
    Ok(converted)
}
