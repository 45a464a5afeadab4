//! CSV's syntax: cutting text into records and fields.

use std::ops::Range;

use super::Dialect;
use crate::fault::{Fault, Parsed, utf8};
use flott_table::text::scan::find;

/// One record's fields.
#[derive(Default)]
pub(crate) struct Record {
    fields: Vec<Field>,
    /// The text of the fields that differ from how they were written.
    unescaped: Vec<u8>,
    /// Where the record lies in the text, without its line end.
    pub(crate) span: Range<usize>,
    fault: Option<Fault>,
}

struct Field {
    range: Range<usize>,
    unescaped: bool,
}

/// The outcome of reading at the start of a line, with the position of the next line.
pub(crate) enum Line {
    Record(usize),
    /// A comment or a blank line.
    Skipped(usize),
    /// The text ends before the line does.
    Incomplete,
}

/// A well-formed record.
pub(crate) struct Fields<'a> {
    fields: &'a [Field],
    text: &'a str,
    unescaped: &'a str,
    /// The position of `text` in what was read.
    start: usize,
}

impl<'a> Fields<'a> {
    pub(crate) fn len(&self) -> usize {
        self.fields.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&'a str> {
        let Field { range, unescaped } = self.fields.get(index)?;
        Some(match unescaped {
            true => &self.unescaped[range.clone()],
            false => &self.text[range.start - self.start..range.end - self.start],
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

impl Record {
    /// The fields of the record that was last read from `bytes`.
    #[inline]
    pub(crate) fn fields<'a>(&'a mut self, bytes: &'a [u8]) -> Parsed<Fields<'a>> {
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        let checked =
            |bytes| utf8(bytes).map_err(|fault| fault.with_hint("name the encoding in 'csv.charset'"));
        let (text, unescaped) = (checked(&bytes[self.span.clone()])?, checked(&self.unescaped)?);
        Ok(Fields { fields: &self.fields, text, unescaped, start: self.span.start })
    }

    /// Reads the line that starts at `at`. `last` says that no text follows this.
    pub(super) fn read(&mut self, dialect: &Dialect, bytes: &[u8], mut at: usize, last: bool) -> Line {
        if dialect.allow_comments {
            at += bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
            if matches!(bytes.get(at), None | Some(b'#' | b'\r' | b'\n')) {
                return next_line(bytes, find(bytes, at, *b"\r\n"), last)
                    .map_or(Line::Incomplete, Line::Skipped);
            }
        }
        self.fields.clear();
        self.unescaped.clear();
        self.fault = None;
        let start = at;
        loop {
            if dialect.trim_spaces {
                at = dialect.skip_spaces(bytes, at);
            }
            at = match dialect.quote {
                Some(quote) if quote.is_at(bytes, at) => self.quoted(dialect, quote, bytes, at + quote.len()),
                _ => self.unquoted(dialect, bytes, at),
            };
            if !dialect.delimiter.is_at(bytes, at) {
                break;
            }
            at += dialect.delimiter.len();
        }
        self.span = start..at;
        let blank = || self.fields.len() == 1 && bytes[start..at].trim_ascii().is_empty();
        match next_line(bytes, at, last) {
            None => Line::Incomplete,
            Some(next) if dialect.skip_blank_lines && blank() => Line::Skipped(next),
            Some(next) => Line::Record(next),
        }
    }

    /// Reads up to a delimiter or a line end, and returns its position.
    #[inline]
    fn unquoted(&mut self, dialect: &Dialect, bytes: &[u8], mut start: usize) -> usize {
        let escape = dialect.escape.unwrap_or(dialect.delimiter);
        let needles = [dialect.delimiter.first(), escape.first(), b'\r', b'\n'];
        let mark = self.unescaped.len();
        let mut at = start;
        loop {
            at = find(bytes, at, needles);
            if dialect.ends_field(bytes, at) {
                break;
            } else if escape.is_at(bytes, at) {
                self.unescaped.extend_from_slice(&bytes[start..at]);
                at = self.unescape(bytes, at + escape.len());
                start = at;
            } else {
                at += 1;
            }
        }
        let mut end = at;
        if dialect.trim_spaces {
            end -= bytes[start..at].iter().rev().take_while(|&&byte| byte <= b' ').count();
        }
        self.push(bytes, mark, start..end);
        at
    }

    /// Reads from after an opening quote up to a delimiter or a line end, and returns its position.
    fn quoted(&mut self, dialect: &Dialect, quote: Symbol, bytes: &[u8], mut start: usize) -> usize {
        let escape = dialect.escape.unwrap_or(quote);
        let mark = self.unescaped.len();
        let mut at = start;
        loop {
            at = find(bytes, at, [quote.first(), escape.first()]);
            if at == bytes.len() {
                self.fail(format!("the quote that opens field {} is never closed", self.fields.len() + 1));
                self.push(bytes, mark, start..at);
                return at;
            } else if quote.is_at(bytes, at) {
                at += quote.len();
                if !quote.is_at(bytes, at) {
                    break;
                }
                self.unescaped.extend_from_slice(&bytes[start..at]);
                at += quote.len();
                start = at;
            } else if escape.is_at(bytes, at) {
                self.unescaped.extend_from_slice(&bytes[start..at]);
                at = self.unescape(bytes, at + escape.len());
                start = at;
            } else {
                at += 1;
            }
        }
        self.push(bytes, mark, start..at - quote.len());
        at = dialect.skip_spaces(bytes, at);
        if dialect.ends_field(bytes, at) {
            return at;
        }
        self.fail(format!("text follows the closing quote of field {}", self.fields.len()));
        self.unquoted(dialect, bytes, at)
    }

    /// Keeps the character that follows an escape character, and returns the position after it.
    fn unescape(&mut self, bytes: &[u8], at: usize) -> usize {
        let Some(&escaped) = bytes.get(at) else {
            self.fail("the text ends after an escape character".to_owned());
            return at;
        };
        self.unescaped.push(match escaped {
            b'0' => b'\0',
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            other => other,
        });
        at + 1
    }

    /// Adds a field: what has been unescaped since `mark`, and then `tail`.
    #[inline]
    fn push(&mut self, bytes: &[u8], mark: usize, tail: Range<usize>) {
        if self.unescaped.len() == mark {
            self.fields.push(Field { range: tail, unescaped: false });
        } else {
            self.unescaped.extend_from_slice(&bytes[tail]);
            self.fields.push(Field { range: mark..self.unescaped.len(), unescaped: true });
        }
    }

    #[cold]
    fn fail(&mut self, reason: String) {
        self.fault.get_or_insert_with(|| Fault::syntax(reason));
    }
}

/// The position after the line end at `at`, unless more text is needed to tell.
#[inline]
fn next_line(bytes: &[u8], at: usize, last: bool) -> Option<usize> {
    match bytes[at..] {
        [b'\r', b'\n', ..] => Some(at + 2),
        [] | [b'\r'] if !last => None,
        [] => Some(at),
        _ => Some(at + 1),
    }
}

impl Dialect {
    #[inline]
    fn ends_field(&self, bytes: &[u8], at: usize) -> bool {
        self.delimiter.is_at(bytes, at) || matches!(bytes.get(at), None | Some(b'\r' | b'\n'))
    }

    #[inline]
    fn skip_spaces(&self, bytes: &[u8], mut at: usize) -> usize {
        while !self.ends_field(bytes, at) && bytes[at] <= b' ' {
            at += 1;
        }
        at
    }
}

/// A character with a meaning, as UTF-8.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Symbol {
    pub(crate) character: char,
    bytes: [u8; 4],
    len: u8,
}

impl Symbol {
    pub(crate) fn new(character: char) -> Self {
        let mut bytes = [0; 4];
        let len = character.encode_utf8(&mut bytes).len() as u8;
        Self { character, bytes, len }
    }

    pub(crate) fn first(self) -> u8 {
        self.bytes[0]
    }

    fn len(self) -> usize {
        self.len.into()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len()]
    }

    #[inline]
    pub(super) fn is_at(&self, text: &[u8], at: usize) -> bool {
        text.get(at) == Some(&self.first()) && (self.len == 1 || text[at..].starts_with(self.as_bytes()))
    }
}
