//! Hosts, logins and TLS.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use sha2::{Digest, Sha256};

use super::mock::{Mock, nobody, serve};
use super::*;

const INSERT: &str = "INSERT INTO t VALUES (1, 'a')";

#[test]
fn a_request_has_the_login_and_the_path_prefix() {
    let mock = Mock::new();
    let options = [
        ("username", "me"),
        ("password", "hunter2"),
        ("connection.path-prefix", "/search/v1/"),
        ("sink.retry-on-conflicts", "3"),
    ];
    run(&table(USERS, &mock.url, &options), INSERT).unwrap();
    let head = mock.store().bulks[0].head.clone();
    assert!(
        head.starts_with("POST /search/v1/_bulk?") && head.contains("authorization: Basic bWU6aHVudGVyMg==")
    );
    assert_eq!(mock.lines()[0], r#"{"update":{"_index":"users","_id":"1","retry_on_conflict":3}}"#);
}

#[test]
fn a_wrong_password_or_a_cluster_that_is_down_fails_a_job_that_has_no_rows() {
    let login = [("username", "me"), ("password", "hunter2")];
    let nothing =
        "CREATE TABLE g (id INT, name STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '1');
        INSERT INTO t SELECT * FROM g WHERE CHAR_LENGTH(name) = 0";
    let url = serve(None, |_| (401, json!("Unauthorized")));
    check_fails(&table(USERS, &url, &login), nothing, &[&url, "401", "'password'"]);
    let (first, second) = (nobody(), nobody());
    check_fails(&table(USERS, &format!("{first};{second}"), &login), nothing, &[&first, &second, "refused"]);
}

#[test]
fn a_cluster_that_hangs_is_named() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    check_fails(&table(USERS, &url, &[("socket.timeout", "50 ms")]), INSERT, &[&url, "timed out"]);
}

#[test]
fn hosts_take_turns_and_one_that_fails_is_passed_over() {
    let (first, second) = (Mock::new(), Mock::new());
    let broken = Mock::failing(|_| Some((503, "master_not_discovered_exception")), |_| None);
    let hosts = [&*nobody(), &broken.url, &first.url, &second.url].join(";");
    let options = [("sink.bulk-flush.max-actions", "1"), ("sink.bulk-flush.backoff.strategy", "NONE")];
    let insert = "CREATE TABLE g (id INT) WITH ('connector' = 'datagen', 'fields.id.kind' = 'sequence',
        'fields.id.start' = '1', 'fields.id.end' = '12'); INSERT INTO t SELECT id, 'a' FROM g";
    run(&table(USERS, &hosts, &options), insert).unwrap();
    let counts = [first.addresses().len(), second.addresses().len()];
    assert!(counts[0] > 0 && counts[1] > 0 && counts[0] + counts[1] == 12, "{counts:?}");
    assert_eq!(broken.store().bulks.len(), 1);
}

#[test]
fn a_certificate_is_trusted_by_its_authority_by_a_fingerprint_or_not_at_all() {
    let authority = || {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(rcgen::DnType::CommonName, "authority");
        CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
    };
    let (own, other, key) = (authority(), authority(), KeyPair::generate().unwrap());
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &own).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).to_str().unwrap().to_owned()
    };
    // The chain also shows an authority that has signed nothing.
    let chain = file("chain.pem", leaf.pem() + &own.pem() + &other.pem());
    let tls = flott_io::tls::server_config(&chain, &file("key.pem", key.serialize_pem())).unwrap();
    let url = serve(Some(tls), |_| (200, json!({"items": [{"update": {"status": 201}}]})));
    let digest = |certificate: &[u8]| hex::encode_upper(Sha256::digest(certificate));

    for option in [
        ("ssl.truststore.location", &*file("own.pem", own.pem())),
        ("ssl.certificate-fingerprint", &digest(own.der())),
        ("ssl.certificate-fingerprint", &digest(leaf.der())),
        ("allow-insecure", "true"),
    ] {
        run(&table(USERS, &url, &[option]), INSERT).unwrap();
    }
    for option in [("allow-insecure", "false"), ("ssl.certificate-fingerprint", &digest(other.der()))] {
        check_fails(&table(USERS, &url, &[option]), INSERT, &[&url, "certificate"]);
    }
}
