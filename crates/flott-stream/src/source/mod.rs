//! Reading tables. A job reads each table once, however many of its queries use it.

mod bridge;
mod normalize;
mod watermark;

use std::collections::BTreeSet;
use std::sync::Arc;

use flott_plan::catalog::ColumnKind;
use flott_plan::connect::ConnectedSource;
use flott_plan::context::QueryContext;
use flott_plan::plan::{Node, Reading, Scan, Sink};
use flott_plan::{Error, Result};
use flott_runtime::Task;
use flott_runtime::millis;
use flott_table::connector::ChangelogMode;
use itertools::Itertools;

use self::bridge::Bridged;
use self::watermark::{WatermarkAssigner, WatermarkSpec};
use super::flow::Planned;
use super::{Build, Flow, Stream, StreamColumn, StreamProperties, StreamStage, compile_all, determinism};

pub(super) struct Sources {
    tables: Vec<SharedScan>,
}

/// A scan that serves all of the job's scans of one table.
struct SharedScan {
    scan: Scan,
    /// How many rows will do, if the only scan is right below a `LIMIT`.
    limit: Option<u64>,
    flow: Option<Flow>,
}

impl Sources {
    pub(super) fn of(sinks: &[Sink]) -> Self {
        let mut tables: Vec<SharedScan> = Vec::new();
        let mut limit = None;
        for plan in sinks.iter().flat_map(|sink| sink.input.walk()) {
            // The walk goes straight from a step to its first input.
            limit = match &plan.node {
                Node::Sort(sort) if sort.keys.is_empty() => {
                    sort.limit.map(|limit| limit.saturating_add(sort.offset))
                }
                Node::Project(_) => limit,
                Node::Scan(scan) => {
                    match tables.iter_mut().find(|known| known.scan.table == scan.table) {
                        Some(known) => {
                            known.scan.projection.extend(&scan.projection);
                            known.scan.parts.merge(scan.parts.clone());
                            known.scan.filters.retain(|filter| scan.filters.contains(filter));
                            known.limit = None;
                        }
                        None => tables.push(SharedScan { scan: scan.clone(), limit, flow: None }),
                    }
                    None
                }
                _ => None,
            };
        }
        Self { tables }
    }

    pub(super) fn read(&mut self, wanted: &Scan, context: &QueryContext) -> Result<Flow> {
        let shared = self.tables.iter_mut().find(|known| known.scan.table == wanted.table);
        let SharedScan { scan, limit, flow } =
            shared.ok_or_else(|| Error::internal("a scan is not in the plan"))?;
        let flow = match flow {
            Some(flow) => flow,
            None => flow.insert(plan(scan, *limit, context)?),
        };
        Ok(flow.select(
            wanted.projection.iter().map(|column| scan.projection.partition_point(|other| other < column)),
        ))
    }
}

/// Leaves the scan's projection sorted, as the flow's columns are.
fn plan(scan: &mut Scan, limit: Option<u64>, context: &QueryContext) -> Result<Flow> {
    let table = scan.table.clone();
    let source = scan.connect(context)?;
    let mode = source.changelog_mode();
    let deduplicates = context.settings.flag("table.exec.source.cdc-events-duplicate")?.unwrap_or(false);
    let normalizes = match mode {
        ChangelogMode::Append => false,
        ChangelogMode::Upsert => true,
        ChangelogMode::Retract => deduplicates,
    };
    let mut projection: BTreeSet<usize> = scan.projection.iter().copied().collect();
    if normalizes {
        projection.extend(table.primary_key.as_ref().ok_or_else(|| {
            let message = format!(
                "the changes of `{}` replace or repeat each other, so it needs a PRIMARY KEY",
                table.name
            );
            Error::invalid(message)
        })?);
    }
    scan.projection = projection.into_iter().collect();
    // A row that a filter would drop still moves the watermark, or replaces the row with its key.
    if normalizes || table.watermark.is_some() {
        scan.filters.clear();
    }
    let source = scan.connect(context)?;
    let stored_name = context.stored_names.table(&table);
    let column = |&position: &usize| {
        let field = &table.columns[position].field;
        let origin = match &table.columns[position].kind {
            ColumnKind::Computed(expr) => {
                let fields = table.columns.iter().map(|column| column.field.clone()).collect_vec();
                format!("{stored_name}.({})", expr.named(&fields))
            }
            _ => format!("{stored_name}.{}", field.name),
        };
        StreamColumn {
            time: table.time_of(position),
            unrepeatable: (mode == ChangelogMode::Retract && !normalizes)
                .then(|| determinism::unrepeatable_column(&table, position))
                .flatten(),
            ..StreamColumn::new(&field.name, field.ty.clone(), origin)
        }
    };
    let position = |column: &usize| scan.projection.binary_search(column).ok();
    let key: Option<Vec<usize>> =
        table.primary_key.as_ref().and_then(|key| key.iter().map(position).collect());
    let flow = Flow::of(Planned {
        bounded: source.is_bounded(),
        stage: Box::new(Read {
            scan: scan.clone(),
            source,
            limit: limit.filter(|_| mode == ChangelogMode::Append),
        }),
        inputs: Vec::new(),
        shape: StreamProperties {
            columns: scan.projection.iter().map(column).collect(),
            updates: mode != ChangelogMode::Append,
            keys: key.iter().cloned().collect(),
        },
        lineage: stored_name.to_owned(),
    });
    Ok(match key {
        Some(key) if normalizes => normalize::plan(flow, key, super::planner::ttl(context, None)?),
        _ => flow,
    })
}

