//! Cancels one job before the kernel would kill them all.
//!
//! State and batch queries spill within their own limits. This is for what cannot: a single huge key, or many batch
//! queries at once.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use flott_runtime::{JobGroup, JobHandle, lock, log};
use flott_sql::Error;
use flott_sql::service::GATEWAY_MEMORY_LIMIT;

/// A worker that is busy with a huge key may outlast its job for so long, and take more memory meanwhile.
const SETTLING: Duration = Duration::from_secs(5);

pub(crate) struct MemoryWatch {
    limit: u64,
    jobs: JobGroup,
    state: Mutex<Shortage>,
}

#[derive(Default)]
struct Shortage {
    /// The job that has been cancelled, until it has ended.
    victim: Option<JobHandle>,
    ended_at: Option<Instant>,
    /// What the process had when the last one had ended. The allocator may keep freed memory for a while, and no
    /// further job is to pay for that.
    settled_at: u64,
    /// The ids of the cancelled jobs whose statements have yet to ask why.
    cancelled: BTreeSet<String>,
}

impl MemoryWatch {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, jobs: JobGroup::of_process(), state: Mutex::default() }
    }

    pub(crate) fn check(&self) {
        let (mut state, used) = (lock(&self.state), resident_bytes().unwrap_or(0));
        if state.victim.take_if(|job| job.is_done()).is_some() {
            state.ended_at = Some(Instant::now());
        }
        let is_settling = state.ended_at.is_some_and(|at| at.elapsed() < SETTLING);
        if is_settling || used < state.settled_at {
            state.settled_at = used;
        }
        if state.victim.is_some() || used <= self.limit.max(state.settled_at + self.limit / 16) {
            return;
        }
        let Some(victim) = hungriest(self.jobs.running(), used) else { return };
        let layout = victim.layout();
        log::warn(format_args!("cancelling the job '{}' ({}): {}", layout.name, layout.id, self.reason()));
        victim.cancel();
        state.cancelled.insert(layout.id.clone());
        state.victim = Some(victim);
    }

    /// The error for a statement's jobs, which names the shortage if that is why they ended.
    pub(crate) fn explain(&self, jobs: &JobGroup, error: Error) -> Error {
        match jobs.jobs().iter().any(|job| lock(&self.state).cancelled.remove(&job.layout().id)) {
            true => Error::failed(format_args!("the job was cancelled: {}", self.reason())),
            false => error,
        }
    }

    fn reason(&self) -> String {
        format!("the gateway has passed {GATEWAY_MEMORY_LIMIT} = {} MB", self.limit >> 20)
    }
}

/// The job whose state has a good part of the memory. Else the newest batch job, whose memory is not counted, or the
/// newest of all.
fn hungriest(running: Vec<JobHandle>, used: u64) -> Option<JobHandle> {
    let state_bytes = |job: &JobHandle| Some(job.status().state_bytes()).filter(|bytes| *bytes > used / 8);
    running.into_iter().max_by_key(|job| (state_bytes(job), job.layout().batch))
}

/// Less the pages of files, which the system can take back.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
