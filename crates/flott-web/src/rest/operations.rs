//! The routes that act on a job. A savepoint takes its time, so its client gets an id to ask after it by.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use flott_runtime::{Error, JobHandle, keys};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{NamedJob, checked_id, class_of};
use crate::http::Refusal;
use crate::{App, lock};

const MAX_IN_PROGRESS: usize = 16;
const REMEMBERED: usize = 256;
/// How long a server that is to stop keeps a result for its client.
const FETCH_PATIENCE: Duration = Duration::from_secs(10);

type Answer = Result<(StatusCode, Json<Value>), Refusal>;

#[derive(Default)]
pub(crate) struct Operations(Mutex<VecDeque<Operation>>);

struct Operation {
    job: String,
    trigger: String,
    result: Option<Value>,
    /// When it started or ended, until its client has seen its result.
    unfetched_since: Option<Instant>,
}

impl Operations {
    /// Runs `work` on a thread, unless a request that was sent again has done so already.
    fn start(
        self: &Arc<Self>,
        job: JobHandle,
        trigger: Option<String>,
        work: impl FnOnce(&JobHandle) -> Value + Send + 'static,
    ) -> Answer {
        let random = || format!("{:016x}", RandomState::new().hash_one(Instant::now()));
        let trigger = trigger.map_or_else(|| Ok(random() + &random()), |id| checked_id(&id))?;
        let (id, accepted) =
            (job.layout().id.clone(), (StatusCode::ACCEPTED, Json(json!({ "request-id": trigger }))));
        let mut all = lock(&self.0);
        if all.iter().any(|operation| operation.is(&id, &trigger)) {
            return Ok(accepted);
        }
        require_running(&job)?;
        if all.iter().filter(|operation| operation.result.is_none()).count() >= MAX_IN_PROGRESS {
            return Err(Refusal(
                StatusCode::TOO_MANY_REQUESTS,
                "Too many savepoints are under way.".to_owned(),
            ));
        }
        let operation = Operation {
            job: id.clone(),
            trigger: trigger.clone(),
            result: None,
            unfetched_since: Some(Instant::now()),
        };
        let operations = Arc::clone(self);
        let finish = move || {
            let result = work(&job);
            if let Some(operation) =
                lock(&operations.0).iter_mut().find(|operation| operation.is(&id, &trigger))
            {
                (operation.result, operation.unfetched_since) = (Some(result), Some(Instant::now()));
            }
        };
        let thread = std::thread::Builder::new().name("flott-savepoint".to_owned());
        thread.spawn(finish).map_err(|why| Refusal(StatusCode::SERVICE_UNAVAILABLE, why.to_string()))?;
        let oldest_done = all.iter().position(|operation| operation.result.is_some());
        if let Some(oldest) = oldest_done.filter(|_| all.len() >= REMEMBERED) {
            all.remove(oldest);
        }
        all.push_back(operation);
        Ok(accepted)
    }

