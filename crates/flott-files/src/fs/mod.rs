//! One blocking interface to local files and to S3.

mod checkpoints;
mod glob;
mod local;
mod replace;
#[cfg_attr(not(feature = "s3"), path = "without_s3.rs")]
mod s3;

use std::fmt;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use flott_runtime::access::{Purpose, check_path};
use flott_runtime::{Settings, Storage};
use serde::{Deserialize, Serialize};

pub use self::glob::GLOBS;
pub use self::replace::Replacement;
use crate::{Error, InputFile, Location, Result};

/// What a listing knows of a file: enough to notice later that it has changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStatus {
    /// Where it is.
    pub location: Location,
    /// Its length in bytes, as stored.
    pub size: u64,
    /// When it was last written, in nanoseconds since the epoch.
    pub modified: i64,
    /// The object store's tag for this version.
    pub e_tag: Option<String>,
}

impl FileStatus {
    /// Whether both describe the same content, as far as a listing can tell.
    pub fn same_version(&self, other: &Self) -> bool {
        self.size == other.size
            && match (&self.e_tag, &other.e_tag) {
                (Some(ours), Some(theirs)) => ours.trim_matches('"') == theirs.trim_matches('"'),
                _ => self.modified == other.modified,
            }
    }
}

/// Whether Flink's sources skip a file or a folder of this name.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

/// Whether a file of this name is read through a decompressor.
pub fn is_compressed(name: &str) -> bool {
    crate::compression::Compression::of(name).is_some()
}

/// A file being written. Dropping it unfinished may leave a part of it behind.
pub trait OutputFile: Send {
    /// Appends bytes.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// How much memory it takes for bytes that are not yet stored.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Closes the file and returns once it would outlast a power cut.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// What each kind of [`Location`] must offer.
pub(crate) trait Store: Send + Sync {
    /// The status of the file at `location`; `None` if that is a folder or nothing.
    fn status(&self, location: &Location) -> Result<Option<FileStatus>>;

    /// The files at any depth below `folder` that are reached through accepted names alone.
    fn walk(&self, folder: &Location, accept: &dyn Fn(&str) -> bool) -> Result<Vec<FileStatus>>;

    /// The names right inside `folder`, hidden ones too. An absent folder has none.
    fn names(&self, folder: &Location) -> Result<Vec<String>>;

    /// Reads the bytes of `file` from `offset` to `end`.
    fn open(&self, file: &FileStatus, offset: u64, end: u64) -> Result<Box<dyn Read + Send>>;

    /// Starts a file, with any folders that it needs.
    fn create(&self, location: &Location) -> Result<Box<dyn OutputFile>>;

    /// Creates a whole file in one step, unless one is there. Returns whether it did.
    fn put_if_absent(&self, location: &Location, chunks: &[Bytes]) -> Result<bool>;

    /// Moves a file, so that `to` appears whole or not at all.
    fn rename(&self, from: &Location, to: &Location) -> Result<()>;

    /// Removes a file, if it is there.
    fn delete(&self, location: &Location) -> Result<()>;

    /// Makes sure that an empty folder can be listed, where folders exist.
    fn create_folder(&self, folder: &Location) -> Result<()>;
}

/// Reaches every kind of [`Location`]. Clones share their connections.
#[derive(Clone, Default)]
pub struct FileSystem {
    s3: Arc<s3::S3>,
}

impl FileSystem {
    /// Takes Flink's `s3.*` settings from `settings`, and the rest from the `AWS_*` variables.
    pub fn new(settings: &Settings) -> Self {
        Self { s3: Arc::new(s3::S3::new(settings)) }
    }

    /// The file at `location`, or the files below that folder, in the order of their paths.
    ///
    /// [Hidden](is_hidden) files and folders are skipped, unless `location` itself is one.
    pub fn list(&self, location: &Location) -> Result<Vec<FileStatus>> {
        self.list_input(location, false, &[])
    }

    /// Like [`list`](Self::list), but the folders of `partition_keys` are never hidden. In a folder that is
    /// `watched`, files may yet appear, and on S3 an empty folder cannot be told from a missing one.
    pub fn list_input(
        &self,
        location: &Location,
        watched: bool,
        partition_keys: &[&str],
    ) -> Result<Vec<FileStatus>> {
        let store = self.store(location)?;
        if let Some(file) = store.status(location)? {
            return Ok(vec![file]);
        }
        self.complete_overwrite(location)?;
        let is_partition =
            |name: &str| name.split_once('=').is_some_and(|(key, _)| partition_keys.contains(&key));
        let mut files = match store.walk(location, &|name| !is_hidden(name) || is_partition(name)) {
            Err(Error::NotFound(_)) if watched && location.is_remote() => Vec::new(),
            files => files?,
        };
        files.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(files)
    }

    /// The status of the file at `location`; `None` if that is a folder or nothing.
    pub fn status(&self, location: &Location) -> Result<Option<FileStatus>> {
        self.store(location)?.status(location)
    }

    /// The names of the files and folders right inside `folder`, hidden ones too. An absent folder has none.
    pub fn names(&self, folder: &Location) -> Result<Vec<String>> {
        self.store(folder)?.names(folder)
    }

    /// The files at any depth below `folder`, hidden ones too. An absent folder has none.
    pub fn list_all(&self, folder: &Location) -> Result<Vec<FileStatus>> {
        match self.store(folder)?.walk(folder, &|_| true) {
            Err(Error::NotFound(_)) => Ok(Vec::new()),
            files => files,
        }
    }

    /// Starts a file, in place of any that is there, with the folders that it needs.
    pub fn create(&self, location: &Location) -> Result<Box<dyn OutputFile>> {
        self.store(location)?.create(location)
    }

    /// Makes sure that an empty folder can be listed, where folders exist.
    pub fn create_folder(&self, folder: &Location) -> Result<()> {
        self.store(folder)?.create_folder(folder)
    }

    /// Moves a file within its store, so that `to` appears whole or not at all.
    pub fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        self.store(to).and(self.store(from))?.rename(from, to)
    }

    /// A handle for reading a listed file.
    pub fn input(&self, status: FileStatus) -> InputFile {
        InputFile::new(self.clone(), status)
    }

    /// Creates a small file that appears whole or not at all, unless one is there. Returns whether it did.
    pub fn put_if_absent(&self, location: &Location, bytes: &[u8]) -> Result<bool> {
        self.store(location)?.put_if_absent(location, &[Bytes::copy_from_slice(bytes)])
    }

    /// Writes an empty file, in place of any that is there.
    pub fn touch(&self, location: &Location) -> Result<()> {
        self.store(location)?.create(location)?.finish()
    }

    /// Removes a file, if it is there.
    pub fn delete(&self, location: &Location) -> Result<()> {
        self.store(location)?.delete(location)
    }

    /// Where a job keeps checkpoints whose directory is on S3.
    pub fn checkpoint_storage(&self) -> Arc<dyn Storage> {
        Arc::new(checkpoints::S3Storage(Arc::clone(&self.s3)))
    }

    pub(crate) fn store(&self, location: &Location) -> Result<&dyn Store> {
        Ok(match location {
            Location::Local(path) => {
                check_path(path, Purpose::Data).map_err(|why| Error::Invalid(why.to_string()))?;
                &local::Local
            }
            Location::S3 { .. } => &*self.s3,
        })
    }
}

// The settings hold secret keys.
impl fmt::Debug for FileSystem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("FileSystem").finish_non_exhaustive()
    }
}
