//! JSON's syntax: a cursor that reads or skips one value after another.

use super::number::count_digits;
use crate::fault::{Fault, Parsed};
use flott_table::text::scan::find_far;

/// The deepest nesting of arrays and objects that a record may have. It is Flink's limit too.
pub(crate) const MAX_DEPTH: usize = 1000;

/// The start of a value. An array or an object is left unread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Null,
    Boolean(bool),
    Integer(&'a str),
    Real(&'a str),
    String(Quoted<'a>),
    Array,
    Object,
}

/// What stands between a string's quotes, with its escapes checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quoted<'a> {
    raw: &'a str,
    has_escapes: bool,
}

impl<'a> Quoted<'a> {
    #[inline]
    pub(crate) fn text<'s>(self, scratch: &'s mut String) -> &'s str
    where
        'a: 's,
    {
        if !self.has_escapes {
            return self.raw;
        }
        unescape(self.raw, scratch);
        scratch
    }
}

fn unescape(raw: &str, out: &mut String) {
    out.clear();
    let mut rest = raw;
    while let (plain, escape) = rest.split_at(find_far(rest.as_bytes(), 0, *b"\\"))
        && !escape.is_empty()
    {
        out.push_str(plain);
        rest = &escape[push_escaped(escape, out)..];
    }
    out.push_str(rest);
}

/// For each letter after a backslash, the character that the two stand for, or else zero.
const ESCAPED: [u8; 256] = {
    let (mut escaped, letters, meanings) = ([0; 256], b"\"\\/bfnrt", b"\"\\/\x08\x0C\n\r\t");
    let mut number = 0;
    while number < letters.len() {
        escaped[letters[number] as usize] = meanings[number];
        number += 1;
    }
    escaped
};

