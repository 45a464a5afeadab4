//! Requests to a catalog that are signed for AWS.

use std::sync::OnceLock;
use std::time::SystemTime;

use flott_io::aws::{AwsIdentity, AwsKeys, KeySource, Signer};
use flott_io::reactor;
use flott_runtime::{Error, ErrorKind, Result, Settings};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Body, RequestBuilder};
use sha2::{Digest, Sha256};

use super::http::{Reply, built, execute};
use super::{flag, required};
use crate::storage::{Properties, Storage};

pub(super) struct SigV4 {
    service: String,
    /// These have the `client.*` options.
    storage: Storage,
    /// Each in place of that of `client.*` and the environment.
    own_keys: Option<AwsKeys>,
    own_region: Option<String>,
    account: OnceLock<(AwsIdentity, String)>,
}

impl SigV4 {
    /// For Glue, with the names that PyIceberg has for keys of the catalog's own. It does no I/O.
    pub(super) fn of_glue(properties: &Properties, storage: Storage) -> Result<Self> {
        Self::new("glue", properties, "glue", "glue.region", storage)
    }

    /// For a REST catalog, if it asks for signatures.
    pub(super) fn of_rest(properties: &Properties, settings: &Settings) -> Result<Option<Self>> {
        if !Self::is_wanted(properties) {
            return Ok(None);
        }
        let service = properties.get("rest.signing-name").map_or("execute-api", String::as_str);
        Self::new(service, properties, "rest", "rest.signing-region", Storage::new(settings, properties))
            .map(Some)
    }

    fn new(
        service: &str,
        properties: &Properties,
        prefix: &str,
        region: &str,
        storage: Storage,
    ) -> Result<Self> {
        let [id, secret, token] =
            ["access-key-id", "secret-access-key", "session-token"].map(|name| format!("{prefix}.{name}"));
        let own_keys = match [&id, &secret, &token].iter().any(|&key| properties.contains_key(key)) {
            true => Some(AwsKeys {
                id: required(properties, &id)?.to_owned(),
                secret: required(properties, &secret)?.into(),
                token: properties.get(&token).map(|token| token.as_str().into()),
            }),
            false => None,
        };
        let own_region = properties.get(region).cloned();
        Ok(Self { service: service.to_owned(), storage, own_keys, own_region, account: OnceLock::new() })
    }

    /// Whether a REST catalog's requests are signed.
    pub(super) fn is_wanted(properties: &Properties) -> bool {
        flag(properties, "rest.sigv4-enabled") == Some(true)
            || properties.get("rest.auth.type").is_some_and(|kind| kind.eq_ignore_ascii_case("sigv4"))
    }

    pub(super) fn region(&self) -> Result<&str> {
        self.account().map(|(_, region)| region.as_str())
    }

    fn account(&self) -> Result<&(AwsIdentity, String)> {
        if let Some(account) = self.account.get() {
            return Ok(account);
        }
        let (identity, region) = self.storage.file_system.aws_identity()?;
        let identity =
            self.own_keys.clone().map_or(identity, |keys| AwsIdentity::new(KeySource::Keys(keys), None));
        let region = self.own_region.clone().or(region);
        let region = region
            .ok_or_else(|| Error::invalid("the catalog needs the option 'client.region', or AWS_REGION"))?;
        // It becomes a part of a host's name.
        if region.is_empty() || !region.chars().all(|ch| ch.is_ascii_alphanumeric() || ch == '-') {
            return Err(Error::invalid(format_args!("'{region}' is not the name of an AWS region")));
        }
        Ok(self.account.get_or_init(|| (identity, region)))
    }

    /// Sends a request once, or again with newer keys if the reply `blames_keys`.
    pub(super) fn send(
        &self,
        request: impl Fn() -> RequestBuilder,
        blames_keys: impl Fn(&Reply) -> bool,
    ) -> Result<Reply> {
        let (identity, region) = self.account()?;
        let keys = || reactor::block_on(identity.keys(region)).map_err(|why| Error::new(ErrorKind::Io, why));
        let first = keys()?;
        let reply = self.send_as(&first, region, request())?;
        if blames_keys(&reply) && reactor::block_on(identity.forget(&first)) {
            let renewed = keys()?;
            if renewed != first {
                return self.send_as(&renewed, region, request());
            }
        }
        Ok(reply)
    }

    fn send_as(&self, keys: &AwsKeys, region: &str, request: RequestBuilder) -> Result<Reply> {
        let (client, mut request) = built(request)?;
        let digest = hex::encode(Sha256::digest(request.body().and_then(Body::as_bytes).unwrap_or_default()));
        let headers = request.headers_mut();
        headers.insert("x-amz-content-sha256", HeaderValue::try_from(digest).map_err(Error::internal)?);
        // The signature takes a token's place, and Java's servers look for the token here.
        if let Some(token) = headers.remove(AUTHORIZATION) {
            headers.insert("original-authorization", token);
        }
        let signer = Signer { keys, service: &self.service, region, time: SystemTime::now() };
        signer.sign(&mut request).map_err(Error::invalid)?;
        execute(&client, request)
    }
}
