//! A table as a source of the runtime: finds combined tasks, at first and as snapshots come.

use std::sync::{Arc, Mutex};

use flott_files::BlockMap;
use flott_runtime::{Endpoint, Error, Result, Source, SourceBehaviour, Task, lock, log};
use flott_table::ChangeBatch;
use flott_table::connector::{Predicate, ScanSource, TableStatistics};
use iceberg::spec::{Operation, Snapshot, TableMetadata};
use serde::{Deserialize, Serialize};

use super::changelog::Cursor;
use super::plan::history::{self, Beginning};
use super::plan::{Figures, PlannedFile};
use super::query::{Bound, Query};
use super::resume::{self, PrunedPlan, refusal};
use super::split_reader::TaskReader;
use super::task::CombinedTask;
use crate::Table;
use crate::layout::default_if_absent;
use crate::storage::Storage;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Split {
    pub(super) task: CombinedTask,
    /// A changelog is one split, which plans its own next task.
    pub(super) cursor: Option<Cursor>,
    #[serde(deserialize_with = "default_if_absent")]
    pub(super) pruned: Option<PrunedPlan>,
}

/// What one plan covers. Checkpoints store it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Span {
    /// All rows of a snapshot.
    Whole(i64),
    /// What was appended after one snapshot and up to another. `None` is the empty table.
    Appended { after: Option<i64>, up_to: Option<i64> },
}

impl Span {
    /// `None` if some have expired.
    fn snapshots(self, metadata: &TableMetadata) -> Option<Vec<&Snapshot>> {
        match self {
            Self::Whole(id) => Some(vec![metadata.snapshot_by_id(id)?]),
            Self::Appended { after, up_to } if after == up_to => Some(Vec::new()),
            Self::Appended { after, up_to } => {
                history::after(metadata, after, Some(metadata.snapshot_by_id(up_to?)?))
            }
        }
    }
}

/// How far the table has been planned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Planned {
    table_uuid: u128,
    /// `None` for the empty table.
    snapshot_id: Option<i64>,
}

pub(super) struct TableScan {
    query: Arc<Query>,
    blocks: BlockMap,
    /// The storage of the table as it was last planned, which tells where its files are.
    storage: Mutex<Storage>,
}

struct Plan {
    splits: Vec<Split>,
    figures: Figures,
    planned: Planned,
    /// The snapshots that changed rows in a way that appends cannot show.
    skipped: Vec<i64>,
}

impl TableScan {
    pub(super) fn new(query: Query) -> Self {
        Self { query: Arc::new(query), blocks: BlockMap::default(), storage: Mutex::default() }
    }

    /// What comes after `earlier`, or from the start.
    fn plan(&self, earlier: Option<&Planned>, parallelism: usize) -> Result<Plan> {
        let ((table, bound), options) = (self.query.load()?, &self.query.table.options);
        let metadata = &table.metadata;
        earlier.iter().try_for_each(|earlier| earlier.check_same(&table))?;
        let head = history::version(metadata, &options.version)?;
        earlier.iter().try_for_each(|earlier| earlier.check_leads_to(head, metadata))?;
        let planned =
            Planned { table_uuid: metadata.uuid().as_u128(), snapshot_id: head.map(Snapshot::snapshot_id) };
        let mut plan = Plan { splits: Vec::new(), figures: Figures::default(), planned, skipped: Vec::new() };
        let beginning = match (earlier, &options.start) {
            (Some(earlier), _) => Beginning::After(earlier.snapshot_id),
            (None, Some(start)) if options.changelog => {
                let cursor = Cursor::new(metadata, start, head, options.monitor_interval.is_none())?;
                plan.splits.push(Split { task: CombinedTask::default(), cursor: Some(cursor), pruned: None });
                return Ok(plan);
            }
            (None, Some(start)) => history::beginning(metadata, start, head)?,
            (None, None) => head.map_or(Beginning::After(None), Beginning::Whole),
        };
        let span = match beginning {
            Beginning::Whole(snapshot) => Span::Whole(snapshot.snapshot_id()),
            Beginning::After(last) => {
                let mut snapshots =
                    history::after(metadata, last, head).ok_or_else(|| history::broken(last, head))?;
                snapshots
                    .truncate(options.monitor_interval.map_or(usize::MAX, |_| options.max_snapshots_at_once));
                plan.planned.snapshot_id = snapshots.last().map(|snapshot| snapshot.snapshot_id()).or(last);
                plan.skipped = self.skipped_among(&snapshots)?;
                Span::Appended { after: last, up_to: plan.planned.snapshot_id }
            }
        };
        let (files, figures, is_cut_short) =
            self.list(&table, &bound, span)?.ok_or_else(|| Error::internal("a plan's snapshots are gone"))?;
        plan.splits = self.combine(&files, &table, parallelism);
        self.locate_blocks(&plan.splits, &table)?;
        if is_cut_short || figures.has_pruned() {
            resume::note_pruning(&mut plan.splits, span, &files, &self.query, &bound)?;
        }
        Ok(Plan { figures, ..plan })
    }

