//! The routes that list metrics, give those that `get` names, or aggregate them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use flott_runtime::status::MetricName;
use serde_json::{Value, json};

use super::{NamedJob, NamedVertex, SubtaskIndex};
use crate::App;
use crate::http::Refusal;
use crate::metrics::{MetricGroup, MetricValue, task_manager_id};
use crate::observer::heads;

const AGGREGATIONS: [&str; 5] = ["min", "max", "avg", "sum", "skew"];

/// Metrics by their ids.
type MetricStore = BTreeMap<String, MetricValue>;
type Answer = Result<Json<Value>, Refusal>;

/// The query. Each of its parameters is a list, with commas between.
pub(super) struct Selection(Vec<(String, String)>);

impl<S: Send + Sync> FromRequestParts<S> for Selection {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Query::try_from_uri(&parts.uri).map(|Query(pairs)| Self(pairs)).map_err(Refusal::bad_request)
    }
}

impl Selection {
    fn list(&self, key: &str) -> Vec<&str> {
        let values = self.0.iter().filter(|(name, _)| name == key).flat_map(|(_, values)| values.split(','));
        values.filter(|value| !value.is_empty()).collect()
    }

    /// A list that is not given has everything.
    fn has(&self, key: &str, value: &str) -> bool {
        let list = self.list(key);
        list.is_empty() || list.iter().any(|listed| listed.eq_ignore_ascii_case(value))
    }

    fn values(&self, store: &MetricStore) -> Json<Value> {
        let value = |id: &&str| Some(json!({ "id": id, "value": store.get(*id)?.to_string() }));
        Json(match &*self.list("get") {
            [] => store.keys().map(|id| json!({ "id": id })).collect(),
            wanted => wanted.iter().filter_map(value).collect(),
        })
    }

    fn aggregates(&self, stores: &[MetricStore]) -> Answer {
        let is_known = |name: &&str| AGGREGATIONS.iter().any(|known| known.eq_ignore_ascii_case(name));
        if let Some(unknown) = self.list("agg").into_iter().find(|name| !is_known(name)) {
            let known = AGGREGATIONS.join(", ");
            return Err(Refusal::bad_request(format!("'{unknown}' is no aggregation. There are {known}.")));
        }
        let aggregate = |id: &&str| {
            let values: Vec<_> = stores.iter().filter_map(|store| Some(store.get(*id)?.number())).collect();
            let (min, max) =
                (values.iter().copied().reduce(f64::min)?, values.iter().copied().reduce(f64::max)?);
            let (sum, count) = (values.iter().sum::<f64>(), values.len() as f64);
            let avg = sum / count;
            let deviation = values.iter().map(|value| (value - avg).abs()).sum::<f64>() / count;
            let skew = if avg == 0.0 { 0.0 } else { (deviation / avg * 100.0).min(100.0) };
            let figures = AGGREGATIONS.into_iter().zip([min, max, avg, sum, skew]);
            let mut entry = Value::from_iter(figures.filter(|(name, _)| self.has("agg", name)));
            entry["id"] = (*id).into();
            Some(entry)
        };
        let ids = || BTreeSet::from_iter(stores.iter().flat_map(MetricStore::keys));
        Ok(Json(match &*self.list("get") {
            [] => ids().into_iter().map(|id| json!({ "id": id })).collect(),
            wanted => wanted.iter().filter_map(aggregate).collect(),
        }))
    }
}

pub(super) async fn job_manager(State(app): State<Arc<App>>, selection: Selection) -> Json<Value> {
    let jobs = app.observer.observe_running();
    selection.values(&by_id("", MetricGroup::of_cluster(&jobs, &app.observer.processes(&jobs))))
}

pub(super) async fn task_manager(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    selection: Selection,
) -> Answer {
    let found = task_managers(&app, |own| own == id).pop();
    let store =
        found.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "There is no such task manager.".to_owned()))?;
    Ok(selection.values(&store))
}

