//! What one session or job does leaves the others alone.

use std::time::Duration;

use super::*;

#[test]
fn fifty_sessions_at_once_each_get_their_own_answers() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    std::thread::scope(|scope| {
        for own in 1..=50 {
            let session = gateway.session();
            scope.spawn(move || {
                let mode = if own % 2 == 0 { "batch" } else { "streaming" };
                session.run(&format!(
                    "SET 'execution.runtime-mode' = '{mode}';\n{}",
                    sequence("numbers", own * 10, 1_000_000)
                ));
                for divisor in 1..=3 {
                    let sum: u64 = (1..=own * 10).filter(|n| n % divisor == 0).sum();
                    let query = format!("SELECT SUM(n) FROM numbers WHERE MOD(n, {divisor}) = 0");
                    assert_eq!(session.rows(&query), [sum.to_string()]);
                }
            });
        }
    });
}

#[test]
fn a_query_that_nobody_reads_stands_still_and_then_goes_on() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    let session = gateway.session();
    session.run(&sequence("numbers", 1 << 40, 1 << 40));
    let operation = session.submit("SELECT n, REPEAT('x', 100) FROM numbers");
    let job = session.page(&format!("{operation}/result/0")).unwrap()["jobID"].as_str().unwrap().to_owned();
    let written = || {
        let vertices = gateway.ok("GET", &format!("/jobs/{job}"), json!({}))["vertices"].take();
        vertices[0]["metrics"]["write-records"].as_u64().unwrap()
    };
    let mut held_at = 0;
    assert!(eventually(|| {
        std::thread::sleep(Duration::from_millis(500));
        std::mem::replace(&mut held_at, written()) == held_at && held_at > 0
    }));
    assert!(held_at < 2_000_000, "{held_at}");
    let mut tokens = 1..;
    assert!(eventually(|| session.page(&format!("{operation}/result/{}", tokens.next().unwrap())).is_ok()
        && written() > held_at));
}

#[test]
fn a_job_that_fails_or_eats_the_memory_leaves_the_others_running() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &["-Dflott.gateway.memory-limit=300mb"]);
    let session = gateway.session();
    let steady = session.run(&format!("{ENDLESS};\n{NOWHERE};\nINSERT INTO nowhere SELECT * FROM numbers"));
    session.run(&format!("{};\nSET 'table.dml-sync' = 'true'", sequence("many", 1 << 40, 20_000)));
    session.assert_fails("INSERT INTO nowhere SELECT CAST(IF(n < 100, '1', 'x') AS BIGINT) FROM many", "'x'");
    session.run("CREATE VIEW timed AS SELECT n, PROCTIME() AS t FROM many");
    let hungry = "INSERT INTO nowhere SELECT CHAR_LENGTH(LISTAGG(CAST(n AS STRING) || REPEAT('x', 4000)))
                  FROM TUMBLE(TABLE timed, DESCRIPTOR(t), INTERVAL '1000' DAY(4)) GROUP BY window_start, window_end";
    session.assert_fails(hungry, "flott.gateway.memory-limit");
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(gateway.status(&steady), "RUNNING", "{}", gateway.process.stderr());
    assert_eq!(session.rows("SELECT 1"), ["1"]);
}

#[test]
fn with_a_state_directory_only_permanent_definitions_are_shared() {
    let folder = Folder::new();
    for (args, shared) in [(&[][..], &[][..]), (&["--state", "state"], &["kept"])] {
        let gateway = Gateway::start(&folder, args);
        let (one, other) = (gateway.session(), gateway.session());
        one.run("CREATE VIEW kept AS SELECT 1;\nCREATE TEMPORARY VIEW own AS SELECT 2;\nSET 'pipeline.name' = 'one'");
        one.run("CREATE TEMPORARY FUNCTION f AS 'F';\nCREATE DATABASE elsewhere;\nUSE elsewhere");
        assert_eq!(other.rows("SHOW TABLES"), shared);
        assert!(
            other.rows("SHOW USER FUNCTIONS LIKE 'f'").is_empty()
                && !other.rows("SET").concat().contains("pipeline.name")
        );
        other.run("DROP VIEW IF EXISTS kept");
        assert_eq!(one.rows("SHOW TABLES FROM default_database").len(), 2 - shared.len());
    }
}
