//! What Flink does not run, or not with so much state. The expected values are worked out here.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;

use super::{Language, assert_fails, compile, install, root, rows, sql};
use crate::conformance::{AMPLE_MEMORY, NO_MEMORY, final_rows, succeeded};
use crate::support::Folder;

/// With the system's Python, which has no PyFlink.
fn plain(query: &str) -> String {
    let names =
        "wrap words count_down centre across moment clock half due wrong exhausted bare missing".split(' ');
    let declared = names.map(|name| format!("CREATE FUNCTION {name} AS 'plain.{name}' LANGUAGE PYTHON;"));
    format!("SET 'python.files' = 'data/plain.py'; {} {query}", String::from_iter(declared))
}

#[test]
#[ignore = "needs Python: run it under `cargo xtask services`"]
fn a_plain_python_function_has_the_types_of_its_annotations() {
    let folder = Folder::new();
    install(&folder);
    let check =
        |query: &str, expected: &[&str]| assert_eq!(rows(&folder, &plain(query)), expected, "{query}");
    check(
        "SELECT wrap('é'), wrap('a', '['), wrap('a', after => NULL), wrap(NULL) IS NULL",
        &["<é>,[a>,<aNone,TRUE"],
    );
    check("SELECT wrap(text => 'a', before => 'x'), wrap(text => 'a', after => 'x')", &["xa>,<ax"]);
    check("SELECT size, text FROM TABLE(words('to be  or'))", &["2,to", "2,be", "2,or"]);
    check(
        "SELECT SUM(n) FROM (VALUES (3), (NULL), (0)) AS t(top), LATERAL TABLE(count_down(top)) AS c(n)",
        &["6"],
    );
    check("SELECT centre(ARRAY[ROW(0, 1), ROW(3, 2)]).x", &["1.5"]);
    check("SELECT due(DATE '2024-02-01', 1.5)[DATE '2024-03-02']", &["1.50 €"]);
    let turned = "CAST(ROW(1, 2) AS ROW<y INT, x INT>)";
    check(
        &format!("SELECT across({turned}), centre(ARRAY[{turned}]).x, across(ROW(1, 2))"),
        &["2.0,2.0,1.0"],
    );
    check(
        "SET 'table.local-time-zone' = 'Asia/Tokyo';
         SELECT HOUR(moment('2024-01-01T10:00+02:00')), HOUR(moment('2024-01-01T10:00')), HOUR(clock('10:00'))",
        &["17,10,10"],
    );
    for (query, words) in [
        ("SELECT clock('10:00+02:00')", "it has a time zone"),
        ("SELECT half(3)", "it returned 1.5, which is no BIGINT"),
        ("SELECT wrong(n) FROM (VALUES (1), (2)) AS t(n)", "it returned '2', which is no BIGINT"),
        ("SELECT exhausted(n) FROM (VALUES (1), (2), (3)) AS t(n)", "StopIteration"),
        ("SELECT bare(1)", "its result needs an annotation"),
        ("SELECT missing(1)", "the module plain has no function missing"),
        ("SELECT wrap(1)", "`wrap` takes (STRING"),
        ("SELECT wrap(before => 'a')", "needs the argument `text`"),
        ("SELECT wrap('a', 'b', 'c', 'd')", "was given 4 arguments"),
    ] {
        assert_fails(&sql(&folder, &plain(query)), &[words]);
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn each_operator_has_its_own_instance_on_each_worker() {
    let folder = Folder::new();
    install(&folder);
    for mode in ["streaming", "batch"] {
        let run = |workers: &str, rows: usize, inserts: &str| {
            let script = format!(
                "SET 'execution.runtime-mode' = '{mode}';
                 CREATE FUNCTION is_new AS 'example.Scalars$IsNew' USING JAR 'data/functions.jar';
                 CREATE TABLE t (n BIGINT, k AS CAST(MOD(n, 50) AS STRING))
                 WITH ('connector' = 'datagen', 'rows-per-second' = '10000000', 'number-of-rows' = '{rows}',
                   'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{rows}');
                 CREATE TABLE o (k STRING) WITH ('connector' = 'print'); EXECUTE STATEMENT SET BEGIN {inserts} END;"
            );
            folder.write("job.sql", script);
            final_rows(&succeeded(folder.run(&["run", "-p", workers, "job.sql"])).unwrap(), None)
                .unwrap()
                .len()
        };
        let (first, second) =
            ("SELECT k FROM t WHERE is_new(k)", "SELECT k FROM (SELECT DISTINCT k FROM t) WHERE is_new(k)");
        assert_eq!(run("1", 200, &format!("INSERT INTO o {first} UNION ALL {second};")), 100, "{mode}");
        assert_eq!(run("1", 200, &format!("INSERT INTO o {first}; INSERT INTO o {second};")), 100, "{mode}");
        let shuffled =
            "INSERT INTO o SELECT k FROM t JOIN (SELECT DISTINCT k FROM t) USING (k) WHERE is_new(k);";
        let numbered = "INSERT INTO o SELECT k FROM (SELECT k, COUNT(*) OVER (PARTITION BY k) AS c FROM t)
            WHERE is_new(IF(c > 0, k, ''));";
        assert_eq!(run("3", 300_000, if mode == "batch" { numbered } else { shuffled }), 50, "{mode}");
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn what_a_java_function_cannot_do_is_said() {
    let folder = Folder::new();
    install(&folder);
    for (class, words) in [("Evaluating", "createEvaluator is not supported"), ("Moment", "cast the call")] {
        let script = format!(
            "CREATE FUNCTION f AS 'example.Scalars${class}' USING JAR 'data/functions.jar'; SELECT f('9999-12-31T00:00')"
        );
        assert_fails(&sql(&folder, &script), &[words]);
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn large_views_follow_a_changing_table_in_memory_on_disk_and_through_a_restore() {
    let (mut random, mut latest, mut text) = (fastrand::Rng::with_seed(18), BTreeMap::new(), String::new());
    for _ in 0..12_000 {
        let (id, value) = (random.u32(..2000), random.i64(..700));
        latest.insert(id, value);
        writeln!(text, "{id},{value}").unwrap();
    }
    let group = |odd| {
        let mut values =
            Vec::from_iter(latest.iter().filter(|(id, _)| *id % 2 == odd).map(|(_, value)| *value));
        values.sort_unstable();
        format!("[{odd}, {}, {}]", BTreeSet::from_iter(&values).len(), values[values.len() / 2])
    };
    for language in Language::BOTH {
        let folder = Folder::new();
        install(&folder);
        folder.write("changes.csv", &text);
        let job = "
            CREATE TABLE changes (id INT, v BIGINT) WITH ('connector' = 'filesystem', 'path' = 'changes.csv', 'format' = 'csv');
            CREATE TABLE o (odd INT, d BIGINT, m BIGINT) WITH ('connector' = 'print');
            INSERT INTO o SELECT MOD(id, 2), count_distinct(CAST(v AS STRING)), median(v)
            FROM (SELECT id, LAST_VALUE(v) AS v FROM changes GROUP BY id) GROUP BY MOD(id, 2);";
        folder.write("job.sql", language.declarations() + job);
        let run = |flags: &[&str]| {
            let flags = [&["run", "-p", "1", "-Dexecution.checkpointing.dir=state"], flags, &["job.sql"]];
            succeeded(folder.run(&flags.concat())).unwrap()
        };
        let stop = "-Dflott.stop.after-records=3000";
        let printed = [run(&[stop, AMPLE_MEMORY]), run(&[stop, NO_MEMORY]), run(&[AMPLE_MEMORY])];
        assert!(printed.iter().all(|part| !part.is_empty()));
        assert_eq!(final_rows(&printed.concat(), None).unwrap(), [group(0), group(1)], "{language:?}");
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn a_function_that_cannot_merge_serves_windows_that_overlap() {
    let folder = Folder::new();
    install(&folder);
    folder.write("in.csv", "1,1000\n2,6000\n6,7000\n");
    let script = "CREATE FUNCTION mean AS 'example.Aggregates$Mean' USING JAR 'data/functions.jar';
        SET 'execution.runtime-mode' = 'streaming';
        CREATE TABLE t (v INT, millis BIGINT, ts AS TO_TIMESTAMP_LTZ(millis, 3), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');
        SELECT mean(v, 1) FROM TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND))
        GROUP BY window_start, window_end";
    assert_eq!(rows(&folder, script), ["1.0", "3.0", "4.0"]);
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn an_asynchronous_function_keeps_the_order_of_its_rows_and_its_limits() {
    for language in Language::BOTH {
        let folder = Folder::new();
        install(&folder);
        let values = Vec::from_iter((0..30).map(|n| format!("({n})"))).join(", ");
        let script =
            format!("{} SELECT later('p', n) FROM (VALUES {values}) AS t(n)", language.declarations());
        assert_eq!(rows(&folder, &script), Vec::from_iter((0..30).map(|n| format!("p+{n}"))));
        let slow =
            format!("{} SELECT later('p', n) FROM (VALUES (-900000), (1)) AS t(n)", language.declarations());
        assert_fails(
            &sql(&folder, &format!("SET 'table.exec.async-scalar.timeout' = '1 s'; {slow}")),
            &["Timeout"],
        );
        if language == Language::Java {
            let once = format!("SET 'table.exec.async-scalar.retry-strategy' = 'NO_RETRY'; {script}");
            assert_fails(&sql(&folder, &once), &["not yet"]);
            let left = "SELECT n, m FROM (VALUES (1), (5)) AS t(n) LEFT JOIN LATERAL TABLE(neighbours(n)) AS f(m) ON TRUE
                WHERE m IS NULL OR m > n";
            let declared =
                "CREATE FUNCTION neighbours AS 'example.Tables$Neighbours' USING JAR 'data/functions.jar';";
            assert_eq!(rows(&folder, &format!("{declared} {left}")), ["1,", "5,6"]);
        }
    }
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn a_job_does_not_resume_with_another_aggregates_state() {
    let folder = Folder::new();
    install(&folder);
    let run = |class: &str| {
        let script = format!(
            "CREATE FUNCTION f AS 'example.Aggregates${class}' USING JAR 'data/functions.jar';
             CREATE TABLE t (n BIGINT) WITH ('connector' = 'datagen');
             CREATE TABLE o (mean DOUBLE) WITH ('connector' = 'blackhole'); INSERT INTO o SELECT f(n, 1) FROM t"
        );
        folder.write("job.sql", script);
        folder.run(&["run", "-Dexecution.checkpointing.dir=state", "-Dflott.stop.after-records=5", "job.sql"])
    };
    assert!(run("Mean").checkpoint().is_some());
    assert_fails(&run("FullMean"), &["example.Aggregates$FullMean"]);
    assert!(run("Mean").stderr.contains("resumes"));
}

#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn a_jar_comes_from_a_setting_or_is_refused_when_damaged() {
    let folder = Folder::new();
    install(&folder);
    folder.write("cut.jar", &fs::read(folder.path("data/functions.jar")).unwrap()[..500]);
    let script = |jar: &str, statement: &str| {
        let jar = folder.path(jar).display().to_string();
        format!(
            "SET 'pipeline.jars' = 'file://{jar}'; CREATE FUNCTION f AS 'example.Scalars$Shout'; {statement}"
        )
    };
    assert_eq!(rows(&folder, &script("data/functions.jar", "SELECT f('a')")), ["A!"]);
    let described = rows(&folder, &script("data/functions.jar", "DESCRIBE FUNCTION EXTENDED f"));
    assert!(
        described.contains(&"kind,SCALAR".to_owned()) && described[9].contains("STRING"),
        "{described:?}"
    );
    assert_fails(&sql(&folder, &script("cut.jar", "SELECT f('a')")), &["cannot read the jar", "cut.jar"]);
}

/// The page's first blocks of Java and of Python are whole files, and its `sql ignore` blocks call them.
#[test]
#[ignore = "needs Java and Flink's jars: run it under `cargo xtask services`"]
fn the_manuals_examples_print_what_the_page_shows() {
    let (folder, page) = (Folder::new(), root().join("../../docs/functions.md"));
    let blocks = |language| crate::manual::blocks(&page, language);
    folder.write("Domain.java", &blocks("java")[0]);
    folder.write("text_functions.py", &blocks("python")[0]);
    compile(&folder, [folder.path("Domain.java")].into_iter(), "domain.jar");
    let (scripts, shown) = (blocks("sql ignore"), blocks("text"));
    assert_eq!((scripts.len(), shown.len()), (2, 2));
    for (script, shown) in scripts.iter().zip(shown) {
        assert_eq!(sql(&folder, script).stdout, shown);
    }
}
