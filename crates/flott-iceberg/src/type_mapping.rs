//! Iceberg's types as Flink's, and back, as Iceberg's Flink connector maps them.

use std::sync::Arc;

use flott_runtime::{Error, Result};
use flott_table::catalog::CatalogTable;
use flott_table::types::{Field, Kind, Schema, Type};
use iceberg::spec::{
    self, FormatVersion, ListType, MapType, NestedField, NestedFieldRef, PrimitiveType, StructType,
};

use crate::error::Context;

/// The columns of a table.
pub(crate) fn to_flink_schema(schema: &spec::Schema) -> Result<Schema> {
    schema.as_struct().fields().iter().map(|field| to_flink_field(field)).collect()
}

/// A column, or a field of a struct.
pub(crate) fn to_flink_field(field: &NestedField) -> Result<Field> {
    Ok(Field::new(&field.name, to_flink_type(field)?))
}

/// The type of a field, a list's element, or a map's key or value.
pub(crate) fn to_flink_type(field: &NestedField) -> Result<Type> {
    let kind = match &*field.field_type {
        spec::Type::Primitive(primitive) => to_flink_kind(primitive)?,
        spec::Type::Struct(row) => {
            Kind::Row(row.fields().iter().map(|field| to_flink_field(field)).collect::<Result<_>>()?)
        }
        spec::Type::List(list) => Kind::array(to_flink_type(&list.element_field)?),
        spec::Type::Map(map) => Kind::map(to_flink_type(&map.key_field)?, to_flink_type(&map.value_field)?),
        spec::Type::Variant(_) => Kind::Variant,
    };
    Ok(Type::new(kind, !field.required))
}

/// A primitive type.
pub(crate) fn to_flink_kind(primitive: &PrimitiveType) -> Result<Kind> {
    let unsupported = || Error::unsupported(format_args!("the type '{primitive}' is not supported"));
    Ok(match *primitive {
        PrimitiveType::Boolean => Kind::Boolean,
        PrimitiveType::Int => Kind::Int,
        PrimitiveType::Long => Kind::BigInt,
        PrimitiveType::Float => Kind::Float,
        PrimitiveType::Double => Kind::Double,
        PrimitiveType::Decimal { precision: precision @ 1..=38, scale } if scale <= precision => {
            Kind::Decimal(precision as u8, scale as u8)
        }
        PrimitiveType::Decimal { .. } => return Err(unsupported()),
        PrimitiveType::Date => Kind::Date,
        // As in Flink, the values keep their milliseconds all the same.
        PrimitiveType::Time => Kind::Time(0),
        PrimitiveType::Timestamp => Kind::Timestamp(6),
        PrimitiveType::Timestamptz => Kind::TimestampLtz(6),
        PrimitiveType::TimestampNs => Kind::Timestamp(9),
        PrimitiveType::TimestamptzNs => Kind::TimestampLtz(9),
        PrimitiveType::String => Kind::STRING,
        PrimitiveType::Uuid => Kind::Binary(16),
        PrimitiveType::Fixed(length @ 1..=0x7fff_ffff) => Kind::Binary(length as u32),
        PrimitiveType::Fixed(_) => return Err(unsupported()),
        PrimitiveType::Binary => Kind::BYTES,
    })
}

/// A table's columns under ids above `last_id`, with its primary key as the identifier fields.
///
/// Timestamps finer than microseconds stay so only in format 3.
pub(crate) fn to_iceberg_schema(
    table: &CatalogTable,
    last_id: i32,
    version: FormatVersion,
) -> Result<spec::Schema> {
    let mut fields =
        Numbering { last_id, is_format_3: version >= FormatVersion::V3 }.fields(&table.schema)?;
    for (column, field) in fields.iter_mut().map(Arc::make_mut).enumerate() {
        field.doc = table.column_comments.get(&field.name).cloned();
        field.required |= table.primary_key.contains(&column);
    }
    let key: Vec<i32> = table.primary_key.iter().map(|&column| fields[column].id).collect();
    let schema = spec::Schema::builder().with_fields(fields).with_identifier_field_ids(key);
    schema.build().context("Iceberg cannot hold these columns")
}

/// Gives out field ids as Iceberg does: first to all fields of a struct, then to what is inside them.
struct Numbering {
    last_id: i32,
    is_format_3: bool,
}

impl Numbering {
    fn fields(&mut self, fields: &[Field]) -> Result<Vec<NestedFieldRef>> {
        let ids = self.last_id + 1..;
        self.last_id += fields.len() as i32;
        let numbered = fields.iter().zip(ids).map(|(field, id)| {
            let ty =
                self.kind(&field.ty.kind).map_err(|error| error.context(format_args!("`{}`", field.name)))?;
            Ok(Arc::new(NestedField::new(id, &field.name, ty, !field.ty.nullable)))
        });
        numbered.collect()
    }

    fn kind(&mut self, kind: &Kind) -> Result<spec::Type> {
        if let Some((key, value)) = kind.entry_types() {
            let entry = [Field::new("key", key.with_nullable(false)), Field::new("value", value.clone())];
            let entry = self.fields(&entry)?;
            return Ok(spec::Type::Map(MapType::new(Arc::clone(&entry[0]), Arc::clone(&entry[1]))));
        }
        Ok(spec::Type::Primitive(match *kind {
            Kind::Row(ref fields) => return Ok(spec::Type::Struct(StructType::new(self.fields(fields)?))),
            Kind::Array(ref element) => {
                let element = self.fields(&[Field::new("element", Type::clone(element))])?.remove(0);
                return Ok(spec::Type::List(ListType::new(element)));
            }
            Kind::Variant if self.is_format_3 => return Ok(spec::VariantType.into()),
            Kind::Variant => return Err(Error::invalid("a VARIANT needs 'format-version' = '3'")),
            Kind::Boolean => PrimitiveType::Boolean,
            Kind::TinyInt | Kind::SmallInt | Kind::Int => PrimitiveType::Int,
            Kind::BigInt => PrimitiveType::Long,
            Kind::Float => PrimitiveType::Float,
            Kind::Double => PrimitiveType::Double,
            Kind::Decimal(precision, scale) => {
                PrimitiveType::Decimal { precision: precision.into(), scale: scale.into() }
            }
            Kind::Char(_) | Kind::VarChar(_) => PrimitiveType::String,
            Kind::Binary(length) => PrimitiveType::Fixed(length.into()),
            Kind::VarBinary(_) => PrimitiveType::Binary,
            Kind::Date => PrimitiveType::Date,
            Kind::Time(_) => PrimitiveType::Time,
            Kind::Timestamp(7..) if self.is_format_3 => PrimitiveType::TimestampNs,
            Kind::TimestampLtz(7..) if self.is_format_3 => PrimitiveType::TimestamptzNs,
            Kind::Timestamp(_) => PrimitiveType::Timestamp,
            Kind::TimestampLtz(_) => PrimitiveType::Timestamptz,
            _ => return Err(Error::invalid(format_args!("Iceberg has no type for {kind}"))),
        }))
    }
}
