//! Java's key stores and trust stores, JKS and PKCS12. A file's content says which it is, as it does to Java.
//!
//! librdkafka gets their keys and certificates as PEM in memory, so no private key is written to disk. Each new
//! client reads the files again, and so takes up a certificate that has been renewed.

mod jks;
mod pkcs12;

use std::fs::File;
use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flott_io::Secret;
use flott_io::access::{Purpose, check_path};
use flott_io::tls::TrustStore;
use flott_runtime::{Error, Result, log};
use openssl::asn1::Asn1Time;
use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::x509::{X509, X509VerifyResult};
use rdkafka::ClientConfig;
use tempfile::NamedTempFile;

const MAX_BYTES: u64 = 16 << 20;
const WRONG_PASSWORD: &str = "its password is wrong, or the file is damaged";
/// OpenSSL's `X509_CERT_AUX` that trusts a certificate for the purpose `serverAuth`.
const TRUSTED_FOR_SERVERS: [u8; 14] = [0x30, 12, 0x30, 10, 6, 8, 0x2b, 6, 1, 5, 5, 7, 3, 1];

/// What a store holds.
#[derive(Default)]
struct StoreEntries {
    /// As in Java, the certificate of each key is among them.
    trusted: Vec<X509>,
    keys: Vec<KeyEntry>,
    /// Whether there is a key that the password does not open.
    has_locked_key: bool,
}

struct KeyEntry {
    key: PKey<Private>,
    /// Never empty, and the key's own certificate is the first.
    chain: Vec<X509>,
}

/// A file that may be JKS, PKCS12 or PEM.
pub(crate) struct StoreFile {
    pub path: String,
    pub password: Option<Secret>,
}

impl StoreFile {
    /// For an HTTP client.
    pub(crate) fn trust_store(&self) -> Result<TrustStore> {
        match self.authorities()? {
            Some(found) => Ok(TrustStore::of(found.iter().filter_map(|one| one.to_der().ok()))),
            None => TrustStore::read(&self.path).map_err(|why| self.unreadable("trust", why)),
        }
    }

    /// `None` for PEM.
    fn authorities(&self) -> Result<Option<Vec<X509>>> {
        match self.read(None).map_err(|why| self.unreadable("trust", why))? {
            Some(store) if store.trusted.is_empty() => Err(self.unreadable("trust", "it has no certificate")),
            store => Ok(store.map(|store| store.trusted)),
        }
    }

    /// `None` for PEM. Keys are opened only with a password for them.
    fn read(&self, key_password: Option<&str>) -> Result<Option<StoreEntries>, String> {
        let mut bytes = Vec::new();
        check_path(&self.path, Purpose::Data)
            .and_then(|()| File::open(&self.path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|why| why.to_string())?;
        let password = self.password.as_ref().map(|password| password.expose().as_str());
        match bytes.as_slice() {
            _ if bytes.len() as u64 > MAX_BYTES => Err("it is larger than 16 MiB".to_owned()),
            [0xfe, 0xed, 0xfe, 0xed, ..] => jks::read(&bytes, password, key_password).map(Some),
            [0x30, 0x80..=0x84, ..] => pkcs12::read(&bytes, password, key_password).map(Some),
            _ if bytes.windows(10).any(|text| text == b"-----BEGIN") => Ok(None),
            _ => Err("it is not JKS, PKCS12 or PEM".to_owned()),
        }
    }

    fn unreadable(&self, kind: &str, why: impl std::fmt::Display) -> Error {
        Error::invalid(format_args!("cannot read the {kind} store {}: {why}", self.path))
    }
}

/// The stores of a client's TLS.
pub(crate) struct TlsStores {
    pub trust: Option<StoreFile>,
    pub key: Option<StoreFile>,
    /// If it is not the key store's.
    pub key_password: Option<Secret>,
    /// That one key of several was taken is said once.
    pub has_warned: std::sync::Once,
}

impl TlsStores {
    /// Sets librdkafka's properties. The file that is returned must last until the client has been made.
    pub(crate) fn apply(&self, config: &mut ClientConfig) -> Result<Option<NamedTempFile>> {
        let (mut authorities, mut file) = (Vec::new(), None);
        if let Some(store) = &self.trust {
            match store.authorities()? {
                None => drop(config.set("ssl.ca.location", &store.path)),
                Some(found) => {
                    file = trust(&found, config).map_err(|why| store.unreadable("trust", why))?;
                    authorities = found;
                }
            }
        }
        if let Some(store) = &self.key {
            self.identify(store, &authorities, config).map_err(|why| store.unreadable("key", why))?;
        }
        Ok(file)
    }

