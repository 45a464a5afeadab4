//! `CREATE MATERIALIZED TABLE`, and a new query for one. Each is undone if its job cannot start.

use std::collections::BTreeMap;
use std::time::Duration;

use flott_plan::catalog::FullName;
use flott_plan::parse::ast::{CreateMaterializedTable, Property, Query, RefreshMode, Written};
use flott_plan::script::{quoted, tokens};
use flott_runtime::{Clock, log};
use flott_sql::service::StoredSession;
use flott_sql::types::Field;
use flott_sql::{Error, Result, Session};
use itertools::Itertools;

use super::MaterializedTables;
use super::record::{RefreshRequest, TableRecord};
use crate::jobs::{CheckpointFolder, new_id};
use crate::statement::Execution;

const THRESHOLD: &str = "materialized-table.refresh-mode.freshness-threshold";
const DEFAULT_CONTINUOUS: &str = "materialized-table.default-freshness.continuous";
const DEFAULT_FULL: &str = "materialized-table.default-freshness.full";
const START_MODE: &str = "materialized-table.default-start-mode";

impl MaterializedTables {
    pub(super) fn create(
        &self,
        create: &CreateMaterializedTable,
        name: FullName,
        session: &mut Session,
    ) -> Result<()> {
        let catalog = session.catalog();
        let kind = catalog
            .declarations()
            .get(&name.database.catalog)
            .and_then(|catalog| catalog.options.get("type"));
        if kind.is_none_or(|kind| kind != "iceberg") {
            return Err(Error::unsupported("outside an Iceberg catalog, a materialized table"));
        }
        let (mut table, columns) = (create.table.tree.clone(), session.columns_of(&create.query.tree)?);
        let formats = table
            .options
            .extract_if(.., |option| option.key.text.starts_with("partition.fields."))
            .collect_vec();
        let is_partition = |column: &&str| table.partitioned_by.iter().any(|name| name.text == *column);
        let date_format = |Property { key, value }: Property| {
            let column = key
                .text
                .trim_start_matches("partition.fields.")
                .strip_suffix(".date-formatter")
                .filter(is_partition);
            let wrong = || {
                Error::invalid(format_args!("'{key}' is not the date-formatter of a partition column"))
                    .at(key.place)
            };
            Ok((column.ok_or_else(wrong)?.to_owned(), value))
        };
        let ((freshness, mode), id) = (freshness_and_mode(create, session)?, new_id());
        let record = TableRecord {
            checkpoints: CheckpointFolder::new(session, self.jobs.state(), &id)?,
            id,
            name,
            clauses: create.table.text.clone(),
            query: create.query.text.clone(),
            columns: columns.iter().map(|field| field.name.clone()).collect(),
            freshness,
            mode,
            date_formats: formats.into_iter().map(date_format).collect::<Result<_>>()?,
            session: stored(session),
            time_zone: session.time_zone()?.to_string(),
            options: BTreeMap::new(),
            job: None,
            refreshed_for: None,
            suspended_at: None,
        };
        session.create_table_for(&table, &columns)?;
        self.activate(record.clone()).inspect_err(|_| {
            let undone =
                self.remove(&record).and(session.without_checkpoints().run(&drop_statement(&record)));
            undone.err().into_iter().for_each(log::warn);
        })
    }

    /// `CREATE OR ALTER` of one that exists.
    pub(super) fn alter(
        &self,
        table: TableRecord,
        create: &CreateMaterializedTable,
        execution: &Execution<'_>,
    ) -> Result<()> {
        let (freshness, mode) = freshness_and_mode(create, &execution.session()?)?;
        let words = |text| tokens(text).iter().map(|word| word.value().to_lowercase()).collect_vec();
        if mode != table.mode || words(&create.table.text) != words(&table.clauses) {
            return Err(Error::unsupported(
                "changing more of a materialized table than its query and its freshness",
            ));
        }
        self.redefine(table, &create.query, freshness, execution)
    }

