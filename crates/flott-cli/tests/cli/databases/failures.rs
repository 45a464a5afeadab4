//! Kills, restarts of the server, and a database that is slow.

use std::io::Write;
use std::process::Stdio;
use std::sync::PoisonError;
use std::thread::sleep;
use std::time::Duration;

use super::{CHECKPOINTS, Db, Engine, SERVERS, numbers, restart_servers};
use crate::recovery::{crash_memory, number_from, report_kills};
use crate::support::{Running, eventually};

on_each_database!(
    a_job_that_is_killed_loses_no_row_and_repeats_none_that_is_exactly_once,
    a_table_that_was_swapped_is_noticed
);

const ROWS: u64 = 6000;

/// Looks each number up, and writes it to a table of each kind.
fn job(db: &Db, rate: u64) -> String {
    db.sql(
        "CREATE TABLE d (k BIGINT PRIMARY KEY, v BIGINT); CREATE TABLE once (n BIGINT); CREATE TABLE often (n BIGINT);
         CREATE TABLE sums (k BIGINT PRIMARY KEY, total BIGINT)",
    );
    db.insert("d", (0..10).map(|k| format!("{k}, {}", k + 100)));
    numbers(ROWS, rate)
        + &db.table("d", "k BIGINT, v BIGINT", "")
        + &db.table("once", "n BIGINT", ", 'sink.delivery-guarantee' = 'exactly-once'")
        + &db.table("often", "n BIGINT", "")
        + &db.table("sums", "k BIGINT PRIMARY KEY NOT ENFORCED, total BIGINT", "")
        + "CREATE VIEW found AS SELECT n, v FROM numbers JOIN d FOR SYSTEM_TIME AS OF seen ON k = MOD(n, 10);
           EXECUTE STATEMENT SET BEGIN INSERT INTO once SELECT n FROM found; INSERT INTO often SELECT n FROM found;
           INSERT INTO sums SELECT v, SUM(n) FROM found GROUP BY v; END;"
}

#[track_caller]
fn check_result(db: &Db) {
    assert_eq!(
        db.sql("SELECT COUNT(*), COUNT(DISTINCT n) FROM once"),
        [format!("{ROWS}|{ROWS}")],
        "{:?}",
        db.engine
    );
    assert_eq!(db.sql("SELECT COUNT(DISTINCT n) FROM often"), [ROWS.to_string()]);
    let sums = (0..10).map(|k| format!("{}|{}", k + 100, (1..=ROWS).filter(|n| n % 10 == k).sum::<u64>()));
    assert_eq!(db.sql("SELECT * FROM sums ORDER BY k"), Vec::from_iter(sums));
}

fn committed(db: &Db) -> u64 {
    db.sql("SELECT COUNT(*) FROM once")[0].parse().unwrap()
}

fn a_job_that_is_killed_loses_no_row_and_repeats_none_that_is_exactly_once(db: &Db) {
    let (script, mut random) = (job(db, 1000), fastrand::Rng::with_seed(number_from("FLOTT_CRASH_SEED", 1)));
    let (memory, mut kills) = (format!("-Dflott.state.memory-limit={}", crash_memory()), 0);
    while kills < number_from("FLOTT_CRASH_KILLS", 8) {
        let (before, parallelism) = (committed(db), format!("-p{}", random.u8(1..4)));
        let mut job =
            db.start(&script, &[CHECKPOINTS[0], CHECKPOINTS[1], &parallelism, &memory, "-Dio.tmp.dirs=tmp"]);
        assert!(eventually(|| before == ROWS || committed(db) > before), "{}", job.stderr());
        sleep(Duration::from_millis(random.u64(..60)));
        if let Some(status) = job.child.try_wait().unwrap() {
            assert!(status.success(), "{}", job.stderr());
        }
        if committed(db) == ROWS {
            break;
        }
        kills += 1;
    }
    db.run(&script, &CHECKPOINTS);
    check_result(db);
    report_kills(kills);
}

fn a_table_that_was_swapped_is_noticed(db: &Db) {
    db.sql("CREATE TABLE a (n BIGINT); CREATE TABLE b (n BIGINT)");
    let script = numbers(ROWS, 1000) + &db.table("a", "n BIGINT", "") + "INSERT INTO a SELECT n FROM numbers";
    db.run(&script, &[CHECKPOINTS[0], "-Dflott.stop.after-records=10"]);
    let refused = db.start(&script.replace("'a'", "'b'"), &CHECKPOINTS).wait();
    assert!(refused.status == Some(1) && db.sql("SELECT * FROM b").is_empty(), "{refused:?}");
}

#[test]
#[ignore = "needs databases: run it under `cargo xtask services`"]
fn a_restart_of_the_server_loses_nothing() {
    let _alone = SERVERS.write().unwrap_or_else(PoisonError::into_inner);
    let start = |engine| {
        let db = Db::alone(engine);
        let job = db.start(&job(&db, 600), &[CHECKPOINTS[0], CHECKPOINTS[1], "-Drestart-strategy.type=none"]);
        (db, job)
    };
    let jobs = [Engine::Postgres, Engine::MySql, Engine::MariaDb].map(start);
    assert!(eventually(|| jobs.iter().all(|(db, _)| committed(db) > 0)));
    restart_servers();
    for (db, job) in jobs {
        let outcome = job.wait();
        assert_eq!(outcome.status, Some(0), "{outcome:?}");
        check_result(&db);
    }
}

#[test]
#[ignore = "needs databases: run it under `cargo xtask services`"]
fn a_scan_that_waits_for_a_locked_table_survives_the_loss_of_its_connection() {
    let db = Db::new(Engine::Postgres);
    db.sql(
        "CREATE TABLE a (n INT PRIMARY KEY, pad TEXT); CREATE TABLE b (n INT, pad TEXT);
            INSERT INTO a SELECT n, repeat('x', 300) FROM generate_series(1, 150000) AS n",
    );
    let mut locker = Running::of(db.client().stdin(Stdio::piped()));
    let mut statements = locker.child.stdin.take().unwrap();
    writeln!(statements, "BEGIN; LOCK TABLE b IN EXCLUSIVE MODE; SELECT 'locked';").unwrap();
    assert!(eventually(|| locker.stdout().contains("locked")));
    let columns = "n INT, pad STRING";
    let job = db.start(
        &(db.table("a", columns, "") + &db.table("b", columns, "") + "INSERT INTO b SELECT * FROM a"),
        &["-p1"],
    );
    let own = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'flott'";
    db.await_rows(&format!("SELECT wait_event {own} ORDER BY 1"), &["ClientWrite", "relation"]);
    db.sql(&format!("SELECT pg_terminate_backend(pid) {own}"));
    drop(statements);
    assert_eq!(job.wait().status, Some(0));
    assert_eq!(db.sql("SELECT COUNT(*), COUNT(DISTINCT n) FROM b"), ["150000|150000"]);
}
