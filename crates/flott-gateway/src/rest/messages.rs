//! The answers that both the gateway and its client know.

use flott_sql::ResultKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rows::{RowFormat, WireRow};

/// The name that `/info` gives.
pub(crate) const PRODUCT: &str = "flott";
/// Has the `LINE:COLUMN` of an error. Flink's clients take a body with more than `errors` for a success.
pub(crate) const POSITION_HEADER: &str = "flott-position";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum ResultType {
    NotReady,
    Payload,
    Eos,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FetchedPage {
    pub result_type: ResultType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_query_result: Option<bool>,
    #[serde(rename = "jobID", skip_serializing_if = "Option::is_none")]
    pub job_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_kind: Option<String>,
    /// Beyond Flink: whether rows may be taken back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flott_result_kind: Option<ResultKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<PageRows>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_result_uri: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PageRows {
    pub columns: Vec<Value>,
    pub row_format: RowFormat,
    pub data: Vec<WireRow>,
}
