//! Requests to a REST catalog: its address, headers and time limits.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flott_io::http::{ClientOptions, reason};
use flott_io::{RetryPolicy, Secret, reactor};
use flott_runtime::{Error, ErrorKind, Result, Settings};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Request, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Position;

use super::required;
use super::sigv4::SigV4;
use crate::storage::Properties;

#[derive(Clone)]
pub(super) struct Http {
    client: Client,
    pub(super) uri: Url,
    headers: HeaderMap,
    timeout: Duration,
    signer: Option<Arc<SigV4>>,
    settings: Settings,
}

/// Whose bearer token a request carries.
pub(super) trait TokenSource {
    /// The token that is valid now, if there is any. The server has just `rejected` one.
    fn token(&self, rejected: Option<&Secret>) -> Result<Option<Secret>>;
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    pub(super) body: Bytes,
    /// The request, for messages.
    asked: String,
}

impl Http {
    pub(super) fn new(properties: &Properties, settings: &Settings) -> Result<Self> {
        let connect_timeout = millis(properties, "rest.client.connection-timeout-ms", 5_000)?;
        let client =
            ClientOptions { connect_timeout, follows_redirects: false, ..ClientOptions::default() }.client();
        Self::on(
            client.map_err(|cause| Error::io("cannot set up an HTTP client", cause))?,
            properties,
            settings,
        )
    }

    /// The same connections under other options.
    pub(super) fn reconfigured(&self, properties: &Properties) -> Result<Self> {
        Self::on(self.client.clone(), properties, &self.settings)
    }

    fn on(client: Client, properties: &Properties, settings: &Settings) -> Result<Self> {
        Ok(Self {
            client,
            uri: address(required(properties, "uri")?, "uri")?,
            headers: headers(properties)?,
            timeout: millis(properties, "rest.client.socket-timeout-ms", 60_000)?,
            signer: SigV4::of_rest(properties, settings)?.map(Arc::new),
            settings: settings.clone(),
        })
    }

    /// The address of `/v1/…`. Each of `names` is escaped to one step of the path.
    pub(super) fn url<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Url {
        below(&self.uri, ["v1"].into_iter().chain(names))
    }

    /// A request without the catalog's headers, which may hold secrets.
    pub(super) fn plain_request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone()).timeout(self.timeout)
    }

    pub(super) fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.plain_request(method, url).headers(self.headers.clone())
    }

    pub(super) fn get(&self, url: &Url, tokens: &dyn TokenSource) -> Result<Reply> {
        let retries = RetryPolicy::exponential(Duration::from_millis(400), Duration::from_secs(2)).times(3);
        retries.run(
            || self.send(|| self.request(Method::GET, url), tokens),
            |error| error.kind() == ErrorKind::Io,
        )
    }

    /// Sends a request once, or again with a newer token. A server's failure is an error of the kind `Io`.
    pub(super) fn send(
        &self,
        request: impl Fn() -> RequestBuilder,
        tokens: &dyn TokenSource,
    ) -> Result<Reply> {
        let attempt = |token: &Option<Secret>| {
            let request = || token.iter().map(Secret::expose).fold(request(), RequestBuilder::bearer_auth);
            match &self.signer {
                Some(signer) => signer.send(request, |reply| reply.status == StatusCode::FORBIDDEN),
                None => exchange(request()),
            }
        };
        let token = if self.headers.contains_key(AUTHORIZATION) { None } else { tokens.token(None)? };
        let mut reply = attempt(&token)?;
        if token.is_some() && matches!(reply.status.as_u16(), 401 | 403 | 419) {
            let renewed = tokens.token(token.as_ref())?;
            if renewed != token {
                reply = attempt(&renewed)?;
            }
        }
        if is_passing(reply.status) { Err(reply.refusal()) } else { Ok(reply) }
    }
}

pub(super) fn millis(properties: &Properties, key: &str, default: u64) -> Result<Duration> {
    match properties.get(key).map_or(Ok(default), |text| text.parse()) {
        Ok(millis @ 1..) => Ok(Duration::from_millis(millis)),
        _ => Err(Error::invalid(format_args!("the option '{key}' must be a number of milliseconds"))),
    }
}

fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

pub(super) fn exchange(request: RequestBuilder) -> Result<Reply> {
    let (client, request) = built(request)?;
    execute(&client, request)
}

pub(super) fn built(request: RequestBuilder) -> Result<(Client, Request)> {
    let (client, request) = request.build_split();
    let request = request.map_err(|cause| {
        Error::invalid(format_args!("cannot make a request to the catalog: {}", reason(cause)))
    })?;
    Ok((client, request))
}

pub(super) fn execute(client: &Client, request: Request) -> Result<Reply> {
    let url = request.url();
    let asked = format!("{} {}{}", request.method(), url.origin().ascii_serialization(), url.path());
    let answer = reactor::block_on(async {
        let response = client.execute(request).await?;
        Ok((response.status(), response.bytes().await?))
    });
    let (status, body) = answer.map_err(|cause| {
        Error::new(ErrorKind::Io, format_args!("the catalog did not answer {asked}: {}", reason(cause)))
    })?;
    Ok(Reply { status, body, asked })
}

impl Reply {
    pub(super) fn ok(self) -> Result<Self> {
        if self.status.is_success() { Ok(self) } else { Err(self.refusal()) }
    }

    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            return Err(self.refusal());
        }
        // The parser's own words quote values, which may be keys.
        serde_json::from_slice(&self.body).map_err(|cause| {
            let (asked, line, column) = (&self.asked, cause.line(), cause.column());
            Error::bad_input(format_args!(
                "the answer to {asked} is not an Iceberg catalog's (line {line}, column {column})"
            ))
        })
    }

    pub(super) fn refusal(&self) -> Error {
        let answer: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let reason = answer["error"]["message"]
            .as_str()
            .or_else(|| aws_message(&answer))
            .map(|message| format!(": {message}"))
            .unwrap_or_default();
        let kind = if is_passing(self.status) { ErrorKind::Io } else { ErrorKind::Invalid };
        Error::new(kind, format_args!("the catalog answered {} with {}{reason}", self.asked, self.status))
    }
}

/// Only the first line: below it AWS quotes the request, with its session token.
pub(super) fn aws_message(answer: &Value) -> Option<&str> {
    answer["message"].as_str().or(answer["Message"].as_str())?.lines().next()
}

pub(super) fn address(text: &str, key: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::invalid(format_args!("the option '{key}' must be an http: or https: address")))
}

/// An option's address, which may be relative to `base`.
pub(super) fn resolve(base: &Url, text: &str, key: &str) -> Result<Url> {
    if text.contains("://") {
        return address(text, key);
    }
    address(
        &format!("{}/{}", base[..Position::AfterPath].trim_end_matches('/'), text.trim_start_matches('/')),
        key,
    )
}

pub(super) fn below<'a>(base: &Url, names: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(names);
    }
    url
}

fn headers(properties: &Properties) -> Result<HeaderMap> {
    let named = properties.iter().filter_map(|(key, value)| Some((key.strip_prefix("header.")?, value)));
    let header = |(name, value): (&str, &String)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        header.ok_or_else(|| {
            Error::invalid(format_args!("the option 'header.{name}' is not a valid HTTP header"))
        })
    };
    named.map(header).collect()
}
