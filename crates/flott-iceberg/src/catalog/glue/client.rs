//! Glue's JSON protocol: each call is a signed `POST` that names its action in a header.

use std::collections::HashSet;
use std::time::Duration;

use flott_io::RetryPolicy;
use flott_io::http::ClientOptions;
use flott_runtime::{Error, ErrorKind, Result};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, StatusCode, Url};
use serde_json::{Value, json};

use crate::catalog::http::{Reply, address, aws_message, millis};
use crate::catalog::sigv4::SigV4;
use crate::storage::{Properties, Storage};

pub(super) const NOT_FOUND: &str = "EntityNotFoundException";
pub(super) const ALREADY_EXISTS: &str = "AlreadyExistsException";
pub(super) const CONCURRENT_MODIFICATION: &str = "ConcurrentModificationException";

pub(super) struct GlueClient {
    client: Client,
    signer: SigV4,
    /// In place of the region's.
    endpoint: Option<Url>,
    catalog_id: Option<String>,
    timeout: Duration,
}

/// A call that did not succeed. An error of the kind `Io` leaves open whether it has changed anything.
pub(super) struct GlueError {
    /// Such as [`NOT_FOUND`]. It is empty if Glue has named none.
    pub(super) code: String,
    pub(super) error: Error,
    is_throttled: bool,
}

impl From<Error> for GlueError {
    fn from(error: Error) -> Self {
        Self { code: String::new(), error, is_throttled: false }
    }
}

impl From<GlueError> for Error {
    fn from(failure: GlueError) -> Self {
        failure.error
    }
}

impl GlueClient {
    pub(super) fn new(properties: &Properties, storage: &Storage) -> Result<Self> {
        // Java has these under the name of each of its two HTTP clients.
        let limit = |name: &str, default| {
            let keys = ["apache", "urlconnection"].map(|client| format!("http-client.{client}.{name}"));
            millis(properties, &keys[usize::from(!properties.contains_key(&keys[0]))], default)
        };
        let given = |key: &str| properties.get(key).map(|text| address(text, key)).transpose();
        let of_environment = || {
            let names = ["AWS_ENDPOINT_URL_GLUE", "AWS_ENDPOINT_URL"].into_iter();
            names
                .filter_map(|name| {
                    Some(address(&std::env::var(name).ok().filter(|it| !it.is_empty())?, name))
                })
                .next()
        };
        let options = ClientOptions {
            proxy: given("http-client.proxy-endpoint")?,
            connect_timeout: limit("connection-timeout-ms", 2_000)?,
            follows_redirects: false,
            ..ClientOptions::default()
        };
        Ok(Self {
            client: options.client().map_err(|cause| Error::io("cannot set up an HTTP client", cause))?,
            signer: SigV4::of_glue(properties, storage.clone())?,
            endpoint: given("glue.endpoint")?.map(Ok).or_else(of_environment).transpose()?,
            catalog_id: properties.get("glue.id").cloned(),
            timeout: limit("socket-timeout-ms", 30_000)?,
        })
    }

    fn endpoint(&self) -> Result<Url> {
        if let Some(endpoint) = &self.endpoint {
            return Ok(endpoint.clone());
        }
        let region = self.signer.region()?;
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        address(&format!("https://glue.{region}.{domain}"), "client.region")
    }

    /// A change is sent again only if it is known not to have been made.
    pub(super) fn call(&self, action: &str, mut request: Value) -> Result<Value, GlueError> {
        if let Some(id) = &self.catalog_id {
            request["CatalogId"] = json!(id);
        }
        let (url, body) = (self.endpoint()?, request.to_string());
        let request = || {
            let request = self.client.post(url.clone()).timeout(self.timeout).body(body.clone());
            request
                .header(CONTENT_TYPE, "application/x-amz-json-1.1")
                .header("x-amz-target", format!("AWSGlue.{action}"))
        };
        let blames_keys = |reply: &Reply| {
            ["ExpiredTokenException", "UnrecognizedClientException"].contains(&code_of(reply).as_str())
        };
        let is_transient = |failure: &GlueError| {
            failure.is_throttled
                || action.starts_with("Get") && failure.error.kind() == ErrorKind::Io
                || action != "UpdateTable" && failure.code == CONCURRENT_MODIFICATION
        };
        let retries = RetryPolicy::exponential(Duration::from_millis(200), Duration::from_secs(2));
        let retries = retries.times(5).within(Duration::from_secs(5));
        retries.run(|| answer(action, &url, &self.signer.send(request, blames_keys)?), is_transient)
    }

    /// What the reply has under `key`, unless Glue has no such thing.
    pub(super) fn get(&self, action: &str, request: Value, key: &str) -> Result<Option<Value>> {
        match self.call(action, request) {
            Ok(mut reply) if reply[key].is_object() => Ok(Some(reply[key].take())),
            Ok(_) => Err(Error::bad_input(format_args!("Glue's answer to {action} has no {key}"))),
            Err(failure) if failure.code == NOT_FOUND => Ok(None),
            Err(failure) => Err(failure.error),
        }
    }

    /// The items under `key` on all pages. A database that does not exist has none.
    pub(super) fn list(&self, action: &str, mut request: Value, key: &str) -> Result<Vec<Value>> {
        let (mut items, mut tokens) = (Vec::new(), HashSet::new());
        loop {
            let mut page = match self.call(action, request.clone()) {
                Err(failure) if failure.code == NOT_FOUND && tokens.is_empty() => return Ok(items),
                page => page?,
            };
            items.extend(page[key].as_array_mut().into_iter().flat_map(std::mem::take));
            let Some(token) = page["NextToken"].as_str().filter(|token| !token.is_empty()) else {
                return Ok(items);
            };
            if !tokens.insert(token.to_owned()) {
                return Err(Error::bad_input("Glue gives the same page of names again and again"));
            }
            request["NextToken"] = json!(token);
        }
    }
}

/// The name of an exception, which may come after a namespace and a `#`.
fn code_of(reply: &Reply) -> String {
    if reply.status.is_success() {
        return String::new();
    }
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    body["__type"]
        .as_str()
        .and_then(|name| name.rsplit('#').next()?.split(':').next())
        .unwrap_or_default()
        .to_owned()
}

fn answer(action: &str, url: &Url, reply: &Reply) -> Result<Value, GlueError> {
    let (status, origin) = (reply.status, url.origin().ascii_serialization());
    let body =
        if reply.body.is_empty() { Ok(json!({})) } else { serde_json::from_slice::<Value>(&reply.body) };
    let body = body.unwrap_or_default();
    if status.is_success() {
        let is_not_glue =
            || Error::bad_input(format_args!("the answer of {origin} to {action} is not Glue's")).into();
        return Some(body).filter(Value::is_object).ok_or_else(is_not_glue);
    }
    let code = code_of(reply);
    let is_throttled = status == StatusCode::TOO_MANY_REQUESTS || code == "ThrottlingException";
    let is_passing = is_throttled
        || status.is_server_error()
        || status == StatusCode::REQUEST_TIMEOUT
        || ["InternalServiceException", "OperationTimeoutException"].contains(&code.as_str());
    let reason = aws_message(&body).map(|message| format!(": {message}")).unwrap_or_default();
    let what = if code.is_empty() { status.to_string() } else { code.clone() };
    let kind = if is_passing { ErrorKind::Io } else { ErrorKind::Invalid };
    let error = Error::new(kind, format_args!("Glue at {origin} answered {action} with {what}{reason}"));
    Err(GlueError { code, error, is_throttled })
}
