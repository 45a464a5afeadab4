//! Users' functions in Java and Python, which run in child processes.
//!
//! This crate is internal to flott, and may change in any release.
//!
//! A script has one [`FunctionHosts`], and each statement takes a [`StatementFunctions`] from it, which the binder asks for
//! the functions that it meets. Only then is a *host* started: the program in `java/` or `python/`, which is built into
//! flott as source. A host says what a function takes and gives, and then evaluates it for a batch at a time.
//!
//! A thread that calls a function borrows its subtask's connection from the statement's pool, and waits for the answer, as it
//! would for a function of its own. So a call may stand wherever an expression may, in both modes. A connection is a thread of
//! the one JVM, or a Python process, and has an instance of a function for each operator that calls it. Hosts keep no state:
//! accumulators are flott's, and travel with the rows. `protocol.rs` has the messages.

mod aggregate;
mod child;
mod columns;
mod connection;
mod function;
mod host;
mod java;
mod loader;
mod protocol;
mod python;
mod sources;

pub use flott_files::class_path::FLINK_HOME;
pub use loader::{FunctionHosts, StatementFunctions, check_jar};

/// The setting for how long a function may take over one row before its process is killed.
pub const TIMEOUT: &str = "flott.function.timeout";
