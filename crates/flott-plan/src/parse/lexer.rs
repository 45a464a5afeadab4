//! Turns a script into tokens with sqlparser's tokenizer. Comments go, and hints become tokens.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{self, Location, Tokenizer, Whitespace};

use super::syntax_error;
use crate::{Place, Result};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TokenKind {
    /// A keyword or a name.
    Word(String),
    /// A name in backticks.
    Quoted(String),
    Number(String),
    Text(String),
    Hex(String),
    Symbol(String),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: TokenKind,
    pub place: Place,
    pub bytes: Range<usize>,
}

pub(super) const HINT_START: &str = "/*+";
pub(super) const HINT_END: &str = "*/";

#[derive(Debug)]
struct FlinkDialect;

impl Dialect for FlinkDialect {
    fn is_identifier_start(&self, ch: char) -> bool {
        ch.is_alphabetic() || ch == '_' || ch == '$'
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        ch.is_alphanumeric() || ch == '_' || ch == '$'
    }

    fn is_delimited_identifier_start(&self, ch: char) -> bool {
        ch == '`'
    }

    fn supports_unicode_string_literal(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }
}

/// The script's tokens, of which the last is [`TokenKind::End`].
pub(super) fn tokenize(script: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    let offset = script.len() - script.trim_start_matches('\u{feff}').len();
    scan(script, offset..script.len(), Place::new(1, 1), &mut tokens)?;
    let end = tokens.last().map_or(Place::new(1, 1), |last| {
        let mut position = LexerPosition { offset: last.bytes.start, place: last.place };
        script[last.bytes.clone()].chars().for_each(|ch| position.pass(ch));
        position.place
    });
    tokens.push(Token { kind: TokenKind::End, place: end, bytes: script.len()..script.len() });
    static SCRIPTS: AtomicU32 = AtomicU32::new(1);
    let number = SCRIPTS.fetch_add(1, Ordering::Relaxed);
    tokens.iter_mut().for_each(|token| token.place = token.place.in_script(number));
    Ok(tokens)
}

#[derive(Clone, Copy)]
struct LexerPosition {
    offset: usize,
    place: Place,
}

impl LexerPosition {
    fn pass(&mut self, ch: char) {
        self.offset += ch.len_utf8();
        self.place = match ch {
            '\n' => Place::new(self.place.line + 1, 1),
            _ => Place::new(self.place.line, self.place.column + 1),
        };
    }
}

/// Appends the tokens of a part of the script, which starts at `origin`.
fn scan(script: &str, part: Range<usize>, origin: Place, tokens: &mut Vec<Token>) -> Result<()> {
    let place_of = |Location { line, column }| {
        Place::new(
            origin.line + line as u32 - 1,
            column as u32 + if line == 1 { origin.column - 1 } else { 0 },
        )
    };
    let text = &script[part.clone()];
    let found = Tokenizer::new(&FlinkDialect, text)
        .tokenize_with_location()
        .map_err(|error| syntax_error(error.message, place_of(error.location)))?;
    let mut chars = text.chars();
    let mut position = LexerPosition { offset: part.start, place: origin };
    for token in found {
        let LexerPosition { offset: start, place } = position;
        while position.place < place_of(token.span.end)
            && let Some(ch) = chars.next()
        {
            position.pass(ch);
        }
        let end = position.offset;
        let symbol = |text: &str, bytes| Token { kind: TokenKind::Symbol(text.into()), place, bytes };
        let kind = match token.token {
            tokenizer::Token::Whitespace(Whitespace::MultiLineComment(comment))
                if comment.starts_with('+') =>
            {
                let inner = start + HINT_START.len()..end - HINT_END.len();
                let inner_origin = Place::new(place.line, place.column + HINT_START.len() as u32);
                tokens.push(symbol(HINT_START, start..inner.start));
                scan(script, inner.clone(), inner_origin, tokens)?;
                tokens.push(symbol(HINT_END, inner.end..end));
                continue;
            }
            tokenizer::Token::Whitespace(Whitespace::SingleLineComment { comment, .. })
                if comment.trim_end().contains('\r') =>
            {
                return Err(syntax_error("a comment's line ends with a lone carriage return", place)
                    .with_hint("save the script with LF or CRLF line ends"));
            }
            tokenizer::Token::Whitespace(_) => continue,
            // Two nested types end here: Flink has no shift operator.
            tokenizer::Token::ShiftRight => {
                tokens.extend([symbol(">", start..start + 1), symbol(">", start + 1..end)]);
                continue;
            }
            tokenizer::Token::Word(word) if word.quote_style.is_some() => TokenKind::Quoted(word.value),
            tokenizer::Token::Word(word) => TokenKind::Word(word.value),
            tokenizer::Token::Number(digits, false) => TokenKind::Number(digits),
            tokenizer::Token::SingleQuotedString(text)
            | tokenizer::Token::NationalStringLiteral(text)
            | tokenizer::Token::EscapedStringLiteral(text)
            | tokenizer::Token::UnicodeStringLiteral(text) => TokenKind::Text(text),
            tokenizer::Token::HexStringLiteral(digits) if !script[start..].starts_with('0') => {
                TokenKind::Hex(digits)
            }
            _ => TokenKind::Symbol(script[start..end].into()),
        };
        tokens.push(Token { kind, place, bytes: start..end });
    }
    Ok(())
}
