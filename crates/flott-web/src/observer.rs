//! Looks at every job once a second, which gives rates and charts.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flott_runtime::status::{InstanceStatus, JobStatus, Phase, ProcessUsage, StageLayout};
use flott_runtime::{JobGroup, JobHandle, Result, log};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::lock;

pub(crate) const RECORDS_IN: &str = "numRecordsIn";
pub(crate) const RECORDS_OUT: &str = "numRecordsOut";

const INTERVAL: Duration = Duration::from_secs(1);
/// Rates are taken over this many intervals.
const RATE_WINDOW: usize = 5;
/// Charts go back this many intervals.
const CHARTED: usize = 600;

pub(crate) struct Observer {
    jobs: JobGroup,
    /// By job id.
    pasts: Mutex<HashMap<String, Past>>,
    /// The processes at the last few looks, the oldest first.
    usages: Mutex<VecDeque<BTreeMap<usize, ProcessUsage>>>,
}

/// This process, or one that reports to it.
pub(crate) struct Process {
    pub(crate) number: usize,
    pub(crate) host: String,
    pub(crate) usage: ProcessUsage,
    /// The share of its cores' time that it has lately used.
    pub(crate) cpu_load: f64,
}

#[derive(Default)]
struct Past {
    recent: VecDeque<Arc<JobStatus>>,
    samples: VecDeque<Sample>,
}

/// One point of the charts.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Sample {
    at: i64,
    read: f64,
    written: f64,
    watermark_lag: Option<i64>,
    pending_records: Option<u64>,
    emit_lag: Option<i64>,
    state_bytes: u64,
    state_disk_bytes: u64,
}

/// A job now, with what it was a few seconds ago.
pub(crate) struct Observation {
    pub(crate) status: JobStatus,
    before: Option<Arc<JobStatus>>,
}

/// The shares of its time that an instance of a stage has lately spent.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub(crate) busy: f64,
    pub(crate) back_pressured: f64,
}

impl Observer {
    /// It goes on for as long as it is held.
    pub(crate) fn start() -> Result<Arc<Self>> {
        let (pasts, usages) = Default::default();
        let observer = Arc::new(Self { jobs: JobGroup::of_process(), pasts, usages });
        let held = Arc::downgrade(&observer);
        let sample = move || {
            while held.upgrade().map(|observer| observer.sample()).is_some() {
                std::thread::sleep(INTERVAL);
            }
        };
        log::spawn("flott-observer", sample)?;
        Ok(observer)
    }

    /// The oldest first.
    pub(crate) fn jobs(&self) -> Vec<JobHandle> {
        self.jobs.jobs()
    }

    pub(crate) fn observe(&self, job: &JobHandle) -> Observation {
        let status = job.status();
        let pasts = lock(&self.pasts);
        let mut recent = pasts.get(&status.layout.id).into_iter().flat_map(|past| &past.recent);
        // Counts start over with each attempt.
        let before = recent.find(|then| then.restarts == status.restarts && then.phase == Phase::Running);
        Observation { before: before.filter(|_| status.phase == Phase::Running).cloned(), status }
    }

    /// The jobs that have not ended.
    pub(crate) fn observe_running(&self) -> Vec<Observation> {
        self.jobs.running().iter().map(|job| self.observe(job)).collect()
    }

    /// This process first, and then those that report to it for any of these jobs.
    pub(crate) fn processes<'a>(&self, jobs: impl IntoIterator<Item = &'a Observation>) -> Vec<Process> {
        let (mut found, mut hosts, mut own) = (BTreeMap::new(), vec![own_host()], 0);
        for JobStatus { layout, peers, .. } in jobs.into_iter().map(|job| &job.status) {
            if layout.hosts.len() > 1 {
                found.extend(peers.clone());
                (hosts, own) = (layout.hosts.clone(), layout.process);
            }
        }
        found.extend(ProcessUsage::now().map(|usage| (own, usage)));
        let usages = lock(&self.usages);
        let process = |(number, usage): (usize, ProcessUsage)| {
            let then = usages.iter().filter_map(|all| all.get(&number)).find(|then| then.at < usage.at);
            let cpu_load = then.map_or(0.0, |then| {
                let had = (usage.at - then.at) as f64 * usage.cores as f64;
                (usage.cpu.saturating_sub(then.cpu).as_millis() as f64 / had).min(1.0)
            });
            Process { number, host: hosts.get(number).cloned().unwrap_or_default(), usage, cpu_load }
        };
        found.into_iter().map(process).collect()
    }

    pub(crate) fn samples(&self, id: &str) -> VecDeque<Sample> {
        lock(&self.pasts).get(id).map(|past| past.samples.clone()).unwrap_or_default()
    }

    fn sample(&self) {
        let ids: Vec<_> = self.jobs().iter().map(|job| job.layout().id.clone()).collect();
        lock(&self.pasts).retain(|id, _| ids.contains(id));
        let running = self.observe_running();
        let now =
            self.processes(&running).into_iter().map(|process| (process.number, process.usage)).collect();
        let mut usages = lock(&self.usages);
        usages.push_back(now);
        if usages.len() > RATE_WINDOW {
            usages.pop_front();
        }
        drop(usages);
        for observation in running {
            let mut pasts = lock(&self.pasts);
            let past = pasts.entry(observation.status.layout.id.clone()).or_default();
            if observation.before.is_some() || !past.samples.is_empty() {
                past.samples.push_back(observation.sample());
            }
            past.recent.push_back(Arc::new(observation.status));
            past.samples.drain(..past.samples.len().saturating_sub(CHARTED));
            past.recent.drain(..past.recent.len().saturating_sub(RATE_WINDOW));
        }
    }
}

