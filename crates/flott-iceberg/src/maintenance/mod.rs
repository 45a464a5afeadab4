//! Keeping a table small and quick, beside writers that go on.

mod compact;
mod edit;
mod expire;
mod lineage;
mod orphans;

use std::collections::{BTreeMap, HashSet};

use flott_runtime::{Error, Result};
use iceberg::spec::{ManifestFile, SnapshotRef};

pub(crate) use self::compact::compact;
pub(crate) use self::edit::IcebergEditor;
pub(crate) use self::expire::expire;
pub(crate) use self::orphans::remove_orphans;
use crate::Table;
use crate::commit::manifest;

const DAY_MILLIS: i64 = 86_400_000;

/// The manifests of some snapshots, by path.
fn manifests_of<'a>(
    table: &Table,
    snapshots: impl IntoIterator<Item = &'a SnapshotRef>,
) -> Result<BTreeMap<String, ManifestFile>> {
    let mut manifests = BTreeMap::new();
    for snapshot in snapshots {
        manifests.extend(
            manifest::list(table, snapshot)?
                .into_iter()
                .map(|manifest| (manifest.manifest_path.clone(), manifest)),
        );
    }
    Ok(manifests)
}

/// The paths of some manifests and of the files that they hold.
fn paths_in(table: &Table, manifests: impl IntoIterator<Item = ManifestFile>) -> Result<HashSet<String>> {
    let mut paths = HashSet::new();
    for manifest in manifests {
        paths.extend(manifest::live_files(table, &manifest)?.into_iter().map(|live| live.file.path));
        paths.insert(manifest.manifest_path);
    }
    Ok(paths)
}

/// The paths of every file that this version of a table needs or remembers.
fn all_paths(table: &Table) -> Result<HashSet<String>> {
    let metadata = &table.metadata;
    let mut paths = paths_in(table, manifests_of(table, metadata.snapshots())?.into_values())?;
    paths.extend(metadata.snapshots().map(|snapshot| snapshot.manifest_list().to_owned()));
    paths.extend(metadata.statistics_iter().map(|file| file.statistics_path.clone()));
    paths.extend(metadata.partition_statistics_iter().map(|file| file.statistics_path.clone()));
    paths.extend(metadata.metadata_log().iter().map(|entry| entry.metadata_file.clone()));
    paths.insert(table.metadata_location.clone());
    Ok(paths)
}

/// Whether no other table shares them.
pub(crate) fn owns_its_files(table: &Table) -> Result<bool> {
    Ok(table.property("gc.enabled")?.unwrap_or(true))
}

fn check_may_delete(table: &Table) -> Result<()> {
    table.check_writable()?;
    if !owns_its_files(table)? {
        return Err(Error::invalid(format_args!(
            "{} has 'gc.enabled' = 'false': other tables may share its files",
            table.name
        )));
    }
    Ok(())
}

/// Removes the files of a table that was dropped, unless other tables may share them.
pub(crate) fn purge(table: &Table) -> Result<()> {
    if check_may_delete(table).is_err() {
        return Ok(());
    }
    let purged =
        all_paths(table).and_then(|paths| paths.iter().try_for_each(|path| table.storage.delete(path)));
    purged.map_err(|error| error.context("the table was dropped, but not all of its files were removed"))
}
