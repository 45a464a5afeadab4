//! What the footers of Parquet files tell a planner.

use arrow::array::ArrayRef;
use flott_files::InputFile;
use flott_runtime::Result;
use flott_table::connector::{ColumnStatistics, TableStatistics, ordinal};
use flott_table::types::{Field, SessionZone, Value};
use itertools::Itertools;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;

use super::{Parquet, footer};
use crate::conform::conform;

pub(super) fn of_files(parquet: &Parquet, files: &[InputFile]) -> Result<TableStatistics> {
    let footers: Vec<_> =
        files.iter().map(|file| footer::read(file).map(|footer| footer.arrow)).try_collect()?;
    let rows =
        footers.iter().map(|footer| footer.metadata().file_metadata().num_rows().max(0).cast_unsigned());
    let rows = rows.fold(0, u64::saturating_add);
    let column = |field| {
        let chunks = footers.iter().map(|footer| chunks_of(footer, field, parquet.zone));
        chunks.collect::<Option<Vec<_>>>().map(|chunks| merged(&chunks.concat(), rows)).unwrap_or_default()
    };
    Ok(TableStatistics { rows, columns: parquet.schema.iter().map(column).collect() })
}

/// One column of one row group.
#[derive(Clone)]
struct ChunkStatistics {
    range: Option<(f64, f64)>,
    distinct: Option<u64>,
    nulls: Option<u64>,
}

fn chunks_of(footer: &ArrowReaderMetadata, field: &Field, zone: SessionZone) -> Option<Vec<ChunkStatistics>> {
    let (kind, groups) = (&field.ty.kind, footer.metadata().row_groups());
    let converter =
        StatisticsConverter::try_new(&field.name, footer.schema(), footer.parquet_schema()).ok()?;
    let leaf = converter.parquet_column_index().filter(|_| !kind.is_nested())?;
    let [least, greatest] = [converter.row_group_mins(groups), converter.row_group_maxes(groups)]
        .map(|bounds| conform(&bounds.ok()?, kind, zone).ok());
    let chunk = |group: usize| {
        let bound =
            |bounds: &Option<ArrayRef>| ordinal(&Value::from_array(bounds.as_ref()?, group, kind), kind);
        let statistics = groups[group].column(leaf).statistics();
        ChunkStatistics {
            range: bound(&least).zip(bound(&greatest)),
            distinct: statistics.and_then(|statistics| statistics.distinct_count_opt()),
            nulls: statistics.and_then(|statistics| statistics.null_count_opt()),
        }
    };
    Some((0..groups.len()).map(chunk).collect())
}

fn merged(chunks: &[ChunkStatistics], rows: u64) -> ColumnStatistics {
    let mut column = ColumnStatistics::default();
    let ranges = || chunks.iter().filter_map(|chunk| chunk.range);
    ranges().flat_map(<[f64; 2]>::from).for_each(|bound| column.include(bound));
    let counts: Option<Vec<_>> = chunks.iter().map(|chunk| chunk.distinct).collect();
    // Chunks have different values as far as their ranges differ.
    let widest = ranges().map(|(least, greatest)| greatest - least).fold(0.0, f64::max);
    let apart = column.range.map_or(1.0, |(least, greatest)| ((greatest - least) / widest).max(1.0));
    column.distinct = counts.and_then(|counts| {
        let (most, sum) = (*counts.iter().max()?, counts.iter().copied().fold(0, u64::saturating_add));
        Some(sum.min((most as f64 * apart) as u64))
    });
    let nulls: Option<f64> = chunks.iter().map(|chunk| chunk.nulls.map(|nulls| nulls as f64)).sum();
    column.nulls = nulls.map(|nulls| nulls / rows.max(1) as f64);
    column
}
