//! A script's folder: a part for each of its jobs, and the other steps that it has done.

use percent_encoding::percent_decode_str;

use super::directory::Directory;
use super::listing::{CHECKPOINT, FINISHED, STORED, folder_name};
use crate::storage::join;
use crate::{JobOptions, Result, Storage};

const STEPS: &str = "_steps";

impl JobOptions {
    /// `DIR/<name>`, which holds the parts of this job's script.
    pub fn script_folder(&self) -> Option<String> {
        Some(join(self.checkpoints.dir.as_ref()?, &folder_name(&self.name)))
    }

    /// With `--fresh`, forgets the progress of every part of this job's script. A script calls it
    /// before its first job, so that a later part is not taken for done after a crash in an earlier.
    pub fn forget_parts_if_fresh(&self) -> Result<()> {
        if !self.fresh || self.process() != 0 {
            return Ok(());
        }
        let parts: Vec<_> =
            self.stored_parts()?.into_iter().map(|part| Self { part: Some(part), ..self.clone() }).collect();
        parts.iter().try_for_each(Self::check_not_running)?;
        for options in &parts {
            if let Some(mut directory) = Directory::open(options)? {
                directory.take_over()?;
                directory.clear()?;
            }
        }
        self.in_steps(|storage, folder| storage.remove_folder(folder))
    }

    /// The steps of this job's script that are no jobs, and that earlier runs have noted as done.
    pub fn done_steps(&self) -> Result<Vec<String>> {
        if self.fresh { Ok(Vec::new()) } else { self.in_steps(|storage, folder| storage.list(folder)) }
    }

    /// Adds to [`done_steps`](Self::done_steps) a name that can be a file's.
    pub fn note_step(&self, name: &str) -> Result<()> {
        self.in_steps(|storage, folder| storage.create(&join(folder, name), &[]).map(drop))
    }

    /// Removes the noted steps whose names start so.
    pub fn forget_steps(&self, prefix: &str) -> Result<()> {
        self.in_steps(|storage, folder| {
            let mut names = storage.list(folder)?.into_iter().filter(|name| name.starts_with(prefix));
            names.try_for_each(|name| storage.remove(&join(folder, &name)))
        })
    }

    fn in_steps<T: Default>(&self, work: impl FnOnce(&dyn Storage, &str) -> Result<T>) -> Result<T> {
        let Some(folder) = self.script_folder() else { return Ok(T::default()) };
        work(self.storage(&folder)?, &join(&folder, STEPS))
    }

    /// The parts of this job's script that have progress stored, in the order of their names.
    pub fn stored_parts(&self) -> Result<Vec<String>> {
        let Some(folder) = self.script_folder() else { return Ok(Vec::new()) };
        let (storage, mut parts) = (self.storage(&folder)?, Vec::new());
        let is_progress =
            |name: &String| name == FINISHED || name.starts_with(CHECKPOINT) || name.starts_with(STORED);
        for name in storage.list(&folder)? {
            if storage.list(&join(&folder, &name))?.iter().any(is_progress) {
                parts.extend(decoded(&name));
            }
        }
        parts.sort();
        Ok(parts)
    }

    /// These options under each other name that the checkpoint directory has a folder for.
    pub fn other_scripts(&self) -> Result<Vec<Self>> {
        let Some(dir) = &self.checkpoints.dir else { return Ok(Vec::new()) };
        let names = self.storage(dir)?.list(dir)?;
        let others = names.iter().filter_map(|name| decoded(name)).filter(|name| *name != self.name);
        Ok(others.map(|name| Self { name, ..self.clone() }).collect())
    }
}

fn decoded(folder_name: &str) -> Option<String> {
    percent_decode_str(folder_name).decode_utf8().ok().map(String::from)
}
