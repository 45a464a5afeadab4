//! Kerberos, without `kinit`.
//!
//! Left alone, librdkafka runs `kinit` in a shell, and all its clients use the process's one ticket cache. Here each
//! login gets its ticket from its keytab into a cache of its own, in memory. A client's `sasl.username` names its
//! login, and whenever one of its threads logs in to a broker, [`cyrus`] points that thread at the login's cache. A
//! ticket matters only at that moment, so it is renewed then, if it is due.

mod cyrus;
mod krb5;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak, mpsc};
use std::time::Duration;

use flott_io::access::{Purpose, check_path};
use flott_runtime::{Error, ErrorKind, Result, log};

pub(super) use self::cyrus::install;
use self::krb5::TicketCache;
use super::lease::{Lease, LeaseCache};
use super::missing;
use crate::lock;
use crate::properties::Given;
use crate::properties::jaas::{self, JaasEntry};

const KRB5_CONF: &str = "security.kerberos.krb5-conf.path";
const NAME_START: &str = "flott-kerberos-";
/// The library would wait for a silent KDC for half a minute. This lets it try a few.
const KDC_TIMEOUT: Duration = Duration::from_secs(10);

static LOGINS: Mutex<Vec<Weak<KerberosLogin>>> = Mutex::new(Vec::new());

enum TicketSource {
    Keytab {
        path: String,
        principal: String,
    },
    /// One that something else fills. Without a path it is the user's own.
    Cache {
        path: Option<String>,
        principal: Option<String>,
    },
}

pub(crate) struct KerberosLogin {
    name: String,
    /// The first that works is used. All are of one principal.
    sources: Vec<TicketSource>,
    krb5_conf: Option<PathBuf>,
    ticket: LeaseCache<Arc<TicketCache>>,
}

impl KerberosLogin {
    /// As in Flink, `sasl.jaas.config` wins over the settings.
    pub(super) fn translate(given: &mut Given, own: &Given, entry: Option<&JaasEntry>) -> Result<Arc<Self>> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let sources = entry.map_or_else(|| of_settings(own), of_entry)?;
        for source in &sources {
            match source {
                TicketSource::Keytab { path, .. } | TicketSource::Cache { path: Some(path), .. } => {
                    check_file(path)?
                }
                TicketSource::Cache { path: None, .. } => {}
            }
        }
        // It can name libraries to load.
        let krb5_conf = own.get(KRB5_CONF).filter(|path| !path.is_empty()).map(PathBuf::from);
        krb5_conf.iter().try_for_each(|path| check_path(path, Purpose::Code)).map_err(Error::invalid)?;
        let name = format!("{NAME_START}{}", COUNT.fetch_add(1, Ordering::Relaxed));
        given.put("sasl.kerberos.service.name", service_name(own, entry)?);
        given.put("sasl.kerberos.min.time.before.relogin", "0");
        given.put("sasl.username", &name);
        let login = Arc::new(Self { name, sources, krb5_conf, ticket: LeaseCache::new() });
        let mut logins = lock(&LOGINS);
        logins.retain(|login| login.strong_count() > 0);
        logins.push(Arc::downgrade(&login));
        Ok(login)
    }

    /// The ticket for a client's `sasl.username`, unless that client is not flott's.
    fn ticket_of(user: &str) -> Option<Result<Arc<TicketCache>>> {
        user.starts_with(NAME_START).then(|| {
            let login = lock(&LOGINS).iter().filter_map(Weak::upgrade).find(|login| login.name == user);
            login.ok_or_else(|| Error::internal("a client has outlived its login"))?.ticket()
        })
    }

    pub(super) fn ticket(&self) -> Result<Arc<TicketCache>> {
        let fetch = || {
            self.krb5_conf.iter().try_for_each(|path| use_krb5_conf(path))?;
            let mut outcomes = self.sources.iter().map(TicketSource::fetch);
            let first = outcomes.next().ok_or_else(|| Error::internal("a login has no source"))?;
            first.or_else(|error| outcomes.find_map(Result::ok).ok_or(error))
        };
        Ok(self.ticket.get(fetch)?.value)
    }
}

