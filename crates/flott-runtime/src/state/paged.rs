//! Makes an operator's own tables a cache over a [`StateTable`](crate::StateTable).
//!
//! An operator keeps its keys in whatever layout suits it, under dense ids, and says how to write one as bytes and read
//! it back. Before a batch, the keys that memory lacks are read together. At a barrier, or shortly before it, those
//! that have changed are written. When memory is short, the cache is written and emptied as a whole, between batches, so no id
//! or timer outlives its key. A key on disk that has a timer is read back when that is due, and sets it again.

use std::time::Instant;

use flott_state::{DueKind, Dues, Lookup, Position, Record, Scan, Store};

use super::pager::{CHANGED, PRESENT, Pager, STORED};
use crate::{Block, Result, log};

/// How many keys are read back at once, for no batch of input.
const LOADED_KEYS: usize = 8192;

const PREFETCHED_KEYS: usize = 32;

/// Keyed state in memory that may be only a part of the whole.
pub trait Paged {
    /// What it was given by [`Context::pager`](crate::Context::pager).
    fn pager(&mut self) -> &mut Pager;

    /// The ids in use.
    fn ids(&self) -> Vec<u32>;

    /// Appends the bytes of an id's key, and says where it sorts.
    fn key(&self, id: u32, out: &mut Vec<u8>) -> Result<Position>;

    /// The id of a key, which is added with an empty state if it is new.
    fn insert_key(&mut self, key: &[u8]) -> Result<u32>;

    /// Appends an id's state, and says when it is due. `None` says that it holds nothing.
    fn write(&self, id: u32, out: &mut Vec<u8>) -> Result<Option<Dues>>;

    /// Gives ids whose states are empty what [`Paged::write`] wrote, and sets their timers.
    fn load(&mut self, ids: &[u32], values: &mut [&[u8]]) -> Result<()>;

    /// These ids are about to be written. They lie far apart, so reading them in one loop overlaps the cache misses.
    fn prefetch(&self, _ids: &[u32]) {}

    /// Any of the keys in memory may be about to get a record in the table.
    fn will_write(&mut self) {}

    /// Memory is about to be emptied: moves the entries of large keys to the [overflow](Pager::overflow).
    fn detach(&mut self) -> Result<()> {
        Ok(())
    }

    /// Forgets all keys and timers, and frees their memory.
    fn clear(&mut self) -> Result<()>;

    /// The memory held. Asked for each batch, so it must be cheap.
    fn bytes(&self) -> usize;

    /// Ends the start. `import` adds the entries of one key group from a checkpoint of format 1.
    fn restore(&mut self, mut import: impl FnMut(&mut Self, &Block) -> Result<()>) -> Result<()>
    where
        Self: Sized,
    {
        for block in std::mem::take(&mut self.pager().blocks) {
            import(self, &block.read()?)?;
            self.as_cache().adopt_all()?;
        }
        self.as_cache().load_what_fits()
    }

    /// Comes before any use of these ids, which the owner has found or added. They count as changed if it `changes` them.
    #[inline]
    fn fetch(&mut self, ids: &[u32], changes: bool) -> Result<()>
    where
        Self: Sized,
    {
        if self.pager().is_tracking { self.as_cache().fetch_tracked(ids, changes) } else { Ok(()) }
    }

    /// [`Paged::fetch`], for one id that is about to be changed.
    #[inline]
    fn fetch_one(&mut self, id: usize) -> Result<()>
    where
        Self: Sized,
    {
        let pager = self.pager();
        if !pager.is_tracking {
            return Ok(());
        }
        match pager.flags.get_mut(id).filter(|flags| **flags & PRESENT != 0) {
            Some(flags) => *flags |= CHANGED,
            None => self.as_cache().fetch_tracked(&[id as u32], true)?,
        }
        Ok(())
    }

    /// Has `fire` do what is due by `time`, in steps that each bring the earliest keys into memory. After a step for some
    /// time, no key in memory may be due by that time.
    #[inline]
    fn advance(
        &mut self,
        kind: DueKind,
        time: i64,
        mut fire: impl FnMut(&mut Self, i64) -> Result<()>,
    ) -> Result<()>
    where
        Self: Sized,
    {
        let mut has_loaded = false;
        while self.pager().next_due(kind).is_some_and(|due| due <= time) {
            let reached = self.as_cache().load_due(kind, time)?;
            fire(self, reached)?;
            self.as_cache().balance()?;
            has_loaded = true;
        }
        fire(self, time)?;
        if has_loaded { self.as_cache().reclaim() } else { Ok(()) }
    }

