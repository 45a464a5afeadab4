//! Patterns and lists of files, `COPY`, and a table's partitions.

use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

use crate::support::Folder;

#[track_caller]
fn check(folder: &Folder, script: &str, expected: &[&str]) {
    let run = folder.run(&["sql", "--format", "csv", "-e", script]);
    assert_eq!(run.status, Some(0), "{script}: {}", run.stderr);
    let lines = Vec::from_iter(run.stdout.lines());
    assert_eq!(lines[lines.len().saturating_sub(expected.len() + 1) + 1..], *expected, "{script}");
}

#[track_caller]
fn check_fails(folder: &Folder, script: &str, words: &str) {
    let run = folder.run(&["sql", "-e", script]);
    assert!(run.status == Some(1) && run.stderr.contains(words), "{script}: {}", run.stderr);
}

#[test]
fn patterns_and_lists_read_each_file_that_they_match_once() {
    let folder = Folder::new();
    let names = [
        "a.csv",
        "b.csv",
        "[x].csv",
        ".hidden.csv",
        "logs/day=1/c.csv",
        "logs/day=2/deep/d.csv",
        "logs/_tmp/e.csv",
    ];
    names.iter().zip(0..).for_each(|(name, power)| folder.write(name, format!("n\n{}\n", 1 << power)));
    folder.write("logs/day=1/notes.json", "{\"n\": 1000}\n");
    let absolute = format!("['{}', 'logs/../b.csv']", folder.path("a.csv").display());
    for (paths, sum) in [
        ("'*.csv'", 7),
        ("'[ab].cs?'", 3),
        ("'[x].csv'", 4),
        ("['[x].csv', 'a.csv', '?.csv']", 7),
        ("'logs/*/*.csv'", 16),
        ("'**/*.csv'", 55),
        ("'logs/*2'", 32),
        (&absolute, 3),
    ] {
        check(&folder, &format!("SELECT SUM(n) FROM {paths}"), &[&sum.to_string()]);
    }
    check(&folder, "SELECT n FROM 'logs/**/*.csv' WHERE `day` = 2", &["32"]);
    symlink("day=2", folder.path("logs/current")).unwrap();
    check(&folder, "SELECT n, `day` FROM 'logs/**/*.csv' ORDER BY n", &["16,1", "32,2"]);
    check(&folder, "SELECT SUM(n) FROM 'logs/**/*.csv'", &["48"]);
    check(&folder, "DESCRIBE ['a.csv', 'b.csv']", &["n,BIGINT,TRUE,,,"]);
    check_fails(&folder, "SELECT * FROM ['a.csv', 'gone*.csv']", "no file matches");
    check_fails(&folder, "SELECT * FROM 'logs/day=1/*'", "its format is not that of");
    check_fails(&folder, "SELECT * FROM '[.csv'", "is no pattern");
}

#[test]
fn a_copy_in_each_format_reads_back_the_same() {
    let folder = Folder::new();
    let rows = "(VALUES (1, 'a,\"b\"', 1.5E0, DATE '2024-02-29', TIMESTAMP '2024-03-31 02:30:00.123'), (2, 'é', NULL, NULL, NULL))
        AS t(n, text, x, d, ts)";
    for name in ["out/t.csv", "t.tsv", "t.json", "t.parquet", "t.avro"] {
        let differing = format!(
            "SELECT n, text, x, d, CAST(ts AS TIMESTAMP(3)) FROM '{name}' EXCEPT SELECT * FROM {rows}"
        );
        let script = format!(
            "COPY (SELECT * FROM {rows}) TO '{name}'; SELECT (SELECT COUNT(*) FROM '{name}'), COUNT(*) FROM ({differing})"
        );
        let run = crate::support::Running::of(
            folder.command(&["sql", "--format", "csv", "-e", &script]).env("TZ", "Europe/Paris"),
        )
        .wait();
        assert!(
            run.stdout.starts_with("rows affected\n2\n") && run.stdout.ends_with("\n2,0\n"),
            "{name}: {run:?}"
        );
    }
    let read = |name| fs::read_to_string(folder.path(name)).unwrap();
    check(&folder, "COPY (SELECT n, n FROM 't.json' AS t(n, a, b, c, d) WHERE n > 5) TO 'none.csv'", &["0"]);
    assert_eq!(read("none.csv"), "n,n0\n");
    let updating = "SET 'execution.runtime-mode' = 'streaming';
        COPY (SELECT COUNT(*), 'x' FROM 't.json') TO 'count.txt' (FORMAT csv, HEADER false, DELIMITER ';')";
    check(&folder, updating, &["1"]);
    assert_eq!(read("count.txt"), "2;x\n");
}

