//! The shell's statements, run in its own process.

use flott_runtime::JobGroup;
use flott_sql::service::ast::{Statement, StatementKind};
use flott_sql::service::parse_script;
use flott_sql::{Output, Session};

use super::Engine;
use super::background::Background;
use super::editing::Complete;
use super::interrupt::Interrupt;
use crate::failure::{Result, in_script};
use crate::progress::Display;

pub(crate) struct LocalEngine {
    session: Session,
    background: Background,
}

impl LocalEngine {
    pub(crate) fn new(session: Session) -> Self {
        Self { session, background: Background::default() }
    }
}

impl Engine for LocalEngine {
    fn setting(&self, key: &str) -> Option<String> {
        self.session.settings().get(key).map(str::to_owned)
    }

    fn completer(&self) -> Complete {
        let session = self.session.clone();
        Box::new(move |sql, cursor| session.complete(sql, cursor))
    }

    fn execute(&mut self, statement: &str, mut output: Box<dyn Output>, interrupt: &Interrupt) -> Result {
        if let Ok([Statement { kind: StatementKind::Jobs(statement), .. }]) =
            parse_script(statement).as_deref()
        {
            return self.background.perform(statement, interrupt);
        }
        let jobs = JobGroup::default();
        let display = Display::start(jobs.clone());
        let mut handle = self.session.submit_in(statement, jobs.clone())?;
        let outcome = interrupt.during(|| jobs.cancel(), || handle.write_to(&mut *output));
        drop((output, display));
        let ended = handle.outcome();
        if ended.is_none() {
            self.background.adopt(handle, &jobs);
        }
        match ended.unwrap_or(outcome) {
            // The job's summary has said that it was cancelled.
            Err(_) if interrupt.came() && !jobs.jobs().is_empty() => Ok(()),
            outcome => outcome.map_err(|error| in_script(&error, statement, None)),
        }
    }

    fn report(&mut self) {
        self.background.report_ended();
    }

    fn leave(&mut self, interrupt: &Interrupt) {
        self.background.stop_all(interrupt);
    }
}
