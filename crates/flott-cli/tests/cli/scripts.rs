//! Scripts of several statements: their order, and the progress that each keeps.

use std::fs;

use rustix::process::Signal;

use crate::conformance::final_rows;
use crate::support::{Folder, Outcome, eventually};

const TABLES: &str = "
    SET 'execution.checkpointing.dir' = 'checkpoints';
    CREATE TABLE numbers (n INT) WITH (
      'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '100'
    );
    CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '200');
    CREATE TABLE a (n BIGINT) WITH ('connector' = 'print', 'print-identifier' = 'a');
    CREATE TABLE b (n BIGINT) WITH ('connector' = 'print', 'print-identifier' = 'b');
";
const SUM: &str = "INSERT INTO b SELECT SUM(n) FROM numbers;";
const STOP_EARLY: &str = "-Dflott.stop.after-records=5";

fn attempt(folder: &Folder, statements: &str, flags: &[&str]) -> Outcome {
    folder.write("job.sql", format!("{TABLES}{statements}"));
    folder.run(&[&["run", "-p", "1"], flags, &["job.sql"]].concat())
}

#[track_caller]
fn run(folder: &Folder, statements: &str, flags: &[&str]) -> String {
    let run = attempt(folder, statements, flags);
    assert_eq!(run.status, Some(0), "{run:?}");
    run.stdout
}

#[track_caller]
fn check_table(printed: &str, expected: &[&str]) {
    assert_eq!(final_rows(printed, None).unwrap(), expected);
}

#[track_caller]
fn check_refused(run: &Outcome, word: &str) {
    assert!(run.status == Some(1) && run.stdout.is_empty() && run.stderr.contains(word), "{run:?}");
}

#[test]
fn a_fault_late_in_a_script_is_found_before_anything_runs() {
    let unknown_option = "INSERT INTO a /*+ OPTIONS('colour' = 'red') */ VALUES (2);";
    for (late, word) in [
        (unknown_option, "colour"),
        ("ADD JAR 'a.jar';", "ADD JAR"),
        ("SET 'table.sql-dialect' = 'hive';", "hive"),
    ] {
        check_refused(&attempt(&Folder::new(), &format!("INSERT INTO a VALUES (1); {late}"), &[]), word);
    }
}

#[test]
fn a_statement_can_infer_the_file_that_an_earlier_one_writes() {
    let script = "CREATE TABLE copy WITH ('connector' = 'filesystem', 'path' = 'copy.json', 'format' = 'json') AS TABLE numbers;
        INSERT INTO a SELECT SUM(n) FROM 'copy.json' /*+ OPTIONS('format' = 'json') */;";
    check_table(&run(&Folder::new(), script, &[]), &["a [5050]"]);
}

#[test]
fn a_rerun_does_only_what_is_left() {
    let (folder, script) =
        (Folder::new(), format!("INSERT INTO a VALUES (1); {SUM} INSERT INTO a VALUES (2);"));
    let stopped = run(&folder, &script, &[STOP_EARLY]);
    assert!(
        stopped.contains("+I[1]") && !stopped.contains("[5050]") && !stopped.contains("+I[2]"),
        "{stopped}"
    );
    check_table(&(stopped + &run(&folder, &script, &[])), &["a [1]", "a [2]", "b [5050]"]);
    assert_eq!(run(&folder, &script, &[]), "");
}

#[test]
fn fresh_forgets_the_statements_that_it_does_not_reach() {
    let (folder, script) = (Folder::new(), format!("{SUM} INSERT INTO a VALUES (1);"));
    run(&folder, &script, &[]);
    let stopped = run(&folder, &script, &["--fresh", STOP_EARLY]);
    check_table(&(stopped + &run(&folder, &script, &[])), &["a [1]", "b [5050]"]);
}

#[test]
fn a_finished_statement_that_was_edited_needs_fresh() {
    let folder = Folder::new();
    run(&folder, "INSERT INTO a VALUES (1);", &[]);
    assert_eq!(run(&folder, "/* a comment */ insert into a values (1);", &[]), "");
    check_refused(&attempt(&folder, "INSERT INTO a VALUES (2);", &[]), "--fresh");
}

#[test]
fn a_batch_statement_that_reads_the_clock_is_done_once() {
    let (folder, script) = (
        Folder::new(),
        "SET 'execution.runtime-mode' = 'batch'; INSERT INTO a SELECT CHAR_LENGTH(CAST(NOW() AS STRING));",
    );
    check_table(&run(&folder, script, &[]), &["a [23]"]);
    assert_eq!(run(&folder, script, &[]), "");
}

