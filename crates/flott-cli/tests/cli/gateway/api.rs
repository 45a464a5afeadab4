//! Sessions, operations and results.

use super::*;

#[test]
fn each_answer_is_that_of_flinks_gateway() {
    /// flott calls every column of a result nullable.
    fn without_nullability(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.remove("nullable");
                members.values_mut().for_each(without_nullability);
            }
            Value::Array(items) => items.iter_mut().for_each(without_nullability),
            _ => {}
        }
    }
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    let session = gateway.session();
    for line in include_str!("../../../../../tests/gateway/flink.jsonl").lines() {
        let mut flink: Value = serde_json::from_str(line).unwrap();
        let operation = session.submit(flink["statement"].as_str().unwrap());
        let page = session.result(&operation, flink["results"]["rowFormat"].as_str().unwrap()).unwrap();
        let mut own = json!({ "statement": flink["statement"], "hasJob": page.get("jobID").is_some() });
        ["isQueryResult", "resultKind", "results"].into_iter().for_each(|key| own[key] = page[key].clone());
        [&mut own, &mut flink].into_iter().for_each(without_nullability);
        assert_eq!(own, flink);
    }
}

#[test]
fn every_version_answers_and_the_dashboard_is_beside_it() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    assert_eq!(gateway.ok("GET", "/v1/api_versions", json!({}))["versions"], json!(["V1", "V2", "V3", "V4"]));
    for version in ["", "/v1", "/v2", "/v3", "/v4"] {
        let opened = gateway.ok(
            "POST",
            &format!("{version}/sessions"),
            json!({ "properties": { "pipeline.name": "n", "s3.secret-key": "hush" } }),
        );
        let session = Session {
            gateway: &gateway,
            path: format!("{version}/sessions/{}", opened["sessionHandle"].as_str().unwrap()),
        };
        let config = gateway.ok("GET", &session.path, json!({}));
        assert!(
            config["properties"]["pipeline.name"] == "n" && !config.to_string().contains("hush"),
            "{config}"
        );
        let operation = session.submit("SELECT 1");
        assert!(eventually(
            || gateway.ok("GET", &format!("{operation}/status"), json!({}))["status"] == "FINISHED"
        ));
        assert_eq!(session.result(&operation, "json").unwrap()["results"]["data"][0]["fields"], json!([1]));
        assert_eq!(gateway.ok("DELETE", &session.path, json!({}))["status"], "CLOSED");
        assert_eq!(gateway.ask("POST", &format!("{}/heartbeat", session.path), json!({})).0, 500);
    }
    assert_eq!(gateway.ok("GET", "/v1/jobs", json!({}))["jobs"].as_array().unwrap().len(), 5);
    assert_eq!(gateway.ask("GET", "/readyz", json!({})).0, 200);
}

#[test]
fn a_result_comes_in_pages_and_the_last_can_be_had_again() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    let session = gateway.session();
    session.run(&sequence("numbers", 12_000, 1_000_000));
    let (operation, mut numbers) = (session.submit("SELECT n FROM numbers"), Vec::new());
    let page = |token: u64| session.page(&format!("{operation}/result/{token}?rowFormat=JSON"));
    for token in 0.. {
        let first = page(token).unwrap();
        let rows = first["results"]["data"].as_array().unwrap();
        assert!(rows.len() <= 5000 && page(token).as_ref() == Ok(&first));
        assert!(page(token + 2).unwrap_err().contains("next token"));
        numbers.extend(rows.iter().map(|row| row["fields"][0].as_u64().unwrap()));
        if first["resultType"] == "EOS" {
            break;
        }
    }
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(1..=12_000));
}

#[test]
fn a_decimal_that_a_double_would_round_is_text_and_a_variant_is_only_text() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    let session = gateway.session();
    let exact = session.result(&session.submit("SELECT 1234567890123456789.01"), "JSON").unwrap();
    assert_eq!(exact["results"]["data"][0]["fields"], json!(["1234567890123456789.01"]));
    assert!(
        session
            .result(&session.submit("SELECT PARSE_JSON('[1]')"), "JSON")
            .unwrap_err()
            .contains("PLAIN_TEXT")
    );
    assert_eq!(session.rows("SELECT PARSE_JSON('[1]')"), ["[1]"]);
}

#[test]
fn bad_requests_and_statements_get_errors_that_name_the_cause() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    let session = gateway.session();
    for (statement, words) in [
        ("SELECT\n  nope", "line 2, column 3: "),
        ("SELECT 1; SELECT 2", "one statement at a time"),
        ("-- nothing", "no statement"),
        ("EXECUTE STATEMENT SET BEGIN INSERT INTO t VALUES (1);", "Encountered \"<EOF>\""),
        ("SELECT CAST(s AS INT) FROM (VALUES 'x') AS t(s)", "'x'"),
        ("INSERT INTO nope VALUES (1)", "nope"),
        ("SET 'flott.cluster.hosts' = 'a:1'", "cannot set"),
        ("STOP JOB 'abc'", "not the id of one running job"),
        ("CREATE MATERIALIZED TABLE m AS SELECT 1", "--state"),
    ] {
        session.assert_fails(statement, words);
    }
    let failed = session.submit("SELECT nope");
    assert!(eventually(|| gateway.ok("GET", &format!("{failed}/status"), json!({}))["status"] == "ERROR"));
    for (method, path, body, status) in [
        ("POST", format!("{}/statements", session.path), json!({ "statement": 1 }), 400),
        ("POST", format!("{}/statements", session.path), json!({ "statement": "x".repeat(1 << 20) }), 413),
        ("POST", format!("{}/configure-session", session.path), json!({ "statement": "SELECT 1" }), 500),
        ("GET", format!("{failed}/result/-1"), json!({}), 400),
        ("GET", format!("{failed}/result/0?rowFormat=XML"), json!({}), 400),
        ("POST", "/sessions".to_owned(), json!({ "properties": { "parallelism.default": "many" } }), 500),
    ] {
        let answer = gateway.ask(method, &path, body);
        assert!(
            answer.0 == status && answer.1.as_object().unwrap().keys().eq(["errors"]),
            "{path}: {answer:?}"
        );
    }
}

