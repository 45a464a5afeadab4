//! Process 0's side of a job's sources and sinks: the splits that wait, and the commits that are pending.

mod discovery;
mod limits;
pub(crate) mod sinks;
pub(crate) mod sources;
mod succession;
