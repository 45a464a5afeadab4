//! A server's databases and tables as a catalog, which cannot change them.

use std::sync::Arc;

use flott_database::{Connection, Database, Dialect};
use flott_io::reactor;
use flott_runtime::{Error, Result};
use flott_table::TableOptions;
use flott_table::catalog::{
    CatalogChange, CatalogTable, ExternalCatalog, Procedure, SOURCE_CATALOG, TablePath,
};
use flott_table::connector::{Connector, TableDefinition, TableEditor, TableSink, TableSource};

use crate::table::{database_of, schema_of};
use crate::{Jdbc, connector};

const DATABASE: &str = "database-name";

#[derive(Clone)]
pub(crate) struct JdbcCatalog {
    name: String,
    server: Database,
    default_database: String,
}

impl JdbcCatalog {
    pub(crate) fn open(name: &str, options: &TableOptions) -> Result<Self> {
        let server = database_of(options, "base-url")?;
        let own = if server.dialect == Dialect::Sqlite { "main" } else { &server.name };
        let default_database = match (options.get("default-database"), own) {
            (None, "") => return Err(Error::invalid("the catalog needs a 'default-database'")),
            (Some(named), _) if !own.is_empty() && named != own => {
                return Err(Error::invalid("'default-database' is not the database of 'base-url'"));
            }
            (named, own) => named.unwrap_or(own).to_owned(),
        };
        Ok(Self { name: name.to_owned(), server, default_database })
    }

    fn database(&self, name: &str) -> Database {
        let mut database = self.server.clone();
        if database.dialect != Dialect::Sqlite {
            name.clone_into(&mut database.name);
        }
        database
    }

    fn ask<T>(&self, database: &str, question: impl AsyncFnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        reactor::block_on(async { question(&mut Arc::new(self.database(database)).connect().await?).await })
    }

    fn has_database(&self, name: &str) -> Result<bool> {
        Ok(name == self.default_database || self.databases()?.iter().any(|known| known == name))
    }
}

impl Connector for JdbcCatalog {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        Ok(connector::open(self.database(table.options.required(DATABASE)?), table)?.0)
    }

    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        Ok(connector::open(self.database(table.options.required(DATABASE)?), table)?.1)
    }

    fn editor(&self, table: &TableDefinition) -> Result<Arc<dyn TableEditor>> {
        Ok(connector::open(self.database(table.options.required(DATABASE)?), table)?.2)
    }
}

impl ExternalCatalog for JdbcCatalog {
    fn default_database(&self) -> &str {
        &self.default_database
    }

    fn databases(&self) -> Result<Vec<String>> {
        self.ask(&self.default_database, Connection::databases)
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        if self.has_database(database)? { self.ask(database, Connection::tables) } else { Ok(Vec::new()) }
    }

    fn table(&self, path: &TablePath) -> Result<Option<CatalogTable>> {
        // A catalog's names are exact, where those of 'table-name' are folded as in a statement.
        let name = match (self.server.dialect, path.name.split_once('.')) {
            (dialect @ Dialect::Postgres, Some((schema, name))) => {
                [schema, name].map(|part| dialect.identifier(part)).join(".")
            }
            (dialect @ Dialect::Postgres, None) => dialect.identifier(&path.name),
            _ => path.name.clone(),
        };
        if !self.has_database(&path.database)? {
            return Ok(None);
        }
        let Some(table) = self.ask(&path.database, async |connection| connection.find_table(&name).await)?
        else {
            return Ok(None);
        };
        let options = [
            ("connector", Jdbc::NAME),
            (SOURCE_CATALOG, &self.name),
            (DATABASE, &path.database),
            ("table-name", &name),
        ];
        Ok(Some(CatalogTable {
            schema: schema_of(&table),
            primary_key: table.primary_key.clone(),
            options: options.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
            ..CatalogTable::default()
        }))
    }

    fn apply(&self, _: &CatalogChange) -> Result<()> {
        Err(Error::invalid(format_args!(
            "the JDBC catalog `{}` cannot be changed; change the database itself, or use CREATE TEMPORARY TABLE",
            self.name
        )))
    }

    fn sandbox(&self) -> Arc<dyn ExternalCatalog> {
        Arc::new(self.clone())
    }

    fn procedures(&self) -> Vec<Procedure> {
        Vec::new()
    }
}
