//! Files and folders among a bucket's keys.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{DateTime, FixedOffset};
use percent_encoding::percent_decode_str;
use reqwest::Method;

use super::bucket::Bucket;
use super::request::{RequestError, S3Reply, S3Request, child_text};
use crate::FileStatus;
use crate::fs::markers::{MARKER_ENDING, files_among};

const FOLDER_TYPES: [&str; 3] = ["application/x-directory", "application/directory", "httpd/unix-directory"];

type Result<T> = std::result::Result<T, RequestError>;

/// Keys are without the prefix that was asked for.
#[derive(Default)]
struct KeyListing {
    objects: Vec<(String, FileStatus)>,
    common_prefixes: Vec<String>,
}

/// The status of the object at `key`, unless that stands for a folder.
pub(super) fn file_at(bucket: &Arc<Bucket>, key: &str) -> Result<Option<FileStatus>> {
    if key.is_empty() {
        return Ok(None);
    }
    let Some(reply) = bucket.head(key)? else { return Ok(None) };
    if tells_of_folder(&reply) {
        return Ok(None);
    }
    let size = size_in(&reply).ok_or_else(RequestError::incomplete)?;
    // One who may not list can still read the object.
    if size == 0 && holds_keys(bucket, key).unwrap_or(false) {
        return Ok(None);
    }
    let modified = reply.header("last-modified").and_then(|text| DateTime::parse_from_rfc2822(text).ok());
    Ok(Some(file_status(bucket, key, size, modified, reply.header("etag"))))
}

/// `None` if there is no such folder.
pub(super) fn files_below(
    bucket: &Arc<Bucket>,
    folder: &str,
    accept: &dyn Fn(&str) -> bool,
) -> Result<Option<Vec<FileStatus>>> {
    let objects = list(bucket, folder, None)?.objects;
    if objects.is_empty() {
        return Ok((folder.is_empty() || is_marked(bucket, folder)).then(Vec::new));
    }
    let is_file = |file: &FileStatus| {
        Ok(bucket.head(file.location.key())?.is_some_and(|reply| !tells_of_folder(&reply)))
    };
    files_among(objects, accept, is_file).map(Some)
}

pub(super) fn names_in(bucket: &Arc<Bucket>, folder: &str) -> Result<Vec<String>> {
    let KeyListing { objects, common_prefixes } = list(bucket, folder, Some("/"))?;
    let folders = common_prefixes.iter().map(|prefix| prefix.trim_end_matches('/'));
    let files = objects.iter().map(|(name, status)| {
        name.strip_suffix(MARKER_ENDING).filter(|_| status.size == 0).unwrap_or(name.trim_end_matches('/'))
    });
    let names: BTreeSet<_> = folders.chain(files).filter(|name| !name.is_empty()).collect();
    Ok(names.into_iter().map(str::to_owned).collect())
}

fn size_in(head: &S3Reply) -> Option<u64> {
    head.header("content-length")?.parse().ok()
}

fn has_folder_type(head: &S3Reply) -> bool {
    head.header("content-type").is_some_and(|kind| FOLDER_TYPES.iter().any(|known| kind.starts_with(known)))
}

/// Some servers answer for a folder as for an empty object, though with no tag.
fn tells_of_folder(head: &S3Reply) -> bool {
    size_in(head).is_none_or(|size| size == 0) && (has_folder_type(head) || head.header("etag").is_none())
}

/// Whether a folder with no keys has a marker beside it, where the user may well have no right to look.
fn is_marked(bucket: &Arc<Bucket>, folder: &str) -> bool {
    let head = |key: &str| bucket.head(key).ok().flatten();
    head(&format!("{folder}{MARKER_ENDING}")).is_some()
        || head(folder).is_some_and(|head| has_folder_type(&head))
}

fn holds_keys(bucket: &Arc<Bucket>, folder: &str) -> Result<bool> {
    let (prefix, mut listing) = (prefix_of(folder), KeyListing::default());
    listing.add(bucket, &prefix, &bucket.send(list_request(&prefix).query("max-keys", 1))?)?;
    Ok(!listing.objects.is_empty())
}

fn prefix_of(folder: &str) -> String {
    if folder.is_empty() { String::new() } else { format!("{folder}/") }
}

fn list_request(prefix: &str) -> S3Request {
    // XML cannot hold every character that a key can.
    let request = S3Request::new(Method::GET, "").query("list-type", 2).query("encoding-type", "url");
    request.query("prefix", prefix).expecting("List")
}

fn list(bucket: &Arc<Bucket>, folder: &str, delimiter: Option<&str>) -> Result<KeyListing> {
    let (prefix, mut listing, mut token) = (prefix_of(folder), KeyListing::default(), None::<String>);
    loop {
        let mut request = list_request(&prefix);
        for (name, value) in [("delimiter", delimiter), ("continuation-token", token.as_deref())] {
            request.query.extend(value.map(|value| (name, value.to_owned())));
        }
        match listing.add(bucket, &prefix, &bucket.send(request)?)? {
            None => return Ok(listing),
            next if next == token => {
                return Err(RequestError::Broken(
                    "the server gives the same page again and again".to_owned(),
                ));
            }
            next => token = next,
        }
    }
}

impl KeyListing {
    /// Takes a page, and returns the token of the next.
    fn add(&mut self, bucket: &Bucket, prefix: &str, page: &S3Reply) -> Result<Option<String>> {
        let document = page.document()?;
        let root = document.root_element();
        let is_escaped = child_text(root, "EncodingType") == Some("url");
        let path_in = |entry, name| {
            let mut key = child_text(entry, name)?.to_owned();
            if is_escaped {
                key = percent_decode_str(&key.replace('+', " ")).decode_utf8().ok()?.into_owned();
            }
            key.strip_prefix(prefix).map(str::to_owned)
        };
        for entry in root.children() {
            if entry.has_tag_name("CommonPrefixes") {
                self.common_prefixes.push(path_in(entry, "Prefix").ok_or_else(RequestError::incomplete)?);
            } else if entry.has_tag_name("Contents") {
                let size = child_text(entry, "Size").and_then(|size| size.parse().ok());
                let (path, size) = path_in(entry, "Key").zip(size).ok_or_else(RequestError::incomplete)?;
                let modified = child_text(entry, "LastModified").and_then(|text| text.parse().ok());
                // A file of unknown age must not pass for an old one that can be removed.
                let modified = Some(modified.ok_or_else(RequestError::incomplete)?);
                let status = file_status(
                    bucket,
                    &format!("{prefix}{path}"),
                    size,
                    modified,
                    child_text(entry, "ETag"),
                );
                self.objects.push((path, status));
            }
        }
        match (child_text(root, "IsTruncated"), child_text(root, "NextContinuationToken")) {
            (Some("true"), None) => Err(RequestError::Broken(
                "the server lists only some keys, and gives no way to the rest".to_owned(),
            )),
            (Some("false"), _) => Ok(None),
            (_, token) => Ok(token.map(str::to_owned)),
        }
    }
}

fn file_status(
    bucket: &Bucket,
    key: &str,
    size: u64,
    modified: Option<DateTime<FixedOffset>>,
    e_tag: Option<&str>,
) -> FileStatus {
    let modified = modified.map_or(0, |time| time.timestamp_nanos_opt().unwrap_or(i64::MAX));
    FileStatus { location: bucket.location(key), size, modified, e_tag: e_tag.map(str::to_owned) }
}
