//! Checkpoints of jobs over databases, each beside its script. None is ever written again.

use super::{Db, Engine};
use crate::stored_jobs::{finish, restored, resume};
use crate::support::eventually;

/// Its scans were under way, and the database has lost the commit of the rows that the checkpoint holds.
#[test]
fn scans_and_an_exactly_once_sink_go_on() {
    let db = Db { folder: restored("databases/fixtures/jdbc/format-2"), ..Db::new(Engine::Sqlite) };
    db.sql("CREATE TABLE keyed (n BIGINT PRIMARY KEY); CREATE TABLE unkeyed (n BIGINT); CREATE TABLE once (n BIGINT)");
    db.insert("keyed", (1..=40).map(|n| n.to_string()));
    db.insert("unkeyed", (41..=80).map(|n| n.to_string()));
    finish(&db.folder);
    assert_eq!(db.sql("SELECT n FROM once ORDER BY n"), Vec::from_iter((1..=80).map(|n| n.to_string())));
}

/// A place in a log holds only for the server that wrote it. That is the last thing to be checked, when all of the
/// state has been read.
#[test]
#[ignore = "needs databases: run it under `cargo xtask services`"]
fn a_capture_takes_its_state_and_lacks_only_its_own_server() {
    let _servers = Db::new(Engine::Sqlite);
    let refusals = [
        ("postgres-cdc", "the changes after 0/152AF78 are lost: this is another server"),
        ("mysql-cdc", "this server lacks transactions that the job has read"),
    ];
    for (connector, words) in refusals {
        let folder = restored(&format!("databases/fixtures/{connector}/format-2"));
        let mut job = resume(&folder);
        eventually(|| job.stderr().contains(words) || job.child.try_wait().unwrap().is_some());
        assert!(job.stderr().contains(words), "{}", job.stderr());
    }
}
