//! A table as SQL reads it, and `iceberg_scan`.

use std::sync::Arc;

use flott_runtime::Result;
use flott_table::connector::{
    ChangelogMode, Connector, Scan, ScanRequest, SourceFunction, TableDefinition, TableSource,
};
use iceberg::spec::Transform;

use super::metadata_table::{MetadataScan, MetadataTable};
use super::options::ReadOptions;
use super::query::{Declared, Query};
use super::source::TableScan;
use crate::TableLoader;

/// Asks `table` for every read option. Its columns are matched to the Iceberg table's by name when it is read.
pub(crate) fn source(loader: TableLoader, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
    let options = ReadOptions::parse(&table.options, &table.settings)?;
    let declared = Declared {
        loader,
        options,
        schema: table.schema.clone(),
        partition_keys: table.partition_keys.clone(),
    };
    Ok(match MetadataTable::named_in(&table.options)? {
        Some(which) => Arc::new(MetadataScan::new(which, declared)?),
        None => Arc::new(declared),
    })
}

impl TableSource for Declared {
    fn is_bounded(&self) -> bool {
        self.options.monitor_interval.is_none()
    }

    fn changelog_mode(&self) -> ChangelogMode {
        if self.options.changelog { ChangelogMode::Retract } else { ChangelogMode::Append }
    }

    fn scan(&self, request: ScanRequest) -> Result<Scan> {
        Ok(Scan::new(TableScan::new(Query::new(self.clone(), request)), self.options.parallelism))
    }
}

/// The table function `iceberg_scan('folder or metadata file')`, which needs no catalog.
///
/// Register it with a session as the connector [`IcebergScan::NAME`].
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct IcebergScan;

impl IcebergScan {
    /// The function's name.
    pub const NAME: &str = "iceberg_scan";

    fn loader(table: &TableDefinition) -> Result<TableLoader> {
        TableLoader::at(table.options.required("path")?, &table.settings)
    }
}

impl Connector for IcebergScan {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        source(Self::loader(table)?, table)
    }

    fn function(&self) -> Option<&dyn SourceFunction> {
        Some(self)
    }
}

impl SourceFunction for IcebergScan {
    fn describe(&self, table: &mut TableDefinition) -> Result<Vec<(String, String)>> {
        let loaded = Self::loader(table)?.load()?;
        if let Some(which) = MetadataTable::named_in(&table.options)? {
            table.schema = which.schema(&loaded.metadata)?;
            return Ok(Vec::new());
        }
        table.schema = loaded.schema()?;
        let spec = loaded.default_spec().fields();
        let is_key =
            |id| spec.iter().any(|field| field.source_id == id && field.transform == Transform::Identity);
        let columns = loaded.metadata.current_schema().as_struct().fields().iter().enumerate();
        table.partition_keys =
            columns.filter(|(_, field)| is_key(field.id)).map(|(position, _)| position).collect();
        Ok(Vec::new())
    }
}
