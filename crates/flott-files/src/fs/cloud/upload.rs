//! Makes an object: a small one with one request, and a large one in parts.

use std::collections::VecDeque;
use std::sync::Arc;

use flott_io::reactor;
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::task::JoinHandle;

use super::{CloudService, failed};
use crate::fs::parts::{PARTS_IN_FLIGHT, part_bytes};
use crate::{Error, Location, OutputFile, Result};

pub(super) struct Upload {
    service: Arc<dyn CloudService>,
    location: Location,
    path: Path,
    buffer: Vec<u8>,
    /// It is aborted unless it is completed.
    parts: Option<Box<dyn MultipartUpload>>,
    started: usize,
    running: VecDeque<JoinHandle<object_store::Result<()>>>,
    /// Once a part is lost, no later call may succeed.
    failure: Option<Error>,
}

impl Upload {
    pub(super) fn new(service: Arc<dyn CloudService>, location: Location, path: Path) -> Self {
        let (buffer, running) = Default::default();
        Self { service, location, path, buffer, parts: None, started: 0, running, failure: None }
    }

    fn send_part(&mut self) -> object_store::Result<()> {
        self.wait_until_running(PARTS_IN_FLIGHT - 1)?;
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => none.insert(reactor::block_on(self.service.objects().put_multipart(&self.path))?),
        };
        self.running.push_back(reactor::spawn(parts.put_part(std::mem::take(&mut self.buffer).into())));
        self.started += 1;
        Ok(())
    }

    fn wait_until_running(&mut self, at_most: usize) -> object_store::Result<()> {
        let surplus = self.running.len().saturating_sub(at_most);
        self.running.drain(..surplus).try_for_each(reactor::join)
    }

    fn close(&mut self) -> object_store::Result<()> {
        if self.parts.is_some() && !self.buffer.is_empty() {
            self.send_part()?;
        }
        self.wait_until_running(0)?;
        reactor::block_on(match &mut self.parts {
            Some(parts) => parts.complete(),
            None => Box::pin(self.service.objects().put(&self.path, std::mem::take(&mut self.buffer).into())),
        })?;
        self.parts = None;
        Ok(())
    }
}

impl OutputFile for Upload {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while self.failure.is_none() && !bytes.is_empty() {
            let room = part_bytes(self.started) - self.buffer.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.buffer.extend_from_slice(now);
            if now.len() == room {
                self.failure = self.send_part().err().map(failed("write", &self.location));
            }
            bytes = later;
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn held_bytes(&self) -> usize {
        self.buffer.capacity() + self.running.len() * part_bytes(self.started)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.write(&[])?;
        self.close().map_err(failed("write", &self.location))
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.running.iter().for_each(JoinHandle::abort);
        if let Some(mut parts) = self.parts.take() {
            drop(reactor::spawn(async move { parts.abort().await }));
        }
    }
}
