//! What the binary prints of Iceberg tables.

use std::fs;

use crate::conformance::{copy, succeeded};
use crate::support::{Folder, Outcome, eventually};

const UPSERTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../flott-iceberg/tests/tables/upserts");

#[test]
fn a_stream_of_appends_skips_an_upsert_only_if_it_is_told_to() {
    let folder = Folder::new();
    let query = |more| {
        format!("SELECT id FROM iceberg_scan('{UPSERTS}', streaming => TRUE, start_tag => 'third'{more})")
    };
    let failed = folder.run(&["sql", "--format", "csv", "-e", &query("")]);
    assert!(failed.status == Some(1) && failed.stderr.contains("'changelog' = 'true'"), "{failed:?}");

    let running = folder.start(&[
        "sql",
        "--format",
        "csv",
        "-e",
        &query(", streaming_skip_overwrite_snapshots => TRUE"),
    ]);
    let is_said = || running.stderr().contains("skipped snapshot") && running.stdout().contains("52");
    assert!(eventually(is_said), "{}\n{}", running.stdout(), running.stderr());
}

#[test]
fn a_changelog_prints_an_upsert_as_a_delete_and_an_insert() {
    let folder = Folder::new();
    let from = format!("iceberg_scan('{UPSERTS}', changelog => TRUE, end_tag => 'third')");
    folder.write(
        "job.sql",
        format!(
            "CREATE TABLE shown (name STRING, score INT) WITH ('connector' = 'print');
             INSERT INTO shown SELECT name, score FROM {from} WHERE id = 1 AND region = 'east';"
        ),
    );
    let outcome = folder.run(&["run", "-p", "1", "job.sql"]);
    assert_eq!(outcome.stdout, "+I[n1, 1]\n-D[n1, 1]\n+I[twice, 101]\n", "{outcome:?}");
}

#[test]
fn a_script_that_resumes_does_not_change_its_catalog_again() {
    let catalog =
        "CREATE CATALOG l WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'lake');";
    let numbers = "CREATE DATABASE IF NOT EXISTS l.d; CREATE TABLE numbers (n INT) WITH (
        'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '100');";
    for statements in [
        "CREATE TABLE l.d.t (n INT); ALTER TABLE l.d.t ADD m INT; SET 'execution.checkpointing.dir' = 'kept';
         INSERT INTO l.d.t SELECT n, n FROM numbers",
        "SET 'execution.checkpointing.dir' = 'kept'; CREATE TABLE l.d.t AS SELECT n FROM numbers",
    ] {
        let folder = Folder::new();
        folder.write("job.sql", format!("{catalog} {numbers} DROP TABLE IF EXISTS l.d.t; {statements}"));
        let check_whole_after = |flags: &[&str], status| {
            let run = folder.run(&[&["run"], flags, &["job.sql"]].concat());
            assert_eq!(run.status, Some(status), "{flags:?}: {run:?}");
            let sums = format!("{catalog} SELECT COUNT(*) AS c, SUM(n) AS s FROM l.d.t");
            assert_eq!(
                folder.run(&["sql", "--format", "csv", "-e", &sums]).stdout,
                "c,s\n100,5050\n",
                "{flags:?}"
            );
        };
        let stopped = folder.run(&["run", "-Dflott.stop.after-records=5", "job.sql"]);
        crate::conformance::copy(&folder.path(stopped.checkpoint().unwrap()), &folder.path("saved"));
        for flags in [&[][..], &[], &["--fresh"], &[]] {
            check_whole_after(flags, 0);
        }
        check_whole_after(&["-s", "saved", "-Dpipeline.name=other"], 1);
    }
}

/// A job that copies `source`, which has 40 numbers in each of two partitions, into `target`.
struct Copying(Folder);

