//! Sinks that make their output visible once, in two phases.

use std::sync::Weak;

use crate::{Endpoint, Error, Record, Result, SinkIdentity, State, Task};

/// An output whose writers prepare, and which process 0 commits when the checkpoint is stored.
///
/// A job that ends commits its last records before it reports success, with or without checkpoints.
#[allow(unused_variables)]
pub trait Sink: Send + Sync + 'static {
    /// What is written.
    type Record: Record;
    /// Output that is durable and not yet visible. Checkpoints store it.
    type Pending: State;
    /// What one commit leaves for the next. Checkpoints store it.
    type Memory: State + Default;
    /// Writes one worker's share.
    type Writer: SinkWriter<Record = Self::Record, Pending = Self::Pending>;

    /// Makes a worker's writer.
    fn writer(&self, identity: &SinkIdentity, task: &Task) -> Result<Self::Writer>;

    /// Makes prepared output visible. Called for every checkpoint, even with nothing pending. It may block: records
    /// go on flowing, and the next checkpoint waits.
    ///
    /// A restore repeats the checkpoint's commit with the same arguments, so what was done before,
    /// in whole or in part, must not be done twice.
    fn commit(&self, memory: &mut Self::Memory, commit: Commit<'_, Self::Pending>) -> Result<()>;

    /// Whether each writer's prepared output, its **share**, stays in that worker's part of the checkpoint and is committed
    /// there, so that none of it passes through process 0. `commit` follows, with nothing pending, when all shares are in.
    ///
    /// It counts only for a job with a checkpoint directory, since no other could complete a commit that was cut short.
    /// A batch query has no shares: it commits all or nothing.
    fn commits_in_shares(&self) -> bool {
        false
    }

    /// Makes what commits the shares of one subtask. It must do no I/O.
    ///
    /// A restore makes one on process 0 for each share that holds output, whatever the parallelism and
    /// `commits_in_shares` now are, and repeats that share's commit before any writer is made.
    fn share_committer(&self, subtask: usize) -> Result<ShareCommitter<Self::Pending>> {
        Err(Error::checkpoint("the checkpoint holds output that its writers commit, which this sink cannot"))
    }

    /// Whether readers see its output only after a commit. An endless job then commits every few seconds,
    /// unless it has a checkpoint interval.
    fn waits_for_commit(&self) -> bool {
        true
    }

    /// Whether a commit that is cut short leaves a part of its output visible. A job that has no checkpoint to repeat
    /// it from then finishes the commit before it is cancelled.
    fn commits_piecemeal(&self) -> bool {
        false
    }

    /// What it writes. Called on process 0 at each start, and again when the writers have been made. It must
    /// change nothing.
    fn endpoint(&self) -> Result<Endpoint> {
        Ok(Endpoint::default())
    }

    /// Looks for what earlier runs committed. Called on a restore, and must change nothing.
    fn find_output(
        &self,
        memory: &Self::Memory,
        restored: &RestoredCommit<'_, Self::Pending>,
    ) -> Result<EarlierOutput> {
        Ok(EarlierOutput::Unknown)
    }

    /// Removes what this sink's writers left uncommitted. No checkpoint that can still be resumed
    /// needs any of it: it is called on a start, between the repeated commit and the first writer,
    /// and when a job that cannot resume has failed.
    fn discard_uncommitted(&self, identity: &SinkIdentity) -> Result<()> {
        Ok(())
    }
}

/// Writes on a worker's thread.
#[allow(unused_variables)]
pub trait SinkWriter: 'static {
    /// What is written.
    type Record: Clone;
    /// The sink's type for prepared output.
    type Pending;

    /// Writes a record, out of readers' sight.
    fn write(&mut self, record: Self::Record, timestamp: i64) -> Result<()>;

    /// Writes a record that the sender keeps. Override it where a reference will do.
    fn write_lent(&mut self, record: &Self::Record, timestamp: i64) -> Result<()> {
        self.write(record.clone(), timestamp)
    }

    /// Comes before `prepare`: starts to make durable what has been written, and says whether that is done. If not, it
    /// must wake its task's waker, and is asked again. So `prepare` need not wait for a slow service.
    fn drain(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Makes everything written since the last call durable, and says how to commit it.
    fn prepare(&mut self) -> Result<Vec<Self::Pending>>;

    /// The processing time at which to call `poll` at the latest.
    fn next_wake(&self) -> Option<i64> {
        None
    }

    /// Whether so much is on its way to a slow service that the writer should be given no more for now. It must then
    /// wake its task's waker when it has room, and is polled.
    fn is_full(&self) -> bool {
        false
    }

    /// Does what is due at processing time `now`, such as closing a file that has grown old.
    fn poll(&mut self, now: i64) -> Result<()> {
        Ok(())
    }
}

