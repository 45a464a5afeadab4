//! Holds rows to a sink's `NOT NULL`s and declared lengths, as the settings say.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use flott_runtime::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::cast::{CastOptions, cast};
use flott_table::types::{Field, Kind, MAX_LENGTH, SessionZone, Type, map_entries, row_array};

use crate::catalog::Table;
use crate::context::QueryContext;
use crate::plan::Sink;

/// The setting for what a sink does with a `NULL` in a `NOT NULL` column.
pub const NOT_NULL_ENFORCER: &str = "table.exec.sink.not-null-enforcer";
/// The setting for what a sink does with a value that does not fit its column's length.
pub const LENGTH_ENFORCER: &str = "table.exec.sink.type-length-enforcer";
/// The setting for how far those two reach into a column's values.
pub const NESTED_ENFORCER: &str = "table.exec.sink.nested-constraint-enforcer";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    Columns,
    Rows,
    Collections,
}

#[derive(Clone, Copy, PartialEq)]
enum Remedy {
    Ignore,
    /// Drops the row with a `NULL`, or cuts or pads the value of another length.
    Mend,
    Fail,
}

pub(super) struct Enforcer {
    table: String,
    columns: Vec<Field>,
    on_null: Remedy,
    on_length: Remedy,
    reach: Reach,
}

impl Enforcer {
    pub(super) fn new(sink: &Sink, context: &QueryContext) -> Result<Self> {
        Self::of(&sink.table, &sink.table.written(), context)
    }

    /// For an `UPDATE`, in which a row that was dropped would be deleted.
    pub(super) fn dropping_nothing(self) -> Self {
        Self { on_null: Remedy::Fail, ..self }
    }

    /// For batches of some of a table's columns.
    pub(super) fn of(table: &Table, columns: &[usize], context: &QueryContext) -> Result<Self> {
        let lengths = [("IGNORE", Remedy::Ignore), ("TRIM_PAD", Remedy::Mend), ("ERROR", Remedy::Fail)];
        let reaches =
            [("IGNORE", Reach::Columns), ("ROWS", Reach::Rows), ("ROWS_AND_COLLECTIONS", Reach::Collections)];
        let nulls = [("ERROR", Remedy::Fail), ("DROP", Remedy::Mend)];
        let on_length = context.settings.choice(LENGTH_ENFORCER, &lengths)?.unwrap_or(Remedy::Ignore);
        let reach = context.settings.choice(NESTED_ENFORCER, &reaches)?.unwrap_or(Reach::Columns);
        if on_length == Remedy::Mend && reach == Reach::Collections {
            return Err(Error::invalid("a sink's TRIM_PAD does not go with ROWS_AND_COLLECTIONS"));
        }
        Ok(Self {
            table: table.name.clone(),
            columns: columns.iter().map(|&column| table.columns[column].field.clone()).collect(),
            on_null: context.settings.choice(NOT_NULL_ENFORCER, &nulls)?.unwrap_or(Remedy::Fail),
            on_length,
            reach,
        })
    }

    pub(super) fn enforce(&self, mut batch: ChangeBatch) -> Result<ChangeBatch> {
        for (position, column) in self.columns.iter().enumerate() {
            let broken = self.breaking(batch.column(position), &column.ty, forbidden_nulls);
            let Some(broken) = broken.filter(|rows| rows.count_set_bits() > 0) else { continue };
            if self.on_null == Remedy::Fail {
                let part =
                    if self.reach > Reach::Columns && column.ty.kind.is_nested() { "a part of " } else { "" };
                return Err(Error::bad_input(format_args!(
                    "{part}the column `{}` of `{}` is NOT NULL, and the query gave it a NULL; \
                     to drop such rows, set '{NOT_NULL_ENFORCER}' to 'DROP'",
                    column.name, self.table
                )));
            }
            batch = batch.filter(&BooleanArray::new(!&broken, None))?;
        }
        if self.on_length == Remedy::Ignore {
            return Ok(batch);
        }
        let columns =
            batch.columns().iter().zip(&self.columns).map(|(values, column)| self.fitted(values, column));
        Ok(batch.with_columns(columns.collect::<Result<_>>()?))
    }

