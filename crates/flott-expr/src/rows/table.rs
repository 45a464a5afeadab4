//! A table from encoded keys to dense ids, which index the columns of an operator's state.
//!
//! A [`HashIndex`] leads from a key's hash to its id, which is the position of its 24-byte slot. A key of up to 23
//! bytes lies in the slot, and is hashed and compared as three words. A longer one lies in an arena, which is compacted
//! when over half of it is garbage. An id holds until its key is removed, and then goes to a later key.
//!
//! A look-up usually reads one bucket and one slot. From 16,384 short keys on, a batch's are prefetched 64 at a time. A short
//! key costs 40 to 56 bytes, and removing keys shrinks only the arena. The hash is seeded at random, and has no part in
//! key groups. Neither it nor the ids reach a checkpoint, whose entries hold the keys' bytes.

use std::hash::{BuildHasher, Hasher};

use flott_runtime::HashIndex;
use foldhash::quality::RandomState;

use super::{PADDING, Rows};

/// The longest key that is kept in its slot: two `BIGINT`s and an `INT`, or a string of 22 bytes.
const INLINE: usize = PADDING - 1;

/// How many keys are best fetched at once.
pub(crate) const PREFETCHED_KEYS: usize = 64;

/// A smaller table is in the cache anyway.
const MIN_KEYS_TO_PREFETCH: usize = 1 << 14;

/// A slot's last byte, when the key is in the arena.
const SPILLED: u8 = 0xfe;

/// A slot's last byte, when it holds no key.
const VACANT: u8 = 0xff;

/// For each length, the bits of a slot that hold a key of that length.
const MASKS: [[u64; 3]; INLINE + 1] = {
    let mut masks = [[0; 3]; INLINE + 1];
    let mut length = 1;
    while length <= INLINE {
        masks[length] = masks[length - 1];
        masks[length][(length - 1) / 8] |= 0xff << ((length - 1) % 8 * 8);
        length += 1;
    }
    masks
};

/// A short key, zero-padded, with its length in the last byte; or a long key's start and length.
///
/// It is written and compared word by word, since a read that spans two recent writes has to wait for both.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(crate) struct KeySlot([[u8; 8]; 3]);

impl KeySlot {
    #[inline(always)]
    fn words(&self) -> [u64; 3] {
        let [a, b, c] = self.0;
        [u64::from_le_bytes(a), u64::from_le_bytes(b), u64::from_le_bytes(c)]
    }

    #[inline(always)]
    fn of_words([a, b, c]: [u64; 3]) -> Self {
        Self([a.to_le_bytes(), b.to_le_bytes(), c.to_le_bytes()])
    }

    #[inline(always)]
    fn equals(&self, other: &Self) -> bool {
        let ([a, b, c], [x, y, z]) = (self.words(), other.words());
        (a ^ x) | (b ^ y) | (c ^ z) == 0
    }

    /// The slot for the first `length` of `bytes`.
    #[inline(always)]
    fn inline(bytes: &[u8; PADDING], length: usize) -> Self {
        let words = bytes.as_chunks::<8>().0;
        let word = |at: usize| u64::from_le_bytes(words[at]) & MASKS[length][at];
        Self::of_words([word(0), word(1), word(2) | (length as u64) << 56])
    }

    fn marked(start: usize, length: usize, mark: u8) -> Self {
        Self::of_words([start as u64, length as u64, u64::from(mark) << 56])
    }

    #[inline]
    fn mark(&self) -> u8 {
        (self.words()[2] >> 56) as u8
    }

    #[inline]
    fn key<'a>(&'a self, arena: &'a [u8]) -> &'a [u8] {
        match self.mark() {
            SPILLED | VACANT => {
                let [start, length, _] = self.words();
                &arena[start as usize..][..length as usize]
            }
            length => &self.0.as_flattened()[..usize::from(length)],
        }
    }
}

/// A key in the form in which it is compared with slots.
#[derive(Clone, Copy)]
pub(crate) enum Probe<'a> {
    Short(KeySlot),
    Long(&'a [u8]),
}

