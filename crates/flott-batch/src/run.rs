//! One start of a statement's job, in one process.
//!
//! Process 0 has listed the tables. It plans, and sends each other process its share of the splits and the facts to make the
//! same plan by. A process that has read all of its results says so, and serves the others until they have too. A new start
//! of the job is a new run, which has nothing of the last.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Once, Weak};

use datafusion::common::internal_datafusion_err;
use flott_runtime::{Error, Result, Task, lock, log};
use flott_table::connector::ConnectorState;
use itertools::Itertools;
use tokio::sync::SetOnce;

use super::cluster::{Frame, Message, Peers, StartOrder, TableShare, Topology};
use super::error::unwrap;
use super::execution::{Execution, KeptResult};
use super::resources::Engine;
use super::spool::Parcel;
use super::{BatchPlan, Replan};

/// The splits of a query's tables, by the positions of those.
type Listing = BTreeMap<usize, Vec<ConnectorState>>;

/// What all of a statement's operators in a process share, from one start of the job to the next.
pub(super) struct Statement {
    pub plan: BatchPlan,
    replan: Replan,
    /// On process 0: one for each query, unless it has resumed after its end.
    listings: Mutex<Vec<Option<Listing>>>,
    /// By their attempts. The workers of one that has failed may still be ending.
    runs: Mutex<BTreeMap<u64, Weak<Run>>>,
}

impl Statement {
    pub(super) fn new(plan: BatchPlan, replan: Replan) -> Arc<Self> {
        Arc::new(Self {
            listings: Mutex::new(vec![None; plan.queries.len()]),
            plan,
            replan,
            runs: Mutex::default(),
        })
    }

    pub(super) fn topology(&self) -> Topology {
        self.plan.resources.topology
    }

    pub(super) fn note_listing(&self, query: usize, splits: Option<Listing>) {
        lock(&self.listings)[query] = splits;
    }

    /// The run that a task is part of, which wakes it on a failure or when it has started.
    pub(super) fn join(self: &Arc<Self>, task: &Task) -> Result<Arc<Run>> {
        let mut runs = lock(&self.runs);
        runs.retain(|_, run| run.strong_count() > 0);
        let run = match runs.get(&task.attempt()).and_then(Weak::upgrade) {
            Some(run) => run,
            None => Arc::new(Run::new(self, self.topology().home(task.subtask()))?),
        };
        runs.insert(task.attempt(), Arc::downgrade(&run));
        run.peers.watch(task.waker());
        Ok(run)
    }
}

/// The rows that one worker has had of a program's stream, once that has ended.
type StreamPartition = Arc<SetOnce<Arc<[Parcel]>>>;

/// Only the runtime's operators hold it, so its tasks end with them.
pub(super) struct Run {
    statement: Arc<Statement>,
    pub peers: Arc<Peers>,
    pub engine: Engine,
    pub execution: Arc<SetOnce<Execution>>,
    /// For each stream and each worker.
    pub streams: Vec<Vec<StreamPartition>>,
    starting: Once,
    readers_ended: AtomicUsize,
    others_done: AtomicUsize,
}

impl Run {
    fn new(statement: &Arc<Statement>, process: usize) -> Result<Self> {
        let (plan, topology) = (&statement.plan, statement.topology());
        let stream = |_| (0..topology.workers).map(|_| Arc::default()).collect();
        Ok(Self {
            statement: Arc::clone(statement),
            peers: Arc::new(Peers::new(process, topology.processes)),
            engine: plan.resources.engine(process)?,
            execution: Arc::default(),
            streams: plan.lowered.streams.iter().map(stream).collect(),
            starting: Once::new(),
            readers_ended: 0.into(),
            others_done: 0.into(),
        })
    }

    /// Starts the run on all processes, if this is process 0 and has not yet.
    pub(super) fn lead(self: &Arc<Self>) {
        if self.peers.process == 0 {
            self.start(Self::plan_and_order);
        }
    }

    pub(super) fn follow(self: &Arc<Self>, order: Arc<StartOrder>) {
        self.start(move |run| run.plan_as_ordered(&order));
    }

