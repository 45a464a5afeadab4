//! `/metrics`, with the names and labels of Flink's Prometheus reporter. As there, every metric is a gauge.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use crate::App;
use crate::metrics::{MetricGroup, MetricValue, task_manager_id};
use crate::observer::{Observation, heads, operator_id, own_host};

pub(crate) async fn scrape(State(app): State<Arc<App>>) -> impl IntoResponse {
    let jobs = app.observer.observe_running();
    let (mut page, processes) = (Page::default(), app.observer.processes(&jobs));
    let cluster = MetricGroup::of_cluster(&jobs, &processes);
    page.add("flink_jobmanager", &labelled("", &[("host", &own_host())]), &cluster);
    for process in &processes {
        let labels = labelled("", &[("host", &process.host), ("tm_id", &task_manager_id(process.number))]);
        page.add("flink_taskmanager", &labels, &MetricGroup::of_process(process));
    }
    jobs.iter().for_each(|job| page.job(job));
    let mut text = String::new();
    for (name, samples) in &page.0 {
        let _ = writeln!(text, "# TYPE {name} gauge");
        for (labels, value) in samples {
            let _ = match value {
                MetricValue::Whole(n) => writeln!(text, "{name}{{{labels}}} {n}"),
                other => writeln!(text, "{name}{{{labels}}} {}", other.number()),
            };
        }
    }
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}

/// Each metric's samples by their labels, since they must stand together.
#[derive(Default)]
struct Page(BTreeMap<String, BTreeMap<String, MetricValue>>);

impl Page {
    fn add(&mut self, prefix: &str, labels: &str, group: &MetricGroup) {
        for (name, value) in &group.0 {
            let own: Vec<_> =
                name.labels.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
            self.put(format!("{prefix}_{}", filtered(&name.path)), labelled(labels, &own), *value);
        }
    }

    fn put(&mut self, name: String, labels: String, value: MetricValue) {
        // Two of a user's names may come to the same, and Prometheus refuses a page with a sample twice.
        let add = |sum: &mut MetricValue| *sum = MetricValue::Fraction(sum.number() + value.number());
        self.0.entry(name).or_default().entry(labels).and_modify(add).or_insert(value);
    }

    fn job(&mut self, job: &Observation) {
        let (status, layout) = (&job.status, &job.status.layout);
        let of_job = labelled("", &[("job_id", &layout.id), ("job_name", &layout.name)]);
        if layout.process == 0 {
            let labels = labelled(&of_job, &[("host", &layout.hosts[0])]);
            self.add("flink_jobmanager_job", &labels, &MetricGroup::of_job(status));
            self.add("flott_job", &labels, &MetricGroup::beyond_flink(status));
            let (name, part) = (escaped(&layout.name), escaped(layout.part.as_deref().unwrap_or_default()));
            let named = format!("{labels},name=\"{name}\",part=\"{part}\"");
            self.put("flott_job_info".to_owned(), named, MetricValue::Whole(1));
        }
        for stage in &layout.stages {
            let id = operator_id(status, stage.operators[0]);
            let of_stage = labelled(&of_job, &[("task_id", &id), ("task_name", &stage.name)]);
            let of_task = |subtask: usize| {
                let (process, attempt) = (subtask % layout.hosts.len(), status.restarts);
                let own = [
                    ("host", &layout.hosts[process]),
                    ("tm_id", &task_manager_id(process)),
                    ("subtask_index", &subtask.to_string()),
                    ("task_attempt_num", &attempt.to_string()),
                    ("task_attempt_id", &format!("{}_{id}_{subtask}_{attempt}", layout.id)),
                ];
                labelled(&of_stage, &own.map(|(name, value)| (name, value.as_str())))
            };
            for head in heads(status, stage) {
                let group = MetricGroup::of_task(job, stage, head);
                self.add("flink_taskmanager_job_task", &of_task(head.subtask), &group);
            }
            for &operator in &stage.operators {
                let id = operator_id(status, operator);
                let own = [("operator_id", id.as_str()), ("operator_name", &layout.operators[operator].name)];
                for instance in &status.operators[operator].instances {
                    let (labels, group) = (
                        labelled(&of_task(instance.subtask), &own),
                        MetricGroup::of_operator(job, operator, instance),
                    );
                    self.add("flink_taskmanager_job_task_operator", &labels, &group);
                }
                if layout.operators[operator].is_source() && layout.process == 0 {
                    self.put(
                        "flink_jobmanager_job_operator_coordinator_enumerator_unassignedSplits".to_owned(),
                        labelled(&labelled(&of_stage, &own), &[("host", &layout.hosts[0])]),
                        MetricValue::Whole(status.operators[operator].waiting_splits as i128),
                    );
                }
            }
        }
    }
}

/// `labels` and some more.
fn labelled(labels: &str, more: &[(&str, &str)]) -> String {
    let more = more.iter().map(|(name, value)| format!("{name}=\"{}\"", filtered(value)));
    (!labels.is_empty()).then(|| labels.to_owned()).into_iter().chain(more).collect::<Vec<_>>().join(",")
}

/// Flink's rule for names and for the values of labels.
fn filtered(text: &str) -> String {
    text.replace(|ch: char| !ch.is_ascii_alphanumeric() && ch != ':', "_")
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', " ")
}
