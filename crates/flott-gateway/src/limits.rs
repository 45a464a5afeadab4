//! What clients can make a gateway hold, and the settings that are not theirs.

use std::time::Duration;

use flott_runtime::{JobOptions, access, keys, machine_memory};
use flott_sql::service::{GATEWAY_MAX_JOBS, GATEWAY_MEMORY_LIMIT};
use flott_sql::{Error, Result, Session};
use flott_web::RequestLimits;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub(crate) const REQUESTS: RequestLimits = RequestLimits { connections: 256, body_bytes: 1 << 20 };
/// For each session. The oldest that is done with makes room.
pub(crate) const OPERATIONS: usize = 256;
pub(crate) const INSERTS_IN_A_SET: usize = 1000;
pub(crate) const PAGE_ROWS: usize = 5000;
/// Of Arrow's data. A single row may have more.
pub(crate) const PAGE_BYTES: usize = 2 << 20;

pub(crate) const MAX_SESSIONS: &str = "sql-gateway.session.max-num";
pub(crate) const IDLE_TIMEOUT: &str = "sql-gateway.session.idle-timeout";

/// They are the operator's, or would make a job listen on a port.
const OPERATORS_KEYS: [&str; 4] = [GATEWAY_MAX_JOBS, GATEWAY_MEMORY_LIMIT, keys::HOSTS, keys::PROCESS];
/// The starts of those that name a program or a folder, and so would lead around the access limits.
const PROGRAM_KEYS: [&str; 5] =
    ["env.java.", "python.executable", "python.client.executable", flott_udf::FLINK_HOME, keys::TMP_DIRS];

pub(crate) struct GatewayLimits {
    pub sessions: usize,
    pub idle_timeout: Option<Duration>,
    pub jobs: usize,
    pub memory: u64,
}

impl GatewayLimits {
    /// Also gives `base` the defaults that leave room for many jobs.
    pub(crate) fn of(base: &mut Session) -> Result<Self> {
        let settings = base.settings();
        let memory = settings.size(GATEWAY_MEMORY_LIMIT)?.unwrap_or(machine_memory() / 5 * 4);
        let shares =
            [(keys::STATE_MEMORY_LIMIT, memory / 2), (flott_plan::context::BATCH_MEMORY_LIMIT, memory / 4)];
        for (key, bytes) in shares.into_iter().filter(|(key, _)| settings.get(key).is_none()) {
            base.set(key, &format!("{} kb", bytes >> 10))?;
        }
        Ok(Self {
            sessions: settings.number(MAX_SESSIONS)?.unwrap_or(1000),
            idle_timeout: Some(settings.duration(IDLE_TIMEOUT)?.unwrap_or(Duration::from_secs(600)))
                .filter(|timeout| !timeout.is_zero()),
            jobs: settings.number(GATEWAY_MAX_JOBS)?.unwrap_or(200),
            memory,
        })
    }
}

/// Refuses a setting that a client may not change.
pub(crate) fn check_setting(key: &str) -> Result<()> {
    let key = JobOptions::current_name(key);
    let names_program = PROGRAM_KEYS.iter().any(|start| key.starts_with(start));
    if OPERATORS_KEYS.contains(&key) || (names_program && access::is_restricted()) {
        return Err(Error::invalid(format_args!("a session of this gateway cannot set '{key}'")));
    }
    Ok(())
}

/// The usual soft limit of 1,024 is soon reached by many jobs and their clients.
pub(crate) fn allow_many_files() {
    let files = getrlimit(Resource::Nofile);
    // Without it, the job that runs out says so.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
}
