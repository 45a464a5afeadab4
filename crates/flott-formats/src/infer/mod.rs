//! The table that a path holds, for `SELECT * FROM 'sales.csv'`.
//!
//! Text is read to its end, since a type guessed from a sample could misread a later value in silence.

mod conventions;
mod csv;
mod evidence;
mod json;
mod layout;
mod moments;
mod numbers;
mod partitions;
mod stored;
mod totals;
mod verdict;

use std::collections::BTreeMap;
use std::fmt::Display;

use flott_files::{FileSystem, GLOBS, InputFile, Location};
use flott_runtime::{Error, Result};

use flott_table::types::Schema;
use flott_table::{PlanVersion, TableOptions};

/// A table that needs no `CREATE TABLE`.
#[derive(Clone, Debug)]
pub struct InferredTable {
    /// Its columns.
    pub schema: Schema,
    /// The last of them, whose values are in the names of folders.
    pub partition_keys: Vec<String>,
    /// All of its options, with the connector and the path.
    pub options: Vec<(String, String)>,
    /// A query that uses one of these columns must be refused.
    pub doubts: ColumnDoubts,
}

/// The columns whose values can be read in more than one way, each with a message that names the option that
/// decides. Such values have the type `STRING` meanwhile.
pub type ColumnDoubts = BTreeMap<String, String>;

/// The options that were given, and those found so far.
#[derive(Clone)]
struct Choices(BTreeMap<String, String>, PlanVersion);

impl Choices {
    fn version(&self) -> PlanVersion {
        self.1
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Sets an option unless it has been set.
    fn settle(&mut self, key: &str, value: impl Into<String>) {
        self.0.entry(key.to_owned()).or_insert_with(|| value.into());
    }

    fn options(&self) -> TableOptions {
        self.0.iter().collect()
    }

    /// Whether the table goes on past records that do not parse.
    fn tolerates_bad_records(&self, format: &str) -> Result<bool> {
        let ignores = self.options().flag(&format!("{format}.ignore-parse-errors"))? == Some(true);
        Ok(ignores || self.get("dead-letter.path").is_some())
    }
}

/// Finds the columns and the options of the file or the folder at `path`. The `given` options are kept.
///
/// Where its rows can be read in more than one way, the error names the option that decides.
pub fn infer_table(
    path: &str,
    given: &[(String, String)],
    file_system: &FileSystem,
    version: PlanVersion,
) -> Result<InferredTable> {
    let root = Location::parse(path)?;
    let mut choices = Choices(given.iter().cloned().collect(), version);
    let files = list(&root, choices.get(GLOBS), file_system)?;
    let first = files.first().ok_or_else(|| no_columns(path))?;
    choices.settle("connector", "filesystem");
    choices.settle("path", path);
    let format = match choices.get("format") {
        Some(format) => format.to_owned(),
        None => {
            // A pattern takes in whatever lies there, and a second format would be misread as the first.
            let of = |file: &InputFile| format_of_name(file.location().name());
            if let Some(other) =
                files.iter().find(|file| choices.get(GLOBS).is_some() && of(file) != of(first))
            {
                let doubt = format_args!("by its name, its format is not that of {}", first.location());
                return Err(ask(other, doubt, "'format' = '…'", "or narrow the pattern"));
            }
            format_by_name(first, &mut choices)?.to_owned()
        }
    };
    choices.settle("format", &format);
    let with_types = choices.options().flag("csv.infer-types")? != Some(false);
    choices.0.remove("csv.infer-types");
    let mut doubts = ColumnDoubts::new();
    let schema = match format.as_str() {
        "csv" => csv::infer(&files, with_types, &mut choices, &mut doubts)?,
        "json" => json::infer(&files, &mut choices, &mut doubts)?,
        #[cfg(feature = "avro")]
        "avro" => stored::merge_avro(&files)?,
        #[cfg(feature = "parquet")]
        "parquet" => stored::merge_parquet(&files, &mut choices)?,
        #[cfg(feature = "orc")]
        "orc" => stored::merge(&files, crate::orc::stored_columns)?,
        #[cfg(not(all(feature = "avro", feature = "orc", feature = "parquet")))]
        feature if ["avro", "orc", "parquet"].contains(&feature) => return Err(crate::left_out(feature)),
        _ => {
            return Err(Error::invalid(format_args!(
                "the format '{format}' needs a table from CREATE TABLE"
            )));
        }
    };
    if schema.is_empty() {
        return Err(no_columns(path));
    }
    let partitions = match version {
        PlanVersion::V1 => Vec::new(),
        _ => partitions::infer(&files, &root, &schema, with_types, &mut choices, &mut doubts)?,
    };
    if let Some(name) = choices.0.keys().find_map(|key| key.strip_prefix(verdict::TYPE_PREFIX)) {
        let message =
            format!("'{}{name}' names no column of {path} whose type is inferred", verdict::TYPE_PREFIX);
        return Err(Error::invalid(message));
    }
    let partition_keys = partitions.iter().map(|field| field.name.clone()).collect();
    let schema = schema.iter().cloned().chain(partitions).collect();
    Ok(InferredTable { schema, partition_keys, options: choices.0.into_iter().collect(), doubts })
}

/// The files that are not empty.
fn list(root: &Location, globs: Option<&str>, file_system: &FileSystem) -> Result<Vec<InputFile>> {
    let mut listed =
        globs.map_or_else(|| file_system.list(root), |globs| file_system.list_globs(root, globs, false))?;
    if listed.is_empty() {
        // A partition's key may start as hidden names do.
        let names = file_system.names(root)?;
        let keys: Vec<_> = names.iter().filter_map(|name| Some(name.split_once('=')?.0)).collect();
        listed = file_system.list_input(root, false, &keys)?;
    }
    Ok(listed.into_iter().map(|status| file_system.input(status)).filter(|file| file.size() > 0).collect())
}

fn no_columns(path: impl Display) -> Error {
    Error::bad_input(format_args!("{path} is empty, so its columns cannot be inferred"))
}

/// The format that a name's extension stands for, and its field delimiter if that is not the default.
pub fn format_of_name(name: &str) -> Option<(&'static str, Option<&'static str>)> {
    Some(match name.to_lowercase().rsplit('.').nth(flott_files::is_compressed(name).into())? {
        "csv" => ("csv", None),
        "tsv" | "tab" => ("csv", Some("\\t")),
        "json" | "jsonl" | "ndjson" => ("json", None),
        "parquet" => ("parquet", None),
        "avro" => ("avro", None),
        "orc" => ("orc", None),
        _ => return None,
    })
}

fn format_by_name(file: &InputFile, choices: &mut Choices) -> Result<&'static str> {
    let (format, delimiter) = format_of_name(file.location().name()).ok_or_else(|| {
        ask(
            file,
            "its name does not tell its format",
            "'format' = 'csv'",
            "or 'json', 'parquet', 'orc' or 'avro'",
        )
    })?;
    delimiter.into_iter().for_each(|delimiter| choices.settle("csv.field-delimiter", delimiter));
    Ok(format)
}

/// An error that says how to settle a doubt.
fn ask(file: &InputFile, doubt: impl Display, option: impl Display, otherwise: impl Display) -> Error {
    let file = file.location();
    Error::bad_input(format_args!(
        "{file}: {doubt}. After the path, write /*+ OPTIONS({option}) */, {otherwise}"
    ))
}
