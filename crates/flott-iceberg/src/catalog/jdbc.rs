//! Iceberg's SQL catalog in PostgreSQL, MySQL or SQLite, in the tables that Java's `JdbcCatalog` and PyIceberg use.

use std::path::Path;
use std::sync::Arc;

use flott_database::{Connection, Database, Dialect, Fault};
use flott_files::Location;
use flott_io::reactor;
use flott_runtime::{Error, Result};
use flott_table::catalog::TablePath;
use iceberg::TableUpdate;
use itertools::Itertools;

use super::{
    BaseNamespace, Catalog, NewTable, Warehouse, metadata_file, name_taken, no_such_table, required,
};
use crate::Table;
use crate::storage::{Properties, Storage};

const TABLES: [(&str, &str); 2] = [
    (
        "iceberg_tables",
        "catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
        metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
        PRIMARY KEY (catalog_name, table_namespace, table_name)",
    ),
    (
        "iceberg_namespace_properties",
        "catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255),
        property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key)",
    ),
];

pub(super) struct JdbcCatalog {
    name: String,
    database: Arc<Database>,
    base: BaseNamespace,
    warehouse: Warehouse,
    storage: Storage,
}

impl JdbcCatalog {
    pub(super) fn new(
        name: &str,
        properties: &Properties,
        base: BaseNamespace,
        storage: Storage,
    ) -> Result<Self> {
        let uri = required(properties, "uri")?;
        let url = if uri.starts_with("jdbc:") { uri.to_owned() } else { format!("jdbc:{uri}") };
        let login =
            properties.iter().filter_map(|(key, value)| Some((key.strip_prefix("jdbc.")?, value.as_str())));
        let mut database = Database::parse(&url, login)?;
        database.creates_file = true;
        let (database, warehouse) = (Arc::new(database), Warehouse::new(properties, &base)?);
        Ok(Self { name: name.to_owned(), database, base, warehouse, storage })
    }

    fn connected<T>(&self, work: impl AsyncFnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let outcome = reactor::block_on(async { work(&mut self.database.connect().await?).await });
        outcome.map_err(|error| error.context(format_args!("cannot use the catalog in {}", self.database)))
    }

    /// The first column of a query's rows. `query` is given a condition that leaves views out. Reading makes no table.
    fn select(&self, query: impl FnOnce(&str) -> String) -> Result<Vec<String>> {
        if self.database.dialect == Dialect::Sqlite && !Path::new(&self.database.name).exists() {
            return Ok(Vec::new());
        }
        self.connected(async |connection| {
            let Some(table) = connection.find_table(TABLES[0].0).await? else { return Ok(Vec::new()) };
            // Older catalogs have no views.
            let has_views = table.position("iceberg_type").is_ok();
            let sql = query(if has_views { "COALESCE(iceberg_type, '') <> 'VIEW'" } else { "1 = 1" });
            Ok(connection
                .query(&sql)
                .await?
                .iter()
                .filter(|row| row.get(0).is_some())
                .map(|row| row.text(0))
                .collect())
        })
    }

    /// Says whether a statement has changed a row, which it has not if that row's key is taken.
    fn change(&self, sql: &str) -> Result<bool> {
        self.connected(async |connection| {
            // The other way round, a reader could find the first without the second.
            for (table, columns) in TABLES.into_iter().rev() {
                connection.ensure_table(table, columns).await?;
            }
            match connection.execute(sql).await {
                Err(error) if *Fault::of(&error) == Fault::Duplicate => Ok(false),
                rows => rows.map(|rows| rows > 0),
            }
        })
    }

    fn literal(&self, text: &str) -> String {
        self.database.dialect.literal(text)
    }

    fn of_catalog(&self) -> String {
        format!("catalog_name = {}", self.literal(&self.name))
    }

    fn of_database(&self, column: &str, database: &str) -> String {
        format!("{} AND {column} = {}", self.of_catalog(), self.literal(&self.namespace(database)))
    }

    fn of_table(&self, path: &TablePath) -> String {
        format!(
            "{} AND table_name = {}",
            self.of_database("table_namespace", &path.database),
            self.literal(&path.name)
        )
    }

    fn namespace(&self, database: &str) -> String {
        self.base.with(database).join(".")
    }
}

