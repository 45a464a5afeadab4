//! Slots, publications, replica identities and partitions.

use super::{Db, Engine, printed};
use crate::databases::variable;
use crate::support::eventually;

on_each_server!([Postgres] =>
    a_slot_advances_to_stored_checkpoints_alone_and_while_the_table_is_quiet,
    a_slot_that_is_lost_or_has_moved_fails_the_resume,
    a_slot_that_another_reader_has_left_is_read_from_its_committed_offset,
    what_the_log_would_lack_is_refused_with_the_statement_that_mends_it,
    an_unchanged_large_value_is_kept_or_stops_the_job,
    upserts_need_only_the_key,
    a_partition_that_comes_and_goes_between_two_heartbeats_is_noticed,
    a_partitioned_table_is_one_table,
    the_publication_has_the_tables_alone_and_at_all_times,
    a_pattern_takes_new_tables_and_no_renamed_ones,
    a_table_that_is_made_anew_stops_the_job,
    a_transaction_that_spans_the_snapshot_is_read_once,
);

const COLUMNS: &str = "id INT PRIMARY KEY NOT ENFORCED, v STRING";
const OFTEN: &str = ", 'heartbeat.interval.ms' = '50 ms'";

/// Whether the slot has been confirmed up to a place in the log.
fn has_confirmed(db: &Db, lsn: &str) -> bool {
    db.sql(&format!(
        "SELECT confirmed_flush_lsn >= '{lsn}' FROM pg_replication_slots WHERE slot_name = '{}_t'",
        db.name
    )) == ["t"]
}

fn a_slot_advances_to_stored_checkpoints_alone_and_while_the_table_is_quiet(db: &Db) {
    db.create("t", "id INT PRIMARY KEY, v TEXT");
    let (script, end) = (db.printing(COLUMNS, ""), || db.sql("SELECT pg_current_wal_lsn()").remove(0));
    let mut job = db.capture(&script, &[]);
    db.sql("CREATE TABLE other AS SELECT 1");
    let quiet = end();
    assert!(eventually(|| has_confirmed(db, &quiet)));
    db.sql("INSERT INTO t VALUES (1, 'a')");
    job.expect(&["+I[1, a]"]);
    job.stop();

    let unstored = db.start(&script, &[super::CHECKPOINTS[1]]);
    let mut unstored = super::Capture { engine: Engine::Postgres, job: unstored, seen: 0 };
    unstored.expect(&["+I[1, a]"]);
    let before = end();
    for id in 2..12 {
        db.sql(&format!("INSERT INTO t VALUES ({id}, 'b'); SELECT pg_sleep(0.1)"));
        unstored.expect(&[&format!("+I[{id}, b]")]);
    }
    assert!(!has_confirmed(db, &before));
    assert!(unstored.job.stderr().contains("pg_drop_replication_slot"), "{}", unstored.job.stderr());
}

fn a_slot_that_is_lost_or_has_moved_fails_the_resume(db: &Db) {
    db.create("t", "id INT PRIMARY KEY, v TEXT");
    let (script, slot) = (db.printing(COLUMNS, ""), format!("'{}_t'", db.name));
    db.capture(&script, &[]).stop();
    db.await_rows(&format!("SELECT active FROM pg_replication_slots WHERE slot_name = {slot}"), &["f"]);
    db.check_resume_fails(&script.replace("_t'", "_u'"), &["set 'slot.name' back"]);
    db.sql(&format!("INSERT INTO t VALUES (1, 'a'); SELECT pg_drop_replication_slot({slot})"));
    db.check_resume_fails(&script, &["are lost", "is gone", "--fresh"]);
    db.sql(&format!("SELECT pg_create_logical_replication_slot({slot}, 'pgoutput')"));
    db.check_resume_fails(&script, &["are lost", "has moved on"]);
}

fn a_slot_that_another_reader_has_left_is_read_from_its_committed_offset(db: &Db) {
    db.create("t", "id INT PRIMARY KEY, v TEXT");
    let script = db.printing(
        COLUMNS,
        ", 'scan.startup.mode' = 'committed-offset', 'decoding.plugin.name' = 'decoderbufs'",
    );
    db.check_fails(&script, &["committed-offset", "not there"]);
    db.sql(&format!(
        "CREATE PUBLICATION dbz_publication FOR ALL TABLES; INSERT INTO t VALUES (1, 'a');
         SELECT pg_create_logical_replication_slot('{}_t', 'pgoutput'); INSERT INTO t VALUES (2, 'b')",
        db.name
    ));
    db.capture(&script, &[]).expect(&["+I[2, b]"]);
}