/// Appends the character whose checked escape `text` starts with, and gives the escape's length.
#[inline(always)]
fn push_escaped(text: &str, out: &mut String) -> usize {
    if let meaning @ 1.. = ESCAPED[usize::from(text.as_bytes()[1])] {
        out.push(char::from(meaning & 0x7F));
        return 2;
    }
    let unit = |text: &str| {
        let mut digits = text.strip_prefix("\\u")?.get(..4)?.chars();
        digits.try_fold(0, |unit: u16, digit| Some(unit << 4 | digit.to_digit(16)? as u16))
    };
    let units = unit(text).into_iter().chain(std::iter::once_with(|| unit(&text[6..])).flatten());
    // Java turns half of a surrogate pair into a question mark.
    let decoded = char::decode_utf16(units).next().and_then(Result::ok).unwrap_or('?');
    out.push(decoded);
    6 * decoded.len_utf16()
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0 }
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Takes the next value to lie within so many arrays and objects.
    #[inline]
    pub(super) fn at_depth(&mut self, depth: usize) -> &mut Self {
        self.depth = depth;
        self
    }

    /// Moves past text that has been recognised.
    #[inline]
    pub(crate) fn advance(&mut self, length: usize) {
        self.at += length;
    }

    /// The text from `start` up to this cursor.
    pub(crate) fn since(&self, start: Cursor<'_>) -> &'a str {
        self.text[start.at..self.at].trim_start()
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte() {
                Some(next @ b'!'..) => return Some(next),
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                next => return next,
            }
        }
    }

    #[cold]
    pub(crate) fn expected(&self, what: &str) -> Fault {
        let read = self.text.char_indices().take_while(|&(at, _)| at < self.at).count();
        Fault::syntax(match self.text.chars().nth(read) {
            Some(found) => format!("expected {what} but found {found:?} at character {}", read + 1),
            None => format!("expected {what} but the JSON ends"),
        })
    }

    #[inline(always)]
    pub(crate) fn token(&mut self) -> Parsed<Token<'a>> {
        match self.peek() {
            Some(b'"') => self.string().map(Token::String),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'{') => Ok(Token::Object),
            Some(b'[') => Ok(Token::Array),
            Some(b'n') if self.eat(b"null") => Ok(Token::Null),
            Some(b't') if self.eat(b"true") => Ok(Token::Boolean(true)),
            Some(b'f') if self.eat(b"false") => Ok(Token::Boolean(false)),
            _ => Err(self.expected("a JSON value")),
        }
    }

    /// Reads `true` or `false` if it comes next, with no branch on which.
    #[inline(always)]
    pub(super) fn boolean(&mut self) -> Option<bool> {
        let &[a, b, c, d, e] = self.rest().first_chunk()?;
        let (is_true, is_false) = ([a, b, c, d] == *b"true", ([a, b, c, d] == *b"fals") & (e == b'e'));
        self.at += 4 * usize::from(is_true) + 5 * usize::from(is_false);
        (is_true | is_false).then_some(is_true)
    }

    /// Moves past `literal` if it comes next.
    #[inline]
    fn eat(&mut self, literal: &[u8]) -> bool {
        let found = self.rest().starts_with(literal);
        if found {
            self.at += literal.len();
        }
        found
    }

    /// Reads the string whose opening quote comes next.
    #[inline(always)]
    pub(super) fn string(&mut self) -> Parsed<Quoted<'a>> {
        let start = self.at + 1;
        self.at = find_far(self.text.as_bytes(), start, *b"\"\\");
        if self.byte() != Some(b'"') {
            return self.rest_of_string(start);
        }
        self.at += 1;
        Ok(Quoted { raw: &self.text[start..self.at - 1], has_escapes: false })
    }

    /// [`Cursor::string`] and [`Quoted::text`] in one pass.
    #[inline(always)]
    pub(super) fn unquoted<'s>(&mut self, scratch: &'s mut String) -> Parsed<&'s str>
    where
        'a: 's,
    {
        let start = self.at + 1;
        self.at = find_far(self.text.as_bytes(), start, *b"\"\\");
        if self.byte() != Some(b'"') {
            return self.unescape_rest(start, scratch).map(|()| scratch.as_str());
        }
        self.at += 1;
        Ok(&self.text[start..self.at - 1])
    }

    #[inline(never)]
    fn unescape_rest(&mut self, mut start: usize, out: &mut String) -> Parsed {
        out.clear();
        loop {
            let (plain, escape) = self.text[start..].split_at(self.at - start);
            out.push_str(plain);
            match self.byte() {
                Some(b'"') => break,
                Some(_) => self.escape()?,
                None => return Err(self.expected("a closing quote")),
            }
            start += plain.len() + push_escaped(escape, out);
            self.at = find_far(self.text.as_bytes(), start, *b"\"\\");
        }
        self.at += 1;
        Ok(())
    }

    /// Goes on from the first backslash.
    #[inline(never)]
    fn rest_of_string(&mut self, start: usize) -> Parsed<Quoted<'a>> {
        loop {
            match self.byte() {
                Some(b'"') => break,
                Some(_) => self.escape()?,
                None => return Err(self.expected("a closing quote")),
            }
            self.at = find_far(self.text.as_bytes(), self.at, *b"\"\\");
        }
        self.at += 1;
        Ok(Quoted { raw: &self.text[start..self.at - 1], has_escapes: true })
    }

    #[inline(always)]
    fn escape(&mut self) -> Parsed {
        self.at += 1;
        let digits = match self.byte() {
            Some(letter) if ESCAPED[usize::from(letter)] != 0 => 0,
            Some(b'u') => 4,
            _ => return Err(self.expected("one of \" \\ / b f n r t u after a backslash")),
        };
        self.at += 1;
        for _ in 0..digits {
            if !self.byte().is_some_and(|byte| byte.is_ascii_hexdigit()) {
                return Err(self.expected("a hexadecimal digit"));
            }
            self.at += 1;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn number(&mut self) -> Parsed<Token<'a>> {
        let start = self.at;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        let whole = self.at;
        if self.eat(b".") {
            self.digits()?;
        }
        if matches!(self.byte(), Some(b'e' | b'E')) {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.digits()?;
        }
        let text = &self.text[start..self.at];
        Ok(if self.at == whole { Token::Integer(text) } else { Token::Real(text) })
    }

    #[inline(always)]
    fn digits(&mut self) -> Parsed {
        let count = count_digits(self.rest());
        self.at += count;
        if count == 0 { Err(self.expected("a digit")) } else { Ok(()) }
    }

    /// Enters the array or object that comes next and ends with `closer`. False if it is empty.
    #[inline]
    pub(crate) fn enter(&mut self, closer: u8) -> Parsed<bool> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::syntax(format!("the JSON is nested deeper than {MAX_DEPTH} levels")));
        }
        self.at += 1;
        let empty = self.peek() == Some(closer);
        if empty {
            self.at += 1;
        } else {
            self.depth += 1;
        }
        Ok(!empty)
    }

    /// After an element or a member: whether another follows before `closer`.
    #[inline(always)]
    pub(crate) fn more(&mut self, closer: u8) -> Parsed<bool> {
        let more = match self.peek() {
            Some(b',') => true,
            Some(byte) if byte == closer => false,
            _ => return Err(self.expected(if closer == b'}' { "',' or '}'" } else { "',' or ']'" })),
        };
        self.at += 1;
        self.depth -= usize::from(!more);
        Ok(more)
    }

    /// Reads a member's name and its colon.
    #[inline(always)]
    pub(crate) fn key(&mut self) -> Parsed<Quoted<'a>> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a name in double quotes"));
        }
        let key = self.string()?;
        if self.peek() != Some(b':') {
            return Err(self.expected("':'"));
        }
        self.at += 1;
        Ok(key)
    }

    /// Calls `element` with the cursor at each element of the array that comes next.
    #[inline]
    pub(crate) fn elements(&mut self, mut element: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        let mut more = self.enter(b']')?;
        while more {
            element(self)?;
            more = self.more(b']')?;
        }
        Ok(())
    }

    /// Calls `member` with the cursor at each value of the object that comes next.
    #[inline]
    pub(crate) fn members(&mut self, mut member: impl FnMut(&mut Self, Quoted<'a>) -> Parsed) -> Parsed {
        let mut more = self.enter(b'}')?;
        while more {
            let key = self.key()?;
            member(self, key)?;
            more = self.more(b'}')?;
        }
        Ok(())
    }

    /// Checks the next value and moves past it.
    #[inline(always)]
    pub(crate) fn skip(&mut self) -> Parsed {
        match self.token()? {
            Token::Array | Token::Object => self.skip_nested(),
            _ => Ok(()),
        }
    }

    fn skip_nested(&mut self) -> Parsed {
        if self.byte() == Some(b'[') { self.elements(Self::skip) } else { self.members(|at, _| at.skip()) }
    }

    #[inline]
    pub(crate) fn expect_object(&mut self) -> Parsed {
        if self.peek() == Some(b'{') { Ok(()) } else { Err(self.expected("a JSON object")) }
    }

    /// Cursors at the members called `names` of the object that comes next, which is skipped.
    pub(crate) fn locate<const N: usize>(&mut self, names: [&str; N]) -> Parsed<[Option<Self>; N]> {
        self.expect_object()?;
        let mut found = [None; N];
        let mut scratch = String::new();
        self.members(|value, key| {
            let key = key.text(&mut scratch);
            if let Some(index) = names.iter().position(|&name| name == key) {
                found[index] = (value.peek() != Some(b'n')).then_some(*value);
            }
            value.skip()
        })?;
        Ok(found)
    }

    /// Flink ignores what follows a record's value. Another value would be lost, so that is refused.
    #[inline]
    pub(crate) fn finish(&mut self) -> Parsed {
        if self.peek().is_some() && self.text[self.at..].contains(['{', '[']) {
            return Err(self.expected("one JSON value on a line"));
        }
        Ok(())
    }
}
