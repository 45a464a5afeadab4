//! Who may ask, and how much.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use flott_runtime::{Error, Result};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use sha2::{Digest, Sha256};

use super::{HEALTH, PATIENCE, READINESS, Refusal};
use crate::TOKEN_VARIABLE;

/// The page may use only this server's own files, and no other site may frame or embed an answer.
const ALWAYS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) struct Guard {
    on_loopback: bool,
    /// Digests are compared, so the time that it takes tells nothing of the token.
    token_digest: Option<[u8; 32]>,
    max_body_bytes: usize,
}

impl Guard {
    pub(super) fn new(address: SocketAddr, token: Option<&str>, max_body_bytes: usize) -> Result<Self> {
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        let on_loopback = address.ip().to_canonical().is_loopback();
        if !on_loopback && token.is_none() {
            return Err(Error::invalid(format_args!(
                "other machines can reach {address}, so serving there needs {TOKEN_VARIABLE}: set it to a long \
                 secret, or listen on 127.0.0.1"
            )));
        }
        Ok(Self {
            on_loopback,
            token_digest: token.map(|token| Sha256::digest(token).into()),
            max_body_bytes,
        })
    }

    fn check(&self, request: &Request) -> Result<(), Refusal> {
        let forbidden = |why: &str| Err(Refusal(StatusCode::FORBIDDEN, why.to_owned()));
        let headers = request.headers();
        let host = text(headers, &header::HOST).unwrap_or_default();
        // A page whose own name has been pointed at loopback still sends that name.
        if self.on_loopback && !names_loopback(host) {
            return forbidden("The Host header must name localhost or a loopback address.");
        }
        let is_own =
            |origin: &str| origin.split_once("://").is_some_and(|(_, at)| at.eq_ignore_ascii_case(host));
        if headers.contains_key(header::ORIGIN) && !text(headers, &header::ORIGIN).is_some_and(is_own) {
            return forbidden("A request from another Origin is refused.");
        }
        let presented = || presented_token(headers).map(|token| <[u8; 32]>::from(Sha256::digest(token)));
        let is_probe = [HEALTH, READINESS].contains(&request.uri().path());
        if self.token_digest.is_some() && !is_probe && presented() != self.token_digest {
            let why = format!("Send {TOKEN_VARIABLE} as a bearer token, or as the password of any user.");
            return Err(Refusal(StatusCode::UNAUTHORIZED, why));
        }
        Ok(())
    }
}

pub(super) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let answer = async {
        guard.check(&request)?;
        Ok::<_, Refusal>(next.run(with_whole_body(request, guard.max_body_bytes).await?).await)
    };
    let mut response = answer.await.into_response();
    let asks_for_token = response.status() == StatusCode::UNAUTHORIZED;
    let challenge =
        asks_for_token.then_some(("www-authenticate", "Basic realm=\"flott\", charset=\"UTF-8\""));
    for (name, value) in ALWAYS.into_iter().chain(challenge) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn with_whole_body(request: Request, max_bytes: usize) -> Result<Request, Refusal> {
    let too_large = || Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("A body may have {max_bytes} bytes."));
    let (head, body) = request.into_parts();
    if hyper::body::Body::size_hint(&body).lower() > max_bytes as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(PATIENCE, Limited::new(body, max_bytes).collect()).await {
        Ok(Ok(body)) => Ok(Request::from_parts(head, Body::from(body.to_bytes()))),
        Ok(Err(why)) if why.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(why)) => Err(Refusal::bad_request(why)),
        Err(_) => Err(Refusal(StatusCode::REQUEST_TIMEOUT, format!("The body took over {PATIENCE:?}."))),
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Any port will do, since a tunnel may have another.
fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        let is_address = name.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback());
        !host.contains('@') && (is_address || name.eq_ignore_ascii_case("localhost"))
    })
}

fn presented_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, proof) =
        str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(proof.trim().into()),
        "basic" => {
            BASE64_STANDARD.decode(proof.trim()).ok()?.splitn(2, |byte| *byte == b':').nth(1).map(Into::into)
        }
        _ => None,
    }
}
