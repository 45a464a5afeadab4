//! Tells another spelling of a source's path from another place.

use std::collections::BTreeSet;
use std::iter::successors;
use std::path::Path;

use flott_runtime::{Error, ErrorKind, Result};

use crate::Location;

/// One of a source's paths.
#[derive(Clone, Debug)]
pub(super) struct Root {
    pub(super) spelled: Location,
    pub(super) resolved: String,
}

impl Root {
    pub(super) fn all(paths: &[Location]) -> Vec<Self> {
        paths
            .iter()
            .map(|path| Self { spelled: path.clone(), resolved: path.resolved().to_string() })
            .collect()
    }

    /// Whether `path`, which an old checkpoint has without its working directory, names this root.
    fn was_spelled(&self, path: &Location) -> bool {
        let ends_like = |root: &Location| {
            let mut names = root.names().rev();
            path.names().rev().all(|name| names.next() == Some(name))
        };
        let is_from_elsewhere = match path {
            Location::Local(path) if path.as_os_str().is_empty() => return false,
            Location::Local(path) => path.is_relative() && (path.file_name().is_none() || !path.exists()),
            Location::Remote { .. } => false,
        };
        path.resolved().to_string() == self.resolved
            || is_from_elsewhere && (ends_like(&self.spelled) || ends_like(&self.spelled.resolved()))
    }
}

pub(super) fn describe(roots: &[Root]) -> String {
    let places: BTreeSet<_> = roots.iter().map(|root| root.resolved.as_str()).collect();
    Vec::from_iter(places).join(", ")
}

/// Pairs of an old and a new spelling of the same root.
pub(super) struct Respelling(Vec<(Location, Location)>);

impl Respelling {
    /// From the roots of a checkpoint, or failing those from its files, to the present ones. If they `may_change`,
    /// roots may be gained or lost, but not both, as that is what a move looks like.
    pub(super) fn between<'a>(
        then: &[Root],
        files: impl Iterator<Item = &'a Location>,
        now: &[Root],
        may_change: bool,
    ) -> Result<Self> {
        if then.is_empty() {
            return Self::guess(files, now);
        }
        // A relative path may have moved with the working directory. The runtime judges that by the endpoint; with
        // none, the old place must be gone.
        let is_same = |old: &Root, new: &Root| {
            let is_relative = matches!(&old.spelled, Location::Local(path) if path.is_relative());
            old.resolved == new.resolved
                || is_relative
                    && old.spelled == new.spelled
                    && !(may_change && Path::new(&old.resolved).exists())
        };
        let pairs = then.iter().filter_map(|old| {
            Some((old.spelled.clone(), now.iter().find(|new| is_same(old, new))?.spelled.clone()))
        });
        let pairs: Vec<_> = pairs.collect();
        let lost = pairs.len() < then.len();
        let gained = now.iter().any(|new| !then.iter().any(|old| is_same(old, new)));
        if lost && gained || !may_change && (lost || gained) {
            return Err(moved(&describe(then), now));
        }
        Ok(Self(pairs))
    }

    fn guess<'a>(files: impl Iterator<Item = &'a Location>, now: &[Root]) -> Result<Self> {
        let mut pairs: Vec<_> = now.iter().map(|root| (root.spelled.clone(), root.spelled.clone())).collect();
        for file in files {
            if !pairs.iter().any(|(old, _)| file.lies_in(old)) {
                let pair = successors(Some(file.clone()), Location::parent).find_map(|old| {
                    let root = now.iter().find(|root| root.was_spelled(&old))?;
                    Some((old, root.spelled.clone()))
                });
                pairs.push(pair.ok_or_else(|| moved(&file.to_string(), now))?);
            }
        }
        Ok(Self(pairs))
    }

    /// To a number and a name for each root, which outlast a move of the folder that holds it.
    pub(super) fn placeless(roots: &[Root]) -> Self {
        let pairs = roots.iter().enumerate().map(|(number, root)| {
            let name = root.resolved.rsplit('/').next().unwrap_or_default();
            (root.spelled.clone(), Location::Local(format!("{number} {name}").into()))
        });
        Self(pairs.collect())
    }

    pub(super) fn apply(&self, location: &Location) -> Location {
        let mut roots = self.0.iter().filter(|(old, new)| old != new && location.lies_in(old));
        let respelled = roots.find_map(|(old, new)| Some(new.join(location.relative_to(old)?)));
        respelled.unwrap_or_else(|| location.clone())
    }
}

fn moved(then: &str, now: &[Root]) -> Error {
    Error::new(
        ErrorKind::Checkpoint,
        format_args!(
            "the job has been reading {then}, and its path now leads to {}; give it the place that it had, or start \
         over with --fresh",
            describe(now)
        ),
    )
}
