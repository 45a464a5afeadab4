//! HDFS, by its own protocols.

mod cluster;
mod locations;

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flott_io::{RetryPolicy, reactor};
use futures::{StreamExt, TryStreamExt, stream};
use hdfs_native::file::FileWriter;
use hdfs_native::{HdfsError, WriteOptions};

use self::cluster::{Cluster, ClusterConfig};
use self::locations::NameNode;
use super::blocks::FileBlocks;
use super::download::download;
use super::options::StoreOptions;
use super::{FileStatus, OutputFile, Store};
use crate::{Error, Location, Result};

/// How many folders are listed, or files located, at once.
const CALLS_AT_ONCE: usize = 16;
/// Before the umask.
const FOLDER_MODE: u32 = 0o777;

pub(super) struct Hdfs {
    cluster: Arc<Cluster>,
}

impl Hdfs {
    pub(super) fn new(authority: &str, options: &StoreOptions) -> Result<Self, String> {
        let cluster =
            Cluster::new(ClusterConfig::new(authority, options)?).map_err(|cause| reason(&cause))?;
        Ok(Self { cluster: Arc::new(cluster) })
    }

    /// `None` if there is no such folder. A file has no entries.
    async fn entries(&self, folder: &Location) -> Result<Option<Vec<(Location, Entry)>>> {
        let (cluster, path) = (&self.cluster, path(folder));
        let entries = match cluster.limit(cluster.client.list_status(&path, false)).await {
            Err(HdfsError::FileNotFound(_)) => return Ok(None),
            entries => entries.map_err(failed("list", folder))?,
        };
        let inside = entries.into_iter().filter(|entry| entry.path != path);
        Ok(Some(
            inside
                .map(|entry| (folder.join(entry.path.rsplit('/').next().unwrap_or_default()), entry))
                .collect(),
        ))
    }

    fn remove(&self, location: &Location, recursive: bool) -> Result<()> {
        let cluster = &self.cluster;
        cluster
            .wait(cluster.client.delete(&path(location), recursive))
            .map(drop)
            .map_err(failed("delete", location))
    }
}

type Entry = hdfs_native::client::FileStatus;

fn file_status(location: Location, entry: &Entry) -> FileStatus {
    let modified = entry.modification_time.cast_signed().saturating_mul(1_000_000);
    FileStatus { location, size: entry.length as u64, modified, e_tag: None }
}

impl Store for Hdfs {
    fn status(&self, location: &Location) -> Result<Option<FileStatus>> {
        match self.cluster.wait(self.cluster.client.get_file_info(&path(location))) {
            Ok(entry) => Ok((!entry.isdir).then(|| file_status(location.clone(), &entry))),
            Err(HdfsError::FileNotFound(_)) => Ok(None),
            Err(cause) => Err(failed("read", location)(cause)),
        }
    }

