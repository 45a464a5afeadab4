//! A table's statistics, from the names and sizes of all of its files and the footers of a few.

use std::collections::BTreeSet;

use flott_files::FileStatus;
use flott_runtime::Result;
use flott_table::connector::{ColumnStatistics, TableStatistics, ordinal, spread};

use super::FileTable;

const SAMPLED_FILES: usize = 8;

impl FileTable {
    pub(super) fn statistics(&self, mut files: Vec<FileStatus>) -> Result<TableStatistics> {
        files.retain(|file| file.size > 0);
        let is_usual =
            |file: &&FileStatus| self.format_of(file).is_ok_and(|own| own.name() == self.format.name());
        let sample: Vec<_> = spread(&files, SAMPLED_FILES)
            .filter(is_usual)
            .map(|file| self.file_system.input(file.clone()))
            .collect();
        let sampled = self.format.statistics(&sample)?;
        let bytes: u64 = files.iter().map(|file| file.size).sum();
        let scale = bytes as f64 / sample.iter().map(|file| file.size()).sum::<u64>().max(1) as f64;
        let mut columns = vec![ColumnStatistics::default(); self.partitioning.schema.len()];
        self.partitioning
            .stored
            .iter()
            .zip(sampled.columns)
            .for_each(|(&column, found)| columns[column] = found);
        let partitions = files.iter().map(|file| self.partition_of(file)).collect::<Result<BTreeSet<_>>>()?;
        for (key, (&column, field)) in
            self.partitioning.keys.iter().zip(self.partitioning.fields()).enumerate()
        {
            let values: BTreeSet<_> = partitions.iter().map(|values| &values[key]).collect();
            let column = &mut columns[column];
            column.distinct = Some(values.len() as u64);
            values
                .into_iter()
                .filter_map(|value| ordinal(value, &field.ty.kind))
                .for_each(|at| column.include(at));
        }
        Ok(TableStatistics { rows: (sampled.rows as f64 * scale) as u64, columns })
    }
}
