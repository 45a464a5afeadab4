//! Decides which readers of a source are told its [`Limits`].
//!
//! The limits move with nearly every reader's report, so to tell all readers each time would cost the square of their
//! number. Only a reader without an active split is told the source's watermark. The group's goes to a reader that has
//! paused for it, and to any other once for each of its own reports.

use crate::NO_TIME;
use crate::message::Limits;

/// What process 0 knows of one reader.
#[derive(Clone, Default)]
pub(super) struct LimitsSubscriber {
    told: Option<Limits>,
    has_reported: bool,
    is_paused: bool,
}

impl LimitsSubscriber {
    pub(super) fn note_report(&mut self, is_paused: bool) {
        (self.has_reported, self.is_paused) = (true, is_paused);
    }

    /// What to tell it, if anything.
    pub(super) fn update(&mut self, limits: Limits, has_split: bool) -> Option<Limits> {
        let limits = Limits { source: if has_split { NO_TIME } else { limits.source }, ..limits };
        let wants_group = self.is_paused || self.has_reported;
        let is_news = self.told.is_none_or(|told| {
            (told.waiting, told.source) != (limits.waiting, limits.source)
                || (wants_group && told.group != limits.group)
        });
        if is_news {
            (self.told, self.has_reported) = (Some(limits), false);
        }
        is_news.then_some(limits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::END_OF_TIME;

    fn at(watermark: i64) -> Limits {
        Limits { waiting: END_OF_TIME, source: watermark, group: watermark }
    }

    #[test]
    fn readers_that_take_turns_to_report_get_one_order_for_each_report() {
        let (mut readers, mut orders) = (vec![LimitsSubscriber::default(); 100], 0);
        for report in 0..1000 {
            readers[report % 100].note_report(false);
            orders += readers.iter_mut().filter_map(|reader| reader.update(at(report as i64), true)).count();
        }
        // The first goes to all.
        assert_eq!(orders, 100 + 999);
    }

    #[test]
    fn a_reader_that_has_paused_or_has_no_split_hears_of_every_move() {
        let [mut paused, mut empty] = <[LimitsSubscriber; 2]>::default();
        paused.note_report(true);
        for watermark in 0..10 {
            assert_eq!(paused.update(at(watermark), true).map(|limits| limits.group), Some(watermark));
            assert_eq!(empty.update(at(watermark), false), Some(at(watermark)));
        }
        assert_eq!(paused.update(at(9), true), None);
        assert!(paused.update(Limits { waiting: 5, ..at(9) }, true).is_some());
    }
}
