//! An Iceberg catalog as a SQL session sees it.

use std::sync::Arc;

use flott_runtime::{Error, Result, Settings};
use flott_table::TableOptions;
use flott_table::catalog::{
    CatalogChange, CatalogTable, ExternalCatalog, Procedure, SOURCE_CATALOG, TablePath,
};
use flott_table::connector::{Connector, TableDefinition, TableEditor, TableSink, TableSource};
use flott_table::types::Value;
use iceberg::spec::Transform;
use itertools::Itertools;

use super::Iceberg;
use super::options::{self, ADDRESS, DATABASE, TABLE};
use crate::catalog::{Catalog, NewTable, Sandbox, TableDefaults};
use crate::loader::Creation;
use crate::read::MetadataTable;
use crate::{Table, TableLoader};

/// Starts the properties that flott keeps for itself, which `LIKE` must not copy.
const OWN_PROPERTIES: &str = "flott.";

#[derive(Clone)]
pub(super) struct SqlCatalog {
    name: String,
    pub(super) default_database: String,
    catalog: Arc<dyn Catalog>,
    defaults: TableDefaults,
}

impl SqlCatalog {
    pub(super) fn open(name: &str, options: &TableOptions, settings: &Settings) -> Result<Self> {
        let properties = options::of_catalog(options);
        Ok(Self {
            name: name.to_owned(),
            default_database: options.get("default-database").unwrap_or("default").to_owned(),
            catalog: crate::catalog::open(name, &properties, settings)?,
            defaults: TableDefaults::of(&properties),
        })
    }

    pub(super) fn loader(&self, path: TablePath) -> TableLoader {
        TableLoader::in_catalog(Arc::clone(&self.catalog), self.defaults.clone(), path)
    }

    fn address(&self, path: &TablePath) -> impl Iterator<Item = (String, String)> {
        let address = [
            ("connector", Iceberg::NAME),
            (SOURCE_CATALOG, &self.name),
            (DATABASE, &path.database),
            (TABLE, &path.name),
        ];
        address.map(|(key, value)| (key.to_owned(), value.to_owned())).into_iter()
    }

    fn create(&self, path: &TablePath, table: &CatalogTable) -> Result<()> {
        let mut table = table.clone();
        let is_like_own =
            |connector: &&String| *connector == Iceberg::NAME && table.options.contains_key(SOURCE_CATALOG);
        if let Some(connector) = table.options.get("connector").filter(|connector| !is_like_own(connector)) {
            return Err(Error::invalid(format_args!(
                "an Iceberg catalog cannot keep a table with 'connector' = '{connector}'; use CREATE TEMPORARY TABLE"
            )));
        }
        if metadata_table(path).is_some() {
            return Err(Error::invalid(format_args!("`{}` is the name of a metadata table", path.name)));
        }
        table.options.retain(|key, _| !ADDRESS.contains(&key.as_str()));
        let table = NewTable::of(&self.defaults.applied_to(table))?;
        if path.database == self.default_database {
            self.catalog.ensure_database(&path.database)?;
        }
        // Another process of the same job may have been first.
        if self.catalog.create(path, &table)?
            || self.catalog.load(path)?.is_some_and(|other| table.has_columns_of(&other))
        {
            return Ok(());
        }
        Err(crate::catalog::name_taken(path))
    }
}

fn path_of(table: &TableDefinition) -> Result<TablePath> {
    if table.options.required("connector")? != Iceberg::NAME {
        return Err(Error::invalid(
            "it has the options of an Iceberg table; add (EXCLUDING OPTIONS) after LIKE",
        ));
    }
    Ok(TablePath {
        database: table.options.required(DATABASE)?.to_owned(),
        name: table.options.required(TABLE)?.to_owned(),
    })
}

/// Splits a name such as `orders$snapshots`.
fn metadata_table(path: &TablePath) -> Option<(TablePath, &str, MetadataTable)> {
    let (name, suffix) = path.name.rsplit_once('$')?;
    Some((
        TablePath { database: path.database.clone(), name: name.to_owned() },
        suffix,
        MetadataTable::parse(suffix)?,
    ))
}

