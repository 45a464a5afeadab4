//! The `glue` catalog, on Moto and on mocks, and REST catalogs that want AWS's signature.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::catalogs::check_catalog;
use super::server::{Request, serve};
use super::*;

/// Fixed keys, so that nothing looks for others.
const ACCOUNT: [(&str, &str); 3] =
    [("client.region", "eu-west-1"), ("glue.access-key-id", "AKID"), ("glue.secret-access-key", "hunter2")];

fn glue(endpoint: &str) -> Lake {
    let own = [("catalog-type", "glue"), ("glue.endpoint", endpoint), ("warehouse", "file://FOLDER")];
    Lake::new(&[&own[..], &ACCOUNT].concat())
}

fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
}

fn action(request: &Request) -> String {
    header(request, "x-amz-target").replace("AWSGlue.", "")
}

fn refuse(request: Request, code: &str) {
    request.answer(400, json!({"__type": code, "Message": "as told"}).to_string());
}

/// Asks Moto itself.
fn call(action: &str, body: &Json) -> Json {
    let request = flott_io::http::ClientOptions::default().client().unwrap().post(variable("GLUE_ENDPOINT"));
    let request = request
        .header("authorization", "AWS4-HMAC-SHA256 Credential=AKID/20240101/eu-west-1/glue/aws4_request")
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", format!("AWSGlue.{action}"))
        .body(body.to_string());
    let reply =
        flott_io::reactor::block_on(async { request.send().await?.error_for_status()?.bytes().await });
    serde_json::from_slice(&reply.unwrap()).unwrap_or_default()
}

fn entry(lake: &Lake, table: &str) -> Json {
    call("GetTable", &json!({"DatabaseName": lake.database, "Name": table}))["Table"].take()
}

fn metadata_files(lake: &Lake, table: &str) -> usize {
    let folder = lake.folder.path().join(format!("{}.db/{table}/metadata", lake.database));
    fs::read_dir(folder).unwrap().flatten().filter(|file| file.path().extension().unwrap() == "json").count()
}

/// Stands before Moto, checks `VersionId` as Glue does, and gives each update that passes to `update`.
fn before_moto(update: impl Fn(Request, &str) + Send + Sync + 'static) -> String {
    let (moto, one_at_a_time) = (variable("GLUE_ENDPOINT"), Mutex::new(()));
    serve(move |request| {
        let _turn = one_at_a_time.lock().unwrap();
        if action(&request) != "UpdateTable" {
            return request.relay_to(&moto);
        }
        let body: Json = serde_json::from_slice(&request.body).unwrap();
        let now = call(
            "GetTable",
            &json!({"DatabaseName": body["DatabaseName"], "Name": body["TableInput"]["Name"]}),
        );
        if body["VersionId"].is_string() && body["VersionId"] != now["Table"]["VersionId"] {
            return refuse(request, "ConcurrentModificationException");
        }
        update(request, &moto);
    })
}

#[test]
#[ignore = "needs Moto: run it under `cargo xtask services`"]
fn a_glue_catalog_keeps_tables() {
    check_catalog(glue(&variable("GLUE_ENDPOINT")), true);
}

