//! `'connector' = 'iceberg'` and `CREATE CATALOG … 'type' = 'iceberg'`.

mod alter;
mod catalog;
mod options;
mod procedures;

use std::collections::BTreeSet;
use std::sync::Arc;

use flott_runtime::{Result, Settings};
use flott_table::TableOptions;
use flott_table::catalog::{ExternalCatalog, TablePath};
use flott_table::connector::{Connector, TableDefinition, TableEditor, TableSink, TableSource};
use flott_table::types::Value;

use self::catalog::SqlCatalog;
use crate::TableLoader;
use crate::catalog::TableDefaults;
use crate::commit::manifest;
use crate::loader::Creation;
use crate::maintenance::IcebergEditor;
use crate::partitioning::{label, partition_types};
use crate::read::write_default;

/// The connector and the catalog type `iceberg`. Register it with a SQL session as [`Iceberg::NAME`].
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Iceberg;

impl Iceberg {
    /// What `'connector'` and a catalog's `'type'` call it.
    pub const NAME: &str = "iceberg";

    /// As in Flink, the table is created if its catalog lacks it.
    fn loader(table: &TableDefinition, creation: Creation) -> Result<TableLoader> {
        let options = &table.options;
        let properties = options::of_catalog(options);
        let catalog = crate::catalog::open(options.required("catalog-name")?, &properties, &table.settings)?;
        let part = |key, own: Option<&String>| match own.filter(|_| options.get(key).is_none()) {
            Some(own) => Ok(own.clone()),
            None => options.required(key).map(str::to_owned),
        };
        let path = TablePath {
            database: part(options::DATABASE, table.path.as_ref().map(|own| &own.database))?,
            name: part(options::TABLE, table.path.as_ref().map(|own| &own.name))?,
        };
        Ok(TableLoader::in_catalog(catalog, TableDefaults::of(&properties), path)
            .declared_as(options::declared(table), creation))
    }
}

impl Connector for Iceberg {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        let as_declared = source(Self::loader(table, Creation::OnWrite)?, table)?;
        if as_declared.is_bounded() {
            Ok(as_declared)
        } else {
            source(Self::loader(table, Creation::OnLoad)?, table)
        }
    }

    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        sink(Self::loader(table, Creation::OnWrite)?, table)
    }

    fn editor(&self, table: &TableDefinition) -> Result<Arc<dyn TableEditor>> {
        editor(Self::loader(table, Creation::OnWrite)?, table)
    }

    fn partitions(&self, table: &TableDefinition) -> Result<Vec<Vec<(String, String)>>> {
        partitions(&Self::loader(table, Creation::OnWrite)?)
    }

    fn default_values(&self, table: &TableDefinition, columns: &[usize]) -> Result<Vec<Option<Value>>> {
        default_values(&Self::loader(table, Creation::OnWrite)?, table, columns)
    }

    fn catalog(
        &self,
        name: &str,
        options: &TableOptions,
        settings: &Settings,
    ) -> Option<Result<Arc<dyn ExternalCatalog>>> {
        Some(SqlCatalog::open(name, options, settings).map(|catalog| Arc::new(catalog) as _))
    }
}

fn source(loader: TableLoader, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
    options::accept_all_known(&table.options);
    crate::read::source(loader, table)
}

fn sink(loader: TableLoader, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
    options::accept_all_known(&table.options);
    crate::write::table_sink(loader, table)
}

fn editor(loader: TableLoader, table: &TableDefinition) -> Result<Arc<dyn TableEditor>> {
    options::accept_all_known(&table.options);
    Ok(Arc::new(IcebergEditor::new(loader, table)?))
}

/// Those of the data files of the main branch, named as their folders are.
fn partitions(loader: &TableLoader) -> Result<Vec<Vec<(String, String)>>> {
    let Some(table) = loader.find()? else { return Ok(Vec::new()) };
    let files = table.metadata.current_snapshot().map(|head| manifest::files_of(&table, head)).transpose()?;
    let mut found = BTreeSet::new();
    for live in files.iter().flatten().filter(|live| live.file.is_data() && !live.file.partition.is_empty()) {
        let spec = table.spec(live.spec_id)?;
        let parts =
            spec.fields().iter().zip(partition_types(&table.metadata, spec)).zip(&live.file.partition);
        found.insert(
            parts
                .map(|((field, ty), value)| (field.name.clone(), label(value, &field.transform, ty.as_ref())))
                .collect(),
        );
    }
    Ok(found.into_iter().collect())
}

/// The `write-default`s of some of the declared columns.
fn default_values(
    loader: &TableLoader,
    table: &TableDefinition,
    columns: &[usize],
) -> Result<Vec<Option<Value>>> {
    let stored = loader.find()?;
    let default = |&column: &usize| {
        let declared = &table.schema[column];
        let field = stored
            .as_ref()
            .and_then(|it| it.metadata.current_schema().as_struct().field_by_name(&declared.name));
        field.map_or(Ok(None), |field| write_default(field, &declared.ty.kind))
    };
    columns.iter().map(default).collect()
}
