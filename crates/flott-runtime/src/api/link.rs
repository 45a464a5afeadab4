//! The joints of a chain: each operator owns the ones after it and calls them directly.

use std::any::Any;

use serde::{Deserialize, Serialize};

use crate::state::stored::InstanceState;
use crate::state::table::TableSnapshot;
use crate::{Error, NodeId, Record, Result};

/// What travels in order with the records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Signal {
    /// Comes before all else, and stays within its stage.
    Start,
    Watermark(i64),
    Idle(bool),
    End,
}

pub(crate) trait Control {
    fn signal(&mut self, signal: Signal) -> Result<()>;

    /// Shows the visitor this part of the chain and then all that follow.
    fn visit(&mut self, visitor: &mut Visitor<'_>) -> Result<()>;
}

pub(crate) trait Link<T>: Control {
    fn push(&mut self, record: T, timestamp: i64) -> Result<()>;
    fn lend(&mut self, record: &T, timestamp: i64) -> Result<()>;
}

/// An [`Output`](crate::Output) of any type.
pub(crate) trait Branch: Control + Any {}

pub(crate) type Visitor<'a> = dyn FnMut(ChainPart<'_>) -> Result<()> + 'a;

pub(crate) enum ChainPart<'a> {
    Step(&'a mut dyn ChainStep),
    Outbox(&'a mut dyn ExchangeSender),
}

/// An operator of any type.
pub(crate) trait ChainStep {
    fn poll(&mut self, now: i64) -> Result<()>;
    fn caught_up(&mut self) -> Result<()>;
    fn flush(&mut self) -> Result<()>;
    fn drain(&mut self) -> Result<bool>;
    fn barrier(&mut self) -> Result<()>;
    /// `None` for a stateless operator.
    fn snapshot(&mut self) -> Result<Option<InstanceSnapshot>>;
    fn status(&self) -> Status;
    fn publish_metrics(&mut self, with_state_size: bool);
}

/// One instance of an operator at a barrier.
pub(crate) struct InstanceSnapshot {
    pub(crate) node: NodeId,
    pub(crate) state: InstanceState,
    /// Each with its place among the states.
    pub(crate) tables: Vec<(usize, TableSnapshot)>,
}

/// Work that an operator has accepted and not yet emitted. It wakes its waker when this changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backlog {
    /// There is none.
    Empty,
    /// The operator takes more input, but cannot finish yet.
    Working,
    /// Its chain should be given no more input. What is under way still arrives.
    Full,
}

pub(crate) struct Status {
    pub(crate) backlog: Backlog,
    pub(crate) next_wake: Option<i64>,
    pub(crate) finished: bool,
}

/// The sending end of an exchange, of any type.
pub(crate) trait ExchangeSender {
    /// Sends all that it has, but for what is to go to other processes if it `holds_remote`.
    fn send_buffered(&mut self, holds_remote: bool) -> Result<()>;
}

/// One link that stands for all of `links`, each a `Box<dyn Link<T>>`.
pub(crate) fn fan_out<T: Record>(links: Vec<Box<dyn Any>>) -> Result<Box<dyn Link<T>>> {
    let mut links = links.into_iter().map(unbox::<Box<dyn Link<T>>>).collect::<Result<Vec<_>>>()?;
    Ok(if links.len() == 1 { links.remove(0) } else { Box::new(Tee(links)) })
}

pub(crate) fn unbox<T: Any>(value: Box<dyn Any>) -> Result<T> {
    let mismatch = |_| Error::internal("a stream was used in another job's graph");
    value.downcast().map(|value| *value).map_err(mismatch)
}

struct Tee<T>(Vec<Box<dyn Link<T>>>);

impl<T> Link<T> for Tee<T> {
    fn push(&mut self, record: T, timestamp: i64) -> Result<()> {
        let Some((last, others)) = self.0.split_last_mut() else { return Ok(()) };
        others.iter_mut().try_for_each(|link| link.lend(&record, timestamp))?;
        last.push(record, timestamp)
    }

    fn lend(&mut self, record: &T, timestamp: i64) -> Result<()> {
        self.0.iter_mut().try_for_each(|link| link.lend(record, timestamp))
    }
}

impl<T> Control for Tee<T> {
    fn signal(&mut self, signal: Signal) -> Result<()> {
        self.0.iter_mut().try_for_each(|link| link.signal(signal))
    }

    fn visit(&mut self, visitor: &mut Visitor<'_>) -> Result<()> {
        self.0.iter_mut().try_for_each(|link| link.visit(visitor))
    }
}
