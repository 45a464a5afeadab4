//! AWS Glue's Data Catalog, as Java's `GlueCatalog` uses it.
//!
//! A table's parameter `metadata_location` names its current metadata. A commit writes the next file, and then updates
//! the table on the condition that its `VersionId` is the one that was read with the base. If the answer is lost, the
//! table is read again to look for that file. The file is removed only when Glue has refused it.

mod client;
mod table_input;

use std::sync::Arc;

use flott_files::Location;
use flott_runtime::{Error, ErrorKind, Result};
use flott_table::catalog::TablePath;
use iceberg::TableUpdate;
use serde_json::{Value, json};

use self::client::{ALREADY_EXISTS, CONCURRENT_MODIFICATION, GlueClient, GlueError};
use self::table_input::table_input;
use super::{Catalog, NewTable, absolute, flag, folder_name, metadata_file, name_taken, no_such_table};
use crate::Table;
use crate::storage::{Properties, Storage};

const MAX_DATABASE_CHARS: usize = 252;
const MAX_TABLE_CHARS: usize = 255;

pub(super) struct GlueCatalog {
    glue: GlueClient,
    storage: Storage,
    /// For the tables of a database that has no location.
    warehouse: Option<String>,
    checks_names: bool,
    skips_archive: bool,
    has_unique_locations: bool,
}

impl GlueCatalog {
    pub(super) fn new(properties: &Properties, storage: Storage) -> Result<Self> {
        let is_on = |key| flag(properties, key) == Some(true);
        for (key, is_set, why) in [
            ("base-namespace", properties.contains_key("base-namespace"), "Glue has no nested databases"),
            (
                "lock-impl",
                properties.contains_key("lock-impl"),
                "remove it for all writers, so that Glue's versions lock",
            ),
            (
                "glue.lakeformation-enabled",
                is_on("glue.lakeformation-enabled"),
                "give the job its own rights in S3",
            ),
        ] {
            if is_set {
                return Err(Error::unsupported(format_args!(
                    "a Glue catalog does not support '{key}': {why}"
                )));
            }
        }
        Ok(Self {
            glue: GlueClient::new(properties, &storage)?,
            storage,
            warehouse: properties
                .get("warehouse")
                .filter(|path| !path.is_empty())
                .map(|path| absolute(path))
                .transpose()?,
            checks_names: !is_on("glue.skip-name-validation"),
            skips_archive: flag(properties, "glue.skip-archive").unwrap_or(true),
            has_unique_locations: is_on("unique-table-location"),
        })
    }

