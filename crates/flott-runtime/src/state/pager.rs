//! What a cache knows of its table: which keys have changed, and whether any are only on disk.
//!
//! While all keys are in memory and no large checkpoint has been taken, it keeps nothing and costs a branch for each
//! batch. From then on it has a byte of flags for each id, until so many keys have changed that all will be written.

use std::sync::Arc;

use flott_state::{CacheAccount, DueKind, Position};
use serde::Serialize;

use super::overflow::OverflowTable;
use super::stored::StoredBlock;
use super::table::StateTable;
use super::write_ahead::WriteAhead;
use crate::{Result, codec, hash_bytes};

/// The id is in use, and has what the table holds of its key.
pub(super) const PRESENT: u8 = 1;
pub(super) const CHANGED: u8 = 2;
/// The table has a record of its key.
pub(super) const STORED: u8 = 4;

/// Stands between a [`Paged`](crate::Paged) cache and its table.
pub struct Pager {
    pub(super) table: StateTable,
    pub(super) overflow: OverflowTable,
    pub(super) account: CacheAccount,
    /// Empty unless it `is_tracking`.
    pub(super) flags: Vec<u8>,
    /// Otherwise every key counts as changed, and the table as outdated.
    pub(super) is_tracking: bool,
    pub(super) is_resident: bool,
    /// What a checkpoint of format 1 holds, until it has been restored.
    pub(super) blocks: Vec<StoredBlock>,
    /// Whether the table's due times were reckoned in another way.
    pub(super) is_retimed: bool,
    /// The operator's name, until the user has been warned of its large keys.
    pub(super) unwarned: Option<Arc<str>>,
    pub(super) write_ahead: WriteAhead,
    balances: u8,
}

impl Pager {
    pub(crate) fn new(
        operator: Arc<str>,
        (table, overflow): (StateTable, OverflowTable),
        account: CacheAccount,
        blocks: Vec<StoredBlock>,
        is_retimed: bool,
        write_ahead: WriteAhead,
    ) -> Self {
        let is_resident = table.store().is_empty();
        let (flags, is_tracking, unwarned) = (Vec::new(), !is_resident, Some(operator));
        Self {
            table,
            overflow,
            account,
            flags,
            is_tracking,
            is_resident,
            blocks,
            is_retimed,
            unwarned,
            write_ahead,
            balances: 0,
        }
    }

    /// The cache's table.
    pub fn table(&self) -> &StateTable {
        &self.table
    }

    /// Where the parts of large keys go.
    pub fn overflow(&self) -> &OverflowTable {
        &self.overflow
    }

    /// Whether every key is in memory.
    #[inline]
    pub fn is_resident(&self) -> bool {
        self.is_resident
    }

    /// Whether it must be told of each key that is used.
    #[inline]
    pub fn is_tracking(&self) -> bool {
        self.is_tracking
    }

    /// The owner has deleted from the table all keys that were not in memory.
    pub fn assume_resident(&mut self) {
        self.is_resident = true;
    }

    /// So many bytes were read back by the owner itself.
    pub fn note_load(&mut self, bytes: usize) {
        self.account.note_load(bytes);
    }

    /// The state of this id has changed, if the id is in use.
    #[inline]
    pub fn touch(&mut self, id: u32) {
        if let Some(flags) = self.flags.get_mut(id as usize) {
            *flags |= CHANGED;
        }
    }

    /// Whether this id's key is in the table too.
    #[inline]
    pub fn is_stored(&self, id: u32) -> bool {
        self.flags.get(id as usize).is_some_and(|flags| flags & STORED != 0)
    }

    /// An id is given up. Says whether its key is in the table, from which the owner must then remove it.
    #[inline]
    pub fn release(&mut self, id: u32) -> bool {
        self.flags.get_mut(id as usize).is_some_and(|flags| std::mem::take(flags) & STORED != 0)
    }

