//! `INSERT`: fits a query's columns to a table's.

use std::sync::Arc;

use flott_table::types::{Field, Kind, Value};
use itertools::Itertools;

use super::Binder;
use super::query::distinct_names;
use super::scope::Frame;
use crate::catalog::{CatalogEntry, Table, TableDefinition};
use crate::expr::Expr;
use crate::parse::ast::{self, Insert, Name};
use crate::plan::{Plan, Sink};
use crate::{Error, Place, Result, connect, function};

impl Binder<'_> {
    /// Binds the query, and fits its columns to those that the table is written with.
    pub fn insert(&mut self, insert: &Insert) -> Result<Sink> {
        self.insert_into(insert).map_err(|error| error.at(insert.table.place()))
    }

    fn insert_into(&mut self, insert: &Insert) -> Result<Sink> {
        let (name, CatalogEntry::Table(definition)) =
            self.catalog.find(&insert.table, &self.surroundings.database)?
        else {
            return Err(Error::invalid(format_args!(
                "`{}` is a view, and only a table can be written",
                insert.table
            )));
        };
        let table = self.written_table(name.to_string(), &definition, &insert.hints)?;
        let input = self.query(&insert.query)?;
        distinct_names(insert.partition.iter().map(|(name, _)| name).chain(&insert.columns))?;
        let mut values = vec![None; table.columns.len()];
        let mut static_partitions = Vec::new();
        for (name, value) in &insert.partition {
            let column = definition.require(name)?;
            let (text, value) =
                self.partition_value(&table, column, value).map_err(|error| error.at(name.place))?;
            static_partitions.push((name.text.clone(), text));
            values[column] = Some(value);
        }
        let targets = match &insert.columns[..] {
            [] => table.written().into_iter().filter(|&column| values[column].is_none()).collect(),
            names => written_columns(&table, &definition, names)?,
        };
        let input = self.fitted(input, &table, &targets, values)?;
        let Insert { overwrite, on_conflict, .. } = *insert;
        Ok(Sink {
            input,
            table: Arc::new(table),
            overwrite,
            static_partitions,
            on_conflict,
            place: insert.table.place(),
        })
    }

    /// Writes each of a plan's columns to the table's column of the same name.
    pub fn insert_by_name(
        &mut self,
        input: Plan,
        name: String,
        definition: &TableDefinition,
        place: Place,
    ) -> Result<Sink> {
        let table = self.written_table(name, definition, &[])?;
        let names: Vec<_> = input.names().into_iter().map(|text| Name { text, place }).collect();
        let targets = written_columns(&table, definition, &names)?;
        let input = self.fitted(input, &table, &targets, vec![None; table.columns.len()])?;
        Ok(Sink {
            input,
            table: Arc::new(table),
            overwrite: false,
            static_partitions: Vec::new(),
            on_conflict: None,
            place,
        })
    }

    fn written_table(
        &mut self,
        name: String,
        definition: &TableDefinition,
        hints: &[ast::Hint],
    ) -> Result<Table> {
        if definition.distribution.is_some() {
            return Err(Error::invalid(format_args!(
                "`{name}` is DISTRIBUTED, and its connector has no buckets"
            ))
            .with_hint("ALTER TABLE … DROP DISTRIBUTION"));
        }
        self.hinted_table(name, definition, hints)
    }

    /// An argument of `CALL`, in its parameter's type.
    pub fn argument(&mut self, tree: &ast::Expr, parameter: &Field) -> Result<Value> {
        let value = self.expr(tree, &mut Frame::empty("CALL"))?;
        let (name, kind) = (&parameter.name, &parameter.ty.kind);
        function::assign(value, kind, &self.context.functions).and_then(|value| value.constant()).ok_or_else(
            || {
                Error::invalid(format_args!("the argument `{name}` must be a constant of type {kind}"))
                    .at(tree.place)
            },
        )
    }

    /// A value of `PARTITION (…)`, as text and in its column's type.
    fn partition_value(&mut self, table: &Table, column: usize, tree: &ast::Expr) -> Result<(String, Expr)> {
        let field = &table.columns[column].field;
        if !table.partitioned_by.contains(&column) {
            return Err(Error::invalid(format_args!(
                "`{}` is not partitioned by `{}`",
                table.name, field.name
            )));
        }
        let value = self.expr(tree, &mut Frame::empty("PARTITION"))?;
        let to = if field.ty.kind.is_string() { &Kind::STRING } else { &field.ty.kind };
        let value = function::cast(value, to, false, &self.context.functions)?;
        let text = self.coerce(value.clone(), &Kind::STRING).constant();
        match text.as_ref().and_then(|text| text.as_str()) {
            Some(text) => Ok((text.to_owned(), value)),
            None => Err(Error::invalid(format_args!(
                "the partition `{}` needs a constant of type {}",
                field.name, field.ty.kind
            ))),
        }
    }

    /// Projects the input's columns onto `targets`, and fills the table's others with `values`, defaults or `NULL`.
    fn fitted(
        &self,
        input: Plan,
        table: &Table,
        targets: &[usize],
        mut values: Vec<Option<Expr>>,
    ) -> Result<Plan> {
        let field = |column: usize| &table.columns[column].field;
        if input.width() != targets.len() {
            return Err(Error::invalid(format_args!(
                "the query has {} columns ({}), and `{}` takes {} ({})",
                input.width(),
                input.names().join(", "),
                table.name,
                targets.len(),
                targets.iter().map(|&column| &field(column).name).format(", ")
            )));
        }
        for (position, &column) in targets.iter().enumerate() {
            let (given, wanted) = (&input.schema[position], field(column));
            values[column] = Some(
                function::assign(input.column(position), &wanted.ty.kind, &self.context.functions)
                    .ok_or_else(|| {
                        Error::invalid(format_args!(
                            "the column `{}` of `{}` is {}, and column {} of the query (`{}`) is {}",
                            wanted.name,
                            table.name,
                            wanted.ty.kind,
                            position + 1,
                            given.name,
                            given.ty.kind
                        ))
                        .with_hint("add a CAST")
                    })?,
            );
        }
        let omitted = table.written().into_iter().filter(|&column| values[column].is_none()).collect_vec();
        for (column, default) in connect::default_values(table, &omitted, self.context)? {
            values[column] = Some(Expr::literal(default, field(column).ty.kind.clone()));
        }
        let value = |column: usize| match (values[column].take(), field(column)) {
            (Some(value), field) => Ok((value, field.name.clone())),
            (None, field) if field.ty.nullable => Ok((Expr::null(field.ty.kind.clone()), field.name.clone())),
            (None, field) => Err(Error::invalid(format_args!(
                "the column `{}` is NOT NULL, so it needs a value",
                field.name
            ))),
        };
        let (exprs, names) = table.written().into_iter().map(value).collect::<Result<_>>()?;
        Ok(input.project(exprs, names))
    }
}

fn written_columns(table: &Table, definition: &TableDefinition, names: &[Name]) -> Result<Vec<usize>> {
    let written = table.written();
    let position = |name| match definition.require(name)? {
        column if written.contains(&column) => Ok(column),
        _ => Err(Error::invalid(format_args!(
            "the column `{name}` is computed or virtual, so it takes no value"
        ))
        .at(name.place)),
    };
    names.iter().map(position).collect()
}
