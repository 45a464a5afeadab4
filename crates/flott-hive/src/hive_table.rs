//! A table that has files, with its columns where Hive keeps them.

use flott_metastore::{HiveColumn, HiveTable};
use flott_plan::connect::{escaped_setting, expanded};
use flott_runtime::{Error, Result};
use flott_table::TableOptions;
use flott_table::catalog::{CatalogTable, Declared, SOURCE_CATALOG};
use flott_table::types::Field;
use itertools::Itertools;

use crate::storage_format::StorageFormat;
use crate::types::{to_flink, to_hive};

pub(crate) const DATABASE: &str = "catalog-database";
pub(crate) const TABLE: &str = "catalog-table";
pub(crate) const LOCATION: &str = "hive.location-uri";
pub(crate) const SERDE_PROPERTY: &str = "hive.serde.info.prop.";

/// The options by which a table is found again. They are not stored with it.
const ADDRESS: [&str; 4] = ["connector", SOURCE_CATALOG, DATABASE, TABLE];

/// What Hive has counted of the rows. It answers some queries by these alone.
pub(crate) const ROW_STATISTICS: [&str; 3] = ["COLUMN_STATS_ACCURATE", "numRows", "rawDataSize"];

/// What is true of one table alone, so that `LIKE` must not copy it.
const UNCOPIED: [&str; 4] = ["EXTERNAL", "numFiles", "totalSize", "transient_lastDdlTime"];

/// The options that only `CREATE TABLE` takes.
pub(crate) const OF_STORAGE: [&str; 6] = [
    LOCATION,
    "hive.is-external",
    "hive.storage.file-format",
    "hive.serde.lib.class.name",
    "hive.stored.as.input.format",
    "hive.stored.as.output.format",
];

/// The partition columns come last. `catalog` is the session's name for the metastore.
pub(crate) fn describe(entry: &HiveTable, catalog: &str) -> Result<CatalogTable> {
    let columns = || entry.storage.columns.iter().chain(&entry.partition_keys);
    let field = |HiveColumn { name, type_name, .. }: &HiveColumn| {
        let unknown =
            || Error::unsupported(format_args!("the type {type_name} of `{name}` is not supported"));
        Ok::<_, Error>(Field::new(name, to_flink(type_name).ok_or_else(unknown)?.nullable()))
    };
    if entry.storage.columns.is_empty() {
        StorageFormat::of(&entry.storage)?;
        return Err(Error::bad_input("it has no columns"));
    }
    let address = ADDRESS.into_iter().zip([crate::Hive::NAME, catalog, &entry.database, &entry.name]);
    let stored = entry.parameters.iter().filter(|(key, _)| *key != "comment");
    // Another engine's `${day}` names no variable of this process.
    let options = stored.map(|(key, value)| (key.as_str(), value.as_str())).chain(address);
    Ok(CatalogTable {
        schema: columns().map(field).try_collect()?,
        column_comments: columns()
            .filter_map(|column| Some((column.name.clone(), column.comment.clone()?)))
            .collect(),
        partition_keys: (entry.storage.columns.len()..columns().count()).collect(),
        comment: entry.parameters.get("comment").cloned(),
        options: options.map(|(key, value)| (key.to_owned(), escaped_setting("", value))).collect(),
        ..CatalogTable::default()
    })
}

/// The options with which [`create`] gives a table the same storage.
pub(crate) fn storage_options(entry: &HiveTable) -> impl Iterator<Item = (String, String)> {
    let ([location, _, _, serde, input, output], storage) = (OF_STORAGE, &entry.storage);
    let classes = [(serde, &storage.serde), (input, &storage.input_format), (output, &storage.output_format)];
    let own = classes.into_iter().chain(storage.location.iter().map(move |folder| (location, folder)));
    let of_serde =
        storage.serde_parameters.iter().map(|(key, value)| (format!("{SERDE_PROPERTY}{key}"), value));
    let all = own.map(|(key, value)| (key.to_owned(), value)).chain(of_serde);
    all.map(|(key, value)| (key, escaped_setting("", value)))
}

