//! Runs one statement of a session.

use std::collections::BTreeMap;
use std::sync::Arc;

use flott_plan::catalog::FullName;
use flott_plan::parse::ast::{
    CreateTable, Definition, FunctionScope, Job, JobStatement, MaterializedStatement, Query, Statement,
    StatementKind,
};
use flott_plan::parse::parse_script;
use flott_plan::script::{Piece, quoted, tokens};
use flott_runtime::status::Phase;
use flott_runtime::{keys, lock, log};
use flott_sql::service::{GATEWAY_WAITS_FOR_BOUNDED, SYNCHRONOUS, stop_job};
use flott_sql::types::{Field, Kind, Timestamp, Value};
use flott_sql::{Error, ErrorKind, Fetched, Result, Session};
use itertools::Itertools;

use crate::jobs::{CheckpointFolder, JobEntry, JobRecord, JobSummary, POLL};
use crate::limits::{INSERTS_IN_A_SET, check_setting};
use crate::operation::Operation;
use crate::results::{ResultSet, RunningQuery};
use crate::service::Service;
use crate::sessions::ClientSession;

pub(crate) struct Execution<'a> {
    pub service: &'a Service,
    pub client: &'a ClientSession,
    pub operation: &'a Operation,
    /// Settings for this statement alone.
    pub config: &'a BTreeMap<String, String>,
}

