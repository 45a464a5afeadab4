//! Reaches a bucket of Google Cloud Storage.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder};

use super::options::{CloudOptions, checked_token, readable};
use super::{CloudService, reason, transport};
use crate::fs::options::StoreOptions;

const KEY_FILE: &str = "fs.gs.auth.service.account.json.keyfile";
const TOKEN: &str = "gcs.oauth2.token";
const KEY_JSON: &str = "gcs.credentials-json";
const KEY_PATH: &str = "gcs.credentials-path";
const NO_AUTH: &str = "gcs.no-auth";
const AUTH_TYPE: &str = "fs.gs.auth.type";

/// These would change who asks, who pays, or how an object is kept.
const UNSUPPORTED: [&str; 12] = [
    "fs.gs.auth.access.token.provider",
    "fs.gs.auth.impersonation.",
    "fs.gs.auth.service.account.keyfile",
    "fs.gs.auth.service.account.private.key",
    "fs.gs.encryption.",
    "fs.gs.proxy.",
    "fs.gs.requester.pays.project.id",
    "gcs.decryption-key",
    "gcs.encryption-key",
    "gcs.impersonate.",
    "gcs.kms-key-name",
    "gcs.user-project",
];

impl CloudService for GoogleCloudStorage {
    fn objects(&self) -> &dyn object_store::ObjectStore {
        self
    }
}

pub(in crate::fs) fn connect(bucket: &str, options: &StoreOptions) -> Result<GoogleCloudStorage, String> {
    let options = CloudOptions::new(options, |key| {
        let hadoops = ["fs.gs.", "gs.", "google.cloud."].iter().find_map(|prefix| key.strip_prefix(prefix));
        Some((
            hadoops
                .map(|rest| format!("fs.gs.{rest}"))
                .or(key.starts_with("gcs.").then(|| key.to_owned()))?,
            false,
        ))
    })?;
    options.refuse(&UNSUPPORTED)?;
    let own = GoogleCloudStorageBuilder::new();
    let with_token = |token: &str| {
        let token = GcpCredential { bearer: token.to_owned() };
        own.clone().with_credentials(Arc::new(StaticCredentialProvider::new(token)))
    };
    let mut names = vec![TOKEN, KEY_JSON, KEY_PATH, KEY_FILE];
    names.extend(options.get(&[NO_AUTH]).filter(|flag| flag.eq_ignore_ascii_case("true")).map(|_| NO_AUTH));
    let has_key_file = options.get(&[KEY_FILE]).is_some();
    let kind =
        options.get(&[AUTH_TYPE]).filter(|kind| *kind != "SERVICE_ACCOUNT_JSON_KEYFILE" || !has_key_file);
    names.extend(kind.map(|_| AUTH_TYPE));
    let mut builder = match options.strongest(&names) {
        Some((TOKEN, token)) => with_token(checked_token(token)?),
        Some((KEY_JSON, key)) => own.with_service_account_key(key),
        Some((KEY_PATH | KEY_FILE, path)) => own.with_service_account_path(readable(path)?),
        Some((NO_AUTH, _) | (AUTH_TYPE, "UNAUTHENTICATED")) => with_token("").with_skip_signature(true),
        Some((AUTH_TYPE, kind)) if !matches!(kind, "APPLICATION_DEFAULT" | "COMPUTE_ENGINE") => {
            return Err(format!("'{AUTH_TYPE}' = '{kind}' is not supported; give '{KEY_FILE}'"));
        }
        _ => GoogleCloudStorageBuilder::from_env(),
    };
    if let Some(address) = options.get(&["gcs.service.host", "fs.gs.storage.root.url"]) {
        builder = builder.with_base_url(super::checked_address(address)?);
    }
    let builder = builder.with_http_connector(transport::Connector).with_retry(transport::no_retries());
    builder.with_bucket_name(bucket).build().map_err(|cause| reason(&cause))
}
