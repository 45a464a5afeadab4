//! The Hive catalog for flott's SQL jobs.
//!
//! A metastore holds two kinds of table. One of any connector is only a definition, which is stored in the table's
//! properties as Flink stores it. A Hive table has files, and is read and written by the `filesystem` connector with
//! the partitions that the metastore lists.
//!
//! ```no_run
//! let mut session = flott_sql::Session::new();
//! session.register_connector(flott_hive::Hive::NAME, flott_hive::Hive::default());
//! let rows = session.query(
//!     "CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = '/etc/hive/conf');
//!      SELECT COUNT(*) FROM hive.shop.orders WHERE dt = '2024-03-05'",
//! )?;
//! println!("{:?}", rows.text());
//! # Ok::<(), flott_sql::Error>(())
//! ```

mod catalog;
mod files;
mod flink_table;
mod hive_table;
mod storage_format;
mod store;
mod types;

use std::sync::Arc;

use flott_runtime::{Error, Result, Settings};
use flott_table::TableOptions;
use flott_table::catalog::ExternalCatalog;
use flott_table::connector::{Connector, TableDefinition, TableSink, TableSource};

/// The catalog type `hive`. Register it with a SQL session as [`Hive::NAME`].
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Hive;

impl Hive {
    /// What a catalog's `'type'` calls it, and the `'connector'` of the tables that have files.
    pub const NAME: &str = "hive";
}

fn outside_its_catalog() -> Error {
    Error::invalid(
        "a table with 'connector' = 'hive' must be a permanent one in a catalog of 'type' = 'hive'",
    )
}

impl Connector for Hive {
    fn source(&self, _: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        Err(outside_its_catalog())
    }

    fn sink(&self, _: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        Err(outside_its_catalog())
    }

    fn catalog(
        &self,
        name: &str,
        options: &TableOptions,
        _: &Settings,
    ) -> Option<Result<Arc<dyn ExternalCatalog>>> {
        Some(catalog::HiveCatalog::open(name, options).map(|catalog| Arc::new(catalog) as _))
    }
}
