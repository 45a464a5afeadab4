use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Where a file or a folder is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub enum Location {
    /// On a file system of this machine.
    Local(PathBuf),
    /// On HDFS or in an object store.
    Remote {
        /// The scheme, and the cluster or the bucket, as in `s3://logs`.
        root: String,
        /// The path from there, with no slash at either end.
        key: String,
    },
}

/// A location in a checkpoint, in a layout that further kinds of store will not change.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// Empty, or a scheme and a bucket.
    root: String,
    path: PathBuf,
}

impl From<Location> for Stored {
    fn from(location: Location) -> Self {
        match location {
            Location::Local(path) => Self { root: String::new(), path },
            Location::Remote { root, key } => Self { root, path: key.into() },
        }
    }
}

impl From<Stored> for Location {
    fn from(Stored { root, path }: Stored) -> Self {
        if root.is_empty() {
            Self::Local(path)
        } else {
            Self::Remote { root, key: path.display().to_string() }
        }
    }
}

impl Location {
    /// Reads a plain path, a `file:` path, or the address of a file on HDFS or in an object store.
    ///
    /// As in Flink, the text after the scheme is taken literally: `%20` is three characters.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |why: &str| Err(Error::Invalid(format!("cannot use the path '{text}': {why}")));
        if text.is_empty() {
            return invalid("it is empty");
        }
        if let Some(rest) = text.strip_prefix("file:") {
            let path = rest.strip_prefix("//localhost/").map(|path| format!("/{path}"));
            return match (path, rest.strip_prefix("//")) {
                (Some(path), _) => Ok(Self::Local(path.into())),
                (None, Some(path)) if path.starts_with('/') => Ok(Self::Local(path.into())),
                (None, Some(_)) => invalid("an absolute path starts with file:/// (three slashes)"),
                (None, None) => Ok(Self::Local(rest.into())),
            };
        }
        // Hadoop writes a path of the default cluster with one slash.
        let short =
            text.strip_prefix("hdfs:").filter(|path| path.starts_with('/') && !path.starts_with("//"));
        let address = short.map(|path| ("hdfs", path)).or(text.split_once("://"));
        let Some((scheme, rest)) = address.filter(|(scheme, _)| !scheme.contains('/')) else {
            return Ok(Self::Local(text.into()));
        };
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name = |name: &str, more: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|ch| ch.is_ascii_alphanumeric() || "._-".contains(ch) || more.contains(ch))
        };
        let in_account =
            authority.split_once('@').is_some_and(|(name, host)| is_name(name, "$") && is_name(host, ""));
        let (scheme, is_valid, form) = match scheme {
            "s3" | "s3a" | "s3p" => ("s3", is_name(authority, ""), "BUCKET/KEY"),
            "gs" => ("gs", is_name(authority, ""), "BUCKET/KEY"),
            "abfs" | "abfss" => ("abfss", in_account, "CONTAINER@ACCOUNT.dfs.core.windows.net/PATH"),
            "wasb" | "wasbs" => ("wasbs", in_account, "CONTAINER@ACCOUNT.blob.core.windows.net/PATH"),
            "hdfs" => ("hdfs", authority.is_empty() || is_name(authority, ":[]"), "NAME-SERVICE/PATH"),
            _ => {
                return invalid(&format!(
                    "the scheme '{scheme}' is not supported; use a local path, file:, hdfs:, s3:, abfs:, wasb: or gs:"
                ));
            }
        };
        if !is_valid {
            return invalid(&format!("it must have the form {scheme}://{form}"));
        }
        let key = match scheme {
            "s3" => key.trim_matches('/').to_owned(),
            _ => Vec::from_iter(key.split('/').filter(|name| !matches!(*name, "" | "."))).join("/"),
        };
        Ok(Self::Remote { root: format!("{scheme}://{authority}"), key })
    }

    /// The location of `relative`, one name or several with slashes between them, in this folder.
    pub fn join(&self, relative: &str) -> Self {
        match self {
            _ if relative.is_empty() => self.clone(),
            Self::Local(path) => Self::Local(path.join(relative)),
            Self::Remote { root, key } => {
                let key = if key.is_empty() { relative.to_owned() } else { format!("{key}/{relative}") };
                Self::Remote { root: root.clone(), key }
            }
        }
    }

    /// The names of the folders on the way to this location, and last its own.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.as_path().components().filter_map(|part| match part {
            Component::Normal(name) => name.to_str(),
            _ => None,
        })
    }

    /// The last of [`names`](Self::names).
    pub fn name(&self) -> &str {
        self.names().next_back().unwrap_or_default()
    }

    /// The way from `folder` to this location, if it lies there.
    pub fn relative_to(&self, folder: &Self) -> Option<&str> {
        self.as_path().strip_prefix(folder.as_path()).ok()?.to_str()
    }

    /// The folder that it lies in, by its spelling.
    pub fn parent(&self) -> Option<Self> {
        let parent = self.as_path().parent()?;
        Some(match self {
            Self::Local(_) => Self::Local(parent.to_owned()),
            Self::Remote { root, .. } => {
                Self::Remote { root: root.clone(), key: parent.display().to_string() }
            }
        })
    }

    /// Whether it is `root` or lies below it, by their spelling.
    pub(crate) fn lies_in(&self, root: &Self) -> bool {
        self.store() == root.store() && self.as_path().starts_with(root.as_path())
    }

    /// The path from the root of the file system or of the bucket.
    pub fn absolute_path(&self) -> Result<String> {
        match self {
            Self::Local(path) => match std::path::absolute(path) {
                Ok(path) => Ok(path.display().to_string()),
                Err(cause) => Err(Error::io("resolve", self, cause)),
            },
            Self::Remote { key, .. } => Ok(format!("/{key}")),
        }
    }

    /// The one spelling of this place: absolute, with links followed as far as the path exists.
    pub fn resolved(&self) -> Self {
        let Self::Local(path) = self else { return self.clone() };
        let mut resolved = PathBuf::new();
        for part in std::path::absolute(path).unwrap_or_else(|_| path.clone()).components() {
            if part == Component::ParentDir {
                resolved.pop();
            } else {
                resolved.push(part);
                resolved = resolved.canonicalize().unwrap_or(resolved);
            }
        }
        Self::Local(resolved)
    }

    /// Whether reaching it takes a network round trip.
    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Remote { .. })
    }

    /// Whether a folder here is nothing but its files.
    pub fn is_in_object_store(&self) -> bool {
        self.is_remote() && !self.is_on_hdfs()
    }

    pub(crate) fn is_on_hdfs(&self) -> bool {
        self.store().is_some_and(|(scheme, _)| scheme == "hdfs")
    }

    /// The scheme, and the cluster or the bucket.
    pub(crate) fn store(&self) -> Option<(&str, &str)> {
        let Self::Remote { root, .. } = self else { return None };
        root.split_once("://")
    }

    /// Its path in its store.
    #[cfg(feature = "remote")]
    pub(crate) fn key(&self) -> &str {
        self.as_path().to_str().unwrap_or_default()
    }

    fn as_path(&self) -> &Path {
        match self {
            Self::Local(path) => path,
            Self::Remote { key, .. } => Path::new(key),
        }
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        Self::Local(path.to_owned())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(out),
            Self::Remote { root, key } => write!(out, "{root}/{key}"),
        }
    }
}
