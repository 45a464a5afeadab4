//! `flink-metrics.txt` lists metrics that Flink 2.3.0's Prometheus reporter gave, each with its labels.

use std::collections::{BTreeMap, HashSet};

use flott::Environment;

use crate::support::{Web, eventually, slow_count};

/// Under Flink's scopes, those of its metrics that the recorded jobs lacked, and flott's own counters.
const BEYOND_THE_LIST: [&str; 4] = ["numSplitsProcessed", "stateBytes", "stateDiskBytes", "workDone"];

/// The names, labels and values of the samples that have `text` in their line.
fn samples(page: &str, text: &str) -> Vec<(String, BTreeMap<String, String>, f64)> {
    let sample = |line: &str| {
        let (name, rest) = line.split_once('{').unwrap();
        let (labels, value) = rest.rsplit_once("\"} ").unwrap();
        let labels = labels.split("\",").map(|label| label.split_once("=\"").unwrap());
        (
            name.to_owned(),
            labels.map(|(name, value)| (name.into(), value.into())).collect(),
            value.parse().unwrap(),
        )
    };
    page.lines().filter(|line| !line.starts_with('#') && line.contains(text)).map(sample).collect()
}

#[test]
fn metrics_have_flinks_names_and_labels_and_show_the_slow_stage() {
    let (web, env) = (Web::start(), Environment::new());
    slow_count(&env).for_each(|_| Ok(()));
    let _running = env.execute_async("my job").unwrap();
    let page = eventually(|| {
        let page = web.ask("GET /metrics", "").body;
        let own = samples(&page, "job_name=\"my_job\"");
        let is_high = |metric: &str, task: &str| {
            own.iter().any(|(name, labels, value)| {
                name.ends_with(metric) && labels["task_name"].contains(task) && *value > 500.0
            })
        };
        (is_high("_busyTimeMsPerSecond", "slow") && is_high("_backPressuredTimeMsPerSecond", "Source"))
            .then_some(page)
    });
    let flinks: BTreeMap<_, _> =
        include_str!("flink-metrics.txt").lines().filter_map(|line| line.split_once(' ')).collect();
    let own = samples(&page, "job_name=\"my_job\"");
    for (name, labels, _) in
        own.iter().chain(&samples(&page, "flink_jobmanager_num")).chain(&samples(&page, "_Status_"))
    {
        if name.starts_with("flink_") && !BEYOND_THE_LIST.iter().any(|end| name.ends_with(end)) {
            let labels = labels.keys().cloned().collect::<Vec<_>>().join(" ");
            assert_eq!(flinks.get(name.as_str()), Some(&labels.as_str()), "{name}");
        }
    }
    let mut series = HashSet::new();
    assert!(own.iter().all(|(name, labels, _)| series.insert((name, labels))));
    let of_slow = samples(&page, "operator_name=\"slow\"");
    let counted = of_slow.iter().filter(|(name, labels, _)| {
        name.ends_with("operator_numRecordsIn") && labels["job_name"] == "my_job"
    });
    assert!(counted.map(|(.., value)| value).sum::<f64>() > 0.0);
}

#[test]
fn a_name_stays_text_in_labels_and_plans() {
    let (web, env) = (Web::start(), Environment::new());
    let name = "a\"} 1\nforged{x=\"\\";
    slow_count(&env).name("<img src=x>").for_each(|_| Ok(()));
    let (_running, job) = (env.execute_async(name).unwrap(), web.job(name));
    let page = web.ask("GET /metrics", "").body;
    assert!(
        page.lines().all(|line| ["# TYPE ", "flink_", "flott_"].iter().any(|start| line.starts_with(start)))
    );
    assert!(page.contains("job_name=\"a___1_forged_x___\""));
    assert!(page.contains(r#",name="a\"} 1\nforged{x=\"\\","#));
    let plan = web.get(&format!("{job}/plan"));
    assert!(plan["plan"]["nodes"][1]["description"].as_str().unwrap().contains("&lt;img src=x&gt;"));
}

#[test]
fn the_process_shows_the_memory_and_the_time_that_it_takes() {
    let web = Web::start();
    let value = |name: &str| {
        samples(&web.ask("GET /metrics", "").body, &format!("taskmanager_Status_JVM_{name}"))[0].2
    };
    let start = std::time::Instant::now();
    let (time, held) = (value("CPU_Time"), std::hint::black_box(vec![1_u8; 200 << 20]));
    let used = value("Memory_Heap_Used");
    assert!(used > held.len() as f64 && used < value("Memory_Heap_Max"), "{used}");
    while value("CPU_Time") < time + 5e8 {
        (0..1_000_000).for_each(|n| _ = std::hint::black_box(n));
        assert!(start.elapsed().as_secs() < 120);
    }
    let cores = std::thread::available_parallelism().unwrap().get() as f64;
    assert!(start.elapsed().as_secs_f64() * cores > 0.1);
    assert!((f64::MIN_POSITIVE..=1.0).contains(&value("CPU_Load")));
}
