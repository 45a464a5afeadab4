//! Partition values as folder names, in Hive's style: `day=2024-03-05/site=east%2Fwest`.

use std::fmt::Write;
use std::ops::RangeInclusive;

use arrow::array::Array;
use chrono::NaiveDate;
use flott_runtime::{Error, Result};
use percent_encoding::percent_decode_str;

use flott_table::ChangeBatch;
use flott_table::connector::{PartitionFilter, TableDefinition};
use flott_table::text::{self, RowPrinter};
use flott_table::types::{Field, Kind, Schema, Value};

const DAYS_OF_FOUR_DIGIT_YEARS: RangeInclusive<i32> = -719_528..=2_932_896;

/// Which of a table's columns are in the names of its folders.
#[derive(Clone)]
pub(super) struct Partitioning {
    /// All physical columns.
    pub(super) schema: Schema,
    /// The positions of the partition columns, outermost folder first.
    pub(super) keys: Vec<usize>,
    /// The positions of the columns that are in the files.
    pub(super) stored: Vec<usize>,
    /// Stands for `NULL` and for the empty string.
    default_name: String,
    /// Whether dates and timestamps are named as Hive names them, and not as Flink does.
    is_for_hive: bool,
}

impl Partitioning {
    pub(super) fn new(table: &TableDefinition, is_for_hive: bool) -> Self {
        Self {
            is_for_hive,
            schema: table.schema.clone(),
            keys: table.partition_keys.clone(),
            stored: (0..table.schema.len()).filter(|column| !table.partition_keys.contains(column)).collect(),
            default_name: table
                .options
                .get("partition.default-name")
                .unwrap_or("__DEFAULT_PARTITION__")
                .to_owned(),
        }
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.keys.iter().map(|&key| &self.schema[key])
    }

    /// Refuses partition columns whose values could not be read back from a name.
    pub(super) fn check_types(&self) -> Result<()> {
        let readable = |kind: &Kind| {
            kind.is_string() || kind.is_numeric() || kind.is_datetime() || *kind == Kind::Boolean
        };
        match self.fields().find(|field| !readable(&field.ty.kind)) {
            Some(field) => Err(Error::unsupported(format_args!("a table cannot be partitioned by {field}"))),
            None => Ok(()),
        }
    }

    /// The folder of one row, given the partition columns.
    pub(super) fn folder<'a>(&self, columns: impl Iterator<Item = &'a dyn Array>, row: usize) -> String {
        self.folder_of_texts(self.fields().zip(columns).map(|(field, column)| match &field.ty.kind {
            _ if column.is_null(row) => String::new(),
            kind if self.is_for_hive => name_in_hive(column, row, kind),
            kind => name(column, row, kind),
        }))
    }

    /// The folder of the partition whose values have these texts.
    pub(super) fn folder_of_texts(&self, texts: impl IntoIterator<Item = String>) -> String {
        let mut folder = String::new();
        for (field, value) in self.fields().zip(texts) {
            if !folder.is_empty() {
                folder.push('/');
            }
            escape(&mut folder, &field.name);
            folder.push('=');
            escape(&mut folder, if value.is_empty() { &self.default_name } else { &value });
        }
        folder
    }

    /// The text of each partition column in `folder`, a path below the table's.
    pub(super) fn texts(&self, folder: &str) -> Result<Vec<String>> {
        let unescape = |text| percent_decode_str(text).decode_utf8_lossy();
        let named: Vec<_> = folder.split('/').filter_map(|name| name.rsplit_once('=')).collect();
        let text = |field: &Field| {
            let found = named.iter().find(|(name, _)| unescape(name) == field.name);
            let missing =
                || Error::bad_input(format_args!("no folder names the partition column '{}'", field.name));
            found.map(|(_, text)| unescape(text).into_owned()).ok_or_else(missing)
        };
        self.fields().map(text).collect()
    }

    /// Whether a query needs the partition with these values.
    pub(super) fn passes(&self, values: &[Value], filter: Option<&PartitionFilter>) -> Result<bool> {
        let Some(filter) = filter else { return Ok(true) };
        let columns = values.iter().zip(self.fields()).map(|(value, field)| value.to_array(&field.ty.kind));
        Ok(filter(&ChangeBatch::inserts(columns.collect::<Result<_>>()?, 1))?.true_count() > 0)
    }

    /// The value of each partition column in `folder`.
    pub(super) fn values(&self, folder: &str) -> Result<Vec<Value>> {
        self.values_of_texts(self.texts(folder)?)
    }

    pub(super) fn values_of_texts(&self, texts: Vec<String>) -> Result<Vec<Value>> {
        let value = |(field, text): (&Field, String)| {
            let value = if text == self.default_name {
                Some(Value::Null).filter(|_| field.ty.nullable)
            } else {
                parse(&text, &field.ty.kind)
            };
            value.ok_or_else(|| {
                Error::bad_input(format_args!("'{text}' is no value of the partition column {field}"))
            })
        };
        self.fields().zip(texts).map(value).collect()
    }
}

