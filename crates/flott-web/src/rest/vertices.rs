//! A job's stages as Flink's vertices, and their instances as its subtasks.

use axum::Json;
use axum::http::StatusCode;
use flott_runtime::status::{InstanceStatus, JobStatus, Phase, StageLayout};
use flott_runtime::{NO_TIME, millis};
use serde_json::{Map, Value, json};

use super::{NamedVertex, SubtaskIndex};
use crate::http::Refusal;
use crate::metrics::{input_counter, task_manager_id};
use crate::observer::{heads, idle_millis, operator_id};

const TASK_STATES: &str =
    "CREATED SCHEDULED DEPLOYING RUNNING FINISHED CANCELING CANCELED FAILED RECONCILING INITIALIZING";

/// Some of a stage's subtasks, as one.
struct Subtasks<'a> {
    job: &'a JobStatus,
    stage: &'a StageLayout,
    indexes: Vec<usize>,
}

impl<'a> Subtasks<'a> {
    fn of(job: &'a JobStatus, stage: &'a StageLayout) -> Self {
        Self { job, stage, indexes: (0..stage.parallelism).collect() }
    }

    fn only(&self, wanted: impl Fn(usize) -> bool) -> Self {
        Self { indexes: self.indexes.iter().copied().filter(|index| wanted(*index)).collect(), ..*self }
    }

    fn each(&self) -> impl Iterator<Item = Self> {
        self.indexes.iter().map(|&index| Self { indexes: vec![index], ..*self })
    }