    /// The snapshots that a reading of appends passes over. A stream fails rather than miss the rows that one adds.
    fn skipped_among(&self, snapshots: &[&Snapshot]) -> Result<Vec<i64>> {
        let (options, mut skipped) = (&self.query.table.options, Vec::new());
        for snapshot in snapshots {
            let (summary, id) = (snapshot.summary(), snapshot.snapshot_id());
            let count = |key| summary.additional_properties.get(key);
            let adds_rows =
                count("added-data-files").map_or(count("total-data-files").is_none(), |count| count != "0");
            match summary.operation {
                Operation::Append | Operation::Replace => {}
                Operation::Overwrite
                    if adds_rows && options.monitor_interval.is_some() && !options.skips_overwrites =>
                {
                    return Err(Error::invalid(format_args!(
                        "{}: snapshot {id} has updated or overwritten rows, which a stream of appends would miss; \
                         'changelog' = 'true' reads every change, and 'streaming-skip-overwrite-snapshots' = 'true' \
                         skips such snapshots as Flink does",
                        self.query.table.loader
                    )));
                }
                _ => skipped.push(id),
            }
        }
        Ok(skipped)
    }

    /// The files that the query needs, and whether its limit left some out. `None` if snapshots have expired.
    fn list(
        &self,
        table: &Table,
        bound: &Bound,
        span: Span,
    ) -> Result<Option<(Vec<PlannedFile>, Figures, bool)>> {
        let Some(snapshots) = span.snapshots(&table.metadata) else { return Ok(None) };
        let (mut planner, mut files, mut figures) =
            (self.query.planner(bound), Vec::new(), Figures::default());
        for snapshot in snapshots {
            let listing = match (span, &snapshot.summary().operation) {
                (Span::Whole(_), _) => planner.list(table, snapshot)?,
                (_, Operation::Append) => planner.list_appended(table, snapshot)?,
                _ => continue,
            };
            files.extend(listing.tasks(table)?);
            figures.add(&listing.figures);
        }
        let (request, listed) = (&self.query.request, files.len());
        if let Some(mut wanted) = request.limit.filter(|_| request.filters.is_empty()) {
            files.retain(|PlannedFile { task, .. }| {
                let sure_rows = if task.deletes.is_empty() { task.file.rows } else { 0 };
                let left = wanted.saturating_sub(sure_rows);
                std::mem::replace(&mut wanted, left) > 0
            });
        }
        let is_cut_short = files.len() < listed;
        Ok(Some((files, figures, is_cut_short)))
    }

    fn combine(&self, files: &[PlannedFile], table: &Table, parallelism: usize) -> Vec<Split> {
        // A split has one watermark, so a second file in it could come late.
        let combined = match self.query.request.ordered {
            true => files.iter().map(|file| vec![file.task.clone()]).collect(),
            false => self.query.table.options.packing(&table.metadata).combine(files, parallelism),
        };
        let time = table.metadata.last_updated_ms();
        combined
            .into_iter()
            .map(|tasks| Split { task: CombinedTask::new(&tasks, time), cursor: None, pruned: None })
            .collect()
    }