impl Catalog for JdbcCatalog {
    fn databases(&self) -> Result<Vec<String>> {
        let (own, base) = (self.of_catalog(), self.namespace(""));
        let namespaces = self.select(|_| {
            format!(
                "SELECT table_namespace FROM iceberg_tables WHERE {own}
                 UNION SELECT namespace FROM iceberg_namespace_properties WHERE {own}"
            )
        })?;
        let databases =
            namespaces.iter().filter_map(|namespace| namespace.strip_prefix(&base)?.split('.').next());
        Ok(databases.unique().map(str::to_owned).collect())
    }

    fn create_database(&self, database: &str) -> Result<()> {
        if database.contains('.') {
            return Err(Error::invalid(format_args!(
                "the SQL catalog takes no dot in a database's name: `{database}`"
            )));
        }
        let (catalog, namespace) = (self.literal(&self.name), self.literal(&self.namespace(database)));
        let sql = format!(
            "INSERT INTO iceberg_namespace_properties VALUES ({catalog}, {namespace}, 'exists', 'true')"
        );
        self.change(&sql).map(drop)
    }

    fn drop_database(&self, database: &str) -> Result<()> {
        let own = self.of_database("namespace", database);
        self.change(&format!("DELETE FROM iceberg_namespace_properties WHERE {own}")).map(drop)
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        let own = self.of_database("table_namespace", database);
        self.select(|is_table| format!("SELECT table_name FROM iceberg_tables WHERE {own} AND {is_table}"))
    }

    fn load(&self, path: &TablePath) -> Result<Option<Table>> {
        let own = self.of_table(path);
        let query = |is_table: &str| {
            format!("SELECT metadata_location FROM iceberg_tables WHERE {own} AND {is_table}")
        };
        let Some(metadata_location) = self.select(query)?.pop() else { return Ok(None) };
        let metadata =
            Arc::new(metadata_file::read(&self.storage, &self.storage.locate(&metadata_location)?)?);
        Ok(Some(Table { name: path.to_string(), metadata, metadata_location, storage: self.storage.clone() }))
    }

    fn create(&self, path: &TablePath, table: &NewTable) -> Result<bool> {
        let location = table.location.clone().map_or_else(|| self.warehouse.table(path), Ok)?;
        self.create_database(&path.database)?;
        let file = metadata_file::write(&self.storage, &table.metadata(location)?, 0)?;
        let values =
            [&self.name, &self.namespace(&path.database), &path.name, &file].map(|text| self.literal(text));
        let sql = format!(
            "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES ({})",
            values.join(", ")
        );
        if !self.change(&sql)? {
            return self.storage.delete(&file).map(|()| false);
        }
        Ok(true)
    }

    fn drop_table(&self, path: &TablePath) -> Result<()> {
        let table = self.load(path)?.ok_or_else(|| no_such_table(path))?;
        self.change(&format!("DELETE FROM iceberg_tables WHERE {}", self.of_table(path)))?;
        // The folder may be shared with a table that had this name before it was renamed.
        crate::maintenance::purge(&table)
    }

    fn usual_folder(&self, path: &TablePath) -> Result<Option<String>> {
        Ok(Some(self.warehouse.table(path).unwrap_or_else(|_| self.warehouse.0.clone())))
    }

    fn rename(&self, from: &TablePath, to: &TablePath) -> Result<()> {
        let sql = format!(
            "UPDATE iceberg_tables SET table_name = {} WHERE {}",
            self.literal(&to.name),
            self.of_table(from)
        );
        if self.change(&sql)? { Ok(()) } else { Err(name_taken(to)) }
    }

    fn commit(&self, path: &TablePath, base: &Table, updates: &[TableUpdate]) -> Result<bool> {
        let previous = &base.metadata_location;
        let next = metadata_file::updated(&base.metadata, Some(previous.clone()), updates)?;
        let version =
            metadata_file::version_of(Location::parse(previous)?.name()).map_or(0, |version| version + 1);
        let file = metadata_file::write(&base.storage, &next.metadata, version)?;
        let (own, [new, old]) = (self.of_table(path), [&file, previous].map(|file| self.literal(file)));
        let sql = format!(
            "UPDATE iceberg_tables SET metadata_location = {new}, previous_metadata_location = {old}
             WHERE {own} AND metadata_location = {old}"
        );
        if !self.change(&sql)? {
            return base.storage.delete(&file).map(|()| false);
        }
        metadata_file::delete_expired(&base.storage, &next);
        Ok(true)
    }
}
