//! A hash table of positions in a list. Unlike the usual ones, it can fetch a bucket ahead of its use.
//!
//! The caller keeps the keys, hashes them and compares them. A bucket is a position and 32 bits of the hash, so a
//! search seldom asks about a key that is not the wanted one. The number of buckets is a power of two, and at most half
//! are in use, so every search ends at a vacant one. A removal moves later buckets up and leaves no tombstone.
//!
//! A search, an insert and a removal take expected constant time, but for the insert that doubles the table, which
//! moves all buckets at once. A growing table takes 16 to 32 bytes for each position, and removals do not shrink it. It
//! is never stored.

/// A position and the upper half of its key's hash. The hash alone gives its home, so growing reads no keys.
#[derive(Clone, Copy)]
struct Bucket {
    tag: u32,
    position: u32,
}

const VACANT: Bucket = Bucket { tag: 0, position: u32::MAX };

impl Bucket {
    #[inline]
    fn is_vacant(self) -> bool {
        self.position == VACANT.position
    }
}

/// Open addressing with linear probing, at most half full.
pub struct HashIndex {
    buckets: Vec<Bucket>,
    len: usize,
}

impl Default for HashIndex {
    fn default() -> Self {
        Self { buckets: vec![VACANT; 8], len: 0 }
    }
}

#[inline]
fn tag_of(hash: u64) -> u32 {
    (hash >> 32) as u32
}

impl HashIndex {
    /// The position with this hash for which `is_wanted` holds.
    #[inline(always)]
    pub fn find(&self, hash: u64, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        self.bucket_of(hash, is_wanted).map(|at| self.buckets[at].position as usize)
    }

    /// Adds a position that is not there yet.
    pub fn insert(&mut self, hash: u64, position: usize) {
        assert!(position < 1 << 31, "one instance of an operator holds at most 2^31 keys");
        if 2 * self.len == self.buckets.len() {
            let grown = vec![VACANT; 2 * self.buckets.len()];
            let old = std::mem::replace(&mut self.buckets, grown);
            old.into_iter().filter(|bucket| !bucket.is_vacant()).for_each(|bucket| self.place(bucket));
        }
        self.place(Bucket { tag: tag_of(hash), position: position as u32 });
        self.len += 1;
    }

    /// Forgets all positions. It keeps the memory, unless wiping that would cost more than its use did.
    pub fn clear(&mut self) {
        if self.len < self.buckets.len() / 64 {
            self.buckets = Self::default().buckets;
        }
        self.buckets.fill(VACANT);
        self.len = 0;
    }

    /// Tells whether the position was there.
    pub fn remove(&mut self, hash: u64, position: usize) -> bool {
        let Some(mut gap) = self.bucket_of(hash, |found| found == position) else { return false };
        let mask = self.buckets.len() - 1;
        let mut at = self.after(gap);
        // Those behind move up where they can, so that no search stops short at the gap.
        while !self.buckets[at].is_vacant() {
            let from_home = at.wrapping_sub(self.home(self.buckets[at].tag)) & mask;
            if from_home >= at.wrapping_sub(gap) & mask {
                self.buckets[gap] = self.buckets[at];
                gap = at;
            }
            at = self.after(at);
        }
        self.buckets[gap] = VACANT;
        self.len -= 1;
        true
    }

    /// Fetches the buckets of `hashes` into the cache, and then the start of the entry that each is likely to have.
    /// `also` gets those entries' positions, which are at most `entries.len()`, to fetch what else they index.
    #[inline]
    pub fn prefetch<T>(&self, hashes: &[u64], entries: &[T], also: impl Fn(usize)) {
        for &hash in hashes {
            prefetch(self.buckets.as_ptr().wrapping_add(self.home(tag_of(hash))));
        }
        for &hash in hashes {
            let position = self.guess(hash).min(entries.len());
            prefetch(entries.as_ptr().wrapping_add(position));
            also(position);
        }
    }

    /// Most likely the position with this hash, and otherwise any number. It takes no branch.
    #[inline]
    pub fn guess(&self, hash: u64) -> usize {
        let home = self.home(tag_of(hash));
        let (first, second) = (self.buckets[home], self.buckets[self.after(home)]);
        std::hint::select_unpredictable(first.tag == tag_of(hash), first.position, second.position) as usize
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        size_of_val(self.buckets.as_slice())
    }

    #[inline(always)]
    fn bucket_of(&self, hash: u64, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let mut at = self.home(tag_of(hash));
        loop {
            let bucket = self.buckets[at];
            if bucket.is_vacant() {
                return None;
            } else if bucket.tag == tag_of(hash) && is_wanted(bucket.position as usize) {
                return Some(at);
            }
            at = self.after(at);
        }
    }

    fn place(&mut self, bucket: Bucket) {
        let mut at = self.home(bucket.tag);
        while !self.buckets[at].is_vacant() {
            at = self.after(at);
        }
        self.buckets[at] = bucket;
    }

    #[inline]
    fn home(&self, tag: u32) -> usize {
        ((u64::from(tag) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, at: usize) -> usize {
        (at + 1) & (self.buckets.len() - 1)
    }
}

/// Asks the processor to bring `address` into its cache.
#[inline]
#[allow(unused_variables)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that cannot fault, whatever the address, and every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint that cannot fault, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_holds_what_a_set_holds() {
        for seed in 0..20 {
            let (mut random, mut index, mut model) =
                (fastrand::Rng::with_seed(seed), HashIndex::default(), BTreeSet::new());
            // Few hashes, some of them at the table's end, make long runs that wrap around.
            let hashes: Vec<_> = (0..60)
                .map(|_| [u64::MAX, 0, random.u64(..8) << 61, random.u64(..)][random.usize(..4)])
                .collect();
            for _ in 0..500 {
                let position = random.usize(..hashes.len());
                if random.bool() {
                    assert_eq!(index.remove(hashes[position], position), model.remove(&position));
                } else if model.insert(position) {
                    index.insert(hashes[position], position);
                }
                index.prefetch(&hashes, &hashes, |position| assert!(position <= hashes.len()));
                for (position, &hash) in hashes.iter().enumerate() {
                    assert_eq!(index.find(hash, |found| found == position), model.get(&position).copied());
                }
            }
        }
    }
}
