//! The gateway's `INSERT`s, which outlive their sessions.
//!
//! With a state directory a job is stored before it starts, and stays so until it ends for any reason but the
//! gateway's shutdown. Each has a thread that starts it again when its services are out, as a supervisor would restart
//! `flott run`.

mod entry;
mod record;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub(crate) use entry::JobEntry;
use flott_io::RetryPolicy;
use flott_runtime::status::Phase;
use flott_runtime::{ErrorKind, JobGroup, JobHandle, lock, log};
use flott_sql::service::GATEWAY_MAX_JOBS;
use flott_sql::{Error, Result, Session, StatementHandle};
use indexmap::IndexMap;
use itertools::Itertools;
pub(crate) use record::{CheckpointFolder, JobRecord, new_id, parse_location};

use crate::memory::MemoryWatch;
use crate::store::{JOBS, StateFolder};

/// How many that have ended are listed.
const ENDED_KEPT: usize = 200;
pub(crate) const POLL: Duration = Duration::from_millis(50);

pub(crate) struct Jobs {
    base: Session,
    state: Option<Arc<StateFolder>>,
    max_running: usize,
    memory: Arc<MemoryWatch>,
    /// Queries too.
    all: JobGroup,
    entries: Mutex<IndexMap<String, Arc<JobEntry>>>,
    is_closing: AtomicBool,
}

/// A row of `SHOW JOBS`.
pub(crate) struct JobSummary {
    pub id: String,
    pub name: String,
    pub phase: Phase,
    pub started_at: i64,
}

impl Jobs {
    pub(crate) fn new(
        base: Session,
        state: Option<Arc<StateFolder>>,
        max_running: usize,
        memory: Arc<MemoryWatch>,
    ) -> Self {
        let (entries, is_closing) = Default::default();
        Self { base, state, max_running, memory, all: JobGroup::of_process(), entries, is_closing }
    }

