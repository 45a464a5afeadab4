//! `UPDATE`, `DELETE` and `TRUNCATE TABLE`, which change a table in place and with no job.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use flott_runtime::Result;

use super::Predicate;
use crate::ChangeBatch;

/// Works something out for each of a batch's rows, which have the columns of [`RowEdit::read`].
pub type RowFunction<T> = Arc<dyn Fn(&ChangeBatch) -> Result<T> + Send + Sync>;

/// What a statement does to a table's rows.
#[derive(Clone)]
pub struct RowEdit {
    /// The physical columns that its expressions read.
    pub read: Vec<usize>,
    /// Which rows it changes; without it, all. A `NULL` is false.
    pub condition: Option<RowFunction<BooleanArray>>,
    /// Conditions that each of those meets.
    pub filters: Vec<Predicate>,
    /// The physical columns that an `UPDATE` sets, and their new values. Without them the rows are deleted.
    pub assignments: Option<(Vec<usize>, RowFunction<Vec<ArrayRef>>)>,
}

impl RowEdit {
    /// Whether it changes each of these rows, with no `NULL`s.
    pub fn matches(&self, rows: &ChangeBatch) -> Result<BooleanArray> {
        let Some(condition) = &self.condition else { return Ok(vec![true; rows.len()].into()) };
        Ok(condition(rows)?.iter().map(|truth| Some(truth == Some(true))).collect())
    }
}

/// A table whose rows can be changed in place.
pub trait TableEditor: Send + Sync {
    /// Changes all of the rows or none, and gives their number. This blocks.
    fn edit(&self, edit: &RowEdit) -> Result<u64>;
}
