//! A table's partitions by name, and its `DISTRIBUTED BY`.

use std::fmt;

use itertools::Itertools;

use super::TableDefinition;
use crate::parse::ast::{Distribution, PartitionSpec};
use crate::{Error, Result};

/// As `SHOW PARTITIONS` names one: `a=1/b=2`.
pub fn partition_name(parts: &[(String, String)]) -> String {
    parts.iter().map(|(key, value)| format!("{key}={value}")).join("/")
}

impl TableDefinition {
    /// Refuses a table without partitions, and a name that is not one of their columns.
    pub fn check_partition(&self, spec: &PartitionSpec) -> Result<()> {
        if self.partitioned_by.is_empty() {
            return Err(Error::invalid("the table is not partitioned"));
        }
        match spec.iter().find(|(name, _)| self.partitioned_by.iter().all(|key| key.text != name.text)) {
            Some((name, _)) => {
                Err(Error::invalid(format_args!("the table is not partitioned by `{name}`")).at(name.place))
            }
            None => Ok(()),
        }
    }

    /// Each partition column with its value, which `spec` must have.
    pub fn whole_partition(&self, spec: &PartitionSpec) -> Result<Vec<(String, String)>> {
        self.check_partition(spec)?;
        let part = |key: &crate::parse::ast::Name| match spec.iter().find(|(name, _)| name.text == key.text) {
            Some((_, value)) => Ok((key.text.clone(), value.clone())),
            None => Err(Error::invalid(format_args!("the partition needs a value for `{key}`"))),
        };
        self.partitioned_by.iter().map(part).collect()
    }

    /// Notes partitions, or forgets them. As in Flink's catalog in memory, no file is touched.
    pub(super) fn change_partitions(
        &mut self,
        specs: &[PartitionSpec],
        adds: bool,
        may_fail: bool,
    ) -> Result<()> {
        for spec in specs {
            let parts = self.whole_partition(spec)?;
            let name = partition_name(&parts);
            match (adds, if adds { self.partitions.insert(parts) } else { self.partitions.remove(&parts) }) {
                (true, false) if may_fail => {
                    return Err(Error::invalid(format_args!("the partition {name} exists already")));
                }
                (false, false) if may_fail => {
                    return Err(Error::invalid(format_args!("the catalog has no partition {name}"))
                        .with_hint("DROP PARTITION only undoes ADD PARTITION, and removes no files"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DISTRIBUTED")?;
        if !self.columns.is_empty() {
            let columns = self.columns.iter().map(|name| format!("`{}`", name.text.replace('`', "``")));
            write!(f, " BY {}({})", self.algorithm.unwrap_or_default(), columns.format(", "))?;
        }
        self.buckets.map_or(Ok(()), |count| write!(f, " INTO {count} BUCKETS"))
    }
}