#[test]
fn a_copy_to_csv_keeps_rows_that_look_empty_or_like_the_header() {
    let folder = Folder::new();
    for (rows, text, count) in [
        ("(NULL), (''), ('x'), (NULL)) AS t(a)", "a\n\n\"\"\nx\n\n", "4"),
        ("(1), (NULL), (2)) AS t(a)", "a\n1\n\n2\n", "3"),
        (
            "(NULL, NULL), ('', ''), ('a', 'b$'), ('x', '')) AS t(a, b)",
            "a,b\n\"\",\n\"\",\"\"\na,\"b$\"\nx,\"\"\n",
            "4",
        ),
        ("('a', 'b'), ('x', NULL)) AS t(a, b)", "a,b\n\"a\",b\nx,\n", "2"),
    ] {
        check(
            &folder,
            &format!("COPY (SELECT * FROM (VALUES {rows}) TO 't.csv'; SELECT COUNT(*) FROM 't.csv'"),
            &[count],
        );
        assert_eq!(fs::read_to_string(folder.path("t.csv")).unwrap(), text);
    }
}

#[test]
fn a_copy_to_parquet_keeps_the_types_of_timestamps() {
    let folder = Folder::new();
    let copy = "SET 'table.local-time-zone' = 'Asia/Tokyo';
        COPY (SELECT TO_TIMESTAMP_LTZ(1500, 3) AS a, TIMESTAMP '9999-12-31 23:59:59.999999' AS b,
                     TIMESTAMP '2024-01-01 00:00:00.123456789' AS c) TO 't.parquet';";
    let values = "1970-01-01 09:00:01.500,9999-12-31 23:59:59.999999,2024-01-01 00:00:00.123456789";
    check(&folder, &format!("{copy} SELECT CAST(a AS STRING), b, c FROM 't.parquet'"), &[values]);
    let types = "SELECT TYPEOF(a), TYPEOF(b), TYPEOF(c) FROM 't.parquet'";
    check(&folder, types, &["TIMESTAMP_LTZ(3),TIMESTAMP(6),TIMESTAMP(9)"]);
}

#[test]
fn a_copy_keeps_permissions_and_links_and_replaces_only_a_file() {
    let folder = Folder::new();
    folder.write("real/old.csv", "old\n");
    fs::set_permissions(folder.path("real/old.csv"), fs::Permissions::from_mode(0o440)).unwrap();
    for name in ["old.csv", "new.csv"] {
        symlink(format!("real/{name}"), folder.path(name)).unwrap();
        check(&folder, &format!("COPY (SELECT 1 AS n) TO '{name}'"), &["1"]);
        assert!(folder.path(name).is_symlink());
        assert_eq!(fs::read_to_string(folder.path(name)).unwrap(), "n\n1\n");
    }
    assert_eq!(fs::metadata(folder.path("old.csv")).unwrap().permissions().mode() & 0o777, 0o440);
    assert!(std::process::Command::new("mkfifo").arg(folder.path("pipe.csv")).status().unwrap().success());
    check_fails(&folder, "COPY (SELECT 1) TO 'pipe.csv'", "a pipe or a device");
    assert!(fs::metadata(folder.path("pipe.csv")).unwrap().file_type().is_fifo());
    check_fails(&folder, "COPY (SELECT 1 / (n - 1) FROM 'old.csv') TO 'real' (FORMAT csv)", "is a folder");
}

