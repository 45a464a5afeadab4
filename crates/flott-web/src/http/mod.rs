//! An HTTP server, with a limit on all that a client can make it hold.

mod guard;
mod tls;

use std::net::{SocketAddr, ToSocketAddrs};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, middleware};
use flott_io::server::{ServerLimits, ShutdownSignal, TcpServer};
use flott_runtime::{Error, Result};
use futures::future::{Either, select};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use self::guard::Guard;
pub(crate) use self::tls::ServerIdentity;

/// These two need no token, since probes seldom can send one.
pub(crate) const HEALTH: &str = "/healthz";
pub(crate) const READINESS: &str = "/readyz";

/// The most that a request's line and headers may take.
const MAX_HEAD_BYTES: usize = 32 << 10;
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);
/// How long a client may take over a request's head, and again over its body.
const PATIENCE: Duration = Duration::from_secs(10);
/// After this a connection finishes its request and closes, so a client that never reads is let go.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);

/// What clients can make a server hold.
#[derive(Clone, Copy)]
pub struct RequestLimits {
    /// The most connections at once. The oldest makes room for one more.
    pub connections: usize,
    /// The largest body.
    pub body_bytes: usize,
}

pub(crate) fn serve(
    address: &str,
    token: Option<&str>,
    identity: Option<ServerIdentity>,
    limits: RequestLimits,
    routes: Router,
) -> Result<TcpServer> {
    let wanted = resolve(address)?;
    let guard = Arc::new(Guard::new(wanted, token, limits.body_bytes)?);
    let routes = routes
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "Not found.".to_owned()))
        .layer(middleware::from_fn_with_state(guard, guard::admit));
    let serve = move |stream, stopping| {
        let (routes, tls) = (routes.clone(), identity.as_ref().map(ServerIdentity::acceptor));
        async move {
            let Some(tls) = tls else { return converse(stream, routes, stopping).await };
            if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                converse(stream, routes, stopping).await;
            }
        }
    };
    let limits =
        ServerLimits { connections: limits.connections, evicts_oldest: true, shutdown_grace: SHUTDOWN_GRACE };
    TcpServer::start(wanted, limits, serve)
        .map_err(|why| Error::io(format_args!("cannot serve on {wanted}"), why))
}

fn resolve(address: &str) -> Result<SocketAddr> {
    if let Ok(port) = address.trim_start_matches(':').parse() {
        return Ok(SocketAddr::from(([127, 0, 0, 1], port)));
    }
    let wrong = |why: &dyn std::fmt::Display| {
        Error::invalid(format_args!(
            "the address to listen on must be HOST:PORT or PORT, not '{address}': {why}"
        ))
    };
    let found = address.to_socket_addrs().map_err(|why| wrong(&why))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| wrong(&"the name has no address"))
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router, mut stopping: ShutdownSignal) {
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(PATIENCE)
            .max_buf_size(MAX_HEAD_BYTES)
            .half_close(true)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
    );
    let time_to_close = pin!(timeout(CONNECTION_LIFE, stopping.changed()));
    if let Either::Right(_) = select(connection.as_mut(), time_to_close).await {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(PATIENCE, connection).await;
    }
}

/// An error, in Flink's shape.
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    /// With the status 400.
    pub fn bad_request(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "errors": [self.1] }))).into_response()
    }
}
