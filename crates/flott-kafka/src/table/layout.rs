//! Which of a table's columns are in a record's key and in its value, and in which formats.

use flott_formats::Format;
use flott_runtime::{Error, Result};
use flott_table::connector::{ChangelogMode, TableDefinition};
use flott_table::types::Field;

use super::list;

#[derive(Clone)]
pub(super) struct RecordLayout {
    pub key: Option<Part>,
    pub value: Part,
    /// Whether a record replaces the one before it with its key.
    pub upserts: bool,
    /// The number of physical columns.
    pub width: usize,
}

/// A key or a value.
#[derive(Clone)]
pub(super) struct Part {
    pub format: Format,
    /// The table's column for each of the format's.
    pub columns: Vec<usize>,
}

impl Part {
    /// `prefix` starts the name of each of the columns, and the format knows them without it.
    fn new(table: &TableDefinition, option: &str, columns: Vec<usize>, prefix: &str) -> Result<Self> {
        let field = |&column: &usize| {
            let Field { name, ty, .. } = &table.schema[column];
            let short = name.strip_prefix(prefix).ok_or_else(|| {
                Error::invalid(format_args!(
                    "the key's column `{name}` lacks the 'key.fields-prefix' '{prefix}'"
                ))
            })?;
            Ok(Field::new(short, ty.clone()))
        };
        let schema = columns.iter().map(field).collect::<Result<_>>()?;
        Ok(Self { format: Format::of_table(table, option, &schema)?, columns })
    }

    /// Whether a missing key or value stands for a row of `NULL`, and not for no row.
    pub(super) fn holds_null(&self) -> bool {
        self.format.name() == "raw"
    }

    fn require_inserts(&self, role: &str) -> Result<()> {
        if self.format.carries_changes() {
            let name = self.format.name();
            return Err(Error::invalid(format_args!(
                "{role} needs a format of inserts, and '{name}' carries changes"
            )));
        }
        Ok(())
    }
}

impl RecordLayout {
    /// For the connector `kafka`.
    pub(super) fn of_log(table: &TableDefinition) -> Result<Self> {
        let options = &table.options;
        let value_option = match (options.get("format"), options.get("value.format")) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid("'format' and 'value.format' cannot both be set"));
            }
            (None, Some(_)) => "value.format",
            (_, None) => "format",
        };
        let names = list(options, "key.fields");
        if names.is_empty() == options.get("key.format").is_some() {
            return Err(Error::invalid("'key.format' and 'key.fields' must be set together"));
        }
        let column = |name: &&str| {
            let unknown =
                || Error::invalid(format_args!("'key.fields' names `{name}`, which is no physical column"));
            table.schema.index_of(name).ok_or_else(unknown)
        };
        let layout = Self::new(table, names.iter().map(column).collect::<Result<_>>()?, value_option, false)?;
        if !table.primary_key.is_empty() && !layout.value.format.carries_changes() {
            return Err(Error::invalid(format_args!(
                "the format '{}' has only inserts, so it cannot keep a PRIMARY KEY; use the connector 'upsert-kafka'",
                layout.value.format.name()
            )));
        }
        Ok(layout)
    }

    /// For the connector `upsert-kafka`.
    pub(super) fn of_upserts(table: &TableDefinition) -> Result<Self> {
        if table.primary_key.is_empty() {
            return Err(Error::invalid(
                "the connector 'upsert-kafka' needs a PRIMARY KEY, which is the records' key",
            ));
        }
        let layout = Self::new(table, table.primary_key.clone(), "value.format", true)?;
        layout.value.require_inserts("the connector 'upsert-kafka'")?;
        Ok(layout)
    }

    fn new(
        table: &TableDefinition,
        key_columns: Vec<usize>,
        value_option: &str,
        upserts: bool,
    ) -> Result<Self> {
        let (options, width) = (&table.options, table.schema.len());
        let prefix = options.get("key.fields-prefix").unwrap_or_default();
        let value_has_key =
            options.choice("value.fields-include", &[("ALL", true), ("EXCEPT_KEY", false)])?;
        let value_has_key = value_has_key.unwrap_or(true);
        if value_has_key && !prefix.is_empty() {
            return Err(Error::invalid("'key.fields-prefix' needs 'value.fields-include' = 'EXCEPT_KEY'"));
        }
        let value_columns =
            (0..width).filter(|column| value_has_key || !key_columns.contains(column)).collect();
        let value = Part::new(table, value_option, value_columns, "")?;
        let key = (!key_columns.is_empty())
            .then(|| Part::new(table, "key.format", key_columns, prefix))
            .transpose()?;
        key.iter().try_for_each(|key| key.require_inserts("a key"))?;
        Ok(Self { key, value, upserts, width })
    }

    pub(super) fn changelog_mode(&self) -> ChangelogMode {
        if self.upserts { ChangelogMode::Upsert } else { self.value.format.changelog_mode() }
    }
}
