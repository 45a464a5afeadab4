//! Which columns can hold which Protobuf fields, and what a field that is absent is read as.

use flott_table::types::{Field, Kind};
use itertools::Itertools;
use prost_reflect::{EnumDescriptor, FieldDescriptor, Kind as ProtoKind, MessageDescriptor, Syntax};

use super::wire::{DELIMITED, FIXED_32, FIXED_64, GROUP_START, VARINT};
use crate::fault::{Fault, Parsed};

#[derive(Clone, Copy)]
pub(super) struct ReadRules {
    /// An absent number, string or enum is its default even if the field has presence.
    pub(super) scalar_defaults: bool,
    /// An absent array or map is empty, and an absent message is a row of defaults. Otherwise they are `NULL`.
    pub(super) nested_defaults: bool,
    /// The message may be of an older schema than the table: without a column's field, or with a narrower type.
    pub(super) evolving: bool,
}

impl ReadRules {
    /// Flink goes by the syntax of the outermost message alone.
    pub(super) fn of_flink(message: &MessageDescriptor, read_defaults: bool) -> Self {
        let is_proto3 = message.parent_file().syntax() == Syntax::Proto3;
        Self { scalar_defaults: read_defaults || is_proto3, nested_defaults: read_defaults, evolving: false }
    }

    pub(super) fn of_registry(read_defaults: bool) -> Self {
        Self { scalar_defaults: read_defaults, nested_defaults: read_defaults, evolving: true }
    }
}

/// How a field's values lie in its column.
pub(super) enum Shape<'a> {
    Single(&'a Kind),
    /// With the kind of an element.
    Repeated(&'a Kind),
    /// With the fields of an entry, and their kinds.
    Map([(FieldDescriptor, &'a Kind); 2]),
}

pub(super) fn shape<'a>(field: &FieldDescriptor, kind: &'a Kind) -> Parsed<Shape<'a>> {
    match (field.kind(), kind) {
        (ProtoKind::Message(entry), Kind::Map(key, value)) if field.is_map() => {
            let [Some(key_field), Some(value_field)] = [1, 2].map(|number| entry.get_field(number)) else {
                return Err(mismatch(field, kind));
            };
            match value_field.is_list() || key_field.is_list() || !is_key(&key.kind) {
                true => Err(mismatch(field, kind)),
                false => Ok(Shape::Map([(key_field, &key.kind), (value_field, &value.kind)])),
            }
        }
        (_, Kind::Array(element)) if field.is_list() => Ok(Shape::Repeated(&element.kind)),
        _ if field.is_list() || field.is_map() => Err(mismatch(field, kind)),
        _ => Ok(Shape::Single(kind)),
    }
}

pub(super) fn is_key(kind: &Kind) -> bool {
    kind.is_string() || matches!(kind, Kind::Boolean | Kind::Int | Kind::BigInt)
}

/// Refuses a kind that is not Flink's for one of the field's values. `widen` lets it be wider.
pub(super) fn check_value(field: &FieldDescriptor, kind: &Kind, widen: bool) -> Parsed {
    use ProtoKind::*;
    let fits = match field.kind() {
        Int32 | Uint32 | Sint32 | Fixed32 | Sfixed32 => *kind == Kind::Int || widen && *kind == Kind::BigInt,
        Int64 | Uint64 | Sint64 | Fixed64 | Sfixed64 => *kind == Kind::BigInt,
        Float => *kind == Kind::Float || widen && *kind == Kind::Double,
        Double => *kind == Kind::Double,
        Bool => *kind == Kind::Boolean,
        String => kind.is_string(),
        Bytes => kind.is_binary(),
        Enum(_) => kind.is_string() || kind.is_integer(),
        Message(_) => matches!(kind, Kind::Row(_)),
    };
    if fits { Ok(()) } else { Err(mismatch(field, kind)) }
}

fn mismatch(field: &FieldDescriptor, kind: &Kind) -> Fault {
    let name = field.full_name();
    Fault::syntax(format_args!("the Protobuf field {name} needs {}, and not {kind}", suitable(field)))
}

/// The type that a field's column should have.
fn suitable(field: &FieldDescriptor) -> String {
    use ProtoKind::*;
    let value = match field.kind() {
        Int32 | Uint32 | Sint32 | Fixed32 | Sfixed32 => "INT",
        Int64 | Uint64 | Sint64 | Fixed64 | Sfixed64 => "BIGINT",
        Float => "FLOAT",
        Double => "DOUBLE",
        Bool => "BOOLEAN",
        String => "STRING",
        Bytes => "BYTES",
        Enum(_) => "STRING or INT",
        Message(entry) if field.is_map() => {
            let part = |part: FieldDescriptor| if part.is_map() { "…".to_owned() } else { suitable(&part) };
            return format!("MAP<{}>", entry.fields().map(part).format(", "));
        }
        Message(message) if message.full_name() == "google.protobuf.Timestamp" => {
            "ROW<`seconds` BIGINT, nanos INT>"
        }
        Message(_) => "ROW<…>",
    };
    if field.is_list() { format!("ARRAY<{value}>") } else { value.to_owned() }
}

pub(super) fn no_field(message: &MessageDescriptor, column: &Field) -> Fault {
    let fault = Fault::syntax(format_args!("the Protobuf message {} has no such field", message.full_name()));
    let is_meant =
        |field: &FieldDescriptor| field.json_name().eq_ignore_ascii_case(&column.name.replace('_', ""));
    match message.fields().find(is_meant) {
        Some(meant) => fault.with_hint(format_args!("it has `{}`", meant.name())),
        None => fault,
    }
    .in_column(&column.name)
}

/// That of one of the field's values, when it is not packed.
pub(super) fn wire_type(field: &FieldDescriptor) -> u8 {
    use ProtoKind::*;
    match field.kind() {
        Int32 | Uint32 | Sint32 | Int64 | Uint64 | Sint64 | Bool | Enum(_) => VARINT,
        Fixed32 | Sfixed32 | Float => FIXED_32,
        Fixed64 | Sfixed64 | Double => FIXED_64,
        Message(_) if field.is_group() => GROUP_START,
        String | Bytes | Message(_) => DELIMITED,
    }
}

pub(super) fn is_packable(field: &FieldDescriptor) -> bool {
    field.is_list() && matches!(wire_type(field), VARINT | FIXED_32 | FIXED_64)
}

/// `FieldDescriptor::is_packed` does not see the option of a field that was parsed from text.
pub(super) fn is_packed(field: &FieldDescriptor) -> bool {
    let option = field.field_descriptor_proto().options.as_ref().and_then(|options| options.packed);
    is_packable(field) && option.unwrap_or(!is_proto2(field))
}

pub(super) fn is_proto2(field: &FieldDescriptor) -> bool {
    field.parent_file().syntax() == Syntax::Proto2
}

/// An enum's values in the order of their declaration, in which the first of several aliases counts.
pub(super) fn enum_values(values: &EnumDescriptor) -> impl Iterator<Item = (i32, &str)> {
    values.enum_descriptor_proto().value.iter().map(|value| (value.number(), value.name()))
}
