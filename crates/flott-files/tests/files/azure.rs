//! Azure's storage: on Azurite, and on a mock for what that never does.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::s3::mock::{MockS3, Reply};
use crate::sink::Target;
use crate::stores::{check_refused, store_tests, target, variable};

const ROOT: &str = "abfss://data@flott.dfs.core.windows.net";

fn with_key(key: &str) -> Target {
    let endpoint = variable("AZURITE_ENDPOINT");
    target(
        ROOT,
        &[
            ("fs.azure.abfs.endpoint", &endpoint),
            ("fs.azure.account.key.flott.blob.core.windows.net", key),
            ("fs.azure.account.key.other.dfs.core.windows.net", "b3RoZXI="),
        ],
    )
}

store_tests!(
    with_key(&variable("AZURITE_KEY")),
    ignore = "needs Azurite: run it under `cargo xtask services`"
);

#[test]
#[ignore = "needs Azurite: run it under `cargo xtask services`"]
fn a_wrong_key_is_an_error_that_does_not_show_the_key() {
    check_refused(&with_key("hunter22"), &["403"]);
}

fn blob(status: u16) -> Reply {
    Reply::new(status, "").with("etag", "\"e\"").with("last-modified", "Wed, 01 Jan 2020 00:00:00 GMT")
}

fn with_signature(server: &MockS3) -> Target {
    let signature = ("fs.azure.sas.data.flott.blob.core.windows.net", "?sv=1&sig=hunter2");
    target(ROOT, &[("fs.azure.abfs.endpoint", &server.address), signature])
}

#[test]
fn a_source_outlasts_a_copy_that_is_pending_or_fails() {
    for (outcome, methods) in [("success", "PUT HEAD HEAD DELETE"), ("failed", "PUT HEAD HEAD HEAD")] {
        let looks = AtomicU32::new(0);
        let server = MockS3::answering(move |request, _| {
            let is_over = request.method == "HEAD" && looks.fetch_add(1, Ordering::Relaxed) > 0;
            blob(202).with("x-ms-copy-status", if is_over { outcome } else { "pending" })
        });
        let Target(files, root) = with_signature(&server);
        assert_eq!(files.rename(&root.join("a"), &root.join("b")).is_ok(), outcome == "success");
        assert_eq!(Vec::from_iter(server.log().into_iter().map(|request| request.method)).join(" "), methods);
        assert!(server.log().iter().all(|request| request.query["sig"] == "hunter2"));
    }
}

#[test]
fn a_missing_right_shows_no_signature() {
    let server = MockS3::answering(|_, _| Reply::error(403, "AuthorizationPermissionMismatch"));
    check_refused(&with_signature(&server), &["403"]);
}

#[test]
fn a_client_secret_is_traded_for_a_token() {
    let server = MockS3::answering(|request, _| match request.header("authorization") {
        Some("Bearer granted") => blob(201),
        None if str::from_utf8(&request.body).unwrap().contains("client_secret=right") => {
            Reply::new(200, r#"{"access_token": "granted", "expires_in": 3600}"#)
        }
        _ => Reply::new(401, r#"{"error":"invalid_client"}"#),
    });
    let with_secret = |secret| {
        target(
            ROOT,
            &[
                ("fs.azure.abfs.endpoint", &server.address),
                ("fs.azure.account.auth.type", "OAuth"),
                (
                    "fs.azure.account.oauth.provider.type",
                    "org.apache.hadoop.fs.azurebfs.oauth2.ClientCredsTokenProvider",
                ),
                (
                    "fs.azure.account.oauth2.client.endpoint",
                    &format!("{}/tenant/oauth2/token", server.address),
                ),
                ("fs.azure.account.oauth2.client.id", "job"),
                ("fs.azure.account.oauth2.client.secret.flott.dfs.core.windows.net", secret),
            ],
        )
    };
    let Target(files, root) = with_secret("right");
    files.touch(&root.join("a")).unwrap();
    check_refused(&with_secret("hunter2"), &["invalid_client"]);
}

#[test]
fn no_token_goes_to_a_host_that_is_not_azures() {
    let settings = [("adls.token", "hunter2"), ("fs.azure.abfs.endpoint", "http://127.0.0.1:1")];
    check_refused(&target("abfs://data@flott.dfs.example.invalid", &settings), &["its host"]);
}

#[test]
fn another_accounts_endpoint_and_a_broken_token_are_refused() {
    let refused = |token, endpoint, words| {
        check_refused(
            &target(ROOT, &[("adls.token", token), ("fs.azure.abfs.endpoint", endpoint)]),
            &[words],
        );
    };
    refused("hunter2", "http://127.0.0.1:1/other", "another account");
    refused("hunter2\nmore", "http://127.0.0.1:1/flott", "control character");
}
