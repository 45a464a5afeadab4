//! `flink-rest.json` has the answers of Flink 2.3.0 for a job of two stages that had failed once and had taken a
//! checkpoint, a savepoint and one that failed. Each value is blanked, and each list cut to its first item.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;

use flott::{Environment, ErrorKind};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Web, eventually, slow_count};

/// Of the fields of Flink's exceptions, those that flott has nothing for.
const LEFT_OUT: [&str; 2] = ["endpoint", "taskManagerId"];

#[track_caller]
fn assert_shape(ours: &Value, flinks: &Value, path: &str) {
    match (ours, flinks) {
        (Value::Object(ours), Value::Object(flinks)) if !flinks.is_empty() => {
            let mut keys: Vec<_> = ours.keys().collect();
            keys.sort();
            let is_left_out = |key: &str| path.contains("/exceptions") && LEFT_OUT.contains(&key);
            let wanted: Vec<_> = flinks.keys().filter(|key| !is_left_out(key)).collect();
            assert_eq!(keys, wanted, "{path}");
            ours.iter().for_each(|(key, value)| assert_shape(value, &flinks[key], &format!("{path}.{key}")));
        }
        (Value::Array(ours), Value::Array(flinks)) if !flinks.is_empty() => {
            assert_shape(&ours[0], &flinks[0], path)
        }
        _ => assert_eq!(std::mem::discriminant(ours), std::mem::discriminant(flinks), "{path}: {ours}"),
    }
}

#[test]
fn answers_have_flinks_shapes() {
    let (web, folder, env) = (Web::start(), TempDir::new().unwrap(), Environment::new());
    env.set_checkpoint_storage(folder.path()).set("restart-strategy.type", "fixed-delay");
    env.set("restart-strategy.fixed-delay.delay", "1 ms");
    let fail = Arc::new(AtomicBool::new(false));
    let failing = Arc::clone(&fail);
    slow_count(&env).for_each(move |_| {
        if failing.swap(false, Ordering::SeqCst) { Err("<b>once</b>".into()) } else { Ok(()) }
    });
    let _running = env.execute_async("shapes").unwrap();
    let job = web.job("shapes");
    assert_eq!(web.operate(&job, "checkpoints", json!({})), json!({ "checkpointId": 1 }));
    fail.store(true, Ordering::SeqCst);
    eventually(|| (web.get(&format!("{job}/checkpoints"))["counts"]["restored"] == 1).then_some(()));
    assert!(web.operate(&job, "savepoints", json!({}))["location"].is_string());
    let file = folder.path().join("file");
    std::fs::write(&file, "").unwrap();
    let failure = web.operate(&job, "savepoints", json!({ "target-directory": file }));
    assert!(
        failure["failure-cause"]["stack-trace"].as_str().unwrap().contains(file.to_str().unwrap()),
        "{failure}"
    );
    web.operate(&job, "checkpoints", json!({}));

    let flinks: Value = serde_json::from_str(include_str!("flink-rest.json")).unwrap();
    let vertex = web.get(&job)["vertices"][1]["id"].as_str().unwrap().to_owned();
    for (route, shape) in flinks.as_object().unwrap() {
        assert_shape(&web.get(&route.replace("/jobs/:id", &job).replace(":vertex", &vertex)), shape, route);
    }
    let counts = json!({ "restored": 1, "total": 4, "in_progress": 0, "completed": 3, "failed": 1 });
    assert_eq!(web.get(&format!("/v1{job}/checkpoints"))["counts"], counts);
    let exceptions = web.get(&format!("{job}/exceptions"));
    assert!(
        exceptions["exceptionHistory"]["entries"][0]["stacktrace"].as_str().unwrap().ends_with("<b>once</b>")
    );
    let details = web.get(&job);
    let edge = json!([{ "num": 0, "id": details["vertices"][0]["id"], "ship_strategy": "HASH", "exchange": "pipelined_bounded" }]);
    assert_eq!(details["plan"]["nodes"][1]["inputs"], edge);
}