/// As in Flink, `PARTITIONED BY` shows only a spec that consists of plain columns.
fn describe(table: &Table) -> Result<CatalogTable> {
    let (metadata, schema) = (&table.metadata, table.metadata.current_schema());
    let fields = schema.as_struct().fields();
    let position = |id| fields.iter().position(|field| field.id == id);
    let partitions = table.default_spec().fields().iter();
    let partitions =
        partitions.map(|field| position(field.source_id).filter(|_| field.transform == Transform::Identity));
    let key = schema.identifier_field_ids().map(position).sorted();
    let properties = metadata.properties().iter().filter(|(key, _)| !key.starts_with(OWN_PROPERTIES));
    let mut options: crate::storage::Properties =
        properties.map(|(key, value)| (key.clone(), value.clone())).collect();
    options.insert("format-version".to_owned(), (metadata.format_version() as u8).to_string());
    Ok(CatalogTable {
        schema: table.schema()?,
        column_comments: fields
            .iter()
            .filter_map(|field| Some((field.name.clone(), field.doc.clone()?)))
            .collect(),
        primary_key: key.collect::<Option<_>>().unwrap_or_default(),
        partition_keys: partitions.collect::<Option<_>>().unwrap_or_default(),
        comment: options.remove("comment"),
        options,
        ..CatalogTable::default()
    })
}

impl Connector for SqlCatalog {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        super::source(self.loader(path_of(table)?), table)
    }

    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        if table.options.get(MetadataTable::OPTION).is_some() {
            return Err(Error::invalid("a metadata table cannot be written"));
        }
        super::sink(
            self.loader(path_of(table)?).declared_as(options::declared(table), Creation::BeforeJob),
            table,
        )
    }

    fn editor(&self, table: &TableDefinition) -> Result<Arc<dyn TableEditor>> {
        if table.options.get(MetadataTable::OPTION).is_some() {
            return Err(Error::invalid("a metadata table cannot be changed"));
        }
        super::editor(self.loader(path_of(table)?), table)
    }

    fn partitions(&self, table: &TableDefinition) -> Result<Vec<Vec<(String, String)>>> {
        super::partitions(&self.loader(path_of(table)?))
    }

    fn default_values(&self, table: &TableDefinition, columns: &[usize]) -> Result<Vec<Option<Value>>> {
        super::default_values(&self.loader(path_of(table)?), table, columns)
    }
}

impl ExternalCatalog for SqlCatalog {
    fn default_database(&self) -> &str {
        &self.default_database
    }

    fn databases(&self) -> Result<Vec<String>> {
        self.catalog.databases()
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.catalog.tables(database)
    }

    fn table(&self, path: &TablePath) -> Result<Option<CatalogTable>> {
        let derived = metadata_table(path);
        let path = derived.as_ref().map_or(path, |(path, ..)| path);
        let Some(table) = self.catalog.load(path)? else { return Ok(None) };
        let mut described = match &derived {
            Some((_, suffix, kind)) => CatalogTable {
                schema: kind.schema(&table.metadata)?,
                options: [(MetadataTable::OPTION.to_owned(), (*suffix).to_owned())].into(),
                ..CatalogTable::default()
            },
            None => describe(&table)?,
        };
        described.options.extend(self.address(path));
        Ok(Some(described))
    }

    fn apply(&self, change: &CatalogChange) -> Result<()> {
        match change {
            CatalogChange::CreateDatabase(database, _) => self.catalog.create_database(database),
            CatalogChange::DropDatabase(database) => self.catalog.drop_database(database),
            CatalogChange::CreateTable(path, table) => self.create(path, table),
            CatalogChange::DropTable(path)
            | CatalogChange::RenameTable(path, _)
            | CatalogChange::AlterTable { path, .. }
                if metadata_table(path).is_some() =>
            {
                Err(Error::invalid(format_args!(
                    "`{}` is a metadata table, and cannot be changed",
                    path.name
                )))
            }
            CatalogChange::DropTable(path) => self.catalog.drop_table(path),
            CatalogChange::RenameTable(path, name) => {
                self.catalog.rename(path, &TablePath { name: name.clone(), ..path.clone() })
            }
            CatalogChange::AlterTable { path, before, after, renamed_column } => {
                super::alter::alter(&self.loader(path.clone()), before, after, renamed_column.as_ref())
            }
            CatalogChange::Partitions { .. } => Err(Error::internal("Iceberg keeps no list of partitions")),
        }
    }

    fn sandbox(&self) -> Arc<dyn ExternalCatalog> {
        Arc::new(Self { catalog: Arc::new(Sandbox::over(Arc::clone(&self.catalog))), ..self.clone() })
    }

    fn procedures(&self) -> Vec<Procedure> {
        super::procedures::all(self)
    }
}
