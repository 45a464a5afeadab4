//! A table's files, on flott's file systems.

mod file_io;
mod relocation;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use flott_files::{FileStatus, FileSystem, InputFile, Location, OutputFile, S3Delegation};
use flott_runtime::{Result, Settings};

use self::relocation::Relocation;

/// Options of a catalog or a table. They may hold secrets.
pub(crate) type Properties = BTreeMap<String, String>;

/// Reaches files by the paths that a table's metadata records. Every call blocks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Storage {
    pub(crate) file_system: FileSystem,
    relocation: Option<Arc<Relocation>>,
}

impl Storage {
    /// Takes the stores' options from a catalog's `properties`, and those that it lacks from a job's `settings`.
    pub(crate) fn new(settings: &Settings, properties: &Properties) -> Self {
        Self::layered(settings, [properties])
    }

    /// Like [`new`](Self::new), with layers of properties of which each wins over those before it.
    pub(crate) fn layered<'a>(settings: &Settings, layers: impl IntoIterator<Item = &'a Properties>) -> Self {
        let file_system = layers.into_iter().fold(FileSystem::new(settings), |below, layer| {
            below.with_options(layer.iter().map(|(key, value)| (key.as_str(), value.as_str())))
        });
        Self { file_system, relocation: None }
    }

    /// Has a catalog sign the requests to S3, or give the keys for them.
    pub(crate) fn delegated_to(self, catalog: Arc<dyn S3Delegation>) -> Self {
        Self { file_system: self.file_system.with_s3_delegation(catalog), ..self }
    }

    /// The storage of a table that was found in `folder` and says that it is at `recorded`.
    pub(crate) fn found_in(&self, folder: &Location, recorded: &str) -> Self {
        let relocation = Relocation::between(recorded, folder).map(Arc::new);
        Self { file_system: self.file_system.clone(), relocation }
    }

    /// Where the file with this recorded path is now.
    pub(crate) fn locate(&self, path: &str) -> Result<Location> {
        match &self.relocation {
            Some(relocation) => relocation.locate(path),
            None => as_recorded(path),
        }
    }

    /// A file to read ranges of. The `size` from a manifest saves a request to an object store.
    pub(crate) fn input(&self, path: &str, size: Option<u64>) -> Result<InputFile> {
        let location = self.locate(path)?;
        match size.filter(|_| location.is_remote() && without_first_slashes(&location).is_none()) {
            Some(size) => Ok(self.file_system.input(FileStatus { location, size, modified: 0, e_tag: None })),
            None => self.input_at(&location),
        }
    }

    /// All bytes of a file.
    pub(crate) fn read(&self, path: &str) -> Result<Bytes> {
        self.read_at(&self.locate(path)?)
    }

    /// All bytes of a file whose present location is known.
    pub(crate) fn read_at(&self, location: &Location) -> Result<Bytes> {
        let input = self.input_at(location)?;
        Ok(input.read_range(0..input.size())?)
    }

    fn input_at(&self, location: &Location) -> Result<InputFile> {
        let status = match (self.file_system.status(location)?, without_first_slashes(location)) {
            (None, Some(other)) => self.file_system.status(&other)?,
            (status, _) => status,
        };
        Ok(self.file_system.input(status.ok_or_else(|| flott_files::Error::NotFound(location.clone()))?))
    }

    /// Starts a file.
    pub(crate) fn create(&self, path: &str) -> Result<Box<dyn OutputFile>> {
        Ok(self.file_system.create(&self.locate(path)?)?)
    }

    /// Writes a whole file durably.
    pub(crate) fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let mut file = self.create(path)?;
        file.write(bytes)?;
        Ok(file.finish()?)
    }

    /// Removes a file, if it is there.
    pub(crate) fn delete(&self, path: &str) -> Result<()> {
        Ok(self.file_system.delete(&self.locate(path)?)?)
    }

    /// Removes a folder with all that it holds. Links in it are not followed.
    pub(crate) fn delete_folder(&self, folder: &Location) -> Result<()> {
        Ok(self.file_system.delete_folder(folder)?)
    }
}

/// To Iceberg's `S3FileIO`, all after the bucket's slash is the key, even if it starts with another slash.
fn as_recorded(path: &str) -> Result<Location> {
    let mut location = Location::parse(path)?;
    if let (Location::Remote { root, key }, Some(recorded)) = (&mut location, path.splitn(4, '/').nth(3))
        && root.starts_with("s3:")
    {
        recorded.trim_end_matches('/').clone_into(key);
    }
    Ok(location)
}

/// Where Hadoop's file system has put a file whose recorded key starts with a slash.
fn without_first_slashes(location: &Location) -> Option<Location> {
    match location {
        Location::Remote { root, key } if key.starts_with('/') => {
            Some(Location::Remote { root: root.clone(), key: key.trim_start_matches('/').to_owned() })
        }
        _ => None,
    }
}
