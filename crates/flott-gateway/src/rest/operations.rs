//! The routes that submit statements and follow them.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{OriginalUri, Path, Query, State};
use flott_sql::types::Field;
use flott_sql::{Error, Result};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::messages::{FetchedPage, PageRows, ResultType};
use super::{Answer, Failure, Shared, blocking, parse};
use crate::materialized::RefreshRequest;
use crate::operation::Operation;
use crate::results::{Page, ResultInfo, ResultSet};
use crate::rows::{self, RowFormat};
use crate::service::Service;
use crate::statement::Execution;
use crate::types::type_to_json;

/// Values by their keys. As in Flink, a number or a boolean stands for its text.
#[derive(Default, Deserialize)]
#[serde(from = "BTreeMap<String, Value>")]
pub(super) struct Properties(pub BTreeMap<String, String>);

impl From<BTreeMap<String, Value>> for Properties {
    fn from(values: BTreeMap<String, Value>) -> Self {
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Self(
            values
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (key, text(value)))
                .collect(),
        )
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StatementRequest {
    statement: String,
    execution_timeout: Option<i64>,
    execution_config: Option<Properties>,
}

impl StatementRequest {
    fn submit(self, service: &Arc<Service>, session: &str, only_configures: bool) -> Result<Arc<Operation>> {
        if self.execution_timeout.is_some_and(|timeout| timeout > 0) {
            return Err(Error::unsupported("as in Flink, executionTimeout").with_hint("cancel the operation"));
        }
        submit(service, session, self.execution_config, move |execution| match only_configures {
            true => execution.configure(&self.statement),
            false => execution.run(&self.statement),
        })
    }
}

fn submit(
    service: &Arc<Service>,
    session: &str,
    config: Option<Properties>,
    work: impl FnOnce(&Execution<'_>) -> Result<ResultSet> + Send + 'static,
) -> Result<Arc<Operation>> {
    let (shared, config) = (Arc::clone(service), config.unwrap_or_default().0);
    let session = service.sessions.get(session)?;
    session.submit(move |client, operation| {
        work(&Execution { service: &shared, client, operation, config: &config })
    })
}

pub(super) async fn execute(State(service): Shared, Path(session): Path<String>, body: Bytes) -> Answer {
    let request: StatementRequest = parse(&body)?;
    blocking(move || Ok(json!({ "operationHandle": request.submit(&service, &session, false)?.id }))).await
}

pub(super) async fn configure(State(service): Shared, Path(session): Path<String>, body: Bytes) -> Answer {
    let request: StatementRequest = parse(&body)?;
    blocking(move || {
        let operation = request.submit(&service, &session, true)?;
        let outcome = operation.await_outcome();
        service.sessions.get(&session)?.close_operation(&operation.id);
        outcome.map(|()| json!({}))
    })
    .await
}

pub(super) async fn refresh(
    State(service): Shared,
    Path((session, table)): Path<(String, String)>,
    body: Bytes,
) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Request {
        #[serde(default)]
        is_periodic: bool,
        schedule_time: Option<String>,
        dynamic_options: Option<Properties>,
        static_partitions: Option<Properties>,
        execution_config: Option<Properties>,
    }
    let request: Request = parse(&body)?;
    let time =
        request.schedule_time.and_then(|time| chrono::NaiveDateTime::parse_from_str(&time, "%F %T").ok());
    if request.is_periodic && time.is_none() {
        return Err(Failure::bad_request("a periodic refresh needs a scheduleTime as yyyy-MM-dd HH:mm:ss"));
    }
    let refresh = RefreshRequest {
        partition: request.static_partitions.filter(|_| !request.is_periodic).unwrap_or_default().0,
        scheduled_for: time.filter(|_| request.is_periodic).map(|time| time.and_utc().timestamp_millis()),
        options: request.dynamic_options.unwrap_or_default().0,
    };
    blocking(move || {
        let work = move |execution: &Execution<'_>| {
            execution.service.tables.refresh(&flott_plan::parse::parse_path(&table)?, &refresh, execution)
        };
        Ok(json!({ "operationHandle": submit(&service, &session, request.execution_config, work)?.id }))
    })
    .await
}

type OperationPath = Path<(String, String)>;

pub(super) async fn status(State(service): Shared, Path((session, operation)): OperationPath) -> Answer {
    blocking(move || Ok(json!({ "status": service.sessions.get(&session)?.operation(&operation)?.status() })))
        .await
}

pub(super) async fn cancel(State(service): Shared, Path((session, operation)): OperationPath) -> Answer {
    let cancel = move || service.sessions.get(&session)?.operation(&operation)?.cancel();
    blocking(move || cancel().map(|()| json!({ "status": "CANCELED" }))).await
}

pub(super) async fn close(State(service): Shared, Path((session, operation)): OperationPath) -> Answer {
    let close = move || service.sessions.get(&session).map(|session| session.close_operation(&operation));
    blocking(move || close().map(|()| json!({ "status": "CLOSED" }))).await
}

pub(super) async fn fetch(
    State(service): Shared,
    Path((session, operation, token)): Path<(String, String, String)>,
    Query(parameters): Query<BTreeMap<String, String>>,
    OriginalUri(uri): OriginalUri,
) -> Answer {
    let token: u64 = token.parse().map_err(|_| Failure::bad_request("a token is a number from 0"))?;
    let name = parameters.get("rowFormat").map_or("JSON".to_owned(), |name| name.to_uppercase());
    let format: RowFormat = serde_json::from_value(json!(name))
        .map_err(|_| Failure::bad_request("rowFormat is JSON or PLAIN_TEXT"))?;
    let uri_of = move |token: u64| {
        let start = uri.path().rsplit_once('/').map_or("", |(start, _)| start);
        let query = if start.starts_with("/v1/") && format == RowFormat::Json {
            String::new()
        } else {
            format!("?rowFormat={name}")
        };
        Some(format!("{start}/{token}{query}"))
    };
    blocking(move || {
        let Some(Page { info, rows }) = service.sessions.get(&session)?.operation(&operation)?.page(token)? else {
            return Ok(FetchedPage {
                result_type: ResultType::NotReady,
                is_query_result: None,
                job_id: None,
                result_kind: None,
                flott_result_kind: None,
                results: None,
                next_result_uri: uri_of(token),
            });
        };
        let ResultInfo { heading, is_query, has_content, job_id } = info;
        let column = |field: &Field| json!({ "name": field.name, "logicalType": type_to_json(&field.ty), "comment": null });
        let data = rows.iter().flatten().map(|batch| rows::encode(batch, &heading, format)).flatten_ok().try_collect()?;
        Ok(FetchedPage {
            result_type: if rows.is_some() { ResultType::Payload } else { ResultType::Eos },
            is_query_result: Some(is_query),
            job_id,
            result_kind: Some(if has_content { "SUCCESS_WITH_CONTENT" } else { "SUCCESS" }.to_owned()),
            flott_result_kind: Some(heading.kind),
            results: Some(PageRows { columns: heading.schema.iter().map(column).collect(), row_format: format, data }),
            next_result_uri: rows.and_then(|_| uri_of(token + 1)),
        })
    })
    .await
}
