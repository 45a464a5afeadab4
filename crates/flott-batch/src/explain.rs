//! What `EXPLAIN` and `EXPLAIN ANALYZE` say of each step, and how the latter measures it.
//!
//! A step becomes several of DataFusion's operators, which may run in different tasks. So the lowering puts a [`StepMark`]
//! on top of each, and the finished plan's operators count for the nearest mark above them.

use std::cell::Cell;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlan;
use flott_runtime::lock;
use futures::{StreamExt, stream};
use itertools::Itertools;
use recursive::recursive;
use serde::{Deserialize, Serialize};

use super::steps::{TapExec, batches};

/// How much is found out about a plan, beyond what it takes to run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Nothing, so a query without a join asks for no statistics.
    Nothing,
    /// The rows of each step are estimated.
    Estimates,
    /// They are also counted, and timed.
    Measures,
}

/// A plan as text: one step a line, each above its inputs.
pub struct Explanation {
    lines: Vec<StepLine>,
    /// For each line, if the steps are measured.
    measures: Mutex<Vec<Measure>>,
}

pub(super) struct StepLine {
    pub depth: usize,
    pub text: String,
    /// How it is run, where there is a choice.
    pub method: Option<String>,
    /// `None` for a sink.
    pub estimate: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Measure {
    pub rows: u64,
    /// By a scan, before the keys of joins were tested.
    pub rows_read: u64,
    /// Summed over the workers, and without that of its inputs.
    pub time: Duration,
}

/// The position of a step's line.
#[derive(Clone, Copy)]
pub(super) struct StepMark(pub usize);

impl Explanation {
    pub(super) fn new(lines: Vec<StepLine>, detail: Detail) -> Self {
        let measured = if detail == Detail::Measures { lines.len() } else { 0 };
        Self { lines, measures: Mutex::new(vec![Measure::default(); measured]) }
    }

    pub(super) fn measures(&self) -> Vec<Measure> {
        lock(&self.measures).clone()
    }

    pub(super) fn add(&self, line: usize, more: Measure) {
        if let Some(Measure { rows, rows_read, time }) = lock(&self.measures).get_mut(line) {
            (*rows, *rows_read, *time) = (*rows + more.rows, *rows_read + more.rows_read, *time + more.time);
        }
    }

    /// The plan with each operator timed for the step at `line`, or for a mark below.
    #[recursive]
    pub(super) fn measuring(
        self: &Arc<Self>,
        plan: Arc<dyn ExecutionPlan>,
        line: usize,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mark = TapExec::mark_of(&plan).map(|mark| mark.0);
        let (line, explanation) = (mark.unwrap_or(line), Arc::clone(self));
        let inputs =
            plan.children().into_iter().map(|input| self.measuring(Arc::clone(input), line)).try_collect()?;
        let time = move |_, rows| timed(rows, Arc::clone(&explanation), line, mark.is_some());
        Ok(TapExec::over(plan.with_new_children(inputs)?, time))
    }
}

fn timed(
    mut rows: SendableRecordBatchStream,
    into: Arc<Explanation>,
    line: usize,
    counts: bool,
) -> SendableRecordBatchStream {
    thread_local! {
        /// What the inputs of the operator that is being polled have taken.
        static IN_INPUTS: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    }
    let schema = rows.schema();
    let poll = move |task: &mut std::task::Context<'_>| {
        let (in_siblings, start) = (IN_INPUTS.take(), Instant::now());
        let polled = rows.poll_next_unpin(task);
        let elapsed = start.elapsed();
        let time = elapsed.saturating_sub(IN_INPUTS.replace(in_siblings + elapsed));
        let rows = if let std::task::Poll::Ready(Some(Ok(batch))) = &polled { batch.num_rows() } else { 0 };
        into.add(line, Measure { rows: if counts { rows as u64 } else { 0 }, rows_read: 0, time });
        polled
    };
    batches(schema, stream::poll_fn(poll))
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let measures = self.measures();
        for (position, StepLine { depth, text, method, estimate }) in self.lines.iter().enumerate() {
            write!(f, "{}{text}", "  ".repeat(*depth))?;
            if let Some(estimate) = estimate {
                let measured = measures.get(position).map(|Measure { rows, rows_read, time }| {
                    let read = if rows_read > rows { format!(" of {rows_read} read") } else { String::new() };
                    format!("rows: {rows}{read}, time: {:.1} ms", time.as_secs_f64() * 1e3)
                });
                let estimate = format!("estimated rows: {estimate:.0}");
                write!(f, "  [{}]", method.iter().chain([&estimate]).chain(&measured).format(", "))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
