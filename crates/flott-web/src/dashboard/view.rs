//! A job as the page takes it. `page/api.js` has the same shapes as types.

use std::collections::BTreeSet;

use flott_runtime::status::{
    CheckpointOutcome, CheckpointRecord, InstanceStatus, JobStatus, PENDING_RECORDS, StageLayout,
};
use serde_json::{Value, json};

use crate::metrics::input_counter;
use crate::observer::{Load, Observation, Process, RECORDS_IN, RECORDS_OUT, heads};

/// A stage this busy sets the job's pace.
const BUSY: f64 = 0.5;
/// So does the busiest stage if one that feeds it waits for room this much.
const BACK_PRESSURED: f64 = 0.25;
/// A source that has waited for its input or its rate limit within this time does not.
const STARVED_MILLIS: i64 = 2000;
/// How many open splits are listed, those that hold event time furthest back first.
const SPLITS_SHOWN: usize = 500;

pub(super) fn heading(job: &JobStatus) -> Value {
    json!({
        "id": job.layout.id,
        "title": job.layout.title(),
        "phase": format!("{:?}", job.phase).to_lowercase(),
        "startedAt": job.started_at(),
    })
}

pub(super) fn job(job: &Observation, processes: &[Process]) -> Value {
    let (status, layout) = (&job.status, &job.status.layout);
    let loads: Vec<_> = layout.stages.iter().map(|stage| highest_load(job, stage)).collect();
    let counted = |name| status.operators.iter().map(|operator| operator.counter(name)).sum::<u64>();
    let savepoint = status.checkpoints.last_savepoint.as_ref().map(|record| checkpoint(status, record));
    let process = |Process { usage, cpu_load, .. }: &Process| json!({ "cpu": cpu_load, "cores": usage.cores, "memory": usage.resident_bytes, "memoryLimit": usage.memory_limit });
    let mut view = json!({
        "heading": heading(status),
        "batch": layout.batch,
        "bounded": layout.bounded,
        "hosts": layout.hosts,
        "process": layout.process,
        "workers": layout.workers,
        "now": status.now,
        "runtime": flott_runtime::millis(status.runtime),
        "restarts": status.restarts,
        "progress": status.progress(),
        "recordsRead": status.records_read(),
        "recordsWritten": status.records_written(),
        "lateRecords": counted("numLateRecordsDropped"),
        "deadLetters": counted("numDeadLetters"),
        "hasEventTime": layout.operators.iter().any(|operator| operator.makes_watermarks),
        "watermark": status.watermark(),
        "current": job.sample(),
        "stalls": status.stalls,
        "quiet": status.quiet,
        "waits": status.waits,
        "bottleneck": bottleneck(job, &loads),
        "stages": Value::from_iter(layout.stages.iter().zip(&loads).map(|(layout, load)| stage(job, layout, *load))),
        "checkpointInterval": layout.checkpoint_interval.map(flott_runtime::millis),
        "savepointFolder": layout.savepoint_folder,
        "checkpoints": Value::from_iter(status.checkpoints.recent.iter().rev().map(|record| checkpoint(status, record))),
        "restoredFrom": status.checkpoints.last_restore.as_ref().map(|restore| &restore.location),
        "splits": splits(status),
        "waitingSplits": status.operators.iter().map(|operator| operator.waiting_splits).sum::<usize>(),
        "finishedSplits": counted("numSplitsProcessed"),
        "events": events(status),
        "sql": layout.notes.text,
        "tables": layout.notes.endpoints,
        "settings": layout.settings,
    });
    view["processes"] = processes.iter().map(process).collect();
    view["savepoint"] = savepoint.into();
    view["stoppedAt"] = status.stopped_at.clone().into();
    view
}

/// One overloaded worker holds up a whole stage, so the highest counts.
fn highest_load(job: &Observation, stage: &StageLayout) -> Load {
    let loads = heads(&job.status, stage).iter().map(|instance| job.load(stage, instance));
    loads.fold(Load::default(), |most, load| Load {
        busy: most.busy.max(load.busy),
        back_pressured: most.back_pressured.max(load.back_pressured),
    })
}

fn bottleneck(job: &Observation, loads: &[Load]) -> Option<usize> {
    let stages = &job.status.layout.stages;
    let busy: Vec<_> = stages.iter().map(|stage| busy_unless_starved(job, stage)).collect();
    let busiest = (0..busy.len()).max_by(|&a, &b| busy[a].total_cmp(&busy[b]))?;
    let holds_up =
        stages[busiest].inputs.iter().any(|(from, _)| loads[*from].back_pressured >= BACK_PRESSURED);
    (holds_up || busy[busiest] >= BUSY).then_some(busiest)
}

/// How busy the busiest worker is of those that have all the input they can take.
fn busy_unless_starved(job: &Observation, stage: &StageLayout) -> f64 {
    let is_starved =
        |head: &InstanceStatus| head.starved_at.is_some_and(|at| head.at.saturating_sub(at) < STARVED_MILLIS);
    let all = heads(&job.status, stage);
    // A batch query's workers share their scans.
    if job.status.layout.batch && all.iter().any(is_starved) {
        return 0.0;
    }
    all.iter().filter(|head| !is_starved(head)).map(|head| job.load(stage, head).busy).fold(0.0, f64::max)
}

