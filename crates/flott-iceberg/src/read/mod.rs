//! Reading tables.
//!
//! [`plan`] lists a snapshot's files, prunes them, attaches the deletes that apply, and packs pieces of files into
//! combined [`task`]s. A [`split_reader`] takes one, has all of its [`keys`] unwrapped in one call, and goes through
//! its files: [`file`] gives each as the table's columns, and [`rows`] applies the [`deletes`].

mod changelog;
mod content;
mod datastream;
mod deletes;
mod direct;
pub(crate) mod document;
mod file;
mod files;
mod filter;
mod keys;
mod manifest;
mod metadata_table;
mod options;
mod plan;
mod query;
mod record;
mod resume;
mod rows;
mod source;
mod split_reader;
mod sql;
mod statistics;
pub(crate) mod stored;
mod task;

pub use self::datastream::{Filter, IcebergSource, IcebergSourceBuilder};
pub(crate) use self::direct::{RowReader, exact, plan_files, plan_matching_files, write_default};
pub use self::keys::{KeyFile, KeyManagement, WrappedKey};
pub(crate) use self::manifest::{ADDED, DELETED, EXISTING, for_each_manifest};
pub(crate) use self::metadata_table::MetadataTable;
pub(crate) use self::plan::{PlannedFile, history};
pub(crate) use self::record::{ManifestRecord, for_each_plain_record};
pub use self::sql::IcebergScan;
pub(crate) use self::sql::source;
