//! Tables under random writes are copied through kills, changes of parallelism and restarts of the server.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, PoisonError};
use std::thread::{scope, sleep};
use std::time::Duration;

use flott_database::Database;
use flott_io::reactor;
use itertools::Itertools;

use super::{Db, Engine};
use crate::databases::{SERVERS, restart_servers, variable};
use crate::recovery::{crash_memory, number_from};
use crate::support::eventually;

on_each_server!([MySql, MariaDb] => copies_equal_their_source_through_a_few_kills);

const ROWS: u32 = 3000;

/// Their order depends on the collation.
const REGIONS: [&str; 4] = ["east", "North", "Östra", "west"];

const LAKE: &str =
    "CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'lake');";

/// The JDBC copies are written at least once. The sums would keep any row that was lost or repeated.
fn job(db: &Db) -> String {
    let collation = if db.is_postgres() { "COLLATE \"und-x-icu\"" } else { "" };
    db.create("items", &format!("region VARCHAR(9) {collation}, id INT, n INT, PRIMARY KEY (region, id)"));
    db.create("counts", "id INT PRIMARY KEY, n INT");
    db.sql(
        "CREATE TABLE item_copy (region VARCHAR(9), id INT, n INT, PRIMARY KEY (region, id));
         CREATE TABLE count_copy (id INT PRIMARY KEY, n INT); CREATE TABLE sums (k INT PRIMARY KEY, c BIGINT, total BIGINT)",
    );
    db.insert("items", (0..ROWS).map(|id| format!("'{}', {}, {id}", REGIONS[id as usize % 4], id / 2)));
    db.insert("counts", (0..ROWS).map(|id| format!("{}, {id}", 2 * id)));
    db.sql(if db.is_postgres() { "ANALYZE" } else { "ANALYZE TABLE items, counts" });
    let (items, counts) = (
        "region STRING, id INT, n INT, PRIMARY KEY (region, id) NOT ENFORCED",
        "id INT PRIMARY KEY NOT ENFORCED, n INT",
    );
    // TLS and SCRAM would take most of a debug build's time.
    let (of_capture, of_sink) = match db.is_postgres() {
        true => ("'debezium.database.sslmode' = 'disable'", "'properties.sslmode' = 'disable'"),
        false => ("'jdbc.properties.useSSL' = 'false'", "'properties.useSSL' = 'false'"),
    };
    let (small, eager) = (
        format!(", 'scan.incremental.snapshot.chunk.size' = '3', {of_capture}"),
        format!(", 'sink.buffer-flush.max-rows' = '10', {of_sink}"),
    );
    let script = db.captured("items", "items", items, &small)
        + &db.captured("counts", "counts", counts, &small)
        + &db.table("item_copy", items, &eager)
        + &db.table("count_copy", counts, &eager)
        + &db.table("sums", "k INT PRIMARY KEY NOT ENFORCED, c BIGINT, total BIGINT", &eager)
        + LAKE
        + &format!(
            "CREATE DATABASE IF NOT EXISTS lake.db; CREATE TABLE IF NOT EXISTS lake.db.items ({items}) WITH ('format-version' = '2');
             EXECUTE STATEMENT SET BEGIN
               INSERT INTO item_copy SELECT * FROM items; INSERT INTO count_copy SELECT * FROM counts;
               INSERT INTO lake.db.items SELECT * FROM items;
               INSERT INTO sums SELECT MOD(id, 7), COUNT(*), SUM(CAST(n AS BIGINT))
                 FROM (SELECT id, n FROM items UNION ALL SELECT id, n FROM counts) GROUP BY MOD(id, 7);
             END;"
        );
    if !db.is_postgres() {
        return script;
    }
    let (user, password) = (&db.name, variable("DATABASE_PASSWORD"));
    db.sql(&format!(
        "SET password_encryption = 'md5'; CREATE ROLE {user} SUPERUSER LOGIN PASSWORD '{password}'"
    ));
    script.replace("'flott'", &format!("'{user}'"))
}

fn random_statement(random: &mut fastrand::Rng) -> String {
    let region = |random: &mut fastrand::Rng| format!("'{}'", random.choice(REGIONS).unwrap());
    let (n, is_item) = (random.u32(..1000), random.bool());
    let (table, most, more) = if is_item {
        ("items", ROWS / 2, region(random) + ", ")
    } else {
        ("counts", 2 * ROWS, String::new())
    };
    let [id, other] = [(); 2].map(|()| random.u32(..most));
    match random.u8(..5) {
        0 => format!("DELETE FROM {table} WHERE id = {id}"),
        1 => format!("INSERT INTO {table} VALUES ({more}{id}, {n})"),
        2 if is_item => format!(
            "UPDATE items SET region = {}, id = {other} WHERE id = {id} AND region = {}",
            region(random),
            region(random)
        ),
        2 => format!("UPDATE counts SET id = {other} WHERE id = {id}"),
        _ => format!("UPDATE {table} SET n = n + {n} WHERE id BETWEEN {id} AND {id} + 3"),
    }
}

