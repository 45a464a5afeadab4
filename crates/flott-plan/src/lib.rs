//! From the text of Flink SQL to an optimised plan, with all that streaming and batch mode share to run one.
//!
//! This crate is internal to flott. Only what `flott-sql` exports of it is kept in later releases.
//!
//! [`parse::parse_script`] makes a syntax tree of each statement. A [`bind::Binder`] resolves its names against
//! the session's [`catalog::Catalog`], and gives a [`plan::Plan`]: a tree of relational steps over typed
//! [`expr::Expr`]s, which ends in a [`plan::Sink`]. [`optimize::optimize`] rewrites it. `flott-stream` or
//! `flott-batch` then lowers it, under the settings in a [`context::QueryContext`].
//!
//! So that both give the same answers, whatever has Flink's own meaning is written once: [`windowing`], [`lateral`] joins
//! and the way to [`connect`] a table here, and functions and aggregates in `flott-expr`, whose modules this crate passes on.

pub mod bind;
pub mod catalog;
pub mod connect;
pub mod context;
pub mod lateral;
pub mod optimize;
pub mod parse;
pub mod plan;
pub mod script;
pub mod statistics;
pub mod stored_names;
pub mod windowing;

pub use flott_expr::{Error, ErrorKind, Place, Result, aggregate, embed, expr, function, rows};
