//! Puts a host's source on disk, and keeps what is made of it for later runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use flott_runtime::{Error, Result, hash_bytes, lock};
use tempfile::TempDir;

/// Paths and their text.
pub(crate) type Sources = &'static [(&'static str, &'static str)];

/// The [`Sources`] of some files in one of this crate's folders.
macro_rules! sources {
    ($folder:literal: $($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../", $folder, "/", $path)))),*]
    };
}

pub(crate) use sources;

/// Folders under `~/.cache/flott`, or temporary ones where that cannot be written, as in many containers.
#[derive(Default)]
pub(crate) struct SourceCache(Mutex<Option<TempDir>>);

impl SourceCache {
    /// A folder with `sources`, and with what `build` has added. `variant` is whatever else that depends on.
    pub(crate) fn folder(
        &self,
        sources: Sources,
        variant: &str,
        build: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let mut temporary = lock(&self.0);
        if let Some(folder) = &*temporary {
            return Ok(folder.path().to_owned());
        }
        let name = format!("host-{:016x}", hash_bytes(format!("{variant}{sources:?}").as_bytes()));
        let cache = cache_root();
        if let Some(folder) = cache.as_ref().map(|cache| cache.join(&name)).filter(|folder| folder.is_dir()) {
            return Ok(folder);
        }
        let failed = |cause| Error::io("cannot unpack the host for functions", cause);
        let in_cache =
            cache.as_ref().and_then(|cache| fs::create_dir_all(cache).and(TempDir::new_in(cache)).ok());
        let kept = cache.filter(|_| in_cache.is_some()).map(|cache| cache.join(name));
        let draft = in_cache.map_or_else(TempDir::new, Ok).map_err(failed)?;
        for (path, text) in sources {
            let file = draft.path().join(path);
            file.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&file, text))
                .map_err(failed)?;
        }
        build(draft.path())?;
        let Some(kept) = kept else { return Ok(temporary.insert(draft).path().to_owned()) };
        // Another process may have been quicker.
        match fs::rename(draft.path(), &kept) {
            Err(cause) if !kept.is_dir() => Err(failed(cause)),
            _ => Ok(kept),
        }
    }
}

fn cache_root() -> Option<PathBuf> {
    let given = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(given.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("flott"))
}
