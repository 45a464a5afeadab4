//! `csv`.

mod decode;
mod encode;
mod file;
mod header;
mod plain;
mod record;
mod skip;

use std::ops::Range;
use std::sync::Arc;

use fancy_regex::Regex;
use flott_files::{Charset, InputFile, TextOptions};
use flott_runtime::{Error, Result};

use self::decode::CsvDecoder;
use self::encode::CsvEncoder;
pub(super) use self::file::Lines;
pub(super) use self::header::Header;
pub(super) use self::record::Fields;
use self::record::Symbol;
pub(super) use self::skip::is_part_file;
use super::locale::Locale;
use super::records::{LineEncoder, RecordDecoder, RecordEncoder, TextFile};
use super::time::Standard;
use super::{Codec, FileDecoder, FileEncoder, Piece, check_types};
use flott_table::TableOptions;
use flott_table::types::{Kind, Schema};

/// The options that decide where records and fields end.
#[derive(Clone, Copy)]
struct Dialect {
    delimiter: Symbol,
    quote: Option<Symbol>,
    escape: Option<Symbol>,
    allow_comments: bool,
    trim_spaces: bool,
    /// In a table of one column a blank line is a row.
    skip_blank_lines: bool,
    /// How many lines at the start of a file are not CSV.
    title_lines: u64,
    text: TextOptions,
}

/// The options that decide which of a file's records are rows.
#[derive(Clone)]
pub(super) struct Framing {
    dialect: Dialect,
    header: bool,
    skip_empty_rows: Option<bool>,
    skip_pattern: Option<Regex>,
}

#[derive(Clone)]
struct Csv {
    schema: Schema,
    framing: Framing,
    locale: Locale,
    standard: Standard,
    array_delimiter: String,
    null_literal: Option<String>,
    empty_is_null: bool,
    /// Whether a writer uses quotes to tell empty text from `NULL`, and rows from the lines that readers skip.
    quotes_empty: bool,
    ignore_errors: bool,
    ignore_extra_fields: bool,
    allow_trailing_delimiter: bool,
    require_all_fields: bool,
    scientific_messages: bool,
}

pub(super) fn create(options: &TableOptions, prefix: &str, schema: &Schema) -> Result<Arc<dyn Codec>> {
    check_types("csv", schema, |kind| match kind {
        Kind::Map(..) | Kind::Multiset(_) => Some("a map"),
        Kind::IntervalDayTime | Kind::IntervalYearMonth => Some("an interval"),
        Kind::Array(element) if element.kind.is_nested() => Some("two levels of nesting"),
        Kind::Row(fields) if fields.iter().any(|field| field.ty.kind.is_nested()) => {
            Some("two levels of nesting")
        }
        _ => None,
    })?;
    let key = |name: &str| format!("{prefix}{name}");
    let flag = |name, default| Ok::<_, Error>(options.flag(&key(name))?.unwrap_or(default));
    let filled = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let array_delimiter =
        options.parsed(&key("array-element-delimiter"), "at least one character", filled)?;
    let mut framing = Framing::from_options(options, prefix)?;
    framing.dialect.skip_blank_lines = schema.len() > 1;
    Ok(Arc::new(Csv {
        schema: schema.clone(),
        framing,
        locale: Locale::from_options(options, prefix)?,
        standard: Standard::from_options(options, prefix)?,
        array_delimiter: array_delimiter.unwrap_or_else(|| ";".to_owned()),
        null_literal: options.get(&key("null-literal")).map(str::to_owned),
        empty_is_null: flag("empty-string-as-null", false)?,
        quotes_empty: flag("quote-empty", false)?,
        ignore_errors: flag("ignore-parse-errors", false)?,
        ignore_extra_fields: flag("ignore-trailing-unmappable", false)?,
        allow_trailing_delimiter: flag("allow-trailing-comma", true)?,
        require_all_fields: flag("fail-on-missing-columns", false)?,
        scientific_messages: flag("write-bigdecimal-in-scientific-notation", false)?,
    }))
}

impl Framing {
    pub(super) fn from_options(options: &TableOptions, prefix: &str) -> Result<Self> {
        let key = |name: &str| format!("{prefix}{name}");
        let pattern =
            options.parsed(&key("skip-pattern"), "a regular expression", |text| Regex::new(text).ok())?;
        Ok(Self {
            dialect: Dialect::from_options(options, prefix)?,
            header: options.flag(&key("header"))?.unwrap_or(false),
            skip_empty_rows: options.flag(&key("skip-empty-rows"))?,
            skip_pattern: pattern.filter(|pattern| !pattern.as_str().is_empty()),
        })
    }

