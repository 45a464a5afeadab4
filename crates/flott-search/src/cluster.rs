//! Requests to a cluster: its hosts, the login, TLS and time limits.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use flott_io::http::{ClientOptions, reason};
use flott_io::tls::{ServerCheck, TrustStore};
use flott_io::{RetryPolicy, Secret};
use flott_runtime::{Error, ErrorKind, Result, lock};
use flott_table::TableOptions;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};
use serde_json::Value;

use crate::reply::{Reply, is_passing};

/// For how long a host that has failed is asked only after the others.
const PENALTY: Duration = Duration::from_secs(60);
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 256 << 20;

pub(crate) struct Cluster {
    hosts: Vec<Host>,
    /// Requests take turns among the hosts.
    turn: AtomicUsize,
    login: Option<(String, Secret)>,
    client: ClientOptions,
    trust_store: Option<String>,
    timeout: Duration,
}

struct Host {
    /// With the path prefix.
    url: Url,
    failed_at: std::sync::Mutex<Option<Instant>>,
}

impl Cluster {
    /// Does no I/O.
    pub(crate) fn new(options: &TableOptions) -> Result<Self> {
        let prefix = options.get("connection.path-prefix").unwrap_or_default().trim();
        let hosts = options.required("hosts")?.split(';').filter(|host| !host.trim().is_empty());
        let hosts = hosts.map(|host| Host::parse(host, prefix)).collect::<Result<Vec<_>>>()?;
        if hosts.is_empty() {
            return Err(Error::invalid("the option 'hosts' must not be empty"));
        }
        let given = |key| options.get(key).filter(|value| !value.trim().is_empty());
        let login = match (given("username"), given("password")) {
            (Some(user), Some(password)) => Some((user.to_owned(), password.into())),
            (None, None) => None,
            _ => return Err(Error::invalid("'username' and 'password' must be set together")),
        };
        let limit = |key| options.duration(key).map(|limit| limit.filter(|limit| !limit.is_zero()));
        // No request waits for a pool's connection.
        limit("connection.request-timeout")?;
        let mut client = ClientOptions {
            server_check: server_check(options)?,
            follows_redirects: false,
            ..ClientOptions::default()
        };
        client.connect_timeout = limit("connection.timeout")?.unwrap_or(client.connect_timeout);
        Ok(Self {
            hosts,
            turn: AtomicUsize::new(0),
            login,
            client,
            trust_store: options.get("ssl.truststore.location").map(str::to_owned),
            timeout: limit("socket.timeout")?.unwrap_or(Duration::from_secs(60)),
        })
    }

    /// Reads the trust store.
    pub(crate) fn client(&self) -> Result<Client> {
        let read = |path: &str| {
            TrustStore::read(path).map_err(|cause| {
                Error::invalid(format_args!("cannot read 'ssl.truststore.location' {path}: {cause}"))
            })
        };
        let trust_store = self.trust_store.as_deref().map(read).transpose()?;
        let client = ClientOptions { trust_store, ..self.client.clone() }.client();
        client.map_err(|cause| Error::io("cannot set up an HTTP client", cause))
    }

    /// The JSON at a path, or null if it is missing or hidden from the user, who needs only the right to write.
    pub(crate) async fn describe(&self, path: &[&str]) -> Result<Value> {
        let (client, timeout) = (self.client()?, self.timeout.min(DESCRIBE_TIMEOUT));
        let retries = RetryPolicy::exponential(Duration::from_millis(200), Duration::from_secs(1));
        let mut pauses = retries.times(3).within(Duration::from_secs(3)).pauses();
        let began = Instant::now();
        loop {
            match self.send(|url| client.request(Method::GET, url).timeout(timeout), path).await {
                Ok(reply) if reply.status == StatusCode::UNAUTHORIZED => return Err(reply.refusal()),
                Ok(reply) if !reply.status.is_success() => return Ok(Value::Null),
                Ok(reply) => return Ok(serde_json::from_slice(&reply.body).unwrap_or_default()),
                Err(error) => match pauses.next().filter(|_| began.elapsed() < timeout) {
                    Some(pause) => tokio::time::sleep(pause).await,
                    None => return Err(error),
                },
            }
        }
    }

