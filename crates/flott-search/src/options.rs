//! How large a bulk is, how often it is tried, and what becomes of a rejected document.

use std::time::Duration;

use flott_formats::DeadLetters;
use flott_io::RetryPolicy;
use flott_runtime::{Error, Result};
use flott_table::TableOptions;
use flott_table::connector::TableDefinition;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct BulkOptions {
    pub max_actions: usize,
    pub max_bytes: usize,
    pub interval: Option<Duration>,
    /// While a bulk is under way, no more is taken than this.
    pub max_buffered_actions: usize,
    pub backoff: RetryPolicy,
    pub failure_handler: FailureHandler,
    pub dead_letters: Option<DeadLetters>,
}

/// The option of Flink's connectors for Elasticsearch up to version 3.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FailureHandler {
    Fail,
    /// Drops a document that is rejected.
    Ignore,
    /// Waits for a full queue without end.
    RetryRejected,
}

#[derive(Clone, Copy)]
enum Backoff {
    None,
    Constant,
    Exponential,
}

impl BulkOptions {
    pub(crate) fn new(table: &TableDefinition) -> Result<Self> {
        let options = &table.options;
        check_guarantee(options)?;
        // It is an upper bound, and one is the most that keeps the order.
        options.number::<usize>("sink.bulk-flush.max-in-flight-actions")?;
        let limit = |text: &str| match text.trim() {
            "-1" | "0" => Some(usize::MAX),
            number => number.parse().ok(),
        };
        let max_actions =
            options.parsed("sink.bulk-flush.max-actions", "a number, or -1 for no limit", limit)?;
        let max_bytes = options.size("sink.bulk-flush.max-size")?.unwrap_or(2 << 20);
        let interval = options.duration("sink.bulk-flush.interval")?.unwrap_or(Duration::from_secs(1));
        let handlers = [
            ("fail", FailureHandler::Fail),
            ("ignore", FailureHandler::Ignore),
            ("retry-rejected", FailureHandler::RetryRejected),
            ("retry_rejected", FailureHandler::RetryRejected),
        ];
        Ok(Self {
            max_actions: max_actions.unwrap_or(1000),
            max_bytes: usize::try_from(max_bytes).ok().filter(|&bytes| bytes > 0).unwrap_or(usize::MAX),
            interval: Some(interval).filter(|interval| !interval.is_zero()),
            max_buffered_actions: options.number("sink.bulk-flush.max-buffered-actions")?.unwrap_or(10_000),
            backoff: backoff(options)?,
            failure_handler: options.choice("failure-handler", &handlers)?.unwrap_or(FailureHandler::Fail),
            dead_letters: DeadLetters::from_options(options, &table.file_system())?,
        })
    }
}

/// A checkpoint always waits for the cluster, which keeps the weaker promises too.
fn check_guarantee(options: &TableOptions) -> Result<()> {
    options.flag("sink.flush-on-checkpoint")?;
    let is_kept = |text: &str| {
        ["none", "at-least-once"]
            .contains(&text.to_ascii_lowercase().replace('_', "-").as_str())
            .then_some(())
    };
    options.parsed("sink.delivery-guarantee", "'at-least-once' or 'none'", is_kept).map(drop)
}

fn backoff(options: &TableOptions) -> Result<RetryPolicy> {
    let strategies = [
        ("NONE", Backoff::None),
        ("DISABLED", Backoff::None),
        ("CONSTANT", Backoff::Constant),
        ("EXPONENTIAL", Backoff::Exponential),
    ];
    let retries = options.number("sink.bulk-flush.backoff.max-retries")?.unwrap_or(8);
    let delay = options.duration("sink.bulk-flush.backoff.delay")?.unwrap_or(Duration::from_millis(50));
    if delay > Duration::from_secs(86_400) {
        return Err(Error::invalid("the option 'sink.bulk-flush.backoff.delay' must be at most a day"));
    }
    Ok(match options.choice("sink.bulk-flush.backoff.strategy", &strategies)? {
        Some(Backoff::None) => RetryPolicy::fixed(delay).times(0),
        Some(Backoff::Constant) => RetryPolicy::fixed(delay).times(retries),
        Some(Backoff::Exponential) | None => {
            RetryPolicy::exponential(delay, delay.max(LONGEST_PAUSE)).times(retries)
        }
    })
}
