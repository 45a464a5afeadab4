//! What a catalog grants with one table: a token, and keys or signatures for its files.
//!
//! Keys are renewed by the first request to S3 that finds them about to expire, or that S3 refuses: from the
//! credentials endpoint if there is one, and otherwise by loading the table again.

use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use flott_files::{Location, S3Delegation, SignableRequest};
use flott_io::Secret;
use flott_io::aws::AwsKeys;
use flott_runtime::{Error, Result, lock};
use reqwest::Url;
use serde::Deserialize;

use super::lease::Lease;
use super::session::RestSession;
use super::signer::{RemoteSigner, RemoteSigningConfig};
use super::{flag, merged};
use crate::catalog::http::{TokenSource, resolve};
use crate::storage::Properties;

const KEY_OPTIONS: [&str; 3] = ["s3.access-key-id", "s3.secret-access-key", "s3.session-token"];
const REFRESH_ENDPOINT: &str = "client.refresh-credentials-endpoint";

/// The reply to a load, less the metadata; or that of the credentials endpoint.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct TableConfig {
    config: Option<Properties>,
    storage_credentials: Option<Vec<StorageCredential>>,
    remote_signing_config: Option<RemoteSigningConfig>,
}

#[derive(Deserialize)]
struct StorageCredential {
    prefix: String,
    config: Properties,
}

/// Keys for the addresses that start with `prefix`.
#[derive(Clone)]
struct VendedKeys {
    prefix: String,
    keys: AwsKeys,
    lease: Option<Lease>,
}

#[derive(Default)]
struct TableGrant {
    /// The table's folder.
    location: String,
    token: Option<Secret>,
    keys: Vec<VendedKeys>,
    refresh_url: Option<Url>,
    signer: Option<Arc<RemoteSigner>>,
}

pub(super) struct TableAccess {
    session: Arc<RestSession>,
    url: Url,
    grant: Mutex<TableGrant>,
    /// Held while keys are renewed, so that the catalog is asked once.
    renewal: Mutex<()>,
}

/// `s3a://b/k` and `s3://b/k` are one address.
fn with_usual_scheme(address: &str) -> String {
    let rest = ["s3a", "s3n", "s3p"].iter().find_map(|scheme| address.strip_prefix(scheme));
    rest.map_or_else(|| address.to_owned(), |rest| format!("s3{rest}"))
}

/// The item with the longest prefix of a file's or a folder's address.
fn most_specific<T>(
    items: impl IntoIterator<Item = T>,
    prefix: impl Fn(&T) -> &str,
    address: &str,
) -> Option<T> {
    let address = with_usual_scheme(address) + "/";
    let fitting = items.into_iter().filter(|item| address.starts_with(&with_usual_scheme(prefix(item))));
    fitting.max_by_key(|item| prefix(item).len())
}

impl VendedKeys {
    fn new(prefix: &str, config: &Properties) -> Option<Self> {
        let [id, secret, token] =
            KEY_OPTIONS.map(|key| config.get(key).filter(|text| !text.is_empty()).cloned());
        let millis = config.get("s3.session-token-expires-at-ms").and_then(|millis| millis.parse().ok());
        let end = millis.and_then(|millis| UNIX_EPOCH.checked_add(Duration::from_millis(millis)));
        let keys = AwsKeys { id: id?, secret: secret?.into(), token: token.map(Into::into) };
        Some(Self { prefix: prefix.to_owned(), keys, lease: end.map(Lease::until) })
    }
}

impl TableConfig {
    /// The options of the table at `location`, weakest first. The keys of a prefix are not among them.
    pub(super) fn layers(&self, location: &str) -> [Properties; 2] {
        let credential =
            most_specific(self.storage_credentials.iter().flatten(), |found| &found.prefix, location);
        let mut vended = credential.map(|credential| credential.config.clone()).unwrap_or_default();
        vended.retain(|key, _| !KEY_OPTIONS.contains(&key.as_str()));
        [self.config.clone().unwrap_or_default(), vended]
    }

    fn keys(&self) -> Vec<VendedKeys> {
        let for_all = self.config.iter().map(|config| ("", config));
        let by_prefix =
            self.storage_credentials.iter().flatten().map(|found| (&*found.prefix, &found.config));
        for_all.chain(by_prefix).filter_map(|(prefix, config)| VendedKeys::new(prefix, config)).collect()
    }
}

