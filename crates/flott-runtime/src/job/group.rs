//! Jobs that are watched, stopped or cancelled together.

use std::sync::{Arc, Mutex};

use super::handle::JobHandle;
use crate::lock;

/// How many jobs that have ended a group keeps.
const ENDED_KEPT: usize = 100;

/// The jobs of a statement or of a dashboard. What it is asked holds for those that are added later too. Its clones
/// are the same group.
#[derive(Clone, Default)]
pub struct JobGroup(pub(super) Arc<Mutex<Members>>);

#[derive(Default)]
pub(super) struct Members {
    jobs: Vec<JobHandle>,
    is_interrupted: bool,
    is_cancelled: bool,
}

impl JobGroup {
    /// Makes a job one of the group.
    pub fn add(&self, job: JobHandle) {
        let mut members = lock(&self.0);
        if members.is_cancelled {
            job.cancel();
        } else if members.is_interrupted {
            job.stop();
        }
        // A job that is started again under its id takes the place of its earlier run.
        let id = &job.layout().id;
        members.jobs.retain(|earlier| !earlier.is_done() || earlier.layout().id != *id);
        let mut surplus = members.jobs.iter().filter(|job| job.is_done()).count().saturating_sub(ENDED_KEPT);
        members.jobs.retain(|job| {
            let forget = surplus > 0 && job.is_done();
            surplus -= usize::from(forget);
            !forget
        });
        members.jobs.push(job);
    }

    /// The jobs, the oldest first.
    pub fn jobs(&self) -> Vec<JobHandle> {
        lock(&self.0).jobs.clone()
    }

    /// Those that have not ended.
    pub fn running(&self) -> Vec<JobHandle> {
        lock(&self.0).jobs.iter().filter(|job| !job.is_done()).cloned().collect()
    }

    /// Does what Ctrl-C does: each job takes a last checkpoint, or drains if its settings say so.
    pub fn interrupt(&self) {
        let mut members = lock(&self.0);
        if !std::mem::replace(&mut members.is_interrupted, true) {
            members.jobs.iter().for_each(JobHandle::interrupt);
        }
    }

    /// Ends each job at once.
    pub fn cancel(&self) {
        let mut members = lock(&self.0);
        members.is_cancelled = true;
        members.jobs.iter().for_each(JobHandle::cancel);
    }

    /// Whether it has been interrupted or cancelled, so that no further job should start.
    pub fn is_ending(&self) -> bool {
        let members = lock(&self.0);
        members.is_interrupted || members.is_cancelled
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        lock(&self.0).is_cancelled
    }
}
