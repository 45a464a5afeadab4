//! One barrier at a time: send it, wait for every worker, and hand it to the checkpointer.

use std::time::Instant;

use super::Coordinator;
use super::checkpointer::PendingCheckpoint;
use crate::checkpoint::directory::Directory;
use crate::message::mailbox::Reply;
use crate::message::{Barrier, CheckpointTarget, Order, Purpose, WrittenState};
use crate::storage::join;
use crate::{Ending, Error, ErrorKind, Result, keys, log};

pub(super) enum BarrierReason {
    Periodic,
    Checkpoint(Reply),
    Savepoint(Option<String>, Reply),
    Settle(Reply),
    Stop,
    EndOfInput,
}

/// A barrier, from when it is sent until its output has been committed.
pub(super) struct InFlight {
    reason: BarrierReason,
    started: Instant,
    passed: usize,
    checkpoint: PendingCheckpoint,
}

impl Coordinator<'_> {
    /// Sends the next barrier if one is due, and says when to look again.
    pub(super) fn advance_barriers(&mut self) -> Result<Option<Instant>> {
        if self.sources.take_wish_for_barrier() {
            self.schedule.wanted.push(BarrierReason::Periodic);
        }
        while self.schedule.in_flight.is_none() {
            let schedule = &mut self.schedule;
            // What a discovery is about to find is at hand, so settling waits for it.
            let can_go = |reason: &mut _| {
                !matches!(reason, BarrierReason::Settle(_)) || !self.sources.is_discovering()
            };
            let reason = if schedule.finished == self.job.placement.workers() {
                BarrierReason::EndOfInput
            } else if let Some(position) = schedule.wanted.iter_mut().position(can_go) {
                schedule.wanted.remove(position)
            } else if schedule.next_periodic.is_some_and(|time| time <= Instant::now()) {
                BarrierReason::Periodic
            } else {
                return Ok(schedule.next_periodic);
            };
            self.send_barrier(reason)?;
        }
        Ok(None)
    }

    pub(super) fn plan_periodic(&mut self, last_start: Instant) {
        let options = &self.job.options.checkpoints;
        let interval = self.job.checkpoint_interval().filter(|_| !self.job.graph.all_or_nothing);
        self.schedule.next_periodic = interval.and_then(|interval| {
            Some(last_start.checked_add(interval)?.max(Instant::now().checked_add(options.min_pause)?))
        });
    }

    /// The end of the input has no deadline, since its commit may be that of the whole output.
    pub(super) fn start_timeout(&mut self, is_end_of_input: bool) {
        let deadline = Instant::now().checked_add(self.job.options.checkpoints.timeout);
        self.schedule.deadline = deadline.filter(|_| !is_end_of_input);
    }

    /// Neither a barrier nor a commit can be called back. It counts as failed, and is used if it gets through.
    pub(super) fn check_timeout(&mut self) -> Result<()> {
        if self.schedule.deadline.is_none_or(|deadline| deadline > Instant::now()) {
            return Ok(());
        }
        let timeout = self.job.options.checkpoints.timeout;
        let waits = self.job.waits.longer_than(timeout / 2);
        let waits: String = waits.iter().map(|wait| format!(", waiting for {}", wait.what)).collect();
        let why = format!("it took longer than {} ({timeout:?}){waits}", keys::CHECKPOINT_TIMEOUT);
        self.tolerate(Error::new(ErrorKind::Io, why)).map(|()| self.start_timeout(false))
    }

    fn send_barrier(&mut self, reason: BarrierReason) -> Result<()> {
        let options = &self.job.options;
        let is_last = matches!(reason, BarrierReason::Stop | BarrierReason::EndOfInput);
        let savepoint = match &reason {
            BarrierReason::Savepoint(folder, reply) => {
                let Some(folder) = folder.clone().or_else(|| options.checkpoints.savepoint_folder()) else {
                    reply.send(Err(Error::invalid(format_args!(
                        "a savepoint needs a folder: set {}",
                        keys::SAVEPOINT_DIR
                    ))));
                    return Ok(());
                };
                Some(folder)
            }
            _ if is_last && let Some((folder, _)) = &self.schedule.last_savepoint => Some(folder.clone()),
            BarrierReason::Stop if !options.is_resumable() => options.checkpoints.savepoint_dir.clone(),
            _ => None,
        };
        let savepoint =
            savepoint.map(|folder| join(&folder, &format!("savepoint-{}", crate::ids::random_id())));
        let checkpointer = self.checkpointer()?;
        checkpointer.sinks.begin_checkpoint();
        let (id, directory) = (checkpointer.next_id(), checkpointer.directory.as_ref());
        let target = CheckpointTarget {
            id,
            folders: directory.map(Directory::next_location).into_iter().chain(savepoint.clone()).collect(),
            shared: directory.filter(|_| options.checkpoints.is_incremental).map(Directory::shared_folder),
        };
        let is_stored = !target.folders.is_empty();
        let purpose = match reason {
            BarrierReason::Settle(_) => Purpose::Settle,
            _ => Purpose::Checkpoint { target: target.clone(), halt: is_last },
        };
        if matches!(purpose, Purpose::Checkpoint { halt, .. } if !halt || is_stored) {
            self.monitor.gauges().checkpoint_log.begin(id, savepoint.is_some());
        }
        let is_end_of_input = matches!(reason, BarrierReason::EndOfInput);
        let checkpoint = PendingCheckpoint {
            entries: if is_stored { self.sources.snapshot()? } else { Vec::new() },
            is_copy: matches!(reason, BarrierReason::Savepoint(..)) && !options.is_resumable(),
            ended_inputs: is_end_of_input.then(|| self.sources.bounded_inputs()),
            target,
            savepoint,
            ..PendingCheckpoint::default()
        };
        self.workers.send_to_all(&Order::Barrier(Barrier { epoch: self.schedule.epoch, purpose }));
        self.schedule.epoch += 1;
        self.schedule.in_flight = Some(InFlight { reason, started: Instant::now(), passed: 0, checkpoint });
        self.start_timeout(is_end_of_input);
        Ok(())
    }

    pub(super) fn note_passed(&mut self, written: Result<WrittenState>) -> Result<()> {
        self.monitor.gauges().checkpoint_log.acknowledge();
        let Some(flight) = &mut self.schedule.in_flight else { return Ok(()) };
        match written {
            Ok(written) => flight.checkpoint.written.add(written),
            Err(error) => flight.checkpoint.failure = Some(error),
        }
        flight.passed += 1;
        if flight.passed < self.job.placement.workers() {
            return Ok(());
        }
        if let BarrierReason::Settle(reply) = &flight.reason {
            reply.send(Ok(None));
            (self.schedule.in_flight, self.schedule.deadline) = (None, None);
            return Ok(());
        }
        self.sources.pass_barrier(&mut flight.checkpoint.entries)?;
        let (checkpoint, start) = (std::mem::take(&mut flight.checkpoint), self.start.clone());
        let (endpoints, acknowledgements) =
            (self.sources.take_endpoints(), self.sources.take_acknowledgements());
        self.start_timeout(checkpoint.ended_inputs.is_some());
        self.lend_checkpointer(move |checkpointer, shares| {
            endpoints
                .into_iter()
                .for_each(|(source, endpoint)| checkpointer.endpoints.note_source(source, endpoint));
            checkpointer.acknowledgements.extend(acknowledgements);
            checkpointer.complete(&start, checkpoint, shares)
        })
    }

    /// Answers whoever asked for the barrier, with the checkpoint's location or with why it was not stored.
    pub(super) fn conclude_barrier(&mut self, stored: Result<Option<String>>) -> Result<Option<Ending>> {
        let Some(InFlight { reason, started, .. }) = self.schedule.in_flight.take() else { return Ok(None) };
        self.plan_periodic(started);
        if stored.is_ok() {
            self.schedule.failures_in_a_row = 0;
            if self.job.options.is_resumable() {
                self.sources.confirm(&|subtask, order| self.workers.send(subtask, order));
            }
        }
        match (reason, stored) {
            (_, Err(error)) if error.kind() == ErrorKind::Checkpoint => Err(error),
            (BarrierReason::Checkpoint(reply) | BarrierReason::Savepoint(_, reply), stored) => {
                reply.send(stored);
                Ok(None)
            }
            (BarrierReason::Periodic | BarrierReason::Settle(_), stored) => {
                stored.map(drop).or_else(|error| self.tolerate(error)).map(|()| None)
            }
            (_, Err(error)) => Err(error.context("the last checkpoint failed")),
            (reason, Ok(checkpoint)) => {
                // A savepoint that was asked for after the barrier had left is not this one.
                let is_in = |folder: &str| {
                    checkpoint.as_ref().is_some_and(|at| at.starts_with(&join(folder, "savepoint-")))
                };
                if let Some((_, reply)) = self.schedule.last_savepoint.take_if(|(folder, _)| is_in(folder)) {
                    reply.send(Ok(checkpoint.clone()));
                }
                Ok(Some(if matches!(reason, BarrierReason::Stop) {
                    Ending::Stopped { checkpoint }
                } else {
                    Ending::Finished
                }))
            }
        }
    }

    fn tolerate(&mut self, error: Error) -> Result<()> {
        self.schedule.failures_in_a_row += 1;
        let error = error.context("a checkpoint failed");
        if self.schedule.failures_in_a_row > self.job.options.checkpoints.tolerable_failures {
            return Err(error);
        }
        log::warn(error);
        Ok(())
    }
}
