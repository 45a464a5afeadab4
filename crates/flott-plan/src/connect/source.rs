//! Opens a table for reading.

use std::sync::{Arc, Mutex};

use flott_runtime::lock;
use flott_table::connector::{self, ChangelogMode, LookupSource, ScanRequest, TableSource, TableStatistics};
use flott_table::types::Parts;

use super::watermark::WatermarkOptions;
use super::{connect, metadata_positions, of_table, pruning};
use crate::context::QueryContext;
use crate::expr::Expr;
use crate::plan::{Reading, Scan};
use crate::{Result, function};

/// A scan whose table's options have been checked.
#[derive(Clone)]
pub struct ConnectedSource {
    scan: Scan,
    source: Arc<dyn TableSource>,
    /// For each of the table's columns that is metadata, its position among the connector's.
    metadata: Vec<Option<usize>>,
    functions: function::Context,
    opened: OpenedSources,
    /// What the table's options say of its watermarks.
    pub watermarks: WatermarkOptions,
}

/// The sources that a statement's plan reads, with their tables' names. Clones share them.
#[derive(Clone, Default)]
pub struct OpenedSources(Arc<Mutex<Vec<(String, connector::Scan)>>>);

impl OpenedSources {
    /// The section of `EXPLAIN` with what the connectors know of their input, if any does. This does I/O.
    pub fn explain(&self, parallelism: usize) -> String {
        let sources = lock(&self.0);
        let lines = sources.iter().filter_map(|(table, source)| {
            // An earlier statement of the script may have yet to make the table.
            let text =
                source.explain(parallelism).unwrap_or_else(|error| Some(format!("unknown: {error}")))?;
            Some(format!("{table}: {text}\n"))
        });
        let lines: String = lines.collect();
        if lines.is_empty() { lines } else { format!("\n== Input ==\n{lines}") }
    }
}

impl Scan {
    /// Finds the table's connector, and has it check the options and the metadata columns.
    pub fn connect(&self, context: &QueryContext) -> Result<ConnectedSource> {
        let (watermarks, source) = connect(&self.table, None, context, |connector, table| {
            Ok((WatermarkOptions::read(&table.options)?, connector.source(table)?))
        })?;
        let columns: Vec<_> = (0..self.table.columns.len()).collect();
        let metadata = metadata_positions(&self.table, &source.metadata(), &columns, "read")?;
        Ok(ConnectedSource {
            scan: self.clone(),
            source,
            metadata,
            functions: context.functions.clone(),
            opened: context.opened.clone(),
            watermarks,
        })
    }
}

impl ConnectedSource {
    /// Whether its rows come to an end.
    pub fn is_bounded(&self) -> bool {
        self.source.is_bounded()
    }

    /// The kinds of row that it gives.
    pub fn changelog_mode(&self) -> ChangelogMode {
        self.source.changelog_mode()
    }

    /// What a lookup join asks for keys, if it does not read the table once.
    pub fn lookup(&self) -> Option<Arc<dyn LookupSource>> {
        self.source.lookup()
    }

    /// Whether two scans give the same rows.
    pub(crate) fn is_repeatable(&self) -> bool {
        self.source.is_repeatable()
    }

    /// Those of the whole table. This may do I/O.
    pub(crate) fn statistics(&self) -> Result<Option<TableStatistics>> {
        let columns = (0..self.scan.table.physical().len()).collect();
        Ok(self.source.scan(ScanRequest { columns, ..ScanRequest::default() })?.statistics()?)
    }

    /// A source of the stored columns that the scan needs, and how to make its rows and watermarks of them.
    pub fn open(&self, ordered: bool, limit: Option<u64>) -> Result<(connector::Scan, Reading)> {
        let table = &self.scan.table;
        let (physical, offered) = (table.physical(), self.source.metadata());
        let reading = self.scan.reading();
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for (position, &column) in reading.stored.iter().enumerate() {
            if let Some(doubt) = table.doubts.get(&table.columns[column].field.name) {
                return Err(flott_runtime::Error::bad_input(doubt).into());
            }
            let declared = &table.columns[column].field.ty;
            let (requested, found) = match self.metadata[column] {
                Some(key) => (physical.len() + key, &offered[key].ty),
                None => (physical.partition_point(|&other| other < column), declared),
            };
            columns.push(requested);
            values.push(function::cast(
                Expr::column(position, found.clone()),
                &declared.kind,
                false,
                &self.functions,
            )?);
        }
        // Whole changes may be stored, or told apart by any field.
        let parts = match self.changelog_mode() {
            ChangelogMode::Append => {
                self.scan.stored_parts().moved(reading.stored.iter().copied().zip(columns.iter().copied()))
            }
            _ => Parts::All,
        };
        let request = ScanRequest {
            parts,
            columns,
            filters: pruning::predicates(&self.scan),
            partition_filter: pruning::partition_filter(&self.scan)?,
            limit,
            ordered,
        };
        let source = self.source.scan(request).map_err(|error| of_table(table, error))?;
        lock(&self.opened.0).push((table.name.clone(), source.clone()));
        let reading = Reading {
            outputs: reading.outputs.into_iter().map(|output| output.substitute(&values)).collect(),
            watermark: reading
                .watermark
                .map(|(time, mark)| (time.substitute(&values), mark.substitute(&values))),
            stored: reading.stored,
        };
        Ok((source, reading))
    }
}
