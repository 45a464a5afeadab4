//! Passes signals to the groups of jobs that have asked for them. No other job hears one.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;

use super::group::{JobGroup, Members};
use super::handle::JobHandle;
use crate::{Error, Result, keys, lock, log};

/// The system gives a process one handler for a signal, and no way back to the default.
static HANDLER: Mutex<Option<SignalHandler>> = Mutex::new(None);

#[derive(Default)]
struct SignalHandler {
    groups: Vec<Weak<Mutex<Members>>>,
    is_interrupted: bool,
}

impl JobGroup {
    /// From now on Ctrl-C and SIGTERM [interrupt](Self::interrupt) these jobs, and SIGUSR1 takes their savepoints.
    /// A second Ctrl-C, or one while no such job runs, ends the process at once.
    pub fn catch_signals(&self) -> Result<()> {
        let mut handler = lock(&HANDLER);
        if handler.is_none() {
            let signals = Signals::new([SIGINT, SIGTERM, SIGUSR1]);
            let mut signals = signals.map_err(|why| Error::io("cannot watch for signals", why))?;
            log::spawn("flott-signals", move || signals.forever().for_each(handle))?;
        }
        handler.get_or_insert_default().add(self);
        Ok(())
    }

    /// As [`catch_signals`](Self::catch_signals), but only if they are being caught already.
    pub fn share_signals(&self) {
        lock(&HANDLER).iter_mut().for_each(|handler| handler.add(self));
    }
}

impl SignalHandler {
    fn add(&mut self, group: &JobGroup) {
        self.groups.retain(|group| group.strong_count() > 0);
        self.groups.push(Arc::downgrade(&group.0));
        if self.is_interrupted {
            group.interrupt();
        }
    }
}

fn handle(signal: i32) {
    let mut handler = lock(&HANDLER);
    let handler = handler.get_or_insert_default();
    let groups: Vec<_> = handler.groups.iter().filter_map(Weak::upgrade).map(JobGroup).collect();
    let jobs: Vec<_> = groups.iter().flat_map(JobGroup::running).collect();
    if signal == SIGUSR1 {
        return jobs.iter().for_each(JobHandle::log_savepoint);
    }
    let again = std::mem::replace(&mut handler.is_interrupted, true);
    // A service manager may send SIGTERM more than once, and still means to wait.
    if jobs.is_empty() || (again && signal == SIGINT) {
        signal_hook::low_level::exit(128 + signal);
    }
    if !again {
        jobs[0].log_scope().run(|| {
            log::inform("stopping; press Ctrl-C again to exit at once");
            jobs.iter().filter_map(|job| job.0.grace_period).min().into_iter().for_each(exit_after);
        });
        groups.iter().for_each(JobGroup::interrupt);
    }
}

/// Ends the process with status 1 unless it has ended within `grace_period`. That loses no more than a crash.
pub fn exit_after(grace_period: Duration) {
    let wait = move || {
        std::thread::sleep(grace_period);
        log::error(format_args!(
            "not every job has stopped within {} = {grace_period:?}; those resume from an earlier checkpoint",
            keys::GRACE_PERIOD
        ));
        signal_hook::low_level::exit(1)
    };
    log::spawn("flott-grace-period", wait).err().into_iter().for_each(log::warn);
}
