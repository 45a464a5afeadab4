//! Expressions, functions and aggregates with Flink's meaning, which streaming and batch mode share.
//!
//! This crate is internal to flott. Only what `flott-sql` exports of it is kept in later releases.
//!
//! [`function::call`] checks a call's arguments and gives a typed [`expr::Expr`], which compiles to an
//! [`expr::Evaluator`] of whole batches. An [`aggregate::AggregateCall`] gives an [`aggregate::Accumulator`] of many
//! groups, whose keys and values are kept as [`rows`] of bytes. A user's own functions enter through [`embed`]. Whatever
//! refuses a statement gives an [`Error`], with its [`Place`] in the script.

pub mod aggregate;
pub mod embed;
mod error;
pub mod expr;
pub mod function;
mod place;
pub mod rows;

pub use error::{Error, ErrorKind, Result};
pub use place::Place;
