//! The catalogs, databases, tables, views and functions of a session.

mod definition;
mod external;
mod functions;
mod inferred;
mod partitions;
mod star;
mod stored;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

pub use definition::TableDefinition;
use external::External;
use flott_table::catalog::{Annotations, CatalogChange, ExternalCatalog};
pub use functions::{FunctionKey, FunctionLoader};
pub(crate) use inferred::DescribedSource;
pub use inferred::InferredTables;
pub use partitions::partition_name;
use serde::{Deserialize, Serialize};
pub use star::{EXPANSION_STRATEGY, ExpansionStrategy};
pub use stored::StoredCatalog;
pub use table::{Column, ColumnKind, Table, Watermark};

use crate::parse::ast::{FunctionDefinition, Name, Path, Query, Written};
use crate::{Error, Place, Result};

const DEFAULT_CATALOG: &str = "default_catalog";
const DEFAULT_DATABASE: &str = "default_database";

/// The whole name of a database.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Database {
    /// The catalog that it is in.
    pub catalog: String,
    /// Its name there.
    pub name: String,
}

/// The whole name of a table or a view.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FullName {
    /// The database that it is in.
    pub database: Database,
    /// Its name there.
    pub name: String,
}

/// What a name in a database stands for.
#[derive(Clone, Debug)]
pub enum CatalogEntry {
    /// Rows that a connector reads or writes.
    Table(Arc<TableDefinition>),
    /// A query under a name.
    View(Arc<View>),
}

/// A query that is bound anew each time that it is used.
#[derive(Debug)]
pub struct View {
    /// What follows `AS`.
    pub query: Written<Query>,
    /// The database that was current when the view was made, in which its names resolve.
    pub database: Database,
    /// What a `*` meant when the view was made.
    pub expansion: ExpansionStrategy,
    /// For each column, its name in the query and in the view.
    pub columns: Vec<(String, String)>,
    /// Whether the columns are the query's by their positions, as those from an external catalog are.
    pub is_positional: bool,
    /// Its `COMMENT`, which only an external catalog keeps.
    pub comment: Option<String>,
}

/// What `CREATE CATALOG` said.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Declaration {
    /// Its `COMMENT`.
    pub comment: Option<String>,
    /// Those of its `WITH`.
    pub options: BTreeMap<String, String>,
    /// The session's own at the time, such as those for S3.
    pub settings: BTreeMap<String, String>,
}

/// All of a session's catalogs with what they hold, and which database is current.
#[derive(Clone, Debug)]
pub struct Catalog {
    /// Of each catalog but the built-in one.
    declarations: BTreeMap<String, Declaration>,
    /// Each catalog's default database.
    catalogs: BTreeMap<String, String>,
    databases: BTreeSet<Database>,
    /// By name and by whether they are temporary. A temporary entry hides a permanent one.
    entries: BTreeMap<(FullName, bool), CatalogEntry>,
    functions: BTreeMap<FunctionKey, FunctionDefinition>,
    /// The catalogs whose databases and permanent tables are kept elsewhere.
    external: BTreeMap<String, External>,
    current: Database,
}

impl Default for Catalog {
    fn default() -> Self {
        let current = Database { catalog: DEFAULT_CATALOG.into(), name: DEFAULT_DATABASE.into() };
        Self {
            catalogs: [(current.catalog.clone(), current.name.clone())].into(),
            databases: [current.clone()].into(),
            declarations: BTreeMap::new(),
            entries: BTreeMap::new(),
            functions: BTreeMap::new(),
            external: BTreeMap::new(),
            current,
        }
    }
}

impl Catalog {
    /// The database in which short names resolve.
    pub fn current(&self) -> &Database {
        &self.current
    }

    /// The catalogs' names, sorted.
    pub fn catalogs(&self) -> impl Iterator<Item = &String> {
        self.catalogs.keys()
    }

    /// Notes how a catalog was made, unless it was there before.
    pub fn declare(&mut self, name: &str, declaration: Declaration) {
        self.declarations.entry(name.into()).or_insert(declaration);
    }

    /// How a catalog was made. It is an error if there is none of that name.
    pub fn declaration(&self, name: &Name) -> Result<Declaration> {
        self.require_catalog(&name.text).map_err(|error| error.at(name.place))?;
        let built_in = || Declaration {
            options: [("type".into(), "generic_in_memory".into())].into(),
            ..Default::default()
        };
        Ok(self.declarations.get(&name.text).cloned().unwrap_or_else(built_in))
    }

