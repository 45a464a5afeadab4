//! Hands an `UPDATE` or a `DELETE` to its table's connector.

use std::sync::Arc;

use flott_table::ChangeBatch;
use flott_table::connector::{RowEdit, RowFunction, TableEditor};
use itertools::Itertools;

use super::enforce::Enforcer;
use super::{connect, pruning};
use crate::catalog::Table;
use crate::context::QueryContext;
use crate::expr::Expr;
use crate::plan::Scan;
use crate::{Error, Result};

/// A change to a table's rows, with expressions over its columns that are not computed.
pub struct BoundEdit {
    /// The one that is changed.
    pub table: Arc<Table>,
    pub(crate) condition: Option<Expr>,
    /// None for a `DELETE`.
    pub(crate) assignments: Vec<(usize, Expr)>,
}

impl BoundEdit {
    /// Whether doing it twice is the same as doing it once.
    pub fn is_idempotent(&self) -> bool {
        self.assignments.is_empty() && self.condition.iter().all(Expr::is_deterministic)
    }

    /// The table's editor, and what to ask of it.
    pub fn connect(self, context: &QueryContext) -> Result<(Arc<dyn TableEditor>, RowEdit)> {
        let Self { table, condition, assignments } = self;
        let editor = connect(&table, None, context, |connector, table| connector.editor(table))?;
        let (columns, values): (Vec<_>, Vec<_>) = assignments.into_iter().unzip();
        let read = condition.iter().chain(&values).flat_map(Expr::columns).sorted().dedup().collect_vec();
        let physical = table.physical();
        let among_physical = |columns: &[usize]| {
            let positions = columns.iter().map(|column| physical.binary_search(column));
            positions
                .collect::<Result<Vec<_>, _>>()
                .map_err(|_| Error::unsupported("a metadata column in UPDATE or DELETE"))
        };
        let compile =
            |expr: Expr| expr.remap(|column| read.partition_point(|&other| other < column)).compile();
        let mut scan = Scan::of(Arc::clone(&table));
        scan.filters = condition.iter().cloned().collect();
        let condition = condition.map(compile).transpose()?;
        let condition =
            condition.map(|test| Arc::new(move |rows: &ChangeBatch| test.test(rows)) as RowFunction<_>);
        let enforcer = Enforcer::of(&table, &columns, context)?.dropping_nothing();
        let values: Vec<_> = values.into_iter().map(compile).try_collect()?;
        let assign = move |rows: &ChangeBatch| {
            let values = values.iter().map(|value| value.evaluate(rows)).try_collect()?;
            Ok(enforcer.enforce(ChangeBatch::inserts(values, rows.len()))?.into_columns())
        };
        let assignments = Some((among_physical(&columns)?, Arc::new(assign) as RowFunction<_>))
            .filter(|_| !columns.is_empty());
        Ok((
            editor,
            RowEdit {
                read: among_physical(&read)?,
                condition,
                filters: pruning::predicates(&scan),
                assignments,
            },
        ))
    }
}
