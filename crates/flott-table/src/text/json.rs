//! Strings in JSON, as Flink's functions write them.

use std::fmt::Write;

/// The short escape of a character, if JSON has one.
pub fn json_escape(character: char) -> Option<&'static str> {
    Some(match character {
        '"' => "\\\"",
        '\\' => "\\\\",
        '\u{8}' => "\\b",
        '\u{c}' => "\\f",
        '\n' => "\\n",
        '\r' => "\\r",
        '\t' => "\\t",
        _ => return None,
    })
}

/// Appends a string in quotes.
pub fn write_json_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match json_escape(character) {
            Some(escape) => out.push_str(escape),
            None if character < ' ' => _ = write!(out, "\\u{:04X}", u32::from(character)),
            None => out.push(character),
        }
    }
    out.push('"');
}