fn escape(out: &mut String, text: &str) {
    for c in text.chars() {
        if c.is_ascii_control() || r##""#%'*/:=?\{}[]^"##.contains(c) {
            let _ = write!(out, "%{:02X}", u32::from(c));
        } else {
            out.push(c);
        }
    }
}

/// Flink names a folder after a value's internal form, which for a date or a time is a number.
fn name(column: &dyn Array, row: usize, kind: &Kind) -> String {
    match Value::from_array(column, row, kind) {
        Value::Date(number) | Value::Time(number) => number.to_string(),
        Value::Timestamp(time) => {
            let mut name = String::new();
            text::write_local_date_time(&mut name, time);
            name
        }
        _ => RowPrinter::cell(column, row, kind),
    }
}

/// Hive writes no zeros at the end of a fraction.
fn name_in_hive(column: &dyn Array, row: usize, kind: &Kind) -> String {
    let name = RowPrinter::cell(column, row, kind);
    if matches!(kind, Kind::Timestamp(1..) | Kind::Decimal(_, 1..)) {
        return name.trim_end_matches('0').trim_end_matches('.').to_owned();
    }
    if *kind == Kind::Boolean { name.to_lowercase() } else { name }
}

fn parse(text: &str, kind: &Kind) -> Option<Value> {
    Some(match *kind {
        Kind::Boolean => Value::Boolean(text::parse_boolean(text)?),
        Kind::TinyInt => Value::Integer(text.parse::<i8>().ok()?.into()),
        Kind::SmallInt => Value::Integer(text.parse::<i16>().ok()?.into()),
        Kind::Int => Value::Integer(text.parse::<i32>().ok()?.into()),
        Kind::BigInt => Value::Integer(text.parse().ok()?),
        Kind::Float => Value::Float(text::parse_float(text)?.into()),
        Kind::Double => Value::Float(text::parse_double(text)?),
        Kind::Decimal(precision, scale) => Value::Decimal(text::parse_decimal(text, precision, scale)?),
        Kind::Date => match text.parse() {
            Ok(days) => Value::Date(Some(days).filter(|days| DAYS_OF_FOUR_DIGIT_YEARS.contains(days))?),
            Err(_) => Value::Date(text.parse::<NaiveDate>().ok()?.to_epoch_days()),
        },
        Kind::Time(_) => Value::Time(text.parse().ok().or_else(|| text::parse_time(text))?),
        Kind::Timestamp(precision) | Kind::TimestampLtz(precision) => {
            let mut text = text.replace('T', " ");
            if text.matches(':').count() == 1 {
                text.push_str(":00");
            }
            Value::Timestamp(text::parse_timestamp(&text)?.truncate(precision))
        }
        _ => Value::String(text.to_owned()),
    })
}
