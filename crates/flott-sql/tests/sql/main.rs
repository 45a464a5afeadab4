//! Tests of the SQL engine.

mod batch;
mod compatibility;
mod differential;
mod embedding;
mod errors;
mod faker;
mod firing;
mod handles;
mod hot_keys;
mod joins;
mod nesting;
mod planning;
mod sources;
mod statements;
mod statistics;
mod stored;
mod subqueries;
mod updates;
