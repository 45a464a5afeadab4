//! S3, by its REST interface.
//!
//! The `object_store` crate signs the requests. The requests themselves are made here,
//! as its client cannot address a key with `//`, tell a folder's marker from a file, copy in parts, or leave the
//! signing to a catalog, and takes some failed copies for done.

mod bucket;
mod credentials;
mod download;
mod endpoint;
mod listing;
mod object_headers;
mod options;
mod request;
mod transport;
mod upload;

use std::io::Read;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use flott_io::aws::AwsIdentity;
use reqwest::Method;

use self::bucket::Bucket;
use self::options::BucketOptions;
use self::request::{RequestError, S3Request};
use super::options::StoreOptions;
use super::{FileStatus, FileSystem, OutputFile, Store, Stores};
use crate::{Error, Location, Result, S3Delegation};

pub(super) struct S3(Arc<Bucket>);

impl FileSystem {
    /// Lets `delegation` sign each request to S3, or give the keys for it.
    pub fn with_s3_delegation(&self, delegation: Arc<dyn S3Delegation>) -> Self {
        let options = self.0.options.clone();
        Self(Arc::new(Stores { options, delegation: Some(delegation), open: Mutex::default() }))
    }

    /// Who calls AWS's other services, such as Glue, and the region if one is named. As in Iceberg, the `client.*`
    /// options and the environment count, and those of S3 do not.
    pub fn aws_identity(&self) -> Result<(AwsIdentity, Option<String>)> {
        let options = BucketOptions::of_clients(&self.0.options);
        options.refuse_unsupported()?;
        let identity = credentials::identity(&options)?;
        let identity = identity
            .ok_or_else(|| Error::Invalid("only S3 takes requests that are not signed".to_owned()))?;
        Ok((identity, credentials::region(&options)?))
    }
}

impl S3 {
    pub(super) fn new(
        bucket: &str,
        options: &StoreOptions,
        delegation: Option<Arc<dyn S3Delegation>>,
    ) -> Result<Self> {
        Ok(Self(Arc::new(Bucket::new(bucket, &BucketOptions::of_bucket(options, bucket)?, delegation)?)))
    }

    fn object<'a>(&self, location: &'a Location) -> Result<(Arc<Bucket>, &'a str)> {
        // HTTP clients resolve these, and so would reach another object.
        if location.key().split('/').any(|name| matches!(name, "." | "..")) {
            return Err(Error::Invalid(format!(
                "cannot use {location}: a key cannot have '.' or '..' as a name"
            )));
        }
        Ok((Arc::clone(&self.0), location.key()))
    }
}

impl Store for S3 {
    fn status(&self, location: &Location) -> Result<Option<FileStatus>> {
        let (bucket, key) = self.object(location)?;
        listing::file_at(&bucket, key).map_err(failed("read", location))
    }

    fn walk(&self, folder: &Location, accept: &dyn Fn(&str) -> bool) -> Result<Vec<FileStatus>> {
        let (bucket, key) = self.object(folder)?;
        let files = listing::files_below(&bucket, key, accept);
        files
            .map_err(|cause| Error::io("list", folder, cause))?
            .ok_or_else(|| Error::NotFound(folder.clone()))
    }

    fn names(&self, folder: &Location) -> Result<Vec<String>> {
        let (bucket, key) = self.object(folder)?;
        listing::names_in(&bucket, key).map_err(|cause| Error::io("list", folder, cause))
    }

    fn open(&self, file: &FileStatus, offset: u64, end: u64) -> Result<Box<dyn Read + Send>> {
        let (bucket, shared) = (self.object(&file.location)?.0, Arc::new(file.clone()));
        let fetch = move |range| download::fetch(Arc::clone(&bucket), Arc::clone(&shared), range);
        Ok(super::download::download(file, offset..end, fetch))
    }

    fn create(&self, location: &Location) -> Result<Box<dyn OutputFile>> {
        let (bucket, key) = self.object(location)?;
        Ok(Box::new(upload::Upload::new(bucket, key)))
    }

    fn put_if_absent(&self, location: &Location, chunks: &[Bytes]) -> Result<bool> {
        let (bucket, key) = self.object(location)?;
        upload::put_if_absent(&bucket, key, chunks).map_err(|cause| Error::io("create", location, cause))
    }

    fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        let ((bucket, source_key), (_, target_key)) = (self.object(from)?, self.object(to)?);
        let size = self.status(from)?.ok_or_else(|| Error::NotFound(from.clone()))?.size;
        match upload::copy(&bucket, source_key, target_key, size) {
            // Not every server says "not found" when the source of a copy is missing.
            Err(_) if matches!(self.status(from), Ok(None)) => Err(Error::NotFound(from.clone())),
            copied => copied
                .and_then(|()| delete(&bucket, source_key))
                .map_err(|cause| Error::io("rename", from, cause)),
        }
    }

    fn has_copy(&self, to: &Location) -> Result<bool> {
        // To one who may not list, S3 denies the look at a missing object.
        Ok(matches!(self.status(to), Ok(Some(_))))
    }

    fn delete(&self, location: &Location) -> Result<()> {
        let (bucket, key) = self.object(location)?;
        // Without a key, the request would be for the bucket.
        if key.is_empty() || !bucket.may_delete {
            return Ok(());
        }
        delete(&bucket, key).map_err(|cause| Error::io("delete", location, cause))
    }

    fn create_folder(&self, _folder: &Location) -> Result<()> {
        Ok(())
    }
}

fn delete(bucket: &Arc<Bucket>, key: &str) -> Result<(), RequestError> {
    match bucket.send(S3Request::new(Method::DELETE, key)) {
        Err(cause) if !cause.is_not_found() => Err(cause),
        _ => Ok(()),
    }
}

fn failed(action: &'static str, location: &Location) -> impl Fn(RequestError) -> Error {
    move |cause| match cause {
        _ if cause.is_not_found() => Error::NotFound(location.clone()),
        RequestError::Refused { status: 412 | 416, .. } => Error::Changed(location.clone()),
        cause => Error::io(action, location, cause),
    }
}