#[test]
fn stop_takes_a_savepoint_from_which_the_job_goes_on_with_the_next_record() {
    let (web, folder, env) = (Web::start(), TempDir::new().unwrap(), Environment::new());
    let (send, results) = channel();
    let start = |name| {
        let send = send.clone();
        slow_count(&env).for_each(move |result| Ok(send.send(result)?));
        env.execute_async(name).unwrap()
    };
    let (first, job) = (start("to stop"), web.job("to stop"));
    results.recv().unwrap();
    assert_eq!(web.ask(&format!("POST {job}/stop"), "{}").status, 400);
    std::fs::write(folder.path().join("file"), "").unwrap();
    let refused = web.operate(&job, "stop", json!({ "targetDirectory": folder.path().join("file") }));
    assert!(refused["failure-cause"].is_object(), "{refused}");
    assert_eq!(web.get(&job)["state"], "RUNNING");

    let stopped = web.operate(&job, "stop", json!({ "targetDirectory": folder.path(), "drain": false }));
    assert_eq!(first.wait().unwrap().checkpoint(), stopped["location"].as_str());
    assert_eq!(web.get(&job)["state"], "FINISHED");
    let (last, _) = results.try_iter().last().unwrap_or((0, 1));
    env.set("execution.state-recovery.path", stopped["location"].as_str().unwrap());
    let _second = start("resumed");
    assert_eq!(results.recv().unwrap(), (last + 1, last + 2));
}

#[test]
fn stop_with_drain_finishes_the_job() {
    let (web, folder, env) = (Web::start(), TempDir::new().unwrap(), Environment::new());
    slow_count(&env).for_each(|_| Ok(()));
    let running = env.execute_async("to drain").unwrap();
    let stopped =
        web.operate(&web.job("to drain"), "stop", json!({ "targetDirectory": folder.path(), "drain": true }));
    assert!(std::path::Path::new(stopped["location"].as_str().unwrap()).join("_metadata").exists());
    assert!(running.wait().unwrap().is_finished());
}

#[test]
fn a_request_that_is_sent_again_takes_one_savepoint() {
    let (web, folder, env) = (Web::start(), TempDir::new().unwrap(), Environment::new());
    slow_count(&env).for_each(|_| Ok(()));
    let (_running, job) = (env.execute_async("twice").unwrap(), web.job("twice"));
    let request = json!({ "target-directory": folder.path(), "triggerId": "ab".repeat(16) });
    assert_eq!(web.operate(&job, "savepoints", request.clone()), web.operate(&job, "savepoints", request));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn patch_cancels_and_wrong_requests_do_not() {
    let (web, env) = (Web::start(), Environment::new());
    slow_count(&env).for_each(|_| Ok(()));
    let (running, job) = (env.execute_async("to cancel").unwrap(), web.job("to cancel"));
    let nobody = "0".repeat(32);
    for (request, body, status) in [
        (format!("PATCH {job}?mode=stop"), "", 400),
        (format!("PATCH /jobs/{nobody}"), "", 404),
        ("GET /jobs/x".to_owned(), "", 400),
        ("GET /nothing".to_owned(), "", 404),
        (format!("GET {job}/savepoints/{nobody}"), "", 404),
        (format!("GET {job}/vertices/{nobody}"), "", 404),
        (format!("POST {job}/savepoints"), "{\"target-directory\": \"~nobody/x\"}", 400),
        (format!("POST {job}/stop"), "{\"drain\": ", 400),
    ] {
        assert!(web.ask(&request, body).json(status)["errors"][0].is_string(), "{request}");
    }
    assert_eq!(web.get(&job)["state"], "RUNNING");
    assert_eq!(web.ask(&format!("PATCH {job}?mode=cancel"), "").json(202), json!({}));
    assert_eq!(running.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(web.get(&job)["state"], "CANCELED");
    assert_eq!(web.ask(&format!("PATCH {job}"), "").status, 409);
}
