//! Drives open windows by the watermark or by the clock.
//!
//! [`WindowAggregateOperator`] is the operator around every window aggregate, and an [`OpenWindows`] holds the state. The operator
//! knows one time, `closed`, which only rises: every window that ends by it has been emitted, and a row that belongs to
//! no other is late. A watermark is passed on after the windows that it closes, and one that closes none costs only a
//! look at the next end. In processing time, rows are stamped with the clock and none is late.
//!
//! A checkpoint holds the open windows' entries and each instance's `closed`. Every restored instance takes the
//! greatest, so no window is emitted twice, whatever the parallelism.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::ArrayRef;
use flott_plan::aggregate::Calls;
use flott_plan::plan::TimeAttribute;
use flott_plan::rows::RowCodec;
use flott_plan::windowing::Windowing;
use flott_runtime::{
    Clock, Context, Counter, END_OF_TIME, Layout, NO_TIME, Operator, Output, Paged, Pager, Result, Snapshot,
    TableSpec,
};
use flott_table::ChangeBatch;

use super::aggregate::WindowMode;
use crate::group::{AggregateBatch, AggregateInput, STATE};

/// How far each instance had closed windows, so that none is emitted again after a restore.
const CLOSED: &str = "closed";

#[derive(Clone)]
pub(super) struct WindowSpec {
    pub calls: Calls,
    /// Of the keys by which groups are found.
    pub codec: RowCodec,
    /// The number of keys, which is also the position of the column that places a row in time.
    pub keys: usize,
    pub schema: Arc<str>,
    pub description: String,
    pub windowing: Windowing,
    pub time: TimeAttribute,
    pub mode: WindowMode,
}

/// The state of the windows that have not been emitted. Times are those of [`Windowing`]'s wall clock.
pub(super) trait OpenWindows: Paged + Sized + 'static {
    const LAYOUT: Layout;

    /// Takes over what the checkpoint holds.
    fn restored(spec: WindowSpec, pager: Pager) -> Result<Self>;

    /// Forgets all windows.
    fn discard(&mut self) -> Result<()> {
        self.as_cache().discard_all()
    }

    /// The time column for rows that arrive when the clock shows `now`.
    fn stamp(&self, now: i64, rows: usize) -> ArrayRef;

    /// Adds rows, and says how many of them belong only to windows that ended by `closed`.
    fn add(&mut self, input: &AggregateBatch, closed: i64) -> Result<u64>;

    /// No window that ends after `closed` and before this has any rows.
    fn next_end(&self, closed: i64) -> Option<i64>;

    /// Emits the windows that end after `closed` and by `until`, and frees what no later one needs.
    fn close(&mut self, closed: i64, until: i64, out: &mut Output<ChangeBatch>) -> Result<()>;

    fn start<In>(spec: WindowSpec, context: &mut Context<'_>) -> Result<WindowAggregateOperator<Self, In>> {
        let table = TableSpec {
            layout: Self::LAYOUT,
            description: &spec.description,
            ..TableSpec::new(STATE, &spec.schema)
        };
        let open = Self::restored(spec.clone(), context.pager(table)?)?;
        let closed = context.union_list_state(CLOSED)?.into_iter().max().unwrap_or(NO_TIME);
        let task = context.task();
        Ok(WindowAggregateOperator {
            open,
            spec,
            closed,
            clock: task.clock().clone(),
            late: task.late_records(),
            input: PhantomData,
        })
    }
}

pub(super) struct WindowAggregateOperator<W, In = ChangeBatch> {
    pub open: W,
    pub spec: WindowSpec,
    /// Every window that ends by this has been emitted.
    pub closed: i64,
    clock: Clock,
    late: Counter,
    input: PhantomData<In>,
}

impl<W: OpenWindows, In> WindowAggregateOperator<W, In> {
    fn advance(&mut self, time: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        let until = self.spec.windowing.closed_by(time);
        if until > self.closed {
            let closed = std::mem::replace(&mut self.closed, until);
            if self.open.next_end(closed).is_some_and(|end| end <= until) {
                self.open.close(closed, until, out)?;
            }
        }
        Ok(())
    }

    fn by_clock(&self) -> bool {
        self.spec.time == TimeAttribute::Processing
    }
}

impl<W: OpenWindows, In: AggregateInput> Operator for WindowAggregateOperator<W, In> {
    type In = In;
    type Out = ChangeBatch;

    fn process(&mut self, input: In, _: i64, _: &mut Output<ChangeBatch>) -> Result<()> {
        let mut input: AggregateBatch = input.into();
        if self.by_clock() {
            // No row is late, even if the clock has been set back.
            let now = self.spec.windowing.local(self.clock.now()).max(self.closed);
            let mut columns = input.batch.columns().to_vec();
            columns[self.spec.keys] = self.open.stamp(now, input.batch.len());
            input.batch = input.batch.with_columns(columns);
        }
        self.late.add(self.open.add(&input, self.closed)?);
        Ok(())
    }

    fn on_watermark(&mut self, watermark: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        if !self.by_clock() {
            self.advance(watermark, out)?;
        }
        out.watermark(watermark)
    }

    fn next_wake(&self) -> Option<i64> {
        let end = self.by_clock().then(|| self.open.next_end(self.closed))??;
        Some(self.spec.windowing.closes_at(end) + 1)
    }

    fn poll(&mut self, now: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        // More rows may come within this millisecond.
        if self.by_clock() { self.advance(now - 1, out) } else { Ok(()) }
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.open.as_cache().store_changes()?;
        snapshot.list(CLOSED, [self.closed])
    }

    /// The end of the input closes the windows in processing time too, whose rows Flink would lose.
    fn finish(&mut self, out: &mut Output<ChangeBatch>) -> Result<()> {
        if self.by_clock() {
            self.open.close(self.closed, END_OF_TIME, out)?;
        }
        self.open.discard()
    }

    fn balance_memory(&mut self) -> Result<()> {
        self.open.as_cache().balance().map(drop)
    }

    fn state_bytes(&self) -> usize {
        self.open.bytes()
    }
}
