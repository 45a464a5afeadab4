//! Replaces files so that a kill leaves the old rows or the new.
//!
//! No store can swap many files at once. So a hidden file first records all that is to be done, and whoever next
//! lists or writes the folder completes it. The old files go first: other programs may see too few rows meanwhile,
//! but none twice.

use std::sync::atomic::Ordering;

use flott_runtime::codec;
use serde::{Deserialize, Serialize};

use super::{PartFormat, PendingFile, RollingSink, SharedSink, concurrently};
use crate::{Error, FileStatus, FileSystem, Location};

const INTENT: &str = ".overwrite";

/// Its paths are relative, as the folder may be reached by another name.
#[derive(Serialize, Deserialize)]
struct OverwriteIntent {
    /// Each draft, with its bucket and its name there.
    new: Vec<(String, String, String)>,
    old: Vec<(String, FileStatus)>,
}

impl<F: PartFormat> RollingSink<F> {
    /// Commits `new` in place of `old`. Like a commit, it can be repeated.
    pub fn replace(&self, new: &[PendingFile], old: Vec<FileStatus>) -> flott_runtime::Result<()> {
        let SharedSink { file_system, folder, .. } = &*self.shared;
        if !self.started.load(Ordering::Relaxed) {
            file_system.complete_overwrite(folder)?;
        }
        let intent = OverwriteIntent {
            new: new
                .iter()
                .map(|file| (file.draft.clone(), file.bucket.clone(), file.name.clone()))
                .collect(),
            old: old
                .into_iter()
                .filter_map(|file| Some((file.location.relative_to(folder)?.to_owned(), file)))
                .collect(),
        };
        match intent.lost_draft(file_system, folder)? {
            // The commit that a restore repeats was made, and its files have been replaced in turn.
            Some(_) if !self.started.load(Ordering::Relaxed) => return Ok(()),
            Some(draft) => {
                return Err(Error::io("overwrite", folder, format!("{draft} has been removed")).into());
            }
            None => {}
        }
        let mut bytes = Vec::new();
        codec::encode(&intent, &mut bytes)?;
        while !file_system.put_if_absent(&folder.join(INTENT), &bytes)? {
            file_system.complete_overwrite(folder)?;
        }
        Ok(intent.apply(file_system, folder)?)
    }
}

impl FileSystem {
    /// Completes an `INSERT OVERWRITE` of `folder` that is committing, or was killed while it did.
    pub fn complete_overwrite(&self, folder: &Location) -> crate::Result<()> {
        let Some(file) = self.status(&folder.join(INTENT))? else { return Ok(()) };
        let failed = |why: String| Error::io("complete the INSERT OVERWRITE of", folder, why);
        let bytes = match self.input(file).read_range(0..u64::MAX) {
            // Its writer has got there first.
            Err(Error::NotFound(_) | Error::Changed(_)) => return Ok(()),
            bytes => bytes?,
        };
        let intent: OverwriteIntent =
            codec::decode(&mut &bytes[..]).map_err(|why| failed(why.to_string()))?;
        match intent.lost_draft(self, folder)? {
            Some(draft) => {
                Err(failed(format!("{draft} has been removed; to keep what is left, remove {INTENT} too")))
            }
            None => intent.apply(self, folder),
        }
    }
}

impl OverwriteIntent {
    fn lost_draft(&self, file_system: &FileSystem, folder: &Location) -> crate::Result<Option<Location>> {
        for (draft, bucket, name) in &self.new {
            let (draft, target) = (folder.join(draft), folder.join(bucket).join(name));
            if file_system.status(&draft)?.is_none() && file_system.status(&target)?.is_none() {
                return Ok(Some(draft));
            }
        }
        Ok(None)
    }

    /// Several processes may be at it together.
    fn apply(self, file_system: &FileSystem, folder: &Location) -> crate::Result<()> {
        concurrently(self.old, |(path, listed)| match file_system.status(&folder.join(&path))? {
            Some(now) if now.same_version(&listed) => file_system.delete(&now.location),
            _ => Ok(()),
        })?;
        concurrently(self.new, |(draft, bucket, name)| {
            let target = folder.join(&bucket).join(&name);
            file_system.create_folder(&folder.join(&bucket))?;
            match file_system.store(folder)?.publish(&folder.join(&draft), &target) {
                Err(Error::NotFound(_)) if file_system.status(&target)?.is_some() => Ok(()),
                renamed => renamed,
            }
        })?;
        file_system.delete(&folder.join(INTENT))
    }
}
