//! The `INSERT`s that the shell has left running.

use std::thread::sleep;

use flott_runtime::status::{Phase, show_time};
use flott_runtime::{JobGroup, JobHandle, log};
use flott_sql::StatementHandle;
use flott_sql::service::ast::JobStatement;
use flott_sql::service::stop_job;

use super::interrupt::{Interrupt, POLL};
use crate::failure::Result;
use crate::output::print_table;
use crate::progress::{count, summary};

#[derive(Default)]
pub(super) struct Background {
    jobs: Vec<JobHandle>,
    /// The statements whose end the user has yet to be told of, with their jobs.
    running: Vec<(StatementHandle, Vec<JobHandle>)>,
}

impl Background {
    pub(super) fn adopt(&mut self, statement: StatementHandle, jobs: &JobGroup) {
        for job in jobs.jobs() {
            let id = &job.layout().id;
            log::inform(format_args!("Job {id} runs in the background; see SHOW JOBS and STOP JOB."));
            self.jobs.push(job);
        }
        self.running.push((statement, jobs.jobs()));
    }

    pub(super) fn report_ended(&mut self) {
        for (statement, jobs) in self.running.extract_if(.., |(_, jobs)| jobs.iter().all(JobHandle::is_done))
        {
            let (outcome, jobs) = (statement.wait(), Vec::from_iter(jobs.iter().map(JobHandle::status)));
            jobs.iter().map(summary).for_each(log::inform);
            if let Err(error) = outcome
                && jobs.iter().any(|job| job.phase == Phase::Failed)
            {
                log::error(error.message());
            }
        }
    }

    pub(super) fn perform(&self, statement: &JobStatement, interrupt: &Interrupt) -> Result {
        match statement {
            JobStatement::Show => self.show(""),
            JobStatement::Describe(id) => self.show(id),
            JobStatement::Stop { id, savepoint, drain } => self.stop(id, *savepoint, *drain, interrupt),
        }
    }

    /// Those whose ids start so.
    fn show(&self, id: &str) -> Result {
        let jobs = self.jobs.iter().filter(|job| job.layout().id.starts_with(id));
        let row = |job: &JobHandle| {
            let job = job.status();
            let (phase, started) = (job.phase.flink_name().to_owned(), show_time(job.started_at()));
            vec![job.layout.id.clone(), job.layout.title(), phase, started]
        };
        Ok(print_table(&["job id", "job name", "status", "start time"], jobs.map(row))?)
    }

    /// The start of an id will do, if no other has it.
    fn stop(&self, id: &str, savepoint: bool, drain: bool, interrupt: &Interrupt) -> Result {
        let mut running = self.jobs.iter().filter(|job| !job.is_done() && job.layout().id.starts_with(id));
        let (Some(job), None) = (running.next(), running.next()) else {
            return Err(
                format!("'{id}' is not the id of one running job\n  hint: SHOW JOBS lists them").into()
            );
        };
        let stop = || stop_job(job, savepoint, drain).inspect(|_| wait_for(std::slice::from_ref(job)));
        match interrupt.during(|| job.cancel(), stop)? {
            Some(location) => Ok(print_table(&["savepoint path"], [vec![location]])?),
            None => Ok(()),
        }
    }

    /// Each takes a last checkpoint, unless Ctrl-C cancels it.
    pub(super) fn stop_all(&mut self, interrupt: &Interrupt) {
        let running: Vec<_> = self.jobs.iter().filter(|job| !job.is_done()).cloned().collect();
        if !running.is_empty() {
            log::inform(format_args!("Stopping {}; Ctrl-C cancels.", count(running.len() as u64, "job")));
            running.iter().for_each(JobHandle::stop);
            interrupt.during(|| running.iter().for_each(JobHandle::cancel), || wait_for(&running));
        }
        self.report_ended();
    }
}

fn wait_for(jobs: &[JobHandle]) {
    while !jobs.iter().all(JobHandle::is_done) {
        sleep(POLL);
    }
}
