//! Batch mode in one process.
//!
//! This crate is internal to flott, and may change in any release. It is the only one that knows DataFusion.
//!
//! A query is lowered to a DataFusion plan, whose joins, aggregations, sorts and exchanges run it. Expressions,
//! scans and all else with Flink's own meaning are ours. To the runtime the whole query is one source, followed
//! by the table's sink, so that it commits, stops and is remembered as finished like any other job.
//!
//! [`plan`] makes that job. A `Lowering` turns each step of the query into a `Relation`, and a `BatchQuery` is the source
//! that runs the last of them, within the memory and threads of the job's `Resources`.

mod aggregate;
mod error;
mod estimated;
mod extension;
mod float_sums;
mod frames;
mod instances;
mod join;
mod lower;
mod memory_pool;
mod over;
mod query;
mod relation;
mod resources;
mod rules;
mod scalar;
mod scan;
mod session_window;
mod shared;
mod sliding;
mod stage;

use std::sync::Arc;

use flott_plan::Result;
use flott_plan::context::QueryContext;
use flott_plan::optimize::share;
use flott_plan::plan::{Node, Sink};
use flott_runtime::{JobGraph, NodeSpec};

use self::lower::Lowering;
use self::query::BatchQuery;
use self::resources::Resources;

/// Whether [`plan`] takes these. Patterns are matched by the stream operators, in either mode.
pub fn takes(sinks: &[Sink]) -> bool {
    !sinks.iter().flat_map(|sink| sink.input.walk()).any(|step| matches!(step.node, Node::MatchRecognize(_)))
}

/// The job that fills the sinks, whose inputs have been optimised. Planning reads no rows.
pub fn plan(sinks: &[Sink], context: &QueryContext) -> Result<JobGraph> {
    let resources = Arc::new(Resources::new(context)?);
    let mut graph = JobGraph::new();
    graph.set_all_or_nothing();
    for sink in sinks {
        let mut lowering = Lowering::new(context, resources.join_memory());
        let relation = lowering.lower(&share(sink.input.clone())?).map_err(|error| error.at(sink.place))?;
        let calls_hosts = context.function_loader.is_used();
        let plans = lowering.shared.into_iter().map(|shared| shared.lowered).chain([relation.plan]).collect();
        let query =
            BatchQuery::new(plans, lowering.tables, lowering.reads, Arc::clone(&resources), calls_hosts);
        let rows = graph.add_source(NodeSpec::new(format!("Query for {}", sink.table.name)), query);
        sink.connect(context)?.writer.add_to(&mut graph, NodeSpec::new(&sink.table.name), rows.forward());
    }
    Ok(graph)
}
