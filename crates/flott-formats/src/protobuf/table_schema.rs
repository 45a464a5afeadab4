//! The `.proto` text of a table, for a sink that declares no schema.

use std::fmt::Write;

use flott_table::types::{Field, Kind};

use super::mapping::is_key;
use crate::fault::{Fault, Parsed};

/// Fields are numbered by position, so a new column must come last. A `ROW` is a nested message named after its position.
pub(super) fn of_table(fields: &[Field]) -> Parsed<String> {
    let mut text = "syntax = \"proto3\";\n\n".to_owned();
    write_message(&mut text, "Record", fields, "")?;
    Ok(text)
}

fn write_message(out: &mut String, name: &str, fields: &[Field], indent: &str) -> Parsed {
    let (inner, mut nested) = (format!("{indent}  "), String::new());
    writeln!(out, "{indent}message {name} {{").expect("a string takes any text");
    for (number, field) in (1..).zip(fields) {
        let ty = field_type(field, &format!("Row{number}"), &mut nested, &inner)
            .map_err(|fault| fault.in_column(&field.name))?;
        writeln!(out, "{inner}{ty} {} = {number};", field.name).expect("a string takes any text");
    }
    writeln!(out, "{nested}{indent}}}").expect("a string takes any text");
    Ok(())
}

/// A field's label and type. The message of a `ROW` gets the name `row_name`, and is added to `nested`.
fn field_type(field: &Field, row_name: &str, nested: &mut String, indent: &str) -> Parsed<String> {
    let is_word = field.name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    if !is_word || !field.name.starts_with(|first: char| !first.is_ascii_digit()) {
        return Err(Fault::syntax(
            "a Protobuf name has ASCII letters, digits and '_', and no digit at its start",
        ));
    }
    let unfit = || {
        let kind = &field.ty.kind;
        Fault::syntax(format_args!(
            "Protobuf has no type for {kind}; cast it to a string, an INT or a BIGINT"
        ))
    };
    let mut value = |kind: &Kind| {
        Ok(match kind {
            Kind::Boolean => "bool",
            Kind::Int => "int32",
            Kind::BigInt => "int64",
            Kind::Float => "float",
            Kind::Double => "double",
            _ if kind.is_string() => "string",
            _ if kind.is_binary() => "bytes",
            Kind::Row(fields) => write_message(nested, row_name, fields, indent).map(|()| row_name)?,
            _ => return Err(unfit()),
        })
    };
    Ok(match &field.ty.kind {
        Kind::Array(element) => format!("repeated {}", value(&element.kind)?),
        Kind::Map(key, item) if is_key(&key.kind) => {
            format!("map<{}, {}>", value(&key.kind)?, value(&item.kind)?)
        }
        kind if field.ty.nullable && !kind.is_nested() => format!("optional {}", value(kind)?),
        kind => value(kind)?.to_owned(),
    })
}
