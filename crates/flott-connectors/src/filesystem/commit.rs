//! When a partition counts as complete and gets its `_SUCCESS` file or its entry in the metastore.

use chrono::format::{Parsed, StrftimeItems};
use flott_runtime::{Error, Result, millis};
use itertools::Itertools;

use super::partition::Partitioning;
use flott_table::connector::TableDefinition;
use flott_table::text::parse_timestamp;
use flott_table::types::SessionZone;

const SUCCESS_FILE: &str = "success-file";
const METASTORE: &str = "metastore";

#[derive(Clone)]
pub(super) struct PartitionCommit {
    /// The name of the file that marks a complete partition, if any does.
    pub(super) success_file: Option<String>,
    /// Whether a complete partition is added to the metastore.
    pub(super) registers: bool,
    by_partition_time: bool,
    delay: i64,
    zone: SessionZone,
    /// Text in which `$column` stands for a partition value.
    time_pattern: Option<String>,
    /// How to read that text, in the notation of `strftime`.
    time_format: Option<String>,
}

impl PartitionCommit {
    pub(super) fn new(table: &TableDefinition, has_metastore: bool) -> Result<Self> {
        let options = &table.options;
        // The other policy and extractor are Java classes.
        options.choice("partition.time-extractor.kind", &[("default", ())])?;
        let (known, expected) = match has_metastore {
            true => (&[SUCCESS_FILE, METASTORE][..], "a list of 'metastore' and 'success-file'"),
            false => (&[SUCCESS_FILE][..], "'success-file', as only a Hive table has a metastore"),
        };
        let policies = options.parsed("sink.partition-commit.policy.kind", expected, |list| {
            let policy =
                |name: &str| known.iter().copied().find(|known| known.eq_ignore_ascii_case(name.trim()));
            list.split(',').map(policy).collect::<Option<Vec<_>>>()
        })?;
        let policies = policies.unwrap_or_else(|| if has_metastore { known.to_vec() } else { Vec::new() });
        let name = options.parsed("sink.partition-commit.success-file.name", "a file's name", |name| {
            (!matches!(name, "" | "." | "..") && !name.contains('/')).then(|| name.to_owned())
        })?;
        let triggers = [("process-time", false), ("partition-time", true)];
        Ok(Self {
            success_file: policies
                .contains(&SUCCESS_FILE)
                .then(|| name.unwrap_or_else(|| "_SUCCESS".to_owned())),
            registers: policies.contains(&METASTORE) || has_metastore && table.batch,
            by_partition_time: options.choice("sink.partition-commit.trigger", &triggers)?.unwrap_or(false),
            delay: options.duration("sink.partition-commit.delay")?.map_or(0, millis),
            zone: options
                .parsed("sink.partition-commit.watermark-time-zone", "a time zone", SessionZone::parse)?
                .unwrap_or(SessionZone::UTC),
            time_pattern: options.get("partition.time-extractor.timestamp-pattern").map(str::to_owned),
            time_format: options.parsed(
                "partition.time-extractor.timestamp-formatter",
                "a pattern of yyyy, MM, dd, HH, mm, ss and quoted text",
                strftime_of,
            )?,
        })
    }

    /// Whether the partition in `folder`, whose first file was committed `age` milliseconds ago, is complete.
    pub(super) fn is_due(
        &self,
        partitioning: &Partitioning,
        folder: &str,
        age: i64,
        watermark: i64,
    ) -> Result<bool> {
        if !self.by_partition_time {
            return Ok(age >= self.delay);
        }
        let values = partitioning.texts(folder)?;
        let text = match &self.time_pattern {
            Some(pattern) => {
                let columns = partitioning.fields().map(|field| format!("${}", field.name)).zip(&values);
                // `$day` must not be taken for the start of `$daypart`.
                let longest_first = columns.sorted_by_key(|(column, _)| std::cmp::Reverse(column.len()));
                longest_first.fold(pattern.clone(), |text, (column, value)| text.replace(&column, value))
            }
            None => values.into_iter().next().unwrap_or_default(),
        };
        let Some(local) = self.parse_time(&text) else {
            return Err(Error::bad_input(format_args!(
                "the partition {folder} has the time '{text}', which cannot be read; set \
                 'partition.time-extractor.timestamp-pattern' and 'partition.time-extractor.timestamp-formatter'"
            )));
        };
        Ok(watermark > self.zone.to_epoch_millis(local).saturating_add(self.delay))
    }

    fn parse_time(&self, text: &str) -> Option<i64> {
        let Some(format) = &self.time_format else { return Some(parse_timestamp(text)?.millis) };
        let mut fields = Parsed::new();
        chrono::format::parse(&mut fields, text, StrftimeItems::new(format)).ok()?;
        let hour = fields.hour_div_12().unwrap_or(0) * 12 + fields.hour_mod_12().unwrap_or(0);
        let (minute, second) = (fields.minute().unwrap_or(0), fields.second().unwrap_or(0));
        Some(fields.to_naive_date().ok()?.and_hms_opt(hour, minute, second)?.and_utc().timestamp_millis())
    }
}

/// Translates the numeric fields of a pattern of Java's `DateTimeFormatter`.
fn strftime_of(pattern: &str) -> Option<String> {
    let mut format = String::new();
    for (number, stretch) in pattern.split('\'').enumerate() {
        let quoted = number % 2 == 1;
        for (count, letter) in stretch.chars().dedup_with_count() {
            format += &match (letter, count) {
                _ if quoted || !letter.is_ascii_alphabetic() => {
                    letter.to_string().repeat(count).replace('%', "%%")
                }
                ('y' | 'u', 2) => "%y".to_owned(),
                ('y' | 'u', 1 | 4) => "%Y".to_owned(),
                ('M', 1 | 2) => "%m".to_owned(),
                ('d', 1 | 2) => "%d".to_owned(),
                ('H' | 'm' | 's', 1 | 2) => format!("%{}", letter.to_ascii_uppercase()),
                _ => return None,
            };
        }
    }
    Some(format)
}
