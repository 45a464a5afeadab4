//! A script as text, which need not parse: for a shell, and for showing it to people.

mod redact;
mod scan;

pub use self::redact::Redaction;
pub use self::scan::{Kind, Piece, is_word_part, pieces, statements, tokens};

/// A name in backticks.
pub fn quoted(name: impl ToString) -> String {
    format!("`{}`", name.to_string().replace('`', "``"))
}

/// A string literal.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