#[test]
#[ignore = "needs Moto: run it under `cargo xtask services`"]
fn glue_shows_the_columns_and_keeps_what_others_have_added() {
    let mut lake = glue(&variable("GLUE_ENDPOINT"));
    lake.run(
        "CREATE TABLE t (id BIGINT NOT NULL COMMENT 'the key', old TIME, ts TIMESTAMP_LTZ(6),
             r ROW<d DECIMAL(9, 2), m MAP<STRING, ARRAY<BINARY(2)>>>) COMMENT 'about'",
    );
    let first = entry(&lake, "t");
    let mut input = json!({"Name": "t", "Parameters": first["Parameters"], "StorageDescriptor": first["StorageDescriptor"]});
    input["Parameters"]["team"] = json!("data");
    input["StorageDescriptor"]["Columns"][2]["Comment"] = json!("from the console");
    call("UpdateTable", &json!({"DatabaseName": lake.database, "TableInput": input}));
    lake.run("ALTER TABLE t DROP `old`");

    let table = entry(&lake, "t");
    let shown = |column: &Json| {
        let about =
            ["id", "optional", "current"].map(|key| &column["Parameters"][format!("iceberg.field.{key}")]);
        [&column["Name"], &column["Type"], &column["Comment"]]
            .into_iter()
            .chain(about)
            .filter_map(Json::as_str)
            .join(" ")
    };
    assert_eq!(
        table["StorageDescriptor"]["Columns"].as_array().unwrap().iter().map(shown).collect_vec(),
        [
            "id bigint the key 1 false true",
            "ts timestamp from the console 3 true true",
            "r struct<d:decimal(9,2),m:map<string,array<binary>>> 4 true true",
            "old string 2 true false",
        ]
    );
    let folder = format!("file://{}/{}.db/t", lake.folder.path().display(), lake.database);
    let parameters = &table["Parameters"];
    assert_eq!(
        [
            &table["StorageDescriptor"]["Location"],
            &table["TableType"],
            &table["Description"],
            &parameters["table_type"],
            &parameters["team"]
        ],
        [&folder, "EXTERNAL_TABLE", "about", "ICEBERG", "data"]
    );
    assert_eq!(parameters["previous_metadata_location"], first["Parameters"]["metadata_location"]);
}

#[test]
#[ignore = "needs Moto: run it under `cargo xtask services`"]
fn glues_other_tables_are_left_alone_and_its_locations_and_names_are_followed() {
    let mut lake = glue(&variable("GLUE_ENDPOINT"));
    let database = lake.database.clone();
    call("CreateTable", &json!({"DatabaseName": database, "TableInput": {"Name": "of_hive"}}));
    lake.check("SHOW TABLES", &[]);
    lake.check_fails("SELECT * FROM of_hive", &["not an Iceberg table"]);
    lake.check_fails(
        &format!("USE CATALOG default_catalog; DROP DATABASE lake.{database} CASCADE"),
        &["`of_hive`"],
    );
    lake.check_fails(&format!("CREATE TABLE lake.{database}.Orders (n INT)"), &["`Orders`", "lower-case"]);
    lake.check_fails("CREATE DATABASE lake.`a-b`", &["`a-b`", "glue.skip-name-validation"]);

    let (placed, folder) = (format!("{database}_placed"), lake.folder.path().join("elsewhere"));
    call(
        "CreateDatabase",
        &json!({"DatabaseInput": {"Name": placed, "LocationUri": format!("file://{}/", folder.display())}}),
    );
    lake.run(&format!("CREATE TABLE lake.{placed}.t (n INT)"));
    assert!(folder.join("t/metadata").is_dir());
}

#[test]
#[ignore = "needs Moto: run it under `cargo xtask services`"]
fn writers_that_commit_to_glue_at_once_lose_nothing() {
    let mut lake = glue(&before_moto(Request::relay_to));
    lake.create("t", "", "");
    std::thread::scope(|scope| {
        for k in 0..4 {
            let mut session = lake.visitor();
            scope.spawn(move || {
                for v in 0..3 {
                    session.query(&format!("INSERT INTO t VALUES ({k}, 0, {v}); SHOW CATALOGS")).unwrap();
                }
            });
        }
    });
    assert_eq!(
        lake.rows("SELECT k, v FROM t"),
        (0..12).map(|n| format!("{},{}", n / 3, n % 3)).collect_vec()
    );
    assert_eq!(metadata_files(&lake, "t"), 13);
}

