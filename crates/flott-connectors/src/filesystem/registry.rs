//! A table of files whose partitions are those that a metastore lists, wherever they lie.
//!
//! A split names only its files, as any other table's does. So each process that reads asks the metastore once for
//! the partitions that its query needs, and finds a file's by the folders above it.

use std::collections::{BTreeSet, HashMap};
use std::iter::successors;
use std::sync::{Arc, Mutex};

use flott_files::{FileStatus, Listing, Location, PendingFile};
use flott_formats::Format;
use flott_runtime::{Error, Result, lock, log};
use flott_table::connector::{PartitionFilter, TableDefinition, TableSink, TableSource, WriteRequest};
use flott_table::types::Value;

use super::FileTable;

/// A table's entry in a metastore. Its calls block. A partition is named by the text of each of its values.
pub trait PartitionRegistry: Send + Sync {
    /// That of new files.
    fn format(&self) -> Format;

    /// The partitions that are `wanted`.
    fn partitions(
        &self,
        wanted: &mut dyn FnMut(&[String]) -> Result<bool>,
    ) -> Result<Vec<RegisteredPartition>>;

    /// Fails if files in `folder`, which lies below the table's, would not belong to the partition.
    fn check_append(&self, texts: &[String], folder: &str) -> Result<()>;

    /// Notes that the partition is now what `folder` holds. With no `texts`, notes that the table's files change.
    /// Only a writer that `replaces` the partition may move it there. It is repeated after a restore.
    fn register(&self, texts: &[String], folder: &str, replaces: bool) -> Result<()>;
}

/// A partition as a metastore lists it.
pub struct RegisteredPartition {
    /// The text of each of its values.
    pub texts: Vec<String>,
    /// Its folder.
    pub location: Location,
    /// That of its files.
    pub format: Format,
}

/// The `filesystem` connector for a table in a metastore. It takes that connector's options but for the format's.
pub struct RegisteredFiles(FileTable);

impl RegisteredFiles {
    /// It does no I/O.
    pub fn new(table: &TableDefinition, registry: Arc<dyn PartitionRegistry>) -> Result<Self> {
        FileTable::registered_in(table, Some(registry)).map(Self)
    }

    /// The table as something to read.
    pub fn source(self) -> Arc<dyn TableSource> {
        Arc::new(self.0)
    }

    /// The table as something to write.
    pub fn sink(self) -> Arc<dyn TableSink> {
        Arc::new(self.0)
    }
}

#[derive(Clone)]
pub(super) struct Registration {
    registry: Arc<dyn PartitionRegistry>,
    filter: Option<PartitionFilter>,
    /// By their folders. One that is dropped stays, for the splits that wait.
    known: Arc<Mutex<HashMap<Location, Arc<KnownPartition>>>>,
}

pub(super) struct KnownPartition {
    pub(super) values: Vec<Value>,
    format: Format,
}

impl Registration {
    pub(super) fn new(registry: Arc<dyn PartitionRegistry>) -> Self {
        Self { registry, filter: None, known: Arc::default() }
    }

    /// The innermost partition that a file lies in, with its folder.
    fn find(&self, file: &Location) -> Option<(Location, Arc<KnownPartition>)> {
        let known = lock(&self.known);
        successors(Some(file.clone()), Location::parent)
            .find_map(|folder| known.get(&folder).cloned().map(|partition| (folder, partition)))
    }
}

impl FileTable {
    /// The table for one scan, which asks the metastore for no partition that `filter` rejects.
    pub(super) fn pruned_by(&self, filter: Option<PartitionFilter>) -> Self {
        let own =
            |whole: &Registration| Registration { filter, ..Registration::new(Arc::clone(&whole.registry)) };
        Self { registration: self.registration.as_ref().map(own), ..self.clone() }
    }

    fn registered_partitions(&self) -> Option<&Registration> {
        self.registration.as_ref().filter(|_| !self.partitioning.keys.is_empty())
    }

    /// The folders of the partitions that are needed, and the usual folders of the others.
    fn look_up(&self, registration: &Registration) -> Result<(BTreeSet<Location>, BTreeSet<Location>)> {
        let (mut wanted, mut skipped) = (BTreeSet::new(), BTreeSet::new());
        let values = |texts: &[String]| self.partitioning.values_of_texts(texts.to_vec());
        let partitions = registration.registry.partitions(&mut |texts| {
            let is_wanted = self.partitioning.passes(&values(texts)?, registration.filter.as_ref())?;
            if !is_wanted {
                skipped.insert(self.path.join(&self.partitioning.folder_of_texts(texts.to_vec())));
            }
            Ok(is_wanted)
        })?;
        for RegisteredPartition { texts, location, format } in partitions {
            if !wanted.insert(location.clone()) {
                return Err(shared(&location));
            }
            skipped.remove(&location);
            lock(&registration.known)
                .insert(location, Arc::new(KnownPartition { values: values(&texts)?, format }));
        }
        Ok((wanted, skipped))
    }