fn stage(job: &Observation, stage: &StageLayout, load: Load) -> Value {
    let instances = heads(&job.status, stage);
    let sent =
        instances.iter().map(|head| job.rate(stage.operators[0], head, |head| head.records_sent as f64));
    json!({
        "name": stage.name,
        "parallelism": stage.parallelism,
        "inputs": Value::from_iter(stage.inputs.iter().map(|(from, route)| json!({ "from": from, "route": route }))),
        "busy": load.busy,
        "backPressured": load.back_pressured,
        "sentRate": sent.sum::<f64>(),
        "finished": instances.iter().all(|instance| instance.finished),
        "workers": Value::from_iter(instances.iter().map(|instance| {
            let load = job.load(stage, instance);
            json!({ "subtask": instance.subtask, "busy": load.busy, "backPressured": load.back_pressured })
        })),
        "operators": Value::from_iter(stage.operators.iter().map(|&index| operator(job, index))),
    })
}

fn operator(job: &Observation, index: usize) -> Value {
    let (layout, status) = (&job.status.layout.operators[index], &job.status.operators[index]);
    let handled = input_counter(&job.status, index);
    let instances = status.instances.iter().map(|instance| {
        json!({
            "subtask": instance.subtask,
            "records": instance.counter(handled),
            "rate": job.counter_rate(index, instance, handled),
            "recordsOut": instance.counter(RECORDS_OUT),
            "stateBytes": instance.counter("stateBytes"),
            "watermark": if layout.makes_watermarks { instance.output_watermark } else { instance.input_watermark },
            "idle": instance.idle,
            "pendingRecords": instance.gauges.get(PENDING_RECORDS),
        })
    });
    let names = status.instances.iter().flat_map(|instance| instance.counters.keys());
    let others = names.filter(|name| {
        ![RECORDS_IN, RECORDS_OUT, "stateBytes"].contains(&name.as_str()) && !name.starts_with("work")
    });
    let counters = BTreeSet::from_iter(others)
        .into_iter()
        .map(|name| (name, status.counter(name)))
        .filter(|(_, count)| *count > 0);
    json!({
        "name": layout.name,
        "detail": layout.detail,
        "isSource": layout.is_source(),
        "rate": job.total_rate(index, handled),
        "counters": counters.collect::<Vec<_>>(),
        "instances": Value::from_iter(instances),
    })
}

fn checkpoint(job: &JobStatus, record: &CheckpointRecord) -> Value {
    let (state, failure) = match &record.outcome {
        CheckpointOutcome::InProgress => ("running", None),
        CheckpointOutcome::Completed { .. } => ("completed", None),
        CheckpointOutcome::Failed(why) => ("failed", Some(why)),
    };
    json!({
        "id": record.id,
        "savepoint": record.savepoint,
        "state": state,
        "at": record.started_at,
        "millis": record.millis(job.now),
        "bytes": record.bytes(),
        "acknowledged": record.acknowledged,
        "location": record.location(),
        "failure": failure,
    })
}

fn splits(job: &JobStatus) -> Value {
    let operators = job.layout.operators.iter().zip(&job.operators);
    let instances = operators
        .flat_map(|(layout, status)| status.instances.iter().map(move |instance| (layout, instance)));
    let mut all: Vec<_> = instances
        .flat_map(|(layout, instance)| {
            instance.splits.iter().map(move |split| (layout, instance.subtask, split))
        })
        .collect();
    all.sort_by_key(|(layout, subtask, split)| {
        (!layout.makes_watermarks, split.idle, split.watermark, *subtask, split.number)
    });
    let watermark = job.watermark();
    Value::from_iter(all.iter().take(SPLITS_SHOWN).map(|(layout, subtask, split)| {
        json!({
            "source": layout.name,
            "subtask": subtask,
            "position": split.position,
            "records": split.records,
            "watermark": split.watermark,
            "holds": layout.makes_watermarks && !split.idle && split.watermark <= watermark,
            "state": if split.idle { "idle" } else if split.drained { "caught up" } else { "reading" },
        })
    }))
}

/// The newest first.
fn events(job: &JobStatus) -> Vec<Value> {
    let event = |at: i64, kind, text: &str| {
        (at, json!({ "at": at, "kind": kind, "text": text, "record": null, "cutFrom": null }))
    };
    let errors = job.failures.iter().map(|(at, error)| event(*at, "error", &error.to_string()));
    let notices = job
        .notices
        .iter()
        .map(|notice| event(notice.at, if notice.is_warning { "warning" } else { "note" }, &notice.text));
    let instances = job.operators.iter().flat_map(|operator| &operator.instances);
    let letters = instances.flat_map(|instance| &instance.dead_letters).map(|letter| {
        let (at, mut event) =
            event(letter.at, "dead letter", &format!("{}: {}", letter.origin, letter.reason));
        (event["record"], event["cutFrom"]) = (letter.record.as_str().into(), letter.cut_from.into());
        (at, event)
    });
    let mut all: Vec<_> = errors.chain(notices).chain(letters).collect();
    all.sort_by_key(|(at, _)| *at);
    all.into_iter().rev().map(|(_, event)| event).collect()
}
