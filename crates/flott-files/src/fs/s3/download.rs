//! A range of an object.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use reqwest::{Method, StatusCode};

use super::bucket::Bucket;
use super::failed;
use super::request::S3Request;
use crate::{Error, FileStatus, Result};

pub(super) async fn fetch(bucket: Arc<Bucket>, file: Arc<FileStatus>, range: Range<u64>) -> Result<Bytes> {
    let location = &file.location;
    let mut request = S3Request::new(Method::GET, location.key())
        .headers(&bucket.headers.access)
        .header("range", format_args!("bytes={}-{}", range.start, range.end - 1));
    if let Some(tag) = &file.e_tag {
        request = request.header("if-match", tag);
    }
    let reply = bucket.persist(request).await.map_err(failed("read", location))?;
    // A server may ignore the range, and send the whole object.
    let first: Option<u64> = match reply.status {
        StatusCode::PARTIAL_CONTENT => reply
            .header("content-range")
            .and_then(|range| range.strip_prefix("bytes ")?.split_once('-')?.0.parse().ok()),
        _ => Some(0),
    };
    let skipped = first.and_then(|first| range.start.checked_sub(first));
    let start = skipped.ok_or_else(|| Error::io("read", location, "the server sent another range"))?;
    match start + (range.end - range.start) {
        end if end <= reply.body.len() as u64 => Ok(reply.body.slice(start as usize..end as usize)),
        _ => Err(Error::Changed(location.clone())),
    }
}
