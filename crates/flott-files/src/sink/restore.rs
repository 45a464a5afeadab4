//! Whether a sink's folder is the one that a checkpoint's job wrote to.

use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use flott_runtime::{EarlierOutput, Endpoint, RestoredCommit, Result};

use super::{PartFormat, PendingFile, SharedSink};
use crate::{Error, Location};

impl<F: PartFormat> SharedSink<F> {
    pub(super) fn endpoint(&self) -> Endpoint {
        let folder = self.folder.resolved();
        let endpoint = Endpoint::at(&folder);
        let Location::Local(path) = folder else { return endpoint };
        // A new folder often gets the inode of the one that was removed, and not every file system knows births.
        let identity = path.metadata().map_or("missing".to_owned(), |found| match found.created() {
            Ok(birth) => format!(
                "the one made at Unix time {:?}",
                birth.duration_since(UNIX_EPOCH).unwrap_or_default()
            ),
            Err(_) => format!("inode {}", found.ino()),
        });
        endpoint.with_fact("the folder", identity)
    }

    /// Other programs may take committed files away, so it is their presence that counts.
    pub(super) fn find_output(&self, restored: &RestoredCommit<'_, PendingFile>) -> Result<EarlierOutput> {
        let Self { file_system, folder, .. } = self;
        // A compacted commit is known by its first file alone.
        let pending = restored.commit.pending.iter().enumerate();
        let pending = pending.filter(|(index, file)| *index == 0 || !file.is_to_be_compacted());
        for file in restored.committed.iter().chain(pending.map(|(_, file)| file)) {
            let (draft, target) = (folder.join(&file.draft), folder.join(&file.bucket).join(&file.name));
            if file_system.status(&target)?.is_some()
                || file_system.status(&draft)?.is_some()
                || file.is_to_be_compacted() && self.has_compacted(folder, file)?
            {
                continue;
            }
            // A folder of an object store is nothing but its files.
            let is_gone = folder.is_in_object_store()
                && match file_system.list(folder) {
                    Err(Error::NotFound(_)) => true,
                    files => files?.is_empty(),
                };
            return Ok(match is_gone {
                true => EarlierOutput::Lost(format!("it has committed files, and {folder} has none")),
                false => EarlierOutput::Unknown,
            });
        }
        Ok(EarlierOutput::Present)
    }
}
