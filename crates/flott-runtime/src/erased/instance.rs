//! Tells a user's function, deep within an expression, which operator calls it and on which worker.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

thread_local! {
    static CURRENT: Cell<Option<OperatorInstance>> = const { Cell::new(None) };
    static THREAD: usize = next_number();
}

/// One of the parallel instances of an operator on batches, in one attempt at a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperatorInstance {
    /// With `subtask`, it tells the instance from all others of the process.
    pub operator: usize,
    /// Which of the operator's instances it is.
    pub subtask: usize,
    /// A number for its worker's thread, which is higher in each later attempt. `None` if any thread may run it.
    pub thread: Option<usize>,
}

impl OperatorInstance {
    /// The first instance of a new operator that a pool of threads runs.
    pub fn pooled() -> Self {
        Self { operator: next_number(), subtask: 0, thread: None }
    }

    pub(crate) fn on_this_worker(subtask: usize) -> Self {
        Self { operator: next_number(), subtask, thread: Some(THREAD.with(|&number| number)) }
    }

    /// The one whose code this thread is running.
    pub fn current() -> Option<Self> {
        CURRENT.get()
    }

    /// Does `work` as this instance.
    #[inline]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<OperatorInstance>);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }

        let _outer = Restore(CURRENT.replace(Some(self)));
        work()
    }
}

fn next_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
