//! Plans the statements that move rows.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, OnceLock};

use flott_plan::bind::Binder;
use flott_plan::catalog::{FullName, TableDefinition};
use flott_plan::connect::{OpenedSources, expanded};
use flott_plan::context::QueryContext;
use flott_plan::optimize::optimize;
use flott_plan::parse::ast::{Insert, Job};
use flott_plan::plan::{Node, Scan, Sink};
use flott_runtime::status::JobNotes;
use flott_runtime::{JobGraph, NodeSpec, Settings, identifying, keys, masked};
use flott_table::connector::{self, ChangelogMode, Connector, TableSink, TableWriter, WriteRequest};
use flott_table::types::SessionZone;
use flott_table::{ChangeBatch, PlanVersion};
use itertools::Itertools;

use super::analyze::StatisticsTarget;
use super::batch::{self, Explanation};
use super::copy::CopyTarget;
use super::output::{Heading, ResultKind};
use super::resume::JobDefinition;
use super::runner::RunnerEvent;
use super::settings::{self, ExecutionMode};
use super::state::SessionState;
use crate::{ErrorKind, Place, Result};

/// The name of the table that takes a query's rows.
const RESULT: &str = "result";

pub(super) struct PlannedJob {
    pub graph: JobGraph,
    pub settings: Settings,
    pub sinks: Vec<Sink>,
    /// For a query, as against an `INSERT`.
    pub result: Option<QueryResult>,
    pub place: Place,
    pub definition: JobDefinition,
    executor: Executor,
    sources: OpenedSources,
    parallelism: usize,
}

pub(super) struct QueryResult {
    pub heading: Heading,
    /// Whether only the table that the changes leave is wanted.
    pub folds: bool,
    pub delivery: Delivery,
    pub destination: Destination,
}

/// What takes a query's rows.
pub(super) enum Destination {
    /// The session's output.
    Output,
    File(CopyTarget),
    Statistics(StatisticsTarget),
    /// Nothing does. Process 0 has the plan to show in their place.
    Measures(Option<Arc<Explanation>>),
}

/// What runs a job, with how it would.
enum Executor {
    Stream { stages: String },
    Batch(Arc<Explanation>),
}

/// The table that a `CREATE TABLE … AS` has made, or `None` if it has kept one that it found.
type Created = Option<(FullName, Arc<TableDefinition>)>;

/// A batch statement with the session as it was before it, so that it can be bound again at another time.
#[derive(Clone)]
pub(super) struct Rebinding {
    pub state: SessionState,
    job: Job,
    place: Place,
    created: Option<Created>,
}

#[cfg_attr(not(feature = "batch"), expect(dead_code))]
impl Rebinding {
    pub(super) fn new(state: SessionState, job: &Job, place: Place) -> Self {
        Self { state, job: job.clone(), place, created: None }
    }

    pub(super) fn context(&self) -> Result<QueryContext> {
        let mut context = self.state.context(true)?;
        context.functions.version = self.state.plan_version(self.place);
        Ok(context)
    }

    pub(super) fn bind(&mut self, context: &QueryContext) -> Result<Vec<Sink>> {
        self.state.bind_once(&self.job, context, self.place, &mut self.created)
    }
}

impl PlannedJob {
    /// Whether it may write a file that a later statement reads.
    pub(super) fn writes(&self) -> bool {
        self.result.is_none() || self.is_copy()
    }

    pub(super) fn is_copy(&self) -> bool {
        self.result.as_ref().is_some_and(|result| matches!(result.destination, Destination::File(_)))
    }

    /// For a query.
    pub(super) fn delivered_to(mut self, destination: Destination) -> Self {
        if let Some(result) = &mut self.result {
            result.destination = destination;
        }
        self
    }

    pub(super) fn batch_explanation(&self) -> Option<Arc<Explanation>> {
        if let Executor::Batch(explanation) = &self.executor { Some(Arc::clone(explanation)) } else { None }
    }

