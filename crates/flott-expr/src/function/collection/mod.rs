//! Functions that build, read and reshape arrays, maps and rows.

mod access;
mod construct;
mod lists;
mod reshape;
mod sets;
mod text;

use flott_table::types::{Kind, Type};

use super::{Call, Family, common_type};
use crate::Result;

pub(super) const FUNCTIONS: Family = &[
    ("ARRAY", construct::array),
    ("ARRAY_APPEND", |call| reshape::extend(call, false)),
    ("ARRAY_CONCAT", reshape::concat),
    ("ARRAY_CONTAINS", access::contains),
    ("ARRAY_DISTINCT", |call| sets::distinct(call, 1)),
    ("ARRAY_EXCEPT", |call| sets::compare(call, false)),
    ("ARRAY_INTERSECT", |call| sets::compare(call, true)),
    ("ARRAY_JOIN", text::join),
    ("ARRAY_MAX", |call| access::extreme(call, true)),
    ("ARRAY_MIN", |call| access::extreme(call, false)),
    ("ARRAY_POSITION", access::position),
    ("ARRAY_PREPEND", |call| reshape::extend(call, true)),
    ("ARRAY_REMOVE", reshape::remove),
    ("ARRAY_REVERSE", reshape::reverse),
    ("ARRAY_SLICE", reshape::slice),
    ("ARRAY_SORT", reshape::sort),
    ("ARRAY_UNION", |call| sets::distinct(call, 2)),
    ("CARDINALITY", access::cardinality),
    ("ELEMENT", access::element),
    ("ITEM", access::item),
    ("MAP", construct::map),
    ("MAP_ENTRIES", construct::map_entries),
    ("MAP_FROM_ARRAYS", construct::map_from_arrays),
    ("MAP_KEYS", |call| construct::map_part(call, true)),
    ("MAP_UNION", sets::map_union),
    ("MAP_VALUES", |call| construct::map_part(call, false)),
    ("OBJECT_OF", construct::object),
    ("OBJECT_UPDATE", construct::updated_object),
    ("ROW", construct::row),
    ("SPLIT", text::split),
    ("STR_TO_MAP", text::str_to_map),
];

/// The element type of an argument that must be an array.
fn element_type(call: &Call, index: usize) -> Result<Type> {
    match call.kind(index) {
        Kind::Array(element) => Ok(Type::clone(element)),
        _ => Err(call.mismatch(format_args!("argument {} must be an ARRAY", index + 1))),
    }
}

/// The key and value types of an argument that must be a map.
fn entry_types(call: &Call, index: usize) -> Result<(Type, Type)> {
    match call.kind(index) {
        Kind::Map(key, value) => Ok((Type::clone(key), Type::clone(value))),
        _ => Err(call.mismatch(format_args!("argument {} must be a MAP", index + 1))),
    }
}

/// Checks that the first argument is an array whose elements have an order.
fn ordered_element_type(call: &Call) -> Result<Type> {
    let element = element_type(call, 0)?;
    if element.kind.entry_types().is_some() || element.kind.is_encoded() {
        return Err(call.mismatch("the elements have no order"));
    }
    Ok(element)
}

/// Casts the second argument to the type of the first one's elements, and returns that type.
fn expect_array_and_element(call: &mut Call) -> Result<Type> {
    call.arity(2..=2)?;
    let element = element_type(call, 0)?;
    let common = common_type([&element, &call.args[1].ty]).map(|common| common.kind);
    match common {
        // A string is neither cut nor padded to the elements' length.
        Some(_) if call.kind(1).length().is_some() => {}
        Some(_) if super::is_assignable(call.kind(1), &element.kind) => call.coerce(1, &element.kind),
        _ => {
            return Err(
                call.mismatch(format_args!("argument 2 must fit the elements' type {}", element.kind))
            );
        }
    }
    Ok(element)
}
