//! Writes a table's rows into rolling files, a folder for each partition.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::UInt32Array;
use arrow::row::{RowConverter, SortField};
use flott_files::{
    Compaction, Encoder, FileStatus, InputFile, OutputFile, PartFormat, PendingFile, RollingSink,
    RollingWriter,
};
use flott_runtime::{
    Clock, Commit, EarlierOutput, Endpoint, Error, RestoredCommit, Result, Sink, SinkIdentity, SinkWriter,
    Task, log,
};
use hashbrown::HashMap;
use itertools::{Either, Itertools};
use serde::{Deserialize, Serialize};

use super::FileTable;
use super::registry::AppendCheck;
use flott_formats::FileEncoder;
use flott_table::ChangeBatch;
use flott_table::connector::{ChangelogMode, TableSink, TableWriter, WriteRequest};

/// A file's size is checked between slices of a batch, so a slice should be a small part of a file.
const PART_BYTES_PER_SLICE_ROW: u64 = 1024;

impl TableSink for FileTable {
    fn changelog_mode(&self, _produced: ChangelogMode) -> ChangelogMode {
        self.format.changelog_mode()
    }

    fn writer(&self, request: WriteRequest) -> Result<TableWriter> {
        if request.overwrite && !self.batch {
            return Err(Error::invalid(
                "INSERT OVERWRITE needs batch mode: SET 'execution.runtime-mode' = 'batch'",
            ));
        }
        self.partitioning.check_types()?;
        self.format.file_encoder()?;
        let parts =
            Self { compaction: self.compaction.clone().filter(|_| !request.overwrite), ..self.clone() };
        let files =
            RollingSink::new(self.file_system.clone(), self.path.clone(), parts, self.rolling.clone());
        let emptied = self.emptied_partition(&request)?;
        let sink = FileSink { table: self.clone(), files, overwrite: request.overwrite, emptied };
        Ok(TableWriter::new("filesystem", sink, self.sink_parallelism))
    }
}

impl FileTable {
    /// The rows of each partition, in their order.
    fn rows_by_partition(&self, batch: &ChangeBatch) -> arrow::error::Result<Vec<Vec<u32>>> {
        let keys = batch.project(&self.partitioning.keys);
        let fields = keys.columns().iter().map(|column| SortField::new(column.data_type().clone()));
        let keys = RowConverter::new(fields.collect())?.convert_columns(keys.columns())?;
        let mut partitions = HashMap::<_, Vec<u32>>::new();
        for (row, key) in (0..).zip(&keys) {
            partitions.entry(key).or_default().push(row);
        }
        Ok(partitions.into_values().collect())
    }
}

impl PartFormat for FileTable {
    type Record = ChangeBatch;
    type Encoder = PartEncoder;

    fn encoder(&self) -> Result<PartEncoder> {
        self.format.file_encoder().map(PartEncoder)
    }

    fn compaction(&self) -> Option<Compaction> {
        self.compaction.clone()
    }

    fn merge(&self, files: &[InputFile], out: &mut dyn OutputFile) -> Result<()> {
        self.format.merge(files, out)
    }

    fn route(
        &self,
        batch: &ChangeBatch,
        _timestamp: i64,
        mut write: impl FnMut(&str, &ChangeBatch) -> Result<()>,
    ) -> Result<()> {
        let step = usize::try_from(self.rolling.max_part_bytes / PART_BYTES_PER_SLICE_ROW)
            .unwrap_or(usize::MAX)
            .max(1);
        let mut write_slices = |folder: &str, rows: &ChangeBatch| {
            let mut starts = (0..rows.len()).step_by(step);
            starts.try_for_each(|start| write(folder, &rows.slice(start, step.min(rows.len() - start))))
        };
        let stored = batch.project(&self.partitioning.stored);
        if self.partitioning.keys.is_empty() {
            return write_slices("", &stored);
        }
        for rows in self.rows_by_partition(batch).map_err(Error::internal)? {
            let keys = self.partitioning.keys.iter().map(|&key| batch.column(key).as_ref());
            let folder = self.partitioning.folder(keys, rows[0] as usize);
            write_slices(&folder, &stored.take(&UInt32Array::from(rows)).map_err(Error::internal)?)?;
        }
        Ok(())
    }
}

pub(super) struct PartEncoder(Box<dyn FileEncoder>);

impl Encoder<ChangeBatch> for PartEncoder {
    fn encode(&mut self, batch: &ChangeBatch, out: &mut Vec<u8>) -> Result<()> {
        self.0.encode(batch, out)
    }

    fn held_bytes(&self) -> usize {
        self.0.pending_bytes()
    }

    fn finish(self, out: &mut Vec<u8>) -> Result<()> {
        self.0.finish(out)
    }
}

struct FileSink {
    table: FileTable,
    files: RollingSink<FileTable>,
    overwrite: bool,
    /// The folder of a partition that is replaced even if it gets no rows.
    emptied: Option<String>,
}

/// One thing for a commit to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum FileCommit {
    Publish(PendingFile),
    /// Named before the commit, so that repeating that later cannot remove newer files.
    Remove(FileStatus),
}

