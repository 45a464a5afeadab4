//! Where checkpoints are kept: a local folder here, and object stores through the same trait.

use std::fs::{self, File};
use std::io::{self, ErrorKind as IoKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use flott_io::access::{Purpose, check_path};
use flott_state::{FileSource, MemorySource, Source};

use crate::{Error, Result};

/// Appends to a file that is being uploaded.
pub type WritePieces<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

/// Files by location, with `/` between a folder and a name. Calls may block.
pub trait Storage: Send + Sync {
    /// A file's contents, or `None` if it is absent.
    fn read(&self, location: &str) -> Result<Option<Bytes>>;

    /// Makes a file of these chunks unless one is there, and says whether it did. Of two callers
    /// only one succeeds. The file appears whole or not at all, and is durable on return.
    fn create(&self, location: &str, chunks: &[Bytes]) -> Result<bool>;

    /// A file to read in parts, or `None` if it is absent.
    fn open(&self, location: &str) -> Result<Option<Arc<dyn Source>>> {
        Ok(self.read(location)?.map(|bytes| Arc::new(MemorySource { name: location.to_owned(), bytes }) as _))
    }

    /// Makes a file under a new name, of the pieces that `contents` writes. It is durable on return, and a part of it
    /// may be left after an error.
    fn upload(&self, location: &str, contents: &dyn Fn(&mut WritePieces<'_>) -> Result<()>) -> Result<()> {
        let mut chunks = Vec::new();
        contents(&mut |piece| {
            chunks.push(Bytes::copy_from_slice(piece));
            Ok(())
        })?;
        self.create(location, &chunks).map(drop)
    }

    /// The names of the files and folders right inside a folder. An absent folder has none.
    fn list(&self, folder: &str) -> Result<Vec<String>>;

    /// Removes a file. An absent one is no error.
    fn remove(&self, location: &str) -> Result<()>;

    /// Removes a folder with all that is in it. An absent one is no error.
    fn remove_folder(&self, folder: &str) -> Result<()>;
}

/// The storage that serves `location`.
pub(crate) fn storage_for<'a>(location: &str, remote: Option<&'a dyn Storage>) -> Result<&'a dyn Storage> {
    match allowed_path(location)? {
        Some(_) => Ok(&LocalStorage),
        None => remote.ok_or_else(|| no_storage(location)),
    }
}

/// [`storage_for`], to keep.
pub(crate) fn shared_storage_for(
    location: &str,
    remote: Option<&Arc<dyn Storage>>,
) -> Result<Arc<dyn Storage>> {
    match allowed_path(location)? {
        Some(_) => Ok(Arc::new(LocalStorage)),
        None => remote.cloned().ok_or_else(|| no_storage(location)),
    }
}

fn allowed_path(location: &str) -> Result<Option<PathBuf>> {
    let path = local_path(location);
    path.iter().try_for_each(|path| check_path(path, Purpose::Checkpoint)).map_err(Error::invalid)?;
    Ok(path)
}

fn no_storage(location: &str) -> Error {
    Error::unsupported(format_args!("checkpoints cannot be kept at '{location}'"))
}

