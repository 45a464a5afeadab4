//! A quick way through the CSV that most files have. Whatever it declines, [`super::record`] reads.

use std::ops::Range;

use super::Dialect;
use flott_table::text::scan::find;

/// A dialect of one-byte symbols, without escapes, comments or trimming.
#[derive(Clone, Copy)]
pub(super) struct Plain {
    delimiter: u8,
    quote: Option<u8>,
}

impl Plain {
    pub(super) fn of(dialect: &Dialect) -> Option<Self> {
        let symbols = || dialect.quote.into_iter().chain([dialect.delimiter]);
        let simple = symbols().all(|symbol| !matches!(symbol.first(), b'\r' | b'\n' | 0x80..));
        let plain = simple && dialect.escape.is_none() && !dialect.allow_comments && !dialect.trim_spaces;
        plain.then(|| Self {
            delimiter: dialect.delimiter.first(),
            quote: dialect.quote.map(|quote| quote.first()),
        })
    }

    /// The text of the field that starts at `at`, and the position after it. A doubled quote ends it early.
    #[inline]
    pub(super) fn field(self, bytes: &[u8], at: usize) -> Option<(Range<usize>, usize)> {
        let first = *bytes.get(at)?;
        if Some(first) == self.quote {
            let end = find(bytes, at + 1, [first]);
            return Some((at + 1..end, end + 1));
        }
        let end = find(bytes, at, [self.delimiter, b'\r', b'\n']);
        Some((at..end, end))
    }

    /// The field after the one that ends at `end`.
    #[inline]
    pub(super) fn next_field(self, bytes: &[u8], end: usize) -> Option<(Range<usize>, usize)> {
        if *bytes.get(end)? == self.delimiter { self.field(bytes, end + 1) } else { None }
    }

    /// The start of the next line, if this one ends at `end`.
    #[inline]
    pub(super) fn next_line(self, bytes: &[u8], end: usize) -> Option<usize> {
        match bytes.get(end..)? {
            [b'\n', ..] => Some(end + 1),
            [b'\r', b'\n', ..] => Some(end + 2),
            _ => None,
        }
    }

    /// The length of some of the whole records that `bytes` starts with. It looks only at the quotes.
    pub(super) fn whole_records(self, bytes: &[u8]) -> usize {
        let (mut at, mut whole) = (0, 0);
        let quote_from = |from| self.quote.map_or(bytes.len(), |quote| find(bytes, from, [quote]));
        let ends_line = |&at: &usize| match bytes[at..] {
            [b'\r', next, ..] => next != b'\n',
            _ => bytes[at] == b'\n',
        };
        while at < bytes.len() {
            let quote = quote_from(at);
            whole = (at..quote).rfind(ends_line).map_or(whole, |end| end + 1);
            at = quote + 1;
            // Only at the start of a field does a quote open anything.
            if quote == 0 || [self.delimiter, b'\r', b'\n'].contains(&bytes[quote - 1]) {
                at = quote_from(at) + 1;
                while at < bytes.len() && Some(bytes[at]) == self.quote {
                    at = quote_from(at + 1) + 1;
                }
            }
        }
        whole
    }
}
