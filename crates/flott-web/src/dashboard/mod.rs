//! The page, which is built into the binary, and the routes under `/flott` that only it uses.

mod view;
mod viewers;

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::viewers::Viewers;
use crate::App;
use crate::http::Refusal;
use crate::rest::{NamedJob, parse_body, require_running};

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each file's path, type and text.
const FILES: [(&str, &str, &str); 17] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/page/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/page/actions.js", SCRIPT, include_str!("page/actions.js")),
    ("/page/api.js", SCRIPT, include_str!("page/api.js")),
    ("/page/chart.js", SCRIPT, include_str!("page/chart.js")),
    ("/page/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/page/editor/completion.js", SCRIPT, include_str!("page/editor/completion.js")),
    ("/page/editor/gateway.js", SCRIPT, include_str!("page/editor/gateway.js")),
    ("/page/editor/main.js", SCRIPT, include_str!("page/editor/main.js")),
    ("/page/editor/results.js", SCRIPT, include_str!("page/editor/results.js")),
    ("/page/editor/text.js", SCRIPT, include_str!("page/editor/text.js")),
    ("/page/format.js", SCRIPT, include_str!("page/format.js")),
    ("/page/graph.js", SCRIPT, include_str!("page/graph.js")),
    ("/page/jobs.js", SCRIPT, include_str!("page/jobs.js")),
    ("/page/main.js", SCRIPT, include_str!("page/main.js")),
    ("/page/panels.js", SCRIPT, include_str!("page/panels.js")),
];

pub(crate) fn routes() -> Router<Arc<App>> {
    let data = Router::new()
        .route("/flott/jobs", get(jobs))
        .route("/flott/jobs/{job}", get(job))
        .route("/flott/jobs/{job}/stop", post(stop));
    FILES.into_iter().fold(data, |routes, (path, kind, text)| {
        routes.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    })
}

async fn jobs(State(app): State<Arc<App>>) -> Json<Value> {
    let jobs = app.observer.jobs();
    app.viewers.note_list(&jobs);
    Json(jobs.iter().map(|job| view::heading(&job.status())).collect())
}

async fn job(State(app): State<Arc<App>>, NamedJob(job): NamedJob) -> Json<Value> {
    let job = app.observer.observe(&job);
    let mut view = view::job(&job, &app.observer.processes([&job]));
    view["samples"] = json!(app.observer.samples(&job.status.layout.id));
    app.viewers.note_shown(&job.status);
    Json(view)
}

#[derive(Default, Deserialize)]
struct Stop {
    #[serde(default)]
    drain: bool,
}

/// Does what Ctrl-C does, which unlike Flink's stop needs no folder for a savepoint.
async fn stop(NamedJob(job): NamedJob, body: Bytes) -> Result<(StatusCode, Json<Value>), Refusal> {
    require_running(&job)?;
    match parse_body::<Stop>(&body)?.drain {
        true if job.layout().batch => {
            let why = "A batch job cannot be drained: it writes its whole result or nothing.";
            return Err(Refusal(StatusCode::CONFLICT, why.to_owned()));
        }
        true => job.drain(),
        false => job.stop(),
    }
    Ok((StatusCode::ACCEPTED, Json(json!({}))))
}
