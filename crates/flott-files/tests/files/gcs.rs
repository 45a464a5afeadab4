//! Google Cloud Storage, on a mock of its XML API. That is S3's, with other names for headers.

use std::sync::atomic::{AtomicBool, Ordering};

use flott_files::RollingOptions;
use flott_runtime::SinkIdentity;

use crate::s3::mock::{MockS3, Objects, Reply, Request};
use crate::sink::{Target, commit, prepare};
use crate::stores::{check_refused, closed_port, store_tests, target};

fn answer(request: &Request, objects: &mut Objects) -> Reply {
    if request.header("authorization") != Some("Bearer job") {
        return Reply::error(401, "AuthenticationRequired");
    }
    let rename = |(name, value): (&String, &String)| match name.as_str() {
        "x-goog-if-generation-match" => ("if-none-match".to_owned(), "*".to_owned()),
        _ => (name.replace("x-goog-", "x-amz-"), value.clone()),
    };
    let mut request = Request { headers: request.headers.iter().map(rename).collect(), ..request.clone() };
    request.query.entry("prefix".to_owned()).or_default();
    let mut reply = objects.answer(&request).with("last-modified", "Wed, 01 Jan 2020 00:00:00 GMT");
    reply.headers =
        reply.headers.into_iter().map(|(name, value)| (name.replace("x-amz-", "x-goog-"), value)).collect();
    reply
}

fn folder(address: &str, token: &str) -> Target {
    target("gs://b", &[("gs.storage.root.url", address), ("gcs.oauth2.token", token)])
}

store_tests!(folder(&MockS3::answering(answer).address, "job"));

#[test]
fn a_writer_whose_reply_was_lost_knows_its_own_object() {
    let has_failed = AtomicBool::new(false);
    let server = MockS3::answering(move |request, objects| {
        let reply = answer(request, objects);
        if has_failed.swap(true, Ordering::Relaxed) { reply } else { Reply::error(503, "SlowDown") }
    });
    let Target(files, root) = folder(&server.address, "job");
    assert!(files.put_if_absent(&root.join("a"), b"1").unwrap());
    assert!(!files.put_if_absent(&root.join("a"), b"1").unwrap());
}

#[test]
fn a_commit_that_is_repeated_leaves_the_copy_that_readers_have_seen() {
    let has_failed = AtomicBool::new(false);
    let server = MockS3::answering(move |request, objects| {
        let fails = request.method == "DELETE" && !has_failed.swap(true, Ordering::Relaxed);
        if fails { Reply::error(403, "AccessDenied") } else { answer(request, objects) }
    });
    let (target, identity) = (folder(&server.address, "job"), SinkIdentity::random());
    let sink = target.sink(RollingOptions::default());
    let files = prepare(&sink, &identity, &["a"]);
    commit(&sink, &identity, &files).unwrap_err();
    let seen = target.0.list(&target.1).unwrap();
    commit(&sink, &identity, &files).unwrap();
    assert_eq!((seen.len(), target.0.list_all(&target.1).unwrap()), (1, seen));
}

#[test]
fn markers_of_folders_are_not_files() {
    let server = MockS3::answering(answer);
    let Target(files, root) = folder(&server.address, "job");
    for key in ["", "d=1/", "d=1/a.csv", "d=2/", "empty"] {
        server.put(&format!("{}/{key}", root.name()), Reply::new(200, ""));
    }
    let listed: Vec<_> = files.list(&root).unwrap().into_iter().map(|file| file.location).collect();
    assert_eq!(listed, [root.join("d=1/a.csv"), root.join("empty")]);
    assert_eq!(files.names(&root).unwrap(), ["d=1", "d=2", "empty"]);
    assert_eq!(files.list(&root.join("d=2")).unwrap(), []);
}

#[test]
fn a_wrong_token_a_server_that_is_down_and_an_option_that_would_be_ignored_are_named() {
    let (server, down) = (MockS3::answering(answer), closed_port());
    check_refused(&folder(&server.address, "hunter2"), &["401"]);
    check_refused(&folder(&format!("http://{down}"), "hunter2"), &[&down, "refused"]);
    let Target(files, root) = folder(&server.address, "job");
    files.with_options([("gcs.no-auth", "false")]).touch(&root.join("a")).unwrap();
    let encrypting = files.with_options([("gcs.encryption-key", "hunter2")]);
    check_refused(&Target(encrypting, root), &["'gcs.encryption-key'"]);
}