impl<'a> Probe<'a> {
    #[inline]
    pub(crate) fn of(key: &'a [u8]) -> Self {
        if key.len() > INLINE {
            return Self::Long(key);
        }
        let (whole, rest) = key.as_chunks::<8>();
        let last = match key.last_chunk() {
            Some(&last) => u64::from_le_bytes(last).unbounded_shr(64 - 8 * rest.len() as u32),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let [a, b, c] = match *whole {
            [] => [last, 0, 0],
            [a] => [u64::from_le_bytes(a), last, 0],
            [a, b, ..] => [u64::from_le_bytes(a), u64::from_le_bytes(b), last],
        };
        Self::Short(KeySlot::of_words([a, b, c | (key.len() as u64) << 56]))
    }

    #[inline(always)]
    pub(crate) fn at(rows: &'a Rows, row: usize) -> Self {
        let (start, end) = (rows.offsets[row], rows.offsets[row + 1]);
        match rows.bytes[start..].first_chunk() {
            Some(bytes) if end - start <= INLINE => Self::Short(KeySlot::inline(bytes, end - start)),
            _ => Self::Long(&rows.bytes[start..end]),
        }
    }

    /// The key that is the little-endian `prefix` and then this one, if that is short.
    #[inline(always)]
    pub(crate) fn prefixed(self, prefix: u32) -> Option<Self> {
        let Self::Short(slot) = self else { return None };
        let ([a, b, c], length) = (slot.words(), usize::from(slot.mark()) + size_of::<u32>());
        let words =
            [u64::from(prefix) | a << 32, a >> 32 | b << 32, b >> 32 | c << 32 | (length as u64) << 56];
        (length <= INLINE).then_some(Self::Short(KeySlot::of_words(words)))
    }

    #[inline]
    fn stored(slot: &'a KeySlot, arena: &'a [u8]) -> Self {
        if slot.mark() == SPILLED { Self::Long(slot.key(arena)) } else { Self::Short(*slot) }
    }

    #[inline(always)]
    fn hash(self, state: &RandomState) -> u64 {
        let mut hasher = state.build_hasher();
        match self {
            Self::Short(slot) => slot.words().into_iter().for_each(|word| hasher.write_u64(word)),
            Self::Long(key) => hasher.write(key),
        }
        hasher.finish()
    }

    #[inline(always)]
    fn matches(self, slot: &KeySlot, arena: &[u8]) -> bool {
        match self {
            Self::Short(short) => short.equals(slot),
            Self::Long(key) => slot.mark() == SPILLED && long_keys_are_equal(slot.key(arena), key),
        }
    }
}

/// Most long keys are short enough that a call of `memcmp` would cost more than the comparison.
#[inline(always)]
fn long_keys_are_equal(a: &[u8], b: &[u8]) -> bool {
    if a.len() > 2 * PADDING {
        return a == b;
    }
    a.len() == b.len()
        && a.first_chunk::<PADDING>() == b.first_chunk()
        && a.last_chunk::<PADDING>() == b.last_chunk()
}

/// Gives each distinct key an id below [`KeyTable::id_limit`]. The ids of removed keys are used again.
#[derive(Default)]
pub struct KeyTable {
    index: HashIndex,
    slots: Vec<KeySlot>,
    vacant: Vec<u32>,
    arena: Vec<u8>,
    /// The bytes of the arena that belong to removed keys.
    garbage: usize,
    hasher: RandomState,
    scratch: Vec<u8>,
}

impl KeyTable {
    /// The number of keys.
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    /// Whether it holds no key.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One more than the greatest id ever given: the length that a column indexed by id needs.
    #[inline]
    pub fn id_limit(&self) -> usize {
        self.slots.len()
    }

    /// Replaces `ids` by the id of each of `keys`, adding those that are new.
    pub fn intern(&mut self, keys: &Rows, ids: &mut Vec<u32>) {
        ids.clear();
        self.intern_rows(keys, 0..keys.len(), |_, id, _| ids.push(id));
    }

    /// Adds those of these rows of `keys` that are new, and gives `found` each row, its id and whether it is new.
    #[inline]
    pub fn intern_rows(
        &mut self,
        keys: &Rows,
        mut rows: impl Iterator<Item = usize>,
        mut found: impl FnMut(usize, u32, bool),
    ) {
        let (mut some, mut hashes) = ([0; PREFETCHED_KEYS], [0; PREFETCHED_KEYS]);
        loop {
            let mut count = 0;
            for row in rows.by_ref().take(PREFETCHED_KEYS) {
                (some[count], hashes[count]) = (row, Probe::at(keys, row).hash(&self.hasher));
                count += 1;
            }
            self.prefetch_hashed(&hashes[..count], |_| ());
            for (&row, &hash) in some.iter().zip(&hashes[..count]) {
                let (id, is_new) = self.insert_hashed(Probe::at(keys, row), hash);
                found(row, id, is_new);
            }
            if count < PREFETCHED_KEYS {
                return;
            }
        }
    }

    /// Fetches up to [`PREFETCHED_KEYS`] keys into the cache side by side, where looking for each would wait for
    /// each. `also` gets their likely ids, to fetch what those index.
    #[inline]
    pub(crate) fn prefetch<'a>(&self, keys: impl Iterator<Item = Probe<'a>>, also: impl Fn(usize)) {
        if self.is_small() {
            return;
        }
        let (mut hashes, mut count) = ([0; PREFETCHED_KEYS], 0);
        for (hash, key) in hashes.iter_mut().zip(keys) {
            *hash = key.hash(&self.hasher);
            count += 1;
        }
        self.prefetch_hashed(&hashes[..count], also);
    }

    #[inline]
    fn is_small(&self) -> bool {
        self.len() + self.arena.len() / 16 < MIN_KEYS_TO_PREFETCH
    }

