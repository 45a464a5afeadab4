//! `filesystem`: a table in a file or a folder, local or on S3.

mod commit;
mod crowd;
mod framing;
mod partition;
mod reader;
mod registry;
mod sink;
mod source;
mod statistics;

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use fancy_regex::Regex;
use flott_files::{ChangeOrder, Compaction, FileSystem, Framing, GLOBS, Location, RollingOptions};
use flott_runtime::{Result, parse_duration, parse_size};

use self::commit::PartitionCommit;
use self::partition::Partitioning;
use self::registry::Registration;
pub use self::registry::{PartitionRegistry, RegisteredFiles, RegisteredPartition};
use flott_formats::Format;
use flott_table::TableOptions;
use flott_table::connector::{Connector, TableDefinition, TableSink, TableSource};

pub(crate) struct Files;

impl Connector for Files {
    fn source(&self, table: &TableDefinition) -> Result<Arc<dyn TableSource>> {
        Ok(Arc::new(FileTable::new(table)?))
    }

    fn sink(&self, table: &TableDefinition) -> Result<Arc<dyn TableSink>> {
        Ok(Arc::new(FileTable::new(table)?))
    }

    fn partitions(&self, table: &TableDefinition) -> Result<Vec<Vec<(String, String)>>> {
        let FileTable { file_system, path, partitioning, .. } = FileTable::new(table)?;
        let keys = Vec::from_iter(partitioning.fields().map(|field| &*field.name));
        let files = match file_system.list_input(&path, true, &keys) {
            Err(flott_files::Error::NotFound(_)) => Vec::new(),
            files => files?,
        };
        let folders =
            files.iter().filter_map(|file| Some(file.location.relative_to(&path)?.rsplit_once('/')?.0));
        let named = |texts: Vec<_>| keys.iter().map(|&key| key.to_owned()).zip(texts).collect();
        BTreeSet::from_iter(folders).into_iter().map(|folder| partitioning.texts(folder).map(named)).collect()
    }
}

/// All of a table's options, since the same table may be read and written.
#[derive(Clone)]
struct FileTable {
    file_system: FileSystem,
    path: Location,
    /// Has the columns that are not partition columns.
    format: Format,
    framing: Framing,
    /// Set if the format carries changes.
    order: Option<ChangeOrder>,
    partitioning: Partitioning,
    /// Set if a metastore lists the partitions.
    registration: Option<Registration>,
    batch: bool,
    monitor_interval: Option<Duration>,
    settle_time: Option<Duration>,
    split_bytes: Option<NonZeroU64>,
    path_pattern: Option<Regex>,
    globs: Option<String>,
    rolling: RollingOptions,
    partition_commit: PartitionCommit,
    compaction: Option<Compaction>,
    sink_parallelism: Option<usize>,
}

impl FileTable {
    fn new(table: &TableDefinition) -> Result<Self> {
        Self::registered_in(table, None)
    }

    fn registered_in(table: &TableDefinition, registry: Option<Arc<dyn PartitionRegistry>>) -> Result<Self> {
        let (options, file_system) = (&table.options, table.file_system());
        let partitioning = Partitioning::new(table, registry.is_some());
        check_options_without_effect(options)?;
        let path = Location::parse(options.required("path")?)?;
        let stored = table.schema.project(&partitioning.stored);
        let format = match &registry {
            Some(registry) => registry.format(),
            None => Format::from_options(options, "format", &stored, &file_system)?,
        };
        let keys = &table.partition_keys;
        let order = match !keys.is_empty() && keys.iter().all(|key| table.primary_key.contains(key)) {
            true => ChangeOrder::WithinFolders,
            false => ChangeOrder::AcrossFolders,
        };
        let rolling = rolling_options(options)?;
        Ok(Self {
            path,
            compaction: compaction(options, &format, &rolling)?,
            // Each of a metastore's partitions may have another format.
            framing: if registry.is_some() {
                Framing::Unknown
            } else {
                framing::framing_of(&format, options)?
            },
            order: format.carries_changes().then_some(order),
            format,
            batch: table.batch,
            monitor_interval: options.parsed("source.monitor-interval", "a duration above zero", |text| {
                parse_duration(text).filter(|interval| !interval.is_zero())
            })?,
            settle_time: options.duration("source.settle-time")?,
            split_bytes: options.parsed("source.split-size", "a size above zero", |text| {
                NonZeroU64::new(parse_size(text)?)
            })?,
            path_pattern: options.parsed("source.path.regex-pattern", "a regular expression", |text| {
                Regex::new(text).and_then(|_| Regex::new(&format!(r"\A(?:{text})\z"))).ok()
            })?,
            globs: options.get(GLOBS).map(str::to_owned),
            rolling,
            partition_commit: PartitionCommit::new(table, registry.is_some())?,
            registration: registry.map(Registration::new),
            sink_parallelism: table.parallelism("sink.parallelism")?,
            partitioning,
            file_system,
        })
    }
}

fn rolling_options(options: &TableOptions) -> Result<RollingOptions> {
    let interval =
        |key| Ok::<_, flott_runtime::Error>(options.duration(key)?.unwrap_or(Duration::from_mins(30)));
    let defaults = RollingOptions::default();
    Ok(RollingOptions {
        max_part_bytes: options.size("sink.rolling-policy.file-size")?.unwrap_or(defaults.max_part_bytes),
        rollover_interval: interval("sink.rolling-policy.rollover-interval")?,
        inactivity_interval: interval("sink.rolling-policy.inactivity-interval")?,
        ..defaults
    })
}

fn compaction(
    options: &TableOptions,
    format: &Format,
    rolling: &RollingOptions,
) -> Result<Option<Compaction>> {
    let file_bytes = options.size("compaction.file-size")?.unwrap_or(rolling.max_part_bytes);
    let own_options: BTreeSet<_> = options.iter().filter(|(key, _)| key.starts_with(format.name())).collect();
    let compaction = || Compaction { file_bytes, layout: format!("{format:?} {own_options:?}") };
    Ok(options.flag("auto-compaction")?.unwrap_or(false).then(compaction))
}

/// Flink's options that only tune how it does the work.
fn check_options_without_effect(options: &TableOptions) -> Result<()> {
    options.choice("source.report-statistics", &[("ALL", ()), ("NONE", ())])?;
    options.duration("sink.rolling-policy.check-interval")?;
    options.flag("sink.shuffle-by-partition.enable")?;
    Ok(())
}
