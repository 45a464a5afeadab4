//! Batch queries that 0.1.0 ran on the streaming operators, each of which gives the rows 3 and 7.
//!
//! `cluster` and `program` are as a kill between the last checkpoint and its commit leaves them.

use std::fs;

use flott_sql::types::Value;
use flott_sql::{Row, TableEnvironment};

use super::{CHECKPOINTS, check_refused, numbers, start};
use crate::recovery::Layout;
use crate::stored_jobs::restored;
use crate::support::{Folder, Running};

const UNCHECKED: &str = "run to its end by release 0.1.0";
const AS_DONE: &str = "-Dflott.resume.allow-new-output=true";

fn stored(case: &str) -> Folder {
    restored(&format!("resume/earlier_batch/fixtures/0.1.0/{case}"))
}

#[test]
fn a_query_that_had_finished_is_not_done_again_until_it_is_asked_for() {
    let folder = stored("finished_pattern");
    check_refused(&folder, &["job.sql"], &[UNCHECKED, "allow-new-output", "--fresh"]);
    let outcome = start(&folder, &[AS_DONE, "job.sql"]).wait();
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    assert_eq!(numbers(&folder, "out"), [3, 7]);
    start(&folder, &["--fresh", "job.sql"]).wait();
    let outcome = start(&folder, &["job.sql"]).wait();
    assert!(outcome.status == Some(0) && !outcome.stderr.contains(UNCHECKED), "{outcome:?}");
    assert_eq!(numbers(&folder, "out"), [3, 3, 7, 7]);
}

#[test]
fn under_another_name_it_is_another_job() {
    let folder = stored("finished_pattern");
    let outcome = start(&folder, &["-Dpipeline.name=tomorrow", "job.sql"]).wait();
    assert_eq!(numbers(&folder, "out"), [3, 3, 7, 7], "{outcome:?}");
}

#[test]
fn a_cluster_makes_the_commit_that_was_left() {
    let folder = stored("cluster");
    let explained = folder.run(&["explain", CHECKPOINTS[0], AS_DONE, "job.sql"]);
    assert!(explained.stdout.contains("would not run again"), "{explained:?}");
    assert_eq!(numbers(&folder, "out"), [0; 0]);
    for _ in 0..2 {
        let layout = Layout::new(2, 2, "1h");
        let processes = [0, 1].map(|process| Running::of(layout.command(&folder, process).arg(AS_DONE)));
        for outcome in processes.map(Running::wait) {
            assert_eq!(outcome.status, Some(0), "{outcome:?}");
        }
        assert_eq!(numbers(&folder, "out"), [3, 7]);
    }
}

#[test]
fn a_statement_that_has_gained_a_sink_is_refused() {
    let folder = stored("cluster");
    let script = fs::read_to_string(folder.path("job.sql")).unwrap();
    let both = script.replace("INSERT", "EXECUTE STATEMENT SET BEGIN INSERT INTO o SELECT n FROM s; INSERT");
    folder.write("job.sql", both + "END;");
    check_refused(&folder, &["job.sql"], &["--fresh"]);
}

#[test]
fn a_program_makes_the_commit_that_was_left() {
    let folder = stored("program");
    let [state, out] = ["state", "out"].map(|name| folder.path(name).display().to_string());
    let env = flott::Environment::new();
    env.set("execution.runtime-mode", "batch").set("execution.checkpointing.dir", state);
    env.set("flott.resume.allow-new-output", "true");
    let mut tables = TableEnvironment::new(&env);
    let rows = env.from_collection(1..=4_i64).map(|n| Row::insert([Value::Integer(n)]));
    tables.create_view("s", "n INT", &rows).unwrap();
    let sink = format!(
        "CREATE TABLE o (total INT) WITH ('connector' = 'filesystem', 'path' = '{out}', 'format' = 'csv')"
    );
    tables.session().run(&sink).unwrap();
    tables.attach("INSERT INTO o SELECT SUM(n) FROM s GROUP BY n > 2").unwrap();
    env.execute("job").unwrap();
    assert_eq!(numbers(&folder, "out"), [3, 7]);
}
