//! A catalog outside the session.
//!
//! Planning never changes one. A statement's changes wait in a sandbox until the session commits them, which it
//! does not do for `EXPLAIN` or while it checks a script.

use std::fmt;
use std::sync::Arc;

use flott_table::catalog::{CatalogChange, CatalogTable, ExternalCatalog, TablePath};
use flott_table::types::Field;

use super::{CatalogEntry, FullName, TableDefinition};
use crate::parse::ast::{ColumnDefinitionKind, KeyDefinition, Name};
use crate::{Error, Place, Result};

/// A catalog that is kept elsewhere, with the changes that the statement has planned for it.
#[derive(Clone)]
pub struct External {
    real: Arc<dyn ExternalCatalog>,
    /// The real catalog as it would be after `staged`.
    pub view: Arc<dyn ExternalCatalog>,
    pub(super) staged: Vec<CatalogChange>,
}

impl External {
    pub(crate) fn new(real: Arc<dyn ExternalCatalog>) -> Self {
        Self { view: Arc::clone(&real), real, staged: Vec::new() }
    }

    pub(crate) fn stage(&mut self, change: CatalogChange) -> Result<()> {
        // Clones of the session share the old view, so it must stay as it is.
        let view = self.view.sandbox();
        view.apply(&change)?;
        self.view = view;
        self.staged.push(change);
        Ok(())
    }

    /// Ends a statement: makes its changes if it has `succeeded`, and forgets them if not.
    pub(crate) fn settle(&mut self, succeeded: bool) -> Result<()> {
        self.view = Arc::clone(&self.real);
        Ok(self.staged.drain(..).filter(|_| succeeded).try_for_each(|change| self.real.apply(&change))?)
    }

    /// `place` is where errors about its columns point.
    pub(crate) fn entry(&self, name: &FullName, place: Place) -> Result<Option<CatalogEntry>> {
        let table = self.view.table(&name.table_path())?;
        let defined = |table| TableDefinition {
            path: Some(name.table_path()),
            ..TableDefinition::of_stored(table, place)
        };
        Ok(table.map(|table| CatalogEntry::Table(Arc::new(defined(table)))))
    }
}

impl fmt::Debug for External {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("External").finish_non_exhaustive()
    }
}

impl FullName {
    /// The name without its catalog.
    pub fn table_path(&self) -> TablePath {
        TablePath { database: self.database.name.clone(), name: self.name.clone() }
    }
}

impl CatalogEntry {
    /// The entry as an external catalog keeps it.
    pub fn to_stored(&self) -> Result<CatalogTable> {
        let refuse = |what: &str| {
            Error::invalid(format_args!("this catalog cannot keep {what}")).with_hint(
                "make it TEMPORARY; CREATE TEMPORARY TABLE … LIKE adds computed columns or a watermark to a kept table",
            )
        };
        let CatalogEntry::Table(table) = self else {
            return Err(refuse("a view").with_hint("make it TEMPORARY"));
        };
        if table.watermark.is_some() {
            return Err(refuse("a watermark"));
        }
        if table.distribution.is_some() {
            return Err(refuse("DISTRIBUTED BY"));
        }
        let positions =
            |names: &[Name]| names.iter().map(|name| table.require(name)).collect::<Result<Vec<_>>>();
        let primary_key = positions(table.primary_key.as_ref().map_or(&[], |key| &key.columns))?;
        let fields = table.columns.iter().enumerate().map(|(position, column)| match &column.kind {
            ColumnDefinitionKind::Physical(ty) => Ok(Field::new(
                &column.name.text,
                ty.with_nullable(ty.nullable && !primary_key.contains(&position)),
            )),
            _ => Err(refuse("a computed or metadata column").at(column.name.place)),
        });
        let comments = table
            .columns
            .iter()
            .filter_map(|column| Some((column.name.text.clone(), column.comment.clone()?)));
        Ok(CatalogTable {
            schema: fields.collect::<Result<_>>()?,
            column_comments: comments.collect(),
            partition_keys: positions(&table.partitioned_by)?,
            primary_key,
            comment: table.comment.clone(),
            options: table.options.clone(),
        })
    }
}

impl TableDefinition {
    fn of_stored(mut stored: CatalogTable, place: Place) -> Self {
        let mut table = Self::of_fields(&stored.schema, place);
        for column in &mut table.columns {
            column.comment = stored.column_comments.remove(&column.name.text);
        }
        let names = |positions: &[usize]| {
            positions.iter().map(|&position| table.columns[position].name.clone()).collect()
        };
        let key: Vec<Name> = names(&stored.primary_key);
        Self {
            primary_key: (!key.is_empty()).then_some(KeyDefinition { name: None, columns: key }),
            partitioned_by: names(&stored.partition_keys),
            comment: stored.comment,
            options: stored.options,
            ..table
        }
    }
}
