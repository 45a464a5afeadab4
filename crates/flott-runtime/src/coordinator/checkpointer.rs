//! Stores checkpoints and commits their output: all that process 0 changes outside itself.
//!
//! Any of it may block, so the checkpointer is lent to a background thread for each step. Whoever has it has the
//! job's folder and its sinks. While it is away no barrier is sent and no attempt starts, so a commit that hangs
//! and later goes through never meets another. Only a worker's commit of its [share](super::shares) can.

use std::sync::{Arc, Mutex};

use super::shares::ShareRequest;
use crate::checkpoint::COORDINATOR;
use crate::checkpoint::directory::Directory;
use crate::checkpoint::manifest::{FORMAT_VERSION, MANIFEST, Manifest, OperatorEntry};
use crate::checkpoint::state_file::{self, StateFileEntry};
use crate::graph::Role;
use crate::message::{CheckpointTarget, Start, WrittenState};
use crate::monitor::gauges::Gauges;
use crate::ports::sinks::Sinks;
use crate::ports::sources::{Acknowledgement, BoundedInput};
use crate::prepared::PreparedJob;
use crate::resume::endpoints::{Endpoints, whereabouts};
use crate::resume::finished;
use crate::status::CheckpointOutcome;
use crate::storage::join;
use crate::{Clock, Error, Result, lock, log};

/// What outlasts the attempts at a job.
#[derive(Default)]
pub(crate) struct History {
    /// The id of the last checkpoint, stored or not.
    pub(crate) checkpoint_id: u64,
    pub(crate) checkpoints: u64,
    /// Whether an attempt has passed all checks.
    pub(crate) has_begun: bool,
    pub(crate) committed_output: bool,
    pub(crate) stopping: bool,
}

pub(crate) struct Checkpointer {
    pub(crate) job: Arc<PreparedJob>,
    pub(super) gauges: Arc<Mutex<Gauges>>,
    pub(crate) directory: Option<Directory>,
    pub(crate) history: History,
    /// The rest is of the latest attempt.
    pub(crate) sinks: Sinks,
    pub(super) endpoints: Endpoints,
    pub(super) acknowledgements: Vec<Acknowledgement>,
}

/// A checkpoint whose barrier has been sent.
#[derive(Default)]
pub(super) struct PendingCheckpoint {
    pub(super) target: CheckpointTarget,
    /// The last of its folders, if that is a savepoint's.
    pub(super) savepoint: Option<String>,
    /// Without a directory a savepoint is only a copy: the job itself cannot go back to it, so it commits nothing.
    pub(super) is_copy: bool,
    /// What the bounded sources have read, if the input has ended.
    pub(super) ended_inputs: Option<Vec<BoundedInput>>,
    pub(super) entries: Vec<StateFileEntry>,
    pub(super) written: WrittenState,
    /// Why a worker could not write its file.
    pub(super) failure: Option<Error>,
}

/// How a step ended, if the job can go on from it.
pub(super) enum StepOutcome {
    Begun,
    /// With the checkpoint's location, if it has one.
    Committed(Option<String>),
    NotStored(Error),
}

impl Checkpointer {
    pub(super) fn commit_shares(&self, request: ShareRequest, checkpoint: u64) -> Result<()> {
        self.sinks
            .committing_in_shares()
            .map_or(Ok(()), |sinks| request.commit(&self.job, &sinks, checkpoint))
    }

    pub(crate) fn new(job: Arc<PreparedJob>, gauges: Arc<Mutex<Gauges>>) -> Self {
        let (history, sinks, endpoints, acknowledgements) = Default::default();
        Self { job, gauges, directory: None, history, sinks, endpoints, acknowledgements }
    }

    pub(crate) fn start_attempt(&mut self, sinks: Sinks, endpoints: Endpoints) {
        (self.sinks, self.endpoints, self.acknowledgements) = (sinks, endpoints, Vec::new());
    }

    pub(super) fn next_id(&self) -> u64 {
        self.directory.as_ref().map_or(self.history.checkpoint_id + 1, Directory::next_id)
    }

