//! A query's predicates, as conditions on a Parquet file's statistics.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use flott_table::connector::Test;
use flott_table::types::{Kind, SessionZone, Value};

use super::prune::{ColumnCondition, ColumnSummary};
use crate::conform::conform;

pub(super) struct ColumnFilter<'a> {
    pub(super) kind: &'a Kind,
    pub(super) zone: SessionZone,
    pub(super) test: &'a Test,
}

impl ColumnCondition for ColumnFilter<'_> {
    fn bounds(&self, stored: &ArrayRef) -> Option<Vec<Value>> {
        // Bounds leave NaN out, and clocks go back.
        let is_ordered_time = stored.data_type().is_temporal() && self.zone == SessionZone::UTC;
        if self.kind.is_floating() || self.kind.is_timestamp() && !is_ordered_time {
            return None;
        }
        let bounds = conform(stored, self.kind, self.zone).ok()?;
        Some((0..bounds.len()).map(|row| Value::from_array(&bounds, row, self.kind)).collect())
    }

    fn admits(&self, summary: &ColumnSummary) -> bool {
        let ColumnSummary { lower, upper, .. } = summary;
        let extreme = |side| if side == Ordering::Less { lower } else { upper };
        match self.test {
            Test::IsNull => summary.may_have_null,
            _ if !summary.may_have_value => false,
            Test::IsNotNull => true,
            _ if lower.is_null() || upper.is_null() => true,
            Test::OneOf(values) => values.iter().any(|value| (lower..=upper).contains(&value)),
            Test::Strictly(side, value) => extreme(*side).cmp(value) == *side,
            Test::OrEqual(side, value) => extreme(*side).cmp(value) != side.reverse(),
        }
    }
}
