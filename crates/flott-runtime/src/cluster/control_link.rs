//! The line between process 0 and another for orders, reports and heartbeats.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

use super::heartbeat::{INTERVAL, SILENCE};
use super::secure_stream::SecureStream;
use crate::message::mailbox::{EventSender, JobEvent};
use crate::message::{LinkId, PeerMessage};
use crate::{Error, Result, codec};

/// Dropping it closes the connection, after what was sent.
pub(crate) struct ControlLink {
    id: LinkId,
    outgoing: Sender<Vec<u8>>,
    open: Arc<AtomicBool>,
}

impl ControlLink {
    pub(super) fn new(stream: SecureStream, process: usize, post: &EventSender) -> Result<Self> {
        let (id, (outgoing, frames)) = (LinkId::new(process), mpsc::channel());
        let (open, post) = (Arc::new(AtomicBool::new(true)), post.clone());
        let start = |open: Arc<AtomicBool>| {
            stream.socket().set_read_timeout(Some(SILENCE))?;
            let stream = Arc::new(stream);
            let reader = Arc::clone(&stream);
            let thread = |name: &str| std::thread::Builder::new().name(name.to_owned());
            thread("flott-control-out").spawn(move || write_frames(&stream, &frames))?;
            thread("flott-control-in").spawn(move || {
                let Err(why) = read_frames(&reader, |message| post.send(JobEvent::Peer(process, message)));
                let _ = reader.socket().shutdown(Shutdown::Both);
                open.store(false, Ordering::SeqCst);
                post.send(JobEvent::LinkLost(id, describe(&why)));
            })
        };
        start(Arc::clone(&open))
            .map_err(|why| Error::io(format_args!("cannot talk to process {process}"), why))?;
        Ok(Self { id, outgoing, open })
    }

    pub(crate) fn id(&self) -> LinkId {
        self.id
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.load(Ordering::SeqCst)
    }

    /// Never blocks. If the message cannot get through, the link is reported as lost.
    pub(crate) fn send(&self, message: &PeerMessage) {
        let _ = self
            .outgoing
            .send(codec::to_bytes(message).expect("the runtime's own messages can be serialized"));
    }
}

/// A frame is its length and its bytes. An empty one is a heartbeat.
fn write_frames(mut stream: &SecureStream, frames: &Receiver<Vec<u8>>) {
    loop {
        let frame = match frames.recv_timeout(INTERVAL) {
            Ok(frame) => frame,
            Err(RecvTimeoutError::Timeout) => Vec::new(),
            Err(RecvTimeoutError::Disconnected) => break,
        };
        if stream.write_all(&[&(frame.len() as u64).to_le_bytes()[..], &frame].concat()).is_err() {
            break;
        }
    }
    let _ = stream.socket().shutdown(Shutdown::Write);
}

fn read_frames(
    mut stream: &SecureStream,
    deliver: impl Fn(PeerMessage),
) -> io::Result<std::convert::Infallible> {
    loop {
        let (mut length, mut frame) = ([0; 8], Vec::new());
        stream.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        if stream.take(length).read_to_end(&mut frame)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if length > 0 {
            deliver(codec::from_bytes(&frame).map_err(io::Error::other)?);
        }
    }
}

pub(super) fn describe(why: &io::Error) -> String {
    match why.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => "it has stopped answering".to_owned(),
        io::ErrorKind::UnexpectedEof => "it closed the connection".to_owned(),
        _ => why.to_string(),
    }
}
