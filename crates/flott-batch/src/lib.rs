//! Batch mode, in one process or on a cluster.
//!
//! This crate is internal to flott, and may change in any release. It is the only one that knows DataFusion.
//!
//! A statement's queries are lowered to DataFusion's plans, whose joins, aggregations and sorts run them. Expressions,
//! scans, exchanges and all else with Flink's own meaning are ours. To the runtime each query is one source, so that it
//! commits, stops and is remembered as finished like any other job.
//!
//! [`BatchPlan::of`] lowers, and [`BatchPlan::add_to`] adds the sources to a job. Each start of that job is a `Run` in each
//! process. Its `Execution` is the physical plan of the whole cluster, of which it runs the partitions whose home it is.

mod aggregate;
mod cluster;
mod error;
mod execution;
mod explain;
mod extension;
mod float_sums;
mod frames;
mod join;
mod lower;
mod memory_pool;
mod operators;
mod over;
mod relation;
mod resources;
mod rules;
mod run;
mod scalar;
mod scan;
mod session_window;
mod sliding;
mod spool;
mod stage;
mod steps;

use std::ops::Range;
use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use flott_plan::Result;
use flott_plan::context::QueryContext;
use flott_plan::optimize::share;
use flott_plan::plan::{MatchRecognize, Sink};
use flott_plan::statistics::KnownStatistics;
use flott_runtime::{JobGraph, Stream};
use flott_table::ChangeBatch;
use serde::{Deserialize, Serialize};

pub use self::explain::{Detail, Explanation};
use self::lower::{Lowered, Lowering};
use self::resources::Resources;

/// Gives the matches in sorted rows, whose partitions are the given ranges.
pub type PatternMatcher =
    Box<dyn Fn(&ChangeBatch, &[Range<usize>]) -> flott_runtime::Result<Vec<ChangeBatch>> + Send + Sync>;

/// Makes the matcher of a `MATCH_RECOGNIZE`, which streams have the code for.
pub type CompilePattern = fn(&MatchRecognize) -> Result<PatternMatcher>;

/// Plans the statement anew, on a process other than the first.
pub type Replan = Box<dyn Fn(PlanningFacts) -> Result<BatchPlan> + Send + Sync>;

/// All that a plan depends on and that may differ among processes. Those of process 0 count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanningFacts {
    /// What the clock functions give.
    pub query_start: Option<i64>,
    /// What the joins were planned by.
    pub statistics: KnownStatistics,
}

/// The queries of one statement, lowered.
pub struct BatchPlan {
    /// One for each sink.
    queries: Vec<Query>,
    lowered: Lowered,
    facts: PlanningFacts,
    resources: Resources,
    /// Whether it may call functions in Java or Python.
    calls_hosts: bool,
    explanation: Arc<Explanation>,
}

struct Query {
    name: String,
    plan: LogicalPlan,
    /// Positions among the tables, each as often as it would read the table if nothing were shared.
    reads: Vec<usize>,
}

impl BatchPlan {
    /// Lowers the inputs of sinks, which have been optimised. It reads no rows.
    pub fn of(
        sinks: &[Sink],
        context: &QueryContext,
        patterns: CompilePattern,
        detail: Detail,
    ) -> Result<Self> {
        let plans = share(sinks.iter().map(|sink| sink.input.clone()).collect(), context)?;
        let mut lowering = Lowering::new(context, patterns, detail);
        let query = |(sink, plan): (&Sink, _)| {
            let (plan, reads) = lowering.query(sink, plan).map_err(|error| error.at(sink.place))?;
            Ok(Query { name: format!("Query for {}", sink.table.name), plan, reads })
        };
        let queries = sinks.iter().zip(&plans).map(query).collect::<Result<_>>()?;
        let (lowered, explanation) = lowering.finish();
        let (query_start, statistics) = (context.functions.query_start, context.statistics.borrow().clone());
        Ok(Self {
            queries,
            lowered,
            facts: PlanningFacts { query_start, statistics },
            resources: Resources::new(context)?,
            calls_hosts: context.function_loader.is_used(),
            explanation: Arc::new(explanation),
        })
    }

    /// The steps, with as much as the [`Detail`] asked for. Process 0 has the measures of all, once the job has ended.
    pub fn explanation(&self) -> Arc<Explanation> {
        Arc::clone(&self.explanation)
    }

    /// Gives the rows for each sink. The job can then not be restored halfway.
    pub fn add_to(
        self,
        graph: &mut JobGraph,
        context: &QueryContext,
        replan: Replan,
    ) -> Vec<Stream<ChangeBatch>> {
        graph.set_all_or_nothing();
        operators::add(run::Statement::new(self, replan), graph, &context.streams)
    }
}