    pub(crate) fn state(&self) -> Option<&StateFolder> {
        self.state.as_deref()
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::SeqCst)
    }

    /// Refuses one more job if there is no room for it.
    pub(crate) fn admit(&self) -> Result<()> {
        if self.is_closing() {
            return Err(Error::failed("the gateway is shutting down"));
        }
        if self.all.running().len() >= self.max_running {
            let most = self.max_running;
            return Err(Error::failed(format_args!(
                "the gateway runs {most} jobs, which is {GATEWAY_MAX_JOBS}"
            ))
            .with_hint("SHOW JOBS lists them"));
        }
        Ok(())
    }

    /// Starts a job in `session`, which so gets the table of a `CREATE TABLE … AS`, or else in the record's.
    pub(crate) fn start(
        self: &Arc<Self>,
        record: JobRecord,
        session: Option<&mut Session>,
    ) -> Result<Arc<JobEntry>> {
        self.admit()?;
        let entry = Arc::new(JobEntry::new(&record));
        self.store_of(&record).iter().try_for_each(|state| state.write(JOBS, &record.id, &record))?;
        let first_run = session.map(|session| self.run(&record, &entry, Ok(session)));
        self.supervise(record, &entry, first_run, false)?;
        Ok(entry)
    }

    /// Refuses a job whose start would be, and changes nothing.
    pub(crate) fn check(&self, record: &JobRecord) -> Result<()> {
        let mut session = self.base.restored(record.session.clone())?;
        record.configure(&mut session, self.state())?;
        session.explain(&record.statement).map(drop)
    }

    pub(crate) fn resume_stored(self: &Arc<Self>) -> Result<()> {
        let records = self.state().map_or(Ok(Vec::new()), |state| state.read_all::<JobRecord>(JOBS))?;
        records.into_iter().sorted_by_key(|record| record.submitted_at).try_for_each(|record| {
            let entry = Arc::new(JobEntry::new(&record));
            self.supervise(record, &entry, None, true)
        })
    }

    pub(crate) fn entry(&self, id: &str) -> Option<Arc<JobEntry>> {
        lock(&self.entries).get(id).cloned()
    }

    pub(crate) fn handle(&self, id: &str) -> Option<JobHandle> {
        self.all.jobs().into_iter().find(|job| job.layout().id == id)
    }

    /// The newest first, as in Flink.
    pub(crate) fn list(&self) -> Vec<JobSummary> {
        let inserts = self.entries().into_iter().map(|entry| JobSummary {
            id: entry.id.clone(),
            name: entry.name.clone(),
            phase: entry.phase(),
            started_at: entry.submitted_at,
        });
        let others = self.all.jobs().into_iter().map(|job| job.status()).map(|job| JobSummary {
            id: job.layout.id.clone(),
            name: job.layout.name.clone(),
            phase: job.phase,
            started_at: job.started_at(),
        });
        inserts.chain(others).unique_by(|job| job.id.clone()).sorted_by_key(|job| -job.started_at).collect()
    }

    /// From now on no job starts, and one that ends stays stored.
    pub(crate) fn close(&self) {
        self.is_closing.store(true, Ordering::SeqCst);
    }

    /// Stops each job, and waits for it.
    pub(crate) fn await_all(&self) {
        let running = || self.entries().into_iter().filter(|entry| entry.outcome().is_none()).collect_vec();
        let mut asked = std::collections::HashSet::new();
        while let [first, ..] = &running()[..] {
            running().iter().filter(|entry| asked.insert(entry.id.clone())).for_each(|entry| entry.suspend());
            first.await_end(POLL);
        }
    }

    fn entries(&self) -> Vec<Arc<JobEntry>> {
        lock(&self.entries).values().cloned().collect()
    }

    /// Where the record is kept, if it is.
    fn store_of(&self, record: &JobRecord) -> Option<&StateFolder> {
        self.state().filter(|_| record.checkpoints.is_some())
    }

    fn run(&self, record: &JobRecord, entry: &JobEntry, session: Result<&mut Session>) -> Run {
        let jobs = entry.begin_run();
        if self.is_closing() {
            jobs.cancel();
        }
        let mut restarts_itself = false;
        let handle = session.and_then(|session| {
            record.configure(session, self.state())?;
            restarts_itself = session.settings().iter().any(|(key, _)| key.starts_with("restart-strategy"));
            session.submit_in(&record.statement, jobs.clone())
        });
        Run { jobs, handle, restarts_itself }
    }

    fn supervise(
        self: &Arc<Self>,
        record: JobRecord,
        entry: &Arc<JobEntry>,
        first_run: Option<Run>,
        is_resumed: bool,
    ) -> Result<()> {
        let (jobs, own) = (Arc::clone(self), Arc::clone(entry));
        let mut entries = lock(&self.entries);
        log::spawn("flott-supervisor", move || {
            let outcome = jobs.run_to_end(&record, &own, first_run, is_resumed);
            let forgotten = jobs.forget(&record, &own);
            if let Err(error) = forgotten.as_ref() {
                log::error(error);
            }
            own.end(outcome.and(forgotten));
        })?;
        let mut surplus =
            entries.values().filter(|entry| entry.outcome().is_some()).count().saturating_sub(ENDED_KEPT);
        entries.retain(|_, entry| {
            let is_dropped = surplus > 0 && entry.outcome().is_some();
            surplus -= usize::from(is_dropped);
            !is_dropped
        });
        entries.insert(entry.id.clone(), Arc::clone(entry));
        Ok(())
    }

    fn run_to_end(
        &self,
        record: &JobRecord,
        entry: &JobEntry,
        mut first_run: Option<Run>,
        is_resumed: bool,
    ) -> Result<()> {
        let backoff = || RetryPolicy::exponential(Duration::from_secs(1), Duration::from_secs(60)).pauses();
        let (mut pauses, mut has_run) = (backoff(), is_resumed);
        loop {
            let Run { jobs, handle, restarts_itself } = first_run.take().unwrap_or_else(|| {
                let mut session = self.base.restored(record.session.clone());
                self.run(record, entry, session.as_mut().map_err(|error| error.clone()))
            });
            let Err(error) = handle.and_then(StatementHandle::wait) else { return Ok(()) };
            let (error, status) = (self.memory.explain(&jobs, error), entry.job().map(|job| job.status()));
            let may_pass = match status.as_ref().filter(|status| status.entered.contains_key(&Phase::Running))
            {
                Some(status) => {
                    (pauses, has_run) = (backoff(), true);
                    let is_outage = status
                        .failures
                        .iter()
                        .max_by_key(|(at, _)| *at)
                        .is_some_and(|(_, why)| why.kind() == ErrorKind::Io);
                    is_outage && !status.layout.bounded && !restarts_itself
                }
                // Whatever keeps a job that has run from starting again, an operator can mend it.
                None => has_run,
            };
            let is_over = || self.is_closing() || entry.is_withdrawn();
            let was_cancelled = status.is_some_and(|status| status.phase == Phase::Cancelled);
            if !may_pass || was_cancelled || is_over() || self.store_of(record).is_none() {
                if has_run && !is_over() {
                    log::error(format_args!("the job '{}' ({}) has ended: {error}", record.name, record.id));
                }
                return Err(error);
            }
            let (pause, since) = (pauses.next().unwrap_or(Duration::from_secs(60)), Instant::now());
            log::warn(format_args!(
                "the job '{}' ({}) starts again in {pause:.0?}: {error}",
                record.name, record.id
            ));
            entry.begin_run();
            while since.elapsed() < pause && !is_over() {
                std::thread::sleep(POLL);
            }
        }
    }

    fn forget(&self, record: &JobRecord, entry: &JobEntry) -> Result<()> {
        let has_finished = entry.job().is_some_and(|job| job.status().phase == Phase::Finished);
        let is_suspended = self.is_closing() && !has_finished && !entry.is_withdrawn();
        let Some(state) = self.store_of(record).filter(|_| !is_suspended) else { return Ok(()) };
        state.remove(JOBS, &record.id)?;
        // A job that was stopped, or that failed, can be taken up again from its checkpoints.
        if has_finished || !state.has_checkpoint(&record.id) {
            state.remove_checkpoints(&record.id);
        }
        Ok(())
    }
}

/// One start of a statement.
struct Run {
    jobs: JobGroup,
    handle: Result<StatementHandle>,
    /// Whether it has a restart strategy, which then has the last word.
    restarts_itself: bool,
}