    fn identify(&self, store: &StoreFile, trusted: &[X509], config: &mut ClientConfig) -> Result<(), String> {
        let password = self.key_password.as_ref().or(store.password.as_ref());
        let Some(entries) = store.read(Some(password.map_or("", |password| password.expose())))? else {
            config.set("ssl.certificate.location", &store.path).set("ssl.key.location", &store.path);
            return Ok(());
        };
        let fittest = fittest(&entries.keys, trusted);
        let Some(entry) = fittest.first() else {
            return match entries.has_locked_key {
                true => Err("the password of its key is wrong; see 'ssl.key.password'".to_owned()),
                // Java takes such a store too, and shows no certificate.
                false => Ok(()),
            };
        };
        if fittest.len() > 1 {
            self.has_warned.call_once(|| {
                let (path, name) = (&store.path, entry.chain[0].subject_name());
                log::warn(format_args!("the key store {path} has several keys; that of {name:?} is used"));
            });
        }
        let key = entry.key.private_key_to_pem_pkcs8().map_err(reason)?;
        config
            .set("ssl.certificate.pem", pem(&entry.chain)?)
            .set("ssl.key.pem", String::from_utf8_lossy(&key));
        Ok(())
    }
}

/// Java picks a key by the authorities that the broker names, but librdkafka takes one beforehand. The best are valid
/// now, and come from an authority that the client trusts.
fn fittest<'a>(keys: &'a [KeyEntry], trusted: &[X509]) -> Vec<&'a KeyEntry> {
    let now = Asn1Time::days_from_now(0);
    let rank = |KeyEntry { chain, .. }: &KeyEntry| {
        let is_valid =
            now.as_ref().is_ok_and(|now| chain[0].not_before() <= now && chain[0].not_after() > now);
        (is_valid, chain.iter().any(|link| trusted.iter().any(|authority| has_issued(authority, link))))
    };
    let best = keys.iter().map(rank).max();
    keys.iter().filter(|entry| Some(rank(entry)) == best).collect()
}

/// To Java, a chain may end at any certificate of the store. To OpenSSL it ends at a self-signed one, unless a file
/// says otherwise.
fn trust(authorities: &[X509], config: &mut ClientConfig) -> Result<Option<NamedTempFile>, String> {
    if authorities.iter().all(|authority| has_issued(authority, authority)) {
        config.set("ssl.ca.pem", pem(authorities)?);
        return Ok(None);
    }
    let unwritable = |why| format!("cannot keep its certificates in a temporary file: {why}");
    let mut file = NamedTempFile::new().map_err(unwritable)?;
    for authority in authorities {
        let der = [&authority.to_der().map_err(reason)?, &TRUSTED_FOR_SERVERS[..]].concat();
        let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
        writeln!(file, "-----BEGIN TRUSTED CERTIFICATE-----\n{lines}-----END TRUSTED CERTIFICATE-----")
            .map_err(unwritable)?;
    }
    config.set("ssl.ca.location", file.path().to_string_lossy());
    Ok(Some(file))
}

fn has_issued(authority: &X509, certificate: &X509) -> bool {
    authority.issued(certificate) == X509VerifyResult::OK
}

fn pem(certificates: &[X509]) -> Result<String, String> {
    let one = |certificate: &X509| Ok(String::from_utf8_lossy(&certificate.to_pem()?).into_owned());
    certificates.iter().map(one).collect::<Result<_, _>>().map_err(reason)
}

fn reason(errors: ErrorStack) -> String {
    let first = errors.errors().iter().find_map(openssl::error::Error::reason);
    format!("OpenSSL says: {}", first.unwrap_or("it is damaged"))
}

#[cfg(test)]
mod tests;
