//! How many rows a chain has lately taken for each that it sent along one wire.
//!
//! Back pressure counts the rows that are sent. Behind a filter or a combiner, to take only that many would make every
//! batch tiny. So the wire's room is multiplied by the ratio of two counts, which are brought up to date once in a time
//! slice and halved past about a million rows. The factor is never below one, and no room stays no room.

/// Past this many rows, the earlier ones count half.
const MEMORY: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Selectivity {
    taken: usize,
    sent: usize,
    taken_in_all: usize,
    sent_in_all: usize,
    ratio: usize,
}

impl Selectivity {
    /// What waits in an outbox counts as sent.
    pub(super) fn settle(&mut self, taken_in_all: usize, sent_in_all: usize) {
        self.taken += taken_in_all - std::mem::replace(&mut self.taken_in_all, taken_in_all);
        self.sent += sent_in_all - std::mem::replace(&mut self.sent_in_all, sent_in_all);
        self.ratio = self.taken / (self.sent + 1);
        if self.taken > MEMORY {
            (self.taken, self.sent) = (self.taken / 2, self.sent / 2);
        }
    }

    /// The rows to take in order to send about `room`.
    pub(super) fn input_for(&self, room: usize) -> usize {
        room.saturating_mul(self.ratio.max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_input_follows_the_share_of_rows_that_are_sent() {
        let mut selectivity = Selectivity::default();
        assert_eq!(selectivity.input_for(32), 32);
        selectivity.settle(1000, 9);
        assert_eq!(selectivity.input_for(32), 3200);
        selectivity.settle(6000, 5009);
        assert_eq!(selectivity.input_for(32), 32);
    }
}