    /// `None` for a table whose folders are its partitions.
    pub(super) fn list_registered(&self) -> Result<Option<Listing>> {
        let Some(registration) = &self.registration else { return Ok(None) };
        self.file_system.complete_overwrite(&self.path)?;
        let (folders, skipped) = match self.registered_partitions() {
            Some(registration) => self.look_up(registration)?,
            None => ([self.path.clone()].into(), BTreeSet::new()),
        };
        let mut wanted = Vec::new();
        for folder in folders {
            let files = match self.file_system.list(&folder) {
                // An object store has no empty folders.
                Err(flott_files::Error::NotFound(_))
                    if folder.is_remote() || self.monitor_interval.is_some() =>
                {
                    continue;
                }
                Err(error @ flott_files::Error::NotFound(_)) => {
                    if folder != self.path {
                        log::warn(format_args!("{error}; as in Hive, its partition is read as empty"));
                    }
                    continue;
                }
                files => files?,
            };
            for file in files.into_iter().filter(|file| file.size > 0) {
                match registration.find(&file.location) {
                    Some((inner, _)) if inner != folder => return Err(shared(&inner)),
                    _ => wanted.push(file),
                }
            }
        }
        Ok(Some(Listing { wanted, skipped }))
    }

    /// `None` for a table that has no partitions in a metastore.
    pub(super) fn registered_partition(&self, file: &FileStatus) -> Result<Option<Arc<KnownPartition>>> {
        let Some(registration) = self.registered_partitions() else { return Ok(None) };
        if registration.find(&file.location).is_none() {
            self.look_up(registration)?;
        }
        let (_, partition) = registration.find(&file.location).ok_or_else(|| {
            Error::bad_input(format_args!(
                "{} no longer lies in a partition that the metastore lists",
                file.location
            ))
        })?;
        Ok(Some(partition))
    }

    pub(super) fn format_of(&self, file: &FileStatus) -> Result<Format> {
        Ok(self
            .registered_partition(file)?
            .map_or_else(|| self.format.clone(), |partition| partition.format.clone()))
    }

    /// Does nothing without a metastore.
    pub(super) fn register(&self, folder: &str, replaces: bool) -> Result<()> {
        let Some(Registration { registry, .. }) = &self.registration else { return Ok(()) };
        registry.register(&self.partitioning.texts(folder)?, folder, replaces)
    }

    /// The folder of the one partition that an `INSERT OVERWRITE` names, which Hive empties even if it gets no rows.
    pub(super) fn emptied_partition(&self, request: &WriteRequest) -> Result<Option<String>> {
        let given = |name| request.static_partitions.iter().find(|(column, _)| column == name);
        let texts: Option<_> =
            self.partitioning.fields().map(|field| Some(given(&field.name)?.1.clone())).collect();
        let Some(texts) = texts.filter(|_| request.overwrite && self.registered_partitions().is_some())
        else {
            return Ok(None);
        };
        self.written_folder(texts).map(Some)
    }

    /// Refuses to replace `folders` if a partition has the same values in another spelling, since its rows would stay.
    pub(super) fn check_overwrite(&self, folders: &BTreeSet<String>) -> Result<()> {
        let Some(Registration { registry, .. }) = self.registered_partitions() else { return Ok(()) };
        let refuse_twin = &mut |texts: &[String]| {
            let listed = self.partitioning.folder_of_texts(texts.to_vec());
            match self.written_folder(texts.to_vec()) {
                Ok(written) if written != listed && folders.contains(&written) => {
                    Err(Error::unsupported(format_args!(
                        "INSERT OVERWRITE would write the partition {written} and leave the rows of {listed}; \
                         drop that partition first"
                    )))
                }
                _ => Ok(false),
            }
        };
        registry.partitions(refuse_twin).map(drop)
    }

    /// Where a partition's rows are written: those of `007` go to the folder of `7`.
    fn written_folder(&self, texts: Vec<String>) -> Result<String> {
        let values = self.partitioning.values_of_texts(texts)?;
        let columns = values
            .iter()
            .zip(self.partitioning.fields())
            .map(|(value, field)| value.to_array(&field.ty.kind));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        Ok(self.partitioning.folder(columns.iter().map(AsRef::as_ref), 0))
    }
}

fn shared(folder: &Location) -> Error {
    Error::unsupported(format_args!(
        "two partitions share the files in {folder}, and flott reads a file only once"
    ))
}

/// Refuses rows for a partition that lies elsewhere. This comes before their checkpoint, which could not be committed.
pub(super) struct AppendCheck {
    table: FileTable,
    admitted: BTreeSet<String>,
}

impl AppendCheck {
    pub(super) fn of(table: &FileTable) -> Option<Self> {
        table.registered_partitions().map(|_| Self { table: table.clone(), admitted: BTreeSet::new() })
    }

    pub(super) fn admit(&mut self, files: &[PendingFile]) -> Result<()> {
        let Some(Registration { registry, .. }) = &self.table.registration else { return Ok(()) };
        let folders: BTreeSet<_> = files.iter().map(|file| file.bucket().to_owned()).collect();
        for folder in folders.difference(&self.admitted) {
            registry.check_append(&self.table.partitioning.texts(folder)?, folder)?;
        }
        self.admitted = folders;
        Ok(())
    }
}
