//! Which server a call goes to, and what its failures mean.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flott_runtime::{Error, ErrorKind, Result, lock};

use crate::connection::{Connection, Reply};
use crate::site::HiveSite;
use crate::value::{Fields, ThriftValue};

const URIS: &str = "hive.metastore.uris";
const DEFAULT_PORT: u16 = 9083;

/// Hive's own default is ten minutes, which would also be the time to notice a server that hangs.
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(2);
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IDLE_CONNECTIONS: usize = 4;

/// The type of the `TApplicationException` for a method that a server lacks.
const UNKNOWN_METHOD: i64 = 1;

/// Settings that change the protocol, each with what it turns on.
const UNSUPPORTED: [(&str, &str); 4] = [
    ("hive.metastore.sasl.enabled", "SASL and Kerberos"),
    ("hive.metastore.use.SSL", "SSL"),
    ("hive.metastore.thrift.framed.transport.enabled", "the framed transport"),
    ("hive.metastore.thrift.compact.protocol.enabled", "the compact protocol"),
];

/// The same for settings that have one supported value.
const FIXED: [(&str, &str); 4] = [
    ("hive.metastore.client.transport.mode", "binary"),
    ("hive.metastore.client.auth.mode", "none"),
    ("hive.metastore.service.discovery.mode", "none"),
    ("hive.metastore.catalog.default", "hive"),
];

/// A metastore, at one or several addresses. Clones share their connections, which are made when they are needed.
///
/// An error of the kind `Io` leaves open whether a change was made.
#[derive(Clone)]
pub struct Metastore(Arc<Servers>);

struct Servers {
    addresses: Vec<String>,
    /// The position of the one to try first.
    preferred: AtomicUsize,
    user: String,
    tells_user: bool,
    timeout: Duration,
    idle: Mutex<Vec<(usize, Connection)>>,
}

/// Why a server has not done what it was asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Refusal {
    Missing,
    Exists,
    Invalid,
    /// `MetaException`, which stands for anything from a missing right to a database that is down.
    Meta,
    UnknownMethod,
}

/// A call that a server has answered. The result is field 0.
pub(crate) type Answer = Result<Fields, (Refusal, Error)>;

