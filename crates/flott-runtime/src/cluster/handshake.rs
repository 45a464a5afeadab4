//! Two processes prove to each other that they hold the cluster's token, without sending it, and agree on keys.
//!
//! Each sends its role and a fresh nonce, so that no recorded hello can be played again. Those are the prologue of a
//! [Noise](https://noiseprotocol.org/noise.html) handshake, whose pre-shared key comes from the token. The dialer's
//! message carries its hello, and only if that opens does the listener answer, so a stranger learns nothing. The keys
//! also come from a Diffie-Hellman exchange, so a token that leaks later does not open recorded traffic.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use flott_io::Secret;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use snow::HandshakeState;

use super::secure_stream::SecureStream;
use crate::{Error, Result};

pub(super) const TOKEN_VARIABLE: &str = "FLOTT_CLUSTER_TOKEN";

const DIALER: &[u8; 8] = b"flott->2";
const LISTENER: &[u8; 8] = b"flott<-2";
const PROTOCOL: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
const TIME_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct ClusterToken(Secret<[u8; 32]>);

/// JSON, so that another version can still read it and say so.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) version: String,
    pub(super) job: String,
    pub(super) digest: String,
    pub(super) process: usize,
    /// Names the attempt. A follower that reports to process 0 has none yet.
    pub(super) ticket: Option<String>,
    pub(super) for_data: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Answer {
    Welcome,
    NotNow,
    /// The listener is waiting for the processes of this job instead.
    OtherJob(String),
    Refused(String),
    /// The only answer that is not signed.
    WrongToken,
}

impl ClusterToken {
    pub(super) fn from_environment() -> Result<Self> {
        let token =
            crate::variable(TOKEN_VARIABLE).map_err(Error::invalid)?.filter(|token| !token.is_empty());
        token.map(|token| Self(<[u8; 32]>::from(Sha256::digest(token)).into())).ok_or_else(|| {
            Error::invalid(format_args!(
                "a cluster needs {TOKEN_VARIABLE}: set it to the same secret for every process"
            ))
        })
    }
}

/// The connection, if the listener welcomes the dialer.
pub(super) fn dial(
    stream: TcpStream,
    token: &ClusterToken,
    hello: &Hello,
) -> io::Result<Result<SecureStream, Answer>> {
    let mut handshake = Handshake::open(stream, token, true)?;
    handshake.send(hello)?;
    match handshake.receive()?.unwrap_or(Answer::WrongToken) {
        Answer::Welcome => handshake.finish().map(Ok),
        other => Ok(Err(other)),
    }
}

/// Answers a dialer as `decide` says. For one who is welcome it returns what that kept, and the connection.
pub(super) fn answer<T>(
    stream: TcpStream,
    token: &ClusterToken,
    decide: impl FnOnce(Hello) -> Result<T, Answer>,
) -> io::Result<Option<(T, SecureStream)>> {
    let mut handshake = Handshake::open(stream, token, false)?;
    let Some(hello) = handshake.receive()? else {
        handshake.line.write_frame(&[])?;
        return Err(io::Error::other(format!("it does not hold this {TOKEN_VARIABLE}")));
    };
    let decision = decide(hello);
    handshake.send(decision.as_ref().err().unwrap_or(&Answer::Welcome))?;
    decision.ok().map(|kept| Ok((kept, handshake.finish()?))).transpose()
}

struct Handshake {
    line: TimedStream,
    noise: HandshakeState,
}

impl Handshake {
    fn open(stream: TcpStream, token: &ClusterToken, dials: bool) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let mut line = TimedStream { stream, deadline: Instant::now() + TIME_LIMIT };
        let (role, their_role) = if dials { (DIALER, LISTENER) } else { (LISTENER, DIALER) };
        let (mut own, mut theirs) = ([0; 40], [0; 40]);
        own[..8].copy_from_slice(role);
        getrandom::fill(&mut own[8..]).map_err(|why| io::Error::other(why.to_string()))?;
        line.stream.write_all(&own)?;
        line.read_exact(&mut theirs[..8])?;
        if theirs[..8] != *their_role {
            return Err(io::Error::other("it does not speak the protocol of this version of flott"));
        }
        line.read_exact(&mut theirs[8..])?;
        let prologue = if dials { [own, theirs] } else { [theirs, own] }.concat();
        let build = || {
            let builder =
                snow::Builder::new(PROTOCOL.parse()?).prologue(&prologue)?.psk(0, token.0.expose())?;
            if dials { builder.build_initiator() } else { builder.build_responder() }
        };
        Ok(Self { line, noise: build().map_err(io::Error::other)? })
    }

    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut frame = vec![0; u16::MAX.into()];
        let length = self.noise.write_message(&serde_json::to_vec(message)?, &mut frame);
        self.line.write_frame(&frame[..length.map_err(|_| io::Error::other("the job's name is too long"))?])
    }

    /// `None` if it was not made with the token.
    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let frame = self.line.read_frame()?;
        let mut message = vec![0; frame.len()];
        let length = self.noise.read_message(&frame, &mut message).ok();
        Ok(length.map(|length| serde_json::from_slice(&message[..length])).transpose()?)
    }

    fn finish(self) -> io::Result<SecureStream> {
        self.line.stream.set_read_timeout(None)?;
        let keys = self.noise.into_stateless_transport_mode().map_err(io::Error::other)?;
        Ok(SecureStream::new(self.line.stream, keys))
    }
}

