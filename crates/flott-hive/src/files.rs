//! A Hive table's rows, through the `filesystem` connector.

use std::sync::Arc;

use flott_connectors::{PartitionRegistry, RegisteredFiles, RegisteredPartition};
use flott_files::Location;
use flott_formats::Format;
use flott_metastore::{HivePartition, HiveTable, Parameters, StorageDescriptor};
use flott_runtime::{Error, Result};
use flott_table::connector::{TableDefinition, TableSink, TableSource};
use flott_table::types::Schema;
use percent_encoding::percent_decode_str;

use crate::hive_table::{self, OF_STORAGE, ROW_STATISTICS, SERDE_PROPERTY};
use crate::storage_format::StorageFormat;
use crate::store::Store;

/// The options that `filesystem` has under the same names.
const OF_SOURCE: [&str; 2] = ["source.split-size", "source.settle-time"];
const OF_SINK: [&str; 4] = ["sink.", "partition.time-extractor.", "auto-compaction", "compaction.file-size"];

const START_OFFSET: &str = "streaming-source.consume-start-offset";
/// Flink reloads a table that is looked up so often. flott reads it once, and warns of the option.
const LOOKUP_TTL: &str = "lookup.join.cache.ttl";

/// What a catalog says of all its tables' files.
#[derive(Clone)]
pub(crate) struct FileSettings {
    /// Stands for `NULL` as a partition's value.
    pub(crate) default_partition: String,
    pub(crate) timestamps_in_utc: bool,
    pub(crate) hadoop_folder: Option<String>,
}

pub(crate) struct HiveFiles {
    store: Arc<Store>,
    entry: HiveTable,
    location: String,
    settings: FileSettings,
    /// The columns in the files.
    schema: Schema,
    /// The table's, with those of a hint.
    properties: Parameters,
    format: Format,
    /// Partitions whose names sort before it are not read.
    first_partition: String,
}

/// The values in a partition's name.
pub(crate) fn partition_texts(name: &str) -> Vec<String> {
    let values = name.split('/').map(|part| part.split_once('=').map_or("", |(_, value)| value));
    values.map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned()).collect()
}

pub(crate) fn check_not_iceberg(entry: &HiveTable) -> Result<()> {
    if entry.has_parameter("table_type", "iceberg") {
        return Err(Error::invalid("it is an Iceberg table; use a catalog of 'type' = 'iceberg' for it"));
    }
    Ok(())
}

/// As in Hive, a table's property wins over its SerDe's.
fn format_of(
    storage: &StorageDescriptor,
    properties: &Parameters,
    schema: &Schema,
    in_utc: bool,
) -> Result<Format> {
    let mut all = storage.serde_parameters.clone();
    all.extend(properties.clone());
    StorageFormat::of(storage)?.format(&all, schema, in_utc)
}

impl HiveFiles {
    pub(crate) fn new(
        store: Arc<Store>,
        entry: HiveTable,
        table: &TableDefinition,
        settings: &FileSettings,
    ) -> Result<Self> {
        check_not_iceberg(&entry)?;
        hive_table::check_not_transactional(&entry)?;
        if let Some(handler) = entry.parameters.get("storage_handler") {
            return Err(Error::unsupported(format_args!("the storage handler {handler} is not supported")));
        }
        let described = hive_table::describe(&entry, "")?;
        let kinds = |schema: &Schema| Vec::from_iter(schema.types().map(|ty| ty.kind.clone()));
        if kinds(&described.schema) != kinds(&table.schema)
            || described.partition_keys != table.partition_keys
        {
            return Err(Error::invalid(format_args!(
                "its columns must be those in the metastore: {}",
                described.schema
            )));
        }
        let options = &table.options;
        options.tolerate("");
        if store.is_staged(&entry) {
            OF_STORAGE.iter().for_each(|key| _ = options.get(key));
        }
        // A Hive table may have any property, but a hint that nothing reads is likely a slip.
        let is_known = |key: &&str| {
            entry.parameters.contains_key(*key) && *key != LOOKUP_TTL
                || ["parquet.", "orc.", SERDE_PROPERTY].iter().any(|prefix| key.starts_with(prefix))
        };
        let property = |key: &str| {
            Some((key.strip_prefix(SERDE_PROPERTY).unwrap_or(key).to_owned(), options.get(key)?.to_owned()))
        };
        let properties = options.keys_under("").filter(is_known).filter_map(property).collect();
        let schema = described.schema.project(&Vec::from_iter(0..entry.storage.columns.len()));
        let location =
            entry.storage.location.as_deref().ok_or_else(|| Error::bad_input("it has no location"))?;
        Ok(Self {
            format: format_of(&entry.storage, &properties, &schema, settings.timestamps_in_utc)?,
            location: location.trim_end_matches('/').to_owned(),
            settings: settings.clone(),
            first_partition: String::new(),
            store,
            entry,
            schema,
            properties,
        })
    }

