//! Delivers actions in bulks, in order, until each is done or set aside.
//!
//! One bulk is under way at a time. A cluster applies a document's actions in the bulk's order, but may turn one away
//! and take the next. So an action that is tried again brings all later ones of its document along, done or not. The
//! document then ends as if each had been applied once.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use flott_runtime::{Counter, Error, ErrorKind, Result, Task, log};
use reqwest::{Client, StatusCode};
use serde_json::json;

use crate::action::Action;
use crate::cluster::Cluster;
use crate::connector::SearchSink;
use crate::options::{BulkOptions, FailureHandler};
use crate::reply::{Outcome, is_passing};

/// Under `retry-rejected`, once the back-off has run out.
const OVERLOAD_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct BulkSender {
    cluster: Arc<Cluster>,
    client: Client,
    options: BulkOptions,
    rows_name_index: bool,
    task: Task,
    dead_letters: Counter,
    dropped: Counter,
    retried: Counter,
}

/// What is left of a bulk after an attempt.
enum Remainder {
    Nothing,
    /// It is refused whole for one of its actions, or for its size.
    Halves,
    Retry {
        is_overload: bool,
        error: Error,
    },
}

impl BulkSender {
    pub(crate) fn new(sink: &SearchSink, task: &Task) -> Result<Self> {
        Ok(Self {
            cluster: Arc::clone(&sink.cluster),
            client: sink.cluster.client()?,
            options: sink.bulk.clone(),
            rows_name_index: sink.layout.index.column().is_some(),
            task: task.clone(),
            dead_letters: task.loss_counter(
                "numDeadLetters",
                "documents were rejected and were kept under 'dead-letter.path'",
            ),
            dropped: task.loss_counter("numDocumentsDropped", "documents were rejected and were dropped"),
            retried: task.counter("numActionsRetried"),
        })
    }

    pub(crate) async fn deliver(&self, actions: Vec<Action>) -> Result<()> {
        let (mut bulk, mut bytes, mut faulty) = (Vec::new(), 0, Vec::new());
        for mut action in actions {
            if let Some(fault) = action.fault.take() {
                faulty.push((action, fault));
                continue;
            }
            bytes += action.bytes();
            bulk.push(action);
            if bulk.len() >= self.options.max_actions || bytes >= self.options.max_bytes {
                self.send(std::mem::take(&mut bulk)).await?;
                bytes = 0;
            }
        }
        self.send(bulk).await?;
        self.set_aside(faulty).await
    }

    async fn send(&self, bulk: Vec<Action>) -> Result<()> {
        // The last is the next to go.
        let mut parts = vec![bulk];
        let mut pauses = self.options.backoff.pauses();
        while let Some(mut part) = parts.pop() {
            let before = part.len();
            match self.attempt(&mut part).await? {
                Remainder::Nothing => pauses = self.options.backoff.pauses(),
                Remainder::Halves => parts.extend([part.split_off(before / 2), part]),
                Remainder::Retry { is_overload, error } => {
                    // A cluster that takes some of each attempt is slow, not down.
                    if part.len() < before {
                        pauses = self.options.backoff.pauses();
                    }
                    let waits = is_overload && self.options.failure_handler == FailureHandler::RetryRejected;
                    let Some(pause) = pauses.next().or(waits.then_some(OVERLOAD_PAUSE)) else {
                        return Err(error.context("the retries of 'sink.bulk-flush.backoff.*' are used up"));
                    };
                    log::debug(format_args!("{} actions will be sent again: {error}", part.len()));
                    self.retried.add(part.len() as u64);
                    parts.push(part);
                    tokio::time::sleep(pause).await;
                }
            }
        }
        Ok(())
    }

    /// Leaves in `actions` those that must be sent again.
    async fn attempt(&self, actions: &mut Vec<Action>) -> Result<Remainder> {
        if actions.is_empty() {
            return Ok(Remainder::Nothing);
        }
        let mut body = Vec::with_capacity(actions.iter().map(Action::bytes).sum());
        actions.iter().for_each(|action| action.write(&mut body));
        let reply = match self.cluster.bulk(&self.client, body.into()).await {
            Ok(reply) => reply,
            Err(error) => return Ok(Remainder::Retry { is_overload: false, error }),
        };
        let outcomes = match reply.status {
            status if status.is_success() => reply.outcomes(actions, self.rows_name_index)?,
            status if is_passing(status) => {
                let is_overload = status == StatusCode::TOO_MANY_REQUESTS;
                return Ok(Remainder::Retry { is_overload, error: reply.refusal() });
            }
            _ if !reply.blames_content() => return Err(reply.refusal()),
            _ if actions.len() > 1 => return Ok(Remainder::Halves),
            _ => vec![Outcome::Rejected(reply.reason())],
        };
        let (mut remainder, mut behind, mut rejected) = (Remainder::Nothing, HashSet::new(), Vec::new());
        for (action, outcome) in std::mem::take(actions).into_iter().zip(outcomes) {
            match outcome {
                _ if !behind.is_empty() && action.address().is_some_and(|it| behind.contains(&it)) => {
                    actions.push(action);
                }
                Outcome::Done => {}
                Outcome::Rejected(reason) => rejected.push((action, reason)),
                Outcome::Refused(reason) => {
                    return Err(Error::invalid(format_args!("{} refused {action}: {reason}", reply.origin)));
                }
                Outcome::Retry { is_overload, reason } => {
                    if actions.is_empty() {
                        let message = format!("{} did not take {action}: {reason}", reply.origin);
                        remainder =
                            Remainder::Retry { is_overload, error: Error::new(ErrorKind::Io, message) };
                    }
                    behind.extend(action.address());
                    actions.push(action);
                }
            }
        }
        self.set_aside(rejected).await.map(|()| remainder)
    }

    /// Dead letters are stored before the next checkpoint can pass them.
    async fn set_aside(&self, rejected: Vec<(Action, String)>) -> Result<()> {
        let Some((first, reason)) = rejected.first() else { return Ok(()) };
        let Some(folder) = self.options.dead_letters.clone() else {
            if self.options.failure_handler != FailureHandler::Ignore {
                return Err(Error::bad_input(format_args!(
                    "{first} was rejected: {reason}. To go on past rejected documents, set 'dead-letter.path'"
                )));
            }
            self.dropped.add(rejected.len() as u64);
            return Ok(());
        };
        self.task.show_dead_letter(first, reason, &first.document);
        let letter = |(action, reason): &(Action, String)| {
            let letter = json!({
                "origin": &*action.index,
                "id": action.id.as_deref(),
                "operation": action.operation.name(),
                "reason": reason,
                "record": String::from_utf8_lossy(&action.document),
            });
            letter.to_string() + "\n"
        };
        let letters: String = rejected.iter().map(letter).collect();
        tokio::task::spawn_blocking(move || folder.write(&letters)).await.map_err(Error::internal)??;
        self.dead_letters.add(rejected.len() as u64);
        Ok(())
    }
}