/// The path that a plain or `file:` location stands for.
pub(crate) fn local_path(location: &str) -> Option<PathBuf> {
    match location.strip_prefix("file://").or_else(|| location.strip_prefix("file:")) {
        Some(path) => Some(path.into()),
        None => (!location.contains("://") && !location.starts_with("hdfs:/")).then(|| location.into()),
    }
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// The folder beside `folder` that has this name.
pub(crate) fn sibling(folder: &str, name: &str) -> String {
    let folder = folder.trim_end_matches('/');
    let is_link = || local_path(folder).is_some_and(|path| path.is_symlink());
    match folder.rsplit_once('/') {
        Some((parent, last)) if !matches!(last, "." | "..") && !is_link() => join(parent, name),
        _ => format!("{folder}/../{name}"),
    }
}

struct LocalStorage;

impl LocalStorage {
    /// Runs `action` on the location's path. A missing file or folder gives the default.
    fn if_present<T: Default>(
        verb: &str,
        location: &str,
        action: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T> {
        Self::attempt(verb, location, |path| match action(path) {
            Err(why) if matches!(why.kind(), IoKind::NotFound | IoKind::NotADirectory) => Ok(T::default()),
            result => result,
        })
    }

    fn attempt<T>(verb: &str, location: &str, action: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        action(&local_path(location).unwrap_or_else(|| location.into()))
            .map_err(|why| Error::io(format_args!("cannot {verb} {location}"), why))
    }
}

impl Storage for LocalStorage {
    fn read(&self, location: &str) -> Result<Option<Bytes>> {
        Self::if_present("read", location, |path| Ok(Some(fs::read(path)?.into())))
    }

    fn create(&self, location: &str, chunks: &[Bytes]) -> Result<bool> {
        Self::attempt("write", location, |path| {
            let folder = parent_of(path);
            create_folder(folder)?;
            let draft = folder.join(format!(".draft-{}", crate::ids::random_id()));
            let published = write_synced(&draft, chunks).and_then(|()| publish(&draft, path));
            let _ = fs::remove_file(&draft);
            match published {
                Err(why) if why.kind() == IoKind::AlreadyExists => Ok(false),
                published => published.and_then(|()| File::open(folder)?.sync_all()).map(|()| true),
            }
        })
    }

    fn open(&self, location: &str) -> Result<Option<Arc<dyn Source>>> {
        Self::if_present("read", location, |path| {
            let file = File::open(path)?;
            Ok(Some(
                Arc::new(FileSource { name: location.to_owned(), size: file.metadata()?.len(), file }) as _
            ))
        })
    }

    fn upload(&self, location: &str, contents: &dyn Fn(&mut WritePieces<'_>) -> Result<()>) -> Result<()> {
        let create = |path: &Path| create_folder(parent_of(path)).and_then(|()| File::create_new(path));
        let mut file = Self::attempt("write", location, create)?;
        contents(&mut |piece| Self::attempt("write", location, |_| file.write_all(piece)))
            .and_then(|()| {
                Self::attempt("write", location, |path| {
                    file.sync_all().and(File::open(parent_of(path))?.sync_all())
                })
            })
            .inspect_err(|_| drop(self.remove(location)))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        Self::if_present("list", folder, |path| {
            fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        })
    }

    fn remove(&self, location: &str) -> Result<()> {
        Self::if_present("remove", location, |path| {
            fs::remove_file(path)?;
            File::open(parent_of(path))?.sync_all()
        })
    }

    fn remove_folder(&self, folder: &str) -> Result<()> {
        Self::if_present("remove", folder, |path| fs::remove_dir_all(path))
    }
}

fn write_synced(path: &Path, chunks: &[Bytes]) -> io::Result<()> {
    let mut file = io::BufWriter::new(File::create_new(path)?);
    chunks.iter().try_for_each(|chunk| file.write_all(chunk))?;
    file.into_inner()?.sync_all()
}

/// A link fails if its name is taken. Where there are no links, the folder's lock has to do.
fn publish(draft: &Path, path: &Path) -> io::Result<()> {
    match fs::hard_link(draft, path) {
        Err(why)
            if matches!(why.kind(), IoKind::Unsupported | IoKind::PermissionDenied) && !path.exists() =>
        {
            fs::rename(draft, path)
        }
        linked => linked,
    }
}

/// Makes a folder and its parents so that they outlast a power cut.
pub(crate) fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let parent = parent_of(folder);
    if parent != folder {
        create_folder(parent)?;
    }
    match fs::create_dir(folder) {
        Err(why) if why.kind() == IoKind::AlreadyExists && folder.is_dir() => Ok(()),
        created => created.and_then(|()| File::open(parent)?.sync_all()),
    }
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
