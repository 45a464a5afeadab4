//! The tile server.

mod coverage;
mod describe;
mod layer;
mod memory;
mod preview;
mod reply;
mod routes;
mod xyz;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use flott::{Error, Result};
use flott_io::server::{ServerLimits, TcpServer};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpStream;
use tokio::time::timeout;

use self::routes::Site;
use crate::{Cache, Datum, Resampling, ShiftArea};

const MAX_CONNECTIONS: u64 = 10_000;
const MAX_HEADER_BYTES: usize = 64 << 10;

/// A connection that starts no request for a whole period of this length is closed.
const PATIENCE: Duration = Duration::from_secs(60);

/// How a [`Server`] warps tiles, and how many it keeps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServeOptions {
    /// The datum of the caches that do not say.
    pub datum: Datum,
    /// Where the datums differ.
    pub area: ShiftArea,
    /// How pixels are sampled.
    pub resampling: Resampling,
    /// How many bytes of tiles are kept in memory, stored and warped ones together.
    pub memory: usize,
}

impl Default for ServeOptions {
    fn default() -> Self {
        let (area, resampling) = Default::default();
        Self { datum: Datum::Wgs84, area, resampling, memory: 256 << 20 }
    }
}

/// Serves caches over HTTP, until it is dropped.
pub struct Server(TcpServer);

impl Server {
    /// Starts to listen on `HOST:PORT`. Port 0 is any that is free.
    pub fn start(listen: &str, caches: Vec<Cache>, options: &ServeOptions) -> Result<Self> {
        let site = Arc::new(Site::new(caches, options)?);
        let limits = ServerLimits {
            connections: connection_limit(),
            evicts_oldest: false,
            shutdown_grace: Duration::ZERO,
        };
        let server = TcpServer::start(listen, limits, move |stream, _| converse(stream, Arc::clone(&site)));
        server.map(Self).map_err(|why| Error::io(format_args!("cannot listen on {listen}"), why))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.0.address()
    }

    /// Serves until the process ends.
    pub fn run_forever(self) -> ! {
        loop {
            std::thread::park();
        }
    }
}

/// Leaves half of the process's file descriptors for tiles, after asking for as many as it may have.
fn connection_limit() -> usize {
    let files = getrlimit(Resource::Nofile);
    // If that is refused, the present limit stands.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    getrlimit(Resource::Nofile).current.map_or(MAX_CONNECTIONS, |files| MAX_CONNECTIONS.min(files / 2))
        as usize
}

async fn converse(stream: TcpStream, site: Arc<Site>) {
    let (site, asked) = (&*site, AtomicBool::new(false));
    let service = service_fn(|request| {
        asked.store(true, Relaxed);
        async move { Ok::<_, Infallible>(site.answer(&request.into_parts().0).await) }
    });
    let mut protocol = http1::Builder::new();
    protocol.max_buf_size(MAX_HEADER_BYTES).half_close(true);
    let mut connection = pin!(protocol.serve_connection(TokioIo::new(stream), service));
    while timeout(PATIENCE, &mut connection).await.is_err() && asked.swap(false, Relaxed) {}
}
