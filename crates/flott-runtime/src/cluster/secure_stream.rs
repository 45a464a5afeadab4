//! A connection after its [handshake](super::handshake): each record is encrypted and signed.
//!
//! A record is its length in two bytes and a Noise transport message, whose nonce is its number. So one that is altered,
//! dropped, repeated or out of order fails the read. One thread may read while another writes. An empty message is a
//! heartbeat, which readers pass over.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};

use snow::StatelessTransportState;

use crate::lock;

/// What the cipher adds to a message.
const TAG_BYTES: usize = 16;
const MAX_PLAIN_BYTES: usize = u16::MAX as usize - TAG_BYTES;

pub(crate) struct SecureStream {
    socket: Arc<TcpStream>,
    keys: StatelessTransportState,
    outgoing: Mutex<Outgoing>,
    incoming: Mutex<Incoming>,
}

#[derive(Default)]
struct Outgoing {
    records: u64,
    buffer: Vec<u8>,
    /// How many records there were when a heartbeat was last due.
    records_at_heartbeat: u64,
}

/// Unlike a clone of the socket, it takes no second file descriptor.
struct ReadHalf(Arc<TcpStream>);

impl Read for ReadHalf {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(into)
    }
}

struct Incoming {
    records: u64,
    socket: BufReader<ReadHalf>,
    sealed: Vec<u8>,
    /// What a reader's buffer had no room for.
    rest: io::Cursor<Vec<u8>>,
}

impl SecureStream {
    pub(super) fn new(socket: TcpStream, keys: StatelessTransportState) -> Self {
        let socket = Arc::new(socket);
        let incoming = Incoming {
            records: 0,
            socket: BufReader::new(ReadHalf(Arc::clone(&socket))),
            sealed: Vec::new(),
            rest: io::Cursor::default(),
        };
        Self { socket, keys, outgoing: Mutex::default(), incoming: Mutex::new(incoming) }
    }

    /// For its options, and to shut it down.
    pub(super) fn socket(&self) -> &TcpStream {
        &self.socket
    }

    /// Does nothing if a record has been written since the last call, or is being written. Nor does it wait for a
    /// peer that has stopped reading, which would silence the other connections.
    pub(super) fn send_heartbeat(&self) {
        let Ok(mut outgoing) = self.outgoing.try_lock() else { return };
        if outgoing.records == outgoing.records_at_heartbeat && self.has_room() {
            // The reader reports a connection that has failed.
            let _ = self.write_record(&mut outgoing, &[]);
        }
        outgoing.records_at_heartbeat = outgoing.records;
    }

    fn has_room(&self) -> bool {
        let mut socket = libc::pollfd { fd: self.socket.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
        // SAFETY: it is given one entry, whose socket stays open.
        unsafe { libc::poll(&raw mut socket, 1, 0) == 1 }
    }

    fn write_record(&self, Outgoing { records, buffer, .. }: &mut Outgoing, bytes: &[u8]) -> io::Result<()> {
        let record = room(buffer, 2 + bytes.len() + TAG_BYTES);
        let sealed = self.keys.write_message(*records, bytes, &mut record[2..]).map_err(io::Error::other)?;
        *records += 1;
        record[..2].copy_from_slice(&(sealed as u16).to_le_bytes());
        self.socket().write_all(record)
    }
}

impl Write for &SecureStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MAX_PLAIN_BYTES)];
        if bytes.is_empty() {
            return Ok(0);
        }
        self.write_record(&mut lock(&self.outgoing), bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for &SecureStream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Incoming { records, socket, sealed, rest } = &mut *lock(&self.incoming);
        if rest.position() < rest.get_ref().len() as u64 {
            return rest.read(into);
        }
        let open = |number: u64, sealed: &[u8], plain: &mut [u8]| {
            let altered =
                || io::Error::new(io::ErrorKind::InvalidData, "what it sent was altered on the way");
            self.keys.read_message(number, sealed, plain).map_err(|_| altered())
        };
        let (number, length) = loop {
            let mut length = [0; 2];
            socket.read_exact(&mut length)?;
            let length = u16::from_le_bytes(length).into();
            socket.read_exact(room(sealed, length))?;
            let number = std::mem::replace(records, *records + 1);
            if length != TAG_BYTES {
                break (number, length);
            }
            open(number, &sealed[..length], &mut [0; TAG_BYTES])?;
        };
        let open = |plain: &mut [u8]| open(number, &sealed[..length], plain);
        if into.len() >= length {
            return open(into);
        }
        rest.set_position(0);
        let plain = open(room(rest.get_mut(), length)).inspect_err(|_| rest.get_mut().clear())?;
        rest.get_mut().truncate(plain);
        rest.read(into)
    }
}

fn room(buffer: &mut Vec<u8>, bytes: usize) -> &mut [u8] {
    buffer.resize(buffer.len().max(bytes), 0);
    &mut buffer[..bytes]
}
