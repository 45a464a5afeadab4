//! The syntax tree: statements as written, with no name resolved.

mod edit;
mod expr;
mod function;
mod query;
mod references;
mod service;
mod statement;

use std::fmt;

use itertools::Itertools;

use crate::Place;
pub use edit::{CopyTo, Edit};
pub use expr::*;
pub use function::*;
pub use query::*;
pub use references::Reference;
pub use service::*;
pub use statement::*;

/// An identifier. Case always matters, but for the names of functions.
#[derive(Clone, Debug)]
pub struct Name {
    /// Without its quotes.
    pub text: String,
    /// Where errors about it point.
    pub place: Place,
}

/// One or more names with dots between them.
#[derive(Clone, Debug)]
pub struct Path(pub Vec<Name>);

impl Path {
    /// That of its first name.
    pub fn place(&self) -> Place {
        self.0[0].place
    }

    /// The name of the thing itself, without those of what it is in.
    pub fn last(&self) -> &Name {
        &self.0[self.0.len() - 1]
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.iter().format("."))
    }
}

/// `'key' = 'value'`.
#[derive(Clone, Debug)]
pub struct Property {
    /// With its place, for errors about the pair.
    pub key: Name,
    /// Without its quotes.
    pub value: String,
}

/// A part of a statement, with its text for `SHOW CREATE` and `DESCRIBE`.
#[derive(Clone, Debug)]
pub struct Written<T> {
    /// What it parses to.
    pub tree: T,
    /// How it is shown.
    pub text: String,
}
