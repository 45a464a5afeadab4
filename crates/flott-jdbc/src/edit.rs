//! `UPDATE`, `DELETE` and `TRUNCATE TABLE`, in one transaction.
//!
//! flott works out the condition and the new values, so they mean what they do in a query. It reads and locks the rows a
//! page at a time, in the order of the table's primary key, and changes those that match by that key.

use std::sync::Arc;

use flott_database::{Connection, Dialect};
use flott_io::reactor;
use flott_runtime::{Error, Result};
use flott_table::connector::{RowEdit, ScanRequest, TableEditor};
use flott_table::types::Value;
use itertools::Itertools;

use crate::scan::{JdbcScan, ScanOptions, ScanQuery};
use crate::table::JdbcTable;

/// The rows of one statement. SQLite nests terms at most a thousand deep.
const PAGE_ROWS: usize = 500;

pub(crate) struct JdbcEditor {
    pub table: Arc<JdbcTable>,
    pub scan: ScanOptions,
}

impl TableEditor for JdbcEditor {
    fn edit(&self, edit: &RowEdit) -> Result<u64> {
        let changed = reactor::block_on(async {
            let mut connection = self.table.database.connect().await?;
            let request = ScanRequest {
                columns: edit.read.clone(),
                filters: edit.filters.clone(),
                ..Default::default()
            };
            let query = ScanQuery::new(
                &JdbcScan::new(&self.table, &self.scan, request),
                connection.describe(&self.table.name).await?,
            )?;
            if self.scan.is_partitioned() {
                return Err(Error::invalid(
                    "its 'scan.partition' options hide rows; declare the table without them",
                ));
            } else if !query.table.is_transactional {
                return Err(Error::invalid(
                    "its engine has no transactions, so a failure would leave it half changed",
                ));
            } else if edit.condition.is_none() && edit.assignments.is_none() {
                return connection.execute(&format!("DELETE FROM {}", query.table.quoted)).await;
            }
            connection.execute(self.table.database.dialect.begin()).await?;
            let changed = self.edit_pages(&mut connection, &query, edit).await?;
            connection.execute("COMMIT").await.map(|_| changed)
        });
        changed.map_err(|error| error.context(format_args!("cannot change '{}'", self.table.name)))
    }
}

impl JdbcEditor {
    async fn edit_pages(
        &self,
        connection: &mut Connection,
        query: &ScanQuery,
        edit: &RowEdit,
    ) -> Result<u64> {
        let (table, database) = (&query.table, &self.table.database);
        if query.key.is_empty() {
            return Err(Error::invalid(
                "it needs a primary key in the database, by which its rows are found",
            ));
        }
        let mut targets = Vec::new();
        for &column in edit.assignments.iter().flat_map(|(columns, _)| columns) {
            let field = &self.table.schema[column];
            let position = table.position(&field.name)?;
            if table.primary_key.contains(&position) {
                return Err(Error::unsupported(format_args!(
                    "an UPDATE of `{}`, which is in its primary key, is not supported",
                    field.name
                )));
            }
            database.check_type(field, &table.columns[position])?;
            targets.push((field, position));
        }
        // A statement on the table itself knows no alias.
        let key = query.key.iter().map(|part| &part["t.".len()..]).collect_vec();
        let is_key = |literals: &[String]| {
            key.iter().zip(literals).map(|(part, literal)| format!("{part} = {literal}")).join(" AND ")
        };
        let (mut last_key, mut changed) = (Vec::new(), 0);
        loop {
            let lock = if database.dialect == Dialect::Sqlite { "" } else { " FOR UPDATE" };
            let rows = connection.query(&(query.page_after(last_key, PAGE_ROWS) + lock)).await?;
            let Some(last) = rows.last() else { return Ok(changed) };
            last_key = query.key_of(last)?;
            let batch = query.selection.decode(&rows, |row| query.show_key(row))?;
            let matches = edit.matches(&batch)?;
            let keys: Vec<_> = matches
                .values()
                .set_indices()
                .map(|row| query.key_of(&rows[row]).map(|key| is_key(&key)))
                .try_collect()?;
            changed += keys.len() as u64;
            let Some((_, assign)) = &edit.assignments else {
                if !keys.is_empty() {
                    change(connection, &format!("DELETE FROM {}", table.quoted), keys.iter()).await?;
                }
                continue;
            };
            let (values, mut alike) = (assign(&batch.filter(&matches)?)?, Vec::new());
            for (row, key) in keys.iter().enumerate() {
                let mut settings = String::new();
                for (&(field, position), values) in targets.iter().zip(&values) {
                    settings.extend([
                        if settings.is_empty() { "" } else { ", " },
                        &table.identifier(position),
                        " = ",
                    ]);
                    let value = (&Value::from_array(values, row, &field.ty.kind), &field.ty.kind);
                    database.write_literal(&mut settings, value, &table.columns[position]).map_err(
                        |why| {
                            Error::bad_input(format_args!(
                                "the new `{}` of the row with {key}: {why}",
                                field.name
                            ))
                        },
                    )?;
                }
                alike.push((settings, key));
            }
            // The order of the rows counts for a unique column.
            for run in alike.chunk_by(|(a, _), (b, _)| a == b) {
                let statement = format!("UPDATE {} SET {}", table.quoted, run[0].0);
                change(connection, &statement, run.iter().map(|&(_, key)| key)).await?;
            }
        }
    }
}

/// Runs a statement on some rows, each of which one of `keys` must find alone.
async fn change(
    connection: &mut Connection,
    statement: &str,
    mut keys: impl ExactSizeIterator<Item = &String>,
) -> Result<()> {
    let meant = keys.len() as u64;
    if connection.execute(&format!("{statement} WHERE {}", keys.join(" OR "))).await? > meant {
        return Err(Error::invalid(
            "its primary key finds several rows in place of one, so nothing was done",
        ));
    }
    Ok(())
}
