//! Finds an identity's keys, and renews those that expire.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use aws_config::environment::region::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;

use super::transport;
use crate::{RetryPolicy, Secret};

/// Keys are renewed this long before they expire, and so often if they do not: a profile's file may be rewritten.
const RENEWAL_MARGIN: Duration = Duration::from_mins(5);
/// After a renewal has failed, keys that still hold are used for so long before the next try.
const RENEWAL_PAUSE: Duration = Duration::from_secs(10);
/// How long a renewal is tried once the keys have run out.
const PATIENCE: Duration = Duration::from_mins(1);
const TIMEOUT: Duration = Duration::from_secs(15);

/// The keys of one identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AwsKeys {
    /// The access key's id.
    pub id: String,
    /// Its secret.
    pub secret: Secret,
    /// The session's token, if the keys are temporary.
    pub token: Option<Secret>,
}

impl AwsKeys {
    pub(super) fn credentials(&self) -> Credentials {
        let token = self.token.as_ref().map(|token| token.expose().clone());
        Credentials::new(&self.id, self.secret.expose(), token, None, "flott")
    }
}

/// Where the first keys come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeySource {
    /// The first of: the variables, the profile, a web identity, the container's role and the instance's.
    Usual,
    /// These.
    Keys(AwsKeys),
    /// This profile of `~/.aws`, and nothing else.
    Profile(String),
}

/// A role that is assumed with the first keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AssumedRole {
    /// The role.
    pub arn: String,
    /// What AWS's logs call the session.
    pub session_name: Option<String>,
    /// What the role's owner asks of other accounts.
    pub external_id: Option<Secret>,
    /// How long each session lasts.
    pub duration: Option<Duration>,
    /// JSON that narrows the role's rights.
    pub policy: Option<String>,
    /// The session's tags.
    pub tags: Vec<(String, String)>,
    /// The region of the STS to ask.
    pub region: Option<String>,
    /// The address of that STS.
    pub endpoint: Option<String>,
}

/// Someone to AWS. All equal identities of a process share their keys.
#[derive(Clone, Debug)]
pub struct AwsIdentity(Arc<SharedIdentity>);

#[derive(Debug)]
struct SharedIdentity {
    source: KeySource,
    role: Option<AssumedRole>,
    lease: tokio::sync::Mutex<Option<KeyLease>>,
}

#[derive(Debug)]
struct KeyLease {
    keys: AwsKeys,
    renew_at: SystemTime,
    expires_at: Option<SystemTime>,
    /// When a refusal last brought a renewal about.
    refused_at: Option<SystemTime>,
}

impl AwsIdentity {
    /// Asks nobody yet.
    pub fn new(source: KeySource, role: Option<AssumedRole>) -> Self {
        static KNOWN: Mutex<Vec<AwsIdentity>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        // Given keys must not outlast their users.
        known.retain(|identity| identity.0.source == KeySource::Usual || Arc::strong_count(&identity.0) > 1);
        if let Some(same) = known.iter().find(|other| other.0.source == source && other.0.role == role) {
            return same.clone();
        }
        let identity = Self(Arc::new(SharedIdentity { source, role, lease: None.into() }));
        known.push(identity.clone());
        identity
    }

    /// Keys that hold now. If STS must be asked, that of `region` is, unless the role names another.
    pub async fn keys(&self, region: &str) -> Result<AwsKeys, String> {
        if let (KeySource::Keys(keys), None) = (&self.0.source, &self.0.role) {
            return Ok(keys.clone());
        }
        let mut lease = self.0.lease.lock().await;
        if let Some(lease) = lease.as_ref().filter(|lease| SystemTime::now() < lease.renew_at) {
            return Ok(lease.keys.clone());
        }
        let mut pauses =
            RetryPolicy::exponential(Duration::from_millis(200), RENEWAL_PAUSE).within(PATIENCE).pauses();
        loop {
            let fetched = match tokio::time::timeout(TIMEOUT, Box::pin(self.0.fetch(region))).await {
                Ok(fetched) => fetched.map_err(|cause| causes(&cause)),
                Err(_) => Err(format!("no reply within {} s", TIMEOUT.as_secs())),
            };
            let now = SystemTime::now();
            let cause = match (fetched, &mut *lease) {
                (Ok(fetched), lease) => {
                    let refused_at = lease.as_ref().and_then(|old| old.refused_at);
                    return Ok(lease
                        .insert(KeyLease { refused_at, ..KeyLease::new(&fetched, now) })
                        .keys
                        .clone());
                }
                (Err(_), Some(old)) if old.expires_at.is_none_or(|end| now + RENEWAL_PAUSE < end) => {
                    old.renew_at = now + RENEWAL_PAUSE;
                    return Ok(old.keys.clone());
                }
                (Err(cause), _) => cause,
            };
            // What has never given keys is more likely wrong than down.
            match pauses.next().filter(|_| lease.is_some()) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => {
                    *lease = None;
                    return Err(format!("{}: {cause}", self.0.failure()));
                }
            }
        }
    }

    /// Has keys that a service has refused renewed. Returns whether asking again could give others.
    pub async fn forget(&self, refused: &AwsKeys) -> bool {
        let (mut lease, now) = (self.0.lease.lock().await, SystemTime::now());
        let Some(lease) = &mut *lease else { return false };
        // A missing right looks the same, and must not cost a renewal for each request.
        if lease.keys == *refused && lease.refused_at.is_none_or(|last| last + PATIENCE < now) {
            (lease.renew_at, lease.refused_at) = (now, Some(now));
        }
        lease.keys != *refused || lease.renew_at <= now
    }
}

