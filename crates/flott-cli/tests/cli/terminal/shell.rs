use std::fs;

use super::{CTRL_C, Terminal};
use crate::support::Folder;

const TABLES: &str = "
    CREATE TABLE clicks (visitor_id INT, `order` INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100',
      'fields.visitor_id.min' = '1', 'fields.visitor_id.max' = '2');
    CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');";

/// The screen ends with an empty prompt.
const READY: &str = r"\nflott>$";

fn shell(folder: &Folder) -> Terminal {
    folder.write("tables.sql", TABLES);
    let terminal = Terminal::run(folder.command(&["sql", "-p", "2", "-i", "tables.sql"]), None);
    terminal.expect(READY);
    terminal
}

#[test]
fn a_statement_runs_at_its_semicolon_and_an_error_keeps_the_shell() {
    let folder = Folder::new();
    let mut shell = shell(&folder);
    shell.press("SELECT 'a;\rb' AS s, -- it's;\r6 * 7 AS n\r;\r");
    shell.expect(r"(?s)\| a;\\nb \| 42 \|.*1 row in set.*\nflott>$");
    shell.press("SELECT nope;\r");
    shell.expect(r"(?s)error: [^\n]*nope.*\nflott>$");
    shell.press(&format!("SELECT half a line{CTRL_C}"));
    shell.expect(r"half a line\s+flott>$");
    shell.press("quit\r");
    assert_eq!(shell.wait().0, Some(0));
}

#[test]
fn tab_completes_tables_columns_and_functions_and_keywords_are_coloured() {
    let folder = Folder::new();
    let mut shell = shell(&folder);
    shell.press("SELECT visi\t, `or\t, regexp_rep\t FROM cli\t");
    shell.expect(r"flott> SELECT visitor_id, `order`, regexp_replace FROM clicks$");
    let emulator = shell.emulator.lock().unwrap();
    let colour =
        |column| emulator.screen().cell(emulator.screen().cursor_position().0, column).unwrap().fgcolor();
    assert_eq!([colour(7), colour(14)], [vt100::Color::Idx(4), vt100::Color::Default]);
}

#[test]
fn history_outlasts_the_shell_but_keeps_no_secret() {
    let folder = Folder::new();
    let mut first = shell(&folder);
    first.press("SELECT 20 + -- hunter2\r3;\r");
    first.expect(r"(?s) 23 \|.*\nflott>$");
    first.press("SET 's3.unheard-of' = 'hunter2';\r");
    first.expect(r"hunter2';\nflott>$");
    first.press("\x04");
    assert_eq!(first.wait().0, Some(0));
    assert!(!fs::read_to_string(folder.path("history")).unwrap().contains("hunter2"));
    let mut second = shell(&folder);
    second.press("\x1b[A\r");
    second.expect(r" 23 \|");
}

#[test]
fn a_stream_is_a_live_table_until_ctrl_c() {
    let folder = Folder::new();
    let mut shell = shell(&folder);
    shell.press("SELECT visitor_id, COUNT(*) AS n FROM clicks GROUP BY visitor_id;\r");
    let table =
        r"\| visitor_id \| +n \|\n\S+\n\| +[12] \| +(\d+) \|\n\| +[12] \| +\d+ \|\n\S+\n2 rows so far";
    let first = shell.expect(table);
    assert!(crate::support::eventually(|| shell.expect(table) != first));
    shell.press(CTRL_C);
    shell.expect(&format!(r"{table}\nsql: cancelled after .*{READY}"));
    assert_eq!(shell.screen().matches("visitor_id |").count(), 1, "{}", shell.screen());
    shell.press("SELECT 1 + 1;\r");
    shell.expect(r" 2 \|\n\S+\n1 row in set");
}

#[test]
fn a_stream_that_ends_is_printed_whole_or_as_changes() {
    let folder = Folder::new();
    let mut shell = shell(&folder);
    let query = "SELECT k, SUM(n) AS total FROM (VALUES ('a', 1), ('b', 5), ('a', 2)) t (k, n) GROUP BY k;\r";
    shell.press(&format!(
        "SET 'execution.runtime-mode' = 'streaming'; SET 'parallelism.default' = '1'; {query}"
    ));
    let mut rows = shell.expect(r"(?s)\+\n\| ([^\n]+) \|\n\| ([^\n]+) \|\n\S+\n2 rows in set.*\nflott>$");
    rows.sort();
    assert_eq!(rows, ["a |     3", "b |     5"]);
    shell.press(&format!("SET 'sql-client.execution.result-mode' = 'changelog'; {query}"));
    shell.expect(r"\| \+I \| +b \| +5 \|");
}

#[test]
fn an_endless_insert_runs_in_the_background_through_ctrl_c() {
    let folder = Folder::new();
    let mut shell = shell(&folder);
    shell.press("SET 'execution.checkpointing.savepoint-dir' = 'kept'; EXECUTE STATEMENT SET BEGIN\r");
    shell.press("INSERT INTO nowhere SELECT visitor_id FROM clicks;\rEND;\r");
    let id = shell.expect(r"Job (\w{32}) runs in the background.*\nflott>$").remove(0);
    shell.press("SELECT COUNT(*) FROM clicks;\r");
    shell.expect("1 row so far");
    shell.press(CTRL_C);
    shell.expect(r"cancelled after.*\nflott>$");
    shell.press("SHOW JOBS;\r");
    shell.expect(&format!(r"(?s)\| {id} \| sql \(nowhere@clicks\) \| RUNNING \|.*{READY}"));
    shell.press(&format!("STOP JOB '{id}' WITH SAVEPOINT;\r"));
    let savepoint = shell.expect(r"\| (\S*kept/savepoint-\w+) \|").remove(0);
    assert!(folder.path(&savepoint).join("_metadata").exists());
    shell.expect(r"stopped after.*\nflott>$");
}

#[test]
fn the_shell_of_a_gateway_completes_cancels_and_leaves_its_jobs_running() {
    let folder = Folder::new();
    let gateway = crate::gateway::Gateway::start(&folder, &[]);
    folder.write("tables.sql", TABLES);
    let mut shell =
        Terminal::run(folder.command(&["sql", "--endpoint", &gateway.url, "-i", "tables.sql"]), None);
    shell.expect(READY);
    shell.press("SELECT COUNT(visitor_id) FROM cli\t;\r");
    shell.expect("1 row so far");
    shell.press(CTRL_C);
    shell.expect(READY);
    shell.press("INSERT INTO nowhere SELECT visitor_id FROM clicks;\r");
    let id = shell.expect(r"the job as (\w{32})\s+flott>$").remove(0);
    shell.press("quit\r");
    assert_eq!(shell.wait().0, Some(0));
    let jobs = gateway.session().rows("SHOW JOBS");
    assert!(jobs.iter().filter(|job| job.contains("RUNNING")).map(|job| &job[..32]).eq([&id]), "{jobs:?}");
}
