//! The statements that need something to keep jobs running: the shell, or the gateway.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CreateTable, NameFilter, PartitionSpec, Path, Property, Query, Written};

/// A statement about jobs.
#[derive(Clone, Debug)]
pub enum JobStatement {
    /// `SHOW JOBS`.
    Show,
    /// `DESCRIBE JOB`, with the id.
    Describe(String),
    /// `STOP JOB`.
    Stop {
        /// The job's id, or the start of it.
        id: String,
        /// Whether it says `WITH SAVEPOINT`.
        savepoint: bool,
        /// Whether it says `WITH DRAIN`.
        drain: bool,
    },
}

/// A statement about materialized tables.
#[derive(Clone, Debug)]
pub enum MaterializedStatement {
    /// `CREATE [OR ALTER]`.
    Create(Box<CreateMaterializedTable>),
    /// `ALTER`.
    Alter(Path, MaterializedChange),
    /// `DROP`.
    Drop {
        /// Which table.
        name: Path,
        /// Whether it says `IF EXISTS`.
        if_exists: bool,
    },
    /// `SHOW MATERIALIZED TABLES`, with what follows `FROM` and `LIKE`.
    Show(Option<Path>, Option<NameFilter>),
    /// `SHOW CREATE`.
    ShowCreate(Path),
}

/// `CREATE MATERIALIZED TABLE`.
#[derive(Clone, Debug)]
pub struct CreateMaterializedTable {
    /// The table that keeps the rows. Its text is what follows the name.
    pub table: Written<CreateTable>,
    /// Whether it says `OR ALTER`.
    pub or_alter: bool,
    /// Its `FRESHNESS`.
    pub freshness: Option<Duration>,
    /// Its `REFRESH_MODE`.
    pub mode: Option<RefreshMode>,
    /// What follows `AS`.
    pub query: Written<Query>,
}

/// How a materialized table is kept up to date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RefreshMode {
    /// By a streaming job.
    Continuous,
    /// By batch jobs on a schedule.
    Full,
}

/// What `ALTER MATERIALIZED TABLE` does.
#[derive(Clone, Debug)]
pub enum MaterializedChange {
    /// `SUSPEND`.
    Suspend,
    /// `RESUME`, with options for the sink.
    Resume(Vec<Property>),
    /// `REFRESH`, of the whole table if no partition is named.
    Refresh(PartitionSpec),
    /// `AS`.
    Redefine(Box<Written<Query>>),
}
