//! Keeps a server that is to stop until an open page has seen how each job ended.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use flott_runtime::JobHandle;
use flott_runtime::status::JobStatus;

use crate::lock;
use crate::observer::Observer;

/// A page asks for the list of jobs each second, so after this long it has been closed.
const GONE: Duration = Duration::from_secs(3);
/// No client keeps the server for longer.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Viewers(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    listed: Option<Instant>,
    /// The ids of the jobs that a page has fetched since they ended.
    endings: HashSet<String>,
}

impl Viewers {
    pub(super) fn note_list(&self, jobs: &[JobHandle]) {
        let ids: HashSet<_> = jobs.iter().map(|job| job.layout().id.clone()).collect();
        let mut seen = lock(&self.0);
        seen.listed = Some(Instant::now());
        seen.endings.retain(|id| ids.contains(id));
    }

    pub(super) fn note_shown(&self, job: &JobStatus) {
        let mut seen = lock(&self.0);
        if job.phase.is_final() && seen.listed.is_some() {
            seen.endings.insert(job.layout.id.clone());
        }
    }

    pub(crate) fn wait_for_last_look(&self, observer: &Observer) {
        let deadline = Instant::now() + PATIENCE;
        let is_awaited = || {
            let (jobs, seen) = (observer.jobs(), lock(&self.0));
            seen.listed.is_some_and(|listed| listed.elapsed() < GONE)
                && jobs.iter().any(|job| job.is_done() && !seen.endings.contains(&job.layout().id))
        };
        while Instant::now() < deadline && is_awaited() {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
