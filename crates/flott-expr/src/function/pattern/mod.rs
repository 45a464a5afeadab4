//! Matching text against patterns.

mod java;
pub(super) mod like;
pub(super) mod regexp;
mod syntax;

pub(super) use java::JavaRegex;
