//! Finds a cluster's name nodes in Hadoop's configuration, and calls them within a time limit.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flott_io::reactor;
use flott_runtime::access::{Purpose, check_path};
use hdfs_native::{Client, ClientBuilder, HdfsError};
use tokio::runtime::Handle;

use crate::fs::options::{StoreOptions, hadoop_name};

const DEFAULT_PORT: u16 = 8020;
/// A cluster that has never answered is more likely misnamed or down than in the midst of a failover.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_mins(5);

/// How to reach one name service.
pub(super) struct ClusterConfig {
    /// Of a name service with several name nodes.
    pub(super) service: Option<String>,
    pub(super) name_nodes: Vec<String>,
    pub(super) properties: HashMap<String, String>,
    /// A principal and its keytab.
    pub(super) login: Option<(String, String)>,
}

impl ClusterConfig {
    /// `authority` is what stands between `hdfs://` and the path.
    pub(super) fn new(authority: &str, options: &StoreOptions) -> Result<Self, String> {
        let mut properties: HashMap<_, _> = options.hadoop_files()?.into_iter().collect();
        let own = options.0.iter().flatten().filter_map(|(key, value)| Some((hadoop_name(key)?, value)));
        properties.extend(own.map(|(key, value)| (key.to_owned(), value.clone())));

        let get = |key: &str| properties.get(key).map(String::as_str);
        let default =
            get("fs.defaultFS").and_then(|address| address.strip_prefix("hdfs://")?.split('/').next());
        let authority = Some(authority).filter(|name| !name.is_empty()).or(default);
        let authority = authority.ok_or("it names no cluster, nor does fs.defaultFS in HADOOP_CONF_DIR")?;
        let address = format!("dfs.namenode.rpc-address.{authority}");
        let ids = get(&format!("dfs.ha.namenodes.{authority}")).into_iter().flat_map(|ids| ids.split(','));
        let ids: Vec<_> = ids.map(str::trim).collect();
        let mut name_nodes: Vec<_> =
            ids.iter().filter_map(|id| get(&format!("{address}.{id}")).map(str::to_owned)).collect();
        let (service, ids) = ((!name_nodes.is_empty()).then(|| authority.to_owned()), ids.join(","));
        if service.is_none() {
            let only = get(&address).unwrap_or(authority);
            let has_port = only.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            name_nodes.push(if has_port { only.to_owned() } else { format!("{only}:{DEFAULT_PORT}") });
        }

        let is_secure =
            get("hadoop.security.authentication").is_some_and(|how| how.eq_ignore_ascii_case("kerberos"));
        let [principal, keytab] =
            ["principal", "keytab"].map(|name| options.get(&[&format!("security.kerberos.login.{name}")]));
        let login = principal.zip(keytab).filter(|_| is_secure);
        if let Some((_, keytab)) = login {
            let opened = check_path(keytab, Purpose::Data).and_then(|()| std::fs::File::open(keytab));
            opened.map_err(|cause| format!("cannot read the keytab {keytab}: {cause}"))?;
        }
        // The library would lose the name nodes that follow a space.
        properties.extend(service.as_ref().map(|service| (format!("dfs.ha.namenodes.{service}"), ids)));
        let login = login.map(|(principal, keytab)| (principal.to_owned(), keytab.to_owned()));
        Ok(Self { service, name_nodes, properties, login })
    }
}

pub(super) struct Cluster {
    pub(super) config: ClusterConfig,
    pub(super) client: Client,
    has_answered: AtomicBool,
}

/// Keeps the library from reading the environment's files over those that were chosen.
pub(super) const NO_FOLDER: &str = "/dev/null";

impl Cluster {
    pub(super) fn new(config: ClusterConfig) -> Result<Self, HdfsError> {
        let _entered = reactor::enter();
        let mut client = ClientBuilder::new()
            .with_url(format!("hdfs://{}", config.service.as_ref().unwrap_or(&config.name_nodes[0])))
            .with_config_dir(NO_FOLDER)
            .with_config(config.properties.clone())
            .with_io_runtime(Handle::current());
        if let Some((principal, keytab)) = &config.login {
            client = client.with_kerberos_principal(principal).with_kerberos_keytab(keytab);
        }
        Ok(Self { client: client.build()?, config, has_answered: AtomicBool::new(false) })
    }

    pub(super) fn patience(&self) -> Duration {
        if self.has_answered.load(Ordering::Relaxed) { PATIENCE } else { FIRST_PATIENCE }
    }

    pub(super) async fn limit<T>(
        &self,
        call: impl Future<Output = Result<T, HdfsError>>,
    ) -> Result<T, HdfsError> {
        let patience = self.patience();
        let outcome = tokio::time::timeout(patience, Box::pin(call)).await.unwrap_or_else(|_| {
            let (seconds, name_nodes) = (patience.as_secs(), self.config.name_nodes.join(", "));
            Err(HdfsError::OperationFailed(format!(
                "no answer within {seconds} s from the cluster at {name_nodes}"
            )))
        });
        if matches!(outcome, Ok(_) | Err(HdfsError::FileNotFound(_))) {
            self.has_answered.store(true, Ordering::Relaxed);
        }
        outcome
    }

    pub(super) fn wait<T>(&self, call: impl Future<Output = Result<T, HdfsError>>) -> Result<T, HdfsError> {
        reactor::block_on(self.limit(call))
    }
}
