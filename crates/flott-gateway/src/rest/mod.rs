//! Flink's SQL Gateway REST API, in its JSON shapes. Each route is there under every version, and under none.

pub(crate) mod messages;
mod operations;
mod sessions;

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use flott_sql::{Error, Place};
use flott_web::Refusal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::messages::{POSITION_HEADER, PRODUCT};
use crate::service::Service;
use crate::split::split_script;

const VERSIONS: [&str; 4] = ["v1", "v2", "v3", "v4"];

type Shared = State<Arc<Service>>;
type Answer = Result<Response, Failure>;

pub(crate) fn routes(service: &Arc<Service>) -> Router {
    let versions = || Json(json!({ "versions": VERSIONS.map(str::to_uppercase) }));
    let info = || Json(json!({ "productName": PRODUCT, "version": env!("CARGO_PKG_VERSION") }));
    let operation = |end: &str| format!("/sessions/{{session}}/operations/{{operation}}/{end}");
    let api = Router::new()
        .route("/api_versions", get(async move || versions()))
        .route("/info", get(async move || info()))
        .route("/split-script", post(split))
        .route("/sessions", post(sessions::open))
        .route("/sessions/{session}", get(sessions::config).delete(sessions::close))
        .route("/sessions/{session}/heartbeat", post(sessions::heartbeat))
        .route("/sessions/{session}/configure-session", post(operations::configure))
        .route("/sessions/{session}/complete-statement", get(sessions::complete).post(sessions::complete))
        .route("/sessions/{session}/statements", post(operations::execute))
        .route("/sessions/{session}/scripts", post(deploy_script))
        .route("/sessions/{session}/materialized-tables/{table}/refresh", post(operations::refresh))
        .route(&operation("status"), get(operations::status))
        .route(&operation("cancel"), post(operations::cancel))
        .route(&operation("close"), delete(operations::close))
        .route(&operation("result/{token}"), get(operations::fetch));
    let all = VERSIONS.iter().fold(api.clone(), |all, version| all.nest(&format!("/{version}"), api.clone()));
    all.route("/readyz", get(readiness)).with_state(Arc::clone(service))
}

async fn readiness(State(service): Shared) -> Result<&'static str, Refusal> {
    match service.jobs.is_closing() {
        true => Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, "The gateway is shutting down.".to_owned())),
        false => Ok("ok\n"),
    }
}

async fn deploy_script() -> Failure {
    let error = Error::unsupported("deploying a script as an application");
    error.with_hint("submit its statements, or install it with the Helm chart").into()
}

/// Beyond Flink, for the dashboard's editor.
async fn split(body: Bytes) -> Answer {
    #[derive(Deserialize)]
    struct Request {
        script: String,
    }
    let Request { script } = parse(&body)?;
    let statement = |(text, Place { line, column, .. }): (&str, Place)| json!({ "text": text, "line": line, "column": column });
    blocking(move || {
        Ok(json!({ "statements": split_script(&script).into_iter().map(statement).collect::<Vec<_>>() }))
    })
    .await
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body }).map_err(|why| {
        // Its own text may quote a password.
        let problem = if why.is_data() { "does not have the expected fields" } else { "is not JSON" };
        Failure::bad_request(format_args!(
            "the body {problem}, at line {}, column {}",
            why.line(),
            why.column()
        ))
    })
}

/// Answers with what `work` gives, and keeps the reactor free meanwhile.
async fn blocking<T: Serialize>(work: impl FnOnce() -> flott_sql::Result<T> + Send + 'static) -> Answer {
    let answer = tokio::task::spawn_blocking(move || work().map(|body| Json(body).into_response()));
    Ok(answer.await.map_err(Error::internal)??)
}

struct Failure(StatusCode, Error);

impl Failure {
    fn bad_request(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_REQUEST, Error::invalid(why))
    }
}

/// Flink gives this status whatever the cause.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let position =
            self.1.place().map(|place| [(POSITION_HEADER, format!("{}:{}", place.line, place.column))]);
        (position, Refusal(self.0, self.1.to_string())).into_response()
    }
}