#[test]
#[ignore = "needs Moto: run it under `cargo xtask services`"]
fn a_commit_to_glue_is_made_once_whatever_becomes_of_its_answer() {
    let updates = Arc::new(AtomicU32::new(0));
    let count = Arc::clone(&updates);
    let mut lake = glue(&before_moto(move |request, moto| match count.fetch_add(1, Ordering::SeqCst) {
        0 => drop(request.pass_to(moto)),
        1 => {
            request.pass_to(moto);
            refuse(request, "ConcurrentModificationException");
        }
        2 => {
            request.pass_to(moto);
            refuse(request, "OperationTimeoutException");
        }
        3 => request.answer(500, ""),
        4 => refuse(request, "ThrottlingException"),
        5 => request.relay_to(moto),
        _ => refuse(request, "AccessDeniedException"),
    }));
    lake.create("t", "", "");
    let mut writer = Writer::new(&lake, "t");
    let last = (0..4).map(|k| writer.store(&[insert([k, 0, 0])])).last().unwrap();
    // As a job does that was killed after its commit.
    Writer::new(&lake, "t").commit(&last).unwrap();
    assert_eq!(updates.load(Ordering::SeqCst), 6);
    lake.check_fails("INSERT INTO t VALUES (9, 0, 0)", &["UpdateTable", "AccessDeniedException: as told"]);
    lake.check("SELECT k FROM t", &["0", "1", "2", "3"]);
    // The file of the update that got a 500 stays, since it might have been made.
    assert_eq!(metadata_files(&lake, "t"), 6);
}

