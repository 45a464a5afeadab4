//! The HTTP client. All who connect in the same way share one, and so its connections.

use std::collections::HashMap;
use std::io;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use reqwest::{Client, Proxy, Url, redirect};

use crate::tls::{ServerCheck, TrustStore, client_config};

/// How to connect. Headers, logins and a time limit belong to each request.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ClientOptions {
    /// In place of the environment's. It may have a login.
    pub proxy: Option<Url>,
    /// In place of the system's.
    pub trust_store: Option<TrustStore>,
    /// What is checked of a server's certificate.
    pub server_check: ServerCheck,
    /// How long to wait for a connection.
    pub connect_timeout: Duration,
    /// Turn it off if a secret travels in a header of the service's own, or in the body.
    pub follows_redirects: bool,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            proxy: None,
            trust_store: None,
            server_check: ServerCheck::AuthorityAndName,
            connect_timeout: Duration::from_secs(5),
            follows_redirects: true,
        }
    }
}

impl ClientOptions {
    /// The client for these options. Run its requests on the [reactor](crate::reactor).
    pub fn client(self) -> io::Result<Client> {
        static CLIENTS: LazyLock<Mutex<HashMap<ClientOptions, Client>>> = LazyLock::new(Mutex::default);
        let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&self) {
            return Ok(client.clone());
        }
        let client = self.build()?;
        Ok(clients.entry(self).or_insert(client).clone())
    }

    fn build(&self) -> io::Result<Client> {
        let failed = |cause| io::Error::other(reason(cause));
        let mut builder = Client::builder()
            .use_rustls_tls()
            .http1_only()
            .connect_timeout(self.connect_timeout)
            .user_agent(concat!("flott/", env!("CARGO_PKG_VERSION")));
        // An object is wanted as it is stored.
        builder = builder.no_gzip().no_brotli().no_zstd().no_deflate();
        // The system would end a connection to a slow reader before a request's own limit does.
        #[cfg(target_os = "linux")]
        {
            builder = builder.tcp_user_timeout(None);
        }
        if !self.follows_redirects {
            builder = builder.redirect(redirect::Policy::none());
        }
        if let Some(proxy) = &self.proxy {
            builder = builder.proxy(Proxy::all(proxy.clone()).map_err(failed)?);
        }
        if self.server_check != ServerCheck::AuthorityAndName {
            builder = builder.use_preconfigured_tls(client_config(
                self.server_check,
                self.trust_store.as_ref(),
                None,
            )?);
        }
        self.trust_store.iter().fold(builder, |builder, store| store.apply(builder)).build().map_err(failed)
    }
}

/// Why a request failed, such as a refused connection, which the client's own text leaves out. It has no URL.
pub fn reason(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