    /// A continuous job goes on from its checkpoint, under the rule for edits that every job has.
    pub(super) fn redefine(
        &self,
        old: TableRecord,
        query: &Written<Query>,
        freshness: Duration,
        execution: &Execution<'_>,
    ) -> Result<()> {
        let own = execution.session()?;
        let mut session = own.without_checkpoints();
        let columns = session.columns_of(&query.tree)?;
        let names = columns.iter().map(|field| field.name.clone()).collect_vec();
        if !names.starts_with(&old.columns) {
            return Err(Error::invalid(
                "a materialized table's new query must start with the columns of the old one",
            ));
        }
        let added = &columns[old.columns.len()..];
        let mut alter = |verb: &str, columns: String| match added.is_empty() {
            true => Ok(()),
            false => session.run(&format!("ALTER TABLE {} {verb} ({columns})", old.quoted_name())),
        };
        if old.mode == RefreshMode::Continuous && own.is_bounded(&query.tree)? {
            return Err(would_finish());
        }
        let new = TableRecord {
            query: query.text.clone(),
            columns: names,
            freshness,
            session: stored(&own),
            ..old.clone()
        };
        let was_active = self.is_active(&old);
        self.continuous_job(&old).iter().try_for_each(|job| execution.stop(job, false, false).map(drop))?;
        let nullable = |field: &Field| Field::new(&field.name, field.ty.with_nullable(true));
        let outcome = alter("ADD", added.iter().map(nullable).join(", ")).and_then(|()| {
            let changed = match was_active && old.mode == RefreshMode::Continuous {
                true => self.activate(new),
                false => self.check_query(&new).and_then(|()| self.put(new)),
            };
            changed.or_else(|error| {
                alter("DROP", added.iter().map(|field| quoted(&field.name)).join(", ")).and(Err(error))
            })
        });
        if outcome.is_err() {
            let restored = if was_active && old.mode == RefreshMode::Continuous {
                self.activate(old)
            } else {
                self.put(old)
            };
            restored.err().into_iter().for_each(log::error);
        }
        outcome
    }

    /// Starts its job, or its schedule.
    pub(super) fn activate(&self, table: TableRecord) -> Result<()> {
        if table.mode == RefreshMode::Full {
            self.check_query(&table)?;
            let refreshed_for = Some(table.suspended_at.unwrap_or_else(|| Clock::default().now()));
            return self.put(TableRecord { refreshed_for, suspended_at: None, ..table });
        }
        let job = table.continuous_job();
        self.put(TableRecord { job: Some(job.id.clone()), ..table })?;
        let job = self.start(job)?;
        job.await_start().map_err(without_place)?;
        match job.outcome() {
            Some(Ok(())) => Err(Error::invalid("the table's job has been drained, so it cannot go on")
                .with_hint("drop the table, and create it anew")),
            _ => Ok(()),
        }
    }

    /// Refuses a table whose job would be, also for its state.
    fn check_query(&self, table: &TableRecord) -> Result<()> {
        let job = match table.mode {
            RefreshMode::Continuous => table.continuous_job(),
            RefreshMode::Full => {
                table.refresh_job(&RefreshRequest { scheduled_for: Some(0), ..RefreshRequest::default() })
            }
        };
        self.jobs.check(&self.renewed(job)?).map_err(without_place)
    }
}

fn would_finish() -> Error {
    Error::invalid("all that the query reads comes to an end, so a continuous job would stop following it")
        .with_hint("use REFRESH_MODE = FULL, or read a stream, as with /*+ OPTIONS('streaming' = 'true') */")
}

pub(super) fn drop_statement(table: &TableRecord) -> String {
    format!("DROP TABLE IF EXISTS {}", table.quoted_name())
}

/// A savepoint that the session names is of another job.
fn stored(session: &Session) -> StoredSession {
    session.without_checkpoints().store()
}

/// A place in the job's `INSERT` is none in the user's statement.
pub(super) fn without_place(error: Error) -> Error {
    let bare = Error::new(error.kind(), error.message());
    error.hint().into_iter().fold(bare, Error::with_hint)
}

fn freshness_and_mode(
    create: &CreateMaterializedTable,
    session: &Session,
) -> Result<(Duration, RefreshMode)> {
    let settings = session.settings();
    settings.choice(START_MODE, &[("FROM_BEGINNING", ())])?;
    let minutes = |key, default: u64| {
        settings.duration(key).map(|given| given.unwrap_or(Duration::from_secs(60 * default)))
    };
    let default = if create.mode == Some(RefreshMode::Full) {
        minutes(DEFAULT_FULL, 60)
    } else {
        minutes(DEFAULT_CONTINUOUS, 3)
    };
    let freshness = create.freshness.unwrap_or(Duration::from_secs(default?.as_secs().max(1)));
    let is_fresh = freshness < minutes(THRESHOLD, 30)?;
    match (create.mode, session.is_bounded(&create.query.tree)?) {
        (Some(RefreshMode::Continuous), true) => Err(would_finish()),
        (Some(mode), _) => Ok((freshness, mode)),
        (None, false) if is_fresh => Ok((freshness, RefreshMode::Continuous)),
        (None, _) => Ok((freshness, RefreshMode::Full)),
    }
}