/// A statement that is refused, or whose server is down, is left out.
fn write_randomly(db: &Db, seed: u64, is_over: &AtomicBool) {
    let (user, password) = (variable("DATABASE_USER"), variable("DATABASE_PASSWORD"));
    let database =
        Arc::new(Database::parse(&db.url(), [("user", &*user), ("password", &*password)]).unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    while !is_over.load(Ordering::Relaxed) {
        sleep(Duration::from_millis(50));
        let Ok(mut connection) = reactor::block_on(database.connect()) else { continue };
        let mut run = |sql: &str| reactor::block_on(connection.execute(sql)).is_ok();
        while !is_over.load(Ordering::Relaxed) && run("BEGIN") {
            let has_run = (0..random.u8(1..4)).all(|_| {
                sleep(Duration::from_millis(random.u64(..20)));
                run(&random_statement(&mut random))
            });
            run(if has_run && random.u8(..10) > 0 { "COMMIT" } else { "ROLLBACK" });
        }
    }
}

/// So many `kills` come before the snapshot is left to end, and as many after. `restart` is called in both.
fn check_mirrors(db: &Db, kills: usize, restart: impl Fn()) {
    let seed = number_from("FLOTT_CRASH_SEED", 0);
    let (script, is_over, mut random) =
        (job(db), AtomicBool::new(false), fastrand::Rng::with_seed(seed + db.engine as u64));
    let memory = format!("-Dflott.state.memory-limit={}", crash_memory());
    let start = |random: &mut fastrand::Rng| {
        let parallelism = format!("-p{}", random.u8(1..4));
        db.begin(
            &script,
            &[&parallelism, "-Dexecution.checkpointing.interval=100ms", &memory, "-Dio.tmp.dirs=tmp"],
        )
    };
    scope(|threads| {
        struct End<'a>(&'a AtomicBool);
        impl Drop for End<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let _end = End(&is_over);
        for seed in [2 * seed, 2 * seed + 1] {
            let is_over = &is_over;
            threads.spawn(move || write_randomly(db, seed, is_over));
        }
        for kill in 0..2 * kills {
            let mut capture = start(&mut random);
            if kill % kills == 1 {
                assert_eq!(db.is_in_snapshot(), kill < kills, "{:?}", db.engine);
                restart();
                let before = db.checkpoint();
                eventually(|| {
                    db.checkpoint() > before + 3 || capture.job.child.try_wait().unwrap().is_some()
                });
            } else if kill == kills - 1 {
                let mut has_ended = || {
                    (0..25).any(|_| {
                        sleep(Duration::from_millis(20));
                        capture.job.child.try_wait().unwrap().is_some()
                    })
                };
                assert!((0..1200).any(|_| has_ended() || !db.is_in_snapshot()));
            }
            sleep(Duration::from_millis(random.u64(..60)));
            assert!(
                capture.job.child.try_wait().unwrap().is_none(),
                "{:?}: {}",
                db.engine,
                capture.job.stderr()
            );
        }
    });
    let capture = start(&mut random);
    let rows =
        |query: &str| db.sql(query).into_iter().map(|row| row.replace('|', ",")).sorted().collect_vec();
    let sums = "SELECT MOD(id, 7), COUNT(*), SUM(n) FROM (SELECT id, n FROM items UNION ALL SELECT id, n FROM counts) AS r GROUP BY 1";
    let copies: [(&str, &dyn Fn() -> Vec<String>); 4] = [
        (sums, &|| rows("SELECT * FROM sums")),
        ("SELECT * FROM items", &|| rows("SELECT * FROM item_copy")),
        ("SELECT * FROM counts", &|| rows("SELECT * FROM count_copy")),
        ("SELECT * FROM items", &|| db.query(&format!("{LAKE} SELECT * FROM lake.db.items"))),
    ];
    for (number, (source, copy)) in copies.into_iter().enumerate() {
        let source = rows(source);
        let differing = || {
            source
                .iter()
                .cloned()
                .merge_join_by(copy(), Ord::cmp)
                .filter(|pair| !pair.is_both())
                .collect_vec()
        };
        let is_equal = eventually(|| {
            sleep(Duration::from_millis(100));
            differing().is_empty()
        });
        assert!(is_equal, "{:?}, copy {number}: {:?} {}", db.engine, differing(), capture.job.stderr());
    }
}

fn copies_equal_their_source_through_a_few_kills(db: &Db) {
    check_mirrors(db, 5, || ());
}

#[test]
#[ignore = "needs databases: run it under `cargo xtask services`"]
fn copies_equal_their_source_through_a_hundred_kills() {
    let _alone = SERVERS.write().unwrap_or_else(PoisonError::into_inner);
    let engines = [Engine::Postgres, Engine::MySqlWithGtids];
    let meeting = Barrier::new(engines.len());
    scope(|threads| {
        for engine in engines {
            let meeting = &meeting;
            threads.spawn(move || {
                // One that fails must not leave the others waiting.
                let meetings = std::cell::Cell::new(0);
                let meet = || {
                    meetings.set(meetings.get() + 1);
                    meeting.wait().is_leader().then(restart_servers);
                    meeting.wait();
                };
                let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    check_mirrors(&Db::alone(engine), 50, meet)
                }));
                (meetings.get()..2).for_each(|_| meet());
                outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            });
        }
    });
}

mod thorough {
    use super::*;
    use crate::recovery::report_kills;

    #[test]
    #[ignore = "needs databases: run it under `cargo xtask services`"]
    fn copies_equal_their_source_through_kills_on_each_server() {
        let engines = [Engine::Postgres, Engine::MySqlWithGtids, Engine::MariaDb];
        let in_each_phase = number_from("FLOTT_CRASH_KILLS", 0).div_ceil(2 * engines.len() as u64).max(3);
        for engine in engines {
            check_mirrors(&Db::new(engine), in_each_phase as usize, || ());
            report_kills(2 * in_each_phase);
        }
    }
}