    /// `None` for a catalog that is in memory, or that does not exist.
    pub fn external(&self, catalog: &str) -> Option<&External> {
        self.external.get(catalog)
    }

    /// The external catalogs as this statement sees them.
    pub fn views(&self) -> impl Iterator<Item = (String, Arc<dyn ExternalCatalog>)> {
        self.external.iter().map(|(name, external)| (name.clone(), Arc::clone(&external.view)))
    }

    /// The changes to external catalogs that have been planned and not yet made.
    pub fn staged(&self) -> impl Iterator<Item = &CatalogChange> {
        self.external.values().flat_map(|external| &external.staged)
    }

    /// Takes those changes out, for a rehearsal that will never make them. The catalogs still show them.
    pub fn take_staged(&mut self) -> Vec<CatalogChange> {
        self.external.values_mut().flat_map(|external| external.staged.drain(..)).collect()
    }

    /// Ends a statement: changes the external catalogs as it has planned, if it `succeeded`.
    pub fn settle(&mut self, succeeded: bool) -> Result<()> {
        self.external.values_mut().try_for_each(|external| external.settle(succeeded))
    }

    /// Plans a change if the catalog is an external one, and says whether it is.
    pub fn stage(&mut self, catalog: &str, change: impl FnOnce() -> Result<CatalogChange>) -> Result<bool> {
        self.external.get_mut(catalog).map_or(Ok(false), |external| external.stage(change()?).map(|()| true))
    }

    /// The names of a catalog's databases. An external one is asked for them.
    pub fn databases(&self, catalog: &str) -> Result<BTreeSet<String>> {
        if let Some(external) = self.external(catalog) {
            return Ok(external.view.databases()?.into_iter().collect());
        }
        let inside = self.databases.iter().filter(|database| database.catalog == catalog);
        Ok(inside.map(|database| database.name.clone()).collect())
    }

    fn has_database(&self, database: &Database) -> Result<bool> {
        match self.external(&database.catalog) {
            Some(external) => Ok(external.view.has_database(&database.name)?),
            None => Ok(self.databases.contains(database)),
        }
    }

    /// Whether the catalog is an external one that keeps all of a definition, and views.
    pub fn keeps_definitions(&self, catalog: &str) -> Result<bool> {
        Ok(self.external(catalog).map_or(Ok(false), |external| external.view.keeps_definitions())?)
    }

    /// The names of a database's views, with those of its tables or without.
    pub fn names(&self, database: &Database, with_tables: bool) -> Result<BTreeSet<String>> {
        let kept = self.external(&database.catalog).map(|external| match with_tables {
            true => external.view.tables(&database.name),
            false => external.view.views(&database.name),
        });
        let kept = kept.transpose()?;
        let own = self.entries.iter().filter(|((name, _), entry)| {
            name.database == *database && (with_tables || matches!(entry, CatalogEntry::View(_)))
        });
        Ok(own.map(|((name, _), _)| name.name.clone()).chain(kept.into_iter().flatten()).collect())
    }

    /// The table or view that a path names, seen from the database `from`.
    pub fn find(&self, path: &Path, from: &Database) -> Result<(FullName, CatalogEntry)> {
        let name = FullName::of(path, from)?;
        for temporary in [true, false] {
            if let Some(entry) = self.get(&name, temporary, path.place())? {
                return Ok((name, entry));
            }
        }
        self.require_database(&name.database).map_err(|error| error.at(path.place()))?;
        let error = Error::invalid(format_args!("there is no table or view `{path}`")).at(path.last().place);
        Err(match self.entries.keys().find(|(other, _)| other.name == name.name) {
            Some((elsewhere, _)) => {
                error.with_hint(format_args!("did you mean `{}`?", elsewhere.parts().join(".")))
            }
            None => error.suggest(&name.name, self.names(&name.database, true).unwrap_or_default()),
        })
    }

    /// `place` is where the statement names it.
    pub fn get(&self, name: &FullName, temporary: bool, place: Place) -> Result<Option<CatalogEntry>> {
        match self.external(&name.database.catalog).filter(|_| !temporary) {
            Some(external) => external.entry(name, place).map_err(|error| error.at(place)),
            None => Ok(self.entries.get(&(name.clone(), temporary)).cloned()),
        }
    }

