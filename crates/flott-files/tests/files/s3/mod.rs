//! S3. What is right comes from its API reference.

mod compaction;
mod identities;
mod keys;
pub(crate) mod mock;
mod options;
mod replies;
mod service;
