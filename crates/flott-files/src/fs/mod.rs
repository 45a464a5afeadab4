//! One blocking interface to local files, HDFS and object stores.

mod blocks;
mod checkpoints;
#[cfg(feature = "cloud")]
mod cloud;
#[cfg(feature = "remote")]
mod download;
mod glob;
#[cfg(feature = "hdfs")]
mod hdfs;
mod local;
#[cfg(any(feature = "cloud", feature = "s3"))]
mod markers;
#[cfg_attr(not(feature = "remote"), expect(dead_code))]
mod options;
#[cfg(any(feature = "cloud", feature = "s3"))]
mod parts;
mod replace;
#[cfg(feature = "s3")]
mod s3;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::io::Read;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use flott_runtime::access::{Purpose, check_path};
use flott_runtime::{Settings, Storage, lock};
use serde::{Deserialize, Serialize};

pub use self::blocks::BlockMap;
use self::blocks::FileBlocks;
pub use self::glob::GLOBS;
use self::options::StoreOptions;
pub use self::options::is_store_setting;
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

/// Whether Flink's sources skip a file or a folder of this name. The ending is that of `hdfs dfs -put` at work.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_']) || name.ends_with("._COPYING_")
}

/// Whether a file of this name is read through a decompressor.
pub fn is_compressed(name: &str) -> bool {
    crate::compression::Compression::of(name).is_some()
}

/// A new, hidden name beside `location`. A sink knows what a kill has left of its hidden files by the ends of their names.
fn draft_of(location: &Location) -> Location {
    let ending = Some(location.name()).filter(|name| name.starts_with('.')).unwrap_or_default();
    location.parent().unwrap_or_else(|| location.clone()).join(&format!(".{}{ending}", uuid::Uuid::new_v4()))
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

    /// Whether a move by a copy and a removal has come as far as a whole copy at `to`.
    fn has_copy(&self, _to: &Location) -> Result<bool> {
        Ok(false)
    }

    /// Moves a file to a name that is its alone. If a kill has left a copy there, that stays: another would have
    /// another tag, and readers would take the file for changed.
    fn publish(&self, from: &Location, to: &Location) -> Result<()> {
        if self.has_copy(to)? { self.delete(from) } else { self.rename(from, to) }
    }

    /// Removes a file, if it is there.
    fn delete(&self, location: &Location) -> Result<()>;

    /// Makes sure that an empty folder can be listed, where folders exist.
    fn create_folder(&self, folder: &Location) -> Result<()>;

    /// Removes a folder with all that it holds, if it is there. Links in it are not followed.
    fn delete_folder(&self, folder: &Location) -> Result<()> {
        match self.walk(folder, &|_| true) {
            Err(Error::NotFound(_)) => Ok(()),
            files => files?.iter().try_for_each(|file| self.delete(&file.location)),
        }
    }

    /// The blocks of each of these files, or of none if the store does not tell.
    fn blocks(&self, _files: &[&Location]) -> Result<Vec<FileBlocks>> {
        Ok(Vec::new())
    }
}

/// Reaches every kind of [`Location`]. Clones share their connections.
#[derive(Clone)]
pub struct FileSystem(Arc<Stores>);

struct Stores {
    options: StoreOptions,
    #[cfg(feature = "s3")]
    delegation: Option<Arc<dyn crate::S3Delegation>>,
    /// By their schemes and their clusters or buckets.
    open: Mutex<HashMap<(String, String), Arc<dyn Store>>>,
}

impl Default for FileSystem {
    fn default() -> Self {
        Self::new(&Settings::default())
    }
}

impl FileSystem {
    /// Takes the stores' addresses and keys from `settings`, and the rest from the environment.
    pub fn new(settings: &Settings) -> Self {
        Self(Arc::new(Stores {
            options: StoreOptions(Vec::new()).with(settings.iter()),
            #[cfg(feature = "s3")]
            delegation: None,
            open: Mutex::default(),
        }))
    }

