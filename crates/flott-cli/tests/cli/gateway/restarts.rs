//! What a state directory keeps through a kill or a shutdown.

use std::path::Path;

use rustix::process::Signal;

use super::*;
use crate::support::signal;

const STATE: [&str; 3] = ["--state", "state", "-Dexecution.checkpointing.interval=50ms"];

const DEFINITIONS: &str = "CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'lake');
    CREATE CATALOG notes COMMENT 'in memory' WITH ('type' = 'generic_in_memory');
    CREATE DATABASE notes.shop;
    CREATE TABLE notes.shop.`an order` (id BIGINT COMMENT 'it''s the key', tags MAP<STRING, ROW<a INT NOT NULL>>, day STRING,
      name STRING METADATA FROM 'file.name' VIRTUAL, ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND,
      CONSTRAINT pk PRIMARY KEY (id) NOT ENFORCED) COMMENT 'orders' DISTRIBUTED BY HASH(id) INTO 4 BUCKETS PARTITIONED BY (day)
      WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = 'orders');
    CREATE VIEW answer (n) AS SELECT 6 * 7;
    CREATE VIEW twice AS SELECT 2 * n AS n FROM answer;
    CREATE FUNCTION shout AS 'example.Shout' USING JAR 'shout.jar'";

/// All that `DEFINITIONS` has made.
fn definitions(session: &Session<'_>) -> Vec<Vec<String>> {
    let shown = [
        "SHOW CREATE CATALOG lake",
        "SHOW CREATE CATALOG notes",
        "SHOW CREATE TABLE notes.shop.`an order`",
        "SELECT * FROM twice",
        "DESCRIBE FUNCTION shout",
    ];
    shown.map(|statement| session.rows(statement)).into()
}

#[test]
fn three_jobs_and_all_definitions_survive_kills_and_their_output_is_whole() {
    let (folder, mut last) = (Folder::new(), 0_u64);
    let mut feed = || {
        last += 3000;
        folder.write("numbers/.draft", (last - 2999..=last).map(|n| format!("{n}\n")).collect::<String>());
        std::fs::rename(folder.path("numbers/.draft"), folder.path(&format!("numbers/{last}"))).unwrap();
        last
    };
    let mut fed = feed();
    let mut gateway = Gateway::start(&folder, &STATE);
    let session = gateway.session();
    let numbers = files("numbers", "n BIGINT").replace("'csv'", "'csv', 'source.monitor-interval' = '20 ms'");
    session.run(&format!("{DEFINITIONS};\n{numbers};\n{}", files("copied", "n BIGINT")));
    let jobs = [
        "INSERT INTO copied SELECT * FROM numbers",
        "CREATE TEMPORARY VIEW pairs AS SELECT a.n FROM numbers a JOIN numbers b ON a.n * 2 = b.n;
         CREATE TABLE halves WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'halves') AS SELECT * FROM pairs",
        "CREATE DATABASE lake.shop;\nCREATE TABLE lake.shop.negated AS SELECT -n AS n FROM numbers",
    ];
    let (jobs, defined) = (jobs.map(|statements| session.run(statements)), definitions(&session));
    for (way, millis) in [(Signal::KILL, 0), (Signal::KILL, 60), (Signal::TERM, 30), (Signal::KILL, 200)] {
        fed = feed();
        std::thread::sleep(std::time::Duration::from_millis(millis));
        signal(&gateway.process, way);
        assert_eq!(gateway.process.wait().status, (way == Signal::TERM).then_some(0));
        gateway = Gateway::start(&folder, &STATE);
        jobs.iter().for_each(|job| gateway.await_status(job, "RUNNING"));
    }
    let session = gateway.session();
    assert_eq!(definitions(&session), defined);
    session.run("SET 'execution.runtime-mode' = 'batch'");
    for (table, rows) in [("copied", fed), ("halves", fed / 2), ("lake.shop.negated", fed)] {
        let query = format!("SELECT COUNT(*), COUNT(DISTINCT n), SUM(ABS(n)) FROM {table}");
        session.await_rows(&query, &[&format!("{rows}|{rows}|{}", rows * (rows + 1) / 2)]);
    }
}

