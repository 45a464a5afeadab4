//! A metastore as a SQL session sees it.

use std::sync::Arc;

use flott_metastore::{HiveSite, HiveTable, Metastore};
use flott_runtime::{Error, Result};
use flott_table::TableOptions;
use flott_table::catalog::{
    Annotations, CatalogChange, CatalogTable, ExternalCatalog, Procedure, SOURCE_CATALOG, TablePath,
    ViewQuery,
};
use flott_table::connector::{Connector, TableDefinition, TableSink, TableSource};

use crate::files::{FileSettings, HiveFiles, partition_texts};
use crate::flink_table::{self, is_flink_table};
use crate::hive_table::{self, DATABASE, LOCATION, TABLE};
use crate::storage_format::{StorageFormat, TEXT};
use crate::store::Store;

#[derive(Clone)]
pub(crate) struct HiveCatalog {
    name: String,
    default_database: String,
    /// What `hive.default.fileformat` says.
    default_format: Option<String>,
    file_settings: FileSettings,
    store: Arc<Store>,
}

impl HiveCatalog {
    pub(crate) fn open(name: &str, options: &TableOptions) -> Result<Self> {
        let site = HiveSite::load(options.get("hive-conf-dir"))?;
        let major_version = options.parsed("hive-version", "a version such as 3.1.3", |version| {
            version.split('.').next()?.parse::<u32>().ok()
        })?;
        let default_partition =
            site.get("hive.exec.default.partition.name").unwrap_or("__HIVE_DEFAULT_PARTITION__");
        Ok(Self {
            name: name.to_owned(),
            default_database: options.get("default-database").unwrap_or("default").to_owned(),
            default_format: site.get("hive.default.fileformat").map(str::to_owned),
            file_settings: FileSettings {
                default_partition: default_partition.to_owned(),
                timestamps_in_utc: major_version.is_none_or(|version| version >= 3),
                hadoop_folder: options.get("hadoop-conf-dir").map(str::to_owned),
            },
            store: Arc::new(Store::new(Metastore::new(&site)?)),
        })
    }

    fn entry_of(&self, table: &TableDefinition) -> Result<HiveTable> {
        if table.options.required("connector")? != crate::Hive::NAME {
            return Err(Error::invalid(
                "it has the options of a Hive table; add (EXCLUDING OPTIONS) after LIKE",
            ));
        }
        let [database, name] = [DATABASE, TABLE].map(|key| table.options.required(key).map(str::to_owned));
        let path = TablePath { database: database?, name: name? };
        // `CREATE TABLE … AS` is planned before its table exists, from what a sandbox has said of that.
        if table.options.keys_under(LOCATION).next().is_none() || self.store.table(&path)?.is_some() {
            return self.store.existing(&path);
        }
        let options =
            table.options.keys_under("").filter_map(|key| Some((key.into(), table.options.get(key)?.into())));
        let planned = CatalogTable {
            schema: table.schema.clone(),
            partition_keys: table.partition_keys.clone(),
            options: options.collect(),
            ..CatalogTable::default()
        };
        let mut entry = HiveTable::new(&path.database, &path.name, HiveTable::MANAGED);
        hive_table::create(&planned, &mut entry).map(|()| entry)
    }

    fn files(&self, table: &TableDefinition) -> Result<HiveFiles> {
        HiveFiles::new(Arc::clone(&self.store), self.entry_of(table)?, table, &self.file_settings)
    }

    fn describe(&self, entry: &HiveTable) -> Result<CatalogTable> {
        let mut table = match is_flink_table(entry) {
            true => flink_table::describe(&entry.parameters)?,
            false => hive_table::describe(entry, &self.name)?,
        };
        if self.store.is_staged(entry) && !is_flink_table(entry) {
            table.options.extend(hive_table::storage_options(entry));
        }
        if entry.kind == HiveTable::VIEW {
            let [original, expanded] = [&entry.view_original_text, &entry.view_expanded_text];
            let expanded = expanded.clone().ok_or_else(|| Error::bad_input("it has no query"))?;
            table.declared.query =
                Some(ViewQuery { original: original.clone().unwrap_or_default(), expanded });
        }
        Ok(table)
    }

    fn create(&self, path: &TablePath, table: &CatalogTable) -> Result<()> {
        if !self.store.has_database(&path.database)? {
            return Err(Error::invalid(format_args!("there is no database `{}`", path.database)));
        }
        let kind = if table.declared.query.is_some() { HiveTable::VIEW } else { HiveTable::MANAGED };
        let mut entry = HiveTable::new(&path.database.to_lowercase(), &path.name.to_lowercase(), kind);
        entry.storage.serde_parameters.insert("serialization.format".to_owned(), "1".to_owned());
        TEXT.apply_to(&mut entry.storage);
        if table
            .options
            .get("connector")
            .is_some_and(|connector| connector.eq_ignore_ascii_case(crate::Hive::NAME))
        {
            if let Some(format) = self
                .default_format
                .as_ref()
                .filter(|_| !table.options.contains_key("hive.storage.file-format"))
            {
                StorageFormat::named(format)?.apply_to(&mut entry.storage);
            }
            hive_table::create(table, &mut entry)?;
        } else if table.options.contains_key(SOURCE_CATALOG) {
            return Err(Error::invalid(
                "it has the options of another catalog's table; add (EXCLUDING OPTIONS) after LIKE, or make it TEMPORARY",
            ));
        } else {
            flink_table::store(table, &mut entry)?;
        }
        // Another process of the same job may have been first.
        let is_same = |other: HiveTable| {
            other.storage.columns == entry.storage.columns
                && entry.parameters.iter().all(|(key, value)| other.parameters.get(key) == Some(value))
        };
        if self.store.create_table(entry.clone())? || self.store.table(path)?.is_some_and(is_same) {
            return Ok(());
        }
        Err(Error::invalid(format_args!("the table `{path}` exists already")))
    }