    fn locate_blocks(&self, splits: &[Split], table: &Table) -> Result<()> {
        let tasks = splits.iter().flat_map(|split| &split.task.tasks);
        let files: Vec<_> = tasks.filter_map(|task| table.storage.locate(&task.file.path).ok()).collect();
        lock(&self.storage).clone_from(&table.storage);
        Ok(table.storage.file_system.locate_blocks(&files, &self.blocks)?)
    }

    /// The table that a checkpoint has begun to read. Unlike a plan, it never creates one.
    fn table_to_resume(&self) -> Result<Table> {
        let loader = &self.query.table.loader;
        loader.find()?.ok_or_else(|| refusal(format_args!("{loader} was dropped; start over with --fresh")))
    }

    fn check_splits(&self, splits: &[Split]) -> Result<()> {
        if splits.is_empty() {
            return Ok(());
        }
        let (table, bound) = self.query.follow(self.table_to_resume()?)?;
        for cursor in splits.iter().filter_map(|split| split.cursor.as_ref()) {
            cursor.check(&table.metadata, &self.query).map_err(|error| {
                refusal(format_args!(
                    "{}: {cursor} cannot go on: {}; start over with --fresh",
                    table.name,
                    error.message()
                ))
            })?;
        }
        resume::check_files(splits, &table)?;
        self.locate_blocks(splits, &table)?;
        resume::check_pruning(splits, &self.query, &bound, |span| {
            Ok(self.list(&table, &bound, span)?.map(|(files, ..)| files))
        })
    }

    fn warn_of(&self, skipped: &[i64]) {
        let Some(first) = skipped.first() else { return };
        let others =
            if skipped.len() > 1 { format!(" and {} more", skipped.len() - 1) } else { String::new() };
        log::warn(format_args!(
            "{}: skipped snapshot {first}{others}, with updated or deleted rows, because only appends are read; \
             'changelog' = 'true' reads every change",
            self.query.table.loader
        ));
    }
}

impl Planned {
    fn check_same(&self, table: &Table) -> Result<()> {
        if self.table_uuid == table.metadata.uuid().as_u128() {
            return Ok(());
        }
        Err(refusal(format_args!(
            "{} is another table than the job began with; start over with --fresh",
            table.name
        )))
    }

    /// Fails if a stream would miss appends on its way to `head`, or has given rows that the table has taken back.
    fn check_leads_to(&self, head: Option<&Snapshot>, metadata: &TableMetadata) -> Result<()> {
        let way = history::after(metadata, self.snapshot_id, head);
        if way.is_some_and(|way| {
            self.snapshot_id.is_some() || way.first().is_none_or(|first| history::is_first(first))
        }) {
            return Ok(());
        }
        let remedy = match self.snapshot_id.filter(|&id| metadata.snapshot_by_id(id).is_some()) {
            Some(id) => format!("make snapshot {id} current again, or start over with --fresh"),
            None => "start over with --fresh".to_owned(),
        };
        Err(refusal(format_args!("{}; {remedy}", history::broken(self.snapshot_id, head).message())))
    }
}

impl ScanSource for TableScan {
    const LAYOUT: &'static str = "iceberg";

    fn statistics(&self) -> Result<Option<TableStatistics>> {
        super::statistics::of_table(&self.query).map(Some)
    }

    fn open_filtered(&self, split: Split, filters: &[Predicate], task: &Task) -> Result<TaskReader> {
        Ok(TaskReader::new(Arc::clone(&self.query), split, filters, task))
    }