    /// Calls `visit` with a part of the keys in memory at a time, each key in one part.
    fn visit_all(&mut self, mut visit: impl FnMut(&mut Self) -> Result<()>) -> Result<()>
    where
        Self: Sized,
    {
        if self.pager().is_resident {
            return visit(self);
        }
        self.as_cache().evict()?;
        let mut scan = self.pager().table.store().scan(Position::ALL)?;
        while self.as_cache().load_some(&mut scan, false)? {
            visit(self)?;
            self.as_cache().evict()?;
        }
        Ok(())
    }

    /// For the work that is the same for every cache, and so is compiled once.
    #[inline]
    fn as_cache(&mut self) -> &mut dyn Paged
    where
        Self: Sized,
    {
        self
    }
}

/// Records that were copied out of the table.
#[derive(Default)]
struct Loaded {
    bytes: Vec<u8>,
    /// Where each one's key starts, and where its value starts and ends.
    spans: Vec<[usize; 3]>,
}

impl Loaded {
    fn push(&mut self, key: &[u8], value: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
        self.spans.push([start, start + key.len(), self.bytes.len()]);
    }

    fn key(&self, number: usize) -> &[u8] {
        &self.bytes[self.spans[number][0]..self.spans[number][1]]
    }

    fn value(&self, number: usize) -> &[u8] {
        &self.bytes[self.spans[number][1]..self.spans[number][2]]
    }
}