    /// Every worker has passed the checkpoint's barrier.
    pub(super) fn complete(
        &mut self,
        start: &Start,
        mut checkpoint: PendingCheckpoint,
        shares: ShareRequest,
    ) -> Result<StepOutcome> {
        let (job, id) = (Arc::clone(&self.job), self.next_id());
        let location = checkpoint.target.folders.last().cloned();
        if let Some(location) = &location {
            self.endpoints.update(&job);
            let stored = job
                .waits
                .during(format_args!("{location} to be stored"), || self.store(start, id, &mut checkpoint));
            if let Err(error) = stored {
                lock(&self.gauges).checkpoint_log.end(CheckpointOutcome::Failed(error.to_string()));
                return Ok(StepOutcome::NotStored(error));
            }
            self.history.checkpoints += 1;
            lock(&self.gauges).checkpoints += 1;
        }
        self.history.checkpoint_id = id;
        let bytes = checkpoint.written.bytes();
        let new_bytes = bytes - checkpoint.written.reused_bytes;
        lock(&self.gauges).checkpoint_log.end(CheckpointOutcome::Completed {
            location: location.clone(),
            bytes,
            new_bytes,
        });
        if !checkpoint.is_copy {
            let has_output = !self.sinks.pending().is_empty();
            self.history.committed_output |= has_output;
            self.commit_shares(shares, id)?;
            self.sinks.commit(start, id, checkpoint.ended_inputs.is_some())?;
            if has_output {
                self.in_directory(|directory| directory.mark_committed(id))?;
            }
            // A job that has no checkpoints leaves no trace in its input, as in Flink.
            if location.is_some() || job.options.checkpoints.interval.is_some() {
                self.acknowledgements.drain(..).try_for_each(|positions| positions.send(&job.waits))?;
            }
        }
        self.in_directory(|directory| {
            directory.prune();
            checkpoint
                .ended_inputs
                .map_or(Ok(()), |inputs| finished::mark(&job, inputs.iter().map(BoundedInput::fingerprints)))
        })?;
        log::debug(format_args!(
            "checkpoint {id} is complete, with {bytes} bytes, of which {new_bytes} are new"
        ));
        Ok(StepOutcome::Committed(location))
    }

    /// Does nothing for a job that has no checkpoint directory.
    pub(crate) fn in_directory(&mut self, work: impl FnOnce(&mut Directory) -> Result<()>) -> Result<()> {
        let Some(directory) = &mut self.directory else { return Ok(()) };
        self.job.waits.during("the checkpoint directory", || work(directory))
    }

    fn store(&mut self, start: &Start, id: u64, checkpoint: &mut PendingCheckpoint) -> Result<()> {
        let options = &self.job.options;
        checkpoint.entries.extend(self.sinks.snapshot()?);
        let own = match checkpoint.failure.take() {
            None => state_file::write(COORDINATOR, &checkpoint.entries, &checkpoint.target.folders, options),
            Some(error) => Err(error),
        };
        let own = own.inspect_err(|_| self.remove_files(checkpoint))?;
        checkpoint.written.files.push(own);
        let manifest = self.manifest(start, id, checkpoint);
        if let Some(directory) = &mut self.directory {
            directory.publish(manifest.to_bytes())?;
        }
        // Written second: restoring it commits its output, which only a checkpoint may make certain.
        if let Some(folder) = &checkpoint.savepoint {
            let manifest = Manifest { is_incremental: false, ..manifest }.to_bytes();
            options.storage(folder)?.create(&join(folder, MANIFEST), &[manifest])?;
        }
        Ok(())
    }

    fn manifest(&self, start: &Start, id: u64, checkpoint: &PendingCheckpoint) -> Manifest {
        let (job, options, pending) = (&self.job, &self.job.options, self.sinks.pending());
        let operators = job.identities.iter().map(|(&id, identity)| {
            let node = job.graph.node(id);
            OperatorEntry {
                node: id,
                name: node.spec.name.clone(),
                uid: node.spec.uid.clone(),
                owner: start.identities[id.0].owner.clone(),
                identity: identity.clone(),
                label: node.spec.resume.label.clone(),
                endpoint: self.endpoints.of(id),
                facts: node.spec.resume.facts.clone(),
                was_bounded: matches!(&node.role, Role::Source(source) if source.behaviour().bounded),
                has_pending: pending.contains(&id),
            }
        });
        let (working_dir, home) = whereabouts(options);
        Manifest {
            format: FORMAT_VERSION,
            job: options.name.clone(),
            part: options.part.clone(),
            id,
            run: start.run.clone(),
            key_groups: start.key_groups,
            taken_at: Clock::default().now(),
            end_of_input: checkpoint.ended_inputs.is_some(),
            operators: operators.collect(),
            files: checkpoint.written.files.clone(),
            segments: checkpoint.written.segments.clone(),
            is_incremental: checkpoint.target.shared.is_some(),
            ancestors: Some(start.ancestors.clone()),
            given: options.restore_path.clone(),
            working_dir,
            home,
            definition: job.graph.definition.clone(),
        }
    }

    /// Frees the room that a failed checkpoint took. What stays is pruned with the next.
    fn remove_files(&self, checkpoint: &PendingCheckpoint) {
        let PendingCheckpoint { target, written, .. } = checkpoint;
        for folder in &target.folders {
            let Ok(storage) = self.job.options.storage(folder) else { continue };
            if checkpoint.savepoint.as_ref() == Some(folder) {
                let _ = storage.remove_folder(folder);
            }
            let segments = written.segments.iter().filter(|_| target.whole_folders().contains(folder));
            for name in written.files.iter().map(|file| &file.name).chain(segments.map(|file| &file.name)) {
                let _ = storage.remove(&join(folder, name));
            }
        }
    }
}
