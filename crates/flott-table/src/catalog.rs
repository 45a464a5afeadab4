//! Catalogs that keep their tables outside the session.
//!
//! [`Connector::catalog`] opens one for `CREATE CATALOG`. It is itself the connector of its tables, whose options
//! name it in [`SOURCE_CATALOG`], so that they hold none of its secrets and `LIKE` can copy them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use flott_runtime::Result;

use crate::connector::Connector;
use crate::types::{Field, Schema, Type, Value};

/// The option that names the session's catalog which a table belongs to.
pub const SOURCE_CATALOG: &str = "src-catalog";

/// A catalog outside the session. Its calls block.
pub trait ExternalCatalog: Connector {
    /// The database that `USE CATALOG` makes current. It need not exist.
    fn default_database(&self) -> &str;

    /// The names of its databases.
    fn databases(&self) -> Result<Vec<String>>;

    /// Whether it has a database that goes by this name.
    fn has_database(&self, name: &str) -> Result<bool> {
        Ok(self.databases()?.iter().any(|known| known == name))
    }

    /// The names of the tables and views in a database.
    fn tables(&self, database: &str) -> Result<Vec<String>>;

    /// The names of the views alone.
    fn views(&self, _database: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Whether it keeps views, a table's [`Declared`] parts and a list of its partitions.
    fn keeps_definitions(&self) -> Result<bool> {
        Ok(false)
    }

    /// The table, if there is one.
    fn table(&self, path: &TablePath) -> Result<Option<CatalogTable>>;

    /// Makes a change.
    fn apply(&self, change: &CatalogChange) -> Result<()>;

    /// A view of this catalog that keeps its changes in memory, for checking a script before it runs.
    fn sandbox(&self) -> Arc<dyn ExternalCatalog>;

    /// What `CALL` can run.
    fn procedures(&self) -> Vec<Procedure>;
}

/// A table's name within its catalog.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TablePath {
    /// Its database.
    pub database: String,
    /// Its own name.
    pub name: String,
}

impl fmt::Display for TablePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.name)
    }
}

/// What a catalog keeps of a table or a view.
#[derive(Clone, Debug, Default)]
pub struct CatalogTable {
    /// Its columns.
    pub schema: Schema,
    /// By the names of the columns that have one.
    pub column_comments: BTreeMap<String, String>,
    /// Positions in `schema`.
    pub primary_key: Vec<usize>,
    /// Positions in `schema`.
    pub partition_keys: Vec<usize>,
    /// The table's `COMMENT`.
    pub comment: Option<String>,
    /// Its `WITH` options.
    pub options: BTreeMap<String, String>,
    /// Empty unless the catalog [keeps definitions](ExternalCatalog::keeps_definitions).
    pub declared: Declared,
}

/// The parts of a definition that say nothing of how rows are stored. Expressions and queries are SQL.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declared {
    /// The columns that are not physical, by their names.
    pub columns: BTreeMap<String, DerivedColumn>,
    /// Its column, its expression and the type of that.
    pub watermark: Option<(String, String, Type)>,
    /// The name of the primary key's constraint.
    pub key_name: Option<String>,
    /// `DISTRIBUTED BY`.
    pub distribution: Option<CatalogDistribution>,
    /// Makes it a view.
    pub query: Option<ViewQuery>,
}

/// A column that is not physical.
#[derive(Clone, Debug, PartialEq)]
pub enum DerivedColumn {
    /// The expression after `AS`.
    Computed(String),
    /// `METADATA`.
    Metadata {
        /// What follows `FROM`.
        key: Option<String>,
        /// Whether it says `VIRTUAL`.
        is_virtual: bool,
    },
}

/// `DISTRIBUTED BY`.
#[derive(Clone, Debug, PartialEq)]
pub struct CatalogDistribution {
    /// `HASH` or `RANGE`.
    pub algorithm: Option<&'static str>,
    /// The names of its columns.
    pub columns: Vec<String>,
    /// What follows `INTO`.
    pub buckets: Option<u32>,
}

/// A view's query. Its columns are the view's, by their positions.
#[derive(Clone, Debug, PartialEq)]
pub struct ViewQuery {
    /// As it was written.
    pub original: String,
    /// With whole names, so that it means the same in any database.
    pub expanded: String,
}

/// What a statement says of a new database or a new partition. Most catalogs keep none of it.
#[derive(Clone, Debug, Default)]
pub struct Annotations {
    /// Its `COMMENT`.
    pub comment: Option<String>,
    /// Its `WITH` options.
    pub options: BTreeMap<String, String>,
}

/// What a statement does to a catalog. The session has checked what exists and what does not.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a statement makes only a few")]
pub enum CatalogChange {
    /// Adds a database.
    CreateDatabase(String, Annotations),
    /// Removes a database that has no tables.
    DropDatabase(String),
    /// Adds a table.
    CreateTable(TablePath, CatalogTable),
    /// Removes a table and its rows.
    DropTable(TablePath),
    /// Gives a table another name in its database.
    RenameTable(TablePath, String),
    /// Changes a table's columns or options.
    AlterTable {
        /// Which table.
        path: TablePath,
        /// The table as the statement found it.
        before: Box<CatalogTable>,
        /// The table as it is to be.
        after: Box<CatalogTable>,
        /// The old and the new name of a column that is renamed.
        renamed_column: Option<(String, String)>,
    },
    /// Lists partitions or removes them, in a catalog that keeps definitions. The session has not looked for them.
    Partitions {
        /// Which table.
        path: TablePath,
        /// Each with a text for each partition column.
        partitions: Vec<(Vec<String>, Annotations)>,
        /// Whether it is `ADD PARTITION`.
        adds: bool,
        /// Whether it is an error to add one that exists, or to remove one that does not.
        may_fail: bool,
    },
}

type Body = dyn Fn(&[Value]) -> Result<Vec<Value>> + Send + Sync;

/// An action on a catalog that gives one row.
#[derive(Clone)]
pub struct Procedure {
    /// Its name in the database `system`.
    pub name: &'static str,
    /// Those that admit `NULL` may be left out.
    pub parameters: Vec<Field>,
    /// The columns of its row.
    pub result: Schema,
    /// Takes a value for each parameter.
    pub body: Arc<Body>,
}
