//! Aggregates over sessions, which grow and merge as rows come.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, TimestampMillisecondArray};
use flott_plan::plan::TimeAttribute;
use flott_plan::rows::{KeyTable, Rows, put, take};
use flott_plan::windowing::Span;
use flott_runtime::{Block, DueKind, Dues, Layout, Output, Paged, Pager, Position, Result, hash_bytes};
use flott_table::ChangeBatch;
use flott_table::types::ticks;
use itertools::Itertools;

use super::aggregate::WindowMode;
use super::progress::{OpenWindows, WindowSpec};
use crate::group::{AggregateBatch, Groups};
use crate::store::earlier;
use crate::{BATCH_ROWS, emit};

/// A key's stored value is a list of its sessions: each one's start, end and group.
pub(super) struct SessionAggregate {
    spec: WindowSpec,
    keys: KeyTable,
    /// The open sessions, by their key and their start. Those of a key are more than a gap apart.
    index: BTreeMap<(u32, i64), u32>,
    /// For each key, its last session, which most rows fall in.
    latest: Vec<Option<u32>>,
    /// By the number of its group. `None` once it has been merged into another, or emitted.
    sessions: Vec<Option<OpenSession>>,
    groups: Groups,
    /// One item for each number in use, which is moved on when it comes up and its session has grown.
    timers: BinaryHeap<Reverse<(i64, u32)>>,
    vacant: Vec<u32>,
    pager: Pager,
}

#[derive(Clone, Copy)]
struct OpenSession {
    key: u32,
    start: i64,
    end: i64,
}

impl SessionAggregate {
    /// Says for each of `keys` whether it has an open session.
    pub(super) fn have_open_sessions(&mut self, keys: &Rows) -> Result<Vec<bool>> {
        if self.pager.is_resident() {
            return Ok(keys.iter().map(|key| self.keys.find(key).is_some()).collect());
        }
        let mut ids = Vec::new();
        self.keys.intern(keys, &mut ids);
        self.fetch(&ids, false)?;
        let open = ids.iter().map(|&key| self.last_before(key, i64::MAX).is_some()).collect();
        ids.into_iter().for_each(|key| self.release_if_unused(key));
        Ok(open)
    }

    /// An entry of format 1 is a key, a session's start and end, and its group with a length before it.
    fn import(&mut self, block: &Block) -> Result<()> {
        let (mut entries, mut ids, mut states) = (block.bytes(), Vec::new(), Vec::new());
        while !entries.is_empty() {
            let (key, start, end, state): (&[u8], i64, i64, &[u8]) = take(&mut entries)?;
            let (key, _) = self.keys.insert(key);
            ids.push(self.open(OpenSession { key, start, end }));
            states.push(state);
        }
        self.groups.grow(self.sessions.len());
        self.groups.merge(&ids, &mut states)
    }

    fn next_end_in_memory(&self) -> Option<i64> {
        self.timers.peek().map(|&Reverse((end, _))| end)
    }

    fn close_in_memory(&mut self, until: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        let mut ended = Vec::new();
        while self.next_end_in_memory().is_some_and(|end| end <= until)
            && let Some(Reverse((due, id))) = self.timers.pop()
        {
            match self.sessions[id as usize] {
                Some(session) if session.end > due => self.timers.push(Reverse((session.end, id))),
                session => {
                    ended.extend(session.map(|session| (id, session)));
                    self.vacant.push(id);
                }
            }
        }
        ended.chunks(BATCH_ROWS).try_for_each(|ended| self.emit(ended, out))?;
        self.groups.clear(&ended.iter().map(|&(id, _)| id).collect_vec());
        for (id, session) in ended {
            self.sessions[id as usize] = None;
            self.index.remove(&(session.key, session.start));
            self.pager.touch(session.key);
            self.release_if_unused(session.key);
        }
        Ok(())
    }

