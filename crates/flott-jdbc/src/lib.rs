//! Tables of PostgreSQL, MySQL, MariaDB and SQLite for flott's SQL and DataStream jobs.
//!
//! A SQL session takes [`Jdbc`] for its connector and its catalogs. A table is then scanned, asked by lookup joins, or
//! written. In a `DataStream` program, [`JdbcSink`] writes one. All take Flink's options and JDBC URLs.

mod catalog;
mod connector;
mod datastream;
mod edit;
mod lookup;
mod scan;
mod sink;
mod table;

pub use connector::Jdbc;
pub use datastream::JdbcSink;
pub use flott_table::{Row, RowKind};

/// Flink's types, and single values of them.
pub mod types {
    pub use flott_table::types::{Field, Kind, Timestamp, Type, Value};
}
