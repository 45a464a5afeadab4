//! `UPDATE`, `DELETE` and `TRUNCATE TABLE`: binds their expressions over a table's columns.

use std::sync::Arc;

use super::Binder;
use super::query::distinct_names;
use super::scope::{Frame, Level, Scope};
use crate::catalog::{CatalogEntry, ColumnKind};
use crate::connect::BoundEdit;
use crate::parse::ast::Edit;
use crate::plan::{Node, Plan, Scan};
use crate::{Error, Result, function};

impl Binder<'_> {
    /// The expressions come out over the table's physical and metadata columns.
    pub fn edit(&mut self, edit: &Edit) -> Result<BoundEdit> {
        let (name, CatalogEntry::Table(definition)) =
            self.catalog.find(&edit.table, &self.surroundings.database)?
        else {
            return Err(Error::invalid(format_args!(
                "`{}` is a view, and only a table can be changed",
                edit.table
            )));
        };
        let table = Arc::new(self.hinted_table(name.to_string(), &definition, &edit.hints)?);
        let scan = Plan::new(Node::Scan(Scan::of(Arc::clone(&table))));
        let qualifier = edit.alias.as_ref().map_or_else(|| name.parts(), |alias| vec![alias.text.clone()]);
        let mut frame =
            Frame::detached(Level::of(&scan, Scope::of(qualifier, scan.names())), "UPDATE or DELETE");
        let values = table.values();
        let condition = edit.filter.as_ref().map(|filter| self.condition(filter, &mut frame)).transpose()?;
        distinct_names(edit.assignments.iter().map(|(name, _)| name))?;
        let mut assignments = Vec::new();
        for (name, tree) in &edit.assignments {
            let column = definition.require(name)?;
            let kind = &table.columns[column].field.ty.kind;
            if table.columns[column].kind != ColumnKind::Physical {
                return Err(Error::invalid(format_args!(
                    "`{name}` is not a physical column, so it takes no value"
                ))
                .at(name.place));
            }
            let value = self.expr(tree, &mut frame)?;
            let misfit = Error::invalid(format_args!(
                "the column `{name}` is {kind}, and its value is {}",
                value.kind()
            ));
            let value = function::assign(value, kind, &self.context.functions);
            assignments.push((
                column,
                value
                    .ok_or_else(|| misfit.with_hint("add a CAST").at(tree.place))?
                    .substitute(&values)
                    .fold(),
            ));
        }
        Ok(BoundEdit {
            table,
            condition: condition.map(|condition| condition.substitute(&values).fold()),
            assignments,
        })
    }
}