impl Execution<'_> {
    /// Runs a statement that gives no result, and refuses any other.
    pub(crate) fn configure(&self, text: &str) -> Result<ResultSet> {
        match parse(text)?.kind {
            StatementKind::Set(_)
            | StatementKind::Reset(_)
            | StatementKind::Define(_)
            | StatementKind::Analyze(_)
            | StatementKind::Materialized(
                MaterializedStatement::Create(_) | MaterializedStatement::Drop { .. },
            ) => self.run(text),
            _ => Err(Error::invalid("only a definition, SET or RESET can configure a session")),
        }
    }

    pub(crate) fn run(&self, text: &str) -> Result<ResultSet> {
        let words = significant(text);
        let is = |phrase: &str| {
            phrase
                .split(' ')
                .zip_longest(&words)
                .all(|pair| pair.both().is_some_and(|(own, word)| word.is(own)))
        };
        let mut set = lock(&self.client.statement_set);
        let Some(inserts) = set.as_mut() else {
            if is("BEGIN STATEMENT SET") {
                *set = Some(Vec::new());
                return ResultSet::ok();
            }
            return self.run_whole(text);
        };
        if is("END") {
            return match set.take().filter(|inserts| !inserts.is_empty()) {
                Some(inserts) => {
                    self.run_whole(&format!("EXECUTE STATEMENT SET BEGIN\n{};\nEND", inserts.join(";\n")))
                }
                None => ResultSet::ok(),
            };
        }
        let (StatementKind::Job(Job::Inserts(_)), [first, .., last]) = (parse(text)?.kind, &words[..]) else {
            return Err(Error::invalid("a statement set takes only INSERT, until END"));
        };
        if inserts.len() >= INSERTS_IN_A_SET {
            return Err(Error::invalid(format_args!(
                "a statement set may have {INSERTS_IN_A_SET} statements"
            )));
        }
        self.session()?.without_checkpoints().explain(text)?;
        inserts.push(text[first.start..last.end()].to_owned());
        ResultSet::ok()
    }

    /// A clone of the client's, with the statement's settings and all that other sessions have defined.
    pub(crate) fn session(&self) -> Result<Session> {
        let mut session = lock(&self.client.sql).clone();
        self.service.definitions.update(&mut session);
        self.config
            .iter()
            .try_for_each(|(key, value)| check_setting(key).and_then(|()| session.set(key, value)))?;
        Ok(session)
    }

    fn run_whole(&self, text: &str) -> Result<ResultSet> {
        let statement = parse(text)?;
        self.service.tables.check_untouched(&statement.kind, &lock(&self.client.sql))?;
        match &statement.kind {
            StatementKind::Set(setting) => {
                check_setting(&setting.key.text).map_err(|error| error.at(setting.key.place))?;
                self.change_settings(text)
            }
            StatementKind::Reset(_) => self.change_settings(text),
            StatementKind::Define(definition) => {
                let mut session = self.session()?.without_checkpoints();
                self.defining(&mut session, is_permanent(definition), |session| session.run(text))?;
                ResultSet::ok()
            }
            StatementKind::Analyze(_) => {
                self.session()?.without_checkpoints().run(text).and_then(|()| ResultSet::ok())
            }
            StatementKind::Job(Job::Query(_)) => self.query(text, true, true),
            StatementKind::Job(job) => self.insert(job, text),
            StatementKind::Jobs(statement) => self.about_jobs(statement),
            StatementKind::Materialized(statement) => self.service.tables.run(statement, self),
            kind => self.query(
                text,
                false,
                matches!(kind, StatementKind::Copy(_) | StatementKind::ExplainAnalyze(_)),
            ),
        }
    }

    fn change_settings(&self, text: &str) -> Result<ResultSet> {
        let mut session = lock(&self.client.sql).clone();
        session.run(text)?;
        *lock(&self.client.sql) = session;
        ResultSet::ok()
    }

    /// Makes what `change` defines in `session` the client's, and all sessions' if it is permanent.
    fn defining<T>(
        &self,
        session: &mut Session,
        is_permanent: bool,
        change: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let outcome =
            if is_permanent { self.service.definitions.change(session, change) } else { change(session) }?;
        lock(&self.client.sql).adopt_definitions(session);
        Ok(outcome)
    }

    fn query(&self, text: &str, is_query: bool, is_job: bool) -> Result<ResultSet> {
        let mut session = self.session()?.without_checkpoints();
        if is_job {
            self.service.jobs.admit()?;
            session.unset(&[keys::JOB_ID]);
            if session.settings().get(keys::NAME).is_none() {
                session.set(keys::NAME, "collect")?;
            }
        }
        let jobs = self.operation.jobs.clone();
        let handle = session.submit_in(text, jobs.clone())?;
        let mut query = RunningQuery { handle, jobs, memory: Arc::clone(&self.service.memory) };
        loop {
            match query.fetch(POLL)? {
                Fetched::Begin(heading) => return Ok(ResultSet::of_query(heading, query, is_query)),
                Fetched::NotReady => {}
                _ => return Err(Error::failed("the statement was stopped before it gave a result")),
            }
        }
    }

    fn insert(&self, job: &Job, text: &str) -> Result<ResultSet> {
        let (mut session, jobs) = (self.session()?, &self.service.jobs);
        let name = session
            .settings()
            .get(keys::NAME)
            .map_or_else(|| job_name(job, &session), |name| Ok(name.to_owned()))?;
        let start = |session: &mut Session| {
            let mut record = JobRecord::new(name, text.to_owned(), session.store());
            record.checkpoints = CheckpointFolder::new(session, jobs.state(), &record.id)?;
            let entry = jobs.start(record, Some(session))?;
            self.operation.wait_for(&entry);
            entry.await_start().map(|()| entry)
        };
        let entry = match job {
            Job::CreateTableAs(table, query) => {
                let added = self.publish(table, query, text)?;
                self.defining(&mut session, false, start).inspect_err(|_| {
                    let withdraw = |name| self.run_whole(&format!("DROP TABLE IF EXISTS {name}"));
                    added.map(withdraw).and_then(Result::err).into_iter().for_each(log::warn);
                })?
            }
            _ => start(&mut session)?,
        };
        self.await_if_asked(&entry, &session)?;
        Ok(ResultSet::of_text("job id", &entry.id)?.of_job(&entry.id))
    }

    /// Stores the table of a `CREATE TABLE … AS` before its job, so that no job outlives a kill without its table, and
    /// no other definition waits for the job's services. It gives the name of a table that is new.
    fn publish(&self, table: &CreateTable, query: &Query, text: &str) -> Result<Option<String>> {
        let mut session = self.session()?.without_checkpoints();
        let catalog = session.catalog();
        let name = FullName::of(&table.name, catalog.current())?;
        if table.temporary
            || !self.service.definitions.is_shared()
            || catalog.external(&name.database.catalog).is_some()
        {
            return Ok(None);
        }
        let is_new = catalog.get(&name, false, table.name.place())?.is_none();
        if !is_new {
            // A table that is replaced could not be put back.
            session.explain(text)?;
        }
        let columns = session.columns_of(query)?;
        self.service.definitions.change(&mut session, |session| session.create_table_for(table, &columns))?;
        Ok(is_new.then(|| name.parts().iter().map(quoted).join(".")))
    }

    /// Waits for a job that has started, if the session's settings say so.
    pub(crate) fn await_if_asked(&self, entry: &JobEntry, session: &Session) -> Result<()> {
        let (settings, is_bounded) =
            (session.settings(), entry.job().is_some_and(|job| job.layout().bounded));
        let is_set = |key| settings.flag(key).map(|flag| flag == Some(true));
        let is_asked = is_set(SYNCHRONOUS)? || (is_bounded && is_set(GATEWAY_WAITS_FOR_BOUNDED)?);
        if !is_asked {
            return Ok(());
        }
        self.await_end(entry)?;
        match entry.phase() {
            Phase::Stopped if is_bounded => {
                Err(Error::failed("the job was stopped before the end of its input"))
            }
            _ => Ok(()),
        }
    }

    /// Gives the job's error.
    pub(crate) fn await_end(&self, entry: &JobEntry) -> Result<()> {
        loop {
            match entry.await_end(POLL) {
                Some(outcome) => return outcome,
                None if self.operation.is_running() => {}
                None => return Err(Error::failed("the operation has ended")),
            }
        }
    }

    /// Stops an `INSERT` and waits for it. One that cannot be stopped halfway ends with nothing written.
    pub(crate) fn stop(&self, entry: &Arc<JobEntry>, savepoint: bool, drain: bool) -> Result<Option<String>> {
        let is_resumable =
            entry.phase() == Phase::Running && entry.job().is_some_and(|job| !job.layout().bounded);
        self.operation.wait_for(entry);
        let location = entry.stop(savepoint, drain)?;
        match self.await_end(entry) {
            Err(error) if is_resumable || entry.outcome().is_none() => Err(error),
            _ => Ok(location),
        }
    }

    fn about_jobs(&self, statement: &JobStatement) -> Result<ResultSet> {
        let jobs = &self.service.jobs;
        let only = |id: &str, noun: &str, fits: fn(&JobSummary) -> bool| {
            let found =
                jobs.list().into_iter().filter(|job| !id.is_empty() && job.id.starts_with(id) && fits(job));
            found.exactly_one().map_err(|_| {
                Error::invalid(format_args!("'{id}' is not the id of one {noun}"))
                    .with_hint("SHOW JOBS lists them")
            })
        };
        let listed = match *statement {
            JobStatement::Show => jobs.list(),
            JobStatement::Describe(ref id) => vec![only(id, "job", |_| true)?],
            JobStatement::Stop { ref id, savepoint, drain } => {
                let id = only(id, "running job", |job| !job.phase.is_final())?.id;
                let location = match (jobs.entry(&id), jobs.handle(&id)) {
                    (Some(entry), _) => self.stop(&entry, savepoint, drain)?,
                    (None, Some(query)) if savepoint || drain => stop_job(&query, savepoint, drain)?,
                    // A query has nothing to commit, and may be waiting for its reader.
                    (None, query) => query.inspect(flott_runtime::JobHandle::cancel).and(None),
                };
                return location
                    .map_or_else(ResultSet::ok, |path| ResultSet::of_text("savepoint path", &path));
            }
        };
        let texts = ["job id", "job name", "status"].map(|title| Field::new(title, Kind::STRING.nullable()));
        let fields = texts.into_iter().chain([Field::new("start time", Kind::TimestampLtz(6).nullable())]);
        let row = |job: JobSummary| {
            let texts = [job.id, job.name, job.phase.flink_name().to_owned()].map(Value::String);
            texts.into_iter().chain([Value::Timestamp(Timestamp::from_ticks(job.started_at, 3))]).collect()
        };
        ResultSet::of_values(
            fields.collect(),
            listed.into_iter().map(row).collect(),
            self.session()?.time_zone()?,
        )
    }
}

