//! Reads a combined task on a worker, and does what could block for long on another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;

use flott_files::Feed;
use flott_formats::ColumnSummary;
use flott_runtime::{NO_TIME, ReadStatus, Result, SplitOutput, SplitReader, Task, millis};
use flott_table::ChangeBatch;
use flott_table::connector::Predicate;

use super::changelog::Follower;
use super::files::Files;
use super::filter::Condition;
use super::query::{Bound, Query};
use super::rows::TaskRows;
use super::source::Split;
use super::task::CombinedTask;

/// How many batches a thread may read ahead of the worker.
const BATCHES_AHEAD: usize = 4;

pub(super) struct TaskReader {
    query: Arc<Query>,
    /// What has not been emitted.
    split: Split,
    /// Beyond the query's own, and over its columns.
    filters: Vec<Predicate>,
    state: ReaderState,
    /// `None` while another thread has it.
    follower: Option<Follower>,
    budget: Arc<AtomicUsize>,
    task: Task,
}

enum ReaderState {
    Idle,
    Preparing(Feed<TaskReading>),
    Reading(Feed<ReadProgress>),
    Planning(Feed<(Follower, Option<Split>)>),
    WaitingUntil(i64),
}

enum ReadProgress {
    /// With the position after them.
    Rows(ChangeBatch, u64),
    FileDone,
}

impl TaskReader {
    pub(super) fn new(query: Arc<Query>, split: Split, filters: &[Predicate], task: &Task) -> Self {
        Self {
            query,
            split,
            filters: filters.to_vec(),
            state: ReaderState::Idle,
            follower: None,
            budget: Arc::default(),
            task: task.clone(),
        }
    }

    /// The one result of work on another thread.
    fn in_background<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Feed<T>> {
        let mut work = Some(work);
        Feed::prefetched(1, self.task.waker(), move || work.take().map(|work| work()).transpose())
    }

    fn prepare(&self) -> Result<ReaderState> {
        let (query, left, filters) = (Arc::clone(&self.query), self.split.task.clone(), self.filters.clone());
        let is_quick = left.groups.is_empty()
            && left.files().all(|file| file.key.is_none())
            && query.loaded_since(left.planned_from).is_some();
        if is_quick {
            return self.read(TaskReading::new(query, left, &filters)?);
        }
        let prepare =
            move || TaskReading::new(query, left, &filters).and_then(TaskReading::with_first_deletes);
        self.in_background(prepare).map(ReaderState::Preparing)
    }

    fn read(&self, mut reading: TaskReading) -> Result<ReaderState> {
        let (blocks, budget) = (reading.may_block()?, Arc::clone(&self.budget));
        let next = move || reading.next(budget.load(Ordering::Relaxed));
        Ok(ReaderState::Reading(if blocks {
            Feed::prefetched(BATCHES_AHEAD, self.task.waker(), next)?
        } else {
            Feed::inline(next)
        }))
    }

    /// `None` if the split has ended.
    fn plan(&mut self) -> Result<Option<ReaderState>> {
        let Some(cursor) = self.split.cursor.clone().filter(|cursor| !cursor.is_at_end()) else {
            return Ok(None);
        };
        let (query, mut follower) = (Arc::clone(&self.query), self.follower.take().unwrap_or_default());
        let advance = move || {
            let split = query.tolerate(follower.advance(&cursor, &query))?.flatten();
            Ok((follower, split))
        };
        Ok(Some(ReaderState::Planning(self.in_background(advance)?)))
    }
}

impl SplitReader for TaskReader {
    type Record = ChangeBatch;
    type Split = Split;

