//! flott's own client, and Flink's.

use std::env::var;
use std::path::Path;

use super::*;
use crate::support::Outcome;

const TOKEN: &str = "a long secret";

#[test]
fn a_script_gives_the_same_output_with_and_without_an_endpoint() {
    let script = format!(
        "SET 'table.local-time-zone' = 'Asia/Tokyo';\n{};
         BEGIN STATEMENT SET; INSERT INTO t VALUES (1, 'a;'); INSERT INTO t VALUES (2, CAST(NULL AS STRING)); END;
         SELECT * FROM t ORDER BY n; SHOW CREATE TABLE t; DESCRIBE t; SELECT * FROM t WHERE n > 5;
         SELECT 1.10, 12345678901234567890.12, CAST('NaN' AS DOUBLE), CAST(0.1 AS FLOAT), x'00ff', TIME '12:30:05.25', DATE '0001-01-01',
           TO_TIMESTAMP_LTZ(1500, 3), ARRAY[TIMESTAMP '2024-02-29 12:00:00.123456'], MAP['k', ROW(TRUE)], INTERVAL '2' DAY;
         SET 'execution.runtime-mode' = 'streaming'; SELECT COUNT(*) FROM (VALUES 1) AS v(x)",
        files("t", "n INT, s STRING")
    );
    for format in ["table", "json", "csv"] {
        let (folder, elsewhere) = (Folder::new(), Folder::new());
        let gateway = Gateway::start(&folder, &[]);
        let run =
            |more: &[&str]| elsewhere.run(&[&["sql", "--format", format, "-e", &script], more].concat());
        let (local, remote) = (run(&[]), run(&["--endpoint", &gateway.url]));
        assert_eq!((local.status, remote.status), (Some(0), Some(0)), "{local:?} {remote:?}");
        assert_eq!(remote.stdout, local.stdout);
    }
}

#[test]
fn the_client_points_at_an_error_in_its_script_and_cancels_at_a_signal() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    folder.write("job.sql", "SELECT 1;\nSELECT 2; SELECT nope; SELECT 3;");
    let failed = folder.run(&["sql", "--endpoint", &gateway.url, "-f", "job.sql", "--format", "csv"]);
    assert!(
        failed.status == Some(1)
            && failed.stderr.contains("job.sql, line 2, column 18")
            && !failed.stdout.contains('3'),
        "{failed:?}"
    );
    let endless = folder.start(&[
        "sql",
        "--endpoint",
        &gateway.url,
        "--format",
        "csv",
        "-e",
        &format!("{ENDLESS}; TABLE numbers"),
    ]);
    assert!(eventually(|| endless.stdout().lines().count() > 10));
    crate::support::signal(&endless, rustix::process::Signal::INT);
    assert!(endless.wait().stderr.contains("cancelled"));
    assert!(!gateway.session().rows("SHOW JOBS").concat().contains("RUNNING"));
    let url = gateway.url.clone();
    drop(gateway);
    assert!(
        folder
            .run(&["sql", "--endpoint", &url, "-e", "SELECT 1"])
            .stderr
            .contains("cannot reach the gateway")
    );
}

/// Runs one of Flink's clients against a gateway that asks for a token.
fn with_token(folder: &Folder, client: impl FnOnce(&str) -> Command) -> Outcome {
    let gateway = Gateway::of(Gateway::command(folder, &[]).env("FLOTT_WEB_TOKEN", TOKEN));
    let mut command = client(gateway.url.trim_start_matches("http://"));
    command
        .current_dir(folder.path(""))
        .env("FLINK_REST_CLIENT_HEADERS", format!("Authorization:Bearer {TOKEN}"));
    Running::of(command.env("TZ", "UTC")).wait()
}

#[test]
#[ignore = "needs Flink's clients: run it under `cargo xtask services`"]
fn flinks_jdbc_driver_defines_inserts_and_reads() {
    let folder = Folder::new();
    let outcome = with_token(&folder, |address| {
        let mut java = Command::new("java");
        java.args(["-XX:TieredStopAtLevel=1", "-cp", &var("FLINK_CLIENTS_CLASS_PATH").unwrap()]);
        java.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/gateway/JdbcClient.java"));
        java.arg(format!("jdbc:flink://{address}?table.dml-sync=true&execution.runtime-mode=batch"));
        java.args([
            &sequence("numbers", 12_000, 1_000_000),
            &files("t", "n BIGINT"),
            "INSERT INTO t SELECT * FROM numbers",
        ]);
        java.args([
            "SELECT 'é', TRUE, 1234567890123456789.01, 2.5e0, CAST(NULL AS INT), MAP['k', 1]",
            "SELECT nope",
            "SELECT n FROM t ORDER BY n",
        ]);
        java.env("LC_ALL", "C.UTF-8");
        java
    });
    let lines: Vec<_> = outcome.stdout.lines().collect();
    assert!(
        outcome.status == Some(0) && lines.len() == 4 + 12_000,
        "{} {}",
        lines[..lines.len().min(5)].join("\n"),
        outcome.stderr
    );
    assert_eq!([lines[0], lines[2]], ["default_catalog", "é|true|1234567890123456789.01|2.5|null|{k=1}"]);
    assert!(
        lines[1].len() == 32 && lines[3].starts_with("failed") && lines[3].contains("nope"),
        "{:?}",
        &lines[..4]
    );
    assert!(lines[4..].iter().zip(1..).all(|(line, n)| *line == n.to_string()));
}

