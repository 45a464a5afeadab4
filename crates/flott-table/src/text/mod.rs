//! Values as text and text as values, by the rules of Flink and of Java 17.
//!
//! Writers append to a string. Parsers follow `CAST` from a string, and give `None` where it fails.

mod column;
mod float;
mod hash_order;
mod json;
mod number;
pub mod scan;
mod time;

pub use column::{RowPrinter, TextWriter};
pub use float::{double_digits, write_double, write_float};
pub use hash_order::{hash_map_order, java_hash_code};
pub use json::{json_escape, write_json_string};
pub use number::{
    parse_boolean, parse_decimal, parse_double, parse_float, parse_integer, write_big_decimal, write_decimal,
    write_digits, write_integer, write_padded,
};
pub use time::{
    parse_date, parse_time, parse_timestamp, write_date, write_instant, write_local_date,
    write_local_date_time, write_local_time, write_time, write_timestamp,
};

/// Java's `String.trim`, which also drops control characters.
#[inline]
pub fn java_trim(text: &str) -> &str {
    text.trim_matches(|character| character <= ' ')
}
