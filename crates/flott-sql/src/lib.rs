//! Flink SQL, without a JVM.
//!
//! A [`Session`] holds a catalog and settings, and runs scripts against them. [`Session::query`] gives a
//! query's final [`Rows`]; [`Session::execute`] hands each result to an [`Output`] as it comes;
//! [`Session::submit`] gives a [`StatementHandle`] to pull results from. An [`Error`] knows its line and column.
//!
//! ```
//! let rows = flott_sql::Session::new().query(
//!     "CREATE TABLE numbers (n INT) WITH (
//!        'connector' = 'datagen',
//!        'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '100'
//!      );
//!      SELECT COUNT(*), SUM(n) FROM numbers WHERE MOD(n, 2) = 0",
//! )?;
//! assert_eq!(rows.text(), [["50", "2550"]]);
//! # Ok::<(), flott_sql::Error>(())
//! ```
//!
//! A program can add a [`ScalarFunction`], a [`TableFunction`], an [`AggregateFunction`] or a [`connector`] to a
//! session, and a [`TableEnvironment`] turns tables into `DataStream`s and back.
//!
//! A statement is parsed, bound to Flink's types as a plan, and optimised. Streaming mode lowers the plan to
//! operators on flott's runtime, and batch mode to DataFusion's.

mod session;

pub use arrow;
pub use flott_plan::embed::{AggregateFunction, ScalarFunction, TableFunction};
#[doc(hidden)]
pub use flott_plan::parse::MAX_NESTING;
#[doc(hidden)]
pub use flott_plan::script;
pub use flott_plan::{Error, ErrorKind, Place, Result};
pub use flott_runtime::BoxError;
#[doc(hidden)]
pub use flott_stream::CheckpointConnector;
pub use flott_table::{ChangeBatch, Row, RowKind};
pub use session::{
    Fetched, Heading, Output, ResultKind, Review, Rows, Session, StatementControl, StatementHandle,
    TableEnvironment, Unchecked,
};

/// For the shell and the gateway.
#[doc(hidden)]
pub mod service {
    pub use flott_plan::connect::expanded_setting;
    pub use flott_plan::parse::{ast, parse_script};

    pub use crate::session::{
        GATEWAY_MAX_JOBS, GATEWAY_MEMORY_LIMIT, GATEWAY_WAITS_FOR_BOUNDED, RUNTIME_MODE, STACK_BYTES,
        SYNCHRONOUS, StoredSession, is_keyword, listing, stop_job, word_start,
    };
}

#[doc = include_str!("../../../docs/own-connector.md")]
pub mod connector {
    pub use flott_runtime::{Error, Result, Settings};
    pub use flott_table::TableOptions;
    pub use flott_table::connector::{
        ChangelogMode, Connector, SimpleSink, SimpleSource, TableDefinition, TableSink, TableSource,
    };
}

/// Flink's types, and single values of them.
pub mod types {
    pub use flott_table::types::{Field, Kind, Schema, SessionZone, Timestamp, Type, Value};
}

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/sql.md")]
struct Manual;
