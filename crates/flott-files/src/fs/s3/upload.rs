//! Makes objects: a small one with one request, and a large one in parts.
//!
//! After a lost reply a request is repeated, and may fail because the first one succeeded. Where that can
//! happen, the object carries a random mark by which its writer knows it.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use flott_io::reactor::join;
use reqwest::Method;
use uuid::Uuid;

use super::bucket::{Bucket, RunningRequest};
use super::request::{RequestError, S3Request, escape_key};
use crate::fs::parts::{PARTS_IN_FLIGHT, part_bytes};
use crate::{Error, OutputFile};

const MARK: &str = "x-amz-meta-flott-put";
/// More servers honour a condition on one request than on an upload in parts, so a manifest is sent whole.
const LARGEST_CONDITIONAL_PUT: usize = 64 << 20;
const LARGEST_COPY: u64 = 5 << 30;
const COPIED_PART_BYTES: u64 = 1 << 30;

type Result<T> = std::result::Result<T, RequestError>;

pub(super) struct Upload {
    bucket: Arc<Bucket>,
    key: String,
    mark: Uuid,
    buffer: Vec<u8>,
    parts: Option<MultipartUpload>,
    /// Once a part is lost, no later call may succeed.
    failure: Option<RequestError>,
}

impl Upload {
    pub(super) fn new(bucket: Arc<Bucket>, key: &str) -> Self {
        Self {
            bucket,
            key: key.to_owned(),
            mark: Uuid::new_v4(),
            buffer: Vec::new(),
            parts: None,
            failure: None,
        }
    }

    fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        while self.failure.is_none() && !bytes.is_empty() {
            let room = part_bytes(self.parts.as_ref().map_or(0, MultipartUpload::count)) - self.buffer.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.buffer.extend_from_slice(now);
            if now.len() == room {
                self.failure = self.send_part().err();
            }
            bytes = later;
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn send_part(&mut self) -> Result<()> {
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => none.insert(MultipartUpload::start(&self.bucket, &self.key, self.mark)?),
        };
        let bytes = std::mem::take(&mut self.buffer);
        parts.add(bytes.len() as u64, |part| part.body(bytes))
    }

    fn close(&mut self, only_if_absent: bool) -> Result<()> {
        self.append(&[])?;
        if self.parts.is_some() && !self.buffer.is_empty() {
            self.send_part()?;
        }
        match self.parts.take() {
            Some(parts) => parts.complete(only_if_absent),
            None => self
                .bucket
                .send(put(&self.bucket, &self.key).body(std::mem::take(&mut self.buffer)))
                .map(drop),
        }
    }

    fn failed(&self, cause: RequestError) -> Error {
        Error::io("write", &self.bucket.location(&self.key), cause)
    }
}

impl OutputFile for Upload {
    fn write(&mut self, bytes: &[u8]) -> crate::Result<()> {
        self.append(bytes).map_err(|cause| self.failed(cause))
    }

    fn held_bytes(&self) -> usize {
        self.buffer.capacity() + self.parts.as_ref().map_or(0, |parts| part_bytes(parts.count()))
    }

    fn finish(mut self: Box<Self>) -> crate::Result<()> {
        self.close(false).map_err(|cause| self.failed(cause))
    }
}

fn put(bucket: &Bucket, key: &str) -> S3Request {
    S3Request::new(Method::PUT, key).headers(&bucket.headers.create)
}

/// `None` if there is no object.
fn has_mark(bucket: &Arc<Bucket>, key: &str, mark: Uuid) -> Result<Option<bool>> {
    Ok(bucket.head(key)?.map(|head| head.header(MARK) == Some(&mark.to_string())))
}

pub(super) fn put_if_absent(bucket: &Arc<Bucket>, key: &str, chunks: &[Bytes]) -> Result<bool> {
    let (mark, mut pauses) = (Uuid::new_v4(), bucket.retries.pauses());
    let whole = match chunks {
        _ if chunks.iter().map(Bytes::len).sum::<usize>() > LARGEST_CONDITIONAL_PUT => None,
        [only] => Some(only.clone()),
        _ => Some(chunks.concat().into()),
    };
    loop {
        let outcome = if let Some(whole) = whole.clone() {
            bucket
                .send(put(bucket, key).header("if-none-match", "*").header(MARK, mark).body(whole))
                .map(drop)
        } else {
            let mut upload = Upload { mark, ..Upload::new(Arc::clone(bucket), key) };
            chunks.iter().try_for_each(|chunk| upload.append(chunk)).and_then(|()| upload.close(true))
        };
        let Err(failure) = outcome else { return Ok(true) };
        let RequestError::Refused { status, code, .. } = &failure else { return Err(failure) };
        let is_taken = matches!(status, 304 | 412) || code == "PreconditionFailed";
        if !is_taken && *status != 409 && code != "ConditionalRequestConflict" {
            return Err(failure);
        }
        // A conflict says only that another request for the key was under way, and that may have failed.
        match (has_mark(bucket, key, mark)?, pauses.next()) {
            (Some(is_ours), _) => return Ok(is_ours),
            (None, _) if is_taken => return Ok(false),
            (None, Some(pause)) => std::thread::sleep(pause),
            (None, None) => return Err(failure),
        }
    }
}

