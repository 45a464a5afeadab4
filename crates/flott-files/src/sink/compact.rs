//! Merges the files of a commit before they become visible.
//!
//! 1. The drafts of each bucket are packed, in order, into groups of at most the wanted size. Each group of several is
//!    merged into a new draft.
//! 2. A hidden plan records which drafts get which names, and which have been merged.
//! 3. The plan is carried out: the renames, then the removal of the merged drafts, then that of the plan.
//!
//! A commit that is repeated before step 2 starts afresh, and what the first attempt left is removed like any stray
//! draft. After step 2 it finds the plan, and after step 3 it finds no drafts. It thus never decides twice.
//!
//! The drafts' names say that they are to be compacted, and in which layout they were written. So a job that is restored
//! with other options or columns still completes the commit, and merges nothing that it might misread.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use flott_runtime::{Clock, Result, codec, lock};
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{PartFormat, PendingFile, RollingSink, SharedSink, concurrently, draft_ending};
use crate::{FileStatus, Location};

const MARK: &str = ".compact-";

/// How the files of a commit are merged.
#[derive(Clone, Debug)]
pub struct Compaction {
    /// Files are merged as long as their sizes add up to at most this.
    pub file_bytes: u64,
    /// Describes all that decides a file's bytes, such as the format's options and the columns.
    pub layout: String,
}

impl Compaction {
    /// Follows the file's name in that of its draft.
    pub(super) fn mark(&self) -> String {
        format!("{MARK}{:016x}", xxh3_64(self.layout.as_bytes()))
    }
}

impl PendingFile {
    fn after_name(&self) -> &str {
        self.draft.get(1 + self.name.len()..).unwrap_or_default()
    }

    pub(super) fn is_to_be_compacted(&self) -> bool {
        self.after_name().starts_with(MARK)
    }

    /// For a commit's first file: what stands in the names of its output where a writer's id does in others.
    fn commit_id(&self) -> String {
        let hash = xxh3_128(self.name.as_bytes()).to_le_bytes();
        uuid::Builder::from_random_bytes(hash).into_uuid().simple().to_string()
    }

    /// A hidden name that is cleaned up with the drafts of the same job.
    fn hidden_name(&self, name: &str) -> String {
        format!(".{name}{}", draft_ending(self.draft.rsplit('.').next().unwrap_or_default()))
    }

    fn plan_in(&self, folder: &Location) -> Location {
        folder.join(&self.hidden_name(&format!("{}.plan", self.commit_id())))
    }
}

/// A part of a plan. Its paths are relative, as the folder may be reached by another name.
#[derive(Serialize, Deserialize)]
struct PlannedFile {
    draft: String,
    bucket: String,
    name: String,
    /// The drafts that were merged into it. There are none if it is a writer's own.
    merged: Vec<String>,
}

impl<F: PartFormat> SharedSink<F> {
    /// Whether the commit that starts with `first` has been planned or made in `folder`.
    pub(super) fn has_compacted(&self, folder: &Location, first: &PendingFile) -> Result<bool> {
        Ok(self.file_system.status(&first.plan_in(folder))?.is_some() || self.has_published(folder, first)?)
    }

    fn has_published(&self, folder: &Location, first: &PendingFile) -> Result<bool> {
        Ok(!self.published(folder, first)?.is_empty())
    }

    /// The names of the commit's files in its first bucket.
    fn published(&self, folder: &Location, first: &PendingFile) -> Result<Vec<String>> {
        let (id, mut names) = (first.commit_id(), self.file_system.names(&folder.join(&first.bucket))?);
        names.retain(|name| !name.starts_with('.') && name.contains(&id));
        Ok(names)
    }

    /// Some mounts have no hard links, and so could never take a plan.
    pub(super) fn check_can_plan(&self, owner: &str) -> Result<()> {
        let probe = self.folder.join(&format!(".{}{}", Uuid::new_v4(), draft_ending(owner)));
        let made = self.file_system.put_if_absent(&probe, &[]).and_then(|_| self.file_system.delete(&probe));
        made.map_err(|cause| {
            flott_runtime::Error::from(cause).context("'auto-compaction' needs hard links in its folder")
        })
    }

    fn read_plan(&self, location: &Location) -> Result<Option<Vec<PlannedFile>>> {
        let Some(file) = self.file_system.status(location)? else { return Ok(None) };
        let bytes = self.file_system.input(file).read_range(0..u64::MAX)?;
        codec::decode(&mut &bytes[..]).map(Some).map_err(|error| error.context(location))
    }
}

