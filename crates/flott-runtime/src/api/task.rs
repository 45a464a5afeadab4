//! What an instance of an operator knows of its place in the job.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::Thread;

use crate::status::metrics::{Counters, LATE_RECORDS};
use crate::status::{DeadLetter, GaugeGuard, GaugeValues};
use crate::util::remember;
use crate::{Clock, Counter, OperatorMetrics};

/// How many dead letters an instance shows, and how many characters of each.
const DEAD_LETTERS_SHOWN: usize = 10;
const DEAD_LETTER_CHARS: usize = 500;

/// An instance's index, clock, waker and counters. It can be cloned and sent to other threads.
#[derive(Clone, Debug)]
pub struct Task {
    pub(crate) name: Arc<str>,
    pub(crate) subtask: usize,
    pub(crate) parallelism: usize,
    pub(crate) clock: Clock,
    pub(crate) waker: Waker,
    pub(crate) counters: Arc<Counters>,
    pub(crate) probe: bool,
    pub(crate) attempt: u64,
}

impl Task {
    /// A task for a reader or writer that is driven outside any job. Its waker unparks this thread.
    #[doc(hidden)]
    pub fn standalone(name: &str, subtask: usize, parallelism: usize) -> Self {
        let waker = Arc::new(Unpark(std::thread::current())).into();
        Self {
            name: name.into(),
            subtask,
            parallelism,
            clock: Clock::default(),
            waker,
            counters: Arc::default(),
            probe: false,
            attempt: 0,
        }
    }

    /// The same task and counters with another waker.
    #[doc(hidden)]
    pub fn with_waker(&self, waker: Waker) -> Self {
        Self { waker, ..self.clone() }
    }

    /// The same task and counters with another clock.
    #[doc(hidden)]
    pub fn with_clock(&self, clock: Clock) -> Self {
        Self { clock, ..self.clone() }
    }

    /// The operator's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Which of the operator's instances this is, from 0.
    pub fn subtask(&self) -> usize {
        self.subtask
    }

    /// How many instances the operator has.
    pub fn parallelism(&self) -> usize {
        self.parallelism
    }

    /// Whether a split is opened only to learn its first watermark. Such a reader must leave no
    /// trace, such as a dead letter, and need not read ahead.
    pub fn is_probe(&self) -> bool {
        self.probe
    }

    /// Tells this start of the job from every other. All of its operators have the same, in every process.
    #[doc(hidden)]
    pub fn attempt(&self) -> u64 {
        self.attempt
    }

    /// The source of processing time.
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// Makes the worker poll this operator again.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// The counter of this name.
    pub fn counter(&self, name: &str) -> Counter {
        self.counters.get(name, None)
    }

    /// Adds to the counters of [`SPLIT_ASSIGNMENTS`](crate::status::SPLIT_ASSIGNMENTS), which only sources with hosts have.
    #[doc(hidden)]
    pub fn count_assignments(&self, counts: [u64; 2]) {
        if counts != [0; 2] {
            crate::status::SPLIT_ASSIGNMENTS
                .iter()
                .zip(counts)
                .for_each(|(name, count)| self.counter(name).add(count));
        }
    }

    /// Has `read` give gauges whenever the job is looked at. It is called on other threads, and must not block.
    pub fn gauges(&self, read: impl Fn(&mut GaugeValues) + Send + 'static) -> GaugeGuard {
        self.counters.gauges.register(Box::new(read))
    }

    /// For a source that emits batches, which have no timestamp: says when the last record of the next was made.
    pub fn note_event_time(&self, time: i64) {
        let status = &mut self.counters.live().status;
        (status.event_time, status.quiet_since) = (Some(time), None);
    }

    /// For a source that reads other sources: says that one has nothing before this time.
    #[doc(hidden)]
    pub fn note_starved(&self, until: i64) {
        self.counters.live().status.starved_at = Some(until);
    }

    /// A counter of records that do not reach the result. The user is warned with the count and
    /// `what`, as in "3 records were skipped because they did not parse".
    pub fn loss_counter(&self, name: &str, what: &str) -> Counter {
        self.counters.get(name, Some(what))
    }

    /// The counter of records that were dropped as late.
    pub fn late_records(&self) -> Counter {
        self.loss_counter(
            LATE_RECORDS,
            "late records were dropped: they came after the watermark had passed them",
        )
    }

    /// Shows a record that was set aside on the dashboard. A sample will do.
    pub fn show_dead_letter(&self, origin: impl ToString, reason: impl ToString, record: &[u8]) {
        let (reason, text) = (
            reason.to_string(),
            String::from_utf8_lossy(&record[..record.len().min(4 * DEAD_LETTER_CHARS + 1)]),
        );
        let start = |text: &str| text.chars().take(DEAD_LETTER_CHARS).collect::<String>();
        let is_cut = |text: &str| text.chars().nth(DEAD_LETTER_CHARS).is_some();
        let letter = DeadLetter {
            at: Clock::default().now(),
            origin: origin.to_string(),
            reason: start(&reason) + if is_cut(&reason) { "…" } else { "" },
            record: start(&text),
            cut_from: is_cut(&text).then_some(record.len()),
        };
        remember(&mut self.counters.live().status.dead_letters, DEAD_LETTERS_SHOWN, letter);
    }

    /// What this instance has counted.
    #[doc(hidden)]
    pub fn metrics(&self) -> OperatorMetrics {
        let mut metrics = OperatorMetrics::named(&self.name);
        self.counters.add_to(&mut metrics);
        metrics
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
