//! The figures that a job's supervisor keeps and its handle reads.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::log::LogScope;
use crate::prepared::PreparedJob;
use crate::status::metrics::{CounterTable, PeerMetrics};
use crate::status::waits::Waits;
use crate::status::{CheckpointLog, CheckpointOutcome, JobLayout, JobStatus, OperatorStatus, Phase};
use crate::util::remember;
use crate::{Clock, Ending, Error, ErrorKind, JobMetrics, Result};

/// How many failures are remembered, as in Flink.
const FAILURES_KEPT: usize = 16;

pub(crate) struct Gauges {
    pub(crate) layout: Arc<JobLayout>,
    pub(crate) local: Arc<CounterTable>,
    pub(crate) remote: BTreeMap<usize, PeerMetrics>,
    /// For each operator, how many of its splits wait and the work in all of them.
    pub(crate) backlogs: Vec<(usize, u64)>,
    /// How many checkpoints have been stored.
    pub(crate) checkpoints: u64,
    pub(crate) checkpoint_log: CheckpointLog,
    pub(crate) key_groups: Option<u32>,
    pub(crate) stalls: Vec<String>,
    pub(crate) quiet: Option<String>,
    stopped_at: Option<String>,
    pub(crate) log_scope: LogScope,
    waits: Waits,
    started: Instant,
    ran: Option<Duration>,
    pub(crate) phase: Phase,
    entered: BTreeMap<Phase, i64>,
    pub(crate) restarts: u64,
    failures: VecDeque<(i64, Error)>,
}

impl Gauges {
    pub(crate) fn new(job: &PreparedJob) -> Self {
        let layout = Arc::new(job.layout());
        Self {
            log_scope: LogScope::current().for_job(layout.title(), layout.id.clone()),
            waits: job.waits.clone(),
            layout,
            local: Arc::new(job.counters()),
            remote: BTreeMap::new(),
            backlogs: vec![(0, 0); job.graph.nodes.len()],
            checkpoints: 0,
            checkpoint_log: CheckpointLog::default(),
            key_groups: None,
            stalls: Vec::new(),
            quiet: None,
            stopped_at: None,
            started: Instant::now(),
            ran: None,
            phase: Phase::Starting,
            entered: [(Phase::Starting, Clock::default().now())].into(),
            restarts: 0,
            failures: VecDeque::new(),
        }
    }

    pub(crate) fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.entered.insert(phase, Clock::default().now());
        self.stalls.clear();
        self.quiet = None;
        if phase != Phase::Running {
            self.checkpoint_log.end(CheckpointOutcome::Failed("the job ended or restarted first".to_owned()));
            self.local.stop_clocks();
        }
    }

    pub(crate) fn note_restart(&mut self, cause: &Error) {
        self.restarts += 1;
        self.note_failure(cause);
        self.enter(Phase::Restarting);
    }

    pub(crate) fn end(&mut self, ending: &Result<Ending>) {
        self.ran = Some(self.started.elapsed());
        let phase = match ending {
            Ok(Ending::Finished | Ending::AlreadyFinished) => Phase::Finished,
            Ok(Ending::Stopped { checkpoint }) => {
                self.stopped_at.clone_from(checkpoint);
                Phase::Stopped
            }
            Err(error) if error.kind() == ErrorKind::ClosedPipe => Phase::Stopped,
            Err(error) if error.kind() == ErrorKind::Cancelled => Phase::Cancelled,
            Err(error) => {
                self.note_failure(error);
                Phase::Failed
            }
        };
        self.enter(phase);
    }

    fn note_failure(&mut self, error: &Error) {
        remember(&mut self.failures, FAILURES_KEPT, (Clock::default().now(), error.clone()));
    }

    pub(crate) fn read(&self) -> JobMetrics {
        let mut operators = self.local.read();
        for remote in self.remote.values() {
            operators.iter_mut().zip(&remote.operators).for_each(|(sum, part)| sum.merge(part));
        }
        let runtime = self.ran.unwrap_or_else(|| self.started.elapsed());
        JobMetrics { operators, runtime, checkpoints: self.checkpoints, restarts: self.restarts }
    }

    pub(crate) fn status(&self) -> JobStatus {
        let JobMetrics { operators, runtime, .. } = self.read();
        let operators =
            operators.into_iter().zip(&self.backlogs).map(|(metrics, &(waiting_splits, work))| {
                let mut instances = metrics.instances;
                instances.sort_by_key(|instance| instance.subtask);
                OperatorStatus { instances, waiting_splits, work }
            });
        let waits = self.waits.longer_than(Duration::from_secs(1));
        JobStatus {
            layout: Arc::clone(&self.layout),
            phase: self.phase,
            entered: self.entered.clone(),
            now: Clock::default().now(),
            runtime,
            restarts: self.restarts,
            key_groups: self.key_groups,
            operators: operators.collect(),
            checkpoints: self.checkpoint_log.clone(),
            failures: self.failures.clone(),
            stalls: self.stalls.clone(),
            quiet: self.quiet.clone(),
            stopped_at: self.stopped_at.clone(),
            peers: self
                .remote
                .iter()
                .filter_map(|(process, peer)| Some((*process, peer.usage.clone()?)))
                .collect(),
            waits: waits.iter().filter(|_| !self.phase.is_final()).map(ToString::to_string).collect(),
            notices: self.log_scope.notices(),
        }
    }
}