    /// [`Pager::release`] and the removal, for a key that was routed by the hash of its bytes.
    #[inline]
    pub fn remove(&mut self, id: u32, key: &[u8]) {
        if self.release(id) {
            self.table.store().delete(Position::of_key(hash_bytes(key)), key);
        }
    }

    /// [`Pager::remove`], for a key that is a serde value.
    #[inline]
    pub fn remove_encoded<K: Serialize>(&mut self, id: usize, key: &K) -> Result<()> {
        if !self.release(id as u32) {
            return Ok(());
        }
        codec::with_encoded(key, |key| self.table.store().delete(Position::of_key(hash_bytes(key)), key))
    }

    /// A key has moved to an id that was given up.
    pub fn moved(&mut self, from: u32, to: u32) {
        if (from as usize) < self.flags.len() {
            self.flags.swap(from as usize, to as usize);
        }
    }

    /// No key that is only on disk is due before this.
    #[inline]
    pub fn next_due(&self, kind: DueKind) -> Option<i64> {
        if self.is_resident { None } else { self.table.store().next_due(kind) }
    }

    /// Sets `flags` for an id, and says whether it is new.
    #[inline]
    pub(super) fn admit(&mut self, id: u32, flags: u8) -> bool {
        if id as usize >= self.flags.len() {
            self.flags.resize((id as usize + 1).next_multiple_of(1024), 0);
        }
        let own = &mut self.flags[id as usize];
        let is_new = *own & PRESENT == 0;
        *own = PRESENT | flags | if is_new { 0 } else { *own };
        is_new
    }

    /// Stops noting changes once the next snapshot is sure to write every key: each note is a cache miss.
    pub(super) fn stop_tracking_if_mostly_changed(&mut self) {
        const SAMPLES: u64 = 256;
        self.balances = self.balances.wrapping_add(1);
        if !self.is_resident || self.flags.is_empty() || !self.balances.is_multiple_of(16) {
            return;
        }
        // Steps of the golden ratio spread evenly, and follow no pattern of the ids.
        let sample =
            |n: u64| (u128::from(n.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * self.flags.len() as u128) >> 64;
        let in_use =
            (0..SAMPLES).map(|n| self.flags[sample(n) as usize]).filter(|flags| flags & PRESENT != 0);
        let (present, changed) = in_use.fold((0, 0), |(present, changed), flags| {
            (present + 1, changed + u64::from(flags & CHANGED != 0))
        });
        if present >= SAMPLES / 4 && 3 * changed > 2 * present {
            (self.flags, self.is_tracking) = (Vec::new(), false);
        }
    }

    /// The next changed ids of a pass that writes ahead, and whether they end it. It looks at a bounded number of ids.
    pub(super) fn next_changed(&mut self, ids: &mut Vec<u32>, enough: usize) -> bool {
        const STEP: usize = 64;
        ids.clear();
        let next = &mut self.write_ahead.next_id;
        for flags in self.flags.get(*next..).unwrap_or_default().chunks(STEP).take(256) {
            if flags.iter().fold(0, |all, own| all | own) & CHANGED != 0 {
                let changed =
                    (*next as u32..).zip(flags).filter(|(_, own)| !**own & (PRESENT | CHANGED) == 0);
                ids.extend(changed.map(|(id, _)| id));
            }
            *next += flags.len();
            if ids.len() >= enough {
                break;
            }
        }
        *next >= self.flags.len()
    }

    /// The table now has what these ids hold.
    pub(super) fn note_written(&mut self, ids: &[u32]) {
        for &id in ids {
            self.admit(id, STORED);
            self.flags[id as usize] &= !CHANGED;
        }
    }

    /// The ids in use that have all of these flags.
    pub(super) fn ids_with(&self, flags: u8) -> impl Iterator<Item = u32> {
        let flags = flags | PRESENT;
        (0..).zip(&self.flags).filter(move |(_, own)| *own & flags == flags).map(|(id, _)| id)
    }
}
