//! The filters of JSON paths, such as `[?(@.price < 10 && @.kind == 'book')]`.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;

use super::document::Json;
use super::path::{PathStep, first_match};

/// Alternatives, each of tests that must all hold.
#[derive(Debug)]
pub(super) struct JsonPathFilter(pub(super) Vec<Vec<Test>>);

#[derive(Debug)]
pub(super) struct Test {
    /// From the node that is tested to the value that is compared.
    pub(super) steps: Vec<PathStep>,
    /// Without one, the value need only exist.
    pub(super) comparison: Option<(Holds, Json<'static>)>,
}

/// Whether an order satisfies an operator. Values of different types have none.
pub(super) type Holds = fn(Option<Ordering>) -> bool;

/// An operator comes before any that it starts with.
pub(super) const OPERATORS: [(&str, Holds); 6] = [
    ("==", |order| order.is_some_and(Ordering::is_eq)),
    ("!=", |order| order.is_none_or(Ordering::is_ne)),
    ("<=", |order| order.is_some_and(Ordering::is_le)),
    (">=", |order| order.is_some_and(Ordering::is_ge)),
    ("<", |order| order.is_some_and(Ordering::is_lt)),
    (">", |order| order.is_some_and(Ordering::is_gt)),
];

impl JsonPathFilter {
    pub(super) fn accepts(&self, node: &Json) -> bool {
        let passes = |test: &Test| match (first_match(&test.steps, node), &test.comparison) {
            (found, None) => found.is_some(),
            (found, Some((holds, literal))) => holds(found.and_then(|found| order(&found, literal))),
        };
        self.0.iter().any(|tests| tests.iter().all(passes))
    }
}

fn order(left: &Json, right: &Json) -> Option<Ordering> {
    let numeric = |a: &str, b: &str| Some(a.parse::<BigDecimal>().ok()?.cmp(&b.parse().ok()?));
    match (left, right) {
        (Json::Number(a), Json::Number(b)) => numeric(a, b),
        (Json::String(a), Json::String(b)) => Some(a.encode_utf16().cmp(b.encode_utf16())),
        // A number and a string may be equal, but have no order.
        (Json::Number(a), Json::String(b)) => numeric(a, b).filter(|order| order.is_eq()),
        (Json::String(a), Json::Number(b)) => (a == b).then_some(Ordering::Equal),
        (Json::Boolean(a), Json::Boolean(b)) => (a == b).then_some(Ordering::Equal),
        (Json::Null, Json::Null) => Some(Ordering::Equal),
        _ => None,
    }
}
