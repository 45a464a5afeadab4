//! Functions that a script declares, whose code runs in another process.

use std::fmt;

use super::UserFunction;
use crate::expr::Expr;
use crate::{Place, Result};

/// What a function makes of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// A value for each row.
    Scalar,
    /// Any number of rows for each row.
    Table,
    /// A value for each group.
    Aggregate,
}

/// A parameter that a call may name.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// What stands before `=>`.
    pub name: String,
    /// Whether a call may leave it out.
    pub is_optional: bool,
}

/// A function whose types are known only once it has seen a call's arguments.
pub trait ExternalFunction: fmt::Debug + Send + Sync {
    /// That of every function that [`ExternalFunction::fit`] gives.
    fn kind(&self) -> FunctionKind;

    /// `None` if it has overloads or takes any number of arguments.
    fn parameters(&self) -> Option<&[Parameter]>;

    /// What `DESCRIBE FUNCTION EXTENDED` adds, as titles and values.
    fn details(&self) -> Vec<(&'static str, String)>;

    /// The function for the call at `place`. An argument that was left out is an [`Expr::omitted`].
    fn fit(&self, args: &[Expr], place: Place) -> Result<UserFunction>;
}
