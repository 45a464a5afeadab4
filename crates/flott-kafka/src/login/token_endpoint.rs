//! Asks the token endpoint of OAuth 2 for a token.

use std::time::Duration;

use flott_io::http::{self, ClientOptions};
use flott_io::tls::TrustStore;
use flott_io::{MASK, RetryPolicy, Secret, reactor, scrubbed};
use flott_runtime::{Error, ErrorKind, Result};
use openssl::x509::X509;
use reqwest::header::ACCEPT;
use reqwest::{Client, StatusCode, Url};
use serde_json::Value;

use super::bearer::BearerToken;
use super::jwt;
use super::lease::Lease;
use crate::stores::StoreFile;

const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// For how long an endpoint that is down is tried again.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_QUOTED_CHARS: usize = 300;

/// As in Java, the brokers' trust store does not count here.
pub(super) enum EndpointTrust {
    System,
    Store(StoreFile),
    Pem(String),
}

pub(super) struct TokenEndpoint {
    pub url: Url,
    /// The id and the secret for HTTP's basic login.
    pub client: Option<(String, Secret)>,
    pub form: Secret<Vec<(&'static str, String)>>,
    pub trust: EndpointTrust,
    pub connect_timeout: Option<Duration>,
    pub read_timeout: Option<Duration>,
    pub longest_lifetime: Option<Duration>,
}

impl TokenEndpoint {
    pub(super) fn fetch(&self) -> Result<Lease<BearerToken>> {
        let retries =
            RetryPolicy::exponential(Duration::from_millis(100), Duration::from_secs(1)).within(PATIENCE);
        let lease = self.http_client().and_then(|client| {
            let attempt = || {
                let (status, reply) = reactor::block_on(self.request(&client))?;
                self.lease(status, &reply)
            };
            retries.run(attempt, |error| error.kind() == ErrorKind::Io)
        });
        lease.map_err(|error| {
            error.context(format_args!("cannot get a token from {}", scrubbed(self.url.as_str())))
        })
    }

    fn http_client(&self) -> Result<Client> {
        let trust_store = match &self.trust {
            EndpointTrust::System => None,
            EndpointTrust::Store(file) => Some(file.trust_store()?),
            EndpointTrust::Pem(text) => {
                let found = X509::stack_from_pem(text.as_bytes()).ok().filter(|found| !found.is_empty());
                let found =
                    found.ok_or_else(|| Error::invalid("its ssl.truststore.certificates are not PEM"))?;
                Some(TrustStore::of(found.iter().filter_map(|one| one.to_der().ok())))
            }
        };
        let usual = ClientOptions::default();
        let connect_timeout =
            self.connect_timeout.filter(|it| !it.is_zero()).unwrap_or(usual.connect_timeout);
        let options = ClientOptions { trust_store, connect_timeout, follows_redirects: false, ..usual };
        options.client().map_err(|cause| Error::io("cannot start an HTTP client", cause))
    }

    async fn request(&self, client: &Client) -> Result<(StatusCode, Value)> {
        let failed = |error| Error::new(ErrorKind::Io, http::reason(error));
        let mut request =
            client.post(self.url.clone()).header(ACCEPT, "application/json").form(self.form.expose());
        if let Some((id, secret)) = &self.client {
            request = request.basic_auth(id, Some(secret.expose()));
        }
        let timeout = self.read_timeout.filter(|it| !it.is_zero()).unwrap_or(READ_TIMEOUT);
        let timeout = timeout.saturating_add(self.connect_timeout.unwrap_or_default());
        let (mut reply, mut body) = (request.timeout(timeout).send().await.map_err(failed)?, Vec::new());
        while let Some(chunk) = reply.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(Error::invalid("its reply is larger than 1 MiB"));
            }
        }
        Ok((reply.status(), serde_json::from_slice(&body).unwrap_or_default()))
    }

    fn lease(&self, status: StatusCode, reply: &Value) -> Result<Lease<BearerToken>> {
        if !status.is_success() {
            let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
            let kind = if may_pass { ErrorKind::Io } else { ErrorKind::Invalid };
            return Err(Error::new(kind, format_args!("it answered {status}{}", self.quoted(reply))));
        }
        let token = reply["access_token"].as_str().or(reply["id_token"].as_str());
        let token = token.ok_or_else(|| Error::invalid("its reply has no access_token"))?;
        // Some issuers give the number as text.
        let seconds = reply["expires_in"].as_u64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
        let lifetime = seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs);
        jwt::lease(token, lifetime.into_iter().chain(self.longest_lifetime).min())
    }

    /// The standard fields of a refusal, without the secrets that they may repeat.
    fn quoted(&self, reply: &Value) -> String {
        let fields = ["error", "error_description"].into_iter().filter_map(|name| reply[name].as_str());
        let said: String = fields.flat_map(|text| [": ", text]).collect();
        let in_form =
            self.form.expose().iter().filter(|(name, _)| matches!(*name, "password" | "refresh_token"));
        let secrets =
            in_form.map(|(_, value)| value).chain(self.client.iter().map(|(_, secret)| secret.expose()));
        let said =
            secrets.filter(|secret| !secret.is_empty()).fold(said, |said, secret| said.replace(secret, MASK));
        said.replace(char::is_control, " ").chars().take(MAX_QUOTED_CHARS).collect()
    }
}
