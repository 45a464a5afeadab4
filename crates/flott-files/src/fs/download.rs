//! Reads a remote file a range at a time, so that a slow consumer never holds a request open.

use std::io::{self, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use flott_io::reactor;
use tokio::task::JoinHandle;

use crate::{FileStatus, Result};

/// A reader's requests double from the first size to the last, so a look at a file's head stays cheap.
const FIRST_REQUEST_BYTES: u64 = 256 << 10;
const LARGEST_REQUEST_BYTES: u64 = 8 << 20;

struct Download<F> {
    fetch: F,
    /// What has not been requested.
    rest: Range<u64>,
    request_bytes: u64,
    ahead: Option<JoinHandle<Result<Bytes>>>,
    ready: Bytes,
}

/// Reads the part `rest` of a file. `fetch` gives all bytes of a range, which is never empty.
pub(super) fn download<R: Future<Output = Result<Bytes>> + Send + 'static>(
    file: &FileStatus,
    rest: Range<u64>,
    fetch: impl Fn(Range<u64>) -> R + Send + 'static,
) -> Box<dyn Read + Send> {
    let request_bytes = if rest.end < file.size { LARGEST_REQUEST_BYTES } else { FIRST_REQUEST_BYTES };
    let fetch = move |range| reactor::spawn(fetch(range));
    Box::new(Download { fetch, rest, request_bytes, ahead: None, ready: Bytes::new() })
}

impl<F: Fn(Range<u64>) -> JoinHandle<Result<Bytes>>> Download<F> {
    fn request(&mut self) -> Option<JoinHandle<Result<Bytes>>> {
        let range = self.rest.start..self.rest.end.min(self.rest.start + self.request_bytes);
        if range.is_empty() {
            return None;
        }
        self.rest.start = range.end;
        self.request_bytes = LARGEST_REQUEST_BYTES.min(self.request_bytes * 2);
        Some((self.fetch)(range))
    }
}

impl<F: Fn(Range<u64>) -> JoinHandle<Result<Bytes>>> Read for Download<F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() {
            let sequential = self.request_bytes > FIRST_REQUEST_BYTES;
            let Some(request) = self.ahead.take().or_else(|| self.request()) else { return Ok(0) };
            if sequential {
                self.ahead = self.request();
            }
            self.ready = reactor::join(request).map_err(io::Error::other)?;
        }
        let length = out.len().min(self.ready.len());
        self.ready.copy_to_slice(&mut out[..length]);
        Ok(length)
    }
}

impl<F> Drop for Download<F> {
    fn drop(&mut self) {
        self.ahead.iter().for_each(JoinHandle::abort);
    }
}