    /// Gives a dashboard the statement and its tables' options.
    pub(super) fn annotated(mut self, sql: &str) -> Self {
        let read = scans(&self.sinks).map(|(scan, _)| &scan.table);
        let written = self.sinks.iter().map(|sink| &sink.table).filter(|_| self.result.is_none());
        let tables = read.chain(written).map(|table| {
            let options = table.options.iter().map(|(key, value)| (key.clone(), masked(key, value)));
            (table.name.clone(), options.collect_vec())
        });
        self.graph.set_notes(JobNotes { text: Some(sql.to_owned()), endpoints: tables.unique().collect() });
        self
    }

    pub(super) fn explain(&self) -> String {
        let input = self.sources.explain(self.parallelism);
        match &self.executor {
            Executor::Stream { stages } => {
                format!("== Plan ==\n{}\n== Stages ==\n{stages}{input}", self.sinks.iter().format(""))
            }
            Executor::Batch(explanation) => format!("== Plan, in batch mode ==\n{explanation}{input}"),
        }
    }
}

impl SessionState {
    pub(super) fn plan(&mut self, job: &Job, place: Place) -> Result<PlannedJob> {
        let mode = settings::mode(&self.settings);
        if mode != ExecutionMode::Automatic {
            return self.plan_as(job, mode == ExecutionMode::Batch, place);
        }
        let mut trial = self.clone();
        let mut context = trial.context(true)?;
        context.functions.version = self.plan_version(place);
        let sinks = trial.bind(job, &context, place)?;
        let sources =
            scans(&sinks).map(|(scan, place)| scan.connect(&context).map_err(|error| error.at(place)));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let bounded = sources.iter().all(|source| source.is_bounded());
        if bounded && sources.iter().all(|source| source.changelog_mode() == ChangelogMode::Append) {
            let mut trial = self.clone();
            match trial.plan_as(job, true, place) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                planned => {
                    *self = trial;
                    return planned;
                }
            }
        }
        let mut planned = self.plan_as(job, false, place)?;
        planned.result.iter_mut().for_each(|result| result.folds = bounded);
        Ok(planned)
    }

    pub(super) fn plan_as(&mut self, job: &Job, batch: bool, place: Place) -> Result<PlannedJob> {
        let mut context = self.context(batch)?;
        let options = settings::job_options(&self.settings)?;
        context.stored_names = self.script.stored_names.get(&place).cloned().unwrap_or_default();
        let version = self.plan_version(place);
        context.functions.version = version;
        let as_written = (!matches!(job, Job::Query(_)) || options.processes() > 1)
            .then(|| self.as_written(job, batch, place, version));
        // The next start first plans by the newest rules, and must know its statement by them.
        let as_newest = (version != PlanVersion::default())
            .then(|| self.as_written(job, batch, place, PlanVersion::default()).ok())
            .flatten();
        let delivery = Delivery::default();
        if matches!(job, Job::Query(_)) {
            context.result = Some(Box::new(delivery.clone()));
        }
        let mut rebinding = batch.then(|| Rebinding::new(self.clone(), job, place));
        let mut created = None;
        let sinks = optimize(self.bind_once(job, &context, place, &mut created)?, &context)?;
        rebinding.iter_mut().for_each(|rebinding| rebinding.created.clone_from(&created));
        let (mut graph, executor) = lower(&sinks, &context, rebinding)?;
        let as_written = as_written.transpose()?.unwrap_or_default();
        let definition =
            JobDefinition::of(as_newest.as_ref().unwrap_or(&as_written), &context.stored_names, version);
        let zone = context.functions.zone;
        graph.add_fingerprint(&fingerprint(&as_written, zone));
        graph.allow_trial_operators();
        graph.set_definition(serde_json::json!(definition), definition.form(&as_written, zone));
        for (position, sink) in graph.sinks().into_iter().enumerate() {
            graph.spec_mut(sink).resume.label = Some(context.stored_names.sink_label(position));
        }
        self.warnings.append(context.warnings.get_mut());
        let (settings, result) = match job {
            Job::Query(_) => {
                let kind = match delivery.0.updates.load(Ordering::Relaxed) {
                    true => ResultKind::Changes,
                    false if batch => ResultKind::Final,
                    false => ResultKind::Appends,
                };
                let schema = sinks[0].table.columns.iter().map(|column| column.field.clone()).collect();
                let heading = Heading { schema, zone: context.functions.zone, kind };
                // What a query printed cannot be taken up again, so it keeps no checkpoints.
                let stateless =
                    [keys::CHECKPOINT_DIR, keys::CHECKPOINT_INTERVAL, keys::RESTORE_PATH, keys::FRESH];
                (
                    settings::without(&self.settings, &stateless),
                    Some(QueryResult { heading, folds: false, delivery, destination: Destination::Output }),
                )
            }
            _ => (self.settings.clone(), None),
        };
        let (sources, parallelism) = (context.opened, context.parallelism);
        Ok(PlannedJob { graph, settings, sinks, result, place, definition, executor, sources, parallelism })
    }

    pub(super) fn bind(&mut self, job: &Job, context: &QueryContext, place: Place) -> Result<Vec<Sink>> {
        self.bind_once(job, context, place, &mut None)
    }

    /// A table is created only if `created` is empty.
    fn bind_once(
        &mut self,
        job: &Job,
        context: &QueryContext,
        place: Place,
        created: &mut Option<Created>,
    ) -> Result<Vec<Sink>> {
        let mut binder = Binder::new(&self.catalog, context);
        match job {
            Job::Inserts(inserts) => inserts.iter().map(|insert| binder.insert(insert)).collect(),
            Job::Query(query) => {
                let plan = binder.query(query)?;

                // A type says that a value is never NULL where Flink's would, and a few functions give one anyway.
                let fields = plan
                    .schema
                    .iter()
                    .map(|field| flott_table::types::Field::new(&field.name, field.ty.with_nullable(true)));
                let table = TableDefinition::of_fields(&fields.collect_vec(), place);
                Ok(vec![binder.insert_by_name(plan, RESULT.into(), &table, place)?])
            }
            Job::CreateTableAs(create, query) => {
                let plan = binder.query(query)?;
                let made =
                    created.take().map_or_else(|| self.create_table(create, Some(&plan.schema)), Ok)?;
                let Some((name, table)) = created.insert(made) else {
                    // As in Flink, `IF NOT EXISTS` keeps the table that it finds, and the query is written to that.
                    let insert = Insert {
                        table: create.name.clone(),
                        hints: Vec::new(),
                        overwrite: false,
                        partition: Vec::new(),
                        columns: Vec::new(),
                        query: (**query).clone(),
                        on_conflict: None,
                    };
                    return Ok(vec![Binder::new(&self.catalog, context).insert(&insert)?]);
                };
                Ok(vec![Binder::new(&self.catalog, context).insert_by_name(
                    plan,
                    name.to_string(),
                    table,
                    create.name.place(),
                )?])
            }
        }
    }

    fn plan_version(&self, place: Place) -> PlanVersion {
        self.script.plan_versions.get(&place).copied().unwrap_or_default()
    }

    /// The statement before any rewrite, with a batch query's clock at zero.
    fn as_written(&self, job: &Job, batch: bool, place: Place, version: PlanVersion) -> Result<Vec<Sink>> {
        let mut context = self.context(batch)?;
        context.functions.version = version;
        context.functions.query_start = batch.then_some(0);
        self.clone().bind(job, &context, place)
    }
}

