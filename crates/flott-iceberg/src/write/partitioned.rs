//! Data files for rows of any partition, written with no job.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use flott_runtime::Result;
use flott_table::ChangeBatch;
use itertools::Itertools;

use super::partitions::{self, Partitioner, StoredPartition};
use super::target::rows_of;
use super::{FileFormat, Folder};
use crate::Table;
use crate::commit::NewFiles;
use crate::partitioning::partition_types;

/// Past so many open files, or so much memory in them, all are ended.
const OPEN_FILES: usize = 100;
const MEMORY_BYTES: usize = 256 << 20;

/// Removes its files when it is dropped unfinished.
pub(crate) struct PartitionedFiles {
    table: Table,
    format: Arc<FileFormat>,
    partitioner: Partitioner,
    folders: HashMap<StoredPartition, Folder>,
    open: Vec<StoredPartition>,
}

impl PartitionedFiles {
    pub(crate) fn new(table: &Table, format: &Arc<FileFormat>) -> Result<Self> {
        let partitioner = Partitioner::new(table.default_spec(), &format.data.fields)?;
        Ok(Self {
            table: table.clone(),
            format: Arc::clone(format),
            partitioner,
            folders: HashMap::new(),
            open: Vec::new(),
        })
    }

    /// Takes what [`FileFormat::stage`] gives.
    pub(crate) fn write(&mut self, arrays: Vec<ArrayRef>) -> Result<()> {
        let (values, rows) = (self.partitioner.values(&arrays)?, arrays.first().map_or(0, Array::len));
        let (batch, spec) = (ChangeBatch::inserts(arrays, rows), self.table.default_spec());
        for (partition, rows) in
            (0..rows as u32).into_group_map_by(|&row| partitions::stored(&values, row as usize))
        {
            let memory: usize = self
                .open
                .iter()
                .filter_map(|open| Some(self.folders.get(open)?.open.as_ref()?.memory()))
                .sum();
            if self.open.len() > OPEN_FILES || memory > MEMORY_BYTES {
                self.open
                    .drain(..)
                    .try_for_each(|open| self.folders.get_mut(&open).map_or(Ok(()), Folder::end_data_file))?;
            }
            let path = self.format.folder_of(
                spec,
                &partitions::typed(&partition, &partition_types(&self.table.metadata, spec))?,
            );
            let folder = self
                .folders
                .entry(partition.clone())
                .or_insert_with(|| Folder::new(&self.format, &self.table.storage, path));
            self.open.extend(folder.open.is_none().then_some(partition));
            folder.write(rows_of(&batch, rows)?.into_columns())?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<NewFiles> {
        let (spec, mut files) = (self.table.default_spec(), Vec::new());
        for (partition, folder) in self.folders {
            let partition = partitions::typed(&partition, &partition_types(&self.table.metadata, spec))?;
            files.extend(folder.finish()?.iter().map(|file| file.entry(partition.clone())));
        }
        Ok(Some((spec.spec_id(), files)).filter(|(_, files)| !files.is_empty()).into_iter().collect())
    }
}
