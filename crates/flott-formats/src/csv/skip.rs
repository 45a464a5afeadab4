//! Records that are no rows: a spreadsheet's empty ones, a repeated header, and those of `csv.skip-pattern`.

use fancy_regex::Regex;
use flott_files::InputFile;

use super::Dialect;

#[derive(Clone, Default)]
pub(super) struct Skipped {
    pub(super) empty_rows: bool,
    /// The header's text, which files that were joined end to end have again.
    pub(super) header: Option<Box<[u8]>>,
    pub(super) pattern: Option<Regex>,
}

/// Whether a file is named as those of sinks are. They write only rows, even where a row is all `NULL`.
pub(crate) fn is_part_file(file: &InputFile) -> bool {
    file.location().name().starts_with("part-")
}

impl Skipped {
    /// Whether the record that `text` starts with may be one. A glance rules out nearly all.
    #[inline]
    pub(super) fn may_start(&self, text: &[u8], dialect: &Dialect) -> bool {
        let is_filler = |byte: u8| byte <= b' ' || byte == dialect.delimiter.first();
        let may_be_empty = || match *text {
            [first, second, ..] if dialect.quote.is_some_and(|quote| quote.first() == first) => {
                first == second || !first.is_ascii()
            }
            [first, second, ..] => {
                is_filler(first) && (matches!(first, b'\r' | b'\n') || !second.is_ascii_alphanumeric())
            }
            _ => true,
        };
        self.empty_rows && may_be_empty()
            || self
                .header
                .as_ref()
                .is_some_and(|header| text.first() == header.first() && text.starts_with(header))
            || self.pattern.is_some()
    }

    /// `record` is without its line end.
    #[inline]
    pub(super) fn includes(&self, record: &[u8], dialect: &Dialect) -> bool {
        self.may_start(record, dialect) && self.examine(record, dialect)
    }

    fn examine(&self, record: &[u8], dialect: &Dialect) -> bool {
        let Ok(text) = str::from_utf8(record) else { return false };
        let (delimiter, quote) = (dialect.delimiter.character, dialect.quote.map(|quote| quote.character));
        let is_blank = |field: &str| field.trim_ascii().is_empty();
        let is_quoted_nothing = |field: &str| field.trim_ascii().chars().map(Some).eq([quote; 2]);
        // Unless a writer quotes everything, `""` is how it tells a row from an empty line.
        let quotes_all = || {
            let is_quoted = |header: &[u8]| dialect.quote.is_some_and(|quote| quote.is_at(header, 0));
            text.contains(delimiter) && self.header.as_deref().is_none_or(is_quoted)
        };
        let fields = || text.split(delimiter);
        self.empty_rows && (fields().all(is_blank) || fields().all(is_quoted_nothing) && quotes_all())
            || self.header.as_deref() == Some(record)
            || self.pattern.as_ref().is_some_and(|pattern| pattern.is_match(text).unwrap_or(false))
    }
}
