//! Jobs that read and write files, locally and in remote stores.

use std::fs;

use crate::support::{Folder, Running, eventually};

const ROWS: u64 = 3000;

/// A job whose output is at `root`, and whose checkpoints are beside it. `folder` has its script.
struct Job {
    folder: Folder,
    root: String,
    settings: Vec<String>,
}

fn variable(name: &str) -> String {
    std::env::var(name).expect("run this under `cargo xtask services`")
}

impl Job {
    fn local() -> Self {
        Self { folder: Folder::new(), root: "work".to_owned(), settings: Vec::new() }
    }

    /// Each setting comes with the variable that has its value.
    fn remote(root: &str, settings: &[(&str, &str)]) -> Self {
        let settings = settings.iter().map(|(key, name)| format!("-D{key}={}", variable(name))).collect();
        Self { folder: Folder::new(), root: format!("{root}/{:x}", fastrand::u64(..)), settings }
    }

    fn on_s3() -> Self {
        let settings = [
            ("s3.endpoint", "S3_ENDPOINT"),
            ("s3.access-key", "AWS_ACCESS_KEY_ID"),
            ("s3.secret-key", "AWS_SECRET_ACCESS_KEY"),
        ];
        Self::remote("s3://flott", &settings)
    }

    fn on_azure() -> Self {
        let settings =
            [("fs.azure.abfs.endpoint", "AZURITE_ENDPOINT"), ("fs.azure.account.key", "AZURITE_KEY")];
        Self::remote("abfs://data@flott.dfs.core.windows.net", &settings)
    }

    fn on_hdfs() -> Self {
        Self::remote("hdfs:/tmp", &[])
    }

    fn start(&self, args: &[&str]) -> Running {
        Running::of(self.folder.command(args).args(&self.settings))
    }

    fn output_table(&self, format: &str) -> String {
        format!(
            "CREATE TABLE output (n BIGINT, k BIGINT) PARTITIONED BY (k)
             WITH ('connector' = 'filesystem', 'path' = '{}/output', 'format' = '{format}');",
            self.root
        )
    }

    fn start_script(&self, script: &str, workers: &str) -> Running {
        self.folder.write("job.sql", script);
        let checkpoints = format!("-Dexecution.checkpointing.dir={}/checkpoints", self.root);
        self.start(&[
            "run",
            "-p",
            workers,
            &checkpoints,
            "-Dexecution.checkpointing.interval=50ms",
            "job.sql",
        ])
    }

    /// The column `n` of the committed rows, sorted.
    fn committed(&self, format: &str) -> Vec<u64> {
        let query = format!("{} SELECT n FROM output", self.output_table(format));
        let run = self.start(&["sql", "--format", "csv", "-e", &query]).wait();
        assert_eq!(run.status, Some(0), "{run:?}");
        let mut numbers: Vec<_> = run.stdout.lines().filter_map(|line| line.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }

    /// Kills a job each time that it has committed more, and runs it again on another number of workers.
    fn check_exactly_once(&self, format: &str) {
        let script = format!(
            "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000',
               'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{ROWS}');
             {} INSERT INTO output SELECT n, MOD(n, 3) FROM numbers;",
            self.output_table(format)
        );
        for workers in ["2", "3", "1"] {
            let before = self.committed(format).len();
            let _killed_on_drop = self.start_script(&script, workers);
            assert!(eventually(|| before == ROWS as usize || self.committed(format).len() > before));
        }
        let last = self.start_script(&script, "2").wait();
        assert_eq!(last.status, Some(0), "{last:?}");
        assert_eq!(self.committed(format), Vec::from_iter(1..=ROWS));
    }
}

