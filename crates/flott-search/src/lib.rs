//! Elasticsearch and OpenSearch sinks for flott's SQL jobs.
//!
//! A SQL session takes a [`Search`] under each of Flink's names for these connectors:
//!
//! ```
//! let mut session = flott_sql::Session::new();
//! for connector in flott_search::Search::ALL {
//!     session.register_connector(connector.name(), connector);
//! }
//! session.query(
//!     "CREATE TABLE users (id BIGINT PRIMARY KEY NOT ENFORCED, name STRING)
//!      WITH ('connector' = 'opensearch-2', 'hosts' = 'http://localhost:9200', 'index' = 'users');
//!      EXPLAIN INSERT INTO users VALUES (1, 'Ada')",
//! )?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each worker turns its rows into actions, with an index and an id, and queues them. One bulk request of a worker is
//! under way at a time, and a checkpoint waits until the cluster has taken all that came before it.

mod action;
mod bulk;
mod cluster;
mod connector;
mod document_id;
mod index_name;
mod options;
mod reply;
mod writer;

pub use connector::Search;
