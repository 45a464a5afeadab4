//! What a script that resumes does with its edits and its `COPY`s.
//!
//! One that an earlier run has done is skipped. Only a deletion is done again, if a job then fills its table from the
//! beginning: that job may have left rows there. A script is refused if its statements would take effect out of order.

use std::collections::BTreeSet;

use flott_plan::bind::Binder;
use flott_plan::catalog::{FullName, Table};
use flott_plan::parse::ast::{Statement, StatementKind};
use flott_plan::stored_names::digest;

use super::{CatalogStep, Journal, ScriptProgress, tables_followed};
use crate::session::job::{PlannedJob, scans};
use crate::session::state::SessionState;
use crate::{Error, Place, Result};

/// A statement that changes or copies rows, and has no checkpoints.
pub(super) enum RowStep {
    Edit { table: String, is_idempotent: bool },
    Copy,
}

impl RowStep {
    /// It comes with the text that tells it from the others of its kind and table.
    pub(super) fn of<'a>(statement: &'a Statement, state: &SessionState) -> Option<(Self, &'a str)> {
        match &statement.kind {
            StatementKind::Copy(copy) => Some((Self::Copy, &copy.form)),
            StatementKind::Edit(edit) => {
                let bound = Binder::new(&state.catalog, &state.context(true).ok()?).edit(edit);
                let (table, is_idempotent) = match bound {
                    Ok(bound) => (whereabouts(&bound.table), bound.is_idempotent()),
                    // A later statement may have dropped or altered the table.
                    Err(_) => {
                        let name = FullName::of(&edit.table, state.catalog.current()).ok()?;
                        (format!("{:?}", (name.database.name, name.name)), false)
                    }
                };
                Some((Self::Edit { table, is_idempotent }, &edit.form))
            }
            _ => None,
        }
    }

    pub(super) fn name_prefix(&self) -> String {
        match self {
            Self::Edit { table, .. } => format!("edit-{}-", digest(table)),
            Self::Copy => "copy-".to_owned(),
        }
    }
}

/// Where a table's rows are, whatever the script calls it.
fn whereabouts(table: &Table) -> String {
    let option = |key: &str| table.options.get(key).map(String::as_str);
    let address = option("url").map(|url| flott_runtime::identifying("url", url));
    let server = address.as_deref().and_then(|url| url.split('?').next());
    let (within, name) =
        match (&table.path, option("table-name").or(option("catalog-table")).or(option("path"))) {
            (_, Some(name)) if server.is_some() => (server, name),
            (Some(path), _) => (Some(&*path.database), &*path.name),
            (None, name) => (option("catalog-database"), name.unwrap_or(&table.name)),
        };
    format!("{:?}", (within.unwrap_or_default(), name))
}

fn writes(job: &PlannedJob, table: &str) -> bool {
    job.sinks.iter().any(|sink| whereabouts(&sink.table) == table)
}

impl ScriptProgress {
    /// Gives the places of the steps that are to be done again.
    pub(in crate::session) fn check_steps(
        &self,
        journal: &Journal,
        steps: &[CatalogStep],
        jobs: &[PlannedJob],
    ) -> Result<BTreeSet<Place>> {
        let mut repeated = BTreeSet::new();
        for (position, step) in steps.iter().enumerate() {
            let Some(rows) = &step.rows else { continue };
            let later = &steps[position + 1..];
            let fault = if step.is_done {
                repeated.extend(self.is_repeated(step, later, jobs).then_some(step.place));
                self.fault_of_done(step.place, rows, jobs)
            } else if matches!(rows, RowStep::Edit { .. }) && journal.has_other(&rows.name_prefix(), steps) {
                Some("an earlier run has changed this table by a statement that has since been edited or removed".into())
            } else {
                self.fault_of_new(step.place, rows, later, jobs)
            };
            if let Some(fault) = fault {
                return Err(Error::invalid(fault)
                    .at(step.place)
                    .with_hint("run this statement apart from the script, or start over with --fresh"));
            }
        }
        Ok(repeated)
    }

    fn starts_anew(&self, job: &PlannedJob) -> bool {
        job.result.is_none() && !self.resuming.contains(&job.place) && !self.is_before_restore(job.place)
    }

    fn is_before_restore(&self, place: Place) -> bool {
        self.restores.values().any(|owner| *owner > place)
    }

    fn is_repeated(&self, step: &CatalogStep, later: &[CatalogStep], jobs: &[PlannedJob]) -> bool {
        let Some(RowStep::Edit { table, is_idempotent: true }) = &step.rows else { return false };
        let mut writers = jobs.iter().filter(|job| job.place > step.place && writes(job, table)).peekable();
        // An update may have moved rows into the deletion's range.
        let has_updated = |other: &CatalogStep| {
            other.is_done
                && matches!(&other.rows, Some(RowStep::Edit { table: its, is_idempotent: false }) if its == table)
        };
        writers.peek().is_some() && writers.all(|job| self.starts_anew(job)) && !later.iter().any(has_updated)
    }

    fn fault_of_done(&self, place: Place, rows: &RowStep, jobs: &[PlannedJob]) -> Option<String> {
        let feeds = |job: &&PlannedJob| match rows {
            RowStep::Edit { table, .. } => writes(job, table),
            RowStep::Copy => true,
        };
        let new =
            jobs.iter().filter(|job| job.place < place && job.graph.is_bounded() && self.starts_anew(job));
        new.filter(feeds).map(|job| job.place.line).min().map(|line| {
            format!(
                "an earlier run has done this statement, and the one at line {line} would now run before it"
            )
        })
    }

    fn fault_of_new(
        &self,
        place: Place,
        rows: &RowStep,
        later: &[CatalogStep],
        jobs: &[PlannedJob],
    ) -> Option<String> {
        let conflicts = |job: &PlannedJob| match rows {
            RowStep::Edit { table, .. } => {
                writes(job, table)
                    || tables_followed(job).any(|read| whereabouts(read) == *table)
                    || self.restores.values().any(|owner| *owner == job.place)
            }
            RowStep::Copy => jobs
                .iter()
                .filter(|own| own.place == place)
                .any(|own| scans(&own.sinks).any(|(scan, _)| writes(job, &whereabouts(&scan.table)))),
        };
        let begun = jobs
            .iter()
            .filter(|job| job.place > place && self.resuming.contains(&job.place) && conflicts(job));
        let done = later.iter().filter(|step| step.is_done && (step.rows.is_some() || step.may_destroy));
        let first = begun.map(|job| job.place).chain(done.map(|step| step.place)).min()?;
        Some(format!(
            "this statement is new or edited, and an earlier run has gone on to the one at line {}",
            first.line
        ))
    }
}
