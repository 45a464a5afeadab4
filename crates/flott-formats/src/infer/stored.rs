//! The columns of files that describe their own, and whose descriptions may differ.

use flott_files::InputFile;
use flott_runtime::{Error, Result};
use indexmap::IndexMap;

use crate::StoredColumn;
use flott_table::types::{Field, Kind, MAX_DECIMAL_PRECISION, Schema, Type};

/// All columns of the files, each of a type that holds the values of every file.
pub(super) fn merge(
    files: &[InputFile],
    mut columns_of: impl FnMut(&InputFile) -> Result<Vec<StoredColumn>>,
) -> Result<Schema> {
    let mut columns: IndexMap<String, StoredColumn> = IndexMap::new();
    for file in files {
        for mut column in columns_of(file)? {
            let Some(known) = columns.get_mut(&column.field.name) else {
                columns.insert(column.field.name.clone(), column);
                continue;
            };
            take_for_instants(known, &column);
            take_for_instants(&mut column, known);
            known.may_be_instants &= column.may_be_instants;
            // A writer that sees no value has to guess at the type.
            if known.only_nulls && !column.only_nulls {
                *known = column;
            } else if let Some(kind) = common_kind(&known.field.ty.kind, &column.field.ty.kind) {
                if known.only_nulls == column.only_nulls {
                    known.field.ty.kind = kind;
                }
            } else if !column.only_nulls {
                let (file, ty) = (file.location(), known.field.ty.kind.clone().nullable());
                let message =
                    format!("{file} has {} where an earlier file has {ty}; declare a table", column.field);
                return Err(Error::bad_input(message));
            }
        }
    }
    let field = |StoredColumn { field, .. }| Field::new(field.name, without_nulls(&field.ty.kind).nullable());
    Ok(columns.into_values().map(field).collect())
}

/// Spark writes the same column as `INT96` or as instants, by a setting.
fn take_for_instants(column: &mut StoredColumn, other: &StoredColumn) {
    if let (true, &Kind::Timestamp(precision), Kind::TimestampLtz(_)) =
        (column.may_be_instants, &column.field.ty.kind, &other.field.ty.kind)
    {
        column.field.ty.kind = Kind::TimestampLtz(precision);
    }
}

/// Like [`merge`]. A name that differs only in case from an earlier file's is the same column.
#[cfg(feature = "parquet")]
pub(super) fn merge_parquet(files: &[InputFile], choices: &mut super::Choices) -> Result<Schema> {
    use indexmap::IndexSet;

    choices.settle("parquet.utc-timezone", "true");
    let minds_case = choices.options().flag("parquet.ignore-case")? == Some(false);
    let mut known = IndexSet::<String>::new();
    merge(files, |file| {
        let mut columns = crate::parquet::stored_columns(file, choices.version())?;
        let own: IndexSet<_> = columns.iter().map(|column| column.field.name.clone()).collect();
        for Field { name, .. } in columns.iter_mut().map(|column| &mut column.field) {
            if !minds_case
                && !known.contains(name)
                && let Some(earlier) = known.difference(&own).find(|other| other.eq_ignore_ascii_case(name))
            {
                name.clone_from(earlier);
                choices.settle("parquet.ignore-case", "true");
            }
        }
        known.extend(columns.iter().map(|column| column.field.name.clone()));
        Ok(columns)
    })
}

#[cfg(feature = "avro")]
pub(super) fn merge_avro(files: &[InputFile]) -> Result<Schema> {
    let column =
        |field: &Field| StoredColumn { field: field.clone(), only_nulls: false, may_be_instants: false };
    merge(files, |file| Ok(crate::avro::stored_columns(file)?.iter().map(column).collect()))
}

/// The narrowest type that holds the values of both.
fn common_kind(a: &Kind, b: &Kind) -> Option<Kind> {
    let common = |a: &Kind, b: &Kind| common_kind(a, b).map(Kind::nullable);
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Kind::Null, other) | (other, Kind::Null) => other.clone(),
        (Kind::Array(a), Kind::Array(b)) => Kind::array(common(&a.kind, &b.kind)?),
        (Kind::Map(a, x), Kind::Map(b, y)) => Kind::map(common(&a.kind, &b.kind)?, common(&x.kind, &y.kind)?),
        (Kind::Row(a), Kind::Row(b)) => {
            let mut fields = a.to_vec();
            for field in b.iter() {
                match fields.iter_mut().find(|known| known.name == field.name) {
                    Some(known) => known.ty = common(&known.ty.kind, &field.ty.kind)?,
                    None => fields.push(field.clone()),
                }
            }
            Kind::row(fields)
        }
        (Kind::Timestamp(a), Kind::Timestamp(b)) => Kind::Timestamp(*a.max(b)),
        (Kind::TimestampLtz(a), Kind::TimestampLtz(b)) => Kind::TimestampLtz(*a.max(b)),
        (Kind::Date, time @ Kind::Timestamp(_)) | (time @ Kind::Timestamp(_), Kind::Date) => time.clone(),
        // Older writers do not mark their strings. Bytes that are no text are an error when they are read.
        (text, bytes) | (bytes, text) if text.is_string() && bytes.is_binary() => text.clone(),
        (text, Kind::Time(_)) | (Kind::Time(_), text) if text.is_string() => text.clone(),
        // pandas makes doubles of whole numbers that have a NULL among them. One that does not fit is an error.
        (real, other) | (other, real) if real.is_floating() => {
            let is_short = matches!(other, Kind::Decimal(..=15, _));
            (other.is_floating() || other.is_integer() || is_short).then_some(Kind::Double)?
        }
        _ => {
            let ((a_whole, a_scale), (b_whole, b_scale)) = (digits(a)?, digits(b)?);
            let (whole, scale) = (a_whole.max(b_whole), a_scale.max(b_scale));
            match a.is_integer() && b.is_integer() {
                true => if a_whole > b_whole { a } else { b }.clone(),
                // A value that does not fit is an error.
                false => Kind::Decimal((whole + scale).min(MAX_DECIMAL_PRECISION), scale),
            }
        }
    })
}

/// Before and after the point.
fn digits(kind: &Kind) -> Option<(u8, u8)> {
    match *kind {
        Kind::TinyInt => Some((3, 0)),
        Kind::SmallInt => Some((5, 0)),
        Kind::Int => Some((10, 0)),
        Kind::BigInt => Some((19, 0)),
        Kind::Decimal(precision, scale) => Some((precision.checked_sub(scale)?, scale)),
        _ => None,
    }
}

/// `STRING` wherever no file has a type.
fn without_nulls(kind: &Kind) -> Kind {
    let within = |ty: &Type| Type { kind: without_nulls(&ty.kind), ..ty.clone() };
    match kind {
        Kind::Null => Kind::STRING,
        Kind::Array(element) => Kind::array(within(element)),
        Kind::Map(key, value) => Kind::map(within(key), within(value)),
        Kind::Row(fields) => Kind::row(fields.iter().map(|field| Field::new(&field.name, within(&field.ty)))),
        _ => kind.clone(),
    }
}
