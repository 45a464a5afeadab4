//! One state of one instance of an operator.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;

use crate::buffer::WriteBuffer;
use crate::due::{self, DueKeys};
use crate::lookup::Finder;
use crate::record::DUE_KINDS;
use crate::run::{Run, whole};
use crate::tree::Tree;
use crate::writer::RunWriter;
use crate::{
    DueKind, Dues, Environment, Error, LiveSegment, Lookup, Position, Record, Result, Scan, SegmentInfo,
};

/// A sorted map of bytes that may be larger than memory.
///
/// A full write buffer is sorted and written by another thread while the next fills. Anything but a write waits for that
/// thread, so it sees all earlier writes. Dropping the store removes its files, once no snapshot has them.
pub struct Store {
    pub(crate) tree: Arc<Tree>,
    buffer: WriteBuffer,
    piece_bytes: usize,
    flushing: Option<JoinHandle<()>>,
    /// Majors that will never be used again, and are yet to be deleted.
    discarded: Vec<u64>,
    next_dues: [Option<i64>; DUE_KINDS],
    finder: Finder,
    scratch: Vec<u8>,
}

/// What a store held at one moment. Its files stay until this is dropped.
pub struct StoreSnapshot(Receiver<Result<Arc<[Run]>>>);

impl StoreSnapshot {
    /// Waits until all is written, and gives the segments of each run. The oldest run comes first.
    pub fn wait(self) -> Result<Vec<Arc<[LiveSegment]>>> {
        let runs = self.0.recv().map_err(|why| Error::io("write", "a state file", why))??;
        Ok(runs.iter().map(|run| Arc::clone(&run.segments)).collect())
    }
}

impl Store {
    /// An empty store.
    pub fn new(environment: &Arc<Environment>) -> Self {
        Self {
            tree: Tree::new(environment),
            buffer: WriteBuffer::new(environment),
            piece_bytes: environment.chunk_bytes(),
            flushing: None,
            discarded: Vec::new(),
            next_dues: [None; DUE_KINDS],
            finder: Finder::default(),
            scratch: Vec::new(),
        }
    }

    /// Sets a key's value. Only a key at [`Position::of_key`] may be due.
    #[inline]
    pub fn put(&mut self, position: Position, key: &[u8], value: &[u8], dues: Dues) -> Result<()> {
        self.buffer.push(position, key, Some(value), dues);
        if self.buffer.bytes() > 2 * self.piece_bytes { self.seal() } else { Ok(()) }
    }

    /// [`Store::put`], for a value in two parts that is never due.
    pub fn put_parts(&mut self, position: Position, key: &[u8], value: [&[u8]; 2]) -> Result<()> {
        let mut joined = std::mem::take(&mut self.scratch);
        joined.clear();
        value.into_iter().for_each(|part| joined.extend_from_slice(part));
        self.put(position, key, &joined, Dues::NONE).map(|()| self.scratch = joined)
    }

    /// Removes a key. If the disk fails, a later call says so.
    #[inline]
    pub fn delete(&mut self, position: Position, key: &[u8]) {
        self.buffer.push(position, key, None, Dues::NONE);
        if self.buffer.bytes() > 2 * self.piece_bytes {
            let _ = self.seal();
        }
    }

    /// Removes all that has a major in this range.
    pub fn delete_range(&mut self, majors: RangeInclusive<u64>) -> Result<()> {
        if !self.flushed()?.is_empty() {
            self.tree.delete(vec![majors.into_inner()]);
            self.tree.compact();
        }
        Ok(())
    }

    /// Removes, sooner or later, all that has a major which will not be read or written again.
    pub fn discard(&mut self, major: u64) {
        self.discarded.push(major);
    }

    /// Removes everything.
    pub fn clear(&mut self) {
        self.wait();
        self.tree.clear();
        self.buffer = WriteBuffer::new(&self.tree.environment);
        (self.discarded, self.next_dues) = Default::default();
    }

    /// Lets the buffer hold a piece of about this size, in place of [`Environment::chunk_bytes`].
    pub fn set_piece_bytes(&mut self, bytes: usize) {
        self.piece_bytes = bytes;
    }

