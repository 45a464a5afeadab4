//! The files that patterns such as `logs/**/*.csv` select.
//!
//! Only the folders that a pattern can lead into are listed. As in a shell, a wildcard matches no hidden name.

use glob::Pattern;

use super::{FileStatus, FileSystem, is_hidden};
use crate::{Error, Location, Result};

/// The option of a `filesystem` table that has such patterns, one on each line, from its `path`.
pub const GLOBS: &str = "source.path.globs";

/// Links can lead in a circle.
const MAX_DEPTH: usize = 100;

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

fn real_location(location: &Location) -> Location {
    match location {
        Location::Local(path) => path.canonicalize().map_or_else(|_| location.clone(), Location::Local),
        Location::Remote { .. } => location.clone(),
    }
}

impl FileSystem {
    /// The folder that all of `paths` lie in, and their patterns from there; `None` for one plain path.
    ///
    /// A path that exists as it is written is no pattern.
    pub fn split_globs(&self, paths: &[String]) -> Result<Option<(Location, String)>> {
        let mut parts = Vec::new();
        for path in paths {
            let whole = Location::parse(path)?;
            let is_plain =
                !has_wildcard(path) || self.status(&whole)?.is_some() || !self.names(&whole)?.is_empty();
            if is_plain && paths.len() == 1 {
                return Ok(None);
            }
            let mut ancestors = std::iter::successors(whole.parent(), Location::parent);
            let folder = ancestors.find(|folder| is_plain || !has_wildcard(&folder.to_string()));
            let folder = folder.ok_or_else(|| Error::Invalid(format!("'{path}' lies in no folder")))?;
            let rest = whole.relative_to(&folder).unwrap_or_default();
            let rest = if is_plain { Pattern::escape(rest) } else { rest.to_owned() };
            let is_here = folder.to_string().is_empty();
            parts.push((if is_here { Location::parse(".")? } else { folder }.resolved(), rest));
        }
        let mut ancestors =
            std::iter::successors(parts.first().map(|(folder, _)| folder.clone()), Location::parent);
        let root = ancestors.find(|root| parts.iter().all(|(folder, _)| folder.lies_in(root)));
        let root = root.ok_or_else(|| {
            Error::Invalid("the files of a list must be on one file system or in one bucket".into())
        })?;
        let pattern =
            |(folder, rest): &(Location, String)| match folder.relative_to(&root).unwrap_or_default() {
                "" => rest.clone(),
                way => format!("{}/{rest}", Pattern::escape(way)),
            };
        let patterns = parts.iter().map(pattern).collect::<Vec<_>>().join("\n");
        Ok(Some((root, patterns)))
    }

    /// The files that match, and those in the folders that do, each once and in the order of their paths.
    ///
    /// Unless `root` is `watched`, each pattern must match something.
    pub fn list_globs(&self, root: &Location, patterns: &str, watched: bool) -> Result<Vec<FileStatus>> {
        let mut files = Vec::new();
        for pattern in patterns.lines() {
            let (before, parts) =
                (files.len(), Vec::from_iter(pattern.split('/').filter(|part| !part.is_empty())));
            self.expand(root, &parts, 0, &mut files)?;
            if files.len() == before && !watched {
                return Err(Error::Invalid(format!("no file matches {}", root.join(pattern))));
            }
        }
        // Of the paths that links give a file, its own is kept, since its folders may name its partition.
        let mut files = Vec::from_iter(files.into_iter().map(|file| (real_location(&file.location), file)));
        files
            .sort_by_cached_key(|(real, file)| (real.clone(), *real != file.location, file.location.clone()));
        files.dedup_by(|(a, _), (b, _)| a == b);
        let mut files = Vec::from_iter(files.into_iter().map(|(_, file)| file));
        files.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(files)
    }

    fn expand(
        &self,
        place: &Location,
        parts: &[&str],
        depth: usize,
        files: &mut Vec<FileStatus>,
    ) -> Result<()> {
        let [part, rest @ ..] = parts else { return self.list(place).map(|found| files.extend(found)) };
        if depth > MAX_DEPTH {
            return Err(Error::Invalid(format!("{place} lies more than {MAX_DEPTH} folders deep")));
        } else if self.status(place)?.is_some() {
            return Ok(());
        }
        let is_any_depth = *part == "**";
        if is_any_depth {
            self.expand(place, rest, depth, files)?;
        }
        let pattern = Pattern::new(if is_any_depth { "*" } else { part });
        let pattern =
            pattern.map_err(|cause| Error::Invalid(format!("'{part}' is no pattern: {}", cause.msg)))?;
        for name in self.names(place)? {
            if pattern.matches(&name) && (!is_hidden(&name) || is_hidden(part)) {
                self.expand(&place.join(&name), if is_any_depth { parts } else { rest }, depth + 1, files)?;
            }
        }
        Ok(())
    }
}
