//! What a snapshot's manifests tell a planner.

use flott_runtime::Result;
use flott_table::connector::{ColumnStatistics, TableStatistics, ordinal, spread};
use flott_table::types::Value;

use super::file::Target;
use super::keys::Keyring;
use super::manifest::{self, LiveEntry};
use super::plan::history;
use super::query::Query;

const SAMPLED_MANIFESTS: usize = 16;

/// Deleted rows count too.
pub(super) fn of_table(query: &Query) -> Result<TableStatistics> {
    let ((table, bound), options) = (query.load()?, &query.table.options);
    let Some(snapshot) = history::version(&table.metadata, &options.version)? else {
        return Ok(TableStatistics::default());
    };
    let mut manifests = manifest::list(&table, snapshot, &mut Keyring::new(&options.keys))?;
    manifests.retain(|manifest| !manifest.holds_deletes && manifest.live_files != Some(0));
    let mut columns = vec![ColumnStatistics { nulls: Some(0.0), ..Default::default() }; bound.columns.len()];
    let (mut rows, mut files) = (0.0, 0.0);
    for manifest in spread(&manifests, SAMPLED_MANIFESTS) {
        manifest.for_each_entry(&table, true, |entry| {
            (rows, files) = (rows + entry.table_file()?.rows as f64, files + 1.0);
            columns.iter_mut().zip(&bound.columns).for_each(|(column, target)| add(column, target, &entry));
            Ok(())
        })?;
    }
    columns.iter_mut().flat_map(|column| &mut column.nulls).for_each(|nulls| *nulls /= f64::max(rows, 1.0));
    let all_files: Option<f64> = manifests.iter().map(|manifest| Some(manifest.live_files? as f64)).sum();
    let scale =
        all_files.map_or((manifests.len() as f64 / SAMPLED_MANIFESTS as f64).max(1.0), |all| all / files);
    Ok(TableStatistics { rows: (rows * scale) as u64, columns })
}

/// `nulls` is a count as yet.
fn add(column: &mut ColumnStatistics, target: &Target, entry: &LiveEntry<'_>) {
    let nulls = entry.file.lookup("null_value_counts", target.id).as_integer();
    column.nulls = column.nulls.zip(nulls).map(|(sum, nulls)| sum + nulls as f64);
    let kind = &target.kind;
    let Some(ty) = target.primitive.as_ref().filter(|_| kind.is_numeric() || kind.is_datetime()) else {
        return;
    };
    let summary = entry.summary(target.id, ty);
    let bounds =
        [summary.lower, summary.upper].into_iter().filter_map(|stored| target.constant(&stored).ok());
    bounds
        .filter_map(|bound| ordinal(&Value::from_array(&bound, 0, kind), kind))
        .for_each(|at| column.include(at));
}
