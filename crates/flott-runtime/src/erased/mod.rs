//! Operators, sources and sinks behind traits that name no record type, so that all above compiles once.

mod alignment;
pub(crate) mod blame;
pub(crate) mod chained;
mod coalescer;
pub(crate) mod committer;
pub(crate) mod enumerator;
pub(crate) mod head;
pub(crate) mod instance;
pub(crate) mod share;
pub(crate) mod sink_operator;
pub(crate) mod source_operator;
