//! The catalog that is only folders: `WAREHOUSE/DATABASE/TABLE/metadata/vN.metadata.json`.
//!
//! A commit creates the next version's file only if it is absent, which is atomic on disk and on S3.

use flott_files::Location;
use flott_runtime::{Error, ErrorKind, Result};
use flott_table::catalog::TablePath;
use iceberg::TableUpdate;
use itertools::Itertools;

use super::{Catalog, NewTable, Warehouse, metadata_file, no_such_table};
use crate::Table;
use crate::maintenance::{owns_its_files, purge};
use crate::storage::Storage;

/// S3 has no empty folders, so this file stands for a database without tables.
const DATABASE_MARKER: &str = ".database";
const VERSION_HINT: &str = "metadata/version-hint.text";

pub(super) struct Hadoop {
    warehouse: Warehouse,
    storage: Storage,
}

impl Hadoop {
    pub(super) fn new(warehouse: Warehouse, storage: Storage) -> Self {
        Self { warehouse, storage }
    }

    fn folders_in(&self, folder: &str) -> Result<Vec<(String, Location)>> {
        let folder = Location::parse(folder)?;
        let mut folders = Vec::new();
        for name in self.storage.file_system.names(&folder)? {
            let location = folder.join(&name);
            if self.storage.file_system.status(&location)?.is_none() {
                folders.push((name, location));
            }
        }
        Ok(folders)
    }

