//! The table that a Parquet file holds.
//!
//! Three of Parquet's types hold more than any SQL type: `INT96`, times finer than a millisecond, and decimals of over
//! 38 digits. Such columns are read, to find the type that their values need.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{
    DataType, Decimal256Type, FieldRef, Time64MicrosecondType, Time64NanosecondType, TimeUnit, i256,
};
use flott_files::InputFile;
use flott_runtime::Result;
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, Type};

use super::footer::{self, Footer, unreadable};
use super::read::StoredBatches;
use crate::StoredColumn;
use crate::conform::{digits_of, from_int96};
use flott_table::PlanVersion;
use flott_table::types::{Field, Kind, MAX_DECIMAL_PRECISION};

/// A column that is not nested, or a single value's place in one that is.
struct Leaf<'a> {
    /// With `INT96` as it is stored.
    stored: &'a ColumnDescriptor,
    /// The most digits after the point that a value needs, if the values were read.
    digits: u8,
    version: PlanVersion,
    /// If it is the first of a variant, how many that has.
    variant_leaves: usize,
}

pub(crate) fn stored_columns(file: &InputFile, version: PlanVersion) -> Result<Vec<StoredColumn>> {
    let Footer { arrow: footer, stored } = footer::read(file)?;
    if let Some(name) = footer.schema().fields().iter().map(|field| field.name()).duplicates().next() {
        return Err(unreadable(file, format_args!("two columns have the name `{name}`")));
    }
    let mut leaves: Vec<_> = stored
        .columns()
        .iter()
        .map(|stored| Leaf { stored, digits: 0, version, variant_leaves: 0 })
        .collect();
    if version > PlanVersion::V1 {
        mark_variants(stored.root_schema(), &mut leaves);
    }
    let mut rest = &mut leaves[..];
    let mut first = 0;
    let column = |(root, field): (usize, &FieldRef)| {
        let count = (first..stored.num_columns())
            .take_while(|&leaf| stored.get_column_root_idx(leaf) == root)
            .count();
        let leaves = rest.split_off_mut(..count).unwrap_or_default();
        let only_nulls = footer.metadata().row_groups().iter().all(|group| {
            let nulls = || group.column(first).statistics()?.null_count_opt();
            group.num_rows() == 0
                || !field.data_type().is_nested() && nulls() == Some(group.num_rows() as u64)
        });
        first += count;
        if leaves.iter().any(|leaf| depends_on_values(leaf.stored, &footer)) {
            measure(file, &footer, root, leaves)?;
        }
        let field = stored_field(field, &mut leaves.iter()).ok_or_else(|| {
            let (name, stored) = (field.name(), field.data_type());
            unreadable(
                file,
                format_args!("no SQL type holds the column `{name}` ({stored}); declare a table without it"),
            )
        })?;
        let may_be_instants = matches!(leaves, [leaf] if leaf.stored.physical_type() == Physical::INT96);
        Ok(StoredColumn { field, only_nulls, may_be_instants })
    };
    footer.schema().fields().iter().enumerate().map(column).collect()
}

