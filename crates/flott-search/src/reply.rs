//! What a cluster answers, and what that means for each action of a bulk.

use std::collections::BTreeMap;

use flott_runtime::{Error, ErrorKind, Result};
use itertools::Itertools;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use crate::action::{Action, Operation};

const MAX_REASON_CHARS: usize = 1000;

/// For one bad action, these refuse a whole bulk.
const OF_ONE_ACTION: [&str; 3] =
    ["action_request_validation_exception", "json_parse_exception", "x_content_parse_exception"];

/// These hold for every document of an index.
const OF_THE_INDEX: [&str; 4] = [
    "cluster_block_exception",
    "index_closed_exception",
    "index_not_found_exception",
    "invalid_index_name_exception",
];

pub(crate) struct Reply {
    /// The host, for messages.
    pub origin: String,
    pub status: StatusCode,
    pub body: Vec<u8>,
}

/// What became of one action.
pub(crate) enum Outcome {
    Done,
    /// It may go through later.
    Retry {
        is_overload: bool,
        reason: String,
    },
    /// The document is at fault.
    Rejected(String),
    /// No other document would fare better.
    Refused(String),
}

#[derive(Deserialize)]
struct BulkReply {
    /// Each under the name of its operation.
    items: Vec<BTreeMap<String, Item>>,
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    #[serde(default)]
    error: Value,
}

pub(crate) fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

impl Reply {
    fn error(&self) -> Value {
        let mut body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        body.get_mut("error").map(Value::take).unwrap_or_default()
    }

    /// Whether some of the bulk may be taken without the rest.
    pub(crate) fn blames_content(&self) -> bool {
        self.status == StatusCode::PAYLOAD_TOO_LARGE
            || self.status == StatusCode::BAD_REQUEST
                && self.error()["type"].as_str().is_some_and(|kind| OF_ONE_ACTION.contains(&kind))
    }

    pub(crate) fn reason(&self) -> String {
        describe(self.status, &self.error())
    }

    pub(crate) fn refusal(&self) -> Error {
        let kind = if is_passing(self.status) { ErrorKind::Io } else { ErrorKind::Invalid };
        let hint =
            if self.status == StatusCode::UNAUTHORIZED { "; check 'username' and 'password'" } else { "" };
        Error::new(kind, format_args!("{} answered {}{hint}", self.origin, self.reason()))
    }

    /// One for each action. Only an item's own status counts as success. `rows_name_index` says whether a row is to
    /// blame for its index.
    pub(crate) fn outcomes(&self, actions: &[Action], rows_name_index: bool) -> Result<Vec<Outcome>> {
        let items =
            serde_json::from_slice::<BulkReply>(&self.body).map(|reply| reply.items).unwrap_or_default();
        let outcome = |(action, item): (&Action, &BTreeMap<String, Item>)| {
            // A data stream answers `index` with `create`.
            item.values().exactly_one().ok()?.outcome(action.operation, rows_name_index)
        };
        let outcomes: Option<Vec<_>> = actions.iter().zip(&items).map(outcome).collect();
        outcomes.filter(|_| items.len() == actions.len()).ok_or_else(|| {
            let (origin, status, count) = (&self.origin, self.status, actions.len());
            Error::new(
                ErrorKind::Io,
                format_args!(
                    "{origin} answered {status} without a result for each of the bulk's {count} actions"
                ),
            )
        })
    }
}

impl Item {
    fn outcome(&self, operation: Operation, rows_name_index: bool) -> Option<Outcome> {
        let status = StatusCode::from_u16(self.status).ok()?;
        let kind = self.error["type"].as_str().unwrap_or_default();
        let is_gone = operation == Operation::Delete
            && status == StatusCode::NOT_FOUND
            && (self.error.is_null() || kind == "index_not_found_exception");
        if is_gone || status.is_success() && self.error.is_null() {
            return Some(Outcome::Done);
        }
        let reason = describe(status, &self.error);
        if is_passing(status) || status == StatusCode::CONFLICT {
            return Some(Outcome::Retry { is_overload: status == StatusCode::TOO_MANY_REQUESTS, reason });
        }
        let is_rejected = match kind {
            kind if OF_THE_INDEX.contains(&kind) => rows_name_index,
            // The cluster has as many shards as it may.
            "validation_exception" => false,
            _ => status == StatusCode::BAD_REQUEST,
        };
        Some(if is_rejected { Outcome::Rejected(reason) } else { Outcome::Refused(reason) })
    }
}

/// Such as `400 Bad Request: mapper_parsing_exception: failed to parse: …`, with each cause in turn.
fn describe(status: StatusCode, error: &Value) -> String {
    let causes = std::iter::successors(Some(error), |error| error.get("caused_by"));
    let texts = causes.flat_map(|cause| [cause, &cause["type"], &cause["reason"]]).filter_map(Value::as_str);
    let whole = texts.fold(status.to_string(), |whole, text| whole + ": " + text);
    whole.chars().take(MAX_REASON_CHARS).collect()
}