impl<F: PartFormat> RollingSink<F> {
    /// Commits `files`. It can be repeated, if they are given in the same order.
    pub(super) fn compact(&self, files: &[PendingFile]) -> Result<()> {
        let Some(first) = files.first() else { return Ok(()) };
        let SharedSink { file_system, folder, .. } = &*self.shared;
        let has_moved = first.folder != *folder && self.shared.has_compacted(folder, first)?;
        let folder = &if has_moved { folder.clone() } else { self.found(first)?.folder };
        let location = first.plan_in(folder);
        loop {
            if let Some(plan) = self.shared.read_plan(&location)? {
                return self.carry_out(folder, &location, plan);
            }
            let Some(plan) = self.plan(folder, files)? else { return Ok(()) };
            let mut bytes = Vec::new();
            codec::encode(&plan, &mut bytes)?;
            if file_system.put_if_absent(&location, &bytes)? {
                // The name may have been free because another job has just carried out its own plan.
                let is_own = |name: &String| plan.iter().any(|file| file.name == *name);
                let is_late = file_system.status(&folder.join(&first.draft))?.is_none()
                    && !self.shared.published(folder, first)?.iter().all(is_own);
                return if is_late {
                    Ok(file_system.delete(&location)?)
                } else {
                    self.carry_out(folder, &location, plan)
                };
            }
        }
    }

    /// Merges what is to be merged. `None` if the commit has been made.
    fn plan(&self, folder: &Location, files: &[PendingFile]) -> Result<Option<Vec<PlannedFile>>> {
        let SharedSink { file_system, format, options, .. } = &*self.shared;
        let (first, found) = (&files[0], Mutex::new(Vec::new()));
        concurrently(files.iter().collect(), |file| {
            file_system.status(&folder.join(&file.draft)).map(|status| lock(&found).push((file, status)))
        })?;
        let mut found = std::mem::take(&mut *lock(&found));
        if found.iter().any(|(_, status)| status.is_none()) && self.shared.has_published(folder, first)? {
            // Another job may be in the midst of its plan.
            return self.shared.read_plan(&first.plan_in(folder));
        }
        // A writer's names differ only in a count.
        found.sort_by_key(|&(file, _)| (file.name.len(), &file.name));
        let mut drafts = Vec::new();
        for (file, status) in found {
            match status {
                Some(status) => drafts.push((file, status)),
                // That fails or warns, as it does for any draft that is gone.
                None => self.publish(file)?,
            }
        }
        if drafts.is_empty() {
            return Ok(None);
        }
        let compaction = format.compaction().filter(|now| first.after_name().starts_with(&now.mark()));
        let groups = pack(drafts, compaction.map_or(0, |compaction| compaction.file_bytes));
        // Readers of changes go by names, so those of a later commit must sort later.
        let time = Clock::default().now().max(self.compacted_at.load(Ordering::Relaxed) + 1);
        self.compacted_at.store(time, Ordering::Relaxed);
        let (id, mut plan, mut merges) = (first.commit_id(), Vec::new(), Vec::new());
        for (number, group) in groups.into_iter().enumerate() {
            let (sources, statuses): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            let name = format!("{}-{time:012x}-{id}-{number:06}{}", options.prefix, options.suffix);
            let (mut draft, mut merged) = (sources[0].draft.clone(), Vec::new());
            if sources.len() > 1 {
                draft = first.hidden_name(&Uuid::new_v4().to_string());
                merged.extend(sources.iter().map(|source| source.draft.clone()));
                merges.push((folder.join(&draft), statuses));
            }
            plan.push(PlannedFile { draft, bucket: sources[0].bucket.clone(), name, merged });
        }
        concurrently(merges, |(draft, sources)| -> Result<()> {
            let sources: Vec<_> = sources.into_iter().map(|source| file_system.input(source)).collect();
            let mut output = file_system.create(&draft)?;
            format.merge(&sources, &mut *output)?;
            Ok(output.finish()?)
        })?;
        // A job that has taken over from this one may have made the commit meanwhile.
        if file_system.status(&folder.join(&first.draft))?.is_none()
            && self.shared.has_published(folder, first)?
        {
            return self.shared.read_plan(&first.plan_in(folder));
        }
        Ok(Some(plan))
    }

    fn carry_out(&self, folder: &Location, location: &Location, mut plan: Vec<PlannedFile>) -> Result<()> {
        let file_system = &self.shared.file_system;
        let merged: Vec<_> = plan.iter_mut().flat_map(|file| std::mem::take(&mut file.merged)).collect();
        concurrently(plan, |PlannedFile { draft, bucket, name, .. }| {
            self.publish(&PendingFile { folder: folder.clone(), draft, bucket, name })
        })?;
        concurrently(merged, |draft| file_system.delete(&folder.join(&draft)))?;
        Ok(file_system.delete(location)?)
    }
}

/// Groups the drafts of each bucket, in their order. The groups are in the order of their first drafts.
fn pack(drafts: Vec<(&PendingFile, FileStatus)>, limit: u64) -> Vec<Vec<(&PendingFile, FileStatus)>> {
    let mut groups = Vec::new();
    // For each bucket, its last group and the room left in that.
    let mut open = HashMap::<&str, (usize, u64)>::new();
    for (file, status) in drafts {
        let (group, room) = match open.get(file.bucket()) {
            Some(&(group, room)) if status.size <= room && limit > 0 => (group, room),
            _ => {
                groups.push(Vec::new());
                (groups.len() - 1, limit)
            }
        };
        open.insert(file.bucket(), (group, room.saturating_sub(status.size)));
        groups[group].push((file, status));
    }
    groups
}
