//! The stores were written by Java's `keytool`; `make.sh` beside them says how.

use super::*;

const PASSWORD: &str = "store-secret";

fn file(name: &str, password: Option<&str>) -> StoreFile {
    let path = format!("{}/tests/stores/{name}", env!("CARGO_MANIFEST_DIR"));
    StoreFile { path, password: password.map(Secret::from) }
}

fn names(certificates: &[X509]) -> Vec<String> {
    let name = |certificate: &X509| {
        let common = certificate.subject_name().entries().next().unwrap().data().as_slice();
        String::from_utf8_lossy(common).into_owned()
    };
    certificates.iter().map(name).collect()
}

/// The names in the chain that librdkafka is given, whose key must be the one that it is given too.
fn shown(key: StoreFile, key_password: Option<&str>) -> Result<Vec<String>> {
    let stores = TlsStores {
        trust: Some(file("trust.jks", None)),
        key: Some(key),
        key_password: key_password.map(Secret::from),
        has_warned: std::sync::Once::new(),
    };
    let mut config = ClientConfig::new();
    assert!(stores.apply(&mut config)?.is_none());
    let chain = X509::stack_from_pem(config.get("ssl.certificate.pem").unwrap().as_bytes()).unwrap();
    let key = PKey::private_key_from_pem(config.get("ssl.key.pem").unwrap().as_bytes()).unwrap();
    assert!(chain[0].public_key().unwrap().public_eq(&key));
    Ok(names(&chain))
}

#[track_caller]
fn check_refused<T>(outcome: Result<T>, words: &str) {
    let error = outcome.err().unwrap().to_string();
    assert!(error.contains(words) && !error.contains("secret"), "{error}");
}

#[test]
fn of_several_keys_the_valid_one_from_a_trusted_authority_is_shown() {
    assert_eq!(shown(file("keys.jks", Some(PASSWORD)), Some("key-sécret")).unwrap(), ["client", "ca"]);
    for name in ["keys.p12", "keys-legacy.p12"] {
        assert_eq!(shown(file(name, Some(PASSWORD)), None).unwrap(), ["client", "ca"], "{name}");
        assert_eq!(shown(file(name, Some(PASSWORD)), Some("unused")).unwrap(), ["client", "ca"], "{name}");
    }
}

#[test]
fn a_trust_store_gives_what_java_trusts() {
    let trusted = |name, password| {
        let mut found = names(&file(name, password).authorities().unwrap().unwrap());
        found.sort();
        found
    };
    assert_eq!(trusted("trust.jks", Some(PASSWORD)), ["ca", "other"]);
    assert_eq!(trusted("trust.jks", None), ["ca", "other"]);
    assert_eq!(trusted("trust.p12", Some(PASSWORD)), ["ca", "other"]);
    for name in ["keys.jks", "keys.p12"] {
        assert_eq!(trusted(name, Some(PASSWORD)), ["client", "expired", "stranger"], "{name}");
    }
}

#[test]
fn a_wrong_password_is_named_and_not_shown() {
    for name in ["trust.jks", "trust.p12"] {
        check_refused(file(name, Some("wrong-secret")).authorities(), "its password is wrong");
    }
    check_refused(file("trust.p12", None).authorities(), "it needs a password");
    check_refused(shown(file("keys.jks", Some(PASSWORD)), None), "'ssl.key.password'");
    check_refused(file("make.sh", None).authorities(), "not JKS, PKCS12 or PEM");
    check_refused(file("none.jks", None).authorities(), "none.jks: No such file");
}

#[test]
fn a_damaged_store_is_an_error_and_no_panic() {
    let bytes = std::fs::read(file("keys.jks", None).path).unwrap();
    for end in (0..bytes.len()).step_by(97) {
        assert!(jks::read(&bytes[..end], None, Some("key-sécret")).is_err());
    }
    // The counts and lengths of the first entry.
    for at in 4..64 {
        let mut changed = bytes.clone();
        changed[at] ^= 0xff;
        let _ = jks::read(&changed, None, Some("key-sécret"));
        assert!(jks::read(&changed, Some(PASSWORD), None).is_err());
    }
    let bytes = std::fs::read(file("keys.p12", None).path).unwrap();
    assert!(pkcs12::read(&bytes[..bytes.len() / 2], Some(PASSWORD), None).is_err());
}
