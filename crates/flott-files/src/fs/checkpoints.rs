use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use flott_runtime::{Result, Storage, StoredFile, WritePieces};

use super::{FileStatus, FileSystem, Store};
use crate::{Error, Location};

/// Keeps checkpoints on HDFS or in an object store.
pub(super) struct RemoteStorage(pub(super) FileSystem);

struct RemoteFile {
    name: String,
    status: FileStatus,
    store: Arc<dyn Store>,
}

impl StoredFile for RemoteFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> u64 {
        self.status.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let end = offset + buffer.len() as u64;
        self.store.open(&self.status, offset, end).map_err(io::Error::other)?.read_exact(buffer)
    }

    fn read_ahead(&self) -> usize {
        8 << 20
    }
}

fn remote(location: &str) -> crate::Result<Location> {
    let parsed = Some(Location::parse(location)?).filter(Location::is_remote);
    parsed.ok_or_else(|| Error::Invalid(format!("'{location}' is not the address of a store")))
}

impl Storage for RemoteStorage {
    fn read(&self, location: &str) -> Result<Option<Bytes>> {
        let Some(file) = self.0.status(&remote(location)?)? else { return Ok(None) };
        let input = self.0.input(file);
        Ok(Some(input.read_range(0..input.size())?))
    }

    fn create(&self, location: &str, chunks: &[Bytes]) -> Result<bool> {
        let location = remote(location)?;
        Ok(self.0.store(&location)?.put_if_absent(&location, chunks)?)
    }

    fn open(&self, name: &str) -> Result<Option<Arc<dyn StoredFile>>> {
        let location = remote(name)?;
        let store = self.0.store(&location)?;
        let status = store.status(&location)?;
        Ok(status.map(|status| Arc::new(RemoteFile { name: name.to_owned(), status, store }) as _))
    }

    fn upload(&self, location: &str, contents: &dyn Fn(&mut WritePieces<'_>) -> Result<()>) -> Result<()> {
        let mut file = self.0.create(&remote(location)?)?;
        contents(&mut |piece| Ok(file.write(piece)?))?;
        Ok(file.finish()?)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.0.names(&remote(folder)?)?)
    }

    fn remove(&self, location: &str) -> Result<()> {
        Ok(self.0.delete(&remote(location)?)?)
    }

    fn remove_folder(&self, folder: &str) -> Result<()> {
        Ok(self.0.delete_folder(&remote(folder)?)?)
    }
}
