//! Operators' state in memory, on disk, and on its way into and out of checkpoints.

pub(crate) mod index;
pub(crate) mod key_groups;
pub(crate) mod overflow;
pub(crate) mod paged;
#[cfg(test)]
mod paged_tests;
pub(crate) mod pager;
pub(crate) mod schema;
pub(crate) mod snapshot;
pub(crate) mod sorted_runs;
pub(crate) mod stored;
pub(crate) mod stored_table;
pub(crate) mod table;
pub(crate) mod timed_chunks;
pub(crate) mod write_ahead;

/// A value that checkpoints can store: any serde type that owns its data.
pub trait State: serde::Serialize + serde::de::DeserializeOwned + Send + 'static {}

impl<T: serde::Serialize + serde::de::DeserializeOwned + Send + 'static> State for T {}