/// Copies an object of this size on the server.
pub(super) fn copy(bucket: &Arc<Bucket>, source_key: &str, key: &str, size: u64) -> Result<()> {
    let from_source = |request: S3Request| {
        let name = format!("{}/{}", bucket.name, escape_key(source_key));
        request.header("x-amz-copy-source", name).headers(&bucket.headers.copy_source).expecting("Copy")
    };
    if size <= LARGEST_COPY {
        return bucket.send(from_source(put(bucket, key)).moving(size)).map(drop);
    }
    let mut parts = MultipartUpload::start(bucket, key, Uuid::new_v4())?;
    for start in (0..size.div_ceil(COPIED_PART_BYTES)).map(|index| index * COPIED_PART_BYTES) {
        let length = COPIED_PART_BYTES.min(size - start);
        let range = format!("bytes={start}-{}", start + length - 1);
        parts
            .add(length, |part| from_source(part).header("x-amz-copy-source-range", range).moving(length))?;
    }
    parts.complete(false)
}

/// It is aborted unless it is completed.
struct MultipartUpload {
    bucket: Arc<Bucket>,
    key: String,
    id: String,
    mark: Uuid,
    size: u64,
    /// The tags of the parts that have arrived, in order.
    tags: Vec<String>,
    running: VecDeque<RunningRequest>,
    is_complete: bool,
}

impl MultipartUpload {
    fn start(bucket: &Arc<Bucket>, key: &str, mark: Uuid) -> Result<Self> {
        let request = S3Request { method: Method::POST, ..put(bucket, key) };
        let reply = bucket.send(request.query("uploads", "").header(MARK, mark).expecting("Initiate"))?;
        let (bucket, key, id) = (Arc::clone(bucket), key.to_owned(), reply.element("UploadId")?);
        Ok(Self {
            bucket,
            key,
            id,
            mark,
            size: 0,
            tags: Vec::new(),
            running: VecDeque::new(),
            is_complete: false,
        })
    }

    fn count(&self) -> usize {
        self.tags.len() + self.running.len()
    }

    fn request(&self, method: Method) -> S3Request {
        S3Request::new(method, &self.key).query("uploadId", &self.id)
    }

    /// Starts the next part, whose request `fill` gives its content.
    fn add(&mut self, size: u64, fill: impl FnOnce(S3Request) -> S3Request) -> Result<()> {
        self.wait_until_running(PARTS_IN_FLIGHT - 1)?;
        let part = self.request(Method::PUT).query("partNumber", self.count() + 1);
        self.running.push_back(self.bucket.start(fill(part.headers(&self.bucket.headers.access))));
        self.size += size;
        Ok(())
    }

    fn wait_until_running(&mut self, at_most: usize) -> Result<()> {
        while self.running.len() > at_most
            && let Some(part) = self.running.pop_front()
        {
            let reply = join(part)?;
            self.tags
                .push(reply.header("etag").map_or_else(|| reply.element("ETag"), |tag| Ok(tag.to_owned()))?);
        }
        Ok(())
    }

    fn complete(mut self, only_if_absent: bool) -> Result<()> {
        self.wait_until_running(0)?;
        let parts = self.tags.iter().zip(1..).map(|(tag, number)| {
            let tag = tag.replace('&', "&amp;").replace('<', "&lt;");
            format!("<Part><ETag>{tag}</ETag><PartNumber>{number}</PartNumber></Part>")
        });
        let body =
            format!("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", parts.collect::<String>());
        let mut request = self.request(Method::POST).headers(&self.bucket.headers.access).body(body);
        if only_if_absent {
            request = request.header("if-none-match", "*");
        }
        match self.bucket.send(request.expecting("Complete").moving(self.size)) {
            Err(failure @ RequestError::Refused { .. })
                if !matches!(has_mark(&self.bucket, &self.key, self.mark), Ok(Some(true))) =>
            {
                return Err(failure);
            }
            Ok(_) | Err(RequestError::Refused { .. }) => self.is_complete = true,
            Err(failure) => return Err(failure),
        }
        Ok(())
    }
}

impl Drop for MultipartUpload {
    fn drop(&mut self) {
        self.running.iter().for_each(RunningRequest::abort);
        if !self.is_complete {
            drop(self.bucket.start(self.request(Method::DELETE)));
        }
    }
}
