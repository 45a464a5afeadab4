//! The query of a scan.
//!
//! It reads in the order of the table's primary key if it can, so that it goes on after the last row whatever has been
//! written since. The key's columns follow the declared ones.

use std::sync::Arc;

use flott_database::{ColumnClass, Database, DatabaseTable, Dialect, TextRow};
use flott_runtime::{Error, Result};
use itertools::Itertools;

use super::{JdbcScan, JdbcSplit};
use crate::table::{Selection, qualified};

pub(crate) struct ScanQuery {
    database: Arc<Database>,
    pub table: DatabaseTable,
    pub selection: Selection,
    /// The expressions that it is ordered by, if any.
    pub key: Vec<String>,
    conditions: Vec<String>,
    /// The partitions' column, and its upper bound.
    partitioned: Option<(String, i64)>,
    limit: Option<u64>,
}

impl ScanQuery {
    pub(crate) fn new(scan: &JdbcScan, table: DatabaseTable) -> Result<Self> {
        let (database, schema) = (Arc::clone(&scan.table.database), &scan.table.schema);
        let mut conditions = Vec::new();
        for filter in &scan.filters {
            let (field, position) = (&schema[filter.column], table.position(&schema[filter.column].name)?);
            let column = (&table.columns[position], &*qualified(&table, position));
            conditions.extend(database.filter(column, &field.ty.kind, &filter.test));
        }
        let partitioned = scan.partitions.as_ref().map(|partitions| {
            let position = table.position(&partitions.column)?;
            match table.columns[position].class {
                ColumnClass::Integer
                | ColumnClass::Decimal(_)
                | ColumnClass::Float
                | ColumnClass::Double
                | ColumnClass::Year => Ok((qualified(&table, position), partitions.bounds.1)),
                _ => Err(Error::invalid(format_args!(
                    "'scan.partition.column' must be a number, and `{}` is not",
                    partitions.column
                ))),
            }
        });
        let is_usable = |&column: &usize| {
            !table.columns[column].nullable && database.key_literal(&table.columns[column], b"0").is_some()
        };
        let key = match &table.primary_key {
            key if !key.is_empty() && !table.has_collated_key && key.iter().all(is_usable) => {
                key.iter().map(|&column| qualified(&table, column)).collect()
            }
            _ => Vec::from_iter(table.has_row_ids.then(|| "t._rowid_".to_owned())),
        };
        let (selection, partitioned) =
            (Selection::new(&scan.table, &table, &scan.columns)?, partitioned.transpose()?);
        Ok(Self { database, table, selection, key, conditions, partitioned, limit: scan.limit })
    }

    /// SQLite's readers keep its writers out, so it is read a page at a time.
    pub(crate) fn is_paged(&self) -> bool {
        self.database.dialect == Dialect::Sqlite && !self.key.is_empty()
    }

    /// For the rest of a split, or for so many of its rows up to some key.
    pub(crate) fn text(&self, split: &JdbcSplit, page: Option<(usize, &[String])>) -> String {
        let (mut conditions, key) = (self.conditions.clone(), self.key.join(", "));
        if let Some(((column, upper), (start, next))) = self.partitioned.as_ref().zip(split.range) {
            conditions.push(format!("{column} >= {start}"));
            conditions.push(
                next.map_or_else(|| format!("{column} <= {upper}"), |next| format!("{column} < {next}")),
            );
        }
        conditions.extend(
            (!split.last_key.is_empty()).then(|| format!("({key}) > ({})", split.last_key.join(", "))),
        );
        conditions.extend(page.map(|(_, last)| format!("({key}) <= ({})", last.join(", "))));
        let mut sql = self.select();
        sql.extend((!conditions.is_empty()).then(|| format!(" WHERE {}", conditions.join(" AND "))));
        sql.extend((!key.is_empty()).then(|| format!(" ORDER BY {key}")));
        sql.extend(
            page.map(|(rows, _)| rows as u64)
                .or(self.limit)
                .map(|rows| format!(" LIMIT {}", rows.min(i64::MAX as u64))),
        );
        sql
    }

    /// For so many rows after a key, which is empty at the start.
    pub(crate) fn page_after(&self, last_key: Vec<String>, rows: usize) -> String {
        format!("{} LIMIT {rows}", self.text(&JdbcSplit { last_key, ..JdbcSplit::default() }, None))
    }

    /// For the row with the greatest key.
    pub(crate) fn last_row(&self) -> String {
        format!("{} ORDER BY {} DESC LIMIT 1", self.select(), self.key.join(" DESC, "))
    }

    /// A row's key, as literals.
    pub(crate) fn key_of(&self, row: &TextRow) -> Result<Vec<String>> {
        let literal = |part: usize| {
            // Any column will do for SQLite's row ids.
            let column = &self.table.columns[self.table.primary_key.get(part).copied().unwrap_or(0)];
            self.database.key_literal(column, row.get(self.selection.width() + part)?)
        };
        let key = (0..self.key.len()).map(literal).collect::<Option<_>>();
        key.ok_or_else(|| Error::bad_input(format_args!("a key of {} cannot be read", self.table.quoted)))
    }

    /// The same for people, if it has one.
    pub(crate) fn show_key(&self, row: &TextRow) -> Option<String> {
        let parts = self.key.iter().zip(self.selection.width()..);
        let mut parts =
            parts.map(|(name, at)| format!("{} = {}", name[2..].trim_matches(['"', '`']), row.text(at)));
        (!self.key.is_empty()).then(|| parts.join(", "))
    }

    fn select(&self) -> String {
        let is_quoted = self.database.dialect == Dialect::Sqlite;
        let key = self.key.iter().map(|part| if is_quoted { format!("quote({part})") } else { part.clone() });
        format!("SELECT {} FROM {} AS t", self.selection.before(&key.collect_vec()), self.table.quoted)
    }
}
