//! Flink's SQL Gateway, and a client for it.
//!
//! This crate is internal to flott, and its interface may change in any release.
//!
//! A [`Gateway`] serves Flink's REST API beside the dashboard. Each of its sessions runs its statements in order, and
//! each statement is an operation whose result is fetched page by page. An `INSERT` leaves a job that outlives its
//! session. With a state directory, definitions and jobs outlive the process too. A [`Client`] is the other end.
//!
//! ```
//! use flott_gateway::{Client, Gateway, GatewayOptions};
//!
//! let options = GatewayOptions { address: "127.0.0.1:0".into(), ..GatewayOptions::default() };
//! let gateway = Gateway::start(flott_sql::Session::new(), options)?;
//! let client = Client::connect(&gateway.url(), Vec::new())?;
//! assert_eq!(client.complete("SELE", 4)?, ["SELECT"]);
//! # Ok::<(), flott_sql::Error>(())
//! ```

mod client;
mod definitions;
mod jobs;
mod limits;
mod materialized;
mod memory;
mod operation;
mod rest;
mod results;
mod rows;
mod service;
mod sessions;
mod split;
mod statement;
mod store;
mod types;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use client::Client;
use flott_runtime::access::{self, AccessLimits};
use flott_runtime::log;
use flott_sql::{Error, Result, Session};
use flott_web::WebServer;
pub use split::split_script;

use self::service::Service;
use self::store::StateFolder;

/// How often idle sessions, memory and schedules are looked at.
const TICK: Duration = Duration::from_millis(100);

/// Where a gateway listens, and what it keeps and allows.
#[derive(Clone, Debug, Default)]
pub struct GatewayOptions {
    /// `HOST:PORT`, or a port on loopback.
    pub address: String,
    /// The folder that definitions and jobs are kept in.
    pub state: Option<PathBuf>,
    /// What statements may use. These become the limits of the whole process.
    pub access: Option<AccessLimits>,
}

/// Serves until it is dropped.
pub struct Gateway {
    web: WebServer,
    service: Arc<Service>,
}

impl Gateway {
    /// Each session starts as a clone of `base`. The stored jobs resume in the background.
    pub fn start(base: Session, options: GatewayOptions) -> Result<Self> {
        let state = options.state.as_deref().map(StateFolder::open).transpose()?.map(Arc::new);
        if let Some(access) = options.access {
            restrict(access, &base, state.as_deref())?;
        }
        limits::allow_many_files();
        let service = Arc::new(Service::new(base, state)?);
        // No client may see a stored job as missing.
        service.jobs.resume_stored()?;
        let web = WebServer::start_beside(&options.address, limits::REQUESTS, rest::routes(&service))?;
        repeat("flott-sessions", &service, |service| service.sessions.close_idle())?;
        repeat("flott-memory", &service, |service| service.memory.check())?;
        repeat("flott-schedule", &service, |service| service.tables.refresh_due())?;
        Ok(Self { web, service })
    }

    /// Its address, which is the dashboard's too.
    pub fn url(&self) -> String {
        self.web.url()
    }

    /// Closes the sessions, and returns when each job has stopped at a last checkpoint. Stored jobs stay stored.
    pub fn shut_down(&self) {
        self.service.jobs.close();
        self.service.sessions.close_all();
        self.service.jobs.await_all();
    }
}

fn restrict(mut limits: AccessLimits, base: &Session, state: Option<&StateFolder>) -> Result<()> {
    let options = base.job_options()?;
    for location in options.checkpoint_dir().into_iter().chain(options.savepoint_dir()) {
        if let flott_files::Location::Local(path) = jobs::parse_location(location)? {
            limits.checkpoints.push(path);
        }
    }
    limits.checkpoints.extend(state.iter().flat_map(|state| [state.checkpoints(), state.savepoints()]));
    limits.private.extend(state.map(|state| state.root().to_owned()));
    access::restrict(limits).map_err(Error::invalid)
}

/// Each chore has a thread, so one that waits holds up no other.
fn repeat(name: &str, service: &Arc<Service>, chore: fn(&Service)) -> Result<()> {
    let service = Arc::downgrade(service);
    let work = move || {
        while service.upgrade().inspect(|service| chore(service)).is_some() {
            std::thread::sleep(TICK);
        }
    };
    Ok(log::spawn(name, work).map(drop)?)
}