pub(super) async fn over_task_managers(State(app): State<Arc<App>>, selection: Selection) -> Answer {
    selection.aggregates(&task_managers(&app, |id| selection.has("taskmanagers", id)))
}

pub(super) async fn job(NamedJob(job): NamedJob, selection: Selection) -> Json<Value> {
    selection.values(&by_id("", MetricGroup::of_job(&job.status())))
}

pub(super) async fn over_jobs(State(app): State<Arc<App>>, selection: Selection) -> Answer {
    let jobs = app.observer.observe_running();
    let chosen = jobs.iter().filter(|job| selection.has("jobs", &job.status.layout.id));
    selection.aggregates(&chosen.map(|job| by_id("", MetricGroup::of_job(&job.status))).collect::<Vec<_>>())
}

pub(super) async fn vertex(vertex: NamedVertex, selection: Selection) -> Json<Value> {
    let numbered = |index| {
        subtask_store(&vertex, index).into_iter().map(move |(id, value)| (format!("{index}.{id}"), value))
    };
    selection.values(&(0..vertex.stage().parallelism).flat_map(numbered).collect())
}

pub(super) async fn subtask(
    vertex: NamedVertex,
    SubtaskIndex(index): SubtaskIndex,
    selection: Selection,
) -> Json<Value> {
    selection.values(&subtask_store(&vertex, index))
}

pub(super) async fn over_subtasks(vertex: NamedVertex, selection: Selection) -> Answer {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.trim().parse::<usize>().ok()?..=last.trim().parse().ok()?)
    };
    let ranges: Option<Vec<_>> = selection.list("subtasks").into_iter().map(range).collect();
    let ranges =
        ranges.ok_or_else(|| Refusal::bad_request("'subtasks' lists indexes and ranges, as in 0,2-4."))?;
    let is_chosen = |index: &usize| ranges.is_empty() || ranges.iter().any(|range| range.contains(index));
    let chosen = (0..vertex.stage().parallelism).filter(is_chosen);
    selection.aggregates(&chosen.map(|index| subtask_store(&vertex, index)).collect::<Vec<_>>())
}

fn task_managers(app: &App, is_chosen: impl Fn(&str) -> bool) -> Vec<MetricStore> {
    let processes = app.observer.processes(&app.observer.observe_running());
    let chosen = processes.iter().filter(|process| is_chosen(&task_manager_id(process.number)));
    chosen.map(|process| by_id("", MetricGroup::of_process(process))).collect()
}

/// The task's metrics, and each of its operators' after that one's name.
fn subtask_store(vertex: &NamedVertex, index: usize) -> MetricStore {
    let (job, stage, mut store) = (&vertex.job, vertex.stage(), MetricStore::new());
    for head in heads(&job.status, stage).iter().filter(|head| head.subtask == index) {
        store.extend(by_id("", MetricGroup::of_task(job, stage, head)));
    }
    for &operator in &stage.operators {
        let prefix = filtered(&job.status.layout.operators[operator].name) + ".";
        for instance in job.status.operators[operator].instances.iter().filter(|it| it.subtask == index) {
            store.extend(by_id(&prefix, MetricGroup::of_operator(job, operator, instance)));
        }
    }
    store
}

/// In an id, a group's value follows its name: `topic.orders.partition.0.currentOffset`.
fn by_id(prefix: &str, group: MetricGroup) -> MetricStore {
    let id = |MetricName { path, labels }: MetricName| {
        let with_value = |part: &str| match labels.iter().find(|(name, _)| name == part) {
            Some((_, value)) => format!("{part}.{}", filtered(value)),
            None => filtered(part),
        };
        prefix.to_owned() + &path.split('.').map(with_value).collect::<Vec<_>>().join(".")
    };
    group.0.into_iter().map(|(name, value)| (id(name), value)).collect()
}

/// Flink's rule for the parts of an id.
fn filtered(part: &str) -> String {
    part.replace([' ', '.', ':', ','], "_")
}