/// `rebinding` is there in batch mode.
fn lower(
    sinks: &[Sink],
    context: &QueryContext,
    rebinding: Option<Rebinding>,
) -> Result<(JobGraph, Executor)> {
    let Some(rebinding) = rebinding else {
        return flott_stream::plan(sinks, context)
            .map(|job| (job.graph, Executor::Stream { stages: job.explain }));
    };
    let mut graph = JobGraph::new();
    let (results, explanation) = batch::add_queries(sinks, context, rebinding, &mut graph)?;
    add_sinks(sinks, &results, context, &mut graph)?;
    Ok((graph, Executor::Batch(explanation)))
}

/// For the results of batch queries.
pub(super) fn add_sinks(
    sinks: &[Sink],
    results: &[flott_runtime::Stream<ChangeBatch>],
    context: &QueryContext,
    graph: &mut JobGraph,
) -> Result<()> {
    for (sink, rows) in sinks.iter().zip(results) {
        let mut spec = NodeSpec::new(&sink.table.name);
        spec.resume.earlier_name = Some(format!("sink {}", sink.table.name));
        sink.connect(context)?.writer.add_to(graph, spec, rows.forward());
    }
    Ok(())
}

/// The statement with its names, which a cluster's processes must agree on.
fn fingerprint(sinks: &[Sink], zone: SessionZone) -> String {
    let mut text = format!("{zone}\n");
    for sink in sinks {
        let exprs = sink.input.walk().flat_map(|step| step.node.exprs());
        let _ = writeln!(text, "{sink}{}", exprs.format(", "));
    }
    for table in sinks.iter().map(|sink| &sink.table).chain(scans(sinks).map(|(scan, _)| &scan.table)) {
        let options = table.options.iter().map(|(key, value)| {
            // A secret in the environment may be renewed, or differ between processes.
            let read =
                expanded(key, value).ok().filter(|read| read != value).map(|read| identifying(key, &read));
            format!("{key}={}", read.as_ref().unwrap_or(value))
        });
        let exprs = table.values().into_iter().chain(table.watermark.iter().map(|mark| mark.expr.clone()));
        let fields = table.columns.iter().map(|column| &column.field);
        let _ = writeln!(text, "{} {} {}", fields.format(", "), exprs.format(", "), options.format(", "));
    }
    text
}

