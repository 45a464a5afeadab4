//! The clients' sessions. Each runs its statements in the order in which they came, on a thread that lives while any wait.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use flott_runtime::lock;
use flott_runtime::log::{self, LogScope};
use flott_sql::service::STACK_BYTES;
use flott_sql::{Error, Result, Session};
use indexmap::IndexMap;

use crate::limits::{GatewayLimits, IDLE_TIMEOUT, MAX_SESSIONS, OPERATIONS, check_setting};
use crate::operation::Operation;
use crate::results::ResultSet;

pub(crate) struct Sessions {
    base: Session,
    most: usize,
    idle_timeout: Option<Duration>,
    open: Mutex<HashMap<String, Arc<ClientSession>>>,
}

pub(crate) struct ClientSession {
    /// Statements run on clones, so it is never held for long.
    pub sql: Mutex<Session>,
    /// The `INSERT`s since `BEGIN STATEMENT SET`.
    pub statement_set: Mutex<Option<Vec<String>>>,
    work: Mutex<SessionWork>,
}

type Work = Box<dyn FnOnce(&ClientSession, &Operation) -> Result<ResultSet> + Send>;

struct SessionWork {
    operations: IndexMap<String, Arc<Operation>>,
    waiting: VecDeque<(Arc<Operation>, Work)>,
    has_thread: bool,
    is_closed: bool,
    last_used: Instant,
}

impl Sessions {
    pub(crate) fn new(base: Session, limits: &GatewayLimits) -> Self {
        Self { base, most: limits.sessions, idle_timeout: limits.idle_timeout, open: Mutex::default() }
    }

    /// Gives the new session's handle.
    pub(crate) fn open<'a>(
        &self,
        properties: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Result<String> {
        let mut sql = self.base.clone();
        // Flink's client sends all of its own machine's configuration, with the options for its JVM.
        let mut allowed = properties.into_iter().filter(|(key, _)| check_setting(key).is_ok());
        allowed.try_for_each(|(key, value)| sql.set(key, value))?;
        let work = SessionWork {
            operations: IndexMap::new(),
            waiting: VecDeque::new(),
            has_thread: false,
            is_closed: false,
            last_used: Instant::now(),
        };
        let session = ClientSession { sql: sql.into(), statement_set: Mutex::default(), work: work.into() };
        let (mut open, handle) = (lock(&self.open), uuid::Uuid::new_v4().to_string());
        if open.len() >= self.most {
            return Err(Error::failed(format_args!(
                "the gateway has {} sessions, which is {MAX_SESSIONS}",
                self.most
            )));
        }
        open.insert(handle.clone(), Arc::new(session));
        Ok(handle)
    }

    /// Asking for a session keeps it alive.
    pub(crate) fn get(&self, handle: &str) -> Result<Arc<ClientSession>> {
        let session = lock(&self.open).get(handle).cloned().ok_or_else(|| missing(handle))?;
        lock(&session.work).last_used = Instant::now();
        Ok(session)
    }

    pub(crate) fn close(&self, handle: &str) -> Result<()> {
        let session = lock(&self.open).remove(handle).ok_or_else(|| missing(handle))?;
        session.close();
        Ok(())
    }

    pub(crate) fn close_idle(&self) {
        let Some(timeout) = self.idle_timeout else { return };
        self.close_where(|session| {
            let is_idle = lock(&session.work).last_used.elapsed() > timeout;
            if is_idle {
                log::debug(format_args!("closing a session that has been idle for {IDLE_TIMEOUT}"));
            }
            is_idle
        });
    }

    pub(crate) fn close_all(&self) {
        self.close_where(|_| true);
    }

    fn close_where(&self, is_due: impl Fn(&ClientSession) -> bool) {
        let due: Vec<_> = lock(&self.open).extract_if(|_, session| is_due(session)).collect();
        due.iter().for_each(|(_, session)| session.close());
    }
}

/// In Flink's words, which its clients look for.
fn missing(handle: &str) -> Error {
    Error::invalid(format_args!("Session '{handle}' does not exist."))
}

impl ClientSession {
    /// Has `work` done after all that came before.
    pub(crate) fn submit(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Operation) -> Result<ResultSet> + Send + 'static,
    ) -> Result<Arc<Operation>> {
        let (mut own, operation) = (lock(&self.work), Arc::new(Operation::new()));
        if own.is_closed {
            return Err(Error::invalid("the session has been closed"));
        }
        own.waiting.retain(|(operation, _)| operation.is_running());
        // Some clients never close an operation.
        let spent = own.operations.values().position(|operation| operation.is_spent());
        let evicted = match spent {
            _ if own.operations.len() < OPERATIONS => None,
            Some(oldest) => own.operations.shift_remove_index(oldest),
            None => {
                return Err(Error::failed(format_args!(
                    "a session may have {OPERATIONS} operations under way"
                )));
            }
        };
        if !own.has_thread {
            let (session, log_scope) = (Arc::clone(self), LogScope::current());
            let thread = std::thread::Builder::new().name("flott-session".into()).stack_size(STACK_BYTES);
            let started = thread.spawn(move || log_scope.run(|| session.work_off()));
            started.map_err(|why| Error::failed(format_args!("cannot start a thread: {why}")))?;
            own.has_thread = true;
        }
        own.operations.insert(operation.id.clone(), Arc::clone(&operation));
        own.waiting.push_back((Arc::clone(&operation), Box::new(work)));
        drop((own, evicted));
        Ok(operation)
    }

    pub(crate) fn operation(&self, id: &str) -> Result<Arc<Operation>> {
        let found = lock(&self.work).operations.get(id).cloned();
        found.ok_or_else(|| Error::invalid(format_args!("the session has no operation {id}")))
    }

    pub(crate) fn close_operation(&self, id: &str) {
        let operation = lock(&self.work).operations.shift_remove(id);
        operation.iter().for_each(|operation| operation.close());
    }

    fn close(&self) {
        let operations = {
            let mut own = lock(&self.work);
            own.is_closed = true;
            std::mem::take(&mut own.operations)
        };
        operations.values().for_each(|operation| operation.jobs.cancel());
        operations.values().for_each(|operation| operation.close());
    }

    fn work_off(&self) {
        let next = || {
            let mut own = lock(&self.work);
            let next = own.waiting.pop_front().filter(|_| !own.is_closed);
            own.has_thread = next.is_some();
            next
        };
        for (operation, work) in std::iter::from_fn(next).filter(|(operation, _)| operation.is_running()) {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(self, &operation)));
            operation.finish(
                outcome.unwrap_or_else(|panic| Err(flott_runtime::Error::from_panic(&*panic).into())),
            );
        }
    }
}
