//! Change capture from PostgreSQL, MySQL and MariaDB for flott's SQL and DataStream jobs.
//!
//! A SQL session takes [`PostgresCdc`] and [`MySqlCdc`] as connectors, and a `DataStream` program reads a [`CdcSource`].
//! All take Flink CDC's options.
//!
//! Workers first read the tables in chunks of keys, without locks, and note for each chunk which transactions it shows.
//! After a checkpoint one worker reads the log, from before the first chunk, and passes over what a chunk has shown.
//! Rows of both kinds are brought to one text, so that one decoder gives their values.

mod capture;
mod changes;
mod connector;
mod datastream;
mod engine;
mod follow;
#[cfg(test)]
mod fuzz;
mod keys;
mod layout;
mod mysql;
mod overlap;
mod postgres;
mod projection;
mod reader;
mod snapshot;
mod source;
mod table;
mod values;

pub use connector::{MySqlCdc, PostgresCdc};
pub use datastream::CdcSource;
pub use flott_table::{Row, RowKind};

/// Flink's types, and single values of them.
pub mod types {
    pub use flott_table::types::{Field, Kind, Timestamp, Type, Value};
}
