//! Which settings flott acts on, which it can pass over, and which it must refuse.

use flott_files::FileSystem;
use flott_plan::catalog::{EXPANSION_STRATEGY, ExpansionStrategy};
use flott_plan::connect::{LENGTH_ENFORCER, NESTED_ENFORCER, NOT_NULL_ENFORCER};
use flott_plan::function::LEGACY_CASTS;
use flott_runtime::{JobOptions, Settings, keys};
use flott_stream::{ALLOWED_LATENESS, FIRE_DELAYS, FIRE_FLAGS, UPDATE_STRATEGY};
use flott_table::types::SessionZone;

use crate::{Error, Result};

/// Whether jobs run in streaming or in batch mode.
pub const RUNTIME_MODE: &str = "execution.runtime-mode";
const TIME_ZONE: &str = "table.local-time-zone";
const TABLE_PARALLELISM: &str = "table.exec.resource.default-parallelism";
/// Whether an unbounded `INSERT` holds up the rest of its script.
pub const SYNCHRONOUS: &str = "table.dml-sync";
/// How many jobs a gateway runs at once.
pub const GATEWAY_MAX_JOBS: &str = "flott.gateway.max-jobs";
/// The memory past which a gateway cancels a job.
pub const GATEWAY_MEMORY_LIMIT: &str = "flott.gateway.memory-limit";
/// Whether a gateway answers a bounded `INSERT` only when it has ended, as a script's next statement would start then.
pub const GATEWAY_WAITS_FOR_BOUNDED: &str = "flott.gateway.wait-for-bounded";

enum Takes {
    Text,
    Flag,
    Number,
    Duration,
    Size,
    OneOf(&'static [&'static str]),
}

/// The settings that the SQL engine acts on. The runtime has its own.
const ACTED_ON: &[(&str, Takes)] = &[
    (RUNTIME_MODE, Takes::OneOf(&["STREAMING", "BATCH", "AUTOMATIC"])),
    (TIME_ZONE, Takes::Text),
    (TABLE_PARALLELISM, Takes::Number),
    (SYNCHRONOUS, Takes::Flag),
    (flott_plan::optimize::JOIN_REORDER, Takes::Flag),
    (GATEWAY_MAX_JOBS, Takes::Number),
    (GATEWAY_MEMORY_LIMIT, Takes::Size),
    (GATEWAY_WAITS_FOR_BOUNDED, Takes::Flag),
    (NOT_NULL_ENFORCER, Takes::OneOf(&["ERROR", "DROP"])),
    (LENGTH_ENFORCER, Takes::OneOf(&["IGNORE", "TRIM_PAD", "ERROR"])),
    (NESTED_ENFORCER, Takes::OneOf(&["IGNORE", "ROWS", "ROWS_AND_COLLECTIONS"])),
    (EXPANSION_STRATEGY, Takes::Text),
    (flott_plan::context::BATCH_MEMORY_LIMIT, Takes::Size),
    (flott_udf::FLINK_HOME, Takes::Text),
    (flott_udf::TIMEOUT, Takes::Duration),
    ("pipeline.auto-watermark-interval", Takes::Duration),
    ("table.exec.state.ttl", Takes::Duration),
    ("table.exec.source.idle-timeout", Takes::Duration),
    ("table.exec.source.cdc-events-duplicate", Takes::Flag),
    ("table.exec.sink.require-on-conflict", Takes::Flag),
    ("table.exec.sink.upsert-materialize", Takes::OneOf(&["AUTO", "NONE", "FORCE"])),
    ("table.exec.mini-batch.enabled", Takes::Flag),
    (LEGACY_CASTS, Takes::OneOf(&["ENABLED", "DISABLED"])),
    (FIRE_FLAGS[0], Takes::Flag),
    (FIRE_FLAGS[1], Takes::Flag),
    (FIRE_DELAYS[0], Takes::Duration),
    (FIRE_DELAYS[1], Takes::Duration),
    (ALLOWED_LATENESS, Takes::Duration),
    (UPDATE_STRATEGY, Takes::OneOf(&["IGNORE", "TRY_RESOLVE"])),
];

/// Settings that would change results and that flott lacks, each with the values that change nothing.
const LACKING: &[(&str, &[&str])] = &[
    ("fs.default-scheme", &["file:///", "file://", "file:/", "file:"]),
    ("savepoints.state.backend.fs.dir", &[]),
    ("state.backend.fs.checkpointdir", &[]),
    ("table.builtin-catalog-name", &["default_catalog"]),
    ("table.builtin-database-name", &["default_database"]),
    ("fs.default-scheme", &["file:///", "file:/"]),
    ("table.catalog-store.kind", &["generic_in_memory"]),
    ("table.dynamic-table-options.enabled", &["true"]),
    ("table.exec.sink.rowtime-inserter", &["enabled"]),
    ("table.exec.sort.default-limit", &["-1"]),
    ("table.legacy-nested-row-nullability", &["false"]),
    ("table.optimizer.sql2rel.project-merge.enabled", &["false"]),
    ("table.sql-dialect", &["default"]),
    ("__table.exec.sort.non-temporal.enabled__", &["false"]),
];

