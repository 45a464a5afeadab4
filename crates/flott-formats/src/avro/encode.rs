//! Rows as Avro records, of the table's own schema or of one that it declares.

use std::ops::Range;

use flott_runtime::{Error, Result};

use super::binary::{write_bytes, write_long};
use super::schema::{AvroField, AvroSchema, AvroType, TypeId};
use super::table_schema::map_values;
use crate::cell::{Cell, Cells};
use crate::fault::excerpt;
use crate::records::RecordEncoder;
use flott_table::ChangeBatch;
use flott_table::types::{Field, Kind, MAX_DECIMAL_PRECISION, Schema, Timestamp, decimal};

pub(super) struct AvroEncoder {
    schema: Schema,
    /// The record's branch, if the schema is a union.
    branch: Option<i64>,
    members: Vec<Member>,
}

/// How to write a column's values.
struct ValuePlan {
    /// In a union, the branch for `NULL` if it has one, and the branch for other values.
    branches: Option<(Option<i64>, i64)>,
    form: Form,
}

enum Form {
    Null,
    Boolean,
    Int,
    Long,
    /// A time or a timestamp, with the digits of a second that its unit has.
    Ticks(u8),
    Float,
    Double,
    Bytes(Option<usize>),
    Decimal {
        size: Option<usize>,
        precision: u8,
        scale: u8,
    },
    Enum(Vec<String>),
    /// The items of an array, or the values of a map.
    Items(Box<ValuePlan>),
    Record(Vec<Member>),
}

enum Member {
    Column(usize, ValuePlan),
    Default(Vec<u8>),
}

impl AvroEncoder {
    pub(super) fn new(schema: &Schema, avro: &AvroSchema) -> Result<Self> {
        let record = |(branch, &id): (i64, &TypeId)| match &avro[id] {
            AvroType::Record(fields) => Some((branch, fields)),
            _ => None,
        };
        let (branch, fields) = ((0..).zip(avro.branches(&avro.root)).find_map(record))
            .ok_or_else(|| Error::internal("the Avro schema of a table is no record"))?;
        let branch = matches!(avro[avro.root], AvroType::Union(_)).then_some(branch);
        Ok(Self { schema: schema.clone(), branch, members: avro.members(fields, schema)? })
    }
}

impl AvroSchema {
    fn members(&self, written: &[AvroField], fields: &[Field]) -> Result<Vec<Member>> {
        let member = |field: &AvroField| match fields.iter().position(|it| it.name == field.name) {
            Some(at) => self.value_plan(field.ty, &fields[at].ty.kind).map(|plan| Member::Column(at, plan)),
            None => self
                .default_of(field)
                .map(Member::Default)
                .ok_or_else(|| Error::invalid("only the declared schema has it, and gives it no default")),
        };
        let named =
            |field| member(field).map_err(|error| error.context(format_args!("column `{}`", field.name)));
        written.iter().map(named).collect()
    }

    /// Of a union's branches, the first of the column's own type is taken, or else the first that can hold it.
    fn value_plan(&self, id: TypeId, kind: &Kind) -> Result<ValuePlan> {
        let mut branches: Vec<_> = self.branches(&id).iter().copied().zip(0..).collect();
        let null = branches.iter().find(|(branch, _)| matches!(self[*branch], AvroType::Null)).map(|it| it.1);
        if branches.len() > 2 {
            branches.sort_by_cached_key(|(branch, _)| self.kind_of(*branch).as_ref() != Some(kind));
        }
        for (branch, index) in branches {
            if let Some(form) = self.form(branch, kind)? {
                let branches = matches!(self[id], AvroType::Union(_)).then_some((null, index));
                return Ok(ValuePlan { branches, form });
            }
        }
        Err(Error::invalid(format_args!("{kind} does not fit the declared schema's {}", self.describe(id))))
    }

