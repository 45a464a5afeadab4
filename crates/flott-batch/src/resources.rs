//! The threads, memory and disk that a statement's queries share in one process.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::prelude::SessionConfig;
use flott_plan::context::{BATCH_MEMORY_LIMIT, QueryContext};
use flott_runtime::log::LogScope;
use flott_runtime::{Error, Result, keys, machine_memory};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::{Handle, Runtime};

use super::cluster::Topology;
use super::error::unwrap;
use super::memory_pool::QueryMemoryPool;
use super::spool::{Budget, Spool};

pub(super) struct Resources {
    pub topology: Topology,
    /// The machine of each process.
    pub hosts: Vec<String>,
    memory_limit: usize,
    spill_folders: Vec<PathBuf>,
}

/// Exists while a statement runs. Dropping it ends its tasks without waiting for them.
pub(super) struct Engine {
    threads: Option<Runtime>,
    pub handle: Handle,
    pub session: SessionState,
    pub memory: Arc<Memory>,
}

/// What our own operators take of the limit. They find it in their session's configuration.
pub(super) struct Memory {
    /// For what can spill: the tables of joins, shared results, and rows that wait in an exchange.
    pub spool: Spool,
    /// For the partitions of windows and patterns, which cannot.
    pub partitions: Arc<Budget>,
    /// What a join that has spilled may hold on each thread, however much others hold.
    pub least_for_join: usize,
    /// For an operator of DataFusion whose memory is claimed for it.
    pub unlimited: Arc<TaskContext>,
}

impl Memory {
    pub(super) fn of(context: &TaskContext) -> datafusion::error::Result<Arc<Self>> {
        let lacking = || super::error::wrap(Error::internal("an operator runs outside its session"));
        context.session_config().get_extension().ok_or_else(lacking)
    }
}

impl Resources {
    pub(super) fn new(context: &QueryContext) -> Result<Self> {
        Ok(Self {
            topology: Topology::of(context),
            hosts: context.hosts.clone(),
            memory_limit: context.settings.size(BATCH_MEMORY_LIMIT)?.unwrap_or_else(|| machine_memory() / 2)
                as usize,
            spill_folders: context.settings.folders(keys::TMP_DIRS),
        })
    }

    pub(super) fn engine(&self, process: usize) -> Result<Engine> {
        // Each run of a sort is an open file. If this is refused, the present limit stands.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
        let mode = match self.spill_folders.is_empty() {
            true => DiskManagerMode::OsTmpDirectory,
            false => DiskManagerMode::Directories(self.spill_folders.clone()),
        };
        let workers = self.topology.workers_of(process);
        let environment = RuntimeEnvBuilder::new()
            .with_disk_manager_builder(
                DiskManagerBuilder::default().with_mode(mode).with_max_temp_directory_size(u64::MAX),
            )
            .with_memory_pool(Arc::new(QueryMemoryPool::new(self.memory_limit, workers)))
            .build_arc()
            .map_err(unwrap)?;
        let config = self.config(workers);
        let budget = |name| {
            Budget::new(self.memory_limit / 2, MemoryConsumer::new(name).register(&environment.memory_pool))
        };
        let memory = Arc::new(Memory {
            spool: Spool::new(budget("Spool"), Arc::clone(&environment.disk_manager)),
            partitions: budget("Partitions"),
            least_for_join: self.memory_limit / 8 / workers,
            unlimited: Arc::new(TaskContext::default().with_session_config(config.clone())),
        });
        let session = SessionStateBuilder::new()
            .with_physical_optimizer_rules(super::rules::all())
            .with_config(config.with_extension(Arc::clone(&memory)))
            .with_runtime_env(environment)
            .build();
        // A pool for computing, as DataFusion wants one. On the reactor its tasks would starve every socket.
        let log_scope = LogScope::current();
        let threads = tokio::runtime::Builder::new_multi_thread()
            .on_thread_start(move || log_scope.adopt_thread())
            .worker_threads(workers)
            .thread_name("flott-batch")
            .enable_time()
            .build()
            .map_err(|cause| Error::io("cannot start the threads of a batch query", cause))?;
        Ok(Engine { handle: threads.handle().clone(), threads: Some(threads), session, memory })
    }

    /// The shape of a plan must not depend on the memory, which may differ among processes.
    fn config(&self, workers: usize) -> SessionConfig {
        let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
        let options = config.options_mut();
        options.execution.target_partitions = self.topology.workers;
        // Scans are parallel already, and the rows of one split stay in their order, as in Flink.
        options.optimizer.enable_round_robin_repartition = false;
        // The two inputs of a join must be spread by the same keys, and DataFusion knows that only of its own joins.
        options.optimizer.subset_repartition_threshold = usize::MAX;
        // An array by integer key beats a hash table for as long as it stays in the cache.
        options.execution.perfect_hash_join_small_build_threshold = (self.memory_limit >> 10).min(1 << 19);
        let reserve = &mut options.execution.sort_spill_reservation_bytes;
        *reserve = (self.memory_limit / 16 / workers).min(*reserve);
        // A batch cannot be spilled in part, so each operator's share of the memory must hold several.
        let rows = &mut options.execution.batch_size;
        *rows = (self.memory_limit / workers / (16 << 10)).clamp(128, *rows);
        config
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.threads.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
