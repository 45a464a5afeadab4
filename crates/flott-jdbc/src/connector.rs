//! `'connector' = 'jdbc'`.

use std::sync::Arc;

use flott_database::Database;
use flott_runtime::{Result, Settings};
use flott_table::TableOptions;
use flott_table::catalog::ExternalCatalog;
use flott_table::connector::{
    Connector, LookupSource, Scan, ScanRequest, SourceFunction, TableDefinition, TableEditor, TableSink,
    TableSource,
};

use crate::catalog::JdbcCatalog;
use crate::edit::JdbcEditor;
use crate::lookup::JdbcLookup;
use crate::scan::{JdbcScan, ScanOptions};
use crate::sink::JdbcTableSink;
use crate::table::{JdbcTable, database_of, schema_of};

/// The connector `jdbc`, and the catalogs of that type.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Jdbc;

impl Jdbc {
    /// What `'connector'` and `'type'` call it.
    pub const NAME: &str = "jdbc";
}

impl Connector for Jdbc {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        Ok(open(database_of(&table.options, "url")?, table)?.0)
    }

    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        Ok(open(database_of(&table.options, "url")?, table)?.1)
    }

    fn editor(&self, table: &TableDefinition) -> Result<Arc<dyn TableEditor>> {
        Ok(open(database_of(&table.options, "url")?, table)?.2)
    }

    fn function(&self) -> Option<&dyn SourceFunction> {
        Some(self)
    }

    fn catalog(
        &self,
        name: &str,
        options: &TableOptions,
        _: &Settings,
    ) -> Option<Result<Arc<dyn ExternalCatalog>>> {
        Some(JdbcCatalog::open(name, options).map(|catalog| Arc::new(catalog) as _))
    }
}

impl SourceFunction for Jdbc {
    fn subject(&self) -> &'static str {
        "table-name"
    }

    fn describe(&self, table: &mut TableDefinition) -> Result<Vec<(String, String)>> {
        let found = JdbcTable::new(database_of(&table.options, "url")?, table)?.describe()?;
        (table.schema, table.primary_key) = (schema_of(&found), found.primary_key);
        Ok(Vec::new())
    }
}

type Roles = (Arc<dyn TableSource>, Arc<dyn TableSink>, Arc<dyn TableEditor>);

/// The table in each role, since it may have the options of any. This does no I/O.
pub(crate) fn open(database: Database, definition: &TableDefinition) -> Result<Roles> {
    let (table, options) = (Arc::new(JdbcTable::new(database, definition)?), &definition.options);
    // The URL decides.
    options.get("driver");
    let lookup = Arc::new(JdbcLookup::new(&table, options)?);
    let sink = Arc::new(JdbcTableSink::new(&table, definition)?);
    let scan = ScanOptions::read(definition)?;
    let editor = Arc::new(JdbcEditor { table: Arc::clone(&table), scan: scan.clone() });
    Ok((Arc::new(JdbcSource { scan, table, lookup }), sink, editor))
}

struct JdbcSource {
    table: Arc<JdbcTable>,
    scan: ScanOptions,
    lookup: Arc<JdbcLookup>,
}

impl TableSource for JdbcSource {
    fn is_bounded(&self) -> bool {
        true
    }

    fn scan(&self, request: ScanRequest) -> Result<Scan> {
        Ok(Scan::new(JdbcScan::new(&self.table, &self.scan, request), self.scan.parallelism))
    }

    fn lookup(&self) -> Option<Arc<dyn LookupSource>> {
        Some(self.lookup.clone())
    }
}
