//! The cluster and its jobs. A process is a task manager.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use flott_runtime::status::{JobStatus, StageLayout};
use flott_runtime::{JobHandle, millis};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::vertices::{self, tally, task_states, vertex_state};
use super::{NamedJob, class_of};
use crate::App;
use crate::http::Refusal;
use crate::observer::operator_id;

/// The release whose behaviour flott has. Clients choose their routes by it.
const FLINK_VERSION: &str = "2.3.0";

const JOB_STATES: &str = "INITIALIZING CREATED RUNNING FAILING FAILED CANCELLING CANCELED FINISHED RESTARTING SUSPENDED RECONCILING";

pub(super) async fn cluster(State(app): State<Arc<App>>) -> Json<Value> {
    let jobs = statuses(&app);
    let running = || jobs.iter().filter(|job| !job.phase.is_final());
    let count = |state| jobs.iter().filter(|job| job.phase.flink_name() == state).count();
    Json(json!({
        "taskmanagers": running().map(|job| job.layout.hosts.len()).max().unwrap_or(1),
        "slots-total": running().map(|job| job.layout.workers).sum::<usize>(),
        "slots-available": 0,
        "jobs-running": running().count(),
        "jobs-finished": count("FINISHED"),
        "jobs-cancelled": count("CANCELED"),
        "jobs-failed": count("FAILED"),
        "flink-version": FLINK_VERSION,
        "flink-commit": concat!("flott-", env!("CARGO_PKG_VERSION")),
    }))
}

pub(super) async fn ids(State(app): State<Arc<App>>) -> Json<Value> {
    let entry = |job: &JobStatus| json!({ "id": job.layout.id, "status": job.phase.flink_name() });
    Json(json!({ "jobs": Value::from_iter(statuses(&app).iter().map(entry)) }))
}

pub(super) async fn overview(State(app): State<Arc<App>>) -> Json<Value> {
    let entry = |job: &JobStatus| {
        let states: Vec<_> = job.layout.stages.iter().flat_map(|stage| task_states(job, stage)).collect();
        let mut tasks: Map<_, _> =
            tally(&states).into_iter().map(|(state, count)| (state.to_lowercase(), count)).collect();
        tasks.insert("total".to_owned(), states.len().into());
        json!({
            "jid": job.layout.id,
            "name": job.layout.name,
            "jobType": job_type(job),
            "schedulerType": "Default",
            "start-time": job.started_at(),
            "end-time": job.ended_at().unwrap_or(-1),
            "duration": millis(job.runtime),
            "state": job.phase.flink_name(),
            "last-modification": job.entered.values().max(),
            "tasks": tasks,
            "pending-operators": 0,
        })
    };
    Json(json!({ "jobs": Value::from_iter(statuses(&app).iter().map(entry)) }))
}

pub(super) async fn details(NamedJob(job): NamedJob) -> Json<Value> {
    let job = &job.status();
    let entered =
        |state| job.entered.iter().find(|(phase, _)| phase.flink_name() == state).map(|(_, at)| *at);
    let timestamp = |state| if state == "CREATED" { job.started_at() } else { entered(state).unwrap_or(0) };
    let timestamps: Map<_, _> =
        JOB_STATES.split(' ').map(|state| (state.into(), timestamp(state).into())).collect();
    let stages = &job.layout.stages;
    Json(json!({
        "jid": job.layout.id,
        "application-id": job.layout.id,
        "name": job.layout.name,
        "isStoppable": false,
        "state": job.phase.flink_name(),
        "job-type": job_type(job),
        "schedulerType": "Default",
        "start-time": job.started_at(),
        "end-time": job.ended_at().unwrap_or(-1),
        "duration": millis(job.runtime),
        "maxParallelism": job.key_groups.map_or(-1, i64::from),
        "now": job.now,
        "timestamps": timestamps,
        "vertices": Value::from_iter(stages.iter().map(|stage| vertices::summary(job, stage))),
        "status-counts": tally(&stages.iter().map(|stage| vertex_state(job, stage)).collect::<Vec<_>>()),
        "plan": plan_of(job),
        "pending-operators": 0,
    }))
}

pub(super) async fn status(NamedJob(job): NamedJob) -> Json<Value> {
    Json(json!({ "status": job.status().phase.flink_name() }))
}

pub(super) async fn config(NamedJob(job): NamedJob) -> Json<Value> {
    let layout = job.layout();
    let settings: Map<_, _> =
        layout.settings.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
    Json(json!({
        "jid": layout.id,
        "name": layout.name,
        "execution-config": {
            "restart-strategy": settings.get("restart-strategy.type").cloned().unwrap_or("default".into()),
            "job-parallelism": layout.parallelism,
            "object-reuse-mode": false,
            "user-config": settings,
        },
    }))
}

pub(super) async fn plan(NamedJob(job): NamedJob) -> Json<Value> {
    Json(json!({ "plan": plan_of(&job.status()) }))
}

#[derive(Deserialize)]
pub(super) struct ExceptionLimit {
    #[serde(rename = "maxExceptions")]
    most: Option<usize>,
}

pub(super) async fn exceptions(
    NamedJob(job): NamedJob,
    limit: Result<Query<ExceptionLimit>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let (job, most) = (job.status(), limit.map_err(Refusal::bad_request)?.most.unwrap_or(usize::MAX));
    let entries = job.failures.iter().rev().take(most).map(|(at, error)| {
        let mut entry = json!({
            "exceptionName": class_of(error),
            "stacktrace": error.to_string(),
            "timestamp": at,
            "failureLabels": {},
            "concurrentExceptions": [],
        });
        if let Some(operator) = error.operator() {
            entry["taskName"] = operator.into();
        }
        entry
    });
    let history = json!({ "entries": Value::from_iter(entries), "truncated": job.failures.len() > most });
    Ok(Json(json!({ "exceptionHistory": history })))
}

/// The newest first, as in Flink.
fn statuses(app: &App) -> Vec<JobStatus> {
    app.observer.jobs().iter().rev().map(JobHandle::status).collect()
}

fn job_type(job: &JobStatus) -> &'static str {
    if job.layout.batch { "BATCH" } else { "STREAMING" }
}

fn plan_of(job: &JobStatus) -> Value {
    let layout = &job.layout;
    let node = |stage: &StageLayout| {
        let lines = stage.operators.iter().map(|&operator| &layout.operators[operator]).map(|operator| {
            let line = if operator.detail.is_empty() {
                operator.name.clone()
            } else {
                format!("{}: {}", operator.name, operator.detail)
            };
            html(&line) + "<br/>"
        });
        let mut node = json!({
            "id": operator_id(job, stage.operators[0]),
            "parallelism": stage.parallelism,
            "operator": "",
            "operator_strategy": "",
            "description": lines.collect::<Vec<_>>().join("+- "),
            "optimizer_properties": {},
        });
        if !stage.inputs.is_empty() {
            node["inputs"] = Value::from_iter(stage.inputs.iter().enumerate().map(|(number, (from, route))| {
                let from = operator_id(job, layout.stages[*from].operators[0]);
                json!({ "num": number, "id": from, "ship_strategy": route, "exchange": "pipelined_bounded" })
            }));
        }
        node
    };
    let nodes = Value::from_iter(layout.stages.iter().map(node));
    json!({ "jid": layout.id, "name": layout.name, "type": job_type(job), "nodes": nodes })
}

/// Clients take a plan's description for HTML.
fn html(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\n', "<br/>")
}