    fn holds_a_file(&self, folder: &Location) -> Result<bool> {
        for name in self.storage.file_system.names(folder)? {
            let entry = folder.join(&name);
            if self.storage.file_system.status(&entry)?.is_some() || self.holds_a_file(&entry)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Follows the hint, which may lag. Listing takes a request for every few hundred commits that a table has had.
    fn current_file(&self, table: &Location) -> Result<Option<Location>> {
        let hint = self.storage.read_at(&table.join(VERSION_HINT)).ok();
        let hinted = hint.and_then(|hint| str::from_utf8(&hint).ok()?.trim().parse::<u32>().ok());
        let mut current = None;
        for version in hinted.into_iter().flat_map(|hinted| u64::from(hinted)..) {
            let Some(file) = file_of_version(&self.storage, table, version)? else { break };
            current = Some(file);
        }
        current.map_or_else(|| metadata_file::newest(&self.storage, table), |file| Ok(Some(file)))
    }
}

fn file_of_version(storage: &Storage, table: &Location, version: u64) -> Result<Option<Location>> {
    for extension in [metadata_file::PLAIN, metadata_file::GZIPPED] {
        let file = table.join(&format!("metadata/v{version}{extension}"));
        if storage.file_system.status(&file)?.is_some() {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// Readers probe onward from the hint or list the folder, so a failure here loses nothing.
fn write_hint(storage: &Storage, table: &Location, version: u64) {
    let (files, hint) = (&storage.file_system, table.join(VERSION_HINT));
    let draft = if hint.is_in_object_store() {
        hint.clone()
    } else {
        table.join(&format!("metadata/.{}", uuid::Uuid::new_v4()))
    };
    let written = files
        .create(&draft)
        .and_then(|mut file| file.write(version.to_string().as_bytes()).and_then(|()| file.finish()));
    if written.is_ok() && draft != hint {
        // Hadoop's local file system would check the new hint against the checksum of the old one.
        let _ = files
            .delete(&table.join("metadata/.version-hint.text.crc"))
            .and_then(|()| files.rename(&draft, &hint));
    }
}

/// Commits to a table that was loaded from its folder.
pub(crate) fn commit(base: &Table, updates: &[TableUpdate]) -> Result<bool> {
    let (files, previous) = (&base.storage.file_system, Location::parse(&base.metadata_location)?);
    let Some(version) =
        metadata_file::version_of(previous.name()).filter(|_| previous.name().starts_with('v'))
    else {
        return Err(Error::invalid(format_args!(
            "{} belongs to a catalog, and can be changed only through it",
            base.name
        )));
    };
    let folder = base.storage.locate(base.metadata.location())?;
    let recorded = format!("{}/metadata/{}", base.metadata.location(), previous.name());
    let next = metadata_file::updated(&base.metadata, Some(recorded), updates)?;
    // Rivals must aim at the same name, so the codec is that of the version which they share.
    let (extension, bytes) = metadata_file::encode(&next.metadata, &base.metadata)?;
    let file = folder.join(&format!("metadata/v{}{extension}", version + 1));
    if file_of_version(&base.storage, &folder, version + 1)?.is_some()
        || !files.put_if_absent(&file, &bytes)?
    {
        return Ok(false);
    }
    if files.status(&previous)?.is_none() {
        // The name may have been free because old versions are deleted, or because the table was dropped.
        files.delete(&file)?;
        return Err(Error::new(ErrorKind::Io, format_args!("{previous} was removed during the commit")));
    }
    write_hint(&base.storage, &folder, version + 1);
    metadata_file::delete_expired(&base.storage, &next);
    Ok(true)
}

impl Catalog for Hadoop {
    fn databases(&self) -> Result<Vec<String>> {
        let mut databases = Vec::new();
        for (name, folder) in self.folders_in(&self.warehouse.0)? {
            // Some S3 servers go on listing a folder for a while after its last file has gone.
            if !folder.is_in_object_store() || self.holds_a_file(&folder)? {
                databases.push(name);
            }
        }
        Ok(databases)
    }

    fn create_database(&self, database: &str) -> Result<()> {
        let (files, folder) =
            (&self.storage.file_system, Location::parse(&self.warehouse.database(database)?)?);
        Ok(if folder.is_in_object_store() {
            files.touch(&folder.join(DATABASE_MARKER))
        } else {
            files.create_folder(&folder)
        }?)
    }

    fn drop_database(&self, database: &str) -> Result<()> {
        let folder = Location::parse(&self.warehouse.database(database)?)?;
        let files = self.storage.file_system.list_all(&folder)?;
        match files.iter().find(|file| file.location.name() != DATABASE_MARKER) {
            Some(file) => Err(Error::invalid(format_args!(
                "the database `{database}` is not empty: it has {}",
                file.location
            ))),
            None => self.storage.delete_folder(&folder),
        }
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        let mut tables = Vec::new();
        for (name, folder) in self.folders_in(&self.warehouse.database(database)?)? {
            tables.extend(self.current_file(&folder)?.map(|_| name));
        }
        Ok(tables)
    }

    fn load(&self, path: &TablePath) -> Result<Option<Table>> {
        let file = self.current_file(&Location::parse(&self.warehouse.table(path)?)?)?;
        file.map(|file| Table::in_folder(path.to_string(), &self.storage, &file)).transpose()
    }

    fn create(&self, path: &TablePath, table: &NewTable) -> Result<bool> {
        let location = self.warehouse.table(path)?;
        if table.location.as_ref().is_some_and(|wanted| *wanted != location) {
            return Err(Error::invalid(format_args!(
                "a hadoop catalog takes no 'location': the table belongs in {location}"
            )));
        }
        let (folder, metadata) = (Location::parse(&location)?, table.metadata(location)?);
        let (extension, bytes) = metadata_file::encode(&metadata, &metadata)?;
        let created = self.current_file(&folder)?.is_none()
            && self
                .storage
                .file_system
                .put_if_absent(&folder.join(&format!("metadata/v1{extension}")), &bytes)?;
        if created {
            write_hint(&self.storage, &folder, 1);
        }
        Ok(created)
    }

    fn drop_table(&self, path: &TablePath) -> Result<()> {
        let (files, folder) = (&self.storage.file_system, Location::parse(&self.warehouse.table(path)?)?);
        let (table, metadata) =
            (self.load(path)?.ok_or_else(|| no_such_table(path))?, folder.join("metadata"));
        let (names, keeps_files) = (files.names(&metadata)?, !owns_its_files(&table).unwrap_or(false));
        if keeps_files {
            let kept = metadata.join(&format!("{}{}.json", metadata_file::DROPPED, table.metadata.uuid()));
            files
                .put_if_absent(&kept, &self.storage.read_at(&Location::parse(&table.metadata_location)?)?)?;
        }
        // The newest version goes last, so that a drop which fails halfway does not roll the table back.
        let versions = names.iter().filter_map(|name| Some((metadata_file::version_of(name)?, name)));
        files.delete(&folder.join(VERSION_HINT))?;
        versions.sorted().try_for_each(|(_, name)| files.delete(&metadata.join(name)))?;
        if keeps_files {
            return Ok(());
        }
        // An earlier table of this name may have left its files here.
        let is_shared = names.iter().any(|name| name.starts_with(metadata_file::DROPPED));
        let has_files_elsewhere = ["write.data.path", "write.metadata.path"]
            .iter()
            .any(|&key| table.metadata.properties().contains_key(key));
        let purged = if is_shared || has_files_elsewhere { purge(&table) } else { Ok(()) };
        if is_shared { purged } else { self.storage.delete_folder(&folder).and(purged) }
    }

    fn usual_folder(&self, path: &TablePath) -> Result<Option<String>> {
        self.warehouse.table(path).map(Some)
    }

    fn rename(&self, _: &TablePath, _: &TablePath) -> Result<()> {
        Err(Error::invalid("a hadoop catalog cannot rename a table"))
    }

    fn commit(&self, _: &TablePath, base: &Table, updates: &[TableUpdate]) -> Result<bool> {
        commit(base, updates)
    }
}
