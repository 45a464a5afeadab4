//! When a stage sends other processes the packets that are not full.
//!
//! A stage that sends each receiver something after every time slice makes a cluster's packets grow as the square of its
//! workers. So a stage that is behind its input, whose rows queue anyway, lets them gather for a millisecond for each such
//! receiver, up to 100 ms. One that has caught up sends at once, unless the job has set Flink's buffer timeout.

use std::time::{Duration, Instant};

const GATHER_FOR_EACH_RECEIVER: Duration = Duration::from_millis(1);
const LONGEST_GATHER: Duration = Duration::from_millis(100);

pub(crate) struct BufferTimeout {
    caught_up: Duration,
    behind: Duration,
    sent: Instant,
}

impl BufferTimeout {
    pub(crate) fn new(setting: Duration, remote_receivers: usize) -> Self {
        let gather = (GATHER_FOR_EACH_RECEIVER * remote_receivers as u32).min(LONGEST_GATHER);
        Self { caught_up: setting, behind: gather.max(setting), sent: Instant::now() }
    }

    /// How much longer the packets may wait. `None` if they are to be sent now.
    pub(crate) fn wait(&mut self, now: Instant, is_behind: bool) -> Option<Duration> {
        let timeout = if is_behind { self.behind } else { self.caught_up };
        let left = timeout.saturating_sub(now - self.sent);
        if left.is_zero() {
            self.sent = now;
        }
        Some(left).filter(|left| !left.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The packets of 200 slices of 5 ms.
    fn packets(setting: u64, receivers: usize, is_behind: bool) -> usize {
        let mut timeout = BufferTimeout::new(Duration::from_millis(setting), receivers);
        let (start, slice) = (timeout.sent, Duration::from_millis(5));
        (1..=200).filter(|number| timeout.wait(start + slice * *number, is_behind).is_none()).count()
            * receivers
    }

    #[test]
    fn a_stage_that_is_behind_sends_no_more_packets_for_more_receivers() {
        assert_eq!([5, 20, 100].map(|receivers| packets(0, receivers, true)), [1000; 3]);
    }

    #[test]
    fn a_stage_that_has_caught_up_waits_only_if_told_to() {
        assert_eq!([0, 100].map(|setting| packets(setting, 50, false)), [200 * 50, 10 * 50]);
    }
}