impl Copying {
    /// Runs it until it has committed some rows.
    fn stopped(filter: &str) -> Self {
        let job = Self(Folder::new());
        job.query(
            "CREATE DATABASE l.d; CREATE TABLE l.d.target (n INT); INSERT INTO l.d.target VALUES (0);
             CREATE TABLE l.d.source (n INT, odd INT) PARTITIONED BY (odd) WITH ('write.parquet.row-group-size-bytes' = '1');
             CREATE TABLE numbers (n INT) WITH (
                 'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '80');
             INSERT INTO l.d.source SELECT n, MOD(n, 2) FROM numbers",
        );
        let stopped = job.run("lake", filter, &["run", "-Dflott.stop.after-records=5"]);
        assert!(stopped.checkpoint().is_some(), "{stopped:?}");
        job
    }

    fn catalog(warehouse: &str) -> String {
        format!(
            "CREATE CATALOG l WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '{warehouse}');"
        )
    }

    fn query(&self, statements: &str) -> String {
        let script = Self::catalog("lake") + statements;
        let output = succeeded(self.0.run(&["sql", "--format", "csv", "-e", &script])).unwrap();
        output.lines().last().unwrap_or_default().to_owned()
    }

    fn run(&self, source_warehouse: &str, filter: &str, command: &[&str]) -> Outcome {
        self.0.write(
            "job.sql",
            format!(
                "{} SET 'execution.checkpointing.dir' = 'kept'; SET 'parallelism.default' = '1';
                 INSERT INTO l.d.target SELECT n FROM iceberg_scan('{source_warehouse}/d/source') WHERE {filter}",
                Self::catalog("lake")
            ),
        );
        self.0.run(&[command, &["job.sql"]].concat())
    }

    #[track_caller]
    fn check_refused(&self, source_warehouse: &str, filter: &str, word: &str) {
        let state = || self.query("SELECT COUNT(*) FROM l.d.`target$snapshots`");
        let (before, run) = (state(), self.run(source_warehouse, filter, &["run"]));
        assert!(run.status == Some(1) && run.stderr.contains(word), "{run:?}");
        assert_eq!(state(), before);
    }

    #[track_caller]
    fn check_finishes(&self, source_warehouse: &str, filter: &str, count_and_sum: &str) {
        succeeded(self.run(source_warehouse, filter, &["run"])).unwrap();
        assert_eq!(self.query("SELECT COUNT(*), SUM(n) FROM l.d.target WHERE n > 0"), count_and_sum);
    }
}

#[test]
fn a_sink_resumes_only_into_a_table_that_has_its_commits() {
    let job = Copying::stopped("n > 0");
    let snapshot = |parent| {
        job.query(&format!("SELECT snapshot_id FROM l.d.`target$snapshots` WHERE parent_id {parent}"))
    };
    let make_current =
        |id: &str| job.query(&format!("ALTER TABLE l.d.target SET ('current-snapshot-id' = '{id}')"));
    let [first, own] = ["IS NULL", "IS NOT NULL"].map(snapshot);
    make_current(&first);
    job.check_refused("lake", "n > 0", "rolled back");
    make_current(&own);

    fs::rename(job.0.path("lake/d/target"), job.0.path("aside")).unwrap();
    job.query("CREATE TABLE l.d.target (n INT)");
    job.check_refused("lake", "n > 0", "dropped");
    job.query("DROP TABLE l.d.target");
    fs::rename(job.0.path("aside"), job.0.path("lake/d/target")).unwrap();
    job.check_finishes("lake", "n > 0", "80,3240");
}

#[test]
fn a_sink_goes_on_without_its_earlier_rows_if_it_is_told_to() {
    for rolls_back in [true, false] {
        let job = Copying::stopped("n > 0");
        let first = job.query("SELECT snapshot_id FROM l.d.`target$snapshots` WHERE parent_id IS NULL");
        let count = || job.query("SELECT COUNT(*) FROM l.d.target WHERE n > 0").parse::<u32>().unwrap();
        let lost = count();
        job.query(&match rolls_back {
            true => format!("ALTER TABLE l.d.target SET ('current-snapshot-id' = '{first}')"),
            false => "DROP TABLE l.d.target; CREATE TABLE l.d.target (n INT)".to_owned(),
        });
        let flags = ["run", "-Dflott.resume.allow-new-output=true", "-Dflott.stop.after-records=5"];
        succeeded(job.run("lake", "n > 0", &flags)).unwrap();
        succeeded(job.run("lake", "n > 0", &["run"])).unwrap();
        assert_eq!((lost > 0, count()), (true, 80 - lost));
    }
}

#[test]
fn a_query_into_a_table_with_a_key_resumes_with_other_values() {
    let folder = Folder::new();
    let catalog = Copying::catalog("lake");
    let run = |factor, flags: &[&str]| {
        let script = format!(
            "{catalog} CREATE DATABASE IF NOT EXISTS l.d; SET 'execution.checkpointing.dir' = 'kept';
             CREATE TABLE IF NOT EXISTS l.d.t (k INT, total INT, PRIMARY KEY (k) NOT ENFORCED);
             CREATE TABLE numbers (n INT) WITH (
                 'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '80');
             INSERT INTO l.d.t SELECT MOD(n, 2), SUM(n) * {factor} FROM numbers GROUP BY MOD(n, 2)"
        );
        folder.write("job.sql", script);
        folder.run(&[&["run", "-p", "1"], flags, &["job.sql"]].concat())
    };
    assert!(run(2, &["-Dflott.stop.after-records=5"]).checkpoint().is_some());
    succeeded(run(10, &[])).unwrap();
    let query = format!("{catalog} SET 'execution.runtime-mode' = 'batch'; SELECT * FROM l.d.t ORDER BY k");
    assert_eq!(folder.run(&["sql", "--format", "csv", "-e", &query]).stdout, "k,total\n0,16400\n1,16000\n");
}

#[test]
fn a_source_resumes_only_on_its_own_table_and_without_skipped_partitions() {
    let job = Copying::stopped("odd = 1");
    copy(&job.0.path("lake"), &job.0.path("copied"));
    job.check_refused("copied", "odd = 1", "copied");
    job.check_refused("lake", "MOD(odd, 2) >= 0", "which was skipped");
    job.check_finishes("./lake/../lake", "odd > 0", "40,1600");
}

#[test]
fn manifests_give_estimates_and_a_join_reads_only_the_partitions_with_its_keys() {
    let script =
        "CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'lake');
        CREATE DATABASE lake.db;
        CREATE TABLE lake.db.sales (id BIGINT, shop INT) PARTITIONED BY (shop);
        CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '3999');
        INSERT INTO lake.db.sales SELECT n, CAST(n / 1000 AS INT) FROM numbers;
        EXPLAIN SELECT 1 FROM lake.db.sales WHERE id < 500;
        EXPLAIN ANALYZE SELECT 1 FROM lake.db.sales JOIN (VALUES (2)) AS t(shop) USING (shop);
        EXPLAIN ANALYZE SELECT 1 FROM lake.db.sales JOIN (VALUES (7), (3007)) AS t(id) USING (id)";
    let printed = succeeded(Folder::new().run(&["sql", "-e", script])).unwrap();
    for part in ["< 500  [estimated rows: 500]", "4000, rows: 1000, ", "4000, rows: 2 of 2000 read"] {
        assert!(printed.replace(")  [", "  [").contains(part), "{part}: {printed}");
    }
}
