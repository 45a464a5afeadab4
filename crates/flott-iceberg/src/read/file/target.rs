//! The columns that a reader must give: fields of the table, by id, each with the type to give it in.

use arrow::array::{ArrayRef, new_null_array};
use flott_runtime::{Error, Result};
use flott_table::types::{Field, Kind, Value};
use iceberg::spec::{Literal, NestedField, NestedFieldRef, PrimitiveType, TableMetadata, Type};

use super::convert::convert;
use crate::partitioning::schemas_by_age;
use crate::read::stored;
use crate::type_mapping::to_flink_type;

/// A column, or a field, an element, a key or a value inside one.
#[derive(Clone, Debug)]
pub(in crate::read) struct Target {
    pub(in crate::read) id: i32,
    pub(in crate::read) name: String,
    pub(in crate::read) kind: Kind,
    /// `None` for a nested type.
    pub(in crate::read) primitive: Option<PrimitiveType>,
    pub(super) children: Vec<Target>,
    /// Its value in a file that lacks it, of `kind`. Without one, such a file is refused.
    pub(in crate::read) if_absent: Option<Value>,
}

impl Target {
    /// Fails unless the field's values can be given as `kind`. The fields of a `ROW` are found by name.
    pub(in crate::read) fn new(field: &NestedField, kind: &Kind, case_sensitive: bool) -> Result<Self> {
        let child = |field: &NestedField, kind: &Kind| Self::new(field, kind, case_sensitive);
        let children = match (&*field.field_type, kind, kind.entry_types()) {
            (Type::Primitive(ty), ..) if holds(kind, ty) => Vec::new(),
            (Type::Variant(_), Kind::Variant, _) => Vec::new(),
            (Type::List(list), Kind::Array(element), _) => vec![child(&list.element_field, &element.kind)?],
            (Type::Map(map), _, Some((key, value))) => {
                vec![child(&map.key_field, &key.kind)?, child(&map.value_field, &value.kind)?]
            }
            (Type::Struct(row), Kind::Row(wanted), _) => Self::by_name(row.fields(), wanted, case_sensitive)?,
            _ => {
                let (name, own) = (&field.name, to_flink_type(field)?.kind);
                return Err(Error::invalid(format_args!(
                    "`{name}` is {own} in the Iceberg table, not {kind}"
                )));
            }
        };
        let mut target = Self::of(field, kind.clone(), children);
        if let Some(default) = &field.initial_default {
            target.if_absent = Some(target.value_of(Some(default), &field.field_type)?);
        }
        Ok(target)
    }

    /// The targets for declared columns.
    pub(in crate::read) fn by_name(
        fields: &[NestedFieldRef],
        wanted: &[Field],
        case_sensitive: bool,
    ) -> Result<Vec<Self>> {
        let target = |wanted: &Field| {
            Self::new(find(fields, &wanted.name, case_sensitive)?, &wanted.ty.kind, case_sensitive)
        };
        wanted.iter().map(target).collect()
    }

    /// A field that every file must have, in stored form.
    pub(in crate::read) fn required(id: i32, name: &str, ty: PrimitiveType) -> Self {
        let kind = stored::kind(&ty);
        Self::of(&NestedField::required(id, name, Type::Primitive(ty)), kind, Vec::new())
    }

    /// A key of equality deletes in stored form, inside the structs that lead to it. It may since have been dropped.
    pub(in crate::read) fn key(metadata: &TableMetadata, id: i32) -> Result<Self> {
        let found =
            schemas_by_age(metadata).find_map(|schema| Self::key_among(schema.as_struct().fields(), id));
        found.unwrap_or_else(|| {
            Err(Error::unsupported(format_args!(
                "equality deletes use the field {id}, which no schema of the table has as a primitive column"
            )))
        })
    }

    fn key_among(fields: &[NestedFieldRef], id: i32) -> Option<Result<Self>> {
        let key = fields.iter().find_map(|field| match &*field.field_type {
            Type::Primitive(ty) if field.id == id => Some(Self::new(field, &stored::kind(ty), true)),
            Type::Struct(row) => Some(Self::key_among(row.fields(), id)?.map(|inner| {
                Self::of(
                    field,
                    Kind::row([Field::new(&inner.name, inner.kind.clone().nullable())]),
                    vec![inner],
                )
            })),
            _ => None,
        })?;
        Some(key.map(|key| Self { if_absent: key.if_absent.or(Some(Value::Null)), ..key }))
    }