#[test]
fn killed_job_writes_each_row_once_and_leaves_no_draft() {
    let job = Job::local();
    job.check_exactly_once("json");
    let mut names: Vec<_> =
        fs::read_dir(job.folder.path("work/output")).unwrap().map(|e| e.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["k=0", "k=1", "k=2"]);
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn state_on_disk_is_shared_between_checkpoints_on_s3_and_restored_at_any_parallelism() {
    let job = Job::on_s3();
    let script = format!(
        "SET 'flott.state.memory-limit' = '256 kb';
         CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'scan.parallelism' = '1',
           'rows-per-second' = '2000', 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '{}');
         {} INSERT INTO output SELECT a.n, 0 FROM numbers a JOIN numbers b ON a.n + {ROWS} = b.n;",
        2 * ROWS - 1,
        job.output_table("csv")
    );
    for workers in ["2", "2", "3"] {
        let stopped =
            job.start_script(&format!("SET 'flott.stop.after-records' = '1500'; {script}"), workers).wait();
        let checkpoint = stopped.checkpoint().unwrap_or_else(|| panic!("{stopped:?}"));
        let summary = job.start(&["state", checkpoint]).wait();
        assert!(summary.stdout.contains("in files that it shares"), "{summary:?}");
    }
    assert_eq!(job.start_script(&script, "1").wait().status, Some(0));
    assert_eq!(job.committed("csv"), Vec::from_iter(0..ROWS));
}

#[test]
#[ignore = "needs S3: run it under `cargo xtask services`"]
fn killed_job_resumes_from_s3_and_its_table_there_can_be_overwritten() {
    check_kills_and_an_overwrite(&Job::on_s3());
}

#[test]
#[ignore = "needs Azurite: run it under `cargo xtask services`"]
fn killed_job_resumes_from_azure_and_its_table_there_can_be_overwritten() {
    check_kills_and_an_overwrite(&Job::on_azure());
}

#[test]
#[ignore = "needs HDFS: run it under `cargo xtask services`"]
fn killed_job_resumes_from_hdfs_and_its_table_there_can_be_overwritten() {
    check_kills_and_an_overwrite(&Job::on_hdfs());
}

#[test]
#[ignore = "needs HDFS and Azurite: run it under `cargo xtask services`"]
fn an_iceberg_catalog_lives_on_hdfs_or_azure() {
    for job in [Job::on_hdfs(), Job::on_azure()] {
        let script = format!(
            "CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '{}');
             USE CATALOG lake; CREATE DATABASE shop; CREATE TABLE shop.t (n INT, k STRING) PARTITIONED BY (k);
             SET 'execution.runtime-mode' = 'batch';
             INSERT INTO shop.t VALUES (1, 'a b'), (2, 'c:d'); INSERT INTO shop.t VALUES (4, 'a b');
             SELECT SUM(n) AS total FROM shop.t; DROP TABLE shop.t; DROP DATABASE shop;",
            job.root
        );
        let run = job.start(&["sql", "--format", "csv", "-e", &script]).wait();
        assert_eq!((run.status, run.stdout.as_str()), (Some(0), "total\n7\n"), "{run:?}");
    }
}

fn check_kills_and_an_overwrite(job: &Job) {
    job.check_exactly_once("parquet");
    assert_eq!(fs::read_dir(job.folder.path("")).unwrap().count(), 1, "only the script is local");
    let overwrite = format!(
        "SET 'execution.runtime-mode' = 'batch'; {} INSERT OVERWRITE output SELECT * FROM output WHERE n < 3",
        job.output_table("parquet")
    );
    let run = job.start(&["sql", "-e", &overwrite]).wait();
    assert_eq!(run.status, Some(0), "{run:?}");
    assert_eq!(job.committed("parquet"), Vec::from_iter((1..=ROWS).filter(|n| *n < 3 || n % 3 == 0)));
}

#[test]
fn watched_folder_is_read_once_across_a_kill() {
    let job = Job::local();
    let script = format!(
        "CREATE TABLE inbox (n BIGINT)
         WITH ('connector' = 'filesystem', 'path' = 'inbox', 'format' = 'csv', 'source.monitor-interval' = '10 ms');
         {} INSERT INTO output SELECT n, 0 FROM inbox;",
        job.output_table("csv")
    );
    let deliver = |n: u64| {
        job.folder.write("inbox/.draft", n.to_string());
        fs::rename(job.folder.path("inbox/.draft"), job.folder.path(&format!("inbox/{n}"))).unwrap();
    };
    let await_rows = |rows: u64| {
        assert!(eventually(|| job.committed("csv").contains(&rows)));
        assert_eq!(job.committed("csv"), Vec::from_iter(1..=rows));
    };
    deliver(1);
    let first = job.start_script(&script, "2");
    await_rows(1);
    deliver(2);
    await_rows(2);
    drop(first);

    fs::remove_file(job.folder.path("inbox/1")).unwrap();
    deliver(3);
    let _second = job.start_script(&script, "3");
    await_rows(3);
}

