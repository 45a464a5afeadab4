//! The dashboard, REST routes and metrics of the flott jobs in this process.
//!
//! This crate is internal to flott, and its interface may change in any release.
//!
//! A [`WebServer`] shows every job that runs while it does, whether SQL or DataStream. In a cluster,
//! process 0's shows the whole job.
//!
//! ```
//! let web = flott_web::WebServer::start("127.0.0.1:0")?;
//! println!("the dashboard is at {}", web.url());
//!
//! let env = flott::Environment::new();
//! env.from_sequence(0..1000).for_each(|_| Ok(()));
//! env.execute("count")?;
//! # Ok::<(), flott::Error>(())
//! ```
//!
//! It runs beside the workers and reads only figures that workers have published, so no client can
//! hold a job up. The routes are listed in `docs/monitoring.md`.

mod dashboard;
mod http;
mod metrics;
mod observer;
mod prometheus;
mod rest;

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, Weak};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use flott_io::server::TcpServer;
use flott_runtime::status::Phase;
use flott_runtime::{Error, Result, lock, log};

use self::http::ServerIdentity;
#[doc(hidden)]
pub use self::http::{Refusal, RequestLimits};
use self::observer::Observer;
use self::rest::Operations;

/// The variable that holds the token which clients must present.
#[doc(hidden)]
pub const TOKEN_VARIABLE: &str = "FLOTT_WEB_TOKEN";

const LIMITS: RequestLimits = RequestLimits { connections: 128, body_bytes: 64 << 10 };

/// Serves until it is dropped.
///
/// Dropping it waits up to 10 s for the result of a savepoint to be fetched, and briefly for an open
/// dashboard to see how the jobs ended.
#[must_use = "dropping it stops the server"]
pub struct WebServer {
    server: TcpServer,
    has_tls: bool,
    app: Arc<App>,
}

/// What the routes share.
struct App {
    observer: Arc<Observer>,
    operations: Arc<Operations>,
    viewers: dashboard::Viewers,
}

impl WebServer {
    /// Listens on `address`, which is `HOST:PORT`, or a port on loopback. Port 0 takes a free one.
    ///
    /// If `FLOTT_WEB_TOKEN` is set, clients must present it. If it is not, an address other than
    /// loopback is refused. With `FLOTT_WEB_CERTIFICATE` and `FLOTT_WEB_KEY` it speaks HTTPS.
    pub fn start(address: &str) -> Result<Self> {
        Self::start_with_token(address, token()?.as_deref())
    }

    /// Like [`start`](Self::start), with a token that does not come from the environment.
    pub fn start_with_token(address: &str, token: Option<&str>) -> Result<Self> {
        Self::serve(address, token, LIMITS, Router::new().route(http::READINESS, get(readiness)))
    }

    /// Serves another service's routes too, under the same rules. They must include `/readyz`.
    #[doc(hidden)]
    pub fn start_beside(address: &str, limits: RequestLimits, others: Router) -> Result<Self> {
        Self::serve(address, token()?.as_deref(), limits, others.with_state(()))
    }

    fn serve(
        address: &str,
        token: Option<&str>,
        limits: RequestLimits,
        others: Router<Arc<App>>,
    ) -> Result<Self> {
        let app = Arc::new(App {
            observer: Observer::start()?,
            operations: Arc::default(),
            viewers: dashboard::Viewers::default(),
        });
        let routes = others
            .merge(rest::routes())
            .nest("/v1", rest::routes())
            .merge(dashboard::routes())
            .route("/metrics", get(prometheus::scrape))
            .route(http::HEALTH, get(async || "ok\n"));
        let identity = ServerIdentity::from_environment()?;
        let has_tls = identity.is_some();
        let server = http::serve(address, token, identity, limits, routes.with_state(Arc::clone(&app)))?;
        Ok(Self { server, has_tls, app })
    }

    /// The server that jobs with the same `address` share. It tells the user where it listens.
    #[doc(hidden)]
    pub fn shared(address: &str) -> Result<Arc<Self>> {
        static RUNNING: Mutex<Vec<(String, Weak<WebServer>)>> = Mutex::new(Vec::new());
        let mut running = lock(&RUNNING);
        running.retain(|(_, server)| server.strong_count() > 0);
        if let Some(server) =
            running.iter().find(|(at, _)| at == address).and_then(|(_, server)| server.upgrade())
        {
            return Ok(server);
        }
        let server = Arc::new(Self::start(address)?);
        log::inform(format_args!("the dashboard is at {}", server.url()));
        running.push((address.to_owned(), Arc::downgrade(&server)));
        Ok(server)
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.server.address()
    }

    /// The dashboard's address, for a browser.
    pub fn url(&self) -> String {
        format!("{}://{}/", if self.has_tls { "https" } else { "http" }, self.address())
    }
}

fn token() -> Result<Option<String>> {
    flott_runtime::variable(TOKEN_VARIABLE).map_err(Error::invalid)
}

/// Ready once a job has started, for as long as none waits to start or to start again.
async fn readiness(State(app): State<Arc<App>>) -> Result<&'static str, Refusal> {
    let phases: Vec<_> = app.observer.jobs().iter().map(|job| job.status().phase).collect();
    match phases.is_empty() || phases.iter().any(|phase| matches!(phase, Phase::Starting | Phase::Restarting))
    {
        true => Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, "A job has yet to start.".to_owned())),
        false => Ok("ok\n"),
    }
}

impl Drop for WebServer {
    fn drop(&mut self) {
        self.app.viewers.wait_for_last_look(&self.app.observer);
        self.app.operations.wait_until_fetched();
    }
}
