//! The state directory: `catalog.json`, a file for each job in `jobs` and for each materialized table in `tables`, and
//! the jobs' checkpoints. A file is replaced whole, and is on disk before its statement is answered.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flott_io::RetryPolicy;
use flott_sql::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

pub(crate) const JOBS: &str = "jobs";
pub(crate) const TABLES: &str = "tables";

const FORMAT: u32 = 1;
/// A process that was just killed holds its lock until the system has freed its memory.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct StateFolder {
    root: PathBuf,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Document<T> {
    format: u32,
    content: T,
}

impl StateFolder {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let prepare = || {
            let root = std::path::absolute(path)?;
            // Definitions may have passwords.
            let mut folders = DirBuilder::new();
            [JOBS, TABLES]
                .iter()
                .try_for_each(|name| folders.recursive(true).mode(0o700).create(root.join(name)))?;
            File::open(&root)?.sync_all()?;
            Ok((File::create(root.join("lock"))?, root))
        };
        let (lock, root) = prepare().map_err(|why| failed("open", path, why))?;
        let is_held = |why: &fs::TryLockError| matches!(why, fs::TryLockError::WouldBlock);
        let retries = RetryPolicy::fixed(Duration::from_millis(20)).within(LOCK_PATIENCE);
        retries.run(|| lock.try_lock(), is_held).map_err(|why| match why {
            fs::TryLockError::WouldBlock => {
                Error::invalid(format_args!("another gateway uses {}", path.display()))
            }
            fs::TryLockError::Error(why) => failed("lock", path, why),
        })?;
        Ok(Self { root, _lock: lock })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn checkpoints(&self) -> PathBuf {
        self.root.join("checkpoints")
    }

    pub(crate) fn savepoints(&self) -> PathBuf {
        self.root.join("savepoints")
    }

    /// `folder` is empty for the root.
    pub(crate) fn write<T: Serialize + DeserializeOwned>(
        &self,
        folder: &str,
        name: &str,
        content: &T,
    ) -> Result<()> {
        let (folder, path) = (self.root.join(folder), self.file(folder, name));
        let write = || {
            let bytes = serde_json::to_vec(&Document { format: FORMAT, content })?;
            // A type that is nested too deeply to be read would keep the gateway from starting.
            serde_json::from_slice::<Document<T>>(&bytes)?;
            let mut draft = NamedTempFile::new_in(&folder)?;
            draft.write_all(&bytes).and_then(|()| draft.as_file().sync_all())?;
            draft.persist(&path)?;
            File::open(&folder)?.sync_all()
        };
        write().map_err(|why| failed("write", &path, why))
    }

    pub(crate) fn remove(&self, folder: &str, name: &str) -> Result<()> {
        let path = self.file(folder, name);
        let removed = fs::remove_file(&path).and_then(|()| File::open(self.root.join(folder))?.sync_all());
        removed.map_err(|why| failed("remove", &path, why))
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, folder: &str, name: &str) -> Result<Option<T>> {
        let path = self.file(folder, name);
        let read = || {
            let bytes = fs::read(&path)?;
            match serde_json::from_slice::<Document<serde::de::IgnoredAny>>(&bytes)?.format {
                FORMAT => Ok(serde_json::from_slice::<Document<T>>(&bytes)?.content),
                other => Err(io::Error::other(format!("it has format {other}, of a later release"))),
            }
        };
        match read() {
            Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(None),
            content => content.map(Some).map_err(|why| failed("read", &path, why)),
        }
    }

    pub(crate) fn read_all<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<T>> {
        let path = self.root.join(folder);
        let files = fs::read_dir(&path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let files = files.map_err(|why| failed("list", &path, why))?;
        let names = files
            .iter()
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
        names.filter_map(|name| self.read(folder, &name).transpose()).collect()
    }

    /// If that cannot be told, it may have.
    pub(crate) fn has_checkpoint(&self, key: &str) -> bool {
        let mut files = walkdir::WalkDir::new(self.checkpoints().join(key)).into_iter();
        files.any(|file| file.ok().is_none_or(|file| file.file_name() == "_metadata"))
    }

    /// Frees the space of a job that will never resume.
    pub(crate) fn remove_checkpoints(&self, key: &str) {
        // What is left only takes space.
        let _ = fs::remove_dir_all(self.checkpoints().join(key));
    }

    fn file(&self, folder: &str, name: &str) -> PathBuf {
        self.root.join(folder).join(format!("{name}.json"))
    }
}

fn failed(action: &str, path: &Path, why: io::Error) -> Error {
    Error::failed(format_args!("cannot {action} {}: {why}", path.display()))
}
