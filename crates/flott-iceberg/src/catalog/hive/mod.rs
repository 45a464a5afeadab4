//! Tables in a Hive metastore, kept as Java's `HiveCatalog` keeps them.
//!
//! The parameter `metadata_location` names a table's current file. A commit writes the next file, and then swaps the
//! name: under the table's lock, or with no lock on a metastore that can compare and swap.

mod entry;

use std::sync::Arc;
use std::time::Duration;

use flott_files::Location;
use flott_metastore::{Alteration, HiveSite, HiveTable, LockOptions, Metastore, TableLock};
use flott_runtime::{Error, Result};
use flott_table::catalog::TablePath;
use iceberg::TableUpdate;
use iceberg::spec::TableMetadata;

use self::entry::{METADATA_LOCATION, is_iceberg};
use super::{Catalog, NewTable, absolute, folder_name, metadata_file, name_taken, no_such_table};
use crate::Table;
use crate::storage::{Properties, Storage};

const LOCK_ENABLED: &str = "engine.hive.lock-enabled";
const HIVE_ENGINE_ENABLED: &str = "engine.hive.enabled";

pub(super) struct HiveCatalog {
    metastore: Metastore,
    site: HiveSite,
    /// Where new databases go, if not where the metastore would put them.
    warehouse: Option<String>,
    lists_all_tables: bool,
    lock_options: LockOptions,
    storage: Storage,
}

impl HiveCatalog {
    pub(super) fn new(properties: &Properties, storage: Storage) -> Result<Self> {
        if properties.contains_key("base-namespace") {
            return Err(Error::invalid(
                "a Hive metastore has no namespaces above its databases: 'base-namespace'",
            ));
        }
        let mut site = HiveSite::load(properties.get("hive-conf-dir").map(String::as_str))?;
        for (key, value) in properties {
            match key.strip_prefix("hadoop.").unwrap_or(key) {
                "uri" => site.set("hive.metastore.uris", value),
                key => site.set(key, value),
            }
        }
        if site.get("hive.metastore.uris").is_none() {
            return Err(Error::invalid(
                "an Iceberg catalog of the kind 'hive', which is the default 'catalog-type', needs the option 'uri' \
                 or 'hive-conf-dir'",
            ));
        }
        let millis = |key| site.duration(key, Duration::from_millis(1));
        let longest_interval = Duration::from_secs(5);
        Ok(Self {
            metastore: Metastore::new(&site)?,
            warehouse: site
                .get("warehouse")
                .or(site.get("hive.metastore.warehouse.dir").filter(|folder| folder.contains(':')))
                .map(absolute)
                .transpose()?,
            lists_all_tables: site.flag("list-all-tables")?.unwrap_or(false),
            lock_options: LockOptions {
                timeout: millis("iceberg.hive.lock-timeout-ms")?.unwrap_or(Duration::from_mins(3)),
                heartbeat_interval: millis("iceberg.hive.lock-heartbeat-interval-ms")?
                    .map_or(longest_interval, |interval| interval.min(longest_interval)),
            },
            site,
            storage,
        })
    }

    fn entry(&self, path: &TablePath) -> Result<Option<HiveTable>> {
        match self.metastore.table(&path.database, &path.name)? {
            Some(entry) if !is_iceberg(&entry) => Err(Error::invalid(format_args!(
                "`{path}` is not an Iceberg table; use a catalog of 'type' = 'hive' for it"
            ))),
            entry => Ok(entry),
        }
    }

    /// The table's property, or else the setting of that name after `iceberg.`.
    fn flag(&self, metadata: &TableMetadata, key: &str, default: bool) -> Result<bool> {
        match metadata.properties().get(key) {
            Some(value) => Ok(value.eq_ignore_ascii_case("true")),
            None => Ok(self.site.flag(&format!("iceberg.{key}"))?.unwrap_or(default)),
        }
    }

    /// Changes the entry of `base`, unless another commit comes first.
    fn swap(&self, path: &TablePath, base: &Table, change: impl FnOnce(&mut HiveTable)) -> Result<bool> {
        let lock = self
            .flag(&base.metadata, LOCK_ENABLED, true)?
            .then(|| TableLock::acquire(&self.metastore, &path.database, &path.name, self.lock_options))
            .transpose()?;
        let mut entry = self.entry(path)?.ok_or_else(|| no_such_table(path))?;
        if entry.parameters.get(METADATA_LOCATION) != Some(&base.metadata_location) {
            return Ok(false);
        }
        change(&mut entry);
        lock.iter().try_for_each(TableLock::confirm)?;
        let expected = Some((METADATA_LOCATION, base.metadata_location.as_str()));
        let altered = self.metastore.alter_table(&path.name, &entry, Alteration { expected })?;
        // A lock that was lost during the call makes its outcome unknown.
        lock.iter().try_for_each(TableLock::confirm).map(|()| altered)
    }

    /// Whether `file` is a version of the table, now or before later commits.
    fn has_version(&self, path: &TablePath, file: &str) -> bool {
        self.load(path).ok().flatten().is_some_and(|table| {
            table.metadata_location == file
                || table.metadata.metadata_log().iter().any(|old| old.metadata_file == file)
        })
    }
}

