//! One worker's actions on their way to the cluster.
//!
//! One delivery is under way at a time, beside the worker. The actions that come meanwhile make the next one, and when
//! those are too many the job is held back. Nothing is left for a checkpoint to store.

use std::sync::Arc;
use std::task::Waker;

use flott_io::Call;
use flott_runtime::{Clock, Result, SinkWriter, Task, millis};
use flott_table::ChangeBatch;

use crate::action::{Action, ActionEncoder};
use crate::bulk::BulkSender;
use crate::connector::SearchSink;
use crate::options::BulkOptions;

/// So much is sent whatever the options say, and while a delivery is under way no more is taken.
const MAX_BUFFERED_BYTES: usize = 32 << 20;

pub(crate) struct SearchWriter {
    encoder: ActionEncoder,
    sender: Arc<BulkSender>,
    options: BulkOptions,
    actions: Vec<Action>,
    bytes: usize,
    /// When the first of them has waited long enough.
    due: Option<i64>,
    delivery: Option<Call<Result<()>>>,
    clock: Clock,
    waker: Waker,
}

impl SearchWriter {
    /// It begins by asking the cluster, so that a job learns at its start that it could not write.
    pub(crate) fn new(sink: &SearchSink, task: &Task) -> Result<Self> {
        let cluster = Arc::clone(&sink.cluster);
        let mut writer = Self {
            encoder: ActionEncoder::new(&sink.layout)?,
            sender: Arc::new(BulkSender::new(sink, task)?),
            options: sink.bulk.clone(),
            actions: Vec::new(),
            bytes: 0,
            due: None,
            delivery: Some(Call::start(async move { cluster.describe(&[]).await.map(drop) })),
            clock: task.clock().clone(),
            waker: task.waker().clone(),
        };
        writer.advance(false).map(|()| writer)
    }

    fn has_a_bulk(&self) -> bool {
        self.actions.len() >= self.options.max_actions
            || self.bytes >= self.options.max_bytes.min(MAX_BUFFERED_BYTES)
    }

    /// Ends the delivery that is done, and begins the next if it `is_urgent` or large enough.
    fn advance(&mut self, is_urgent: bool) -> Result<()> {
        loop {
            if self.delivery.is_none() && !self.actions.is_empty() && (is_urgent || self.has_a_bulk()) {
                let (sender, actions) = (Arc::clone(&self.sender), std::mem::take(&mut self.actions));
                self.delivery = Some(Call::start(async move { sender.deliver(actions).await }));
                (self.bytes, self.due) = (0, None);
            }
            let Some(outcome) = self.delivery.as_mut().and_then(|call| call.poll(&self.waker)) else {
                return Ok(());
            };
            self.delivery = None;
            outcome?;
        }
    }
}

impl SinkWriter for SearchWriter {
    type Record = ChangeBatch;
    type Pending = ();

    fn write(&mut self, batch: ChangeBatch, _: i64) -> Result<()> {
        let now = self.clock.now();
        let actions = self.encoder.encode(&batch, now)?;
        self.bytes += actions.iter().map(Action::bytes).sum::<usize>();
        self.actions.extend(actions);
        let interval = self.options.interval.filter(|_| !self.actions.is_empty());
        self.due = self.due.or_else(|| Some(now.saturating_add(millis(interval?))));
        self.advance(false)
    }

    fn next_wake(&self) -> Option<i64> {
        self.due.filter(|_| self.delivery.is_none())
    }

    fn is_full(&self) -> bool {
        self.delivery.is_some()
            && (self.actions.len() >= self.options.max_buffered_actions || self.bytes >= MAX_BUFFERED_BYTES)
    }

    fn poll(&mut self, now: i64) -> Result<()> {
        self.advance(self.due.is_some_and(|due| due <= now))
    }

    fn drain(&mut self) -> Result<bool> {
        self.advance(true).map(|()| self.delivery.is_none())
    }

    fn prepare(&mut self) -> Result<Vec<()>> {
        // Only for rows that came with the barrier itself.
        while !self.drain()? {
            self.delivery.take().map(Call::wait).transpose()?;
        }
        Ok(Vec::new())
    }
}
