//! Tables as `DataStream`s, and back.

use std::collections::BTreeMap;
use std::sync::Arc;

use flott::bridge::{self, Lowering, Upstream};
use flott::{DataStream, Environment, RuntimeMode};
use flott_plan::context::QueryContext;
use flott_plan::optimize::optimize;
use flott_plan::parse::ast::{Job, Statement, StatementKind};
use flott_plan::parse::parse_script;
use flott_runtime::{JobGraph, NodeSpec, Operator, Output};
use flott_table::connector::{self, ChangelogMode, Connector, ScanRequest, TableSource, ToRows};
use flott_table::{ChangeBatch, Row};

use super::job::{Rebinding, add_sinks, scans};
use super::state::SessionState;
use super::{Session, batch, with_stack};
use crate::{Error, Place, Result};

/// The connectors of the tables that stand for streams of inserts, and of any changes.
const APPENDS: &str = "datastream";
const CHANGES: &str = "datastream-changelog";

/// Mixes SQL with the `DataStream` operators of one [`Environment`], in one job with one set of checkpoints.
///
/// Statements are checked when they are given, and run by [`Environment::execute`], in the environment's mode.
///
/// ```
/// use flott_sql::types::Value;
/// use flott_sql::{Row, TableEnvironment};
///
/// let env = flott::Environment::new();
/// let numbers = env.from_collection(1..=6_i64).map(|n| Row::insert([Value::Integer(n)]));
///
/// let mut tables = TableEnvironment::new(&env);
/// tables.create_view("numbers", "n BIGINT", &numbers)?;
/// let squares = tables.to_data_stream("SELECT n * n FROM numbers WHERE MOD(n, 2) = 0")?;
/// let squares = squares.map(|row| row.values[0].as_integer()).collect();
/// env.execute("squares")?;
///
/// let mut squares = squares.take();
/// squares.sort();
/// assert_eq!(squares, [Some(4), Some(16), Some(36)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TableEnvironment {
    env: Environment,
    session: Session,
    /// By the number in their tables' option `stream`.
    streams: Vec<Upstream<Row>>,
}

impl TableEnvironment {
    /// Starts with an empty catalog.
    pub fn new(env: &Environment) -> Self {
        let mut session = Session::new();
        session.register_connector(APPENDS, StreamTable(ChangelogMode::Append));
        session.register_connector(CHANGES, StreamTable(ChangelogMode::Retract));
        Self { env: env.clone(), session, streams: Vec::new() }
    }

    /// The session that holds the tables, functions and SQL settings.
    pub fn session(&mut self) -> &mut Session {
        &mut self.session
    }

    /// Names a stream of inserts as a temporary table.
    ///
    /// `columns` is what stands between the parentheses of a `CREATE TABLE`, with any computed columns and
    /// `WATERMARK`. A row has a value for each physical column. The stream's own watermarks are not used.
    pub fn create_view(&mut self, name: &str, columns: &str, rows: &DataStream<Row>) -> Result<()> {
        self.create(name, columns, rows, APPENDS)
    }

    /// As [`create_view`](Self::create_view), for a stream that also takes rows back. An update must be a
    /// `-U` and then a `+U`, and the changes of one row must come from one instance.
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// use flott_sql::{Row, RowKind, TableEnvironment, types::Value};
    ///
    /// let seven = |kind| Row { kind, values: vec![Value::Integer(7)] };
    /// let changes = [seven(RowKind::Insert), seven(RowKind::Delete)];
    /// let mut tables = TableEnvironment::new(&env);
    /// tables.create_changelog_view("numbers", "n INT", &env.from_collection(changes.clone()))?;
    /// let large = tables.to_data_stream("SELECT n FROM numbers WHERE n > 5")?;
    /// assert_eq!(large.execute_and_collect()?, changes);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn create_changelog_view(&mut self, name: &str, columns: &str, rows: &DataStream<Row>) -> Result<()> {
        self.create(name, columns, rows, CHANGES)
    }

    /// The changes to a query's result. If it has an event-time column, that is each record's timestamp.
    pub fn to_data_stream(&mut self, query: &str) -> Result<DataStream<Row>> {
        let statement = self.statement(query, "a query", |job| matches!(job, Job::Query(_)))?;
        self.add(statement)
    }

    /// Makes an `INSERT` or a statement set part of the environment's job.
    ///
    /// ```
    /// # let env = flott::Environment::new();
    /// # env.set_parallelism(1);
    /// use flott_sql::{Row, TableEnvironment, types::Value};
    ///
    /// let mut tables = TableEnvironment::new(&env);
    /// tables.create_view("numbers", "n INT", &env.from_collection([Row::insert([Value::Integer(7)])]))?;
    /// tables.session().run("CREATE TABLE screen (n INT) WITH ('connector' = 'print')")?;
    /// tables.attach("INSERT INTO screen SELECT n + 1 FROM numbers")?;
    /// assert!(env.execute("prints +I[8]")?.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn attach(&mut self, inserts: &str) -> Result<()> {
        let statement =
            self.statement(inserts, "an INSERT or a statement set", |job| matches!(job, Job::Inserts(_)))?;
        // The environment runs what leads to one of its own sinks.
        self.add(statement)?.collect();
        Ok(())
    }

    fn create(&mut self, name: &str, columns: &str, rows: &DataStream<Row>, connector: &str) -> Result<()> {
        let (name, number) = (name.replace('`', "``"), self.streams.len());
        let text = format!(
            "CREATE TEMPORARY TABLE `{name}` (\n{columns}\n) WITH ('connector' = '{connector}', 'stream' = '{number}')"
        );
        with_stack(|| match &parse_script(&text)?[..] {
            [definition] => self.session.core().state.perform(definition, false).map(drop),
            _ => Err(Error::invalid(format_args!("`{columns}` is not a list of columns"))),
        })?;
        self.streams.push(bridge::upstream(rows));
        Ok(())
    }

    fn statement(&self, text: &str, wanted: &str, is_wanted: fn(&Job) -> bool) -> Result<(Job, Place)> {
        match with_stack(|| parse_script(text))?.as_slice() {
            [Statement { kind: StatementKind::Job(job), place, .. }] if is_wanted(job) => {
                Ok((job.clone(), *place))
            }
            _ => Err(Error::invalid(format_args!("the text must be one statement: {wanted}"))),
        }
    }

    fn add(&self, (job, place): (Job, Place)) -> Result<DataStream<Row>> {
        let pending =
            Pending { state: self.session.core().state.clone(), job, place, streams: self.streams.clone() };
        let settings = bridge::settings(&self.env);
        let batch = super::settings::mode(&settings) == super::settings::ExecutionMode::Batch;
        let mode = if batch { RuntimeMode::Batch } else { RuntimeMode::Streaming };
        pending.lower(&mut Lowering::new(&mut JobGraph::new(), &settings, mode), NodeSpec::new("SQL"))?;
        Ok(bridge::add_stream(&self.env, NodeSpec::new("SQL"), move |lowering, spec| {
            pending.lower(lowering, spec).map_err(flott_runtime::Error::invalid)
        }))
    }
}

