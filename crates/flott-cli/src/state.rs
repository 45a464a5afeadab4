//! `flott state`: what a checkpoint holds.

use std::io::{self, Write};

use flott_files::FileSystem;
use flott_runtime::{CheckpointSummary, OperatorSummary, Settings};
use flott_sql::CheckpointConnector;

use crate::failure::Result;
use crate::output::{Format, Printer};
use crate::session::{execute, new_session};

/// A folder of many files has as many waiting splits.
const MAX_WAITING_SHOWN: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Prints one JSON object
    #[arg(long)]
    json: bool,
    /// Runs a query over the table state_keys, which has a row for each key of each SQL operator
    #[arg(short = 'e', long = "query", value_name = "QUERY", conflicts_with = "json")]
    query: Option<String>,
    /// How to print the query's result
    #[arg(long, value_enum, default_value_t = Format::Table, requires = "query")]
    format: Format,
    /// Gives a setting, such as s3.endpoint, a value
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = flott::bridge::SettingParser)]
    settings: Vec<(String, String)>,
    /// The folder of a checkpoint or savepoint, or its s3: address
    checkpoint: String,
}

pub(crate) fn run(args: &Args) -> Result {
    args.query.as_deref().map_or_else(|| summarize(args), |query| run_query(args, query))
}

fn run_query(args: &Args, query: &str) -> Result {
    let mut session = new_session();
    session.set("execution.runtime-mode", "batch")?;
    args.settings.iter().try_for_each(|(key, value)| session.set(key, value))?;
    session.run(&format!(
        "CREATE TABLE state_keys ({}) WITH ('connector' = '{}', 'path' = '{}')",
        CheckpointConnector::columns(),
        CheckpointConnector::NAME,
        args.checkpoint.replace('\'', "''")
    ))?;
    execute(&mut session, query, None, &mut Printer::new(args.format), crate::session::stopped_by_signals()?)
}

fn summarize(args: &Args) -> Result {
    let mut settings = Settings::default();
    args.settings.iter().for_each(|(key, value)| settings.set(key, value));
    let remote = FileSystem::new(&settings).checkpoint_storage();
    let summary = CheckpointSummary::read(&args.checkpoint, Some(&*remote))?;
    let out = &mut io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&summary)?)?);
    }
    let part = summary.part.map(|part| format!(" ({part})")).unwrap_or_default();
    let ended = if summary.end_of_input { ", at the end of its input" } else { "" };
    writeln!(
        out,
        "Checkpoint {} of job '{}'{part}, taken {}{ended}",
        summary.id,
        summary.job,
        time(summary.taken_at)
    )?;
    writeln!(out, "{} bytes, {} key groups, format {}", summary.bytes, summary.key_groups, summary.format)?;
    if summary.shared_bytes > 0 {
        writeln!(
            out,
            "{} of those bytes are in files that it shares with the job's other checkpoints",
            summary.shared_bytes
        )?;
    }
    Ok(summary.operators.iter().try_for_each(|operator| write_operator(out, operator))?)
}

fn write_operator(out: &mut impl Write, operator: &OperatorSummary) -> io::Result<()> {
    let uid = operator.uid.as_ref().map(|uid| format!(" (uid '{uid}')")).unwrap_or_default();
    writeln!(out, "\n{}{uid}", operator.name)?;
    writeln!(
        out,
        "  parallelism {}, {} keys, {} bytes",
        operator.parallelism, operator.keys, operator.bytes
    )?;
    if let Some(watermark) = operator.watermark {
        writeln!(out, "  watermark: {}", time(watermark))?;
    }
    for (state, entries) in operator.entries.iter().filter(|(_, entries)| **entries > 0) {
        writeln!(out, "  entries in '{state}': {entries}")?;
    }
    operator.reading.iter().try_for_each(|split| writeln!(out, "  reading: {split}"))?;
    operator
        .waiting
        .iter()
        .take(MAX_WAITING_SHOWN)
        .try_for_each(|split| writeln!(out, "  waiting: {split}"))?;
    match operator.waiting.len().saturating_sub(MAX_WAITING_SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "  waiting: {more} more"),
    }
}

fn time(millis: i64) -> String {
    chrono::DateTime::from_timestamp_millis(millis)
        .map_or_else(|| format!("{millis} ms"), |time| time.to_string())
}