impl KeyLease {
    fn new(fetched: &Credentials, now: SystemTime) -> Self {
        let keys = AwsKeys {
            id: fetched.access_key_id().to_owned(),
            secret: fetched.secret_access_key().into(),
            token: fetched.session_token().map(Secret::from),
        };
        let renew_at = fetched.expiry().map_or(now + RENEWAL_MARGIN, |end| {
            end - RENEWAL_MARGIN.min(end.duration_since(now).unwrap_or_default() / 2)
        });
        Self { keys, renew_at, expires_at: fetched.expiry(), refused_at: None }
    }
}

impl SharedIdentity {
    /// The library's providers read their files once, so each renewal makes new ones.
    async fn fetch(&self, region: &str) -> Result<Credentials, CredentialsError> {
        let region = self.role.as_ref().and_then(|role| role.region.as_deref()).unwrap_or(region);
        let region = Region::new(region.to_owned());
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(transport::client())
            .region(region.clone());
        loader = match &self.source {
            KeySource::Usual => loader,
            KeySource::Keys(keys) => loader.credentials_provider(keys.credentials()),
            KeySource::Profile(name) => {
                let config = provider_config().with_region(Some(region));
                let profile = ProfileFileCredentialsProvider::builder().configure(&config).profile_name(name);
                loader.credentials_provider(profile.build())
            }
        };
        let Some(role) = &self.role else {
            let provider = loader.load().await.credentials_provider();
            return provider.ok_or_else(CredentialsError::not_loaded_no_source)?.provide_credentials().await;
        };
        if let Some(endpoint) = &role.endpoint {
            loader = loader.endpoint_url(endpoint);
        }
        let mut request = AssumeRoleProvider::builder(&role.arn)
            .configure(&loader.load().await)
            .session_name(role.session_name.as_deref().unwrap_or("flott"));
        if let Some(id) = &role.external_id {
            request = request.external_id(id.expose());
        }
        if let Some(duration) = role.duration {
            request = request.session_length(duration);
        }
        if let Some(policy) = &role.policy {
            request = request.policy(policy);
        }
        if !role.tags.is_empty() {
            request = request.tags(role.tags.clone());
        }
        request.build().await.provide_credentials().await
    }

    fn failure(&self) -> String {
        match (&self.role, &self.source) {
            (Some(role), _) => format!("cannot assume the role {}", role.arn),
            (None, KeySource::Profile(name)) => format!("cannot get keys from the AWS profile '{name}'"),
            (None, _) => "no keys for AWS are given, and no profile, web identity or role has any".to_owned(),
        }
    }
}

fn provider_config() -> ProviderConfig {
    ProviderConfig::without_region().with_http_client(transport::client())
}

/// The errors' own texts. Their `Debug` would hold whole replies.
fn causes(error: &dyn std::error::Error) -> String {
    let texts = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    let mut texts: Vec<_> = texts.collect();
    texts.dedup();
    texts[texts.len().saturating_sub(2)..].join(": ")
}

/// The region of `AWS_REGION`, or else that of a profile: by default the one that `AWS_PROFILE` names.
pub async fn usual_region(profile: Option<&str>) -> Option<String> {
    let mut of_profile = ProfileFileRegionProvider::builder().configure(&provider_config());
    if let Some(name) = profile {
        of_profile = of_profile.profile_name(name);
    }
    let chain = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new());
    chain.or_else(of_profile.build()).region().await.map(|region| region.to_string())
}