    fn walk(&self, folder: &Location, accept: &dyn Fn(&str) -> bool) -> Result<Vec<FileStatus>> {
        let mut entries =
            reactor::block_on(self.entries(folder))?.ok_or_else(|| Error::NotFound(folder.clone()))?;
        let mut files = Vec::new();
        while !entries.is_empty() {
            entries.retain(|(location, _)| accept(location.name()));
            let (folders, here): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(_, entry)| entry.isdir);
            files.extend(here.into_iter().map(|(location, entry)| file_status(location, &entry)));
            let listings =
                stream::iter(&folders).map(|(folder, _)| self.entries(folder)).buffered(CALLS_AT_ONCE);
            entries = reactor::block_on(listings.map_ok(Option::unwrap_or_default).try_concat())?;
        }
        Ok(files)
    }

    fn names(&self, folder: &Location) -> Result<Vec<String>> {
        let entries = reactor::block_on(self.entries(folder))?.unwrap_or_default();
        Ok(entries.iter().map(|(location, _)| location.name().to_owned()).collect())
    }

    fn open(&self, file: &FileStatus, offset: u64, end: u64) -> Result<Box<dyn Read + Send>> {
        let (cluster, location) = (Arc::clone(&self.cluster), file.location.clone());
        let reader =
            Arc::new(cluster.wait(cluster.client.read(&path(&location))).map_err(failed("open", &location))?);
        // The reader has the ids of its blocks, so it cannot meet a later file's. A manifest knows no time.
        let is_same = file.modified == 0 || self.status(&location)?.is_some_and(|now| now.same_version(file));
        if !is_same || (reader.file_length() as u64) < end {
            return Err(Error::Changed(location));
        }
        Ok(download(file, offset..end, move |range| {
            let (cluster, reader, location) = (Arc::clone(&cluster), Arc::clone(&reader), location.clone());
            async move {
                let length = (range.end - range.start) as usize;
                match cluster.limit(reader.read_range(range.start as usize, length)).await {
                    Ok(bytes) if bytes.len() != length => Err(Error::Changed(location)),
                    bytes => bytes.map_err(failed("read", &location)),
                }
            }
        }))
    }

    fn create(&self, location: &Location) -> Result<Box<dyn OutputFile>> {
        let cluster = Arc::clone(&self.cluster);
        let writer =
            cluster.wait(cluster.client.create(&path(location), WriteOptions::default().overwrite(true)));
        let writer = Some(writer.map_err(failed("create", location))?);
        Ok(Box::new(HdfsOutput { cluster, location: location.clone(), writer }))
    }

    fn put_if_absent(&self, location: &Location, chunks: &[Bytes]) -> Result<bool> {
        let draft = super::draft_of(location);
        let mut file = self.create(&draft)?;
        let renamed = chunks
            .iter()
            .try_for_each(|chunk| file.write(chunk))
            .and_then(|()| file.finish())
            .and_then(|()| {
                match self.cluster.wait(self.cluster.client.rename(&path(&draft), &path(location), false)) {
                    Err(HdfsError::AlreadyExists(_)) => Ok(false),
                    renamed => renamed.map(|()| true).map_err(failed("create", location)),
                }
            });
        if !matches!(renamed, Ok(true)) {
            // What stays is hidden from every reader.
            let _ = self.delete(&draft);
        }
        renamed
    }

    fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        self.cluster
            .wait(self.cluster.client.rename(&path(from), &path(to), true))
            .map_err(failed("rename", from))
    }

    fn delete(&self, location: &Location) -> Result<()> {
        self.remove(location, false)
    }

    fn create_folder(&self, folder: &Location) -> Result<()> {
        let made = self.cluster.wait(self.cluster.client.mkdirs(&path(folder), FOLDER_MODE, true));
        made.map_err(failed("create the folder", folder))
    }

    fn delete_folder(&self, folder: &Location) -> Result<()> {
        self.remove(folder, true)
    }

    fn blocks(&self, files: &[&Location]) -> Result<Vec<FileBlocks>> {
        let attempt = async || {
            let name_node = self.cluster.limit(NameNode::active(&self.cluster.config)).await?;
            let locate = async |file: &&Location| self.cluster.limit(name_node.blocks(&path(file))).await;
            stream::iter(files).map(locate).buffered(CALLS_AT_ONCE).try_collect().await
        };
        let policy = RetryPolicy::exponential(Duration::from_millis(200), Duration::from_secs(5));
        let located = policy.within(self.cluster.patience()).run(|| reactor::block_on(attempt()), |_| true);
        located.map_err(failed("locate the blocks of", files[0]))
    }
}

struct HdfsOutput {
    cluster: Arc<Cluster>,
    location: Location,
    /// Once a write has failed, no later call may succeed.
    writer: Option<FileWriter>,
}

impl HdfsOutput {
    fn with_writer(&mut self, act: impl AsyncFnOnce(&mut FileWriter) -> Result<(), HdfsError>) -> Result<()> {
        let writer = self.writer.take();
        let mut writer =
            writer.ok_or_else(|| Error::io("write", &self.location, "an earlier write has failed"))?;
        self.cluster.wait(act(&mut writer)).map_err(failed("write", &self.location))?;
        self.writer = Some(writer);
        Ok(())
    }
}

impl OutputFile for HdfsOutput {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.with_writer(async |writer| writer.write_bytes(Bytes::copy_from_slice(bytes)).await.map(drop))
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.with_writer(async |writer| match writer.hsync().await {
            Err(cause) if !cause.to_string().contains("erasure-coded") => Err(cause),
            _ => writer.close().await,
        })
    }
}

fn path(location: &Location) -> String {
    format!("/{}", location.key())
}

/// Without the server's stack trace.
fn reason(cause: &HdfsError) -> String {
    cause.to_string().lines().next().unwrap_or_default().to_owned()
}

fn failed(action: &'static str, location: &Location) -> impl Fn(HdfsError) -> Error {
    move |cause| match cause {
        HdfsError::FileNotFound(_) => Error::NotFound(location.clone()),
        cause => Error::io(action, location, reason(&cause)),
    }
}