impl dyn Paged + '_ {
    /// Empties memory if the process is short of it, and says whether it did. No id may be held across the call.
    pub fn balance(&mut self) -> Result<bool> {
        let bytes = self.held_bytes();
        let pager = self.pager();
        if pager.account.must_spill(bytes) {
            return self.evict().map(|()| true);
        }
        if !pager.write_ahead.is_planned() {
            pager.stop_tracking_if_mostly_changed();
        } else if pager.is_resident && pager.is_tracking {
            self.write_ahead()?;
        }
        let pager = self.pager();
        if let Some((bytes, operator)) = pager.account.excess().zip(pager.unwarned.clone()) {
            pager.unwarned = None;
            log::warn(format_args!(
                "{operator}: the keys of one batch take {} MB, so its state goes past the memory limit",
                bytes >> 20
            ));
        }
        Ok(false)
    }

    /// Writes what has changed, and empties memory.
    pub fn evict(&mut self) -> Result<()> {
        self.detach()?;
        self.write_changes()?;
        self.clear()?;
        let pager = self.pager();
        pager.overflow.0.store().flush()?;
        pager.table.store().flush()?;
        pager.is_resident = pager.table.store().is_empty();
        (pager.flags, pager.is_tracking) = (Vec::new(), !pager.is_resident);
        self.settle_account();
        Ok(())
    }

    /// Writes what has changed, for a snapshot.
    pub fn store_changes(&mut self) -> Result<()> {
        let began = Instant::now();
        let (ids, is_whole) = self.write_changes()?;
        let is_small = self.bytes() <= self.pager().table.environment().small_bytes();
        let pager = self.pager();
        if is_whole {
            pager.table.note_keys(ids.len());
            (pager.flags, pager.is_tracking) = (Vec::new(), !is_small);
        } else if pager.is_resident {
            pager.table.note_keys(pager.ids_with(PRESENT).count());
        }
        // Writing a small state whole costs less than noting its changes.
        if !(is_whole && is_small) {
            pager.note_written(&ids);
        }
        pager.write_ahead.note_snapshot(began, Instant::now());
        Ok(())
    }

    /// Forgets all keys, on disk too.
    pub fn discard_all(&mut self) -> Result<()> {
        self.clear()?;
        let pager = self.pager();
        pager.table.store().clear();
        pager.overflow.0.store().clear();
        (pager.flags, pager.is_tracking, pager.is_resident) = (Vec::new(), false, true);
        self.settle_account();
        Ok(())
    }

    /// Brings every key into memory, whatever that takes.
    pub fn load_all(&mut self) -> Result<()> {
        if !self.pager().is_resident {
            let mut scan = self.pager().table.store().scan(Position::ALL)?;
            while self.load_some(&mut scan, false)? {}
            self.pager().is_resident = true;
        }
        Ok(())
    }

    /// Brings the next keys of a scan of the table into memory, and says whether there were any.
    pub fn load_some(&mut self, scan: &mut Scan, changes: bool) -> Result<bool> {
        let (mut loaded, most) = (Loaded::default(), self.pager().table.environment().chunk_bytes());
        while loaded.spans.len() < LOADED_KEYS
            && loaded.bytes.len() < most
            && let Some(record) = scan.next_record()?
        {
            loaded.push(record.key, record.value);
        }
        self.load_keys(&loaded, changes).map(|()| !loaded.spans.is_empty())
    }

    /// The owner has added keys that are not in the table without fetching them.
    pub fn adopt_all(&mut self) -> Result<()> {
        if self.pager().is_tracking {
            for id in self.ids() {
                self.pager().admit(id, CHANGED);
            }
        }
        self.balance().map(drop)
    }

    /// Frees the disk of what was removed.
    pub fn reclaim(&mut self) -> Result<()> {
        let pager = self.pager();
        pager.overflow.0.store().reclaim()?;
        pager.table.store().reclaim()?;
        pager.is_resident |= pager.table.store().is_empty();
        Ok(())
    }

    fn held_bytes(&mut self) -> usize {
        self.bytes() + self.pager().flags.capacity()
    }

    fn settle_account(&mut self) {
        let bytes = self.held_bytes();
        self.pager().account.reset(bytes);
    }

    fn fetch_tracked(&mut self, ids: &[u32], changes: bool) -> Result<()> {
        let (pager, flags) = (self.pager(), if changes { CHANGED } else { 0 });
        let mut missing = Vec::new();
        missing.extend(ids.iter().copied().filter(|&id| pager.admit(id, flags) && !pager.is_resident));
        if missing.is_empty() {
            return Ok(());
        }
        let (mut keys, mut starts, mut wanted) = (Vec::new(), vec![0], Vec::with_capacity(missing.len()));
        for (&id, tag) in missing.iter().zip(0..) {
            wanted.push(Lookup { position: self.key(id, &mut keys)?, tag });
            starts.push(keys.len());
        }
        let (pager, mut loaded, mut found) = (self.pager(), Loaded::default(), Vec::new());
        let key_of = |tag: u32| &keys[starts[tag as usize]..starts[tag as usize + 1]];
        pager.table.store().get_many(&mut wanted, key_of, |tag, record| {
            found.push(missing[tag as usize]);
            loaded.push(&[], record.value);
        })?;
        if found.is_empty() {
            return Ok(());
        }
        found.iter().for_each(|&id| pager.flags[id as usize] |= STORED);
        pager.account.note_load(loaded.bytes.len());
        self.load(&found, &mut Vec::from_iter((0..found.len()).map(|number| loaded.value(number))))
    }

    /// Returns the time before which all that is due is in memory.
    fn load_due(&mut self, kind: DueKind, time: i64) -> Result<i64> {
        let mut loaded = Loaded::default();
        let take = |record: Record<'_>| loaded.push(record.key, record.value);
        self.pager().table.store().take_due(kind, time, LOADED_KEYS, take)?;
        // The table will not name them again unless they are written again.
        self.load_keys(&loaded, true)?;
        Ok(self.pager().next_due(kind).map_or(time, |next| next.min(time)))
    }

    /// What memory has of a key is newer than the table's.
    fn load_keys(&mut self, loaded: &Loaded, changes: bool) -> Result<()> {
        let (mut ids, mut values) = (Vec::new(), Vec::new());
        for number in 0..loaded.spans.len() {
            let id = self.insert_key(loaded.key(number))?;
            if self.pager().admit(id, if changes { STORED | CHANGED } else { STORED }) {
                ids.push(id);
                values.push(loaded.value(number));
            }
        }
        self.pager().account.note_load(values.iter().map(|value| value.len()).sum());
        self.load(&ids, &mut values)
    }

    /// State that fits is as fast after a restore as before. One whose due times are outdated is all written again.
    fn load_what_fits(&mut self) -> Result<()> {
        let Pager { table, is_retimed, is_resident, .. } = self.pager();
        let is_retimed = std::mem::take(is_retimed);
        if *is_resident
            || !is_retimed && 2 * table.store().bytes() > table.environment().memory_limit() as u64
        {
            return Ok(());
        }
        let (mut scan, mut has_all) = (table.store().scan(Position::ALL)?, true);
        while self.load_some(&mut scan, is_retimed)? {
            let bytes = self.held_bytes();
            if !self.pager().account.has_room(bytes) {
                if !is_retimed {
                    return Ok(());
                }
                has_all = false;
                self.evict()?;
            }
        }
        self.pager().is_resident |= has_all;
        Ok(())
    }

    /// Writes a slice of the changed keys, if the next snapshot is near.
    fn write_ahead(&mut self) -> Result<()> {
        let began = Instant::now();
        let Some(slice) = self.pager().write_ahead.slice(began) else { return Ok(()) };
        let (table, mut ids) = (self.pager().table.clone(), Vec::new());
        self.will_write();
        table.store().reserve_buffer();
        loop {
            let ends_pass = self.pager().next_changed(&mut ids, PREFETCHED_KEYS);
            self.write_ids(&ids, &mut table.store(), true)?;
            self.pager().note_written(&ids);
            let now = Instant::now();
            if ends_pass || now - began >= slice {
                self.pager().write_ahead.note_slice(began, now, ends_pass);
                return Ok(());
            }
        }
    }

    /// A key that holds nothing is deleted if the table `may_have` it.
    fn write_ids(&self, ids: &[u32], store: &mut Store, may_have: bool) -> Result<()> {
        let (mut key, mut value) = (Vec::new(), Vec::new());
        for ids in ids.chunks(PREFETCHED_KEYS) {
            self.prefetch(ids);
            for &id in ids {
                key.clear();
                value.clear();
                let position = self.key(id, &mut key)?;
                match self.write(id, &mut value)? {
                    Some(dues) => store.put(position, &key, &value, dues)?,
                    None if may_have => store.delete(position, &key),
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// Returns the ids that were written, and whether they are all that the table now holds.
    fn write_changes(&mut self) -> Result<(Vec<u32>, bool)> {
        self.will_write();
        let pager = self.pager();
        let (table, mut ids) = (pager.table.clone(), Vec::from_iter(pager.ids_with(CHANGED)));
        let (present, is_tracking) = (pager.ids_with(PRESENT).count(), pager.is_tracking);
        // Starting the table afresh costs less than merging so many changes into it.
        let is_whole = pager.is_resident && (!is_tracking || 2 * ids.len() > present);
        debug_assert!(!is_tracking || present == self.ids().len(), "a key was used without being fetched");
        let (mut store, mut bytes) = (table.store(), self.bytes());
        if is_whole {
            store.clear();
            ids = self.ids();
        } else {
            bytes = bytes / present.max(1) * ids.len();
        }
        // The more pieces there are, the further apart in memory the keys of one lie. Two are held at a time.
        let (chunk_bytes, spare) = (table.environment().chunk_bytes(), self.pager().account.spare_bytes());
        let piece_bytes = (bytes / 10).min(spare / 4).max(chunk_bytes);
        store.set_piece_bytes(piece_bytes);
        for (number, piece) in self.in_pieces(&ids, bytes / piece_bytes + 1)?.iter().enumerate() {
            if number > 0 {
                store.seal()?;
            }
            self.write_ids(piece, &mut store, !is_whole)?;
        }
        store.set_piece_bytes(chunk_bytes);
        Ok((ids, is_whole))
    }

    /// Cuts ids into ascending ranges of their positions, so that each can be sorted alone and all make one run.
    fn in_pieces(&self, ids: &[u32], count: usize) -> Result<Vec<Vec<u32>>> {
        const SAMPLES: usize = 32;
        if count == 1 {
            return Ok(vec![ids.to_vec()]);
        }
        let mut key = Vec::new();
        let mut position = |id: u32| {
            key.clear();
            self.key(id, &mut key)
        };
        let samples = ids.iter().step_by((ids.len() / count / SAMPLES).max(1)).map(|&id| position(id));
        let mut samples = samples.collect::<Result<Vec<_>>>()?;
        samples.sort_unstable();
        let bounds = Vec::from_iter(samples.iter().copied().step_by((samples.len() / count).max(1)).skip(1));
        let mut pieces = vec![Vec::new(); bounds.len() + 1];
        for &id in ids {
            let position = position(id)?;
            pieces[bounds.partition_point(|bound| *bound <= position)].push(id);
        }
        Ok(pieces)
    }
}
