//! Iceberg's types in Parquet, with their field ids, as the specification's appendix has them.

use std::sync::Arc;

use iceberg::spec::{self, NestedField, NestedFieldRef, PrimitiveType};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

pub(super) fn of(fields: &[NestedFieldRef]) -> Result<SchemaDescriptor> {
    Ok(SchemaDescriptor::new(Arc::new(Type::group_type_builder("table").with_fields(all(fields)?).build()?)))
}

fn all(fields: &[NestedFieldRef]) -> Result<Vec<TypePtr>> {
    fields.iter().map(|field| one(field).map(Arc::new)).collect()
}

fn one(field: &NestedField) -> Result<Type> {
    let repetition = if field.required { Repetition::REQUIRED } else { Repetition::OPTIONAL };
    let repeated = |name, fields: &[NestedFieldRef]| {
        let group =
            Type::group_type_builder(name).with_repetition(Repetition::REPEATED).with_fields(all(fields)?);
        Ok::<_, ParquetError>(vec![Arc::new(group.build()?)])
    };
    let (logical, fields) = match &*field.field_type {
        spec::Type::Primitive(primitive) => {
            let (physical, length, logical) = leaf(primitive);
            let mut leaf = Type::primitive_type_builder(&field.name, physical).with_length(length);
            if let PrimitiveType::Decimal { precision, scale } = *primitive {
                leaf = leaf.with_precision(precision as i32).with_scale(scale as i32);
            }
            return leaf
                .with_logical_type(logical)
                .with_repetition(repetition)
                .with_id(Some(field.id))
                .build();
        }
        spec::Type::Struct(row) => (None, all(row.fields())?),
        spec::Type::List(list) => {
            (Some(LogicalType::List), repeated("list", std::slice::from_ref(&list.element_field))?)
        }
        spec::Type::Map(map) => (
            Some(LogicalType::Map),
            repeated("key_value", &[map.key_field.clone(), map.value_field.clone()])?,
        ),
        spec::Type::Variant(_) => {
            return flott_formats::variant_group(&field.name)?
                .with_repetition(repetition)
                .with_id(Some(field.id))
                .build();
        }
    };
    let group = Type::group_type_builder(&field.name).with_logical_type(logical).with_fields(fields);
    group.with_repetition(repetition).with_id(Some(field.id)).build()
}

/// The physical type, its length if that is fixed, and the annotation.
fn leaf(primitive: &PrimitiveType) -> (Physical, i32, Option<LogicalType>) {
    const NO_LENGTH: i32 = -1;
    let timestamp = |is_adjusted_to_u_t_c, unit| {
        (Physical::INT64, NO_LENGTH, Some(LogicalType::Timestamp { is_adjusted_to_u_t_c, unit }))
    };
    match *primitive {
        PrimitiveType::Boolean => (Physical::BOOLEAN, NO_LENGTH, None),
        PrimitiveType::Int => (Physical::INT32, NO_LENGTH, None),
        PrimitiveType::Long => (Physical::INT64, NO_LENGTH, None),
        PrimitiveType::Float => (Physical::FLOAT, NO_LENGTH, None),
        PrimitiveType::Double => (Physical::DOUBLE, NO_LENGTH, None),
        PrimitiveType::Decimal { precision, scale } => {
            let logical = Some(LogicalType::Decimal { scale: scale as i32, precision: precision as i32 });
            match precision {
                ..=9 => (Physical::INT32, NO_LENGTH, logical),
                10..=18 => (Physical::INT64, NO_LENGTH, logical),
                _ => (
                    Physical::FIXED_LEN_BYTE_ARRAY,
                    spec::Type::decimal_required_bytes(precision).unwrap_or(16) as i32,
                    logical,
                ),
            }
        }
        PrimitiveType::Date => (Physical::INT32, NO_LENGTH, Some(LogicalType::Date)),
        PrimitiveType::Time => (
            Physical::INT64,
            NO_LENGTH,
            Some(LogicalType::Time { is_adjusted_to_u_t_c: false, unit: TimeUnit::MICROS }),
        ),
        PrimitiveType::Timestamp => timestamp(false, TimeUnit::MICROS),
        PrimitiveType::Timestamptz => timestamp(true, TimeUnit::MICROS),
        PrimitiveType::TimestampNs => timestamp(false, TimeUnit::NANOS),
        PrimitiveType::TimestamptzNs => timestamp(true, TimeUnit::NANOS),
        PrimitiveType::String => (Physical::BYTE_ARRAY, NO_LENGTH, Some(LogicalType::String)),
        PrimitiveType::Binary => (Physical::BYTE_ARRAY, NO_LENGTH, None),
        PrimitiveType::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, 16, Some(LogicalType::Uuid)),
        PrimitiveType::Fixed(length) => (Physical::FIXED_LEN_BYTE_ARRAY, length as i32, None),
    }
}
