//! The memory that state may hold in one process, and who gives some up when it is spent.
//!
//! Indexes, filters and write buffers hold a [`Reservation`]. Each operator's cache has a [`CacheAccount`], and reports
//! its size between batches. When the sum nears the limit, the largest cache is emptied as a whole. That frees its
//! memory for certain, and a key in use is read back only once for each time that the cache fills.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::task::Waker;

use crate::lock;

/// A batch that reads this much back has keys that are too large to read for every batch.
const HEAVY_LOAD: usize = 1 << 20;

/// Memory belongs to the process, so its jobs that have the same limit share it.
static BUDGETS: Mutex<Vec<Weak<Budget>>> = Mutex::new(Vec::new());

/// What may have only a share of the memory.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Filters,
    Segments,
}

pub(crate) struct Budget {
    pub(crate) limit: usize,
    held: AtomicUsize,
    /// What is held of each [`Part`].
    parts: [AtomicUsize; 2],
    caches: Mutex<Vec<Arc<CacheShare>>>,
}

/// The memory of the machine, or of the container if that has less.
pub fn machine_memory() -> u64 {
    static MEMORY: LazyLock<u64> = LazyLock::new(|| memory_under(Path::new("/")));
    *MEMORY
}

fn memory_under(root: &Path) -> u64 {
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap_or_default();
    let number_in = |path: &Path, word: usize| read(path).split_whitespace().nth(word)?.parse::<u64>().ok();
    let machine = number_in("proc/meminfo".as_ref(), 1).map(|kibibytes| kibibytes << 10);
    // A privileged container and a service of systemd see the whole tree, and each group above them may have a limit.
    let groups = read("proc/self/cgroup".as_ref());
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let limits =
        Path::new(own).ancestors().map(|group| Path::new("sys/fs/cgroup").join(group).join("memory.max"));
    let limits = limits.chain(["sys/fs/cgroup/memory/memory.limit_in_bytes".into()]);
    limits.filter_map(|path| number_in(&path, 0)).chain(machine).min().unwrap_or(8 << 30)
}

impl Budget {
    pub(crate) fn shared(limit: usize) -> Arc<Self> {
        let mut budgets = lock(&BUDGETS);
        budgets.retain(|budget| budget.strong_count() > 0);
        budgets.iter().filter_map(Weak::upgrade).find(|budget| budget.limit == limit).unwrap_or_else(|| {
            let (held, parts, caches) = Default::default();
            let budget = Arc::new(Self { limit, held, parts, caches });
            budgets.push(Arc::downgrade(&budget));
            budget
        })
    }

    pub(crate) fn reserve(self: &Arc<Self>, bytes: usize) -> Reservation {
        self.held.fetch_add(bytes, Relaxed);
        Reservation { budget: Arc::clone(self), bytes, part: None }
    }

    /// A filter only saves reads, so large ones are done without once they have three eighths of the memory.
    pub(crate) fn reserve_filter(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let held = self.parts[Part::Filters as usize].load(Relaxed);
        (bytes < 16 << 10 || held + bytes <= self.limit / 8 * 3)
            .then(|| self.reserve_part(Part::Filters, bytes))
    }

    /// Small segments need no file until together they have a sixteenth of the memory.
    pub(crate) fn has_room_for_segment(&self, bytes: usize) -> bool {
        self.parts[Part::Segments as usize].load(Relaxed) + bytes <= self.limit / 16
    }

    pub(crate) fn reserve_part(self: &Arc<Self>, part: Part, bytes: usize) -> Reservation {
        self.parts[part as usize].fetch_add(bytes, Relaxed);
        let mut reservation = self.reserve(bytes);
        reservation.part = Some(part);
        reservation
    }
}

/// Memory that is counted until this is dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
    part: Option<Part>,
}

impl Reservation {
    #[inline]
    pub(crate) fn resize(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.budget.held.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(part) = self.part {
            self.budget.parts[part as usize].fetch_sub(self.bytes, Relaxed);
        }
        self.resize(0);
    }
}

/// What other caches see of one.
struct CacheShare {
    spillable: AtomicUsize,
    is_asked: AtomicBool,
    waker: Waker,
}

/// One cache's part in the budget.
pub struct CacheAccount {
    held: Reservation,
    share: Arc<CacheShare>,
    /// The bytes read back since the last report.
    loaded: usize,
    /// The most that one batch has needed at once, since the cache was last emptied.
    working_set: usize,
    is_pinned: bool,
}

