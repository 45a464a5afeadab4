//! Plans a whole script against a copy of the session, so that a fault late in it is found before anything runs.

use flott_plan::parse::ast::{Statement, StatementKind};
use flott_runtime::JobOptions;
use flott_table::PlanVersion;
use flott_table::catalog::CatalogChange;

use super::job::PlannedJob;
use super::resume::{CatalogStep, Journal, ScriptProgress};
use super::settings::job_options;
use super::state::{SessionState, StatementAction};
use crate::{Error, Place, Result};

pub(super) struct Rehearsal {
    pub jobs: Vec<PlannedJob>,
    pub progress: ScriptProgress,
    /// False if it has ended at a statement that reads a file which an earlier one may have yet to write.
    pub is_whole: bool,
    /// Whether a statement changes an external catalog or its tables, or copies to a file.
    has_side_effects: bool,
}

impl Rehearsal {
    /// Leaves in `state` the warnings, and the names and the version that each statement must be planned with.
    pub(super) fn of(statements: &[Statement], journal: &Journal, state: &mut SessionState) -> Result<Self> {
        state.script = Default::default();
        let PlannedScript { mut jobs, effects, steps, refusals, is_cut_short } =
            plan(statements, journal.clone(), state)?;
        let mut progress = ScriptProgress::find(&mut jobs)?;
        for (place, refusal) in refusals {
            state.script.plan_versions.insert(place, *progress.earlier_plans.get(&place).ok_or(refusal)?);
        }
        for (change, place) in &effects {
            if let Some(CatalogChange::DropTable(path)) = change {
                progress.check_drop(path, *place, &jobs)?;
            }
        }
        state.script.repeated = progress.check_steps(journal, &steps, &jobs)?;
        let has_side_effects =
            !effects.is_empty() || !state.script.repeated.is_empty() || jobs.iter().any(PlannedJob::is_copy);
        state.warnings.append(&mut progress.warnings);
        state.script.stored_names = std::mem::take(&mut progress.stored_names);
        if !state.script.stored_names.is_empty() {
            jobs = plan(statements, journal.clone(), state)?.jobs;
        }
        let mut rehearsal = Self { jobs, progress, is_whole: !is_cut_short, has_side_effects };
        rehearsal.keep_earlier_plans(statements, journal, state)?;
        Ok(rehearsal)
    }

    /// Goes back to the plan that a job's state was made by, where the newest cannot use that state.
    fn keep_earlier_plans(
        &mut self,
        statements: &[Statement],
        journal: &Journal,
        state: &mut SessionState,
    ) -> Result<()> {
        for (place, version) in self.progress.earlier_plans.clone() {
            let Some(position) = self.jobs.iter().position(|job| job.place == place) else { continue };
            if !state.script.plan_versions.contains_key(&place)
                && self.progress.refuses(&mut self.jobs[position])?
            {
                let mut trial = state.clone();
                trial.script.plan_versions.insert(place, version);
                // An edit may need the newest rules, whose refusal then stands.
                let Ok(earlier) = plan(statements, journal.clone(), &mut trial) else { continue };
                (self.jobs, state.script.plan_versions) = (earlier.jobs, trial.script.plan_versions);
            }
            if state.script.plan_versions.contains_key(&place)
                && !self.progress.refuses(&mut self.jobs[position])?
            {
                state.warnings.push(format!(
                    "the statement at line {} keeps the plan that an earlier release made its state with, and so that \
                     release's answers (see CHANGELOG.md); --fresh starts it over with today's",
                    place.line
                ));
            }
        }
        Ok(())
    }

    /// Refuses the script if any of its jobs would be, so that none of it is done.
    pub(super) fn check(mut self) -> Result<ScriptProgress> {
        let mut writers: Vec<_> = self.jobs.iter_mut().filter(|job| job.result.is_none()).collect();
        // The start of a lone job makes the same checks.
        let checks_itself = writers.len() == 1 && !self.has_side_effects;
        for job in writers.iter_mut().filter(|_| !checks_itself) {
            self.progress.preview(job)?;
            self.progress.options(job)?.iter().try_for_each(JobOptions::check_not_running)?;
        }
        Ok(self.progress)
    }
}

/// A change to an external catalog, or `None` for a call of its procedure.
type SideEffect = (Option<CatalogChange>, Place);

#[derive(Default)]
struct PlannedScript {
    jobs: Vec<PlannedJob>,
    effects: Vec<SideEffect>,
    steps: Vec<CatalogStep>,
    /// Why the newest rules refuse each job that only earlier ones could plan.
    refusals: Vec<(Place, Error)>,
    is_cut_short: bool,
}

fn plan(statements: &[Statement], mut journal: Journal, session: &mut SessionState) -> Result<PlannedScript> {
    let (mut state, mut script) = (session.clone(), PlannedScript::default());
    for statement in statements {
        let place = statement.place;
        let step = journal.step(statement, &state);
        let is_done = step.as_ref().is_some_and(|step| step.is_done);
        script.steps.extend(step);
        let before =
            (matches!(statement.kind, StatementKind::Job(_)) && may_resume(&state)).then(|| state.clone());
        let mut action = state.perform(statement, is_done);
        if let Some(mut earlier) = before.filter(|_| action.is_err())
            && earlier.script.plan_versions.insert(place, PlanVersion::V1).is_none()
            && let Ok(planned) = earlier.perform(statement, is_done)
        {
            let refusal = std::mem::replace(&mut action, Ok(planned)).err();
            script.refusals.extend(refusal.map(|error| (place, journal.explain(error).at(place))));
            state = earlier;
        }
        script.effects.extend(state.catalog.take_staged().into_iter().map(|change| (Some(change), place)));
        session.warnings.append(&mut state.warnings);
        match action {
            Ok(StatementAction::Run(job)) => script.jobs.push(*job),
            Ok(StatementAction::Call(_)) => script.effects.push((None, place)),
            Ok(_) => {}
            // `FROM 'file'` may name what an earlier statement has yet to write.
            Err(_) if statement.names_file && script.jobs.iter().any(PlannedJob::writes) => {
                script.is_cut_short = true;
                break;
            }
            Err(error) => return Err(journal.explain(error).at(place)),
        }
    }
    Ok(script)
}

fn may_resume(state: &SessionState) -> bool {
    job_options(&state.settings)
        .is_ok_and(|options| options.is_resumable() || options.restore_path().is_some())
}