    /// A job that was stopped takes its process with it, and the client has yet to learn the savepoint's path.
    pub(crate) fn wait_until_fetched(&self) {
        let deadline = Instant::now() + FETCH_PATIENCE;
        let awaited = |operation: &Operation| {
            operation
                .unfetched_since
                .is_some_and(|since| operation.result.is_none() || since.elapsed() < FETCH_PATIENCE)
        };
        while Instant::now() < deadline && lock(&self.0).iter().any(awaited) {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Operation {
    fn is(&self, job: &str, trigger: &str) -> bool {
        self.job == job && self.trigger == trigger
    }
}

pub(super) async fn result(
    State(app): State<Arc<App>>,
    NamedJob(job): NamedJob,
    Path((_, trigger)): Path<(String, String)>,
) -> Result<Json<Value>, Refusal> {
    let (id, trigger) = (job.layout().id.clone(), checked_id(&trigger)?);
    let mut all = lock(&app.operations.0);
    let Some(operation) = all.iter_mut().find(|operation| operation.is(&id, &trigger)) else {
        return Err(Refusal(
            StatusCode::NOT_FOUND,
            format!("Job {id} has no operation with triggerId={trigger}."),
        ));
    };
    operation.unfetched_since.take_if(|_| operation.result.is_some());
    let status = if operation.result.is_some() { "COMPLETED" } else { "IN_PROGRESS" };
    Ok(Json(json!({ "status": { "id": status }, "operation": operation.result })))
}

/// The body of each request that starts an operation. Flink spells the folder in two ways.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trigger {
    #[serde(alias = "target-directory")]
    target_directory: Option<String>,
    #[serde(rename = "cancel-job")]
    cancel_job: Option<bool>,
    drain: Option<bool>,
    trigger_id: Option<String>,
}

impl Trigger {
    fn folder(&self, job: &JobHandle) -> Result<String, Refusal> {
        let given = self.target_directory.clone().filter(|folder| !folder.is_empty());
        given
            .as_deref()
            .map(with_home)
            .transpose()?
            .or_else(|| job.layout().savepoint_folder.clone())
            .ok_or_else(|| {
                Refusal::bad_request(format!(
                    "{} is not set, so the request must give a target directory.",
                    keys::SAVEPOINT_DIR
                ))
            })
    }
}

/// Reads a leading `~` as a shell would, since no shell has seen what was typed into a page.
fn with_home(folder: &str) -> Result<String, Refusal> {
    let Some(rest) = folder.strip_prefix('~') else { return Ok(folder.to_owned()) };
    match std::env::var("HOME") {
        Ok(home) if !home.is_empty() && (rest.is_empty() || rest.starts_with('/')) => Ok(home + rest),
        _ => Err(Refusal::bad_request(format!(
            "flott cannot tell which folder '{folder}' is. Give its whole path."
        ))),
    }
}

pub(super) async fn savepoint(State(app): State<Arc<App>>, NamedJob(job): NamedJob, body: Bytes) -> Answer {
    let request: Trigger = parse_body(&body)?;
    let (folder, ends_job) = (request.folder(&job)?, request.cancel_job == Some(true));
    app.operations.start(job, request.trigger_id, move |job| {
        located(if ends_job { job.stop_with_savepoint(&folder, false) } else { job.savepoint(Some(&folder)) })
    })
}

pub(super) async fn stop(State(app): State<Arc<App>>, NamedJob(job): NamedJob, body: Bytes) -> Answer {
    let request: Trigger = parse_body(&body)?;
    let (folder, drain) = (request.folder(&job)?, request.drain == Some(true));
    app.operations.start(job, request.trigger_id, move |job| located(job.stop_with_savepoint(&folder, drain)))
}

pub(super) async fn checkpoint(State(app): State<Arc<App>>, NamedJob(job): NamedJob, body: Bytes) -> Answer {
    app.operations.start(job, parse_body::<Trigger>(&body)?.trigger_id, |job| match job.checkpoint() {
        Ok(location) => {
            let log = job.status().checkpoints;
            let own = log
                .recent
                .iter()
                .rev()
                .find(|record| record.ended_at.is_some() && record.location() == location.as_deref());
            json!({ "checkpointId": own.map(|record| record.id) })
        }
        Err(error) => json!({ "failureCause": failure(&error) }),
    })
}

pub(super) async fn cancel(NamedJob(job): NamedJob, RawQuery(query): RawQuery) -> Answer {
    let mut modes =
        query.iter().flat_map(|query| query.split('&')).filter_map(|pair| pair.strip_prefix("mode="));
    if modes.any(|mode| !mode.eq_ignore_ascii_case("cancel")) {
        return Err(Refusal::bad_request(
            "The only mode is 'cancel'. To stop with a savepoint, POST to /jobs/:id/stop.",
        ));
    }
    require_running(&job)?;
    job.cancel();
    Ok((StatusCode::ACCEPTED, Json(json!({}))))
}

pub(crate) fn require_running(job: &JobHandle) -> Result<(), Refusal> {
    match job.is_done() {
        true => Err(Refusal(StatusCode::CONFLICT, "The job has ended.".to_owned())),
        false => Ok(()),
    }
}

/// As in Flink, no body is an empty object, and the content type does not matter.
pub(crate) fn parse_body<T: Default + DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    match body.trim_ascii() {
        [] => Ok(T::default()),
        body => serde_json::from_slice(body)
            .map_err(|why| Refusal::bad_request(format!("The body is wrong: {why}."))),
    }
}

fn located(savepoint: flott_runtime::Result<String>) -> Value {
    match savepoint {
        Ok(location) => json!({ "location": location }),
        Err(error) => json!({ "failure-cause": failure(&error) }),
    }
}

fn failure(error: &Error) -> Value {
    json!({ "class": class_of(error), "stack-trace": error.to_string() })
}
