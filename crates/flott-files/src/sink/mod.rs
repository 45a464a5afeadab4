//! The rolling file sink.
//!
//! A writer fills hidden drafts in the sink's folder, and closes each by size, by age, and at every
//! checkpoint. A commit renames the closed drafts into their buckets, and may first merge them.

mod claim;
mod compact;
mod overwrite;
mod restore;
mod writer;

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flott_runtime::{
    Commit, EarlierOutput, Endpoint, Error, Record, RestoredCommit, Result, Sink, SinkIdentity, Task, lock,
    log,
};
use serde::{Deserialize, Serialize};

use self::claim::Claim;
pub use self::compact::Compaction;
pub use self::writer::RollingWriter;
use crate::{FileSystem, InputFile, Location, OutputFile};

/// Says which files records go to, and what their bytes are.
pub trait PartFormat: Send + Sync + 'static {
    /// What is written.
    type Record: Record;
    /// Encodes one file.
    type Encoder: Encoder<Self::Record>;

    /// Makes the encoder for a new file.
    fn encoder(&self) -> Result<Self::Encoder>;

    /// Passes `record`, or its parts, to `write` with their buckets. A bucket is a folder's path below
    /// the sink's folder, and by default that folder itself.
    fn route(
        &self,
        record: &Self::Record,
        _timestamp: i64,
        mut write: impl FnMut(&str, &Self::Record) -> Result<()>,
    ) -> Result<()> {
        write("", record)
    }

    /// How a commit merges the files of each bucket, if it does. The format must then implement `merge`.
    fn compaction(&self) -> Option<Compaction> {
        None
    }

    /// Writes one file with the records of `files`, in order.
    fn merge(&self, _files: &[InputFile], _out: &mut dyn OutputFile) -> Result<()> {
        Err(Error::internal("this format cannot merge files"))
    }
}

/// Turns records into the bytes of one file.
pub trait Encoder<T>: Sized + 'static {
    /// Appends to `out` the bytes that are ready.
    fn encode(&mut self, record: &T, out: &mut Vec<u8>) -> Result<()>;

    /// About how many bytes it has held back.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Appends the rest of the file.
    fn finish(self, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

/// When a file is closed between checkpoints, and what it is called.
#[derive(Clone, Debug)]
pub struct RollingOptions {
    /// It is closed by the record that takes it to this size.
    pub max_part_bytes: u64,
    /// It is closed at this age.
    pub rollover_interval: Duration,
    /// It is closed after this long without a record.
    pub inactivity_interval: Duration,
    /// The start of its name.
    pub prefix: String,
    /// The end of its name, such as `.csv`.
    pub suffix: String,
}

/// The defaults of Flink's `DefaultRollingPolicy`.
impl Default for RollingOptions {
    fn default() -> Self {
        Self {
            max_part_bytes: 128 << 20,
            rollover_interval: Duration::from_secs(60),
            inactivity_interval: Duration::from_secs(60),
            prefix: "part".to_owned(),
            suffix: String::new(),
        }
    }
}

/// A file that is closed and durable, but still hidden.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingFile {
    folder: Location,
    draft: String,
    bucket: String,
    name: String,
}

impl PendingFile {
    /// The path of its bucket below the sink's folder.
    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    /// Where a commit puts it, unless the sink compacts.
    pub fn target(&self) -> Location {
        self.folder.join(&self.bucket).join(&self.name)
    }
}

/// A sink that writes each record exactly once into files that appear whole when they are committed.
pub struct RollingSink<F> {
    shared: Arc<SharedSink<F>>,
    /// Whether the commit that a restore repeats is over.
    started: AtomicBool,
    claim: Mutex<Option<Claim>>,
    /// The time in the names of the last compacted files.
    compacted_at: AtomicI64,
}

struct SharedSink<F> {
    file_system: FileSystem,
    folder: Location,
    format: F,
    options: RollingOptions,
}

impl<F: PartFormat> RollingSink<F> {
    /// A sink that adds files to `folder`.
    pub fn new(file_system: FileSystem, folder: Location, format: F, options: RollingOptions) -> Self {
        let shared = Arc::new(SharedSink { file_system, folder, format, options });
        Self {
            shared,
            started: AtomicBool::new(false),
            claim: Mutex::new(None),
            compacted_at: AtomicI64::new(0),
        }
    }