#[test]
fn failed_overwrite_leaves_the_old_data_whole() {
    let job = Job::local();
    job.folder.write("work/output/k=0/old", "1\n");
    job.folder.write("input", "2\n".repeat(50_000) + "three\n");
    let script = format!(
        "SET 'execution.runtime-mode' = 'batch';
         CREATE TABLE input (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'input', 'format' = 'csv');
         {} INSERT OVERWRITE output SELECT n, 0 FROM input;",
        job.output_table("csv")
    );
    let run = job.start(&["sql", "-e", &script]).wait();
    assert!(run.status == Some(1) && run.stderr.contains("three"), "{run:?}");
    assert_eq!(job.committed("csv"), [1]);
    assert_eq!(fs::read_dir(job.folder.path("work/output")).unwrap().count(), 1);
}

#[test]
fn a_folder_without_a_table_has_its_partition_columns_and_is_pruned_by_them() {
    let folder = Folder::new();
    folder.write("in/dt=2024-03-05/h=9/a.csv", "n\n1\n");
    folder.write("in/dt=2024-03-05/h=10/a.csv", "n\n2\n");
    // Reading this value as the type that is given would fail.
    folder.write("in/dt=2024-03-06/h=9/a.csv", "n\nthree\n");
    let query =
        "SELECT * FROM 'in' /*+ OPTIONS('type.n' = 'BIGINT') */ WHERE dt < DATE '2024-03-06' ORDER BY h";
    let run = folder.run(&["sql", "--format", "csv", "-e", query]);
    assert_eq!(run.stdout, "n,dt,h\n1,2024-03-05,9\n2,2024-03-05,10\n", "{run:?}");
}

#[test]
fn a_doubtful_column_is_refused_only_to_a_query_that_uses_it() {
    let folder = Folder::new();
    folder.write("a.csv", "n,share,sold,paid\n1,5%,3/5/24,9\n2,12%,4/5/24,open\n4,7%,5/5/24,10\n");
    folder.write("a.json", "{\"n\":3,\"a\":{\"v\":\"Q1 2024\"}}\n{\"n\":4}\n");
    folder.write("in/month=Mar 2024/a.csv", "n\n7\n");
    folder.write("note.csv", "id,n\n1,3\n2,4\n3,1\nas of Monday,\n");
    for mode in ["batch", "streaming"] {
        let mode = format!("-Dexecution.runtime-mode={mode}");
        let run = |query: &str| folder.run(&["sql", "--format", "csv", &mode, "-e", query]);
        for table in ["'a.csv'", "(SELECT * FROM 'a.csv')", "'a.json'", "'in'"] {
            let run = run(&format!("SELECT SUM(n) FROM {table}"));
            assert!(run.status == Some(0) && run.stdout.ends_with("7\n"), "{run:?}");
        }
        for (query, remedy) in [
            ("SELECT * FROM 'a.csv'", "'type.share'"),
            ("SELECT SUM(share) FROM 'a.csv'", "'type.share'"),
            ("SELECT MAX(c) FROM (SELECT * FROM 'a.csv') t(a, b, c, d)", "'csv.date-order'"),
            ("SELECT n FROM 'a.csv' WHERE paid > '9'", "'type.paid'"),
            ("SELECT t.a.v FROM 'a.json' t", "'type.a.v'"),
            ("SELECT * FROM 'in'", "'type.month'"),
            ("SELECT COUNT(*) FROM 'note.csv'", "'as of Monday'"),
        ] {
            let run = run(query);
            assert!(run.status == Some(1) && run.stderr.contains(remedy), "{query}: {run:?}");
        }
    }
}

#[test]
fn a_partition_key_may_start_like_a_hidden_name() {
    let script = "CREATE TABLE t (v INT, _dt STRING) PARTITIONED BY (_dt)
        WITH ('connector' = 'filesystem', 'path' = 'p', 'format' = 'csv');
        INSERT INTO t VALUES (1, 'a'); SELECT * FROM t";
    assert_eq!(Folder::new().run(&["sql", "--format", "csv", "-e", script]).stdout, "v,_dt\n1,a\n");
}
