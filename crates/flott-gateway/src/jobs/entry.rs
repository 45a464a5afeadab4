//! One `INSERT` of the gateway, through all of its runs.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use flott_runtime::status::Phase;
use flott_runtime::{JobGroup, JobHandle, lock};
use flott_sql::service::stop_job;
use flott_sql::{Error, Result};

use super::JobRecord;

/// A job says nothing when it starts to run.
const START_POLL: Duration = Duration::from_millis(2);

pub(crate) struct JobEntry {
    pub id: String,
    pub name: String,
    pub submitted_at: i64,
    state: Mutex<EntryState>,
    changed: Condvar,
}

#[derive(Default)]
struct EntryState {
    /// Has the job of the latest run, once that has been planned.
    run: JobGroup,
    runs: u64,
    has_run: bool,
    /// Whether a user has ended it, so that it must not run again.
    is_withdrawn: bool,
    outcome: Option<Result<()>>,
}

impl EntryState {
    fn job(&self) -> Option<JobHandle> {
        self.run.jobs().pop()
    }

    fn is_past_start(&self) -> bool {
        self.has_run || self.job().is_some_and(|job| job.status().entered.contains_key(&Phase::Running))
    }
}

impl JobEntry {
    pub(super) fn new(JobRecord { id, name, submitted_at, .. }: &JobRecord) -> Self {
        let (state, changed) = Default::default();
        Self { id: id.clone(), name: name.clone(), submitted_at: *submitted_at, state, changed }
    }

    /// The group for a run's job. It has been cancelled if the entry has.
    pub(super) fn begin_run(&self) -> JobGroup {
        let mut state = lock(&self.state);
        (state.has_run, state.run) = (state.is_past_start(), JobGroup::default());
        state.runs += 1;
        if state.is_withdrawn {
            state.run.cancel();
        }
        state.run.clone()
    }

    pub(super) fn end(&self, outcome: Result<()>) {
        lock(&self.state).outcome = Some(outcome);
        self.changed.notify_all();
    }

    pub(super) fn is_withdrawn(&self) -> bool {
        lock(&self.state).is_withdrawn
    }

    pub(crate) fn job(&self) -> Option<JobHandle> {
        lock(&self.state).job()
    }

    pub(crate) fn outcome(&self) -> Option<Result<()>> {
        lock(&self.state).outcome.clone()
    }

    pub(crate) fn phase(&self) -> Phase {
        let state = lock(&self.state);
        match (&state.outcome, state.job().map(|job| job.status().phase)) {
            (Some(Err(_)), _) if state.is_withdrawn => Phase::Cancelled,
            (Some(_), Some(phase)) if phase.is_final() => phase,
            (Some(Ok(())), _) => Phase::Finished,
            (Some(Err(_)), _) => Phase::Failed,
            (None, Some(Phase::Failed)) => Phase::Restarting,
            (None, Some(phase)) => phase,
            (None, None) if state.runs > 1 => Phase::Restarting,
            (None, None) => Phase::Starting,
        }
    }

    /// Waits until the job runs, or has ended.
    pub(crate) fn await_start(&self) -> Result<()> {
        loop {
            if let Some(outcome) = self.await_end(START_POLL) {
                return outcome;
            }
            if lock(&self.state).is_past_start() {
                return Ok(());
            }
        }
    }

    /// `None` if it has not ended in time.
    pub(crate) fn await_end(&self, timeout: Duration) -> Option<Result<()>> {
        let waited =
            self.changed.wait_timeout_while(lock(&self.state), timeout, |state| state.outcome.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.outcome.clone()
    }

    /// Ends the job at once and for good.
    pub(crate) fn cancel(&self) {
        let mut state = lock(&self.state);
        state.is_withdrawn = true;
        state.run.cancel();
    }

    /// Ends the job for good, at a last checkpoint if it runs. It does not wait, but for a savepoint.
    pub(crate) fn stop(&self, savepoint: bool, drain: bool) -> Result<Option<String>> {
        let Some(job) = self.job().filter(|job| job.status().phase == Phase::Running) else {
            if savepoint || drain {
                return Err(Error::invalid("the job is not running now, so it can only be stopped as it is"));
            }
            self.cancel();
            return Ok(None);
        };
        let location = stop_job(&job, savepoint, drain)?;
        lock(&self.state).is_withdrawn = true;
        Ok(location)
    }

    /// Stops the latest run, as the gateway does when it shuts down.
    pub(super) fn suspend(&self) {
        let state = lock(&self.state);
        state.job().map_or_else(|| state.run.cancel(), |job| job.stop());
    }
}
