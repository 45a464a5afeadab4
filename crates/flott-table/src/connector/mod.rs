//! Connectors: where a table's rows come from, and where they go.
//!
//! A [`Connector`] reads a table's options and gives a [`TableSource`] or a [`TableSink`]. A simple one makes these
//! of a [`SimpleSource`] or a [`SimpleSink`], and needs no more.
//!
//! One that prunes, has metadata or commits implements them itself. They tell the planner what they can do. Asked for
//! what a query needs, they give a [`Scan`] or a [`TableWriter`], which holds a source or a sink of the runtime.
//! Nothing does I/O before that is run.

mod batcher;
mod edit;
mod lookup;
mod predicate;
mod scan;
mod simple;
mod state;
mod statistics;
mod to_rows;
mod writer;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::array::BooleanArray;
use flott_files::FileSystem;
use flott_runtime::{Error, Result, Settings};

pub use self::batcher::RowBatcher;
pub use self::edit::{RowEdit, RowFunction, TableEditor};
pub use self::lookup::{LookupAnswer, LookupCacheOptions, LookupReader, LookupRequest, LookupSource};
pub use self::predicate::{Predicate, Test};
pub use self::scan::{AnyScanSource, Scan, ScanReader, ScanSource, SplitHook};
pub use self::simple::{SimpleSink, SimpleSource};
pub use self::state::ConnectorState;
pub use self::statistics::{ColumnStatistics, TableStatistics, ordinal, spread};
pub use self::to_rows::ToRows;
pub use self::writer::{AnySink, RowConversion, TableWriter, TableWriterInstance};
use crate::catalog::{ExternalCatalog, SOURCE_CATALOG, TablePath};
use crate::types::{Field, Parts, Schema, Value};
use crate::{ChangeBatch, TableOptions};

/// Which kinds of row a stream of changes has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ChangelogMode {
    /// `+I` alone.
    Append,
    /// `+I`, `+U` and `-D`: a row replaces or removes the one with its key.
    Upsert,
    /// All four kinds: a row is taken back before it is replaced.
    Retract,
}

/// A table as its connector sees it.
#[derive(Debug, Default)]
pub struct TableDefinition {
    /// The table's name, for messages.
    pub name: String,
    /// Its database and its own name, if the session has it in a catalog.
    pub path: Option<TablePath>,
    /// Its physical columns.
    pub schema: Schema,
    /// The positions in `schema` of the columns of `PARTITIONED BY`, in that clause's order.
    pub partition_keys: Vec<usize>,
    /// The positions in `schema` of the primary key's columns; none without a key.
    pub primary_key: Vec<usize>,
    /// Its `WITH` options. Their `finish` is the caller's to call, after the connector has read them.
    pub options: TableOptions,
    /// The settings of the statement that uses the table.
    pub settings: Settings,
    /// Whether that statement runs in batch mode.
    pub batch: bool,
}

impl TableDefinition {
    /// Reaches files with the statement's settings.
    pub fn file_system(&self) -> FileSystem {
        FileSystem::new(&self.settings)
    }

    /// The value of an option such as `sink.parallelism`.
    pub fn parallelism(&self, key: &str) -> Result<Option<usize>> {
        Ok(self.options.number::<NonZeroUsize>(key)?.map(usize::from))
    }

    fn lacks(&self, role: &str) -> Error {
        let connector = self.options.get("connector").unwrap_or_default();
        Error::invalid(format_args!("the connector '{connector}' cannot be used as a {role}"))
    }
}

/// One value of the option `connector`. It asks for every option that it supports, set or not.
pub trait Connector: Send + Sync {
    /// The table as something to read.
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        Err(table.lacks("source"))
    }

    /// The table as something to write.
    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        Err(table.lacks("sink"))
    }

    /// The table as something that `UPDATE`, `DELETE` and `TRUNCATE TABLE` change.
    fn editor(&self, table: &TableDefinition) -> Result<Arc<dyn TableEditor>> {
        let connector = table.options.get("connector").unwrap_or_default();
        Err(Error::unsupported(format_args!(
            "UPDATE, DELETE and TRUNCATE TABLE are not supported by the connector '{connector}'"
        )))
    }

    /// The partitions that the table has, each as its columns with their values. This may do I/O.
    fn partitions(&self, _table: &TableDefinition) -> Result<Vec<Vec<(String, String)>>> {
        Ok(Vec::new())
    }

    /// What the table stores in these physical columns if an `INSERT` leaves them out, where that is not `NULL`.
    /// This may do I/O.
    fn default_values(&self, _table: &TableDefinition, columns: &[usize]) -> Result<Vec<Option<Value>>> {
        Ok(vec![None; columns.len()])
    }

    /// Makes the connector's name a table function, as in `FROM name('path', some_option => 'value')`.
    fn function(&self) -> Option<&dyn SourceFunction> {
        None
    }

    /// Makes the connector's name a `type` of `CREATE CATALOG`, and opens the catalog of this name, with no I/O.
    fn catalog(
        &self,
        _name: &str,
        _options: &TableOptions,
        _settings: &Settings,
    ) -> Option<Result<Arc<dyn ExternalCatalog>>> {
        None
    }
}

/// Finds the columns of a table that is named by its options alone.
pub trait SourceFunction {
    /// The option that its first argument is.
    fn subject(&self) -> &'static str {
        "path"
    }

    /// The arguments that are no options of the table.
    fn own_arguments(&self) -> &'static [&'static str] {
        &[]
    }

    /// Fills in the columns and keys, and gives defaults for options. This does I/O.
    fn describe(&self, table: &mut TableDefinition) -> Result<Vec<(String, String)>>;
}

