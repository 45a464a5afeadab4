//! The settings that the runtime acts on.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::restart::RestartStrategy;
use crate::{Clock, Error, KeyGroups, Result, Settings, Storage};

/// The names of the runtime's settings. Flags such as `-p` and `--fresh` set these.
pub mod keys {
    /// `-p`: the number of workers over all processes.
    pub const PARALLELISM: &str = "parallelism.default";
    /// The job's name, and so the name of its folder of checkpoints.
    pub const NAME: &str = "pipeline.name";
    /// The number of key groups.
    pub const MAX_PARALLELISM: &str = "pipeline.max-parallelism";
    /// How often to take a checkpoint.
    pub const CHECKPOINT_INTERVAL: &str = "execution.checkpointing.interval";
    /// Where checkpoints are kept.
    pub const CHECKPOINT_DIR: &str = "execution.checkpointing.dir";
    /// The least time from the end of a checkpoint to the start of the next.
    pub const CHECKPOINT_MIN_PAUSE: &str = "execution.checkpointing.min-pause";
    /// After how long a checkpoint counts as failed.
    pub const CHECKPOINT_TIMEOUT: &str = "execution.checkpointing.timeout";
    /// How many checkpoints are kept.
    pub const CHECKPOINTS_RETAINED: &str = "execution.checkpointing.num-retained";
    /// How many checkpoints may fail in a row.
    pub const TOLERABLE_FAILED_CHECKPOINTS: &str = "execution.checkpointing.tolerable-failed-checkpoints";
    /// Where savepoints go.
    pub const SAVEPOINT_DIR: &str = "execution.checkpointing.savepoint-dir";
    /// `-s`: the checkpoint to start from.
    pub const RESTORE_PATH: &str = "execution.state-recovery.path";
    /// Whether state that matches no operator is dropped.
    pub const IGNORE_UNCLAIMED_STATE: &str = "execution.state-recovery.ignore-unclaimed-state";
    /// `--rewind`: whether `-s` counts although the job has a newer checkpoint.
    pub const REWIND: &str = "flott.resume.rewind";
    /// Whether a job resumes into a sink that lacks its earlier output.
    pub const ALLOW_NEW_OUTPUT: &str = "flott.resume.allow-new-output";
    /// `--fresh`: whether to start over.
    pub const FRESH: &str = "flott.fresh";
    /// `--hosts`: every process's `host:port`, with commas between.
    pub const HOSTS: &str = "flott.cluster.hosts";
    /// `--process`: this process's place in the hosts, from 0.
    pub const PROCESS: &str = "flott.cluster.process";
    /// Whether a process waits for others that run another version of the job to be replaced.
    pub const ROLLING_UPDATE: &str = "flott.cluster.rolling-update";
    /// The job's id, in place of a random one.
    pub const JOB_ID: &str = "$internal.pipeline.job-id";
    /// How long the process may take to end after Ctrl-C or SIGTERM.
    pub const GRACE_PERIOD: &str = "flott.stop.grace-period";
    /// Whether Ctrl-C and SIGTERM fire all windows and finish the job.
    pub const DRAIN_ON_STOP: &str = "flott.stop.drain";
    /// Stops with a checkpoint once an instance of a source has emitted this many records.
    pub const STOP_AFTER_RECORDS: &str = "flott.stop.after-records";
    /// The memory that state may hold in one process. The rest goes to disk.
    pub const STATE_MEMORY_LIMIT: &str = "flott.state.memory-limit";
    /// The folders for what does not fit in memory.
    pub const TMP_DIRS: &str = "io.tmp.dirs";
    /// Whether checkpoints share the files that have not changed.
    pub const INCREMENTAL: &str = "execution.checkpointing.incremental";
    /// How long event time may stand still while rows arrive before the user is warned.
    pub const STALL_WARNING: &str = "flott.watermark.warn-after";
    /// How long a running job may look for new splits before that counts as a failure.
    pub const DISCOVERY_TIMEOUT: &str = "flott.source.discovery-timeout";
    /// How long rows for another process may wait for more.
    pub const BUFFER_TIMEOUT: &str = "execution.buffer-timeout.interval";