impl FileCommit {
    /// The files to publish, and those to remove.
    fn apart(steps: &[Self]) -> (Vec<PendingFile>, Vec<FileStatus>) {
        steps.iter().cloned().partition_map(|step| match step {
            Self::Publish(file) => Either::Left(file),
            Self::Remove(file) => Either::Right(file),
        })
    }
}

struct FileWriter {
    files: RollingWriter<FileTable>,
    /// For `INSERT OVERWRITE`: the table, and folders to replace even if they get no rows.
    overwrite: Option<(FileTable, BTreeSet<String>)>,
    append_check: Option<AppendCheck>,
}

impl SinkWriter for FileWriter {
    type Record = ChangeBatch;
    type Pending = FileCommit;

    fn write(&mut self, batch: ChangeBatch, timestamp: i64) -> Result<()> {
        self.files.write(batch, timestamp)
    }

    fn prepare(&mut self) -> Result<Vec<FileCommit>> {
        let new = self.files.prepare()?;
        self.append_check.iter_mut().try_for_each(|check| check.admit(&new))?;
        let mut old = Vec::new();
        if let Some((table, folders)) = &mut self.overwrite {
            folders.extend(new.iter().map(|file| file.bucket().to_owned()));
            table.check_overwrite(folders)?;
            for folder in folders.iter() {
                match table.file_system.list(&table.path.join(folder)) {
                    Err(flott_files::Error::NotFound(_)) => {}
                    files => old.extend(files?),
                }
            }
        }
        Ok(new.into_iter().map(FileCommit::Publish).chain(old.into_iter().map(FileCommit::Remove)).collect())
    }

    fn next_wake(&self) -> Option<i64> {
        self.files.next_wake()
    }

    fn poll(&mut self, now: i64) -> Result<()> {
        self.files.poll(now)
    }
}

impl Sink for FileSink {
    type Record = ChangeBatch;
    type Pending = FileCommit;
    /// The partitions that have files and are not yet marked as complete, each with the time of its first file.
    type Memory = BTreeMap<String, i64>;
    type Writer = FileWriter;

    fn writer(&self, identity: &SinkIdentity, task: &Task) -> Result<FileWriter> {
        if self.overwrite && self.table.compaction.is_some() && task.subtask() == 0 {
            log::warn("'auto-compaction' has no effect on INSERT OVERWRITE, as in Flink");
        }
        let whole_table = (self.table.partitioning.keys.is_empty() && task.subtask() == 0).then(String::new);
        let emptied = self.emptied.clone().filter(|_| task.subtask() == 0);
        let overwrite =
            self.overwrite.then(|| (self.table.clone(), whole_table.into_iter().chain(emptied).collect()));
        let append_check = AppendCheck::of(&self.table).filter(|_| !self.overwrite);
        Ok(FileWriter { files: self.files.writer(identity, task)?, overwrite, append_check })
    }

    fn commits_piecemeal(&self) -> bool {
        true
    }

    fn commit(&self, unmarked: &mut Self::Memory, commit: Commit<'_, FileCommit>) -> Result<()> {
        let FileTable { file_system, path, partitioning, partition_commit, batch, .. } = &self.table;
        let (watermark, ended) = (commit.watermark, commit.end_of_input);
        let (new, old) = FileCommit::apart(&commit.pending);
        let mut folders: BTreeSet<_> = new.iter().map(|file| file.bucket().to_owned()).collect();
        folders.extend(self.emptied.clone().filter(|_| ended));
        if partitioning.keys.is_empty() {
            if !commit.pending.is_empty() {
                self.table.register("", self.overwrite)?;
            }
            // Flink marks a table without partitions in batch mode, even with no rows, and never in streaming mode.
            folders = (*batch && ended).then(String::new).into_iter().collect();
        }
        if old.is_empty() {
            self.files.commit(&mut (), commit.with_pending(new))?;
        } else {
            self.files.replace(&new, old)?;
            self.files.commit(&mut (), commit.with_pending(Vec::new()))?;
        }
        if partition_commit.success_file.is_none() && !partition_commit.registers {
            return Ok(());
        }
        let now = Clock::default().now();
        for folder in folders {
            unmarked.entry(folder).or_insert(now);
        }
        for (folder, since) in unmarked.clone() {
            if ended || partition_commit.is_due(partitioning, &folder, now - since, watermark)? {
                if partition_commit.registers {
                    self.table.register(&folder, self.overwrite)?;
                }
                if let Some(success_file) = &partition_commit.success_file {
                    file_system.touch(&path.join(&folder).join(success_file))?;
                }
                unmarked.remove(&folder);
            }
        }
        Ok(())
    }

    fn endpoint(&self) -> Result<Endpoint> {
        self.files.endpoint()
    }

    fn find_output(
        &self,
        _: &Self::Memory,
        restored: &RestoredCommit<'_, FileCommit>,
    ) -> Result<EarlierOutput> {
        self.files.find_output(&(), &restored.convert(|steps| Ok(FileCommit::apart(steps).0))?)
    }

    fn discard_uncommitted(&self, identity: &SinkIdentity) -> Result<()> {
        self.files.discard_uncommitted(identity)
    }
}