    /// Glue folds names to lower case, and Athena cannot read those with other characters.
    fn check_name(&self, name: &str, most: usize) -> Result<()> {
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if !self.checks_names || is_plain && (1..=most).contains(&name.len()) {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "`{name}` cannot be a name in Glue, which takes 1 to {most} lower-case letters, digits and underscores \
             unless 'glue.skip-name-validation' is set"
        )))
    }

    fn check_path(&self, path: &TablePath) -> Result<()> {
        self.check_name(&path.database, MAX_DATABASE_CHARS)?;
        self.check_name(&path.name, MAX_TABLE_CHARS)
    }

    fn database(&self, database: &str) -> Result<Option<Value>> {
        self.check_name(database, MAX_DATABASE_CHARS)?;
        self.glue.get("GetDatabase", json!({"Name": database}), "Database")
    }

    /// Of any type.
    fn entries(&self, database: &str) -> Result<Vec<Value>> {
        self.check_name(database, MAX_DATABASE_CHARS)?;
        self.glue.list("GetTables", json!({"DatabaseName": database}), "TableList")
    }

    fn entry(&self, path: &TablePath) -> Result<Option<Value>> {
        self.glue.get("GetTable", json!({"DatabaseName": path.database, "Name": path.name}), "Table")
    }

    fn create_entry(&self, path: &TablePath, input: &Value) -> Result<Value, GlueError> {
        self.glue.call("CreateTable", json!({"DatabaseName": path.database, "TableInput": input}))
    }

    fn delete_entry(&self, path: &TablePath) -> Result<()> {
        self.glue.call("DeleteTable", json!({"DatabaseName": path.database, "Name": path.name}))?;
        Ok(())
    }

    fn new_location(&self, path: &TablePath) -> Result<String> {
        let name = &path.database;
        let database = self
            .database(name)?
            .ok_or_else(|| Error::invalid(format_args!("Glue has no database `{name}`")))?;
        let folder = match (database["LocationUri"].as_str().filter(|uri| !uri.is_empty()), &self.warehouse) {
            (Some(uri), _) => uri.trim_end_matches('/').to_owned(),
            (None, Some(warehouse)) => format!("{warehouse}/{}.db", folder_name(name)?),
            (None, None) => {
                return Err(Error::invalid(format_args!(
                    "the database `{name}` has no location, so the catalog needs the option 'warehouse'"
                )));
            }
        };
        let unique = self.has_unique_locations.then(|| format!("-{}", uuid::Uuid::new_v4().simple()));
        Ok(format!("{folder}/{}{}", folder_name(&path.name)?, unique.unwrap_or_default()))
    }

    /// Whether a call has made `file` the table's metadata. It has not if another came first.
    fn settle(&self, path: &TablePath, file: &str, outcome: Result<Value, GlueError>) -> Result<bool> {
        let Err(failure) = outcome else { return Ok(true) };
        let is_conflict = [ALREADY_EXISTS, CONCURRENT_MODIFICATION].contains(&failure.code.as_str());
        let is_in_doubt = matches!(failure.error.kind(), ErrorKind::Io | ErrorKind::BadInput);
        // A conflict may be the answer to a proxy's repeat of a request that succeeded.
        if is_conflict || is_in_doubt {
            match self.has_had(path, file) {
                Ok(true) => return Ok(true),
                Ok(false) if is_conflict => {}
                // The request may yet arrive.
                _ => {
                    let message =
                        format!("{}, so it is not known whether `{path}` has changed", failure.error);
                    return Err(Error::new(ErrorKind::Io, message));
                }
            }
        }
        // What stays behind is only an orphan.
        let _ = self.storage.delete(file);
        if is_conflict { Ok(false) } else { Err(failure.error) }
    }

    /// Whether `file` is the table's metadata, or was so before later commits.
    fn has_had(&self, path: &TablePath, file: &str) -> Result<bool> {
        let entry = self.entry(path)?.unwrap_or_default();
        let Some(current) = metadata_location(&entry) else { return Ok(false) };
        if current == file {
            return Ok(true);
        }
        let metadata = metadata_file::read(&self.storage, &self.storage.locate(current)?)?;
        Ok(metadata.metadata_log().iter().any(|earlier| earlier.metadata_file == file))
    }
}

fn is_iceberg(entry: &Value) -> bool {
    entry["Parameters"]["table_type"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("iceberg"))
}

fn metadata_location(entry: &Value) -> Option<&str> {
    entry["Parameters"]["metadata_location"].as_str().filter(|_| is_iceberg(entry))
}

fn names<'a>(entries: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    entries.into_iter().filter_map(|entry| entry["Name"].as_str().map(str::to_owned)).collect()
}

impl Catalog for GlueCatalog {
    fn databases(&self) -> Result<Vec<String>> {
        Ok(names(&self.glue.list("GetDatabases", json!({}), "DatabaseList")?))
    }

    fn create_database(&self, database: &str) -> Result<()> {
        self.check_name(database, MAX_DATABASE_CHARS)?;
        match self.glue.call("CreateDatabase", json!({"DatabaseInput": {"Name": database}})) {
            Err(failure) if failure.code != ALREADY_EXISTS => Err(failure.error),
            _ => Ok(()),
        }
    }

    fn ensure_database(&self, database: &str) -> Result<()> {
        if self.database(database)?.is_some() { Ok(()) } else { self.create_database(database) }
    }

