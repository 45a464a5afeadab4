//! A session: its catalog and settings, and the scripts that run against them.

mod analyze;
#[cfg_attr(not(feature = "batch"), path = "no_batch.rs")]
mod batch;
mod bridge;
mod call;
mod catalogs;
mod completion;
mod copy;
mod define;
mod functions;
mod handle;
mod job;
mod lazy_catalog;
mod library;
mod output;
mod rehearsal;
mod resume;
mod review;
mod runner;
mod script;
mod service;
mod settings;
mod show;
mod state;

use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread;

pub use bridge::TableEnvironment;
pub use completion::{is_keyword, word_start};
use flott_plan::parse::parse_script;
use flott_runtime::log::LogScope;
use flott_runtime::{JobGroup, lock};
use flott_table::connector::Connector;
pub use handle::{Fetched, StatementControl, StatementHandle};
pub use output::{Heading, Output, ResultKind, Rows};
pub use review::{Review, Unchecked};
pub use service::{StoredSession, listing, stop_job};
pub use settings::{
    GATEWAY_MAX_JOBS, GATEWAY_MEMORY_LIMIT, GATEWAY_WAITS_FOR_BOUNDED, RUNTIME_MODE, SYNCHRONOUS,
};

use self::output::Collector;
use self::script::SessionCore;
use crate::{Error, Result};

/// Planning recurses as deep as a statement nests, whatever stack the caller has.
pub const STACK_BYTES: usize = 64 << 20;

/// A catalog and settings, and the statements that run against them.
///
/// ```
/// let mut session = flott_sql::Session::new();
/// session.set("execution.runtime-mode", "batch")?;
/// let result = session.query(
///     "CREATE VIEW sales (city, amount) AS VALUES ('Oslo', 3), ('Lima', 4), ('Oslo', 5);
///      SELECT city, SUM(amount) FROM sales GROUP BY city ORDER BY city",
/// )?;
/// assert_eq!(result.text(), [["Lima", "4"], ["Oslo", "8"]]);
/// # Ok::<(), flott_sql::Error>(())
/// ```
#[derive(Default)]
pub struct Session(Arc<Mutex<SessionCore>>);

/// A clone starts with the same catalog and settings, and shares no later change.
impl Clone for Session {
    fn clone(&self) -> Self {
        Self(Arc::new(Mutex::new(self.core().clone())))
    }
}

impl Session {
    /// A session in streaming mode, with an empty catalog.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a setting the value that it has until a script's `SET`, and again after `RESET`.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let state = &mut self.core().state;
        state.set(key, value)?;
        state.defaults.set(key, value);
        Ok(())
    }

    /// Lets tables name `connector` in their option `'connector'`, and catalogs in `'type'` if it has them.
    ///
    /// It takes the connectors of `flott-kafka` and `flott-iceberg`, and [your own](crate::connector).
    pub fn register_connector(&mut self, name: &str, connector: impl Connector + 'static) {
        self.core().state.connectors.register(name, connector);
    }

    /// Runs a script's statements in order, and returns when all of its jobs have ended.
    ///
    /// The whole script is checked before any of it runs. A bounded `INSERT` ends before the next statement
    /// starts, and an unbounded one runs on beside the rest. The results of `SELECT`, `SHOW`, `DESCRIBE` and
    /// `EXPLAIN` go to `output`; if that reports a closed pipe, the script ends there with no error.
    pub fn execute(&mut self, script: &str, output: &mut dyn Output) -> Result<()> {
        let mut handle = self.submit(script)?;
        handle.write_to(output)?;
        handle.wait()
    }

    /// Starts to run a script as [`Session::execute`] does, and gives a handle at once. Its errors come from that.
    ///
    /// The session stays free for other scripts. Each later call waits until this script first runs a job, gives a
    /// result or ends, and so sees its definitions up to there.
    pub fn submit(&mut self, script: &str) -> Result<StatementHandle> {
        self.submit_in(script, JobGroup::default())
    }

    /// [`Session::submit`], with a group that is watched or hears signals before its first job starts.
    #[doc(hidden)]
    pub fn submit_in(&mut self, script: &str, jobs: JobGroup) -> Result<StatementHandle> {
        let (core, script, (has_turn, started)) =
            (Arc::clone(&self.0), script.to_owned(), mpsc::channel::<()>());
        let log_scope = LogScope::current().without_notices();
        let handle = StatementHandle::start(jobs.clone(), |results| {
            let run = move || {
                let turn = lock(&core);
                drop(has_turn);
                log_scope.run(|| script::run(&core, turn, &script, results, jobs))
            };
            planning_thread().spawn(run).map_err(no_thread)
        })?;
        let _ = started.recv();
        Ok(handle)
    }

    /// Runs a script as [`Session::execute`] does, for its definitions and inserts. Any result is dropped.
    pub fn run(&mut self, script: &str) -> Result<()> {
        self.execute(script, &mut output::Discard)
    }

    /// Runs a script as [`Session::execute`] does, and gives the final rows of its last result.
    pub fn query(&mut self, script: &str) -> Result<Rows> {
        let mut collector = Collector::default();
        self.execute(script, &mut collector)?;
        collector.into_rows().ok_or_else(|| Error::invalid("the script has no statement that gives rows"))
    }

    /// Says how each of a script's jobs would run. Nothing runs, and the session does not change.
    ///
    /// With a checkpoint directory it also says what each would resume from and keep, and fails as a start would.
    pub fn explain(&mut self, script: &str) -> Result<String> {
        with_stack(|| {
            let statements = parse_script(script)?;
            let mut core = self.core();
            let explained = core.state.explain(&statements);
            core.give_warnings();
            let texts = explained?.jobs.into_iter().collect::<Result<Vec<_>>>()?;
            Ok(texts.join("\n"))
        })
    }

    fn core(&self) -> MutexGuard<'_, SessionCore> {
        lock(&self.0)
    }
}

fn planning_thread() -> thread::Builder {
    thread::Builder::new().name("sql".into()).stack_size(STACK_BYTES)
}

fn no_thread(cause: std::io::Error) -> Error {
    Error::failed(format_args!("cannot start a thread: {cause}"))
}

fn with_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let log_scope = LogScope::current();
    thread::scope(|scope| {
        let thread = planning_thread().spawn_scoped(scope, || log_scope.run(work)).map_err(no_thread)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
