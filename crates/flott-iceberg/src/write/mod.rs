//! The sink.
//!
//! Rows are routed by partition, or by key where there is one partition. Each writer turns its share into data and
//! delete files, which it closes at a checkpoint. Process 0 then commits all of them as one snapshot.

mod columns;
mod committed;
mod committer;
mod deletion_vector;
mod file;
mod folder;
mod format;
mod keys;
mod mark;
mod options;
mod parquet_schema;
mod partitioned;
mod partitions;
mod sink;
mod statistics;
mod stream;
mod target;
mod writer;

use std::sync::Arc;

use flott_runtime::{Result, Route};
use flott_table::ChangeBatch;
use flott_table::connector::{ChangelogMode, TableDefinition, TableSink, TableWriter, WriteRequest};

pub(crate) use self::folder::Folder;
pub(crate) use self::format::{DELETED_FILE_ID, FileFormat, ROW_POSITION_ID};
use self::keys::Replacing;
pub(crate) use self::options::WriteOptions;
pub(crate) use self::partitioned::PartitionedFiles;
use self::sink::{RunningSink, SharedSink};
pub use self::stream::IcebergSink;
use self::target::{Request, Target};
use crate::TableLoader;

/// A table as SQL writes it.
pub(crate) fn table_sink(loader: TableLoader, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
    let key = table.primary_key.iter().map(|&column| table.schema[column].name.clone()).collect();
    let request = Request { schema: table.schema.clone(), key, options: WriteOptions::read(&table.options)? };
    Ok(Arc::new(PlannedSink::new(loader, request)?))
}

/// A request that fits the table as it is when the job is planned, or as it will be created.
struct PlannedSink {
    loader: TableLoader,
    request: Request,
    target: Target,
}

impl PlannedSink {
    fn new(loader: TableLoader, request: Request) -> Result<Self> {
        Ok(Self { target: Target::new(loader.load()?, &request)?, loader, request })
    }
}

impl TableSink for PlannedSink {
    fn changelog_mode(&self, produced: ChangelogMode) -> ChangelogMode {
        match &self.target.key {
            None => ChangelogMode::Append,
            _ if produced == ChangelogMode::Append => produced,
            // The planner can make upserts only by a key that it knows.
            _ if self.request.key.is_empty() => ChangelogMode::Retract,
            Some(key) if key.replacing == Replacing::Upserts => ChangelogMode::Upsert,
            Some(_) => produced,
        }
    }

    fn needs_old_rows(&self) -> bool {
        self.target.partition_column_outside_key().is_some()
    }

    fn deletes_by_key(&self) -> bool {
        self.target.key.is_some() && !self.needs_old_rows()
    }

    fn writer(&self, insert: WriteRequest) -> Result<TableWriter> {
        let mut request = self.request.clone();
        request.options.overwrite |= insert.overwrite;
        let parallelism = request.options.parallelism;
        let shared = Arc::new(SharedSink::new(self.loader.clone(), request));
        let mut writer = TableWriter::new("iceberg", RunningSink(Arc::clone(&shared)), parallelism);
        let route = move |batch: &ChangeBatch, groups| shared.routing_target()?.route(batch, groups);
        writer.route = self.target.is_routed().then(|| Route::Split(Arc::new(route)));
        Ok(writer)
    }
}
