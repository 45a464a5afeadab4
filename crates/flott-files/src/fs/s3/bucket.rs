//! Sends requests to one bucket: signs each attempt anew, and repeats what fails in passing.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flott_io::aws::{AwsIdentity, AwsKeys};
use flott_io::{RetryPolicy, reactor};
use flott_runtime::{ErrorKind, lock};
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use reqwest::header::{HOST, HeaderValue};
use reqwest::{Client, Method, Url};
use tokio::task::JoinHandle;
use url::Position;

use super::credentials;
use super::endpoint::{BucketEndpoint, as_region};
use super::object_headers::{ObjectHeaders, md5};
use super::options::BucketOptions;
use super::request::{RequestError, S3Reply, S3Request};
use super::transport;
use crate::{Location, Result, S3Delegation, SignableRequest};

const REPEATS: usize = 12;
/// How long after its first failure a request is repeated.
const REPEAT_PERIOD: Duration = Duration::from_secs(60);
/// A request whose attempts are long is repeated this often, whatever the time.
const LONG_REPEATS: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24);

pub(super) type RunningRequest = JoinHandle<Result<S3Reply, RequestError>>;

pub(super) struct Bucket {
    pub(super) name: String,
    pub(super) headers: ObjectHeaders,
    /// A catalog may keep the removal of files to itself.
    pub(super) may_delete: bool,
    endpoint: BucketEndpoint,
    /// The options' region, until S3 names another.
    region: Mutex<String>,
    /// `None` if requests go unsigned.
    identity: Option<AwsIdentity>,
    delegation: Option<Arc<dyn S3Delegation>>,
    client: Client,
    requester_pays: bool,
    sends_md5: bool,
    timeout: Duration,
    pub(super) retries: RetryPolicy,
}

impl Bucket {
    pub(super) fn new(
        name: &str,
        options: &BucketOptions,
        delegation: Option<Arc<dyn S3Delegation>>,
    ) -> Result<Self> {
        options.refuse_unsupported()?;
        let may_delete = options.flag("delete.enabled")? != Some(false);
        if let Some(option) =
            options.get("delete.enabled").filter(|option| !may_delete && !option.is_catalogs)
        {
            return Err(option.unsupported("it is an option of an Iceberg catalog"));
        }
        let signing = options.get("remote.signing.enabled").filter(|_| delegation.is_none());
        if let Some(option) = signing.filter(|option| option.value.eq_ignore_ascii_case("true")) {
            return Err(option.unsupported("only a REST catalog can sign requests"));
        }
        let region = credentials::region(options)?;
        let timeout = options.duration("socket.timeout")?.unwrap_or(TIMEOUT);
        Ok(Self {
            name: name.to_owned(),
            headers: ObjectHeaders::new(options)?,
            may_delete,
            endpoint: BucketEndpoint::new(name, options)?,
            region: Mutex::new(region.unwrap_or_else(|| "us-east-1".to_owned())),
            identity: credentials::identity(options)?,
            delegation,
            client: transport::client(options)?,
            requester_pays: options.is_on("requester.pays.enabled")?,
            sends_md5: options.is_on("checksum.enabled")?
                || options.get("create.checksum.algorithm").is_some(),
            // To Java's clients, zero is no limit.
            timeout: if timeout.is_zero() { LONGEST_TIMEOUT } else { timeout.min(LONGEST_TIMEOUT) },
            retries: RetryPolicy::exponential(FIRST_PAUSE, LONGEST_PAUSE)
                .times(
                    options.parsed("retry.limit", "a number", |text| text.parse().ok())?.unwrap_or(REPEATS),
                )
                .within(REPEAT_PERIOD)
                .at_least(LONG_REPEATS as usize),
        })
    }

    pub(super) fn location(&self, key: &str) -> Location {
        Location::Remote { root: format!("s3://{}", self.name), key: key.to_owned() }
    }

    pub(super) fn send(self: &Arc<Self>, request: S3Request) -> Result<S3Reply, RequestError> {
        reactor::join(self.start(request))
    }

    pub(super) fn start(self: &Arc<Self>, request: S3Request) -> RunningRequest {
        let bucket = Arc::clone(self);
        reactor::spawn(async move { bucket.persist(request).await })
    }

    /// An object's headers, if it is there.
    pub(super) fn head(self: &Arc<Self>, key: &str) -> Result<Option<S3Reply>, RequestError> {
        match self.send(S3Request::new(Method::HEAD, key).headers(&self.headers.access)) {
            Err(cause) if cause.is_not_found() => Ok(None),
            reply => reply.map(Some),
        }
    }

