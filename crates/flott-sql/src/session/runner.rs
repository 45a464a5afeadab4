//! Starts a script's jobs, and waits for them.

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use flott_runtime::{Ending, ErrorKind, Job, JobGroup, JobHandle, JobOptions, log};
use flott_table::ChangeBatch;

use super::call::rows_affected;
use super::copy::CopyTarget;
use super::handle::ResultSender;
use super::job::{Destination, PlannedJob, QueryResult};
use super::output::{Collector, Heading, Output, ResultKind, Rows};
use super::settings::SYNCHRONOUS;
use super::show::text_rows;
use crate::{Error, Place, Result};

/// How many batches may wait for a slow reader of results before the query is held up.
const WAITING_BATCHES: usize = 4;

pub(super) enum RunnerEvent {
    /// Of the one query that is running.
    Rows(ChangeBatch),
    Ended(Place, flott_runtime::Result<Ending>),
}

pub(super) struct JobRunner {
    output: ResultSender,
    sender: SyncSender<RunnerEvent>,
    events: Receiver<RunnerEvent>,
    jobs: JobGroup,
    /// By the place of their statements.
    running: BTreeMap<Place, JobHandle>,
    /// Whether a job was told to stop or lost its reader, so that no more should start.
    stopped: bool,
    /// Why the script fails in the end, if one job was cancelled while the others went on.
    cancelled: Option<Error>,
}

impl JobRunner {
    pub(super) fn new(output: ResultSender, jobs: JobGroup) -> Self {
        let (sender, events) = sync_channel(WAITING_BATCHES);
        Self { output, sender, events, jobs, running: BTreeMap::new(), stopped: false, cancelled: None }
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.stopped || self.jobs.is_ending()
    }

    pub(super) fn check_not_cancelled(&self) -> Result<()> {
        if self.jobs.is_cancelled() { Err(Error::failed("the script was cancelled")) } else { Ok(()) }
    }

    pub(super) fn show(&mut self, heading: &Heading, rows: &ChangeBatch) -> Result<()> {
        self.write(|output| {
            output.begin(heading).and_then(|()| output.rows(rows)).and_then(|()| output.end())
        })
    }

    /// Starts a job, and waits for it unless it is an `INSERT` that never ends.
    pub(super) fn run(&mut self, job: PlannedJob, options: JobOptions) -> Result<()> {
        let PlannedJob { graph, settings, result, place, .. } = job;
        let waits = graph.is_bounded() || settings.flag(SYNCHRONOUS)? == Some(true);
        result.iter().for_each(|result| result.delivery.send_to(&self.sender));
        let job = Job::start(graph, options)?;
        let (handle, sender) = (job.handle(), self.sender.clone());
        let watch =
            move || sender.send(RunnerEvent::Ended(place, job.wait().map(|outcome| outcome.ending))).is_ok();
        log::spawn("flott-statement", watch)?;
        self.jobs.add(handle.clone());
        self.running.insert(place, handle);
        match result {
            Some(result) => self.deliver(&result, place),
            None if waits => self.wait(place, |_, _| Ok(())),
            None => Ok(()),
        }
    }

    /// Waits for all jobs. After a failure the others stop, each with a last checkpoint.
    pub(super) fn finish(mut self, mut outcome: Result<()>) -> Result<()> {
        if outcome.is_ok() && !self.running.is_empty() && !self.has_stopped() {
            self.output.done();
        }
        while let Some(&place) = self.running.keys().next() {
            if outcome.is_err() && self.cancelled.is_none() {
                self.running.values().for_each(JobHandle::stop);
            }
            outcome = outcome.and(self.wait(place, |_, _| Ok(())));
        }
        outcome.and(self.cancelled.map_or(Ok(()), Err))
    }

