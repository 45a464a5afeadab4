//! The conditions by which a source may pass over rows.

use std::cmp::Ordering;

use crate::types::Value;

/// A condition on one column of a table.
#[derive(Clone, Debug)]
pub struct Predicate {
    /// The column's position.
    pub column: usize,
    /// What holds for its value.
    pub test: Test,
}

/// A test of a value against constants of the column's own type.
#[derive(Clone, Debug)]
pub enum Test {
    /// `IS NULL`.
    IsNull,
    /// `IS NOT NULL`.
    IsNotNull,
    /// `=` or `IN`.
    OneOf(Vec<Value>),
    /// `<` with `Less`, and `>` with `Greater`.
    Strictly(Ordering, Value),
    /// `<=` with `Less`, and `>=` with `Greater`.
    OrEqual(Ordering, Value),
}

impl Test {
    /// Whether a value of the column passes.
    pub fn holds(&self, value: &Value) -> bool {
        match self {
            Self::IsNull => value.is_null(),
            _ if value.is_null() => false,
            Self::IsNotNull => true,
            Self::OneOf(values) => values.contains(value),
            Self::Strictly(side, bound) => value.cmp(bound) == *side,
            Self::OrEqual(side, bound) => value.cmp(bound) != side.reverse(),
        }
    }
}