#[test]
fn a_job_that_cannot_start_again_waits_until_it_can_and_a_stopped_one_stays_stopped() {
    let folder = Folder::new();
    let start = |variable| Gateway::of(Gateway::command(&folder, &STATE).env(variable, "1000"));
    let gateway = start("RATE");
    let session = gateway.session();
    session.run(&format!("{};\n{NOWHERE}", ENDLESS.replace("1000", "${RATE}")));
    let [kept, stopped, waiting] = [(); 3].map(|()| session.run("INSERT INTO nowhere SELECT * FROM numbers"));
    session.run(&format!("STOP JOB '{stopped}'"));
    let second = folder.run(&["gateway", "--listen", "0", "--state", "state"]);
    assert!(second.status == Some(1) && second.stderr.contains("another gateway"), "{second:?}");
    drop(gateway);

    let gateway = start("ANOTHER");
    gateway.await_status(&kept, "RESTARTING");
    assert!(gateway.process.stderr().contains("RATE"));
    gateway.session().run(&format!("STOP JOB '{waiting}'"));
    drop(gateway);

    let gateway = start("RATE");
    gateway.await_status(&kept, "RUNNING");
    assert_eq!(gateway.session().rows("SHOW JOBS").len(), 1);
}

#[test]
fn a_damaged_file_is_named_and_nothing_is_lost() {
    let folder = Folder::new();
    for (text, words) in
        [("{\"format\": 1, \"content\": {", "EOF"), ("{\"format\": 99, \"content\": 0}", "later release")]
    {
        folder.write("state/catalog.json", text);
        let outcome = folder.run(&["gateway", "--listen", "0", "--state", "state"]);
        assert!(
            outcome.status == Some(1)
                && outcome.stderr.contains("catalog.json")
                && outcome.stderr.contains(words),
            "{outcome:?}"
        );
        assert_eq!(std::fs::read_to_string(folder.path("state/catalog.json")).unwrap(), text);
    }
}

/// The fixture's gateway was given `DEFINITIONS`, a materialized table, and a job that copies the numbers from 1 to 3,000.
/// It was stopped before the job had ended.
#[test]
fn a_state_directory_of_format_1_opens_whole() {
    let (folder, fresh) = (Folder::new(), Folder::new());
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/gateway/fixtures/format-1");
    ["state", "copied"]
        .iter()
        .for_each(|name| crate::conformance::copy(&fixture.join(name), &folder.path(name)));
    let (gateway, today) = (Gateway::start(&folder, &STATE), Gateway::start(&fresh, &STATE));
    let (session, expected) = (gateway.session(), today.session());
    expected.run(DEFINITIONS);
    assert_eq!(definitions(&session), definitions(&expected));
    assert!(
        session
            .run("SHOW CREATE MATERIALIZED TABLE lake.shop.daily")
            .ends_with("FULL\nAS SELECT * FROM twice\n")
    );
    session.await_rows("SELECT COUNT(*), COUNT(DISTINCT n) FROM copied", &["3000|3000"]);
}

#[test]
fn a_create_table_as_that_waits_for_its_source_has_its_table_stored_and_holds_up_no_other() {
    let (folder, silent) = (Folder::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let gateway = Gateway::start(&folder, &STATE);
    let (waiting, other) = (gateway.session(), gateway.session());
    let url = format!("jdbc:postgresql://{}/shop", silent.local_addr().unwrap());
    waiting.run(&format!(
        "CREATE TEMPORARY TABLE db (n INT) WITH ('connector' = 'jdbc', 'url' = '{url}', 'table-name' = 't')"
    ));
    other.assert_fails("CREATE TABLE undone WITH ('connector' = 'nope') AS SELECT 1 AS n", "nope");
    waiting.submit("CREATE TABLE kept WITH ('connector' = 'blackhole') AS SELECT * FROM db");
    let _held = silent.accept().unwrap();
    other.run("CREATE VIEW meanwhile AS SELECT 1");
    drop(gateway);
    assert_eq!(Gateway::start(&folder, &STATE).session().rows("SHOW TABLES"), ["kept", "meanwhile"]);
}

#[test]
fn a_setting_from_a_variable_is_stored_as_it_was_written() {
    let folder = Folder::new();
    let start =
        |secret| Gateway::of(Gateway::command(&folder, &STATE).env("SECRET", secret).env("ZONE", "UTC"));
    let gateway = start("hush");
    let settings = "SET 's3.secret-key' = '${SECRET}';\nSET 'table.local-time-zone' = '${ZONE}';\nSET 'pipeline.name' = '$${UNSET}'";
    let job = gateway
        .session()
        .run(&format!("{settings};\n{ENDLESS};\n{NOWHERE};\nINSERT INTO nowhere SELECT * FROM numbers"));
    let stored = std::fs::read_to_string(folder.path(&format!("state/jobs/{job}.json"))).unwrap();
    assert!(stored.contains("${SECRET}") && !stored.contains("hush"), "{stored}");
    drop(gateway);
    start("renewed").await_status(&job, "RUNNING");
}
