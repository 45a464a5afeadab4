//! Jobs that commit through a Hive metastore, and are killed or were stored.

use std::thread::sleep;
use std::time::Duration;

use crate::stored_jobs::{finish, restored};
use crate::support::{Folder, eventually};

const ROWS: u64 = 6000;

fn write_site(folder: &Folder) {
    let site = [
        ("hive.metastore.uris", std::env::var("METASTORE_URI").expect("METASTORE_URI")),
        // So the lock of a job that is killed in a commit is removed after three seconds.
        ("iceberg.hive.lock-heartbeat-interval-ms", "500".to_owned()),
    ];
    let site =
        site.map(|(key, value)| format!("<property><name>{key}</name><value>{value}</value></property>"));
    folder.write("conf/hive-site.xml", format!("<configuration>{}</configuration>", site.concat()));
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_hive_table_and_an_iceberg_table_get_each_row_once_through_kills() {
    let (folder, database) = (Folder::new(), format!("db{}", fastrand::u64(..)));
    write_site(&folder);
    let catalogs = "CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = 'conf');
                    CREATE CATALOG lake WITH ('type' = 'iceberg', 'hive-conf-dir' = 'conf');";
    folder.write(
        "job.sql",
        format!(
            "{catalogs} SET 'execution.checkpointing.dir' = 'state'; SET 'execution.checkpointing.interval' = '100 ms';
             CREATE DATABASE hive.{database} WITH ('hive.database.location-uri' = 'warehouse'); USE hive.{database};
             CREATE TABLE numbers (n BIGINT, p AS n / 1000) WITH ('connector' = 'datagen', 'rows-per-second' = '1000',
               'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{ROWS}');
             CREATE VIEW all_numbers AS SELECT * FROM numbers;
             CREATE TABLE files (n BIGINT, p BIGINT) PARTITIONED BY (p) WITH ('connector' = 'hive');
             CREATE TABLE lake.{database}.snapshots (n BIGINT);
             EXECUTE STATEMENT SET BEGIN
               INSERT INTO files SELECT * FROM all_numbers;
               INSERT INTO lake.{database}.snapshots SELECT n FROM all_numbers;
             END;"
        ),
    );
    let commits =
        || std::fs::read_dir(folder.path("warehouse/snapshots/metadata")).map_or(0, Iterator::count);
    for kill in 0..4 {
        let (before, mut job) =
            (commits().max(1), folder.start(&["run", "-p", ["2", "3"][kill % 2], "job.sql"]));
        assert!(eventually(|| commits() > before || job.child.try_wait().unwrap().is_some()));
        sleep(Duration::from_millis(fastrand::u64(..200)));
    }
    let outcome = folder.run(&["run", "job.sql"]);
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    for table in [format!("hive.{database}.files"), format!("lake.{database}.snapshots")] {
        let query = format!(
            "{catalogs} SET 'execution.runtime-mode' = 'batch'; SELECT COUNT(*), COUNT(DISTINCT n) FROM {table}"
        );
        let outcome = folder.run(&["sql", "--format", "csv", "-e", &query]);
        assert_eq!(outcome.stdout.lines().last(), Some(&*format!("{ROWS},{ROWS}")), "{outcome:?}");
    }
}

/// The fixture is never written again. It has written its first partitions, which are yet to be registered.
#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_stored_job_registers_the_partitions_that_it_had_written() {
    let folder = restored("stored_jobs/fixtures/format-2/hive");
    write_site(&folder);
    let ask = |statements: &str| {
        let catalog = "CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = 'conf');";
        let outcome = folder.run(&["sql", "--format", "csv", "-e", &format!("{catalog} {statements}")]);
        assert_eq!(outcome.status, Some(0), "{outcome:?}");
        outcome.stdout
    };
    ask("DROP DATABASE IF EXISTS hive.kept CASCADE; CREATE DATABASE hive.kept WITH ('hive.database.location-uri' = 'warehouse');
         CREATE TABLE hive.kept.files (n BIGINT, p BIGINT) PARTITIONED BY (p)
         WITH ('connector' = 'hive', 'sink.partition-commit.delay' = '36500 d')");
    finish(&folder);
    assert_eq!(ask("SELECT COUNT(*) AS c, SUM(n) AS total FROM hive.kept.files"), "c,total\n40,820\n");
}
