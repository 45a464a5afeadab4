//! Azure's and Google's object stores, through `object_store`.

#[cfg(feature = "azure")]
pub(super) mod azure;
#[cfg(feature = "gcs")]
pub(super) mod gcs;
mod options;
mod transport;
mod upload;

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use flott_io::reactor::block_on;
use futures::{TryFutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, GetOptions, GetResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutOptions,
};

use self::upload::Upload;
use super::download::download;
use super::markers::{MARKER_ENDING, files_among};
use super::{FileStatus, OutputFile, Store};
use crate::{Error, Location, Result};

/// A request is repeated after a lost reply, so an object carries a random mark by which its writer knows it.
const MARK: &str = "flottput";
/// What Hadoop and Data Lake Storage put on the empty blob that stands for a folder.
const FOLDER_MARK: &str = "hdi_isfolder";

/// One bucket or container.
#[async_trait::async_trait]
pub(super) trait CloudService: Send + Sync + 'static {
    fn objects(&self) -> &dyn ObjectStore;

    /// Returns when a copy that the server has accepted is whole.
    async fn await_copy(&self, _to: &Path) -> object_store::Result<()> {
        Ok(())
    }

    async fn delete(&self, path: &Path) -> object_store::Result<()> {
        self.objects().delete(path).await
    }
}

pub(super) struct CloudStore(pub(super) Arc<dyn CloudService>);

impl CloudStore {
    fn head(&self, location: &Location) -> Result<Option<GetResult>> {
        match block_on(self.0.objects().get_opts(&path(location)?, GetOptions::new().with_head(true))) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            head => head.map(Some).map_err(failed("read", location)),
        }
    }

    /// With their paths below the folder.
    fn objects_below(&self, folder: &Location) -> Result<Vec<(String, FileStatus)>> {
        let objects = block_on(self.0.objects().list(Some(&path(folder)?)).try_collect::<Vec<_>>());
        let below = |object: &ObjectMeta| {
            let inside = object.location.as_ref().strip_prefix(folder.key())?.trim_start_matches('/');
            Some((inside.to_owned(), file_status(folder.join(inside), object)))
        };
        Ok(objects.map_err(failed("list", folder))?.iter().filter_map(below).collect())
    }
}

fn metadata<'a>(head: &'a GetResult, name: &'static str) -> Option<&'a str> {
    head.attributes.get(&Attribute::Metadata(name.into())).map(AsRef::as_ref)
}

fn file_status(location: Location, object: &ObjectMeta) -> FileStatus {
    let modified = object.last_modified.timestamp_nanos_opt().unwrap_or(i64::MAX);
    FileStatus { location, size: object.size, modified, e_tag: object.e_tag.clone() }
}

impl Store for CloudStore {
    fn status(&self, location: &Location) -> Result<Option<FileStatus>> {
        let head = if location.key().is_empty() { None } else { self.head(location)? };
        let file = head.filter(|head| metadata(head, FOLDER_MARK).is_none());
        Ok(file.map(|head| file_status(location.clone(), &head.meta)))
    }

    fn walk(&self, folder: &Location, accept: &dyn Fn(&str) -> bool) -> Result<Vec<FileStatus>> {
        let objects = self.objects_below(folder)?;
        if objects.is_empty() && !folder.key().is_empty() && self.head(folder)?.is_none() {
            return Err(Error::NotFound(folder.clone()));
        }
        files_among(objects, accept, |file| Ok(self.status(&file.location)?.is_some()))
    }

