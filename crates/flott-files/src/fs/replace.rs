//! A file that takes another's place whole, or not at all.

use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use super::{FileSystem, OutputFile};
use crate::{Error, Location, Result};

/// As many links in a row as Linux follows.
const MAX_LINKS: usize = 40;
const ONLY_OWNER: u32 = 0o600;

/// It is written under a hidden name, and leaves nothing behind unless it is finished.
///
/// A local file keeps its permissions, and a link still leads to it.
pub struct Replacement {
    file_system: FileSystem,
    target: Location,
    replaced: Option<Metadata>,
    partial: Location,
    open: Option<Box<dyn OutputFile>>,
}

impl Replacement {
    /// Fails if something other than a file is at `location`.
    pub fn check(location: &Location) -> Result<()> {
        find(location).map(drop)
    }

    /// Starts the file that is to be at `location`.
    pub fn start(file_system: &FileSystem, location: &Location) -> Result<Self> {
        let (target, replaced) = find(location)?;
        let folder = target.parent().unwrap_or_else(|| target.clone());
        let partial = folder.join(&format!(".flott-{}", uuid::Uuid::new_v4()));
        let open = Some(file_system.create(&partial)?);
        let replacement = Self { file_system: file_system.clone(), target, replaced, partial, open };
        replacement.permit(|_| Permissions::from_mode(ONLY_OWNER))?;
        Ok(replacement)
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.open.as_mut().map_or(Ok(()), |file| file.write(bytes))
    }

    /// Puts the file in its place.
    pub fn finish(mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), |file| file.finish())?;
        if let (Location::Local(path), Some(old)) = (&self.partial, &self.replaced) {
            // Only root may give a file away, and others only to their own groups.
            let _ =
                chown(path, Some(old.uid()), Some(old.gid())).or_else(|_| chown(path, None, Some(old.gid())));
        }
        self.permit(Metadata::permissions)?;
        self.file_system.rename(&self.partial, &self.target)
    }

    fn permit(&self, permissions: impl FnOnce(&Metadata) -> Permissions) -> Result<()> {
        let (Location::Local(path), Some(old)) = (&self.partial, &self.replaced) else { return Ok(()) };
        fs::set_permissions(path, permissions(old))
            .map_err(|cause| Error::io("keep the permissions of", &self.target, cause))
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        self.open = None;
        // What stays is hidden from every reader.
        let _ = self.file_system.delete(&self.partial);
    }
}

/// Where links lead from `location`, and the file that is there.
fn find(location: &Location) -> Result<(Location, Option<Metadata>)> {
    let Location::Local(path) = location else { return Ok((location.clone(), None)) };
    let replaced = match fs::metadata(path) {
        Ok(found) if found.is_file() => Some(found),
        Ok(found) => {
            let kind = if found.is_dir() { "a folder" } else { "a pipe or a device" };
            return Err(Error::Invalid(format!("{location} is {kind}, and only a file can be replaced")));
        }
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => None,
        Err(cause) => return Err(Error::io("write", location, cause)),
    };
    let way = std::iter::successors(Some(path.clone()), |link| {
        Some(link.parent()?.join(fs::read_link(link).ok()?))
    });
    Ok((way.take(MAX_LINKS + 1).last().map_or_else(|| location.clone(), Location::Local), replaced))
}
