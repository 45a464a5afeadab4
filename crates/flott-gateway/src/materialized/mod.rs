//! Materialized tables: Iceberg tables that the gateway keeps equal to a query.
//!
//! The catalog has a plain table, which any engine can read. The query, the schedule and the checkpoints are in the
//! state directory. A continuous table is active while its job runs, and that job is stored like any other.

mod define;
mod record;
mod schedule;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use flott_plan::catalog::{Database, FullName};
use flott_plan::parse::ast::{
    CatalogAlteration, Definition, Job, MaterializedChange, MaterializedStatement, Name, Path, RefreshMode,
    StatementKind,
};
use flott_plan::script::Redaction;
use flott_runtime::lock;
use flott_sql::service::listing;
use flott_sql::types::{Field, Kind, SessionZone, Value};
use flott_sql::{Error, Result, Session};
pub(crate) use record::RefreshRequest;

use self::define::{drop_statement, without_place};
use self::record::TableRecord;
use self::schedule::Refresh;
use crate::definitions::Definitions;
use crate::jobs::{JobEntry, JobRecord, Jobs};
use crate::results::ResultSet;
use crate::statement::Execution;
use crate::store::{StateFolder, TABLES};

pub(crate) struct MaterializedTables {
    jobs: Arc<Jobs>,
    definitions: Arc<Definitions>,
    records: Mutex<BTreeMap<FullName, TableRecord>>,
    turns: Mutex<BTreeMap<FullName, Arc<Turn>>>,
}

/// Held for a whole change of one table. It has the scheduled refresh that has yet to succeed.
type Turn = Mutex<Option<Refresh>>;

impl MaterializedTables {
    pub(crate) fn load(
        state: Option<Arc<StateFolder>>,
        jobs: Arc<Jobs>,
        definitions: Arc<Definitions>,
    ) -> Result<Self> {
        let stored = state.map_or(Ok(Vec::new()), |state| state.read_all::<TableRecord>(TABLES))?;
        let records = Mutex::new(stored.into_iter().map(|table| (table.name.clone(), table)).collect());
        Ok(Self { jobs, definitions, records, turns: Mutex::default() })
    }

    pub(crate) fn run(
        &self,
        statement: &MaterializedStatement,
        execution: &Execution<'_>,
    ) -> Result<ResultSet> {
        let mut session = execution.session()?;
        let changed = match statement {
            MaterializedStatement::Show(within, like) => {
                let database =
                    Database::of(within.as_ref().map_or(&[], |path| &path.0), session.catalog().current())?;
                let records = lock(&self.records);
                let names: Vec<_> = records
                    .keys()
                    .filter(|name| name.database == database)
                    .map(|name| name.name.clone())
                    .collect();
                return listing("materialized table", &names, like.as_ref()).map(ResultSet::of_rows);
            }
            MaterializedStatement::ShowCreate(path) => {
                let text = Redaction::of(&self.require(path, &session)?.create_statement()).text();
                return ResultSet::of_text("result", &text).map(ResultSet::verbatim);
            }
            MaterializedStatement::Alter(path, MaterializedChange::Refresh(partition)) => {
                let partition =
                    partition.iter().map(|(column, value)| (column.text.clone(), value.clone())).collect();
                return self.refresh(
                    path,
                    &RefreshRequest { partition, ..RefreshRequest::default() },
                    execution,
                );
            }
            MaterializedStatement::Create(create) => &create.table.tree.name,
            MaterializedStatement::Alter(name, _) | MaterializedStatement::Drop { name, .. } => name,
        };
        self.state()?;
        let turn = self.turn(&self.find(changed, &session)?.0);
        let mut refresh = lock(&turn);
        let mut suspend = |table: &TableRecord| {
            if let Some(Refresh::Running(job, _)) = refresh.take() {
                job.cancel();
                // It has only to be over.
                let _ = execution.await_end(&job);
            }
            self.continuous_job(table)
                .iter()
                .try_for_each(|job| execution.stop(job, false, false).map(drop))?;
            self.put(TableRecord { refreshed_for: None, suspended_at: table.refreshed_for, ..table.clone() })
        };
        match statement {
            MaterializedStatement::Create(create) => match self.find(&create.table.tree.name, &session)? {
                (_, Some(table)) if create.or_alter => self.alter(table, create, execution)?,
                (name, Some(_)) => {
                    return Err(Error::invalid(format_args!(
                        "the materialized table `{name}` exists already"
                    )));
                }
                (name, None) => self.create(create, name, &mut session)?,
            },
            MaterializedStatement::Drop { name, if_exists: true }
                if self.find(name, &session)?.1.is_none() => {}
            MaterializedStatement::Drop { name, .. } => {
                let table = self.require(name, &session)?;
                suspend(&table)?;
                session.without_checkpoints().run(&drop_statement(&table)).map_err(without_place)?;
                self.remove(&table)?;
            }
            MaterializedStatement::Alter(path, change) => {
                let table = self.require(path, &session)?;
                match (change, self.is_active(&table)) {
                    (MaterializedChange::Suspend, true) => suspend(&table)?,
                    (MaterializedChange::Resume(options), false) => {
                        let options = options
                            .iter()
                            .map(|option| (option.key.text.clone(), option.value.clone()))
                            .collect();
                        self.activate(TableRecord { options, ..table })?;
                    }
                    (MaterializedChange::Redefine(query), _) => {
                        self.redefine(table.clone(), query, table.freshness, execution)?
                    }
                    (_, is_active) => {
                        let status = if is_active { "active" } else { "suspended" };
                        return Err(Error::invalid(format_args!(
                            "the materialized table `{path}` is {status} already"
                        )));
                    }
                }
            }
            MaterializedStatement::Show(..) | MaterializedStatement::ShowCreate(_) => {}
        }
        ResultSet::ok()
    }