#[test]
fn a_statement_keeps_its_state_when_another_is_added() {
    for (edited, added) in [
        (format!("INSERT INTO b VALUES (7); {SUM}"), ["b [5050]", "b [7]"]),
        (format!("BEGIN STATEMENT SET; INSERT INTO a VALUES (7); {SUM} END;"), ["a [7]", "b [5050]"]),
    ] {
        let folder = Folder::new();
        let stopped = run(&folder, SUM, &[STOP_EARLY]);
        check_table(&(stopped + &run(&folder, &edited, &[])), &added);
    }
}

#[test]
fn two_statements_with_state_cannot_become_one_set() {
    let (folder, other) = (Folder::new(), "INSERT INTO a VALUES (1);");
    run(&folder, &format!("{other} {SUM}"), &[STOP_EARLY]);
    check_refused(
        &attempt(&folder, &format!("EXECUTE STATEMENT SET BEGIN {other} {SUM} END;"), &[]),
        "--fresh",
    );
}

#[test]
fn a_given_checkpoint_starts_the_script_at_its_statement() {
    let (folder, script) =
        (Folder::new(), format!("INSERT INTO a VALUES (1); {SUM} INSERT INTO a VALUES (2);"));
    let stopped = run(&folder, &script, &[STOP_EARLY]);
    let kept =
        fs::read_dir(folder.path("checkpoints/job/b@numbers")).unwrap().map(|entry| entry.unwrap().path());
    let newest = kept.filter(|path| path.to_str().unwrap().contains("chk-")).max().unwrap();
    fs::rename(newest, folder.path("moved")).unwrap();
    fs::remove_dir_all(folder.path("checkpoints")).unwrap();
    check_table(&(stopped + &run(&folder, &script, &["-s", "moved"])), &["a [1]", "a [2]", "b [5050]"]);
}

#[test]
fn endless_inserts_run_together_and_ctrl_c_keeps_each_ones_state() {
    let folder = Folder::new();
    folder.write(
        "job.sql",
        format!(
            "{TABLES} INSERT INTO a SELECT COUNT(*) FROM ticks; INSERT INTO b SELECT COUNT(*) FROM ticks;"
        ),
    );
    let mut printed = String::new();
    for _ in 0..2 {
        let running = folder.start(&["run", "-p", "1", "job.sql"]);
        assert!(eventually(|| running.stdout().contains("a> ") && running.stdout().contains("b> ")));
        crate::support::signal(&running, Signal::INT);
        let run = running.wait();
        assert!(
            run.status == Some(0)
                && run.stderr.contains("a@ticks/chk-")
                && run.stderr.contains("b@ticks/chk-"),
            "{run:?}"
        );
        printed += &run.stdout;
    }
    // Each count went on from where it was, or its first run's last value would still stand.
    assert_eq!(final_rows(&printed, None).unwrap().len(), 2, "{printed}");
}

#[test]
fn a_failure_ends_the_jobs_beside_it() {
    let run = attempt(
        &Folder::new(),
        "INSERT INTO a TABLE ticks; INSERT INTO b SELECT CAST(s AS INT) FROM (VALUES 'x1') t (s);",
        &[],
    );
    assert!(run.status == Some(1) && run.stderr.contains("x1"), "{run:?}");
}

#[test]
fn a_script_runs_over_two_processes_in_either_mode() {
    for mode in ["streaming", "batch"] {
        let folder = Folder::new();
        let script = format!(
            "SET 'execution.runtime-mode' = '{mode}'; {SUM} INSERT INTO a SELECT COUNT(*) FROM numbers GROUP BY MOD(n, 2);"
        );
        folder.write("job.sql", format!("{TABLES}{script}"));
        let ports = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let hosts = ports.map(|port| port.local_addr().unwrap().to_string()).join(",");
        let processes = ["0", "1"].map(|process| {
            let mut command =
                folder.command(&["run", "-p", "2", "--hosts", &hosts, "--process", process, "job.sql"]);
            crate::support::Running::of(command.env("FLOTT_CLUSTER_TOKEN", "a token for this test"))
        });
        let runs = processes.map(|process| process.wait());
        assert!(runs.iter().all(|run| run.status == Some(0)), "{runs:?}");
        check_table(&runs.map(|run| run.stdout).concat(), &["a [50]", "a [50]", "b [5050]"]);
    }
}
