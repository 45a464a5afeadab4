//! Lets `object_store` speak through flott's HTTP client, which also repeats what fails in passing.
//!
//! The library would give up on a conditional write, and cannot tell a server that is down from one that is busy.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flott_io::RetryPolicy;
use flott_io::http::ClientOptions;
use object_store::RetryConfig;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};

/// For an exchange, and again for each so many bytes that it sends or may receive.
const TIMEOUT: Duration = Duration::from_secs(30);
const BYTES_PER_TIMEOUT: u64 = 1 << 20;
/// A server that has never answered is more likely misnamed or down than busy.
const FIRST_PERIOD: Duration = Duration::from_secs(3);
const PERIOD: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Connector;

#[derive(Debug)]
struct Transport {
    client: reqwest::Client,
    has_answered: AtomicBool,
}

pub(super) fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

pub(super) fn client() -> object_store::Result<HttpClient> {
    let client = ClientOptions { follows_redirects: false, ..ClientOptions::default() }.client();
    let client =
        client.map_err(|cause| object_store::Error::Generic { store: "HTTP", source: cause.into() })?;
    Ok(HttpClient::new(Transport { client, has_answered: AtomicBool::new(false) }))
}

impl HttpConnector for Connector {
    fn connect(&self, _: &object_store::ClientOptions) -> object_store::Result<HttpClient> {
        client()
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let period = if self.has_answered.load(Ordering::Relaxed) { PERIOD } else { FIRST_PERIOD };
        let policy = RetryPolicy::exponential(Duration::from_millis(100), Duration::from_secs(4));
        let mut pauses = policy.within(period).pauses();
        loop {
            let outcome = self.exchange(request.clone()).await;
            let is_passing =
                |reply: &HttpResponse| matches!(reply.status().as_u16(), 408 | 429 | 500 | 502..);
            match pauses.next().filter(|_| outcome.as_ref().map_or(true, is_passing)) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return outcome,
            }
        }
    }
}

impl Transport {
    /// Reads the whole reply, which is a listing's page or one range, so that a break in it is repeated too.
    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let server = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let failed = |kind, why: String| {
            HttpError::new(kind, std::io::Error::other(format!("no reply from {server}: {why}")))
        };
        let broken = |cause: HttpError| {
            let causes =
                std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
            failed(cause.kind(), causes.last().map(ToString::to_string).unwrap_or_default())
        };
        let patience = |bytes: u64| {
            TIMEOUT.saturating_mul(u32::try_from(1 + bytes / BYTES_PER_TIMEOUT).unwrap_or(u32::MAX))
        };
        let late = |_| failed(HttpErrorKind::Timeout, "it took too long".to_owned());

        let sending = patience(request.body().content_length() as u64);
        let reply = tokio::time::timeout(sending, self.client.call(request)).await.map_err(late)?;
        let (head, body) = reply.map_err(broken)?.into_parts();
        self.has_answered.store(true, Ordering::Relaxed);
        let length = head.headers.get("content-length").and_then(|length| length.to_str().ok()?.parse().ok());
        let body = tokio::time::timeout(patience(length.unwrap_or(0)), body.bytes()).await.map_err(late)?;
        Ok(HttpResponse::from_parts(head, body.map_err(broken)?.into()))
    }
}