    /// The same, but a file that lacks any part of it is refused.
    pub(in crate::read) fn without_defaults(self) -> Self {
        Self {
            if_absent: None,
            children: self.children.into_iter().map(Self::without_defaults).collect(),
            ..self
        }
    }

    fn of(field: &NestedField, kind: Kind, children: Vec<Self>) -> Self {
        let (primitive, if_absent) =
            (field.field_type.as_primitive_type().cloned(), (!field.required).then_some(Value::Null));
        Self { id: field.id, name: field.name.clone(), kind, primitive, children, if_absent }
    }

    /// An array of one value, which is given in stored form.
    pub(in crate::read) fn constant(&self, value: &Value) -> Result<ArrayRef> {
        match &self.primitive {
            Some(ty) if !value.is_null() => convert(&value.to_array(&stored::kind(ty))?, ty, &self.kind)
                .map_err(|cause| Error::bad_input(format_args!("the value of `{}`: {cause}", self.name))),
            _ => Ok(new_null_array(&self.kind.to_arrow(), 1)),
        }
    }

    fn value_of(&self, literal: Option<&Literal>, ty: &Type) -> Result<Value> {
        let part = |child: usize, literal: Option<&Literal>, field: &NestedField| {
            self.children[child].value_of(literal, &field.field_type)
        };
        Ok(match (literal, ty) {
            (Some(Literal::Primitive(literal)), _) => {
                Value::from_array(&self.constant(&stored::from_literal(literal))?, 0, &self.kind)
            }
            (Some(Literal::List(items)), Type::List(list)) => {
                let items = items.iter().map(|item| part(0, item.as_ref(), &list.element_field));
                Value::Array(items.collect::<Result<_>>()?)
            }
            (Some(Literal::Map(entries)), Type::Map(map)) => {
                let entries = entries.clone().into_iter().map(|(key, value)| {
                    Ok((part(0, Some(&key), &map.key_field)?, part(1, value.as_ref(), &map.value_field)?))
                });
                Value::Map(entries.collect::<Result<_>>()?)
            }
            (Some(Literal::Struct(values)), Type::Struct(row)) => {
                let fields = self.children.iter().map(|child| {
                    match row.fields().iter().zip(values.iter()).find(|(field, _)| field.id == child.id) {
                        Some((field, value @ Some(_))) => child.value_of(value, &field.field_type),
                        _ => Ok(child.if_absent.clone().unwrap_or(Value::Null)),
                    }
                });
                Value::Row(fields.collect::<Result<_>>()?)
            }
            _ => Value::Null,
        })
    }
}

/// The field of this name. An exact match comes before one in another case.
pub(in crate::read) fn find<'a>(
    fields: &'a [NestedFieldRef],
    name: &str,
    case_sensitive: bool,
) -> Result<&'a NestedField> {
    let mut alike = fields.iter().filter(|field| field.name.to_lowercase() == name.to_lowercase());
    let only_alike = || alike.next().filter(|_| !case_sensitive && alike.next().is_none());
    fields.iter().find(|field| field.name == name).or_else(only_alike).map(|field| &**field).ok_or_else(
        || {
            let known = itertools::join(fields.iter().map(|field| &field.name), "`, `");
            Error::invalid(format_args!("the Iceberg table has no field `{name}`; it has `{known}`"))
        },
    )
}

/// Whether a column of `kind` can show the values of `ty`.
fn holds(kind: &Kind, ty: &PrimitiveType) -> bool {
    use PrimitiveType::*;
    *kind == stored::kind(ty)
        || match *ty {
            Boolean | Double => false,
            Int | Long => kind.is_integer(),
            Float => kind.is_floating(),
            Decimal { scale, .. } => matches!(*kind, Kind::Decimal(_, same) if u32::from(same) == scale),
            Date => *kind == Kind::Date,
            Time => matches!(kind, Kind::Time(_)),
            Timestamp | Timestamptz | TimestampNs | TimestamptzNs => kind.is_timestamp(),
            String => kind.is_string(),
            Uuid | Fixed(_) | Binary => kind.is_binary(),
        }
}
