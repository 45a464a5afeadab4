//! A table's `*.metadata.json` files.

use std::collections::HashMap;
use std::io::{Read, Write};

use flott_files::Location;
use flott_runtime::{Error, Result};
use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, SnapshotReference, TableMetadata, TableMetadataBuildResult, TableMetadataBuilder,
};
use serde::Deserialize;

use crate::error::Context;
pub(crate) use crate::read::document::parse;
use crate::read::document::{check_defaults, to_json};
use crate::storage::Storage;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
pub(super) const PLAIN: &str = ".metadata.json";
pub(super) const GZIPPED: &str = ".gz.metadata.json";
/// Starts the name of the last metadata of a table that was dropped without its files. No catalog takes it for a version.
pub(super) const DROPPED: &str = "dropped-";

type Refs = HashMap<String, SnapshotReference>;

/// The `iceberg` crate cannot list a table's branches and tags, and neither reads nor writes those of format 1.
#[derive(Deserialize)]
struct WithRefs {
    refs: Option<Refs>,
}

/// Reads one, plain or gzipped.
pub(crate) fn read(storage: &Storage, file: &Location) -> Result<TableMetadata> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::bad_input(format_args!("cannot read {file} as Iceberg table metadata: {cause}"))
    };
    let stored = storage.read_at(file)?;
    let mut unpacked = Vec::new();
    let json = if stored.starts_with(&GZIP_MAGIC) {
        flate2::read::MultiGzDecoder::new(&*stored)
            .read_to_end(&mut unpacked)
            .map_err(|cause| damaged(&cause))?;
        &unpacked
    } else {
        &*stored
    };
    parse(json).map_err(|cause| damaged(&cause))
}

/// Gives metadata of format 1 the branches and tags that its `json` has.
pub(crate) fn with_refs(metadata: TableMetadata, json: &[u8]) -> Option<TableMetadata> {
    let WithRefs { refs } = serde_json::from_slice(json).ok()?;
    let builder = refs
        .into_iter()
        .flatten()
        .try_fold(metadata.clone().into_builder(None), |builder, (name, to)| builder.set_ref(&name, to));
    let restored = builder.and_then(TableMetadataBuilder::build).ok()?;
    Some(if restored.changes.is_empty() { metadata } else { restored.metadata })
}

/// A table's branches and tags.
pub(crate) fn refs(metadata: &TableMetadata) -> Result<Refs> {
    check_defaults(metadata)?;
    let json = if metadata.format_version() == FormatVersion::V1 {
        let builder = metadata.clone().into_builder(None).upgrade_format_version(FormatVersion::V2);
        let upgraded =
            builder.and_then(TableMetadataBuilder::build).context("cannot list the branches and tags")?;
        serde_json::to_value(upgraded.metadata)
    } else {
        serde_json::to_value(metadata)
    };
    let json = json.and_then(serde_json::from_value::<WithRefs>);
    Ok(json.map_err(Error::internal)?.refs.unwrap_or_default())
}

/// The ending of a new file's name, and its bytes. The properties of `styled` say whether it is gzipped.
pub(super) fn encode(metadata: &TableMetadata, styled: &TableMetadata) -> Result<(&'static str, Vec<u8>)> {
    let (json, codec) = (to_json(metadata)?, styled.properties().get("write.metadata.compression-codec"));
    if !codec.is_some_and(|codec| codec.eq_ignore_ascii_case("gzip")) {
        return Ok((PLAIN, json));
    }
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    Ok((GZIPPED, packer.write_all(&json).and_then(|()| packer.finish()).map_err(Error::internal)?))
}

/// Writes a version under a name of its own, for a catalog that keeps the name. Returns that.
pub(super) fn write(storage: &Storage, metadata: &TableMetadata, version: u64) -> Result<String> {
    let (extension, bytes) = encode(metadata, metadata)?;
    let file = format!("{}/{version:05}-{}{extension}", folder(metadata), uuid::Uuid::new_v4());
    storage.write(&file, &bytes).map(|()| file)
}

/// The next version. `file` is where `metadata` is, for the log of earlier versions.
pub(super) fn updated(
    metadata: &TableMetadata,
    file: Option<String>,
    updates: &[TableUpdate],
) -> Result<TableMetadataBuildResult> {
    let builder = updates
        .iter()
        .cloned()
        .try_fold(metadata.clone().into_builder(file), |builder, update| update.apply(builder));
    builder.and_then(TableMetadataBuilder::build).context("cannot change the table")
}

/// Removes the versions that have dropped out of the log, if the table asks for that.
pub(super) fn delete_expired(storage: &Storage, next: &TableMetadataBuildResult) {
    let wanted = next.metadata.properties().get("write.metadata.delete-after-commit.enabled");
    if wanted.is_some_and(|wanted| wanted.eq_ignore_ascii_case("true")) {
        // What stays behind is only an orphan.
        let _ = next.expired_metadata_logs.iter().try_for_each(|old| storage.delete(&old.metadata_file));
    }
}

/// Where a table's new manifests go.
pub(crate) fn folder(metadata: &TableMetadata) -> String {
    match metadata.properties().get("write.metadata.path") {
        Some(path) => path.trim_end_matches('/').to_owned(),
        None => format!("{}/metadata", metadata.location()),
    }
}

/// The version in a name such as `v7.metadata.json` or `00007-UUID.gz.metadata.json`.
pub(crate) fn version_of(name: &str) -> Option<u64> {
    let name = name.strip_suffix(".metadata.json").or_else(|| name.strip_suffix(".metadata.json.gz"))?;
    let name = name.strip_suffix(".gz").unwrap_or(name);
    name.strip_prefix('v').or_else(|| Some(name.split_once('-')?.0))?.parse().ok()
}

/// Whether a file of this name holds the metadata of a table, be it one that was dropped.
pub(crate) fn is_metadata(name: &str) -> bool {
    version_of(name).is_some() || name.starts_with(DROPPED)
}

/// The metadata file of the highest version in a table's folder. `version-hint.text` may lag, so it is not used.
pub(crate) fn newest(storage: &Storage, table: &Location) -> Result<Option<Location>> {
    let folder = table.join("metadata");
    let names = storage.file_system.names(&folder)?;
    let Some(highest) = names.iter().filter_map(|name| version_of(name)).max() else { return Ok(None) };
    let mut newest: Vec<_> = names.iter().filter(|name| version_of(name) == Some(highest)).collect();
    newest.sort();
    match newest[..] {
        [name] => Ok(Some(folder.join(name))),
        _ => Err(Error::invalid(format_args!(
            "{folder} has several metadata files of version {highest}, and only the table's catalog knows which was \
             committed; name one of them: {}",
            itertools::join(newest, ", ")
        ))),
    }
}
