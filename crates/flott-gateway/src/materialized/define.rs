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
        };
        session.create_table_for(&table, &columns)?;
        self.activate(record.clone(), session).inspect_err(|_| {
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
        let mut session = execution.session()?.without_checkpoints();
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
        let own = execution.session()?;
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
                true => self.activate(new, &own),
                false => check_query(&new, &own).and_then(|()| self.put(new)),
            };
            changed.or_else(|error| {
                alter("DROP", added.iter().map(|field| quoted(&field.name)).join(", ")).and(Err(error))
            })
        });
        if outcome.is_err() {
            let restored = if was_active && old.mode == RefreshMode::Continuous {
                self.activate(old, &own)
            } else {
                self.put(old)
            };
            restored.err().into_iter().for_each(log::error);
        }
        outcome
    }

    /// Starts its job, or its schedule.
    pub(super) fn activate(&self, table: TableRecord, session: &Session) -> Result<()> {
        if table.mode == RefreshMode::Full {
            check_query(&table, session)?;
            return self.put(TableRecord { refreshed_for: Some(Clock::default().now()), ..table });
        }
        let job = table.continuous_job();
        self.put(TableRecord { job: Some(job.id.clone()), ..table })?;
        self.jobs.start(job, None)?.await_start().map_err(without_place)
    }
}

pub(super) fn drop_statement(table: &TableRecord) -> String {
    format!("DROP TABLE IF EXISTS {}", table.quoted_name())
}

/// A savepoint that the session names is of another job.
fn stored(session: &Session) -> StoredSession {
    session.without_checkpoints().store()
}

/// Refuses a table whose job would be.
fn check_query(table: &TableRecord, session: &Session) -> Result<()> {
    let job = match table.mode {
        RefreshMode::Continuous => table.continuous_job(),
        RefreshMode::Full => {
            table.refresh_job(&RefreshRequest { scheduled_for: Some(0), ..RefreshRequest::default() })
        }
    };
    session
        .without_checkpoints()
        .restored(job.session)?
        .explain(&job.statement)
        .map(drop)
        .map_err(without_place)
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
    let by_freshness =
        if freshness < minutes(THRESHOLD, 30)? { RefreshMode::Continuous } else { RefreshMode::Full };
    Ok((freshness, create.mode.unwrap_or(by_freshness)))
}