    /// All of the above.
    pub const ALL: [&str; 28] = [
        PARALLELISM,
        NAME,
        MAX_PARALLELISM,
        CHECKPOINT_INTERVAL,
        CHECKPOINT_DIR,
        CHECKPOINT_MIN_PAUSE,
        CHECKPOINT_TIMEOUT,
        CHECKPOINTS_RETAINED,
        TOLERABLE_FAILED_CHECKPOINTS,
        SAVEPOINT_DIR,
        RESTORE_PATH,
        IGNORE_UNCLAIMED_STATE,
        REWIND,
        ALLOW_NEW_OUTPUT,
        FRESH,
        HOSTS,
        PROCESS,
        ROLLING_UPDATE,
        JOB_ID,
        GRACE_PERIOD,
        DRAIN_ON_STOP,
        STOP_AFTER_RECORDS,
        STATE_MEMORY_LIMIT,
        TMP_DIRS,
        INCREMENTAL,
        STALL_WARNING,
        DISCOVERY_TIMEOUT,
        BUFFER_TIMEOUT,
    ];
}

/// Names from Flink 1, which Flink 2 still reads, each with today's.
const FORMER_NAMES: [(&str, &str); 8] = [
    ("execution.buffer-timeout", keys::BUFFER_TIMEOUT),
    ("state.backend.incremental", keys::INCREMENTAL),
    ("taskmanager.tmp.dirs", keys::TMP_DIRS),
    ("state.checkpoints.dir", keys::CHECKPOINT_DIR),
    ("state.savepoints.dir", keys::SAVEPOINT_DIR),
    ("state.checkpoints.num-retained", keys::CHECKPOINTS_RETAINED),
    ("execution.savepoint.path", keys::RESTORE_PATH),
    ("execution.savepoint.ignore-unclaimed-state", keys::IGNORE_UNCLAIMED_STATE),
];

/// More threads than this are a slip of the finger.
pub(crate) const MAX_WORKERS: usize = 1024;