/// `leaves` start with those of `node`. Gives their number.
fn mark_variants(node: &Type, leaves: &mut [Leaf<'_>]) -> usize {
    if node.is_primitive() {
        return 1;
    }
    let count =
        node.get_fields().iter().fold(0, |count, field| count + mark_variants(field, &mut leaves[count..]));
    if count > 0 && matches!(node.get_basic_info().logical_type_ref(), Some(LogicalType::Variant { .. })) {
        leaves[0].variant_leaves = count;
    }
    count
}

fn depends_on_values(leaf: &ColumnDescriptor, footer: &ArrowReaderMetadata) -> bool {
    match leaf.physical_type() {
        // Spark has only microseconds.
        Physical::INT96 => {
            let pairs = footer.metadata().file_metadata().key_value_metadata();
            !pairs.into_iter().flatten().any(|pair| pair.key.starts_with("org.apache.spark."))
        }
        Physical::INT64 => {
            matches!(leaf.logical_type_ref(), Some(LogicalType::Time { .. }))
                || leaf.converted_type() == ConvertedType::TIME_MICROS
        }
        _ => leaf.type_precision() > MAX_DECIMAL_PRECISION.into(),
    }
}

/// Reads a column, and notes the digits of its leaves.
fn measure(
    file: &InputFile,
    footer: &ArrowReaderMetadata,
    root: usize,
    leaves: &mut [Leaf<'_>],
) -> Result<()> {
    fn visit(array: &ArrayRef, leaves: &mut std::slice::IterMut<'_, Leaf<'_>>) {
        match array.data_type() {
            DataType::List(_) => visit(array.as_list::<i32>().values(), leaves),
            DataType::Map(..) => {
                array.as_map().entries().columns().iter().for_each(|part| visit(part, leaves))
            }
            DataType::Struct(_) => array.as_struct().columns().iter().for_each(|field| visit(field, leaves)),
            _ => {
                if let Some(leaf) = leaves.next() {
                    leaf.digits = leaf.digits.max(digits_needed(array, leaf.stored));
                }
            }
        }
    }
    let mask = ProjectionMask::roots(footer.parquet_schema(), [root]);
    let groups = (0..footer.metadata().num_row_groups()).collect();
    let mut batches = StoredBatches::new(file.clone(), footer.clone(), mask, groups, Default::default());
    while let Some(batch) = batches.next_stored()? {
        batch.columns().iter().for_each(|column| visit(column, &mut leaves.iter_mut()));
    }
    Ok(())
}

fn digits_needed(array: &ArrayRef, stored: &ColumnDescriptor) -> u8 {
    let nine_if = |is_fine: bool| if is_fine { 9 } else { 0 };
    match *array.data_type() {
        // The last day of 9999 stands for "never", whatever its digits.
        _ if stored.physical_type() == Physical::INT96 => {
            let mut times = array
                .as_fixed_size_binary()
                .iter()
                .filter_map(|bytes| Some(from_int96(*bytes?.first_chunk()?)));
            nine_if(times.any(|time| time.nanos % 1000 > 0 && time.to_ticks(9).is_some()))
        }
        DataType::Time64(TimeUnit::Microsecond) => nine_if(
            array.as_primitive::<Time64MicrosecondType>().iter().flatten().any(|time| time % 1000 != 0),
        ),
        DataType::Time64(_) => nine_if(
            array.as_primitive::<Time64NanosecondType>().iter().flatten().any(|time| time % 1_000_000 != 0),
        ),
        DataType::Decimal256(_, scale) => {
            let is_held = |value: i256, digits: i8| {
                let unit = i256::from_i128(10).checked_pow((scale - digits) as u32);
                unit.is_some_and(|unit| value % unit == i256::ZERO)
            };
            let widen =
                |digits, value| (digits..scale).find(|&digits| is_held(value, digits)).unwrap_or(scale);
            array.as_primitive::<Decimal256Type>().iter().flatten().fold(0, widen) as u8
        }
        _ => 0,
    }
}

fn stored_field(field: &FieldRef, leaves: &mut std::slice::Iter<'_, Leaf<'_>>) -> Option<Field> {
    let kind = match field.data_type() {
        DataType::List(element) => Kind::array(stored_field(element, leaves)?.ty),
        DataType::Struct(fields)
            if let Some(count @ 1..) = leaves.as_slice().first().map(|leaf| leaf.variant_leaves)
                && fields.find("metadata").is_some_and(|(_, part)| !part.data_type().is_nested()) =>
        {
            leaves.nth(count - 1).map(|_| Kind::Variant)?
        }
        DataType::Struct(fields) => {
            Kind::Row(fields.iter().map(|field| stored_field(field, leaves)).collect::<Option<_>>()?)
        }
        DataType::Map(entries, _) => match stored_field(entries, leaves)?.ty.kind {
            Kind::Row(entry) if entry.len() == 2 => Kind::map(entry[0].ty.clone(), entry[1].ty.clone()),
            _ => return None,
        },
        single => leaf_kind(single, leaves.next()?)?,
    };
    Some(Field::new(field.name(), kind.nullable()))
}

fn leaf_kind(data_type: &DataType, leaf: &Leaf<'_>) -> Option<Kind> {
    let is_first = leaf.version == PlanVersion::V1;
    Some(match *data_type {
        _ if leaf.stored.physical_type() == Physical::INT96 => {
            Kind::Timestamp(if is_first { 9 } else { leaf.digits.max(6) })
        }
        _ if leaf.stored.converted_type() == ConvertedType::ENUM => {
            if is_first {
                Kind::BYTES
            } else {
                Kind::STRING
            }
        }
        DataType::Null => Kind::Null,
        DataType::Boolean => Kind::Boolean,
        DataType::Int8 => Kind::TinyInt,
        DataType::Int16 | DataType::UInt8 => Kind::SmallInt,
        DataType::Int32 | DataType::UInt16 => Kind::Int,
        DataType::Int64 | DataType::UInt32 => Kind::BigInt,
        DataType::UInt64 => Kind::Decimal(20, 0),
        DataType::Float16 | DataType::Float32 => Kind::Float,
        DataType::Float64 => Kind::Double,
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale)
            if precision <= MAX_DECIMAL_PRECISION =>
        {
            Kind::Decimal(precision, scale.try_into().ok()?)
        }
        DataType::Decimal256(..) if leaf.digits <= MAX_DECIMAL_PRECISION => {
            Kind::Decimal(MAX_DECIMAL_PRECISION, leaf.digits)
        }
        DataType::Utf8View => Kind::STRING,
        DataType::BinaryView | DataType::FixedSizeBinary(_) => Kind::BYTES,
        DataType::Date32 => Kind::Date,
        // A `TIME` has only milliseconds. As text, finer times stay apart and in order.
        DataType::Time64(_) if leaf.digits > 3 && !is_first => Kind::STRING,
        DataType::Time32(_) | DataType::Time64(_) => Kind::Time(3),
        DataType::Timestamp(unit, Some(_)) => Kind::TimestampLtz(digits_of(unit)),
        DataType::Timestamp(unit, None) => Kind::Timestamp(digits_of(unit)),
        _ => return None,
    })
}
