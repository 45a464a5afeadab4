//! The window table functions, and aggregates over them.

mod aggregate;
mod firing;
mod progress;
mod session;
mod slice_tree;
mod sliced;
mod updating_session;

use flott_plan::aggregate::AggregateFunction;
use flott_plan::expr::Expr;
use flott_plan::function;
use flott_plan::plan::{AggregateCall, TimeAttribute, Window, WindowKind};
use flott_plan::windowing::Windowing;
use flott_plan::{Error, Result};
use flott_table::types::Kind;

pub(super) use self::aggregate::plan as plan_aggregate;
pub use self::firing::{ALLOWED_LATENESS, FIRE_DELAYS, FIRE_FLAGS};
use super::{
    Build, Flow, RequiredProperties, Stream, StreamColumn, StreamPlanner, StreamProperties, StreamStage,
};

/// Says that a column is a bound of each row's window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WindowBound {
    pub part: WindowPart,
    pub windowing: Windowing,
    pub time: TimeAttribute,
}

/// In the order of a window function's last three columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WindowPart {
    Start,
    End,
    Time,
}

impl WindowPart {
    const ALL: [WindowPart; 3] = [Self::Start, Self::End, Self::Time];
}

/// Some windows, and the time column that they are over.
#[derive(Clone)]
struct Windows {
    windowing: Windowing,
    time: TimeAttribute,
    column: StreamColumn,
}

impl Windows {
    /// `column` is the window's time column as it is in the stream.
    fn new(planner: &StreamPlanner<'_>, kind: &WindowKind, column: &StreamColumn) -> Result<Self> {
        let time = column.time.ok_or_else(|| {
            Error::invalid(format_args!("a window needs a time attribute, and `{}` is not one", column.name)).with_hint(
                "declare a WATERMARK for it, or use PROCTIME(); a time that has been through an expression, a \
                 regular join or an aggregate without a window is no attribute",
            )
        })?;
        let windowing = Windowing::new(kind, &column.ty.kind, planner.context.functions.zone);
        Ok(Self { windowing, time, column: column.clone() })
    }

    /// `window_start`, `window_end` and `window_time`.
    fn bounds(&self) -> [StreamColumn; 3] {
        WindowPart::ALL.map(|part| {
            let (name, ty) = match part {
                WindowPart::Start => ("window_start", Kind::Timestamp(3).not_null()),
                WindowPart::End => ("window_end", Kind::Timestamp(3).not_null()),
                WindowPart::Time => ("window_time", self.column.ty.with_nullable(false)),
            };
            StreamColumn {
                time: self.column.time.filter(|_| part == WindowPart::Time),
                window: Some(WindowBound { part, windowing: self.windowing, time: self.time }),
                ..StreamColumn::new(
                    name,
                    ty,
                    format!("{name} of {} on {}", self.windowing, self.column.origin),
                )
            }
        })
    }
}

/// A window function's own rows.
pub(super) fn plan_rows(planner: &mut StreamPlanner<'_>, window: &Window) -> Result<Flow> {
    let input = planner.lower(&window.input)?;
    let windows = Windows::new(planner, &window.kind, &input.columns[window.time])?;
    if let WindowKind::Session { partition_by, .. } = &window.kind {
        return session_rows(planner, &input, partition_by, window.time, windows);
    }
    let inherited = input.columns.iter().map(|column| StreamColumn { window: None, ..column.clone() });
    let (start, end) = (input.width(), input.width() + 1);
    let shape = StreamProperties {
        columns: inherited.chain(windows.bounds()).collect(),
        updates: input.updates,
        keys: input.keys.iter().map(|key| key.iter().copied().chain([start, end]).collect()).collect(),
    };
    Ok(Flow::new(WindowTableFunction { windows, time: window.time }, vec![input], shape))
}

/// Collects each session's rows in an array, which the operator takes apart again when the session ends.
fn session_rows(
    planner: &StreamPlanner<'_>,
    input: &Flow,
    keys: &[Expr],
    time: usize,
    windows: Windows,
) -> Result<Flow> {
    let row = function::call("ROW", input.exprs(), &planner.context.functions)?;
    let call = AggregateCall {
        function: AggregateFunction::ArrayAgg { keeps_nulls: true },
        ty: Kind::array(row.ty.clone()).nullable(),
        args: vec![row],
        distinct: false,
        filter: None,
    };
    let shape = StreamProperties::appending(
        input.columns.iter().map(StreamColumn::timeless).chain(windows.bounds()).collect(),
    );
    aggregate::session_rows(input, keys, time, call, windows, shape)
}

/// `TUMBLE`, `HOP` or `CUMULATE` on its own: gives each row once for each of its windows, with their bounds.
///
/// It has no state, waits for no watermark and drops no row as late. A retraction gets the same windows as its row. The
/// output, and so the cost, is the input times the number of windows that overlap; a batch is taken in parts, so that
/// the batches that come of it stay small.
struct WindowTableFunction {
    windows: Windows,
    time: usize,
}

impl StreamStage for WindowTableFunction {
    fn kind(&self) -> &'static str {
        "assign windows"
    }

    fn describe(&self) -> String {
        format!("{} on {}", self.windows.windowing, self.windows.column.name)
    }

    fn needs(&self, _: usize, consumer: RequiredProperties) -> RequiredProperties {
        RequiredProperties { retractions: true, versions: false, ..consumer }
    }

    fn build(&self, inputs: &[Stream], build: &mut Build<'_>) -> Result<Stream> {
        let (Kind::Timestamp(precision) | Kind::TimestampLtz(precision)) = self.windows.column.ty.kind else {
            return Err(Error::internal("a window's time is no timestamp"));
        };
        let (windowing, time) = (self.windows.windowing, self.time);
        Ok(build.flat_map(&inputs[0], move |batch, out| {
            // A row may be in very many windows.
            let rows = (4 * super::BATCH_ROWS).div_ceil(windowing.overlap());
            (0..batch.len()).step_by(rows).try_for_each(|start| {
                let part = batch.slice(start, rows.min(batch.len() - start));
                super::emit(windowing.assign(&part, time, precision)?, out)
            })
        }))
    }
}
