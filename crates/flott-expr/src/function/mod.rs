//! The built-in scalar functions and operators.
//!
//! Each has a `Resolver`, which checks a call's arguments, adds Flink's implicit casts, and returns a typed
//! expression whose kernel is fitted to them. Operators and special forms are known by these names:
//!
//! | Names | Arguments |
//! | --- | --- |
//! | `=` `<>` `<` `<=` `>` `>=` `*` `/` `%` `\|\|` `IS DISTINCT FROM` `IS NOT DISTINCT FROM` | two |
//! | `+` `-` | one or two; `(end - start) DAY` has the unit as a third |
//! | `AND` `OR` | any number |
//! | `NOT`, `IS [NOT] NULL`, `IS [NOT] TRUE`, `IS [NOT] FALSE`, `IS [NOT] UNKNOWN` | one |
//! | `BETWEEN`, `BETWEEN SYMMETRIC` | value, low, high |
//! | `IN` | value, candidates… |
//! | `LIKE`, `SIMILAR TO` | text, pattern, and optionally the escape |
//! | `CASE` | condition, result, …, and optionally the `ELSE` |
//! | `TRIM` | symbol `BOTH`, `LEADING` or `TRAILING`, characters, text |
//! | `POSITION` `SUBSTRING` `OVERLAY` `EXTRACT` `FLOOR` `CEIL` `TIMESTAMPADD` `TIMESTAMPDIFF` | as written, units as symbols |
//! | `OVERLAPS` | start, end, start, end |
//!
//! `NOT IN`, `NOT LIKE` and the like are `NOT` of the plain form.

mod arithmetic;
mod bitmap;
mod call;
mod coerce;
mod collection;
mod comparison;
mod conditional;
mod current_watermark;
mod decimal;
mod json;
mod legacy_cast;
mod logic;
mod math;
mod pattern;
mod prepared;
mod random;
mod rounding;
mod text;
mod time;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(crate) use call::{Call, Param};
pub use coerce::{assign, cast, coerce, common_type, is_assignable};
pub use current_watermark::CURRENT_WATERMARK;
use flott_table::PlanVersion;
use flott_table::types::SessionZone;
pub use json::is_json_text;
pub use legacy_cast::LEGACY_CASTS;
pub use random::SAMPLE_DRAW;
pub use time::formatter::DateTimeFormatter;

use crate::expr::Expr;
use crate::{Error, Result};

/// What a statement's functions know of its session.
#[derive(Clone, Debug)]
pub struct Context {
    /// The one in which a `TIMESTAMP_LTZ` is read as a date and a time.
    pub zone: SessionZone,
    /// In batch mode, the epoch millisecond that `NOW()` and its kin give throughout the statement.
    /// In streaming mode they read the clock.
    pub query_start: Option<i64>,
    /// What `CURRENT_DATABASE()` gives.
    pub database: String,
    /// The rules that calls are resolved by.
    pub version: PlanVersion,
    /// Whether [`LEGACY_CASTS`] is enabled.
    pub legacy_casts: bool,
}

/// Enough for calls whose operands need no time zone, such as those that a rewrite makes.
impl Default for Context {
    fn default() -> Context {
        Context {
            zone: SessionZone::UTC,
            query_start: None,
            database: String::new(),
            version: PlanVersion::default(),
            legacy_casts: false,
        }
    }
}

/// Turns a call into a typed expression, or says what is wrong with its arguments.
pub(crate) type Resolver = fn(Call) -> Result<Expr>;

/// A family of functions, by their names in upper case.
pub(crate) type Family = &'static [(&'static str, Resolver)];

const FAMILIES: &[Family] = &[
    math::FUNCTIONS,
    pattern::like::FUNCTIONS,
    pattern::regexp::FUNCTIONS,
    random::FUNCTIONS,
    rounding::FUNCTIONS,
    text::build::FUNCTIONS,
    text::digest::FUNCTIONS,
    text::encoding::FUNCTIONS,
    text::inspect::FUNCTIONS,
    text::network::FUNCTIONS,
    text::printf::FUNCTIONS,
    text::slice::FUNCTIONS,
    time::clock::FUNCTIONS,
    time::convert::FUNCTIONS,
    time::fields::FUNCTIONS,
    time::shift::FUNCTIONS,
    arithmetic::FUNCTIONS,
    bitmap::FUNCTIONS,
    comparison::FUNCTIONS,
    collection::FUNCTIONS,
    current_watermark::FUNCTIONS,
    conditional::FUNCTIONS,
    json::FUNCTIONS,
    logic::FUNCTIONS,
];

/// `BETWEEN` and `IN` copy their first operand, so nesting them doubles an expression at each level.
const MAX_PARTS: usize = 200_000;

static FUNCTIONS: LazyLock<BTreeMap<&str, Resolver>> =
    LazyLock::new(|| FAMILIES.iter().copied().flatten().copied().collect());

/// The names of all scalar functions and operators, sorted.
pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.keys().copied()
}

/// Whether there is a scalar function of this name, in any case.
pub fn exists(name: &str) -> bool {
    FUNCTIONS.contains_key(name.to_uppercase().as_str())
}

/// Resolves a call of the function or operator `name`, in any case.
pub fn call(name: &str, args: Vec<Expr>, context: &Context) -> Result<Expr> {
    match FUNCTIONS.get_key_value(name.to_uppercase().as_str()) {
        Some((name, resolve)) => match resolve(Call::new(name, args, context))? {
            expr if expr.walk().nth(MAX_PARTS).is_none() => Ok(expr),
            _ => Err(Error::unsupported(format_args!("an expression of more than {MAX_PARTS} parts"))),
        },
        None => Err(Error::invalid(format_args!("there is no function `{name}`")).suggest(name, names())),
    }
}
