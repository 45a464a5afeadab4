//! Kafka to Iceberg. `FLOTT_CRASH_KILLS=500` runs the long form, and `FLOTT_CRASH_SEED` another.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use super::broker::variable;
use super::*;
use crate::recovery::{Layout, crash_memory, number_from, report_kills};

const PARTITIONS: i32 = 3;

/// The sorted rows of a query's result as CSV, or none if it fails.
fn rows(folder: &Folder, statements: &str) -> Vec<String> {
    let outcome = folder.run(&["sql", "--format", "csv", "-e", statements]);
    outcome.stdout.lines().skip(1).map(str::to_owned).sorted().collect()
}

/// A database table of `id`, `region` and `version`, whose changes go to a topic as Debezium sends them.
struct Accounts {
    topic: Topic,
    versions: BTreeMap<i32, u64>,
    last_version: u64,
}

impl Accounts {
    fn change_some(&mut self, random: &mut fastrand::Rng) {
        let mut events = Vec::new();
        for _ in 0..40 {
            let id = random.i32(0..200);
            self.last_version += 1;
            let before = self.versions.remove(&id);
            let after = (before.is_none() || random.u8(..4) > 0).then_some(self.last_version);
            self.versions.extend(after.map(|version| (id, version)));
            let op = before.map_or("c", |_| after.map_or("d", |_| "u"));
            let row = |version| json!({"id": id, "region": id % 4, "version": version});
            events.push((
                id,
                json!({"before": before.map(row), "after": after.map(row), "op": op}).to_string(),
            ));
        }
        let records = events.iter().map(|(id, event)| self.topic.record(id % PARTITIONS, event.as_bytes()));
        self.topic.send_records(records);
    }

    fn rows(&self) -> Vec<String> {
        self.versions.iter().map(|(id, version)| format!("{id},{},{version}", id % 4)).sorted().collect()
    }
}

#[test]
#[ignore = "needs Kafka and S3: run it under `cargo xtask services`"]
fn change_events_reach_an_upsert_table_on_s3_through_kills_and_rescaling() {
    let mut random = fastrand::Rng::with_seed(number_from("FLOTT_CRASH_SEED", 1));
    let mut accounts = Accounts { topic: Topic::new(PARTITIONS), versions: BTreeMap::new(), last_version: 0 };
    let (folder, root) = (Folder::new(), format!("s3://flott/{}", accounts.topic.name));
    let catalog = format!(
        "SET 's3.endpoint' = '{}';
         CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '{root}/warehouse');",
        variable("S3_ENDPOINT")
    );
    let columns = "id INT, region INT, version BIGINT";
    let changes =
        "'format' = 'debezium-json', 'scan.startup.mode' = 'earliest-offset', 'properties.group.id' = 'lake'";
    // Without this the job has no state to spill.
    let keeps_rows = crash_memory() == "0";
    let script = format!(
        "SET 'table.exec.source.cdc-events-duplicate' = '{keeps_rows}';
         {catalog} SET 'execution.checkpointing.dir' = '{root}/state'; {}
         CREATE DATABASE IF NOT EXISTS lake.bank;
         CREATE TABLE IF NOT EXISTS lake.bank.accounts ({columns}, PRIMARY KEY (id, region) NOT ENFORCED)
         PARTITIONED BY (region) WITH ('write.upsert.enabled' = 'true');
         INSERT INTO lake.bank.accounts SELECT * FROM changes;",
        table(
            "changes",
            &format!("{columns}, PRIMARY KEY (id, region) NOT ENFORCED"),
            &accounts.topic,
            changes
        )
    );
    folder.write("job.sql", script);
    let kills = number_from("FLOTT_CRASH_KILLS", 10);
    for kill in 0..kills {
        let processes = Layout::new(random.usize(2..=4), random.usize(1..=2), "10ms").start_all(&folder);
        let before = accounts.topic.group_offsets("lake");
        let has_failed = || processes.iter().any(Running::has_failed);
        accounts.change_some(&mut random);
        assert!(eventually(|| accounts.topic.group_offsets("lake") != before || has_failed()));
        // These are being written or committed when the kill comes.
        accounts.change_some(&mut random);
        sleep(Duration::from_millis(random.u64(..300)));
        assert!(!has_failed(), "{}", processes.iter().map(Running::stderr).join("\n"));
        if kill % 5 == 4 {
            let call = format!("{catalog} CALL lake.system.rewrite_data_files('bank.accounts')");
            succeeded(folder.run(&["sql", "-e", &call]));
        }
    }
    // So the table cannot be complete before the last run has begun.
    accounts.change_some(&mut random);
    let job = Layout::new(3, 1, "50ms").start(&folder, 0);
    let stored = || rows(&folder, &format!("{catalog} SELECT * FROM lake.bank.accounts"));
    eventually(|| stored() == accounts.rows());
    assert_eq!(stored(), accounts.rows(), "{}", job.stderr());
    assert!(job.stderr().contains(&root), "it did not resume: {}", job.stderr());
    report_kills(kills);
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn the_example_counts_every_minute_that_has_ended() {
    let (folder, _topic) = (Folder::new(), Topic::named("page_views", 1));
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
    std::os::unix::fs::symlink(examples, folder.path("examples")).unwrap();
    succeeded(folder.run(&["run", "examples/views_to_kafka.sql"]));
    let job = folder.start(&["run", "examples/kafka_to_iceberg.sql"]);

    let sample = std::fs::read_to_string(folder.path("examples/page_views.csv")).unwrap();
    let views = sample.lines().map(|line| line.split(',').collect_tuple().unwrap());
    let groups = views.map(|(visitor, page, time)| ((&time[..16], page), visitor)).into_group_map();
    let open_minute = groups.keys().map(|&(minute, _)| minute).max().unwrap();
    let ended = groups.iter().filter(|((minute, _), _)| *minute != open_minute);
    let expected = ended.map(|((minute, page), visitors)| {
        format!("{minute}:00.000000,{page},{},{}", visitors.len(), BTreeSet::from_iter(visitors).len())
    });
    let expected = expected.sorted().collect_vec();
    let stored = || rows(&folder, "SELECT * FROM iceberg_scan('lake/warehouse/web/views_per_minute')");
    eventually(|| stored().len() >= expected.len() || job.has_failed());
    assert!(!expected.is_empty());
    assert_eq!(stored(), expected, "{}", job.stderr());
}
