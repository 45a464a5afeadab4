//! Hands statements to batch mode's engine.

use std::sync::{Arc, Mutex};

pub(super) use flott_batch::Explanation;
use flott_batch::{BatchPlan, Detail, PatternMatcher, PlanningFacts};
use flott_plan::context::QueryContext;
use flott_plan::optimize::optimize;
use flott_plan::plan::{MatchRecognize, Sink};
use flott_runtime::{JobGraph, Stream, lock};
use flott_stream::SortedMatcher;
use flott_table::ChangeBatch;

use super::job::Rebinding;
use super::with_stack;
use crate::Result;

/// Adds the queries of optimised sinks to a job, and gives the rows for each.
pub(super) fn add_queries(
    sinks: &[Sink],
    context: &QueryContext,
    rebinding: Rebinding,
    graph: &mut JobGraph,
) -> Result<(Vec<Stream<ChangeBatch>>, Arc<Explanation>)> {
    let detail = match (rebinding.state.measures, rebinding.state.explains) {
        (true, _) => Detail::Measures,
        (_, true) => Detail::Estimates,
        _ => Detail::Nothing,
    };
    let plan = BatchPlan::of(sinks, context, matcher, detail)?;
    let (explanation, rebinding, streams) =
        (plan.explanation(), Mutex::new(rebinding), context.streams.clone());
    let replan = move |PlanningFacts { query_start, statistics }| {
        let (mut rebinding, streams) = (lock(&rebinding).clone(), streams.clone());
        with_stack(move || {
            let mut context = QueryContext { streams, statistics: statistics.into(), ..rebinding.context()? };
            context.functions.query_start = query_start;
            BatchPlan::of(&optimize(rebinding.bind(&context)?, &context)?, &context, matcher, detail)
        })
    };
    Ok((plan.add_to(graph, context, Box::new(replan)), explanation))
}

fn matcher(clause: &MatchRecognize) -> Result<PatternMatcher> {
    let matcher = SortedMatcher::new(clause)?;
    Ok(Box::new(move |rows, partitions| matcher.matches(rows, partitions)))
}