/// How to run one job.
#[derive(Clone)]
pub struct JobOptions {
    /// Tells apart the jobs of one script. Each keeps its checkpoints in `DIR/<name>/<part>`.
    pub part: Option<String>,
    /// The source of processing time.
    pub clock: Clock,
    /// Serves checkpoint locations that are not local paths, such as `s3://…`.
    pub remote_storage: Option<Arc<dyn Storage>>,
    pub(crate) name: String,
    pub(crate) id: Option<String>,
    pub(crate) parallelism: usize,
    pub(crate) key_groups: Option<u32>,
    pub(crate) checkpoints: CheckpointOptions,
    pub(crate) restart: RestartStrategy,
    pub(crate) restore_path: Option<String>,
    pub(crate) rewind: bool,
    pub(crate) allow_new_output: bool,
    pub(crate) fresh: bool,
    pub(crate) ignore_unclaimed_state: bool,
    pub(crate) cluster: Option<ClusterOptions>,
    pub(crate) drain_on_stop: bool,
    pub(crate) grace_period: Option<Duration>,
    pub(crate) stop_after_records: Option<u64>,
    pub(crate) state_memory_limit: u64,
    pub(crate) tmp_dirs: Vec<PathBuf>,
    pub(crate) stall_warning: Option<Duration>,
    pub(crate) discovery_timeout: Duration,
    pub(crate) buffer_timeout: Duration,
    /// All settings, with secrets masked.
    pub(crate) shown: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub(crate) struct CheckpointOptions {
    pub(crate) interval: Option<Duration>,
    pub(crate) dir: Option<String>,
    pub(crate) savepoint_dir: Option<String>,
    pub(crate) min_pause: Duration,
    pub(crate) timeout: Duration,
    pub(crate) retained: usize,
    pub(crate) tolerable_failures: u64,
    pub(crate) is_incremental: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ClusterOptions {
    pub(crate) hosts: Vec<String>,
    pub(crate) process: usize,
    pub(crate) has_rolling_updates: bool,
}

impl JobOptions {
    /// Reads and checks the runtime's settings, and passes over all others.
    pub fn from_settings(default_name: &str, settings: &Settings) -> Result<Self> {
        let mut settings = settings.clone();
        for (former, key) in FORMER_NAMES {
            if let (None, Some(value)) = (settings.get(key), settings.get(former).map(str::to_owned)) {
                settings.set(key, value);
            }
        }
        let cluster = ClusterOptions::from_settings(&settings)?;
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let processes = cluster.as_ref().map_or(1, |cluster| cluster.hosts.len());
        let options = Self {
            part: None,
            clock: Clock::default(),
            remote_storage: None,
            name: settings.get(keys::NAME).unwrap_or(default_name).to_owned(),
            id: settings.parsed(keys::JOB_ID, "32 hexadecimal digits", |id| {
                (id.len() == 32 && id.bytes().all(|digit| digit.is_ascii_hexdigit()))
                    .then(|| id.to_lowercase())
            })?,
            parallelism: count_up_to(&settings, keys::PARALLELISM, MAX_WORKERS)?
                .unwrap_or_else(|| cores() * processes),
            key_groups: count_up_to(&settings, keys::MAX_PARALLELISM, KeyGroups::MAX as usize)?
                .map(|n| n as u32),
            checkpoints: CheckpointOptions {
                interval: settings
                    .duration(keys::CHECKPOINT_INTERVAL)?
                    .filter(|interval| !interval.is_zero()),
                dir: location(&settings, keys::CHECKPOINT_DIR)?,
                savepoint_dir: location(&settings, keys::SAVEPOINT_DIR)?,
                min_pause: settings.duration(keys::CHECKPOINT_MIN_PAUSE)?.unwrap_or_default(),
                timeout: settings.duration(keys::CHECKPOINT_TIMEOUT)?.unwrap_or(Duration::from_secs(600)),
                retained: count_up_to(&settings, keys::CHECKPOINTS_RETAINED, i32::MAX as usize)?.unwrap_or(2),
                tolerable_failures: settings.number(keys::TOLERABLE_FAILED_CHECKPOINTS)?.unwrap_or(0),
                is_incremental: settings.flag(keys::INCREMENTAL)?.unwrap_or(true),
            },
            restart: RestartStrategy::from_settings(&settings)?,
            restore_path: location(&settings, keys::RESTORE_PATH)?,
            rewind: settings.flag(keys::REWIND)?.unwrap_or(false),
            allow_new_output: settings.flag(keys::ALLOW_NEW_OUTPUT)?.unwrap_or(false),
            fresh: settings.flag(keys::FRESH)?.unwrap_or(false),
            ignore_unclaimed_state: settings.flag(keys::IGNORE_UNCLAIMED_STATE)?.unwrap_or(false),
            cluster,
            drain_on_stop: settings.flag(keys::DRAIN_ON_STOP)?.unwrap_or(false),
            grace_period: settings.duration(keys::GRACE_PERIOD)?,
            stop_after_records: settings.number(keys::STOP_AFTER_RECORDS)?,
            state_memory_limit: settings
                .size(keys::STATE_MEMORY_LIMIT)?
                .unwrap_or_else(|| flott_state::machine_memory() / 5 * 2),
            tmp_dirs: settings.folders(keys::TMP_DIRS),
            stall_warning: Some(settings.duration(keys::STALL_WARNING)?.unwrap_or(Duration::from_secs(10)))
                .filter(|patience| !patience.is_zero()),
            discovery_timeout: match settings.duration(keys::DISCOVERY_TIMEOUT)? {
                Some(Duration::ZERO) => Duration::MAX,
                given => given.unwrap_or(Duration::from_secs(600)),
            },
            buffer_timeout: match settings.get(keys::BUFFER_TIMEOUT) {
                // Flink's word for no timeout: rows wait for a full buffer or a barrier.
                Some(given) if matches!(given.trim(), "-1" | "-1ms" | "-1 ms") => {
                    Duration::from_hours(24 * 365)
                }
                _ => settings.duration(keys::BUFFER_TIMEOUT)?.unwrap_or_default(),
            },
            shown: settings.iter().map(|(key, value)| (key.to_owned(), crate::masked(key, value))).collect(),
        };
        if options.fresh && options.restore_path.is_some() {
            return Err(Error::invalid(
                "--fresh starts over and -s starts from a checkpoint: give one of them",
            ));
        }
        Ok(options)
    }

    /// Whether [`JobOptions::from_settings`] acts on this key.
    pub fn reads(key: &str) -> bool {
        keys::ALL.contains(&key)
            || FORMER_NAMES.iter().any(|(former, _)| *former == key)
            || key.split('.').next() == Some("restart-strategy")
    }

    /// Today's name for a key that may be from Flink 1.
    pub fn current_name(key: &str) -> &str {
        FORMER_NAMES.iter().find(|(former, _)| *former == key).map_or(key, |(_, current)| current)
    }

    /// The job's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The parallelism of operators that have none of their own.
    pub fn parallelism(&self) -> usize {
        self.parallelism
    }

    /// Whether the job has a checkpoint directory.
    pub fn is_resumable(&self) -> bool {
        self.checkpoints.dir.is_some()
    }

    /// The checkpoint directory, as it was given.
    pub fn checkpoint_dir(&self) -> Option<&str> {
        self.checkpoints.dir.as_deref()
    }

    /// The savepoint directory, if one was given.
    pub fn savepoint_dir(&self) -> Option<&str> {
        self.checkpoints.savepoint_dir.as_deref()
    }

    /// Whether the job was told to start over.
    pub fn is_fresh(&self) -> bool {
        self.fresh
    }

    /// Whether it goes back to its [`restore_path`](Self::restore_path), however far it has come.
    pub fn rewinds(&self) -> bool {
        self.rewind
    }

    /// The checkpoint that the job was told to start from.
    pub fn restore_path(&self) -> Option<&str> {
        self.restore_path.as_deref()
    }

    /// How many processes run the job.
    pub fn processes(&self) -> usize {
        self.cluster.as_ref().map_or(1, |cluster| cluster.hosts.len())
    }

    /// The name of each one's machine.
    pub fn hosts(&self) -> Vec<String> {
        let name_of = |address: &String| address.rsplit_once(':').map_or("", |(name, _)| name).to_owned();
        match &self.cluster {
            Some(cluster) => cluster.hosts.iter().map(name_of).collect(),
            None => vec![rustix::system::uname().nodename().to_string_lossy().into_owned()],
        }
    }

    /// Which of them this is, from 0.
    pub fn process(&self) -> usize {
        self.cluster.as_ref().map_or(0, |cluster| cluster.process)
    }

    pub(crate) fn storage(&self, location: &str) -> Result<&dyn Storage> {
        crate::storage::storage_for(location, self.remote_storage.as_deref())
    }

    /// The job as messages name it.
    pub(crate) fn title(&self) -> String {
        match &self.part {
            Some(part) => format!("job '{}' ({part})", self.name),
            None => format!("job '{}'", self.name),
        }
    }
}

impl CheckpointOptions {
    /// Where savepoints go unless another place is asked for.
    pub(crate) fn savepoint_folder(&self) -> Option<String> {
        let beside_checkpoints = || self.dir.as_ref().map(|dir| crate::storage::join(dir, "savepoints"));
        self.savepoint_dir.clone().or_else(beside_checkpoints)
    }
}

impl ClusterOptions {
    fn from_settings(settings: &Settings) -> Result<Option<Self>> {
        let (hosts, process) = match (settings.get(keys::HOSTS), settings.number::<usize>(keys::PROCESS)?) {
            (None, None) => return Ok(None),
            (Some(hosts), Some(process)) => (hosts, process),
            _ => return Err(Error::invalid("--hosts and --process go together")),
        };
        let hosts: Vec<_> = hosts.split(',').map(|host| host.trim().to_owned()).collect();
        for (index, host) in hosts.iter().enumerate() {
            if !host
                .rsplit_once(':')
                .is_some_and(|(name, port)| !name.is_empty() && port.parse::<u16>().is_ok())
            {
                return Err(Error::invalid(format_args!("each of --hosts must be HOST:PORT, not '{host}'")));
            }
            if hosts[..index].contains(host) {
                return Err(Error::invalid(format_args!("--hosts names '{host}' twice")));
            }
        }
        if process >= hosts.len() {
            let last = hosts.len() - 1;
            return Err(Error::invalid(format_args!("--process must be from 0 to {last}, not {process}")));
        }
        let has_rolling_updates = settings.flag(keys::ROLLING_UPDATE)?.unwrap_or(false);
        Ok((hosts.len() > 1).then_some(Self { hosts, process, has_rolling_updates }))
    }
}

fn count_up_to(settings: &Settings, key: &str, most: usize) -> Result<Option<usize>> {
    settings.parsed(key, format!("a number from 1 to {most}"), |text| {
        text.parse().ok().filter(|n| (1..=most).contains(n))
    })
}

fn location(settings: &Settings, key: &str) -> Result<Option<String>> {
    settings.parsed(key, "a path or URL", |text| (!text.is_empty()).then(|| text.to_owned()))
}