    fn form(&self, id: TypeId, kind: &Kind) -> Result<Option<Form>> {
        let items = |id, kind| self.value_plan(id, kind).map(|plan| Form::Items(Box::new(plan)));
        Ok(Some(match (&self[id], kind) {
            (AvroType::Null, Kind::Null) => Form::Null,
            (AvroType::Boolean, Kind::Boolean) => Form::Boolean,
            (AvroType::Integer { is_long, meaning, .. }, _) => match (meaning, kind) {
                (Kind::Int | Kind::BigInt | Kind::Date, Kind::Date) => Form::Int,
                (Kind::Int, Kind::Time(_)) => Form::Ticks(3),
                (&Kind::Time(digits), Kind::Time(_)) => Form::Ticks(digits),
                (Kind::BigInt, _) if kind.is_timestamp() => Form::Ticks(3),
                (&(Kind::Timestamp(digits) | Kind::TimestampLtz(digits)), _) if kind.is_timestamp() => {
                    Form::Ticks(digits)
                }
                _ if kind.is_integer() && *is_long => Form::Long,
                _ if kind.is_integer() => Form::Int,
                _ => return Ok(None),
            },
            (AvroType::Float, _) if kind.is_integer() || *kind == Kind::Float => Form::Float,
            (AvroType::Double, _) if kind.is_integer() || kind.is_floating() => Form::Double,
            (&AvroType::Bytes { size, precision, scale }, &Kind::Decimal(_, own_scale)) => {
                let Ok(scale) = scale.map_or(Ok(own_scale), u8::try_from) else { return Ok(None) };
                let precision = precision.unwrap_or(u64::MAX).min(MAX_DECIMAL_PRECISION.into()) as u8;
                Form::Decimal { size, precision, scale }
            }
            (AvroType::String, _) if kind.is_string() || kind.is_binary() => Form::Bytes(None),
            (&AvroType::Bytes { size, precision, .. }, _)
                if kind.is_binary() || kind.is_string() && precision.is_none() =>
            {
                Form::Bytes(size)
            }
            (AvroType::Enum { symbols, .. }, _) if kind.is_string() => Form::Enum(symbols.clone()),
            (AvroType::Array(id), Kind::Array(element)) => items(*id, &element.kind)?,
            (AvroType::Map(id), Kind::Map(..) | Kind::Multiset(_)) => items(*id, &map_values(kind).kind)?,
            (AvroType::Record(written), Kind::Row(fields)) => Form::Record(self.members(written, fields)?),
            _ => return Ok(None),
        }))
    }
}

impl RecordEncoder for AvroEncoder {
    fn encode(&mut self, batch: &ChangeBatch, emit: &mut dyn FnMut(&[u8])) -> Result<()> {
        let columns = Cells::of_columns(&self.schema, batch.columns());
        let mut record = Vec::new();
        for row in 0..batch.len() {
            record.clear();
            if let Some(branch) = self.branch {
                write_long(&mut record, branch);
            }
            write_record(&mut record, &self.members, &self.schema, &columns, row)?;
            emit(&record);
        }
        Ok(())
    }
}