    /// Makes room for a full buffer at once, so that no later write waits while it is copied.
    pub fn reserve_buffer(&mut self) {
        self.buffer.reserve(2 * self.piece_bytes);
    }

    /// Begins to write what the buffer holds. Pieces that are written in ascending order make one run.
    pub fn seal(&mut self) -> Result<()> {
        self.wait();
        self.tree.wait_while_crowded();
        self.write_buffer(drop);
        self.tree.runs().map(drop)
    }

    /// Writes what the buffer holds, and so makes its due times known.
    pub fn flush(&mut self) -> Result<()> {
        self.delete_discarded()?;
        self.next_dues = due::earliest(&self.flushed()?);
        Ok(())
    }

    /// Frees the disk of what was removed, if that is a good part of it.
    pub fn reclaim(&mut self) -> Result<()> {
        if self.buffer.len() > 0
            && 8 * self.buffer.len() as u64 >= self.sum(|run| run.sum(|info| info.records))?
        {
            self.seal()?;
        }
        let ranges = |run: &Run| run.segments.iter().map(|live| live.deleted.len() as u64).sum();
        // Noting a range copies those that are noted already.
        if !self.discarded.is_empty() && 256 * self.discarded.len() as u64 >= self.sum(ranges)? {
            self.delete_discarded()?;
        }
        Ok(())
    }

