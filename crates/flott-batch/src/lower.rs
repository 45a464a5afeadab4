//! From our plan to DataFusion's.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{self as logical, EmptyRelation, LogicalPlan, LogicalPlanBuilder};
use flott_plan::context::QueryContext;
use flott_plan::expr::Expr;
use flott_plan::lateral::Expansion;
use flott_plan::optimize::{Estimate, is_same};
use flott_plan::plan::{Join, MatchRecognize, Node, Plan, Scan, Sink, Sort, Values, Window, WindowKind};
use flott_plan::windowing::Windowing;
use flott_plan::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::connector::ChangelogMode;
use flott_table::types::{Field, Kind, Type};
use itertools::Itertools;
use recursive::recursive;

use super::error::refused;
use super::explain::{Detail, Explanation, StepLine};
use super::extension::{Extension, Work};
use super::join::{Offer, PlannedJoin};
use super::relation::{Relation, new_schema, unique_name};
use super::scan::TableScan;
use super::stage::{BatchStage, Grouping, runs};
use super::{CompilePattern, aggregate, over, session_window};

/// A scan takes a key filter if it has this many times the rows of the build side.
const WORTH_FILTERING: f64 = 2.0;

/// Lowers the queries of one statement.
pub(super) struct Lowering<'a> {
    context: &'a QueryContext,
    patterns: CompilePattern,
    detail: Detail,
    lowered: Lowered,
    /// For each shared result, its step and the tables that it reads.
    shared: Vec<(Plan, Vec<usize>)>,
    /// The tables that the query at hand reads.
    reads: Vec<usize>,
    lines: Vec<StepLine>,
    depth: usize,
}

/// What the queries' plans refer to by position.
#[derive(Default)]
pub(super) struct Lowered {
    pub tables: Vec<TableScan>,
    /// What is read in several places. Each reads only those before it.
    pub shared: Vec<LogicalPlan>,
    /// The program's streams, by the names and the physical columns of their tables.
    pub streams: Vec<(String, Vec<Field>)>,
    /// The kinds of the key filters.
    pub filters: Vec<Kind>,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(context: &'a QueryContext, patterns: CompilePattern, detail: Detail) -> Self {
        let (lowered, shared, reads, lines) = Default::default();
        Self { context, patterns, detail, lowered, shared, reads, lines, depth: 0 }
    }

    /// Also gives the tables that it reads, each as often as it would if nothing were shared.
    pub(super) fn query(&mut self, sink: &Sink, plan: &Plan) -> Result<(LogicalPlan, Vec<usize>)> {
        self.lines.push(StepLine { depth: 0, text: sink.describe(), method: None, estimate: None });
        Ok((self.lower(plan, Vec::new())?.plan, std::mem::take(&mut self.reads)))
    }

    pub(super) fn finish(self) -> (Lowered, Explanation) {
        (self.lowered, Explanation::new(self.lines, self.detail))
    }

    /// `offers` are for the plan's columns.
    #[recursive]
    fn lower(&mut self, plan: &Plan, offers: Vec<Offer>) -> Result<Relation> {
        let line = self.lines.len();
        self.depth += 1;
        if self.detail != Detail::Nothing {
            let estimate = Some(Estimate::of(plan, self.context).rows);
            self.lines.push(StepLine { depth: self.depth, text: plan.describe(), method: None, estimate });
        }
        let relation = self.lower_step(plan, offers, line).map_err(|error| error.at(plan.place))?;
        self.depth -= 1;
        Ok(if self.detail == Detail::Measures {
            Extension::over(relation, Work::Mark(line))
        } else {
            relation
        })
    }

    fn lower_step(&mut self, plan: &Plan, offers: Vec<Offer>, line: usize) -> Result<Relation> {
        let passed = |input| Offer::passed_to(&offers, plan, input);
        match &plan.node {
            Node::Scan(scan) => self.scan(scan, plan, offers, line),
            Node::Values(Values { rows, .. }) => values(rows, plan),
            Node::Project(project) => self.lower(&project.input, passed(0))?.project(&project.exprs),
            Node::Filter(filter) => {
                let input = self.lower(&filter.input, passed(0))?;
                let filter = logical::Filter::try_new(input.expr(&filter.predicate)?, Arc::new(input.plan));
                Ok(Relation::new(LogicalPlan::Filter(filter.map_err(refused)?)))
            }
            Node::Aggregate(grouping) => aggregate::lower(self.lower(&grouping.input, passed(0))?, grouping),
            Node::Window(window) => self.window(window, plan),
            Node::Over(window) => over::lower(self.lower(&window.input, passed(0))?, window, plan),
            Node::Join(join) => self.join(join, [passed(0), passed(1)], line),
            Node::Shared(input) => self.shared(input, line),
            Node::Lateral(lateral) => {
                let expansion = Expansion::new(lateral)?;
                BatchStage::new(plan, move |batch| expansion.apply(batch))
                    .after(self.lower(&lateral.input, passed(0))?)
            }
            Node::SetOperation(union) => self.union(&union.inputs, &offers),
            Node::Sort(Sort { limit: Some(0), .. }) => values(&[], plan),
            Node::Sort(order) => sort(self.lower(&order.input, Vec::new())?, order),
            Node::MatchRecognize(clause) => self.pattern(clause, plan),
            Node::TemporalJoin(_) => Err(Error::unsupported("FOR SYSTEM_TIME AS OF in batch mode")
                .with_hint("SET 'execution.runtime-mode' = 'streaming'")),
            Node::Changelog(step) => Err(step.refused_in_batch_mode()),
            Node::Apply(_) => Err(Error::internal("the plan was not optimised")),
        }
    }

