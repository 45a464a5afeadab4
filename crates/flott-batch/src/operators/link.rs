//! Carries frames between processes. Each has one instance of both operators.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use flott_runtime::{NO_TIME, Nothing, Operator, Output, Producer, ReadStatus, Result, Task};

use crate::cluster::{Frame, Message};
use crate::run::{Run, Statement};

pub(super) struct FrameSender {
    run: Arc<Run>,
    waker: Waker,
    has_said_done: bool,
}

impl FrameSender {
    pub(super) fn new(statement: &Arc<Statement>, task: &Task) -> Result<Self> {
        Ok(Self { run: statement.join(task)?, waker: task.waker().clone(), has_said_done: false })
    }
}

impl Operator for FrameSender {
    type In = Nothing;
    type Out = Frame;

    fn process(&mut self, nothing: Nothing, _: i64, _: &mut Output<Frame>) -> Result<()> {
        match nothing {}
    }
}

impl Producer for FrameSender {
    fn produce(&mut self, _: usize, out: &mut Output<Frame>) -> Result<ReadStatus> {
        let (run, peers) = (&self.run, &self.run.peers);
        run.lead();
        peers.check()?;
        if run.is_done() && !std::mem::replace(&mut self.has_said_done, true) {
            peers.others().for_each(|other| peers.tell(other, Message::Done));
        }
        if let Some(frame) = peers.next_frame(&self.waker) {
            return out.push(frame, NO_TIME).map(|()| ReadStatus::More);
        }
        let Some(execution) = run.execution.get().filter(|_| self.has_said_done && run.are_others_done())
        else {
            return Ok(ReadStatus::Pending);
        };
        if peers.process > 0 {
            let message = Message::Measures(execution.explanation.measures());
            out.push(Frame { to: 0, message, payload: Arc::default() }, NO_TIME)?;
        }
        Ok(ReadStatus::Finished)
    }
}

/// It never holds its senders back, so one exchange cannot stop another.
pub(super) struct FrameReceiver {
    run: Arc<Run>,
    /// Those that came before this process had its plan.
    early: VecDeque<Frame>,
}

impl FrameReceiver {
    pub(super) fn new(statement: &Arc<Statement>, task: &Task) -> Result<Self> {
        Ok(Self { run: statement.join(task)?, early: VecDeque::new() })
    }

    fn pass_early(&mut self) -> Result<()> {
        let Some(execution) = self.run.execution.get() else { return Ok(()) };
        self.early.drain(..).try_for_each(|frame| self.run.receive(frame, execution))
    }
}

impl Operator for FrameReceiver {
    type In = Frame;
    type Out = Nothing;

    fn process(&mut self, frame: Frame, _: i64, _: &mut Output<Nothing>) -> Result<()> {
        match &frame.message {
            Message::Start(order) => self.run.follow(Arc::clone(order)),
            _ => self.early.push_back(frame),
        }
        self.pass_early()
    }

    fn poll(&mut self, _: i64, _: &mut Output<Nothing>) -> Result<()> {
        self.pass_early()
    }
}
