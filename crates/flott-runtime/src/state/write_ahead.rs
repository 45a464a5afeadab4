//! When a cache writes its changed keys before the barrier, so that the barrier finds few of them left.
//!
//! A snapshot stops its worker for as long as the changed keys take to write. A worker with time to spare writes them
//! in short slices between batches instead, in passes over all ids, each of which finds less than the one before. Keys
//! that change meanwhile are written twice, so the passes begin only shortly before the checkpoint is due, and a worker
//! that is fully busy makes none. What a snapshot holds does not depend on any of this.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A snapshot that pauses for less is left alone.
const SHORT_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_SLICE: Duration = Duration::from_micros(500);
/// A slice takes one part of the time since the last, and leaves so many to the input.
const RESTS: u32 = 3;
/// The passes begin this many times the last pause before the checkpoint, which is time for all of them.
const LEAD: u32 = 2 * (RESTS + 1);
/// Each pass looks at every id's flags.
const BETWEEN_PASSES: Duration = Duration::from_millis(10);

/// Whether a worker has lately had time to spare. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct SpareTime(Arc<AtomicBool>);

impl SpareTime {
    pub(crate) fn set(&self, has_some: bool) {
        self.0.store(has_some, Relaxed);
    }
}

/// One cache's schedule.
pub(crate) struct WriteAhead {
    /// `None` if no periodic checkpoint holds the cache.
    interval: Option<Duration>,
    spare_time: SpareTime,
    last_snapshot: Instant,
    /// How long the last snapshot would have paused without the passes.
    pause: Duration,
    /// The time that the slices since then have taken.
    spent: Duration,
    /// What the first pass took, for each second since the snapshot.
    first_pass: Option<f64>,
    rests_since: Instant,
    /// The id at which the pass goes on.
    pub(super) next_id: usize,
}

impl WriteAhead {
    pub(crate) fn new(interval: Option<Duration>, spare_time: SpareTime) -> Self {
        let (now, (pause, spent, first_pass, next_id)) = (Instant::now(), Default::default());
        Self { interval, spare_time, last_snapshot: now, pause, spent, first_pass, rests_since: now, next_id }
    }

    /// Whether there will be passes before the next checkpoint, as things stand.
    #[inline]
    pub(super) fn is_planned(&self) -> bool {
        self.pause > SHORT_PAUSE && self.interval.is_some() && self.spare_time.0.load(Relaxed)
    }

    /// How long to write for, if it is time to.
    pub(super) fn slice(&self, now: Instant) -> Option<Duration> {
        let is_near = now.duration_since(self.last_snapshot) + LEAD * self.pause >= self.interval?;
        // Keys that change as fast as they are written, or a checkpoint that is late, must not keep the disk busy.
        let has_given_up = self.spent > LEAD / 2 * self.pause;
        let rested = now.checked_duration_since(self.rests_since)?;
        (is_near && !has_given_up).then(|| (rested / RESTS).min(LONGEST_SLICE))
    }

    pub(super) fn note_slice(&mut self, began: Instant, ended: Instant, ends_pass: bool) {
        self.spent += ended - began;
        self.rests_since = ended;
        if ends_pass {
            self.first_pass.get_or_insert(self.spent.div_duration_f64(ended - self.last_snapshot));
            (self.next_id, self.rests_since) = (0, ended + BETWEEN_PASSES);
        }
    }

    pub(super) fn note_snapshot(&mut self, began: Instant, ended: Instant) {
        // Later passes write some keys again, which one snapshot would not have.
        let share = self.first_pass.take().filter(|share| *share < 1.0).unwrap_or(1.0);
        let ahead = (began - self.last_snapshot).mul_f64(share).min(self.spent);
        (self.pause, self.last_snapshot) = (ahead + (ended - began), began);
        (self.spent, self.next_id) = Default::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// The pauses of ten checkpoints 10 s apart, and the time spent on writing for the last. A batch comes each
    /// millisecond, whose changes take `changes` to write.
    fn simulate(changes: Duration, has_spare_time: bool) -> (Vec<Duration>, Duration) {
        let spare_time = SpareTime::default();
        spare_time.set(has_spare_time);
        let mut ahead = WriteAhead::new(Some(10_000 * MS), spare_time);
        let (mut now, mut pauses, mut written) = (Instant::now(), Vec::new(), Duration::ZERO);
        for _ in 0..10 {
            let (mut unwritten, mut left_of_pass) = (Duration::ZERO, Duration::ZERO);
            written = Duration::ZERO;
            for _ in 0..10_000 {
                (now, unwritten) = (now + MS, unwritten + changes);
                let Some(slice) = ahead.slice(now).filter(|_| ahead.is_planned()) else { continue };
                if left_of_pass.is_zero() {
                    left_of_pass = unwritten;
                }
                let slice = slice.min(left_of_pass);
                (left_of_pass, unwritten, written) =
                    (left_of_pass - slice, unwritten - slice, written + slice);
                ahead.note_slice(now, now + slice, left_of_pass.is_zero());
            }
            ahead.note_snapshot(now, now + unwritten);
            pauses.push(unwritten);
        }
        (pauses, written)
    }

    #[test]
    fn a_worker_with_spare_time_pauses_briefly_after_its_first_checkpoint() {
        for parts in [500, 25, 10, 5] {
            let (pauses, _) = simulate(MS / parts, true);
            assert_eq!(pauses[0], 10_000 * MS / parts);
            assert!(pauses[1..].iter().all(|pause| *pause < pauses[0] / 100), "{pauses:?}");
        }
    }

    #[test]
    fn nothing_is_written_ahead_by_a_busy_worker_or_for_a_short_pause() {
        assert_eq!(simulate(MS / 25, false), (vec![400 * MS; 10], Duration::ZERO));
        assert_eq!(simulate(MS / 2500, true), (vec![4 * MS; 10], Duration::ZERO));
    }
}
