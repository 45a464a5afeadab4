//! The metastore, or a view of it whose changes stay in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use flott_metastore::{Alteration, HiveTable, Metastore};
use flott_runtime::{Error, Result, lock};
use flott_table::catalog::{Annotations, TablePath};

use crate::hive_table::qualified;

const DATABASE_LOCATION: &str = "hive.database.location-uri";

/// Case does not count in any name.
pub(crate) struct Store {
    pub(crate) metastore: Metastore,
    /// Set in a sandbox.
    staged: Option<Mutex<StagedChanges>>,
}

#[derive(Clone, Default)]
struct StagedChanges {
    /// Whether each exists now.
    databases: BTreeMap<String, bool>,
    tables: BTreeMap<(String, String), Option<HiveTable>>,
}

fn key(database: &str, name: &str) -> (String, String) {
    (database.to_lowercase(), name.to_lowercase())
}

fn changed<'a>(names: Vec<String>, changes: impl Iterator<Item = (&'a String, bool)>) -> Vec<String> {
    let mut names = BTreeSet::from_iter(names);
    for (name, exists) in changes {
        _ = if exists { names.insert(name.clone()) } else { names.remove(name) };
    }
    names.into_iter().collect()
}

impl Store {
    pub(crate) fn new(metastore: Metastore) -> Self {
        Self { metastore, staged: None }
    }

    pub(crate) fn sandbox(&self) -> Self {
        let staged = self.staged.as_ref().map(|staged| lock(staged).clone()).unwrap_or_default();
        Self { metastore: self.metastore.clone(), staged: Some(Mutex::new(staged)) }
    }

    pub(crate) fn is_sandbox(&self) -> bool {
        self.staged.is_some()
    }

    /// `None` outside a sandbox.
    fn staged<T>(&self, work: impl FnOnce(&mut StagedChanges) -> T) -> Option<T> {
        self.staged.as_ref().map(|staged| work(&mut lock(staged)))
    }

    /// Whether the metastore's table of this name, if it has one, is not what this view shows.
    pub(crate) fn is_staged(&self, table: &HiveTable) -> bool {
        self.staged(|staged| staged.tables.contains_key(&key(&table.database, &table.name))) == Some(true)
    }

    pub(crate) fn databases(&self) -> Result<Vec<String>> {
        let changes = self.staged(|staged| staged.databases.clone()).unwrap_or_default();
        Ok(changed(self.metastore.databases()?, changes.iter().map(|(name, &exists)| (name, exists))))
    }

    pub(crate) fn has_database(&self, name: &str) -> Result<bool> {
        match self.staged(|staged| staged.databases.get(&name.to_lowercase()).copied()).flatten() {
            Some(exists) => Ok(exists),
            None => Ok(self.metastore.database_location(name)?.is_some()),
        }
    }

    pub(crate) fn create_database(
        &self,
        name: &str,
        Annotations { comment, options }: &Annotations,
    ) -> Result<()> {
        let mut parameters = options.clone();
        let location = parameters.remove(DATABASE_LOCATION).as_deref().map(qualified).transpose()?;
        if self.staged(|staged| staged.databases.insert(name.to_lowercase(), true)).is_none() {
            self.metastore.create_database(name, location, comment.clone(), &parameters)?;
        }
        Ok(())
    }

    pub(crate) fn drop_database(&self, name: &str) -> Result<()> {
        match self.staged(|staged| staged.databases.insert(name.to_lowercase(), false)) {
            Some(_) => Ok(()),
            None => self.metastore.drop_database(name, true),
        }
    }

    pub(crate) fn names(&self, database: &str, only_views: bool) -> Result<Vec<String>> {
        let names = if only_views {
            self.metastore.view_names(database)
        } else {
            self.metastore.table_names(database)
        };
        let changes = self.staged(|staged| staged.tables.clone()).unwrap_or_default();
        let is_listed = |table: &HiveTable| !only_views || table.kind == HiveTable::VIEW;
        let inside = changes.iter().filter(|((own, _), _)| *own == database.to_lowercase());
        Ok(changed(names?, inside.map(|((_, name), table)| (name, table.as_ref().is_some_and(is_listed)))))
    }

    pub(crate) fn table(&self, TablePath { database, name }: &TablePath) -> Result<Option<HiveTable>> {
        let staged = self.staged(|staged| staged.tables.get(&key(database, name)).cloned()).flatten();
        staged.map_or_else(|| self.metastore.table(database, name), Ok)
    }

    pub(crate) fn existing(&self, path: &TablePath) -> Result<HiveTable> {
        self.table(path)?
            .ok_or_else(|| Error::invalid(format_args!("the Hive metastore has no table `{path}`")))
    }

    /// Returns false if the name is taken.
    pub(crate) fn create_table(&self, mut table: HiveTable) -> Result<bool> {
        if !self.is_sandbox() {
            return self.metastore.create_table(&table);
        }
        // A statement is planned with the place that the metastore will choose.
        let database = self.metastore.database_location(&table.database)?;
        let database = database.unwrap_or_else(|| format!("{}.db", table.database));
        table.storage.location.get_or_insert(format!("{database}/{}", table.name));
        self.staged(|staged| staged.tables.insert(key(&table.database, &table.name), Some(table)));
        Ok(true)
    }

    /// `table` may have a new name.
    pub(crate) fn alter_table(&self, name: &str, table: &HiveTable) -> Result<()> {
        let changes =
            [(key(&table.database, name), None), (key(&table.database, &table.name), Some(table.clone()))];
        match self.staged(|staged| staged.tables.extend(changes)) {
            Some(()) => Ok(()),
            None => self.metastore.alter_table(name, table, Alteration::default()).map(drop),
        }
    }

    pub(crate) fn drop_table(&self, TablePath { database, name }: &TablePath) -> Result<()> {
        match self.staged(|staged| staged.tables.insert(key(database, name), None)) {
            Some(_) => Ok(()),
            None => self.metastore.drop_table(database, name, true),
        }
    }
}