/// Fills in an `entry` that has the catalog's default format.
pub(crate) fn create(table: &CatalogTable, entry: &mut HiveTable) -> Result<()> {
    let [location, is_external, format, serde, input, output] =
        OF_STORAGE.map(|key| table.options.get(key).cloned());
    let storage = &mut entry.storage;
    if let Some(format) = format {
        StorageFormat::named(&format)?.apply_to(storage);
    }
    let classes = [&mut storage.serde, &mut storage.input_format, &mut storage.output_format];
    for (class, given) in classes.into_iter().zip([serde, input, output]) {
        *class = given.unwrap_or_else(|| class.clone());
    }
    StorageFormat::of(storage)?;
    storage.location = location.as_deref().map(qualified).transpose()?;
    let is_copy = table.options.contains_key(SOURCE_CATALOG);
    for (key, value) in &table.options {
        let is_uncopied = UNCOPIED.iter().chain(&ROW_STATISTICS).any(|uncopied| uncopied == key);
        if !(OF_STORAGE.contains(&key.as_str()) || is_copy && is_uncopied) {
            set(entry, key, Some(value));
        }
    }
    // A slip here would let DROP TABLE remove files that were meant to stay.
    let is_external =
        is_external.map(|flag| expanded(OF_STORAGE[1], &flag)).transpose().map_err(Error::invalid)?;
    let flags: TableOptions = is_external.iter().map(|flag| (OF_STORAGE[1], flag.as_str())).collect();
    if flags.flag(OF_STORAGE[1])? == Some(true) || entry.has_parameter("EXTERNAL", "true") {
        HiveTable::EXTERNAL.clone_into(&mut entry.kind);
        entry.parameters.insert("EXTERNAL".to_owned(), "TRUE".to_owned());
    }
    check_not_transactional(entry)?;
    let stored = table.schema.len() - table.partition_keys.len();
    if stored == 0 || !table.partition_keys.iter().copied().eq(stored..table.schema.len()) {
        return Err(Error::invalid(
            "a Hive table's partition columns must follow its other columns, in the order of PARTITIONED BY",
        ));
    }
    (entry.storage.columns, entry.partition_keys) = columns(table)?;
    set(entry, "comment", table.comment.as_ref());
    Ok(())
}

/// Refuses what would make the files that exist read as something else.
pub(crate) fn alter(
    entry: &mut HiveTable,
    before: &CatalogTable,
    after: &CatalogTable,
    renames: bool,
) -> Result<()> {
    for key in before.options.keys().chain(after.options.keys()) {
        if before.options.get(key) != after.options.get(key) {
            if OF_STORAGE.iter().chain(&ADDRESS).any(|fixed| fixed == key) {
                return Err(Error::unsupported(format_args!(
                    "changing '{key}' of a Hive table is not supported"
                )));
            }
            set(entry, key, after.options.get(key));
        }
    }
    if before.options.get("transactional") != after.options.get("transactional") {
        check_not_transactional(entry)?;
    }
    let ((old, old_keys), (new, new_keys)) = (columns(before)?, columns(after)?);
    // Parquet and ORC find a column by its name, and text by its position.
    let may_rename = renames && StorageFormat::of(&entry.storage)?.is_text();
    let keeps_names = old.iter().zip(&new).all(|(old, new)| old.name == new.name);
    if old_keys != new_keys || new.len() < old.len() || !(keeps_names || may_rename) {
        return Err(Error::unsupported(
            "a Hive table's columns cannot be dropped or moved, only those of a text table can be renamed, and its \
             partition columns cannot be changed",
        ));
    }
    if old != new {
        entry.storage.columns = new;
    }
    Ok(())
}

fn set(entry: &mut HiveTable, key: &str, value: Option<&String>) {
    let (parameters, keys) = match key.strip_prefix(SERDE_PROPERTY) {
        _ if ADDRESS.contains(&key) => return,
        Some("field.delim") => {
            (&mut entry.storage.serde_parameters, vec!["field.delim", "serialization.format"])
        }
        Some(key) => (&mut entry.storage.serde_parameters, vec![key]),
        None => (&mut entry.parameters, vec![key]),
    };
    for key in keys {
        parameters.remove(key);
        parameters.extend(value.map(|value| (key.to_owned(), value.clone())));
    }
}

/// Those in the files, and the partition columns.
fn columns(table: &CatalogTable) -> Result<(Vec<HiveColumn>, Vec<HiveColumn>)> {
    if table.declared != Declared::default() {
        return Err(Error::unsupported(
            "a Hive table cannot keep a computed or metadata column, a watermark, a primary key or DISTRIBUTED BY; \
             add them with CREATE TEMPORARY TABLE … LIKE",
        ));
    }
    let column = |position: usize| {
        let Field { name, ty, .. } = &table.schema[position];
        let comment = table.column_comments.get(name).cloned();
        Ok::<_, Error>(HiveColumn { name: name.to_lowercase(), type_name: to_hive(&ty.kind)?, comment })
    };
    if let Some(name) = table.schema.iter().map(|field| field.name.to_lowercase()).duplicates().next() {
        return Err(Error::invalid(format_args!(
            "to Hive, which ignores case, two columns are named `{name}`"
        )));
    }
    let stored = (0..table.schema.len()).filter(|position| !table.partition_keys.contains(position));
    Ok((stored.map(column).try_collect()?, table.partition_keys.iter().copied().map(column).try_collect()?))
}

pub(crate) fn check_not_transactional(entry: &HiveTable) -> Result<()> {
    if entry.has_parameter("transactional", "true") || entry.has_parameter("TRANSACTIONAL", "true") {
        return Err(Error::unsupported("Hive's transactional (ACID) tables are not supported"));
    }
    Ok(())
}

/// A location for the metastore, to which a path with no scheme would be on its own default file system.
pub(crate) fn qualified(location: &str) -> Result<String> {
    let location = expanded("location", location).map_err(Error::invalid)?;
    let parsed = flott_files::Location::parse(&location)?;
    Ok(if parsed.is_remote() { location } else { format!("file:{}", parsed.absolute_path()?) })
}
