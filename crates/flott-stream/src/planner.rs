//! Picks the stages for each kind of step.

use std::time::Duration;

use flott_plan::context::QueryContext;
use flott_plan::expr::Expr;
use flott_plan::function::SAMPLE_DRAW;
use flott_plan::optimize::is_same;
use flott_plan::plan::{Filter, Node, Plan, Project, SetKind, Sink};
use flott_plan::{Error, Result};
use flott_table::PlanVersion;
use recursive::recursive;

use super::source::Sources;
use super::{Flow, changelog, join, lateral, over, pattern, rank, union, values, window};

pub(crate) struct StreamPlanner<'a> {
    pub context: &'a QueryContext,
    sources: Sources,
    /// The stateful and the shared steps so far. One that the job's queries have in common runs once.
    shared: Vec<(Plan, Flow)>,
}

impl<'a> StreamPlanner<'a> {
    pub(super) fn new(sinks: &[Sink], context: &'a QueryContext) -> Self {
        Self { context, sources: Sources::of(sinks), shared: Vec::new() }
    }

    /// The flow of a plan's rows, with its columns. An error is given the plan's place.
    #[recursive]
    pub(crate) fn lower(&mut self, plan: &Plan) -> Result<Flow> {
        let is_shared = matches!(
            plan.node,
            Node::Aggregate(_) | Node::Join(_) | Node::MatchRecognize(_) | Node::Shared(_)
        );
        let is_it = |known: &Plan| match self.context.functions.version {
            PlanVersion::V1 => known == plan,
            _ => is_same(known, plan),
        };
        if is_shared && let Some((_, flow)) = self.shared.iter().find(|(known, _)| is_it(known)) {
            return Ok(flow.clone());
        }
        let flow = self.lower_step(plan).map_err(|error| error.at(plan.place))?;
        if is_shared {
            self.shared.push((plan.clone(), flow.clone()));
        }
        Ok(flow)
    }

    /// [`StreamPlanner::lower`] for a sink's query. It shares no updating step with an earlier one: if it had been
    /// added since a checkpoint, its sink would be told to take back rows that it never had.
    pub(super) fn lower_query(&mut self, plan: &Plan) -> Result<Flow> {
        self.shared.retain(|(_, flow)| !flow.updates);
        self.lower(plan)
    }

    /// A hint's time to live, or else `table.exec.state.ttl`. Zero means none.
    pub(crate) fn ttl(&self, hint: Option<Duration>) -> Result<Option<Duration>> {
        ttl(self.context, hint)
    }

    fn lower_step(&mut self, plan: &Plan) -> Result<Flow> {
        match &plan.node {
            Node::Scan(scan) => self.sources.read(scan, self.context),
            Node::Values(values) => values::plan(values),
            Node::Project(Project { input, exprs, names }) => {
                let (input, predicate) = match &input.node {
                    Node::Filter(filter) => self.lower_filter(filter, Some(exprs))?,
                    _ => (self.lower(input)?, None),
                };
                Ok(input.calc(predicate, exprs.clone(), Some(names)))
            }
            Node::Filter(filter) => {
                let (input, predicate) = self.lower_filter(filter, None)?;
                Ok(predicate.map_or_else(|| input.clone(), |predicate| input.filter(predicate)))
            }
            Node::Aggregate(aggregate) => window::plan_aggregate(self, aggregate),
            Node::Window(window) => window::plan_rows(self, window),
            Node::SetOperation(operation) if operation.kind == SetKind::Union && operation.all => Ok(
                union::plan(operation.inputs.iter().map(|input| self.lower(input)).collect::<Result<_>>()?),
            ),
            Node::Shared(input) => self.lower(input),
            Node::SetOperation(_) | Node::Apply(_) => Err(Error::internal("the plan was not optimised")),
            Node::Join(step) => join::plan(self, step),
            Node::TemporalJoin(step) => join::plan_temporal(self, step),
            Node::Changelog(step) => changelog::plan(self, step),
            Node::Lateral(step) => lateral::plan(self, step),
            Node::Over(step) => over::plan(self, step),
            Node::Sort(step) => rank::plan_sort(self, step),
            Node::MatchRecognize(clause) => pattern::plan(self, plan, clause),
        }
    }

    /// A filter's input and what is left to test of it, which is nothing if it is the bound of a top-N.
    fn lower_filter(&mut self, filter: &Filter, read: Option<&[Expr]>) -> Result<(Flow, Option<Expr>)> {
        let (input, predicate) = match rank::plan(self, filter, read)? {
            Some(ranked) => (ranked, None),
            None => (self.lower(&filter.input)?, Some(filter.predicate.clone())),
        };
        // A row and its retraction would be drawn apart.
        if filter.predicate.walk().any(|part| matches!(part.as_call(), Some((SAMPLE_DRAW, _)))) {
            input.require_inserts("TABLESAMPLE")?;
        }
        Ok((input, predicate))
    }
}

pub(super) fn ttl(context: &QueryContext, hint: Option<Duration>) -> Result<Option<Duration>> {
    let ttl = hint.or(context.settings.duration("table.exec.state.ttl")?);
    Ok(ttl.filter(|ttl| !ttl.is_zero()))
}
