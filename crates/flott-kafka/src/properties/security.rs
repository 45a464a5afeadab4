//! Java's properties for TLS.

use flott_io::Secret;
use flott_io::access::{Purpose, check_path};
use flott_runtime::{Error, Result};

use super::{Given, unsupported};
use crate::stores::{StoreFile, TlsStores};

pub(super) fn translate(given: &mut Given) -> Result<TlsStores> {
    let stores = TlsStores {
        trust: store(given, "truststore", &["ssl.ca.location"])?,
        key: store(given, "keystore", &["ssl.certificate.location", "ssl.key.location"])?,
        key_password: given.get("ssl.key.password").map(Secret::from),
        has_warned: std::sync::Once::new(),
    };
    let inline = [
        ("ssl.truststore.certificates", "ssl.ca.pem"),
        ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
        ("ssl.keystore.key", "ssl.key.pem"),
    ];
    for (java, native) in inline {
        if let Some(text) = given.take(java) {
            given.put(native, in_lines(&text));
        }
    }
    if let Some(algorithm) =
        given.0.get_mut("ssl.endpoint.identification.algorithm").filter(|it| it.is_empty())
    {
        algorithm.push_str("none");
    }
    if let Some(suites) = given.take("ssl.cipher.suites").filter(|suites| !suites.is_empty()) {
        given.put("ssl.cipher.suites", cipher_suites(&suites)?);
    }
    // These name the newest version to use, and the versions to allow.
    given.take("ssl.protocol");
    if given.take("ssl.enabled.protocols").is_some_and(|versions| !versions.contains("TLSv1.2")) {
        return Err(unsupported("ssl.enabled.protocols", "TLSv1.2 cannot be switched off"));
    }
    Ok(stores)
}

/// OpenSSL's names for the suites of TLS 1.2. It has another list for those of TLS 1.3, which are all sound.
fn cipher_suites(suites: &str) -> Result<String> {
    let name = |suite: &str| {
        let Some(standard) = suite.strip_prefix("TLS_") else { return Some(suite.to_owned()) };
        let (exchange, cipher) = standard.split_once("_WITH_")?;
        let cipher = cipher.replace("AES_", "AES").replace("_CBC", "").replace("POLY1305_SHA256", "POLY1305");
        Some(if exchange == "RSA" { cipher } else { format!("{exchange}_{cipher}") }.replace('_', "-"))
    };
    let names: Vec<_> = suites.split(',').map(str::trim).filter_map(name).collect();
    if names.is_empty() {
        return Err(unsupported(
            "ssl.cipher.suites",
            "TLSv1.2 cannot be switched off, so name one of its suites",
        ));
    }
    Ok(names.join(":"))
}

/// A store that is declared as PEM goes to librdkafka's properties `for_pem`. Any other is told by its content.
fn store(given: &mut Given, name: &str, for_pem: &[&str]) -> Result<Option<StoreFile>> {
    let [kind, path, password] =
        ["type", "location", "password"].map(|part| given.take(&format!("ssl.{name}.{part}")));
    // Java opens no store unless it uses TLS.
    let uses_tls =
        given.get("security.protocol").is_some_and(|protocol| protocol.to_uppercase().ends_with("SSL"));
    let Some(path) = path.filter(|path| uses_tls && !path.is_empty()) else { return Ok(None) };
    check_path(&path, Purpose::Data).map_err(Error::invalid)?;
    match kind.map(|kind| kind.to_uppercase()).as_deref() {
        Some("PEM") => for_pem.iter().for_each(|key| given.put(key, &path)),
        None | Some("JKS" | "PKCS12") => {
            return Ok(Some(StoreFile { path, password: password.map(Secret::from) }));
        }
        Some(_) => {
            return Err(unsupported(&format!("ssl.{name}.type"), "it must be 'JKS', 'PKCS12' or 'PEM'"));
        }
    }
    Ok(None)
}

/// Java takes PEM with any white space between its parts, and OpenSSL needs line breaks.
pub(crate) fn in_lines(pem: &str) -> String {
    let mut lines = String::new();
    for (index, part) in pem.split("-----").enumerate() {
        match index % 2 {
            0 => lines.extend(part.split_whitespace().flat_map(|line| [line, "\n"])),
            _ => lines.extend(["-----", part, "-----\n"]),
        }
    }
    lines
}
