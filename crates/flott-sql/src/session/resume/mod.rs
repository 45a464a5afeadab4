//! Which checkpoints belong to which statement of a script.
//!
//! A statement keeps them in a part of the script's folder. The part is named after the tables that the statement
//! first wrote and read, as in `totals+alerts@orders`, but it is found again by what its checkpoints [say](definition)
//! of the statement. Finding it changes nothing.

mod claims;
mod definition;
mod edits;
mod journal;

use std::collections::{BTreeMap, BTreeSet};

use flott_plan::catalog::Table;
use flott_plan::stored_names::StoredNames;
use flott_runtime::{JobOptions, ResumePreview, StoredJob, keys};
use flott_table::PlanVersion;
use flott_table::catalog::{SOURCE_CATALOG, TablePath};
use itertools::Itertools;

use self::claims::{Claimant, StoredPart, claim, unused};
pub(crate) use self::definition::JobDefinition;
pub(super) use self::journal::{CatalogStep, Journal};
use super::job::{PlannedJob, scans};
use super::settings::{job_options, without};
use crate::{Error, Place, Result};

#[derive(Default)]
pub(super) struct ScriptProgress {
    /// By the place of the statement.
    parts: BTreeMap<Place, String>,
    /// The names of all parts, stored or given out.
    taken: BTreeSet<String>,
    /// The statements that have a checkpoint.
    resuming: BTreeSet<Place>,
    /// Those of them that have one in the script's own folder.
    claiming: BTreeSet<Place>,
    /// For each checkpoint that the script was told to start from, the statement that it is of.
    restores: BTreeMap<String, Place>,
    /// Of one statement for each folder.
    folders: Vec<JobOptions>,
    /// For the statements whose state calls their tables by other names.
    pub stored_names: BTreeMap<Place, StoredNames>,
    /// For the statements whose state was made by an earlier plan.
    pub earlier_plans: BTreeMap<Place, PlanVersion>,
    pub warnings: Vec<String>,
    /// The tables that the statements which have been previewed would write before the next one starts.
    written: BTreeSet<String>,
}

impl ScriptProgress {
    /// Finds each statement's part, and refuses a script that could lose or repeat rows whatever its state holds.
    pub(super) fn find(jobs: &mut [PlannedJob]) -> Result<Self> {
        let mut progress = Self::default();
        let writers = jobs.iter().filter(|job| job.result.is_none());
        let mut folders = BTreeMap::<_, (JobOptions, Vec<_>)>::new();
        for job in writers {
            let options = job_options(&job.settings)?;
            folders
                .entry(options.script_folder())
                .or_insert((options, Vec::new()))
                .1
                .push(Claimant::new(job));
        }
        let mut lookalikes = Vec::new();
        for (options, claimants) in folders.into_values() {
            progress.claim_parts(&options, &claimants)?;
            progress.claim_given(&options, &claimants)?;
            for claimant in claimants.iter().filter(|_| !options.is_fresh()) {
                progress.find_names(claimant)?;
            }
            lookalikes.extend(progress.lookalikes(&options, &claimants)?);
            progress.folders.push(options);
        }
        for (place, options, has_ended) in lookalikes {
            let job = jobs.iter_mut().find(|job| job.place == place);
            // A job that has ended may be done again under another name, on other input or with another query.
            let is_done = |job: &mut PlannedJob| {
                matches!(ResumePreview::of(&mut job.graph, options.clone()), Ok(ResumePreview::Finished))
            };
            if !has_ended || job.is_some_and(is_done) {
                let (name, anew) =
                    (options.name(), if options.restore_path().is_some() { "--rewind" } else { "--fresh" });
                return Err(Error::invalid(format_args!(
                    "the script '{name}' has checkpoints of a statement with the same sink and source, and starting \
                     this one from the beginning would repeat its output"
                ))
                .at(place)
                .with_hint(format_args!(
                    "to resume from them, set {} to '{name}'; if this is another job, start it once with {anew}",
                    keys::NAME
                )));
            }
        }
        Ok(progress)
    }