impl Observation {
    /// By how much a figure of an operator's instance has lately grown in a second.
    pub(crate) fn rate(
        &self,
        operator: usize,
        now: &InstanceStatus,
        figure: impl Fn(&InstanceStatus) -> f64,
    ) -> f64 {
        let mut earlier = self.before.iter().flat_map(|before| &before.operators[operator].instances);
        // Each process reports in its own time, so the interval is the instance's own.
        let then = earlier.find(|then| then.subtask == now.subtask && then.at < now.at);
        then.map_or(0.0, |then| (figure(now) - figure(then)).max(0.0) * 1000.0 / (now.at - then.at) as f64)
    }

    pub(crate) fn counter_rate(&self, operator: usize, instance: &InstanceStatus, name: &str) -> f64 {
        self.rate(operator, instance, |instance| instance.counter(name) as f64)
    }

    /// The rate of a counter over all of an operator's instances.
    pub(crate) fn total_rate(&self, operator: usize, name: &str) -> f64 {
        let instances = self.status.operators[operator].instances.iter();
        instances.fold(0.0, |sum, instance| sum + self.counter_rate(operator, instance, name))
    }

    /// `instance` is of the stage's first operator.
    pub(crate) fn load(&self, stage: &StageLayout, instance: &InstanceStatus) -> Load {
        let share = |time: fn(&InstanceStatus) -> Duration| {
            self.rate(stage.operators[0], instance, |instance| time(instance).as_secs_f64()).min(1.0)
        };
        Load {
            busy: share(|instance| instance.busy),
            back_pressured: share(|instance| instance.back_pressured),
        }
    }

    pub(crate) fn sample(&self) -> Sample {
        let status = &self.status;
        let operators = || status.layout.operators.iter().enumerate();
        let read = operators().filter(|(_, operator)| operator.is_source());
        let written = operators().filter(|(_, operator)| operator.is_sink);
        Sample {
            at: status.now,
            read: read.map(|(index, _)| self.total_rate(index, status.operators[index].read_counter())).sum(),
            written: written.map(|(index, _)| self.total_rate(index, RECORDS_IN)).sum(),
            watermark_lag: status.watermark().map(|watermark| status.now.saturating_sub(watermark)),
            pending_records: status.pending_records(),
            emit_lag: status.emit_lag(),
            state_bytes: status.state_bytes(),
            state_disk_bytes: status.state_disk_bytes(),
        }
    }
}

pub(crate) fn own_host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The instances of a stage's first operator, which carry the stage's figures.
pub(crate) fn heads<'a>(job: &'a JobStatus, stage: &StageLayout) -> &'a [InstanceStatus] {
    &job.operators[stage.operators[0]].instances
}

/// An id in Flink's form that stays the same from run to run. A stage has its first operator's.
pub(crate) fn operator_id(job: &JobStatus, operator: usize) -> String {
    hex::encode(&Sha256::digest(format!("{operator} {}", job.layout.operators[operator].name))[..16])
}

/// The milliseconds of this attempt in which an instance of a stage had nothing to do.
pub(crate) fn idle_millis(job: &JobStatus, instance: &InstanceStatus) -> i64 {
    let running =
        job.entered.get(&Phase::Running).map_or(0, |since| job.ended_at().unwrap_or(job.now) - since);
    (running - flott_runtime::millis(instance.busy + instance.back_pressured)).max(0)
}
