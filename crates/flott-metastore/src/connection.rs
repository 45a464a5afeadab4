//! One socket to a metastore, in Thrift's binary protocol with no frames.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType,
    TOutputProtocol,
};
use thrift::{ProtocolErrorKind, TransportErrorKind, new_protocol_error};

use crate::value::Fields;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The default of Hive's `hive.metastore.server.max.message.size`.
const MAX_REPLY_BYTES: u64 = 100 << 20;

pub(crate) struct Connection {
    socket: BufReader<TcpStream>,
    sequence: i32,
}

/// What a server has answered.
pub(crate) enum Reply {
    /// The result as field 0, or else one of the method's exceptions.
    Returned(Fields),
    /// A `TApplicationException`.
    Failed(Fields),
}

impl Connection {
    pub(crate) fn open(address: &str) -> io::Result<Self> {
        let mut failure = io::Error::other("the host has no address");
        for address in address.to_socket_addrs()? {
            match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
                Ok(socket) => {
                    socket.set_nodelay(true)?;
                    return Ok(Self { socket: BufReader::new(socket), sequence: 0 });
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// Whether the server has left it open since the last call.
    pub(crate) fn is_open(&self) -> bool {
        let socket = self.socket.get_ref();
        let peeked = socket.set_nonblocking(true).and_then(|()| socket.peek(&mut [0]));
        peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            && socket.set_nonblocking(false).is_ok()
    }

    /// After an error, which says what went wrong, the connection is of no more use.
    pub(crate) fn call(
        &mut self,
        method: &str,
        arguments: &Fields,
        timeout: Duration,
    ) -> Result<Reply, String> {
        let started = std::time::Instant::now();
        self.exchange(method, arguments, timeout).map_err(|error| match error {
            thrift::Error::Transport(_) if started.elapsed() >= timeout => {
                format!("no answer within {timeout:?}")
            }
            thrift::Error::Transport(error) if error.kind == TransportErrorKind::EndOfFile => {
                "it closed the connection".to_owned()
            }
            thrift::Error::Transport(error) => error.message,
            thrift::Error::Protocol(error) => format!("its answer is not a metastore's: {}", error.message),
            other => other.to_string(),
        })
    }

    fn exchange(&mut self, method: &str, arguments: &Fields, timeout: Duration) -> thrift::Result<Reply> {
        self.sequence = self.sequence.wrapping_add(1);
        let mut request = Vec::new();
        let mut out = TBinaryOutputProtocol::new(&mut request, true);
        out.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, self.sequence))?;
        arguments.write(&mut out)?;
        let socket = self.socket.get_mut();
        socket.set_write_timeout(Some(timeout))?;
        socket.set_read_timeout(Some(timeout))?;
        socket.write_all(&request)?;

        let invalid = |message: &str| new_protocol_error(ProtocolErrorKind::InvalidData, message);
        let mut limited = (&mut self.socket).take(MAX_REPLY_BYTES);
        let mut input = TBinaryInputProtocol::new(&mut limited, true);
        let header = input.read_message_begin()?;
        if header.sequence_number != self.sequence {
            return Err(invalid("it belongs to another call"));
        }
        match (Fields::read(&mut input, 0), header.message_type) {
            (Err(_), _) if limited.limit() == 0 => Err(invalid("it has more than 100 MiB")),
            (fields, TMessageType::Reply) => fields.map(Reply::Returned),
            (fields, TMessageType::Exception) => fields.map(Reply::Failed),
            _ => Err(invalid("it is a call")),
        }
    }
}
