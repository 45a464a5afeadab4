//! A two-phase sink's writer as an operator.

use std::sync::Arc;

use super::share::Share;
use crate::message::{Report, SendReport};
use crate::{
    Backlog, Block, Context, NO_TIME, NodeId, Nothing, Operator, Output, Result, Sink, SinkIdentity,
    SinkWriter, Snapshot, Task,
};

pub(crate) struct SinkOperator<S: Sink + ?Sized> {
    sink: Arc<S>,
    identity: SinkIdentity,
    task: Task,
    /// Made when the job begins, so that a start which is refused leaves no trace in the output.
    writer: Option<S::Writer>,
    /// Without one, prepared output goes to process 0.
    share: Option<Share>,
    node: NodeId,
    report: SendReport,
    watermark: i64,
}

impl<S: Sink + ?Sized> SinkOperator<S> {
    pub(crate) fn new(sink: &Arc<S>, context: &mut Context<'_>) -> Result<Self> {
        Ok(Self {
            sink: Arc::clone(sink),
            identity: context.identity.clone(),
            task: context.task().clone(),
            writer: None,
            share: Share::open(&**sink, context)?,
            node: context.node,
            report: Arc::clone(&context.reporter.send),
            watermark: NO_TIME,
        })
    }

    #[inline]
    fn writer(&mut self) -> Result<&mut S::Writer> {
        match &mut self.writer {
            Some(writer) => Ok(writer),
            none => Ok(none.insert(self.sink.writer(&self.identity, &self.task)?)),
        }
    }
}

impl<S: Sink + ?Sized> Operator for SinkOperator<S> {
    type In = S::Record;
    type Out = Nothing;

    #[inline]
    fn process(&mut self, record: S::Record, timestamp: i64, _: &mut Output<Nothing>) -> Result<()> {
        self.writer()?.write(record, timestamp)
    }

    #[inline]
    fn process_lent(&mut self, record: &S::Record, timestamp: i64, _: &mut Output<Nothing>) -> Result<()> {
        self.writer()?.write_lent(record, timestamp)
    }

    fn on_watermark(&mut self, watermark: i64, _: &mut Output<Nothing>) -> Result<()> {
        self.watermark = watermark;
        Ok(())
    }

    fn next_wake(&self) -> Option<i64> {
        self.writer.as_ref()?.next_wake()
    }

    fn backlog(&self) -> Backlog {
        if self.writer.as_ref().is_some_and(SinkWriter::is_full) { Backlog::Full } else { Backlog::Empty }
    }

    fn poll(&mut self, now: i64, _: &mut Output<Nothing>) -> Result<()> {
        self.writer()?.poll(now)
    }

    fn drain(&mut self, _: &mut Output<Nothing>) -> Result<bool> {
        self.writer()?.drain()
    }

    fn on_barrier(&mut self, _: &mut Output<Nothing>) -> Result<()> {
        let (node, watermark, prepared) = (self.node, self.watermark, Block::of(self.writer()?.prepare()?)?);
        (self.report)(match &self.share {
            Some(share) => Report::PreparedShare { node, watermark, has_output: share.add(prepared) },
            None => {
                Report::Prepared { node, watermark, entries: prepared.entries, bytes: prepared.bytes.into() }
            }
        });
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        self.share.iter().try_for_each(|share| share.snapshot(snapshot))
    }
}
