//! One conversation with a host, and the pool that has one for each worker.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flott_runtime::{Error, OperatorInstance, Result, lock, log};
use hashbrown::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;

use crate::TIMEOUT;
use crate::child::HostProcess;
use crate::host::Host;
use crate::protocol::{DONE, FAILED, FETCH, FieldCursor, Fields, PROGRESS, Request, malformed};

/// Answers a host's request for the entries of a view.
pub(crate) type Fetcher<'a> = &'a dyn Fn(&mut FieldCursor, &mut Fields) -> Result<()>;

pub(crate) const NO_VIEWS: Fetcher = &|_, _| Err(malformed("it asks for a view"));

pub(crate) struct Connection {
    socket: UnixStream,
    process: Arc<HostProcess>,
    language: &'static str,
    timeout: Duration,
    answer: Vec<u8>,
    is_broken: bool,
    /// The calls that it has an instance for, each with its caller. An instance's id is its position.
    pub opened: IndexSet<(usize, Option<OperatorInstance>)>,
}

impl Connection {
    pub(crate) fn open(host: &Host) -> Result<Self> {
        let (process, timeout) = (host.process()?, host.spec.timeout);
        let socket = process.connect()?;
        let limit = Some(timeout).filter(|timeout| !timeout.is_zero());
        let timed = socket.set_read_timeout(limit).and_then(|()| socket.set_write_timeout(limit));
        timed.map_err(|cause| Error::io("cannot set a socket's timeout", cause))?;
        let (language, opened) = (host.spec.launch.language(), IndexSet::new());
        let mut this =
            Self { socket, process, language, timeout, answer: Vec::new(), is_broken: false, opened };
        let mut message = Fields::message(Request::Configure);
        message.number(host.spec.settings.len());
        for (key, value) in &host.spec.settings {
            message.bytes(key).bytes(value);
        }
        this.ask(&mut message)?;
        Ok(this)
    }

    pub(crate) fn ask(&mut self, message: &mut Fields) -> Result<FieldCursor<'_>> {
        self.ask_serving(message, NO_VIEWS)
    }

    pub(crate) fn ask_serving(&mut self, message: &mut Fields, fetch: Fetcher) -> Result<FieldCursor<'_>> {
        self.send(message)?;
        // Until the answer has come, the host would take any request for something else.
        self.is_broken = true;
        loop {
            match self.receive().map_err(|cause| self.lost(cause))? {
                PROGRESS => {}
                FETCH => {
                    let mut entries = Fields::message(Request::Entries);
                    fetch(&mut FieldCursor(&self.answer), &mut entries)?;
                    self.send(&mut entries)?;
                }
                tag @ (DONE | FAILED) => {
                    self.is_broken = false;
                    let mut answer = FieldCursor(&self.answer);
                    return if tag == DONE {
                        Ok(answer)
                    } else {
                        Err(Error::user(answer.text()?.trim_end()))
                    };
                }
                other => return Err(malformed(format_args!("its tag is {other}"))),
            }
        }
    }

    fn send(&mut self, message: &mut Fields) -> Result<()> {
        self.socket.write_all(message.sealed()?).map_err(|cause| self.lost(cause))
    }

    fn receive(&mut self) -> io::Result<u8> {
        let mut head = [0; 5];
        self.socket.read_exact(&mut head)?;
        let [length @ .., tag] = head;
        self.answer.resize((u32::from_le_bytes(length) as usize).saturating_sub(1), 0);
        self.socket.read_exact(&mut self.answer).map(|()| tag)
    }

    fn lost(&mut self, cause: io::Error) -> Error {
        self.is_broken = true;
        let fate = match cause.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                format!("it finished no row in {:?} ('{TIMEOUT}'), and was killed", self.timeout)
            }
            _ => self.process.fate(),
        };
        self.process.kill();
        Error::io(format_args!("the {} process is lost", self.language), fate)
    }

    fn is_usable(&self) -> bool {
        !self.is_broken && self.process.status().is_none()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.is_usable()
            && let Err(error) = self.ask(&mut Fields::message(Request::Close))
        {
            log::warn(format_args!("a function failed to close: {error}"));
        }
    }
}

/// A connection for each subtask, opened on demand. Dropping it closes their functions.
pub(crate) struct ConnectionPool {
    pub host: Arc<Host>,
    pub parallelism: usize,
    /// By the subtask, and the thread of its worker if it has one.
    slots: Mutex<HashMap<(usize, Option<usize>), Slot>>,
}

type Slot = Arc<Mutex<Option<Connection>>>;

impl ConnectionPool {
    pub(crate) fn new(host: Arc<Host>, parallelism: usize) -> Self {
        Self { host, parallelism, slots: Mutex::default() }
    }

    /// Lends the connection that `caller` always gets. If `work` fails, its functions are closed.
    pub(crate) fn lend<T>(
        &self,
        caller: Option<OperatorInstance>,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let slot = self.slot(caller);
        let mut slot = lock(&slot);
        let mut connection =
            slot.take().filter(Connection::is_usable).map_or_else(|| Connection::open(&self.host), Ok)?;
        let value = work(&mut connection)?;
        *slot = Some(connection);
        Ok(value)
    }

    /// As in Flink, a job that restarts has new instances, and those of the attempt before are closed.
    fn slot(&self, caller: Option<OperatorInstance>) -> Slot {
        let key = match caller {
            // The first partitions of different steps run side by side, so they take different connections.
            Some(OperatorInstance { operator, subtask, thread: None }) => {
                ((operator + subtask) % self.parallelism, None)
            }
            Some(OperatorInstance { subtask, thread, .. }) => (subtask, thread),
            None => (0, None),
        };
        let mut slots = lock(&self.slots);
        let is_earlier =
            |other: &(usize, Option<usize>)| other.0 == key.0 && other.1.is_some() && other.1 < key.1;
        let earlier = slots.extract_if(|other, _| is_earlier(other)).collect_vec();
        let slot = Arc::clone(slots.entry(key).or_default());
        // A function may be slow to close.
        drop(slots);
        drop(earlier);
        slot
    }
}