/// A statement, with the catalog as it was when the statement was given.
struct Pending {
    state: SessionState,
    job: Job,
    place: Place,
    streams: Vec<Upstream<Row>>,
}

impl Pending {
    fn lower(&self, lowering: &mut Lowering<'_>, spec: NodeSpec) -> Result<flott_runtime::Stream<Row>> {
        let Self { job, place, .. } = self;
        let mut state = self.state.clone();
        lowering.settings.iter().for_each(|(key, value)| state.settings.set(key, value));
        let batch = lowering.mode == RuntimeMode::Batch;
        let sinks = with_stack(|| state.clone().bind(job, &state.context(batch)?, *place))?;
        let mut inputs = BTreeMap::new();
        for table in scans(&sinks).map(|(scan, _)| &scan.table) {
            let is_stream =
                table.options.get("connector").is_some_and(|name| name == APPENDS || name == CHANGES);
            let number = table.options.get("stream").and_then(|number| number.parse::<usize>().ok());
            if let Some(rows) = number.and_then(|number| self.streams.get(number)).filter(|_| is_stream) {
                inputs.insert(table.name.clone(), lowering.input(rows)?);
            }
        }
        let graph = &mut *lowering.graph;
        with_stack(move || {
            let context = QueryContext { streams: inputs, ..state.context(batch)? };
            let sinks = optimize(state.bind(job, &context, *place)?, &context)?;
            let rebinding = batch.then(|| Rebinding::new(state, job, *place));
            let results =
                rebinding.map(|again| batch::add_queries(&sinks, &context, again, graph)).transpose()?;
            let (changes, to_rows) = match (job, results) {
                (Job::Query(_), None) => flott_stream::add_query(&sinks[0], &context, graph)
                    .map(|(all, to_rows)| (all, Some(to_rows)))?,
                (_, None) => (flott_stream::add_inserts(&sinks, &context, graph)?, None),
                (Job::Query(_), Some((results, _))) => (
                    results[0].forward(),
                    Some(ToRows { columns: sinks[0].input.schema.to_vec(), event_time: None }),
                ),
                (_, Some((results, _))) => {
                    add_sinks(&sinks, &results, &context, graph).map(|()| (results[0].forward(), None))?
                }
            };
            Ok(match to_rows {
                Some(to_rows) => graph.add_operator(spec, changes, move |_| Ok(to_rows.clone())),
                None => graph.add_operator(spec, changes, |_| Ok(Discard)),
            })
        })
    }
}

#[derive(Clone, Copy)]
struct StreamTable(ChangelogMode);

impl Connector for StreamTable {
    fn source(&self, table: &connector::TableDefinition) -> flott_runtime::Result<Arc<dyn TableSource>> {
        table.options.required("stream")?;
        Ok(Arc::new(*self))
    }
}

impl TableSource for StreamTable {
    fn is_bounded(&self) -> bool {
        true
    }

    fn changelog_mode(&self) -> ChangelogMode {
        self.0
    }

    fn scan(&self, _: ScanRequest) -> flott_runtime::Result<connector::Scan> {
        Err(flott_runtime::Error::invalid(
            "it is a DataStream, which only `to_data_stream` and `attach` can read",
        ))
    }
}

struct Discard;

impl Operator for Discard {
    type In = ChangeBatch;
    type Out = Row;

    fn process(&mut self, _: ChangeBatch, _: i64, _: &mut Output<Row>) -> flott_runtime::Result<()> {
        Ok(())
    }
}