    fn note_method(&mut self, line: usize, method: String) {
        self.lines.get_mut(line).into_iter().for_each(|line| line.method = Some(method.clone()));
    }

    fn join(&mut self, join: &Join, mut offers: [Vec<Offer>; 2], line: usize) -> Result<Relation> {
        let (planned, mut filters) = (PlannedJoin::of(join, self.context)?, Vec::new());
        self.note_method(line, planned.describe());
        for (position, key) in planned.filtering_keys() {
            let filter = self.lowered.filters.len();
            self.lowered.filters.push(key.kind().clone());
            offers[1 - planned.build]
                .extend(Offer { column: 0, filter, keys: planned.build_rows }.through(key));
            filters.push((position, filter));
        }
        let [left, right] = offers;
        let (left, right) = (self.lower(&join.left, left)?, self.lower(&join.right, right)?);
        let taken = self.lowered.tables.iter().flat_map(|table| &table.filters);
        filters.retain(|(_, filter)| taken.clone().any(|(_, taken)| taken == filter));
        planned.lower(left, right, filters)
    }

    fn shared(&mut self, plan: &Plan, line: usize) -> Result<Relation> {
        let position = match self.shared.iter().position(|(known, _)| is_same(known, plan)) {
            Some(position) => {
                self.reads.extend(&self.shared[position].1);
                position
            }
            None => {
                let (first, lowered) = (self.reads.len(), self.lower(plan, Vec::new())?.plan);
                self.shared.push((plan.clone(), self.reads[first..].to_vec()));
                self.lowered.shared.push(lowered);
                self.shared.len() - 1
            }
        };
        self.note_method(line, format!("result {}", position + 1));
        let types =
            self.lowered.shared[position].schema().fields().iter().map(|field| field.data_type().clone());
        Extension::relation(Work::Shared(position), new_schema(types), None)
    }

    fn scan(&mut self, scan: &Scan, plan: &Plan, mut offers: Vec<Offer>, line: usize) -> Result<Relation> {
        let source = scan.connect(self.context)?;
        let refuse = |what| {
            let error = Error::invalid(format_args!(
                "table `{}` {what}, so batch mode cannot read it",
                scan.table.name
            ));
            Err(error.with_hint("SET 'execution.runtime-mode' = 'streaming'"))
        };
        if !source.is_bounded() {
            return refuse("is unbounded");
        } else if source.changelog_mode() != ChangelogMode::Append {
            return refuse("has updates and deletes");
        } else if self.context.streams.contains_key(&scan.table.name) {
            return self.stream(scan);
        }
        let (source, reading) = source.open(false, None)?;
        // A metadata column comes in the connector's type, which the outputs cast.
        let references = || reading.outputs.iter().flat_map(Expr::walk);
        let read_as = |column| {
            references().find(|part| part.as_column() == Some(column)).map(|part| part.ty.to_arrow())
        };
        let schema = new_schema((0..reading.stored.len()).filter_map(read_as));
        offers.retain(|offer| offer.keys * WORTH_FILTERING < Estimate::of(plan, self.context).rows);
        let stored = offers.iter().filter_map(|offer| offer.through(&reading.outputs[offer.column]));
        let filters = stored.map(|offer| (offer.column, offer.filter)).unique().collect();
        let position = self.lowered.tables.len();
        self.reads.push(position);
        self.lowered.tables.push(TableScan { source, filters, line });
        Extension::relation(Work::Scan(position), schema, None)?.project(&reading.outputs)
    }

    fn stream(&mut self, scan: &Scan) -> Result<Relation> {
        let (table, streams) = (&scan.table, &mut self.lowered.streams);
        let (physical, values) = (table.physical(), table.values());
        let position = streams.iter().position(|(name, _)| *name == table.name).unwrap_or_else(|| {
            streams.push((
                table.name.clone(),
                physical.iter().map(|&column| table.columns[column].field.clone()).collect(),
            ));
            streams.len() - 1
        });
        let schema = new_schema(streams[position].1.iter().map(|field| field.ty.to_arrow()));
        let output = |&column: &usize| {
            values[column].clone().remap(|read| physical.partition_point(|&other| other < read))
        };
        Extension::relation(Work::Stream(position), schema, None)?
            .project(&scan.projection.iter().map(output).collect_vec())
    }