    fn explain(&self, parallelism: usize) -> Result<Option<String>> {
        let Plan { splits, figures, planned, .. } = self.plan(None, parallelism)?;
        let options = &self.query.table.options;
        let snapshot = planned.snapshot_id.map_or("no snapshot".to_owned(), |id| format!("snapshot {id}"));
        let later = if options.monitor_interval.is_some() { ", and then new snapshots" } else { "" };
        let figures = figures.explain(splits.iter().map(|split| &split.task));
        Ok(Some(match &options.start {
            Some(_) if options.changelog => format!("the changelog up to {snapshot}{later}"),
            Some(_) => format!("up to {snapshot}{later}{figures}"),
            None => format!("{snapshot}{figures}"),
        }))
    }
}

impl Source for TableScan {
    type Record = ChangeBatch;
    type Split = Split;
    type Discovered = Option<Planned>;
    type Reader = TaskReader;

    fn behaviour(&self) -> SourceBehaviour {
        let options = &self.query.table.options;
        match options.monitor_interval {
            Some(_) if options.changelog => SourceBehaviour::unbounded(),
            interval => flott_files::file_source_behaviour(interval),
        }
    }

    fn discover(&self, planned: &mut Option<Planned>, parallelism: usize) -> Result<Vec<Split>> {
        let plan = self.plan(planned.as_ref(), parallelism);
        let plan = if planned.is_some() { self.query.tolerate(plan)? } else { Some(plan?) };
        let Some(plan) = plan else { return Ok(Vec::new()) };
        self.warn_of(&plan.skipped);
        *planned = Some(plan.planned);
        Ok(plan.splits)
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let table = &self.query.table;
        Ok(table.loader.endpoint()?.with_fact("what is read", table.options.describe()))
    }

    fn check_unchanged(&self, planned: &Option<Planned>) -> Result<()> {
        let (Some(planned), options) = (planned, &self.query.table.options) else { return Ok(()) };
        // A scan that ends may have found no table, and then had nothing to read.
        if planned.snapshot_id.is_none() && options.monitor_interval.is_none() {
            return Ok(());
        }
        let table = self.table_to_resume()?;
        planned.check_same(&table)?;
        if options.monitor_interval.is_some() && !options.changelog {
            let head = history::version(&table.metadata, &options.version)?;
            planned.check_leads_to(head, &table.metadata).map_err(|error| error.context(&table.name))?;
        }
        self.query.follow(table).map(drop)
    }

    fn resume(
        &self,
        planned: &mut Option<Planned>,
        splits: &mut [Split],
        _: usize,
    ) -> Result<Option<Vec<Split>>> {
        self.check_unchanged(planned)?;
        self.check_splits(splits).map(|()| None)
    }

    fn describe(&self, Split { task, cursor, .. }: &Split) -> String {
        let file = task.tasks.front().map(|first| {
            let more = if task.tasks.len() > 1 {
                format!(", then {} more", task.tasks.len() - 1)
            } else {
                String::new()
            };
            format!(
                "{} {}+{}, at row {}{more}",
                first.file.path,
                first.bytes.start,
                first.length(),
                task.next_row
            )
        });
        match (cursor, file) {
            (Some(cursor), Some(file)) => format!("{cursor}: {file}"),
            (Some(cursor), None) => cursor.to_string(),
            (None, file) => file.unwrap_or_else(|| "nothing left".to_owned()),
        }
    }

    fn preferred_hosts(&self, split: &Split) -> Vec<String> {
        let storage = lock(&self.storage);
        let tasks = split.task.tasks.iter();
        let parts: Vec<_> =
            tasks.filter_map(|task| Some((storage.locate(&task.file.path).ok()?, &task.bytes))).collect();
        self.blocks.hosts(parts.iter().map(|(file, bytes)| (file, *bytes)))
    }

    fn remaining(&self, split: &Split) -> u64 {
        split.task.tasks.iter().map(|task| task.length()).sum()
    }

    fn open(&self, split: Split, _watermark: i64, task: &Task) -> Result<TaskReader> {
        Ok(TaskReader::new(Arc::clone(&self.query), split, &[], task))
    }
}