    fn claim_parts(&mut self, options: &JobOptions, claimants: &[Claimant<'_>]) -> Result<()> {
        let parts = if options.is_fresh() { Vec::new() } else { StoredPart::all(options)? };
        let claimed = claim(claimants, &parts)?;
        self.taken.extend(parts.iter().map(|part| part.name.clone()));
        for (position, claimant) in claimants.iter().enumerate() {
            let place = claimant.job.place;
            let Some(part) = claimed.get(&position).map(|&part| &parts[part]) else {
                self.parts.insert(place, unused(&claimant.job.definition.part_name(), &mut self.taken));
                continue;
            };
            self.parts.insert(place, part.name.clone());
            self.resuming.insert(place);
            self.claiming.insert(place);
            let given = job_options(&claimant.job.settings)?.restore_path().map(str::to_owned);
            let was_given = |path: &String| part.job.as_ref().is_some_and(|job| job.was_given(path));
            self.restores.extend(given.filter(was_given).map(|path| (path, place)));
        }
        for (_, part) in parts.iter().enumerate().filter(|(part, _)| !claimed.values().contains(part)) {
            part.job.iter().try_for_each(StoredJob::check_committed)?;
            let mut new = claimants.iter().filter(|claimant| !self.resuming.contains(&claimant.job.place));
            if let Some(claimant) =
                new.find(|new| options.restore_path().is_none() && new.may_be_renamed(part))
            {
                return Err(Error::invalid(format_args!(
                    "the checkpoints in '{}' tell only the names of their tables, and may be of this statement, which \
                     would then repeat its output",
                    part.name
                ))
                .at(claimant.job.place)
                .with_hint("give the tables their earlier names; if this is another statement, remove that folder"));
            }
            self.warnings.push(format!(
                "the checkpoints in '{}' are of a statement that the script no longer has; one that writes other \
                 tables starts from the beginning",
                part.name
            ));
        }
        Ok(())
    }

    /// Finds the statement that each `-s` is of.
    fn claim_given(&mut self, options: &JobOptions, claimants: &[Claimant<'_>]) -> Result<()> {
        let mut given = BTreeMap::<_, Vec<_>>::new();
        for claimant in claimants {
            if let Some(path) = job_options(&claimant.job.settings)?.restore_path() {
                given.entry(path.to_owned()).or_default().push(Claimant::new(claimant.job));
            }
        }
        for (path, claimants) in given {
            let owner = match (&claimants[..], StoredJob::at(&path, options)) {
                ([only], _) => only.job.place,
                // The job has gone on from it, and it has been removed since.
                (_, Err(_)) if self.restores.contains_key(&path) => continue,
                (_, stored) => {
                    let stored = stored?;
                    let part = StoredPart::of(stored.part().unwrap_or_default().to_owned(), Some(stored));
                    let owner = claim(&claimants, std::slice::from_ref(&part))?.into_keys().next();
                    let owner = owner.ok_or_else(|| {
                        Error::invalid(format_args!(
                            "the checkpoint '{path}' is of the statement '{}', and none in the script writes its tables",
                            part.name
                        ))
                    })?;
                    claimants[owner].job.place
                }
            };
            self.restores.insert(path, owner);
            self.resuming.insert(owner);
        }
        Ok(())
    }

    fn find_names(&mut self, claimant: &Claimant<'_>) -> Result<()> {
        let place = claimant.job.place;
        let Some(options) = self.options(claimant.job)?.filter(|_| self.resuming.contains(&place)) else {
            return Ok(());
        };
        // What is wrong with a checkpoint is left for its start to say.
        if let Ok(Some(stored)) = StoredJob::to_resume(&options) {
            let part = StoredPart::of(stored.part().unwrap_or_default().to_owned(), Some(stored));
            let (names, version) = (claimant.names_in(&part), part.definition.plan_version);
            self.earlier_plans.extend((version != PlanVersion::default()).then_some((place, version)));
            self.stored_names.extend((names != StoredNames::default()).then_some((place, names)));
        }
        Ok(())
    }

    /// The jobs of other scripts that statements without a checkpoint resemble, as after a script was renamed.
    fn lookalikes(
        &self,
        options: &JobOptions,
        claimants: &[Claimant<'_>],
    ) -> Result<Vec<(Place, JobOptions, bool)>> {
        let given = options.restore_path();
        let new =
            claimants.iter().filter(|claimant| !self.claiming.contains(&claimant.job.place)).collect_vec();
        if new.is_empty() || options.is_fresh() || options.rewinds() {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        for mut other in options.other_scripts()? {
            // Another user's folder may be closed to this one.
            for part in StoredPart::all(&other).unwrap_or_default() {
                // `-s` says where to start, unless it has only been left on.
                if given.is_some_and(|path| !part.job.as_ref().is_some_and(|job| job.was_given(path))) {
                    continue;
                }
                other.part = Some(part.name.clone());
                let has_ended = part.job.as_ref().map_or(!part.is_lost, StoredJob::has_ended);
                let alike = new.iter().filter(|claimant| claimant.resembles(&part));
                found.extend(alike.map(|claimant| (claimant.job.place, other.clone(), has_ended)));
            }
        }
        Ok(found)
    }

    /// Refuses to drop a table that a later statement resumes with.
    pub(super) fn check_drop(&self, path: &TablePath, place: Place, jobs: &[PlannedJob]) -> Result<()> {
        let resuming = jobs.iter().filter(|job| job.place > place && self.resuming.contains(&job.place));
        let mut tables =
            resuming.flat_map(|job| job.sinks.iter().map(|sink| &*sink.table).chain(tables_followed(job)));
        let is_used = tables
            .any(|table| table.options.contains_key(SOURCE_CATALOG) && table.path.as_ref() == Some(path));
        if is_used || self.restores.values().any(|owner| *owner > place) {
            return Err(Error::invalid(format_args!(
                "this would drop the table `{path}`, which may hold the rows from before the checkpoint"
            ))
            .at(place)
            .with_hint("take the statement out, or start over with --fresh"));
        }
        Ok(())
    }

    /// Makes all checks of each writing statement's start, and says how it would go.
    pub(super) fn preview(&mut self, job: &mut PlannedJob) -> Result<Option<String>> {
        let Some(options) = self.options(job)? else {
            return Ok(Some(
                "It ended before the checkpoint that the script starts from, and would not run.\n".into(),
            ));
        };
        if !options.is_resumable() && options.restore_path().is_none() {
            return Ok(None);
        }
        let preview =
            ResumePreview::of(&mut job.graph, options).map_err(|error| Error::from(error).at(job.place))?;
        if !matches!(preview, ResumePreview::Finished | ResumePreview::TakenAsFinished) {
            // A partition that is written need not be one that is read.
            let whole = job
                .sinks
                .iter()
                .filter(|sink| job.graph.is_bounded() && sink.table.partitioned_by.is_empty());
            self.written.extend(whole.map(|sink| sink.table.name.clone()));
        } else if let Some(table) = tables_followed(job).find(|table| self.written.contains(&table.name)) {
            return Err(Error::invalid(format_args!(
                "this statement has finished before, and an earlier one would now write its input `{}`",
                table.name
            ))
            .at(job.place)
            .with_hint("run the script anew with --fresh"));
        }
        Ok(Some(preview.to_string()))
    }

    /// Whether the job's checkpoint is of no use to it as it is planned.
    pub(super) fn refuses(&mut self, job: &mut PlannedJob) -> Result<bool> {
        let preview = self.options(job)?.map(|options| ResumePreview::of(&mut job.graph, options));
        Ok(matches!(preview, Some(Err(error)) if error.kind() == flott_runtime::ErrorKind::Checkpoint))
    }

    /// With `--fresh`, forgets all that is stored.
    pub(super) fn forget_if_fresh(&self) -> Result<()> {
        Ok(self.folders.iter().try_for_each(JobOptions::forget_parts_if_fresh)?)
    }

    /// How to run a job, or `None` if it had ended before the checkpoint that the script starts from.
    pub(super) fn options(&mut self, job: &PlannedJob) -> Result<Option<JobOptions>> {
        let mut options = job_options(&job.settings)?;
        if job.result.is_some() {
            return Ok(Some(options));
        }
        match options.restore_path().and_then(|path| self.restores.get(path)) {
            Some(&owner) if job.place < owner && job.graph.is_bounded() => return Ok(None),
            Some(&owner) if job.place != owner => {
                options = job_options(&without(&job.settings, &[keys::RESTORE_PATH]))?
            }
            _ => {}
        }
        let new_name = || unused(&job.definition.part_name(), &mut self.taken);
        options.part = Some(self.parts.entry(job.place).or_insert_with(new_name).clone());
        Ok(Some(options))
    }
}

/// The tables in which a job keeps its place: all that it reads, but for those that it only looks up.
fn tables_followed(job: &PlannedJob) -> impl Iterator<Item = &Table> {
    let is_looked_up = |table: &Table| {
        let sources = job.definition.inserts.iter().flat_map(|insert| &insert.sources);
        sources.filter(|source| source.name == table.name).all(|source| job.graph.is_read_anew(&source.label))
    };
    scans(&job.sinks).map(|(scan, _)| &*scan.table).filter(move |table| !is_looked_up(table))
}