impl TableAccess {
    pub(super) fn new(session: Arc<RestSession>, url: Url) -> Self {
        Self { session, url, grant: Mutex::default(), renewal: Mutex::default() }
    }

    /// Takes what a load of the table at `location` has granted.
    pub(super) fn accept(&self, loaded: &TableConfig, location: &str) -> Result<()> {
        let (http, own) = (&self.session.http, loaded.layers(location));
        let options = merged([self.session.properties.expose()].into_iter().chain(&own));
        if options.get("scan-planning-mode").is_some_and(|mode| mode.eq_ignore_ascii_case("server")) {
            return Err(Error::unsupported("the catalog's 'scan-planning-mode' = 'server' is not supported"));
        }
        let refresh = options.get(REFRESH_ENDPOINT);
        let refresh = refresh.filter(|_| flag(&options, "client.refresh-credentials-enabled") != Some(false));
        let signer = (flag(&options, "s3.remote-signing-enabled") == Some(true)).then(|| {
            let config = loaded.remote_signing_config.clone().unwrap_or_default();
            RemoteSigner::new(http, &self.url, &options, config).map(Arc::new)
        });
        *lock(&self.grant) = TableGrant {
            location: location.to_owned(),
            token: own[0].get("token").cloned().map(Secret::from),
            keys: loaded.keys(),
            refresh_url: refresh.map(|route| resolve(&http.uri, route, REFRESH_ENDPOINT)).transpose()?,
            signer: signer.transpose()?,
        };
        Ok(())
    }

    fn reload(&self) -> Result<()> {
        let location = lock(&self.grant).location.clone();
        self.accept(&self.session.get(&self.url)?.json()?, &location)
    }

    fn renew_keys(&self) -> Result<()> {
        let url = lock(&self.grant).refresh_url.clone();
        let reply = url.and_then(|url| self.session.http.get(&url, self).ok()?.json::<TableConfig>().ok());
        let mut keys = reply.map(|reply| reply.keys()).unwrap_or_default();
        let mut grant = lock(&self.grant);
        let Some(tables) =
            most_specific(&keys, |keys| &keys.prefix, &grant.location).or(keys.first()).cloned()
        else {
            drop(grant);
            return self.reload();
        };
        // Keys that came without a prefix are renewed under one.
        if grant.keys.iter().any(|keys| keys.prefix.is_empty()) {
            keys.push(VendedKeys { prefix: String::new(), ..tables });
        }
        grant.keys = keys;
        Ok(())
    }

    fn keys_for(&self, address: &str) -> Option<VendedKeys> {
        most_specific(&lock(&self.grant).keys, |keys| &keys.prefix, address).cloned()
    }
}

impl TokenSource for TableAccess {
    fn token(&self, rejected: Option<&Secret>) -> Result<Option<Secret>> {
        if rejected.is_some() && lock(&self.grant).token.as_ref() == rejected {
            self.reload()?;
        }
        let own = lock(&self.grant).token.clone();
        own.map_or_else(|| self.session.oauth.token(rejected), |token| Ok(Some(token)))
    }
}

impl S3Delegation for TableAccess {
    fn sign(&self, request: &mut SignableRequest) -> Result<bool> {
        let Some(signer) = lock(&self.grant).signer.clone() else { return Ok(false) };
        let signed = signer.sign(&self.session.http, self, request);
        signed.map(|()| true).map_err(|error| error.context("remote signing failed"))
    }

    fn keys(&self, location: &Location, rejected: Option<&AwsKeys>) -> Result<Option<AwsKeys>> {
        let (address, _alone) = (location.to_string(), lock(&self.renewal));
        let Some(known) = self.keys_for(&address) else { return Ok(None) };
        let is_rejected = rejected == Some(&known.keys);
        if !is_rejected && !known.lease.is_some_and(Lease::is_due) {
            return Ok(Some(known.keys));
        }
        match self.renew_keys() {
            Err(error) if is_rejected || known.lease.is_some_and(Lease::has_ended) => {
                return Err(error.context("cannot renew the table's keys"));
            }
            Err(_) => {
                lock(&self.grant)
                    .keys
                    .iter_mut()
                    .for_each(|keys| keys.lease = keys.lease.map(Lease::postponed));
            }
            Ok(()) => {}
        }
        Ok(self.keys_for(&address).map(|vended| vended.keys))
    }
}
