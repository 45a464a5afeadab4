use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use bytes::Bytes;

use super::{FileStatus, OutputFile, Store};
use crate::inode::{file_id, followed_file_id, nanos};
use crate::{Error, Location, Result};

pub(super) struct Local;

impl Store for Local {
    fn status(&self, location: &Location) -> Result<Option<FileStatus>> {
        match fs::metadata(path(location)) {
            Ok(metadata) if metadata.is_dir() => Ok(None),
            Ok(metadata) => file_status(location.clone(), &metadata).map(Some),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::io("read", location, cause)),
        }
    }

    fn walk(&self, folder: &Location, accept: &dyn Fn(&str) -> bool) -> Result<Vec<FileStatus>> {
        fs::metadata(path(folder)).map_err(failed("list", folder))?;
        let mut files = Vec::new();
        let mut folders = vec![path(folder).to_owned()];
        while let Some(folder) = folders.pop() {
            let location = Location::from(folder.as_path());
            let entries = match fs::read_dir(&folder) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                entries => entries.map_err(failed("list", &location))?,
            };
            for entry in entries {
                let entry = entry.map_err(failed("list", &location))?;
                if !accept(&entry.file_name().to_string_lossy()) {
                    continue;
                }
                let found = entry.path();
                let location = Location::from(found.as_path());
                // This follows links, and the system refuses a circle of them after a few rounds.
                match fs::metadata(&found) {
                    Ok(metadata) if metadata.is_dir() => folders.push(found),
                    Ok(metadata) => files.push(file_status(location, &metadata)?),
                    // Another program has moved it meanwhile.
                    Err(cause) if cause.kind() == ErrorKind::NotFound && !found.is_symlink() => {}
                    Err(cause) => return Err(Error::io("list", &location, cause)),
                }
            }
        }
        Ok(files)
    }

    fn names(&self, folder: &Location) -> Result<Vec<String>> {
        let names = fs::read_dir(path(folder)).and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        });
        match names {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            names => names.map_err(failed("list", folder)),
        }
    }

    fn open(&self, listed: &FileStatus, offset: u64, end: u64) -> Result<Box<dyn Read + Send>> {
        let location = &listed.location;
        let mut file = File::open(path(location)).map_err(failed("open", location))?;
        let metadata = file.metadata().map_err(failed("open", location))?;
        let now = file_status(location.clone(), &metadata)?;
        // A log may grow while a job reads it: the job sees the length that was listed.
        match followed_file_id(listed) {
            _ if now.same_version(listed) => {}
            // It was rotated, and a restart will find it under its new name.
            Some(id) if id != file_id(&metadata) => return Err(Error::NotFound(location.clone())),
            Some(_) if now.size >= listed.size => {}
            None if now.size > listed.size => {}
            _ => return Err(Error::Changed(location.clone())),
        }
        file.seek(SeekFrom::Start(offset)).map_err(failed("read", location))?;
        Ok(Box::new(file.take(end - offset)))
    }

    fn create(&self, location: &Location) -> Result<Box<dyn OutputFile>> {
        let file = create_folders(parent(path(location))).and_then(|()| File::create(path(location)));
        file.map_err(|cause| Error::io("create", location, cause))?;
        Ok(Box::new(LocalOutput(location.clone())))
    }

    fn put_if_absent(&self, location: &Location, chunks: &[Bytes]) -> Result<bool> {
        let folder = parent(path(location));
        let draft = super::draft_of(location);
        let mut file = self.create(&draft)?;
        let linked =
            chunks.iter().try_for_each(|chunk| file.write(chunk)).and_then(|()| file.finish()).and_then(
                |()| match fs::hard_link(path(&draft), path(location)).and_then(|()| sync_folder(folder)) {
                    Ok(()) => Ok(true),
                    Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
                    Err(cause) => Err(Error::io("create", location, cause)),
                },
            );
        self.delete(&draft)?;
        linked
    }

    fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        fs::rename(path(from), path(to)).map_err(failed("rename", from))?;
        sync_folder(parent(path(to))).map_err(failed("sync the folder of", to))
    }

    fn delete(&self, location: &Location) -> Result<()> {
        match fs::remove_file(path(location)).and_then(|()| sync_folder(parent(path(location)))) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::io("delete", location, cause)),
            _ => Ok(()),
        }
    }

    fn create_folder(&self, folder: &Location) -> Result<()> {
        create_folders(path(folder)).map_err(|cause| Error::io("create the folder", folder, cause))
    }

    fn delete_folder(&self, folder: &Location) -> Result<()> {
        match fs::remove_dir_all(path(folder)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::io("remove", folder, cause)),
            _ => Ok(()),
        }
    }
}

/// Opens its file for each write, so that a sink with many buckets does not run out of descriptors.
struct LocalOutput(Location);

impl LocalOutput {
    fn with_file(&self, action: impl FnOnce(File) -> io::Result<()>) -> Result<()> {
        File::options().append(true).open(path(&self.0)).and_then(action).map_err(failed("write", &self.0))
    }
}

impl OutputFile for LocalOutput {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.with_file(|mut file| file.write_all(bytes))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.with_file(|file| file.sync_all().and_then(|()| sync_folder(parent(path(&self.0)))))
    }
}

fn path(location: &Location) -> &Path {
    match location {
        Location::Local(path) => path,
        Location::Remote { .. } => unreachable!("the file system picks the store by the location"),
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn failed(action: &'static str, location: &Location) -> impl Fn(io::Error) -> Error {
    move |cause| match cause.kind() {
        ErrorKind::NotFound => Error::NotFound(location.clone()),
        _ => Error::io(action, location, cause),
    }
}

fn file_status(location: Location, metadata: &Metadata) -> Result<FileStatus> {
    if !metadata.is_file() {
        return Err(Error::io("read", &location, "it is a pipe or a device, not a regular file"));
    }
    if path(&location).to_str().is_none() {
        return Err(Error::io("read", &location, "its path is not valid UTF-8"));
    }
    let modified = nanos(metadata.modified().map_err(failed("read", &location))?);
    Ok(FileStatus { location, size: metadata.len(), modified, e_tag: None })
}

/// Like [`fs::create_dir_all`], but each new folder is synced into its parent.
fn create_folders(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    if parent(folder) != folder {
        create_folders(parent(folder))?;
    }
    match fs::create_dir(folder) {
        Err(cause) if !folder.is_dir() => Err(cause),
        _ => sync_folder(parent(folder)),
    }
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