impl Catalog for HiveCatalog {
    fn databases(&self) -> Result<Vec<String>> {
        self.metastore.databases()
    }

    fn create_database(&self, database: &str) -> Result<()> {
        let name = folder_name(database)?;
        let location =
            self.warehouse.as_ref().map(|warehouse| format!("{}/{name}.db", with_scheme(warehouse)));
        self.metastore.create_database(database, location, None, &Properties::new()).map(drop)
    }

    fn ensure_database(&self, database: &str) -> Result<()> {
        self.metastore.database_location(database)?.map_or_else(|| self.create_database(database), |_| Ok(()))
    }

    fn drop_database(&self, database: &str) -> Result<()> {
        self.metastore.drop_database(database, false)
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        if self.lists_all_tables {
            return self.metastore.table_names(database);
        }
        Ok(self.metastore.tables(database)?.into_iter().filter(is_iceberg).map(|entry| entry.name).collect())
    }

    fn load(&self, path: &TablePath) -> Result<Option<Table>> {
        let Some(mut entry) = self.entry(path)? else { return Ok(None) };
        let metadata_location = entry.parameters.remove(METADATA_LOCATION).ok_or_else(|| {
            Error::bad_input(format_args!("the Iceberg table `{path}` has no '{METADATA_LOCATION}'"))
        })?;
        let metadata =
            Arc::new(metadata_file::read(&self.storage, &self.storage.locate(&metadata_location)?)?);
        Ok(Some(Table { name: path.to_string(), metadata, metadata_location, storage: self.storage.clone() }))
    }

    fn create(&self, path: &TablePath, table: &NewTable) -> Result<bool> {
        let location = match &table.location {
            Some(location) => location.clone(),
            None => {
                let database = self.metastore.database_location(&path.database)?;
                let database = database.ok_or_else(|| {
                    Error::invalid(format_args!("there is no database `{}`", path.database))
                })?;
                format!("{}/{}", database.trim_end_matches('/'), folder_name(&path.name)?)
            }
        };
        let metadata = table.metadata(with_scheme(&location))?;
        let file = metadata_file::write(&self.storage, &metadata, 0)?;
        let mut entry = HiveTable::new(&path.database, &path.name, HiveTable::EXTERNAL);
        entry.owner = metadata.properties().get("hive.metastore.table.owner").cloned();
        entry::describe(&mut entry, &metadata, &file, self.flag(&metadata, HIVE_ENGINE_ENABLED, false)?);
        match self.metastore.create_table(&entry) {
            Ok(false) | Err(_) if self.has_version(path, &file) => Ok(true),
            // The file stays, since the table may be this call's own and not be readable just now.
            created => created,
        }
    }

    fn drop_table(&self, path: &TablePath) -> Result<()> {
        let table = self.load(path)?.ok_or_else(|| no_such_table(path))?;
        self.metastore.drop_table(&path.database, &path.name, false)?;
        crate::maintenance::purge(&table)
    }

    fn rename(&self, from: &TablePath, to: &TablePath) -> Result<()> {
        if self.metastore.table(&to.database, &to.name)?.is_some() {
            return Err(name_taken(to));
        }
        // The whole entry is written back, which must not undo a commit.
        loop {
            let table = self.load(from)?.ok_or_else(|| no_such_table(from))?;
            if self.swap(from, &table, |entry| entry.name.clone_from(&to.name))? {
                return Ok(());
            }
        }
    }

    fn commit(&self, path: &TablePath, base: &Table, updates: &[TableUpdate]) -> Result<bool> {
        let previous = &base.metadata_location;
        let next = metadata_file::updated(&base.metadata, Some(previous.clone()), updates)?;
        let version =
            metadata_file::version_of(Location::parse(previous)?.name()).map_or(0, |version| version + 1);
        let file = metadata_file::write(&base.storage, &next.metadata, version)?;
        let for_hive = self.flag(&next.metadata, HIVE_ENGINE_ENABLED, false)?;
        let swapped = self.swap(path, base, |entry| {
            let is_removed = |key: &String| {
                base.metadata.properties().contains_key(key) && !next.metadata.properties().contains_key(key)
            };
            entry.parameters.retain(|key, _| !is_removed(entry::property_of(key).as_ref().unwrap_or(key)));
            entry.parameters.insert("previous_metadata_location".to_owned(), previous.clone());
            entry::describe(entry, &next.metadata, &file, for_hive);
        });
        // A metastore may fail, or repeat the call and refuse that, after it has made the change.
        if matches!(swapped, Ok(true)) || self.has_version(path, &file) {
            metadata_file::delete_expired(&base.storage, &next);
            return Ok(true);
        }
        // The file stays, since a call that got no answer may still go through.
        swapped
    }
}

/// To a metastore, a path with no scheme is on its default file system.
fn with_scheme(location: &str) -> String {
    if location.starts_with('/') { format!("file:{location}") } else { location.to_owned() }
}
