//! The folders that earlier releases left when stopped halfway through a job over files and Iceberg tables.
//!
//! Each holds the tables and the checkpoint, and is never written again. `FLOTT_NEW_FIXTURES=1` adds one of today's format.

use std::path::Path;
use std::{env, fs};

use crate::conformance::{copy, entries, succeeded};
use crate::support::Folder;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/connector_fixtures");

/// Iceberg's metadata holds absolute paths, and this one is the same wherever the folder is.
const TABLES: &str = "
    CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '/proc/self/cwd/lake');
    CREATE DATABASE IF NOT EXISTS lake.db;
    CREATE TABLE IF NOT EXISTS lake.db.numbers (n INT);
    CREATE TABLE IF NOT EXISTS lake.db.totals (odd INT, total INT, PRIMARY KEY (odd) NOT ENFORCED)
    WITH ('write.upsert.enabled' = 'true');
    CREATE TABLE IF NOT EXISTS lake.db.latest (id INT, n INT, PRIMARY KEY (id) NOT ENFORCED)
    WITH ('write.upsert.enabled' = 'true');
    CREATE TABLE IF NOT EXISTS lake.db.sums (origin STRING, total INT, PRIMARY KEY (origin) NOT ENFORCED)
    WITH ('write.upsert.enabled' = 'true');
    CREATE TABLE in_parquet (n INT) WITH ('connector' = 'filesystem', 'path' = 'parquet', 'format' = 'parquet');
    CREATE TABLE in_avro (n INT) WITH ('connector' = 'filesystem', 'path' = 'avro', 'format' = 'avro');
    CREATE TABLE counted (n INT, seen AS PROCTIME()) WITH (
      'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '40');
    CREATE TABLE names (odd INT, name STRING) WITH ('connector' = 'filesystem', 'path' = 'names.csv', 'format' = 'csv');
    CREATE TABLE named (n INT, name STRING) PARTITIONED BY (name) WITH (
      'connector' = 'filesystem', 'path' = 'named', 'format' = 'csv', 'sink.partition-commit.policy.kind' = 'success-file');";

const JOB: &str = "
    SET 'execution.checkpointing.dir' = 'checkpoints';
    EXECUTE STATEMENT SET BEGIN
      INSERT INTO lake.db.totals SELECT MOD(n, 2), SUM(n) FROM lake.db.numbers GROUP BY MOD(n, 2);
      INSERT INTO named SELECT n, name FROM counted JOIN names FOR SYSTEM_TIME AS OF seen ON MOD(n, 2) = odd;
      INSERT INTO lake.db.sums SELECT origin, SUM(n) FROM (
        SELECT 'parquet' AS origin, n FROM in_parquet UNION ALL SELECT 'avro', n FROM in_avro
        UNION ALL SELECT 'deletes', n FROM lake.db.latest
        UNION ALL SELECT 'changelog', n FROM lake.db.latest /*+ OPTIONS('changelog' = 'true') */
      ) GROUP BY origin;
    END";

/// Each table comes to hold the numbers from 1 to 40.
const INPUTS: &str = "
    SET 'parallelism.default' = '1';
    INSERT INTO lake.db.numbers SELECT n FROM counted;
    INSERT INTO lake.db.latest SELECT n, IF(n > 30, 0, n) FROM counted;
    INSERT INTO lake.db.latest SELECT n, n FROM counted WHERE n > 30;
    INSERT INTO in_parquet SELECT n FROM counted;
    INSERT INTO in_avro SELECT n FROM counted";

fn query(folder: &Folder, statements: &str) -> String {
    succeeded(folder.run(&["sql", "--format", "csv", "-e", &format!("{TABLES}{statements}")])).unwrap()
}

fn add_fixture() {
    let (made, folder) = (Folder::new(), Folder::new());
    made.write("names.csv", "0,even\n1,odd\n");
    query(&made, INPUTS);
    entries(&made.path("")).for_each(|entry| copy(&entry, &folder.path("").join(entry.file_name().unwrap())));
    folder.write("job.sql", format!("{TABLES}{JOB}"));
    let stopped = folder.run(&["run", "-p", "2", "-Dflott.stop.after-records=5", "job.sql"]);
    assert!(stopped.checkpoint().is_some(), "{stopped:?}");
    fs::remove_file(folder.path("job.sql")).unwrap();
    copy(&folder.path(""), &Path::new(FIXTURES).join("format-2"));
}

#[test]
fn every_stored_job_over_connectors_finishes_with_each_row_once() {
    if env::var_os("FLOTT_NEW_FIXTURES").is_some() {
        add_fixture();
    }
    assert!(entries(Path::new(FIXTURES)).count() > 0);
    for fixture in entries(Path::new(FIXTURES)) {
        let folder = Folder::new();
        entries(&fixture).for_each(|entry| copy(&entry, &folder.path("").join(entry.file_name().unwrap())));
        let results = || {
            let totals = query(&folder, "SELECT 'lake' AS place, total FROM lake.db.totals ORDER BY odd");
            (totals, query(&folder, "SELECT name, SUM(n) AS total FROM named GROUP BY name ORDER BY name"))
        };
        let whole =
            ("place,total\nlake,420\nlake,400\n".to_owned(), "name,total\neven,420\nodd,400\n".to_owned());
        let before = results();
        assert!(before.0 != whole.0 && before.0.contains("lake") && before.1 != whole.1, "{before:?}");
        folder.write("job.sql", format!("{TABLES}{JOB}"));
        let resumed = folder.run(&["run", "-p", "3", "job.sql"]);
        assert!(resumed.status == Some(0) && resumed.stderr.contains("resumes"), "{resumed:?}");
        assert_eq!(results(), whole);
        assert_eq!(query(&folder, "SELECT total FROM lake.db.sums"), format!("total\n{}", "820\n".repeat(4)));
    }
}
