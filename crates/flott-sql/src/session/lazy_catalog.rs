//! An external catalog of a restored session. One whose service is down must not keep the others from use.

use std::sync::{Arc, OnceLock};

use flott_runtime::Result;
use flott_table::catalog::{CatalogChange, CatalogTable, ExternalCatalog, Procedure, TablePath};
use flott_table::connector::{Connector, TableDefinition, TableEditor, TableSink, TableSource};
use flott_table::types::Value;

type Open = dyn Fn() -> Result<Arc<dyn ExternalCatalog>> + Send + Sync;

/// It is opened when it is first used, and tried again at each use until that works.
#[derive(Clone)]
pub(super) struct LazyCatalog {
    default_database: String,
    open: Arc<Open>,
    opened: Arc<OnceLock<Arc<dyn ExternalCatalog>>>,
}

impl LazyCatalog {
    pub(super) fn new(
        default_database: &str,
        open: impl Fn() -> Result<Arc<dyn ExternalCatalog>> + Send + Sync + 'static,
    ) -> Self {
        Self { default_database: default_database.to_owned(), open: Arc::new(open), opened: Arc::default() }
    }

    fn get(&self) -> Result<&dyn ExternalCatalog> {
        if let Some(opened) = self.opened.get() {
            return Ok(&**opened);
        }
        let opened = (self.open)()?;
        Ok(&**self.opened.get_or_init(|| opened))
    }
}

impl Connector for LazyCatalog {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        self.get()?.source(table)
    }

    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        self.get()?.sink(table)
    }

    fn editor(&self, table: &TableDefinition) -> Result<Arc<dyn TableEditor>> {
        self.get()?.editor(table)
    }

    fn partitions(&self, table: &TableDefinition) -> Result<Vec<Vec<(String, String)>>> {
        self.get()?.partitions(table)
    }

    fn default_values(&self, table: &TableDefinition, columns: &[usize]) -> Result<Vec<Option<Value>>> {
        self.get()?.default_values(table, columns)
    }
}

impl ExternalCatalog for LazyCatalog {
    fn default_database(&self) -> &str {
        &self.default_database
    }

    fn databases(&self) -> Result<Vec<String>> {
        self.get()?.databases()
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.get()?.tables(database)
    }

    fn has_database(&self, name: &str) -> Result<bool> {
        self.get()?.has_database(name)
    }

    fn views(&self, database: &str) -> Result<Vec<String>> {
        self.get()?.views(database)
    }

    fn keeps_definitions(&self) -> Result<bool> {
        self.get()?.keeps_definitions()
    }

    fn table(&self, path: &TablePath) -> Result<Option<CatalogTable>> {
        self.get()?.table(path)
    }

    fn apply(&self, change: &CatalogChange) -> Result<()> {
        self.get()?.apply(change)
    }

    fn sandbox(&self) -> Arc<dyn ExternalCatalog> {
        let real = self.clone();
        Arc::new(Self::new(&self.default_database, move || Ok(real.get()?.sandbox())))
    }

    fn procedures(&self) -> Vec<Procedure> {
        self.get().map(ExternalCatalog::procedures).unwrap_or_default()
    }
}
