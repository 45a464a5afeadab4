//! The functions that a statement can call by name.

use super::Binder;
use super::changelog::is_changelog_function;
use super::group::is_grouping_function;
use super::window::is_window_function;
use crate::parse::ast::Path;
use crate::{Error, Result, aggregate, function};

/// Those that have a value only after `GROUP BY`.
const GROUPING: &[&str] = &[
    "GROUPING",
    "GROUPING_ID",
    "GROUP_ID",
    "HOP_END",
    "HOP_PROCTIME",
    "HOP_ROWTIME",
    "HOP_START",
    "SESSION_END",
    "SESSION_PROCTIME",
    "SESSION_ROWTIME",
    "SESSION_START",
    "TUMBLE_END",
    "TUMBLE_PROCTIME",
    "TUMBLE_ROWTIME",
    "TUMBLE_START",
];

/// The words among the scalar functions that are written as operators or constructors.
const OPERATORS: &[&str] =
    &["AND", "ARRAY", "BETWEEN", "CASE", "IN", "ITEM", "LIKE", "MAP", "NOT", "OR", "OVERLAPS", "ROW"];

/// The starts of the names of Flink's functions that flott lacks.
const LACKING: &[&str] = &["ML_", "VECTOR_SEARCH"];

/// The built-in scalar, aggregate and grouping functions.
pub fn built_in_functions<'a>() -> impl Iterator<Item = &'a str> {
    let is_call = |name: &&str| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') && !OPERATORS.contains(name)
    };
    function::names()
        .filter(is_call)
        .chain(aggregate::names())
        .chain(GROUPING.iter().copied())
        .chain(["FROM_CHANGELOG", "TO_CHANGELOG"])
        .map(|name| -> &'a str { name })
}

impl Binder<'_> {
    /// Loads the code of a declared function, if a call of this name would reach one.
    pub fn load_function(&self, name: &Path) -> Result<()> {
        self.user_function(name).map(drop)
    }

    /// Refuses a name that no call could have, whatever its arguments are.
    pub fn require_function(&self, name: &Path, is_in_from: bool) -> Result<()> {
        let upper = name.to_string().to_uppercase();
        let is_built_in = match is_in_from {
            true => {
                is_window_function(name)
                    || is_changelog_function(name)
                    || self.source_function(name).is_some()
            }
            false => {
                function::exists(&upper) || aggregate::is_aggregate(&upper) || is_grouping_function(&upper)
            }
        };
        if is_built_in || self.user_function(name)?.is_some() {
            return Ok(());
        }
        Err(if is_in_from { self.no_table_function(name) } else { self.no_function(name) }.at(name.place()))
    }

    pub(super) fn no_function(&self, name: &Path) -> Error {
        unknown("function", &name.to_string(), built_in_functions().chain(self.user_function_names()))
    }

    pub(super) fn no_table_function(&self, name: &Path) -> Error {
        let known = ["TUMBLE", "HOP", "CUMULATE", "SESSION"].into_iter().chain(self.user_function_names());
        unknown("table function", &name.to_string(), known)
    }
}

/// Why `written`, which is none of the `known` functions of this `kind`, cannot be called.
fn unknown<'a>(kind: &str, written: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let name = written.to_uppercase();
    if LACKING.iter().any(|start| name.starts_with(start)) {
        return Error::unsupported(format_args!("the function {name}"));
    }
    Error::invalid(format_args!("there is no {kind} `{written}`")).suggest(&name, known)
}