    /// Calls `found` for each of `wanted` that has a value, in no order, and leaves the list in any state.
    pub fn get_many<'k>(
        &mut self,
        wanted: &mut Vec<Lookup>,
        key_of: impl Fn(u32) -> &'k [u8],
        mut found: impl FnMut(u32, Record<'_>),
    ) -> Result<()> {
        self.wait();
        self.tree.is_read.store(true, Relaxed);
        let mut found = |tag, record: Record<'_>| {
            if !record.is_tombstone() {
                found(tag, record);
            }
        };
        if self.buffer.len() > 0 {
            wanted.retain(|&Lookup { position, tag }| {
                self.buffer.find(position, key_of(tag)).map(|record| found(tag, record)).is_none()
            });
        }
        self.finder.find(&self.tree.runs()?, wanted, &key_of, &mut found)
    }

    /// One key's value.
    pub fn get(&mut self, position: Position, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut value = None;
        self.get_many(
            &mut vec![Lookup { position, tag: 0 }],
            |_| key,
            |_, record| value = Some(record.value.to_vec()),
        )?;
        Ok(value)
    }

    /// The records in a range, in order. Later changes do not show in it.
    pub fn scan(&mut self, range: RangeInclusive<Position>) -> Result<Scan> {
        self.tree.is_read.store(true, Relaxed);
        Ok(Scan::new(&self.flushed()?, &range, false))
    }

    /// No key that has been [flushed](Self::flush), and not been handed out since, is due before this.
    #[inline]
    pub fn next_due(&self, kind: DueKind) -> Option<i64> {
        self.next_dues[kind as usize]
    }

    /// Hands out the earliest keys that are due by `time`: up to about `most`, and fewer if they are large. The caller must write or delete each
    /// of them before it asks again without having it at hand.
    pub fn take_due(
        &mut self,
        kind: DueKind,
        time: i64,
        most: usize,
        mut found: impl FnMut(Record<'_>),
    ) -> Result<()> {
        self.wait();
        let runs = self.tree.runs()?;
        let sum = |of: fn(&SegmentInfo) -> u64| runs.iter().map(|run| run.sum(of)).sum::<u64>();
        let mean_bytes = sum(|info| info.bytes) / sum(|info| info.records - info.tombstones).max(1);
        let fitting = self.tree.environment.chunk_bytes() / mean_bytes.max(1) as usize;
        let due = DueKeys::take(&runs, kind, time, most.min(fitting.max(1)))?;
        self.next_dues = due::earliest(&runs);
        let lookups =
            due.keys.iter().zip(0..).map(|(key, tag)| Lookup { position: Position::of_key(key.0), tag });
        let if_due = |_, record: Record<'_>| {
            if record.dues().get(kind).is_some_and(|due| due <= time) {
                found(record);
            }
        };
        self.get_many(&mut lookups.collect(), |tag| due.key(tag), if_due)
    }

    /// What it holds now. Writing that goes on in the background.
    pub fn snapshot(&mut self) -> Result<StoreSnapshot> {
        self.delete_discarded()?;
        let (sender, receiver) = mpsc::channel();
        self.write_buffer(move |runs| drop(sender.send(runs)));
        Ok(StoreSnapshot(receiver))
    }

    /// Whether it is known to hold nothing.
    pub fn is_empty(&self) -> bool {
        self.buffer.len() == 0
            && self.flushing.as_ref().is_none_or(JoinHandle::is_finished)
            && self.tree.runs().is_ok_and(|runs| runs.is_empty())
    }

    /// The size of its segments.
    pub fn bytes(&self) -> u64 {
        self.sum(Run::bytes).unwrap_or(0)
    }

    /// No record is after this.
    pub fn last_position(&mut self) -> Result<Option<Position>> {
        Ok(self
            .flushed()?
            .iter()
            .filter_map(|run| run.segments.last())
            .map(|live| live.segment.info.last)
            .max())
    }

    /// About how many bytes a scan of `range` would read.
    pub fn bytes_in(&mut self, range: &RangeInclusive<Position>) -> Result<u64> {
        Ok(self.flushed()?.iter().map(|run| run.bytes_in(range)).sum())
    }

    /// Waits until all is written and no merge is under way.
    pub fn settle(&mut self) -> Result<()> {
        self.flush()?;
        self.tree.wait_until_merged();
        self.tree.runs().map(drop)
    }

    fn sum(&self, of: impl Fn(&Run) -> u64) -> Result<u64> {
        Ok(self.tree.runs()?.iter().map(of).sum())
    }

    fn flushed(&mut self) -> Result<Arc<[Run]>> {
        if self.buffer.len() > 0 {
            self.seal()?;
        }
        self.wait();
        self.tree.runs()
    }

    fn delete_discarded(&mut self) -> Result<()> {
        if !self.discarded.is_empty() {
            self.flushed()?;
            self.discarded.sort_unstable();
            self.discarded.dedup();
            self.tree.delete(self.discarded.drain(..).map(|major| (major, major)).collect());
            self.tree.compact();
        }
        Ok(())
    }

    #[inline]
    fn wait(&mut self) {
        join(self.flushing.take(), &self.tree);
    }

    /// Writes the buffer after the one before it, and gives `done` the runs as they are then.
    fn write_buffer(&mut self, done: impl FnOnce(Result<Arc<[Run]>>) + Send + 'static) {
        let (tree, environment) = (Arc::clone(&self.tree), &self.tree.environment);
        let buffer = std::mem::replace(&mut self.buffer, WriteBuffer::new(environment));
        let before = self.flushing.take();
        let is_quick = buffer.bytes() <= 256 << 10 && before.as_ref().is_none_or(JoinHandle::is_finished);
        let work = move || {
            join(before, &tree);
            let mut writer = RunWriter::new(&tree.environment);
            match buffer.drain_sorted(|record| writer.push(record)).and_then(|()| writer.finish()) {
                Ok(segments) => tree.add(whole(segments).collect()),
                Err(error) => tree.fail(error),
            }
            done(tree.runs());
            tree.compact();
        };
        if is_quick {
            return work();
        }
        match std::thread::Builder::new().name("flott-flush".to_owned()).spawn(work) {
            Ok(thread) => self.flushing = Some(thread),
            Err(why) => self.tree.fail(Error::io("start a thread to", "write a state file", why)),
        }
    }
}

fn join(thread: Option<JoinHandle<()>>, tree: &Tree) {
    if thread.is_some_and(|thread| thread.join().is_err()) {
        tree.fail(Error::io("write", "a state file", "its thread panicked"));
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.clear();
        self.tree.wait_until_merged();
    }
}