struct Read {
    scan: Scan,
    source: ConnectedSource,
    limit: Option<u64>,
}

impl Read {
    fn marks(
        &self,
        reading: &Reading,
        is_periodic: bool,
        build: &Build<'_>,
    ) -> Result<Option<WatermarkSpec>> {
        let (settings, table) = (&build.context.settings, &self.scan.table);
        let interval = settings.duration("pipeline.auto-watermark-interval")?.map_or(200, millis);
        // Flink's files take no notice of the strategy.
        let on_event = is_periodic && self.source.watermarks.on_event;
        Ok(match (&reading.watermark, &table.watermark) {
            (Some((time, watermark)), Some(declared)) => Some(WatermarkSpec {
                time: time.compile()?,
                watermark: build.needs.watermarks.then(|| watermark.compile()).transpose()?,
                name: format!("`{}` of table `{}`", table.columns[declared.column].field.name, table.name)
                    .into(),
                interval: if on_event { 0 } else { interval },
                is_periodic,
                needs: build.needs,
            }),
            _ => None,
        })
    }

    fn bridged(&self, updates: bool, build: &Build<'_>) -> Result<Bridged> {
        let (table, reading) = (&self.scan.table, self.scan.reading());
        let physical = table.physical();
        Ok(Bridged {
            table: table.name.clone(),
            columns: physical.iter().map(|&column| table.columns[column].field.clone()).collect(),
            read: physical.iter().positions(|column| reading.stored.contains(column)).collect(),
            updates,
            outputs: compile_all(&reading.outputs)?,
            marks: self.marks(&reading, true, build)?,
        })
    }
}

impl StreamStage for Read {
    fn kind(&self) -> &'static str {
        "source"
    }

    fn describe(&self) -> String {
        let table = &self.scan.table;
        let fields = table.columns.iter().map(|column| column.field.clone()).collect_vec();
        let columns = self.scan.projection.iter().map(|&column| &fields[column].name).join(", ");
        let watermark =
            table.watermark.iter().map(|mark| format!(", watermark {}", mark.expr.named(&fields))).join("");
        format!("{} ({columns}){watermark}", table.name)
    }

    fn build(&self, _: &[Stream], build: &mut Build<'_>) -> Result<Stream> {
        let (context, table) = (build.context, &self.scan.table);
        let updates = self.source.changelog_mode() != ChangelogMode::Append;
        if let Some(rows) = context.streams.get(&table.name) {
            return Ok(self.bridged(updates, build)?.build(rows.clone(), build));
        }
        let emits_watermarks = table.watermark.is_some() && build.needs.watermarks;
        let ordered = updates || emits_watermarks || build.needs.order;
        let (scan, reading) = self.source.open(ordered, self.limit)?;
        let mut behaviour = scan.behaviour();
        behaviour.watermarks = emits_watermarks;
        let idle_timeout = context.settings.duration("table.exec.source.idle-timeout")?;
        self.source.watermarks.apply(&mut behaviour, idle_timeout);
        let marks = self.marks(&reading, !behaviour.bounded, build)?;
        let outputs = compile_all(&reading.outputs)?;
        let mut spec = build.spec.clone().stateful(format!("source {}", context.stored_names.table(table)));
        spec.resume.label = Some(context.stored_names.source_label(table));
        spec.name = format!("source {}", table.name);
        spec.hints
            .extend(table.options.iter().filter(|(key, _)| *key == "path").map(|(_, path)| path.clone()));
        // Another parallelism than the job's deals batches out in turn, and changes must stay in order.
        spec.parallelism = scan.parallelism.filter(|_| !updates);
        let hook = move |watermark, task: &Task| {
            Ok(Box::new(WatermarkAssigner::new(outputs.clone(), marks.clone(), watermark, task)) as _)
        };
        Ok(build.graph.add_shared_source(spec, scan.planned(behaviour, Arc::new(hook))).forward())
    }
}