#[test]
fn a_copy_that_fails_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("in/t.csv", "n\n1\n0\n");
    check_fails(&folder, "COPY (SELECT 1 / n FROM 'in/t.csv') TO 'in/t.csv'", "zero");
    check_fails(&folder, "COPY 'in/t.csv' TO 'in/t.dat'", "does not tell its format");
    check_fails(&folder, "COPY 'in/t.csv' TO 'in/t.csv.gz'", "compressed");
    check_fails(&folder, "COPY 'in/t.csv' TO 'in/t.json' WITH ('heder' = 'true')", "heder");
    check_fails(
        &folder,
        "CREATE TABLE t (n INT) WITH ('connector' = 'datagen'); COPY t TO 'in/t.csv'",
        "endless",
    );
    assert_eq!(fs::read_dir(folder.path("in")).unwrap().count(), 1);
    check(
        &folder,
        "COPY (SELECT n + 1 AS n FROM 'in/t.csv') TO 'in/t.csv'; SELECT SUM(n) FROM 'in/t.csv'",
        &["3"],
    );
}

#[test]
fn variants_keep_their_values_in_parquet_at_any_depth() {
    let folder = Folder::new();
    let deep = format!("{}1{}", "[".repeat(1000), "]".repeat(1000));
    let script = format!(
        r#"CREATE VIEW v AS SELECT PARSE_JSON(text) AS v FROM (VALUES '{{"b":[1.5,null],"a":"x"}}', 'null', '{deep}', NULL) AS t(text);
           COPY (SELECT v, ARRAY[v] AS list, ROW(v, 1) AS pair FROM v) TO 'v.parquet';
           SELECT COUNT(*), COUNT(f.v) FROM 'v.parquet' AS f JOIN v ON f.v IS NOT DISTINCT FROM v.v
           WHERE list[1] IS NOT DISTINCT FROM v.v AND pair.`EXPR$0` IS NOT DISTINCT FROM v.v"#
    );
    check(&folder, &script, &["4,3"]);
    check_fails(&folder, &format!("SELECT PARSE_JSON('[{deep}]')"), "1000 deep");
    check_fails(&folder, "SELECT v['a'] FROM 'v.parquet'", "is no object");
    check_fails(&folder, "COPY 'v.parquet' TO 'v.csv'", "JSON_STRING");
}

#[test]
fn partitions_are_those_of_the_folders_and_of_the_catalog() {
    let folder = Folder::new();
    ["t/a=1/b=x%2Fy/f", "t/a=1/b=x%2Fy/g", "t/a=2/b=z/f"].iter().for_each(|name| folder.write(name, "1\n"));
    let table = "CREATE TABLE t (n INT, a INT, b STRING) PARTITIONED BY (a, b) WITH ('connector' = 'filesystem', 'path' = 't', 'format' = 'csv');
        ALTER TABLE t ADD PARTITION (b = 'new', a = 2) PARTITION (a = -3, b = 'gone');
        ALTER TABLE t DROP IF EXISTS PARTITION (a = -3, b = 'gone'), PARTITION (a = 2, b = 'z');";
    check(&folder, &format!("{table} SHOW PARTITIONS t"), &["a=1/b=x/y", "a=2/b=new", "a=2/b=z"]);
    check(&folder, &format!("{table} SHOW PARTITIONS t PARTITION (a = 1)"), &["a=1/b=x/y"]);
    check_fails(
        &folder,
        &format!("{table} ALTER TABLE t ADD PARTITION (a = 2, b = 'new')"),
        "exists already",
    );
    check_fails(
        &folder,
        &format!("{table} ALTER TABLE t DROP PARTITION (a = 2, b = 'z')"),
        "removes no files",
    );
    check_fails(&folder, &format!("{table} SHOW PARTITIONS t PARTITION (n = 1)"), "not partitioned by `n`");
    check_fails(&folder, &format!("{table} TRUNCATE TABLE t"), "not supported by the connector 'filesystem'");
}
