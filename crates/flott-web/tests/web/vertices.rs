//! The figures of the routes for vertices, on a job whose counts are known.

use flott::Environment;
use flott::source::SourceContext;
use serde_json::json;

use crate::support::{Web, eventually};

#[test]
fn subtasks_metrics_are_listed_chosen_and_aggregated() {
    let (web, env) = (Web::start(), Environment::new());
    env.set_parallelism(2)
        .add_source(|ctx: &mut SourceContext<usize, usize>| {
            (0..[10, 30][ctx.subtask_index()]).try_for_each(|n| ctx.collect(n))?;
            Ok(ctx.sleep(std::time::Duration::from_secs(1000))?)
        })
        .set_parallelism(2)
        .name("my source: a.b")
        .for_each(|_| Ok(()))
        .name("out");
    let (_running, job) = (env.execute_async("vertices").unwrap(), web.job("vertices"));
    let vertex = format!("{job}/vertices/{}", web.get(&job)["vertices"][0]["id"].as_str().unwrap());
    let get = |route: &str| web.get(&format!("{vertex}{route}"));

    let all = json!([{ "id": "out.numRecordsSend", "min": 10.0, "max": 30.0, "avg": 20.0, "sum": 40.0, "skew": 50.0 }]);
    eventually(|| (get("/subtasks/metrics?get=out.numRecordsSend,nothing") == all).then_some(()));
    assert_eq!(
        get("/subtasks/metrics?get=numRecordsIn&agg=sum&subtasks=1-99999999999"),
        json!([{ "id": "numRecordsIn", "sum": 30.0 }])
    );
    assert_eq!(
        get("/metrics?get=1.my_source__a_b.numRecordsOut,0.isBackPressured"),
        json!([{ "id": "1.my_source__a_b.numRecordsOut", "value": "30" }, { "id": "0.isBackPressured", "value": "false" }])
    );
    assert!(get("/subtasks/0/metrics").as_array().unwrap().contains(&json!({ "id": "busyTimeMsPerSecond" })));
    assert_eq!(get("/subtasks/1")["metrics"]["read-records"], 30);
    assert_eq!(
        get("")["aggregated"]["metrics"]["read-records"],
        json!({ "min": 10, "max": 30, "avg": 20, "sum": 40, "median": 20, "p25": 10, "p75": 30, "p95": 30 })
    );
    let idle = || get("/subtasks/metrics?get=my_source__a_b.sourceIdleTime")[0]["min"].as_f64();
    eventually(|| idle().filter(|millis| *millis > 300.0));

    for (route, status) in [
        ("/subtasks/2", 404),
        ("/subtasks/x", 400),
        ("/subtasks/metrics?agg=mode", 400),
        ("/subtasks/metrics?subtasks=a", 400),
    ] {
        assert!(
            web.ask(&format!("GET {vertex}{route}"), "").json(status)["errors"][0].is_string(),
            "{route}"
        );
    }
}