    fn drop_database(&self, database: &str) -> Result<()> {
        // Glue would drop them too.
        if let Some(name) = names(&self.entries(database)?).first() {
            return Err(Error::invalid(format_args!(
                "the database `{database}` is not empty: Glue has `{name}` in it"
            )));
        }
        self.glue.call("DeleteDatabase", json!({"Name": database}))?;
        Ok(())
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        Ok(names(self.entries(database)?.iter().filter(|entry| is_iceberg(entry))))
    }

    fn load(&self, path: &TablePath) -> Result<Option<Table>> {
        self.check_path(path)?;
        let Some(entry) = self.entry(path)? else { return Ok(None) };
        let Some(file) = metadata_location(&entry) else {
            return Err(Error::invalid(format_args!("Glue's table `{path}` is not an Iceberg table")));
        };
        Ok(Some(Table {
            name: path.to_string(),
            metadata: Arc::new(metadata_file::read(&self.storage, &self.storage.locate(file)?)?),
            metadata_location: file.to_owned(),
            storage: self.storage.clone(),
        }))
    }

    fn create(&self, path: &TablePath, table: &NewTable) -> Result<bool> {
        self.check_path(path)?;
        let metadata = table.metadata(table.location.clone().map_or_else(|| self.new_location(path), Ok)?)?;
        let file = metadata_file::write(&self.storage, &metadata, 0)?;
        self.settle(
            path,
            &file,
            self.create_entry(path, &table_input(&path.name, &metadata, &file, &Value::Null)),
        )
    }

    fn drop_table(&self, path: &TablePath) -> Result<()> {
        let table = self.load(path)?.ok_or_else(|| no_such_table(path))?;
        self.delete_entry(path)?;
        crate::maintenance::purge(&table)
    }

    /// Glue cannot rename, so the table is entered anew.
    fn rename(&self, from: &TablePath, to: &TablePath) -> Result<()> {
        self.check_path(to)?;
        let entry = self.entry(from)?.filter(is_iceberg).ok_or_else(|| no_such_table(from))?;
        let mut input = json!({"Name": to.name});
        for key in ["Description", "Owner", "Parameters", "StorageDescriptor", "TableType"] {
            if !entry[key].is_null() {
                input[key] = entry[key].clone();
            }
        }
        self.create_entry(to, &input)
            .map_err(|failure| if failure.code == ALREADY_EXISTS { name_taken(to) } else { failure.error })?;
        let Err(error) = self.delete_entry(from) else { return Ok(()) };
        // Unless the old name is sure to stay, taking the new one back could leave the table with none.
        if self.entry(from).is_ok_and(|entry| entry.is_none()) {
            Ok(())
        } else if error.kind() == ErrorKind::Invalid && self.delete_entry(to).is_ok() {
            Err(error)
        } else {
            Err(error.context(format_args!("Glue may now have the table as both `{from}` and `{to}`")))
        }
    }

    fn commit(&self, path: &TablePath, base: &Table, updates: &[TableUpdate]) -> Result<bool> {
        let (previous, entry) =
            (&base.metadata_location, self.entry(path)?.ok_or_else(|| no_such_table(path))?);
        if metadata_location(&entry) != Some(previous.as_str()) {
            return Ok(false);
        }
        let Some(version_id) = entry["VersionId"].as_str() else {
            return Err(Error::unsupported(
                "Glue gives the table no VersionId, so a commit could overwrite another",
            ));
        };
        let next = metadata_file::updated(&base.metadata, Some(previous.clone()), updates)?;
        let version =
            metadata_file::version_of(Location::parse(previous)?.name()).map_or(0, |version| version + 1);
        let file = metadata_file::write(&base.storage, &next.metadata, version)?;
        let request = json!({
            "DatabaseName": path.database,
            "TableInput": table_input(&path.name, &next.metadata, &file, &entry),
            "SkipArchive": self.skips_archive,
            "VersionId": version_id,
        });
        let is_made = self.settle(path, &file, self.glue.call("UpdateTable", request))?;
        if is_made {
            metadata_file::delete_expired(&base.storage, &next);
        }
        Ok(is_made)
    }
}