    /// Starts one batch job.
    pub(crate) fn refresh(
        &self,
        path: &Path,
        request: &RefreshRequest,
        execution: &Execution<'_>,
    ) -> Result<ResultSet> {
        let session = execution.session()?;
        let table = self.require(path, &session)?;
        if table.mode == RefreshMode::Continuous && request.partition.is_empty() {
            return Err(Error::invalid(
                "the continuous job would write again what a refresh of the whole table has read",
            )
            .with_hint("name a PARTITION whose input is complete"));
        }
        if let (_, flott_plan::catalog::CatalogEntry::Table(definition)) =
            session.catalog().find(path, session.catalog().current())?
            && let Some(column) = request
                .partition
                .keys()
                .find(|column| !definition.partitioned_by.iter().any(|key| key.text == **column))
        {
            return Err(Error::invalid(format_args!("`{column}` is not a partition column of `{path}`")));
        }
        let job = self.start(table.refresh_job(request))?;
        execution.operation.wait_for(&job);
        job.await_start().and_then(|()| execution.await_if_asked(&job, &session)).map_err(without_place)?;
        let text = Kind::STRING.nullable();
        let fields = vec![
            Field::new("job id", text.clone()),
            Field::new("cluster info", Kind::map(text.clone(), text).nullable()),
        ];
        let cluster =
            Value::Map(vec![(Value::String("execution.target".into()), Value::String("local".into()))]);
        ResultSet::of_values(fields, vec![vec![Value::String(job.id.clone()), cluster]], SessionZone::UTC)
    }

    /// Refuses a statement that would take a materialized table from under its jobs, or change its rows beside them.
    pub(crate) fn check_untouched(&self, statement: &StatementKind, session: &Session) -> Result<()> {
        let records = lock(&self.records);
        if records.is_empty() {
            return Ok(());
        }
        let current = session.catalog().current().clone();
        let is_touched = |table: &&TableRecord| {
            let names_it = |path: &Path| FullName::of(path, &current).is_ok_and(|name| name == table.name);
            let is_its_catalog = |name: &Name| name.text == table.name.database.catalog;
            match statement {
                StatementKind::Edit(edit) => names_it(&edit.table) && self.is_active(table),
                StatementKind::Job(Job::Inserts(inserts)) => {
                    inserts.iter().any(|insert| names_it(&insert.table)) && self.is_active(table)
                }
                StatementKind::Define(
                    Definition::Drop { name, temporary: false, .. } | Definition::AlterTable { name, .. },
                ) => names_it(name),
                StatementKind::Define(Definition::DropDatabase { name, .. }) => {
                    Database::of(&name.0, &current).is_ok_and(|database| database == table.name.database)
                }
                StatementKind::Define(Definition::DropCatalog { name, .. }) => is_its_catalog(name),
                StatementKind::Define(Definition::AlterCatalog(name, CatalogAlteration::Set(options))) => {
                    is_its_catalog(name) && options.iter().any(|option| option.key.text == "warehouse")
                }
                _ => false,
            }
        };
        records.values().find(is_touched).map_or(Ok(()), |table| {
            Err(Error::invalid(format_args!("`{}` is a materialized table", table.name)).with_hint(
                "use ALTER or DROP MATERIALIZED TABLE; its rows can be changed while it is suspended",
            ))
        })
    }

    fn turn(&self, table: &FullName) -> Arc<Turn> {
        Arc::clone(lock(&self.turns).entry(table.clone()).or_default())
    }

    /// Each job sees the tables and views as they are defined when it starts.
    fn renewed(&self, job: JobRecord) -> Result<JobRecord> {
        Ok(JobRecord { session: self.definitions.renewed(job.session)?, ..job })
    }

    fn start(&self, job: JobRecord) -> Result<Arc<JobEntry>> {
        self.jobs.start(self.renewed(job)?, None)
    }

    fn find(&self, path: &Path, session: &Session) -> Result<(FullName, Option<TableRecord>)> {
        let name = FullName::of(path, session.catalog().current())?;
        let table = lock(&self.records).get(&name).cloned();
        Ok((name, table))
    }

    fn require(&self, path: &Path, session: &Session) -> Result<TableRecord> {
        let missing =
            || Error::invalid(format_args!("there is no materialized table `{path}`")).at(path.place());
        self.find(path, session)?.1.ok_or_else(missing)
    }

    /// `None` unless it runs.
    fn continuous_job(&self, table: &TableRecord) -> Option<Arc<JobEntry>> {
        self.jobs.entry(table.job.as_ref()?).filter(|job| job.outcome().is_none())
    }

    fn is_active(&self, table: &TableRecord) -> bool {
        table.refreshed_for.is_some() || self.continuous_job(table).is_some()
    }

    fn put(&self, table: TableRecord) -> Result<()> {
        self.state()?.write(TABLES, &table.id, &table)?;
        lock(&self.records).insert(table.name.clone(), table);
        Ok(())
    }

    fn remove(&self, table: &TableRecord) -> Result<()> {
        if lock(&self.records).contains_key(&table.name) {
            self.state()?.remove(TABLES, &table.id)?;
        }
        lock(&self.records).remove(&table.name);
        self.state().map(|state| state.remove_checkpoints(&table.id))
    }

    fn state(&self) -> Result<&StateFolder> {
        self.jobs.state().ok_or_else(|| {
            Error::invalid("a materialized table needs a state directory")
                .with_hint("start the gateway with --state DIR")
        })
    }
}
