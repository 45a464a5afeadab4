//! From a plan's scans and sinks to the connectors of their tables, for both executors.

mod edit;
mod enforce;
mod environment;
mod pruning;
mod refusals;
mod sink;
mod source;
mod watermark;

pub use edit::BoundEdit;
pub use enforce::{LENGTH_ENFORCER, NESTED_ENFORCER, NOT_NULL_ENFORCER};
pub use environment::{escaped_setting, expanded, expanded_setting};
use flott_table::connector::{Connector, TableDefinition};
use flott_table::types::{Field, Value};
pub use refusals::{Access, refused_options};
pub use sink::ConnectedSink;
pub use source::{ConnectedSource, OpenedSources};

use crate::catalog::{ColumnKind, Table};
use crate::context::QueryContext;
use crate::{Error, Result};

/// Has the table's connector, or the one `given`, read its options, and refuses those that it did not ask for.
fn connect<T>(
    table: &Table,
    given: Option<&dyn Connector>,
    context: &QueryContext,
    open: impl FnOnce(&dyn Connector, &TableDefinition) -> flott_runtime::Result<T>,
) -> Result<T> {
    let definition = definition_of(table, context)?;
    if context.skips_unknown_options {
        definition.options.tolerate("");
    }
    let opened = given
        .map_or_else(|| context.connectors.of(&definition), Ok)
        .and_then(|connector| open(connector, &definition));
    let checked = opened.and_then(|opened| Ok((opened, definition.options.finish()?)));
    let (opened, warnings) = checked.map_err(|error| of_table(table, error))?;
    warnings.iter().for_each(|warning| context.warn(format_args!("table `{}`: {warning}", table.name)));
    Ok(opened)
}

fn definition_of(table: &Table, context: &QueryContext) -> Result<TableDefinition> {
    let physical = table.physical();
    let among_physical = |&column: &usize| physical.partition_point(|&other| other < column);
    Ok(TableDefinition {
        name: table.name.clone(),
        path: table.path.clone(),
        schema: physical.iter().map(|&column| table.columns[column].field.clone()).collect(),
        partition_keys: table.partitioned_by.iter().map(among_physical).collect(),
        primary_key: table.primary_key.iter().flatten().map(among_physical).collect(),
        options: table
            .options
            .iter()
            .map(|(key, value)| Ok((key, expanded(key, value)?)))
            .collect::<Result<_>>()?,
        settings: context.settings.clone(),
        batch: context.batch,
    })
}

/// The defaults that the table's connector has for some of its columns, each with its column. This may do I/O.
pub(crate) fn default_values(
    table: &Table,
    columns: &[usize],
    context: &QueryContext,
) -> Result<Vec<(usize, Value)>> {
    let physical = table.physical();
    let positions: Vec<_> = columns.iter().filter_map(|column| physical.binary_search(column).ok()).collect();
    if positions.is_empty() {
        return Ok(Vec::new());
    }
    let definition = definition_of(table, context)?;
    let values = context
        .connectors
        .of(&definition)
        .and_then(|connector| connector.default_values(&definition, &positions));
    let values = positions.iter().zip(values.map_err(|error| of_table(table, error))?);
    Ok(values.filter_map(|(&position, value)| Some((physical[position], value?))).collect())
}

/// The partitions that the table's connector finds. This may do I/O.
pub fn partitions(table: &Table, context: &QueryContext) -> Result<Vec<Vec<(String, String)>>> {
    let definition = definition_of(table, context)?;
    context
        .connectors
        .of(&definition)
        .and_then(|connector| connector.partitions(&definition))
        .map_err(|error| of_table(table, error))
}

fn of_table(table: &Table, error: flott_runtime::Error) -> Error {
    error.context(format_args!("table `{}`", table.name)).into()
}

/// For each of a table's columns that is metadata, its position among what the connector offers.
fn metadata_positions(
    table: &Table,
    offered: &[Field],
    columns: &[usize],
    verb: &str,
) -> Result<Vec<Option<usize>>> {
    let position = |&column: &usize| {
        let ColumnKind::Metadata { key, .. } = &table.columns[column].kind else { return Ok(None) };
        offered.iter().position(|field| field.name == *key).map(Some).ok_or_else(|| {
            let error = Error::invalid(format_args!(
                "table `{}`: its connector cannot {verb} the metadata '{key}'",
                table.name
            ));
            match verb {
                "write" => error.with_hint("declare the column METADATA VIRTUAL"),
                _ => error.suggest(key, offered.iter().map(|field| &field.name)),
            }
        })
    };
    columns.iter().map(position).collect()
}