    fn open(&mut self, session: OpenSession) -> u32 {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.sessions.push(None);
            self.sessions.len() as u32 - 1
        });
        self.timers.push(Reverse((session.end, id)));
        self.place(id, session);
        id
    }

    fn place(&mut self, id: u32, session: OpenSession) {
        self.sessions[id as usize] = Some(session);
        self.index.insert((session.key, session.start), id);
        self.latest.resize(self.keys.id_limit(), None);
        self.latest[session.key as usize] = self.last_before(session.key, i64::MAX).map(|(id, _)| id);
    }

    /// The key's last session that starts by `time`.
    fn last_before(&self, key: u32, time: i64) -> Option<(u32, OpenSession)> {
        let (_, &id) = self.index.range((key, i64::MIN)..=(key, time)).next_back()?;
        Some((id, self.sessions[id as usize]?))
    }

    /// The session of a row that would have `own` if it were alone, or `None` if it is late. Sessions that
    /// the row joins are added to `merges`, as the one that remains and the later one.
    fn session_for(&mut self, own: OpenSession, closed: i64, merges: &mut Vec<(u32, u32)>) -> Option<u32> {
        if let Some(&Some(id)) = self.latest.get(own.key as usize)
            && let Some(latest) = &mut self.sessions[id as usize]
            && (latest.start..=latest.end).contains(&own.start)
        {
            latest.end = latest.end.max(own.end);
            return Some(id);
        }
        let (mut joined, mut found) = (own, None);
        while let Some((id, other)) =
            self.last_before(own.key, own.end).filter(|(_, other)| other.end >= own.start)
        {
            joined = OpenSession {
                start: joined.start.min(other.start),
                end: joined.end.max(other.end),
                ..joined
            };
            self.index.remove(&(other.key, other.start));
            self.sessions[id as usize] = None;
            merges.extend(found.replace(id).map(|later| (id, later)));
        }
        match found {
            Some(id) => self.place(id, joined),
            None if own.end > closed => found = Some(self.open(own)),
            None => {}
        }
        found
    }

    fn release_if_unused(&mut self, key: u32) {
        if self.last_before(key, i64::MAX).is_none() {
            self.pager.remove(key, self.keys.key(key));
            self.keys.remove(key);
            if let Some(latest) = self.latest.get_mut(key as usize) {
                *latest = None;
            }
        }
    }

    fn emit(&self, ended: &[(u32, OpenSession)], out: &mut Output<ChangeBatch>) -> Result<()> {
        let ended = ended.iter().filter(|&&(id, _)| self.groups.rows(id) > 0);
        let (ids, mut sessions): (Vec<u32>, Vec<OpenSession>) = ended.copied().unzip();
        let mut results = self.groups.read(&ids)?;
        let mut columns = if self.spec.mode == WindowMode::SessionRows {
            let lists = results.swap_remove(0);
            let lists = lists.as_list::<i32>();
            let copies = sessions.iter().zip(lists.offsets().lengths());
            sessions = copies.flat_map(|(&session, rows)| std::iter::repeat_n(session, rows)).collect();
            lists.values().as_struct().columns().to_vec()
        } else {
            self.spec.codec.decode(sessions.iter().map(|session| self.keys.key(session.key)))?
        };
        let (starts, ends) = sessions.iter().map(|session| (session.start, session.end)).unzip();
        columns.extend(self.spec.windowing.bounds(starts, ends));
        columns.extend(results);
        emit(ChangeBatch::inserts(columns, sessions.len()), out)
    }
}

impl Paged for SessionAggregate {
    #[inline]
    fn pager(&mut self) -> &mut Pager {
        &mut self.pager
    }

    fn ids(&self) -> Vec<u32> {
        self.keys.ids().collect()
    }

    fn key(&self, id: u32, out: &mut Vec<u8>) -> Result<Position> {
        out.extend_from_slice(self.keys.key(id));
        Ok(Position::of_key(hash_bytes(self.keys.key(id))))
    }

    fn insert_key(&mut self, key: &[u8]) -> Result<u32> {
        Ok(self.keys.insert(key).0)
    }

    fn write(&self, key: u32, out: &mut Vec<u8>) -> Result<Option<Dues>> {
        let ids = self.index.range((key, i64::MIN)..=(key, i64::MAX)).map(|(_, &id)| id);
        let (sessions, mut dues) = (ids.filter_map(|id| Some((id, self.sessions[id as usize]?))), Dues::NONE);
        put(&sessions.clone().count(), out)?;
        for (id, OpenSession { start, end, .. }) in sessions {
            put(&(start, end), out)?;
            self.groups.write(id, out)?;
            dues = dues.and(DueKind::Timer, Some(end));
        }
        Ok(Some(dues))
    }