    pub(crate) fn source(mut self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        let options = &table.options;
        let interval = options.get("streaming-source.monitor-interval");
        let is_streaming = options.flag("streaming-source.enable")?.unwrap_or(false);
        let order =
            options.get("streaming-source.partition-order").or(options.get("streaming-source.consume-order"));
        let (include, start) = (options.get("streaming-source.partition.include"), options.get(START_OFFSET));
        if is_streaming && include.is_some_and(|include| !include.eq_ignore_ascii_case("all")) {
            return Err(Error::unsupported(
                "only 'all' is supported for 'streaming-source.partition.include'",
            ));
        }
        if let Some(start) = start.filter(|_| is_streaming) {
            if self.entry.partition_keys.is_empty()
                || order.is_some_and(|order| !order.eq_ignore_ascii_case("partition-name"))
            {
                return Err(Error::unsupported(format_args!(
                    "'{START_OFFSET}' is supported only as a partition's name, with the order 'partition-name'"
                )));
            }
            start.clone_into(&mut self.first_partition);
        }
        let watch = is_streaming.then(|| ("source.monitor-interval", interval.unwrap_or("1 min")));
        Ok(self.connect(table, &OF_SOURCE, watch)?.source())
    }

    pub(crate) fn sink(self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        if !self.entry.storage.bucket_columns.is_empty() {
            return Err(Error::unsupported(
                "writing a Hive table that has buckets (CLUSTERED BY) is not supported",
            ));
        }
        Ok(self.connect(table, &OF_SINK, None)?.sink())
    }

    fn connect(
        self,
        table: &TableDefinition,
        prefixes: &[&str],
        more: Option<(&str, &str)>,
    ) -> Result<RegisteredFiles> {
        let keys = prefixes.iter().flat_map(|prefix| table.options.keys_under(prefix));
        let given = keys.filter_map(|key| Some((key, table.options.get(key)?)));
        let own = [("path", &*self.location), ("partition.default-name", &self.settings.default_partition)];
        let mut settings = table.settings.clone();
        if let Some(folder) = &self.settings.hadoop_folder {
            settings.set("fs.hdfs.hadoopconf", folder);
        }
        let files = TableDefinition {
            name: table.name.clone(),
            schema: table.schema.clone(),
            partition_keys: table.partition_keys.clone(),
            options: given.chain(own).chain(more).collect(),
            settings,
            batch: table.batch,
            ..TableDefinition::default()
        };
        let connected = RegisteredFiles::new(&files, Arc::new(self))?;
        files.options.finish().map(|_| connected)
    }

    /// Whether new files in `folder` would be read as the partition's.
    fn lies_in(&self, partition: &HivePartition, folder: &str) -> Result<bool> {
        let (own, usual) = (&partition.storage, &self.entry.storage);
        let is_text = StorageFormat::of(usual)?.is_text();
        Ok(own.location.as_deref().map(Location::parse).transpose()?
            == Some(Location::parse(&self.location)?.join(folder))
            && (&own.serde, &own.input_format) == (&usual.serde, &usual.input_format)
            && (!is_text || own.serde_parameters == usual.serde_parameters))
    }
}