    /// Planning may take long, which a worker must not.
    fn start(self: &Arc<Self>, plan: impl FnOnce(&Self) -> Result<Execution> + Send + 'static) {
        self.starting.call_once(|| {
            let run = Arc::clone(self);
            let start = move || {
                let planned = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| plan(&run)));
                match planned.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
                    Ok(execution) => {
                        let _ = run.execution.set(execution);
                        run.peers.wake_all();
                    }
                    Err(error) => run.peers.fail(error),
                }
            };
            log::spawn("flott-batch-plan", start).err().into_iter().for_each(|error| self.peers.fail(error));
        });
    }

    fn plan_and_order(&self) -> Result<Execution> {
        let (plan, topology) = (&self.statement.plan, self.statement.topology());
        let listings = lock(&self.statement.listings).iter_mut().map(Option::take).collect_vec();
        let runs = listings.iter().map(Option::is_some).collect_vec();
        let mut splits: BTreeMap<_, _> = listings.into_iter().flatten().flatten().collect();
        let mut shares = vec![Vec::new(); topology.processes];
        for (position, table) in plan.lowered.tables.iter().enumerate() {
            let dealt = table.deal(position, splits.remove(&position).unwrap_or_default(), &plan.resources);
            shares.iter_mut().zip(dealt).for_each(|(shares, share)| shares.push(share));
        }
        let execution = self.execute(plan, shares.remove(0), runs.clone())?;
        for (process, tables) in (1..).zip(shares) {
            let order = StartOrder {
                facts: plan.facts.clone(),
                tables,
                runs: runs.clone(),
                digest: execution.digest,
            };
            self.peers.tell(process, Message::Start(Arc::new(order)));
        }
        Ok(execution)
    }

    fn plan_as_ordered(&self, order: &StartOrder) -> Result<Execution> {
        let plan = (self.statement.replan)(order.facts.clone()).map_err(Error::invalid)?;
        let is_alike = plan.lowered.tables.len() == order.tables.len();
        match is_alike.then(|| self.execute(&plan, order.tables.clone(), order.runs.clone())).transpose()? {
            Some(execution) if execution.digest == order.digest => Ok(execution),
            _ => Err(Error::invalid(format_args!(
                "process {} plans the statement otherwise than process 0; give them the same settings",
                self.peers.process
            ))),
        }
    }

    fn execute(&self, plan: &BatchPlan, shares: Vec<TableShare>, runs: Vec<bool>) -> Result<Execution> {
        let topology = self.statement.topology();
        let known = &self.statement.plan.lowered.streams;
        let stream = |(name, _): &(String, _)| {
            let position = known
                .iter()
                .position(|(own, _)| own == name)
                .ok_or_else(|| internal_datafusion_err!("a stream is unknown"))?;
            let rows = |rows: StreamPartition| async move { Ok(Arc::clone(rows.wait().await)) };
            let homes = (0..topology.workers).map(|worker| topology.home(worker)).collect();
            Ok(KeptResult::new(self.streams[position].iter().cloned().map(rows).collect(), homes))
        };
        let streams = plan.lowered.streams.iter().map(stream).try_collect().map_err(unwrap)?;
        Execution::start(plan, shares, runs, streams, &self.engine, &self.peers).map_err(unwrap)
    }

    pub(super) fn receive(&self, frame: Frame, execution: &Execution) -> Result<()> {
        match frame.message {
            Message::Start(_) => {}
            Message::Exchange(position, signal) => {
                execution.exchanges[position].take_signal(signal, frame.payload).map_err(unwrap)?
            }
            Message::Keys { filter, keys, partitions } => execution.filters[filter].add(keys, partitions),
            Message::Measures(measures) => measures
                .into_iter()
                .enumerate()
                .for_each(|(line, more)| execution.explanation.add(line, more)),
            Message::Done => {
                self.others_done.fetch_add(1, Ordering::SeqCst);
                self.peers.wake_all();
            }
        }
        Ok(())
    }

    pub(super) fn note_reader_ended(&self) {
        self.readers_ended.fetch_add(1, Ordering::SeqCst);
        self.peers.wake_all();
    }

    /// Whether this process has read all of its results.
    pub(super) fn is_done(&self) -> bool {
        let workers = self.statement.topology().workers_of(self.peers.process);
        let readers = |execution: &Execution| workers * execution.runs.iter().filter(|runs| **runs).count();
        self.execution.get().map(readers) == Some(self.readers_ended.load(Ordering::SeqCst))
    }

    pub(super) fn are_others_done(&self) -> bool {
        self.others_done.load(Ordering::SeqCst) + 1 == self.peers.processes
    }
}
