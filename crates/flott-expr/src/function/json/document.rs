//! JSON text, taken apart one level at a time, so that a path pays only for what it visits.

use std::borrow::Cow;
use std::fmt;

use flott_table::text::write_json_string;
use flott_table::types::variant::MAX_DEPTH;
use recursive::recursive;
use serde::Deserialize;
use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// A JSON value whose children have been checked but not parsed.
#[derive(Clone, Debug)]
pub(super) enum Json<'a> {
    Null,
    Boolean(bool),
    /// In the spelling of Java's `BigDecimal`.
    Number(Cow<'a, str>),
    String(Cow<'a, str>),
    Array(Vec<&'a RawValue>),
    Object(Members<'a>),
    /// An array that is not in the text: the matches of a path, or a wrapper.
    List(Vec<Json<'a>>),
}

/// An object's members as they were written, repeated names included.
#[derive(Clone, Debug)]
pub(super) struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

#[derive(Clone, Debug, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Json<'a> {
    /// Reads the first value of `text`. As in Flink, what follows that value is ignored.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        if is_too_deep(text) { None } else { Self::first_value(text) }
    }

    /// Parses one level of a child.
    pub(super) fn of(child: &'a RawValue) -> Self {
        // Only a string with half of a surrogate pair passes the check and then fails to parse.
        Self::first_value(child.get()).unwrap_or(Json::String("?".into()))
    }

    fn first_value(text: &'a str) -> Option<Self> {
        let text = text.trim_start_matches([' ', '\t', '\n', '\r']);
        let mut parser = Deserializer::from_str(text);
        match text.as_bytes().first()? {
            b'{' => parser.deserialize_map(MembersVisitor).ok().map(Json::Object),
            b'[' => Vec::deserialize(&mut parser).ok().map(Json::Array),
            b'"' => Text::deserialize(&mut parser).ok().map(|text| Json::String(text.0)),
            _ => {
                let token = <&RawValue>::deserialize(&mut parser).ok()?.get();
                let next = text[token.len()..].chars().next();
                let word_ends = !next.is_some_and(|next| next.is_alphanumeric() || next == '_');
                match token {
                    "null" => word_ends.then_some(Json::Null),
                    "true" | "false" => word_ends.then_some(Json::Boolean(token == "true")),
                    _ if next.is_some_and(|next| !next.is_ascii_whitespace()) => None,
                    _ => Some(Json::Number(java_number(token))),
                }
            }
        }
    }

    pub(super) fn is_scalar(&self) -> bool {
        !matches!(self, Json::Array(_) | Json::List(_) | Json::Object(_))
    }

    /// The elements of an array or the values of an object.
    pub(super) fn children(&self) -> Vec<&'a RawValue> {
        match self {
            Json::Array(elements) => elements.clone(),
            Json::Object(members) => members.distinct().into_values().collect(),
            _ => Vec::new(),
        }
    }

    /// A scalar without its quotes, or else compact JSON.
    pub(super) fn into_text(self) -> Cow<'a, str> {
        match self {
            Json::String(text) | Json::Number(text) => text,
            other => {
                let mut text = String::new();
                other.write(&mut text);
                text.into()
            }
        }
    }

    /// Appends compact JSON with the members of objects sorted by name.
    #[recursive]
    pub(super) fn write(&self, out: &mut String) {
        match self {
            Json::Null => out.push_str("null"),
            Json::Boolean(value) => out.push_str(if *value { "true" } else { "false" }),
            Json::Number(text) => out.push_str(text),
            Json::String(text) => write_json_string(text, out),
            Json::Array(elements) => write_array(elements, out, |element, out| Json::of(element).write(out)),
            Json::List(elements) => write_array(elements, out, Json::write),
            Json::Object(members) => {
                let members = members.0.iter().map(|(name, value)| (&*name.0, *value)).collect();
                write_object(members, out, |value, out| Json::of(value).write(out));
            }
        }
    }
}

impl<'a> Members<'a> {
    /// The value of the last member of this name.
    pub(super) fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0.iter().rev().find(|(candidate, _)| candidate.0 == name).map(|(_, value)| *value)
    }

    /// The members that have one of these names.
    pub(super) fn only(&self, names: &[String]) -> Self {
        Self(self.0.iter().filter(|(name, _)| names.iter().any(|kept| *kept == name.0)).cloned().collect())
    }

    pub(super) fn distinct(&self) -> indexmap::IndexMap<&str, &'a RawValue> {
        self.0.iter().map(|(name, value)| (&*name.0, *value)).collect()
    }
}

struct MembersVisitor;

impl<'a> Visitor<'a> for MembersVisitor {
    type Value = Members<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Members<'a>, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Members)
    }
}

fn is_too_deep(text: &str) -> bool {
    if text.len() <= MAX_DEPTH || memchr::memchr2_iter(b'[', b'{', text.as_bytes()).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return true;
        }
    }
    false
}

/// Respells a number as Java's `BigDecimal` prints it: `1e3` is `1E+3`, and `2.50` stays.
pub(super) fn java_number(text: &str) -> Cow<'_, str> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if !unsigned.starts_with('0') && !text.contains(['e', 'E']) {
        return text.into();
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let Ok(exponent) = exponent.parse::<i32>() else { return text.into() };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let padded = format!("{whole}{fraction}");
    let (sign, digits) = match padded.trim_start_matches('0') {
        "" => ("", "0"),
        digits => (&text[..text.len() - unsigned.len()], digits),
    };
    let scale = fraction.len() as i64 - i64::from(exponent);
    let magnitude = digits.len() as i64 - 1 - scale;
    let (digits, point, suffix) = if scale >= 0 && magnitude >= -6 {
        let digits = "0".repeat((-magnitude).max(0) as usize) + digits;
        (digits, magnitude.max(0) as usize + 1, String::new())
    } else {
        (digits.to_owned(), 1, format!("E{magnitude:+}"))
    };
    let (whole, fraction) = digits.split_at(point);
    format!("{sign}{whole}{}{fraction}{suffix}", if fraction.is_empty() { "" } else { "." }).into()
}

/// Appends an array.
pub(super) fn write_array<T>(
    elements: impl IntoIterator<Item = T>,
    out: &mut String,
    mut write: impl FnMut(T, &mut String),
) {
    out.push('[');
    for (position, element) in elements.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write(element, out);
    }
    out.push(']');
}

/// Appends an object with its names in Java's order of strings. Of a repeated name, the last counts.
pub(super) fn write_object<T>(
    mut members: Vec<(&str, T)>,
    out: &mut String,
    mut write: impl FnMut(T, &mut String),
) {
    members.reverse();
    members.sort_by(|(left, _), (right, _)| left.encode_utf16().cmp(right.encode_utf16()));
    members.dedup_by_key(|(name, _)| *name);
    out.push('{');
    for (position, (name, value)) in members.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write_json_string(name, out);
        out.push(':');
        write(value, out);
    }
    out.push('}');
}
