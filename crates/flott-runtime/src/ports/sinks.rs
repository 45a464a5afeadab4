//! Gathers what sinks' writers have prepared, and commits it once a checkpoint holds it. Of a sink that commits in
//! shares it only hears whether there is output, and settles the shares that a restored checkpoint holds.

use std::sync::{Arc, Mutex};

use crate::checkpoint::manifest::{Manifest, OperatorEntry};
use crate::checkpoint::state_file::{Owner, StateFileEntry};
use crate::erased::blame;
use crate::erased::committer::Committer;
use crate::erased::share::{allows_shares, stored_shares};
use crate::graph::Role;
use crate::log::LogScope;
use crate::message::Start;
use crate::prepared::PreparedJob;
use crate::prepared::fit::Resumed;
use crate::state::stored::{RestoredOperator, StoredState, decode_all};
use crate::status::waits::Waits;
use crate::{
    Block, Commit, END_OF_TIME, EarlierOutput, Error, NodeId, RestoredCommit, Result, ShareCommit,
    SinkIdentity, lock,
};

const PENDING: &str = "pending commits";
const MEMORY: &str = "commit memory";
const PROGRESS: &str = "commit progress";
const LAST_OUTPUT: &str = "last output";
/// It has only a schema: the rows themselves are in the sink.
const WRITTEN: &str = "written rows";
/// It has one empty entry once a share has held output, of which process 0 sees no piece.
const HAD_SHARES: &str = "had shares";

/// How many stored shares a restore settles at a time.
const SETTLING_THREADS: usize = 16;

#[derive(Default)]
pub(crate) struct Sinks(Vec<CommittedSink>);

struct CommittedSink {
    node: NodeId,
    name: String,
    written_rows: String,
    sink: Arc<dyn Committer>,
    waits: Waits,
    commits: Commits,
    commits_in_shares: bool,
    /// Whether a worker keeps output that is not committed yet.
    has_pending_shares: bool,
    /// Who it was when it wrote the restored checkpoint, until that one's commit has been repeated.
    restored_as: Option<SinkIdentity>,
    /// Holds for that repeated commit alone.
    allows_new_output: bool,
}

/// What a checkpoint holds of a sink.
struct Commits {
    memory: Option<Vec<u8>>,
    /// Also what was prepared for checkpoints that failed.
    pending: Vec<Block>,
    /// Those of a restored checkpoint, by subtask, until they are settled.
    shares: Vec<(usize, Vec<Block>)>,
    had_shares: bool,
    /// One piece of the latest output, by which the sink can know its place again.
    last_output: Vec<Block>,
    watermark: i64,
    /// The end of the input has been committed. Doing that again would overwrite it with nothing.
    ended: bool,
}

impl Sinks {
    pub(crate) fn new(job: &PreparedJob, resumed: Option<&Resumed>) -> Result<Self> {
        let mut sinks = Vec::new();
        for (id, node) in job.graph.iter() {
            let Role::Sink(sink) = &node.role else { continue };
            let (name, written_rows) = (node.spec.name.clone(), node.spec.written_rows.clone());
            let stored = resumed.and_then(|resumed| resumed.operators[id.0].as_deref());
            let commits = blame::on(&name, || {
                let nothing = RestoredOperator::default();
                stored.unwrap_or(&nothing).coordinated(WRITTEN, written_rows.clone())?;
                Commits::restore(sink.as_ref(), stored.unwrap_or(&nothing))
            })?;
            let restored_as = resumed.filter(|_| stored.is_some()).map(|resumed| {
                resumed.manifest.identity_of(&resumed.entries[&id], job.options.is_resumable())
            });
            sinks.push(CommittedSink {
                node: id,
                name,
                written_rows,
                sink: Arc::clone(sink),
                waits: job.waits.clone(),
                commits,
                commits_in_shares: sink.commits_in_shares()
                    && allows_shares(&node.spec, job.options.is_resumable(), job.graph.all_or_nothing),
                has_pending_shares: false,
                allows_new_output: restored_as.is_some() && job.options.allow_new_output,
                restored_as,
            });
        }
        Ok(Self(sinks))
    }

    /// What a restored sink finds of its earlier output.
    pub(crate) fn find_output(&self, node: NodeId, resumed: &Resumed) -> Result<EarlierOutput> {
        let found = self.0.iter().find(|sink| sink.node == node);
        let Some((sink, then)) = found.and_then(|sink| Some((sink, sink.restored_as.as_ref()?))) else {
            return Ok(EarlierOutput::Unknown);
        };
        let find = || sink.commits.find_output(sink.sink.as_ref(), then, &resumed.manifest);
        sink.waits.during(format_args!("'{}' to find its output", sink.name), || blame::on(&sink.name, find))
    }

