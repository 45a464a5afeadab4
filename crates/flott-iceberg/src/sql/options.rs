//! Sorts `WITH` options, which in Flink mix those of the catalog, the table, the reader and the writer.

use flott_table::TableOptions;
use flott_table::catalog::{CatalogTable, SOURCE_CATALOG};
use flott_table::connector::TableDefinition;

use crate::storage::Properties;

pub(super) const DATABASE: &str = "catalog-database";
pub(super) const TABLE: &str = "catalog-table";

/// The options by which a catalog's table is found again. They are not stored with it.
pub(super) const ADDRESS: [&str; 4] = ["connector", SOURCE_CATALOG, DATABASE, TABLE];

const OF_CATALOG: &[&str] = &[
    "audience",
    "base-namespace",
    "cache-enabled",
    "catalog-impl",
    "catalog-type",
    "clients",
    "credential",
    "default-database",
    "hadoop-conf-dir",
    "hive-conf-dir",
    "io-impl",
    "list-all-tables",
    "lock-impl",
    "oauth2-server-uri",
    "prefix",
    "property-version",
    "resource",
    "scope",
    "token",
    "token-exchange-enabled",
    "token-expires-in-ms",
    "token-refresh-enabled",
    "type",
    "unique-table-location",
    "uri",
    "warehouse",
];

/// One table is both read and written with the same options.
const OF_READER_OR_WRITER: &[&str] = &[
    "as-of-timestamp",
    "branch",
    "case-sensitive",
    "changelog",
    "compression-codec",
    "compression-level",
    "distribution-mode",
    "end-snapshot-id",
    "end-tag",
    "include-column-stats",
    "max-allowed-planning-failures",
    "max-planning-snapshot-count",
    "monitor-interval",
    "overwrite-enabled",
    "overwrite-mode",
    "snapshot-id",
    "split-file-open-cost",
    "split-lookback",
    "split-size",
    "start-snapshot-id",
    "start-snapshot-timestamp",
    "start-tag",
    "starting-strategy",
    "streaming",
    "streaming-skip-overwrite-snapshots",
    "tag",
    "target-file-size-bytes",
    "upsert-enabled",
    "write-format",
    "write-parallelism",
];

const PLAIN_PROPERTIES: [&str; 5] = ["comment", "encryption.key-id", "format-version", "location", "owner"];
const PROPERTY_PREFIXES: [&str; 7] = ["commit.", "engine.", "gc.", "history.", "read.", "schema.", "write."];

fn picked(options: &TableOptions, wanted: impl Fn(&str) -> bool) -> Properties {
    let keys = options.keys_under("").filter(|key| wanted(key));
    keys.filter_map(|key| Some((key.to_owned(), options.get(key)?.to_owned()))).collect()
}

/// Those that a catalog may need: its own, and dotted ones such as `s3.*` and `header.*`.
pub(super) fn of_catalog(options: &TableOptions) -> Properties {
    options.tolerate("");
    picked(options, |key| OF_CATALOG.contains(&key) || key.contains('.'))
}

/// Flink ignores what it does not know, since a table may have any property. flott warns of a plain name.
pub(super) fn accept_all_known(options: &TableOptions) {
    options.tolerate("");
    picked(options, |key| {
        [&ADDRESS[..], OF_READER_OR_WRITER, &PLAIN_PROPERTIES].concat().contains(&key) || key.contains('.')
    });
}

/// The table to create for a definition. Unlike in Flink, the catalog's address and keys are not stored in it.
pub(super) fn declared(table: &TableDefinition) -> CatalogTable {
    let is_property = |key: &str| {
        PLAIN_PROPERTIES.contains(&key) || PROPERTY_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
    };
    CatalogTable {
        schema: table.schema.clone(),
        primary_key: table.primary_key.clone(),
        partition_keys: table.partition_keys.clone(),
        options: picked(&table.options, is_property),
        ..CatalogTable::default()
    }
}