    fn poll(&mut self, budget: usize, out: &mut dyn SplitOutput<ChangeBatch>) -> Result<ReadStatus> {
        self.budget.store(budget, Ordering::Relaxed);
        self.state = match &mut self.state {
            ReaderState::Reading(feed) => match feed.poll()? {
                Poll::Pending => return Ok(ReadStatus::Busy),
                Poll::Ready(Some(ReadProgress::Rows(batch, next_row))) => {
                    self.split.task.next_row = next_row;
                    return if batch.is_empty() { Ok(()) } else { out.push(batch, NO_TIME) }
                        .map(|()| ReadStatus::More);
                }
                Poll::Ready(Some(ReadProgress::FileDone)) => {
                    self.split.task.finish_first();
                    return Ok(ReadStatus::More);
                }
                Poll::Ready(None) => ReaderState::Idle,
            },
            ReaderState::Idle if !self.split.task.tasks.is_empty() => self.prepare()?,
            ReaderState::Preparing(feed) => match feed.poll()? {
                Poll::Ready(Some(reading)) => self.read(reading)?,
                _ => return Ok(ReadStatus::Busy),
            },
            ReaderState::Planning(feed) => {
                let Poll::Ready(Some((follower, next))) = feed.poll()? else { return Ok(ReadStatus::Busy) };
                self.follower = Some(follower);
                if let Some(next) = next {
                    self.split = next;
                    ReaderState::Idle
                } else {
                    let interval = self.query.table.options.monitor_interval.map_or(0, millis);
                    ReaderState::WaitingUntil(self.task.clock().now().saturating_add(interval))
                }
            }
            ReaderState::WaitingUntil(time) if *time > self.task.clock().now() => {
                return Ok(ReadStatus::PendingUntil(*time));
            }
            ReaderState::Idle | ReaderState::WaitingUntil(_) => match self.plan()? {
                Some(planning) => planning,
                None => return Ok(ReadStatus::Finished),
            },
        };
        Ok(ReadStatus::More)
    }

    fn position(&self) -> Split {
        self.split.clone()
    }
}

/// Goes through the files of a combined task. It blocks.
struct TaskReading {
    query: Arc<Query>,
    bound: Arc<Bound>,
    conditions: Vec<Condition>,
    files: Files,
    left: CombinedTask,
    /// Of the first task that is left.
    rows: Option<TaskRows>,
}

impl TaskReading {
    fn new(query: Arc<Query>, left: CombinedTask, filters: &[Predicate]) -> Result<Self> {
        let (table, bound) = query.loaded_since(left.planned_from).map_or_else(|| query.load(), Ok)?;
        let files = Files::new(table, &query.table.options.keys, left.files())?;
        let added = filters.iter().filter_map(|filter| {
            let column = &bound.columns[filter.column];
            Condition::new(column.id, column.primitive.as_ref()?, &column.kind, &filter.test)
        });
        let conditions = bound.pruning.conditions.iter().cloned().chain(added).collect();
        Ok(Self { query, bound, conditions, files, left, rows: None })
    }

    /// Whether the conditions rule out the partition of the first file.
    fn skips_first(&self) -> bool {
        self.left.tasks.front().into_iter().flat_map(|first| &first.constants).any(|(id, value)| {
            let mut own = self.conditions.iter().filter(|condition| condition.field_id == *id);
            own.any(|condition| !condition.admits(&ColumnSummary::of(value)))
        })
    }

    fn with_first_deletes(mut self) -> Result<Self> {
        if self.skips_first() { Ok(self) } else { self.open_first().map(|()| self) }
    }

    /// Whether a file is remote, or needs deletes that the first did not.
    fn may_block(&self) -> Result<bool> {
        let Some(first) = self.left.tasks.front() else { return Ok(false) };
        let is_remote = self.files.table.storage.locate(&first.file.path)?.is_remote();
        Ok(is_remote || self.left.groups.len() > first.deletes.len() + first.only.len())
    }

    fn open_first(&mut self) -> Result<()> {
        let wanted = (&self.bound.columns[..], &self.conditions[..]);
        let open = |task| TaskRows::open(&task, self.left.next_row, wanted, &self.files, &self.query.deletes);
        self.rows = self.left.first().map(open).transpose()?;
        Ok(())
    }

    fn next(&mut self, max_rows: usize) -> Result<Option<ReadProgress>> {
        if self.left.tasks.is_empty() {
            return Ok(None);
        }
        if self.rows.is_none() && !self.skips_first() {
            self.open_first()?;
        }
        let Some((batch, next_row)) = self.rows.as_mut().map_or(Ok(None), |rows| rows.next(max_rows))? else {
            self.rows = None;
            self.left.finish_first();
            return Ok(Some(ReadProgress::FileDone));
        };
        self.query.check_nulls(batch.columns(), &self.left.tasks[0].file.path)?;
        Ok(Some(ReadProgress::Rows(batch, next_row)))
    }
}
