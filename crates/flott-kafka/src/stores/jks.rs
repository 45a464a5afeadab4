//! The format JKS: a list of entries, and a SHA-1 of the password and all of them.

use openssl::pkey::{PKey, Private};
use openssl::sha::sha1;
use openssl::x509::X509;

use super::{KeyEntry, StoreEntries, WRONG_PASSWORD};

const DIGEST_BYTES: usize = 20;
/// The format hashes these words between the password and the entries.
const WHITENER: &[u8] = b"Mighty Aphrodite";
const PRIVATE_KEY: usize = 1;
const TRUSTED_CERTIFICATE: usize = 2;

/// As in Java, a store is not checked if no password is given.
pub(super) fn read(
    bytes: &[u8],
    password: Option<&str>,
    key_password: Option<&str>,
) -> Result<StoreEntries, String> {
    let damaged = || "the file is damaged".to_owned();
    let (body, digest) = bytes.split_last_chunk::<DIGEST_BYTES>().ok_or_else(damaged)?;
    if password.is_some_and(|password| sha1(&[&utf16(password), WHITENER, body].concat()) != *digest) {
        return Err(WRONG_PASSWORD.to_owned());
    }
    entries(&mut JksInput(body), key_password).ok_or_else(damaged)
}

fn entries(input: &mut JksInput<'_>, key_password: Option<&str>) -> Option<StoreEntries> {
    let (_magic, version, count) = (input.take(4)?, input.number(4)?, input.number(4)?);
    let mut store = StoreEntries::default();
    for _ in 0..count {
        let (tag, _alias, _created) = (input.number(4)?, input.counted(2)?, input.take(8)?);
        match tag {
            TRUSTED_CERTIFICATE => store.trusted.push(input.certificate(version)?),
            PRIVATE_KEY => {
                let sealed = input.counted(4)?;
                let chain: Vec<_> =
                    (0..input.number(4)?).map(|_| input.certificate(version)).collect::<Option<_>>()?;
                store.trusted.push(chain.first()?.clone());
                match key_password.and_then(|password| unseal(sealed, password)) {
                    Some(key) => store.keys.push(KeyEntry { key, chain }),
                    None => store.has_locked_key = true,
                }
            }
            _ => return None,
        }
    }
    Some(store)
}

/// Opens an `EncryptedPrivateKeyInfo` whose data are a salt, the key under a stream of digests, and a check.
fn unseal(sealed: &[u8], password: &str) -> Option<PKey<Private>> {
    let mut fields = JksInput(JksInput(sealed).der_content()?);
    let (_algorithm, data) = (fields.der_content()?, fields.der_content()?);
    let (salt, rest) = data.split_first_chunk::<DIGEST_BYTES>()?;
    let (hidden, check) = rest.split_last_chunk::<DIGEST_BYTES>()?;
    let password = utf16(password);
    let digest = |bytes: &[u8]| sha1(&[&password, bytes].concat());
    let stream = std::iter::successors(Some(digest(salt)), |last| Some(digest(last))).flatten();
    let key: Vec<_> = hidden.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect();
    (digest(&key) == *check).then(|| PKey::private_key_from_pkcs8(&key).ok())?
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

/// The bytes that are left. Numbers are big-endian.
struct JksInput<'a>(&'a [u8]);

impl<'a> JksInput<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Bytes after their count.
    fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count)
    }

    fn certificate(&mut self, version: usize) -> Option<X509> {
        if version > 1 {
            let _type = self.counted(2)?;
        }
        X509::from_der(self.counted(4)?).ok()
    }

    fn der_content(&mut self) -> Option<&'a [u8]> {
        let _tag = self.take(1)?;
        match self.number(1)? {
            short @ ..0x80 => self.take(short),
            long => self.counted(long - 0x80),
        }
    }
}