    fn names(&self, folder: &Location) -> Result<Vec<String>> {
        let prefix = path(folder)?;
        let listing =
            block_on(self.0.objects().list_with_delimiter(Some(&prefix))).map_err(failed("list", folder))?;
        let paths = listing.objects.iter().map(|object| &object.location).chain(&listing.common_prefixes);
        let names = paths.filter(|path| **path != prefix).filter_map(Path::filename);
        let names: BTreeSet<_> = names.map(|name| name.trim_end_matches(MARKER_ENDING)).collect();
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    fn open(&self, file: &FileStatus, offset: u64, end: u64) -> Result<Box<dyn Read + Send>> {
        let shared = Arc::new((Arc::clone(&self.0), path(&file.location)?, file.clone()));
        Ok(download(file, offset..end, move |range| {
            let shared = Arc::clone(&shared);
            async move {
                let (service, path, file) = &*shared;
                let tag = file.e_tag.as_ref().map(|tag| format!("\"{}\"", tag.trim_matches('"')));
                let options = GetOptions::new().with_range(Some(range.clone())).with_if_match(tag);
                match async { service.objects().get_opts(path, options).await?.bytes().await }.await {
                    Ok(bytes) if bytes.len() as u64 == range.end - range.start => Ok(bytes),
                    Ok(_) | Err(object_store::Error::Precondition { .. }) => {
                        Err(Error::Changed(file.location.clone()))
                    }
                    Err(object_store::Error::NotFound { .. }) => Err(Error::NotFound(file.location.clone())),
                    Err(cause) => Err(failed("read", &file.location)(cause)),
                }
            }
        }))
    }

    fn create(&self, location: &Location) -> Result<Box<dyn OutputFile>> {
        Ok(Box::new(Upload::new(Arc::clone(&self.0), location.clone(), path(location)?)))
    }

    fn put_if_absent(&self, location: &Location, chunks: &[Bytes]) -> Result<bool> {
        let mark = uuid::Uuid::new_v4().to_string();
        let attributes = Attributes::from_iter([(Attribute::Metadata(MARK.into()), mark.clone())]);
        let options = PutOptions { mode: PutMode::Create, attributes, ..PutOptions::default() };
        match block_on(self.0.objects().put_opts(&path(location)?, chunks.iter().cloned().collect(), options))
        {
            Err(object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. }) => {
                Ok(self.head(location)?.is_some_and(|head| metadata(&head, MARK) == Some(&mark)))
            }
            put => put.map(|_| true).map_err(failed("create", location)),
        }
    }

    fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        let (source, target) = (path(from)?, path(to)?);
        match block_on(self.0.objects().copy(&source, &target).and_then(|()| self.0.await_copy(&target))) {
            Err(_) if matches!(self.status(from), Ok(None)) => Err(Error::NotFound(from.clone())),
            copied => copied.map_err(failed("rename", from)).and_then(|()| self.delete(from)),
        }
    }

    fn has_copy(&self, to: &Location) -> Result<bool> {
        Ok(self.status(to)?.is_some() && block_on(self.0.await_copy(&path(to)?)).is_ok())
    }

    fn delete(&self, location: &Location) -> Result<()> {
        // Without a key, the request would be for the bucket.
        if location.key().is_empty() {
            return Ok(());
        }
        match block_on(self.0.delete(&path(location)?)) {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => deleted.map_err(failed("delete", location)),
        }
    }

    fn create_folder(&self, _folder: &Location) -> Result<()> {
        Ok(())
    }

    fn delete_folder(&self, folder: &Location) -> Result<()> {
        let mut folders = BTreeSet::from([folder.clone()]);
        let mut objects = self.objects_below(folder)?;
        objects.sort_by(|a, b| b.0.cmp(&a.0));
        for (_, object) in objects {
            self.delete(&object.location)?;
            let above = std::iter::successors(object.location.parent(), Location::parent);
            folders.extend(above.take_while(|above| above.lies_in(folder)));
        }
        // Data Lake Storage keeps an emptied folder, and refuses to remove one that still has another.
        folders.iter().rev().for_each(|folder| drop(self.delete(folder)));
        Ok(())
    }
}

fn path(location: &Location) -> Result<Path> {
    Path::parse(location.key()).map_err(|cause| Error::Invalid(format!("cannot use {location}: {cause}")))
}

/// Without a closing slash. The library panics on some addresses that are not valid.
fn checked_address(address: &str) -> Result<&str, String> {
    let parsed = reqwest::Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let is_plain = !address.contains(|ch: char| !ch.is_ascii_graphic() || "?#@;".contains(ch));
    match parsed {
        Some(_) if is_plain => Ok(address.trim_end_matches('/')),
        _ => Err("an endpoint in its options is not an address such as https://HOST".to_owned()),
    }
}

/// The status and the code of a refusal. The rest of its body repeats the request, with signatures.
fn reason(cause: &object_store::Error) -> String {
    let text = cause.to_string();
    let (said, body) = text.split_at(text.find(['<', '\u{feff}']).unwrap_or(text.len()));
    let said = said.rsplit_once(" - ").map_or(said, |(_, last)| last);
    let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next()).unwrap_or_default();
    let said = said.replace("Server returned non-2xx status code:", "the server answered");
    flott_io::scrubbed(format!("{said}{code}").trim_end_matches([':', ' ']))
}

fn failed(action: &'static str, location: &Location) -> impl Fn(object_store::Error) -> Error {
    move |cause| Error::io(action, location, reason(&cause))
}
