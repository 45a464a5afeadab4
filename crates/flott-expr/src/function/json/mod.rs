//! Functions that read and write JSON text.

mod build;
mod document;
mod filter;
mod path;
mod path_syntax;
mod query;
pub(super) mod variant;
mod variant_parser;
mod writer;

pub use writer::is_json_text;

use super::Family;

pub(super) const FUNCTIONS: Family = &[
    ("IS JSON", query::is_json),
    ("JSON", build::json),
    ("JSON_ARRAY", build::array),
    ("JSON_EXISTS", query::exists),
    ("JSON_OBJECT", build::object),
    ("JSON_QUERY", query::query),
    ("JSON_QUOTE", build::quote),
    ("JSON_STRING", build::string),
    ("JSON_UNQUOTE", query::unquote),
    ("JSON_VALUE", query::value),
    ("PARSE_JSON", |call| variant::parse(call, false)),
    ("TRY_PARSE_JSON", |call| variant::parse(call, true)),
];
