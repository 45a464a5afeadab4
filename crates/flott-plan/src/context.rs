//! What planning a statement knows of its session.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;

use flott_runtime::{Input, Settings};
use flott_table::Row;
use flott_table::connector::{Connector, Connectors};

use crate::catalog::{FunctionLoader, InferredTables};
use crate::connect::OpenedSources;
use crate::embed::UserFunctions;
use crate::function;
use crate::statistics::KnownStatistics;
use crate::stored_names::StoredNames;

/// The setting for the memory past which a batch query spills to disk.
pub const BATCH_MEMORY_LIMIT: &str = "flott.batch.memory-limit";

/// The settings, connectors and functions that one statement is planned with, and what planning finds.
pub struct QueryContext {
    /// All have been checked by name; whoever acts on one parses its value.
    pub settings: Settings,
    /// The time zone, and the rest that resolving a call needs.
    pub functions: function::Context,
    /// Whether the statement has batch mode's meaning: only final rows, and no row is late.
    pub batch: bool,
    /// The number of workers over all processes.
    pub parallelism: usize,
    /// The machine of each process.
    pub hosts: Vec<String>,
    /// Those that a table's options can name.
    pub connectors: Connectors,
    /// Whether planning goes on past a table's unknown options, to find what else would be refused.
    pub skips_unknown_options: bool,
    /// Takes the rows of a query, whose sink is no table of the catalog.
    pub result: Option<Box<dyn Connector>>,
    /// Those that a program has added.
    pub user_functions: UserFunctions,
    /// Finds those that scripts have declared.
    pub function_loader: Box<dyn FunctionLoader>,
    /// The rows of the tables that stand for a program's streams, by their names.
    pub streams: BTreeMap<String, Input<Row>>,
    /// What is known of the files that `FROM 'file'` has named.
    pub inferred: InferredTables,
    /// What the checkpoint that the statement resumes from calls its tables and inserts.
    pub stored_names: StoredNames,
    /// The sources that planning has opened so far, for `EXPLAIN`.
    pub opened: OpenedSources,
    /// Those that `ANALYZE TABLE` has left, and those that estimates have asked connectors for.
    pub statistics: RefCell<KnownStatistics>,
    /// What [`QueryContext::warn`] has gathered.
    pub warnings: RefCell<Vec<String>>,
}

impl QueryContext {
    /// Has the session tell the user, once.
    pub fn warn(&self, message: impl Display) {
        self.warnings.borrow_mut().push(message.to_string());
    }
}
