//! `ANALYZE TABLE` and `EXPLAIN ANALYZE`: queries whose rows are only counted.

use std::sync::{Arc, Mutex};

use flott_plan::parse::ast::{Analyze, Job, Name, Statement, StatementKind};
use flott_plan::parse::parse_script;
use flott_plan::script::quoted;
use flott_plan::statistics::{KnownStatistics, StatisticsCollector, key_of};
use flott_runtime::lock;
use flott_table::connector::ChangelogMode;
use flott_table::types::Kind;
use itertools::Itertools;

use super::job::{Destination, PlannedJob, scans};
use super::settings::{self, ExecutionMode};
use super::state::{SessionState, StatementAction};
use crate::{Error, Place, Result};

/// Where the statistics of a table go.
pub(super) struct StatisticsTarget {
    known: Arc<Mutex<KnownStatistics>>,
    key: u64,
    /// Each with its position among the physical columns.
    columns: Vec<(usize, Kind)>,
}

impl SessionState {
    /// Only batch mode uses statistics, so there is nothing to do on a stream, or for a table that it cannot read.
    pub(super) fn plan_analyze(&mut self, analyze: &Analyze, place: Place) -> Result<StatementAction> {
        let name = analyze.table.0.iter().map(|part| quoted(&part.text)).join(".");
        let (_, entry) = self.catalog.find(&analyze.table, self.catalog.current())?;
        let is_table = matches!(entry, flott_plan::catalog::CatalogEntry::Table(_));
        if !is_table || !analyze.is_whole || settings::mode(&self.settings) == ExecutionMode::Streaming {
            return Ok(StatementAction::Done);
        }
        let context = self.context(true)?;
        let sinks = self.bind(&query(&format!("SELECT 1 FROM {name}"))?, &context, place)?;
        let (scan, _) = scans(&sinks).next().ok_or_else(|| Error::internal("a table has no scan"))?;
        let source = scan.connect(&context)?;
        if !source.is_bounded() || source.changelog_mode() != ChangelogMode::Append {
            return Ok(StatementAction::Done);
        }
        let fields =
            scan.table.physical().into_iter().map(|column| &scan.table.columns[column].field).collect_vec();
        let position = |Name { text, place }: &Name| {
            fields.iter().position(|field| field.name == *text).ok_or_else(|| {
                let error =
                    Error::invalid(format_args!("`{}` has no physical column `{text}`", analyze.table));
                error.at(*place).suggest(text, fields.iter().map(|field| &field.name))
            })
        };
        let mut columns = match &analyze.columns {
            Some(names) => names.iter().map(position).try_collect()?,
            None => (0..fields.len()).collect_vec(),
        };
        columns.retain(|&column| !fields[column].ty.kind.is_nested());
        let selected =
            columns.iter().map(|&column| quoted(&fields[column].name)).chain(["1".to_owned()]).join(", ");
        let columns = columns.into_iter().map(|column| (column, fields[column].ty.kind.clone())).collect();
        let target =
            StatisticsTarget { known: Arc::clone(&self.analyzed), key: key_of(&scan.table), columns };
        let job = self.plan_as(&query(&format!("SELECT {selected} FROM {name}"))?, true, place)?;
        Ok(StatementAction::Run(Box::new(job.delivered_to(Destination::Statistics(target)))))
    }

    pub(super) fn plan_explain_analyze(&self, query: &Job, place: Place) -> Result<PlannedJob> {
        let job = Self { measures: true, ..self.clone() }.plan(query, place)?;
        let explanation = job.batch_explanation().ok_or_else(|| {
            Error::unsupported("EXPLAIN ANALYZE of a stream").with_hint(
                "run it in batch mode; the dashboard of --web shows the rows and time of a stream's stages",
            )
        })?;
        let is_first = settings::job_options(&self.settings)?.process() == 0;
        Ok(job.delivered_to(Destination::Measures(is_first.then_some(explanation))))
    }
}

fn query(text: &str) -> Result<Job> {
    match parse_script(text)?.pop() {
        Some(Statement { kind: StatementKind::Job(job), .. }) => Ok(job),
        _ => Err(Error::internal("a table's query is none")),
    }
}

impl StatisticsTarget {
    pub(super) fn start(&self) -> StatisticsCollector {
        StatisticsCollector::new(self.columns.iter().cloned())
    }

    pub(super) fn finish(&self, collector: StatisticsCollector) {
        let mut known = lock(&self.known);
        let statistics = known.entry(self.key).or_default();
        *statistics = Some(Arc::new(collector.finish(statistics.as_deref())));
    }
}
