//! The routes of Flink's REST API that scripts use, in its JSON shapes.

mod checkpoints;
mod jobs;
mod metrics;
mod operations;
mod vertices;

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{get, post};
use flott_runtime::JobHandle;
use flott_runtime::status::StageLayout;
pub(crate) use operations::{Operations, parse_body, require_running};

use crate::App;
use crate::http::Refusal;
use crate::observer::{Observation, operator_id};

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/overview", get(jobs::cluster))
        .route("/jobs", get(jobs::ids))
        .route("/jobs/overview", get(jobs::overview))
        .route("/jobs/{job}", get(jobs::details).patch(operations::cancel))
        .route("/jobs/{job}/status", get(jobs::status))
        .route("/jobs/{job}/config", get(jobs::config))
        .route("/jobs/{job}/plan", get(jobs::plan))
        .route("/jobs/{job}/exceptions", get(jobs::exceptions))
        .route("/jobs/{job}/checkpoints", get(checkpoints::statistics).post(operations::checkpoint))
        .route("/jobs/{job}/checkpoints/{trigger}", get(operations::result))
        .route("/jobs/{job}/savepoints", post(operations::savepoint))
        .route("/jobs/{job}/savepoints/{trigger}", get(operations::result))
        .route("/jobs/{job}/stop", post(operations::stop))
        .route("/jobs/{job}/vertices/{vertex}", get(vertices::details))
        .route("/jobs/{job}/vertices/{vertex}/backpressure", get(vertices::back_pressure))
        .route("/jobs/{job}/vertices/{vertex}/subtasktimes", get(vertices::times))
        .route("/jobs/{job}/vertices/{vertex}/taskmanagers", get(vertices::task_managers))
        .route("/jobs/{job}/vertices/{vertex}/watermarks", get(vertices::watermarks))
        .route("/jobs/{job}/vertices/{vertex}/subtasks/{subtask}", get(vertices::subtask))
        .route("/jobs/{job}/vertices/{vertex}/subtasks/{subtask}/metrics", get(metrics::subtask))
        .route("/jobs/{job}/vertices/{vertex}/subtasks/metrics", get(metrics::over_subtasks))
        .route("/jobs/{job}/vertices/{vertex}/metrics", get(metrics::vertex))
        .route("/jobs/{job}/metrics", get(metrics::job))
        .route("/jobs/metrics", get(metrics::over_jobs))
        .route("/jobmanager/metrics", get(metrics::job_manager))
        .route("/taskmanagers/{id}/metrics", get(metrics::task_manager))
        .route("/taskmanagers/metrics", get(metrics::over_task_managers))
}

/// The job that the path's `{job}` names.
pub(crate) struct NamedJob(pub(crate) JobHandle);

impl FromRequestParts<Arc<App>> for NamedJob {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let id = checked_id(&parameter(parts, app, "job").await?)?;
        let job = app.observer.jobs().into_iter().find(|job| job.layout().id == id);
        job.map(Self).ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("Job {id} not found")))
    }
}

/// The stage that the path's `{job}` and `{vertex}` name.
struct NamedVertex {
    job: Observation,
    index: usize,
}

impl NamedVertex {
    fn stage(&self) -> &StageLayout {
        &self.job.status.layout.stages[self.index]
    }
}

impl FromRequestParts<Arc<App>> for NamedVertex {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let id = checked_id(&parameter(parts, app, "vertex").await?)?;
        let job = app.observer.observe(&NamedJob::from_request_parts(parts, app).await?.0);
        let index = job
            .status
            .layout
            .stages
            .iter()
            .position(|stage| operator_id(&job.status, stage.operators[0]) == id);
        let index =
            index.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("JobVertex {id} not found")))?;
        Ok(Self { job, index })
    }
}

/// The path's `{subtask}`.
struct SubtaskIndex(usize);

impl FromRequestParts<Arc<App>> for SubtaskIndex {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let index = parameter(parts, app, "subtask").await?.parse();
        index.map(Self).map_err(|_| Refusal::bad_request("A subtask's index is a number from 0."))
    }
}

async fn parameter(parts: &mut Parts, app: &Arc<App>, wanted: &str) -> Result<String, Refusal> {
    let all = RawPathParams::from_request_parts(parts, app).await.map_err(Refusal::bad_request)?;
    Ok(all.iter().find(|(name, _)| *name == wanted).map_or("", |(_, value)| value).to_owned())
}

fn checked_id(id: &str) -> Result<String, Refusal> {
    match id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        true => Ok(id.to_ascii_lowercase()),
        false => Err(Refusal::bad_request("An id has 32 hexadecimal digits.")),
    }
}

/// Stands where Flink has the name of an exception's class.
fn class_of(error: &flott_runtime::Error) -> String {
    format!("flott.{:?}", error.kind())
}