impl Metastore {
    /// The one that `hive.metastore.uris` names. This does no I/O.
    pub fn new(site: &HiveSite) -> Result<Self> {
        for (key, what) in UNSUPPORTED {
            if site.flag(key)? == Some(true) {
                return Err(Error::unsupported(format_args!(
                    "flott cannot reach a Hive metastore with {what}, which '{key}' asks for"
                )));
            }
        }
        for (key, supported) in FIXED {
            if let Some(value) = site.get(key).filter(|value| !value.eq_ignore_ascii_case(supported)) {
                return Err(Error::unsupported(format_args!("'{key}' = '{value}' is not supported")));
            }
        }
        let uris = site.get(URIS).ok_or_else(|| {
            Error::invalid(format_args!(
                "the Hive metastore has no address: set 'hive-conf-dir' to a folder whose hive-site.xml has '{URIS}'"
            ))
        })?;
        let user =
            ["HADOOP_USER_NAME", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let timeout = site.duration("hive.metastore.client.socket.timeout", Duration::from_secs(1))?;
        Ok(Self(Arc::new(Servers {
            addresses: uris.split(',').map(address).collect::<Result<_>>()?,
            preferred: AtomicUsize::new(0),
            user: user.unwrap_or_else(|| "flott".to_owned()),
            tells_user: site.flag("hive.metastore.execute.setugi")?.unwrap_or(true),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            idle: Mutex::default(),
        })))
    }

    /// Whom the metastore acts for: `HADOOP_USER_NAME`, or else the system's user.
    pub fn user(&self) -> &str {
        &self.0.user
    }

    /// Makes a call that changes nothing, and so can be made again if its connection breaks.
    pub(crate) fn read(&self, method: &str, arguments: &Fields, throws: &[Refusal]) -> Result<Answer> {
        let first = self.connection()?;
        self.call(first, method, arguments, throws)
            .or_else(|error| self.call(self.connect().map_err(|_| error)?, method, arguments, throws))
    }

    /// Makes a call once. `throws` has the method's exceptions, in the order of their ids.
    pub(crate) fn change(&self, method: &str, arguments: &Fields, throws: &[Refusal]) -> Result<Answer> {
        self.call(self.connection()?, method, arguments, throws)
    }

    fn call(
        &self,
        (server, mut connection): (usize, Connection),
        method: &str,
        arguments: &Fields,
        throws: &[Refusal],
    ) -> Result<Answer> {
        let failed =
            format!("{method} failed on the Hive metastore at thrift://{}", self.0.addresses[server]);
        let reply = connection.call(method, arguments, self.0.timeout).map_err(|why| {
            self.0.preferred.store(server + 1, Ordering::Relaxed);
            Error::io(&failed, why)
        })?;
        let (refusal, mut exception) = match reply {
            // A server closes the connection after some of these.
            Reply::Failed(exception) if exception.integer(2) == Some(UNKNOWN_METHOD) => {
                (Refusal::UnknownMethod, exception)
            }
            Reply::Failed(exception) => (Refusal::Meta, exception),
            Reply::Returned(mut result) => {
                let mut idle = lock(&self.0.idle);
                if idle.len() < MAX_IDLE_CONNECTIONS {
                    idle.push((server, connection));
                }
                let Some(&id) = result.0.keys().find(|&&id| id > 0) else { return Ok(Ok(result)) };
                (throws.get(id as usize - 1).copied().unwrap_or(Refusal::Meta), result.take_struct(id))
            }
        };
        let message = exception.take_text(1);
        // The other lines are Java's stack.
        let message = message.lines().next().unwrap_or("it gave no reason");
        let is_denied =
            ["Permission denied", "AccessControlException"].iter().any(|sign| message.contains(sign));
        let kind = if refusal == Refusal::Meta && !is_denied { ErrorKind::Io } else { ErrorKind::Invalid };
        Ok(Err((refusal, Error::new(kind, format_args!("{failed}: {message}")))))
    }

    fn connection(&self) -> Result<(usize, Connection)> {
        let idle =
            std::iter::from_fn(|| lock(&self.0.idle).pop()).find(|(_, connection)| connection.is_open());
        idle.map_or_else(|| self.connect(), Ok)
    }

    fn connect(&self) -> Result<(usize, Connection)> {
        let Servers { addresses, preferred, .. } = &*self.0;
        let (first, mut failures) = (preferred.load(Ordering::Relaxed), Vec::new());
        for server in (first..first + addresses.len()).map(|server| server % addresses.len()) {
            match self.greet(&addresses[server]) {
                Ok(connection) => {
                    preferred.store(server, Ordering::Relaxed);
                    return Ok((server, connection));
                }
                Err(why) => failures.push(format!("thrift://{}: {why}", addresses[server])),
            }
        }
        Err(Error::new(
            ErrorKind::Io,
            format_args!("cannot reach the Hive metastore at {}", failures.join("; ")),
        ))
    }

    fn greet(&self, address: &str) -> Result<Connection, String> {
        let mut connection = Connection::open(address).map_err(|error| error.to_string())?;
        if self.0.tells_user {
            let user = Fields::of_texts(&[self.user()]).with(2, ThriftValue::texts::<&str>(&[]));
            // As in Hive's client, a server that does not want to know is no failure.
            connection
                .call("set_ugi", &user, GREETING_TIMEOUT.min(self.0.timeout))
                .map_err(|why| format!("{why} (one that asks for Kerberos or SSL is not supported)"))?;
        }
        Ok(connection)
    }
}

/// Its URIs.
impl fmt::Display for Metastore {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "thrift://{}", self.0.addresses.join(",thrift://"))
    }
}

/// The host and the port of a URI.
fn address(uri: &str) -> Result<String> {
    let authority = uri.trim().strip_prefix("thrift://").map(|rest| rest.trim_end_matches('/'));
    let address =
        authority.filter(|text| !text.is_empty() && !text.contains(['/', '@', '?'])).and_then(|text| {
            match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
                Some((_, port)) => port.parse::<u16>().ok().map(|_| text.to_owned()),
                None => Some(format!("{text}:{DEFAULT_PORT}")),
            }
        });
    address
        .ok_or_else(|| Error::invalid("each URI of a Hive metastore must have the form thrift://HOST:PORT"))
}
