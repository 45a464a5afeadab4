//! Batch queries on a cluster.

use std::fs;

use crate::conformance::{check_cases, entries, final_rows, succeeded};
use crate::support::{Folder, Running, eventually, free_address};

struct Cluster<'a> {
    folder: &'a Folder,
    hosts: Vec<String>,
    workers: &'a str,
    script: &'a str,
}

impl<'a> Cluster<'a> {
    fn new(folder: &'a Folder, processes: usize, workers: &'a str, script: &'a str) -> Self {
        Self { folder, hosts: (0..processes).map(|_| free_address()).collect(), workers, script }
    }

    fn start(&self, process: usize) -> Running {
        let (hosts, process) = (self.hosts.join(","), process.to_string());
        let args = ["run", "-p", self.workers, "--hosts", &hosts, "--process", &process, self.script];
        Running::of(self.folder.command(&args).env("FLOTT_CLUSTER_TOKEN", "a token for this test"))
    }

    /// What all processes print.
    fn run(&self) -> Result<String, String> {
        let processes: Vec<_> = (0..self.hosts.len()).map(|process| self.start(process)).collect();
        processes.into_iter().map(|process| succeeded(process.wait())).collect()
    }
}

fn numbers(rows: u32, rate: u32) -> String {
    format!(
        "SET 'execution.runtime-mode' = 'batch';
         CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '{rate}',
           'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{rows}');\n"
    )
}

#[test]
fn every_batch_case_gives_flinks_answer() {
    check_cases(|case, folder| {
        if !case.is_batch()
            || case.directive("error").is_some()
            || !case.path.parent().unwrap().ends_with("batch")
        {
            return Ok(());
        }
        case.check_rows(&Cluster::new(folder, 2, "3", case.path.to_str().unwrap()).run()?)
    });
}

#[test]
fn many_rows_cross_between_processes_that_are_short_of_memory() {
    const ROWS: u64 = 200_000;
    let queries = [
        ("SELECT COUNT(*) FROM numbers a FULL JOIN numbers b ON a.n = b.n + 10", ROWS + 10),
        (
            "SELECT SUM(c) FROM (SELECT COUNT(*) AS c FROM numbers GROUP BY LPAD(CAST(MOD(n, 50000) AS STRING), 20, 'x'))",
            ROWS,
        ),
        ("SELECT COUNT(*) FROM numbers WHERE n NOT IN (SELECT 2 * n FROM numbers)", ROWS / 2),
        (
            "SELECT SUM(a.n) FROM numbers a JOIN (SELECT n FROM numbers WHERE MOD(n, 50000) = 0) b ON a.n = b.n",
            500_000,
        ),
        (
            "SELECT SUM(d) FROM (SELECT LEAD(n) OVER (PARTITION BY MOD(n, 100) ORDER BY n) - n AS d FROM numbers)",
            100 * (ROWS - 100),
        ),
        ("SELECT SUM(n) FROM (SELECT n FROM numbers ORDER BY n OFFSET 199998 ROWS)", 2 * ROWS - 1),
        ("SELECT COUNT(*) FROM (SELECT * FROM numbers a, numbers b LIMIT 7)", 7),
        (
            "WITH v AS (SELECT UUID() AS x FROM numbers WHERE n <= 999) SELECT COUNT(*) FROM v a JOIN v b USING (x)",
            999,
        ),
        // Each process has a clock of its own.
        ("SELECT COUNT(DISTINCT TIMESTAMPADD(DAY, CAST(n - n AS INT), CURRENT_TIMESTAMP)) FROM numbers", 1),
    ];
    let inserts = queries
        .iter()
        .zip(0..)
        .map(|((query, _), position)| format!("INSERT INTO shown SELECT {position}, * FROM ({query});\n"));
    let folder = Folder::new();
    let script = "SET 'flott.batch.memory-limit' = '8 mb'; CREATE TABLE shown (query INT, n BIGINT) WITH ('connector' = 'print');";
    folder.write("job.sql", numbers(ROWS as u32, u32::MAX) + script + &inserts.collect::<String>());
    let expected: Vec<_> =
        queries.iter().zip(0..).map(|((_, rows), position)| format!("[{position}, {rows}]")).collect();
    assert_eq!(final_rows(&Cluster::new(&folder, 3, "4", "job.sql").run().unwrap(), None).unwrap(), expected);
}

#[test]
fn explain_analyze_counts_the_rows_of_all_processes() {
    let folder = Folder::new();
    folder.write("job.sql", numbers(5000, 5000) + "EXPLAIN ANALYZE SELECT n FROM numbers WHERE n > 1000");
    for (processes, workers) in [(2, "2"), (3, "2")] {
        let printed = Cluster::new(&folder, processes, workers, "job.sql").run().unwrap();
        assert!(
            [", rows: 5000,", ", rows: 4000,"].iter().all(|rows| printed.matches(rows).count() == 1),
            "{printed}"
        );
    }
}

#[test]
fn a_failure_in_any_process_fails_all_with_its_own_words() {
    let folder = Folder::new();
    for row in [76, 77] {
        folder.write(
            "job.sql",
            numbers(100, 100) + &format!("SELECT SUM(CAST(IF(n = {row}, 'seven', '1') AS INT)) FROM numbers"),
        );
        let cluster = Cluster::new(&folder, 2, "2", "job.sql");
        for run in [0, 1].map(|process| cluster.start(process)).map(Running::wait) {
            assert!(run.status == Some(1) && run.stderr.contains("'seven'"), "{run:?}");
        }
    }
}

#[test]
fn a_lost_process_makes_the_query_start_again_and_nothing_is_committed_twice() {
    for lost in [0, 1] {
        let folder = Folder::new();
        let insert = "SET 'execution.checkpointing.dir' = 'checkpoints';
            CREATE TABLE copied (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
            INSERT INTO copied SELECT n FROM numbers JOIN (VALUES (0), (1)) AS t(m) ON MOD(n, 3) = m";
        folder.write("job.sql", numbers(90_000, 30_000) + insert);
        let cluster = Cluster::new(&folder, 2, "2", "job.sql");
        let mut processes = vec![cluster.start(0), cluster.start(1)];
        assert!(
            eventually(|| fs::read_dir(folder.path("out")).is_ok_and(|mut files| files.next().is_some()))
        );
        drop(processes.remove(lost));
        processes.push(cluster.start(lost));
        processes.into_iter().for_each(|process| drop(succeeded(process.wait()).unwrap()));
        let texts: String =
            entries(&folder.path("out")).map(|file| fs::read_to_string(file).unwrap()).collect();
        let mut rows: Vec<u32> = texts.lines().map(|line| line.parse().unwrap()).collect();
        rows.sort_unstable();
        assert!(rows.into_iter().eq((1..=90_000).filter(|n| n % 3 < 2)), "after process {lost} was lost");
    }
}
