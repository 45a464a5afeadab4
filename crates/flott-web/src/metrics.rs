//! The metrics of each of Flink's scopes, under its names. Prometheus and the REST routes both show these.

use std::collections::BTreeMap;
use std::fmt;

use flott_runtime::NO_TIME;
use flott_runtime::status::{EMIT_LAG, InstanceStatus, JobStatus, MetricName, Phase, StageLayout};

use crate::observer::{Observation, Process, RECORDS_IN, RECORDS_OUT, idle_millis};

/// The counters of records that did not parse.
const PARSE_ERRORS: [&str; 3] = ["numRecordsSkipped", "numRecordsWithNulledValues", "numDeadLetters"];

/// The metrics of one process, job, task or operator's instance.
#[derive(Default)]
pub(crate) struct MetricGroup(pub(crate) BTreeMap<MetricName, MetricValue>);

#[derive(Clone, Copy)]
pub(crate) enum MetricValue {
    Whole(i128),
    Fraction(f64),
    Flag(bool),
}

impl MetricValue {
    pub(crate) fn number(self) -> f64 {
        match self {
            Self::Whole(n) => n as f64,
            Self::Fraction(n) => n,
            Self::Flag(flag) => flag.into(),
        }
    }
}

/// As the REST routes give it.
impl fmt::Display for MetricValue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(n) => write!(out, "{n}"),
            Self::Fraction(n) => write!(out, "{n:?}"),
            Self::Flag(flag) => write!(out, "{flag}"),
        }
    }
}

impl MetricGroup {
    fn put(&mut self, name: &str, value: MetricValue) -> &mut Self {
        self.0.insert(name.into(), value);
        self
    }

    fn whole(&mut self, name: &str, value: impl TryInto<i128>) -> &mut Self {
        self.put(name, MetricValue::Whole(value.try_into().unwrap_or(i128::MAX)))
    }

    fn fraction(&mut self, name: &str, value: f64) -> &mut Self {
        self.put(name, MetricValue::Fraction(value))
    }

    /// A count of an operator's instance, and its rate.
    fn meter(
        &mut self,
        name: &str,
        (job, operator, instance): (&Observation, usize, &InstanceStatus),
        count: impl Fn(&InstanceStatus) -> u64,
    ) -> &mut Self {
        let rate = job.rate(operator, instance, |instance| count(instance) as f64);
        self.whole(name, count(instance)).fraction(&format!("{name}PerSecond"), rate)
    }

    /// A task manager's. The JVM's names are kept, since that is where alerts look.
    pub(crate) fn of_process(Process { usage, cpu_load, .. }: &Process) -> Self {
        let mut group = Self::default();
        group
            .fraction("Status.JVM.CPU.Load", *cpu_load)
            .whole("Status.JVM.CPU.Time", usage.cpu.as_nanos())
            .whole("Status.JVM.Memory.Heap.Used", usage.resident_bytes)
            .whole("Status.JVM.Memory.Heap.Committed", usage.resident_bytes)
            .whole("Status.JVM.Memory.Heap.Max", usage.memory_limit)
            .whole("Status.JVM.Threads.Count", usage.threads)
            .whole("Status.JVM.FileDescriptor.Open", usage.open_files)
            .whole("Status.JVM.FileDescriptor.Max", usage.max_files.map_or(-1, i128::from));
        group
    }

    /// The job manager's, which is this process. `jobs` are those that run.
    pub(crate) fn of_cluster(jobs: &[Observation], processes: &[Process]) -> Self {
        let layouts = || jobs.iter().map(|job| &job.status.layout);
        let mut group = processes.first().map(Self::of_process).unwrap_or_default();
        group
            .whole("numRunningJobs", jobs.len())
            .whole("numRegisteredTaskManagers", layouts().map(|layout| layout.hosts.len()).max().unwrap_or(1))
            .whole("taskSlotsTotal", layouts().map(|layout| layout.workers).sum::<usize>())
            .whole("taskSlotsAvailable", 0);
        group
    }

    pub(crate) fn of_job(job: &JobStatus) -> Self {
        let time_in =
            |phase| job.entered.get(&phase).filter(|_| job.phase == phase).map_or(0, |since| job.now - since);
        let (log, last) = (&job.checkpoints, job.checkpoints.last_completed.as_ref());
        let in_progress = u64::from(log.in_progress().is_some());
        let size = last.map_or(-1, |last| last.bytes() as i64);
        let mut group = Self::default();
        group
            .whole("uptime", time_in(Phase::Running))
            .whole("runningTime", time_in(Phase::Running))
            .whole("downtime", time_in(Phase::Restarting))
            .whole("restartingTime", time_in(Phase::Restarting))
            .whole("initializingTime", time_in(Phase::Starting))
            .whole("numRestarts", job.restarts)
            .whole("totalNumberOfCheckpoints", log.completed + log.failed + in_progress)
            .whole("numberOfCompletedCheckpoints", log.completed)
            .whole("numberOfFailedCheckpoints", log.failed)
            .whole("numberOfInProgressCheckpoints", in_progress)
            .whole("lastCheckpointSize", size)
            .whole("lastCheckpointFullSize", size)
            .whole("lastCheckpointDuration", last.map_or(-1, |last| last.millis(job.now)))
            .whole("lastCompletedCheckpointId", last.map_or(-1, |last| last.id as i64))
            .whole("lastCheckpointCompletedTimestamp", last.and_then(|last| last.ended_at).unwrap_or(-1))
            .whole(
                "lastCheckpointRestoreTimestamp",
                log.last_restore.as_ref().map_or(-1, |restore| restore.at),
            );
        group
    }

