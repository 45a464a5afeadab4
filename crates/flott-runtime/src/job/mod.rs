//! A running job: its supervisor's thread, from the start to the last word.

mod follower;
pub(crate) mod group;
pub(crate) mod handle;
mod leader;
mod process;
pub(crate) mod signals;

use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

use self::handle::JobHandle;
use crate::erased::blame;
use crate::message::mailbox::Mailbox;
use crate::monitor::Monitor;
use crate::monitor::gauges::Gauges;
use crate::prepared::PreparedJob;
use crate::{Ending, Error, ErrorKind, JobGraph, JobMetrics, JobOptions, OperatorMetrics, Result, log};

/// A job that runs on threads of its own. Dropping it cancels it.
pub struct Job {
    handle: JobHandle,
    supervisor: Option<JoinHandle<Result<JobOutcome>>>,
}

/// The end of a job.
#[derive(Clone, Debug)]
pub struct JobOutcome {
    /// How it ended.
    pub ending: Ending,
    /// What it counted: on process 0 the whole job's figures, and elsewhere that process's.
    pub metrics: JobMetrics,
}

impl Job {
    /// Starts the job, from its newest checkpoint if it has one.
    pub fn start(graph: JobGraph, options: JobOptions) -> Result<Self> {
        let job = Arc::new(PreparedJob::new(graph, options)?);
        let (sender, receiver) = mpsc::channel();
        let gauges = Arc::new(Mutex::new(Gauges::new(&job)));
        let (mailbox, monitor) = (Mailbox::new(sender.clone(), receiver), Monitor::new(Arc::clone(&gauges)));
        let handle = JobHandle::new(sender, gauges, &job.options);
        process::announce(&handle);
        let own = Done(handle.clone());
        let supervise = move || {
            let ending = supervise(&job, mailbox, monitor, &own.0)?;
            Ok(JobOutcome { ending, metrics: own.0.metrics() })
        };
        let supervisor = handle.log_scope().run(|| log::spawn("flott-job", supervise))?;
        Ok(Self { handle, supervisor: Some(supervisor) })
    }

    /// A handle that other threads can keep.
    pub fn handle(&self) -> JobHandle {
        self.handle.clone()
    }

    /// Waits for the job to end.
    pub fn wait(mut self) -> Result<JobOutcome> {
        self.join()
    }

    fn join(&mut self) -> Result<JobOutcome> {
        let supervisor = self.supervisor.take().ok_or_else(|| Error::internal("a job was awaited twice"))?;
        supervisor.join().unwrap_or_else(|payload| Err(Error::from_panic(&*payload)))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.supervisor.is_some() {
            self.handle.cancel();
            let _ = self.join();
        }
    }
}

fn supervise(
    job: &Arc<PreparedJob>,
    mailbox: Mailbox,
    mut monitor: Monitor,
    handle: &JobHandle,
) -> Result<Ending> {
    let (leads, title) = (job.options.process() == 0, job.options.title());
    let is_one_off = job.graph.is_bounded() && !job.options.is_resumable();
    let (id, parallelism) = (&handle.layout().id, job.options.parallelism);
    log::lifecycle(
        is_one_off,
        format_args!("{title} starts as {id}, with a parallelism of {parallelism}"),
        None,
    );
    job.environment.remove_abandoned();
    let ending = blame::catch(|| if leads { leader::run } else { follower::run }(job, mailbox, &mut monitor));
    if leads && !ending.as_ref().is_err_and(|error| error.kind() == ErrorKind::ClosedPipe) {
        handle.metrics().operators().iter().for_each(OperatorMetrics::report_losses);
        monitor.warn_of_leaps();
    }
    let seconds = handle.metrics().runtime.as_secs_f64();
    let log_end =
        |how, cause| log::lifecycle(is_one_off, format_args!("{title} {how} after {seconds:.1} s"), cause);
    match &ending {
        Ok(Ending::Stopped { checkpoint: Some(location) }) => {
            log::inform(format_args!("{title} stopped at checkpoint {location}"));
        }
        Ok(Ending::AlreadyFinished) => {
            log::inform(format_args!(
                "{title} has already finished, so nothing is done; run it anew with --fresh"
            ));
        }
        Ok(Ending::Finished) => log_end("finished", None),
        Ok(Ending::Stopped { checkpoint: None }) => log_end("stopped", None),
        Err(error) if error.kind() == ErrorKind::ClosedPipe => log_end("stopped", None),
        Err(error) if error.kind() == ErrorKind::Cancelled => log_end("was cancelled", None),
        Err(error) => log_end("failed", Some(error)),
    }
    monitor.gauges().end(&ending);
    ending
}

/// Marks the job as done however its supervisor ends.
struct Done(JobHandle);

impl Drop for Done {
    fn drop(&mut self) {
        self.0.mark_done();
    }
}
