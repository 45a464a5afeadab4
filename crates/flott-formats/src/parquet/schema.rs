//! Flink's types as Parquet's.

use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{GroupTypeBuilder, SchemaDescriptor, Type, TypePtr};

use crate::conform::INT96_BYTES;
use flott_table::types::{Field, Kind};

/// How timestamps are written.
#[derive(Clone, Copy)]
pub(super) enum TimestampForm {
    Int96,
    /// Flink marks no column as one of instants.
    Int64(TimeUnit),
    /// As Parquet's specification has it. Without a unit, each column has that of its precision.
    Typed(Option<TimeUnit>),
}

impl TimestampForm {
    /// `None` for an `INT96`.
    pub(super) fn unit(self, precision: u8) -> Option<TimeUnit> {
        Some(match (self, precision) {
            (Self::Int96, _) => return None,
            (Self::Int64(unit) | Self::Typed(Some(unit)), _) => unit,
            (_, ..=3) => TimeUnit::MILLIS,
            (_, 4..=6) => TimeUnit::MICROS,
            _ => TimeUnit::NANOS,
        })
    }
}

pub(super) fn of_table(fields: &[Field], timestamps: TimestampForm) -> Result<SchemaDescriptor> {
    let root =
        Type::group_type_builder("flink_schema").with_fields(of_fields(fields, timestamps)?).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

fn of_fields(fields: &[Field], timestamps: TimestampForm) -> Result<Vec<TypePtr>> {
    fields
        .iter()
        .map(|field| of_kind(&field.name, &field.ty.kind, Repetition::OPTIONAL, timestamps))
        .collect()
}

fn of_kind(name: &str, kind: &Kind, repetition: Repetition, timestamps: TimestampForm) -> Result<TypePtr> {
    let group = |name, repetition, logical, fields| {
        let group = Type::group_type_builder(name).with_repetition(repetition).with_logical_type(logical);
        group.with_fields(fields).build().map(Arc::new)
    };
    let repeated = |logical, inner, fields| {
        group(name, repetition, Some(logical), vec![group(inner, Repetition::REPEATED, None, fields)?])
    };
    if let Some((key, value)) = kind.entry_types() {
        let key = of_kind("key", &key.kind, Repetition::REQUIRED, timestamps)?;
        let value = of_kind("value", &value.kind, Repetition::OPTIONAL, timestamps)?;
        return repeated(LogicalType::Map, "key_value", vec![key, value]);
    }
    let leaf = |physical, logical| {
        Type::primitive_type_builder(name, physical).with_repetition(repetition).with_logical_type(logical)
    };
    let narrow = |bit_width| leaf(Physical::INT32, Some(LogicalType::Integer { bit_width, is_signed: true }));
    let leaf = match *kind {
        Kind::Row(ref fields) => return group(name, repetition, None, of_fields(fields, timestamps)?),
        Kind::Array(ref element) => {
            let element = of_kind("element", &element.kind, Repetition::OPTIONAL, timestamps)?;
            return repeated(LogicalType::List, "list", vec![element]);
        }
        Kind::Variant => return variant_group(name)?.with_repetition(repetition).build().map(Arc::new),
        Kind::Boolean => leaf(Physical::BOOLEAN, None),
        Kind::TinyInt => narrow(8),
        Kind::SmallInt => narrow(16),
        Kind::Int => leaf(Physical::INT32, None),
        Kind::BigInt => leaf(Physical::INT64, None),
        Kind::Float => leaf(Physical::FLOAT, None),
        Kind::Double => leaf(Physical::DOUBLE, None),
        Kind::Decimal(precision, scale) => {
            let bits = 10_u128.pow(precision.into()).ilog2() + 2;
            let logical = LogicalType::Decimal { precision: precision.into(), scale: scale.into() };
            leaf(Physical::FIXED_LEN_BYTE_ARRAY, Some(logical))
                .with_length(bits.div_ceil(8) as i32)
                .with_precision(precision.into())
                .with_scale(scale.into())
        }
        Kind::Date => leaf(Physical::INT32, Some(LogicalType::Date)),
        Kind::Time(_) => leaf(
            Physical::INT32,
            Some(LogicalType::Time { is_adjusted_to_u_t_c: true, unit: TimeUnit::MILLIS }),
        ),
        Kind::Timestamp(precision) | Kind::TimestampLtz(precision) => match timestamps.unit(precision) {
            Some(unit) => {
                let is_adjusted_to_u_t_c =
                    matches!((timestamps, kind), (TimestampForm::Typed(_), Kind::TimestampLtz(_)));
                leaf(Physical::INT64, Some(LogicalType::Timestamp { is_adjusted_to_u_t_c, unit }))
            }
            None => leaf(Physical::INT96, None),
        },
        _ => leaf(Physical::BYTE_ARRAY, kind.is_string().then_some(LogicalType::String)),
    };
    leaf.build().map(Arc::new)
}

/// The group that holds a `VARIANT` which is not shredded.
pub fn variant_group(name: &str) -> Result<GroupTypeBuilder<'_>> {
    let part = |name| {
        Type::primitive_type_builder(name, Physical::BYTE_ARRAY)
            .with_repetition(Repetition::REQUIRED)
            .build()
            .map(Arc::new)
    };
    let logical = LogicalType::Variant { specification_version: Some(1) };
    Ok(Type::group_type_builder(name)
        .with_logical_type(Some(logical))
        .with_fields(vec![part("metadata")?, part("value")?]))
}

/// An `INT96`, or an interval, which has twelve bytes too and whose months the library drops.
pub(super) fn is_read_as_bytes(leaf: &Type) -> bool {
    leaf.get_physical_type() == Physical::INT96
        || leaf.get_basic_info().converted_type() == ConvertedType::INTERVAL
}

/// The same schema with twelve bytes for each `INT96`, whose pages are laid out alike.
///
/// The library cannot write an `INT96` from Arrow, and reads those far from 1970 wrongly.
pub(super) fn with_int96_as_bytes(schema: &SchemaDescriptor) -> Result<SchemaDescriptor> {
    fn replace(node: &TypePtr) -> Result<TypePtr> {
        let info = node.get_basic_info();
        let replaced = match node.as_ref() {
            Type::GroupType { fields, .. } => Type::GroupType {
                basic_info: info.clone(),
                fields: fields.iter().map(replace).collect::<Result<_>>()?,
            },
            Type::PrimitiveType { .. } if is_read_as_bytes(node) => {
                let bytes = Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY);
                bytes.with_repetition(info.repetition()).with_length(INT96_BYTES).build()?
            }
            Type::PrimitiveType { .. } => return Ok(node.clone()),
        };
        Ok(Arc::new(replaced))
    }
    replace(&schema.root_schema_ptr()).map(SchemaDescriptor::new)
}