#[test]
#[ignore = "needs Moto, and python3 with .ci/requirements.txt: run it under `cargo xtask services`"]
fn pyiceberg_reads_a_table_in_glue_and_flott_goes_on_after_it() {
    let mut lake = glue(&variable("GLUE_ENDPOINT"));
    lake.run("CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1), (2)");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/append_in_glue.py");
    let mut python = Command::new("python3");
    let output = python.args([script, &variable("GLUE_ENDPOINT"), &lake.database]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    lake.check("INSERT INTO t VALUES (4); SELECT * FROM t", &["1", "2", "3", "4"]);
}

fn list_databases(options: &[(&str, &str)]) -> Result<Vec<String>, String> {
    let options = ACCOUNT.iter().chain(options).map(|(key, value)| format!("'{key}' = '{value}'")).join(", ");
    let rows = session()
        .query(&format!("CREATE CATALOG c WITH ('type' = 'iceberg', {options}); SHOW DATABASES FROM c"));
    rows.map(|rows| rows.text().concat()).map_err(|error| error.to_string())
}

fn in_glue(endpoint: &str) -> Result<Vec<String>, String> {
    let class = ("catalog-impl", "org.apache.iceberg.aws.glue.GlueCatalog");
    list_databases(&[
        class,
        ("glue.endpoint", endpoint),
        ("glue.id", "42"),
        ("http-client.apache.socket-timeout-ms", "30000"),
    ])
}

#[test]
fn glue_is_asked_page_by_page_with_a_signature() {
    let endpoint = serve(|request| {
        let body: Json = serde_json::from_slice(&request.body).unwrap();
        if !is_signed(&request, "eu-west-1/glue", "hunter2") || body["CatalogId"] != "42" {
            return refuse(request, "AccessDeniedException");
        }
        let page = match body["NextToken"].as_str() {
            None => json!({"DatabaseList": [{"Name": "x"}], "NextToken": "2"}),
            Some("2") => json!({"DatabaseList": [], "NextToken": "3"}),
            Some(_) => json!({"DatabaseList": [{"Name": "y"}]}),
        };
        request.answer(200, page.to_string());
    });
    assert_eq!(in_glue(&endpoint).unwrap(), ["x", "y"]);
}

#[test]
fn a_glue_that_refuses_the_keys_or_is_none_is_named() {
    // AWS quotes the request, with its session token, below the first line.
    let refusal =
        json!({"__type": "com.amazon#InvalidSignatureException", "message": "It does not match.\n\nhunter2"});
    for (status, body, words) in [
        (400, refusal.to_string(), "InvalidSignatureException: It does not match."),
        (200, "<html>".to_owned(), "not Glue's"),
        (503, String::new(), "503"),
    ] {
        let endpoint = serve(move |request| request.answer(status, &body));
        let error = in_glue(&endpoint).unwrap_err();
        assert!(error.contains(&endpoint) && error.contains(words) && !error.contains("hunter2"), "{error}");
    }
    let endless = serve(|request| request.answer(200, r#"{"NextToken": "1"}"#));
    assert!(in_glue(&endless).unwrap_err().contains("same page"));
    for key in ["lock-impl", "glue.lakeformation-enabled", "base-namespace"] {
        let error = list_databases(&[("catalog-type", "glue"), ("glue.endpoint", &endless), (key, "true")])
            .unwrap_err();
        assert!(error.contains(key), "{error}");
    }
}

/// Whether a request has the signature that AWS's documentation defines.
fn is_signed(request: &Request, scope: &str, secret: &str) -> bool {
    use sha2::{Digest, Sha256};
    let hmac = |key: Vec<u8>, text: &str| {
        let pad = |byte: u8| (0..64).map(|at| key.get(at).unwrap_or(&0) ^ byte).collect_vec();
        let inner = Sha256::digest([&pad(0x36), text.as_bytes()].concat());
        Sha256::digest([&pad(0x5c), &inner[..]].concat()).to_vec()
    };
    let (method, target, _) = request.head.lines().next().unwrap().split(' ').collect_tuple().unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (authorization, time) = (header(request, "authorization"), header(request, "x-amz-date"));
    let names = authorization.split("SignedHeaders=").nth(1).and_then(|rest| rest.split(',').next()).unwrap();
    let headers = names.split(';').map(|name| format!("{name}:{}\n", header(request, name))).join("");
    let (path, body) =
        (path.replace('%', "%25").replace(':', "%3A"), hex::encode(Sha256::digest(&request.body)));
    let canonical = format!("{method}\n{path}\n{query}\n{headers}\n{names}\n{body}");
    let scope = format!("{}/{scope}/aws4_request", &time[..8]);
    let key = scope.split('/').fold(format!("AWS4{secret}").into_bytes(), hmac);
    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex::encode(Sha256::digest(canonical)));
    header(request, "x-amz-content-sha256") == body && authorization.ends_with(&hex::encode(hmac(key, &text)))
}

#[test]
fn a_rest_catalog_is_asked_with_a_signature_beside_its_token() {
    let uri = serve(|request| {
        let is_own = is_signed(&request, "us-east-2/s3tables", "own")
            && header(&request, "x-amz-security-token") == "session"
            && header(&request, "original-authorization") == "Bearer t";
        if !is_own && !is_signed(&request, "eu-west-1/execute-api", "hunter2") {
            return request.answer(403, r#"{"message": "It does not match.\nhunter2"}"#);
        }
        let name = if is_own { "own" } else { "usual" };
        let answer = json!({"overrides": {"prefix": "arn%3Aaws%3Abucket%2Fb"}, "namespaces": [[name]]});
        request.answer(200, answer.to_string());
    });
    let rest = [("catalog-type", "rest"), ("uri", &uri), ("warehouse", "arn:aws:bucket/b")];
    let usual = [
        ("rest.sigv4-enabled", "true"),
        ("rest.access-key-id", "AKID"),
        ("rest.secret-access-key", "hunter2"),
    ];
    assert_eq!(list_databases(&[&rest[..], &usual].concat()).unwrap(), ["usual"]);
    let own = |secret| {
        let keys = [
            ("rest.access-key-id", "OWN"),
            ("rest.secret-access-key", secret),
            ("rest.session-token", "session"),
        ];
        let scope = [("rest.signing-name", "s3tables"), ("rest.signing-region", "us-east-2")];
        list_databases(&[&rest[..], &keys, &scope, &[("rest.auth.type", "sigv4"), ("token", "t")]].concat())
    };
    assert_eq!(own("own").unwrap(), ["own"]);
    let error = own("wrong").unwrap_err();
    assert!(
        error.contains("403") && error.contains("It does not match.") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
#[ignore = "needs a REST catalog: run it under `cargo xtask services`"]
fn every_request_in_a_tables_life_is_signed_with_the_environments_keys() {
    let (catalog, secret) = (variable("ICEBERG_REST_URI"), variable("AWS_SECRET_ACCESS_KEY"));
    let scope = format!("{}/glue", variable("AWS_REGION"));
    let uri = serve(move |request| match is_signed(&request, &scope, &secret) {
        true => request.relay_to(&catalog),
        false => request.answer(403, ""),
    });
    check_catalog(Lake::rest(&uri, &[("rest.auth.type", "sigv4"), ("rest.signing-name", "glue")]), true);
}
