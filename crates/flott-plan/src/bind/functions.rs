//! The functions that a statement can call by name.

use crate::{Error, aggregate, function};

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

/// Why `written`, which is none of the `known` functions of this `kind`, cannot be called.
pub(super) fn no_function<'a>(kind: &str, written: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let name = written.to_uppercase();
    if LACKING.iter().any(|start| name.starts_with(start)) {
        return Error::unsupported(format_args!("the function {name}"));
    }
    Error::invalid(format_args!("there is no {kind} `{written}`")).suggest(&name, known)
}
