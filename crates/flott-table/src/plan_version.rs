//! Which rules a statement is planned by.

use serde::{Deserialize, Serialize};

/// A job keeps the plan that its state was made by, if the newest plan could not go on from that state.
///
/// A change to typing or to a rewrite that alters what a stage stores needs a new version, and a stored checkpoint
/// as its test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PlanVersion {
    /// That of 0.1.0. Text is converted to what it is compared with, an aggregate's `ORDER BY` and `LAG`'s
    /// `IGNORE NULLS` have no effect, JSON that passes a union is quoted, only plain values are inferred,
    /// a subquery in a second pair of parentheses is sorted, and a view may have other values in each of its uses.
    V1,
    /// The newest.
    #[default]
    V2,
}
