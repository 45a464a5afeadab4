//! The threads, memory and disk that a statement's queries share.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use flott_plan::context::{BATCH_MEMORY_LIMIT, QueryContext};
use flott_runtime::log::LogScope;
use flott_runtime::{Error, Result, keys, lock, machine_memory};
use tokio::runtime::{Handle, Runtime};

use super::error::unwrap;
use super::memory_pool::{EXCHANGE_FILE_BYTES, QueryMemoryPool};

pub(super) struct Resources {
    parallelism: usize,
    memory_limit: usize,
    spill_folders: Option<Vec<PathBuf>>,
    engine: Mutex<Weak<Engine>>,
}

/// Exists while a query runs. Dropping it ends the query's tasks without waiting for them.
pub(super) struct Engine {
    threads: Option<Runtime>,
    pub handle: Handle,
    environment: Arc<RuntimeEnv>,
}

impl Resources {
    pub(super) fn new(context: &QueryContext) -> Result<Self> {
        Ok(Self {
            parallelism: context.parallelism,
            memory_limit: context.settings.size(BATCH_MEMORY_LIMIT)?.unwrap_or_else(|| machine_memory() / 2)
                as usize,
            spill_folders: Some(context.settings.folders(keys::TMP_DIRS))
                .filter(|folders| !folders.is_empty()),
            engine: Mutex::default(),
        })
    }

    pub(super) fn parallelism(&self) -> usize {
        self.parallelism
    }

    /// The bytes that the side of a join may have which a hash table is built of.
    pub(super) fn join_memory(&self) -> usize {
        self.memory_limit / 4
    }

    /// The running engine, or a new one.
    pub(super) fn engine(&self) -> Result<Arc<Engine>> {
        let mut running = lock(&self.engine);
        if let Some(engine) = running.upgrade() {
            return Ok(engine);
        }
        let mode =
            self.spill_folders.clone().map_or(DiskManagerMode::OsTmpDirectory, DiskManagerMode::Directories);
        let mut environment = RuntimeEnvBuilder::new()
            .with_disk_manager_builder(
                DiskManagerBuilder::default().with_mode(mode).with_max_temp_directory_size(u64::MAX),
            )
            .build()
            .map_err(unwrap)?;
        environment.memory_pool =
            Arc::new(QueryMemoryPool::new(self.memory_limit, Arc::clone(&environment.disk_manager)));
        let environment = Arc::new(environment);
        // A pool for computing, as DataFusion wants one. On the reactor its tasks would starve every socket.
        let log_scope = LogScope::current();
        let threads = tokio::runtime::Builder::new_multi_thread()
            .on_thread_start(move || log_scope.adopt_thread())
            .worker_threads(self.parallelism)
            .thread_name("flott-batch")
            .enable_time()
            .build()
            .map_err(|cause| Error::io("cannot start the threads of a batch query", cause))?;
        let engine =
            Arc::new(Engine { handle: threads.handle().clone(), threads: Some(threads), environment });
        *running = Arc::downgrade(&engine);
        Ok(engine)
    }

    /// A session for a query over tables of these sizes in bytes.
    pub(super) fn session(&self, engine: &Engine, mut sizes: Vec<u64>) -> SessionState {
        let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
        let options = config.options_mut();
        // A hash join cannot spill. It holds its smaller side, which is about the second largest table at most.
        sizes.sort_unstable();
        let joins_fit = sizes.iter().nth_back(1).is_none_or(|&size| size < self.join_memory() as u64);
        options.optimizer.prefer_hash_join = joins_fit;
        // One thread builds a table that all share, which spares the other side an exchange. That pays while the
        // build is short beside each thread's part of the largest scan.
        let short = sizes.last().map_or(0, |&largest| largest as usize / 2 / self.parallelism);
        let shared = &mut options.optimizer.hash_join_single_partition_threshold;
        *shared = short.min(self.memory_limit / 16).max(*shared);
        // DataFusion plans a merge join only for several partitions.
        options.execution.target_partitions =
            if joins_fit { self.parallelism } else { self.parallelism.max(2) };
        // Scans are parallel already, and the rows of one split stay in their order, as in Flink.
        options.optimizer.enable_round_robin_repartition = false;
        let reserve = &mut options.execution.sort_spill_reservation_bytes;
        *reserve = (self.memory_limit / 16 / options.execution.target_partitions).min(*reserve);
        // A batch cannot be spilled in part, so each operator's share of the memory must hold several.
        let rows = &mut options.execution.batch_size;
        *rows = (self.memory_limit / options.execution.target_partitions / (16 << 10)).clamp(128, *rows);
        options.execution.max_spill_file_size_bytes = EXCHANGE_FILE_BYTES;
        SessionStateBuilder::new()
            .with_physical_optimizer_rules(super::rules::all())
            .with_config(config)
            .with_runtime_env(Arc::clone(&engine.environment))
            .build()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.threads.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
