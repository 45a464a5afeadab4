//! A table or a view for a catalog that keeps whole definitions, which as in Flink come with their types.

use flott_table::catalog::{CatalogDistribution, CatalogTable, Declared, DerivedColumn, ViewQuery};
use flott_table::types::Field;
use itertools::Itertools;

use super::Binder;
use crate::Result;
use crate::catalog::{CatalogEntry, TableDefinition, View};
use crate::parse::ast::{ColumnDefinition, ColumnDefinitionKind, KeyDefinition};
use crate::parse::{parse_query, with_paths_replaced};
use crate::script::quoted;

impl Binder<'_> {
    /// All of an entry. A view's names must be those of the current database.
    pub fn stored(mut self, entry: &CatalogEntry) -> Result<CatalogTable> {
        match entry {
            CatalogEntry::Table(definition) => self.stored_table(definition),
            CatalogEntry::View(view) => self.stored_view(view),
        }
    }

    fn stored_table(&mut self, definition: &TableDefinition) -> Result<CatalogTable> {
        let table = self.table(String::new(), definition)?;
        let derived = |column: &ColumnDefinition| match column.kind.clone() {
            ColumnDefinitionKind::Physical(_) => None,
            ColumnDefinitionKind::Computed(expr) => Some(DerivedColumn::Computed(expr.text)),
            ColumnDefinitionKind::Metadata { key, is_virtual, .. } => {
                Some(DerivedColumn::Metadata { key, is_virtual })
            }
        };
        let columns = || definition.columns.iter().map(|column| (column.name.text.clone(), column));
        let watermark = definition.watermark.as_ref().zip(table.watermark);
        Ok(CatalogTable {
            schema: table.columns.into_iter().map(|column| column.field).collect(),
            column_comments: columns()
                .filter_map(|(name, column)| Some((name, column.comment.clone()?)))
                .collect(),
            primary_key: table.primary_key.unwrap_or_default(),
            partition_keys: table.partitioned_by,
            comment: definition.comment.clone(),
            options: table.options,
            declared: Declared {
                columns: columns().filter_map(|(name, column)| Some((name, derived(column)?))).collect(),
                watermark: watermark.map(|(written, bound)| {
                    (written.column.text.clone(), written.expr.text.clone(), bound.expr.ty.clone())
                }),
                key_name: definition.primary_key.as_ref().map(KeyDefinition::constraint_name),
                distribution: definition.distribution.as_ref().map(|by| CatalogDistribution {
                    algorithm: by.algorithm,
                    columns: by.columns.iter().map(|name| name.text.clone()).collect(),
                    buckets: by.buckets,
                }),
                query: None,
            },
        })
    }

    fn stored_view(&mut self, view: &View) -> Result<CatalogTable> {
        let original = view.query.text.clone();
        // Parsed by itself, so that its places lie in its own text.
        let plan = self.query(&parse_query(&original)?.tree)?;
        let whole_names =
            self.named.drain(..).map(|(path, name)| (path, name.parts().iter().map(quoted).join(".")));
        let mut expanded = with_paths_replaced(&original, &whole_names.collect_vec())?;
        // A `*` must not come to mean a column that is added later.
        if original.replace("(*)", "").contains('*') {
            let columns = view.columns.iter().map(|(source, _)| quoted(source)).join(", ");
            expanded = format!("SELECT {columns} FROM ({expanded})");
        }
        let fields = plan.schema.iter().zip(&view.columns);
        Ok(CatalogTable {
            schema: fields.map(|(field, (_, name))| Field::new(name, field.ty.clone())).collect(),
            comment: view.comment.clone(),
            declared: Declared { query: Some(ViewQuery { original, expanded }), ..Declared::default() },
            ..CatalogTable::default()
        })
    }
}