    fn deliver(&mut self, result: &QueryResult, place: Place) -> Result<()> {
        match &result.destination {
            Destination::Output => self.output_rows(result, place),
            Destination::File(target) => self.copy(result, target, place),
            Destination::Statistics(target) => {
                let mut collector = target.start();
                self.wait(place, |_, rows| {
                    collector.add(rows);
                    Ok(())
                })?;
                self.check_whole().map(|()| target.finish(collector))
            }
            Destination::Measures(explanation) => {
                self.wait(place, |_, _| Ok(())).and_then(|()| self.check_whole())?;
                let Some(explanation) = explanation else { return Ok(()) };
                text_rows(explanation.to_string())
                    .and_then(|Rows { heading, batch }| self.show(&heading, &batch))
            }
        }
    }

    fn copy(&mut self, result: &QueryResult, target: &CopyTarget, place: Place) -> Result<()> {
        let mut file = target.start()?;
        if result.heading.kind == ResultKind::Changes {
            self.fold(result, place)?.iter().try_for_each(|rows| file.write(&rows.batch))?;
        } else {
            self.wait(place, |_, rows| Ok(file.write(rows)?))?;
            self.check_whole()?;
        }
        // A file without rows still has its header.
        file.write(&ChangeBatch::empty(&result.heading.schema))?;
        rows_affected(file.finish()?).and_then(|(heading, rows)| self.show(&heading, &rows))
    }

    fn output_rows(&mut self, result: &QueryResult, place: Place) -> Result<()> {
        if !result.folds {
            self.write(|output| output.begin(&result.heading))?;
            self.wait(place, |runner, rows| runner.write(|output| output.rows(rows)))?;
            return self.write(|output| output.end());
        }
        self.fold(result, place)?.map_or(Ok(()), |rows| self.show(&rows.heading, &rows.batch))
    }

    /// The table that a query's changes leave.
    fn fold(&mut self, result: &QueryResult, place: Place) -> Result<Option<Rows>> {
        let mut table = Collector::default();
        table.begin(&result.heading).map_err(Error::internal)?;
        self.wait(place, |_, rows| table.rows(rows).map_err(Error::internal))?;
        self.check_whole()?;
        table.end().map_err(Error::internal)?;
        Ok(table.into_rows())
    }

    fn check_whole(&self) -> Result<()> {
        if self.has_stopped() {
            Err(Error::failed("the query was stopped before its result was whole"))
        } else {
            Ok(())
        }
    }

    /// Returns when the job at `place` has ended, or when any job has failed.
    fn wait(
        &mut self,
        place: Place,
        mut take: impl FnMut(&mut Self, &ChangeBatch) -> Result<()>,
    ) -> Result<()> {
        while self.running.contains_key(&place) {
            match self.events.recv().map_err(Error::internal)? {
                RunnerEvent::Rows(rows) => take(self, &rows)?,
                RunnerEvent::Ended(place, ending) => {
                    self.running.remove(&place);
                    match ending {
                        Ok(Ending::Stopped { .. }) => self.stopped = true,
                        Ok(_) => {}
                        Err(error) if error.kind() == ErrorKind::ClosedPipe => self.stop_all(),
                        Err(error)
                            if error.kind() == ErrorKind::Cancelled
                                && (self.stopped || self.output.has_lost_reader())
                                && !self.jobs.is_ending() =>
                        {
                            self.stopped = true
                        }
                        Err(error)
                            if error.kind() == ErrorKind::Cancelled
                                && !self.running.is_empty()
                                && !self.jobs.is_ending() =>
                        {
                            self.cancelled.get_or_insert(Error::from(error).at(place));
                            self.stopped = true;
                        }
                        Err(error) => {
                            self.cancelled.take_if(|_| error.kind() != ErrorKind::Cancelled);
                            return Err(Error::from(error).at(place));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn write(&mut self, write: impl FnOnce(&mut dyn Output) -> io::Result<()>) -> Result<()> {
        match write(&mut self.output) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.stop_all();
                Ok(())
            }
            written => {
                written.map_err(|error| Error::failed(format_args!("cannot write the result: {error}")))
            }
        }
    }

    fn stop_all(&mut self) {
        self.stopped = true;
        self.running.values().for_each(JobHandle::stop);
    }
}
