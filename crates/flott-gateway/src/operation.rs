//! One statement of a session, from its submission until its result is closed.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use flott_runtime::{JobGroup, lock};
use flott_sql::{Error, Result};

use crate::jobs::JobEntry;
use crate::results::{Page, ResultSet};

/// How long a fetch waits for the statement. Flink's clients sleep for 100 ms when told that it is not ready.
const READY_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Operation {
    pub id: String,
    /// Those that end with the operation.
    pub jobs: JobGroup,
    state: Mutex<OperationState>,
    changed: Condvar,
}

enum OperationState {
    /// Or waiting for its turn. It has the `INSERT` that it waits for.
    Running(Option<Arc<JobEntry>>),
    Finished(Arc<Mutex<ResultSet>>),
    Failed(Error),
    Cancelled,
    Closed,
}

impl Operation {
    pub(crate) fn new() -> Self {
        let (id, state) = (uuid::Uuid::new_v4().to_string(), Mutex::new(OperationState::Running(None)));
        Self { id, jobs: JobGroup::default(), state, changed: Condvar::new() }
    }

    /// By Flink's names. Its clients do not wait while one is `PENDING`, so none ever is.
    pub(crate) fn status(&self) -> &'static str {
        match *lock(&self.state) {
            OperationState::Running(_) => "RUNNING",
            OperationState::Finished(_) => "FINISHED",
            OperationState::Failed(_) => "ERROR",
            OperationState::Cancelled => "CANCELED",
            OperationState::Closed => "CLOSED",
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(*lock(&self.state), OperationState::Running(_))
    }

    /// Whether closing it would end nothing.
    pub(crate) fn is_spent(&self) -> bool {
        match &*lock(&self.state) {
            OperationState::Running(_) => false,
            OperationState::Finished(result) => result.try_lock().is_ok_and(|result| !result.is_running()),
            _ => true,
        }
    }

    /// From now on a cancellation ends this job too. Closing the operation does not.
    pub(crate) fn wait_for(&self, job: &Arc<JobEntry>) {
        match &mut *lock(&self.state) {
            OperationState::Running(awaited) => *awaited = Some(Arc::clone(job)),
            OperationState::Cancelled => job.cancel(),
            _ => {}
        }
    }

    pub(crate) fn finish(&self, outcome: Result<ResultSet>) {
        let next = outcome
            .map_or_else(OperationState::Failed, |result| OperationState::Finished(Arc::new(result.into())));
        let state = lock(&self.state);
        if matches!(*state, OperationState::Running(_)) {
            self.enter(state, next);
        }
    }

    /// Waits for the statement, and gives its error.
    pub(crate) fn await_outcome(&self) -> Result<()> {
        while self.result()?.is_none() {}
        Ok(())
    }

    /// `None` if the statement has yet to give its result.
    pub(crate) fn page(&self, token: u64) -> Result<Option<Page>> {
        self.result()?.map(|result| lock(&result).page(token)).transpose()
    }

    pub(crate) fn cancel(&self) -> Result<()> {
        let state = lock(&self.state);
        match &*state {
            OperationState::Running(awaited) => awaited.iter().for_each(|job| job.cancel()),
            OperationState::Finished(result) if lock(result).is_query() => {}
            OperationState::Cancelled => {}
            _ => {
                return Err(Error::invalid("the operation has ended, and cannot be cancelled")
                    .with_hint("STOP JOB ends the job of an INSERT"));
            }
        }
        self.jobs.cancel();
        self.enter(state, OperationState::Cancelled);
        Ok(())
    }

    pub(crate) fn close(&self) {
        self.jobs.cancel();
        self.enter(lock(&self.state), OperationState::Closed);
    }

    fn enter(&self, mut state: MutexGuard<'_, OperationState>, next: OperationState) {
        let before = std::mem::replace(&mut *state, next);
        drop(state);
        self.changed.notify_all();
        // This waits for a query's job to end.
        drop(before);
    }

    fn result(&self) -> Result<Option<Arc<Mutex<ResultSet>>>> {
        let is_running = |state: &mut OperationState| matches!(state, OperationState::Running(_));
        let waited = self.changed.wait_timeout_while(lock(&self.state), READY_WAIT, is_running);
        match &*waited.unwrap_or_else(PoisonError::into_inner).0 {
            OperationState::Running(_) => Ok(None),
            OperationState::Finished(result) => Ok(Some(Arc::clone(result))),
            OperationState::Failed(error) => Err(error.clone()),
            OperationState::Cancelled => Err(Error::failed("the operation was cancelled")),
            OperationState::Closed => Err(Error::failed("the operation was closed")),
        }
    }
}