    fn alter(
        &self,
        path: &TablePath,
        before: &CatalogTable,
        after: &CatalogTable,
        renames: bool,
    ) -> Result<()> {
        let mut entry = self.changeable(path)?;
        if after.declared.query.is_some() {
            entry.storage.columns.clear();
            flink_table::store(after, &mut entry)?;
        } else if !is_flink_table(&entry) {
            hive_table::alter(&mut entry, before, after, renames)?;
        } else if after.options.get("connector").is_some_and(|connector| connector == crate::Hive::NAME) {
            return Err(Error::invalid("a table of another connector cannot become a Hive table"));
        } else {
            flink_table::store(after, &mut entry)?;
        }
        self.store.alter_table(&entry.name, &entry)
    }

    /// Writing back an Iceberg table's entry without its lock could undo a commit.
    fn changeable(&self, path: &TablePath) -> Result<HiveTable> {
        let entry = self.store.existing(path)?;
        crate::files::check_not_iceberg(&entry).map(|()| entry)
    }

    fn change_partitions(
        &self,
        path: &TablePath,
        partitions: &[(Vec<String>, Annotations)],
        adds: bool,
        may_fail: bool,
    ) -> Result<()> {
        let (entry, metastore) = (self.changeable(path)?, &self.store.metastore);
        if is_flink_table(&entry) {
            return Err(Error::invalid(
                "the metastore lists only the partitions of a table with 'connector' = 'hive'",
            ));
        }
        for (values, Annotations { options, .. }) in partitions.iter().filter(|_| !self.store.is_sandbox()) {
            let location =
                options.get(LOCATION).map(|location| hive_table::qualified(location)).transpose()?;
            let mut partition = entry.new_partition(values.clone(), location);
            partition.parameters.extend(options.clone().into_iter().filter(|(key, _)| key != LOCATION));
            let is_done = if adds {
                metastore.add_partition(&partition)?
            } else {
                metastore.drop_partition(&entry, values)?
            };
            if !is_done && may_fail {
                let fault = if adds { "exists already" } else { "does not exist" };
                return Err(Error::invalid(format_args!(
                    "the partition ({}) of `{path}` {fault}",
                    values.join(", ")
                )));
            }
        }
        Ok(())
    }
}

impl Connector for HiveCatalog {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        self.files(table)?.source(table)
    }

    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        self.files(table)?.sink(table)
    }

    fn partitions(&self, table: &TableDefinition) -> Result<Vec<Vec<(String, String)>>> {
        let entry = self.entry_of(table)?;
        let names = if self.store.is_staged(&entry) {
            Vec::new()
        } else {
            self.store.metastore.partition_names(&entry)?
        };
        let keys = || entry.partition_keys.iter().map(|key| key.name.clone());
        Ok(names.iter().map(|name| keys().zip(partition_texts(name)).collect()).collect())
    }
}

impl ExternalCatalog for HiveCatalog {
    fn default_database(&self) -> &str {
        &self.default_database
    }

    fn databases(&self) -> Result<Vec<String>> {
        self.store.databases()
    }

    fn has_database(&self, name: &str) -> Result<bool> {
        self.store.has_database(name)
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.store.names(database, false)
    }

    fn views(&self, database: &str) -> Result<Vec<String>> {
        self.store.names(database, true)
    }

    fn keeps_definitions(&self) -> Result<bool> {
        Ok(true)
    }

    fn table(&self, path: &TablePath) -> Result<Option<CatalogTable>> {
        let table = self.store.table(path)?.map(|entry| self.describe(&entry)).transpose();
        table.map_err(|error| error.context(format_args!("cannot read the definition of `{path}`")))
    }

    fn apply(&self, change: &CatalogChange) -> Result<()> {
        match change {
            CatalogChange::CreateDatabase(name, annotations) => self.store.create_database(name, annotations),
            CatalogChange::DropDatabase(name) => self.store.drop_database(name),
            CatalogChange::CreateTable(path, table) => self.create(path, table),
            CatalogChange::DropTable(path) => self.store.drop_table(path),
            CatalogChange::RenameTable(path, name) => {
                let mut entry = self.changeable(path)?;
                entry.name = name.to_lowercase();
                self.store.alter_table(&path.name, &entry)
            }
            CatalogChange::AlterTable { path, before, after, renamed_column } => {
                self.alter(path, before, after, renamed_column.is_some())
            }
            CatalogChange::Partitions { path, partitions, adds, may_fail } => {
                self.change_partitions(path, partitions, *adds, *may_fail)
            }
        }
    }

    fn sandbox(&self) -> Arc<dyn ExternalCatalog> {
        Arc::new(Self { store: Arc::new(self.store.sandbox()), ..self.clone() })
    }

    fn procedures(&self) -> Vec<Procedure> {
        Vec::new()
    }
}
