//! The `hive` catalog, on a real metastore.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use flott_metastore::{HiveSite, HiveTable, LockOptions, Metastore, TableLock};

use super::catalogs::check_catalog;
use super::*;

fn lake_at(uri: &str, more: &[(&str, &str)]) -> Lake {
    Lake::new(&[&[("uri", uri), ("warehouse", "FOLDER")], more].concat())
}

fn lake(more: &[(&str, &str)]) -> Lake {
    lake_at(&variable("METASTORE_URI"), more)
}

fn metastore_at(uri: &str) -> Metastore {
    let mut site = HiveSite::default();
    site.set("hive.metastore.uris", uri);
    Metastore::new(&site).unwrap()
}

fn entry(lake: &Lake, table: &str) -> HiveTable {
    metastore_at(&variable("METASTORE_URI")).table(&lake.database, table).unwrap().unwrap()
}

/// The URI of a way to the metastore. It closes the connection in place of the reply to each request that `cuts`.
/// Such a request reaches the metastore only if it is `delivered`.
fn proxy(delivered: bool, cuts: impl Fn(&str) -> bool + Send + Sync + 'static) -> String {
    let (listener, cuts) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(cuts));
    let uri = format!("thrift://{}", listener.local_addr().unwrap());
    let serve = move |mut client: TcpStream, cuts: Arc<dyn Fn(&str) -> bool + Send + Sync>| {
        let mut server = TcpStream::connect(&variable("METASTORE_URI")["thrift://".len()..])?;
        let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
        let forward = std::thread::spawn(move || std::io::copy(&mut replies, &mut back));
        let mut buffer = vec![0; 1 << 20];
        while let length @ 1.. = client.read(&mut buffer)? {
            if cuts(&String::from_utf8_lossy(&buffer[..length])) {
                if delivered {
                    // The client learns of the cut only when the metastore has answered.
                    let mut other = TcpStream::connect(server.peer_addr()?)?;
                    other.write_all(&buffer[..length])?;
                    other.read_exact(&mut [0])?;
                }
                break;
            }
            server.write_all(&buffer[..length])?;
        }
        client.shutdown(Shutdown::Both).and(server.shutdown(Shutdown::Both))?;
        forward.join().unwrap()
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let cuts = Arc::clone(&cuts);
            std::thread::spawn(move || serve(client, cuts));
        }
    });
    uri
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_hive_catalog_keeps_tables_though_its_first_server_is_down() {
    check_catalog(lake_at(&format!("thrift://127.0.0.1:1,{}", variable("METASTORE_URI")), &[]), true);
}