/// A table that can be read.
pub trait TableSource: Send + Sync {
    /// Whether its rows come to an end by themselves.
    fn is_bounded(&self) -> bool;

    /// The kinds of row that it gives.
    fn changelog_mode(&self) -> ChangelogMode {
        ChangelogMode::Append
    }

    /// Whether two scans give the same rows, as they do unless the table makes them up.
    fn is_repeatable(&self) -> bool {
        true
    }

    /// What `METADATA` columns can read, by key.
    fn metadata(&self) -> Vec<Field> {
        Vec::new()
    }

    /// A source of exactly the requested columns.
    fn scan(&self, request: ScanRequest) -> Result<Scan>;

    /// Makes a lookup join ask the table for each key, and not read it once.
    fn lookup(&self) -> Option<Arc<dyn LookupSource>> {
        None
    }
}

/// Says for each row of partition values, in the order of `PARTITIONED BY`, whether the query needs it.
pub type PartitionFilter = Arc<dyn Fn(&ChangeBatch) -> Result<BooleanArray> + Send + Sync>;

/// What a query needs from a table. A source may leave out the rows that the filters and the limit allow it
/// to, or not: the query applies them again.
#[derive(Clone, Default)]
pub struct ScanRequest {
    /// The columns to give, in order: positions in the physical columns followed by [`TableSource::metadata`].
    pub columns: Vec<usize>,
    /// What is read of those columns, by the same positions. A source may leave the rest `NULL`.
    pub parts: Parts,
    /// Conditions on physical columns that every needed row meets.
    pub filters: Vec<Predicate>,
    /// The query's conditions that use only partition columns.
    pub partition_filter: Option<PartitionFilter>,
    /// The query needs no more rows than this, and any will do.
    pub limit: Option<u64>,
    /// Whether the order of the rows can change the result, as with watermarks or a first row per key.
    pub ordered: bool,
}

/// A table that can be written.
pub trait TableSink: Send + Sync {
    /// The kinds of row to give it, if the query by nature makes those of `produced`.
    fn changelog_mode(&self, produced: ChangelogMode) -> ChangelogMode;

    /// Whether an update must come with the row that it replaces, because the key alone does not find that.
    fn needs_old_rows(&self) -> bool {
        false
    }

    /// Whether a row that is taken back is found by its key, whatever its other values are.
    fn deletes_by_key(&self) -> bool {
        false
    }

    /// What `METADATA` columns can write, by key.
    fn metadata(&self) -> Vec<Field> {
        Vec::new()
    }

    /// A sink of rows that have the physical columns, and after them the requested metadata.
    fn writer(&self, request: WriteRequest) -> Result<TableWriter>;
}

/// What an `INSERT` asks of a table.
#[derive(Clone, Debug, Default)]
pub struct WriteRequest {
    /// Whether the rows replace the table, or the partitions that they fall in.
    pub overwrite: bool,
    /// The columns and values of `PARTITION (…)`. The rows have these columns too.
    pub static_partitions: Vec<(String, String)>,
    /// Positions in [`TableSink::metadata`].
    pub metadata: Vec<usize>,
}

impl WriteRequest {
    /// Fails on `INSERT OVERWRITE`, for a connector that cannot replace rows.
    pub fn refuse_overwrite(&self, connector: &str) -> Result<()> {
        if self.overwrite {
            return Err(Error::invalid(format_args!(
                "the connector '{connector}' does not support INSERT OVERWRITE"
            )));
        }
        Ok(())
    }
}

/// The connectors that tables can name.
#[derive(Clone, Default)]
pub struct Connectors {
    named: BTreeMap<String, Arc<dyn Connector>>,
    catalogs: BTreeMap<String, Arc<dyn ExternalCatalog>>,
}

impl Connectors {
    /// Adds a connector, in place of any of that name.
    pub fn register(&mut self, name: &str, connector: impl Connector + 'static) {
        self.named.insert(name.to_owned(), Arc::new(connector));
    }

    /// The same connectors, with these catalogs for the tables that name one.
    pub fn with_catalogs(
        &self,
        catalogs: impl IntoIterator<Item = (String, Arc<dyn ExternalCatalog>)>,
    ) -> Self {
        Self { named: self.named.clone(), catalogs: catalogs.into_iter().collect() }
    }

    /// The connector of this name.
    pub fn get(&self, name: &str) -> Option<&dyn Connector> {
        self.named.get(name).map(Arc::as_ref)
    }

    /// The names of all, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.named.keys().map(String::as_str)
    }

    /// The table function of this name, if a connector is one.
    pub fn function(&self, name: &str) -> Option<&dyn SourceFunction> {
        self.get(name)?.function()
    }

    /// The connector that a table's options name.
    pub fn of(&self, table: &TableDefinition) -> Result<&dyn Connector> {
        let name = table.options.required("connector")?;
        if let Some(catalog) = table.options.get(SOURCE_CATALOG) {
            let found = self.catalogs.get(catalog).map(|catalog| &**catalog as &dyn Connector);
            return found.ok_or_else(|| Error::invalid(format_args!("its catalog `{catalog}` is gone")));
        }
        self.get(name).ok_or_else(|| {
            let known = itertools::join(self.names(), ", ");
            Error::unsupported(format_args!("the connector '{name}' is not supported; use one of {known}"))
        })
    }
}