    /// Which values break a constraint, themselves or by a part within reach. `None` if none can.
    fn breaking(&self, values: &ArrayRef, ty: &Type, constraint: Constraint) -> Option<BooleanBuffer> {
        let within = |values, ty| self.breaking(values, ty, constraint);
        let lists = |elements: Option<BooleanBuffer>| {
            let (offsets, elements) = (values.as_list::<i32>().offsets(), elements?);
            let any = |row: usize| (offsets[row]..offsets[row + 1]).any(|at| elements.value(at as usize));
            Some(BooleanBuffer::collect_bool(values.len(), any))
        };
        let parts = match &ty.kind {
            Kind::Row(fields) if self.reach >= Reach::Rows => union(
                values
                    .as_struct()
                    .columns()
                    .iter()
                    .zip(&**fields)
                    .map(|(values, field)| within(values, &field.ty)),
            ),
            Kind::Array(element) if self.reach == Reach::Collections => {
                lists(within(values.as_list::<i32>().values(), element))
            }
            Kind::Map(key, value) if self.reach == Reach::Collections => {
                let (keys, values) = map_entries(values.as_list());
                lists(union([within(keys, key), within(values, value)]))
            }
            _ => None,
        };
        // What lies under a `NULL` does not count.
        let parts =
            parts.map(|parts| values.nulls().map_or(parts.clone(), |present| &parts & present.inner()));
        union([constraint(values, ty), parts])
    }

    fn fitted(&self, values: &ArrayRef, column: &Field) -> Result<ArrayRef> {
        let kind = &column.ty.kind;
        let Some(row) = self.breaking(values, &column.ty, misfits).and_then(|rows| rows.set_indices().next())
        else {
            return Ok(values.clone());
        };
        match kind {
            _ if self.on_length == Remedy::Fail => {
                let length = length_at(values, row)
                    .map_or("with a part of another length".into(), |length| format!("of length {length}"));
                Err(Error::bad_input(format_args!(
                    "the column `{}` of `{}` is {kind}, and the query gave it a value {length}",
                    column.name, self.table
                )))
            }
            Kind::Row(fields) => {
                let parts = values.as_struct().columns().iter().zip(&**fields);
                let parts = parts.map(|(values, field)| self.fitted(values, field)).collect::<Result<_>>()?;
                Ok(row_array(fields, parts, values.nulls().cloned(), values.len()))
            }
            _ => {
                let unbounded = if kind.is_string() { Kind::STRING } else { Kind::BYTES };
                cast(values, &unbounded, kind, CastOptions::strict(SessionZone::UTC))
            }
        }
    }
}

/// Marks the values that break it, if any can.
type Constraint = fn(&ArrayRef, &Type) -> Option<BooleanBuffer>;

fn forbidden_nulls(values: &ArrayRef, ty: &Type) -> Option<BooleanBuffer> {
    if ty.nullable { None } else { Some(!values.logical_nulls()?.inner()) }
}

fn misfits(values: &ArrayRef, ty: &Type) -> Option<BooleanBuffer> {
    let limit = ty.kind.length().filter(|&limit| limit < MAX_LENGTH)? as usize;
    let is_fixed = matches!(ty.kind, Kind::Char(_) | Kind::Binary(_));
    let misfits = |length| length > limit || is_fixed && length < limit;
    Some(BooleanBuffer::collect_bool(values.len(), |row| length_at(values, row).is_some_and(misfits)))
}

fn length_at(values: &ArrayRef, row: usize) -> Option<usize> {
    match values.as_string_view_opt() {
        _ if values.is_null(row) => None,
        Some(texts) => Some(texts.value(row).chars().count()),
        None => Some(values.as_binary_view_opt()?.value(row).len()),
    }
}

fn union(sets: impl IntoIterator<Item = Option<BooleanBuffer>>) -> Option<BooleanBuffer> {
    sets.into_iter().flatten().reduce(|a, b| &a | &b)
}