    pub(crate) async fn bulk(&self, client: &Client, body: Bytes) -> Result<Reply> {
        let request = |mut url: Url| {
            // The status keeps a successful item in its place in the list.
            url.set_query(Some("filter_path=error,items.*.status,items.*.error"));
            let request = client.post(url).header(CONTENT_TYPE, "application/x-ndjson");
            request.timeout(self.timeout).body(body.clone())
        };
        self.send(request, &["_bulk"]).await
    }

    /// Asks each host at most once, until one serves the request. It fails only if none has answered at all.
    async fn send(&self, request: impl Fn(Url) -> RequestBuilder, path: &[&str]) -> Result<Reply> {
        let mut hosts: Vec<_> = self.hosts.iter().collect();
        hosts.rotate_left(self.turn.fetch_add(1, Ordering::Relaxed) % self.hosts.len());
        hosts.sort_by_cached_key(|host| lock(&host.failed_at).filter(|at| at.elapsed() < PENALTY));
        let (mut refusal, mut silent) = (None, Vec::new());
        for host in hosts {
            let mut request = request(host.below(path));
            if let Some((user, password)) = &self.login {
                request = request.basic_auth(user, Some(password.expose()));
            }
            let origin = host.url.origin().ascii_serialization();
            match exchange(request).await {
                Ok((status, body)) if is_passing(status) && status != StatusCode::TOO_MANY_REQUESTS => {
                    refusal = Some(Reply { origin, status, body });
                }
                Ok((status, body)) => {
                    *lock(&host.failed_at) = None;
                    return Ok(Reply { origin, status, body });
                }
                Err(why) => silent.push(format!("{origin}: {why}")),
            }
            *lock(&host.failed_at) = Some(Instant::now());
        }
        refusal.ok_or_else(|| Error::new(ErrorKind::Io, format_args!("no answer from {}", silent.join("; "))))
    }
}

async fn exchange(request: RequestBuilder) -> Result<(StatusCode, Vec<u8>), String> {
    let (mut response, mut body) = (request.send().await.map_err(reason)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(reason)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(format!("the reply is longer than {MAX_REPLY_BYTES} bytes"));
        }
    }
    Ok((response.status(), body))
}

fn server_check(options: &TableOptions) -> Result<ServerCheck> {
    let digest = |text: &str| hex::decode(text.trim().replace(':', "")).ok()?.try_into().ok();
    let fingerprint =
        options.parsed("ssl.certificate-fingerprint", "a SHA-256 digest in hexadecimal", digest)?;
    match (fingerprint, options.flag("allow-insecure")?.unwrap_or(false)) {
        (Some(_), true) => {
            Err(Error::invalid("'allow-insecure' and 'ssl.certificate-fingerprint' exclude each other"))
        }
        (Some(digest), false) => Ok(ServerCheck::Fingerprint(digest)),
        (None, true) => Ok(ServerCheck::Nothing),
        (None, false) => Ok(ServerCheck::AuthorityAndName),
    }
}

impl Host {
    /// An error does not quote the text, which may hold a password.
    fn parse(text: &str, prefix: &str) -> Result<Self> {
        let invalid = |what| Error::invalid(format_args!("the option 'hosts' {what}"));
        let text = text.trim().trim_matches(['\'', '"']);
        let url = match text.contains("://") {
            true => Url::parse(text).ok(),
            false => Url::parse(&format!("http://{text}")).ok().filter(|_| text.contains(':')),
        };
        let Some(mut url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Err(invalid("must be addresses such as 'http://host:9200', with ; between them"));
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("cannot have a login; set 'username' and 'password'"));
        }
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err(invalid("cannot have a path; set 'connection.path-prefix'"));
        }
        url.set_path(prefix.trim_matches('/'));
        Ok(Self { url, failed_at: None.into() })
    }

    /// Each of `names` is escaped to one step of the path.
    fn below(&self, names: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(names);
        }
        url
    }
}