    fn load(&mut self, keys: &[u32], values: &mut [&[u8]]) -> Result<()> {
        for (&key, value) in keys.iter().zip(values) {
            for _ in 0..take::<usize>(value)? {
                let (start, end) = take(value)?;
                let id = self.open(OpenSession { key, start, end });
                self.groups.grow(self.sessions.len());
                self.groups.merge(&[id], std::slice::from_mut(value))?;
            }
        }
        Ok(())
    }

    fn clear(&mut self) -> Result<()> {
        (self.keys, self.index, self.latest, self.sessions, self.timers, self.vacant) = Default::default();
        self.groups = Groups::new(&self.spec.calls)?;
        Ok(())
    }

    fn bytes(&self) -> usize {
        let each =
            size_of::<Option<OpenSession>>() + size_of::<(i64, u32)>() + 2 * size_of::<((u32, i64), u32)>();
        self.keys.size() + self.groups.size() + self.sessions.len() * each
    }
}

impl OpenWindows for SessionAggregate {
    const LAYOUT: Layout = Layout::ByKey;

    fn restored(spec: WindowSpec, pager: Pager) -> Result<Self> {
        let (keys, index, latest, sessions, timers, vacant) = Default::default();
        let mut this = Self {
            groups: Groups::new(&spec.calls)?,
            spec,
            keys,
            index,
            latest,
            sessions,
            timers,
            vacant,
            pager,
        };
        this.restore(Self::import).map(|()| this)
    }

    fn stamp(&self, now: i64, rows: usize) -> ArrayRef {
        Arc::new(TimestampMillisecondArray::from_value(now, rows))
    }

    fn add(&mut self, input: &AggregateBatch, closed: i64) -> Result<u64> {
        let batch = &input.batch;
        let WindowSpec { windowing, time: clock, .. } = self.spec;
        let gap = if let Span::Session { gap } = windowing.span { gap } else { 0 };
        let keys = self.spec.codec.encode(&batch.columns()[..self.spec.keys], batch.len());
        let times = ticks(batch.column(self.spec.keys));
        let (mut changes, mut merges, mut late) = (Vec::with_capacity(batch.len()), Vec::new(), Vec::new());
        let rows = || (0..batch.len()).filter(|&row| times.is_valid(row));
        let mut ids = Vec::with_capacity(batch.len());
        self.keys.intern_rows(&keys, rows(), |_, id, _| ids.push(id));
        self.fetch(&ids, true)?;
        for (row, key) in rows().zip(ids) {
            let start = if clock == TimeAttribute::Event {
                windowing.local(times.value(row))
            } else {
                times.value(row)
            };
            match self.session_for(OpenSession { key, start, end: start + gap }, closed, &mut merges) {
                Some(id) => changes.push((row as u32, id)),
                None => late.push(key),
            }
        }
        late.iter().for_each(|&key| self.release_if_unused(key));
        // A row goes to the session that it is in by the end of the batch, after what that had before.
        self.groups.grow(self.sessions.len());
        for &(remaining, later) in &merges {
            let written = self.groups.written([later])?;
            self.groups.merge(&[remaining], &mut written.cursors())?;
            self.groups.clear(&[later]);
        }
        let mut successors = hashbrown::HashMap::new();
        for &(remaining, later) in merges.iter().rev() {
            successors.insert(later, successors.get(&remaining).copied().unwrap_or(remaining));
        }
        let changes = changes.into_iter().map(|(row, id)| (row, successors.get(&id).copied().unwrap_or(id)));
        self.groups.change(batch, changes)?;
        Ok(late.len() as u64)
    }

    fn next_end(&self, _: i64) -> Option<i64> {
        earlier(self.next_end_in_memory(), self.pager.next_due(DueKind::Timer))
    }

    fn close(&mut self, _: i64, until: i64, out: &mut Output<ChangeBatch>) -> Result<()> {
        // All the way at once, so that a key is read back once and not for each of its sessions.
        self.advance(DueKind::Timer, until, |this, _| this.close_in_memory(until, out))
    }
}
