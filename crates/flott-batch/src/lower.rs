//! From our plan to DataFusion's.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{self as logical, EmptyRelation, LogicalPlan, LogicalPlanBuilder};
use flott_plan::context::QueryContext;
use flott_plan::expr::Expr;
use flott_plan::lateral::Expansion;
use flott_plan::optimize::{Estimate, is_same};
use flott_plan::plan::{Node, Plan, Scan, Sort, Values, Window, WindowKind};
use flott_plan::windowing::Windowing;
use flott_plan::{Error, Result};
use flott_table::ChangeBatch;
use flott_table::connector::{self, ChangelogMode};
use flott_table::types::{Kind, Type};
use itertools::Itertools;
use recursive::recursive;

use super::error::refused;
use super::estimated::Size;
use super::extension::Extension;
use super::relation::{Relation, new_schema, unique_name};
use super::stage::BatchStage;
use super::{aggregate, join, over, session_window};

/// Lowers one query.
pub(super) struct Lowering<'a> {
    context: &'a QueryContext,
    /// What its scans read.
    pub tables: Vec<connector::Scan>,
    /// What it reads in several places. Each reads only those before it.
    pub shared: Vec<SharedResult>,
    /// The positions in `tables`, each as often as the query would read it if nothing were shared.
    pub reads: Vec<usize>,
    /// The bytes that a hash join may count on.
    join_memory: usize,
}

pub(super) struct SharedResult {
    step: Plan,
    pub lowered: LogicalPlan,
    reads: Range<usize>,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(context: &'a QueryContext, join_memory: usize) -> Self {
        Self { context, tables: Vec::new(), shared: Vec::new(), reads: Vec::new(), join_memory }
    }

    #[recursive]
    pub(super) fn lower(&mut self, plan: &Plan) -> Result<Relation> {
        self.lower_step(plan).map_err(|error| error.at(plan.place))
    }

    fn lower_step(&mut self, plan: &Plan) -> Result<Relation> {
        match &plan.node {
            Node::Scan(scan) => self.scan(scan),
            Node::Values(Values { rows, .. }) => values(rows, plan),
            Node::Project(project) => self.lower(&project.input)?.project(&project.exprs),
            Node::Filter(filter) => {
                let input = self.lower(&filter.input)?;
                let filter = logical::Filter::try_new(input.expr(&filter.predicate)?, Arc::new(input.plan));
                Ok(Relation::new(LogicalPlan::Filter(filter.map_err(refused)?)))
            }
            Node::Aggregate(grouping) => aggregate::lower(self.lower(&grouping.input)?, grouping),
            Node::Window(window) => self.window(window, plan),
            Node::Over(window) => over::lower(self.lower(&window.input)?, window, plan),
            Node::Join(pair) => {
                let sizes = self.sizes_of([&pair.left, &pair.right]);
                join::lower(self.lower(&pair.left)?, self.lower(&pair.right)?, sizes, pair)
            }
            Node::Shared(input) => self.shared(input),
            Node::Lateral(lateral) => {
                let expansion = Expansion::new(lateral)?;
                BatchStage::new(plan, move |batch| expansion.apply(batch)).after(self.lower(&lateral.input)?)
            }
            Node::SetOperation(union) => self.union(&union.inputs),
            Node::Sort(Sort { limit: Some(0), .. }) => values(&[], plan),
            Node::Sort(order) => sort(self.lower(&order.input)?, order),
            Node::TemporalJoin(_) => Err(Error::unsupported("FOR SYSTEM_TIME AS OF in batch mode")
                .with_hint("SET 'execution.runtime-mode' = 'streaming'")),
            Node::Changelog(step) => Err(step.refused_in_batch_mode()),
            Node::Apply(_) | Node::MatchRecognize(_) => Err(Error::internal("a step has no batch form")),
        }
    }

    /// The likely sizes of a join's inputs, or the largest if a wrong guess could cost more memory than there is.
    fn sizes_of(&self, inputs: [&Plan; 2]) -> [Size; 2] {
        let [left, right] = inputs.map(|plan| {
            let likely = Estimate::of(plan, self.context);
            let largest = likely.unfiltered(plan, self.context);
            [likely, largest]
                .map(|estimate| Size { rows: estimate.rows as usize, bytes: estimate.bytes(plan) as usize })
        });
        let ([likely_left, largest_left], [likely_right, largest_right]) = (left, right);
        let built = if likely_left.bytes <= likely_right.bytes { largest_left } else { largest_right };
        if built.bytes < self.join_memory {
            [likely_left, likely_right]
        } else {
            [largest_left, largest_right]
        }
    }

    fn shared(&mut self, plan: &Plan) -> Result<Relation> {
        let position = match self.shared.iter().position(|known| is_same(&known.step, plan)) {
            Some(position) => {
                self.reads.extend_from_within(self.shared[position].reads.clone());
                position
            }
            None => {
                let first = self.reads.len();
                let lowered = self.lower(plan)?.plan;
                self.shared.push(SharedResult {
                    step: plan.clone(),
                    lowered,
                    reads: first..self.reads.len(),
                });
                self.shared.len() - 1
            }
        };
        let fields = self.shared[position].lowered.schema().fields();
        Extension::shared(position, new_schema(fields.iter().map(|field| field.data_type().clone())))
    }

    fn scan(&mut self, scan: &Scan) -> Result<Relation> {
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
        }
        let (table, reading) = source.open(false, None)?;
        // A metadata column comes in the connector's type, which the outputs cast.
        let references = || reading.outputs.iter().flat_map(Expr::walk);
        let read_as = |column| {
            references().find(|part| part.as_column() == Some(column)).map(|part| part.ty.to_arrow())
        };
        let schema = new_schema((0..reading.stored.len()).filter_map(read_as));
        self.reads.push(self.tables.len());
        self.tables.push(table);
        Extension::scan(self.tables.len() - 1, schema)?.project(&reading.outputs)
    }

    fn window(&mut self, window: &Window, plan: &Plan) -> Result<Relation> {
        let (input, time) = (self.lower(&window.input)?, window.time);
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

    fn union(&mut self, inputs: &[Plan]) -> Result<Relation> {
        let names: Vec<_> = (0..inputs[0].width()).map(|_| unique_name("c")).collect();
        let renamed = |input| {
            let input = self.lower(input)?;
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
