//! The functions that a program adds to the engine, and those that a script declares.

mod aggregate;
mod external;
mod functions;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use aggregate::{AggregateAbilities, AggregateFunction, UserAggregate};
pub use external::{ExternalFunction, FunctionKind, Parameter};
pub use functions::{ScalarFunction, TableFunction, title};

/// A session's own functions, by their names in upper case. They hide built-in ones of the same name.
pub type UserFunctions = BTreeMap<String, UserFunction>;

/// A function that is not built in.
#[derive(Clone, Debug)]
pub enum UserFunction {
    /// Gives a value for each row.
    Scalar(ScalarFunction),
    /// Gives any number of rows for each row.
    Table(TableFunction),
    /// Gives a value for each group.
    Aggregate(UserAggregate),
    /// Becomes one of the others for each call.
    External(Arc<dyn ExternalFunction>),
}

impl UserFunction {
    /// What it makes of its rows.
    pub fn kind(&self) -> FunctionKind {
        match self {
            Self::Scalar(_) => FunctionKind::Scalar,
            Self::Table(_) => FunctionKind::Table,
            Self::Aggregate(_) => FunctionKind::Aggregate,
            Self::External(function) => function.kind(),
        }
    }
}
