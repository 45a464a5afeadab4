//! Key management.
//!
//! In Iceberg's standard encryption a master key wraps a key-encryption key, which encrypts the key of a snapshot's
//! manifest list. That list holds the keys of the manifests, and they hold those of the data and delete files.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use flott_runtime::access::{Purpose, check_path};
use flott_runtime::{Error, Result};
use iceberg::encryption::{AesGcmCipher, SecureKey, StandardKeyMetadata};
use iceberg::spec::{EncryptedKey, Snapshot, TableMetadata};
use itertools::Itertools;

/// The property of a key-encryption key that authenticates all that it encrypts.
const KEY_TIMESTAMP: &str = "KEY_TIMESTAMP";

/// Holds master keys, or reaches a service that does.
pub trait KeyManagement: Send + Sync {
    /// The plain form of each key, in order.
    ///
    /// A reader calls this once for a combined task, whatever the number of its data and delete files, and never
    /// for a table without encryption. An error must not show a key.
    fn unwrap_keys(&self, keys: &[WrappedKey<'_>]) -> Result<Vec<Vec<u8>>>;
}

/// A key as a table's metadata stores it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct WrappedKey<'a> {
    /// The master key that wrapped it.
    pub master_key_id: &'a str,
    /// What wrapping it gave.
    pub bytes: &'a [u8],
}

/// The default: there are no master keys, so a table that needs one is refused.
pub(super) struct Plaintext;

impl KeyManagement for Plaintext {
    fn unwrap_keys(&self, keys: &[WrappedKey<'_>]) -> Result<Vec<Vec<u8>>> {
        Err(Error::invalid(format_args!(
            "the table is encrypted with the master key '{}'; name a file that has it in 'encryption.key-file'",
            keys.iter().map(|key| key.master_key_id).unique().join("', '")
        )))
    }
}

/// Master keys in a local file, which has a line `ID = HEX` for each, and may have `#` comments.
///
/// A wrapped key is a 12-byte nonce, then the key under AES-GCM, then the 16-byte tag.
#[derive(Clone, Debug)]
pub struct KeyFile(PathBuf);

impl KeyFile {
    /// The file is read whenever keys are needed.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    fn read(&self) -> Result<HashMap<String, SecureKey>> {
        let path = self.0.display();
        let text = check_path(&self.0, Purpose::Data)
            .and_then(|()| std::fs::read_to_string(&self.0))
            .map_err(|cause| Error::io(format_args!("cannot read the key file {path}"), cause))?;
        let lines = (1..).zip(text.lines().map(str::trim));
        let key = |(number, line): (usize, &str)| {
            let parsed = line.rsplit_once('=').and_then(|(id, digits)| {
                Some((id.trim().to_owned(), SecureKey::new(&hex::decode(digits.trim()).ok()?).ok()?))
            });
            parsed.ok_or_else(|| {
                Error::invalid(format_args!(
                    "{path}, line {number}: expected ID = 32, 48 or 64 hexadecimal digits"
                ))
            })
        };
        lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(key).collect()
    }
}

impl KeyManagement for KeyFile {
    fn unwrap_keys(&self, keys: &[WrappedKey<'_>]) -> Result<Vec<Vec<u8>>> {
        let (master_keys, path) = (self.read()?, self.0.display());
        let unwrap = |&WrappedKey { master_key_id: id, bytes }: &WrappedKey<'_>| {
            let master = master_keys.get(id);
            let master =
                master.ok_or_else(|| Error::invalid(format_args!("{path} has no master key '{id}'")))?;
            AesGcmCipher::new(master.clone()).decrypt(bytes, None).map_err(|_| {
                Error::invalid(format_args!(
                    "the master key '{id}' in {path} is the wrong key for this table"
                ))
            })
        };
        keys.iter().map(unwrap).collect()
    }
}

/// The key-encryption keys that one plan or one task has had unwrapped, by their ids.
pub(super) struct Keyring {
    management: Arc<dyn KeyManagement>,
    unwrapped: HashMap<String, SecureKey>,
}

impl Keyring {
    pub(super) fn new(management: &Arc<dyn KeyManagement>) -> Self {
        Self { management: Arc::clone(management), unwrapped: HashMap::new() }
    }

    /// Unwraps what the snapshots need and the ring lacks, in one call.
    pub(super) fn unlock(&mut self, metadata: &TableMetadata, snapshots: &[&Snapshot]) -> Result<()> {
        let mut missing: Vec<&EncryptedKey> = Vec::new();
        for id in snapshots.iter().filter_map(|snapshot| snapshot.encryption_key_id()) {
            let (_, outer) = chain(metadata, id)?;
            if !self.unwrapped.contains_key(outer.key_id()) && !missing.contains(&outer) {
                missing.push(outer);
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let wrapped = missing.iter().map(|key| WrappedKey {
            master_key_id: key.encrypted_by_id().unwrap_or_default(),
            bytes: key.encrypted_key_metadata(),
        });
        let plain = self.management.unwrap_keys(&wrapped.collect_vec())?;
        for (position, key) in missing.iter().enumerate() {
            let plain =
                plain.get(position).and_then(|bytes| SecureKey::new(bytes).ok()).ok_or_else(|| {
                    Error::invalid(format_args!("key management gave no AES key for '{}'", key.key_id()))
                })?;
            self.unwrapped.insert(key.key_id().to_owned(), plain);
        }
        Ok(())
    }

    /// The key of a snapshot's manifest list, if that is encrypted.
    pub(super) fn list_key(
        &mut self,
        metadata: &TableMetadata,
        snapshot: &Snapshot,
    ) -> Result<Option<StandardKeyMetadata>> {
        let Some(id) = snapshot.encryption_key_id() else { return Ok(None) };
        self.unlock(metadata, &[snapshot])?;
        let (inner, outer) = chain(metadata, id)?;
        let cipher = AesGcmCipher::new(self.unwrapped[outer.key_id()].clone());
        let timestamp = outer.properties().get(KEY_TIMESTAMP).map(String::as_bytes);
        let plain = cipher.decrypt(inner.encrypted_key_metadata(), timestamp).map_err(|_| {
            Error::bad_input(format_args!(
                "cannot decrypt the key of snapshot {}: the master key '{}' is wrong, or the metadata is damaged",
                snapshot.snapshot_id(),
                outer.encrypted_by_id().unwrap_or_default()
            ))
        })?;
        decode(&plain, snapshot.manifest_list()).map(Some)
    }
}

/// A manifest list's key, and the key-encryption key that encrypts it.
fn chain<'a>(metadata: &'a TableMetadata, id: &str) -> Result<(&'a EncryptedKey, &'a EncryptedKey)> {
    let find = |id: &str| {
        let key = metadata.encryption_key(id);
        key.ok_or_else(|| {
            Error::bad_input(format_args!("the table's metadata lacks the encryption key '{id}'"))
        })
    };
    let inner = find(id)?;
    Ok((inner, find(inner.encrypted_by_id().unwrap_or_default())?))
}

/// The key in the `key_metadata` of the file at `path`.
pub(super) fn decode(key_metadata: &[u8], path: &str) -> Result<StandardKeyMetadata> {
    // The cause could quote the bytes.
    StandardKeyMetadata::decode(key_metadata).map_err(|_| {
        Error::unsupported(format_args!("{path} is encrypted, but not with Iceberg's standard encryption"))
    })
}
