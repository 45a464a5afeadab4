//! Watches a running job's counters: for lost records, event time and long waits.

mod event_time;
pub(crate) mod gauges;
mod quiet;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use self::event_time::EventTimeWatch;
use self::gauges::Gauges;
use crate::prepared::PreparedJob;
use crate::status::metrics::{CounterTable, PeerMetrics};
use crate::status::waits::Wait;
use crate::status::{Phase, ProcessUsage};
use crate::{NodeId, lock, log};

const INTERVAL: Duration = Duration::from_secs(1);
/// After this long the user is told what a job is waiting for.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Monitor {
    gauges: Arc<Mutex<Gauges>>,
    next_check: Instant,
    /// The operators and counters of lost records that the user has been warned of.
    warned: HashSet<(usize, String)>,
    event_time: EventTimeWatch,
    /// An input may fall quiet every night, so the log has it only once.
    told_of_quiet: bool,
    /// Those that the user has been told of.
    long_waits: Vec<Arc<Wait>>,
}

impl Monitor {
    pub(crate) fn new(gauges: Arc<Mutex<Gauges>>) -> Self {
        Self {
            gauges,
            next_check: Instant::now(),
            warned: HashSet::new(),
            event_time: EventTimeWatch::default(),
            told_of_quiet: false,
            long_waits: Vec::new(),
        }
    }

    pub(crate) fn gauges(&self) -> MutexGuard<'_, Gauges> {
        lock(&self.gauges)
    }

    /// Starts the counts of a new attempt.
    pub(crate) fn reset(&mut self, job: &PreparedJob, key_groups: u32) -> Arc<CounterTable> {
        let mut gauges = lock(&self.gauges);
        gauges.remote.clear();
        gauges.local = Arc::new(job.counters());
        gauges.key_groups = Some(key_groups);
        self.event_time = EventTimeWatch::new(&gauges.layout, Instant::now());
        Arc::clone(&gauges.local)
    }

    pub(crate) fn note_remote(&self, process: usize, metrics: PeerMetrics) {
        lock(&self.gauges).remote.insert(process, metrics);
    }

    pub(crate) fn note_backlogs(&self, backlogs: impl Iterator<Item = (NodeId, usize, u64)>) {
        let mut gauges = self.gauges();
        backlogs.for_each(|(source, waiting, work)| gauges.backlogs[source.0] = (waiting, work));
    }

    pub(crate) fn shared_gauges(&self) -> Arc<Mutex<Gauges>> {
        Arc::clone(&self.gauges)
    }

    /// Tells of each long wait, and of its end. Says when to look again.
    pub(crate) fn report_waits(&mut self, job: &PreparedJob) -> Instant {
        let before = std::mem::replace(&mut self.long_waits, job.waits.longer_than(LONG_WAIT));
        let lacks = |waits: &[Arc<Wait>], wait| !waits.iter().any(|other| Arc::ptr_eq(other, wait));
        for wait in before.iter().filter(|wait| lacks(&self.long_waits, wait)) {
            log::inform(format_args!("no longer waiting for {}", wait.what));
        }
        // The input and the output of a job that ends may simply be large.
        let tell = if job.graph.is_bounded() { log::inform } else { log::warn };
        self.long_waits.iter().filter(|wait| lacks(&before, wait)).for_each(tell);
        Instant::now() + INTERVAL
    }

    pub(crate) fn local(&self) -> PeerMetrics {
        let operators = lock(&self.gauges).local.read();
        PeerMetrics { operators, usage: ProcessUsage::now() }
    }

    /// Looks at the counters if it is time to, and says when it next is.
    pub(crate) fn check(&mut self, job: &PreparedJob) -> Instant {
        let now = Instant::now();
        if now >= self.next_check {
            self.next_check = now + INTERVAL;
            // A job that ends gives its totals then. One that does not must speak up now.
            if job.options.process() == 0 && !job.graph.is_bounded() {
                self.warn_of_first_losses();
            }
            self.check_event_time(job, now);
            self.report_waits(job);
        }
        self.next_check
    }

    fn check_event_time(&mut self, job: &PreparedJob, now: Instant) {
        if job.options.process() > 0 || !self.event_time.is_needed() {
            return;
        }
        let status = self.gauges().status();
        self.event_time.warn_of_leaps(&status);
        if let Some(patience) = job.options.stall_warning.filter(|_| status.phase == Phase::Running) {
            let stalls = self.event_time.find_stalls(&status, patience, now);
            let quiet = quiet::explain(&status, patience);
            if let Some(quiet) = quiet.as_ref().filter(|_| !self.told_of_quiet) {
                log::inform(quiet);
                self.told_of_quiet = true;
            }
            let mut gauges = self.gauges();
            (gauges.stalls, gauges.quiet) = (stalls, quiet);
        }
    }

    pub(crate) fn warn_of_leaps(&mut self) {
        let status = self.gauges().status();
        self.event_time.warn_of_leaps(&status);
    }

    fn warn_of_first_losses(&mut self) {
        let metrics = lock(&self.gauges).read();
        for (index, operator) in metrics.operators.iter().enumerate() {
            for (counter, count, what) in operator.losses() {
                if self.warned.insert((index, counter.to_owned())) {
                    log::warn(format_args!("{}: so far {count} {what}", operator.name()));
                }
            }
        }
    }
}