#[test]
#[ignore = "needs Flink's clients: run it under `cargo xtask services`"]
fn flinks_sql_client_runs_an_init_file_and_a_script() {
    let (folder, home) = (Folder::new(), var("FLINK_HOME").unwrap());
    let jars = var("FLINK_CLIENTS_CLASS_PATH")
        .unwrap()
        .rsplit(':')
        .next()
        .unwrap()
        .replace('*', "flink-sql-gateway-2.3.0.jar");
    folder.write(
        "init.sql",
        format!("SET 'sql-client.execution.result-mode' = 'tableau';\n{};", files("t", "n INT")),
    );
    folder.write(
        "job.sql",
        "SET 'table.dml-sync' = 'true';\nEXECUTE STATEMENT SET BEGIN\nINSERT INTO t VALUES (20);\nINSERT INTO t VALUES (22);\nEND;
         SHOW JOBS;\nSELECT SUM(n) AS total FROM t;\nSELECT nope;\n",
    );
    std::fs::create_dir(folder.path("opt")).unwrap();
    for jar in [jars, format!("{home}/opt/flink-sql-client-2.3.0.jar")] {
        std::os::unix::fs::symlink(&jar, folder.path("opt").join(Path::new(&jar).file_name().unwrap()))
            .unwrap();
    }
    let outcome = with_token(&folder, |address| {
        let mut client = Command::new("bash");
        client.arg(format!("{home}/bin/sql-client.sh")).args([
            "gateway",
            "--endpoint",
            address,
            "-i",
            "init.sql",
            "-f",
            "job.sql",
        ]);
        client
            .env("FLINK_OPT_DIR", folder.path("opt"))
            .env("FLINK_LOG_DIR", folder.path(""))
            .env("HOME", folder.path(""));
        client.args(["--history", "history"]);
        client
    });
    let shown =
        regex::Regex::new(r"(?s)\| FINISHED \|.*\| \+[IU] \| +42 \|.*line \d, column 8: [^\n]*nope").unwrap();
    assert!(shown.is_match(&outcome.stdout), "{}\n{}", outcome.stdout, outcome.stderr);
}

#[test]
#[ignore = "needs dbt: run it under `cargo xtask services`"]
fn dbt_deploys_a_model_and_upgrades_it_from_a_savepoint() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &["--state", "state", "-Dexecution.checkpointing.interval=100ms"]);
    let port = gateway.url.rsplit(':').next().unwrap();
    folder.write(
        ".dbt/profiles.yml",
        format!(
            "config: {{send_anonymous_usage_stats: false}}
shop: {{target: dev, outputs: {{dev: {{type: flink, host: 127.0.0.1, port: {port}, session_name: dbt,
  database: default_catalog, schema: default_database}}}}}}"
        ),
    );
    folder.write("dbt_project.yml", "{name: shop, version: '1.0', config-version: 2, profile: shop}");
    folder.write(
        "models/sources.yml",
        "{version: 2, sources: [{name: generated, tables: [{name: numbers, columns: [{name: n, data_type: BIGINT}],
           config: {type: streaming, connector_properties: {connector: datagen, rows-per-second: 100, fields.n.kind: sequence,
             fields.n.start: 1, fields.n.end: 1000000}}}]}]}",
    );
    for factor in [1, -1] {
        folder.write(
            "models/scaled.sql",
            format!(
                "{{{{ config(materialized='table', type='streaming', upgrade_mode='savepoint', execution_config={{'pipeline.name': 'scaled'}},
                    connector_properties={{'connector': 'filesystem', 'format': 'csv', 'path': 'scaled'}}) }}}}
                 SELECT n * {factor} AS n FROM {{{{ source('generated', 'numbers') }}}}"
            ),
        );
        let mut dbt = Command::new(var("DBT").unwrap());
        dbt.arg("run").current_dir(folder.path("")).env("HOME", folder.path("")).env("DO_NOT_TRACK", "1");
        let outcome = Running::of(&mut dbt).wait();
        assert_eq!(outcome.status, Some(0), "{}\n{}", outcome.stdout, outcome.stderr);
        let query = format!(
            "SELECT COUNT(*) FILTER (WHERE n * {factor} > 0) > 0, COUNT(*) = COUNT(DISTINCT ABS(n)) FROM scaled"
        );
        gateway.session().await_rows(&query, &["TRUE|TRUE"]);
    }
    assert_eq!(
        gateway.session().rows("SHOW JOBS").iter().filter(|job| job.contains("|scaled|RUNNING|")).count(),
        1
    );
}