    /// Whether the sink had written nothing, as far as the checkpoint shows.
    pub(crate) fn is_unused(&self, node: NodeId) -> bool {
        self.0.iter().any(|sink| sink.node == node && !sink.commits.has_output())
    }

    /// Repeats the restored checkpoint's commits, in the name of the run that wrote it.
    pub(crate) fn settle(&mut self, checkpoint: u64, end_of_input: bool) -> Result<()> {
        self.0.iter_mut().try_for_each(|sink| match sink.restored_as.take() {
            Some(then) => {
                sink.settle_shares(&then, checkpoint)?;
                sink.commit(&then, checkpoint, end_of_input)
            }
            None => Ok(()),
        })
    }

    /// The names of those whose writers commit, if there are any.
    pub(crate) fn committing_in_shares(&self) -> Option<String> {
        let sinks = self.0.iter().filter(|sink| sink.commits_in_shares);
        Some(Vec::from_iter(sinks.map(|sink| format!("'{}'", sink.name))).join(", "))
            .filter(|names| !names.is_empty())
    }

    pub(crate) fn discard_uncommitted(&self, start: &Start) -> Result<()> {
        self.0.iter().try_for_each(|sink| {
            let discard = || sink.sink.discard_uncommitted(&start.identities[sink.node.0]);
            sink.waits.during(format_args!("'{}' to remove leftovers", sink.name), || {
                blame::on(&sink.name, discard)
            })
        })
    }

    pub(crate) fn begin_checkpoint(&mut self) {
        self.0.iter_mut().for_each(|sink| sink.commits.watermark = END_OF_TIME);
    }

    pub(crate) fn note_prepared(&mut self, node: NodeId, watermark: i64, block: Block) {
        if let Some(CommittedSink { commits, .. }) = self.0.iter_mut().find(|sink| sink.node == node) {
            commits.watermark = commits.watermark.min(watermark);
            commits.pending.extend(Some(block).filter(|block| block.entries > 0));
        }
    }

    pub(crate) fn note_share(&mut self, node: NodeId, watermark: i64, has_output: bool) -> Result<()> {
        // Nobody would tell that writer to commit.
        let sink = self.0.iter_mut().find(|sink| sink.node == node && sink.commits_in_shares);
        let sink = sink.ok_or_else(|| Error::invalid("the processes have not set up their sinks alike"))?;
        sink.commits.watermark = sink.commits.watermark.min(watermark);
        sink.commits.had_shares |= has_output;
        sink.has_pending_shares |= has_output;
        Ok(())
    }

    /// The sinks that have output to commit.
    pub(crate) fn pending(&self) -> Vec<NodeId> {
        let is_pending = |CommittedSink { commits, has_pending_shares, .. }: &&CommittedSink| {
            *has_pending_shares || !commits.pending.is_empty() || !commits.shares.is_empty()
        };
        self.0.iter().filter(is_pending).map(|sink| sink.node).collect()
    }

    pub(crate) fn snapshot(&self) -> Result<Vec<StateFileEntry>> {
        let entry = |CommittedSink { node, written_rows, sink, commits, .. }: &CommittedSink| {
            let progress = Block::of([(commits.watermark, commits.ended)])?;
            let mut states = vec![
                StoredState::coordinated(PENDING, sink.pending_schema(), commits.pending.clone()),
                StoredState::value(MEMORY, sink.memory_schema(), commits.memory.as_deref()),
                StoredState::coordinated(PROGRESS, String::new(), vec![progress]),
                StoredState::coordinated(LAST_OUTPUT, String::new(), commits.last_output.clone()),
                StoredState::coordinated(WRITTEN, written_rows.clone(), Vec::new()),
            ];
            if commits.had_shares {
                states.push(StoredState::coordinated(HAD_SHARES, String::new(), vec![Block::of([()])?]));
            }
            Ok(StateFileEntry { node: *node, owner: Owner::Coordinator, states })
        };
        self.0.iter().map(entry).collect()
    }

    /// The workers have committed their shares.
    pub(crate) fn commit(&mut self, start: &Start, checkpoint: u64, end_of_input: bool) -> Result<()> {
        self.0
            .iter_mut()
            .try_for_each(|sink| sink.commit(&start.identities[sink.node.0], checkpoint, end_of_input))
    }
}

