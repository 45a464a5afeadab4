//! Keyed state as bytes: a log-structured merge tree whose files are also the files of checkpoints.
//!
//! This crate is internal to flott, and may change in any release. It knows neither jobs nor operators.
//!
//! A [`Store`] maps a [`Position`] and a key to a value. Writes gather in a buffer, which is sorted into an immutable
//! [`Segment`]. Segments that follow each other make a run, a newer run hides the older ones, and a background thread
//! merges runs. Nothing is cached here: an operator's own tables are the cache, and a [`CacheAccount`] tells it when they
//! have outgrown the [`Environment`]'s memory.
//!
//! ```
//! use flott_state::{Dues, Environment, Position, Store};
//!
//! let mut store = Store::new(&Environment::new(64 << 20, vec![std::env::temp_dir()]));
//! store.put(Position::of_key(7), b"ada", b"36", Dues::NONE)?;
//! assert_eq!(store.get(Position::of_key(7), b"ada")?.as_deref(), Some(&b"36"[..]));
//! # Ok::<(), flott_state::Error>(())
//! ```

mod budget;
mod buffer;
mod compaction;
mod due;
mod environment;
mod error;
mod filter;
mod folder;
#[cfg(test)]
mod fuzz;
mod lookup;
mod record;
mod run;
mod scan;
mod segment;
mod source;
mod store;
mod transfer;
mod tree;
mod writer;

pub use budget::{CacheAccount, machine_memory};
pub use environment::Environment;
pub use error::{Error, Result};
pub use folder::allow_many_files;
pub use lookup::Lookup;
pub use record::{DueKind, Dues, Position, Record};
pub use run::LiveSegment;
pub use scan::Scan;
pub use segment::{Segment, SegmentInfo};
pub use source::{FileSource, MemorySource, Source};
pub use store::{Store, StoreSnapshot};
pub use transfer::{Layout, StoredSegment};

/// Locks a mutex whose contents stay sound if a holder panics.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