impl CacheAccount {
    pub(crate) fn new(budget: &Arc<Budget>, waker: Waker) -> Self {
        let share = Arc::new(CacheShare { spillable: 0.into(), is_asked: false.into(), waker });
        lock(&budget.caches).push(Arc::clone(&share));
        Self { held: budget.reserve(0), share, loaded: 0, working_set: 0, is_pinned: false }
    }

    /// The cache is counted, but can never be emptied.
    pub fn pin(&mut self) {
        self.is_pinned = true;
    }

    /// Bytes were read back from the store.
    pub fn note_load(&mut self, bytes: usize) {
        self.loaded += bytes;
    }

    /// The cache now holds `bytes`, after it was emptied or filled for a reason of its own.
    pub fn reset(&mut self, bytes: usize) {
        (self.loaded, self.working_set) = (0, 0);
        self.share.is_asked.store(false, Relaxed);
        self.report(bytes);
    }

    /// Reports the cache's size, and says whether it is to be emptied. Another that should be is woken.
    ///
    /// A cache is not emptied before it holds twice what one batch has read back, or each batch would read it all.
    pub fn must_spill(&mut self, bytes: usize) -> bool {
        if std::mem::take(&mut self.loaded) > HEAVY_LOAD {
            self.working_set = self.working_set.max(bytes.saturating_sub(self.held.bytes));
        }
        let own = self.report(bytes);
        let Budget { limit, held, caches, .. } = &*self.held.budget;
        let (held, was_asked) = (held.load(Relaxed), self.share.is_asked.swap(false, Relaxed));
        // The rest is for the buffers through which a cache is written.
        if own == 0 || held <= limit - limit / 8 {
            return false;
        }
        let caches = lock(caches);
        if own < limit / 4 / caches.len() {
            wake_largest(&caches, own.max(limit / 8 / caches.len()));
            return false;
        }
        was_asked || !wake_largest(&caches, own) || held > *limit
    }

    /// Reports the cache's size, and says whether it may be filled further ahead of need.
    pub fn has_room(&mut self, bytes: usize) -> bool {
        self.reset(bytes);
        self.held.budget.held.load(Relaxed) < self.held.budget.limit / 4 * 3
    }

    /// This cache's share of the memory that is free.
    pub fn spare_bytes(&self) -> usize {
        let (limit, held) = (self.held.budget.limit, self.held.budget.held.load(Relaxed).max(1));
        ((limit - limit / 8).saturating_sub(held) as f64 * self.held.bytes as f64 / held as f64) as usize
    }

    /// The memory that one batch needed, if that alone is past the limit.
    pub fn excess(&self) -> Option<usize> {
        Some(self.working_set).filter(|&bytes| bytes > self.held.budget.limit)
    }

    /// Returns how much emptying the cache would free.
    fn report(&mut self, bytes: usize) -> usize {
        let spillable = if bytes > 2 * self.working_set && !self.is_pinned { bytes } else { 0 };
        self.held.resize(bytes);
        self.share.spillable.store(spillable, Relaxed);
        spillable
    }
}

/// Asks the largest cache to empty itself, and says so, if it holds over twice `own`.
fn wake_largest(caches: &[Arc<CacheShare>], own: usize) -> bool {
    let largest = caches.iter().max_by_key(|cache| cache.spillable.load(Relaxed));
    let Some(largest) = largest.filter(|cache| cache.spillable.load(Relaxed) > 2 * own) else { return false };
    if !largest.is_asked.swap(true, Relaxed) {
        largest.waker.wake_by_ref();
    }
    true
}

impl Drop for CacheAccount {
    fn drop(&mut self) {
        lock(&self.held.budget.caches).retain(|cache| !Arc::ptr_eq(cache, &self.share));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_of_the_machine_and_of_each_enclosing_group_counts() {
        let root = tempfile::tempdir().unwrap();
        let steps = [
            ("proc/meminfo", "MemTotal: 9 kB", 9216),
            ("sys/fs/cgroup/memory.max", "8000", 8000),
            ("sys/fs/cgroup/pods/memory.max", "7000", 8000),
            ("proc/self/cgroup", "0::/pods/one\n", 7000),
            ("sys/fs/cgroup/pods/one/memory.max", "max", 7000),
        ];
        for (file, text, expected) in steps {
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap())
                .and_then(|()| std::fs::write(&file, text))
                .unwrap();
            assert_eq!(memory_under(root.path()), expected, "{file:?}");
        }
    }
}