fn write_record(
    out: &mut Vec<u8>,
    members: &[Member],
    fields: &[Field],
    columns: &[Cells<'_>],
    row: usize,
) -> Result<()> {
    for member in members {
        match member {
            Member::Default(bytes) => out.extend_from_slice(bytes),
            Member::Column(at, plan) => write_value(out, plan, &columns[*at], row)
                .map_err(|error| error.context(format_args!("column `{}`", fields[*at].name)))?,
        }
    }
    Ok(())
}

fn write_value(out: &mut Vec<u8>, plan: &ValuePlan, cells: &Cells<'_>, row: usize) -> Result<()> {
    let cell = cells.get(row);
    match (&cell, plan.branches) {
        (Cell::Null, Some((Some(null), _))) => {
            write_long(out, null);
            return Ok(());
        }
        (_, Some((_, branch))) => write_long(out, branch),
        _ => {}
    }
    match (&plan.form, cell) {
        (Form::Null, _) => {}
        (_, Cell::Null) => {
            return Err(Error::bad_input("Avro cannot hold NULL in a field that is not nullable"));
        }
        (_, Cell::Boolean(value)) => out.push(value.into()),
        (Form::Int, Cell::Integer(value)) if i32::try_from(value).is_err() => return Err(misfit(value)),
        (Form::Float, Cell::Integer(value)) => out.extend((value as f32).to_le_bytes()),
        (Form::Double, Cell::Integer(value)) => out.extend((value as f64).to_le_bytes()),
        (_, Cell::Integer(value)) => write_long(out, value),
        (_, Cell::Date(value)) => write_long(out, value.into()),
        (Form::Double, Cell::Float(value)) => out.extend(f64::from(value).to_le_bytes()),
        (_, Cell::Float(value)) => out.extend(value.to_le_bytes()),
        (_, Cell::Double(value)) => out.extend(value.to_le_bytes()),
        (&Form::Bytes(size), Cell::Text(text)) => write_sized(out, size, text.as_bytes())?,
        (&Form::Bytes(size), Cell::Bytes(bytes)) => write_sized(out, size, bytes)?,
        (Form::Enum(symbols), Cell::Text(text)) => {
            let symbol = symbols.iter().position(|symbol| symbol == text);
            write_long(out, symbol.ok_or_else(|| misfit(format_args!("'{}'", excerpt(text))))? as i64);
        }
        (&Form::Decimal { size, precision, scale }, Cell::Decimal(digits, own_scale)) => {
            let rescaled = decimal::rescale(digits, own_scale.into(), precision, scale);
            write_decimal(out, size, rescaled.ok_or_else(|| misfit(format_args!("{digits}E-{own_scale}")))?)?;
        }
        (&Form::Ticks(digits), Cell::Time(millis)) => {
            write_ticks(out, Timestamp::from_millis(millis.into()), digits)?;
        }
        (&Form::Ticks(digits), Cell::Timestamp(time) | Cell::Instant(time)) => {
            write_ticks(out, time, digits)?
        }
        (Form::Record(members), Cell::Row(fields, columns)) => {
            write_record(out, members, fields, columns, row)?
        }
        (Form::Items(plan), Cell::Array(elements, rows)) => {
            write_items(out, rows, |out, row| write_value(out, plan, elements, row))?;
        }
        (Form::Items(plan), Cell::Map([keys, values], rows)) => write_items(out, rows, |out, row| {
            write_value(out, &ValuePlan { branches: None, form: Form::Bytes(None) }, keys, row)?;
            write_value(out, plan, values, row)
        })?,
        _ => unreachable!("the form was chosen for the cells' type"),
    }
    Ok(())
}

#[cold]
fn misfit(value: impl std::fmt::Display) -> Error {
    Error::bad_input(format_args!("{value} does not fit the declared schema"))
}

fn write_ticks(out: &mut Vec<u8>, time: Timestamp, digits: u8) -> Result<()> {
    write_long(out, time.to_ticks(digits).ok_or_else(|| misfit("a timestamp so far from 1970"))?);
    Ok(())
}

#[inline]
fn write_sized(out: &mut Vec<u8>, size: Option<usize>, bytes: &[u8]) -> Result<()> {
    match size {
        None => write_bytes(out, bytes),
        Some(size) if size == bytes.len() => out.extend_from_slice(bytes),
        Some(_) => return Err(misfit(format_args!("a value of {} bytes", bytes.len()))),
    }
    Ok(())
}

fn write_decimal(out: &mut Vec<u8>, size: Option<usize>, digits: i128) -> Result<()> {
    let spare_bits = (digits ^ digits >> 127).leading_zeros() - 1;
    let bytes = &digits.to_be_bytes()[spare_bits as usize / 8..];
    let padding = size.map_or(0, |size| size.saturating_sub(bytes.len()));
    out.resize(out.len() + padding, (digits >> 127) as u8);
    write_sized(out, size.map(|size| size - padding), bytes)
}

fn write_items(
    out: &mut Vec<u8>,
    mut rows: Range<usize>,
    write: impl Fn(&mut Vec<u8>, usize) -> Result<()>,
) -> Result<()> {
    if !rows.is_empty() {
        write_long(out, rows.len() as i64);
    }
    rows.try_for_each(|row| write(out, row))?;
    write_long(out, 0);
    Ok(())
}
