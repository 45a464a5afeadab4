//! One version of a table.

use std::str::FromStr;
use std::sync::Arc;

use flott_files::Location;
use flott_runtime::{Error, Result};
use flott_table::catalog::TablePath;
use flott_table::types::Schema;
use iceberg::spec::{PartitionSpec, SnapshotRef, TableMetadata};

use crate::catalog::{NewTable, metadata_file};
use crate::read::document;
use crate::storage::Storage;

/// One version of a table. It is cheap to clone.
#[derive(Clone)]
pub struct Table {
    /// For messages.
    pub(crate) name: String,
    pub(crate) metadata: Arc<TableMetadata>,
    /// Where `metadata` was read from.
    pub(crate) metadata_location: String,
    pub(crate) storage: Storage,
}

impl Table {
    /// Reads `file`, and takes the folder above its own for the table's, wherever that was first written.
    pub(crate) fn in_folder(name: String, storage: &Storage, file: &Location) -> Result<Self> {
        let metadata = metadata_file::read(storage, file)?;
        let folder = match file {
            Location::Local(path) => {
                let path = std::path::absolute(path).map_err(|cause| Error::io(file, cause))?;
                Location::Local(path.ancestors().nth(2).unwrap_or(&path).to_owned())
            }
            Location::Remote { root, key } => Location::Remote {
                root: root.clone(),
                key: key.rsplitn(3, '/').nth(2).unwrap_or("").to_owned(),
            },
        };
        let storage = storage.found_in(&folder, metadata.location());
        Ok(Self { name, metadata: Arc::new(metadata), metadata_location: file.to_string(), storage })
    }

    /// A table as it will be once it is created. It has no files, and no place for any.
    pub(crate) fn unwritten(path: &TablePath, table: &NewTable) -> Result<Self> {
        let metadata = Arc::new(table.metadata(path.to_string())?);
        Ok(Self {
            name: path.to_string(),
            metadata,
            metadata_location: String::new(),
            storage: Storage::default(),
        })
    }

    /// Whether it is one that [`unwritten`](Self::unwritten) made.
    pub(crate) fn is_unwritten(&self) -> bool {
        self.metadata_location.is_empty() && self.metadata.location() == self.name
    }

    /// The spec of new files.
    pub(crate) fn default_spec(&self) -> &PartitionSpec {
        document::default_spec(&self.metadata)
    }

    pub(crate) fn spec(&self, id: i32) -> Result<&PartitionSpec> {
        let spec = self.metadata.partition_spec_by_id(id).map(AsRef::as_ref);
        spec.ok_or_else(|| Error::bad_input(format_args!("{} has no partition spec {id}", self.name)))
    }

    /// The snapshot that the next one on a branch builds on. A new branch starts from the main one.
    pub(crate) fn head(&self, branch: &str) -> Option<&SnapshotRef> {
        self.metadata.snapshot_for_ref(branch).or(self.metadata.current_snapshot())
    }

    pub(crate) fn property<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        let wrong =
            |text| Error::invalid(format_args!("the property '{key}' of {} cannot be '{text}'", self.name));
        let parse = |text: &String| text.trim().to_ascii_lowercase().parse().map_err(|_| wrong(text.clone()));
        self.metadata.properties().get(key).map(parse).transpose()
    }

    /// Fails if flott cannot add or remove files without harm.
    pub(crate) fn check_writable(&self) -> Result<()> {
        document::check_writable(&self.metadata)?;
        if self.metadata.properties().contains_key("encryption.key-id")
            || self.metadata.encryption_keys_iter().len() > 0
        {
            return Err(Error::unsupported(format_args!(
                "{} is encrypted, and flott can only read such a table",
                self.name
            )));
        }
        Ok(())
    }

    /// The current columns, with Flink's types.
    pub fn schema(&self) -> Result<Schema> {
        crate::type_mapping::to_flink_schema(self.metadata.current_schema())
    }
}