    fn pattern(&mut self, clause: &MatchRecognize, plan: &Plan) -> Result<Relation> {
        let (matches, input) = ((self.patterns)(clause)?, self.lower(&clause.input, Vec::new())?);
        let keys = clause.partition_by.iter().map(|&column| clause.input.column(column)).collect_vec();
        let (input, grouping) =
            Grouping::of(input, &keys, &clause.order_by, "one partition of a MATCH_RECOGNIZE")?;
        let (keys, columns) = (grouping.keys.clone(), (0..clause.input.width()).collect_vec());
        let none = ChangeBatch::empty(&plan.schema);
        let find = move |rows: &ChangeBatch| {
            let found = matches(&rows.project(&columns), &runs(rows, &keys)?)?;
            if found.is_empty() { Ok(none.clone()) } else { ChangeBatch::concat(&found) }
        };
        BatchStage::new(plan, find).grouped(grouping).after(input)
    }

    fn window(&mut self, window: &Window, plan: &Plan) -> Result<Relation> {
        let (input, time) = (self.lower(&window.input, Vec::new())?, window.time);
        let kind = &window.input.schema[time].ty.kind;
        let (Kind::Timestamp(precision) | Kind::TimestampLtz(precision)) = *kind else {
            return Err(Error::internal("a window is not over a timestamp"));
        };
        let windowing = Windowing::new(&window.kind, kind, self.context.functions.zone);
        if let WindowKind::Session { gap, partition_by } = &window.kind {
            let sessions =
                session_window::Sessions { windowing, gap: *gap, time, precision, width: input.width() };
            return sessions.lower(input, partition_by, plan);
        }
        BatchStage::new(plan, move |batch| windowing.assign(batch, time, precision)).after(input)
    }

    fn union(&mut self, inputs: &[Plan], offers: &[Offer]) -> Result<Relation> {
        let names: Vec<_> = (0..inputs[0].width()).map(|_| unique_name("c")).collect();
        let renamed = |input| {
            let input = self.lower(input, offers.to_vec())?;
            let columns =
                input.columns().into_iter().zip(&names).map(|(column, name)| column.alias(name)).collect();
            Ok(Arc::new(input.select(columns)?.plan))
        };
        let inputs = inputs.iter().map(renamed).collect::<Result<_>>()?;
        Ok(Relation::new(LogicalPlan::Union(
            logical::Union::try_new_with_loose_types(inputs).map_err(refused)?,
        )))
    }
}

fn values(rows: &[Vec<Expr>], plan: &Plan) -> Result<Relation> {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(Expr::compile).collect()).try_collect()?;
    let types: Vec<_> = plan.schema.types().map(Type::to_arrow).collect();
    let evaluate = move |_: &ChangeBatch| {
        let column = |(position, ty): (usize, _)| -> flott_runtime::Result<ArrayRef> {
            let mut cells = vec![arrow::array::new_empty_array(ty)];
            for row in &rows {
                cells.push(row[position].evaluate_columns(&[], 1)?);
            }
            arrow::compute::concat(&cells.iter().map(AsRef::as_ref).collect_vec())
                .map_err(flott_runtime::Error::internal)
        };
        Ok(ChangeBatch::inserts(types.iter().enumerate().map(column).try_collect()?, rows.len()))
    };
    let one_row = EmptyRelation { produce_one_row: true, schema: Arc::new(DFSchema::empty()) };
    BatchStage::new(plan, evaluate).after(Relation::new(LogicalPlan::EmptyRelation(one_row)))
}

fn sort(input: Relation, sort: &Sort) -> Result<Relation> {
    let width = input.width();
    let (input, positions) = input.compute(sort.keys.iter().map(|key| &key.expr))?;
    let columns = input.columns();
    let keys = sort
        .keys
        .iter()
        .zip(positions)
        .map(|(key, column)| columns[column].clone().sort(!key.descending, key.nulls_first));
    // DataFusion counts in `i64`, and adds the two.
    let rows = |count: u64| count.min(1 << 61) as usize;
    let (offset, limit) = (rows(sort.offset), sort.limit.map(rows));
    let mut plan = input.plan;
    if !sort.keys.is_empty() {
        let fetch = limit.map(|limit| limit + offset);
        plan = LogicalPlan::Sort(logical::Sort { expr: keys.collect(), input: Arc::new(plan), fetch });
    }
    if offset > 0 || limit.is_some() {
        plan = LogicalPlanBuilder::from(plan)
            .limit(offset, limit)
            .and_then(LogicalPlanBuilder::build)
            .map_err(refused)?;
    }
    Relation::new(plan).truncate(width)
}
