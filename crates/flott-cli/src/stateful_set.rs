//! `flott run --stateful-set`: one job on the pods of a Kubernetes StatefulSet.
//!
//! A pod has its number from its name, and the number of pods from the API server. When that changes, or when a pod that
//! is being replaced stops the job, the others take a last checkpoint and start again without leaving their containers.

use std::env;
use std::net::TcpListener;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use flott_io::http::{ClientOptions, reason};
use flott_io::tls::TrustStore;
use flott_io::{RetryPolicy, reactor};
use flott_runtime::log::{self, LogScope};
use flott_runtime::status::Phase;
use flott_runtime::{Error, ErrorKind, JobGroup, JobHandle};
use itertools::Itertools;
use serde_json::Value;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::Result;
use crate::session::stopped_by_signals;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const POLL: Duration = Duration::from_secs(2);
/// How long the API server, and the DNS record of a new pod, are waited for.
const PATIENCE: Duration = Duration::from_secs(120);

/// `pattern` is a pod's address, with `{}` for its number. `execute` runs the script on these hosts, as this process.
pub(crate) fn run(pattern: &str, execute: impl Fn(&str, usize, JobGroup) -> Result) -> Result {
    let host = |pod: u64| pattern.replace("{}", &pod.to_string());
    let set = StatefulSet::of_this_pod()?;
    if !pattern.contains("{}") {
        return Err("--stateful-set needs {} where a pod's address has its number".into());
    }
    await_own_address(&host(set.pod))?;
    // While no job runs, a signal ends the process at once.
    let (_, is_ending) = (stopped_by_signals()?, Arc::<AtomicBool>::default());
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&is_ending))?;
    }
    loop {
        let pods = RetryPolicy::fixed(POLL)
            .within(PATIENCE)
            .run(|| set.pods(), |error| error.kind() == ErrorKind::Io)?;
        let jobs = stopped_by_signals()?;
        if !pods.contains(&set.pod) {
            // Kubernetes is about to remove this pod.
            std::thread::sleep(POLL);
            continue;
        }
        log::inform(format_args!("this is pod {} of {}", set.pod, pods.end - pods.start));
        let hosts = pods.clone().map(host).join(",");
        let outcome = set.stopping_on_change(&pods, &jobs, || {
            execute(&hosts, (set.pod - pods.start) as usize, jobs.clone())
        });
        let was_stopped = jobs.jobs().iter().any(|job| job.status().phase == Phase::Stopped);
        match outcome {
            outcome if is_ending.load(Ordering::SeqCst) => return outcome,
            Err(error) if set.pods().is_ok_and(|now| now != pods) => log::warn(error),
            Err(error) => return Err(error),
            Ok(()) if was_stopped => {}
            Ok(()) => break,
        }
    }
    log::inform("the script has finished; the pod stays, since a StatefulSet would start it again");
    loop {
        std::thread::park();
    }
}

/// The record of a pod that has been replaced leads to its old address for a while.
fn await_own_address(host: &str) -> Result {
    let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
    let bound = RetryPolicy::fixed(POLL / 4)
        .within(PATIENCE)
        .run(|| TcpListener::bind(format!("{name}:0")), |_| true);
    Ok(bound.map(drop).map_err(|why| format!("{name} is not an address of this pod: {why}"))?)
}

struct StatefulSet {
    pod: u64,
    url: String,
    account: PathBuf,
    http: reqwest::Client,
}

impl StatefulSet {
    fn of_this_pod() -> Result<Self> {
        let variable =
            |name| env::var(name).map_err(|_| format!("--stateful-set is for a pod, and {name} is not set"));
        let name = variable("HOSTNAME")?;
        let numbered = name.rsplit_once('-').and_then(|(set, pod)| Some((set, pod.parse().ok()?)));
        let (set, pod) =
            numbered.ok_or_else(|| format!("'{name}' is not the name of a StatefulSet's pod"))?;
        let account = PathBuf::from(env::var_os("FLOTT_SERVICE_ACCOUNT").unwrap_or(SERVICE_ACCOUNT.into()));
        let unreadable = |why| format!("cannot read the service account in {}: {why}", account.display());
        let namespace = std::fs::read_to_string(account.join("namespace")).map_err(unreadable)?;
        let trust_store =
            Some(TrustStore::read(&account.join("ca.crt").to_string_lossy()).map_err(unreadable)?);
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let url =
            format!("https://{host}:{port}/apis/apps/v1/namespaces/{}/statefulsets/{set}", namespace.trim());
        let http =
            ClientOptions { trust_store, follows_redirects: false, ..ClientOptions::default() }.client()?;
        Ok(Self { pod, url, account, http })
    }

    /// The numbers of the pods that it is to have.
    fn pods(&self) -> flott_runtime::Result<Range<u64>> {
        let failed = |why: String| Error::io(format_args!("cannot read {}", self.url), why);
        // Kubernetes renews it.
        let token =
            std::fs::read_to_string(self.account.join("token")).map_err(|why| failed(why.to_string()))?;
        let set: Value = reactor::block_on(async {
            let request = self.http.get(&self.url).bearer_auth(token.trim()).timeout(5 * POLL);
            let response = request.send().await.map_err(|why| failed(reason(why)))?;
            match response.status() {
                status if status.is_success() => response.json().await.map_err(|why| failed(reason(why))),
                status if matches!(status.as_u16(), 403 | 404) => Err(Error::invalid(format_args!(
                    "{} gave {status}; the pod's service account needs the verb `get` on its StatefulSet",
                    self.url
                ))),
                status => Err(failed(status.to_string())),
            }
        })?;
        let replicas =
            set["spec"]["replicas"].as_u64().ok_or_else(|| failed("it has no spec.replicas".into()))?;
        let first = set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        Ok(first..first + replicas)
    }

    /// Does `work`, and stops `jobs` if the set no longer has `pods`. While the API server is down, they go on.
    fn stopping_on_change<T>(&self, pods: &Range<u64>, jobs: &JobGroup, work: impl FnOnce() -> T) -> T {
        let ((done, ended), log_scope) = (mpsc::channel::<()>(), LogScope::current());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                log_scope.adopt_thread();
                while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    match self.pods() {
                        Ok(now) if now != *pods => jobs.running().iter().for_each(JobHandle::stop),
                        Ok(_) => {}
                        Err(error) => log::debug(error),
                    }
                }
            });
            let _done = done;
            work()
        })
    }
}