impl TicketSource {
    fn fetch(&self) -> Result<Lease<Arc<TicketCache>>> {
        match self {
            Self::Keytab { path, principal } => {
                let what = format!("cannot get a Kerberos ticket for {principal} with the keytab {path}");
                let ticket = check_file(path).and_then(|()| {
                    std::fs::File::open(path).map_err(Error::invalid)?;
                    let (path, principal, (reply, outcome)) =
                        (path.clone(), principal.clone(), mpsc::channel());
                    log::spawn("flott-kerberos", move || {
                        drop(reply.send(TicketCache::from_keytab(&path, &principal)))
                    })?;
                    let silent =
                        |_| Error::new(ErrorKind::Io, format_args!("no KDC answered within {KDC_TIMEOUT:?}"));
                    outcome.recv_timeout(KDC_TIMEOUT).map_err(silent)?
                });
                let (cache, expires_at) = ticket.map_err(|error| error.context(what))?;
                Ok(Lease::until(Arc::new(cache), expires_at))
            }
            Self::Cache { path, principal } => {
                let cache = TicketCache::existing(path.as_deref(), principal.as_deref());
                let cache = cache.map_err(|error| error.context("cannot use the Kerberos ticket cache"))?;
                // It may hold another's ticket by the next login, so nothing is kept.
                Ok(Lease::until(Arc::new(cache), std::time::SystemTime::now()))
            }
        }
    }
}

fn of_entry(entry: &JaasEntry) -> Result<Vec<TicketSource>> {
    let (principal, mut sources) = (entry.get("principal").map(str::to_owned), Vec::new());
    let local =
        |path: &str| path.strip_prefix("file://").or(path.strip_prefix("FILE:")).unwrap_or(path).to_owned();
    let uses_keytab = entry.get("useKeyTab").is_none() || entry.is_true("useKeyTab");
    if let Some((path, principal)) = entry.get("keyTab").filter(|_| uses_keytab).zip(principal.clone()) {
        sources.push(TicketSource::Keytab { path: local(path), principal });
    }
    if entry.is_true("useTicketCache") {
        sources.push(TicketSource::Cache { path: entry.get("ticketCache").map(local), principal });
    }
    if sources.is_empty() {
        return Err(missing(
            "Kerberos needs useKeyTab=true with keyTab and principal, or useTicketCache=true,",
        ));
    }
    Ok(sources)
}

fn of_settings(own: &Given) -> Result<Vec<TicketSource>> {
    let setting =
        |name: &str| own.get(&format!("security.kerberos.login.{name}")).filter(|value| !value.is_empty());
    let mut contexts = setting("contexts").unwrap_or_default().split(|next: char| !next.is_alphanumeric());
    if !contexts.any(|context| context == "KafkaClient") {
        return Err(Error::invalid(format_args!(
            "'sasl.mechanism' is 'GSSAPI', its default, which needs the Kafka property '{}', or KafkaClient in \
             'security.kerberos.login.contexts'",
            jaas::KEY
        )));
    }
    let uses_cache = !setting("use-ticket-cache").is_some_and(|flag| flag.eq_ignore_ascii_case("false"));
    match (setting("keytab").map(str::to_owned), setting("principal").map(str::to_owned)) {
        (Some(path), Some(principal)) => Ok(vec![TicketSource::Keytab { path, principal }]),
        (None, principal) if uses_cache => Ok(vec![TicketSource::Cache { path: None, principal }]),
        _ => Err(Error::invalid(
            "Kerberos needs both 'security.kerberos.login.keytab' and 'security.kerberos.login.principal'",
        )),
    }
}

fn service_name<'a>(own: &'a Given, entry: Option<&'a JaasEntry>) -> Result<&'a str> {
    match (own.get("sasl.kerberos.service.name"), entry.and_then(|entry| entry.get("serviceName"))) {
        (Some(one), Some(other)) if one != other => {
            Err(missing("'sasl.kerberos.service.name' must be the same as serviceName"))
        }
        (one, other) => one
            .or(other)
            .ok_or_else(|| missing("Kerberos needs 'sasl.kerberos.service.name', or serviceName")),
    }
}

/// A gateway's keytab is best kept with its jars, where no table can read it.
fn check_file(path: &str) -> Result<()> {
    check_path(path, Purpose::Code).or_else(|_| check_path(path, Purpose::Data)).map_err(Error::invalid)
}

/// The library takes the path only from the environment, so a process has one, as a JVM has.
fn use_krb5_conf(path: &Path) -> Result<()> {
    static IN_USE: OnceLock<PathBuf> = OnceLock::new();
    let unreadable = |why| {
        Error::invalid(format_args!("cannot read {}, which '{KRB5_CONF}' names: {why}", path.display()))
    };
    let path = std::fs::File::open(path).and_then(|_| std::path::absolute(path)).map_err(unreadable)?;
    let in_use = IN_USE.get_or_init(|| {
        if std::env::var_os("KRB5_CONFIG").is_none_or(|set| set != path) {
            // SAFETY: this is flott's only change to the environment. The first change copies the list that the process
            // started with and frees nothing, so C code that reads it meanwhile is not harmed. Rust's takes a lock.
            unsafe { std::env::set_var("KRB5_CONFIG", &path) };
        }
        path.clone()
    });
    if *in_use != path {
        return Err(Error::invalid(format_args!(
            "a process has one '{KRB5_CONF}', and this one already uses {}",
            in_use.display()
        )));
    }
    Ok(())
}
