//! A catalog's OAuth 2 token, kept valid for as long as a job runs.
//!
//! With a `credential`, a new token is fetched when one is needed. A `token` alone can only be exchanged for the
//! next while it is valid, so a thread does that in time, however seldom the job asks the catalog.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use flott_io::Secret;
use flott_runtime::{Error, ErrorKind, Result, lock, log};
use reqwest::{Method, Url};
use serde_json::Value;

use super::flag;
use super::lease::Lease;
use crate::catalog::http::{Http, TokenSource, exchange, millis, resolve};
use crate::catalog::sigv4::SigV4;
use crate::storage::Properties;

const EXCHANGE_GRANT: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN_TYPE: &str = "urn:ietf:params:oauth:token-type:access_token";

pub(super) struct OAuthSession {
    http: Http,
    url: Url,
    properties: Secret<Properties>,
    token: Mutex<Option<BearerToken>>,
    /// Dropping it ends the thread that exchanges tokens.
    exchanger: OnceLock<Sender<()>>,
}

#[derive(Clone)]
struct BearerToken {
    text: Secret,
    lease: Option<Lease>,
}

impl BearerToken {
    fn new(text: &str, lifetime: Option<Duration>) -> Self {
        let end = lifetime.and_then(|lifetime| SystemTime::now().checked_add(lifetime));
        Self { text: text.into(), lease: end.or_else(|| expiry_in(text)).map(Lease::until) }
    }
}

/// The time that a JSON web token gives for its end.
fn expiry_in(token: &str) -> Option<SystemTime> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    UNIX_EPOCH.checked_add(seconds(&serde_json::from_slice::<Value>(&claims).ok()?["exp"])?)
}

/// Some servers quote the number.
fn seconds(number: &Value) -> Option<Duration> {
    Duration::try_from_secs_f64(number.as_f64().or_else(|| number.as_str()?.parse().ok())?).ok()
}

impl OAuthSession {
    /// Takes over the token of an `earlier` session of the same user.
    pub(super) fn new(http: &Http, properties: &Properties, earlier: Option<&Self>) -> Result<Arc<Self>> {
        let key = if SigV4::is_wanted(properties) {
            "rest.auth.sigv4.delegate-auth-type"
        } else {
            "rest.auth.type"
        };
        let kind = properties.get(key).map_or("oauth2", String::as_str);
        if !["oauth2", "none"].iter().any(|known| kind.eq_ignore_ascii_case(known)) {
            return Err(Error::unsupported(format_args!(
                "a REST catalog's authentication by '{kind}' is not supported"
            )));
        }
        let url = properties.get("oauth2-server-uri").map_or("v1/oauth/tokens", String::as_str);
        let is_same_user = |earlier: &&Self| {
            ["token", "credential"]
                .iter()
                .all(|&key| earlier.properties.expose().get(key) == properties.get(key))
        };
        let token = match (earlier.filter(is_same_user), properties.get("token")) {
            (Some(earlier), _) => lock(&earlier.token).clone(),
            (None, Some(text)) => {
                let assumed = millis(properties, "token-expires-in-ms", 3_600_000)?;
                Some(BearerToken::new(text, expiry_in(text).is_none().then_some(assumed)))
            }
            (None, None) => None,
        };
        Ok(Arc::new(Self {
            http: http.clone(),
            url: resolve(&http.uri, url, "oauth2-server-uri")?,
            properties: properties.clone().into(),
            token: Mutex::new(token),
            exchanger: OnceLock::new(),
        }))
    }

    /// Starts the thread that exchanges tokens, if there is no other way to a new one.
    pub(super) fn keep_fresh(self: &Arc<Self>) -> Result<()> {
        let is_off = |key| flag(self.properties.expose(), key) == Some(false);
        let Some(mut token) = lock(&self.token).clone() else { return Ok(()) };
        if self.properties.expose().contains_key("credential")
            || is_off("token-refresh-enabled")
            || is_off("token-exchange-enabled")
        {
            return Ok(());
        }
        let (session, (sender, dropped)) = (Arc::downgrade(self), mpsc::channel());
        self.exchanger.get_or_init(|| sender);
        let work = move || {
            while let Some(lease) = token.lease
                && dropped.recv_timeout(lease.due_in()) == Err(RecvTimeoutError::Timeout)
                && let Some(session) = session.upgrade()
            {
                let form = [
                    ("subject_token", token.text.expose().as_str()),
                    ("subject_token_type", ACCESS_TOKEN_TYPE),
                ];
                match session.fetch(EXCHANGE_GRANT, &form, Some(token.text.expose())) {
                    Ok(next) => token = lock(&session.token).insert(next).clone(),
                    Err(error) if error.kind() == ErrorKind::Io && !lease.has_ended() => {
                        token.lease = Some(lease.postponed());
                    }
                    // Many tokens never expire, and their servers exchange none.
                    Err(_) => break,
                }
            }
        };
        log::spawn("flott-oauth", work).map(drop)
    }

    fn fetch(&self, grant: &str, fields: &[(&str, &str)], bearer: Option<&str>) -> Result<BearerToken> {
        let get = |key| self.properties.expose().get(key).map(String::as_str);
        let mut form = vec![("grant_type", grant)];
        form.extend(fields);
        form.push(("scope", get("scope").unwrap_or("catalog")));
        form.extend(["audience", "resource"].into_iter().filter_map(|key| Some((key, get(key)?))));
        let request = if self.url.origin() == self.http.uri.origin() {
            self.http.request(Method::POST, &self.url)
        } else {
            self.http.plain_request(Method::POST, &self.url)
        };
        let mut reply =
            exchange(bearer.iter().fold(request.form(&form), reqwest::RequestBuilder::bearer_auth))?;
        let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        // The server's words may repeat the secret.
        reply.body.clear();
        let text = answer["access_token"].as_str().ok_or_else(|| reply.refusal())?;
        Ok(BearerToken::new(text, seconds(&answer["expires_in"])))
    }

    fn log_in(&self, credential: &str) -> Result<BearerToken> {
        let form = match credential.split_once(':') {
            Some((id, secret)) => vec![("client_id", id), ("client_secret", secret)],
            None => vec![("client_secret", credential)],
        };
        let token = self.fetch("client_credentials", &form, None);
        token.map_err(|error| error.context("cannot get a token for 'credential'"))
    }
}

impl TokenSource for OAuthSession {
    fn token(&self, rejected: Option<&Secret>) -> Result<Option<Secret>> {
        let mut token = lock(&self.token);
        if let Some(credential) = self.properties.expose().get("credential") {
            match token.as_mut().filter(|token| Some(&token.text) != rejected) {
                None => *token = Some(self.log_in(credential)?),
                Some(token) => {
                    if let Some(lease) = token.lease.filter(|lease| lease.is_due()) {
                        // It may still do, and the catalog will say if not.
                        token.lease = Some(lease.postponed());
                        if let Ok(next) = self.log_in(credential) {
                            *token = next;
                        }
                    }
                }
            }
        }
        Ok(token.as_ref().map(|token| token.text.clone()))
    }
}