/// Whether a stored operator is a sink with output in its checkpoint's commit.
pub(crate) fn has_pending(stored: &RestoredOperator) -> bool {
    stored.coordinated.iter().any(|state| state.name == PENDING && !state.is_empty())
}

/// Whether `sink` finds output of the stored operator, which may be of any kind. `None` if that had none.
pub(crate) fn holds_output(
    sink: &dyn Committer,
    stored: &RestoredOperator,
    manifest: &Manifest,
    entry: &OperatorEntry,
) -> Option<bool> {
    let commits = Commits::restore(sink, stored).ok().filter(Commits::has_output)?;
    let found = commits.find_output(sink, &manifest.identity_of(entry, true), manifest);
    Some(found.is_ok_and(|found| found == EarlierOutput::Present))
}

impl CommittedSink {
    /// Repeats the commits of the stored shares. They have no order among them, and each may wait for a service.
    fn settle_shares(&mut self, identity: &SinkIdentity, checkpoint: u64) -> Result<()> {
        let threads = self.commits.shares.len().min(SETTLING_THREADS);
        let (shares, caller) = (Mutex::new(std::mem::take(&mut self.commits.shares)), Arc::new(()));
        let (next, log_scope) = (|| lock(&shares).pop(), LogScope::current());
        let settle = |(subtask, pending)| {
            let commit = ShareCommit { identity, checkpoint, pending, caller: Arc::downgrade(&caller) };
            blame::on(&self.name, || self.sink.share_committer(subtask)?(commit))
        };
        let work = || log_scope.run(|| blame::catch(|| std::iter::from_fn(next).try_for_each(settle)));
        self.waits.during(format_args!("'{}' to commit checkpoint {checkpoint}", self.name), || {
            std::thread::scope(|scope| {
                let running = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
                running
                    .into_iter()
                    .try_for_each(|thread| thread.join().map_err(|why| Error::from_panic(&*why))?)
            })
        })
    }

    fn commit(&mut self, identity: &SinkIdentity, checkpoint: u64, end_of_input: bool) -> Result<()> {
        let Commits { memory, pending, last_output, watermark, ended, .. } = &mut self.commits;
        self.has_pending_shares = false;
        let allows_new_output = std::mem::take(&mut self.allows_new_output);
        if *ended && pending.is_empty() {
            return Ok(());
        }
        let commit = Commit {
            identity,
            checkpoint,
            pending: std::mem::take(pending),
            watermark: *watermark,
            end_of_input,
            allows_new_output,
        };
        let commit = || blame::on(&self.name, || self.sink.commit(memory, commit));
        if let Some(piece) =
            self.waits.during(format_args!("'{}' to commit checkpoint {checkpoint}", self.name), commit)?
        {
            *last_output = vec![piece];
        }
        *ended = end_of_input;
        Ok(())
    }
}

impl Commits {
    fn restore(sink: &dyn Committer, stored: &RestoredOperator) -> Result<Self> {
        let progress = decode_all(&stored.coordinated(PROGRESS, String::new())?)?.pop();
        let (watermark, ended) = progress.unwrap_or((END_OF_TIME, false));
        Ok(Self {
            pending: stored.coordinated(PENDING, sink.pending_schema())?,
            shares: stored_shares(stored, sink.pending_schema())?,
            had_shares: !stored.coordinated(HAD_SHARES, String::new())?.is_empty(),
            memory: stored.value(MEMORY, sink.memory_schema())?,
            last_output: stored.coordinated(LAST_OUTPUT, String::new())?,
            watermark,
            ended,
        })
    }

    fn has_output(&self) -> bool {
        !self.pending.is_empty() || !self.last_output.is_empty() || self.had_shares
    }

    fn find_output(
        &self,
        sink: &dyn Committer,
        identity: &SinkIdentity,
        manifest: &Manifest,
    ) -> Result<EarlierOutput> {
        let shares = self.shares.iter().flat_map(|(_, blocks)| blocks);
        let (pending, watermark) = (self.pending.iter().chain(shares).cloned().collect(), self.watermark);
        let commit = Commit {
            identity,
            checkpoint: manifest.id,
            pending,
            watermark,
            end_of_input: manifest.end_of_input,
            allows_new_output: false,
        };
        sink.find_output(
            self.memory.as_deref(),
            &RestoredCommit { commit, committed: self.last_output.clone() },
        )
    }
}