    /// Those whose process has reported.
    fn heads(&self) -> impl Iterator<Item = &'a InstanceStatus> {
        heads(self.job, self.stage).iter().filter(|head| self.indexes.binary_search(&head.subtask).is_ok())
    }

    fn states(&self) -> Vec<&'static str> {
        let state = |subtask: Self| match self.job.phase {
            Phase::Starting | Phase::Restarting => "INITIALIZING",
            _ if subtask.heads().any(|head| head.finished) => "FINISHED",
            phase => phase.flink_name(),
        };
        self.each().map(state).collect()
    }

    fn state(&self) -> &'static str {
        self.states().into_iter().find(|state| *state != "FINISHED").unwrap_or("FINISHED")
    }

    /// The process of the first.
    fn process(&self) -> usize {
        self.indexes[0] % self.job.layout.hosts.len()
    }

    /// Flink too says -1 for a port that it does not have.
    fn endpoint(&self) -> String {
        format!("{}:-1", self.job.layout.hosts[self.process()])
    }

    fn figures(&self) -> [(&'static str, u64); 7] {
        let sum = |figure: &dyn Fn(&InstanceStatus) -> u64| self.heads().map(figure).sum::<u64>();
        let taken = input_counter(self.job, self.stage.operators[0]);
        [
            ("read-bytes", sum(&|head| head.bytes_in)),
            ("write-bytes", sum(&|head| head.bytes_out)),
            ("read-records", sum(&|head| head.counter(taken))),
            ("write-records", sum(&|head| head.records_sent)),
            ("accumulated-backpressured-time", sum(&|head| millis(head.back_pressured) as u64)),
            ("accumulated-idle-time", sum(&|head| idle_millis(self.job, head) as u64)),
            ("accumulated-busy-time", sum(&|head| millis(head.busy) as u64)),
        ]
    }

    /// When this attempt began, and when its workers did.
    fn beginnings(&self) -> (i64, Option<i64>) {
        let entered = |phase| self.job.entered.get(&phase).copied();
        let began = entered(Phase::Restarting).unwrap_or(self.job.started_at());
        (began, entered(Phase::Running).filter(|running| *running >= began))
    }

    fn end(&self) -> i64 {
        self.job.ended_at().unwrap_or(self.job.now)
    }

    /// Nothing is scheduled or deployed, so those states take no time.
    fn state_durations(&self) -> [(&'static str, i64); 5] {
        let (began, running) = self.beginnings();
        let running = running.unwrap_or(self.end());
        let (starting, working) = (running - began, self.end() - running);
        [("CREATED", 0), ("SCHEDULED", 0), ("DEPLOYING", 0), ("INITIALIZING", starting), ("RUNNING", working)]
    }

    /// `fields` and those that a vertex, a subtask and a task manager's share all have.
    fn describe(&self, mut fields: Value) -> Value {
        let is_complete = self.heads().count() == self.indexes.len();
        for (name, figure) in self.figures() {
            fields["metrics"][name] =
                if name.contains("busy") { json!(figure as f64) } else { json!(figure) };
            if !name.starts_with("accumulated") {
                fields["metrics"][format!("{name}-complete")] = is_complete.into();
            }
        }
        let started = self.beginnings().1;
        fields["status"] = self.state().into();
        fields["start-time"] = started.unwrap_or(-1).into();
        fields["end-time"] = self.job.ended_at().unwrap_or(-1).into();
        fields["duration"] = started.map_or(-1, |started| self.end() - started).into();
        fields
    }

    fn describe_one(&self) -> Value {
        self.describe(json!({
            "subtask": self.indexes[0],
            "attempt": self.job.restarts,
            "endpoint": self.endpoint(),
            "taskmanager-id": task_manager_id(self.process()),
            "status-duration": Value::from_iter(self.state_durations()),
            "start_time": self.beginnings().1.unwrap_or(-1),
        }))
    }

    fn aggregated(&self) -> Value {
        let each: Vec<_> = self.each().map(|subtask| subtask.figures()).collect();
        let metrics = self.figures().into_iter().enumerate().map(|(place, (name, _))| {
            (name, spread(each.iter().map(|figures| figures[place].1 as i64).collect()))
        });
        let durations = self.state_durations().map(|(state, time)| (state, spread(vec![time; each.len()])));
        json!({ "metrics": Value::from_iter(metrics), "status-duration": Value::from_iter(durations) })
    }

    fn heading(&self) -> Value {
        let id = operator_id(self.job, self.stage.operators[0]);
        json!({ "id": id, "name": self.stage.name, "now": self.job.now })
    }
}

/// The percentiles are those of Commons Math, which Flink uses. There must be a value.
fn spread(mut values: Vec<i64>) -> Value {
    values.sort_unstable();
    let (count, sum) = (values.len(), values.iter().sum::<i64>());
    let percentile = |percent: f64| {
        let place = (percent * (count + 1) as f64 / 100.0).clamp(1.0, count as f64) - 1.0;
        let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
        below + (place.fract() * (above - below) as f64) as i64
    };
    json!({
        "min": values[0],
        "max": values[count - 1],
        "avg": sum / count as i64,
        "sum": sum,
        "median": percentile(50.0),
        "p25": percentile(25.0),
        "p75": percentile(75.0),
        "p95": percentile(95.0),
    })
}

pub(super) fn task_states(job: &JobStatus, stage: &StageLayout) -> Vec<&'static str> {
    Subtasks::of(job, stage).states()
}

pub(super) fn vertex_state(job: &JobStatus, stage: &StageLayout) -> &'static str {
    Subtasks::of(job, stage).state()
}

pub(super) fn tally(states: &[&str]) -> Map<String, Value> {
    let count = |wanted| states.iter().filter(|state| **state == wanted).count();
    TASK_STATES.split(' ').map(|state| (state.into(), count(state).into())).collect()
}

/// A vertex as its job lists it.
pub(super) fn summary(job: &JobStatus, stage: &StageLayout) -> Value {
    let all = Subtasks::of(job, stage);
    all.describe(json!({
        "id": operator_id(job, stage.operators[0]),
        "slotSharingGroupId": job.layout.id,
        "name": stage.name,
        "maxParallelism": job.key_groups.map_or(-1, i64::from),
        "parallelism": stage.parallelism,
        "tasks": tally(&all.states()),
    }))
}

