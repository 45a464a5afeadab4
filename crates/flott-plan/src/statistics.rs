//! The statistics of tables: where a statement finds them, and how `ANALYZE TABLE` makes them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use flott_runtime::hash_bytes;
use flott_table::ChangeBatch;
use flott_table::connector::{ColumnStatistics, TableStatistics, ordinal};
use flott_table::types::{Kind, Value};

use crate::catalog::Table;
use crate::context::QueryContext;
use crate::plan::Scan;
use crate::rows::Rows;

/// The error of a count of distinct values is about one part in the root of this.
const SKETCH_HASHES: usize = 4096;

/// By [`key_of`] their tables. `None` where a connector cannot tell.
pub type KnownStatistics = BTreeMap<u64, Option<Arc<TableStatistics>>>;

/// A hash, since a cluster's processes exchange it and options may be secret.
pub fn key_of(table: &Table) -> u64 {
    let fields: Vec<_> = table.columns.iter().map(|column| column.field.to_string()).collect();
    hash_bytes(format!("{} {fields:?} {:?}", table.name, table.options).as_bytes())
}

/// It may list the table's files, once for each statement.
pub(crate) fn of_scan(scan: &Scan, context: &QueryContext) -> Option<Arc<TableStatistics>> {
    // What is wrong with the table is for the query to say. An earlier statement may have yet to write it.
    let ask = || scan.connect(context).and_then(|source| source.statistics()).ok().flatten().map(Arc::new);
    context.statistics.borrow_mut().entry(key_of(&scan.table)).or_insert_with(ask).clone()
}

/// Makes a table's statistics of its rows, in constant memory.
pub struct StatisticsCollector {
    rows: u64,
    columns: Vec<ColumnSketch>,
}

struct ColumnSketch {
    /// Among the table's physical columns.
    position: usize,
    kind: Kind,
    found: ColumnStatistics,
    nulls: u64,
    /// The more values there are, the closer to zero these lie.
    least_hashes: BTreeSet<u64>,
}

impl StatisticsCollector {
    /// For batches that start with these physical columns, each given by its position among those.
    pub fn new(columns: impl IntoIterator<Item = (usize, Kind)>) -> Self {
        let sketch = |(position, kind)| {
            let (found, nulls, least_hashes) = Default::default();
            ColumnSketch { position, kind, found, nulls, least_hashes }
        };
        Self { rows: 0, columns: columns.into_iter().map(sketch).collect() }
    }

    /// Counts a batch's rows.
    pub fn add(&mut self, batch: &ChangeBatch) {
        self.rows += batch.len() as u64;
        self.columns.iter_mut().zip(batch.columns()).for_each(|(sketch, column)| sketch.add(column));
    }

    /// `earlier` has what is known of the other columns.
    pub fn finish(self, earlier: Option<&TableStatistics>) -> TableStatistics {
        let mut columns = earlier.map(|earlier| earlier.columns.clone()).unwrap_or_default();
        for sketch in &self.columns {
            columns.resize(columns.len().max(sketch.position + 1), ColumnStatistics::default());
            let nulls = Some(sketch.nulls as f64 / self.rows.max(1) as f64);
            columns[sketch.position] =
                ColumnStatistics { distinct: Some(sketch.distinct()), nulls, ..sketch.found };
        }
        TableStatistics { rows: self.rows, columns }
    }
}

impl ColumnSketch {
    fn add(&mut self, column: &ArrayRef) {
        self.nulls += column.logical_null_count() as u64;
        let encoded = Rows::encode(std::slice::from_ref(column), column.len());
        let is_ordered = self.kind.is_numeric() || self.kind.is_datetime();
        for row in (0..column.len()).filter(|&row| column.is_valid(row)) {
            let hash = hash_bytes(encoded.row(row));
            if self.least_hashes.len() < SKETCH_HASHES {
                self.least_hashes.insert(hash);
            } else if self.least_hashes.last() > Some(&hash) && self.least_hashes.insert(hash) {
                self.least_hashes.pop_last();
            }
            if is_ordered && let Some(at) = ordinal(&Value::from_array(column, row, &self.kind), &self.kind) {
                self.found.include(at);
            }
        }
    }

    fn distinct(&self) -> u64 {
        match self.least_hashes.last().filter(|_| self.least_hashes.len() == SKETCH_HASHES) {
            Some(&last) => ((SKETCH_HASHES - 1) as f64 * (u64::MAX as f64 / last as f64)) as u64,
            None => self.least_hashes.len() as u64,
        }
    }
}
