//! `flott sql`'s scripts, variables in options, and help.

use crate::support::{Folder, Running};

const TABLE: &str = "CREATE TABLE t (s STRING) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = ";

#[test]
fn init_runs_before_the_script_and_errors_name_their_file() {
    let folder = Folder::new();
    folder.write("init.sql", "CREATE VIEW v (n) AS VALUES (2), (3);");
    folder.write("sum.sql", "SELECT SUM(n) AS total FROM v;");
    let outcome = folder.run(&["sql", "-i", "init.sql", "-f", "sum.sql", "--format", "csv"]);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(0), "total\n5\n"), "{outcome:?}");
    let outcome = folder.run(&["sql", "-i", "sum.sql", "-e", "SELECT 1"]);
    assert!(
        outcome.status == Some(1) && outcome.stdout.is_empty() && outcome.stderr.contains("sum.sql, line 1"),
        "{outcome:?}"
    );
}

#[test]
fn an_option_reads_the_environment_and_shows_only_the_name() {
    let folder = Folder::new();
    for (name, text) in
        [("hidden-1.csv", "read\n"), ("${NAME}.csv", "escaped\n"), ("${a:b}.csv", "not ours\n")]
    {
        folder.write(name, text);
    }
    let run = |path: &str, statements: &str| {
        let script = format!("{TABLE}'{path}'); {statements}");
        Running::of(
            folder.command(&["sql", "--format", "csv", "-e", &script]).env("NAME", "hidden").env("N", "1"),
        )
        .wait()
    };
    assert_eq!(run("${NAME}-${N}.csv", "SELECT * FROM t").stdout, "s\nread\n");
    assert_eq!(run("none", "SELECT * FROM t /*+ OPTIONS('path' = '${NAME}-1.csv') */").stdout, "s\nread\n");
    assert_eq!(run("$${NAME}.csv", "SELECT * FROM t").stdout, "s\nescaped\n");
    assert_eq!(run("${a:b}.csv", "SELECT * FROM t").stdout, "s\nnot ours\n");
    let shown = run("${NAME}-1.csv", "SHOW CREATE TABLE t; EXPLAIN SELECT * FROM t").stdout;
    assert!(shown.contains("${NAME}") && !shown.contains("hidden"), "{shown}");
    let unset = run("${FLOTT_TEST_UNSET}", "SELECT * FROM t");
    assert!(
        unset.stderr.contains("'path' reads the environment variable FLOTT_TEST_UNSET, which is not set"),
        "{unset:?}"
    );
}

#[test]
fn every_command_has_examples_and_completions() {
    let folder = Folder::new();
    let (help, script) = (folder.run(&["--help"]).stdout, folder.run(&["completions", "bash"]).stdout);
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = listed.filter(|command| *command != "help").collect();
    assert!(commands.contains(&"run"), "{help}");
    for command in commands {
        let help = folder.run(&[command, "--help"]).stdout;
        assert!(help.contains(&format!("Examples:\n  flott {command}")), "{help}");
        assert!(script.contains(&format!("flott,{command})")), "{command}");
    }
}

#[test]
fn flinks_config_yaml_gives_settings_and_a_secret_comes_from_a_file() {
    let folder = Folder::new();
    folder.write("zone", "Asia/Tokyo\n");
    let run = |config: &str| {
        folder.write("config.yaml", config);
        let args =
            ["sql", "--config", "config.yaml", "-Dparallelism.default=3", "--format", "csv", "-e", "SET"];
        Running::of(folder.command(&args).env("ZONE_FILE", "zone")).wait()
    };
    let outcome = run(
        "\u{feff}# Nested, and whole.\r\nexecution:\r\n  checkpointing:\r\n    interval: 10 s\r\n  target:\r\n\
        parallelism.default: 1\r\ntable.local-time-zone: ${ZONE}\r\nio.tmp.dirs: [a, b]\r\npipeline: {object-reuse: true}\r\n",
    );
    let expected = "key,value\nexecution.checkpointing.interval,10 s\nexecution.runtime-mode,automatic\nio.tmp.dirs,\"a,b\"\n\
        parallelism.default,3\npipeline.object-reuse,true\ntable.local-time-zone,Asia/Tokyo\n";
    assert_eq!(outcome.stdout, expected, "{outcome:?}");
    for (config, words) in
        [("a: [", "config.yaml"), ("parallelism.default=2", "key: value"), ("s3.secret-key: ${NONE}", "NONE")]
    {
        let outcome = run(config);
        assert!(outcome.status == Some(1) && outcome.stderr.contains(words), "{outcome:?}");
    }
}