    /// Puts a catalog's or a table's options, as Iceberg, Hadoop or Flink spell them, over those so far.
    pub fn with_options<'a>(&self, options: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self(Arc::new(Stores {
            options: self.0.options.clone().with(options),
            #[cfg(feature = "s3")]
            delegation: self.0.delegation.clone(),
            open: Mutex::default(),
        }))
    }

    /// The file at `location`, or the files below that folder, in the order of their paths.
    ///
    /// [Hidden](is_hidden) files and folders are skipped, unless `location` itself is one.
    pub fn list(&self, location: &Location) -> Result<Vec<FileStatus>> {
        self.list_input(location, false, &[])
    }

    /// Like [`list`](Self::list), but the folders of `partition_keys` are never hidden. In a folder that is
    /// `watched`, files may yet appear, and in an object store an empty folder cannot be told from a missing one.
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
            Err(Error::NotFound(_)) if watched && location.is_in_object_store() => Vec::new(),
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
        if from.store() != to.store() {
            return Err(Error::Invalid(format!("cannot move {from} to {to}, which is in another store")));
        }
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

    /// Removes a folder with all that it holds, if it is there. Links in it are not followed.
    pub fn delete_folder(&self, folder: &Location) -> Result<()> {
        self.store(folder)?.delete_folder(folder)
    }

    /// Has `map` hold the blocks of those of `files` that are on HDFS, and no others.
    ///
    /// One that is still being written is refused, since its last record could be cut anywhere.
    pub fn locate_blocks<'a>(
        &self,
        files: impl IntoIterator<Item = &'a Location>,
        map: &BlockMap,
    ) -> Result<()> {
        let found = self.blocks_of(files)?;
        if let Some((file, _)) = found.iter().find(|(_, file)| file.is_open && !file.blocks.is_empty()) {
            return Err(Error::io(
                "read",
                file,
                "it is still being written; if its writer has died, recover its lease",
            ));
        }
        map.replace(found);
        Ok(())
    }

    /// Those of the listed files that are on HDFS, and were not whole when they were listed.
    pub(crate) fn unfinished<'a>(&self, files: &'a [FileStatus]) -> Result<Vec<&'a Location>> {
        let found = self.blocks_of(files.iter().map(|file| &file.location))?;
        let mut unfinished = Vec::new();
        for file in files.iter().filter(|file| file.location.is_on_hdfs()) {
            // Closing a file sets its time.
            if found.get(&file.location).is_some_and(|file| file.is_open)
                || self.status(&file.location)?.is_none_or(|now| !now.same_version(file))
            {
                unfinished.push(&file.location);
            }
        }
        Ok(unfinished)
    }

    fn blocks_of<'a>(
        &self,
        files: impl IntoIterator<Item = &'a Location>,
    ) -> Result<HashMap<Location, FileBlocks>> {
        let (mut clusters, mut found) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
        for file in files.into_iter().filter(|file| file.is_on_hdfs()) {
            clusters.entry(file.store()).or_default().push(file);
        }
        for mut files in clusters.into_values() {
            files.sort();
            files.dedup();
            found.extend(files.iter().copied().cloned().zip(self.store(files[0])?.blocks(&files)?));
        }
        Ok(found)
    }

    /// Where a job keeps checkpoints whose directory is not local.
    pub fn checkpoint_storage(&self) -> Arc<dyn Storage> {
        Arc::new(checkpoints::RemoteStorage(self.clone()))
    }

    pub(crate) fn store(&self, location: &Location) -> Result<Arc<dyn Store>> {
        if let Location::Local(path) = location {
            check_path(path, Purpose::Data).map_err(|why| Error::Invalid(why.to_string()))?;
        }
        let Some((scheme, authority)) = location.store() else { return Ok(Arc::new(local::Local)) };
        let (mut open, name) = (lock(&self.0.open), (scheme.to_owned(), authority.to_owned()));
        if let Some(store) = open.get(&name) {
            return Ok(Arc::clone(store));
        }
        let store = self.0.connect(scheme, authority);
        let store = store.map_err(|cause| Error::Invalid(format!("cannot use {location}: {cause}")))?;
        Ok(Arc::clone(open.entry(name).or_insert(store)))
    }
}

impl Stores {
    /// Sends nothing yet.
    #[cfg_attr(not(feature = "remote"), expect(unused_variables))]
    fn connect(&self, scheme: &str, authority: &str) -> Result<Arc<dyn Store>, String> {
        let options = &self.options;
        let feature = match scheme {
            "abfss" | "wasbs" => "azure",
            "gs" => "gcs",
            _ => scheme,
        };
        match feature {
            #[cfg(feature = "azure")]
            "azure" => Ok(Arc::new(cloud::CloudStore(Arc::new(cloud::azure::connect(authority, options)?)))),
            #[cfg(feature = "gcs")]
            "gcs" => Ok(Arc::new(cloud::CloudStore(Arc::new(cloud::gcs::connect(authority, options)?)))),
            #[cfg(feature = "hdfs")]
            "hdfs" => Ok(Arc::new(hdfs::Hdfs::new(authority, options)?)),
            #[cfg(feature = "s3")]
            "s3" => Ok(Arc::new(
                s3::S3::new(authority, options, self.delegation.clone()).map_err(|why| why.to_string())?,
            )),
            _ => Err(format!("this program was built without flott's Cargo feature '{feature}'")),
        }
    }
}

// The settings hold secret keys.
impl fmt::Debug for FileSystem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("FileSystem").finish_non_exhaustive()
    }
}