    /// Whether a temporary entry has this name, and so hides any permanent one.
    pub fn has_temporary(&self, name: &FullName) -> bool {
        self.entries.contains_key(&(name.clone(), true))
    }

    /// Adds an entry in memory, or replaces one. As in Flink, a temporary one needs no database.
    pub fn put(&mut self, name: FullName, temporary: bool, mut entry: CatalogEntry) -> Result<()> {
        if let CatalogEntry::Table(table) = &mut entry {
            Arc::make_mut(table).path = Some(name.table_path());
        }
        if !temporary {
            self.require_database(&name.database)?;
        }
        self.entries.insert((name, temporary), entry);
        Ok(())
    }

    /// Drops an entry, or plans to if an external catalog keeps it.
    pub fn remove(&mut self, name: &FullName, temporary: bool) -> Result<()> {
        if temporary
            || !self.stage(&name.database.catalog, || Ok(CatalogChange::DropTable(name.table_path())))?
        {
            self.entries.remove(&(name.clone(), temporary));
        }
        Ok(())
    }

    /// The name of a catalog's default database, or an error if there is no such catalog.
    pub fn require_catalog(&self, name: &str) -> Result<&String> {
        let missing =
            || Error::invalid(format_args!("there is no catalog `{name}`")).suggest(name, self.catalogs());
        self.catalogs.get(name).ok_or_else(missing)
    }

    /// Refuses a database that does not exist, and suggests a name that does.
    pub fn require_database(&self, database: &Database) -> Result<()> {
        self.require_catalog(&database.catalog)?;
        // An external catalog makes its default database along with the first table there.
        if self
            .external(&database.catalog)
            .is_some_and(|external| external.view.default_database() == database.name)
        {
            return Ok(());
        }
        if self.has_database(database)? {
            return Ok(());
        }
        let known = self.databases(&database.catalog)?;
        Err(Error::invalid(format_args!("there is no database `{}`", database.name))
            .suggest(&database.name, &known))
    }

    /// Makes a database current, if it exists.
    pub fn use_database(&mut self, database: Database) -> Result<()> {
        self.require_database(&database)?;
        self.current = database;
        Ok(())
    }

    /// Makes a database current though it does not exist, so that the rest of a refused script can be checked.
    pub fn assume_current(&mut self, database: Database) {
        if !self.catalogs.contains_key(&database.catalog) {
            self.stand_in_for(&database.catalog);
        }
        self.databases.insert(database.clone());
        self.current = database;
    }

    /// Puts a catalog in memory in place of one that is missing or does not answer, for the same purpose.
    pub fn stand_in_for(&mut self, catalog: &str) {
        let name = self.catalogs.entry(catalog.into()).or_insert_with(|| "default".into()).clone();
        self.databases.insert(Database { catalog: catalog.into(), name });
        self.external.remove(catalog);
    }

    /// Makes a catalog's default database current, unless one of its databases is already.
    pub fn use_catalog(&mut self, name: &str) -> Result<()> {
        if self.current.catalog == name {
            return Ok(());
        }
        self.use_database(Database { catalog: name.into(), name: self.require_catalog(name)?.clone() })
    }

    /// Adds a catalog with its default database. It is in memory unless `external` is given.
    pub fn create_catalog(
        &mut self,
        name: &str,
        default_database: &str,
        external: Option<Arc<dyn ExternalCatalog>>,
        if_not_exists: bool,
    ) -> Result<()> {
        if self.catalogs.contains_key(name) {
            return exists_already("catalog", name, if_not_exists);
        }
        self.catalogs.insert(name.into(), default_database.into());
        self.databases.insert(Database { catalog: name.into(), name: default_database.into() });
        self.external.extend(external.map(|external| (name.into(), External::new(external))));
        Ok(())
    }

    /// Gives a catalog a new declaration, and what that opened. What it keeps in memory stays.
    pub fn redeclare(
        &mut self,
        name: &str,
        declaration: Declaration,
        default_database: &str,
        external: Option<Arc<dyn ExternalCatalog>>,
    ) -> Result<()> {
        self.declarations.insert(name.into(), declaration);
        self.catalogs.remove(name);
        self.create_catalog(name, default_database, external, false)
    }

