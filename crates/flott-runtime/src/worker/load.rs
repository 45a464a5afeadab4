//! How much of its time a worker spends in its stages.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::state::write_ahead::SpareTime;

/// Long enough that a burst of input does not pass for a backlog.
const WINDOW: Duration = Duration::from_millis(250);

pub(super) struct WorkerLoad {
    /// Set while the stages took under three quarters of the last window.
    pub(super) spare_time: SpareTime,
    window_began: Cell<Instant>,
    busy: Cell<Duration>,
}

impl WorkerLoad {
    pub(super) fn new() -> Self {
        Self { spare_time: SpareTime::default(), window_began: Instant::now().into(), busy: Cell::default() }
    }

    /// Does a stage's work.
    pub(super) fn count<R>(&self, work: impl FnOnce() -> R) {
        let began = Instant::now();
        work();
        let ended = Instant::now();
        self.busy.update(|busy| busy + (ended - began));
        let window = ended - self.window_began.get();
        if window >= WINDOW {
            self.spare_time.set(4 * self.busy.take() < 3 * window);
            self.window_began.set(ended);
        }
    }
}