    /// A restored file may have moved with its folder to where the sink writes now.
    fn found(&self, file: &PendingFile) -> Result<PendingFile> {
        let SharedSink { file_system, folder, .. } = &*self.shared;
        if file.folder != *folder {
            let moved = PendingFile { folder: folder.clone(), ..file.clone() };
            if file_system
                .status(&folder.join(&file.draft))?
                .or(file_system.status(&moved.target())?)
                .is_some()
            {
                return Ok(moved);
            }
        }
        match &file.folder {
            Location::Local(path) if !path.exists() => Err(Error::invalid(format_args!(
                "the folder {}, which holds rows that may not have been committed, is not there. If its path is \
                 relative, run the job from where it ran before; if it was removed on purpose, create it again",
                file.folder
            ))),
            _ => Ok(file.clone()),
        }
    }

    fn publish(&self, file: &PendingFile) -> Result<()> {
        let file = &self.found(file)?;
        let (draft, target) = (file.folder.join(&file.draft), file.target());
        let store = self.shared.file_system.store(&draft)?;
        store.create_folder(&file.folder.join(&file.bucket))?;
        match store.publish(&draft, &target) {
            Err(crate::Error::NotFound(_)) if store.status(&target)?.is_some() => Ok(()),
            Err(crate::Error::NotFound(_)) if !self.started.load(Ordering::Relaxed) => {
                log::warn(format_args!("{target} is gone; taking it that it was moved after its commit"));
                Ok(())
            }
            Err(crate::Error::NotFound(_)) => {
                Err(Error::io(format_args!("cannot commit {target}"), format!("{draft} has been removed")))
            }
            renamed => Ok(renamed?),
        }
    }
}

impl<F: PartFormat> Sink for RollingSink<F> {
    type Record = F::Record;
    type Pending = PendingFile;
    type Memory = ();
    type Writer = RollingWriter<F>;

    fn writer(&self, identity: &SinkIdentity, task: &Task) -> Result<RollingWriter<F>> {
        let SharedSink { file_system, folder, .. } = &*self.shared;
        file_system.store(folder)?.create_folder(folder)?;
        if self.shared.format.compaction().is_some() && !folder.is_remote() {
            self.shared.check_can_plan(&identity.owner)?;
        }
        if !identity.resumable {
            let mut claim = lock(&self.claim);
            if claim.is_none() {
                *claim = Claim::stake(folder, &identity.owner);
            }
        }
        Ok(RollingWriter::new(Arc::clone(&self.shared), &identity.owner, task))
    }

    fn commits_piecemeal(&self) -> bool {
        true
    }

    fn commit(&self, (): &mut (), commit: Commit<'_, PendingFile>) -> Result<()> {
        let (compacted, plain): (Vec<_>, _) =
            commit.pending.into_iter().partition(PendingFile::is_to_be_compacted);
        concurrently(plain, |file| self.publish(&file))?;
        self.compact(&compacted)?;
        if commit.end_of_input {
            lock(&self.claim).take();
        }
        Ok(())
    }

    fn endpoint(&self) -> Result<Endpoint> {
        Ok(self.shared.endpoint())
    }

    fn find_output(&self, (): &(), restored: &RestoredCommit<'_, PendingFile>) -> Result<EarlierOutput> {
        self.shared.find_output(restored)
    }

    fn discard_uncommitted(&self, identity: &SinkIdentity) -> Result<()> {
        self.started.store(true, Ordering::Relaxed);
        lock(&self.claim).take();
        let SharedSink { file_system, folder, .. } = &*self.shared;
        file_system.complete_overwrite(folder)?;
        let store = file_system.store(folder)?;
        let abandoned: Vec<_> =
            store.names(folder)?.iter().filter_map(|n| Claim::abandoned(folder, n)).collect();
        let owners = abandoned.iter().map(Claim::owner).chain([identity.owner.as_str()]);
        let endings: Vec<_> = owners.map(draft_ending).collect();
        let mut drafts = store.names(folder)?;
        drafts.retain(|name| name.starts_with('.') && endings.iter().any(|ending| name.ends_with(ending)));
        concurrently(drafts, |name| Ok(store.delete(&folder.join(&name))?))
    }
}

fn draft_ending(owner: &str) -> String {
    format!(".inprogress.{owner}")
}

/// Does `work` for every item, several at a time, since each mostly waits for a disk or a server.
fn concurrently<T: Send, E: Send>(items: Vec<T>, work: impl Fn(T) -> Result<(), E> + Sync) -> Result<(), E> {
    const THREADS: usize = 8;
    let helpers = items.len().min(THREADS).saturating_sub(1);
    let items = Mutex::new(items.into_iter());
    let next = || lock(&items).next();
    let log_scope = log::LogScope::current();
    let drain = || log_scope.run(|| std::iter::from_fn(next).try_for_each(&work));
    std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(drain)).collect();
        let outcomes = helpers.into_iter().map(|helper| helper.join());
        outcomes
            .fold(drain(), |all, one| all.and(one.unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
    })
}