    /// What Flink has no name for.
    pub(crate) fn beyond_flink(job: &JobStatus) -> Self {
        let mut group = Self::default();
        group
            .whole("stalledWatermarks", job.stalls.len())
            .whole("slowCalls", job.waits.len())
            .whole("stateBytes", job.state_bytes())
            .whole("stateDiskBytes", job.state_disk_bytes());
        if let Some(progress) = job.progress() {
            group.fraction("progress", progress);
        }
        group
    }

    /// `head` is an instance of the stage's first operator.
    pub(crate) fn of_task(job: &Observation, stage: &StageLayout, head: &InstanceStatus) -> Self {
        let (mut group, load) = (Self::default(), job.load(stage, head));
        let (own, taken) = ((job, stage.operators[0], head), input_counter(&job.status, stage.operators[0]));
        let per_second = |share: f64| (share.max(0.0) * 1000.0).round();
        group
            .meter(RECORDS_IN, own, |head| head.counter(taken))
            .meter(RECORDS_OUT, own, |head| head.records_sent)
            .meter("numBytesIn", own, |head| head.bytes_in)
            .meter("numBytesOut", own, |head| head.bytes_out)
            .fraction("busyTimeMsPerSecond", per_second(load.busy))
            .whole("backPressuredTimeMsPerSecond", per_second(load.back_pressured) as i64)
            .whole("idleTimeMsPerSecond", per_second(1.0 - load.busy - load.back_pressured) as i64)
            .put("isBackPressured", MetricValue::Flag(load.back_pressured > 0.5))
            .fraction("accumulateBusyTimeMs", head.busy.as_millis() as f64)
            .whole("accumulateBackPressuredTimeMs", head.back_pressured.as_millis())
            .whole("accumulateIdleTimeMs", idle_millis(&job.status, head));
        if !stage.inputs.is_empty() {
            group.whole("currentInputWatermark", head.input_watermark.unwrap_or(NO_TIME));
        }
        group
    }

    pub(crate) fn of_operator(job: &Observation, operator: usize, instance: &InstanceStatus) -> Self {
        let (mut group, layout) = (Self::default(), &job.status.layout.operators[operator]);
        for (name, count) in &instance.counters {
            group.whole(name, *count);
        }
        group.0.extend(
            instance.gauges.iter().map(|(name, value)| (name.clone(), MetricValue::Whole(value.into()))),
        );
        // As in Flink, a source takes in what it reads, and a sink puts out what it writes.
        let (own, taken) = ((job, operator, instance), input_counter(&job.status, operator));
        let given = if layout.is_sink { RECORDS_IN } else { RECORDS_OUT };
        group
            .meter(RECORDS_IN, own, |instance| instance.counter(taken))
            .meter(RECORDS_OUT, own, |instance| instance.counter(given))
            .whole("currentOutputWatermark", instance.output_watermark.unwrap_or(NO_TIME));
        if layout.is_source() {
            group
                .whole("sourceIdleTime", instance.quiet_for())
                .whole(EMIT_LAG, instance.emit_lag().unwrap_or(-1))
                .whole(
                    "numRecordsInErrors",
                    PARSE_ERRORS.map(|name| instance.counter(name)).iter().sum::<u64>(),
                );
            if let Some(watermark) = instance.output_watermark {
                group.whole("watermarkLag", instance.last_emit().saturating_sub(watermark));
            }
        } else {
            group.whole("currentInputWatermark", instance.input_watermark.unwrap_or(NO_TIME));
        }
        if layout.is_sink {
            // No sink skips a record that it cannot write: the attempt fails.
            group
                .whole("numRecordsSend", instance.counter(RECORDS_IN))
                .whole("numRecordsSendErrors", 0)
                .whole("numRecordsOutErrors", 0);
        }
        group
    }
}

/// The name of the counter of the records that an operator has taken in or read.
pub(crate) fn input_counter(job: &JobStatus, operator: usize) -> &'static str {
    if job.layout.operators[operator].is_source() {
        job.operators[operator].read_counter()
    } else {
        RECORDS_IN
    }
}

/// A process's id as a task manager.
pub(crate) fn task_manager_id(process: usize) -> String {
    format!("process_{process}")
}
