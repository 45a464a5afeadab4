//! Runs a script's statements in order, on a thread of its own.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};

use flott_plan::parse::ast::{Statement, StatementKind};
use flott_plan::parse::parse_script;
use flott_runtime::{JobGroup, lock, log};

use super::handle::ResultSender;
use super::rehearsal::Rehearsal;
use super::resume::{CatalogStep, Journal};
use super::runner::JobRunner;
use super::state::{SessionState, StatementAction};
use crate::Result;

/// What a session's scripts take turns with. One has it while it plans, and lets go while it waits for a job or a reader.
#[derive(Clone, Default)]
pub(super) struct SessionCore {
    pub state: SessionState,
    /// Each warning is given once.
    warned: BTreeSet<String>,
}

/// `first_turn` is the lock of `core`.
pub(super) fn run<'a>(
    core: &'a Mutex<SessionCore>,
    mut first_turn: MutexGuard<'a, SessionCore>,
    script: &str,
    results: ResultSender,
    jobs: JobGroup,
) -> Result<()> {
    let statements = parse_script(script)?;
    let mut journal = Journal::open(&statements, &first_turn.state)?;
    let mut progress = first_turn.rehearse(&statements, &journal)?.check()?;
    progress.forget_if_fresh()?;
    journal.forget_if_fresh()?;
    let (mut own, mut turn) = (first_turn.state.script.clone(), Some(first_turn));
    let mut runner = JobRunner::new(results, jobs);
    let outcome = statements.iter().try_for_each(|statement| {
        if runner.has_stopped() {
            return runner.check_not_cancelled();
        }
        let core = turn.get_or_insert_with(|| lock(core));
        core.state.script = own.clone();
        let outcome = core.perform(statement, &mut journal).and_then(|(action, step)| {
            turn.take_if(|_| !matches!(action, StatementAction::Done));
            match action {
                StatementAction::Done => Ok(()),
                StatementAction::Show(heading, rows) => runner.show(&heading, &rows),
                StatementAction::Call(call) => {
                    let (heading, rows) = call.run()?;
                    step.iter().try_for_each(|step| journal.record(step))?;
                    runner.show(&heading, &rows)
                }
                StatementAction::Run(job) => {
                    if job.writes() {
                        own.inferred = Default::default();
                    }
                    let Some(options) = progress.options(&job)? else {
                        report_skipped(statement, "it ended before the checkpoint");
                        return Ok(());
                    };
                    let copy = step.filter(|_| job.is_copy());
                    runner.run(*job, options)?;
                    copy.iter().try_for_each(|step| journal.record(step))
                }
            }
        });
        let is_last = statements.last().is_some_and(|last| last.place == statement.place);
        let outcome = outcome.and_then(|()| if is_last { journal.finish() } else { Ok(()) });
        outcome.map_err(|error| error.at(statement.place))
    });
    drop(turn);
    runner.finish(outcome)
}

impl SessionCore {
    fn rehearse(&mut self, statements: &[Statement], journal: &Journal) -> Result<Rehearsal> {
        let rehearsal = Rehearsal::of(statements, journal, &mut self.state);
        self.give_warnings();
        rehearsal
    }

    /// Plans a statement, and makes its changes to external catalogs unless an earlier run has.
    ///
    /// It gives the step that is to be recorded once the action is done.
    fn perform(
        &mut self,
        statement: &Statement,
        journal: &mut Journal,
    ) -> Result<(StatementAction, Option<CatalogStep>)> {
        let step = journal.step(statement, &self.state);
        let is_done = step.as_ref().is_some_and(|step| step.is_done);
        if is_done && !matches!(statement.kind, StatementKind::Job(_)) {
            report_skipped(statement, "an earlier run has done it");
        }
        let action = self.state.perform(statement, is_done);
        self.give_warnings();
        let has_changes = self.state.catalog.staged().next().is_some();
        let action = self.state.catalog.settle(action.is_ok()).and(action)?;
        step.iter()
            .filter(|step| has_changes || is_done || step.may_destroy)
            .try_for_each(|step| journal.record(step))?;
        Ok((action, step))
    }

    pub(super) fn give_warnings(&mut self) {
        self.state
            .warnings
            .drain(..)
            .filter(|warning| self.warned.insert(warning.clone()))
            .for_each(log::warn);
    }
}

fn report_skipped(statement: &Statement, why: &str) {
    log::inform(format_args!("skipping the statement at line {}: {why}", statement.place.line));
}