fn lies_elsewhere(folder: &str) -> Error {
    Error::unsupported(format_args!(
        "the partition {folder} has a location or a format of its own, so flott cannot add rows to it; \
         INSERT OVERWRITE replaces it"
    ))
}

/// Returns whether there were any.
fn remove_statistics(parameters: &mut Parameters) -> bool {
    let before = parameters.len();
    parameters.retain(|key, _| !ROW_STATISTICS.contains(&key.as_str()));
    parameters.len() < before
}

impl PartitionRegistry for HiveFiles {
    fn format(&self) -> Format {
        self.format.clone()
    }

    fn partitions(
        &self,
        wanted: &mut dyn FnMut(&[String]) -> Result<bool>,
    ) -> Result<Vec<RegisteredPartition>> {
        if self.store.is_staged(&self.entry) {
            return Ok(Vec::new());
        }
        let (metastore, usual) = (&self.store.metastore, &self.entry.storage);
        let mut names = Vec::new();
        for name in metastore.partition_names(&self.entry)? {
            if name >= self.first_partition && wanted(&partition_texts(&name))? {
                names.push(name);
            }
        }
        let registered = |HivePartition { values, storage, .. }| {
            let is_usual = (&storage.serde, &storage.input_format, &storage.serde_parameters)
                == (&usual.serde, &usual.input_format, &usual.serde_parameters);
            let format = match is_usual {
                true => Ok(self.format.clone()),
                false => format_of(&storage, &self.properties, &self.schema, self.settings.timestamps_in_utc),
            };
            let location =
                Location::parse(storage.location.as_deref().unwrap_or_default()).map_err(Error::from);
            let named = |error: Error| error.context(format_args!("the partition ({})", values.join(", ")));
            let (location, format) = (location.map_err(named)?, format.map_err(named)?);
            Ok(RegisteredPartition { texts: values, location, format })
        };
        metastore.partitions(&self.entry, &names)?.into_iter().map(registered).collect()
    }

    fn check_append(&self, texts: &[String], folder: &str) -> Result<()> {
        match self.store.metastore.partition(&self.entry, texts)? {
            Some(partition) if !self.lies_in(&partition, folder)? => Err(lies_elsewhere(folder)),
            _ => Ok(()),
        }
    }

    fn register(&self, texts: &[String], folder: &str, replaces: bool) -> Result<()> {
        let metastore = &self.store.metastore;
        if texts.is_empty() {
            let Some(mut entry) = metastore.table(&self.entry.database, &self.entry.name)? else {
                return Ok(());
            };
            let location = entry.storage.location.as_deref().map(Location::parse).transpose()?;
            if location != Some(Location::parse(&self.location)?) {
                return Err(Error::invalid(format_args!(
                    "the job writes to {}, and the metastore now has the table {}.{} elsewhere",
                    self.location, entry.database, entry.name
                )));
            }
            return if remove_statistics(&mut entry.parameters) {
                self.store.alter_table(&entry.name, &entry)
            } else {
                Ok(())
            };
        }
        let new = self.entry.new_partition(texts.to_vec(), Some(format!("{}/{folder}", self.location)));
        let Some(mut known) = metastore.partition(&self.entry, texts)? else {
            // If another writer is first, it adds the same.
            return metastore.add_partition(&new).map(drop);
        };
        let moves = !self.lies_in(&known, folder)?;
        if moves && !replaces {
            return Err(lies_elsewhere(folder));
        }
        // Hive would not read the columns that the table has gained since the partition was made.
        let is_outdated = moves || known.storage.columns.len() < new.storage.columns.len();
        if is_outdated {
            known.storage = new.storage;
        }
        if remove_statistics(&mut known.parameters) || is_outdated {
            metastore.alter_partition(&self.entry, &known)?;
        }
        Ok(())
    }
}
