//! JSON text as a `VARIANT`. The library checks the text, and one more pass builds the value, however deep it is.

use std::borrow::Cow;
use std::fmt;

use flott_table::text::parse_decimal;
use flott_table::types::MAX_DECIMAL_PRECISION;
use flott_table::types::variant::{self, MAX_DEPTH};
use hashbrown::HashSet;
use parquet_variant::{ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt, VariantDecimal16};
use recursive::recursive;
use serde::de::{Deserialize, Deserializer as _, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::document::Json;

/// The cell for the first value of `text`, or what is wrong with that.
pub(super) fn cell_of(text: &str, allows_repeats: bool) -> Result<Vec<u8>, String> {
    let first = <&RawValue>::deserialize(&mut Deserializer::from_str(text));
    let rest = first.map_err(|cause| cause.to_string())?.get();
    if !rest.starts_with(['{', '[', '"']) && Json::parse(text).is_none() {
        return Err(format!("text follows {rest}"));
    }
    let mut builder = VariantBuilder::new();
    VariantParser { rest, allows_repeats }.append(0, &mut builder)?;
    let (metadata, value) = builder.finish();
    variant::encode(&Variant::new(&metadata, &value)).map_err(|cause| cause.to_string())
}

/// Goes through JSON that is known to be well-formed.
struct VariantParser<'a> {
    rest: &'a str,
    allows_repeats: bool,
}

impl<'a> VariantParser<'a> {
    #[recursive]
    fn append(&mut self, depth: usize, builder: &mut impl VariantBuilderExt) -> Result<(), String> {
        match self.token() {
            "[" | "{" if depth == MAX_DEPTH => {
                return Err(format!("it is nested more than {MAX_DEPTH} deep"));
            }
            "[" => {
                let mut list = builder.new_list();
                while !self.take(']') {
                    self.append(depth + 1, &mut list)?;
                }
                list.finish();
            }
            "{" => {
                let (mut object, mut keys) = (builder.new_object(), HashSet::new());
                while !self.take('}') {
                    let key = string(self.token())?;
                    if !self.allows_repeats && !keys.insert(key.clone()) {
                        return Err(format!("it has the key '{key}' twice"));
                    }
                    self.append(depth + 1, &mut ObjectFieldBuilder::new(&key, &mut object))?;
                }
                object.finish();
            }
            "null" => builder.append_value(Variant::Null),
            word @ ("true" | "false") => builder.append_value(word == "true"),
            quoted if quoted.starts_with('"') => builder.append_value(&*string(quoted)?),
            digits => builder.append_value(number(digits)?),
        }
        Ok(())
    }

    fn pass_separators(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r', ',', ':']);
    }

    fn take(&mut self, closer: char) -> bool {
        self.pass_separators();
        self.rest.strip_prefix(closer).map(|rest| self.rest = rest).is_some()
    }

    /// An opening bracket or a scalar.
    fn token(&mut self) -> &'a str {
        self.pass_separators();
        let bytes = self.rest.as_bytes();
        let length = match bytes.first() {
            Some(b'[' | b'{') => 1,
            Some(b'"') => {
                let mut at = 1;
                while let Some(found) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
                    at += found + 1;
                    if bytes[at - 1] == b'"' {
                        break;
                    }
                    at += 1;
                }
                at
            }
            _ => {
                bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count()
            }
        };
        let token;
        (token, self.rest) = self.rest.split_at(length);
        token
    }
}

fn string(quoted: &str) -> Result<Cow<'_, str>, String> {
    if !quoted.contains('\\') {
        return Ok(quoted[1..quoted.len() - 1].into());
    }
    Deserializer::from_str(quoted)
        .deserialize_bytes(JavaText)
        .map(Cow::Owned)
        .map_err(|cause| cause.to_string())
}

/// Makes `?` of half a surrogate pair, as Java does.
struct JavaText;

impl Visitor<'_> for JavaText {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        const SURROGATE_LEAD: u8 = 0xED;
        let mark = |invalid: &[u8]| if invalid.first() == Some(&SURROGATE_LEAD) { "?" } else { "" };
        Ok(bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), mark(chunk.invalid())]).collect())
    }
}

/// An integer, or else a decimal, or else a double.
fn number(text: &str) -> Result<Variant<'static, 'static>, String> {
    let exact = text.parse::<i64>().ok().map(Variant::from).or_else(|| decimal(text));
    exact.map_or_else(|| text.parse::<f64>().map(Variant::from).map_err(|cause| cause.to_string()), Ok)
}

fn decimal(text: &str) -> Option<Variant<'static, 'static>> {
    let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let scale = u8::try_from(scale)
        .ok()
        .filter(|&scale| scale <= MAX_DECIMAL_PRECISION && !text.contains(['e', 'E']))?;
    VariantDecimal16::try_new(parse_decimal(text, MAX_DECIMAL_PRECISION, scale)?, scale)
        .ok()
        .map(Variant::from)
}
