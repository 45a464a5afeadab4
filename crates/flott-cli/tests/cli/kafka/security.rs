//! TLS and passwords, and that their secrets stay out of sight.

use std::fs;
use std::path::Path;

use super::broker::variable;
use super::*;

pub(super) const MODULES: &str = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security";

pub(super) fn certificate(name: &str) -> String {
    format!("{}/{name}", variable("KAFKA_CERTIFICATES"))
}

/// Writes a row exactly once and reads it back, through another of the broker's listeners.
pub(super) fn round_trip(topic: &Topic, listener: &str, properties: &[(&str, &str)]) -> String {
    let properties: String =
        properties.iter().map(|(key, value)| format!(", 'properties.{key}' = '{value}'")).collect();
    let options = format!(
        "'format' = 'raw', {WHOLE}, 'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = 'safe',
         'properties.group.id' = '{}'{properties}",
        topic.name
    );
    table("t", "v STRING", topic, &options).replace(&variable("KAFKA_BOOTSTRAP"), &variable(listener))
        + "INSERT INTO t VALUES 'through'; SELECT * FROM t;"
}

fn with_sasl(topic: &Topic, mechanism: &str, password: &str) -> String {
    let module = if mechanism == "PLAIN" { "plain.PlainLoginModule" } else { "scram.ScramLoginModule" };
    let jaas = format!(
        "{MODULES}.{module} required\n username = {} password=\"{password}\";",
        variable("KAFKA_USER")
    );
    let ca = certificate("ca.pem");
    let properties = [
        ("security.protocol", "SASL_SSL"),
        ("sasl.mechanism", mechanism),
        ("sasl.jaas.config", &jaas),
        ("ssl.truststore.type", "PEM"),
        ("ssl.truststore.location", &ca),
        ("ssl.cipher.suites", "TLS_AES_256_GCM_SHA384, TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"),
    ];
    round_trip(topic, "KAFKA_SASL_BOOTSTRAP", &properties)
}

#[track_caller]
pub(super) fn assert_hidden(secret: &str, outcome: &Outcome) {
    assert!(!outcome.stdout.contains(secret) && !outcome.stderr.contains(secret), "{outcome:?}");
}

pub(super) fn files_under(folder: &Path) -> Vec<Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![fs::read(path).unwrap()] })
        .collect()
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn each_sasl_mechanism_logs_in_and_leaves_no_password_behind() {
    let password = variable("KAFKA_PASSWORD");
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let (topic, folder) = (Topic::new(1), Folder::new());
        let script = with_sasl(&topic, mechanism, &password);
        let outcome = succeeded(start(&folder, &script, &["-D", "execution.checkpointing.dir=state"]).wait());
        assert_eq!(changes(&outcome.stdout), ["+I[through]"]);
        assert_hidden(&password, &outcome);
        let files = files_under(&folder.path("state"));
        assert!(
            files.len() > 2 && files.iter().all(|file| !String::from_utf8_lossy(file).contains(&password))
        );

        let outcome =
            check_failure(run(&with_sasl(&topic, mechanism, "not-the-password")), &["uthentication"]);
        assert_hidden("not-the-password", &outcome);
    }
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn tls_takes_pem_and_pkcs12_and_checks_both_ends() {
    let text = |name| fs::read_to_string(certificate(name)).unwrap().replace('\n', " ");
    let (ca, store, password) =
        (certificate("ca.pem"), certificate("client.p12"), variable("KAFKA_PASSWORD"));
    let (protocol, trust) = (("security.protocol", "SSL"), ("ssl.truststore.location", ca.as_str()));
    let key_store = [
        ("ssl.keystore.type", "PKCS12"),
        ("ssl.keystore.location", &store),
        ("ssl.keystore.password", &password),
    ];
    let inline = [
        ("ssl.truststore.certificates", &*text("ca.pem")),
        ("ssl.keystore.certificate.chain", &text("client.pem")),
        ("ssl.keystore.key", &text("client.key")),
    ];
    let script =
        |topic: &Topic, parts: &[&[(&str, &str)]]| round_trip(topic, "KAFKA_TLS_BOOTSTRAP", &parts.concat());
    check_rows(&script(&Topic::new(1), &[&[protocol, trust], &key_store]), &["+I[through]"]);
    check_rows(&script(&Topic::new(1), &[&[protocol], &inline]), &["+I[through]"]);

    let topic = Topic::new(1);
    check_failure(run(&script(&topic, &[&[protocol], &key_store])), &["certificate verify failed"]);
    check_failure(run(&script(&topic, &[&[protocol, trust]])), &[&variable("KAFKA_TLS_BOOTSTRAP")]);
    let wrong = [protocol, trust, ("ssl.keystore.password", "not-the-password")];
    assert_hidden(
        "not-the-password",
        &check_failure(
            run(&script(&topic, &[&wrong, &key_store[..2]])),
            &["client.p12: its password is wrong"],
        ),
    );
    assert!(topic.records().is_empty());
}

#[test]
#[ignore = "needs Kafka: run it under `cargo xtask services`"]
fn tls_takes_the_stores_of_keytool_whatever_their_type_is_said_to_be() {
    let (store, password) = (certificate("client.jks"), variable("KAFKA_PASSWORD"));
    let key_password = format!("key-{password}");
    // The second holds only an intermediate authority, which is enough for Java.
    for (trusted, kind) in [("ca.jks", "PKCS12"), ("middle.p12", "JKS")] {
        let properties = [
            ("security.protocol", "SSL"),
            ("ssl.truststore.type", kind),
            ("ssl.truststore.location", &certificate(trusted)),
            ("ssl.truststore.password", &password),
            ("ssl.keystore.location", &store),
            ("ssl.keystore.password", &password),
            ("ssl.key.password", &key_password),
        ];
        let topic = Topic::new(1);
        assert_hidden(
            &password,
            &check_rows(&round_trip(&topic, "KAFKA_TLS_BOOTSTRAP", &properties), &["+I[through]"]),
        );
    }
    let strangers = concat!(env!("CARGO_MANIFEST_DIR"), "/../flott-kafka/tests/stores/trust.jks");
    let properties = [("security.protocol", "SSL"), ("ssl.truststore.location", strangers)];
    let topic = Topic::new(1);
    check_failure(
        run(&round_trip(&topic, "KAFKA_TLS_BOOTSTRAP", &properties)),
        &["certificate verify failed"],
    );
}
