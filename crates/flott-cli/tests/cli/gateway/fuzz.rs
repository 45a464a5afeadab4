//! Mutated requests and state files get an answer or a message: no panic, no hang, and 2 GB at most.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::conformance::{copy, entries};
use crate::fuzz::{check_seeds, is_a_bug, mutate_json, mutated, within_memory};

fn command(folder: &Folder, flags: &[&str]) -> Command {
    within_memory(folder, &[&["gateway", "-p", "2", "--listen", "127.0.0.1:0"], flags].concat())
}

fn mutated_json(mut whole: Value, random: &mut Rng) -> Vec<u8> {
    if random.u8(..3) == 0 {
        return mutated(whole.to_string().as_bytes(), random);
    }
    mutate_json(&mut whole, random);
    whole.to_string().into_bytes()
}

/// A request for each route that reads its path or its body.
fn requests(session: &str, operation: &str) -> [(&'static str, String, Value); 9] {
    let settings = json!({"table.local-time-zone": "Asia/Tokyo", "parallelism.default": 2, "table.exec.state.ttl": "1 h"});
    let query =
        "SELECT n + 1, ROW('é😀', ARRAY[1.5]), TIMESTAMP '2024-02-29 23:59:59' FROM (VALUES 1, 2) AS t (n)";
    let script = "SET 'a' = ';'; -- é;\nEXECUTE STATEMENT SET BEGIN INSERT INTO `t;` VALUES (1); END; /* ; */ SELECT 1";
    let statement = json!({"statement": query, "executionTimeout": 0, "executionConfig": settings});
    let refresh =
        json!({"isPeriodic": true, "scheduleTime": "2024-02-29 23:59:59", "staticPartitions": {"day": "x"}});
    [
        ("POST", "/v4/sessions".to_owned(), json!({"sessionName": "fuzz", "properties": settings})),
        ("POST", "/v4/split-script".to_owned(), json!({ "script": script })),
        ("POST", format!("{session}/statements"), statement),
        (
            "POST",
            format!("{session}/configure-session"),
            json!({"statement": "CREATE TEMPORARY VIEW v AS SELECT 1"}),
        ),
        ("POST", format!("{session}/complete-statement"), json!({"statement": query, "position": 23})),
        ("POST", format!("{session}/materialized-tables/a.%60b%60.c/refresh"), refresh),
        ("GET", format!("{operation}/result/0?rowFormat=PLAIN_TEXT"), json!({})),
        ("POST", format!("{operation}/cancel"), json!({})),
        ("DELETE", format!("{operation}/close"), json!({})),
    ]
}

/// The whole response. An HTTP client would refuse or escape most mutated paths.
fn send(gateway: &Gateway, method: &str, path: &[u8], body: &[u8]) -> String {
    let mut socket = TcpStream::connect(gateway.url.trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let head = format!(
        " HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    socket.write_all(&[method.as_bytes(), b" ", path, head.as_bytes(), body].concat()).unwrap();
    let mut response = Vec::new();
    // A server that refuses a request before its end may reset the connection after its answer.
    let end = socket.read_to_end(&mut response);
    assert!(end.is_ok() || !response.is_empty(), "{end:?}");
    String::from_utf8_lossy(&response).into_owned()
}

#[test]
fn a_mutated_request_is_answered_or_refused() {
    let folder = Folder::new();
    let gateway = Gateway::of(&mut command(&folder, &["--restrict"]));
    check_seeds(150, |random| {
        let session = gateway.session();
        let (method, path, body) =
            random.choice(requests(&session.path, &session.submit("SHOW CATALOGS"))).unwrap();
        let (path, body) = match body == json!({}) || random.u8(..5) == 0 {
            true => (mutated(path.as_bytes(), random), body.to_string().into_bytes()),
            false => (path.into_bytes(), mutated_json(body, random)),
        };
        let response = send(&gateway, method, &path, &body);
        let request = format!("{} {}", path.escape_ascii(), body.escape_ascii());
        assert!(response.starts_with("HTTP/1.1 ") && !is_a_bug(&response), "{request}: {response}");
        let answer: Value = response.rsplit("\r\n").next().unwrap().parse().unwrap_or_default();
        if let Some(handle) = answer["operationHandle"].as_str() {
            let result = session.result(&format!("{}/operations/{handle}", session.path), "JSON");
            assert!(!result.as_ref().is_err_and(|error| is_a_bug(error)), "{request}: {result:?}");
        }
        let opened = answer["sessionHandle"].as_str().map(|handle| format!("/sessions/{handle}"));
        for session in opened.iter().chain([&session.path]) {
            gateway.ask("DELETE", session, json!({}));
        }
        response.starts_with("HTTP/1.1 200")
    });
    assert_eq!(gateway.session().rows("SELECT 6 * 7"), ["42"]);
    assert!(!is_a_bug(&gateway.process.stderr()), "{}", gateway.process.stderr());
}

#[test]
fn a_mutated_state_directory_opens_or_is_refused() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/gateway/fixtures/format-1");
    let statements = [
        "SHOW JOBS",
        "SHOW CREATE TABLE notes.shop.`an order`",
        "EXPLAIN SELECT * FROM notes.shop.`an order`",
        "EXPLAIN INSERT INTO copied SELECT * FROM numbers UNION ALL SELECT * FROM twice",
        "SHOW CREATE MATERIALIZED TABLE lake.shop.daily",
    ];
    check_seeds(20, |random| {
        let folder = Folder::new();
        ["state", "copied"].iter().for_each(|name| copy(&fixture.join(name), &folder.path(name)));
        let records = ["state/jobs", "state/tables"].into_iter().flat_map(|name| entries(&folder.path(name)));
        let file = random.choice(Vec::from_iter(records.chain([folder.path("state/catalog.json")]))).unwrap();
        let mutant = mutated_json(fs::read_to_string(&file).unwrap().parse().unwrap(), random);
        fs::write(&file, mutant).unwrap();
        let gateway = match Gateway::try_of(&mut command(&folder, &["--state", "state", "--allow-path", "."]))
        {
            Ok(gateway) => gateway,
            Err(outcome) => {
                assert!(outcome.status == Some(1) && !is_a_bug(&outcome.stderr), "{outcome:?}");
                return false;
            }
        };
        let session = gateway.session();
        let errors = String::from_iter(statements.iter().filter_map(|sql| session.try_rows(sql).err()));
        let log = gateway.process.stderr();
        assert!(!is_a_bug(&errors) && !is_a_bug(&log), "{errors}\n{log}");
        true
    });
}
