//! This process's cluster port, which all jobs of a script share. It stays open until the process ends.

use std::collections::BTreeMap;
use std::io::ErrorKind as IoKind;
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flott_io::RetryPolicy;

use super::handshake::{self, Answer, ClusterToken, Hello};
use super::secure_stream::SecureStream;
use crate::{Error, Result, lock, log};

/// A process that was just killed holds its port until the system has freed its memory.
const BIND_PATIENCE: Duration = Duration::from_secs(3);
const MAX_HANDSHAKES: usize = 256;

static LISTENERS: Mutex<BTreeMap<String, Arc<Listener>>> = Mutex::new(BTreeMap::new());

pub(super) type Arrival = (Hello, SecureStream);

pub(super) struct Listener {
    token: ClusterToken,
    doors: Mutex<Vec<(Hello, Sender<Arrival>)>>,
    handshakes: AtomicUsize,
    warned: AtomicBool,
    /// Why a process was last refused. One that waits for a rolling update asks again and again.
    refusal: Mutex<String>,
}

/// While it is kept, connections for one job and attempt are let in.
pub(super) struct Door {
    listener: Arc<Listener>,
    own: Hello,
    pub(super) arrivals: Receiver<Arrival>,
}

impl Listener {
    pub(super) fn at(address: &str, token: &ClusterToken) -> Result<Arc<Self>> {
        let mut listeners = lock(&LISTENERS);
        if let Some(listener) = listeners.get(address) {
            return Ok(Arc::clone(listener));
        }
        let failed = |why| Error::io(format_args!("cannot listen on {address}"), why);
        let socket = bind(address).map_err(failed)?;
        let listener = Arc::new(Self {
            token: token.clone(),
            doors: Mutex::default(),
            handshakes: 0.into(),
            warned: false.into(),
            refusal: Mutex::default(),
        });
        let accepting = Arc::clone(&listener);
        log::spawn("flott-listener", move || accepting.accept(&socket))?;
        listeners.insert(address.to_owned(), Arc::clone(&listener));
        Ok(listener)
    }

    pub(super) fn open_door(self: &Arc<Self>, own: Hello) -> Door {
        let (sender, arrivals) = mpsc::channel();
        lock(&self.doors).push((own.clone(), sender));
        Door { listener: Arc::clone(self), own, arrivals }
    }

    fn accept(self: Arc<Self>, socket: &TcpListener) {
        for stream in socket.incoming() {
            match stream {
                Ok(stream) if self.handshakes.load(Ordering::SeqCst) < MAX_HANDSHAKES => {
                    let listener = Arc::clone(&self);
                    // Without a thread the connection is dropped, and a real peer dials again.
                    let _ = log::spawn("flott-handshake", move || listener.greet(stream));
                }
                Ok(_) => {}
                Err(_) => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    fn greet(&self, stream: TcpStream) {
        self.handshakes.fetch_add(1, Ordering::SeqCst);
        let peer = stream.peer_addr().map_or_else(|_| "a peer".to_owned(), |address| address.to_string());
        match handshake::answer(stream, &self.token, |hello| self.door_for(&hello).map(|door| (door, hello)))
        {
            Ok(Some(((door, hello), stream))) => drop(door.send((hello, stream))),
            Err(why) if !self.warned.swap(true, Ordering::SeqCst) => {
                log::warn(format_args!("dropped a connection from {peer} to the cluster port: {why}"));
            }
            Ok(None) | Err(_) => {}
        }
        self.handshakes.fetch_sub(1, Ordering::SeqCst);
    }

    fn door_for(&self, hello: &Hello) -> Result<Sender<Arrival>, Answer> {
        let doors = lock(&self.doors);
        let Some((own, door)) =
            doors.iter().find(|(own, _)| (&own.job, &own.ticket) == (&hello.job, &hello.ticket))
        else {
            let other = doors.iter().find(|(own, _)| own.ticket.is_none() && own.job != hello.job);
            return Err(other.map_or(Answer::NotNow, |(own, _)| Answer::OtherJob(own.job.clone())));
        };
        let difference = if own.version != hello.version {
            format!(
                "process {} runs flott {}, and process {} runs {}",
                own.process, own.version, hello.process, hello.version
            )
        } else if own.digest != hello.digest {
            format!(
                "process {} and process {} differ in their job, parallelism or hosts",
                own.process, hello.process
            )
        } else {
            return Ok(door.clone());
        };
        if std::mem::replace(&mut *lock(&self.refusal), difference.clone()) != difference {
            log::warn(format_args!("refused a process: {difference}"));
        }
        Err(Answer::Refused(difference))
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        lock(&self.listener.doors)
            .retain(|(own, _)| (&own.job, &own.ticket) != (&self.own.job, &self.own.ticket));
    }
}

fn bind(address: &str) -> std::io::Result<TcpListener> {
    let retries = RetryPolicy::fixed(Duration::from_millis(5)).within(BIND_PATIENCE);
    retries.run(|| TcpListener::bind(address), |why| why.kind() == IoKind::AddrInUse)
}