    pub(super) fn delimiter(&self) -> char {
        self.dialect.delimiter.character
    }
}

impl Dialect {
    fn from_options(options: &TableOptions, prefix: &str) -> Result<Self> {
        let key = |name: &str| format!("{prefix}{name}");
        let flag = |name| Ok::<_, Error>(options.flag(&key(name))?.unwrap_or(false));
        let symbol = |name, read: fn(&str) -> Option<char>| {
            options.parsed(&key(name), "a single character", |text| read(text).map(Symbol::new))
        };
        let quote = match (symbol("quote-character", single_character)?, flag("disable-quote-character")?) {
            (Some(_), true) => {
                let message = format!(
                    "'{prefix}quote-character' and '{prefix}disable-quote-character' exclude each other"
                );
                return Err(Error::invalid(message));
            }
            (None, true) => None,
            (quote, false) => Some(quote.unwrap_or(Symbol::new('"'))),
        };
        let delimiter = symbol("field-delimiter", java_character)?.unwrap_or(Symbol::new(','));
        if Some(delimiter) == quote {
            return Err(Error::invalid(format_args!(
                "'{prefix}field-delimiter' must differ from the quote character"
            )));
        }
        let charset = options.get(&key("charset")).map(Charset::named).transpose()?.unwrap_or(Charset::UTF_8);
        Ok(Self {
            delimiter,
            quote,
            escape: symbol("escape-character", single_character)?,
            allow_comments: flag("allow-comments")?,
            trim_spaces: flag("trim-spaces")?,
            skip_blank_lines: true,
            title_lines: options.number(&key("skip-lines"))?.unwrap_or(0),
            text: TextOptions { charset, ..TextOptions::default() },
        })
    }

    fn text_of(&self, file: &InputFile) -> TextFile {
        TextFile { file: file.clone(), options: self.text }
    }
}

fn single_character(text: &str) -> Option<char> {
    text.parse().ok()
}

/// A character, or its escape in Java: `\t`, `\u0001` or `\001`.
fn java_character(text: &str) -> Option<char> {
    let Some(escape) = text.strip_prefix('\\').filter(|escape| !escape.is_empty()) else {
        return single_character(text);
    };
    let code = |digits, radix| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
    match escape {
        "t" => Some('\t'),
        "n" => Some('\n'),
        "r" => Some('\r'),
        "b" => Some('\x08'),
        "f" => Some('\x0C'),
        _ if escape.starts_with('u') && escape.len() == 5 => code(&escape[1..], 16),
        _ => code(escape, 8).or_else(|| single_character(escape)),
    }
}

impl Csv {
    /// Whether the table has one column, and a blank line is a value of it.
    fn has_blank_rows(&self) -> bool {
        let blank_is_null = self.empty_is_null || self.null_literal.as_deref() == Some("");
        self.schema.len() == 1 && (blank_is_null || self.schema[0].ty.kind.is_string())
    }

    fn checked_for_writing(&self) -> Result<Self> {
        if self.framing.dialect.text.charset != Charset::UTF_8
            || self.framing.dialect.title_lines > 0
            || self.locale.decimal_separator.is_some()
            || self.locale.date_order.is_some()
        {
            let options = "'csv.charset', 'csv.skip-lines', 'csv.decimal-separator' and 'csv.date-order'";
            return Err(Error::unsupported(format_args!("{options} are only for reading")));
        }
        Ok(self.clone())
    }
}

impl Codec for Csv {
    fn decoder(&self, columns: &[usize]) -> Result<Box<dyn RecordDecoder>> {
        Ok(Box::new(CsvDecoder::by_position(self.clone(), columns)))
    }

    fn encoder(&self) -> Result<Box<dyn RecordEncoder>> {
        Ok(Box::new(CsvEncoder::new(self.checked_for_writing()?, !self.scientific_messages, false)))
    }

    fn ignores_errors(&self) -> Option<bool> {
        Some(self.ignore_errors)
    }

    fn cut(&self, file: &InputFile, piece_bytes: u64) -> Result<Vec<Range<u64>>> {
        file::cut(self, file, piece_bytes)
    }

    fn open(&self, piece: Piece<'_>) -> Result<Box<dyn FileDecoder>> {
        file::open(self, piece)
    }

    fn file_encoder(&self) -> Result<Box<dyn FileEncoder>> {
        // Flink's file writer takes no notice of `write-bigdecimal-in-scientific-notation`.
        let encoder = CsvEncoder::new(self.checked_for_writing()?, false, self.framing.header);
        Ok(Box::new(LineEncoder(Box::new(encoder), b"\n".to_vec())))
    }
}
