//! Catalogs: which metadata file is a table's current one.
//!
//! The `iceberg` crate's catalogs commit only what its own transactions build, so these are flott's.

mod glue;
pub(crate) mod hadoop;
mod hive;
mod http;
mod jdbc;
pub(crate) mod metadata_file;
mod new_table;
mod rest;
mod sandbox;
mod sigv4;

use std::sync::Arc;

use flott_runtime::{Error, Result, Settings};
use flott_table::catalog::TablePath;
use iceberg::TableUpdate;

pub(crate) use self::new_table::{NewTable, TableDefaults};
pub(crate) use self::sandbox::Sandbox;
use crate::Table;
use crate::storage::{Properties, Storage};

/// Every call blocks. An error of the kind `Io` leaves open whether a change was made.
pub(crate) trait Catalog: Send + Sync {
    fn databases(&self) -> Result<Vec<String>>;

    /// Does nothing if it exists.
    fn create_database(&self, database: &str) -> Result<()>;

    /// Needs no right to create one if it exists.
    fn ensure_database(&self, database: &str) -> Result<()> {
        if self.databases()?.iter().any(|known| known == database) {
            Ok(())
        } else {
            self.create_database(database)
        }
    }

    fn drop_database(&self, database: &str) -> Result<()>;

    /// A database that does not exist has none.
    fn tables(&self, database: &str) -> Result<Vec<String>>;

    fn load(&self, path: &TablePath) -> Result<Option<Table>>;

    /// Returns false if the name is taken.
    fn create(&self, path: &TablePath, table: &NewTable) -> Result<bool>;

    /// Removes the table's files too, unless `gc.enabled` is `false`.
    fn drop_table(&self, path: &TablePath) -> Result<()>;

    /// Where a new table of this name would be. `None` if a server decides that.
    fn usual_folder(&self, _path: &TablePath) -> Result<Option<String>> {
        Ok(None)
    }

    fn rename(&self, from: &TablePath, to: &TablePath) -> Result<()>;

    /// Makes all of the updates, which were planned on `base`, or returns false if another commit came first.
    fn commit(&self, path: &TablePath, base: &Table, updates: &[TableUpdate]) -> Result<bool>;
}

/// The catalog that Flink's `catalog-type` or `catalog-impl` names. It does no I/O yet.
pub(crate) fn open(name: &str, properties: &Properties, settings: &Settings) -> Result<Arc<dyn Catalog>> {
    // Outside Flink's `CREATE CATALOG`, Iceberg calls it `type`.
    let kind = properties.get("catalog-type").or(properties.get("type").filter(|&kind| kind != "iceberg"));
    let kind = match (properties.get("catalog-impl").map(String::as_str), kind) {
        (Some(_), Some(_)) => {
            return Err(Error::invalid("set only one of 'catalog-type' and 'catalog-impl'"));
        }
        (Some("org.apache.iceberg.hadoop.HadoopCatalog"), _) => "hadoop",
        (Some("org.apache.iceberg.hive.HiveCatalog"), _) => "hive",
        (Some("org.apache.iceberg.rest.RESTCatalog"), _) => "rest",
        (Some("org.apache.iceberg.jdbc.JdbcCatalog"), _) => "jdbc",
        (Some("org.apache.iceberg.aws.glue.GlueCatalog"), _) => "glue",
        (Some(class), _) => class,
        (None, kind) => kind.map_or("hive", String::as_str),
    };
    let levels = properties.get("base-namespace").into_iter().flat_map(|base| base.split('.'));
    let base = BaseNamespace(levels.map(str::to_owned).collect());
    let storage = Storage::new(settings, properties);
    Ok(match kind.to_ascii_lowercase().as_str() {
        "glue" => Arc::new(glue::GlueCatalog::new(properties, storage)?),
        "hadoop" => Arc::new(hadoop::Hadoop::new(Warehouse::new(properties, &base)?, storage)),
        "hive" => Arc::new(hive::HiveCatalog::new(properties, storage)?),
        "rest" => Arc::new(rest::Rest::new(properties, base, settings)?),
        "jdbc" | "sql" => Arc::new(jdbc::JdbcCatalog::new(name, properties, base, storage)?),
        _ => {
            return Err(Error::unsupported(format_args!(
                "an Iceberg catalog of the kind '{kind}' is not supported; set 'catalog-type' to 'hive', 'hadoop', 'glue', 'rest' or 'jdbc'"
            )));
        }
    })
}

fn required<'a>(properties: &'a Properties, key: &str) -> Result<&'a str> {
    let value = properties.get(key).map(String::as_str);
    value.ok_or_else(|| Error::invalid(format_args!("the catalog needs the option '{key}'")))
}

/// Whether an option is there, and true or false.
fn flag(properties: &Properties, key: &str) -> Option<bool> {
    properties.get(key).map(|value| value.trim().eq_ignore_ascii_case("true"))
}

/// The levels above the databases. Flink sees just one level of Iceberg's namespaces.
struct BaseNamespace(Vec<String>);

impl BaseNamespace {
    fn with<'a>(&'a self, database: &'a str) -> Vec<&'a str> {
        self.0.iter().map(String::as_str).chain([database]).collect()
    }
}

/// The folder of the databases, as it is recorded in metadata: absolute, with the scheme that the user wrote.
struct Warehouse(String);

impl Warehouse {
    fn new(properties: &Properties, base: &BaseNamespace) -> Result<Self> {
        let root = absolute(required(properties, "warehouse")?)?;
        base.0.iter().try_fold(Self(root), |warehouse, level| warehouse.database(level).map(Self))
    }

    fn database(&self, database: &str) -> Result<String> {
        Ok(format!("{}/{}", self.0, folder_name(database)?))
    }

    fn table(&self, path: &TablePath) -> Result<String> {
        Ok(format!("{}/{}", self.database(&path.database)?, folder_name(&path.name)?))
    }
}

fn absolute(path: &str) -> Result<String> {
    let path = match flott_files::Location::parse(path)? {
        flott_files::Location::Local(relative) if relative.is_relative() => {
            flott_files::Location::Local(relative).absolute_path()?
        }
        _ => path.to_owned(),
    };
    Ok(path.trim_end_matches('/').to_owned())
}

fn folder_name(name: &str) -> Result<&str> {
    if matches!(name, "" | "." | "..") || name.contains('/') {
        return Err(Error::invalid(format_args!("`{name}` cannot be the name of a folder in the warehouse")));
    }
    Ok(name)
}

pub(crate) fn name_taken(path: &TablePath) -> Error {
    Error::invalid(format_args!("the table `{path}` exists already"))
}

pub(crate) fn no_such_table(path: &TablePath) -> Error {
    Error::invalid(format_args!("the catalog has no table `{path}`"))
}
