//! The options of Flink's Iceberg sink. Each wins over the table's property of the same meaning.

use std::num::NonZeroUsize;

use flott_runtime::{Error, Result};
use flott_table::TableOptions;

#[derive(Clone, Default)]
pub(crate) struct WriteOptions {
    pub(super) branch: Option<String>,
    pub(super) upsert: Option<bool>,
    pub(super) overwrite: bool,
    /// Whether an overwrite also empties the partitions that get no rows.
    pub(super) overwrites_all: bool,
    pub(super) by_partition: Option<bool>,
    pub(super) parallelism: Option<usize>,
    pub(super) target_bytes: Option<usize>,
    pub(super) codec: Option<String>,
    pub(super) level: Option<i32>,
}

impl WriteOptions {
    pub(crate) fn with_target_bytes(target_bytes: Option<usize>) -> Self {
        Self { target_bytes, ..Self::default() }
    }

    pub(crate) fn read(options: &TableOptions) -> Result<Self> {
        if let Some(format) =
            options.get("write-format").filter(|format| !format.eq_ignore_ascii_case("parquet"))
        {
            return Err(Error::unsupported(format_args!(
                "'write-format' = '{format}' is not supported: flott writes Parquet"
            )));
        }
        if options.flag("use-dynamic-iceberg-sink")? == Some(true) {
            return Err(Error::unsupported(
                "'use-dynamic-iceberg-sink' is not supported: a sink writes one table",
            ));
        }
        let count = |key| Ok::<_, Error>(options.number::<NonZeroUsize>(key)?.map(usize::from));
        let distribution = |key| options.choice(key, &[("none", false), ("hash", true), ("range", true)]);
        // A property's name among the options speaks for this statement, whatever the table has.
        Ok(Self {
            branch: options.get("branch").map(str::to_owned),
            upsert: options.flag("upsert-enabled")?.or(options.flag("write.upsert.enabled")?),
            overwrite: options.flag("overwrite-enabled")?.unwrap_or(false),
            overwrites_all: options.choice("overwrite-mode", &[("dynamic", false), ("static", true)])?
                == Some(true),
            by_partition: distribution("distribution-mode")?.or(distribution("write.distribution-mode")?),
            parallelism: count("write-parallelism")?.or(count("sink.parallelism")?),
            target_bytes: count("target-file-size-bytes")?.or(count("write.target-file-size-bytes")?),
            codec: options.get("compression-codec").map(str::to_owned),
            level: options.number("compression-level")?,
        })
    }

    pub(crate) fn branch(&self) -> &str {
        self.branch.as_deref().unwrap_or(iceberg::spec::MAIN_BRANCH)
    }
}
