//! Tells the user why nothing comes out when nothing comes in: event time moves only with rows.

use std::time::Duration;

use crate::millis;
use crate::status::{JobStatus, show_time};

/// `None` unless every source of an endless job has had nothing for `patience`.
pub(super) fn explain(job: &JobStatus, patience: Duration) -> Option<String> {
    let (mut names, mut quiet_for) = (Vec::new(), i64::MAX);
    let operators = job.layout.operators.iter().zip(&job.operators);
    for (layout, status) in operators.filter(|(layout, _)| layout.is_source()) {
        let reading = status.instances.iter().filter(|instance| !instance.finished);
        if let Some(shortest) = reading.map(|instance| instance.quiet_for()).min() {
            quiet_for = quiet_for.min(shortest);
            names.push(format!("'{}'", layout.name));
        }
    }
    if job.layout.bounded || names.is_empty() || quiet_for < millis(patience) {
        return None;
    }
    let time =
        job.watermark().map_or("has not started".to_owned(), |at| format!("stands at {}", show_time(at)));
    Some(format!(
        "no row has come from {} for {} s, so event time {time}. An open window closes only when a row with a \
         later time arrives, or when the job is drained",
        names.join(" or "),
        quiet_for / 1000
    ))
}
