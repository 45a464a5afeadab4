//! The connection that timely sends records over.
//!
//! Timely's network threads panic when a socket fails. Here a failure is posted to the supervisor
//! instead, and timely sees its peer shut down cleanly after the last whole message. No checkpoint
//! can complete without the messages that were lost, because the frontier never passes them.
//! Timely always reads, whatever the back pressure, and a quiet peer sends heartbeats, so silence is a failure too.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;

use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;

use super::control_link::describe;
use super::heartbeat::{Heartbeats, SILENCE};
use super::secure_stream::SecureStream;
use crate::message::LinkId;
use crate::message::mailbox::{EventSender, JobEvent};
use crate::{Error, Result};

/// Room for the largest record, which is the most that one read gives.
const READ_SIZE: usize = 64 << 10;

pub(crate) struct DataLink {
    stream: Arc<SecureStream>,
    id: LinkId,
    post: EventSender,
    /// Timely has taken `..taken`; whole messages end at `whole`, and received bytes at `filled`.
    buffer: Vec<u8>,
    taken: usize,
    whole: usize,
    filled: usize,
    ended: bool,
}

impl DataLink {
    pub(super) fn new(
        stream: SecureStream,
        process: usize,
        heartbeats: &Heartbeats,
        post: &EventSender,
    ) -> Result<Self> {
        let failed = |why| Error::io(format_args!("cannot talk to process {process}"), why);
        stream.socket().set_read_timeout(Some(SILENCE)).map_err(failed)?;
        let stream = Arc::new(stream);
        heartbeats.add(&stream);
        Ok(Self::over(stream, LinkId::new(process), post.clone()))
    }

    fn over(stream: Arc<SecureStream>, id: LinkId, post: EventSender) -> Self {
        Self { stream, id, post, buffer: Vec::new(), taken: 0, whole: 0, filled: 0, ended: false }
    }

    pub(crate) fn share(&self) -> Self {
        Self::over(Arc::clone(&self.stream), self.id, self.post.clone())
    }

    pub(crate) fn close(&self) {
        let _ = self.stream.socket().shutdown(Shutdown::Both);
    }

    fn lose(&mut self, why: &io::Error) {
        self.ended = true;
        self.post.send(JobEvent::LinkLost(self.id, describe(why)));
    }

    fn receive(&mut self) -> io::Result<()> {
        self.buffer.copy_within(self.whole..self.filled, 0);
        (self.filled, self.taken, self.whole) = (self.filled - self.whole, 0, 0);
        while self.whole == 0 {
            if self.buffer.len() < self.filled + READ_SIZE {
                self.buffer.resize(self.filled + READ_SIZE, 0);
            }
            match (&*self.stream).read(&mut self.buffer[self.filled..]) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(read) => self.filled += read,
                Err(why) if why.kind() == io::ErrorKind::Interrupted => {}
                Err(why) => return Err(why),
            }
            while let Some(header) =
                MessageHeader::try_read(&self.buffer[self.whole..self.filled]).filter(|_| !self.ended)
            {
                self.whole += header.required_bytes();
                self.ended = header.length == 0;
            }
        }
        Ok(())
    }
}

impl Read for DataLink {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.taken == self.whole
            && !self.ended
            && let Err(why) = self.receive()
        {
            self.lose(&why);
            self.buffer.clear();
            MessageHeader { channel: 0, source: 0, target_lower: 0, target_upper: 0, length: 0, seqno: 0 }
                .write_to(&mut self.buffer)?;
            (self.taken, self.whole) = (0, self.buffer.len());
        }
        let read = (&self.buffer[self.taken..self.whole]).read(into)?;
        self.taken += read;
        Ok(read)
    }
}

impl Write for DataLink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.ended
            && let Err(why) = (&*self.stream).write_all(bytes)
        {
            self.lose(&why);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for DataLink {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.share())
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.stream.socket().set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        let _ = self.stream.socket().shutdown(how);
        Ok(())
    }
}
