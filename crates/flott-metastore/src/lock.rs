//! The exclusive lock on a table.
//!
//! The metastore queues requests, and forgets one that has had no heartbeat for five minutes, if its housekeeping
//! runs at all. So that a killed job need not wait for that, each of flott's requests states a shorter lease in its
//! agent's name, and whoever waits behind one removes it after watching it go without a heartbeat for so long.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use flott_io::RetryPolicy;
use flott_runtime::{Error, ErrorKind, Result, log};

use crate::calls::{required, unless};
use crate::client::{Metastore, Refusal};
use crate::value::{Fields, ThriftValue};

const EXCLUSIVE: i32 = 3;
const ON_TABLE: i32 = 2;
const NO_TRANSACTION: i32 = 6;
const ACQUIRED: i64 = 1;
const WAITING: i64 = 2;

/// Starts an agent's name. The lease in milliseconds and a unique text follow.
const AGENT: &str = "flott/";
const HEARTBEATS_PER_LEASE: u32 = 6;

/// How a lock is waited for and kept.
#[derive(Clone, Copy, Debug)]
pub struct LockOptions {
    /// How long to wait for it.
    pub timeout: Duration,
    /// The time between two signs of life.
    pub heartbeat_interval: Duration,
}

/// It is held until it is dropped.
pub struct TableLock {
    metastore: Metastore,
    id: i64,
    /// The heartbeats end with it.
    _alive: Sender<()>,
}

/// One of flott's requests, as the metastore lists it.
struct ListedLock {
    id: i64,
    last_heartbeat: Option<i64>,
    agent: String,
}

fn by_id(id: i64) -> Fields {
    Fields::default().with(1, Fields::default().with(1, ThriftValue::I64(id)))
}

impl TableLock {
    /// Waits until the table is this client's alone.
    pub fn acquire(metastore: &Metastore, database: &str, table: &str, options: LockOptions) -> Result<Self> {
        let (database, table) = (&database.to_lowercase(), &table.to_lowercase());
        let lease = options.heartbeat_interval * HEARTBEATS_PER_LEASE;
        let agent = format!("{AGENT}{}/{}", lease.as_millis(), uuid::Uuid::new_v4());
        let response = metastore.request_lock(database, table, &agent).inspect_err(|_| {
            // Only the reply may have been lost.
            let own =
                metastore.locks(database, table).into_iter().flatten().filter(|lock| lock.agent == agent);
            own.for_each(|lock| drop(metastore.unlock(lock.id)));
        })?;
        let id = response.integer(1).ok_or_else(|| Error::io(metastore, "it has given a lock no id"))?;
        let (alive, ended) = mpsc::channel();
        let lock = Self { metastore: metastore.clone(), id, _alive: alive };
        let beating = metastore.clone();
        log::spawn("hive-heartbeat", move || {
            while ended.recv_timeout(options.heartbeat_interval) == Err(RecvTimeoutError::Timeout) {
                // `confirm` tells the holder if the lock is lost.
                let _ = beating.heartbeat(id);
            }
        })?;

        let policy = RetryPolicy::exponential(Duration::from_millis(50), Duration::from_secs(1));
        let (mut state, mut pauses) = (response.integer(2), policy.within(options.timeout).pauses());
        let mut first_seen = HashMap::new();
        while state == Some(WAITING) {
            let Some(pause) = pauses.next() else { break };
            std::thread::sleep(pause);
            // A client may lack the right to list locks, and can still wait its turn.
            for other in metastore.locks(database, table).into_iter().flatten().filter(|other| other.id < id)
            {
                let since = first_seen.entry((other.id, other.last_heartbeat)).or_insert_with(Instant::now);
                if other.lease().is_some_and(|lease| since.elapsed() > lease) {
                    log::warn(format_args!("removing the lock on {database}.{table} of a job that has died"));
                    metastore.unlock(other.id)?;
                }
            }
            state = required(metastore.read("check_lock", &by_id(id), &[])?)?.take_struct(0).integer(2);
        }
        if state != Some(ACQUIRED) {
            return Err(Error::new(
                ErrorKind::Io,
                format_args!(
                    "another writer has held the lock on {database}.{table} in the Hive metastore for {:?}",
                    options.timeout
                ),
            ));
        }
        Ok(lock)
    }

    /// Fails if the metastore no longer has the lock.
    pub fn confirm(&self) -> Result<()> {
        self.metastore
            .heartbeat(self.id)
            .map_err(|error| error.context("the table's lock may have been lost"))
    }
}

impl Drop for TableLock {
    fn drop(&mut self) {
        if let Err(error) = self.metastore.unlock(self.id) {
            log::warn(format_args!("a table stays locked until its lock expires: {error}"));
        }
    }
}

impl ListedLock {
    fn lease(&self) -> Option<Duration> {
        self.agent.strip_prefix(AGENT)?.split_once('/')?.0.parse().ok().map(Duration::from_millis)
    }
}

impl From<Fields> for ListedLock {
    fn from(mut fields: Fields) -> Self {
        Self {
            id: fields.integer(1).unwrap_or(0),
            last_heartbeat: fields.integer(8),
            agent: fields.take_text(13),
        }
    }
}

impl Metastore {
    fn request_lock(&self, database: &str, table: &str, agent: &str) -> Result<Fields> {
        let component = Fields::default()
            .with(1, ThriftValue::I32(EXCLUSIVE))
            .with(2, ThriftValue::I32(ON_TABLE))
            .with(3, database)
            .with(4, table)
            .with(6, ThriftValue::I32(NO_TRANSACTION));
        let request = Fields::default()
            .with(1, ThriftValue::structs([component]))
            .with(3, self.user())
            .with(4, &*rustix::system::uname().nodename().to_string_lossy())
            .with(5, agent);
        Ok(required(self.change("lock", &Fields::default().with(1, request), &[])?)?.take_struct(0))
    }

    fn locks(&self, database: &str, table: &str) -> Result<Vec<ListedLock>> {
        let request = Fields::default().with(1, Fields::of_texts(&[database, table]));
        Ok(required(self.read("show_locks", &request, &[])?)?.take_struct(0).take_structs(1))
    }

    fn heartbeat(&self, id: i64) -> Result<()> {
        required(self.read("heartbeat", &by_id(id), &[])?).map(drop)
    }

    /// It does no harm to repeat this.
    fn unlock(&self, id: i64) -> Result<()> {
        unless(Refusal::Missing, self.read("unlock", &by_id(id), &[Refusal::Missing])?).map(drop)
    }
}