fn what_the_log_would_lack_is_refused_with_the_statement_that_mends_it(db: &Db) {
    let (user, password) = (&db.name, variable("DATABASE_PASSWORD"));
    db.sql(&format!(
        "CREATE UNLOGGED TABLE t (id INT PRIMARY KEY, v TEXT, g INT GENERATED ALWAYS AS (id) STORED); INSERT INTO t VALUES (1, 'a');
         CREATE TABLE keyless (n INT); CREATE ROLE {user} LOGIN PASSWORD '{password}'"
    ));
    let script = db.printing(COLUMNS, "").replace("'flott'", &format!("'{user}'"));
    for start in [
        "GRANT SELECT",
        "ALTER ROLE",
        "ALTER TABLE t SET LOGGED",
        "ALTER TABLE t REPLICA IDENTITY FULL",
        "CREATE PUBLICATION",
    ] {
        let stderr = db.start(&script, &[]).wait().stderr;
        let statement = stderr
            .find(&format!("run {start}"))
            .map(|at| &stderr[at + 4..])
            .unwrap_or_else(|| panic!("{start}: {stderr}"));
        db.sql(statement.split([',', ':', '\n']).next().unwrap());
    }
    db.capture(&script, &[]).expect(&["+I[1, a]"]);
    db.check_fails(&db.printing("id INT, g INT", ""), &["generated column `g`"]);
    db.check_fails(
        &(db.captured("u", "t.*", COLUMNS, "") + &printed("SELECT * FROM u")),
        &["keyless could no longer be updated"],
    );
    db.sql("CREATE PUBLICATION part FOR TABLE t WHERE (id > 0); CREATE PUBLICATION few FOR TABLE t WITH (publish = 'insert')");
    db.check_fails(
        &db.printing(COLUMNS, ", 'debezium.publication.name' = 'part'"),
        &["does not have all rows"],
    );
    db.check_fails(
        &db.printing(COLUMNS, ", 'debezium.publication.name' = 'few'"),
        &["ALTER PUBLICATION \"few\" SET"],
    );
}

fn an_unchanged_large_value_is_kept_or_stops_the_job(db: &Db) {
    db.create("t", "id INT PRIMARY KEY, n INT, v TEXT");
    db.sql("ALTER TABLE t ALTER v SET STORAGE EXTERNAL; INSERT INTO t VALUES (1, 0, repeat('x', 100000))");
    let script = |more| {
        db.captured("t", "t", "id INT PRIMARY KEY NOT ENFORCED, n INT, v STRING", more)
            + &printed("SELECT n, CHAR_LENGTH(v) FROM t")
    };
    for (more, before) in [("", 0), (", 'changelog-mode' = 'upsert'", 1)] {
        let mut job = db.capture(&script(more), &[]);
        job.expect(&[&format!("+I[{before}, 100000]")]);
        db.sql("UPDATE t SET n = n + 1");
        job.expect(&[&format!("-U[{before}, 100000]"), &format!("+U[{}, 100000]", before + 1)]);
        if before == 1 {
            db.sql("ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET n = n + 1");
            return job.check_fails(&["the large value of `v`", "REPLICA IDENTITY FULL"]);
        }
        job.stop();
        std::fs::remove_dir_all(db.folder.path("state")).unwrap();
    }
}

fn upserts_need_only_the_key(db: &Db) {
    db.sql("CREATE TABLE t (id INT PRIMARY KEY, v TEXT NOT NULL); INSERT INTO t VALUES (1, 'a')");
    let mut job = db.capture(
        &db.printing("id INT PRIMARY KEY NOT ENFORCED, v STRING NOT NULL", ", 'changelog-mode' = 'upsert'"),
        &["-p1"],
    );
    job.expect(&["+I[1, a]"]);
    db.sql("UPDATE t SET v = 'b'; UPDATE t SET id = 2; DELETE FROM t");
    job.expect(&["-U[1, a]", "+U[1, b]", "-D[1, b]", "+I[2, b]", "-D[2, b]"]);
    drop(job);
    db.check_fails(
        &db.printing("id INT, v STRING PRIMARY KEY NOT ENFORCED", ", 'changelog-mode' = 'upsert'"),
        &["REPLICA IDENTITY FULL"],
    );
}