struct TimedStream {
    stream: TcpStream,
    deadline: Instant,
}

impl TimedStream {
    fn write_frame(&mut self, frame: &[u8]) -> io::Result<()> {
        self.stream.write_all(&[&(frame.len() as u16).to_le_bytes(), frame].concat())
    }

    fn read_frame(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 2];
        self.read_exact(&mut length)?;
        let mut frame = vec![0; u16::from_le_bytes(length).into()];
        self.read_exact(&mut frame).map(|()| frame)
    }
}

/// The time limit is for the whole handshake, however slowly its bytes drip in.
impl Read for TimedStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
        self.stream.set_read_timeout(Some(left.ok_or(io::ErrorKind::TimedOut)?))?;
        self.stream.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Shutdown, TcpListener};

    use super::*;

    #[test]
    fn no_frame_that_a_stranger_can_make_is_decided_on() {
        let (listener, mut random) = (TcpListener::bind("127.0.0.1:0").unwrap(), fastrand::Rng::with_seed(1));
        let hello =
            br#"{"version":"0.1.0","job":"j","digest":"","process":1,"ticket":null,"for_data":false}"#;
        let frame =
            [DIALER, &[0; 32][..], &(hello.len() as u16 + 48).to_le_bytes(), hello, &[0; 48]].concat();
        for _ in 0..2000 {
            let mut bytes = frame.clone();
            for _ in 0..random.usize(..4) {
                bytes[random.usize(..frame.len())] = random.u8(..);
            }
            bytes.truncate(random.usize(..2 * frame.len()));
            let mut stranger = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            stranger.write_all(&bytes).and_then(|()| stranger.shutdown(Shutdown::Write)).unwrap();
            let outcome = answer(listener.accept().unwrap().0, &ClusterToken([7; 32].into()), Ok);
            assert!(outcome.is_err(), "{bytes:?}");
        }
    }

    fn connected() -> [SecureStream; 2] {
        let (listener, token) = (TcpListener::bind("127.0.0.1:0").unwrap(), ClusterToken([7; 32].into()));
        let hello = br#"{"version":"","job":"","digest":"","process":1,"ticket":null,"for_data":true}"#;
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        std::thread::scope(|scope| {
            let dialer = scope.spawn(|| dial(stream, &token, &serde_json::from_slice(hello).unwrap()));
            let answered = answer(listener.accept().unwrap().0, &token, Ok).unwrap().unwrap().1;
            [dialer.join().unwrap().unwrap().unwrap(), answered]
        })
    }

    #[test]
    fn bytes_arrive_whole_whatever_the_sizes_of_writes_and_reads() {
        let ([near, far], mut random) = (connected(), fastrand::Rng::with_seed(2));
        let sent: Vec<_> = (0..600_000).map(|_| random.u8(..)).collect();
        let mut received = vec![0; sent.len()];
        std::thread::scope(|scope| {
            scope.spawn(|| sent.chunks(70_001).try_for_each(|part| (&near).write_all(part)).unwrap());
            let mut filled = 0;
            while filled < received.len() {
                let end = received.len().min(filled + (1 << random.u32(..18)));
                filled += (&far).read(&mut received[filled..end]).unwrap();
            }
        });
        assert!(received == sent);
    }

    #[test]
    fn only_a_quiet_connection_gets_heartbeats_and_a_reader_passes_over_them() {
        for reads_records in [true, false] {
            let [near, far] = connected();
            // The first call after each write sends nothing.
            for calls in [1, 3, 0] {
                (&near).write_all(b"row").unwrap();
                (0..calls).for_each(|_| near.send_heartbeat());
            }
            drop(near);
            let mut received = Vec::new();
            if reads_records {
                (&far).take(9).read_to_end(&mut received).unwrap();
                assert_eq!(received, b"rowrowrow");
            } else {
                assert_eq!(far.socket().read_to_end(&mut received).unwrap(), 3 * (2 + 3 + 16) + 2 * (2 + 16));
            }
        }
    }

    #[test]
    fn a_record_is_unreadable_on_the_wire_and_is_refused_if_altered_or_repeated() {
        for is_altered in [true, false] {
            let ([near, far], mut record) = (connected(), [0; 2 + 6 + 16]);
            (&near).write_all(b"salary").and_then(|()| far.socket().read_exact(&mut record)).unwrap();
            assert!(!record.windows(6).any(|bytes| bytes == b"salary"));
            record[4] ^= u8::from(is_altered);
            near.socket().write_all(&[record, record].concat()).unwrap();
            if !is_altered {
                assert_eq!((&far).read(&mut [0; 64]).unwrap(), 6);
            }
            assert_eq!((&far).read(&mut [0; 64]).unwrap_err().kind(), io::ErrorKind::InvalidData);
        }
    }
}
