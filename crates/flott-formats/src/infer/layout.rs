//! A CSV file's delimiter and header.

use flott_files::InputFile;
use flott_runtime::Result;
use flott_table::PlanVersion;
use itertools::Itertools;

use super::evidence::is_value;
use super::{Choices, ask, no_columns};
use crate::csv::{Fields, Framing, Header, Lines, is_part_file};
use crate::fault::excerpt;

/// As the option spells them.
const DELIMITERS: [&str; 4] = [",", ";", "\\t", "|"];

/// The delimiter is judged by this many records. All are checked later.
const SAMPLE_RECORDS: usize = 200;

/// Empty rows are passed over, whether or not there is a header.
fn open(file: &InputFile, choices: &Choices) -> Result<Lines> {
    let mut choices = choices.clone();
    choices.0.insert("csv.header".to_owned(), "true".to_owned());
    Lines::open(file, &Framing::from_options(&choices.options(), "csv.")?, 0..u64::MAX)
}

/// The number of fields of each of the first records, or zero if it is malformed.
fn widths(file: &InputFile, choices: &Choices, delimiter: &str) -> Result<Vec<usize>> {
    let mut choices = choices.clone();
    choices.settle("csv.field-delimiter", delimiter);
    choices.settle("csv.trim-spaces", "true");
    let mut lines = open(file, &choices)?;
    let mut widths = Vec::new();
    while widths.len() < SAMPLE_RECORDS && lines.advance()? {
        widths.push(lines.fields().map_or(0, |fields| fields.len()));
    }
    Ok(widths)
}

/// Excel takes a first line such as `sep=;` for the delimiter's name.
pub(super) fn settle_named_delimiter(file: &InputFile, choices: &mut Choices) -> Result<()> {
    let mut whole_lines = choices.clone();
    whole_lines.0.insert("csv.field-delimiter".to_owned(), "\u{1}".to_owned());
    let mut lines = open(file, &whole_lines)?;
    if lines.advance()?
        && let Some(delimiter) = lines.fields().ok().and_then(|fields| fields.get(0)?.strip_prefix("sep="))
        && delimiter.chars().count() == 1
    {
        choices.settle("csv.field-delimiter", delimiter);
        choices.settle("csv.skip-lines", "1");
    }
    Ok(())
}

pub(super) fn settle_delimiter(file: &InputFile, choices: &mut Choices) -> Result<()> {
    if choices.get("csv.field-delimiter").is_some() {
        return Ok(());
    }
    // Each delimiter that divides the first line, and how many records it divides alike.
    let mut fitting = Vec::new();
    let mut divides_later_lines = None;
    for delimiter in DELIMITERS {
        let widths = widths(file, choices, delimiter)?;
        match widths[..] {
            [first @ (2..), ..] => {
                fitting.push((delimiter, widths.iter().filter(|&&width| width == first).count()))
            }
            [.., last @ (2..)]
                if widths.iter().filter(|&&width| width == last).count() * 2 >= widths.len() =>
            {
                divides_later_lines.get_or_insert(delimiter);
            }
            _ => {}
        }
    }
    match (&fitting.into_iter().max_set_by_key(|&(_, alike)| alike)[..], divides_later_lines) {
        ([(only, _)], _) => choices.settle("csv.field-delimiter", *only),
        // The lines then differ in length, and the reading says so.
        ([], later) => choices.settle("csv.field-delimiter", later.unwrap_or(",")),
        ([(first, _), (second, _), ..], _) => {
            let doubt = format!("both '{first}' and '{second}' could be the delimiter");
            return Err(ask(
                file,
                doubt,
                format_args!("'csv.field-delimiter' = '{first}'"),
                format_args!("or '{second}'"),
            ));
        }
    }
    Ok(())
}

/// Whether a space follows every delimiter of the first record.
fn is_spaced(file: &InputFile, choices: &Choices) -> Result<bool> {
    let mut lines = open(file, choices)?;
    let is_spaced =
        |fields: Fields<'_>| fields.len() > 1 && fields.iter().skip(1).all(|name| name.starts_with(' '));
    Ok(lines.advance()? && lines.fields().is_ok_and(is_spaced))
}

/// Settles whether there is a header. Without one, the names that it returns are empty.
pub(super) fn settle_header(file: &InputFile, choices: &mut Choices) -> Result<Header> {
    if is_spaced(file, choices)? {
        choices.settle("csv.trim-spaces", "true");
    }
    let Header(names) = open(file, choices)?.next_names()?.ok_or_else(|| no_columns(file.location()))?;
    if choices.get("csv.header").is_none() {
        if let Some(value) = names.iter().find(|name| is_value(name)) {
            let doubt =
                format!("the first line may be a header or data, since it holds '{}'", excerpt(value));
            return Err(ask(file, doubt, "'csv.header' = 'false'", "or 'true' if it is a header"));
        }
        // A spreadsheet pads a title with delimiters.
        if names.len() > 2 && names[1..].iter().all(String::is_empty) {
            let doubt =
                format!("the first line, '{}', looks like a title and not a header", excerpt(&names[0]));
            return Err(ask(
                file,
                doubt,
                "'csv.skip-lines' = '1'",
                "with the number of lines above the header",
            ));
        }
        choices.settle("csv.header", "true");
    }
    if choices.options().flag("csv.header")? == Some(true) {
        return Ok(Header(names));
    }
    if !is_part_file(file) && (names.len() > 1 || choices.version() == PlanVersion::V1) {
        choices.settle("csv.skip-empty-rows", "true");
    }
    Ok(Header(vec![String::new(); names.len()]))
}
