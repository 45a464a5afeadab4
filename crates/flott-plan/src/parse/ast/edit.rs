//! Statements that change a table in place, or write a file.

use super::{Expr, Hint, Name, Path, Property, Query};

/// `UPDATE`, `DELETE` or `TRUNCATE TABLE`.
#[derive(Clone, Debug)]
pub struct Edit {
    /// The one that is changed.
    pub table: Path,
    pub(crate) hints: Vec<Hint>,
    pub(crate) alias: Option<Name>,
    /// Those of `SET`. Without any, rows are deleted.
    pub assignments: Vec<(Name, Expr)>,
    /// Its `WHERE`.
    pub filter: Option<Expr>,
    /// What follows the table's name, alike however it is spelled. It may hold a secret.
    pub form: String,
}

/// `COPY … TO 'file'`.
#[derive(Clone, Debug)]
pub struct CopyTo {
    /// What gives the rows.
    pub query: Query,
    /// Where they go.
    pub path: Name,
    /// Those of the file's format.
    pub options: Vec<Property>,
    /// All of it, alike however it is spelled. It may hold a secret.
    pub form: String,
}
