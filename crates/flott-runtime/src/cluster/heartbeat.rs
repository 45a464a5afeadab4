//! Shows that a quiet connection is alive, so that silence means that the peer is lost.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::secure_stream::SecureStream;
use crate::{Result, log};

pub(super) const INTERVAL: Duration = Duration::from_secs(1);
/// A connection that has given nothing for this long is lost.
pub(super) const SILENCE: Duration = Duration::from_secs(6);

/// One thread for all of an attempt's data connections. It ends when this and all of them have been dropped.
pub(super) struct Heartbeats(Sender<Weak<SecureStream>>);

impl Heartbeats {
    pub(super) fn start() -> Result<Self> {
        let (sender, added) = mpsc::channel();
        log::spawn("flott-heartbeats", move || beat(&added))?;
        Ok(Self(sender))
    }

    pub(super) fn add(&self, stream: &Arc<SecureStream>) {
        // The thread outlives its sender.
        let _ = self.0.send(Arc::downgrade(stream));
    }
}

fn beat(added: &Receiver<Weak<SecureStream>>) {
    let mut streams = Vec::new();
    loop {
        match added.try_recv() {
            Ok(stream) => streams.push(stream),
            Err(TryRecvError::Disconnected) if streams.is_empty() => return,
            Err(_) => {
                std::thread::sleep(INTERVAL);
                streams.retain(|stream| stream.upgrade().inspect(|stream| stream.send_heartbeat()).is_some());
            }
        }
    }
}