#[test]
fn statements_run_in_order_and_a_statements_own_settings_do_not_stay() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    let session = gateway.session();
    let statements = format!("{}/statements", session.path);
    gateway.ok(
        "POST",
        &format!("{}/configure-session", session.path),
        json!({ "statement": "CREATE VIEW v0 AS SELECT 0 AS n" }),
    );
    (1..=20).for_each(|n| {
        drop(session.submit(&format!("CREATE VIEW v{n} AS SELECT n + 1 AS n FROM v{}", n - 1)))
    });
    assert_eq!(session.rows("SELECT * FROM v20"), ["20"]);
    let (query, config) = ("SELECT TO_TIMESTAMP_LTZ(0, 3)", json!({ "table.local-time-zone": "GMT+02:00" }));
    let own = gateway.ok("POST", &statements, json!({ "statement": query, "executionConfig": config }));
    let own = session.result(
        &format!("{}/operations/{}", session.path, own["operationHandle"].as_str().unwrap()),
        "PLAIN_TEXT",
    );
    assert_eq!(own.unwrap()["results"]["data"][0]["fields"][0], "1970-01-01 02:00:00.000");
    assert_eq!(session.rows(query), ["1970-01-01 00:00:00.000"]);
    let request = json!({ "statement": "SELECT '😀' FROM v2 -- end", "position": 19 });
    let completed = gateway.ok("GET", &format!("{}/complete-statement", session.path), request);
    assert_eq!(completed["candidates"], json!(["v2", "v20"]));
}

#[test]
fn an_insert_runs_each_time_that_it_is_submitted_and_a_set_is_one_job() {
    for args in [&[][..], &["--state", "state"], &["-Dexecution.checkpointing.dir=checkpoints"]] {
        let folder = Folder::new();
        let gateway = Gateway::start(&folder, args);
        let session = gateway.session();
        session.run(&format!(
            "SET 'table.dml-sync' = 'true';\n{};\n{}",
            files("a", "n INT"),
            files("b", "n INT")
        ));
        session.run("INSERT INTO a VALUES (1);\nINSERT INTO a VALUES (1);\nBEGIN STATEMENT SET;");
        session.assert_fails("SELECT 1", "only INSERT");
        session.assert_fails("INSERT INTO nope VALUES (1)", "nope");
        let job = session.run("INSERT INTO a VALUES (2) -- a comment;\nINSERT INTO b VALUES (3);;\nEND;");
        assert_eq!(
            [session.rows("SELECT * FROM a"), session.rows("SELECT * FROM b")],
            [vec!["1", "1", "2"], vec!["3"]]
        );
        let name = "insert-into_default_catalog.default_database.a,default_catalog.default_database.";
        assert!(
            session
                .rows("SHOW JOBS")
                .iter()
                .any(|row| row.starts_with(&format!("{job}|{name}")) && row.contains("|FINISHED|"))
        );
    }
}

#[test]
fn a_query_ends_with_its_operation_and_never_passes_for_whole_if_it_was_stopped() {
    let folder = Folder::new();
    let gateway = Gateway::start(&folder, &[]);
    let session = gateway.session();
    session.run(ENDLESS);
    for way in ["cancel", "close", "stop", "dashboard"] {
        let operation = session.submit("SELECT * FROM numbers");
        let job =
            session.page(&format!("{operation}/result/0")).unwrap()["jobID"].as_str().unwrap().to_owned();
        gateway.await_status(&job, "RUNNING");
        match way {
            "cancel" => assert_eq!(
                gateway.ok("POST", &format!("{operation}/cancel"), json!({}))["status"],
                "CANCELED"
            ),
            "close" => {
                assert_eq!(gateway.ok("DELETE", &format!("{operation}/close"), json!({}))["status"], "CLOSED")
            }
            "stop" => drop(gateway.session().run(&format!("STOP JOB '{job}'"))),
            _ => assert_eq!(gateway.ask("POST", &format!("/flott/jobs/{job}/stop"), json!({})).0, 202),
        }
        assert!(session.result(&operation, "JSON").is_err(), "{way}");
        gateway.await_status(&job, if way == "dashboard" { "FINISHED" } else { "CANCELED" });
    }
}

#[test]
fn a_job_outlives_its_session_and_another_stops_it_with_a_savepoint_to_go_on_from() {
    let folder = Folder::new();
    let gateway = Gateway::start(
        &folder,
        &["-Dexecution.checkpointing.dir=checkpoints", "-Dexecution.checkpointing.interval=50ms"],
    );
    let script = format!(
        "{};\n{};\nINSERT INTO copied SELECT * FROM numbers",
        sequence("numbers", 4000, 1000),
        files("copied", "n BIGINT")
    );
    let first = gateway.session();
    let job = first.run(&script);
    gateway.ok("DELETE", &first.path, json!({}));
    let second = gateway.session();
    let savepoint = second.run(&format!("STOP JOB '{job}' WITH SAVEPOINT"));
    second.run(&format!(
        "SET 'execution.state-recovery.path' = '{savepoint}';\nSET 'table.dml-sync' = 'true';\n{script}"
    ));
    assert_eq!(second.rows("SELECT COUNT(*), COUNT(DISTINCT n) FROM copied"), ["4000|4000"]);
}