pub(super) fn scans(sinks: &[Sink]) -> impl Iterator<Item = (&Scan, Option<Place>)> {
    sinks.iter().flat_map(|sink| sink.input.walk()).filter_map(|step| match &step.node {
        Node::Scan(scan) => Some((scan, step.place)),
        _ => None,
    })
}

/// The connector that hands a query's rows to the session's thread.
#[derive(Clone, Default)]
pub(super) struct Delivery(Arc<DeliveryState>);

#[derive(Default)]
struct DeliveryState {
    updates: AtomicBool,
    events: OnceLock<SyncSender<RunnerEvent>>,
}

impl Delivery {
    pub(super) fn send_to(&self, events: &SyncSender<RunnerEvent>) {
        self.0.events.get_or_init(|| events.clone());
    }
}

impl Connector for Delivery {
    fn sink(&self, _: &connector::TableDefinition) -> flott_runtime::Result<Arc<dyn TableSink>> {
        Ok(Arc::new(self.clone()))
    }
}

impl TableSink for Delivery {
    fn changelog_mode(&self, produced: ChangelogMode) -> ChangelogMode {
        if produced == ChangelogMode::Append {
            return produced;
        }
        self.0.updates.store(true, Ordering::Relaxed);
        ChangelogMode::Retract
    }

    fn writer(&self, _: WriteRequest) -> flott_runtime::Result<TableWriter> {
        let state = self.0.clone();
        let deliver = move |batch: &ChangeBatch| {
            let sent =
                state.events.get().and_then(|events| events.send(RunnerEvent::Rows(batch.clone())).ok());
            sent.ok_or_else(|| flott_runtime::Error::internal("nothing takes the query's rows"))
        };
        // One writer, so that an order is kept.
        Ok(TableWriter::direct(move |_| deliver.clone(), Some(1)))
    }
}
