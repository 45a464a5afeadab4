//! The step of `FROM_CHANGELOG` and `TO_CHANGELOG`.

use flott_table::RowKind;
use itertools::Itertools;

use super::Plan;
use crate::Error;
use crate::expr::Expr;

/// The input's columns, and then any column of codes that it adds.
#[derive(Clone, Debug, PartialEq)]
pub struct Changelog {
    /// The rows that are converted.
    pub input: Box<Plan>,
    /// Which way.
    pub conversion: Conversion,
    /// The kind of change that each code stands for.
    pub codes: Vec<(String, RowKind)>,
}

/// The direction of a [`Changelog`].
#[derive(Clone, Debug, PartialEq)]
pub enum Conversion {
    /// Inserts become the changes that this column names.
    From(Expr),
    /// Changes become inserts, with their codes in a new column of this name.
    To(String),
}

impl Changelog {
    /// The function's name.
    pub fn name(&self) -> &'static str {
        if matches!(self.conversion, Conversion::From(_)) { "FROM_CHANGELOG" } else { "TO_CHANGELOG" }
    }

    /// The codes, as in `c = +I, d = -D`.
    pub fn mapping(&self) -> String {
        self.codes.iter().map(|(code, kind)| format!("{code} = {}", kind.as_str())).join(", ")
    }

    /// Batch mode has no changes.
    pub fn refused_in_batch_mode(&self) -> Error {
        Error::unsupported(format_args!("{} in batch mode", self.name()))
            .with_hint("SET 'execution.runtime-mode' = 'streaming'")
    }
}