fn a_partitioned_table_is_one_table(db: &Db) {
    let partition = |name: &str, from: u32| {
        format!(
            "CREATE TABLE {name} PARTITION OF t FOR VALUES FROM ({from}) TO ({from} + 10); ALTER TABLE {name} REPLICA IDENTITY FULL;"
        )
    };
    db.sql(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT) PARTITION BY RANGE (id); ALTER TABLE t REPLICA IDENTITY FULL; {}
         CREATE TABLE t_b (v TEXT, id INT PRIMARY KEY); ALTER TABLE t_b REPLICA IDENTITY FULL;
         ALTER TABLE t ATTACH PARTITION t_b FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1, 'a'), (11, 'b');
         CREATE PUBLICATION via_root FOR TABLE t WITH (publish_via_partition_root)",
        partition("t_a", 0)
    ));
    let columns = "id INT PRIMARY KEY NOT ENFORCED, v STRING, table_name STRING METADATA";
    for (more, last) in
        [(", 'debezium.publication.name' = 'via_root'", "DROP TABLE t_c"), ("", "TRUNCATE t_c")]
    {
        let mut job = db.capture(
            &(db.captured("t", "t|t_a", columns, &format!("{OFTEN}{more}")) + &printed("SELECT * FROM t")),
            &[],
        );
        job.expect_unordered(&["+I[1, a, t]", "+I[11, b, t]"]);
        db.sql(&(partition("t_c", 20) + "UPDATE t SET id = 21 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 21; UPDATE t SET v = v WHERE id = 11"));
        job.expect(&[
            "-D[1, a, t]",
            "+I[21, a, t]",
            "-D[21, a, t]",
            "+I[1, a, t]",
            "-U[11, b, t]",
            "+U[11, b, t]",
        ]);
        db.sql(last);
        job.check_fails(&[if more.is_empty() { "truncated" } else { "lost a partition" }]);
        std::fs::remove_dir_all(db.folder.path("state")).unwrap();
    }
    let mut job = db.capture(&db.printing(COLUMNS, OFTEN), &[]);
    job.expect_unordered(&["+I[1, a]", "+I[11, b]"]);
    let attach = |name: &str, id: u32, rows: &str| {
        format!(
            "CREATE TABLE {name} (id INT PRIMARY KEY, v TEXT); {rows}
             ALTER TABLE t ATTACH PARTITION {name} FOR VALUES FROM ({id}) TO ({id} + 10); ALTER TABLE {name} OWNER TO pg_monitor;"
        )
    };
    db.sql(
        &(attach("t_d", 30, "")
            + "INSERT INTO t VALUES (30, 'd'); SELECT pg_sleep(0.3); INSERT INTO t VALUES (31, 'e')"),
    );
    job.expect(&["+I[30, d]", "+I[31, e]"]);
    db.sql(&format!("BEGIN; {} COMMIT", attach("t_e", 40, "INSERT INTO t_e VALUES (40, 'f');")));
    job.check_fails(&["partition attached"]);
}

fn a_partition_that_comes_and_goes_between_two_heartbeats_is_noticed(db: &Db) {
    db.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT) PARTITION BY RANGE (id); ALTER TABLE t REPLICA IDENTITY FULL;
         CREATE PUBLICATION via_root FOR TABLE t WITH (publish_via_partition_root)",
    );
    let fill = "CREATE TABLE t_a PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 'a')";
    for more in [", 'debezium.publication.name' = 'via_root'", ""] {
        let script = db.printing(COLUMNS, &format!(", 'heartbeat.interval.ms' = '1 h'{more}"));
        db.capture(&script, &[]).stop();
        db.sql(&format!("{fill}; DROP TABLE t_a"));
        db.check_resume_fails(&script, &["lost a partition"]);
        std::fs::remove_dir_all(db.folder.path("state")).unwrap();

        let mut job = db.capture(&script, &[]);
        db.sql(fill);
        job.expect(&["+I[1, a]"]);
        job.stop();
        db.sql("DROP TABLE t_a");
        db.check_resume_fails(&script, &["lost a partition"]);
        std::fs::remove_dir_all(db.folder.path("state")).unwrap();
    }

    db.sql("CREATE TABLE alike (id INT PRIMARY KEY, v TEXT); CREATE PUBLICATION shared FOR TABLE t, alike");
    let script = db.printing(COLUMNS, ", 'debezium.publication.name' = 'shared'");
    db.capture(&script, &[]).stop();
    db.sql("INSERT INTO alike VALUES (2, 'b')");
    db.sql(&format!("ALTER PUBLICATION shared DROP TABLE alike; {fill}"));
    db.capture(&script, &[]).expect(&["+I[1, a]"]);
}