/// The starts of keys that tune only a JVM, a cluster, Flink's optimiser or its client, or that connectors read.
const PASSED_OVER: &[&str] = &[
    "akka.",
    "blob.",
    "classloader.",
    "client.",
    "cluster.",
    "connector.",
    "containerized.",
    "env.",
    "flink.hadoop.",
    "fs.",
    "gs.",
    "heartbeat.",
    "high-availability",
    "historyserver.",
    "io.",
    "job-result-store.",
    "jobmanager.",
    "kubernetes.",
    "materialized-table.",
    "metrics.",
    "pekko.",
    "presto.s3.",
    "process.",
    "python.",
    "resourcemanager.",
    "rest.",
    "s3.",
    "s3a.",
    "security.",
    "slot",
    "sql-client.",
    "sql-gateway.",
    "state.",
    "task.",
    "taskmanager.",
    "traces.",
    "web.",
    "workflow-scheduler.",
    "yarn.",
    "execution.async-state.",
    "execution.attached",
    "execution.batch",
    "execution.buffer-timeout",
    "execution.checkpointing.",
    "execution.result-mode",
    "execution.shutdown-",
    "execution.sort",
    "execution.state-recovery.",
    "execution.target",
    "pipeline.",
    "table.catalog-modification.",
    "table.display.",
    "table.exec.",
    "table.generated-code.",
    "table.optimizer.",
    "table.plan.",
    "table.resources.",
    "table.rtas-ctas.",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExecutionMode {
    Streaming,
    Batch,
    /// Batch if every source is bounded.
    Automatic,
}

/// Refuses a setting, or accepts it with or without a warning.
pub(super) fn check(key: &str, value: &str) -> Result<Option<String>> {
    let mut alone = Settings::default();
    alone.set(key, value);
    if let Some((_, takes)) = ACTED_ON.iter().find(|(known, _)| *known == key) {
        check_value(&alone, key, takes)?;
        ExpansionStrategy::of(&alone)?;
        return zone(&alone).map(|_| None);
    }
    if let Some((_, harmless)) = LACKING.iter().find(|(known, _)| *known == key) {
        return match harmless.iter().any(|same| same.eq_ignore_ascii_case(value.trim())) {
            true => Ok(None),
            false => Err(Error::unsupported(format_args!("the setting '{key}' = '{value}'"))),
        };
    }
    if JobOptions::reads(key) {
        // The cluster's two settings are valid only together.
        if ![keys::HOSTS, keys::PROCESS].contains(&key) && !key.starts_with("restart-strategy") {
            job_options(&alone)?;
        }
        return Ok(None);
    }
    // Flink has many keys that differ from one of ours in a short last word, as `pipeline.jars` does.
    let known = ACTED_ON.iter().map(|(known, _)| *known).chain(keys::ALL);
    let known = known.filter(|known| key.starts_with("flott.") || strsim::osa_distance(key, known) <= 2);
    let unknown = Error::invalid(format_args!("the setting '{key}' is unknown")).suggest(key, known);
    match key {
        _ if key.starts_with("flott.") => Err(unknown),
        _ if unknown.hint().is_none() && PASSED_OVER.iter().any(|start| key.starts_with(start)) => Ok(None),
        _ => Ok(Some(unknown.to_string())),
    }
}

fn check_value(settings: &Settings, key: &str, takes: &Takes) -> flott_runtime::Result<()> {
    match takes {
        Takes::Text => Ok(()),
        Takes::Flag => settings.flag(key).map(drop),
        Takes::Number => settings.number::<i32>(key).map(drop),
        Takes::Duration => settings.duration(key).map(drop),
        Takes::Size => settings.size(key).map(drop),
        Takes::OneOf(choices) => {
            let find = |text: &str| choices.iter().find(|choice| choice.eq_ignore_ascii_case(text));
            settings.parsed(key, format!("one of {}", choices.join(", ")), find).map(drop)
        }
    }
}

pub(super) fn mode(settings: &Settings) -> ExecutionMode {
    match settings.get(RUNTIME_MODE).map(|mode| mode.trim().to_uppercase()).as_deref() {
        Some("BATCH") => ExecutionMode::Batch,
        Some("AUTOMATIC") => ExecutionMode::Automatic,
        _ => ExecutionMode::Streaming,
    }
}

pub(super) fn zone(settings: &Settings) -> Result<SessionZone> {
    Ok(SessionZone::of_settings(settings)?)
}

pub(super) fn job_options(settings: &Settings) -> Result<JobOptions> {
    let mut settings = settings.clone();
    if let Some(parallelism) = settings.number::<i32>(TABLE_PARALLELISM)?.filter(|&workers| workers > 0) {
        settings.set(keys::PARALLELISM, parallelism);
    }
    let mut options = JobOptions::from_settings("sql", &settings)?;
    options.remote_storage = Some(FileSystem::new(&settings).checkpoint_storage());
    Ok(options)
}

/// The settings less those that `drops`, under their names of today and of Flink 1.
pub(super) fn without(settings: &Settings, drops: &[&str]) -> Settings {
    let mut kept = Settings::default();
    let is_kept = |(key, _): &(&str, &str)| !drops.contains(&JobOptions::current_name(key));
    settings.iter().filter(is_kept).for_each(|(key, value)| kept.set(key, value));
    kept
}