/// A statement's tokens, without the semicolons at its end.
fn significant(text: &str) -> Vec<Piece<'_>> {
    let mut words = tokens(text);
    while words.pop_if(|word| word.is(";")).is_some() {}
    words
}

fn parse(text: &str) -> Result<Statement> {
    let statements = parse_script(text).map_err(|error| {
        let words = significant(text);
        let opens_set = words.iter().take(8).tuple_windows().any(|(a, b)| a.is("SET") && b.is("BEGIN"));
        match error.kind() == ErrorKind::Syntax
            && opens_set
            && !words.last().is_some_and(|word| word.is("END"))
        {
            // Flink's client knows by these words that it must read more lines.
            true => error.with_hint("Encountered \"<EOF>\" before END"),
            false => error,
        }
    })?;
    statements.into_iter().exactly_one().map_err(|mut statements| match statements.nth(1) {
        Some(second) => Error::invalid("the gateway takes one statement at a time").at(second.place),
        None => Error::invalid("there is no statement"),
    })
}

fn is_permanent(definition: &Definition) -> bool {
    match definition {
        Definition::CreateTable(table) => !table.temporary,
        Definition::CreateView(view) => !view.temporary,
        Definition::Drop { temporary, .. } => !temporary,
        Definition::Function(function) => function.scope == FunctionScope::Catalog,
        Definition::Library(_) | Definition::UseCatalog(_) | Definition::UseDatabase(_) => false,
        _ => true,
    }
}

/// As Flink names a job.
fn job_name(job: &Job, session: &Session) -> Result<String> {
    /// The name is that of a folder, too.
    const MAX_BYTES: usize = 80;
    let tables = match job {
        Job::Inserts(inserts) => inserts.iter().map(|insert| &insert.table).collect(),
        Job::CreateTableAs(table, _) => vec![&table.name],
        Job::Query(_) => Vec::new(),
    };
    let catalog = session.catalog();
    let names =
        tables.iter().map(|path| Ok::<_, Error>(FullName::of(path, catalog.current())?.parts().join(".")));
    let mut name = format!("insert-into_{}", names.process_results(|names| names.unique().join(","))?);
    name.truncate(name.floor_char_boundary(MAX_BYTES));
    Ok(name)
}
