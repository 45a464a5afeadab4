//! Streaming mode: lowers plans to a job whose records are whole batches of changes.
//!
//! This crate is internal to flott, and may change in any release. Programs use `flott-sql`.
//!
//! [`plan`] makes a whole [`StreamJob`], and [`add_inserts`] and [`add_query`] add to one that a program has
//! begun. In each, a `StreamPlanner` turns each step of a plan into a `Flow`, from the sources up, and so learns whether
//! each updates, its keys, and its time and window columns. What consumers need is then passed down, and
//! each `StreamStage` adds its operators to the graph.

mod build;
mod calc;
mod changelog;
mod checkpoint_table;
mod current_watermark;
mod determinism;
mod exchange;
mod expiry;
mod explain;
mod export;
mod flow;
mod group;
mod in_order;
mod join;
mod lateral;
mod materialize;
mod over;
mod pattern;
mod planner;
mod rank;
mod resume;
mod sink;
mod source;
mod stateful;
mod store;
mod union;
mod values;
mod window;

pub use self::window::{ALLOWED_LATENESS, FIRE_DELAYS, FIRE_FLAGS};
pub(crate) use build::Build;
pub use build::Stream;
pub(crate) use calc::{Gather, compile_all, evaluate_all};
pub use checkpoint_table::CheckpointConnector;
pub use determinism::UPDATE_STRATEGY;
pub(crate) use exchange::{by_key, emit};
pub(crate) use expiry::TtlTracker;
pub use export::{add_inserts, add_query};
pub(crate) use flow::{
    Flow, RequiredProperties, Retention, StageState, StreamColumn, StreamProperties, StreamStage,
};
pub use pattern::SortedMatcher;
pub(crate) use planner::StreamPlanner;
pub(crate) use window::{WindowBound, WindowPart};

use flott_plan::Result;
use flott_plan::context::QueryContext;
use flott_plan::plan::Sink;
use flott_runtime::JobGraph;

use self::build::StreamPlan;

/// The most rows that an operator puts in a batch of its own making.
pub(crate) const BATCH_ROWS: usize = 8192;

/// A job that is ready to start.
pub struct StreamJob {
    /// Its operators, from the sources to the sinks.
    pub graph: JobGraph,
    /// Its stages, with their changelog kinds and their state.
    pub explain: String,
}

/// Plans one job that feeds all of `sinks`, whose plans have been optimised. It does no I/O.
pub fn plan(sinks: &[Sink], context: &QueryContext) -> Result<StreamJob> {
    let mut planner = StreamPlanner::new(sinks, context);
    let flows = sinks.iter().map(|sink| sink::plan(&mut planner, sink).map_err(|error| error.at(sink.place)));
    let layout = StreamPlan::of(&flows.collect::<Result<Vec<_>>>()?);
    determinism::check(sinks, &layout, context)?;
    let mut graph = JobGraph::new();
    layout.build(context, &mut graph)?;
    if let Some(warning) = layout.growth_warning().filter(|_| !graph.is_bounded()) {
        context.warn(warning);
    }
    Ok(StreamJob { graph, explain: layout.explain() })
}
