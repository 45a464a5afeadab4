//! Finds the targets among a file's fields by id, at every depth.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use flott_runtime::{Error, Result};
use flott_table::types::{Kind, Value, list_array, map_array, row_array, variant};
use iceberg::spec::MappedField;

use super::convert::convert;
use super::target::Target;

/// The id of a field that a name mapping does not know.
const UNMAPPED: i32 = -1;

/// A field as a file has it.
#[derive(Clone, Debug, Default)]
pub(in crate::read) struct WrittenField {
    pub(super) id: Option<i32>,
    pub(super) name: String,
    /// A struct's fields; or `element`; or `key` and `value`.
    pub(super) children: Vec<WrittenField>,
}

impl WrittenField {
    pub(super) fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }
}

/// Gives ids to the fields that were written without.
pub(super) fn apply_mapping(fields: &mut [WrittenField], mapping: &[impl Borrow<MappedField>]) {
    for field in fields {
        let mapped = mapping.iter().map(Borrow::borrow).find(|mapped| match field.id {
            Some(_) => mapped.field_id() == field.id,
            None => mapped.names().contains(&field.name),
        });
        field.id = field.id.or(mapped.and_then(MappedField::field_id)).or(Some(UNMAPPED));
        apply_mapping(&mut field.children, mapped.map_or(&[], MappedField::fields));
    }
}

/// Where a target's values come from in one file.
pub(super) enum ValueSource {
    /// An array of one value.
    Constant(ArrayRef),
    /// A position among its siblings, and the origins of the target's children.
    Field(usize, Vec<ValueSource>),
}

/// As the specification orders it: the file, then an identity partition, then the initial default.
pub(super) fn resolve(
    targets: &[Target],
    fields: &[WrittenField],
    constants: &[(i32, Value)],
) -> Result<Vec<ValueSource>> {
    let has_ids = fields.iter().any(|field| field.id.is_some());
    let origin = |target: &Target| {
        let is_target = |field: &WrittenField| {
            if has_ids { field.id == Some(target.id) } else { field.name == target.name }
        };
        let partition = constants.iter().find(|(id, _)| *id == target.id);
        match (fields.iter().position(is_target), partition, &target.if_absent) {
            (Some(position), ..) => {
                Ok(ValueSource::Field(position, resolve_inside(target, &fields[position], constants)?))
            }
            (None, Some((_, value)), _) => target.constant(value).map(ValueSource::Constant),
            (None, None, Some(value)) => value.to_array(&target.kind).map(ValueSource::Constant),
            (None, None, None) => Err(Error::bad_input(format_args!(
                "it lacks the required field `{}` (id {})",
                target.name, target.id
            ))),
        }
    };
    targets.iter().map(origin).collect()
}

fn resolve_inside(
    target: &Target,
    field: &WrittenField,
    constants: &[(i32, Value)],
) -> Result<Vec<ValueSource>> {
    if matches!(target.kind, Kind::Row(_)) {
        return resolve(&target.children, &field.children, constants);
    }
    if target.children.len() > field.children.len() {
        return Err(misfit(target));
    }
    let parts = target.children.iter().zip(&field.children).enumerate();
    parts
        .map(|(position, (target, field))| {
            Ok(ValueSource::Field(position, resolve_inside(target, field, &[])?))
        })
        .collect()
}

fn misfit(target: &Target) -> Error {
    Error::bad_input(format_args!("its field `{}` (id {}) is not {}", target.name, target.id, target.kind))
}

/// The targets' arrays, from the `rows` rows of a file's columns or of a struct's fields.
pub(super) fn project(
    targets: &[Target],
    origins: &[ValueSource],
    arrays: &[ArrayRef],
    rows: usize,
) -> Result<Vec<ArrayRef>> {
    let column = |(target, origin): (&Target, &ValueSource)| match origin {
        ValueSource::Constant(value) if value.is_null(0) => Ok(new_null_array(value.data_type(), rows)),
        ValueSource::Constant(value) => {
            take(value, &UInt32Array::from_value(0, rows), None).map_err(Error::internal)
        }
        ValueSource::Field(position, inside) => {
            conform(target, inside, arrays.get(*position).ok_or_else(|| misfit(target))?)
        }
    };
    targets.iter().zip(origins).map(column).collect()
}

fn conform(target: &Target, origins: &[ValueSource], array: &ArrayRef) -> Result<ArrayRef> {
    if let Some(ty) = &target.primitive {
        let converted = convert(array, ty, &target.kind);
        return converted.map_err(|cause| Error::bad_input(format_args!("field `{}`: {cause}", target.name)));
    }
    let inside = |arrays: &[ArrayRef], rows| project(&target.children, origins, arrays, rows);
    let nulls = array.nulls().cloned();
    let (offsets, entries) = match (array.data_type(), &target.kind) {
        (DataType::Null, kind) => return Ok(new_null_array(&kind.to_arrow(), array.len())),
        (DataType::Struct(_), Kind::Variant) => {
            return variant::from_stored(array)
                .map_err(|cause| Error::bad_input(format_args!("field `{}`: {cause}", target.name)));
        }
        (DataType::Struct(_), Kind::Row(fields)) => {
            return Ok(row_array(
                fields,
                inside(array.as_struct().columns(), array.len())?,
                nulls,
                array.len(),
            ));
        }
        (DataType::List(_), Kind::Array(_)) => {
            let list = array.as_list::<i32>();
            let elements = inside(&[Arc::clone(list.values())], list.values().len())?.remove(0);
            return Ok(list_array(list.offsets().clone(), elements, nulls));
        }
        (DataType::Map(..), Kind::Map(..) | Kind::Multiset(_)) => {
            (array.as_map().offsets(), Some(array.as_map().entries()))
        }
        (DataType::List(_), Kind::Map(..) | Kind::Multiset(_)) => {
            (array.as_list::<i32>().offsets(), array.as_list::<i32>().values().as_struct_opt())
        }
        _ => return Err(misfit(target)),
    };
    let entries = entries.ok_or_else(|| misfit(target))?;
    let mut parts = inside(entries.columns(), entries.len())?;
    Ok(map_array(offsets.clone(), parts.remove(0), parts.remove(0), nulls))
}
