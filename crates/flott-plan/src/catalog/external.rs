//! A catalog outside the session.
//!
//! Planning never changes one. A statement's changes wait in a sandbox until the session commits them, which it
//! does not do for `EXPLAIN` or while it checks a script.

use std::fmt;
use std::sync::Arc;

use flott_table::catalog::{
    CatalogChange, CatalogTable, Declared, DerivedColumn, ExternalCatalog, TablePath,
};
use flott_table::types::Field;

use super::{CatalogEntry, ExpansionStrategy, FullName, TableDefinition, View};
use crate::parse::ast::{ColumnDefinitionKind, Distribution, KeyDefinition, Name, WatermarkDefinition};
use crate::parse::{parse_expr, parse_query};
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
        let entry =
            self.view.table(&name.table_path())?.map(|table| CatalogEntry::of_stored(table, name, place));
        entry.transpose().map_err(|error| {
            Error::unsupported(format_args!("the stored definition of `{name}` ({})", error.message()))
        })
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
    fn of_stored(stored: CatalogTable, name: &FullName, place: Place) -> Result<Self> {
        let Some(query) = &stored.declared.query else {
            let table = TableDefinition::of_stored(stored, place)?;
            return Ok(Self::Table(Arc::new(TableDefinition { path: Some(name.table_path()), ..table })));
        };
        Ok(Self::View(Arc::new(View {
            query: parse_query(&query.expanded)?,
            database: name.database.clone(),
            expansion: ExpansionStrategy::default(),
            columns: stored.schema.iter().map(|field| (field.name.clone(), field.name.clone())).collect(),
            is_positional: true,
            comment: stored.comment,
        })))
    }

    /// The entry for an external catalog that keeps only tables of physical columns.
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
            declared: Declared::default(),
        })
    }
}

impl TableDefinition {
    fn of_stored(mut stored: CatalogTable, place: Place) -> Result<Self> {
        let (mut table, mut declared) = (Self::of_fields(&stored.schema, place), stored.declared);
        for (column, field) in table.columns.iter_mut().zip(stored.schema.iter()) {
            column.comment = stored.column_comments.remove(&field.name);
            column.kind = match declared.columns.remove(&field.name) {
                Some(DerivedColumn::Computed(text)) => ColumnDefinitionKind::Computed(parse_expr(&text)?),
                Some(DerivedColumn::Metadata { key, is_virtual }) => {
                    ColumnDefinitionKind::Metadata { ty: field.ty.clone(), key, is_virtual }
                }
                None => continue,
            };
        }
        let name = |text| Name { text, place };
        let watermark = |(column, text, _): (String, String, _)| {
            parse_expr(&text).map(|expr| WatermarkDefinition { column: name(column), expr })
        };
        let names = |positions: &[usize]| {
            positions.iter().map(|&position| table.columns[position].name.clone()).collect()
        };
        let key: Vec<Name> = names(&stored.primary_key);
        Ok(Self {
            primary_key: (!key.is_empty()).then_some(KeyDefinition { name: declared.key_name, columns: key }),
            watermark: declared.watermark.map(watermark).transpose()?,
            distribution: declared.distribution.map(|by| Distribution {
                algorithm: by.algorithm,
                columns: by.columns.into_iter().map(name).collect(),
                buckets: by.buckets,
            }),
            partitioned_by: names(&stored.partition_keys),
            comment: stored.comment,
            options: stored.options,
            ..table
        })
    }
}