    /// Adds an empty database, or plans to if its catalog is external.
    pub fn create_database(
        &mut self,
        database: Database,
        annotations: Annotations,
        if_not_exists: bool,
    ) -> Result<()> {
        self.require_catalog(&database.catalog)?;
        if self.has_database(&database)? {
            return exists_already("database", &database.name, if_not_exists);
        }
        if !self.stage(&database.catalog, || {
            Ok(CatalogChange::CreateDatabase(database.name.clone(), annotations))
        })? {
            self.databases.insert(database);
        }
        Ok(())
    }

    /// Forgets a catalog that is not in use. Its temporary entries stay, and an external one is not changed.
    pub fn drop_catalog(&mut self, name: &str, if_exists: bool) -> Result<()> {
        if !if_exists {
            self.require_catalog(name)?;
        }
        if self.current.catalog == name {
            return Err(Error::invalid(format_args!("the catalog `{name}` is in use")));
        }
        self.catalogs.remove(name);
        self.declarations.remove(name);
        self.external.remove(name);
        self.databases.retain(|database| database.catalog != name);
        self.entries.retain(|(entry, temporary), _| *temporary || entry.database.catalog != name);
        self.drop_functions(|database| database.catalog == name);
        Ok(())
    }

    /// Drops a database that is not in use. Without `cascade` it must have no permanent entries.
    pub fn drop_database(&mut self, database: &Database, if_exists: bool, cascade: bool) -> Result<()> {
        if !if_exists {
            self.require_database(database)?;
        }
        if self.current == *database {
            return Err(Error::invalid(format_args!("the database `{}` is in use", database.name)));
        }
        let is_inside = |(entry, temporary): &(FullName, bool)| !temporary && entry.database == *database;
        if !self.has_database(database)? {
            return Ok(());
        }
        let kept = self
            .external(&database.catalog)
            .map(|external| external.view.tables(&database.name))
            .transpose()?
            .unwrap_or_default();
        if !cascade
            && (!kept.is_empty() || self.entries.keys().any(is_inside) || self.has_functions(database))
        {
            return Err(Error::invalid(format_args!("the database `{}` is not empty", database.name))
                .with_hint("add CASCADE"));
        }
        kept.into_iter()
            .try_for_each(|name| self.remove(&FullName { database: database.clone(), name }, false))?;
        self.stage(&database.catalog, || Ok(CatalogChange::DropDatabase(database.name.clone())))?;
        self.databases.remove(database);
        self.entries.retain(|key, _| !is_inside(key));
        self.drop_functions(|other| other == database);
        Ok(())
    }
}

/// The error for creating what is there, unless that is `tolerated`, as by `IF NOT EXISTS`.
pub fn exists_already(what: &str, name: impl fmt::Display, tolerated: bool) -> Result<()> {
    if tolerated { Ok(()) } else { Err(Error::invalid(format_args!("the {what} `{name}` exists already"))) }
}

impl CatalogEntry {
    /// "table" or "view", for messages.
    pub fn noun(&self) -> &'static str {
        match self {
            CatalogEntry::Table(_) => "table",
            CatalogEntry::View(_) => "view",
        }
    }
}

impl Database {
    /// The database that `parts` name, which may leave out the catalog or both.
    pub fn of(parts: &[Name], from: &Database) -> Result<Database> {
        match parts {
            [] => Ok(from.clone()),
            [name] => Ok(Database { catalog: from.catalog.clone(), name: name.text.clone() }),
            [catalog, name] => Ok(Database { catalog: catalog.text.clone(), name: name.text.clone() }),
            [first, ..] => Err(Error::invalid("this name has too many parts").at(first.place)),
        }
    }
}

impl FullName {
    /// What a path names, seen from the database `from`. It need not exist.
    pub fn of(path: &Path, from: &Database) -> Result<FullName> {
        Ok(FullName {
            database: Database::of(&path.0[..path.0.len() - 1], from)?,
            name: path.last().text.clone(),
        })
    }

    /// The names of the catalog, the database and the entry.
    pub fn parts(&self) -> Vec<String> {
        vec![self.database.catalog.clone(), self.database.name.clone(), self.name.clone()]
    }
}

/// Leaves out the default catalog and database.
impl fmt::Display for FullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let skipped = match (&*self.database.catalog, &*self.database.name) {
            (DEFAULT_CATALOG, DEFAULT_DATABASE) => 2,
            (DEFAULT_CATALOG, _) => 1,
            _ => 0,
        };
        f.write_str(&self.parts()[skipped..].join("."))
    }
}