fn the_publication_has_the_tables_alone_and_at_all_times(db: &Db) {
    db.create("t", "id INT PRIMARY KEY, v TEXT");
    db.sql("CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (1, 'a')");
    let (script, publication) = (
        db.printing(COLUMNS, ", 'connect.timeout' = '1 s'"),
        format!("ALTER PUBLICATION flott_{}_t", db.name),
    );
    let mut job = db.capture(&script, &[]);
    db.sql("UPDATE child SET v = 'b'; INSERT INTO t VALUES (2, 'c')");
    job.expect(&["+I[2, c]"]);
    db.await_rows(
        &format!("SELECT active FROM pg_replication_slots WHERE slot_name = '{}_t'", db.name),
        &["t"],
    );
    db.check_fails(&script, &["is in use", "'slot.name'"]);
    job.stop();
    db.sql(&format!(
        "{publication} DROP TABLE ONLY t; INSERT INTO t VALUES (3, 'd'); {publication} ADD TABLE ONLY t"
    ));
    db.check_resume_fails(&script, &["has left out public.t"]);
}

fn a_pattern_takes_new_tables_and_no_renamed_ones(db: &Db) {
    db.create("t_1", "id INT PRIMARY KEY, v TEXT");
    db.create("other", "id INT PRIMARY KEY, v TEXT");
    db.sql("CREATE PUBLICATION dbz_publication FOR TABLE t_1; INSERT INTO other VALUES (9, 'z')");
    let mut job = db.capture(&(db.captured("t", "t_.*", COLUMNS, "") + &printed("SELECT * FROM t")), &[]);
    db.sql("CREATE TABLE t_2 (id INT PRIMARY KEY, v TEXT); INSERT INTO t_2 VALUES (1, 'a')");
    job.expect(&["+I[1, a]"]);
    db.sql("ALTER TABLE other RENAME TO t_3; DELETE FROM t_3");
    job.check_fails(&["t_3 has had another name"]);
}

fn a_table_that_is_made_anew_stops_the_job(db: &Db) {
    db.create("t", "id INT PRIMARY KEY, v TEXT");
    let job = db.capture(&db.printing(COLUMNS, OFTEN), &[]);
    db.sql("BEGIN; DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, v TEXT); COMMIT");
    job.check_fails(&["public.t", "--fresh"]);
}

fn a_transaction_that_spans_the_snapshot_is_read_once(db: &Db) {
    use std::io::Write;
    db.create("t", "id INT PRIMARY KEY, v TEXT");
    db.insert("t", (0..400).map(|id| format!("{id}, 'old'")));
    let script = db.captured("t", "t", COLUMNS, ", 'scan.incremental.snapshot.chunk.size' = '1'")
        + &printed("SELECT * FROM t");
    let mut lines = db
        .run(&script, &[super::CHECKPOINTS[0], "-p1", "-Dflott.stop.after-records=10"])
        .stdout
        .lines()
        .count();
    // The first transaction commits after the second, and after some more chunks.
    let mut writer = crate::support::Running::of(db.client().stdin(std::process::Stdio::piped()));
    let mut statements = writer.child.stdin.take().unwrap();
    writeln!(statements, "BEGIN; UPDATE t SET v = 'new' WHERE id < 399; SELECT 'open';").unwrap();
    assert!(eventually(|| writer.stdout().contains("open")));
    db.sql("UPDATE t SET v = 'new' WHERE id = 399");
    lines += db
        .run(&script, &[super::CHECKPOINTS[0], "-p1", "-Dflott.stop.after-records=10"])
        .stdout
        .lines()
        .count();
    writeln!(statements, "COMMIT;").unwrap();
    drop(statements);
    writer.wait();
    assert!(lines < 399);
    let mut job = db.capture(&script, &["-p1"]);
    assert!(job.take(400 - lines).into_iter().eq((lines..400).map(|id| format!("+I[{id}, new]"))));
    db.sql("INSERT INTO t VALUES (400, 'last')");
    assert!(
        job.take(2 * lines)
            .into_iter()
            .eq((0..lines).flat_map(|id| [format!("-U[{id}, old]"), format!("+U[{id}, new]")]))
    );
    job.expect(&["+I[400, last]"]);
}