pub(super) async fn details(vertex: NamedVertex) -> Json<Value> {
    let all = Subtasks::of(&vertex.job.status, vertex.stage());
    let mut answer = all.heading();
    answer["parallelism"] = all.stage.parallelism.into();
    answer["maxParallelism"] = all.job.key_groups.map_or(-1, i64::from).into();
    answer["subtasks"] = all.each().map(|subtask| subtask.describe_one()).collect();
    answer["aggregated"] = all.aggregated();
    Json(answer)
}

pub(super) async fn subtask(
    vertex: NamedVertex,
    SubtaskIndex(wanted): SubtaskIndex,
) -> Result<Json<Value>, Refusal> {
    let one = Subtasks::of(&vertex.job.status, vertex.stage()).only(|index| index == wanted);
    match one.indexes.is_empty() {
        true => Err(Refusal(StatusCode::NOT_FOUND, format!("The vertex has no subtask {wanted}."))),
        false => Ok(Json(one.describe_one())),
    }
}

pub(super) async fn task_managers(vertex: NamedVertex) -> Json<Value> {
    let all = Subtasks::of(&vertex.job.status, vertex.stage());
    let processes = all.job.layout.hosts.len();
    let share = |process| {
        let own = all.only(|index| index % processes == process);
        own.describe(json!({
            "endpoint": own.endpoint(),
            "taskmanager-id": task_manager_id(process),
            "status-counts": tally(&own.states()),
            "aggregated": own.aggregated(),
        }))
    };
    let mut answer = all.heading();
    answer["taskmanagers"] = (0..processes.min(all.stage.parallelism)).map(share).collect();
    Json(answer)
}

pub(super) async fn times(vertex: NamedVertex) -> Json<Value> {
    let all = Subtasks::of(&vertex.job.status, vertex.stage());
    let (began, running) = all.beginnings();
    let entry = |subtask: Subtasks<'_>| {
        let entered = |state| match state {
            "CREATED" | "SCHEDULED" | "DEPLOYING" | "INITIALIZING" => began,
            "RUNNING" => running.unwrap_or(0),
            _ => all.job.ended_at().filter(|_| state == subtask.state()).unwrap_or(0),
        };
        json!({
            "subtask": subtask.indexes[0],
            "endpoint": subtask.endpoint(),
            "duration": all.end() - began,
            "timestamps": Value::from_iter(TASK_STATES.split(' ').map(|state| (state, entered(state)))),
        })
    };
    let mut answer = all.heading();
    answer["subtasks"] = all.each().map(entry).collect();
    Json(answer)
}

/// As in Flink, a source has none.
pub(super) async fn watermarks(vertex: NamedVertex) -> Json<Value> {
    let entry = |head: &InstanceStatus| {
        let watermark = head.input_watermark.unwrap_or(NO_TIME);
        json!({ "id": format!("{}.currentInputWatermark", head.subtask), "value": watermark.to_string() })
    };
    let has_input = !vertex.stage().inputs.is_empty();
    Json(heads(&vertex.job.status, vertex.stage()).iter().filter(|_| has_input).map(entry).collect())
}

pub(super) async fn back_pressure(vertex: NamedVertex) -> Json<Value> {
    let (job, stage) = (&vertex.job, vertex.stage());
    let loads: Vec<_> =
        heads(&job.status, stage).iter().map(|head| (head.subtask, job.load(stage, head))).collect();
    let graded = |ratio: f64, mut fields: Value| {
        let level = match ratio {
            ..=0.1 => "ok",
            ..=0.5 => "low",
            _ => "high",
        };
        (fields["backpressureLevel"], fields["backpressure-level"]) = (level.into(), level.into());
        fields
    };
    let subtasks = loads.iter().map(|(subtask, load)| {
        let (ratio, idle) = (load.back_pressured, (1.0 - load.busy - load.back_pressured).max(0.0));
        graded(
            ratio,
            json!({ "subtask": subtask, "ratio": ratio, "idleRatio": idle, "busyRatio": load.busy }),
        )
    });
    let highest = loads.iter().map(|(_, load)| load.back_pressured).fold(0.0, f64::max);
    Json(graded(
        highest,
        json!({ "status": "ok", "end-timestamp": job.status.now, "subtasks": Value::from_iter(subtasks) }),
    ))
}
