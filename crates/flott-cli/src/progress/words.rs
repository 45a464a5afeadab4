//! A job's figures in a few words.

use std::time::Duration;

use flott_runtime::status::{JobStatus, Phase, show_time};
use indicatif::{BinaryBytes, HumanCount};
use itertools::Itertools;

/// What follows a bounded job's bar.
pub(super) fn bounded(job: &JobStatus, rate: f64, left: Option<Duration>) -> String {
    let left = left.map(|left| format!("{} left", duration(left)));
    [Some(pace(job, rate)), left, stall(job), Some(title(job))].iter().flatten().join(" · ")
}

/// The line of a job whose end is not in sight.
pub(super) fn unbounded(job: &JobStatus, rate: f64) -> String {
    let has_time = job.layout.operators.iter().any(|operator| operator.makes_watermarks);
    let watermark = has_time.then(|| match job.watermark() {
        Some(watermark) => format!("watermark {}", show_time(watermark - watermark.rem_euclid(1000))),
        None => "no watermark yet".to_owned(),
    });
    let checkpoint = match &job.checkpoints.last_completed {
        Some(last) => {
            let age =
                Duration::from_millis((job.now - last.ended_at.unwrap_or(job.now)).max(0).unsigned_abs());
            Some(format!("checkpoint {}, {} ago", last.id, duration(age)))
        }
        None => job.layout.checkpoint_interval.map(|_| "no checkpoint yet".to_owned()),
    };
    let state = format!("state {}", BinaryBytes(job.state_bytes()));
    [Some(title(job)), Some(pace(job, rate)), lag(job), watermark, stall(job), Some(state), checkpoint]
        .iter()
        .flatten()
        .join(" · ")
}

/// What a job that has ended did.
pub(crate) fn summary(job: &JobStatus) -> String {
    let ending = match job.phase {
        Phase::Finished if !job.entered.contains_key(&Phase::Running) => {
            return format!("{}: nothing to do", title(job));
        }
        Phase::Finished => "finished in",
        Phase::Stopped => "stopped after",
        Phase::Cancelled => "cancelled after",
        _ => "failed after",
    };
    let (read, seconds) = (job.records_read(), job.runtime.as_secs_f64());
    let time = if seconds < 60.0 { format!("{seconds:.2} s") } else { duration(job.runtime) };
    let rate = if seconds >= 0.1 { format!(" ({}/s)", scaled(read as f64 / seconds)) } else { String::new() };
    let figures = [
        Some(format!("{} read{rate}", count(read, "row"))),
        Some(format!("{} written", HumanCount(job.records_written()))),
        Some(job.checkpoints.completed).filter(|n| *n > 0).map(|n| count(n, "checkpoint")),
        Some(job.restarts).filter(|n| *n > 0).map(|n| count(n, "restart")),
    ];
    format!("{}: {ending} {time}; {}", title(job), figures.iter().flatten().join(", "))
}

/// A number of things, as in `1 row` and `1,024 rows`.
pub(crate) fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(n), if n == 1 { "" } else { "s" })
}

fn title(job: &JobStatus) -> String {
    job.layout.title().replace(char::is_control, " ")
}

fn pace(job: &JobStatus, rate: f64) -> String {
    match job.phase {
        Phase::Starting => "starting".to_owned(),
        Phase::Restarting => "restarting".to_owned(),
        _ => format!("{} rows/s", scaled(rate)),
    }
}

/// How far the sources are behind their input, in records and in time.
fn lag(job: &JobStatus) -> Option<String> {
    let records = job
        .pending_records()
        .map(|n| if n < 1000 { count(n, "row") } else { format!("{} rows", scaled(n as f64)) });
    let time = job.emit_lag().map(|millis| duration(Duration::from_millis(millis.unsigned_abs())));
    (records.is_some() || time.is_some())
        .then(|| format!("lag {}", [records, time].iter().flatten().join(", ")))
}

fn stall(job: &JobStatus) -> Option<String> {
    let quiet = job.quiet.as_ref().map(|_| "the input is quiet");
    (!job.stalls.is_empty()).then_some("event time is stalled").or(quiet).map(str::to_owned)
}

fn scaled(n: f64) -> String {
    match n {
        999_950.0.. => format!("{:.1} M", n / 1e6),
        999.5.. => format!("{:.1} k", n / 1e3),
        9.95.. => format!("{n:.0}"),
        _ => format!("{n:.1}"),
    }
}

fn duration(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}
