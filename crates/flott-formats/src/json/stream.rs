//! The objects of a file in which they may span lines and stand in arrays.

use flott_files::ByteReader;
use flott_runtime::Result;

use crate::records::{Records, TextFile};
use flott_table::text::scan::find;

pub(crate) struct Values {
    text: TextFile,
    window: ByteReader,
    /// Whether the window reaches the end of the file.
    last: bool,
    /// Whether an array around the objects is open.
    in_array: bool,
}

impl Values {
    pub(crate) fn open(text: &TextFile, position: u64) -> Result<Self> {
        let mut values = Self { text: text.clone(), window: text.window(0)?, last: false, in_array: false };
        while values.position() < position && values.next()?.is_some() {}
        Ok(values)
    }
}

impl Records for Values {
    fn next(&mut self) -> Result<Option<(u64, &[u8])>> {
        loop {
            let text = self.window.text();
            let length = match text.first() {
                Some(&byte @ (b' ' | b'\t' | b'\r' | b'\n' | b',' | b'[' | b']')) => {
                    self.in_array = byte == b'[' || self.in_array && byte != b']';
                    self.window.consume(1);
                    continue;
                }
                Some(b'{') => object_length(text),
                // Anything else is a bad record, which ends where a good one may start.
                Some(_) => memchr::memchr2(b'{', b'\n', text),
                None if !self.last => None,
                None if self.in_array => {
                    return Err(self
                        .text
                        .file
                        .error_at(self.position(), "the file ends inside an array")
                        .into());
                }
                None => return Ok(None),
            };
            match length.or(self.last.then_some(text.len())) {
                Some(length) => return Ok(Some((self.position(), self.window.take(length)))),
                None => {
                    self.last = !self.text.fill(&mut self.window, "a brace or a quote may not be closed")?
                }
            }
        }
    }

    fn position(&self) -> u64 {
        self.window.position()
    }
}

/// The length of the object that `text` starts with, unless it goes on past the end.
fn object_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth, mut in_string) = (0, 0_usize, false);
    loop {
        at = if in_string { find(text, at, *b"\"\\") } else { find(text, at, *b"\"{}") };
        match text.get(at)? {
            b'"' => in_string = !in_string,
            b'\\' => at += 1,
            b'{' => depth += 1,
            _ if depth == 1 => return Some(at + 1),
            _ => depth -= 1,
        }
        at += 1;
    }
}