    #[inline]
    fn prefetch_hashed(&self, hashes: &[u64], also: impl Fn(usize)) {
        if self.is_small() {
            return;
        }
        self.index.prefetch(hashes, &self.slots, also);
        for &hash in if self.arena.is_empty() { &[] } else { hashes } {
            // For a short key this is any address, which does no harm.
            let start = self.slots.get(self.index.guess(hash)).map_or(0, |slot| slot.words()[0]);
            flott_runtime::prefetch(self.arena.as_ptr().wrapping_add((start as usize).min(self.arena.len())));
        }
    }

    /// Fetches the slot of this id into the cache.
    #[inline]
    pub(crate) fn prefetch_key(&self, id: u32) {
        flott_runtime::prefetch(self.slots.as_ptr().wrapping_add(id as usize));
    }

    /// The id of the key that is the little-endian `prefix` and then `key`, and whether it is new.
    #[inline(always)]
    pub(crate) fn insert_prefixed(&mut self, prefix: u32, key: Probe<'_>) -> (u32, bool) {
        if let Some(short) = key.prefixed(prefix) {
            return self.insert_probe(short);
        }
        self.insert_long_prefixed(prefix, key)
    }

    fn insert_long_prefixed(&mut self, prefix: u32, key: Probe<'_>) -> (u32, bool) {
        let mut whole = std::mem::take(&mut self.scratch);
        whole.clear();
        whole.extend_from_slice(&prefix.to_le_bytes());
        whole.extend_from_slice(match &key {
            Probe::Short(slot) => slot.key(&[]),
            Probe::Long(key) => key,
        });
        let found = self.insert(&whole);
        self.scratch = whole;
        found
    }

    /// The id of a key, and whether it is new.
    #[inline]
    pub fn insert(&mut self, key: &[u8]) -> (u32, bool) {
        self.insert_probe(Probe::of(key))
    }

    /// The id of a key, if it is there.
    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        let probe = Probe::of(key);
        self.find_hashed(probe, probe.hash(&self.hasher))
    }

    /// The bytes of the key with this id.
    #[inline]
    pub fn key(&self, id: u32) -> &[u8] {
        self.slots[id as usize].key(&self.arena)
    }

    /// The ids in use, ascending.
    #[inline]
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.slots).filter(|(_, slot)| slot.mark() != VACANT).map(|(id, _)| id)
    }

    /// Forgets the key with this id, if it is in use.
    pub fn remove(&mut self, id: u32) {
        let slot = self.slots[id as usize];
        let hash = Probe::stored(&slot, &self.arena).hash(&self.hasher);
        if !self.index.remove(hash, id as usize) {
            return;
        }
        self.slots[id as usize] = KeySlot::marked(0, 0, VACANT);
        self.vacant.push(id);
        if slot.mark() == SPILLED {
            self.garbage += slot.key(&self.arena).len();
            if self.garbage > self.arena.len() / 2 + self.slots.len() {
                self.compact();
            }
        }
    }

    /// Forgets every key, and gives ids from zero again.
    pub fn clear(&mut self) {
        self.index.clear();
        self.slots.clear();
        self.vacant.clear();
        self.arena.clear();
        self.garbage = 0;
    }

    /// The bytes of memory held.
    #[inline]
    pub fn size(&self) -> usize {
        self.index.bytes()
            + self.slots.capacity() * size_of::<KeySlot>()
            + self.vacant.capacity() * size_of::<u32>()
            + self.arena.capacity()
    }

    #[inline(always)]
    fn find_hashed(&self, probe: Probe<'_>, hash: u64) -> Option<u32> {
        self.index
            .find(
                hash,
                #[inline(always)]
                |id| probe.matches(&self.slots[id], &self.arena),
            )
            .map(|id| id as u32)
    }

    #[inline(always)]
    fn insert_probe(&mut self, probe: Probe<'_>) -> (u32, bool) {
        self.insert_hashed(probe, probe.hash(&self.hasher))
    }

    #[inline(always)]
    fn insert_hashed(&mut self, probe: Probe<'_>, hash: u64) -> (u32, bool) {
        if let Some(id) = self.find_hashed(probe, hash) {
            return (id, false);
        }
        let Self { index, slots, vacant, arena, .. } = self;
        let slot = match probe {
            Probe::Short(slot) => slot,
            Probe::Long(key) => {
                arena.extend_from_slice(key);
                KeySlot::marked(arena.len() - key.len(), key.len(), SPILLED)
            }
        };
        let id = vacant.pop().unwrap_or(slots.len() as u32);
        match slots.get_mut(id as usize) {
            Some(reused) => *reused = slot,
            None => slots.push(slot),
        }
        index.insert(hash, id as usize);
        (id, true)
    }

    fn compact(&mut self) {
        let mut arena = Vec::with_capacity(self.arena.len() - self.garbage);
        for slot in self.slots.iter_mut().filter(|slot| slot.mark() == SPILLED) {
            let start = arena.len();
            arena.extend_from_slice(slot.key(&self.arena));
            *slot = KeySlot::marked(start, arena.len() - start, SPILLED);
        }
        self.arena = arena;
        self.garbage = 0;
    }
}
