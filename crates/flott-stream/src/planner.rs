//! Picks the stages for each kind of step.

use std::time::Duration;

use flott_plan::context::QueryContext;
use flott_plan::expr::Expr;
use flott_plan::function::SAMPLE_DRAW;
use flott_plan::plan::{Filter, Node, Plan, Project, SetKind, Sink};
use flott_plan::{Error, Result};
use recursive::recursive;

use super::source::Sources;
use super::{Flow, changelog, final_sort, group, join, lateral, over, pattern, rank, union, values, window};

pub(crate) struct StreamPlanner<'a> {
    pub context: &'a QueryContext,
    sources: Sources,
    /// The stateful steps so far. One that the job's queries have in common runs once.
    shared: Vec<(Plan, Flow)>,
}

impl<'a> StreamPlanner<'a> {
    pub(super) fn new(sinks: &[Sink], context: &'a QueryContext) -> Self {
        Self { context, sources: Sources::of(sinks), shared: Vec::new() }
    }

    /// The flow of a plan's rows, with its columns. An error is given the plan's place.
    #[recursive]
    pub(crate) fn lower(&mut self, plan: &Plan) -> Result<Flow> {
        let is_shared = matches!(plan.node, Node::Aggregate(_) | Node::Join(_) | Node::MatchRecognize(_));
        if is_shared && let Some((_, flow)) = self.shared.iter().find(|(known, _)| known == plan) {
            return Ok(flow.clone());
        }
        let mut flow = self.lower_step(plan).map_err(|error| error.at(plan.place))?;
        if self.context.batch && flow.updates {
            flow = group::final_rows(&flow);
        }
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
            Node::SetOperation(_) | Node::Apply(_) | Node::Shared(_) => {
                Err(Error::internal("the plan was not optimised"))
            }
            Node::Join(step) => join::plan(self, step),
            Node::TemporalJoin(step) => join::plan_temporal(self, step),
            Node::Changelog(step) => changelog::plan(self, step),
            Node::Lateral(step) => lateral::plan(self, step),
            Node::Over(step) if self.context.batch => over::plan(self, step).map_err(|error| {
                Error::unsupported("on a cluster, this OVER window of a batch query").with_hint(format_args!(
                    "run it without --hosts; on the streaming operators, {}",
                    error.message()
                ))
            }),
            Node::Over(step) => over::plan(self, step),
            Node::Sort(step) if self.context.batch => final_sort::plan(self, step),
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
    Ok(ttl.filter(|ttl| !ttl.is_zero() && !context.batch))
}
