//! Which table of which database a script means, and how to read its rows.

use std::sync::Arc;
use std::time::Duration;

use flott_database::{Client, ColumnDecoder, Database, DatabaseColumn, DatabaseTable, Misfit, TextRow};
use flott_io::{RetryPolicy, reactor};
use flott_runtime::{Endpoint, Error, Result};
use flott_table::connector::TableDefinition;
use flott_table::types::{Field, Schema, Type};
use flott_table::{ChangeBatch, TableOptions};
use itertools::Itertools;

const PROPERTIES: &str = "properties.";

/// The database at the URL of an option, with the login of the others.
pub(crate) fn database_of(options: &TableOptions, url: &str) -> Result<Database> {
    let own = options.keys_under(PROPERTIES).map(|key| (&key[PROPERTIES.len()..], key));
    let keys = own.chain([("user", "username"), ("password", "password")]);
    let properties = keys.filter_map(|(name, key)| Some((name, options.get(key)?))).collect_vec();
    Database::parse(options.required(url)?, properties)
}

/// A table's columns, as Flink's catalog declares them.
pub(crate) fn schema_of(table: &DatabaseTable) -> Schema {
    let field = |(position, column): (usize, &DatabaseColumn)| {
        let nullable = column.nullable && !table.primary_key.contains(&position);
        Field::new(&column.name, Type::new(column.kind.clone(), nullable))
    };
    table.columns.iter().enumerate().map(field).collect()
}

pub(crate) struct JdbcTable {
    pub database: Arc<Database>,
    pub name: String,
    pub schema: Schema,
    patience: Duration,
}

impl JdbcTable {
    pub(crate) fn new(database: Database, table: &TableDefinition) -> Result<Self> {
        Ok(Self {
            database: Arc::new(database),
            name: table.options.required("table-name")?.to_owned(),
            schema: table.schema.clone(),
            patience: table
                .options
                .duration("connection.max-retry-timeout")?
                .unwrap_or(Duration::from_secs(60)),
        })
    }

    /// It tries again at least so often, and unless that is never, for as long as a server may take to come back.
    pub(crate) fn client(&self, retries: usize) -> Client {
        let policy = RetryPolicy::exponential(Duration::from_millis(100), Duration::from_secs(3));
        let policy =
            if retries == 0 { policy.times(0) } else { policy.within(self.patience).at_least(retries) };
        Client::new(&self.database, policy)
    }

    /// This blocks.
    pub(crate) fn describe(&self) -> Result<DatabaseTable> {
        reactor::block_on(async { self.database.connect().await?.describe(&self.name).await })
    }

    pub(crate) fn endpoint(&self, table: &DatabaseTable) -> Endpoint {
        let endpoint = Endpoint::at(format_args!("{} in {}", table.quoted, self.database));
        table.id.iter().fold(endpoint, |endpoint, id| endpoint.with_fact("the table's oid", id))
    }
}

/// Some declared columns, as a query that calls the table `t` selects them.
pub(crate) struct Selection {
    table: String,
    decoders: Vec<ColumnDecoder>,
}

/// A column, in a query that calls the table `t`.
pub(crate) fn qualified(table: &DatabaseTable, column: usize) -> String {
    format!("t.{}", table.identifier(column))
}

impl Selection {
    pub(crate) fn new(declared: &JdbcTable, table: &DatabaseTable, columns: &[usize]) -> Result<Self> {
        let decoder = |&column: &usize| {
            let (field, position) =
                (&declared.schema[column], table.position(&declared.schema[column].name)?);
            ColumnDecoder::new(
                &declared.database,
                &table.columns[position],
                &qualified(table, position),
                field,
            )
        };
        Ok(Self { table: table.quoted.clone(), decoders: columns.iter().map(decoder).try_collect()? })
    }

    pub(crate) fn width(&self) -> usize {
        self.decoders.len()
    }

    /// A select list that has them first.
    pub(crate) fn before(&self, others: &[String]) -> String {
        let all =
            self.decoders.iter().map(|decoder| &*decoder.selected).chain(others.iter().map(String::as_str));
        all.pad_using(1, |_| "1").join(", ")
    }

    /// `key_of` says which row is meant, for an error.
    pub(crate) fn decode(
        &self,
        rows: &[TextRow],
        key_of: impl Fn(&TextRow) -> Option<String>,
    ) -> Result<ChangeBatch> {
        let columns =
            self.decoders.iter().enumerate().map(|(position, decoder)| decoder.decode(rows, position));
        let columns = columns.try_collect().map_err(|Misfit { row, message }| {
            let key = key_of(&rows[row]).map(|key| format!(", in the row with {key}")).unwrap_or_default();
            Error::bad_input(format_args!("the table {}{key}: {message}", self.table))
        })?;
        Ok(ChangeBatch::inserts(columns, rows.len()))
    }
}