/// What all writers prepared for one checkpoint.
#[derive(Debug)]
#[non_exhaustive]
pub struct Commit<'a, P> {
    /// The sink and the run that wrote it.
    pub identity: &'a SinkIdentity,
    /// The checkpoint's id.
    pub checkpoint: u64,
    /// The prepared output, each writer's in its order.
    pub pending: Vec<P>,
    /// The lowest watermark that the writers had seen.
    pub watermark: i64,
    /// Whether this is the last commit of an input that has ended.
    pub end_of_input: bool,
    /// Whether it repeats a checkpoint's commit for a job that may go on even if its earlier output is
    /// [lost](EarlierOutput::Lost).
    pub allows_new_output: bool,
}

impl<'a, P> Commit<'a, P> {
    /// The same commit with other prepared output, for a sink that wraps another.
    pub fn with_pending<Q>(&self, pending: Vec<Q>) -> Commit<'a, Q> {
        let Self { identity, checkpoint, watermark, end_of_input, allows_new_output, .. } = *self;
        Commit { identity, checkpoint, pending, watermark, end_of_input, allows_new_output }
    }

    /// The one commit of a sink that is driven outside any job.
    #[doc(hidden)]
    pub fn whole(identity: &'a SinkIdentity, pending: Vec<P>) -> Self {
        Self {
            identity,
            checkpoint: 1,
            pending,
            watermark: crate::END_OF_TIME,
            end_of_input: true,
            allows_new_output: false,
        }
    }
}

/// Makes one writer's prepared output visible, on a thread where it may block.
///
/// It is called once before the writer is made, with nothing pending and the id of the run's last checkpoint or 0, and
/// then for every checkpoint. No checkpoint begins until all shares of the one before are committed.
///
/// A failed attempt does not wait for it. So a restore may repeat a commit while that is still under way, even in
/// another process, and the output must then be written only once.
pub type ShareCommitter<P> = Box<dyn FnMut(ShareCommit<'_, P>) -> Result<()> + Send>;

/// What one writer prepared for one checkpoint.
#[derive(Debug)]
pub struct ShareCommit<'a, P> {
    /// The sink and the run that wrote it.
    pub identity: &'a SinkIdentity,
    /// The checkpoint's id.
    pub checkpoint: u64,
    /// The prepared output, in its order.
    pub pending: Vec<P>,
    /// Lives for as long as somebody waits for the commit.
    pub(crate) caller: Weak<()>,
}

impl<'a, P> ShareCommit<'a, P> {
    /// Whether its attempt has ended. It should then not be tried again, lest it hinder the restore that repeats it.
    pub fn is_abandoned(&self) -> bool {
        self.caller.strong_count() == 0
    }

    /// The same with other prepared output, for a sink that wraps another.
    pub fn convert<Q>(self, convert: impl FnOnce(&[P]) -> Result<Vec<Q>>) -> Result<ShareCommit<'a, Q>> {
        let Self { identity, checkpoint, pending, caller } = self;
        Ok(ShareCommit { identity, checkpoint, pending: convert(&pending)?, caller })
    }
}

/// What a checkpoint knows of a sink's commits.
#[derive(Debug)]
#[non_exhaustive]
pub struct RestoredCommit<'a, P> {
    /// The checkpoint's own, which is about to be repeated. It may have been made wholly, in part or not at all. A
    /// job that resumes adds the output of all shares; a look at a stored job does not.
    pub commit: Commit<'a, P>,
    /// One piece of the latest output that was committed before it, if that is known.
    pub committed: Vec<P>,
}

impl<'a, P> RestoredCommit<'a, P> {
    /// The same with other prepared output, for a sink that wraps another.
    pub fn convert<Q>(&self, convert: impl Fn(&[P]) -> Result<Vec<Q>>) -> Result<RestoredCommit<'a, Q>> {
        let commit = self.commit.with_pending(convert(&self.commit.pending)?);
        Ok(RestoredCommit { commit, committed: convert(&self.committed)? })
    }
}

/// What a sink finds of the output that earlier runs committed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EarlierOutput {
    /// It cannot tell, so the [`Endpoint`] decides.
    Unknown,
    /// It is there. The job resumes even if the endpoint has changed, as when a folder was moved whole.
    Present,
    /// It is gone, as this says. The resume is refused.
    Lost(String),
}
