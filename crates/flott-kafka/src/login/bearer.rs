//! Keeps a client of OAUTHBEARER supplied with tokens.
//!
//! The token callback of the `rdkafka` crate passes no SASL extensions, and runs only while its client is polled: on
//! a worker, which must not wait for an issuer, and never during an admin call or a commit. So each client has a thread
//! that hands librdkafka a new token whenever one is due.

use std::ffi::{CString, c_char};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use flott_io::Secret;
use flott_runtime::{Error, Result, log};
use rdkafka::bindings::{rd_kafka_oauthbearer_set_token, rd_kafka_t};

use super::lease::{Lease, LeaseCache, RETRY_PAUSE};
use crate::lock;
use crate::properties::jaas;

/// A lease goes by the wall clock, which may jump.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct BearerToken {
    text: Secret<CString>,
    /// librdkafka's messages name it.
    principal: CString,
}

impl BearerToken {
    pub(super) fn new(text: &str, principal: &str) -> Result<Self> {
        let is_fit = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        let text = CString::new(text).ok().filter(|_| is_fit);
        let text = text
            .ok_or_else(|| Error::invalid("the token is empty, or has a character that no token may have"))?;
        Ok(Self { text: text.into(), principal: CString::new(principal).unwrap_or_default() })
    }
}

/// Gets a new token. It may block.
pub(super) type TokenSource = Box<dyn Fn() -> Result<Lease<BearerToken>> + Send + Sync>;

pub(crate) struct BearerLogin {
    source: TokenSource,
    /// Names and values in turn.
    extensions: Vec<CString>,
    cache: LeaseCache<BearerToken>,
}

impl BearerLogin {
    pub(super) fn new<'a>(
        source: TokenSource,
        extensions: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let mut parts = Vec::new();
        for (name, value) in extensions {
            // By RFC 7628.
            let is_name = !matches!(name, "" | "auth") && name.bytes().all(|byte| byte.is_ascii_alphabetic());
            if !is_name || !value.bytes().all(|byte| byte.is_ascii_graphic() || b" \t\r\n".contains(&byte)) {
                return Err(Error::invalid(format_args!(
                    "the SASL extension '{name}' in the Kafka property '{}' must have a name of letters other than \
                     'auth', and a value in ASCII",
                    jaas::KEY
                )));
            }
            parts.extend([name, value].into_iter().flat_map(CString::new));
        }
        Ok(Self { source, extensions: parts, cache: LeaseCache::new() })
    }

    pub(super) fn token(&self) -> Result<Lease<BearerToken>> {
        self.cache.get(&self.source)
    }

    /// Returns when to do so again.
    fn supply(&self, client: &Mutex<Option<NativeClient>>) -> Result<SystemTime> {
        let Lease { value, expires_at, renew_at } = self.token()?;
        let millis = expires_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let mut extensions: Vec<_> = self.extensions.iter().map(|part| part.as_ptr()).collect();
        let mut unused: [c_char; 8] = [0; 8];
        if let Some(NativeClient(client)) = &*lock(client) {
            // SAFETY: the client lives while the lock is held and it is there. The call copies the strings. It refuses
            // only a token that has expired just now, and the next round replaces that.
            unsafe {
                rd_kafka_oauthbearer_set_token(
                    *client,
                    value.text.expose().as_ptr(),
                    millis,
                    value.principal.as_ptr(),
                    extensions.as_mut_ptr(),
                    extensions.len(),
                    unused.as_mut_ptr(),
                    unused.len(),
                );
            }
        }
        Ok(renew_at)
    }
}

struct NativeClient(*mut rd_kafka_t);

// SAFETY: librdkafka's clients may be used from any thread.
unsafe impl Send for NativeClient {}

/// Dropping it ends the thread, and does not wait for an issuer.
pub(crate) struct TokenRenewal {
    client: Arc<Mutex<Option<NativeClient>>>,
    _running: Sender<()>,
}

impl TokenRenewal {
    /// # Safety
    /// The client must outlive what is returned.
    pub(super) unsafe fn start(login: Arc<BearerLogin>, client: *mut rd_kafka_t) -> Result<Self> {
        let (client, (running, ended)) = (Arc::new(Mutex::new(Some(NativeClient(client)))), mpsc::channel());
        let (mut due, renewal) =
            (login.supply(&client)?, Self { client: Arc::clone(&client), _running: running });
        log::spawn("flott-kafka-token", move || {
            let pause = |due: SystemTime| {
                due.duration_since(SystemTime::now()).unwrap_or_default().min(LONGEST_PAUSE)
            };
            while ended.recv_timeout(pause(due)) == Err(RecvTimeoutError::Timeout) {
                // The cache has warned of a failure.
                due = login.supply(&client).unwrap_or_else(|_| SystemTime::now() + RETRY_PAUSE);
            }
        })?;
        Ok(renewal)
    }
}

impl Drop for TokenRenewal {
    fn drop(&mut self) {
        *lock(&self.client) = None;
    }
}