#[test]
fn a_metastore_that_is_down_or_is_none_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let web_server = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client
                .read(&mut [0; 1024])
                .and_then(|_| client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n"));
        }
    });
    for (address, word) in [("127.0.0.1:1", "refused"), (&web_server, "not a metastore's")] {
        Lake::hadoop().check_fails(
            &format!("CREATE CATALOG c WITH ('type' = 'iceberg', 'uri' = 'thrift://{address}'); SHOW DATABASES IN c"),
            &["Hive metastore", address, word],
        );
    }
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn the_metastore_shows_columns_and_properties_and_other_tables_are_left_alone() {
    let mut lake = lake(&[]);
    lake.run(
        "CREATE TABLE t (n BIGINT COMMENT 'count', m MAP<STRING, ROW<a DECIMAL(5, 2)>>) WITH ('gc.enabled' = 'false', 'x' = 'y');
         INSERT INTO t (n) VALUES (1), (2);
         ALTER TABLE t RESET ('x')",
    );
    let entry = entry(&lake, "t");
    let columns =
        entry.storage.columns.iter().map(|column| (&*column.name, &*column.type_name)).collect_vec();
    assert_eq!(columns, [("n", "bigint"), ("m", "map<string,struct<a:decimal(5,2)>>")]);
    assert_eq!(entry.kind, HiveTable::EXTERNAL);
    assert!(entry.has_parameter("numRows", "2") && entry.has_parameter("external.table.purge", "false"));
    assert!(!entry.parameters.contains_key("x"));

    let plain = HiveTable::new(&lake.database, "plain", HiveTable::MANAGED);
    metastore_at(&variable("METASTORE_URI")).create_table(&plain).unwrap();
    lake.check("SHOW TABLES", &["t"]);
    lake.check_fails("DROP TABLE plain", &["not an Iceberg table"]);
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn writers_at_the_same_time_lose_no_commit_with_locks_or_without() {
    for locks in ["true", "false"] {
        let mut lake = lake(&[("iceberg.engine.hive.lock-enabled", locks)]);
        lake.create("t", "", "");
        std::thread::scope(|scope| {
            for part in 0..3 {
                let (options, database) = (lake.options.clone(), lake.database.clone());
                scope.spawn(move || {
                    let folder = tempfile::tempdir().unwrap();
                    let mut writer =
                        Writer::new(&Lake { folder, options, database, session: session() }, "t");
                    (0..3).for_each(|key| drop(writer.store(&[insert([key, part, 0])])));
                });
            }
        });
        lake.check("SELECT COUNT(*), COUNT(DISTINCT k * 3 + part) FROM t", &["9,9"]);
    }
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_commit_is_made_once_whether_its_request_or_its_reply_is_lost() {
    for delivered in [true, false] {
        let alterations = Arc::new(AtomicU32::new(0));
        let counted = Arc::clone(&alterations);
        let uri = proxy(delivered, move |request| {
            request.contains("alter_table") && counted.fetch_add(1, Ordering::Relaxed) == 0
        });
        let mut lake = lake_at(&uri, &[]);
        lake.create("t", "", "");
        Writer::new(&lake, "t").store(&[insert([1, 2, 3])]);
        assert_eq!(alterations.load(Ordering::Relaxed), if delivered { 1 } else { 2 });
        lake.check("SELECT * FROM t", &["1,2,3"]);
    }
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn a_lock_is_waited_for_while_its_holder_lives_and_removed_when_it_is_dead() {
    let mut lake = lake(&[]);
    lake.create("t", "", "");
    let take = |uri: &str, heartbeat_millis, timeout_millis| {
        let [heartbeat_interval, timeout] = [heartbeat_millis, timeout_millis].map(Duration::from_millis);
        TableLock::acquire(
            &metastore_at(uri),
            &lake.database,
            "t",
            LockOptions { timeout, heartbeat_interval },
        )
    };
    let living = take(&variable("METASTORE_URI"), 5000, 60_000).unwrap();
    let refusal = take(&variable("METASTORE_URI"), 5000, 300).err().unwrap();
    assert!(refusal.message().contains("another writer"), "{refusal}");
    drop(living);

    let mute = proxy(false, |request| request.contains("heartbeat") || request.contains("unlock"));
    let _dead = take(&mute, 100, 60_000).unwrap();
    lake.check("INSERT INTO t VALUES (1, 2, 3); SELECT * FROM t", &["1,2,3"]);
}

#[test]
#[ignore = "needs a Hive metastore: run it under `cargo xtask services`"]
fn java_and_flott_commit_to_each_others_tables() {
    let mut lake = lake(&[]);
    lake.create("t", "", "");
    let mut writer = Writer::new(&lake, "t");
    writer.store(&[insert([0, 0, 0])]);
    let mut java = Command::new("java")
        .args(["-XX:TieredStopAtLevel=1", "-cp", &variable("METASTORE_CLASS_PATH")])
        .arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/iceberg/write/HivePeer.java"))
        .args([&variable("METASTORE_URI"), &lake.database])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let said = BufReader::new(java.stdout.take().unwrap()).lines().next();
    (1..6).for_each(|key| drop(writer.store(&[insert([key, 0, 0])])));
    assert!(java.wait().unwrap().success());
    assert_eq!(said.unwrap().unwrap(), "rows 1");
    lake.check("SELECT COUNT(*) FROM t", &["6"]);
    assert_eq!(entry(&lake, "t").parameters.keys().filter(|key| key.starts_with("java.")).count(), 5);
    lake.check(
        "INSERT INTO from_java VALUES (TO_TIMESTAMP_LTZ(0, 3)); SELECT COUNT(*) FROM from_java",
        &["1"],
    );
}
