//! Constructors, and conversions between maps and arrays.

use arrow::array::{Array, AsArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::interleave;
use flott_runtime::Error;
use flott_table::types::{self, Field, Kind, Type, list_array, map_array, row_array};
use indexmap::IndexMap;
use itertools::Itertools;

use super::lists::{Lists, gather};
use super::{element_type, entry_types};
use crate::Result;
use crate::expr::{Args, Effect, Expr};
use crate::function::{Call, Param};

pub(super) fn row(call: Call) -> Result<Expr> {
    call.arity(1..)?;
    let field = |(position, arg): (usize, &Expr)| Field::new(format!("EXPR${position}"), arg.ty.clone());
    let fields = call.args.iter().enumerate().map(field).collect();
    row_of(call, fields)
}

/// The names and values that follow a call's first argument.
fn named_values(call: &Call) -> Result<IndexMap<String, Expr>> {
    let mut values = IndexMap::new();
    for index in (1..call.args.len()).step_by(2) {
        let (name, value) = call
            .constant_text(index)
            .zip(call.args.get(index + 1))
            .ok_or_else(|| call.mismatch("each field needs a constant name and a value"))?;
        if values.insert(name, value.clone()).is_some() {
            return Err(call.mismatch("a field is named twice"));
        }
    }
    Ok(values)
}

/// `OBJECT_OF(class, name, value, …)`. A structured value is a `ROW`, whose class matters only to a Java function.
pub(super) fn object(mut call: Call) -> Result<Expr> {
    call.arity(1..)?;
    call.expect_at(0, Param::Text)?;
    let values = named_values(&call)?;
    let fields = values.iter().map(|(name, value)| Field::new(name, value.ty.with_nullable(true))).collect();
    let class = call.constant_text(0).map(|class| class.replace('\'', "''"));
    let structured =
        class.map(|class| format!("STRUCTURED<'{class}', {}>", values.iter().map(attribute).join(", ")));
    let structured = structured.filter(|_| !values.is_empty());
    call.args = values.into_values().collect();
    let object = row_of(call, fields)?;
    Ok(match structured {
        Some(text) => object.with_structured_type(text),
        None => object,
    })
}

/// A field of a structured type, as Flink's parser reads it.
fn attribute((name, value): (&String, &Expr)) -> String {
    let kind = if value.kind().is_string() { Kind::STRING } else { value.kind().clone() };
    match value.structured_type() {
        Some(text) => format!("`{}` {text}", name.replace('`', "``")),
        None => format!("{:#}", Field::new(name, kind.nullable())),
    }
}

/// `OBJECT_UPDATE(object, name, value, …)`, whose fields take the types of their new values.
pub(super) fn updated_object(mut call: Call) -> Result<Expr> {
    call.arity(3..)?;
    let Kind::Row(fields) = call.kind(0) else { return Err(call.mismatch("argument 1 must be an object")) };
    let (mut fields, mut positions, values) = (fields.to_vec(), Vec::new(), named_values(&call)?);
    for (name, value) in &values {
        let position = fields
            .iter()
            .position(|field| field.name == *name)
            .ok_or_else(|| call.mismatch(format_args!("the object has no field `{name}`")))?;
        fields[position].ty = value.ty.clone();
        positions.push(position);
    }
    call.args.splice(1.., values.into_values());
    let ty = Type::new(Kind::row(fields.clone()), call.args[0].ty.nullable);
    call.named(format!("OBJECT_UPDATE{positions:?}")).returning(ty, move |args| {
        let object = args.array(0)?;
        let mut columns = object.as_struct().columns().to_vec();
        for (index, &position) in positions.iter().enumerate() {
            columns[position] = args.array(index + 1)?;
        }
        Ok(row_array(&fields, columns, object.nulls().cloned(), args.rows))
    })
}

fn row_of(call: Call, fields: Vec<Field>) -> Result<Expr> {
    let ty = Kind::row(fields.clone()).not_null();
    call.with_effect(Effect::Harmless)
        .returning(ty, move |args| Ok(row_array(&fields, args.arrays()?, None, args.rows)))
}

pub(super) fn array(mut call: Call) -> Result<Expr> {
    call.arity(1..)?;
    let count = call.args.len();
    let element = call.unify(0..count)?;
    let positions: Vec<_> = (0..count).collect();
    call.with_effect(Effect::Harmless).returning(Kind::array(element).not_null(), move |args| {
        let offsets = OffsetBuffer::from_repeated_length(count, args.rows);
        Ok(list_array(offsets, row_by_row(args, &positions)?, None))
    })
}

pub(super) fn map(mut call: Call) -> Result<Expr> {
    call.arity(2..)?;
    let count = call.args.len();
    if count % 2 == 1 {
        return Err(call.mismatch("each key needs a value"));
    }
    let (key, value) = (call.unify((0..count).step_by(2))?, call.unify((1..count).step_by(2))?);
    // A key that is written twice keeps its first place and its last value.
    let keys = (0..count).step_by(2).map(|position| (call.args[position].clone().fold(), position));
    let keys: Vec<_> = keys.collect::<IndexMap<_, _>>().into_values().collect();
    let values: Vec<_> = keys.iter().map(|key| key + 1).collect();
    call.with_effect(Effect::Harmless).returning(Kind::map(key, value).not_null(), move |args| {
        let offsets = OffsetBuffer::from_repeated_length(keys.len(), args.rows);
        Ok(map_array(offsets, row_by_row(args, &keys)?, row_by_row(args, &values)?, None))
    })
}

/// The values of the arguments at `positions` for the first row, then for the second, and so on.
fn row_by_row(args: &Args, positions: &[usize]) -> flott_runtime::Result<arrow::array::ArrayRef> {
    let sources: Vec<&dyn Array> =
        positions.iter().map(|&position| args.operands[position].array.as_ref()).collect();
    let picks = (0..args.rows).flat_map(|row| {
        positions
            .iter()
            .enumerate()
            .map(move |(source, &position)| (source, args.operands[position].position(row)))
    });
    interleave(&sources, &picks.collect::<Vec<_>>()).map_err(Error::internal)
}

/// `MAP_KEYS`, or else `MAP_VALUES`.
pub(super) fn map_part(call: Call, keys: bool) -> Result<Expr> {
    call.arity(1..=1)?;
    let (key, value) = entry_types(&call, 0)?;
    call.with_effect(Effect::Harmless).strict(Kind::array(if keys { key } else { value }), move |args| {
        let maps = args.array(0)?;
        let (maps, entries) = (maps.as_list::<i32>(), types::map_entries(maps.as_list()));
        let part = if keys { entries.0 } else { entries.1 };
        Ok(list_array(maps.offsets().clone(), part.clone(), maps.nulls().cloned()))
    })
}

pub(super) fn map_entries(call: Call) -> Result<Expr> {
    call.arity(1..=1)?;
    let (key, value) = entry_types(&call, 0)?;
    let entry = Kind::row([Field::new("key", key), Field::new("value", value)]).nullable();
    // A map is laid out as this array.
    call.with_effect(Effect::Harmless).strict(Kind::array(entry), |args| args.array(0))
}

pub(super) fn map_from_arrays(call: Call) -> Result<Expr> {
    call.arity(2..=2)?;
    let kind = Kind::map(element_type(&call, 0)?, element_type(&call, 1)?);
    call.strict(kind, |args| {
        let nulls = args.strict().into_nulls();
        let [keys, values] = [0, 1].map(|index| {
            let lists = Lists::new(args, index);
            gather(&[&lists.elements], args.rows, nulls.clone(), |row, picks| {
                picks.extend(lists.range(row).map(|position| (0, position)));
            })
        });
        let (keys, values) = (keys?, values?);
        let (keys, values) = (keys.as_list::<i32>(), values.as_list::<i32>());
        match keys.offsets().lengths().zip(values.offsets().lengths()).find(|(keys, values)| keys != values) {
            None => {
                Ok(map_array(keys.offsets().clone(), keys.values().clone(), values.values().clone(), nulls))
            }
            Some((keys, values)) => Err(Error::bad_input(format_args!(
                "MAP_FROM_ARRAYS needs arrays of the same length, and got {keys} keys and {values} values"
            ))),
        }
    })
}