    pub(super) async fn persist(&self, mut request: S3Request) -> Result<S3Reply, RequestError> {
        if self.requester_pays {
            request = request.header("x-amz-request-payer", "requester");
        }
        if self.sends_md5 && request.method == Method::PUT && request.result.is_none() {
            let digest = md5(&request.body);
            request = request.header("content-md5", digest);
        }
        let (mut pauses, mut stalls) = (self.retries.pauses(), 0);
        let (mut rejected, mut has_renewed, mut has_moved) = (None, false, false);
        loop {
            let (region, mut used) = (lock(&self.region).clone(), None);
            let attempt = async {
                let signed;
                (signed, used) = self.sign(&request, &region, rejected.take()).await?;
                transport::exchange(&self.client, signed, &request, self.timeout * 2_u32.pow(stalls)).await
            };
            let outcome = attempt.await;
            let refusal = outcome.as_ref().ok().filter(|reply| matches!(reply.status.as_u16(), 301 | 400));
            let home = refusal.and_then(|reply| as_region(reply.header("x-amz-bucket-region")?));
            if let Some(home) = home.filter(|home| *home != region && !has_moved) {
                (*lock(&self.region), has_moved) = (home, true);
                continue;
            }
            let failure = match outcome.and_then(|reply| request.judge(reply)) {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            // The reply to a `HEAD` has no code that would tell of expired keys.
            if matches!(failure, RequestError::Refused { status: 400 | 401 | 403, .. })
                && !has_renewed
                && self.may_renew(used.as_ref()).await
            {
                (rejected, has_renewed) = (used, true);
                continue;
            }
            stalls += u32::from(matches!(failure, RequestError::Stalled { .. }));
            match pauses.next().filter(|_| failure.is_passing() && stalls <= LONG_REPEATS) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(failure),
            }
        }
    }

    /// Whether other keys than those that were just refused may be had.
    async fn may_renew(&self, refused: Option<&AwsKeys>) -> bool {
        let Some(refused) = refused else { return false };
        let is_renewable = match &self.identity {
            Some(identity) => identity.forget(refused).await,
            None => false,
        };
        is_renewable || self.delegation.is_some()
    }

    /// Also returns the keys.
    async fn sign(
        &self,
        request: &S3Request,
        region: &str,
        rejected: Option<AwsKeys>,
    ) -> Result<(SignableRequest, Option<AwsKeys>), RequestError> {
        let url = Url::parse(&(self.endpoint.address(&self.name, region) + &request.path_and_query()));
        let url =
            url.map_err(|cause| RequestError::Unsendable(format!("the address is not valid: {cause}")))?;
        let (method, mut headers) = (request.method.clone(), request.headers.clone());
        headers.insert("x-amz-content-sha256", HeaderValue::from_static("UNSIGNED-PAYLOAD"));
        headers.extend(url[Position::BeforeHost..Position::AfterPort].parse().ok().map(|host| (HOST, host)));
        let mut signable = SignableRequest { region: region.to_owned(), method, url, headers };

        let mut granted = None;
        if let Some(delegation) = self.delegation.clone() {
            let location = self.location(request.subject());
            let asked = tokio::task::spawn_blocking(move || {
                let is_signed = delegation.sign(&mut signable)?;
                let keys = if is_signed { None } else { delegation.keys(&location, rejected.as_ref())? };
                Ok((signable, is_signed, keys))
            });
            let answer = asked.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            let is_signed: bool;
            (signable, is_signed, granted) =
                answer.map_err(|cause: flott_runtime::Error| match cause.kind() {
                    ErrorKind::Io => RequestError::Broken(cause.to_string()),
                    _ => RequestError::Unsendable(cause.to_string()),
                })?;
            if is_signed {
                return Ok((signable, None));
            }
        }
        let keys = match (granted, &self.identity) {
            (None, Some(identity)) => Some(identity.keys(region).await.map_err(RequestError::Unsendable)?),
            (granted, _) => granted,
        };
        if let Some(keys) = keys.clone() {
            sign_with(keys, &mut signable, request)?;
        }
        Ok((signable, keys))
    }
}

fn sign_with(keys: AwsKeys, signable: &mut SignableRequest, request: &S3Request) -> Result<(), RequestError> {
    // The signer panics on what cannot be a header.
    let token = keys.token.map(|token| token.expose().clone());
    if token.iter().chain([&keys.id]).any(|text| HeaderValue::try_from(text).is_err()) {
        return Err(RequestError::Unsendable(
            "the access key or its token has a control character".to_owned(),
        ));
    }
    let mut whole = HttpRequest::new(request.body.clone().into());
    *whole.method_mut() = signable.method.clone();
    *whole.headers_mut() = std::mem::take(&mut signable.headers);
    *whole.uri_mut() = signable
        .url
        .as_str()
        .parse()
        .map_err(|_| RequestError::Unsendable("the key is too long".to_owned()))?;
    let credential = AwsCredential { key_id: keys.id, secret_key: keys.secret.expose().clone(), token };
    AwsAuthorizer::new(&credential, "s3", &signable.region).authorize(&mut whole, None);
    signable.headers = std::mem::take(whole.headers_mut());
    Ok(())
}
