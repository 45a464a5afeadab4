//! A connection after its [handshake](super::handshake): each record is encrypted and signed.
//!
//! A record is its length in two bytes and a Noise transport message, whose nonce is its number. So one that is altered,
//! dropped, repeated or out of order fails the read. One thread may read while another writes.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;

use snow::StatelessTransportState;

use crate::lock;

/// What the cipher adds to a message.
const TAG_BYTES: usize = 16;
const MAX_PLAIN_BYTES: usize = u16::MAX as usize - TAG_BYTES;

pub(crate) struct SecureStream {
    socket: TcpStream,
    keys: StatelessTransportState,
    outgoing: Mutex<Outgoing>,
    incoming: Mutex<Incoming>,
}

#[derive(Default)]
struct Outgoing {
    records: u64,
    buffer: Vec<u8>,
}

struct Incoming {
    records: u64,
    socket: BufReader<TcpStream>,
    sealed: Vec<u8>,
    /// What a reader's buffer had no room for.
    rest: io::Cursor<Vec<u8>>,
}

impl SecureStream {
    pub(super) fn new(socket: TcpStream, keys: StatelessTransportState) -> io::Result<Self> {
        let incoming = Incoming {
            records: 0,
            socket: BufReader::new(socket.try_clone()?),
            sealed: Vec::new(),
            rest: io::Cursor::default(),
        };
        Ok(Self { socket, keys, outgoing: Mutex::default(), incoming: Mutex::new(incoming) })
    }

    /// For its options, and to shut it down.
    pub(super) fn socket(&self) -> &TcpStream {
        &self.socket
    }
}

impl Write for &SecureStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MAX_PLAIN_BYTES)];
        if bytes.is_empty() {
            return Ok(0);
        }
        let Outgoing { records, buffer } = &mut *lock(&self.outgoing);
        let record = room(buffer, 2 + bytes.len() + TAG_BYTES);
        let sealed = self.keys.write_message(*records, bytes, &mut record[2..]).map_err(io::Error::other)?;
        *records += 1;
        record[..2].copy_from_slice(&(sealed as u16).to_le_bytes());
        (&self.socket).write_all(record).map(|()| bytes.len())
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
        let mut length = [0; 2];
        socket.read_exact(&mut length)?;
        let sealed = room(sealed, u16::from_le_bytes(length).into());
        socket.read_exact(sealed)?;
        let number = std::mem::replace(records, *records + 1);
        let open = |plain: &mut [u8]| {
            let altered =
                || io::Error::new(io::ErrorKind::InvalidData, "what it sent was altered on the way");
            self.keys.read_message(number, sealed, plain).map_err(|_| altered())
        };
        if into.len() >= sealed.len() {
            return open(into);
        }
        rest.set_position(0);
        let plain = open(room(rest.get_mut(), sealed.len())).inspect_err(|_| rest.get_mut().clear())?;
        rest.get_mut().truncate(plain);
        rest.read(into)
    }
}

fn room(buffer: &mut Vec<u8>, bytes: usize) -> &mut [u8] {
    buffer.resize(buffer.len().max(bytes), 0);
    &mut buffer[..bytes]
}
