//! What is under way to one receiver, and how much may be.
//!
//! The window grows by the rows of a credit that comes within 100 ms, and shrinks by a quarter for each packet whose credit
//! takes over 400 ms. Within a process every packet asks for a credit. Between processes a credit costs as much as a small
//! packet, so one asks only if a full packet's load has gathered or none has asked for 100 ms, and its credit stands for
//! those before it. A receiver that owes no credit always has room, so no sender waits for one that will not come.

use std::collections::VecDeque;
use std::time::Duration;

/// The window, in rows, follows the receiver's speed. A barrier queues behind what is under way,
/// so before a slow sink that must be little.
const MIN_WINDOW: usize = 4;
const FIRST_WINDOW: usize = 64;
const MAX_WINDOW: usize = 1 << 17;
const GROW_WITHIN: Duration = Duration::from_millis(100);
const SHRINK_AFTER: Duration = Duration::from_millis(400);
const MAX_PACKET_ROWS: usize = 4096;

#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl Load {
    pub(super) fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.bytes += other.bytes;
    }

    pub(super) fn reaches(self, limit: Self) -> bool {
        self.rows >= limit.rows || self.bytes >= limit.bytes
    }
}

/// The packets that one credit stands for.
#[derive(Default)]
struct PacketRun {
    packets: usize,
    load: Load,
}

pub(super) struct SendWindow {
    pub(super) is_remote: bool,
    limit: Load,
    under_way: Load,
    /// Each with the time of its last packet.
    asked: VecDeque<(Duration, PacketRun)>,
    unasked: PacketRun,
    next_ask: Duration,
}

impl SendWindow {
    pub(super) fn new(bytes: usize, is_remote: bool) -> Self {
        let (under_way, asked, unasked, next_ask) = Default::default();
        Self { is_remote, limit: Load { rows: FIRST_WINDOW, bytes }, under_way, asked, unasked, next_ask }
    }

    /// The size at which the next packet is full.
    pub(super) fn packet_limit(&self) -> Load {
        Load { rows: (self.limit.rows / 4).min(MAX_PACKET_ROWS), bytes: self.limit.bytes / 4 }
    }

    /// Counts a packet, and says whether it asks for a credit.
    pub(super) fn send(&mut self, load: Load, now: Duration) -> bool {
        let load = Load { rows: load.rows.max(1), bytes: load.bytes + 128 };
        self.under_way.add(load);
        self.unasked.load.add(load);
        self.unasked.packets += 1;
        let asks = !self.is_remote || self.unasked.load.reaches(self.packet_limit()) || now >= self.next_ask;
        if asks {
            self.asked.push_back((now, std::mem::take(&mut self.unasked)));
            self.next_ask = now + GROW_WITHIN;
        }
        asks
    }

    pub(super) fn take_credit(&mut self, now: Duration) {
        let Some((sent, PacketRun { packets, load })) = self.asked.pop_front() else { return };
        self.under_way.rows -= load.rows;
        self.under_way.bytes -= load.bytes;
        let window = self.limit.rows;
        self.limit.rows = match now.saturating_sub(sent) {
            delay if delay < GROW_WITHIN => (window + load.rows).min(MAX_WINDOW),
            delay if delay > SHRINK_AFTER => {
                (0..packets).fold(window, |window, _| window * 3 / 4).max(MIN_WINDOW)
            }
            _ => window,
        };
    }

    /// How many rows may be sent next.
    pub(super) fn room(&self) -> usize {
        if self.under_way.reaches(self.limit) && !self.asked.is_empty() {
            return 0;
        }
        let fitting = self.limit.bytes / (self.under_way.bytes / self.under_way.rows.max(1)).max(1);
        (self.limit.rows.min(fitting) / 2).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: Load = Load { rows: 1, bytes: 8 };

    /// Sends a row each millisecond to a receiver that answers at once.
    fn credits_for(window: &mut SendWindow, packets: u64) -> usize {
        let times = (0..packets).map(Duration::from_millis);
        times.filter(|now| window.send(ROW, *now).then(|| window.take_credit(*now)).is_some()).count()
    }

    #[test]
    fn small_packets_to_another_process_share_their_credits() {
        assert_eq!(credits_for(&mut SendWindow::new(1 << 20, false), 10_000), 10_000);
        let credits = credits_for(&mut SendWindow::new(1 << 20, true), 10_000);
        assert!((100..120).contains(&credits), "{credits}");
    }

    #[test]
    fn a_sender_without_room_is_owed_a_credit_and_what_is_under_way_is_bounded() {
        let (mut window, mut random) = (SendWindow::new(256 << 10, true), fastrand::Rng::with_seed(1));
        let (mut now, mut owed) = (Duration::ZERO, 0);
        for _ in 0..100_000 {
            now += Duration::from_millis(if random.u32(..500) == 0 { 1000 } else { random.u64(..2) });
            let room = window.room();
            assert!(room > 0 || owed > 0);
            if room == 0 || (owed > 0 && random.u32(..20) == 0) {
                window.take_credit(now);
                owed -= 1;
            } else {
                let rows = random.usize(..=room.min(50));
                owed += usize::from(window.send(Load { rows, bytes: rows * 100 }, now));
                assert!(window.under_way.bytes < (256 << 10) + 6000);
            }
        }
    }

    #[test]
    fn a_late_credit_shrinks_the_window_for_each_of_its_packets() {
        let mut window = SendWindow::new(1 << 20, true);
        credits_for(&mut window, 10_000);
        let mut now = Duration::from_secs(20);
        window.send(ROW, now);
        window.take_credit(now);
        while !window.send(ROW, now) {
            now += Duration::from_millis(1);
        }
        window.take_credit(now + Duration::from_secs(1));
        assert_eq!(window.limit.rows, MIN_WINDOW);
    }
}
